//! A release's timeline, and two releases side by side. Nothing here writes.

mod comparison;
mod expiries;
mod renaming;
mod side;
mod timeline;

pub use self::comparison::{ReleaseComparison, compare};
pub use self::side::{RevisionChoice, SideAddress};
pub use self::timeline::{HelmCommand, Moment, RevisionStep, Timeline, timeline};
