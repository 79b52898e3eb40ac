//! Records each change that is accepted, in the release's journal or in a rules file.

use std::collections::hash_map::Entry as Slot;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::agenda::{Agenda, AgendaItem, Choice};
use crate::check::{self, Checked, Checker, Session};
use crate::client::ApiError;
use crate::compare::Difference;
use crate::compare::DifferenceKey;
use crate::files;
use crate::journal::{Deed, Draft, Entry, Journal, Subject};
use crate::manifest::encoding;
use crate::model::{Action, Code, Decision, Error, ObjectResult, ObjectStatus, Outcome, Warning};
use crate::object::list_items::with_names;
use crate::object::path::{self, Step};
use crate::object::secrets::SecretFinder;
use crate::rules::accepting::{Accepted, AcceptedEdit, NewRule};
use crate::rules::{Expiry, HashedEdit, rule_text};

#[derive(Clone, Default)]
pub struct AcceptOptions {
    /// `None` for the journal.
    pub file: Option<PathBuf>,
    pub reason: Option<String>,
    pub until: Option<Expiry>,
    pub takes_any_value: bool,
}

impl AcceptOptions {
    /// Whether they say something new about a change that the journal accepts already.
    pub fn renews(&self) -> bool {
        self.file.is_none()
            && (self.reason.is_some() || self.until.is_some() || self.takes_any_value)
    }
}

/// Returns the rules that it has added to the file, or in a dry run would.
pub async fn accept(
    session: &Session<'_>,
    releases: &mut [Checked],
    agenda: &Agenda,
    options: &AcceptOptions,
    is_dry_run: bool,
) -> Result<Vec<NewRule>, Error> {
    let accepted: Vec<_> = agenda
        .items
        .iter()
        .filter(|item| item.choice == Some(Choice::Accept))
        .collect();
    if let Some(file) = &options.file {
        return into_file(session, releases, &accepted, file, options, is_dry_run).await;
    }
    for items in accepted.chunk_by(|a, b| a.release == b.release) {
        let release = &mut releases[items[0].release];
        let written = into_journal(session, release, items, options, is_dry_run).await;
        for item in items {
            let object = &mut release.objects[item.object];
            match &written {
                Ok(is_written) => note_accepted(object, item, *is_written),
                Err(error) => object.outcome.follow_with(Outcome::failed(error.clone())),
            }
        }
    }
    Ok(Vec::new())
}

/// Returns whether the journal has changed.
async fn into_journal(
    session: &Session<'_>,
    release: &Checked,
    items: &[&AgendaItem],
    options: &AcceptOptions,
    is_dry_run: bool,
) -> Result<bool, Error> {
    let secrets = SecretFinder::new(&release.result(session).await.secrets);
    let edit = |journal: &mut Journal| {
        let entry = |item: &&AgendaItem| {
            let object = &release.objects[item.object];
            let what = subject_of(
                object,
                item,
                &secrets,
                options.takes_any_value,
                &journal.key,
            )?;
            let entry = Entry::new(object.id(), what, release.desired.revision);
            Ok(entry.explained(options.reason.as_deref(), options.until))
        };
        let entries = items.iter().map(entry).collect::<Result<_, Error>>()?;
        journal.accept(entries);
        Ok(())
    };
    let updated = session
        .update_journal(&release.desired, is_dry_run, edit)
        .await?;
    if updated.is_some() {
        let target = |item: &&AgendaItem| item.target(&release.objects[item.object]);
        let draft = Draft {
            reason: options.reason.clone(),
            until: options.until,
            ..Draft::new(Deed::Accepted, items.iter().map(target).collect())
        };
        session.note(&release.desired, draft);
    }
    Ok(updated.is_some())
}

fn subject_of(
    object: &ObjectResult,
    item: &AgendaItem,
    secrets: &SecretFinder,
    takes_any_value: bool,
    key: &str,
) -> Result<Subject, Error> {
    let Some(change) = &item.change else {
        return Ok(match object.status {
            ObjectStatus::Extra(..) => Subject::Extra,
            _ => Subject::Missing,
        });
    };
    let mut edit = AcceptedEdit::new(change, named_path(object, change, secrets), takes_any_value);
    if let Some(difference) = item.sole_difference() {
        edit.pin_declared(difference, &object.desired.declared.body);
    }
    let hashed = HashedEdit::new(&edit, item.sole_difference(), key);
    hashed
        .map(Subject::Edit)
        .map_err(|error| Error::new(Code::BadInput, error.to_string()))
}

fn named_path(object: &ObjectResult, change: &Difference, secrets: &SecretFinder) -> path::Path {
    let is_secret = |name: &str| secrets.finds_in(&name.into());
    with_names(&change.path, &object.desired.declared.body, &is_secret)
}

fn note_accepted(object: &mut ObjectResult, item: &AgendaItem, is_written: bool) {
    let outcome = &mut object.outcome;
    outcome.action.get_or_insert(Action::Accepted);
    outcome.is_written |= is_written;
    if let Some(change) = &item.change {
        outcome
            .decisions
            .push((change.path.clone(), Decision::Accepted));
    }
    if item.is_held {
        let text = format!(
            "{} stays held, and so drift, until `unhold`",
            object.desired.id()
        );
        outcome.warnings.push(Warning::from(text));
    }
}

async fn into_file(
    session: &Session<'_>,
    releases: &mut [Checked],
    accepted: &[&AgendaItem],
    file: &Path,
    options: &AcceptOptions,
    is_dry_run: bool,
) -> Result<Vec<NewRule>, Error> {
    let (mut rules, mut seen, mut written) = (Vec::new(), HashSet::new(), Vec::new());
    let a_second_later = Instant::now() + Duration::from_secs(1);
    for items in accepted.chunk_by(|a, b| a.release == b.release) {
        let Checked {
            desired, objects, ..
        } = &mut releases[items[0].release];
        let secrets =
            SecretFinder::new(&check::secret_values(session.cluster, desired, objects).await);
        let mut lasting = HashMap::new();
        for item in items {
            let object = &mut objects[item.object];
            let mut accepted = what_to_accept(object, item, &secrets, options.takes_any_value);
            if matches!(&accepted, Ok(Accepted::Edit(edit)) if edit.written.is_some()) {
                if let Slot::Vacant(slot) = lasting.entry(item.object) {
                    slot.insert(
                        drift_at(a_second_later, Checker::new(session, desired), object).await,
                    );
                }
                if !item
                    .keys
                    .iter()
                    .all(|key| lasting[&item.object].contains(key))
                {
                    let error = Error::new(Code::Contended, "it got another value during the run");
                    accepted = Err(error.with_hint("run again to accept the new value"));
                }
            }
            let accepted = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    object.outcome.follow_with(Outcome::blocked(error));
                    continue;
                }
            };
            let rule = NewRule::new(desired.release_name(), object.id(), &accepted);
            let rule = rule.explained(options.reason.as_deref(), options.until);
            if seen.insert(rule.clone()) {
                rules.push(rule);
            }
            written.push(item);
        }
    }
    let is_written = !rules.is_empty() && add_to_file(session, file, &rules, is_dry_run).await?;
    for item in written {
        note_accepted(
            &mut releases[item.release].objects[item.object],
            item,
            is_written,
        );
    }
    Ok(if is_written { rules } else { Vec::new() })
}

/// `managedFields` tells writes apart only by the second. So a rule may name a write only if its value
/// is still there once that second has passed.
async fn drift_at(
    time: Instant,
    checker: Checker<'_>,
    object: &ObjectResult,
) -> HashSet<DifferenceKey> {
    tokio::time::sleep_until(time).await;
    let status = checker.check(&object.desired).await;
    status
        .findings()
        .map(|finding| finding.difference.key())
        .collect()
}

/// A secret value is never written down, and neither is its hash, from which it could be guessed.
/// The write that made it is accepted in its place.
pub fn what_to_accept(
    object: &mut ObjectResult,
    item: &AgendaItem,
    secrets: &SecretFinder,
    takes_any_value: bool,
) -> Result<Accepted, Error> {
    let Some(change) = &item.change else {
        return Ok(match object.status {
            ObjectStatus::Extra(..) => Accepted::Extra,
            _ => Accepted::Absence,
        });
    };
    let (id, path) = (object.desired.id(), &change.path);
    let is_secret = |side: &Option<Value>| {
        let value = side.as_ref();
        value.is_some_and(|value| secrets.is_secret(id, path, value))
    };
    let mut edit = AcceptedEdit::new(change, named_path(object, change, secrets), takes_any_value);
    if item.sole_difference().is_some() && !is_secret(&change.desired) {
        edit.pin_declared(change, &object.desired.declared.body);
    }
    if takes_any_value {
        return Ok(Accepted::Edit(edit.into()));
    }
    if is_secret(&change.live) {
        let Some(write) = &item.written else {
            let message = format!("{path} is secret, and no field manager shows who wrote it");
            let error = Error::new(Code::BadInput, message);
            return Err(error.with_hint("--any-value accepts this and every later value"));
        };
        (edit.value, edit.written) = (None, Some(write.clone()));
        let text = format!(
            "{path} of {id} is secret, so its rule ends when {} next writes to the object",
            write.by
        );
        object.outcome.warnings.push(Warning::from(text));
    } else if is_secret(&change.desired) && path.0.iter().any(Step::is_positional) {
        edit.written.clone_from(&item.written);
    }
    Ok(Accepted::Edit(edit.into()))
}

/// Returns whether the file has changed.
async fn add_to_file(
    session: &Session<'_>,
    file: &Path,
    rules: &[NewRule],
    is_dry_run: bool,
) -> Result<bool, Error> {
    let bad_file = |cause| Error::new(Code::BadInput, format!("{}: {cause}", file.display()));
    let (path, rules) = (file.to_owned(), rules.to_vec());
    // On another thread, since a lock may be held for long. Only this one writes.
    let editing = tokio::task::spawn_blocking(move || locked_and_edited(&path, &rules));
    let (_lock, text) = tokio::select! {
        biased;
        reason = session.cluster.client().cancellation().cancelled() => {
            return Err(ApiError::Cancelled(reason).into());
        }
        edited = editing => edited.unwrap_or_else(|error| Err(error.to_string())).map_err(bad_file)?,
    };
    if let (Some(text), false) = (&text, is_dry_run) {
        files::replace(file, text.as_bytes()).map_err(|error| bad_file(error.to_string()))?;
    }
    Ok(text.is_some())
}

/// The text is `None` if the file has the `rules` already.
fn locked_and_edited(file: &Path, rules: &[NewRule]) -> Result<(File, Option<String>), String> {
    let lock = files::lock_for_rewrite(file).map_err(|error| error.to_string())?;
    let old = match files::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|error| error.to_string())?,
    };
    let text = encoding::decode(&old).map_err(|error| error.to_string())?;
    let is_json = file.extension().is_some_and(|ending| ending == "json");
    let edited = rule_text::add_to_text(&text, rules, is_json)?;
    if edited == text {
        return Ok((lock, None));
    }
    let mut text = edited;
    // Otherwise every line would show as changed.
    if old.windows(2).any(|pair| pair == b"\r\n") {
        text = text.replace('\n', "\r\n");
    }
    Ok((lock, Some(text)))
}
