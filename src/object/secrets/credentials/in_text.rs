//! Finds the credentials inside a text, in time that is linear in its length.

use std::ops::Range;

use super::names::{is_credential_name, is_literal};
use crate::object::base64;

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
/// A value is judged by this many of its bytes, and measured only if it is a credential. Otherwise
/// a line of many names would be read to its end once for each of them.
const HEAD_LENGTH: usize = 128;

const QUOTES: [char; 3] = ['\\', '"', '\''];
const BLANKS: [char; 2] = [' ', '\t'];

/// Where the credentials are, in order and without overlaps.
pub fn find_in_text(text: &str) -> Vec<Range<usize>> {
    let mut found: Vec<Range<usize>> = Vec::new();
    // In `name: API_TOKEN` followed by `value: x`, the first says what the second is.
    let mut is_value_next = false;
    // The last `value` that no `name` has announced. Its own may follow.
    let mut unnamed = None;
    let mut position = 0;
    while let Some(word) = next_word(text, position) {
        let (before, name, after) = (&text[..word.start], &text[word.clone()], &text[word.end..]);
        position = word.end;
        let credential = if let Some(rest) = after.strip_prefix("://") {
            in_url(rest).map(|range| shifted(range, 3))
        } else if name == "PRIVATE" {
            private_key(after)
        } else if is_token(name) {
            found.push(word);
            continue;
        } else if is_credential_name(name) || (name == "value" && is_value_next) {
            is_value_next = false;
            assigned_value(before, name, after)
        } else if name == "name" && !before.ends_with("</") {
            let given = given_name(after).filter(|given| is_credential_name(&after[given.clone()]));
            let earlier = match unnamed.take() {
                Some(value) if given.is_some() => value_before_name(before, value),
                _ => None,
            };
            is_value_next = given.is_some() && earlier.is_none();
            if let Some(value) = earlier {
                found.truncate(found.partition_point(|other| other.end <= value.start));
                found.push(value);
            }
            // The name itself must not end the wait for its `value`.
            position += given.map_or(0, |given| given.end);
            None
        } else if matches!(name, "auth" | "_auth") {
            encoded_login(after).or_else(|| in_go_address(after))
        } else {
            if name == "value" && after.trim_start_matches(QUOTES).starts_with(':') {
                unnamed = Some(word.clone());
            }
            in_go_address(after)
        };
        if let Some(range) = credential {
            position = word.end + range.end;
            found.push(shifted(range, word.end));
        }
    }
    found
}

/// Where the word stands that is given to a `name`, in what follows that.
fn given_name(after: &str) -> Option<Range<usize>> {
    let key_end = after.trim_start_matches(QUOTES).trim_start_matches(BLANKS);
    let value = key_end.strip_prefix([':', '=', '>'])?;
    let value = value.trim_start_matches(BLANKS).trim_start_matches('\\');
    let value = value.strip_prefix(['"', '\'']).unwrap_or(value);
    let start = after.len() - value.len();
    let word = next_word(after, start).filter(|word| word.start == start)?;
    // As in `name= password=x`, where the word is the next key.
    let rest = after[word.end..].trim_start_matches(QUOTES);
    (!rest.trim_start_matches(BLANKS).starts_with([':', '='])).then_some(word)
}

/// What is given to the word `value` at `key`, if the `name` with which `text` ends comes right
/// after it in the same item.
fn value_before_name(text: &str, key: Range<usize>) -> Option<Range<usize>> {
    let after = &text[key.end..];
    let value = assigned_value(&text[..key.start], "value", after)?;
    let is_separator = |c: char| c.is_whitespace() || c == ',' || QUOTES.contains(&c);
    let is_same_item = after[value.end..].chars().all(is_separator);
    is_same_item.then(|| shifted(value, key.end))
}

/// In what follows the `auth` of Docker's and npm's configuration: `user:password` in base64.
fn encoded_login(after: &str) -> Option<Range<usize>> {
    let key_end = after.trim_start_matches(QUOTES).trim_start_matches(BLANKS);
    let value = key_end.strip_prefix([':', '='])?;
    let value = value.trim_start_matches(BLANKS).trim_start_matches(QUOTES);
    let rest = value.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "+/".contains(c));
    let range = after.len() - value.len()..after.len() - rest.trim_start_matches('=').len();
    let login = base64::decode_text(&after[range.clone()])?;
    (login.contains(':') && !login.trim_end().contains(char::is_control)).then_some(range)
}

fn head(text: &str) -> &str {
    &text[..text.floor_char_boundary(HEAD_LENGTH)]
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
        let (path, ends) = (&rest[hook.len()..], "\"'\\<>");
        return is_literal(&path[..length_until(head(path), ends)])
            .then(|| shifted(0..length_until(path, ends), hook.len()));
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

/// Where in `after` the literal stands that is given to `name`. Prose such as "cannot read the token:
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
        let value = match value.strip_prefix('>') {
            Some(after_arrow) if is_spaced => after_arrow,
            _ => value,
        };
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
        if (begins_line || is_quoted)
            && let Some(below) = next_line(value)
        {
            let range = scalar_below(before.len() - lead.len(), value, below)?;
            return Some(shifted(range, after.len() - value.len()));
        } else if begins_line && !is_quoted {
            (value, None)
        } else if is_quoted || lead.ends_with(['{', ',', '"', '\'']) {
            (value, Some(",}\"'"))
        } else {
            return None;
        }
    } else if before.ends_with('<') {
        let value = after.strip_prefix('>')?;
        let end = value.find(['<', '\n'])?;
        return (value[end..].starts_with("</") && is_literal(&value[..end])).then_some(1..1 + end);
    } else if is_flag && let Some(below) = next_line(spaced) {
        // The next item of a list of arguments in YAML.
        (below.strip_prefix("- ")?, None)
    } else if is_flag && is_quoted {
        // As in `["--password", "x"]`.
        (spaced.strip_prefix(',')?, Some(",]"))
    } else if is_quoted || spaced.len() == after.len() {
        return None;
    } else if is_flag || (name.eq_ignore_ascii_case("password") && spaced.starts_with('\'')) {
        (spaced, Some("\"'\\"))
    } else if name == "password" && follows_netrc_entry(before) {
        (spaced, Some(""))
    } else if begins_line && spaced.lines().next()?.split_whitespace().nth(1).is_none() {
        (spaced, Some(";{"))
    } else {
        return None;
    };
    let value = without_scheme(value.trim_start_matches(BLANKS));
    let range = if ends.is_none() && is_block_header(value.lines().next()?) {
        block(before.len() - lead.len(), value)?
    } else {
        let is_collection = value.starts_with(['{', '[']) && spaced.starts_with(':');
        let is_next_flag =
            |text: &str| is_flag && !spaced.starts_with('=') && text.starts_with('-');
        literal(value, ends, |text| is_collection || is_next_flag(text))?
    };
    Some(shifted(range, after.len() - value.len()))
}

/// The [`extent`] of the value with which `text` begins, unless that is code, a reference, or
/// something that `is_other`.
fn literal(
    text: &str,
    ends: Option<&str>,
    is_other: impl Fn(&str) -> bool,
) -> Option<Range<usize>> {
    // A quoted value ends at the latest where the next one begins, so it can be measured at once.
    let is_quoted = text.starts_with(['"', '\'']) || text.starts_with("\\\"");
    let start = &text[extent(if is_quoted { text } else { head(text) }, ends)];
    // As in a script's `password = read("db")`.
    let mut calls = ["(\"", "('", "(f\"", "()"].into_iter();
    let is_call = !is_quoted && calls.any(|call| start.contains(call));
    (is_literal(start) && !is_call && !is_other(start)).then(|| extent(text, ends))
}

/// The text from the first word of a later line on, if nothing is left of the present line.
fn next_line(text: &str) -> Option<&str> {
    let below = text
        .trim_start_matches([' ', '\t', '\r'])
        .strip_prefix('\n')?;
    Some(below.trim_start())
}

/// Where in `text` the value stands that begins `below` its key, which is set in by `indent`.
fn scalar_below(indent: usize, text: &str, below: &str) -> Option<Range<usize>> {
    let (line, start) = (below.lines().next()?.trim_end(), text.len() - below.len());
    let is_scalar = !(line.starts_with(['#', '{', '['])
        || line.starts_with("- ")
        || line.ends_with(':')
        || line.contains(": ")
        || line.contains("\":"));
    if !is_scalar || text[..start].rsplit('\n').next()?.len() <= indent {
        None
    } else if below.starts_with(['"', '\'']) {
        literal(below, None, |_| false).map(|range| shifted(range, start))
    } else {
        block(indent, text)
    }
}

/// Whether `before` ends as a `.netrc` does before its `password`, such as in `login ann `.
fn follows_netrc_entry(before: &str) -> bool {
    let mut words = before.split_whitespace().rev();
    before.ends_with(char::is_whitespace)
        && !matches!(words.next(), Some("and" | "or" | "with"))
        && matches!(words.next(), Some("login" | "machine" | "account"))
}

/// Such as `|`, `|+` or `>2- # a comment`.
fn is_block_header(line: &str) -> bool {
    line.strip_prefix(['|', '>']).is_some_and(|rest| {
        let rest = rest.trim_start_matches(|c: char| c.is_ascii_digit() || "+-".contains(c));
        rest.trim().is_empty() || (rest.starts_with(BLANKS) && rest.trim().starts_with('#'))
    })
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

/// The lines of a YAML block scalar: those after the first that are blank, or set in by more than
/// `indent`. `None` if they are no literal.
fn block(indent: usize, text: &str) -> Option<Range<usize>> {
    let (header, below) = text.split_once('\n')?;
    let first = head(below.trim_start());
    // A switch may be the first line of more, but a reference or a path decides for all of them.
    if !is_literal(first) {
        return None;
    }
    let is_inner = |line: &&str| {
        let content = line.trim_start();
        content.is_empty() || line.len() - content.len() > indent
    };
    let lines = below.split_inclusive('\n').take_while(is_inner);
    let body = &below[..lines.map(str::len).sum()];
    let start = header.len() + 1 + body.len() - body.trim_start().len();
    is_literal(body).then(|| start..start + body.trim().len())
}
