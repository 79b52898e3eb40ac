//! Checks the newest revision of one release, and begins again if Helm changes it meanwhile.

use super::checked::Checked;
use super::checker::Checker;
use super::revision::{CheckedRevision, Detail, Revision};
use super::session::Session;
use super::{desired, hooks};
use crate::helm::RevisionMeta;
use crate::model::{Code, DesiredState, Error, ObjectResult, State, Warning};
use crate::object::Declared;

/// How often a release is checked anew because Helm changed it.
const MAX_ROUNDS: usize = 3;

pub fn release_changed() -> Error {
    Error::new(
        Code::ReleaseChanged,
        "Helm changed the release during the run",
    )
    .with_hint("run again")
}

/// `None` if it was uninstalled during the run. Without `is_for_repair`, the live objects that are
/// in sync are not kept.
pub async fn check_release(
    session: &Session<'_>,
    mut meta: RevisionMeta,
    is_for_repair: bool,
) -> Option<Checked> {
    for _ in 0..MAX_ROUNDS {
        let checked = check_revision(session, &meta, is_for_repair).await;
        let is_allowed = session.policy.also_checked.failed_releases && !meta.is_pending();
        if !meta.is_deployed() && !is_allowed {
            let error = meta.not_deployed_error();
            return Some(finish(meta, checked, Some(error)));
        }
        if checked
            .as_ref()
            .is_ok_and(|checked| State::found(&checked.objects) == State::InSync)
        {
            return Some(finish(meta, checked, None));
        }
        // What looks like drift may be the work of an upgrade that began after the record was read.
        meta = match session.storage.newest(&meta.namespace, &meta.release).await {
            Ok(newest) => match newest.filter(|newest| !newest.is_uninstalled())? {
                newest if newest.is_same(&meta) => return Some(finish(meta, checked, None)),
                newest => newest,
            },
            Err(error) => {
                let error = checked.is_ok().then_some(error);
                return Some(finish(meta, checked, error));
            }
        };
        session.cluster.invalidate();
    }
    Some(finish(meta, Err(release_changed()), None))
}

/// An `error` makes the release unknown even if its objects were checked.
fn finish(
    meta: RevisionMeta,
    checked: Result<CheckedRevision, Error>,
    error: Option<Error>,
) -> Checked {
    match checked {
        Ok(CheckedRevision { revision, objects }) => Checked {
            revision: Some(meta),
            record: Some(revision.record),
            desired: revision.desired,
            objects,
            error,
        },
        Err(cause) => Checked {
            revision: Some(meta),
            error: error.or(Some(cause)),
            ..Checked::default()
        },
    }
}

pub async fn check_manifest(
    session: &Session<'_>,
    objects: Vec<Declared>,
    is_for_repair: bool,
) -> Result<Checked, Error> {
    let with_origin = |object| {
        let origin = hooks::origin_in_plain_manifest(&object);
        (object, origin)
    };
    let (cluster, objects) = (session.cluster, objects.into_iter().map(with_origin));
    let mut desired = desired::resolve(cluster, cluster.namespace(), objects.collect()).await;
    let objects = check_objects(session, &mut desired, is_for_repair).await?;
    Ok(Checked {
        desired,
        objects,
        ..Checked::default()
    })
}

/// Checks it once. If Helm runs meanwhile, its writes look like drift.
async fn check_revision(
    session: &Session<'_>,
    meta: &RevisionMeta,
    is_for_repair: bool,
) -> Result<CheckedRevision, Error> {
    let checks_crds = session.policy.also_checked.crds_folder;
    let detail = if checks_crds {
        Detail::WithChart
    } else {
        Detail::ManifestOnly
    };
    let mut revision = Revision::load(session, meta, detail).await?;
    if !meta.is_deployed() {
        Box::pin(add_last_deployed(session, meta, &mut revision)).await?;
    }
    if checks_crds {
        revision.add_crds_folder(session).await?;
    }
    let objects = check_objects(session, &mut revision.desired, is_for_repair).await?;
    Ok(CheckedRevision { revision, objects })
}

async fn add_last_deployed(
    session: &Session<'_>,
    meta: &RevisionMeta,
    revision: &mut Revision,
) -> Result<(), Error> {
    let last_deployed = match session
        .storage
        .last_deployed(&meta.namespace, &meta.release)
        .await?
    {
        Some(deployed) => Some(Revision::load(session, &deployed, Detail::ManifestOnly).await?),
        None => None,
    };
    revision.add_last_deployed(last_deployed.as_ref().map(|deployed| &deployed.desired));
    if session.policy.also_checked.failed_releases && !meta.is_pending() {
        let text = format!(
            "revision {} of {}/{} has the status {}, so only hand edits are looked for",
            meta.number, meta.namespace, meta.release, meta.status
        );
        revision.desired.warnings.push(Warning::from(text));
    }
    Ok(())
}

/// One result for each desired object, and with `--extra` for each extra one.
async fn check_objects(
    session: &Session<'_>,
    desired: &mut DesiredState,
    is_for_repair: bool,
) -> Result<Vec<ObjectResult>, Error> {
    let mut checker = Checker::new(session, desired);
    if !is_for_repair {
        checker = checker.for_report_only();
    }
    let mut objects = checker.check_all().await;
    if session.policy.also_checked.extra_objects {
        let (extra, warning) = Box::pin(checker.find_extra()).await?;
        objects.extend(extra);
        desired.warnings.extend(warning);
    }
    Ok(objects)
}
