//! Finds the kinds that `--suppress` names. A mistyped one would print what it was to hide.

use serde_json::Value;

use crate::live::Cluster;
use crate::model::{Code, Error, ReleaseResult};
use crate::object::schema::builtin;
use crate::object::{Declared, Identity, kind_names};

/// Takes each name as kubectl does. The `result` may have kinds that the cluster lacks as yet.
pub async fn kinds(
    cluster: &Cluster,
    names: &[String],
    result: &ReleaseResult,
) -> Result<Vec<String>, Error> {
    let previews = result.upgrade.iter().flat_map(|upgrade| &upgrade.preview);
    let previewed = previews.flat_map(|preview| preview.objects.iter().chain(&preview.hooks));
    let mut kinds = Vec::new();
    for name in names {
        let mut ids = previewed.clone().map(|object| &object.change.id);
        if builtin::versions_of(name).next().is_some()
            || ids.any(|id| id.kind.eq_ignore_ascii_case(name))
        {
            kinds.push(name.clone());
            continue;
        }
        let count_before = kinds.len();
        for (kind, resource) in &cluster.listable_kinds().await?.kinds {
            let id = Identity {
                api_version: resource.api_version.clone(),
                kind: kind.clone(),
                namespace: None,
                name: String::new(),
            };
            let mut example = Declared::new(id, Value::Null);
            example.learn_aliases(resource);
            if kind_names::is_kind_of(name, &example) {
                kinds.push(kind.clone());
            }
        }
        if kinds.len() == count_before {
            let message =
                format!("--suppress {name}: neither the cluster nor the chart has this kind");
            return Err(Error::new(Code::Usage, message)
                .with_hint("write it as in a manifest, such as ConfigMap"));
        }
    }
    Ok(kinds)
}
