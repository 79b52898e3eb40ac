//! The decisions of a watch, with a clock that the tests move.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::footprint::{Footprint, ObjectHash, Source};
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
    let mut collector = Collector::default();
    collector.add(&result);
    collector.releases.remove(0)
}

mod changes {
    use super::super::sources::Changes;
    use super::*;
    use crate::client::WatchEvent;

    fn listed(source: Source, objects: &[&Value]) -> Changes {
        let mut changes = Changes::new(source, None);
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
    fn without_a_first_list_every_event_counts_and_a_gap_puts_all_in_doubt() {
        let settings = yaml("metadata: {name: settings, resourceVersion: '1'}");
        let mut changes = Changes::new(source("v1", "ConfigMap"), None);
        assert!(changes.do_without_first_list());
        assert_eq!(
            changes.follow(WatchEvent::Deleted(settings.clone())).len(),
            1
        );
        assert_eq!(
            changes.follow(WatchEvent::Applied(settings.clone())).len(),
            1
        );
        assert_eq!(list(&mut changes, &[&settings]), 1);
        assert_eq!(list(&mut changes, &[&settings]), 0);
        assert!(!Changes::new(source("v1", "Service"), None).do_without_first_list());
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
        Allowed, Coverage, Coverages, LONG_PENDING, MAX_PENDING, NextStep, Observation,
        RecordStatus, Task, Tracker,
    };
    use super::*;
    use crate::check::Selection;
    use crate::client::Metadata;
    use crate::helm::RevisionMeta;

    struct Scene {
        tracker: Tracker,
        now: Instant,
        objects: Coverage,
        is_watched: bool,
    }

    fn keys(name: &str) -> [ObjectHash; 2] {
        [Some(name), None]
            .map(|name| ObjectHash::of(&source("v1", "ConfigMap").resource, None, name))
    }

    impl Scene {
        /// A deployed release with the objects `a` and `b`, which has been checked.
        fn known() -> Self {
            let mut scene = Self {
                tracker: Tracker::default(),
                now: Instant::now(),
                objects: Coverage::Complete,
                is_watched: true,
            };
            scene.store(1, "deployed");
            scene.is_watched = false;
            assert!(!scene.check(), "nothing was watched yet");
            scene.is_watched = true;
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
            let record = RecordStatus {
                name: String::new(),
                uid: String::new(),
                resource_version: format!("{number} {status}"),
                meta: RevisionMeta::of_metadata(metadata).unwrap(),
            };
            self.tracker
                .edit_records(self.now, |records| *records = vec![record]);
        }

        fn step(&mut self) -> NextStep {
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
                NextStep::Run(task) => *task,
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
                    was_watched: self.is_watched,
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
        assert!(matches!(scene.step(), NextStep::Wait(None)));
        scene.tracker.note_change(keys("a"), scene.now);
        assert_eq!(scene.task().suspects, Some([keys("a")[0]].into()));
    }

    #[test]
    fn a_change_during_a_check_is_not_lost() {
        let mut scene = Scene::known();
        scene.tracker.note_change(keys("a"), scene.now);
        let task = scene.task();
        scene.tracker.note_change(keys("b"), scene.now);
        assert!(matches!(scene.step(), NextStep::Wait(None)));
        assert!(scene.finish(&task));
        assert_eq!(scene.task().suspects, Some([keys("b")[0]].into()));
    }

    #[test]
    fn a_release_is_pending_while_helm_is_at_work() {
        let mut scene = Scene::known();
        scene.tracker.note_change(keys("a"), scene.now);
        let task = scene.task();
        scene.store(2, "pending-upgrade");
        assert!(!scene.finish(&task));
        assert!(matches!(
            scene.step(),
            NextStep::Pending {
                is_lasting: false,
                ..
            }
        ));
        assert!(matches!(scene.step(), NextStep::Wait(Some(_))));
        scene.now += LONG_PENDING;
        assert!(matches!(
            scene.step(),
            NextStep::Pending {
                is_lasting: true,
                ..
            }
        ));
        scene.store(2, "deployed");
        assert_eq!(scene.task().suspects, None);
    }

    #[test]
    fn a_release_that_stays_pending_is_given_up_once() {
        let mut scene = Scene::known();
        scene.store(2, "pending-upgrade");
        scene.now += MAX_PENDING;
        assert!(
            matches!(scene.step(), NextStep::GiveUp(error) if error.code == Code::ReleasePending)
        );
        assert!(matches!(scene.step(), NextStep::Wait(None)));
    }

    #[test]
    fn a_release_that_is_pending_after_an_outage_is_reported_as_that() {
        let mut scene = Scene::known();
        scene.objects = Coverage::Lost(Error::new(Code::Unreachable, "down"));
        assert!(matches!(scene.step(), NextStep::GiveUp(_)));
        scene.store(2, "superseded");
        scene.objects = Coverage::Complete;
        assert!(
            matches!(scene.step(), NextStep::Pending { error, is_lasting: true, .. } if error.code == Code::ReleasePending)
        );
        assert!(matches!(scene.step(), NextStep::Wait(_)));
    }

    #[test]
    fn after_a_lost_watch_everything_is_checked() {
        let mut scene = Scene::known();
        scene.objects = Coverage::Lost(Error::new(Code::Unreachable, "down"));
        assert!(matches!(scene.step(), NextStep::GiveUp(_)));
        assert!(matches!(scene.step(), NextStep::Wait(None)));
        scene.objects = Coverage::Complete;
        assert_eq!(scene.task().suspects, None);
    }

    #[test]
    fn an_uninstalled_release_is_forgotten_and_comes_back() {
        let mut scene = Scene::known();
        scene.store(1, "uninstalled");
        assert!(matches!(scene.step(), NextStep::Forget));
        scene.store(2, "deployed");
        assert_eq!(scene.task().suspects, None);
    }
}

mod repairs {
    use super::super::repair_schedule::{Edit, RepairSchedule};
    use super::*;
    use crate::testing::declared;

    const AFTER: Duration = Duration::from_mins(5);

    fn with_value(value_hash: u64) -> HashSet<Edit> {
        let place = crate::object::FieldRef::new(&declared(&object("v1/ConfigMap", "{}")).id, None);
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
    fn a_long_wait_before_each_repair_does_not_make_the_fight_endless() {
        let (mut schedule, mut now) = (RepairSchedule::default(), Instant::now());
        let after = Duration::from_hours(2);
        for _ in 0..3 {
            schedule.observe(edit(), after, now);
            now += after;
            schedule.record(&schedule.due(now), &edit(), now);
        }
        schedule.observe(edit(), after, now);
        assert_eq!(schedule.next(), None);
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
    use super::super::board::{Board, Phase, ReleaseKey};
    use super::super::server::is_loopback;
    use super::*;
    use crate::report::ClusterName;
    use crate::report::{Event, EventKind};

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    fn kinds(board: &mut Board) -> Vec<EventKind> {
        board
            .take_events()
            .iter()
            .map(|(_, event)| event.kind)
            .collect()
    }

    /// A board that is ready, and whose one release has this value.
    fn board(value: &str) -> (Board, ReleaseKey) {
        let (mut board, key) = (Board::new([ClusterName::default()]), ReleaseKey::default());
        board.set_verdict(&key, release(value));
        board.set_phase(0, Phase::Watching, None);
        assert_eq!(kinds(&mut board), []);
        board.become_ready();
        (board, key)
    }

    /// The names of the gauges that are 1, of those that say a state.
    fn states(board: &Board) -> String {
        let text = board.overview().gauges(NOW);
        let names = text
            .lines()
            .filter(|line| line.ends_with(" 1") && !line.contains("object"));
        let names =
            names.filter_map(|line| line.strip_prefix("helm_drift_")?.split([' ', '{']).next());
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn an_event_comes_only_when_what_is_wrong_changes() {
        let (mut board, key) = board("hot");
        assert_eq!(kinds(&mut board), [EventKind::Ready, EventKind::Drifted]);
        for (value, expected) in [
            ("hot", None),
            ("hotter", Some(EventKind::Drifted)),
            ("declared", Some(EventKind::Resolved)),
            ("declared", None),
            ("hot", Some(EventKind::Drifted)),
        ] {
            board.set_verdict(&key, release(value));
            assert_eq!(kinds(&mut board), Vec::from_iter(expected), "{value}");
        }
        board.note_repair(&key, release("hot"));
        board.set_verdict(&key, release("declared"));
        board.remove(&key, "is gone");
        assert_eq!(kinds(&mut board), [EventKind::Repaired]);
        assert_eq!(states(&board), "", "nothing is left to be in sync");
    }

    #[test]
    fn drift_stays_in_the_metrics_until_it_is_seen_to_have_ended() {
        let (mut board, key) = board("hot");
        let since = board.overview().releases[0].drifted_since;
        for code in [Code::Unreachable, Code::Forbidden] {
            board.set_unknown(&key, None, &Error::new(code, "cannot look"));
            assert_eq!(
                states(&board),
                "failed drifted release_drifted release_unknown"
            );
            assert_eq!(board.overview().releases[0].drifted_since, since);
        }
        board.set_verdict(&key, release("declared"));
        assert_eq!(states(&board), "in_sync release_in_sync");
    }

    #[test]
    fn helms_work_shows_in_the_metrics_at_once_and_is_an_event_only_if_it_is_news() {
        let error = Error::new(Code::ReleasePending, "revision 2 is pending");
        for (value, expected_states, expected_events) in [
            ("declared", "release_pending", &[][..]),
            (
                "hot",
                "drifted release_drifted release_pending",
                &[EventKind::Pending, EventKind::Resolved],
            ),
        ] {
            let (mut board, key) = board(value);
            board.take_events();
            board.set_pending(&key, None, &error, false);
            assert_eq!(
                (&*states(&board), kinds(&mut board)),
                (expected_states, vec![])
            );
            board.set_pending(&key, None, &error, true);
            board.set_verdict(&key, release("declared"));
            assert_eq!(kinds(&mut board), expected_events);
        }
    }

    #[test]
    fn the_event_of_a_failed_repair_says_since_when_there_is_drift() {
        let (mut board, key) = board("hot");
        board.note_failed_repair(&key, release("hot"));
        let (_, event) = board.take_events().pop().unwrap();
        assert!(json!(event)["release"]["drifted_since"].is_string());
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

mod notices {
    use clap::ValueEnum;

    use super::super::notice::{Notice, NoticeFormat};
    use super::super::notify::Outbox;
    use super::*;
    use crate::report::{Event, EventKind};

    fn drifted(name: &str) -> Event {
        let release = Release {
            name: Some(name.to_owned()),
            ..release("typed-value")
        };
        Event::about(EventKind::Drifted, release, Timestamp::UNIX_EPOCH)
    }

    fn post(event: Event, format: NoticeFormat, has_values: bool) -> String {
        format
            .post(&[Notice::new(event, format, has_values)], 0)
            .0
            .to_string()
    }

    #[test]
    fn values_are_posted_only_if_they_are_asked_for() {
        for format in NoticeFormat::value_variants() {
            for has_values in [false, true] {
                let body = post(drifted("web"), *format, has_values);
                let found = ["typed-value", "declared"].map(|value| body.contains(value));
                assert_eq!(found, [has_values; 2], "{body}");
            }
        }
    }

    #[test]
    fn a_storm_names_every_release_in_posts_that_fit() {
        for (format, most_bytes) in [
            (NoticeFormat::Json, 150_000),
            (NoticeFormat::Slack, 2100),
            (NoticeFormat::Teams, 14_000),
            (NoticeFormat::Discord, 2100),
            (NoticeFormat::GoogleChat, 4096),
        ] {
            let (mut outbox, mut posted) = (Outbox::default(), String::new());
            let notice =
                |number| Notice::new(drifted(&format!("r{}-x", number % 300)), format, false);
            outbox.add((0..600).map(notice));
            assert_eq!(outbox.omitted, 300);
            while !outbox.notices.is_empty() {
                let (body, count) = format.post(outbox.notices.make_contiguous(), outbox.omitted);
                assert!(body.to_string().len() <= most_bytes, "{format:?}");
                posted += &body.to_string();
                outbox.notices.drain(..count);
            }
            assert!((0..300).all(|number| posted.contains(&format!("/r{number}-x"))));
        }
    }

    #[test]
    fn the_clusters_text_becomes_no_mention_and_no_link() {
        for format in NoticeFormat::value_variants() {
            let event = drifted("<!channel> <users/all> @here [a](https://example.com) #ops");
            let mut body: Value = serde_json::from_str(&post(event, *format, false)).unwrap();
            let text = if *format == NoticeFormat::Json {
                body["text"].take()
            } else {
                body
            };
            for live in ["<!", "<users", "@here", "](", "://", "example.com", "#ops"] {
                assert!(!text.to_string().contains(live), "{live} in {text}");
            }
        }
    }

    #[test]
    fn the_host_tells_the_format() {
        for (url, expected) in [
            ("https://hooks.slack.com/services/a", NoticeFormat::Slack),
            (
                "https://discord.com/api/webhooks/1/a",
                NoticeFormat::Discord,
            ),
            (
                "https://discord.com/api/webhooks/1/a/slack",
                NoticeFormat::Slack,
            ),
            (
                "https://chat.googleapis.com/v1/spaces/a",
                NoticeFormat::GoogleChat,
            ),
            (
                "https://prod-1.westus.LOGIC.azure.com:443/workflows/a",
                NoticeFormat::Teams,
            ),
            (
                "https://a.environment.api.powerplatform.com/a",
                NoticeFormat::Teams,
            ),
            ("https://notslack.com/discord.com", NoticeFormat::Json),
        ] {
            assert_eq!(
                NoticeFormat::of_url(&url.parse().unwrap()),
                expected,
                "{url}"
            );
        }
    }
}
