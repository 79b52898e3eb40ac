//! Finds a mistyped path in the rules for an object. Unnoticed, it would let a repair revert the
//! very edit that the rule was written for.

use crate::live::Cluster;
use crate::model::{Code, Error, ObjectStatus};
use crate::object::Identity;
use crate::object::schema::builtin;
use crate::rules::ObjectRules;

/// Makes the object unknown if a rule for its kind has a path that the kind lacks. A rules file may
/// be old and shared, so its mistake counts only once the object has drift.
pub async fn verify(
    cluster: &Cluster,
    id: &Identity,
    rules: &ObjectRules<'_>,
    status: ObjectStatus,
) -> ObjectStatus {
    let has_drift = status.findings().next().is_some();
    let known = match status.comparison() {
        Some(comparison) => comparison.root_type(id),
        None => builtin::type_of(&id.api_version, &id.kind),
    };
    if rules.impossible_path(known, has_drift).is_none() {
        return status;
    }
    // The field may be newer than the built-in table.
    let Ok(schema) = Box::pin(cluster.schema(&id.api_version, &id.kind)).await else {
        return status;
    };
    let published = schema.kind(&id.api_version, &id.kind);
    match published.and_then(|root| rules.impossible_path(root, has_drift)) {
        Some((origin, path)) => {
            let message = format!("{origin} can match nothing: no {} has {path}", id.kind);
            let error = Error::new(Code::BadInput, message);
            ObjectStatus::Unknown(error.with_hint("write the path as `check` prints it"))
        }
        None => status,
    }
}
