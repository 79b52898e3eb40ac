//! Turns what a run did into entries of the history, without the values that are hidden. No I/O.

use std::cell::RefCell;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::history::{Deed, DriftKind, HistoryEntry, RecordedChange};
use crate::compare::{Difference, DifferenceKind};
use crate::model::{Action, Decision, ObjectResult, ObjectStatus, ReleaseAction, ReleaseResult};
use crate::object::secrets::{MIN_LENGTH_ANYWHERE, SecretFinder};
use crate::object::text::around_difference;
use crate::object::{Identity, ReleaseId, plain_text};
use crate::rules::{Expiry, Parsed};
use crate::verdict::Finding;

/// One large repair must not push all else out of the history.
const MAX_ENTRY_BYTES: usize = 16 << 10;
const MAX_TEXT_BYTES: usize = 400;

/// An entry whose values are not masked yet.
#[derive(Clone, Debug)]
pub struct Draft {
    pub deed: Deed,
    pub reason: Option<String>,
    pub until: Option<Expiry>,
    pub targets: Vec<(Identity, RecordedPart)>,
}

/// The part of an object that something was done about.
#[derive(Clone, Debug)]
pub enum RecordedPart {
    Object,
    /// With the user that a witness saw delete it.
    Missing(Option<String>),
    /// With the user that a witness saw create it.
    Extra(Option<String>),
    Path(String),
    /// With the field manager that made it, and the user that a witness saw.
    Change {
        difference: Difference,
        by: Option<String>,
        user: Option<String>,
    },
}

/// Keeps the drafts of a run until the results of their releases tell which values are hidden.
pub struct Recorder {
    began: Timestamp,
    drafts: RefCell<Vec<(ReleaseId, Draft)>>,
}

impl Draft {
    pub fn new(deed: Deed, targets: Vec<(Identity, RecordedPart)>) -> Self {
        Self {
            deed,
            reason: None,
            until: None,
            targets,
        }
    }
}

impl Default for Recorder {
    fn default() -> Self {
        Self {
            began: Timestamp::now(),
            drafts: RefCell::default(),
        }
    }
}

impl Recorder {
    /// For a decision, whose reason and end no result tells.
    pub fn note(&self, release: &ReleaseId, draft: Draft) {
        let mut drafts = self.drafts.borrow_mut();
        let is_alike = |(of, other): &&mut (ReleaseId, Draft)| {
            (of, other.deed, &other.reason, other.until)
                == (release, draft.deed, &draft.reason, draft.until)
        };
        match drafts.iter_mut().find(is_alike) {
            Some((_, alike)) => alike.targets.extend(draft.targets),
            None => drafts.push((release.clone(), draft)),
        }
    }

    /// All that was done to one release, with no user yet.
    pub fn take_entries(&self, result: &ReleaseResult) -> Vec<HistoryEntry> {
        let restarted = result.objects.iter().filter(|one| one.outcome.is_restarted);
        let restarted = restarted.map(|object| (object.id().clone(), RecordedPart::Object));
        let repaired = result.objects.iter().flat_map(reverted).collect();
        let mut drafts = vec![
            Draft::new(Deed::Repaired, repaired),
            Draft::new(Deed::Restarted, restarted.collect()),
        ];
        let is_its_own = |(release, _): &mut (ReleaseId, Draft)| {
            Some(&release.name) == result.name.as_ref()
                && Some(&release.storage_namespace) == result.storage_namespace.as_ref()
        };
        let mut noted = self.drafts.borrow_mut();
        drafts.extend(noted.extract_if(.., is_its_own).map(|(_, draft)| draft));
        drafts.retain(|draft| !draft.targets.is_empty());
        if self.has_deployed(result) {
            drafts.push(Draft::new(Deed::Deployed, Vec::new()));
        }
        let (Some(revision), false) = (&result.revision, drafts.is_empty()) else {
            return Vec::new();
        };
        let (secrets, now) = (SecretFinder::new(&result.secrets), Timestamp::now());
        let entry = |draft| entry(draft, revision.number, now, &secrets);
        drafts.into_iter().map(entry).collect()
    }

    /// A Helm that failed may have left a revision too, or may have failed before it made one.
    fn has_deployed(&self, result: &ReleaseResult) -> bool {
        let Some((upgrade, revision)) = result.upgrade.as_ref().zip(result.revision.as_ref())
        else {
            return false;
        };
        let deployed_at = revision.deployed_at.as_ref().and_then(|at| at.parse().ok());
        let mut failure = upgrade.failure.iter();
        [ReleaseAction::Installed, ReleaseAction::Upgraded].contains(&upgrade.action)
            || (failure.any(|error| error.helm_exit_code.is_some())
                && deployed_at >= Some(self.began))
    }
}

fn reverted(object: &ObjectResult) -> Vec<(Identity, RecordedPart)> {
    let (outcome, id) = (&object.outcome, object.id());
    let comparison = match &object.status {
        ObjectStatus::Present(comparison) => comparison,
        _ if !outcome.is_repaired() => return Vec::new(),
        ObjectStatus::Extra(..) => {
            return vec![(id.clone(), RecordedPart::Extra(object.user.clone()))];
        }
        ObjectStatus::Missing | ObjectStatus::Terminating(_) => {
            return vec![(id.clone(), RecordedPart::Missing(object.user.clone()))];
        }
        _ => return vec![(id.clone(), RecordedPart::Object)],
    };
    // Neither Helm nor a recreation goes field by field.
    let is_all_reverted =
        outcome.action == Some(Action::Recreated) || (outcome.is_repaired() && outcome.is_in_sync);
    let is_reverted = |finding: &Finding| match outcome.decision_on(&finding.difference.path) {
        Some(decision) => decision == Decision::Reverted,
        None => is_all_reverted && finding.protection.is_none(),
    };
    let declared = &object.desired.declared;
    let mut changes = comparison.changes(declared, |a, b| is_reverted(a) == is_reverted(b));
    changes.retain(|change| is_reverted(change.findings[0]));
    let targets = changes.into_iter().map(|change| {
        let Finding { by, user, .. } = change.findings[0].clone();
        let difference = change.difference;
        (
            id.clone(),
            RecordedPart::Change {
                difference,
                by,
                user,
            },
        )
    });
    targets.collect()
}

fn entry(draft: Draft, revision: u64, now: Timestamp, secrets: &SecretFinder) -> HistoryEntry {
    let (total, mut size) = (draft.targets.len(), 0);
    let changes: Vec<_> = draft
        .targets
        .into_iter()
        .map(|(id, target)| change(&id, target, secrets))
        .take_while(|change| {
            size += json!(change).to_string().len();
            size <= MAX_ENTRY_BYTES
        })
        .collect();
    let reason = draft.reason.map(|reason| {
        let mut reason = secrets.scrub(&reason, MIN_LENGTH_ANYWHERE);
        reason.truncate(reason.floor_char_boundary(MAX_TEXT_BYTES));
        reason
    });
    HistoryEntry {
        at: Parsed(now),
        user: None,
        deed: draft.deed,
        revision,
        reason,
        until: draft.until.map(Parsed),
        more: total - changes.len(),
        changes,
    }
}

fn change(id: &Identity, target: RecordedPart, secrets: &SecretFinder) -> RecordedChange {
    let mut change = RecordedChange {
        group: id.group().to_owned(),
        kind: id.kind.clone(),
        namespace: id.namespace.clone(),
        name: id.name.clone(),
        ..RecordedChange::default()
    };
    match target {
        RecordedPart::Object => {}
        RecordedPart::Missing(user) => {
            (change.drift, change.user) = (Some(DriftKind::Removed), user);
        }
        RecordedPart::Extra(user) => (change.drift, change.user) = (Some(DriftKind::Added), user),
        RecordedPart::Path(path) => change.path = Some(path),
        RecordedPart::Change {
            difference,
            by,
            user,
        } => {
            let (path, sides) = (&difference.path, [&difference.desired, &difference.live]);
            let shown = sides.map(|side| secrets.masked(id, path, side.as_ref()?, &mut |_| ""));
            change.masked = shown.each_ref() != sides;
            [change.declared, change.live] = cut(shown);
            (change.path, change.by, change.user) = (Some(path.to_string()), by, user);
            change.drift = Some(match difference.kind {
                DifferenceKind::Removed { .. } => DriftKind::Removed,
                DifferenceKind::Added { .. } if sides[0].is_none() => DriftKind::Added,
                _ => DriftKind::Changed,
            });
        }
    }
    change
}

/// Long values become the text around their difference.
fn cut(sides: [Option<Value>; 2]) -> [Option<Value>; 2] {
    let [old, new] = sides
        .each_ref()
        .map(|side| side.as_ref().map(plain_text).unwrap_or_default());
    if old.len().max(new.len()) <= MAX_TEXT_BYTES {
        return sides;
    }
    let ([old, new], [declared, live]) = (around_difference(&old, &new, MAX_TEXT_BYTES), sides);
    [declared.map(|_| old.into()), live.map(|_| new.into())]
}
