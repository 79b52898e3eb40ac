//! What Helm does with an object that a manifest adds, and that the cluster has already. No I/O.

use crate::model::{Code, Error, ObjectResult, Origin, Warning};
use crate::object::{RELEASE_NAME, RELEASE_NAMESPACE, annotation};
use crate::transition::EditedField;
use crate::upgrade::plan::{PlannedAction, UpgradePlan};
use crate::verdict::crd;

/// `object` is the live one against the new manifest, and `takes_any` is `--take-ownership`. An
/// error if Helm refuses.
pub fn foresee(
    object: &ObjectResult,
    fields: &[EditedField],
    plan: &UpgradePlan,
    takes_any: bool,
) -> Result<Warning, Error> {
    let (id, declared) = (object.id(), &object.desired.declared.body);
    let live = object.status.live().map(|live| &live.body);
    let overwrites = overwrites(fields);
    // https://github.com/helm/helm/blob/v3.19.0/pkg/action/validate.go
    let is_anothers = live.is_some_and(|live| {
        live["metadata"]["labels"]["app.kubernetes.io/managed-by"] != "Helm"
            || [RELEASE_NAME, RELEASE_NAMESPACE]
                .iter()
                .any(|key| annotation(live, key) != annotation(declared, key))
    });
    let effect = match plan.action {
        _ if object.desired.origin == Origin::CrdsFolder => {
            let loss = live
                .filter(|live| crd::takes_away(live, declared))
                .map_or("", |_| "; its objects would lose a version or a field");
            format!("so Helm would apply the chart's crds/ over it{overwrites}{loss}")
        }
        PlannedAction::RollBack => {
            format!("so Helm 3 would fail, and Helm 4 would take it over{overwrites}")
        }
        _ if is_anothers && !takes_any => {
            let error = Error::new(
                Code::Refused,
                "it exists already, and is not this release's",
            );
            return Err(error.with_hint("--take-ownership makes Helm take it over"));
        }
        _ => format!("so Helm would take it over{overwrites}"),
    };
    Ok(format!("{id} exists already, {effect}").into())
}

fn overwrites(fields: &[EditedField]) -> String {
    let ending = fields
        .iter()
        .filter(|field| field.is_drift() && !field.fate.stays());
    let differences = ending.map(|field| &field.difference);
    let changed =
        differences.filter(|difference| difference.desired.is_some() && difference.live.is_some());
    let paths: Vec<_> = changed
        .map(|difference| difference.path.to_string())
        .collect();
    if paths.is_empty() {
        return String::new();
    }
    format!(" and overwrite {}", paths.join(", "))
}
