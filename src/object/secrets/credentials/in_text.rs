//! Finds the credentials inside a text, in time that is linear in its length.

use std::ops::Range;

use super::names::{is_credential_name, is_literal};

/// What follows one of these in a URL lets anyone post.
const WEBHOOKS: &[&str] = &[
    "hooks.slack.com/services/",
    "discord.com/api/webhooks/",
    "api.telegram.org/bot",
];
/// How the tokens of GitHub, GitLab, Slack, Stripe and Vault begin, and every JSON Web Token.
const TOKEN_PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xoxb-",
    "xoxp-",
    "sk_live_",
    "hvs.",
    "eyJhbGci",
];
/// A user without a password in a URL, or a word with one of the [`TOKEN_PREFIXES`], is a token if
/// it is at least this long.
const MIN_TOKEN_LENGTH: usize = 20;

/// Where the credentials are, in order and without overlaps.
pub fn find_in_text(text: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    // In `name: API_TOKEN` followed by `value: x`, the first says what the second is.
    let mut is_value_next = false;
    let mut position = 0;
    while let Some(word) = next_word(text, position) {
        let (before, name, after) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
        let credential = if let Some(rest) = after.strip_prefix("://") {
            in_url(rest).map(|range| shifted(range, word.end + 3))
        } else if name == "PRIVATE" {
            private_key(after).map(|range| shifted(range, word.end))
        } else if is_token(name) {
            Some(word.clone())
        } else if is_credential_name(name) || (name == "value" && is_value_next) {
            is_value_next = false;
            assigned_value(before, name, after)
                .filter(|range| is_literal(&after[range.clone()]))
                .map(|range| shifted(range, word.end))
        } else {
            if name == "name" {
                let next = next_word(text, word.end);
                is_value_next = next.is_some_and(|next| is_credential_name(&text[next]));
            }
            in_go_address(after).map(|range| shifted(range, word.end))
        };
        position = credential.as_ref().map_or(word.end, |range| range.end);
        // The name itself must not end the wait for its `value`.
        if name == "name" && is_value_next {
            position = next_word(text, word.end).map_or(position, |next| next.end);
        }
        found.extend(credential);
    }
    found
}

fn shifted(range: Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

fn next_word(text: &str, from: usize) -> Option<Range<usize>> {
    let is_in_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
    let bytes = text.as_bytes();
    let start = from + bytes[from..].iter().position(is_in_word)?;
    let length = bytes[start..].iter().take_while(|byte| is_in_word(byte));
    Some(start..start + length.count())
}

/// The length of `text` up to its first white space or one of the `ends`.
fn length_until(text: &str, ends: &str) -> usize {
    text.find(|c: char| c.is_whitespace() || ends.contains(c))
        .unwrap_or(text.len())
}

fn is_token(word: &str) -> bool {
    word.len() >= MIN_TOKEN_LENGTH && TOKEN_PREFIXES.iter().any(|start| word.starts_with(start))
}

/// In what follows the `://` of a URL.
fn in_url(rest: &str) -> Option<Range<usize>> {
    if let Some(hook) = WEBHOOKS.iter().find(|hook| rest.starts_with(**hook)) {
        let path = hook.len()..length_until(rest, "\"'\\<>");
        return is_literal(&rest[path.clone()]).then_some(path);
    }
    // People leave `@` and `/` in a password as they are, so it ends at the last `@` before the query.
    let url = &rest[..rest.floor_char_boundary(512)];
    let url = &url[..length_until(url, "\"'<>")];
    let url = url.split("://").next()?;
    let first_at = url.find('@')?;
    let host_length = length_until(&url[first_at..], "?,");
    let end = url[..first_at + host_length].rfind('@')?;
    let Some((user, password)) = url[..end].split_once(':') else {
        return (end >= MIN_TOKEN_LENGTH && !url[..end].contains('/') && is_literal(url))
            .then_some(0..end);
    };
    // As in `registry:5000/image@sha256:…`.
    let is_port = password
        .split_once('/')
        .is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    (!user.contains('/') && !is_port && is_literal(password)).then_some(user.len() + 1..end)
}

/// In what follows the user of `user:password@tcp(host)`, the address of a database in Go.
fn in_go_address(after: &str) -> Option<Range<usize>> {
    let rest = after.strip_prefix(':')?;
    let end = length_until(rest, ":(");
    let password = rest[..end].strip_suffix("@tcp")?;
    is_literal(password).then_some(1..1 + password.len())
}

/// In what follows the `PRIVATE` of `-----BEGIN PRIVATE KEY-----`.
fn private_key(after: &str) -> Option<Range<usize>> {
    let body = after.strip_prefix(" KEY-----")?;
    let key = body.split("-----").next()?.trim();
    let start = after.len() - body.trim_start().len();
    // The closing line ends in the same words, and is followed by no key.
    let is_key = key.len() >= MIN_TOKEN_LENGTH
        && body.trim_start()[key.len()..]
            .trim_start()
            .starts_with("-----END");
    is_key.then_some(start..start + key.len())
}

/// Where in `after` the value stands that is given to `name`. Prose such as "cannot read the token:
/// permission denied" gives none, so most forms count only at the start of a line.
fn assigned_value(before: &str, name: &str, after: &str) -> Option<Range<usize>> {
    let lead = before.trim_end_matches([' ', '\t', '-', '#']);
    let begins_line = lead.is_empty() || lead.ends_with('\n');
    let unquoted = after.trim_start_matches(['\\', '"', '\'', ']']);
    let is_quoted = unquoted.len() < after.len();
    let spaced = unquoted.trim_start_matches([' ', '\t']);
    let is_flag = name.starts_with('-');
    if before.ends_with("${") {
        return None;
    }
    // The characters that end a bare value. `None` if it takes the rest of its line.
    let (value, ends) = if let Some(value) = spaced.strip_prefix('=') {
        let is_spaced = spaced.len() < unquoted.len();
        let value = value
            .strip_prefix('>')
            .filter(|_| is_spaced)
            .unwrap_or(value);
        if value.starts_with("= ") || (!is_spaced && !begins_line && value.starts_with(' ')) {
            return None;
        }
        match before.chars().last() {
            Some('?' | '&') => (value, Some("&\"'#")),
            Some(';') => (value, Some(";\"'")),
            _ if begins_line && (is_spaced || !value.lines().next()?.contains(['=', '\\'])) => {
                (value, None)
            }
            _ => (value, Some("\"'")),
        }
    } else if let Some(value) = spaced.strip_prefix(':') {
        if begins_line && !is_quoted {
            (value, None)
        } else if is_quoted || lead.ends_with(['{', ',', '"', '\'']) {
            (value, Some(",}\"'"))
        } else {
            return None;
        }
    } else if before.ends_with('<') {
        let value = after.strip_prefix('>')?;
        let end = value.find(['<', '\n'])?;
        return value[end..].starts_with("</").then_some(1..1 + end);
    } else if is_flag && is_quoted {
        // As in `["--password", "x"]`.
        (spaced.strip_prefix(',')?, Some(",]"))
    } else if is_quoted || spaced.len() == after.len() {
        return None;
    } else if is_flag || (name.eq_ignore_ascii_case("password") && spaced.starts_with('\'')) {
        (spaced, Some("\"'\\"))
    } else if begins_line && spaced.lines().next()?.split_whitespace().nth(1).is_none() {
        (spaced, Some(";{"))
    } else {
        return None;
    };
    let value = without_scheme(value.trim_start_matches([' ', '\t']));
    let range = match ends {
        None if matches!(value.lines().next()?.trim_end(), "|" | "|-" | ">" | ">-") => {
            block(before.len() - lead.len(), value)
        }
        _ => extent(value, ends),
    };
    let is_next_flag = is_flag && !spaced.starts_with('=') && value[range.clone()].starts_with('-');
    let is_collection = value.starts_with(['{', '[']) && spaced.starts_with(':');
    // As in a script's `password = read("db")`.
    let is_call = range.start == 0
        && ["(\"", "('", "(f\"", "()"]
            .iter()
            .any(|call| value[range.clone()].contains(call));
    (!is_next_flag && !is_collection && !is_call).then(|| shifted(range, after.len() - value.len()))
}

/// An `Authorization` header without its first word.
fn without_scheme(value: &str) -> &str {
    ["Bearer ", "Basic ", "Token ", "token "]
        .iter()
        .find_map(|scheme| value.strip_prefix(scheme))
        .unwrap_or(value)
}

/// The value with which `text` begins, without its quotes.
fn extent(text: &str, ends: Option<&str>) -> Range<usize> {
    if let Some(quote) = ["\\\"", "\"", "'"]
        .into_iter()
        .find(|quote| text.starts_with(quote))
    {
        let inner = &text[quote.len()..];
        let mut closings = inner.match_indices(quote).map(|(at, _)| at);
        let end = closings.find(|at| !inner[..*at].ends_with('\\'));
        return quote.len()..quote.len() + end.unwrap_or_else(|| length_until(inner, ""));
    }
    match ends {
        Some(ends) => 0..length_until(text, ends),
        None => 0..text.lines().next().unwrap_or_default().trim_end().len(),
    }
}

/// The lines of a YAML block scalar: those after the first that are set in by more than `indent`.
fn block(indent: usize, text: &str) -> Range<usize> {
    let mut lines = text.split_inclusive('\n');
    let start = lines.next().map_or(0, str::len);
    let inner = lines.take_while(|line| line.len() - line.trim_start().len() > indent);
    let body = &text[start..start + inner.map(str::len).sum::<usize>()];
    let start = start + body.len() - body.trim_start().len();
    start..start + body.trim().len()
}
