//! What an upgrade is going to do, as a pure function of what was observed. Every stop is decided
//! here.

mod action;
mod stops;
mod transitions;
mod upgrade_plan;
mod warnings;

pub use self::action::{PlannedAction, Stop};
pub use self::stops::{LEAVES_DRIFT, revision_avoided};
pub use self::transitions::{as_helm_reads, losses};
pub use self::upgrade_plan::{UpgradePlan, forbids_writing, plan, plan_rollback};

#[cfg(test)]
mod tests;
