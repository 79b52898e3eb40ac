//! A release's journal: what was accepted, stored beside Helm's records so that every run obeys it.

mod format;
mod store;

pub use self::format::{Entry, Journal, Subject};
pub use self::store::{read, update};

#[cfg(test)]
mod tests;
