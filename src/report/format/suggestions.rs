//! The commands with which a check's report ends.
//!
//! Each names its releases and its namespace, so that it does the same wherever it is pasted.

use std::collections::BTreeMap;

use crate::model::Code;
use crate::object::text::printable;
use crate::report::view::types::{Object, ObjectState, Release, Report, Subcommand};
use crate::report::words::shell_word;

const MAX_COMMANDS: usize = 2;

/// How this run was started, as far as another command must repeat it.
#[derive(Default)]
pub struct Invocation {
    pub program: &'static str,
    /// The flags that select the objects, the cluster and the rules.
    pub flags: Vec<String>,
}

pub struct Suggestion {
    pub purpose: String,
    /// One for each namespace. Each is a list of words that are quoted for a shell.
    pub commands: Vec<Vec<String>>,
}

/// A namespace, and among several clusters its own.
type Place<'a> = (Option<&'a str>, &'a str);

struct Offer {
    purpose: &'static str,
    command: &'static str,
    arguments: &'static [&'static str],
    applies: fn(&Release, &Object) -> bool,
}

/// The first that apply are made.
const OFFERS: &[Offer] = &[
    Offer {
        purpose: "To revert the drift",
        command: "fix",
        arguments: &[],
        applies: is_revertible,
    },
    Offer {
        purpose: "To revert the hand edits of a failed release",
        command: "fix",
        arguments: &["--allow-failed"],
        applies: |release, object| {
            release
                .reason
                .as_ref()
                .is_some_and(|why| why.code == Code::ReleaseFailed)
                && has_revertible_drift(object)
        },
    },
    Offer {
        purpose: "To see what deleting the extra objects would do",
        command: "fix",
        arguments: &["--prune", "--dry-run"],
        applies: |release, object| is_open(release, object) && object.state == ObjectState::Extra,
    },
    Offer {
        purpose: "To revert, accept or hold each change",
        command: "fix",
        arguments: &["--interactive"],
        applies: is_revertible,
    },
    Offer {
        purpose: "To accept it",
        command: "accept",
        arguments: &[],
        applies: |release, object| release.name.is_some() && is_open(release, object),
    },
    // A plain manifest has no journal.
    Offer {
        purpose: "To accept it",
        command: "accept",
        arguments: &["--into", "drift-rules.yaml"],
        applies: |release, object| release.name.is_none() && is_open(release, object),
    },
    Offer {
        purpose: "To end the holds",
        command: "unhold",
        arguments: &[],
        applies: |_, object| object.hold.is_some(),
    },
];

/// Whether the object has drift on which nobody has decided.
fn is_open(release: &Release, object: &Object) -> bool {
    let has_unheld =
        object.changes.is_empty() || object.changes.iter().any(|change| change.hold.is_none());
    !release.is_unsettled() && object.is_drifted() && !object.is_held_whole() && has_unheld
}

fn is_revertible(release: &Release, object: &Object) -> bool {
    !release.is_unsettled() && has_revertible_drift(object)
}

fn has_revertible_drift(object: &Object) -> bool {
    object.state == ObjectState::Missing
        || (!object.is_held_whole() && object.changes.iter().any(|change| !change.is_protected))
}

impl Invocation {
    pub fn suggestions(&self, report: &Report) -> Vec<Suggestion> {
        if report.subcommand != Subcommand::Check {
            return Vec::new();
        }
        self.suggestions_for(&report.releases)
    }

    pub fn suggestions_for(&self, releases: &[Release]) -> Vec<Suggestion> {
        let reads_stdin = self.flags.iter().any(|word| word == "-");
        let (mut suggestions, mut room) = (Vec::new(), MAX_COMMANDS);
        for offer in OFFERS {
            let places = by_namespace(releases, offer.applies);
            let needs_stdin = offer.arguments.contains(&"--interactive");
            let fits = places.len() <= room || suggestions.is_empty();
            if places.is_empty() || !fits || (needs_stdin && reads_stdin) {
                continue;
            }
            let mut purpose = offer.purpose.to_owned();
            if places.len() > room {
                purpose = format!(
                    "{purpose} in the first {room} of {} namespaces",
                    places.len()
                );
            }
            let places = places.iter().take(room);
            let commands: Vec<_> = places
                .map(|(place, names)| self.command(offer, *place, names))
                .collect();
            room -= commands.len();
            suggestions.push(Suggestion { purpose, commands });
        }
        suggestions
    }

    fn command(
        &self,
        offer: &Offer,
        (cluster, namespace): Place<'_>,
        names: &[&str],
    ) -> Vec<String> {
        let words = self
            .program
            .split(' ')
            .chain([offer.command])
            .chain(names.iter().copied());
        let words = words
            .chain(offer.arguments.iter().copied())
            .chain(["-n", namespace])
            .chain(
                cluster
                    .into_iter()
                    .flat_map(|name| ["--kube-context", name]),
            )
            .chain(self.flags.iter().map(String::as_str));
        words
            .map(|word| shell_word(&printable(word)).into_owned())
            .collect()
    }
}

/// The names of the releases that have an object to which something `applies`.
fn by_namespace(
    releases: &[Release],
    applies: fn(&Release, &Object) -> bool,
) -> BTreeMap<Place<'_>, Vec<&str>> {
    let mut places: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for release in releases {
        if release
            .objects
            .iter()
            .any(|object| applies(release, object))
        {
            let namespace = release
                .storage_namespace
                .as_ref()
                .unwrap_or(&release.namespace);
            places
                .entry((release.named_cluster(), namespace.as_str()))
                .or_default()
                .extend(release.name.as_deref());
        }
    }
    places
}
