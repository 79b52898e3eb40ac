//! What the listings of Helm's records have shown of the journals that are stored beside them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use bytes::Bytes;

use crate::client::{ListItem, Metadata};

/// The label `owner` of a journal. Helm looks only at what it owns.
pub const JOURNAL_OWNER: &str = "helm-drift";
const NAME_PREFIX: &str = "helm-drift.journal.";

/// The name of the Secret or the ConfigMap.
pub fn journal_name(release: &str) -> String {
    format!("{NAME_PREFIX}{release}")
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
