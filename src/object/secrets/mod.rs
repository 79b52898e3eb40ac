//! Decides which values are secret, and finds copies of them in other text.

pub mod credentials;
mod finder;
mod search;
mod values;
mod variables;

pub use self::finder::{HIDDEN, SecretFinder, is_secret_path};
pub use self::search::{MIN_LENGTH_ANYWHERE, MIN_LENGTH_NEARBY};
pub use self::values::SecretValues;

#[cfg(test)]
mod tests;
