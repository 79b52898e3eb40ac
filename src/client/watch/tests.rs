//! A watch against a server that misbehaves.

use serde_json::json;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::*;
use crate::client::scripted::{Answer, Received, ScriptedServer};
use crate::object::schema::builtin;

const QUICK: Timing = Timing {
    watch: Duration::from_millis(40),
    tolerance: Duration::from_millis(40),
    poll: Duration::from_millis(40),
    ..TIMING
};

struct Running {
    server: ScriptedServer,
    events: UnboundedReceiver<&'static str>,
    _handle: WatchHandle,
}

fn is_watch(request: &Received) -> bool {
    request.query.starts_with("watch=true")
}

fn event(r#type: &str, version: &str) -> Value {
    json!({"type": r#type, "object": {"metadata": {"resourceVersion": version}}})
}

/// The WATCH requests get these answers, and then one that stays silent.
async fn start(timing: Timing, answers: Vec<Answer>) -> Running {
    let (server, mut answers) = (ScriptedServer::default(), answers.into_iter());
    server.script(move |request| {
        is_watch(request).then(|| answers.next().unwrap_or_else(|| Answer::endless(&[])))
    });
    let mut watcher = Watcher {
        timing,
        ..Watcher::new(&server.client().await)
    };
    let request = WatchRequest {
        skips_first_list: false,
        resource: builtin::resource("v1", "ConfigMap").unwrap(),
        namespace: Some("shop".into()),
        label_selector: "",
        is_metadata_only: false,
    };
    let (sender, events) = unbounded_channel();
    let handle = watcher.start(request, move |event| {
        let _ = sender.send(match event {
            WatchEvent::Listing | WatchEvent::Established => return,
            WatchEvent::Listed(_) => "item",
            WatchEvent::ListEnded => "list",
            WatchEvent::Polling(_) => "polling",
            WatchEvent::Applied(_) => "applied",
            WatchEvent::Deleted(_) => "deleted",
            WatchEvent::Failed(_) => "failed",
        });
    });
    Running {
        server,
        events,
        _handle: handle,
    }
}

impl Running {
    async fn expect(&mut self, expected: &str) {
        for word in expected.split(' ') {
            assert_eq!(self.events.recv().await, Some(word), "in: {expected}");
        }
    }
}

#[tokio::test]
async fn a_watch_goes_on_from_its_last_event_or_bookmark() {
    let answers = vec![
        Answer::json(&event("BOOKMARK", "7")),
        Answer::endless(&[event("MODIFIED", "8"), event("DELETED", "9")]),
    ];
    let mut watch = start(TIMING, answers).await;
    watch.expect("list applied deleted").await;
    assert!(
        watch.server.received()[2]
            .query
            .ends_with("resourceVersion=7")
    );
}

#[tokio::test]
async fn an_expired_watch_is_no_failure() {
    let expired = json!({"type": "ERROR", "object": {"code": 410, "message": "too old"}});
    for answer in [Answer::json(&expired), Answer::refusal(410, "too old")] {
        let answers = vec![answer, Answer::endless(&[event("ADDED", "2")])];
        start(TIMING, answers)
            .await
            .expect("list list applied")
            .await;
    }
}

#[tokio::test]
async fn what_cannot_be_watched_is_polled() {
    for code in [403, 405] {
        let refusals = (0..3).map(|_| Answer::refusal(code, "no watch here"));
        let mut watch = start(QUICK, refusals.collect()).await;
        watch.expect("list polling list list").await;
    }
}

#[tokio::test]
async fn a_proxy_that_passes_no_events_is_noticed_and_polled() {
    let mut watch = start(QUICK, Vec::new()).await;
    watch.expect("list polling list").await;
    let metadata = json!({"name": "new", "namespace": "shop"});
    watch
        .server
        .store(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    while watch.events.recv().await == Some("list") {}
    watch.expect("list item list").await;
}

#[tokio::test]
async fn watches_that_end_at_once_are_no_endless_loop() {
    let bookmarks = (0..3).map(|_| Answer::json(&event("BOOKMARK", "1")));
    start(TIMING, bookmarks.collect())
        .await
        .expect("list polling")
        .await;
}

#[tokio::test]
async fn a_long_silence_is_verified_by_a_list() {
    let timing = Timing {
        silence: Duration::ZERO,
        ..TIMING
    };
    let mut watch = start(timing, vec![Answer::json(&event("BOOKMARK", "1"))]).await;
    watch.expect("list list").await;
}

#[tokio::test]
async fn retry_after_is_obeyed_by_a_list_and_by_a_watch() {
    let busy = || Answer::refusal(429, "too many requests").with_header("retry-after", "1");
    let began = Instant::now();
    let mut watch = start(TIMING, vec![busy()]).await;
    let mut refusal = Some(busy());
    watch.server.script(move |_| refusal.take());
    watch.expect("list failed list").await;
    assert!(began.elapsed() >= Duration::from_secs(2));
}
