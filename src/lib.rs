//! The code of the `helm-drift` program. Its interface is the command line: this is no library.
//!
//! `docs/development/architecture.md` explains the modules. Each imports only from those listed above it.

mod object;

mod manifest;

mod files;

mod compare;

mod rules;

mod verdict;

mod patch;

mod model;

mod transition;

mod client;

mod live;

mod helm;

mod journal;

mod check;

mod repair;

mod triage;

mod upgrade;

mod adopt;

mod history;

mod report;

mod witness;

mod watch;

mod ui;

mod cli;

mod commands;

mod stand_in;

mod entry;

#[cfg(feature = "fuzzing")]
pub mod fuzzing;
#[cfg(test)]
mod testing;

pub use self::entry::run;
