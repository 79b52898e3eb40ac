//! Small pieces of wording that the formats share.

use std::borrow::Cow;

use serde::Serialize;

use crate::object::text::printable_lines;

/// Stands for the path of an excuse that is about the object's being there or not.
pub const WHOLE_OBJECT: &str = "the whole object";

/// Escapes text for HTML and XML, in content and in attributes.
pub fn markup(text: &str) -> String {
    printable_lines(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// Cuts the middle out of a long text. The end is kept because the server's reason often follows a
/// dump of the value.
pub fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    if text.len() <= most {
        return Cow::Borrowed(text);
    }
    let (head, tail) = (
        text.floor_char_boundary(most / 2),
        text.ceil_char_boundary(text.len() - most / 2),
    );
    Cow::Owned(format!("{} … {}", &text[..head], &text[tail..]))
}

/// Replaces each long `{...}` with `{…}`. A validation error may dump a whole Go struct before its
/// reason.
pub fn without_dumps(text: &str) -> String {
    const MAX_KEPT_LENGTH: usize = 80;
    let (mut kept, mut copied, mut depth, mut start) = (String::new(), 0, 0_usize, 0);
    for (at, brace) in text.match_indices(['{', '}']) {
        if brace == "{" {
            start = if depth == 0 { at } else { start };
            depth += 1;
        } else if depth > 0 {
            depth -= 1;
            if depth == 0 && at - start > MAX_KEPT_LENGTH {
                kept.extend([&text[copied..start], "{…}"]);
                copied = at + 1;
            }
        }
    }
    kept + &text[copied..]
}

/// Quotes `text` for a shell. `text` must be printable, since NUL cannot be quoted.
pub fn shell_word(text: &str) -> Cow<'_, str> {
    shlex::try_quote(text).unwrap_or_default()
}

/// An enum's value as the JSON report spells it.
pub fn word(value: impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|value| value.as_str().map(str::to_owned))
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::text::printable;

    #[test]
    fn escapes_and_overrides_are_spelled_out() {
        assert_eq!(
            printable("a\u{1b}[2J\u{9b}\u{202e}é\n"),
            r"a\u001b[2J\u009b\u202eé\n"
        );
        assert_eq!(
            markup("<a href='x'>\0\n"),
            "&lt;a href=&#39;x&#39;&gt;\\u0000\n"
        );
    }

    #[test]
    fn a_long_text_is_cut_between_characters() {
        assert_eq!(shortened("ééééé", 6), "é … é");
    }

    #[test]
    fn only_long_dumps_are_left_out() {
        let text = format!(
            "a {{b}} value: Spec{{c: {{{}}}}}: field is immutable }} {{",
            "x".repeat(100)
        );
        assert_eq!(
            without_dumps(&text),
            "a {b} value: Spec{…}: field is immutable } {"
        );
    }
}
