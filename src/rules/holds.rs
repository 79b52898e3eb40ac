//! The annotation that holds single fields of a live object. It is a stored format.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::expiry::Expiry;
use super::fields::{Only, is_added, lasting_path};
use super::located::Parsed;
use crate::compare::Difference;
use crate::object::live::LiveObject;
use crate::object::path::{Path, Step};
use crate::object::pattern::Pattern;
use crate::object::{HELD_FIELDS, annotation, hex};

const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holds(pub Vec<Hold>);

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct Hold {
    /// `None` for an annotation that cannot be read, which holds everything.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<Parsed<Pattern>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    only: Option<Only>,
    /// Where the path has a position in a list, which other edits shift: the [`checksum`] of the
    /// held value, or of the declared one whose removal is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    checksum: Option<String>,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Parsed<Expiry>>,
}

#[derive(Deserialize)]
struct Stored {
    version: u32,
    holds: Vec<Hold>,
}

/// Long enough to tell the items of a list apart, and too short to give a credential away.
fn checksum(value: &Value) -> String {
    hex(&Sha256::digest(value.to_string())[..2])
}

impl Hold {
    pub fn new(path: &Path, reason: &str, until: Option<Expiry>) -> Self {
        let (path, only) = lasting_path(path);
        Self {
            // Every printed path parses. If one did not, holding everything would be the safe side.
            path: path.parse().ok().map(Parsed),
            only,
            checksum: None,
            reason: reason.to_owned(),
            until: until.map(Parsed),
        }
    }

    /// The hold of a difference, which follows its value if that moves in a list.
    pub fn of(difference: &Difference, reason: &str, until: Option<Expiry>) -> Self {
        let mut hold = Self::new(&difference.path, reason, until);
        if difference.path.0.iter().any(Step::is_positional) {
            let value = difference.live.as_ref().or(difference.desired.as_ref());
            hold.checksum = value.map(checksum);
        }
        hold
    }

    pub fn path(&self) -> Option<&Pattern> {
        self.path.as_ref().map(|path| &path.0)
    }

    pub fn until(&self) -> Option<Expiry> {
        self.until.as_ref().map(|until| until.0)
    }

    /// `declared` and `live` are the whole objects.
    pub fn covers(&self, difference: &Difference, declared: &Value, live: &Value) -> bool {
        let Some(path) = self.path() else {
            return true;
        };
        let is_at_path = path
            .follow(&difference.path.0, declared, live)
            .is_some_and(|at| {
                if at.is_at_end() {
                    self.only.is_none() || is_added(difference, at.depth)
                } else {
                    // A chart has dropped the item that the held field is in.
                    difference.is_addition() && !at.live_values().is_empty()
                }
            });
        let Some(held) = &self.checksum else {
            return is_at_path;
        };
        let has_held = |values: Vec<&Value>| values.iter().any(|value| checksum(value) == *held);
        let anywhere = path.at_any_index();
        let at = anywhere.follow(&difference.path.0, declared, live);
        let has_moved_here = at.is_some_and(|at| match difference.live {
            Some(_) => !difference.is_reordering() && has_held(at.live_values()),
            None => has_held(at.declared_values()),
        });
        let is_at_position = if self.only.is_some() {
            // An added item that has got another value since may be any of the added ones.
            is_at_path && !has_held(anywhere.values_in(live))
        } else {
            // An item that was put in has the same index as the declared one that it displaced.
            let is_put_in = |step: &Step| {
                step.is_positional() && matches!(step, Step::Item(item) if item.declared.is_none())
            };
            is_at_path && !difference.path.0.iter().any(is_put_in)
        };
        has_moved_here || is_at_position
    }
}

impl Holds {
    /// The holds that protect the object now.
    pub fn in_force(live: &LiveObject) -> Self {
        Self::parse(live.held_fields()).without_expired(Timestamp::now())
    }

    /// All that the annotation lists.
    pub fn of(live: &Value) -> Self {
        Self::parse(annotation(live, HELD_FIELDS))
    }

    /// Somebody meant to protect something with a text that cannot be read, so that holds the whole
    /// object.
    pub fn parse(text: Option<&str>) -> Self {
        let Some(text) = text else {
            return Self::default();
        };
        match serde_json::from_str::<Stored>(text) {
            Ok(stored) if stored.version == VERSION => Self(stored.holds),
            _ => Self(vec![Hold {
                path: None,
                only: None,
                checksum: None,
                reason: format!("the annotation {HELD_FIELDS} cannot be read"),
                until: None,
            }]),
        }
    }

    pub fn without_expired(mut self, now: Timestamp) -> Self {
        self.0
            .retain(|hold| hold.until().is_none_or(|until| !until.has_passed(now)));
        self
    }

    pub fn covering(
        &self,
        difference: &Difference,
        declared: &Value,
        live: &Value,
    ) -> Option<&Hold> {
        self.0
            .iter()
            .find(|hold| hold.covers(difference, declared, live))
    }

    /// Takes the place of an earlier hold of the same field.
    pub fn set(&mut self, hold: Hold) {
        // The added items of a list all have the same path.
        let is_same_field = |earlier: &&mut Hold| {
            earlier.path == hold.path && (hold.only.is_none() || earlier.checksum == hold.checksum)
        };
        match self.0.iter_mut().find(is_same_field) {
            Some(earlier) => *earlier = hold,
            None => self.0.push(hold),
        }
    }

    /// The annotation's text, or `None` if there is nothing to hold.
    pub fn to_annotation(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| json!({"version": VERSION, "holds": self.0}).to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Fixture, object, with_pod};

    /// The paths of the drift that an annotation holds at noon on 1 March 2027.
    fn held_by(text: &str) -> Vec<String> {
        let fixture = Fixture::installed(&object("v1/ConfigMap", "data: {a: x, b: x}"))
            .edit("kubectl", "/data: {a: hot, b: hot}");
        let holds = Holds::of(&json!({"metadata": {"annotations": {HELD_FIELDS: text}}}))
            .without_expired("2027-03-01T12:00:00Z".parse().unwrap());
        let drift = fixture
            .verdict()
            .drift
            .into_iter()
            .map(|finding| finding.difference);
        let held = drift.filter(|difference| {
            holds
                .covering(difference, &fixture.declared.body, &fixture.body)
                .is_some()
        });
        held.map(|difference| difference.path.to_string()).collect()
    }

    #[test]
    fn a_hold_covers_its_field_until_it_ends() {
        let hold = |until| {
            format!(
                r#"{{"version": 1, "holds": [{{"path": "data.a", "reason": "outage", "until": "{until}"}}]}}"#
            )
        };
        assert_eq!(held_by(&hold("2027-03-01T12:00:01Z")), ["data.a"]);
        assert!(held_by(&hold("2027-03-01T11:59:59Z")).is_empty());
    }

    /// Holds the first edit of the arguments `[a, b, c]`, and returns them after a second edit and
    /// a repair.
    fn repaired_args(held: &str, later: &str) -> Value {
        let pod = with_pod("{containers: [{name: web, args: [--a=1, --b=2, --c=3]}]}");
        let edit = |args| format!("pod/containers/0/args: [{args}]");
        let fixture = Fixture::installed(&pod).edit("kubectl", &edit(held));
        let first = fixture.comparison();
        let holds = Holds(first.drift().map(|each| Hold::of(each, "", None)).collect());
        let fixture = fixture.edit("kubectl", &edit(later));
        let is_free = |each: &Difference| holds.covering(each, &pod, &fixture.body).is_none();
        let repaired = fixture.comparison().reverted(&fixture.declared, is_free);
        repaired["spec"]["template"]["spec"]["containers"][0]["args"].clone()
    }

    #[test]
    fn a_held_argument_is_found_wherever_it_has_moved() {
        for (held, later) in [
            ("--a=1, --b=hot, --c=3", "--a=1, -v, --b=hot, --c=3"),
            ("--a=1, --b=hot, --c=3", "-v, -w, --a=1, --b=hot, --c=3, -x"),
            ("--a=1, --b=hot, --c=3", "--b=hot, --c=3"),
            (
                "--a=1, --b=2, --c=3, hot",
                "-v, --a=1, --b=2, --c=3, hot, -w",
            ),
            ("--a=1, --c=3", "-v, -w, --a=1, --c=3"),
        ] {
            let expected: Vec<_> = held.split(", ").collect();
            assert_eq!(repaired_args(held, later), json!(expected), "{later}");
        }
        let moved = repaired_args("--a=1, hot, --c=3", "--a=1, -v, hot, --c=3");
        assert!(moved.as_array().unwrap().contains(&json!("hot")), "{moved}");
        let tuned = ["--a=1", "--b=2", "--c=3", "hotter"];
        let repaired = repaired_args("--a=1, --b=2, --c=3, hot", &tuned.join(", "));
        assert_eq!(repaired, json!(tuned));
    }

    #[test]
    fn a_hold_outranks_a_rule_and_a_controller() {
        let held = |writer, annotation: &str| {
            Fixture::installed(&object("apps/v1/Deployment", "spec: {replicas: 2}"))
                .ignoring("spec.replicas")
                .edit(writer, "/spec/replicas: 5")
                .edit(
                    "helm-drift",
                    &format!("/metadata/annotations: {{{annotation}}}"),
                )
                .verdict()
                .drift
                .len()
        };
        let of_field = r#"helm-drift/held-fields: '{"version":1,"holds":[{"path":"spec.replicas","reason":"r"}]}'"#;
        assert_eq!(held("kubectl", "deployment.kubernetes.io/revision: a"), 0);
        assert_eq!(held("kubectl", of_field), 1);
        assert_eq!(held("keda scale", of_field), 1);
        assert_eq!(held("kubectl", "helm-drift/hold: r"), 1);
        assert_eq!(held("keda scale", "helm-drift/hold: r"), 0);
    }

    #[test]
    fn an_annotation_that_cannot_be_read_holds_everything() {
        for text in ["outage", r#"{"version": 2, "holds": []}"#] {
            assert_eq!(held_by(text), ["data.a", "data.b"], "{text}");
        }
    }
}
