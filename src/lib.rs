//! The code of the `helm-drift` program. Its interface is the command line: this is no library.

mod cli;
mod cluster;
mod command;
mod compare;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod manifest;
mod object;
mod patch;
mod release;
mod report;
#[cfg(test)]
mod testing;
mod verdict;

pub use self::cli::run;
