//! The writes after Helm: puts back the kept values that Helm could not be given, and overwrites the
//! excused values that `--overwrite-excused` asks for and Helm has left.

use serde_json::Value;

use super::post_render::KeptObject;
use crate::check::Session;
use crate::model::{Error, Fate};
use crate::object::live::LiveObject;
use crate::object::manager::{HELM_MANAGER, OUR_MANAGER};
use crate::patch::Patch;
use crate::transition::{Carrying, EditedField, Transition};
use crate::upgrade::patching::patch_latest;
use crate::upgrade::records;
use crate::upgrade::unrestored::UnrestoredObject;

/// The carried values that Helm cannot be given.
fn to_restore(transition: &Transition) -> Option<KeptObject> {
    if !transition.has_values_to_restore() {
        return None;
    }
    KeptObject::of(transition, &|field| {
        field.carrying == Some(Carrying::ByValue)
    })
}

/// What [`restore`] would do, for a later run.
pub fn unrestored(transition: &Transition) -> Option<UnrestoredObject> {
    let (kept, declared) = (to_restore(transition)?, &transition.new.as_ref()?.declared);
    Some(UnrestoredObject {
        declared: declared.body.clone(),
        kept: kept.carry_into(&declared.body),
        authors: kept.authors,
    })
}

pub async fn restore(session: &Session<'_>, transition: &Transition) -> Result<(), Error> {
    put_back(session, transition, to_restore(transition)).await
}

/// Under client-side apply, Helm deletes a left-out field if it starts from a record that has it.
pub async fn restore_left_out(session: &Session<'_>, transition: &Transition) -> Result<(), Error> {
    if transition.stays_absent {
        return Ok(());
    }
    let kept = KeptObject::of(transition, &EditedField::is_left_out);
    put_back(session, transition, kept.map(KeptObject::by_value)).await
}

async fn put_back(
    session: &Session<'_>,
    transition: &Transition,
    kept: Option<KeptObject>,
) -> Result<(), Error> {
    if let Some(kept) = kept {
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
        |field: &EditedField| !field.is_drift() && !field.is_sent && field.fate == Fate::Reverted;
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
    let patch_for = |live: &LiveObject| {
        let wanted = wanted(&live.body)?;
        (wanted != live.body).then(|| Patch::between(live, &wanted))
    };
    patch_latest(session, &transition.id, manager, &patch_for).await
}
