//! One file for each command, with its flags, its examples and its `run`.

mod accept;
mod adopt;
mod check;
mod compare;
mod decide;
mod definition;
mod diff;
mod fix;
mod generate;
mod helm_flags;
mod helmfile;
mod history;
mod hold;
mod listing_flags;
mod repair_flags;
mod run;
mod runner;
mod scope;
mod short_help;
mod split;
mod suppress;
mod unaccept;
mod unhold;
mod upgrade;
mod usage;
mod wait;
mod watch;

pub use self::definition::{Cli, Command, parse};
pub use self::run::run;
pub use self::split::{is_flag_of_diff, split, takes_value};
