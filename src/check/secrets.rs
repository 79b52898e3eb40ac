//! Gathers the values that a report must not show.

use futures_util::future::join_all;

use crate::live::{Cluster, Lookup};
use crate::model::{DesiredState, ObjectResult};
use crate::object::Declared;
use crate::object::schema::builtin;
use crate::object::secrets::SecretValues;

/// The values of the release's Secrets and its other credentials, declared or live. `objects` may be empty.
pub async fn secret_values(
    cluster: &Cluster,
    desired: &DesiredState,
    objects: &[ObjectResult],
) -> SecretValues {
    let mut values = SecretValues::default();
    let declared = desired.objects.iter().map(|object| &object.declared);
    for object in declared.chain(&desired.other_secrets) {
        values.add_object(&object.id, &object.body);
    }
    for object in objects {
        if let Some(live) = object.status.live() {
            values.add_object(object.id(), &live.body);
        }
    }
    // A hook that ran for an earlier revision may have left other values than the newest declares.
    let read = async |hook: &Declared| {
        cluster
            .get(&builtin::resource("v1", "Secret")?, &hook.id)
            .await
            .ok()
    };
    for lookup in join_all(desired.other_secrets.iter().map(read)).await {
        if let Some(Lookup::Found(live)) = lookup {
            values.add_secret(&live.body);
        }
    }
    values
}
