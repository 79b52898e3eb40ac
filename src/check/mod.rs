//! A desired state and the live objects to a result: read, compare, judge, and confirm.

mod checked;
mod checker;
mod confirm;
mod consult;
mod desired;
mod extra;
mod hooks;
mod protection;
mod release;
mod revision;
mod rule_paths;
mod secrets;
mod selection;
mod session;

pub use self::checked::Checked;
pub use self::checker::{Checker, MAX_ATTEMPTS};
pub use self::confirm::dry_run_copy;
pub use self::protection::idle_holds;
pub use self::release::{check_manifest, check_release, release_changed};
pub use self::revision::{CheckedRevision, Detail, Revision, describe_revision};
pub use self::secrets::secret_values;
pub use self::selection::{Selection, release_names};
pub use self::session::{AlsoChecked, Policy, Session};

#[cfg(test)]
mod tests;
