//! Which reviews come to name somebody, with a clock that the tests move.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;
use tokio::time::Instant;

use super::review::Review;
use super::{Doubt, KnownRelease, Successor, Witness, version_hash};
use crate::check::Checked;
use crate::client::Metadata;
use crate::helm::RevisionMeta;
use crate::model::{DesiredObject, Location, Origin};
use crate::object::Declared;
use crate::object::live::LiveObject;
use crate::object::manager::ManagerRoles;
use crate::object::ownership::Ownership;
use crate::object::schema::builtin::{self, Resource};
use crate::rules::Rules;
use crate::testing::{declared, object, release};
use crate::verdict::witnessed::{Attribution, WitnessedEdit, hashed_differences};

struct Scene {
    witness: Arc<Witness>,
    doubts: Receiver<Doubt>,
    declared: Declared,
    live: Value,
    now: Instant,
}

fn config_maps() -> Resource {
    builtin::resource("v1", "ConfigMap").unwrap()
}

/// The ConfigMap as kubectl leaves it in that second.
fn edited(mode: &str, second: u32) -> Value {
    let mut object = object("v1/ConfigMap", &format!("data: {{mode: {mode}}}"));
    object["metadata"]["uid"] = "1".into();
    object["metadata"]["managedFields"] = json!([{
        "manager": "kubectl-edit",
        "time": format!("2026-01-01T00:00:{second:02}Z"),
        "fieldsV1": {"f:data": {"f:mode": {}}},
    }]);
    object
}

impl Scene {
    fn new() -> Self {
        let (witness, doubts) = Witness::new();
        let declared = declared(&object("v1/ConfigMap", "data: {mode: safe}"));
        let labels = [
            ("owner", "helm"),
            ("name", "web"),
            ("status", "deployed"),
            ("version", "1"),
        ];
        let mut checked = Checked {
            revision: RevisionMeta::of_metadata(Metadata {
                labels: labels.map(|(key, value)| (key.into(), value.into())).into(),
                ..Metadata::default()
            }),
            ..Checked::default()
        };
        checked.desired.objects.push(Arc::new(DesiredObject {
            declared: declared.clone(),
            location: Ok(Location::Served(config_maps())),
            origin: Origin::Manifest,
        }));
        let known = KnownRelease {
            id: release("web"),
            cluster: String::new(),
            policy: Arc::default(),
            accepted: Rules::default(),
            autoscalers: Vec::new(),
            reverting: None,
        };
        let (now, mut live) = (Instant::now(), edited("safe", 0));
        witness.follow_check(known, &checked, &|_| false, now);
        live["metadata"]["resourceVersion"] = "1".into();
        Self {
            witness,
            doubts,
            declared,
            live,
            now,
        }
    }

    fn review(&self, user: &str, old: &Value, new: &Value) {
        let body = json!({"request": {
            "uid": "1", "operation": "UPDATE", "userInfo": {"username": user},
            "resource": {"version": "v1", "resource": "configmaps"},
            "oldObject": old, "object": new,
        }});
        let body = body.to_string();
        let review = Review::parse(body.as_bytes()).unwrap();
        self.witness.review(&review.write().unwrap(), self.now);
    }

    fn announce(&self, user: &str, new: &Value) {
        self.review(user, &self.live, new);
    }

    /// The write happens, and the WATCH shows it.
    fn store(&mut self, new: &Value) {
        let old = self.live["metadata"]["resourceVersion"].as_str().unwrap();
        let (previous, version) = (Some(version_hash(old)), format!("{old}0"));
        self.live = new.clone();
        self.live["metadata"]["resourceVersion"] = version.into();
        let successor = Successor {
            resource: &config_maps(),
            previous,
            metadata: &self.live["metadata"],
            is_deleted: false,
        };
        self.witness.see(&successor, self.now);
        if let Ok(doubt) = self.doubts.try_recv() {
            self.witness.settle(doubt, &self.parsed(), self.now);
        }
    }

    fn parsed(&self) -> LiveObject {
        LiveObject::parse(self.live.to_string().as_bytes(), &self.declared.id).unwrap()
    }

    /// Whom a check names for the mode.
    fn user(&self) -> Option<String> {
        self.user_by(&self.witness.edits(&("shop".into(), "web".into())).unwrap())
    }

    fn user_by(&self, edits: &[WitnessedEdit]) -> Option<String> {
        let roles = ManagerRoles {
            release: Some("web"),
            people: &[],
        };
        let live = self.parsed();
        let ownership = Ownership::new(&live, roles);
        let (difference, _) = hashed_differences(&self.declared, &live).pop().unwrap();
        let attribution = Attribution::new(edits, &self.declared, &live, &ownership);
        attribution.user_of(&difference).map(str::to_owned)
    }
}

#[test]
fn of_the_reviews_before_a_write_only_one_that_alone_fits_it_counts() {
    let true_one = ("dev", "fast", 5);
    for (reviews, expected) in [
        (&[true_one][..], Some("dev")),
        (&[true_one, true_one], Some("dev")),
        (&[("refused", "fast", 4), true_one], Some("dev")),
        (&[("refused", "slow", 5), true_one], Some("dev")),
        (&[true_one, ("forged", "fast", 5)], None),
        (&[("refused", "fast", 4)], None),
        (&[("refused", "slow", 5)], None),
    ] {
        let mut scene = Scene::new();
        for (user, mode, second) in reviews {
            scene.announce(user, &edited(mode, *second));
        }
        scene.store(&edited("fast", 5));
        assert_eq!(scene.user().as_deref(), expected, "{reviews:?}");
    }
}

#[test]
fn a_review_cannot_claim_an_edit_that_is_there_already() {
    let mut scene = Scene::new();
    let before = scene.live.clone();
    scene.store(&edited("fast", 5));
    scene.review("forged", &before, &edited("fast", 5));

    // It pretends that the next write, which only adds a label, also sets the mode.
    let (mut pretended, mut labelled) = (scene.live.clone(), edited("fast", 5));
    pretended["data"]["mode"] = "safe".into();
    labelled["metadata"]["labels"] = json!({"a": "b"});
    scene.review("forged", &pretended, &labelled);
    scene.announce("ops", &labelled);
    scene.store(&labelled);
    assert_eq!(
        scene.witness.edits(&("shop".into(), "web".into())),
        Some(vec![])
    );
}

#[test]
fn a_name_ends_with_an_unseen_write_of_the_same_value_and_outlasts_a_seen_one() {
    for (is_seen, expected) in [(true, Some("dev")), (false, None)] {
        let mut scene = Scene::new();
        scene.announce("dev", &edited("fast", 5));
        scene.store(&edited("fast", 5));
        if is_seen {
            scene.announce("ops", &edited("fast", 9));
        }
        scene.store(&edited("fast", 9));
        assert_eq!(scene.user().as_deref(), expected);
    }
}

#[test]
fn a_flood_names_nobody_until_it_is_over() {
    let mut scene = Scene::new();
    scene.announce("forged", &edited("fast", 5));
    for _ in 0..3000 {
        scene.announce(&"x".repeat(1000), &edited("safe", 1));
    }
    scene.announce("dev", &edited("fast", 5));
    scene.store(&edited("fast", 5));
    assert_eq!(scene.user(), None);

    scene.now += Duration::from_mins(1);
    scene.announce("dev", &edited("slow", 6));
    scene.store(&edited("slow", 6));
    assert_eq!(scene.user().as_deref(), Some("dev"));
}

/// Journals in users' clusters have such hashes, so this one must never change.
#[test]
fn an_edit_that_was_stored_keeps_its_name() {
    let stored = json!({
        "at": "2026-01-01T00:00:05.2Z", "seen_until": "2026-01-01T00:00:05Z", "user": "dev",
        "operation": "update", "group": "", "kind": "ConfigMap", "name": "web",
        "fields": [{"path": "data.mode", "value": "1c37f254bb1dbec5143cb25a3da3cdfd"}],
    });
    let mut scene = Scene::new();
    scene.store(&edited("fast", 5));
    let user = scene.user_by(&[serde_json::from_value(stored).unwrap()]);
    assert_eq!(user.as_deref(), Some("dev"));
}

#[test]
fn a_removal_names_nobody_once_the_object_was_written_unseen() {
    let mut scene = Scene::new();
    let mut emptied = edited("safe", 0);
    (emptied["data"], emptied["metadata"]["managedFields"]) = (json!({}), json!([]));
    scene.announce("dev", &emptied);
    scene.store(&emptied);
    // The WATCH shows this write, and so that it has left the removal alone.
    scene.store(&emptied);
    assert_eq!(scene.user().as_deref(), Some("dev"));

    scene.live["metadata"]["resourceVersion"] = "7".into();
    assert_eq!(scene.user(), None);
}
