//! The history of what helm-drift has done to a release. It has an object of its own, so that no
//! check downloads it, and is a stored format: see `docs/development/stored-formats.md`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::stored::{Stored, VERSION, parse};
use crate::helm::JournalPart;
use crate::model::Error;
use crate::rules::{Expiry, Parsed};

const MAX_BYTES: usize = 128 << 10;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct HistoryLog {
    version: u64,
    /// Helm's `first_deployed`, which tells this install from others under the same name.
    pub installed: String,
    /// How many entries have made room for later ones.
    pub dropped: usize,
    /// Oldest first. They stay JSON, so that those of a later version are written back whole.
    entries: Vec<Value>,
    #[serde(flatten)]
    later_keys: Map<String, Value>,
}

/// One kind of thing that one run did.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub struct HistoryEntry {
    pub at: Parsed<Timestamp>,
    /// `None` if the server would not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    pub deed: Deed,
    /// The newest at the end of the run.
    pub revision: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Parsed<Expiry>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<RecordedChange>,
    /// How many more there were, for which the entry has no room.
    #[serde(default)]
    pub more: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Deed {
    /// It ran Helm, which made the revision.
    Deployed,
    Repaired,
    Restarted,
    Accepted,
    Unaccepted,
    Held,
    Unheld,
}

/// A field or a whole object. A value is left out if it is absent or hidden, and a long one is cut.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
pub struct RecordedChange {
    pub group: String,
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// `None` if the entry only names the field or the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<DriftKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declared: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub live: Option<Value>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    /// The field manager that had written the live value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<String>,
    /// Who had made the change, if a witness saw that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
}

/// How the live side differed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum DriftKind {
    Changed,
    Added,
    Removed,
}

impl HistoryLog {
    /// An entry that is there already has come from a write whose answer was lost.
    pub fn append(&mut self, entry: &HistoryEntry) {
        let entry = json!(entry);
        if !self.entries.contains(&entry) {
            self.entries.push(entry);
        }
        let mut size = 0;
        let is_too_much = |entry: &Value| {
            size += entry.to_string().len();
            size > MAX_BYTES
        };
        if let Some(last) = self.entries.iter().rposition(is_too_much) {
            self.dropped += self.entries.drain(..=last).count();
        }
    }

    /// The entries that this version understands.
    pub fn entries(&self) -> Vec<HistoryEntry> {
        let parse = |entry| HistoryEntry::deserialize(entry).ok();
        self.entries.iter().filter_map(parse).collect()
    }
}

impl Stored for HistoryLog {
    const PART: JournalPart = JournalPart::History;
    const IF_DELETED: &str = "deleting it starts a new history";

    fn begin(installed: &str) -> Result<Self, Error> {
        Ok(Self {
            version: VERSION,
            installed: installed.to_owned(),
            dropped: 0,
            entries: Vec::new(),
            later_keys: Map::new(),
        })
    }

    fn read(json: &[u8]) -> Result<Self, String> {
        parse(json)
    }

    fn installed(&self) -> &str {
        &self.installed
    }
}
