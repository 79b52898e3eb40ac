//! What helm-drift stores beside Helm's records of a release: the journal, whose decisions every run
//! obeys, and the history of what was done.

mod format;
mod history;
mod recording;
mod store;
mod stored;
mod witnessed;

pub use self::format::{Entry, Journal, Subject};
pub use self::history::{Deed, DriftKind, HistoryEntry, HistoryLog, RecordedChange};
pub use self::recording::{Draft, RecordedPart, Recorder};
pub use self::store::{read, update};
#[cfg(feature = "fuzzing")]
pub use self::stored::Stored;
pub use crate::verdict::witnessed::{Operation, WitnessedEdit};

#[cfg(test)]
mod tests;
