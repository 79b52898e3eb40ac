//! The decisions of a watch, with a clock that the tests move.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::footprint::{Footprint, Key, Source};
use crate::model::{Code, Error, ReleaseResult};
use crate::object::schema::builtin;
use crate::report::{Collector, Release};
use crate::testing::{Fixture, edited, object, yaml};

fn source(api_version: &str, kind: &str) -> Source {
    Source {
        resource: builtin::resource(api_version, kind).unwrap(),
        namespace: None,
    }
}

/// A release whose ConfigMap has this value, where `declared` is in sync.
fn release(value: &str) -> Release {
    let settings = Fixture::installed(&object("v1/ConfigMap", "data: {mode: declared}"));
    let mut result = ReleaseResult {
        name: Some("web".into()),
        namespace: "shop".into(),
        ..ReleaseResult::default()
    };
    result.set_objects(&[settings
        .edit("kubectl", &format!("/data/mode: {value}"))
        .result()]);
    let mut findings = Collector::default();
    findings.add(&result);
    findings.releases.remove(0)
}

mod changes {
    use super::super::sources::Changes;
    use super::*;
    use crate::client::WatchEvent;

    fn listed(source: Source, objects: &[&Value]) -> Changes {
        let mut changes = Changes::new(source);
        assert_eq!(list(&mut changes, objects), 0);
        changes
    }

    fn list(changes: &mut Changes, objects: &[&Value]) -> usize {
        let items = objects
            .iter()
            .map(|object| WatchEvent::Listed((*object).clone()));
        let events = std::iter::once(WatchEvent::Listing)
            .chain(items)
            .chain([WatchEvent::ListEnded]);
        events.flat_map(|event| changes.follow(event)).count()
    }

    #[test]
    fn an_update_of_the_status_is_no_change() {
        let managed = "[{manager: helm, time: a, fieldsV1: {'f:spec': {}}}]";
        let web = yaml(&format!(
            "{{metadata: {{name: web, resourceVersion: '1', generation: 1, managedFields: {managed}}}, spec: {{}}}}"
        ));
        let status_writer = "/metadata/managedFields/+0: {manager: lb, fieldsV1: {'f:status': {}}}";
        for (api_version, kind, edits, expected) in [
            (
                "v1",
                "Service",
                format!("{{/status/ready: true, /metadata/generation: 2, {status_writer}}}"),
                0,
            ),
            (
                "v1",
                "Service",
                "/metadata/managedFields/0/time: b".into(),
                0,
            ),
            ("v1", "Service", "/spec/type: NodePort".into(), 1),
            (
                "v1",
                "Service",
                "/metadata/managedFields/0/manager: kubectl".into(),
                1,
            ),
            ("apps/v1", "Deployment", status_writer.into(), 0),
            ("apps/v1", "Deployment", "/metadata/generation: 2".into(), 1),
            ("apps/v1", "Deployment", "/metadata/labels/a: b".into(), 1),
            ("v1", "ConfigMap", "{}".into(), 1),
            (
                "autoscaling/v1",
                "HorizontalPodAutoscaler",
                "/metadata/annotations: {autoscaling.alpha.kubernetes.io/conditions: a}".into(),
                0,
            ),
        ] {
            let later = edited(&edited(&web, &edits), "/metadata/resourceVersion: '2'");
            let found =
                listed(source(api_version, kind), &[&web]).follow(WatchEvent::Applied(later));
            assert_eq!(found.len(), expected, "{kind}: {edits}");
        }
    }

    #[test]
    fn a_new_list_shows_what_happened_meanwhile() {
        let [kept, gone, new] = ["kept", "gone", "new"]
            .map(|name| json!({"metadata": {"name": name, "resourceVersion": "1"}}));
        let mut changes = listed(source("v1", "ConfigMap"), &[&kept, &gone]);
        assert_eq!(list(&mut changes, &[&kept, &new]), 2);
        assert_eq!(list(&mut changes, &[&kept, &new]), 0);
    }
}

mod tracker {
    use super::super::tracker::{
        Allowed, Coverage, Coverages, MAX_PENDING, Observation, Record, Step, Task, Tracker,
    };
    use super::*;
    use crate::check::Selection;
    use crate::client::Metadata;
    use crate::helm::RevisionMeta;

    struct Scene {
        tracker: Tracker,
        now: Instant,
        objects: Coverage,
    }

    fn keys(name: &str) -> [Key; 2] {
        [Some(name), None].map(|name| Key::of(&source("v1", "ConfigMap").resource, None, name))
    }

    impl Scene {
        /// A deployed release with the objects `a` and `b`, which has been checked.
        fn known() -> Self {
            let mut scene = Self {
                tracker: Tracker::default(),
                now: Instant::now(),
                objects: Coverage::Complete,
            };
            scene.store(1, "deployed");
            assert!(!scene.check(), "nothing was watched yet");
            assert!(scene.check());
            scene
        }

        fn store(&mut self, number: u64, status: &str) {
            let labels = [
                ("owner", "helm"),
                ("name", "web"),
                ("status", status),
                ("version", &number.to_string()),
            ];
            let metadata = Metadata {
                labels: labels.map(|(key, value)| (key.into(), value.into())).into(),
                ..Metadata::default()
            };
            let record = Record {
                name: String::new(),
                resource_version: format!("{number} {status}"),
                meta: RevisionMeta::of_metadata(metadata).unwrap(),
            };
            self.tracker
                .edit_records(self.now, |records| *records = vec![record]);
        }

        fn step(&mut self) -> Step {
            self.now += Duration::from_secs(1);
            let (coverage, may) = (
                Coverages {
                    records: Coverage::Complete,
                    objects: self.objects.clone(),
                },
                Allowed {
                    run: true,
                    repair: true,
                },
            );
            self.tracker
                .next_step(&Selection::default(), coverage, may, self.now)
        }

        fn task(&mut self) -> Task {
            match self.step() {
                Step::Run(task) => *task,
                other => panic!("{other:?}"),
            }
        }

        fn finish(&mut self, task: &Task) -> bool {
            let footprint = Footprint {
                keys: [keys("a")[0], keys("b")[0]].into(),
                ..Footprint::default()
            };
            self.tracker.finish(
                task,
                Some(Observation {
                    footprint,
                    ..Observation::default()
                }),
                None,
                self.now,
            )
        }

        fn check(&mut self) -> bool {
            let task = self.task();
            self.finish(&task)
        }
    }

    #[test]
    fn only_an_object_that_changed_is_checked_again() {
        let mut scene = Scene::known();
        scene.tracker.note_change(keys("of-another"), scene.now);
        assert!(matches!(scene.step(), Step::Wait(None)));
        scene.tracker.note_change(keys("a"), scene.now);
        assert_eq!(scene.task().suspects, Some([keys("a")[0]].into()));
    }

    #[test]
    fn a_change_during_a_check_is_not_lost() {
        let mut scene = Scene::known();
        scene.tracker.note_change(keys("a"), scene.now);
        let task = scene.task();
        scene.tracker.note_change(keys("b"), scene.now);
        assert!(matches!(scene.step(), Step::Wait(None)));
        assert!(scene.finish(&task));
        assert_eq!(scene.task().suspects, Some([keys("b")[0]].into()));
    }

    #[test]
    fn nothing_is_said_while_helm_is_at_work() {
        let mut scene = Scene::known();
        scene.tracker.note_change(keys("a"), scene.now);
        let task = scene.task();
        scene.store(2, "pending-upgrade");
        assert!(!scene.finish(&task));
        assert!(matches!(scene.step(), Step::Wait(Some(_))));
        scene.store(2, "deployed");
        assert_eq!(scene.task().suspects, None);
    }

    #[test]
    fn a_release_that_stays_pending_is_given_up_once() {
        let mut scene = Scene::known();
        scene.store(2, "pending-upgrade");
        scene.now += MAX_PENDING;
        assert!(matches!(scene.step(), Step::GiveUp(error) if error.code == Code::ReleasePending));
        assert!(matches!(scene.step(), Step::Wait(None)));
    }

    #[test]
    fn a_release_that_is_pending_after_an_outage_is_unknown_for_that() {
        let mut scene = Scene::known();
        scene.objects = Coverage::Lost(Error::new(Code::Unreachable, "down"));
        assert!(matches!(scene.step(), Step::GiveUp(_)));
        scene.store(2, "pending-upgrade");
        scene.objects = Coverage::Complete;
        assert!(matches!(scene.step(), Step::GiveUp(error) if error.code == Code::ReleasePending));
        assert!(matches!(scene.step(), Step::Wait(_)));
    }

    #[test]
    fn after_a_lost_watch_everything_is_checked() {
        let mut scene = Scene::known();
        scene.objects = Coverage::Lost(Error::new(Code::Unreachable, "down"));
        assert!(matches!(scene.step(), Step::GiveUp(_)));
        assert!(matches!(scene.step(), Step::Wait(None)));
        scene.objects = Coverage::Complete;
        assert_eq!(scene.task().suspects, None);
    }

    #[test]
    fn an_uninstalled_release_is_forgotten_and_comes_back() {
        let mut scene = Scene::known();
        scene.store(1, "uninstalled");
        assert!(matches!(scene.step(), Step::Forget));
        scene.store(2, "deployed");
        assert_eq!([scene.check(), scene.check()], [false, true]);
    }
}

mod repairs {
    use super::super::repair_schedule::{Edit, RepairSchedule};
    use super::*;
    use crate::testing::declared;

    const AFTER: Duration = Duration::from_mins(5);

    fn with_value(value_hash: u64) -> HashSet<Edit> {
        let place = (declared(&object("v1/ConfigMap", "{}")).id, None);
        [Edit { place, value_hash }].into()
    }

    fn edit() -> HashSet<Edit> {
        with_value(0)
    }

    #[test]
    fn a_further_edit_of_a_field_gets_its_own_time() {
        let (mut schedule, start) = (RepairSchedule::default(), Instant::now());
        schedule.observe(with_value(1), AFTER, start);
        schedule.observe(with_value(2), AFTER, start + AFTER / 2);
        assert_eq!(schedule.next(), Some(start + AFTER / 2 + AFTER));
    }

    #[test]
    fn drift_is_due_once_it_has_lasted() {
        let (mut schedule, start) = (RepairSchedule::default(), Instant::now());
        schedule.observe(edit(), AFTER, start);
        schedule.observe(edit(), AFTER, start + AFTER / 2);
        assert_eq!(
            [schedule.due(start + AFTER / 2), schedule.due(start + AFTER)],
            [HashSet::new(), edit()]
        );
        schedule.observe(HashSet::new(), AFTER, start + AFTER);
        assert_eq!(schedule.next(), None);
    }

    #[test]
    fn after_three_repairs_in_an_hour_it_is_left_for_as_long_as_it_lasts() {
        for (pause, is_contested) in [(AFTER, true), (Duration::from_mins(31), false)] {
            let (mut schedule, mut now) = (RepairSchedule::default(), Instant::now());
            for _ in 0..3 {
                schedule.observe(edit(), AFTER, now);
                now += pause;
                schedule.record(&schedule.due(now), &edit(), now);
            }
            for (value, later) in [(1, now), (2, now + Duration::from_hours(9))] {
                schedule.observe(with_value(value), AFTER, later);
                assert_eq!(
                    (
                        schedule.next().is_none(),
                        schedule.contested(later).len() == 1
                    ),
                    (is_contested, is_contested)
                );
            }
        }
    }

    #[test]
    fn a_repair_that_lost_a_race_is_due_soon_unless_the_edit_is_a_new_one() {
        for (next_seen, wait) in [(edit(), Duration::from_secs(1)), (with_value(1), AFTER)] {
            let (mut schedule, now) = (RepairSchedule::default(), Instant::now());
            schedule.observe(edit(), Duration::ZERO, now);
            schedule.retry_soon(&edit(), now);
            schedule.observe(next_seen, AFTER, now);
            assert_eq!(schedule.next(), Some(now + wait));
        }
    }

    #[test]
    fn a_repair_that_fails_is_news_once_and_is_tried_later() {
        let (mut schedule, now) = (RepairSchedule::default(), Instant::now());
        schedule.observe(edit(), Duration::ZERO, now);
        assert_eq!(
            [(); 2].map(|()| schedule.record(&edit(), &HashSet::new(), now)),
            [true, false]
        );
        assert!(schedule.next() > Some(now));
    }
}

mod events {
    use super::super::board::{Board, ReleaseKey};
    use super::super::notify::Bundle;
    use super::super::server::is_loopback;
    use super::*;
    use crate::report::{Event, EventKind};

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    #[test]
    fn an_event_comes_only_when_what_is_wrong_changes() {
        let (mut board, key) = (Board::default(), ReleaseKey::default());
        assert!(board.update(&key, release("hot"), NOW).is_none());
        let first: Vec<_> = board
            .become_ready(NOW)
            .iter()
            .map(|(_, event)| event.kind)
            .collect();
        assert_eq!(first, [EventKind::Ready, EventKind::Drifted]);
        for (value, expected) in [
            ("hot", None),
            ("hotter", Some(EventKind::Drifted)),
            ("declared", Some(EventKind::Resolved)),
            ("declared", None),
            ("hot", Some(EventKind::Drifted)),
        ] {
            assert_eq!(
                board
                    .update(&key, release(value), NOW)
                    .map(|event| event.kind),
                expected,
                "{value}"
            );
        }
        board.note_repair(&key, release("hot"), NOW);
        assert!(board.update(&key, release("declared"), NOW).is_none());
        assert!(board.remove(&key, None, NOW).is_none());
    }

    #[test]
    fn a_message_names_the_field_and_its_author_and_no_value() {
        let event = Event::about(EventKind::Drifted, release("hot"), NOW);
        assert_eq!(
            event.msg,
            "shop/web has drifted: ConfigMap/web (data.mode by kubectl)"
        );
    }

    #[test]
    fn a_storm_is_one_notice_with_the_newest_events() {
        let mut bundle = Bundle::default();
        bundle.add(Event::about(EventKind::Drifted, release("hot"), NOW));
        assert_eq!(bundle.to_json()["event"], "drifted");
        (0..99)
            .for_each(|_| bundle.add(Event::about(EventKind::Resolved, release("declared"), NOW)));
        let body = bundle.to_json();
        assert_eq!(
            (body["events"][0]["event"].as_str(), &body["omitted"]),
            (Some("resolved"), &json!(80))
        );
    }

    #[test]
    fn the_clusters_text_becomes_no_mention_and_no_link() {
        let mut event = Event::about(EventKind::Drifted, release("hot"), NOW);
        event.msg = "<!channel> @here [a](https://example.com) #ops".into();
        let mut bundle = Bundle::default();
        bundle.add(event);
        let text = bundle.to_json()["text"].as_str().unwrap().to_owned();
        for live in ["<", "@here", "](", "://", "example.com", "#ops"] {
            assert!(!text.contains(live), "{live} in {text}");
        }
    }

    #[test]
    fn the_page_is_served_only_under_a_loopback_name() {
        assert!(
            ["localhost:80", "127.0.0.1:8080", "[::1]:80", "LOCALHOST"]
                .into_iter()
                .all(is_loopback)
        );
        assert!(
            ![
                "",
                "example.com",
                "localhost.example.com",
                "a@localhost",
                "0.0.0.0:80"
            ]
            .into_iter()
            .any(is_loopback)
        );
    }
}
