//! The watches of one cluster: what they have seen change, and whether they can be relied on.

use std::collections::{HashMap, HashSet};
use std::mem::take;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use super::fingerprint::ChangeSignal;
use super::footprint::{ObjectHash, Source};
use super::tracker::{Coverage, RecordStatus};
use crate::client::{ApiError, Client, Metadata, WatchEvent, WatchHandle, WatchRequest, Watcher};
use crate::helm::{RECORDS, RevisionMeta, journal_release};
use crate::model::Error;
use crate::witness::{ReleaseName, Successor, Witness, version_hash};

/// A WATCH that is back within this time has missed nothing that its new LIST does not show.
const GRACE: Duration = Duration::from_secs(6);
/// For how long first checks wait for a WATCH that is starting.
const MAX_START_WAIT: Duration = Duration::from_secs(5);

pub enum Message {
    /// Every record and every journal, after a LIST.
    Records(Vec<RecordStatus>, Vec<JournalVersion>),
    Journal(JournalVersion),
    RecordApplied(RecordStatus),
    RecordDeleted(RecordStatus),
    /// The key of an object, and that of the list which it is in.
    Changed([ObjectHash; 2]),
    /// The witness has learned who made an edit.
    Witnessed(ReleaseName),
    /// `None` stands for Helm's records.
    Health(Option<Source>, Result<(), ApiError>),
    /// The plural of a resource that is polled, and the reason.
    Polling(String, String),
    /// After a gap in the events of a source that was never listed before.
    AnyMayHaveChanged(Source),
}

/// The state of a release's journal.
pub struct JournalVersion {
    pub namespace: String,
    pub release: String,
    /// `None` if it has been deleted.
    pub resource_version: Option<String>,
}

pub struct Sources {
    watcher: Watcher,
    witness: Option<Arc<Witness>>,
    messages: UnboundedSender<Message>,
    records: RunningWatch,
    objects: HashMap<Source, RunningWatch>,
    /// The watches of `objects` that are established, or refused for good.
    settled: Rc<HashSet<Source>>,
}

struct RunningWatch {
    _handle: WatchHandle,
    health: Health,
}

enum Health {
    Starting {
        since: Instant,
    },
    Established,
    Failing {
        since: Instant,
        error: ApiError,
    },
    /// It was failing `since`, and a LIST has worked now.
    Recovering {
        since: Instant,
    },
}

impl Sources {
    /// Begins to watch Helm's `records`.
    pub fn new(
        client: &Client,
        records: Source,
        witness: Option<Arc<Witness>>,
        messages: UnboundedSender<Message>,
    ) -> Self {
        let mut watcher = Watcher::new(client);
        let follow = follow_records(records.resource.plural.clone(), messages.clone());
        let request = WatchRequest {
            resource: records.resource,
            namespace: records.namespace,
            label_selector: RECORDS,
            is_metadata_only: true,
            skips_first_list: false,
        };
        let records = RunningWatch::new(watcher.start(request, follow));
        Self {
            watcher,
            witness,
            messages,
            records,
            objects: HashMap::new(),
            settled: Rc::default(),
        }
    }

    pub fn start(&mut self, source: &Source) {
        if self.objects.contains_key(source) {
            return;
        }
        let mut changes = Changes::new(source.clone(), self.witness.clone());
        let request = WatchRequest {
            resource: source.resource.clone(),
            namespace: source.namespace.clone(),
            label_selector: "",
            is_metadata_only: ChangeSignal::of(&source.resource) != ChangeSignal::Content,
            skips_first_list: changes.do_without_first_list(),
        };
        let messages = self.messages.clone();
        let handle = self.watcher.start(request, move |event| {
            for message in changes.follow(event) {
                let _ = messages.send(message);
            }
        });
        self.objects
            .insert(source.clone(), RunningWatch::new(handle));
    }

    pub fn keep_only(&mut self, needed: &HashSet<&Source>) {
        self.objects.retain(|source, _| needed.contains(source));
        Rc::make_mut(&mut self.settled).retain(|source| needed.contains(source));
    }

    /// The sources that a check which begins now can rely on, or that it will report as refused.
    pub fn settled(&self) -> Rc<HashSet<Source>> {
        Rc::clone(&self.settled)
    }

    /// Until when it pays to wait for a source that is starting.
    pub fn starting_until(&self, now: Instant) -> Option<Instant> {
        let ends = self
            .objects
            .values()
            .filter_map(|watched| match watched.health {
                Health::Starting { since } => Some(since + MAX_START_WAIT),
                _ => None,
            });
        ends.filter(|end| *end > now).min()
    }

    /// Returns whether the right to list the `source` has come or gone.
    pub fn set_health(
        &mut self,
        source: Option<&Source>,
        outcome: Result<(), ApiError>,
        now: Instant,
    ) -> bool {
        let watched = match source {
            Some(source) => self.objects.get_mut(source),
            None => Some(&mut self.records),
        };
        let Some(RunningWatch { health, .. }) = watched else {
            return false;
        };
        let was_refused = health.refusal().is_some();
        *health = match (outcome, &*health) {
            (Ok(()), _) => Health::Established,
            (Err(error), Health::Failing { since, .. } | Health::Recovering { since }) => {
                Health::Failing {
                    since: *since,
                    error,
                }
            }
            // No verdict has to be kept up for a server that was never reached.
            (Err(error @ ApiError::Unreachable { .. }), Health::Starting { .. })
                if source.is_none() =>
            {
                Health::Failing {
                    since: now.checked_sub(GRACE).unwrap_or(now),
                    error,
                }
            }
            (Err(error), _) => Health::Failing { since: now, error },
        };
        let is_refused = health.refusal().is_some();
        if let Some(source) = source {
            let settled = Rc::make_mut(&mut self.settled);
            if is_refused || matches!(health, Health::Established) {
                settled.insert(source.clone());
            } else {
                settled.remove(source);
            }
        }
        was_refused != is_refused
    }

    /// The sources of objects that the user may not list, each with the error that says so.
    pub fn refusals(&self) -> Vec<(Source, Error)> {
        let refusal = |(source, watched): (&Source, &RunningWatch)| {
            Some((
                source.clone(),
                cannot_watch(&source.resource.plural, watched.health.refusal()?),
            ))
        };
        self.objects.iter().filter_map(refusal).collect()
    }

    /// The last error says nothing about the releases that this LIST has brought.
    pub fn note_records_listed(&mut self) {
        if let Health::Failing { since, .. } = self.records.health {
            self.records.health = Health::Recovering { since };
        }
    }

    pub fn coverage_of_records(&self, now: Instant) -> Coverage {
        self.records.coverage("Helm's records", now)
    }

    pub fn are_all_settled(&self) -> bool {
        self.settled.len() == self.objects.len()
    }

    /// The worst of the `sources`. One that is refused does not stop the check, which tells of it.
    pub fn coverage_of(&self, sources: &HashSet<Source>, now: Instant) -> Coverage {
        let each = sources.iter().map(|source| match self.objects.get(source) {
            Some(watched) if watched.health.refusal().is_some() => Coverage::Complete,
            Some(watched) => watched.coverage(&source.resource.plural, now),
            None => Coverage::Waiting,
        });
        each.fold(Coverage::Complete, Coverage::worse)
    }

    /// The next time at which a WATCH that is failing counts as lost.
    pub fn next_loss(&self, now: Instant) -> Option<Instant> {
        let losses =
            self.objects
                .values()
                .chain([&self.records])
                .filter_map(|watched| match watched.health {
                    Health::Failing { since, .. } => Some(since + GRACE),
                    _ => None,
                });
        losses.filter(|time| *time > now).min()
    }
}

impl RunningWatch {
    fn new(handle: WatchHandle) -> Self {
        Self {
            _handle: handle,
            health: Health::Starting {
                since: Instant::now(),
            },
        }
    }

    fn coverage(&self, what: &str, now: Instant) -> Coverage {
        match &self.health {
            Health::Established => Coverage::Complete,
            Health::Failing { since, error } if now >= *since + GRACE || error.has_code(403) => {
                Coverage::Lost(cannot_watch(what, error))
            }
            Health::Starting { .. } | Health::Failing { .. } | Health::Recovering { .. } => {
                Coverage::Waiting
            }
        }
    }
}

impl Health {
    fn refusal(&self) -> Option<&ApiError> {
        match self {
            Self::Failing { error, .. } if error.has_code(403) || error.has_code(405) => {
                Some(error)
            }
            _ => None,
        }
    }
}

fn cannot_watch(what: &str, error: &ApiError) -> Error {
    Error::from(error.clone()).context(format_args!("cannot watch {what}"))
}

fn follow_records(plural: String, messages: UnboundedSender<Message>) -> impl FnMut(WatchEvent) {
    let (mut records, mut journals) = (Vec::new(), Vec::new());
    move |event| {
        let message = match event {
            WatchEvent::Listing => {
                (records, journals) = Default::default();
                None
            }
            WatchEvent::Listed(object) => {
                match message_about(&object, true) {
                    Some(Message::RecordApplied(record)) => records.push(record),
                    Some(Message::Journal(journal)) => journals.push(journal),
                    _ => {}
                }
                None
            }
            WatchEvent::ListEnded => {
                Some(Message::Records(take(&mut records), take(&mut journals)))
            }
            WatchEvent::Applied(object) => message_about(&object, true),
            WatchEvent::Deleted(object) => message_about(&object, false),
            WatchEvent::Polling(reason) => Some(Message::Polling(plural.clone(), reason)),
            WatchEvent::Established => Some(Message::Health(None, Ok(()))),
            WatchEvent::Failed(error) => Some(Message::Health(None, Err(error))),
        };
        if let Some(message) = message {
            let _ = messages.send(message);
        }
    }
}

/// `None` unless the object is one of Helm's records, or a journal.
fn message_about(object: &Value, exists: bool) -> Option<Message> {
    let metadata = Metadata::deserialize(&object["metadata"]).ok()?;
    if let Some(release) = journal_release(&metadata) {
        return Some(Message::Journal(JournalVersion {
            release: release.to_owned(),
            namespace: metadata.namespace?,
            resource_version: exists.then_some(metadata.resource_version),
        }));
    }
    let record = RecordStatus {
        name: metadata.name.clone(),
        uid: metadata.uid.clone(),
        resource_version: metadata.resource_version.clone(),
        meta: RevisionMeta::of_metadata(metadata)?,
    };
    Some(if exists {
        Message::RecordApplied(record)
    } else {
        Message::RecordDeleted(record)
    })
}

/// Remembers a fingerprint of each object of one source, to pass on only the changes that matter.
pub struct Changes {
    source: Source,
    signal: ChangeSignal,
    witness: Option<Arc<Witness>>,
    /// `None` before the first LIST has ended, when nothing relies on this source yet.
    known: Option<SeenVersions>,
    listed: SeenVersions,
    /// `known` has only the objects that have changed since the WATCH began.
    is_partial: bool,
}

type SeenVersions = HashMap<[ObjectHash; 2], SeenVersion>;

#[derive(Clone, Copy)]
struct SeenVersion {
    /// Of all that a check could notice.
    content: u64,
    version: u64,
}

impl Changes {
    pub fn new(source: Source, witness: Option<Arc<Witness>>) -> Self {
        Self {
            signal: ChangeSignal::of(&source.resource),
            source,
            witness,
            known: None,
            listed: SeenVersions::new(),
            is_partial: false,
        }
    }

    /// Returns whether it can: where every event is a change, none needs an earlier state to be
    /// judged by. A witness needs that state's version.
    pub fn do_without_first_list(&mut self) -> bool {
        self.is_partial = self.signal == ChangeSignal::ResourceVersion && self.witness.is_none();
        self.is_partial
    }

    pub fn follow(&mut self, event: WatchEvent) -> Vec<Message> {
        let health = |outcome| vec![Message::Health(Some(self.source.clone()), outcome)];
        let content = |fingerprint: Option<&SeenVersion>| Some(fingerprint?.content);
        let changed: Vec<_> = match event {
            WatchEvent::Established => return health(Ok(())),
            WatchEvent::Failed(error) => return health(Err(error)),
            WatchEvent::Polling(reason) => {
                return vec![Message::Polling(
                    self.source.resource.plural.clone(),
                    reason,
                )];
            }
            WatchEvent::Listing => {
                self.listed.clear();
                Vec::new()
            }
            WatchEvent::Listed(object) => {
                self.listed
                    .insert(self.keys(&object), self.fingerprint(object));
                Vec::new()
            }
            WatchEvent::ListEnded if take(&mut self.is_partial) => {
                self.known = Some(take(&mut self.listed));
                return vec![Message::AnyMayHaveChanged(self.source.clone())];
            }
            WatchEvent::ListEnded => {
                let new = take(&mut self.listed);
                let old = self.known.as_ref().unwrap_or(&new);
                let changed = old
                    .keys()
                    .chain(new.keys())
                    .filter(|keys| content(old.get(*keys)) != content(new.get(*keys)));
                let changed = changed.copied().collect();
                self.known = Some(new);
                changed
            }
            WatchEvent::Applied(object) => {
                let metadata = self
                    .witness
                    .as_ref()
                    .map_or(Value::Null, |_| object["metadata"].clone());
                let (keys, new) = (self.keys(&object), self.fingerprint(object));
                let old = self.known.get_or_insert_default().insert(keys, new);
                let successor = self.successor(old, &metadata, false);
                if content(old.as_ref()) == Some(new.content) {
                    let release = self
                        .witness
                        .as_ref()
                        .and_then(|witness| witness.see_status(&successor));
                    return Vec::from_iter(release.map(Message::Witnessed));
                }
                if let Some(witness) = &self.witness {
                    witness.see(&successor, Instant::now());
                }
                vec![keys]
            }
            WatchEvent::Deleted(object) => {
                let keys = self.keys(&object);
                let old = self.known.get_or_insert_default().remove(&keys);
                if let Some(witness) = &self.witness {
                    witness.see(
                        &self.successor(old, &object["metadata"], true),
                        Instant::now(),
                    );
                }
                vec![keys]
            }
        };
        changed.into_iter().map(Message::Changed).collect()
    }

    fn fingerprint(&self, object: Value) -> SeenVersion {
        let version = object["metadata"]["resourceVersion"].as_str();
        SeenVersion {
            version: version_hash(version.unwrap_or_default()),
            content: self.signal.fingerprint(object),
        }
    }

    fn successor<'a>(
        &'a self,
        old: Option<SeenVersion>,
        metadata: &'a Value,
        is_deleted: bool,
    ) -> Successor<'a> {
        Successor {
            resource: &self.source.resource,
            previous: old.map(|old| old.version),
            metadata,
            is_deleted,
        }
    }

    fn keys(&self, object: &Value) -> [ObjectHash; 2] {
        let [namespace, name] =
            ["namespace", "name"].map(|field| object["metadata"][field].as_str());
        [name, None].map(|name| ObjectHash::of(&self.source.resource, namespace, name))
    }
}
