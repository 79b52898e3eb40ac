//! What another chart or other values change in the manifest.

use crate::compare::Difference;
use crate::object::Identity;

/// How one object differs between two manifests.
#[derive(Debug)]
pub struct ChartChange {
    pub id: Identity,
    pub change: ManifestChange,
}

#[derive(Debug)]
pub enum ManifestChange {
    Added,
    Removed,
    /// In each difference, `desired` is the old value and `live` the new.
    Changed(Vec<Difference>),
}

impl ChartChange {
    /// Whether the object is listed although the chart leaves it as it was.
    pub fn is_empty(&self) -> bool {
        matches!(&self.change, ManifestChange::Changed(differences) if differences.is_empty())
    }
}
