//! One file for each command, with its flags, its examples and its `run`.

mod accept;
mod adopt;
mod check;
mod decide;
mod definition;
mod diff;
mod fix;
mod generate;
mod helm_flags;
mod hold;
mod repair_flags;
mod run;
mod runner;
mod scope;
mod short_help;
mod split;
mod unaccept;
mod suppress;
mod unhold;
mod upgrade;
mod usage;
mod watch;

pub use self::definition::{Cli, Command};
pub use self::run::{parse, run};
pub use self::split::{split, takes_value};
