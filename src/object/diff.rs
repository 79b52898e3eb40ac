//! The edits that turn one sequence of lines or words into another.

use std::time::{Duration, Instant};

use similar::DiffOp;
use similar::algorithms::{Capture, Compact, Replace, myers};

/// After the `time_limit` the edits are still right, but may not be the fewest.
///
/// `similar::TextDiff` would compile each of its algorithms for several types, which came to a
/// twelfth of this program's code.
pub fn diff(old: &[&str], new: &[&str], time_limit: Option<Duration>) -> Vec<DiffOp> {
    let deadline = time_limit.map(|limit| Instant::now() + limit);
    let mut edits = Compact::new(Replace::new(Capture::new()), old, new);
    let Ok(()) = myers::diff_deadline(&mut edits, old, 0..old.len(), new, 0..new.len(), deadline);
    edits.into_inner().into_inner().into_ops()
}
