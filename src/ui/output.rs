//! Prints the report, and gives the exit code.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use anstream::AutoStream;
use anstream::stream::RawStream;
use anstyle::AnsiColor;
use clap::ColorChoice;
use jiff::Timestamp;

use crate::model::Error;
use crate::object::text::printable;
use crate::report::{self, Event, Format, Invocation, RenderContext, Report, Template};

#[derive(Default)]
pub struct Output {
    pub format: Format,
    /// With the name of its file. It takes the place of the format.
    pub template: Option<(String, Template)>,
    pub color: ColorChoice,
    pub invocation: Invocation,
    /// `None` if the program was called as itself.
    pub caller: Option<Box<dyn Caller>>,
}

/// A caller that takes this program for another, and expects that one's output and exit code.
pub trait Caller {
    /// Where the report is printed, if at all.
    fn stream_for(&self, report: &Report, format: Format) -> Option<Stream>;
    fn exit_code(&self, report: &Report) -> u8;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

#[derive(Clone, Copy)]
pub enum Level {
    Note,
    Hint,
    Warning,
    Error,
}

impl Output {
    /// Returns the exit code.
    pub fn report(&self, report: &Report) -> u8 {
        // JSON and YAML hold the warnings and the error themselves.
        let is_for_people =
            self.template.is_some() || !matches!(self.format, Format::Json | Format::Yaml);
        let rendered = self.render(report);
        if is_for_people {
            for warning in &report.warnings {
                self.warn(warning);
            }
        }
        let (stream, exit_code) = match &self.caller {
            Some(caller) => (
                caller.stream_for(report, self.format),
                caller.exit_code(report),
            ),
            None => (Some(Stream::Stdout), report.exit_code()),
        };
        let printed = rendered.and_then(|text| match stream {
            Some(Stream::Stdout) => print(&text),
            Some(Stream::Stderr) => {
                self.show(&text);
                Ok(())
            }
            None => Ok(()),
        });
        // Helm's error belongs with the rest of its output, whatever the format.
        if report.failed && (is_for_people || report.helm_exit_code.is_some()) {
            // In a log, one line keeps the two together.
            let is_terminal = self.context(&io::stderr()).width.is_some();
            if let (Some(hint), true) = (&report.hint, is_terminal) {
                self.tell(Level::Error, &report.summary);
                self.tell(Level::Hint, hint);
            } else {
                self.tell(Level::Error, &report.msg());
            }
        }
        self.exit_code(printed, exit_code)
    }

    /// The text for stdout.
    pub fn render_event(&self, event: &Event) -> String {
        match self.format {
            Format::Json => event.to_json() + "\n",
            _ => self.coloured_for(&io::stdout(), event.to_text(&self.context(&io::stdout()))),
        }
    }

    /// The text for stderr.
    pub fn render_message(&self, level: Level, text: &str) -> String {
        let (colour, label) = match level {
            Level::Note => (AnsiColor::Cyan, "note"),
            Level::Hint => (AnsiColor::Cyan, "hint"),
            Level::Warning => (AnsiColor::Yellow, "warning"),
            Level::Error => (AnsiColor::Red, "error"),
        };
        let style = colour.on_default().bold();
        let text = format!("{label}: {}", printable(text));
        let text = match self.context(&io::stderr()).width {
            Some(width) => report::wrap(&text, width).join("\n"),
            None => text,
        };
        let rest = text.split_once(':').map_or("", |(_, rest)| rest);
        self.coloured_for(&io::stderr(), format!("{style}{label}:{style:#}{rest}\n"))
    }

    pub fn warn(&self, text: &str) {
        self.tell(Level::Warning, text);
    }

    /// For a command that prints no report. Returns the exit code.
    pub fn text(&self, text: Result<String, Error>) -> u8 {
        self.exit_code(
            text.map_err(|error| error.to_string())
                .and_then(|text| print(&text)),
            0,
        )
    }

    fn exit_code(&self, printed: Result<(), String>, on_success: u8) -> u8 {
        match printed {
            Ok(()) => on_success,
            Err(error) => {
                self.tell(Level::Error, &error);
                1
            }
        }
    }

    fn render(&self, report: &Report) -> Result<String, String> {
        if let Some((name, template)) = &self.template {
            return template
                .render(report)
                .map_err(|cause| format!("{name}: {cause}"));
        }
        let text = report::render(report, self.format, &self.context(&io::stdout()))?;
        Ok(if self.format.is_for_terminal() {
            self.coloured_for(&io::stdout(), text)
        } else {
            text
        })
    }

    /// Takes the colour out if it is not wanted.
    fn coloured_for(&self, stream: &impl RawStream, text: String) -> String {
        if self.is_coloured(stream) {
            return text;
        }
        anstream::adapter::strip_str(&text).to_string()
    }

    /// For text that goes to `stream`.
    pub fn context(&self, stream: &impl AsFd) -> RenderContext<'_> {
        let of_terminal =
            terminal_size::terminal_size_of(stream).map(|(width, _)| usize::from(width.0));
        RenderContext {
            now: Timestamp::now(),
            width: of_terminal.or_else(|| std::env::var("COLUMNS").ok()?.parse().ok()),
            invocation: &self.invocation,
        }
    }

    /// Writes coloured text to stderr, and takes the colour out if it is not wanted.
    pub fn show(&self, text: &str) {
        let text = self.coloured_for(&io::stderr(), text.to_owned());
        let _ = io::stderr().write_all(text.as_bytes());
    }

    fn tell(&self, level: Level, text: &str) {
        self.show(&self.render_message(level, text));
    }

    fn is_coloured(&self, stream: &impl RawStream) -> bool {
        match self.color {
            ColorChoice::Always => true,
            ColorChoice::Never => false,
            ColorChoice::Auto => AutoStream::choice(stream) != anstream::ColorChoice::Never,
        }
    }
}

/// A reader that has gone is no error: the exit code still gives the verdict.
fn print(text: &str) -> Result<(), String> {
    // `io::stdout` would pass over a descriptor that cannot be written.
    let stdout = io::stdout().as_fd().try_clone_to_owned();
    match stdout.and_then(|stdout| File::from(stdout).write_all(text.as_bytes())) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to stdout: {error}"))
        }
        _ => Ok(()),
    }
}
