//! `--events`: records each event in the cluster, on Helm's record of the release.

use http::Method;
use serde_json::{Value, json};
use tokio::sync::mpsc::Receiver;

use super::publisher::Publisher;
use crate::client::{ApiError, Client, Request, url};
use crate::helm::Driver;
use crate::report::{Event, EventKind};

/// The server's limit.
const MAX_MESSAGE_LENGTH: usize = 1024;

pub async fn record_all(
    client: &Client,
    driver: Driver,
    mut events: Receiver<Event>,
    publisher: &Publisher<'_>,
) {
    while let Some(event) = events.recv().await {
        let Some((namespace, body)) = to_kubernetes(&event, driver) else {
            continue;
        };
        let path = format!("/api/v1/namespaces/{}/events", url::escape(namespace));
        match client
            .send(&Request::new(Method::POST, path, body.to_string()))
            .await
        {
            // An outage has been told of already.
            Ok(_) | Err(ApiError::Unreachable { .. } | ApiError::Cancelled(_)) => {}
            Err(error) => publisher.warn_once(&format!("an Event could not be recorded: {error}")),
        }
    }
}

/// The namespace and the Event. `None` for an event about a whole cluster.
fn to_kubernetes(event: &Event, driver: Driver) -> Option<(&str, Value)> {
    let release = event.release()?;
    let (name, namespace) = release
        .name
        .as_ref()
        .zip(release.storage_namespace.as_ref())?;
    let (r#type, reason) = match event.kind {
        EventKind::Drifted => ("Warning", "Drifted"),
        EventKind::Unknown => ("Warning", "DriftUnknown"),
        EventKind::Pending => ("Normal", "DriftPending"),
        EventKind::Repaired => ("Normal", "DriftRepaired"),
        EventKind::Resolved | EventKind::Ready => ("Normal", "DriftResolved"),
    };
    let body = json!({
        "metadata": {"generateName": format!("{name}-drift-")},
        "involvedObject": {
            "apiVersion": "v1",
            "kind": driver.kind(),
            "namespace": namespace,
            "name": format!("sh.helm.release.v1.{name}.v{}", release.revision?),
        },
        "type": r#type,
        "reason": reason,
        "message": event.msg[..event.msg.floor_char_boundary(MAX_MESSAGE_LENGTH)],
        "source": {"component": "helm-drift"},
        "firstTimestamp": format!("{:.0}", event.at),
        "lastTimestamp": format!("{:.0}", event.at),
        "count": 1,
    });
    Some((namespace, body))
}
