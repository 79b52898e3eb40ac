//! Finds the few rules that may select an object, without a look at the others.

use std::collections::HashMap;

use super::selector::{Fragment, ObjectSelector, Property, Scope};
use crate::object::Identity;

/// Each selector is filed under one text that it requires: the one that the fewest others share.
#[derive(Debug, Default)]
pub struct SelectorIndex {
    by_text: HashMap<(Property, Fragment), HashMap<String, Vec<usize>>>,
    /// The selectors that require no fixed text.
    unfiled: Vec<usize>,
}

impl SelectorIndex {
    pub fn new<'a>(selectors: impl Iterator<Item = &'a ObjectSelector> + Clone) -> Self {
        let mut counts = HashMap::<_, usize>::new();
        for required in selectors.clone().flat_map(ObjectSelector::required_texts) {
            *counts.entry(required).or_default() += 1;
        }
        let mut index = Self::default();
        for (position, selector) in selectors.enumerate() {
            let rarest = selector.required_texts().min_by_key(|text| counts[text]);
            let positions = match rarest {
                Some((property, fragment, text)) => {
                    let filed = index.by_text.entry((property, fragment)).or_default();
                    filed.entry(text.to_ascii_lowercase()).or_default()
                }
                None => &mut index.unfiled,
            };
            positions.push(position);
        }
        index
    }

    /// The positions, in order, of the selectors that may select the object.
    pub fn candidates(&self, scope: Scope<'_>, id: &Identity) -> Vec<usize> {
        let mut positions = self.unfiled.clone();
        for ((property, fragment), filed) in &self.by_text {
            match property.of(scope, id) {
                Some(text) => {
                    let key = fragment.of(text).unwrap_or_default().to_ascii_lowercase();
                    positions.extend(filed.get(&key).into_iter().flatten());
                }
                None => positions.extend(filed.values().flatten()),
            }
        }
        positions.sort_unstable();
        positions
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::selector::Matcher;
    use crate::testing::{declared, object, release};

    #[test]
    fn only_the_selectors_that_share_a_text_with_the_object_are_looked_at() {
        let selector = |release: &str, name: &str| {
            ObjectSelector::default()
                .and(Property::Kind, Matcher::glob("service", true).ok())
                .and(Property::Release, Matcher::glob(release, false).ok())
                .and(Property::Name, Matcher::glob(name, false).ok())
        };
        let mut selectors = Vec::new();
        for number in 0..100 {
            selectors.push(selector("store", &format!("web{number}")));
            selectors.push(selector("store", &format!("{number}-*")));
            selectors.push(selector("store", &format!("*-{number}")));
            selectors.push(selector(&format!("other{number}"), "web"));
        }
        selectors.extend(["w*", "*eb", "w[a-z]b", "web"].map(|name| selector("store", name)));
        let scope = Scope {
            cluster: "",
            release: Some(&release("store")),
        };
        let id = declared(&object("v1/Service", "")).id;
        let candidates = SelectorIndex::new(selectors.iter()).candidates(scope, &id);
        assert_eq!(candidates, [400, 401, 402, 403]);
    }
}
