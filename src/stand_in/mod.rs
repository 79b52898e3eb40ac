//! `helm-drift-helm`: this program in the place of Helm and of helm-diff, with their command lines
//! and their exit codes.

mod caller;
mod run;
mod translate;

pub use self::run::run;

/// Under one of these names, the program stands in.
pub const NAMES: [&str; 2] = ["helm-drift-helm", "helm"];
