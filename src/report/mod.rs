//! The report's types, and one renderer a format. No I/O.

mod code;
mod json;
mod junit;
mod page;
mod prometheus;
mod summary;
mod template;
mod text;
mod types;
mod values;
pub mod words;
mod yaml;

use k8s_openapi::jiff::Timestamp;

pub use self::code::{Code, Problem};
pub use self::summary::{Findings, Verb};
pub use self::template::Template;
pub use self::text::FixCommand;
pub use self::types::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    #[value(alias = "table")]
    Text,
    Json,
    Yaml,
    Markdown,
    Html,
    Junit,
    Prometheus,
}

/// What a renderer needs to know besides the report.
pub struct Context {
    pub now: Timestamp,
    /// The terminal's columns, if there is a terminal.
    pub width: Option<usize>,
    pub fix: FixCommand,
}

/// The text format holds colour codes, which the caller strips where they are not wanted.
pub fn render(report: &Report, format: Format, context: &Context) -> Result<String, String> {
    Ok(match format {
        Format::Text => text::render(report, context),
        Format::Json => json::render(report),
        Format::Yaml => yaml::render(&json::value(report)),
        Format::Markdown => page::markdown(report, context)?,
        Format::Html => page::html(report, context)?,
        Format::Junit => junit::render(report),
        Format::Prometheus => prometheus::render(report, context.now),
    })
}
