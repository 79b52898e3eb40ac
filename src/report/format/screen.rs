//! Lines of coloured text that fit a terminal.

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter, WrapAlgorithm};
use unicode_width::UnicodeWidthStr;

use super::values::{Line, Sides, spelled};
use crate::object::text::printable;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
const COMMAND: Style = AnsiColor::Cyan.on_default();

/// Without a terminal, the width beyond which two values are stacked instead of side by side.
const USUAL_WIDTH: usize = 120;

/// A shorter word is never broken.
const LONG_WORD: usize = 32;

pub struct Screen {
    pub text: String,
    /// `None` without a terminal, where nothing is wrapped.
    width: Option<usize>,
}

fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

/// Breaks at spaces. A word that is longer than a line, such as a path, breaks after its dots.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    fn parts(word: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
        let words = word.split_inclusive(' ').flat_map(|word| {
            let is_long = word.len() > LONG_WORD;
            word.split_inclusive(move |c| is_long && "./,".contains(c))
        });
        Box::new(words.map(Word::from))
    }
    let has_long_word = text.split(' ').any(|word| word.width() > width);
    let separator = if has_long_word {
        WordSeparator::Custom(parts)
    } else {
        WordSeparator::AsciiSpace
    };
    let options = Options::new(width.max(1))
        .wrap_algorithm(WrapAlgorithm::FirstFit)
        .word_separator(separator)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(text, options)
        .into_iter()
        .map(|line| line.trim_end().to_owned())
        .collect()
}

impl Screen {
    pub fn new(width: Option<usize>) -> Self {
        Self {
            text: String::new(),
            width,
        }
    }

    pub fn blank(&mut self) {
        self.text.push('\n');
    }

    fn line(&mut self, indent: usize, text: impl Display) {
        let _ = writeln!(self.text, "{:indent$}{text}", "");
    }

    fn fits(&self, indent: usize, parts: &[&str]) -> bool {
        indent + parts.iter().map(|part| part.width()).sum::<usize>()
            <= self.width.unwrap_or(USUAL_WIDTH)
    }

    fn wrapped(&self, indent: usize, text: &str) -> Vec<String> {
        let text = printable(text);
        match self.width {
            Some(width) if !self.fits(indent, &[&text]) => {
                wrap(&text, width.saturating_sub(indent))
            }
            _ => vec![text.into_owned()],
        }
    }

    pub fn prose(&mut self, indent: usize, style: Style, text: &str) {
        for line in self.wrapped(indent, text) {
            self.line(indent, paint(style, &line));
        }
    }

    /// Prints one of several texts, with its further lines set in.
    pub fn entry(&mut self, indent: usize, style: Style, text: &str) {
        for (index, line) in self.wrapped(indent + 2, text).iter().enumerate() {
            self.line(indent + if index == 0 { 0 } else { 2 }, paint(style, line));
        }
    }

    /// Prints what must be copied in one piece, such as a file's name, on one line.
    pub fn whole(&mut self, indent: usize, text: &str) {
        self.line(indent, printable(text));
    }

    /// Prints `text` after a `label`, and its further lines under its first.
    pub fn labelled(
        &mut self,
        indent: usize,
        (label_style, label): (Style, &str),
        style: Style,
        text: &str,
    ) {
        let hanging = indent + label.width();
        for (index, line) in self.wrapped(hanging, text).iter().enumerate() {
            match index {
                0 => self.line(indent, paint(label_style, label) + &paint(style, line)),
                _ => self.line(hanging, paint(style, line)),
            }
        }
    }

    /// Prints a title, and a note beside it or else below it.
    pub fn heading(&mut self, indent: usize, title: &str, style: Style, note: &str) {
        if note.is_empty() {
            self.prose(indent, BOLD, title);
        } else if self.width.is_none() || self.fits(indent, &[title, "  ", note]) {
            self.line(
                indent,
                format_args!("{}  {}", paint(BOLD, title), paint(style, note)),
            );
        } else {
            self.prose(indent, BOLD, title);
            self.prose(indent, style, note);
        }
    }

    /// Prints a command so that it can be pasted, with a backslash where it goes on.
    pub fn command(&mut self, indent: usize, words: &[String]) {
        let mut line = String::new();
        for word in words {
            if self.width.is_some()
                && !line.trim().is_empty()
                && !self.fits(indent, &[&line, word, " \\"])
            {
                self.line(indent, paint(COMMAND, &format!("{line}\\")));
                line.replace_range(.., "  ");
            }
            line.extend([word, " "]);
        }
        self.line(indent, paint(COMMAND, line.trim_end()));
    }

    pub fn lines(&mut self, indent: usize, lines: &[Line]) {
        for Line { sign, text } in lines {
            let style = match sign {
                '-' => BAD,
                '+' => GOOD,
                _ => DIM,
            };
            match text.trim_end() {
                "" => self.prose(indent, style, sign.to_string().trim_end()),
                text => self.labelled(indent, (style, &format!("{sign} ")), style, text),
            }
        }
    }

    /// Prints the two sides of a change under these names, and then a `note`.
    pub fn sides(&mut self, sides: Sides, [old_name, new_name]: [&str; 2], note: &str) {
        match sides.fitted() {
            Sides::Short(old, new) => {
                let [old, new] = [old, new].map(|side| spelled(side.as_deref()));
                if self.fits(6, &[old_name, &old, new_name, &new, "       "]) {
                    let [old_name, new_name] = [old_name, new_name].map(|name| paint(DIM, name));
                    self.line(
                        6,
                        format_args!(
                            "{old_name} {}  →  {new_name} {}",
                            paint(BAD, &old),
                            paint(GOOD, &new)
                        ),
                    );
                } else {
                    self.labelled(6, (DIM, &format!("{old_name:9}")), BAD, &old);
                    self.labelled(6, (DIM, &format!("{new_name:9}")), GOOD, &new);
                }
            }
            Sides::Diff(lines) => {
                if ['-', '+']
                    .iter()
                    .all(|sign| lines.iter().any(|line| line.sign == *sign))
                {
                    self.prose(6, DIM, &format!("(- {old_name}, + {new_name})"));
                }
                self.lines(6, &lines);
            }
        }
        if !note.is_empty() {
            self.prose(6, DIM, note);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_path_breaks_after_a_dot() {
        assert_eq!(
            wrap("spec.template.spec.containers[name=web].image", 30),
            ["spec.template.spec.", "containers[name=web].image"]
        );
    }

    #[test]
    fn a_wrapped_command_can_be_pasted() {
        let words = "helm-drift fix web -n shop --rules drift.yaml"
            .split(' ')
            .map(str::to_owned);
        let (words, mut screen) = (words.collect::<Vec<_>>(), Screen::new(Some(24)));
        screen.command(2, &words);
        let text = anstream::adapter::strip_str(&screen.text).to_string();
        assert!(
            text.lines().count() > 1 && text.lines().all(|line| line.len() <= 24),
            "{text}"
        );
        assert_eq!(shlex::split(&text.replace("\\\n", "")).unwrap(), words);
    }
}
