//! What a renderer needs to know besides the report.

use jiff::Timestamp;

use super::suggestions::Invocation;

pub struct RenderContext<'a> {
    pub now: Timestamp,
    /// The terminal's columns, if there is a terminal.
    pub width: Option<usize>,
    pub invocation: &'a Invocation,
}
