//! Carries out a plan: repairs, backups, the one run of Helm that changes something, and the check
//! after it.

mod afterwards;
mod backups;
mod description;
mod helm_run;
mod post_render;
mod steps;
mod verify;

pub use self::post_render::post_render;
pub use self::steps::execute;
