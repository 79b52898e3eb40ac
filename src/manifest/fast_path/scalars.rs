//! Reads plain, quoted and block scalars.

use super::Reader;

impl<'a> Reader<'a> {
    pub(super) fn begins_plain(&self) -> bool {
        match self.peek() {
            b'-' | b'.' if self.column() == Some(0) => false,
            b'-' | b'?' | b':' => !self.ahead(1).is_ascii_whitespace(),
            b',' | b'[' | b']' | b'{' | b'}' | b'#' | b'&' | b'*' | b'!' | b'|' | b'>' | b'\''
            | b'"' | b'%' | b'@' | b'`' => false,
            byte => byte > b' ',
        }
    }

    /// Reads up to the end of the line, a comment, a key's colon or a tab.
    pub(super) fn plain_line(&mut self) -> &'a str {
        let (start, bytes) = (self.at, self.text.as_bytes());
        loop {
            self.at += bytes[self.at..]
                .iter()
                .take_while(|byte| !matches!(byte, b'\n' | b'\t' | b':' | b'#'))
                .count();
            let goes_on = match self.peek() {
                b':' => !self.ahead(1).is_ascii_whitespace(),
                b'#' => bytes[self.at - 1] != b' ',
                _ => false,
            };
            if !goes_on {
                return self.text[start..self.at].trim_ascii_end();
            }
            self.at += 1;
        }
    }

    pub(super) fn plain(&mut self, parent: usize) -> Option<String> {
        let mut text = self.begins_plain().then(|| self.plain_line())?.to_owned();
        while self.peek() == b'\n' {
            let breaks = self.skip_breaks();
            if self.peek() == b'#' || self.column() <= Some(parent) {
                self.skip_blank_lines();
                return Some(text);
            }
            fold(&mut text, breaks);
            text.push_str(self.plain_line());
        }
        self.finishes_line().then_some(text)
    }

    /// Steps over newlines and the spaces around them, and counts the newlines.
    fn skip_breaks(&mut self) -> usize {
        self.skip_block_breaks(usize::MAX)
    }

    /// Leaves the reader after the closing quote.
    pub(super) fn quoted(&mut self) -> Option<String> {
        let quote = self.peek();
        let escape = if quote == b'"' { b'\\' } else { quote };
        let mut text = String::new();
        self.at += 1;
        loop {
            let rest = &self.text[self.at..];
            let run = &rest[..memchr::memchr3(quote, escape, b'\n', rest.as_bytes())?];
            self.at += run.len();
            text.push_str(if self.peek() == b'\n' {
                run.trim_ascii_end()
            } else {
                run
            });
            match (self.peek(), self.ahead(1)) {
                (b'\n', _) => fold(&mut text, self.continue_quoted()?),
                (b'\\', b'\n') => {
                    self.at += 1;
                    text.extend(std::iter::repeat_n('\n', self.continue_quoted()? - 1));
                }
                (b'\\', _) | (b'\'', b'\'') => text.push(self.escaped()?),
                _ => {
                    self.at += 1;
                    return Some(text);
                }
            }
        }
    }

    /// Moves to the next line of a quoted scalar, and counts the newlines. Gives up on a line
    /// without indentation, which could be a document marker.
    fn continue_quoted(&mut self) -> Option<usize> {
        let breaks = self.skip_breaks();
        (self.column()? > 0 && self.peek() != b'\t').then_some(breaks)
    }

    fn escaped(&mut self) -> Option<char> {
        let (character, length) = match self.ahead(1) {
            b'\'' if self.peek() == b'\'' => ('\'', 2),
            same @ (b'"' | b'\\' | b' ') => (same.into(), 2),
            b'n' => ('\n', 2),
            b'r' => ('\r', 2),
            b't' => ('\t', 2),
            b'u' => {
                let digits = self
                    .text
                    .get(self.at + 2..self.at + 6)
                    .filter(|digits| !digits.starts_with('+'))?;
                (char::from_u32(u32::from_str_radix(digits, 16).ok()?)?, 6)
            }
            _ => return None,
        };
        self.at += length;
        Some(character)
    }

    /// Reads a `|` or `>` scalar. An indentation indicator, as in `|2`, is left to libyaml.
    pub(super) fn block_scalar(&mut self, parent: usize) -> Option<String> {
        let is_folded = self.peek() == b'>';
        let chomping = Some(self.ahead(1)).filter(|sign| matches!(sign, b'+' | b'-'));
        self.at += 1 + usize::from(chomping.is_some());
        self.skip_spaces();
        if self.peek() == b'#' {
            self.at += self.rest_of_line().len();
        }
        let indentation = self.block_indentation()?.max(parent + 1);

        let (mut text, mut joins) = (String::new(), false);
        // The header's own newline is no part of the text.
        let mut breaks = self.skip_block_breaks(indentation) - 1;
        while self.column() == Some(indentation) {
            let line = self.rest_of_line();
            let may_join = is_folded && !line.starts_with([' ', '\t']);
            if joins && may_join {
                fold(&mut text, breaks);
            } else {
                text.extend(std::iter::repeat_n('\n', breaks));
            }
            text.push_str(line);
            self.at += line.len();
            (breaks, joins) = (self.skip_block_breaks(indentation), may_join);
        }
        let kept = if chomping == Some(b'+') {
            breaks
        } else {
            usize::from(chomping.is_none() && !text.is_empty())
        };
        text.extend(std::iter::repeat_n('\n', kept));
        self.skip_blank_lines();
        Some(text)
    }

    /// Detects a block scalar's indentation: the most leading spaces on any line from the header to
    /// the first line with content.
    fn block_indentation(&self) -> Option<usize> {
        let lines = self.text[self.at..].strip_prefix('\n')?;
        let blanks = &lines[..lines
            .bytes()
            .take_while(|byte| matches!(byte, b' ' | b'\n'))
            .count()];
        if lines[blanks.len()..].starts_with('\t') {
            return None;
        }
        blanks.split('\n').map(str::len).max()
    }

    /// Like [`Self::skip_breaks`], but spaces past the indentation are text.
    fn skip_block_breaks(&mut self, indentation: usize) -> usize {
        let mut breaks = 0;
        while self.peek() == b'\n' {
            self.begin_line();
            self.skip_spaces();
            self.at = self.at.min(self.line_start.saturating_add(indentation));
            breaks += 1;
        }
        breaks
    }
}

/// YAML's line folding: a single newline becomes a space, and a run of newlines loses its first.
fn fold(text: &mut String, breaks: usize) {
    match breaks {
        1 => text.push(' '),
        _ => text.extend(std::iter::repeat_n('\n', breaks - 1)),
    }
}
