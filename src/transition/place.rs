//! What the new manifest does with a field: nothing, the same as the edit, another value, or it
//! leaves no place for it.

use super::fate::{EditedField, FieldStatus, InChart};
use super::positions::Versions;
use crate::compare::Difference;
use crate::object::path::declared_at;

impl EditedField {
    /// `from_new` are the differences from the new manifest that overlap the field.
    pub(super) fn place_in_chart(
        &self,
        versions: &Versions<'_>,
        from_new: &[&Difference],
    ) -> InChart {
        let (field, new) = (&self.difference, versions.new);
        let at_same_depth = || {
            from_new
                .iter()
                .filter(|new| new.path.0.len() == field.path.0.len())
        };
        let is_unchanged =
            at_same_depth().any(|new| new.desired == field.desired && new.live == field.live);
        if let Some(in_chart) = versions.place_of_removed_item(field) {
            in_chart
        } else if from_new.is_empty() {
            InChart::Agrees
        } else if !self.is_drift() && versions.mistakes_item(field, from_new) {
            InChart::Gone
        } else if !self.is_drift() && versions.is_item_of_its_own(field, from_new) {
            InChart::Unchanged
        } else if (self.status == FieldStatus::Held || !is_unchanged)
            && versions.is_in_shifted_list(&field.path)
        {
            InChart::Gone
        } else if is_unchanged {
            InChart::Unchanged
        } else if from_new
            .iter()
            .all(|new| new.path.0.len() < field.path.0.len())
        {
            InChart::Gone
        } else {
            // Deeper differences mean that the chart now declares an item that somebody had added.
            let declared = from_new.iter().find_map(|other| {
                let steps = other.path.0.get(..field.path.0.len())?;
                let value = declared_at(steps, new);
                let is_deeper = steps.len() < other.path.0.len();
                if is_deeper {
                    Some(value.clone())
                } else {
                    other.desired.clone()
                }
            });
            InChart::Changed(declared.filter(|value| !value.is_null()))
        }
    }
}
