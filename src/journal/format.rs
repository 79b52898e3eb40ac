//! The content of a journal. It is a stored format: see `docs/development/stored-formats.md`.
//!
//! A later version may add keys, which this one keeps when it writes. A key that narrows what an
//! entry accepts needs a new `version`, since this one would accept too much.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::stored::{Stored, VERSION, parse};
use super::witnessed::WitnessedEdits;
use crate::helm::JournalPart;
use crate::model::{Code, DesiredState, Error, Origin};
use crate::object::{Identity, ObjectKey, hex};
use crate::rules::hold_records::HoldRecords;
use crate::rules::{Expiry, HashContext, HashedEdit, Parsed, Rules};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Journal {
    version: u64,
    /// Helm's `first_deployed`, which tells this install from others under the same name.
    pub installed: String,
    /// The key of the hashes.
    pub key: String,
    pub accepted: Vec<Entry>,
    #[serde(default, skip_serializing_if = "HoldRecords::is_empty")]
    pub holds: HoldRecords,
    #[serde(default, skip_serializing_if = "WitnessedEdits::is_empty")]
    pub witnessed: WitnessedEdits,
    #[serde(flatten)]
    later_keys: Map<String, Value>,
}

/// One accepted change.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Entry {
    group: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    name: String,
    pub what: Subject,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    until: Option<Parsed<Expiry>>,
    /// The last revision that has left the change in place, as far as is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<u64>,
    #[serde(flatten)]
    later_keys: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Missing,
    Extra,
    Edit(HashedEdit),
}

impl Entry {
    pub fn new(id: &Identity, what: Subject, revision: u64) -> Self {
        Self {
            group: id.group().to_owned(),
            kind: id.kind.clone(),
            namespace: id.namespace.clone(),
            name: id.name.clone(),
            what,
            reason: None,
            until: None,
            revision: Some(revision),
            later_keys: Map::new(),
        }
    }

    pub fn explained(self, reason: Option<&str>, until: Option<Expiry>) -> Self {
        Self {
            reason: reason.map(str::to_owned),
            until: until.map(Parsed),
            ..self
        }
    }

    /// Whether a plain `helm upgrade` or `helm rollback` has led to the `revision` since.
    pub fn is_older_than(&self, revision: u64) -> bool {
        self.revision.is_some_and(|own| own < revision)
    }

    pub fn object(&self) -> ObjectKey<'_> {
        (
            &self.group,
            &self.kind,
            self.namespace.as_deref(),
            &self.name,
        )
    }

    pub fn id(&self) -> Identity {
        Identity {
            api_version: format!("{}/", self.group),
            kind: self.kind.clone(),
            namespace: self.namespace.clone(),
            name: self.name.clone(),
        }
    }

    fn has_expired(&self, now: Timestamp) -> bool {
        self.until
            .as_ref()
            .is_some_and(|until| until.0.has_passed(now))
    }

    /// The same for two entries of which the later replaces the earlier.
    fn topic(&self) -> String {
        match &self.what {
            Subject::Edit(edit) => format!("{:?}", (self.object(), edit.field())),
            whole => format!("{:?}", (self.object(), whole)),
        }
    }
}

impl Journal {
    pub fn new(installed: &str, key: String) -> Self {
        Self {
            version: VERSION,
            installed: installed.to_owned(),
            key,
            accepted: Vec::new(),
            holds: HoldRecords::default(),
            witnessed: WitnessedEdits::default(),
            later_keys: Map::new(),
        }
    }

    /// Each entry takes the place of an earlier one about the same thing.
    pub fn accept(&mut self, entries: Vec<Entry>) {
        let topics = self.accepted.iter().map(Entry::topic);
        let mut positions: HashMap<_, _> = topics.zip(0..).collect();
        for entry in entries {
            let position = *positions
                .entry(entry.topic())
                .or_insert(self.accepted.len());
            match self.accepted.get_mut(position) {
                Some(earlier) => *earlier = entry,
                None => self.accepted.push(entry),
            }
        }
    }

    /// For the revision that is `desired`. A plain Helm creates each deleted object of its manifest
    /// again, and overwrites declared fields. The same change after that is a new one.
    pub fn into_rules(self, desired: &DesiredState) -> Rules {
        let objects = desired.by_key();
        let mut rules = Rules::default();
        for entry in self.accepted {
            let applied = objects.get(&entry.object()).filter(|object| {
                object.origin == Origin::Manifest
                    && !desired.is_unfinished
                    && entry.is_older_than(desired.revision)
            });
            if applied.is_some() && entry.what == Subject::Missing {
                continue;
            }
            let context = HashContext {
                key: self.key.clone(),
                upgraded_at: desired.upgraded_at,
                was_overwritten: applied.is_some_and(|object| {
                    desired.is_server_side || !object.id().gets_merge_patch()
                }),
            };
            let until = entry.until.as_ref().map(|until| until.0);
            let rule = rules.add_decision(entry.object(), entry.reason.clone(), until);
            match entry.what {
                Subject::Missing => rule.accept_absence(),
                Subject::Extra => rule.accept_presence(),
                Subject::Edit(edit) => rule.accept_edit(edit, context),
            }
        }
        rules
    }
}

impl Stored for Journal {
    const PART: JournalPart = JournalPart::Decisions;
    const IF_DELETED: &str =
        "it says which changes are accepted; deleting it makes them drift again";

    fn begin(installed: &str) -> Result<Self, Error> {
        let mut key = [0; 16];
        File::open("/dev/urandom")
            .and_then(|mut random| random.read_exact(&mut key))
            .map_err(|error| Error::new(Code::Configuration, format!("/dev/urandom: {error}")))?;
        Ok(Self::new(installed, hex(&key)))
    }

    /// Leaves out the entries that have expired.
    fn read(json: &[u8]) -> Result<Self, String> {
        let (mut journal, now) = (parse::<Self>(json)?, Timestamp::now());
        journal.accepted.retain(|entry| !entry.has_expired(now));
        Ok(journal)
    }

    fn installed(&self) -> &str {
        &self.installed
    }
}
