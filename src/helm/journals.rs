//! What the listings of Helm's records have shown of the journals that are stored beside them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use serde_json::Value;

use crate::client::{ListItem, Metadata};

/// Selects every journal, and no history.
pub const ALL_JOURNALS: &str = "owner=helm-drift,!helm-drift/history";
const NAME_PREFIX: &str = "helm-drift.journal.";

/// Each is a Secret or a ConfigMap of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JournalPart {
    Decisions,
    History,
}

impl JournalPart {
    /// What it is called in messages, in its object's name and in that object's `data`.
    pub fn word(self) -> &'static str {
        match self {
            Self::Decisions => "journal",
            Self::History => "history",
        }
    }

    pub fn object_name(self, release: &str) -> String {
        format!("helm-drift.{}.{release}", self.word())
    }

    /// Helm looks only at what has its own name in `owner`.
    pub fn labels(self, release: &str) -> impl Iterator<Item = (String, Value)> {
        let history = (self == Self::History).then_some(("helm-drift/history", "true"));
        let labels = [("owner", "helm-drift"), ("name", release)].into_iter();
        labels
            .chain(history)
            .map(|(key, value)| (key.to_owned(), value.into()))
    }
}

/// The release whose journal this is, if it is one.
pub fn journal_release(metadata: &Metadata) -> Option<&str> {
    metadata.name.strip_prefix(NAME_PREFIX)
}

#[derive(Clone, Debug)]
pub enum ListedJournal {
    Absent,
    Present {
        resource_version: String,
        /// The whole stored object, if it came along.
        json: Option<Bytes>,
    },
}

/// By namespace and release.
#[derive(Default)]
pub struct ListedJournals(RefCell<HashMap<(String, String), ListedJournal>>);

impl ListedJournals {
    /// `None` if no listing has told.
    pub fn get(&self, namespace: &str, release: &str) -> Option<ListedJournal> {
        self.0.borrow().get(&key(namespace, release)).cloned()
    }

    pub fn note_absent(&self, namespace: &str, release: &str) {
        let mut listed = self.0.borrow_mut();
        listed.insert(key(namespace, release), ListedJournal::Absent);
    }

    /// For a listing that has found these `releases`, and all their `journals`.
    pub(super) fn note_absent_except<'a>(
        &self,
        releases: impl Iterator<Item = &'a (String, String)>,
        journals: &[ListItem],
    ) {
        let place = |ListItem { metadata, .. }: &ListItem| {
            Some(key(
                metadata.namespace.as_ref()?,
                journal_release(metadata)?,
            ))
        };
        let present: HashSet<_> = journals.iter().filter_map(place).collect();
        for (namespace, release) in releases.filter(|each| !present.contains(each)) {
            self.note_absent(namespace, release);
        }
    }

    pub(super) fn note(&self, ListItem { metadata, json }: &ListItem, is_whole: bool) {
        let (Some(namespace), Some(release)) = (&metadata.namespace, journal_release(metadata))
        else {
            return;
        };
        let is_known = matches!(
            self.get(namespace, release),
            Some(ListedJournal::Present { resource_version, .. })
                if resource_version == metadata.resource_version
        );
        if is_whole || !is_known {
            let journal = ListedJournal::Present {
                resource_version: metadata.resource_version.clone(),
                json: is_whole.then(|| json.clone()),
            };
            self.0.borrow_mut().insert(key(namespace, release), journal);
        }
    }

    /// For when the journal has been written.
    pub fn forget(&self, namespace: &str, release: &str) {
        self.0.borrow_mut().remove(&key(namespace, release));
    }
}

fn key(namespace: &str, release: &str) -> (String, String) {
    (namespace.to_owned(), release.to_owned())
}
