//! Sends the patch that would revert the drift as a dry run. What it would not change is not drift.

use std::collections::HashSet;

use super::session::Session;
use crate::client::{ApiError, Client, ObjectWriter};
use crate::compare::{Additions, Difference, compare};
use crate::model::{Comparison, Confirmation, DesiredObject, Error, Warning};
use crate::object::installer::Installer;
use crate::object::live::LiveObject;
use crate::object::manager::ManagerRoles;
use crate::object::schema::builtin::Resource;
use crate::object::{Declared, Identity};
use crate::patch::replacement::without_server_fields;

/// The name under which a dry run creates a copy of a declared object.
const COPY_NAME: &str = "helm-drift-dry-run";

/// The topic of the warning that drift is not confirmed.
pub const UNCONFIRMED: &str = "unconfirmed";

/// The object changed after it was read.
pub struct Stale;

pub async fn confirm(
    session: &Session<'_>,
    roles: ManagerRoles<'_>,
    object: &DesiredObject,
    comparison: &mut Comparison,
) -> Result<(), Stale> {
    if comparison.verdict.drift.is_empty() {
        return Ok(());
    }
    let Some(resource) = object.resource() else {
        return Ok(());
    };
    if session.policy.is_read_only {
        leave_unconfirmed(comparison, "--read-only allows none");
        return Ok(());
    }
    let (client, declared) = (session.cluster.client(), &object.declared);
    let installer =
        Installer::of(&comparison.live, roles).unwrap_or_else(|| Installer::default_for(roles));
    let writer = ObjectWriter::new(client, resource, &declared.id, &installer.manager);
    let patch = comparison.patch(declared, |_| true);
    match writer.patch(&patch).await {
        Ok(patched) => {
            drop_what_persists(declared, comparison, &patched, |_| true);
            comparison.confirmation = Confirmation::Accepted(patch);
        }
        Err(error) if error.is_stale() => return Err(Stale),
        Err(error) if error.rejects_content() => {
            // What the server would make of the declared object tells its defaults from the drift.
            if let Ok(created) = dry_run_copy(client, resource, declared, &installer.manager).await
            {
                drop_what_persists(declared, comparison, &created, |_| true);
            }
            narrow_refused(writer, declared, comparison, &error).await;
            comparison.confirmation = Confirmation::Refused;
        }
        // The server's own words about rights name one object, and the warning is for them all.
        Err(error) if error.has_code(403) && error.is_lack_of_rights() => {
            leave_unconfirmed(comparison, "it needs the right to patch");
        }
        Err(error) if error.precludes_dry_run() && !error.has_code(401) => {
            leave_unconfirmed(comparison, &error.to_string());
        }
        Err(error) => {
            comparison.error =
                Some(Error::from(error).context("the dry run that confirms its drift failed"));
        }
    }
    Ok(())
}

/// What the server would make of the `declared` object if it were created now, under another name.
pub async fn dry_run_copy(
    client: &Client,
    resource: &Resource,
    declared: &Declared,
    manager: &str,
) -> Result<LiveObject, ApiError> {
    let id = Identity {
        name: COPY_NAME.to_owned(),
        ..declared.id.clone()
    };
    let mut copy = without_server_fields(&id, declared.body.clone());
    copy["metadata"]["name"] = COPY_NAME.into();
    ObjectWriter::new(client, resource, &id, manager)
        .create(&copy)
        .await
}

pub fn leave_unconfirmed(comparison: &mut Comparison, why: &str) {
    comparison
        .verdict
        .drift
        .retain(|finding| !finding.needs_dry_run);
    if !comparison.verdict.drift.is_empty() {
        let text = format!(
            "drift is not confirmed by a dry run ({why}), so it may include a default or a value that admission rewrote"
        );
        comparison.warnings.push(Warning::new(UNCONFIRMED, text));
    }
}

/// A difference that is still there `after` a write that `was_tried` on it is the server's doing.
fn drop_what_persists(
    declared: &Declared,
    comparison: &mut Comparison,
    after: &LiveObject,
    was_tried: fn(&Difference) -> bool,
) {
    let remaining = compare(
        &declared.body,
        &after.body,
        comparison.root_type(&declared.id),
        Additions::All,
    );
    let remaining: HashSet<_> = remaining
        .iter()
        .flat_map(Difference::with_inner)
        .map(Difference::fingerprint)
        .collect();
    let persists = |difference: &Difference| {
        was_tried(difference) && remaining.contains(&difference.fingerprint())
    };
    comparison
        .verdict
        .drift
        .retain(|finding| !persists(&finding.difference));
}

/// A refusal is about the patch as a whole, and does not show that each of its findings is drift.
async fn narrow_refused(
    writer: ObjectWriter<'_>,
    declared: &Declared,
    comparison: &mut Comparison,
    refusal: &ApiError,
) {
    let drift = &mut comparison.verdict.drift;
    if !refusal.is_invalid() || drift.iter().any(|finding| !finding.needs_dry_run) {
        drift.retain(|finding| !finding.needs_dry_run);
    }
    // An object that a person created anew has all its defaults under that person's name.
    let additions = drift
        .iter()
        .filter(|finding| finding.difference.is_addition())
        .count();
    if (1..drift.len()).contains(&additions)
        && let Ok(patched) = writer
            .patch(&comparison.patch(declared, Difference::is_addition))
            .await
    {
        drop_what_persists(declared, comparison, &patched, Difference::is_addition);
    }
}
