//! What a person sees: the report, messages and progress.

mod output;
mod print_queue;
pub mod progress;

pub use self::output::{Caller, Level, Output, Stream};
pub use self::print_queue::PrintQueue;
