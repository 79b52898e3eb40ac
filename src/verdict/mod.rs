//! Sorts differences into drift and excused, by ownership, built-in excuses and rules. No I/O.
//!
//! [`judge`] is the place to begin. It settles what the object alone shows, and notes on each
//! finding which other objects could still excuse it.

mod autoscaling;
mod class;
pub mod crd;
mod delegation;
mod evidence;
mod excuses;
mod extra;
mod finding;
mod history;
mod holding;
mod hooks;
mod implied;
mod injection;
mod judge;
mod reencoding;
pub mod witnessed;

pub use self::autoscaling::{AUTOSCALERS, Autoscaler};
pub use self::class::{AddedBy, Declaration};
pub use self::excuses::{RESTARTED_AT, absence, presence};
pub use self::extra::ExtraJudge;
pub use self::finding::{Excuse, ExcuseCode, Finding, Pending, Protection, Verdict};
pub use self::hooks::{HookKind, HookRun};
pub use self::judge::{ChangedBy, Judge};

#[cfg(test)]
mod tests;
