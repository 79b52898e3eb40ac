//! The writes that follow Helm's, while a controller may be writing to the same object.

use crate::check::{MAX_ATTEMPTS, Session};
use crate::client::ObjectWriter;
use crate::model::{Code, Error, Location};
use crate::object::Identity;
use crate::object::live::LiveObject;
use crate::patch::Patch;

/// Reads the object and sends the patch that `patch_for` makes for it, anew after each conflict.
/// An object that is gone needs none.
pub async fn patch_latest(
    session: &Session<'_>,
    id: &Identity,
    manager: &str,
    patch_for: &dyn Fn(&LiveObject) -> Option<Patch>,
) -> Result<(), Error> {
    let Location::Served(resource) = session.cluster.locate(&id.api_version, &id.kind).await?
    else {
        return Ok(());
    };
    let writer = ObjectWriter::new(session.cluster.client(), &resource, id, manager);
    let writer = writer.for_real().finishing();
    for _ in 0..MAX_ATTEMPTS {
        let Some(patch) = writer.get().await?.as_ref().and_then(patch_for) else {
            return Ok(());
        };
        match writer.patch(&patch).await {
            Err(error) if error.is_stale() => {}
            outcome => return Ok(outcome.map(drop)?),
        }
    }
    Err(Error::new(Code::Contended, format!("{id} keeps changing")))
}
