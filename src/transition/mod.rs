//! What Helm does to one object and to its fields. No I/O.
//!
//! Whatever asks "what becomes of this?" reads a [`Transition`]: what to repair first, what to
//! carry, what to back up, which pods roll, each warning, and the previews.

mod fate;
mod leftovers;
mod object;
mod overlaps;
mod place;
mod positions;
mod request;
mod three_way;

pub use self::fate::{Carrying, EditedField, FieldStatus, InChart, Keeping};
pub use self::object::{NextDeclaration, Settings, Transition};
pub use self::request::{ApplyMethod, HelmRequest};

#[cfg(test)]
mod list_tests;
#[cfg(test)]
mod tests;
