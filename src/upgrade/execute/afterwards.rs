//! Gives the fields whose fate Helm cannot bring about theirs, once it has run.

use serde_json::Value;

use super::post_render::KeptObject;
use crate::check::{MAX_ATTEMPTS, Session};
use crate::client::ObjectWriter;
use crate::model::{Code, Error, Fate};
use crate::object::manager::{HELM_MANAGER, OUR_MANAGER};
use crate::patch::Patch;
use crate::transition::{Field, Transition};
use crate::upgrade::records;

/// Puts back the carried values that Helm could not be given.
pub async fn restore(session: &Session<'_>, transition: &Transition) -> Result<(), Error> {
    if transition.has_values_to_restore()
        && let Some(kept) = KeptObject::of(transition, &|field| field.is_carried)
    {
        edit(session, transition, OUR_MANAGER, |live| {
            Some(kept.carry_into(live))
        })
        .await?;
        records::restore_authors(session, &kept.authors).await?;
    }
    Ok(())
}

/// For `--overwrite-excused`: reverts the excused fields that Helm's request has not reached.
pub async fn overwrite(session: &Session<'_>, transition: &Transition) -> Result<(), Error> {
    let is_left =
        |field: &Field| !field.is_drift() && !field.is_sent && field.fate == Fate::Reverted;
    if transition.fields.iter().any(is_left) {
        edit(session, transition, HELM_MANAGER, |live| {
            transition.with_reverted(live, is_left)
        })
        .await?;
    }
    Ok(())
}

async fn edit(
    session: &Session<'_>,
    transition: &Transition,
    manager: &str,
    wanted: impl Fn(&Value) -> Option<Value>,
) -> Result<(), Error> {
    let Some(resource) = transition.new.as_ref().and_then(|object| object.resource()) else {
        return Ok(());
    };
    let writer = ObjectWriter::new(session.cluster.client(), resource, &transition.id, manager);
    let writer = writer.for_real().finishing();
    for _ in 0..MAX_ATTEMPTS {
        let Some(live) = writer.get().await? else {
            return Ok(());
        };
        let Some(wanted) = wanted(&live.body).filter(|wanted| *wanted != live.body) else {
            return Ok(());
        };
        match writer.patch(&Patch::between(&live, &wanted)).await {
            Err(error) if error.is_stale() => {}
            outcome => return Ok(outcome.map(drop)?),
        }
    }
    Err(Error::new(Code::Contended, "it keeps changing"))
}
