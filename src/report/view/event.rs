//! What `watch -o json` prints. The doc comments become the published JSON Schema.

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Serialize, Serializer};

use super::types::{ClusterName, Object, Reason, Release};
use crate::model::Code;
use crate::object::text::{count, one_line, printable};
use crate::report::words::word;

/// How many objects, and how many fields of each, a message names.
const MAX_NAMED: usize = 3;

/// An event of `helm-drift watch`. Later versions only add to it, keys and enum values alike.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Event {
    pub schema_version: u32,
    #[serde(rename = "event")]
    pub kind: EventKind,
    /// When it was seen, in RFC 3339.
    #[serde(serialize_with = "in_milliseconds")]
    #[schemars(with = "String")]
    pub at: Timestamp,
    /// One line for a person. It has no value of any object.
    pub msg: String,
    /// As in the report. Null for `ready`.
    #[serde(rename = "release")]
    pub subject: Option<Subject>,
}

#[derive(Clone, Debug)]
pub enum Subject {
    Release(Box<Release>),
    /// With why it cannot be read, unless it can again.
    Cluster(ClusterName, Option<Reason>),
}

fn in_milliseconds<S: Serializer>(at: &Timestamp, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("{at:.3}"))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    /// Everything has been read. It comes first, and once.
    Ready,
    /// The release has drifted, or its drift has changed.
    Drifted,
    /// The release is in sync again, or is no longer watched.
    Resolved,
    /// `--fix` has reverted some drift.
    Repaired,
    /// The release cannot be checked.
    Unknown,
    /// Helm is working on a release that was not known to be in sync.
    Pending,
}

#[derive(Clone)]
pub struct Counters {
    pub events: BTreeMap<EventKind, usize>,
    pub repairs: usize,
}

impl Default for Counters {
    /// Each begins at 0, or an alert on its increase would miss the first.
    fn default() -> Self {
        let kinds = [
            EventKind::Drifted,
            EventKind::Resolved,
            EventKind::Repaired,
            EventKind::Unknown,
            EventKind::Pending,
        ];
        Self {
            events: kinds.map(|kind| (kind, 0)).into(),
            repairs: 0,
        }
    }
}

impl Event {
    pub fn ready(releases: usize, now: Timestamp) -> Self {
        Self::new(
            EventKind::Ready,
            &format!("watching {}", count(releases, "release")),
            None,
            now,
        )
    }

    pub fn about(kind: EventKind, release: Release, now: Timestamp) -> Self {
        let msg = message(kind, &release);
        Self::new(kind, &msg, Some(Subject::Release(Box::new(release))), now)
    }

    /// The cluster cannot be read, or without a `reason` it can again.
    pub fn about_cluster(cluster: ClusterName, reason: Option<Reason>, now: Timestamp) -> Self {
        let title = cluster.title();
        let (kind, msg) = match &reason {
            Some(why) => (
                EventKind::Unknown,
                format!("{title} cannot be checked: {why}"),
            ),
            None => (EventKind::Resolved, format!("{title} can be read again")),
        };
        Self::new(kind, &msg, Some(Subject::Cluster(cluster, reason)), now)
    }

    /// The name of its release or its cluster. Empty for `ready`.
    pub fn title(&self) -> String {
        match &self.subject {
            Some(Subject::Release(release)) => release.title(),
            Some(Subject::Cluster(cluster, _)) => cluster.title(),
            None => String::new(),
        }
    }

    pub fn release(&self) -> Option<&Release> {
        match &self.subject {
            Some(Subject::Release(release)) => Some(release),
            _ => None,
        }
    }

    fn new(kind: EventKind, msg: &str, subject: Option<Subject>, now: Timestamp) -> Self {
        Self {
            schema_version: 1,
            kind,
            at: now,
            msg: one_line(msg),
            subject,
        }
    }

    /// The same event without the values of objects, and without what the server said of them.
    pub fn without_values(mut self) -> Self {
        let Some(Subject::Release(release)) = &mut self.subject else {
            return self;
        };
        let mut quotes_server = false;
        for object in &mut release.objects {
            for change in &mut object.changes {
                change.masked |= change.desired.is_some() || change.live.is_some();
                (change.desired, change.live, change.after) = (None, None, None);
            }
            if let Some(why) = object
                .reason
                .as_mut()
                .filter(|why| why.code.quotes_server())
            {
                (why.message, quotes_server) = (word(why.code).replace('_', " "), true);
            }
        }
        // The reason of the release repeats that of its first unknown object.
        if quotes_server && let Some(why) = &mut release.reason {
            why.message = word(why.code).replace('_', " ");
        }
        self.msg = one_line(&message(self.kind, release));
        self
    }

    /// One line, without its end.
    pub fn to_json(&self) -> String {
        printable(&serde_json::to_string(self).unwrap_or_default()).into_owned()
    }
}

fn message(kind: EventKind, release: &Release) -> String {
    let (title, reason) = (release.title(), release.reason.as_ref());
    match (kind, reason) {
        (EventKind::Drifted, _) => format!(
            "{title} has drifted: {}",
            objects(release, Object::is_drifted)
        ),
        (EventKind::Repaired, _) => format!(
            "{title} was repaired: {}",
            objects(release, Object::is_touched_by_repair)
        ),
        (EventKind::Unknown, Some(reason)) => format!("{title} cannot be checked: {reason}"),
        (EventKind::Pending, _) => format!("Helm is working on {title}"),
        (_, Some(reason)) => format!("{title} {reason}"),
        (_, None) => format!("{title} is in sync"),
    }
}

/// Such as "Deployment/web (spec.replicas by kubectl), Service/web (missing)".
fn objects(release: &Release, is_meant: fn(&Object) -> bool) -> String {
    let describe = |object: &Object| {
        let fields = object.changes.iter().map(|change| match change.author() {
            Some(by) => format!("{} by {by}", change.path),
            None => change.path.clone(),
        });
        let mut parts = if object.changes.is_empty() {
            vec![word(object.state)]
        } else {
            vec![some_of(fields.collect())]
        };
        parts.extend(object.witnessed_deed());
        parts.extend(object.hold.as_ref().map(|_| "held".to_owned()));
        // Other reasons may quote the server, and with it a value.
        parts.extend(object.reason.iter().map(|why| match why.code {
            Code::Contended => why.to_string(),
            code => word(code).replace('_', " "),
        }));
        format!("{} ({})", object.id.title(release), parts.join("; "))
    };
    some_of(
        release
            .objects
            .iter()
            .filter(|object| is_meant(object))
            .map(describe)
            .collect(),
    )
}

fn some_of(mut names: Vec<String>) -> String {
    let more = names.drain(names.len().min(MAX_NAMED)..).count();
    names.extend((more > 0).then(|| format!("and {more} more")));
    names.join(", ")
}
