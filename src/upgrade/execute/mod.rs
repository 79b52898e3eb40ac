//! Carries out a plan: repairs, backups, the one run of Helm that changes something, and the check
//! after it.

mod backups;
mod carry;
mod description;
mod helm_run;
mod steps;
mod verify;

pub use self::carry::post_render;
pub use self::steps::execute;
