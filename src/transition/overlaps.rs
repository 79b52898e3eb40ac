//! Finds the differences that are about the same live value as a field.

use std::collections::HashMap;

use crate::compare::Difference;
use crate::object::path::{Path, Step};

/// An index, since a large object may have thousands of fields and of differences.
pub struct Overlaps<'a> {
    /// Each difference, under every place above its own.
    below: HashMap<Vec<Place<'a>>, Vec<&'a Difference>>,
    at: HashMap<Vec<Place<'a>>, Vec<&'a Difference>>,
}

/// A step in the live object: a field's name, an item's index, or the key of an item that is gone.
type Place<'a> = (Option<&'a str>, Option<usize>);

fn places(path: &Path) -> Vec<Place<'_>> {
    let steps = path.0.iter().map(|step| match step {
        Step::Field(name) => (Some(name.as_str()), None),
        Step::Item(item) if item.live.is_some() => (None, item.live),
        Step::Item(item) => (item.key.first().map(|(_, value)| value.as_str()), None),
    });
    steps.collect()
}

impl<'a> Overlaps<'a> {
    pub fn new(differences: &'a [Difference]) -> Self {
        let (mut below, mut at) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for difference in differences.iter().flat_map(Difference::with_inner) {
            let places = places(&difference.path);
            for depth in 1..places.len() {
                below
                    .entry(places[..depth].to_vec())
                    .or_default()
                    .push(difference);
            }
            at.entry(places).or_default().push(difference);
        }
        Self { below, at }
    }

    pub fn of(&self, field: &'a Difference) -> Vec<&'a Difference> {
        let places = places(&field.path);
        let at_or_above = (1..=places.len()).filter_map(|depth| self.at.get(&places[..depth]));
        let candidates = at_or_above
            .chain(self.below.get(&places))
            .flatten()
            .copied();
        candidates.filter(|other| other.overlaps(field)).collect()
    }
}
