//! Renders a report in each output format.

mod cards;
pub mod context;
mod gist;
pub mod html;
mod json;
mod junit;
mod listing;
mod markdown;
pub mod prometheus;
pub mod screen;
pub mod suggestions;
pub mod template;
mod text;
mod unified;
mod values;

use self::context::RenderContext;
use super::view::types::Report;
use crate::manifest::emit;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    #[value(alias = "table")]
    Text,
    Summary,
    Json,
    Yaml,
    Markdown,
    Html,
    Junit,
    Prometheus,
    Diff,
}

impl Format {
    pub fn is_for_terminal(self) -> bool {
        matches!(self, Self::Text | Self::Summary)
    }
}

/// A format for a terminal always has colour codes. The caller strips them if they are not wanted.
pub fn render(
    report: &Report,
    format: Format,
    context: &RenderContext<'_>,
) -> Result<String, String> {
    Ok(match format {
        Format::Text | Format::Summary if report.subcommand.is_listing() => {
            listing::text(report, context, format == Format::Summary)
        }
        Format::Text => text::render(report, context),
        Format::Summary => text::summary(report, context),
        Format::Json => json::render(report),
        Format::Yaml => emit::render(&json::value(report)),
        Format::Markdown => markdown::render(report, context)?,
        Format::Html => html::render(report, context)?,
        Format::Diff => unified::render(report),
        Format::Junit => junit::render(report),
        Format::Prometheus => prometheus::render(report, context.now),
    })
}
