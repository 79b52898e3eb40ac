//! `view/` turns results into a report that holds nothing secret, and `format/` renders it. No I/O.

mod format;
mod view;
mod words;

pub use self::format::context::RenderContext;
pub use self::format::html::{history_section, live_page};
pub use self::format::prometheus::render_counters;
pub use self::format::screen::wrap;
pub use self::format::suggestions::Invocation;
pub use self::format::template::Template;
pub use self::format::{Format, render};
pub use self::view::collector::Collector;
pub use self::view::event::{Counters, Event, EventKind};
pub use self::view::hide::Hidden;
pub use self::view::overview;
pub use self::view::types::{ClusterName, Goal, Object, Outage, Release, Report, Subcommand};
