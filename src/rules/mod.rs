//! The differences that are accepted: rules files, `--ignore`, annotations and the table of known
//! controllers. No I/O.

pub mod accepting;
mod address;
mod block_list;
pub mod controllers;
mod expiry;
mod fields;
mod file;
mod fleet;
mod flux;
mod hashed;
pub mod hold_records;
pub mod holds;
mod index;
mod invitation;
mod located;
mod native;
mod rule_set;
pub mod rule_text;
mod selector;

pub use self::accepting::Write;
pub use self::address::{Address, Named};
pub use self::expiry::Expiry;
pub use self::hashed::{HashContext, HashedEdit};
pub use self::invitation::{Invitation, Referrer};
pub use self::located::Parsed;
pub use self::native::RulesFile;
pub use self::rule_set::{Acceptance, ObjectRules, Recreation, Rules};
pub use self::selector::Scope;

#[cfg(test)]
mod tests;
