//! Does the work of Helm's `--wait` for an upgrade that needed no Helm.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::Value;

use crate::check::{Detail, Revision, Session};
use crate::cli::parsers::time_limit;
use crate::client::{ApiError, Request, url};
use crate::helm::{Helm, HelmFlags};
use crate::model::{
    Code, DesiredObject, Error, Location, Origin, ReleaseAction, ReleaseResult, State,
};
use crate::object::readiness::Waiting;
use crate::object::text::count;

const HELMS_TIME_LIMIT: Duration = Duration::from_mins(5);
const PAUSE: Duration = Duration::from_secs(2);

/// Whether the upgrade has succeeded without running Helm.
pub fn is_due(result: &ReleaseResult) -> bool {
    let is_stopped = |error: &Error| [Code::Gated, Code::Held].contains(&error.code);
    result.end_state != State::Unknown
        && !result.reason.as_ref().is_some_and(is_stopped)
        && result.upgrade.as_ref().is_some_and(|upgrade| {
            upgrade.failure.is_none()
                && matches!(
                    upgrade.action,
                    ReleaseAction::None | ReleaseAction::Repaired
                )
        })
}

/// Returns at once unless the flags make Helm wait.
pub async fn until_ready(session: &Session<'_>, helm: &Helm) -> Result<(), Error> {
    let (flags, namespace) = (&helm.flags, session.cluster.namespace());
    if !waits(flags) {
        return Ok(());
    }
    let limit = flags.values_of("--timeout").last().map(time_limit);
    let limit = limit
        .unwrap_or(Ok(HELMS_TIME_LIMIT))
        .map_err(|cause| Error::new(Code::Usage, format!("--timeout: {cause}")))?;
    let deadline = tokio::time::Instant::now() + limit;
    let waiting = Waiting {
        is_legacy: flags.values_of("--wait").last() == Some("legacy")
            || helm.is_version_3().await?,
        includes_jobs: flags.has("--wait-for-jobs"),
    };
    let Some(newest) = session
        .storage
        .newest_to_load(namespace, &helm.release)
        .await?
    else {
        return Ok(());
    };
    let revision = Revision::load(session, &newest, Detail::ManifestOnly).await?;
    let objects = revision.desired.objects.iter();
    let mut pending: Vec<_> = objects
        .filter(|object| object.origin == Origin::Manifest)
        .collect();
    loop {
        let answers = pending
            .iter()
            .map(|object| is_ready(session, waiting, object));
        let mut answers = try_join_all(answers).await?.into_iter();
        pending.retain(|_| answers.next() == Some(false));
        let Some(first) = pending.first() else {
            return Ok(());
        };
        let now = tokio::time::Instant::now();
        if now >= deadline {
            let message = format!(
                "timed out waiting for {} to be ready, such as {}",
                count(pending.len(), "object"),
                first.id()
            );
            return Err(Error::new(Code::TimedOut, message));
        }
        tokio::select! {
            () = tokio::time::sleep_until(deadline.min(now + PAUSE)) => {}
            reason = helm.cancellation.cancelled() => return Err(ApiError::Cancelled(reason).into()),
        }
    }
}

fn waits(flags: &HelmFlags) -> bool {
    (flags.has("--wait") && flags.values_of("--wait").last() != Some("hookOnly"))
        || flags.has("--atomic")
        || flags.has("--rollback-on-failure")
}

/// An object that is absent has been accepted as such, or the upgrade would have created it.
async fn is_ready(
    session: &Session<'_>,
    waiting: Waiting,
    object: &DesiredObject,
) -> Result<bool, ApiError> {
    let (Ok(Location::Served(resource)), id) = (&object.location, object.id()) else {
        return Ok(true);
    };
    let request = Request::get(url::object(resource, id.namespace.as_deref(), &id.name));
    match session
        .cluster
        .client()
        .send_for_json::<Value>(&request)
        .await
    {
        Ok(live) => Ok(waiting.is_ready(id, &live)),
        Err(error) if error.has_code(404) => Ok(true),
        Err(error) => Err(error),
    }
}
