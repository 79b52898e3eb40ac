//! One difference between a declared object and its live object.

use serde_json::Value;

use crate::object::path::{Path, Step};

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub path: Path,
    pub kind: DifferenceKind,
    pub desired: Option<Value>,
    pub live: Option<Value>,
    /// The depth of the outermost list or map on the path that is or may be atomic.
    pub atomic_from: Option<usize>,
    /// The depth of the outermost value on the path that is not declared.
    pub undeclared_from: Option<usize>,
    /// Whether the value's type is unknown without the cluster's OpenAPI schema.
    pub is_untyped: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DifferenceKind {
    Changed,
    Removed {
        /// For a list item, the live index at which a repair inserts it.
        before: usize,
        /// The declared value is a zero value, which the server may have dropped as `omitempty`.
        may_be_dropped: bool,
    },
    Added {
        significance: Significance,
        /// The items of keyed lists inside an added item. They may belong to other managers.
        inner: Vec<Difference>,
    },
    /// The live indexes of the declared items, in declared order.
    Reordered(Vec<usize>),
}

impl DifferenceKind {
    /// For a removal that is only shown, and never repaired.
    pub const REMOVED: Self = Self::Removed {
        before: 0,
        may_be_dropped: false,
    };
}

/// When an added value counts as drift.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Significance {
    /// Depending on the role of the manager that added the value.
    ByOwner,
    /// The same, and also if only the installer owns the value: no default has its shape, so a
    /// failed revision or an edited copy left it.
    InstallerToo,
    /// If a manager other than the installer added the value, but not if it is a server default.
    AnyManager,
    /// Always, since the value changes the meaning of the declared values.
    Always,
}

/// Which additions to look for. Server defaults make `All` slow, and it is needed only if a manager
/// other than the installer wrote to the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Additions {
    All,
    AlwaysSignificant,
}

/// A path without live indexes, and the live value there as JSON.
pub type Fingerprint = (Path, String);
/// A [`Fingerprint`], and the declared value.
pub type DifferenceKey = (Fingerprint, Option<String>);

impl Difference {
    pub fn is_addition(&self) -> bool {
        matches!(self.kind, DifferenceKind::Added { .. })
    }

    /// Whether it adds an item to a list without keys.
    pub fn is_added_item(&self) -> bool {
        self.is_addition() && self.path.0.last().is_some_and(Step::is_positional)
    }

    /// Whether it removes an item from a list without keys.
    pub fn is_removed_item(&self) -> bool {
        self.live.is_none() && self.path.0.last().is_some_and(Step::is_positional)
    }

    pub fn is_reordering(&self) -> bool {
        matches!(self.kind, DifferenceKind::Reordered(_))
    }

    /// Whether the two are about the same live value. They may come from different declarations.
    pub fn overlaps(&self, other: &Self) -> bool {
        // A reordering says nothing about the items themselves.
        let (shallow, deep) = if self.path.0.len() <= other.path.0.len() {
            (self, other)
        } else {
            (other, self)
        };
        self.path.overlaps(&other.path)
            && (!shallow.is_reordering()
                || (deep.is_reordering() && deep.path.0.len() == shallow.path.0.len()))
    }

    /// Identifies the difference across two reads of the object, even if list items shifted.
    pub fn fingerprint(&self) -> Fingerprint {
        (
            self.path.without_positions(),
            self.live.as_ref().map(Value::to_string).unwrap_or_default(),
        )
    }

    /// Identifies the difference by its path, its live value and its declared value.
    pub fn key(&self) -> DifferenceKey {
        (
            self.fingerprint(),
            self.desired.as_ref().map(Value::to_string),
        )
    }

    /// Whether applying the declared object again would revert the difference: the value is
    /// declared, or lies inside a declared atomic list or map.
    pub fn is_overwritten_by_apply(&self) -> bool {
        self.undeclared_from
            .is_none_or(|undeclared| self.atomic_from.is_some_and(|atomic| atomic < undeclared))
    }

    /// The same difference, seen from the other side.
    pub fn reversed(&self) -> Self {
        let kind = match &self.kind {
            DifferenceKind::Added { .. } => DifferenceKind::REMOVED,
            DifferenceKind::Removed { .. } => DifferenceKind::Added {
                significance: Significance::Always,
                inner: Vec::new(),
            },
            other => other.clone(),
        };
        Self {
            kind,
            desired: self.live.clone(),
            live: self.desired.clone(),
            ..self.clone()
        }
    }

    pub fn without_inner(&self) -> Self {
        let mut copy = self.clone();
        if let DifferenceKind::Added { inner, .. } = &mut copy.kind {
            inner.clear();
        }
        copy
    }

    /// This difference, followed by its `inner` differences.
    pub fn with_inner(&self) -> impl Iterator<Item = &Self> {
        let inner = match &self.kind {
            DifferenceKind::Added { inner, .. } => inner.as_slice(),
            _ => &[],
        };
        std::iter::once(self).chain(inner)
    }
}
