//! Which drift a chart's `lookup` could carry into a new revision. No I/O.
//!
//! A chart that keeps a password by looking up its own Secret would adopt an edited one, and make a
//! new one if the Secret is gone. Such drift is repaired before the rendering that counts.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::compare::{Additions, Difference, Fingerprint, compare};
use crate::helm::TemplateScan;
use crate::model::{Comparison, ObjectResult, ObjectStatus};
use crate::object::schema::builtin;
use crate::object::{Declared, Identity};
use crate::patch::revert;
use crate::repair::DriftSelection;

/// Drift of one object that must be repaired before Helm renders.
#[derive(Debug, PartialEq, Eq)]
pub struct LookedUpDrift {
    pub selection: DriftSelection,
    /// The rendering of this very object shows it.
    pub is_in_rendering: bool,
}

/// Whether the object has drift, and is of a kind that the chart may look up.
pub fn may_be_seen(object: &ObjectResult, scan: &TemplateScan) -> bool {
    let id = object.id();
    let has_drift = match &object.status {
        // Creating these again would run them again.
        ObjectStatus::Missing => !id.is("batch", "Job") && !id.is("", "Pod"),
        ObjectStatus::Terminating(_) => false,
        status => status.has_drift(),
    };
    has_drift && scan.may_look_up(&id.kind)
}

/// What is gone of an object. A template may fail for lack of it, and putting it back destroys
/// nothing.
pub fn what_is_gone(object: &ObjectResult) -> Option<DriftSelection> {
    let Some(comparison) = object.status.comparison() else {
        return Some(DriftSelection::All);
    };
    let gone: HashSet<_> = comparison
        .drift()
        .filter(|difference| difference.live.is_none())
        .map(Difference::key)
        .collect();
    (!gone.is_empty()).then_some(DriftSelection::Only(gone))
}

/// For an object that [`may_be_seen`], given how the new chart renders it with and without lookups.
pub fn drift_seen(
    object: &ObjectResult,
    rendered: Option<&Declared>,
    without_lookups: Option<&Declared>,
) -> Option<LookedUpDrift> {
    let Some(rendered) = rendered else {
        // The new chart drops it, but may copy its content to another object.
        return holds_data(object.id()).then_some(LookedUpDrift {
            selection: DriftSelection::All,
            is_in_rendering: false,
        });
    };
    let Some(comparison) = object.status.comparison() else {
        return Some(LookedUpDrift {
            selection: DriftSelection::All,
            is_in_rendering: true,
        });
    };
    let wanted = wanted_values(rendered, comparison);
    let wanted_without_lookups =
        without_lookups.map(|declared| wanted_values(declared, comparison));
    let (mut going_straight, mut is_seen, mut is_in_rendering) = (HashSet::new(), false, false);
    for difference in comparison.drift() {
        let (place, old) = difference.key();
        let new = wanted.get(&place);
        // A lookup of a key that is gone finds nothing either way, so the two renderings agree.
        let is_comparable = difference.live.is_some() || !holds_data(object.id());
        let is_from_chart = is_comparable
            && wanted_without_lookups
                .as_ref()
                .is_some_and(|wanted| wanted.get(&place) == new);
        if new != Some(&old) && is_from_chart {
            // The chart or the values change this field, so it must not pass through the old value.
            going_straight.insert((place, old));
        } else {
            is_seen = true;
            is_in_rendering |= new != Some(&old);
        }
    }
    is_seen.then_some(LookedUpDrift {
        selection: DriftSelection::Except(going_straight),
        is_in_rendering,
    })
}

/// The `rendered` object, with the old declared value wherever it has copied the `repaired` drift.
pub fn as_once_repaired(
    rendered: &Declared,
    object: &ObjectResult,
    repaired: &DriftSelection,
) -> Value {
    let drift = object.status.findings().map(|finding| &finding.difference);
    let edits: HashSet<_> = drift
        .filter(|edit| repaired.contains(edit))
        .map(Difference::fingerprint)
        .collect();
    let (old, root) = (
        &object.desired.declared.body,
        builtin::type_of(&rendered.id.api_version, &rendered.id.kind),
    );
    let changes = compare(old, &rendered.body, root, Additions::All);
    let copies = changes
        .iter()
        .filter(|change| edits.contains(&change.fingerprint()));
    revert(old, &rendered.body, root, &copies.collect::<Vec<_>>(), &[])
}

fn holds_data(id: &Identity) -> bool {
    id.is_secret() || id.is("", "ConfigMap")
}

/// What `declared` wants at each place where the live object differs from it.
fn wanted_values(
    declared: &Declared,
    comparison: &Comparison,
) -> HashMap<Fingerprint, Option<String>> {
    let differences = comparison.differences_from(&declared.id, &declared.body);
    differences
        .iter()
        .flat_map(Difference::with_inner)
        .map(Difference::key)
        .collect()
}
