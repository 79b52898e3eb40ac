//! A validating admission webhook that always allows, and learns who makes each edit.
//!
//! The [`server`] takes a [`review`] of a write that may never happen. [`assess`] compares it with
//! the [`catalog`] of declared objects, which gives a warning for the editor and one of the
//! [`claims`]. A claim becomes one of the release's [`edits`] once a WATCH shows that very write.
//! What a WATCH cannot show is one of the [`doubts`], and takes a GET. [`state`] holds all of these.

mod assess;
mod catalog;
mod certificate;
mod claims;
mod doubts;
mod edits;
mod fields;
mod review;
mod server;
mod state;

pub use self::catalog::{KnownRelease, ReleaseName, Reverting};
pub use self::certificate::CertificateFiles;
pub use self::claims::{Successor, version_hash};
pub use self::doubts::Doubt;
#[cfg(feature = "fuzzing")]
pub use self::review::Review;
pub use self::server::serve;
pub use self::state::Witness;

#[cfg(test)]
mod tests;
