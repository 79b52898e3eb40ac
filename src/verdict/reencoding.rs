//! Excuses what an operator does to a custom resource by reading it into a Go type and writing it
//! back: it respells durations and quantities, and leaves out zero values.

use jiff::SignedDuration;
use serde_json::Value;

use super::evidence::Evidence;
use super::finding::{Excuse, ExcuseCode};
use crate::object::manager::Role;
use crate::object::quantity::Quantity;
use crate::object::{duration, is_zero};

pub fn excuse(evidence: &Evidence<'_>) -> Option<Excuse> {
    let difference = evidence.difference;
    if !evidence.id().is_custom_resource() || difference.path.starts_with(&["metadata"]) {
        return None;
    }
    let reason = match (difference.desired.as_ref()?, &difference.live) {
        (declared, Some(live)) if is_same_amount(declared, live) => {
            let author = evidence.controller()?;
            format!("the same value, respelled by {}", author.name())
        }
        (declared, None) if is_zero(declared) => {
            format!("an empty value, left out by {}", dropper(evidence)?)
        }
        _ => return None,
    };
    Some(Excuse::new(ExcuseCode::Reencoded, reason))
}

fn is_same_amount(declared: &Value, live: &Value) -> bool {
    let duration = |value: &Value| match value.as_str()? {
        "0" => Some(SignedDuration::ZERO),
        text => duration::parse(text),
    };
    // Between two plain numbers in text, such as the versions 1.10 and 1.1, the spelling counts.
    let is_plain = |value: &Value| {
        value
            .as_str()
            .is_some_and(|text| text.parse::<f64>().is_ok())
    };
    let has_unit = !is_plain(declared) || !is_plain(live);
    duration(declared).is_some_and(|declared| duration(live) == Some(declared))
        || (has_unit
            && Quantity::from_json(declared)
                .is_some_and(|declared| Quantity::from_json(live) == Some(declared)))
}

/// A controller whose update may have dropped the empty value. A removal leaves no author, so that
/// is any that has updated more than the status.
fn dropper<'a>(evidence: &Evidence<'a>) -> Option<&'a str> {
    let path = &evidence.difference.path;
    let first_gone = path.up_to_first_gap(&evidence.live.body).0.len() - 1;
    // An empty label selector selects all, and an absent one nothing. For nodes, both select all.
    let is_selector = |field: &str| {
        field != "nodeSelector" && (field == "selector" || field.ends_with("Selector"))
    };
    let gone = &path.0[first_gone..];
    let is_list_item = path.0.last()?.field().is_none();
    let loses_selector = evidence.difference.desired != Some(Value::from(""))
        && gone.iter().filter_map(|step| step.field()).any(is_selector);
    if is_list_item || loses_selector {
        return None;
    }
    let mut owners = evidence.ownership.all().iter();
    let owner = owners.find(|owner| {
        // An apply removes nothing of others', except inside an atomic list or map.
        let can_remove = !owner.entry.is_apply()
            || evidence
                .authors
                .iter()
                .any(|author| author.name() == owner.entry.manager);
        owner.role == Role::Controller && owner.entry.subresource.is_empty() && can_remove && {
            // Without a status subresource, the status is written like any other field.
            let fields = owner.entry.field_set();
            fields.keys().any(|key| key != "f:status")
        }
    })?;
    Some(&owner.entry.manager)
}
