//! Converts results to the published report, and renders it in each format. No I/O.

mod cards;
mod context;
mod convert;
mod convert_preview;
mod event;
mod findings;
mod format;
mod gist;
mod hide;
mod json;
mod junit;
mod mask;
pub mod overview;
mod page;
mod prometheus;
mod screen;
mod suggestions;
mod summary;
mod template;
mod text;
mod types;
mod unified;
mod values;
mod words;

pub use self::context::RenderContext;
pub use self::event::{Counters, Event, EventKind};
pub use self::findings::Findings;
pub use self::format::{Format, render};
pub use self::page::live_html;
pub use self::prometheus::render_counters;
pub use self::screen::wrap;
pub use self::suggestions::Invocation;
pub use self::template::Template;
pub use self::types::{Goal, Object, Release, Report, Subcommand};
pub use self::words::split_hint;

#[cfg(test)]
mod tests;
