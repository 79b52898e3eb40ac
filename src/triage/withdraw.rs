//! Takes entries out of a release's journal: those that `unaccept` names, and those that an upgrade
//! has made pointless. The others last through that upgrade.

use std::collections::{HashMap, HashSet};
use std::slice;

use serde_json::Value;

use super::agenda::check_addresses;
use crate::check::{Checked, Checker, Session};
use crate::compare::Difference;
use crate::journal::{Deed, Draft, Entry, Journal, RecordedPart, Subject};
use crate::model::{Action, DesiredState, Error, ObjectResult, ObjectStatus, Origin, State};
use crate::object::{Declared, ObjectKey};
use crate::rules::{Address, HashedEdit, Named};

/// Withdraws what `only` names, or all if that is empty. Returns whether that changed the journal,
/// or in a dry run would.
pub async fn unaccept(
    session: &Session<'_>,
    release: &mut Checked,
    only: &[Address],
    is_dry_run: bool,
) -> Result<bool, Error> {
    let (objects, mut withdrawn) = (by_key(&release.objects), Vec::new());
    let edit = |journal: &mut Journal| {
        let key = &journal.key;
        let is_named = |entry: &mut Entry| {
            let object = objects.get(&entry.object()).copied();
            only.is_empty()
                || only
                    .iter()
                    .any(|address| names(address, entry, object, key))
        };
        let named: Vec<_> = journal.accepted.extract_if(.., is_named).collect();
        // After a write whose answer was lost, they are gone already.
        if !named.is_empty() {
            withdrawn = named;
        }
        Ok(())
    };
    let updating = session.update_journal(&release.desired, is_dry_run, edit);
    let Some(journal) = updating.await? else {
        return Ok(false);
    };
    session.note(&release.desired, draft_of(&withdrawn));
    release.desired.accepted = journal.into_rules(&release.desired);
    let checker = Checker::new(session, &release.desired);
    let withdrawn: HashSet<_> = withdrawn.iter().map(Entry::object).collect();
    for object in &mut release.objects {
        if withdrawn.contains(&object.id().key()) {
            object.outcome.action = Some(Action::Unaccepted);
            object.status = checker.check(&object.desired).await;
        }
    }
    Ok(true)
}

fn draft_of(withdrawn: &[Entry]) -> Draft {
    let target = |entry: &Entry| match &entry.what {
        Subject::Missing => RecordedPart::Missing(None),
        Subject::Extra => RecordedPart::Extra(None),
        Subject::Edit(edit) => RecordedPart::Path(edit.path().to_string()),
    };
    let targets = withdrawn.iter().map(|entry| (entry.id(), target(entry)));
    Draft::new(Deed::Unaccepted, targets.collect())
}

/// A warning for each address that names no entry. Fails on one that is mistyped. An entry may be
/// about an object that is no longer declared.
pub async fn idle_addresses(
    session: &Session<'_>,
    only: &[Address],
    releases: &[Checked],
) -> Result<Vec<String>, Error> {
    let mut idle: Vec<_> = only.iter().collect();
    for Checked {
        desired, objects, ..
    } in releases
    {
        if idle.is_empty() || desired.accepted.is_empty() {
            continue;
        }
        let objects = by_key(objects);
        let look = |journal: &mut Journal| {
            for entry in &journal.accepted {
                let object = objects.get(&entry.object()).copied();
                idle.retain(|address| !names(address, entry, object, &journal.key));
            }
            Ok(())
        };
        session.update_journal(desired, true, look).await?;
    }
    let warn = |address: &Address| {
        check_addresses(slice::from_ref(address), releases)?;
        Ok(format!("--only {address} names nothing in the journal"))
    };
    idle.into_iter().map(warn).collect()
}

/// Before an upgrade that carries values: makes the decisions that apply to the revision that is
/// `desired` last through the one with the number `last`.
pub async fn prolong_entries(
    session: &Session<'_>,
    desired: &DesiredState,
    last: u64,
) -> Result<(), Error> {
    if desired.accepted.is_empty() {
        return Ok(());
    }
    let edit = |journal: &mut Journal| {
        let entries = journal.accepted.iter_mut();
        for entry in entries.filter(|entry| !entry.is_older_than(desired.revision)) {
            entry.revision = Some(last);
        }
        Ok(())
    };
    session.update_journal(desired, false, edit).await.map(drop)
}

/// After an upgrade that has carried values: lets each decision follow its item, if the chart has
/// moved that. Returns whether one has, and so the `objects` must be checked again.
pub async fn follow_moved_items(
    session: &Session<'_>,
    desired: &mut DesiredState,
    objects: &[ObjectResult],
) -> bool {
    if desired.accepted.is_empty() || State::found(objects) == State::InSync {
        return false;
    }
    let (objects, mut has_moved) = (by_key(objects), false);
    let edit = |journal: &mut Journal| {
        for entry in &mut journal.accepted {
            let object = objects.get(&entry.object()).copied();
            if let (Subject::Edit(edit), Some(object)) = (&mut entry.what, object)
                && let Some(comparison) = object.status.comparison()
                && differences_of(edit, object, &journal.key).is_empty()
            {
                let drift: Vec<_> = comparison.drift().collect();
                let (declared, live) = (&object.desired.declared.body, &comparison.live.body);
                has_moved |= edit.follow_item(&drift, declared, live, &journal.key);
            }
        }
        Ok(())
    };
    if let Ok(Some(journal)) = session.update_journal(desired, false, edit).await {
        desired.accepted = journal.into_rules(desired);
    }
    has_moved
}

/// After an upgrade. If the write fails, the entries that are left excuse nothing that is there.
pub async fn end_pointless_entries(checker: Checker<'_>, objects: &[ObjectResult]) {
    if checker.desired.accepted.is_empty() {
        return;
    }
    let (objects, mut ended) = (by_key(objects), Vec::new());
    let edit = |journal: &mut Journal| {
        let key = &journal.key;
        let is_pointless = |entry: &mut Entry| {
            let object = objects.get(&entry.object()).copied();
            !still_applies(entry, object, key)
        };
        ended = journal.accepted.extract_if(.., is_pointless).collect();
        for entry in &mut journal.accepted {
            entry.revision = Some(checker.desired.revision);
        }
        Ok(())
    };
    let (session, desired) = (checker.session, checker.desired);
    if session.update_journal(desired, false, edit).await.is_ok() {
        let reason = Some("the upgrade has changed what it was about".to_owned());
        session.note(
            desired,
            Draft {
                reason,
                ..draft_of(&ended)
            },
        );
    }
}

fn still_applies(entry: &mut Entry, object: Option<&ObjectResult>, key: &str) -> bool {
    let Some(object) = object.filter(|object| object.desired.origin != Origin::Undeclared) else {
        // An upgrade does not check what is in `crds/`.
        return entry.what == Subject::Extra || entry.object().1 == "CustomResourceDefinition";
    };
    match (&mut entry.what, &object.status) {
        (Subject::Extra, _) => false,
        (_, status) if status.state() == State::Unknown => true,
        (Subject::Missing, status) => matches!(status, ObjectStatus::Excused(..)),
        (Subject::Edit(edit), _) => {
            let carried = differences_of(edit, object, key).first().copied();
            if let Some(difference) = carried {
                edit.follow_chart(difference, key);
            }
            carried.is_some() || edit.takes_any_value()
        }
    }
}

/// `object` is the entry's, unless that was not checked.
fn names(address: &Address, entry: &Entry, object: Option<&ObjectResult>, key: &str) -> bool {
    let unchecked = Declared::new(entry.id(), Value::Null);
    let declared = object.map_or(&unchecked, |object| &object.desired.declared);
    let Some(named) = Named::by(slice::from_ref(address), declared) else {
        return false;
    };
    let Subject::Edit(edit) = &entry.what else {
        return named.includes_absence();
    };
    // An address may spell the path otherwise than the entry does.
    let names_its_difference = |object: &ObjectResult| {
        let live = object.status.live().map_or(&Value::Null, |live| &live.body);
        let mut differences = differences_of(edit, object, key).into_iter();
        differences.any(|difference| named.includes(difference, &declared.body, live))
    };
    named.includes_path(edit.path()) || object.is_some_and(names_its_difference)
}

/// The object's differences that are this edit, whether excused, held or altered since.
fn differences_of<'a>(
    edit: &HashedEdit,
    object: &'a ObjectResult,
    key: &str,
) -> Vec<&'a Difference> {
    let Some(comparison) = object.status.comparison() else {
        return Vec::new();
    };
    let (declared, live) = (&object.desired.declared.body, &comparison.live.body);
    let excused = comparison.verdict.excused.iter().map(|(each, _)| each);
    let all = excused.chain(comparison.drift());
    let altered = comparison.drift();
    all.filter(|each| edit.is(each, declared, live, key))
        .chain(altered.filter(|each| edit.is_altered_in(each, declared, live, key)))
        .collect()
}

fn by_key(objects: &[ObjectResult]) -> HashMap<ObjectKey<'_>, &ObjectResult> {
    objects
        .iter()
        .map(|object| (object.id().key(), object))
        .collect()
}
