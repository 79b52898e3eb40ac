//! Reverts drift: a pure plan for each object, then carrying it out, with recreation and backups.

mod annotate;
mod apply;
mod backup;
mod context;
mod dependents;
mod error;
mod object_repair;
mod options;
mod own_rights;
mod plan;
mod prune;
mod readers;
mod recreate;
mod release;
mod repairer;
mod restart;
mod safeguards;

pub use self::annotate::annotate;
pub use self::backup::{Backups, PendingFile};
pub use self::options::RepairOptions;
pub use self::plan::DriftSelection;
pub use self::readers::is_data;
pub use self::recreate::Restored;
pub use self::release::repair_release;
pub use self::repairer::{Repairer, Select};
pub use self::restart::Renewal;
pub use self::safeguards::{hold_error, withheld};

#[cfg(test)]
mod tests;
