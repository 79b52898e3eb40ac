//! Helm's side: its storage to a release, and running the `helm` program.

pub mod arguments;
pub mod chart;
pub mod digest;
pub mod helm;
mod record;
mod storage;

pub use self::record::{Details, Record};
pub use self::storage::{Head, Storage, StorageError};
