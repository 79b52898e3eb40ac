//! Writes a rule for each change that is accepted.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::agenda::{Agenda, Choice, Item};
use crate::check::{self, Checked, Session};
use crate::client::ApiError;
use crate::files;
use crate::manifest::encoding;
use crate::model::{Action, Code, Decision, Error, ObjectResult, ObjectStatus, Outcome, Warning};
use crate::object::path::Step;
use crate::object::secrets::SecretFinder;
use crate::rules::accepting::{Accepted, AcceptedEdit, NewRule};
use crate::rules::{Expiry, rule_text};

#[derive(Clone, Default)]
pub struct AcceptOptions {
    pub file: Option<PathBuf>,
    pub reason: Option<String>,
    pub until: Option<Expiry>,
    pub takes_any_value: bool,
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
    let Some(file) = options.file.as_ref().filter(|_| !accepted.is_empty()) else {
        return Ok(Vec::new());
    };
    let (mut rules, mut seen, mut written) = (Vec::new(), HashSet::new(), Vec::new());
    for items in accepted.chunk_by(|a, b| a.release == b.release) {
        let Checked {
            desired, objects, ..
        } = &mut releases[items[0].release];
        let secrets =
            SecretFinder::new(&check::secret_values(session.cluster, desired, objects).await);
        for item in items {
            let object = &mut objects[item.object];
            let accepted = match what_to_accept(object, item, &secrets, options.takes_any_value) {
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
    if !rules.is_empty() {
        add_to_file(session, file, &rules, is_dry_run).await?;
    }
    for item in written {
        let outcome = &mut releases[item.release].objects[item.object].outcome;
        outcome.action.get_or_insert(Action::Accepted);
        outcome.is_written = true;
        outcome.decisions.extend(
            item.change
                .as_ref()
                .map(|change| (change.path.clone(), Decision::Accepted)),
        );
    }
    Ok(rules)
}

/// A secret value is never written down, and neither is its hash, from which it could be guessed.
/// The write that made it is accepted in its place.
pub fn what_to_accept(
    object: &mut ObjectResult,
    item: &Item,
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
    let mut edit = AcceptedEdit::new(change, takes_any_value);
    // A removed struct is several findings, none of which has the declared value of the whole.
    if item.keys.len() == 1 && !is_secret(&change.desired) {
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

async fn add_to_file(
    session: &Session<'_>,
    file: &Path,
    rules: &[NewRule],
    is_dry_run: bool,
) -> Result<(), Error> {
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
    if is_dry_run {
        return Ok(());
    }
    files::replace(file, text.as_bytes()).map_err(|error| bad_file(error.to_string()))
}

fn locked_and_edited(file: &Path, rules: &[NewRule]) -> Result<(File, String), String> {
    let lock = files::lock_for_rewrite(file).map_err(|error| error.to_string())?;
    let old = match files::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read.map_err(|error| error.to_string())?,
    };
    let text = encoding::decode(&old).map_err(|error| error.to_string())?;
    let is_json = file.extension().is_some_and(|ending| ending == "json");
    let mut text = rule_text::add_to_text(&text, rules, is_json)?;
    // Otherwise every line would show as changed.
    if old.windows(2).any(|pair| pair == b"\r\n") {
        text = text.replace('\n', "\r\n");
    }
    Ok((lock, text))
}
