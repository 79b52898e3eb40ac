//! The holds of a Deployment, and their ends. They are part of the journal, a stored format.
//!
//! `kubectl rollout undo` gives a Deployment the annotations of an earlier revision. That drops the
//! holds that were set since, and brings back those that have ended. The journal is out of its reach.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::holds::{Hold, Holds};
use crate::object::live::{HoldTexts, LiveObject};
use crate::object::{HELD_FIELDS, HOLD, annotation};

/// An end that is forgotten lets its hold count again after an undo, which does no damage.
const MAX_ENDED: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
pub struct HoldRecord {
    uid: String,
    held: Vec<Hold>,
    /// Oldest first.
    ended: Vec<Hold>,
    /// The reasons of the holds of the whole object that have ended.
    ended_whole: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct HoldRecords(Vec<HoldRecord>);

impl HoldRecords {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, live: &LiveObject) -> bool {
        self.0.iter().any(|record| record.uid == live.uid())
    }

    /// Takes in a write that has left an object that was `before` with the annotations of `after`.
    pub fn note(&mut self, before: &LiveObject, after: &LiveObject) {
        let known = self.0.iter().position(|record| record.uid == before.uid());
        let record = match known {
            Some(position) => &mut self.0[position],
            None => self.0.push_mut(HoldRecord {
                uid: before.uid().to_owned(),
                ..HoldRecord::default()
            }),
        };
        record.held = Holds::of(&after.body).0;
        record.ended.extend(Holds::in_force(before).0);
        record.ended.retain(|hold| !record.held.contains(hold));
        if let (Some(reason), None) = (before.hold(), annotation(&after.body, HOLD)) {
            record.ended_whole.push(reason.to_owned());
        }
        keep_last(&mut record.ended);
        keep_last(&mut record.ended_whole);
    }

    /// Gives the object the holds that it would have without an undo.
    pub fn correct(&self, live: &mut LiveObject) {
        let Some(record) = self.0.iter().find(|record| record.uid == live.uid()) else {
            return;
        };
        let mut fields = annotation(&live.body, HELD_FIELDS).map(str::to_owned);
        if fields.is_none() || live.is_restored_by_undo(HELD_FIELDS) {
            let mut holds = Holds::of(&live.body);
            holds.0.retain(|hold| !record.ended.contains(hold));
            for hold in &record.held {
                holds.set(hold.clone());
            }
            fields = holds.without_expired(Timestamp::now()).to_annotation();
        }
        let whole = annotation(&live.body, HOLD).map(str::to_owned);
        let whole = whole.filter(|reason| {
            !(record.ended_whole.contains(reason) && live.is_restored_by_undo(HOLD))
        });
        live.holds = Some(Box::new(HoldTexts { whole, fields }));
    }
}

fn keep_last<T>(ended: &mut Vec<T>) {
    ended.drain(..ended.len().saturating_sub(MAX_ENDED));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::path::{Path, Step};
    use crate::testing::{Fixture, object};

    /// A Deployment with holds of the fields that have these letters as names. `*` holds all of it.
    fn deployment(writer: &str, held: &str) -> LiveObject {
        let of_field = |name: char| Hold::new(&Path(vec![Step::Field(name.into())]), "why", None);
        let fields = Holds(held.chars().filter(|c| *c != '*').map(of_field).collect());
        let whole = held.contains('*').then(|| "why".to_owned());
        let fixture = Fixture::installed(&object("apps/v1/Deployment", "spec: {replicas: 2}"));
        let mut body = fixture.body.clone();
        for (key, text) in [(HELD_FIELDS, fields.to_annotation()), (HOLD, whole)] {
            if let Some(text) = text {
                body["metadata"]["annotations"][key] = text.into();
            }
        }
        fixture.write(Some(writer), body).live()
    }

    /// What is held once `manager` has left the holds `last`, after our own `writes`.
    fn held_after(writes: &[&str], manager: &str, last: &str) -> String {
        let mut records = HoldRecords::default();
        for pair in writes.windows(2) {
            let [before, after] = [pair[0], pair[1]].map(|held| deployment("helm-drift", held));
            records.note(&before, &after);
        }
        let records: HoldRecords = serde_json::from_value(json!(records)).unwrap();
        let mut live = deployment(manager, last);
        records.correct(&mut live);
        let holds = Holds::in_force(&live).0;
        let fields = holds.iter().map(|hold| hold.path().unwrap().to_string());
        fields.chain(live.hold().map(|_| "*".into())).collect()
    }

    #[test]
    fn an_undo_neither_ends_a_hold_nor_brings_an_ended_one_back() {
        for (writes, restored, expected) in [
            (&["", "a", "ab"][..], "a", "ab"),
            (&["", "a"], "", "a"),
            (&["", "a", ""], "a", ""),
            (&["", "a", "ab", "b"], "a", "b"),
            (&["", "a", "", "a"], "a", "a"),
            (&["*", ""], "*", ""),
            // Nothing says that these have ended.
            (&[], "a*", "a*"),
            (&["", "b"], "a", "ab"),
        ] {
            let held = held_after(writes, "kubectl", restored);
            assert_eq!(held, expected, "{writes:?}, then {restored}");
        }
    }

    #[test]
    fn an_annotation_that_somebody_wrote_counts_as_it_is() {
        assert_eq!(held_after(&["a*", "b"], "kubectl-annotate", "a*"), "a*");
    }
}
