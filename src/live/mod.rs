//! What the cluster holds, behind one interface: [`Cluster`]. All batching and caching hides here.
//! No error is cached, and no shortcut changes an answer.

mod batch;
mod cluster;
mod crds;
mod discovery;
mod disk_cache;
mod inventory;
mod memo;
mod schemas;
mod snapshot;

pub use self::cluster::{Batch, Cluster, Lookup};
pub use self::discovery::Capabilities;
pub use self::inventory::KindListing;
pub use self::snapshot::Pages;
