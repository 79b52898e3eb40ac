//! A comparison of two releases to the report's types.

use super::collector::Collector;
use super::convert_preview;
use super::mask::Mask;
use super::types::{BeforeAndAfter, ComparedReleases, Likeness};
use crate::history::ReleaseComparison;
use crate::model::Error;

impl Collector {
    /// `titles` name the two sides.
    pub fn add_comparison(&mut self, titles: [String; 2], comparison: &ReleaseComparison) {
        let mask = Mask::new(&comparison.secrets, &self.visibility);
        let (objects, rest) = convert_preview::preview(&mask, &comparison.differences);
        drop(mask);
        let is_one = |version: &BeforeAndAfter| version.before == version.after;
        let is_same = objects.is_empty()
            && rest.values.is_empty()
            && is_one(&rest.chart)
            && is_one(&rest.app_version);
        let likeness = if is_same {
            Likeness::Same
        } else {
            Likeness::Different
        };
        self.add_compared(ComparedReleases {
            namespace: comparison.namespace.clone(),
            chart: Some(rest.chart),
            app_version: Some(rest.app_version),
            values: rest.values,
            objects,
            common_changes: rest.common_changes,
            ..ComparedReleases::new(titles, likeness)
        });
    }

    /// For a release that only one of two clusters has.
    pub fn add_unpaired(&mut self, titles: [String; 2], is_in_first: bool) {
        let likeness = if is_in_first {
            Likeness::OnlyOne
        } else {
            Likeness::OnlyOther
        };
        self.add_compared(ComparedReleases::new(titles, likeness));
    }

    /// The `error` fails the run, and must quote no release's content.
    pub fn add_uncompared(&mut self, titles: [String; 2], error: &Error) {
        self.failure.get_or_insert_with(|| error.into());
        self.add_compared(ComparedReleases {
            reason: Some(error.into()),
            ..ComparedReleases::new(titles, Likeness::Unknown)
        });
    }

    fn add_compared(&mut self, compared: ComparedReleases) {
        self.listing
            .comparisons
            .get_or_insert_default()
            .push(compared);
    }
}

impl ComparedReleases {
    fn new([one, other]: [String; 2], state: Likeness) -> Self {
        Self {
            one,
            other,
            state,
            ..Self::default()
        }
    }
}
