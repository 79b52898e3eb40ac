//! Finds the differences between a declared and a live object. No I/O.
//!
//! The comparison allows for what the server does to a write, such as defaulting and normalisation.

mod align;
mod difference;
mod equal;
mod known_types;
mod list_keys;
mod order;
mod walk;

pub use self::difference::{
    Additions, Difference, DifferenceKey, DifferenceKind, Fingerprint, Significance,
};
pub use self::known_types::COMMAND_LINES;
pub use self::walk::compare;

#[cfg(test)]
mod tests;
