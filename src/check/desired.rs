//! Declared objects to a desired state: each is located in the API, and made what Helm would send.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::join_all;

use crate::live::Cluster;
use crate::model::{DesiredObject, DesiredState, Error, Location, Origin, Warning};
use crate::object::labels::LabelSelector;
use crate::object::{Declared, ReleaseId, as_map};

/// The manifest of a `release`, to which Helm adds its metadata.
pub async fn resolve_release(
    cluster: &Cluster,
    release: ReleaseId,
    objects: Vec<Declared>,
) -> DesiredState {
    let as_sent = |mut object: Declared| {
        object.add_helm_metadata(&release.name, &release.namespace);
        (object, Origin::Manifest)
    };
    let objects = objects.into_iter().map(as_sent).collect();
    let desired = resolve(cluster, &release.namespace, objects).await;
    DesiredState {
        release: Some(release),
        ..desired
    }
}

/// Objects that name no namespace go into `namespace`.
pub async fn resolve(
    cluster: &Cluster,
    namespace: &str,
    objects: Vec<(Declared, Origin)>,
) -> DesiredState {
    let (objects, origins): (Vec<_>, Vec<_>) = objects.into_iter().unzip();
    let kind_of = |object: &Declared| (object.id.api_version.clone(), object.id.kind.clone());
    let kinds: HashSet<_> = objects.iter().map(kind_of).collect();
    let locate = async |(api_version, kind): (String, String)| {
        let location = cluster
            .locate(&api_version, &kind)
            .await
            .map_err(Error::from);
        ((api_version, kind), location)
    };
    let locations: HashMap<_, _> = join_all(kinds.into_iter().map(locate))
        .await
        .into_iter()
        .collect();
    let scopes: Vec<_> = objects
        .iter()
        .map(|object| is_namespaced(object, &locations[&kind_of(object)], &objects))
        .collect();

    let prepare = |((mut declared, origin), is_namespaced): ((Declared, Origin), bool)| {
        declared.set_default_namespace(is_namespaced, namespace);
        declared.encode_string_data();
        let location = locations[&kind_of(&declared)].clone();
        if let Ok(Location::Served(resource)) = &location {
            declared.learn_aliases(resource);
        }
        DesiredObject {
            declared,
            location,
            origin,
        }
    };
    let mut objects: Vec<_> = objects
        .into_iter()
        .zip(origins)
        .zip(scopes)
        .map(prepare)
        .collect();
    let (mut warnings, mut moved_from) = (Vec::new(), HashMap::new());
    for object in &mut objects {
        if let Ok(Location::Moved(served)) = object.location.clone() {
            let declared_in = object.id().api_version.clone();
            if let Some(warning) = Box::pin(move_to(cluster, object, served)).await {
                warnings.push(warning);
                moved_from.insert(object.id().clone(), declared_in);
            }
        }
    }
    DesiredState {
        objects: without_repeats(objects),
        moved_from,
        warnings,
        ..DesiredState::default()
    }
}

/// Makes an object whose version was removed one of the `served` version, if that has the same
/// shape for all that is declared. Otherwise it stays [`Location::Moved`], and is unknown.
async fn move_to(cluster: &Cluster, object: &mut DesiredObject, served: String) -> Option<Warning> {
    let Declared { id, body, .. } = &object.declared;
    let Ok(Location::Served(resource)) = cluster.locate(&served, &id.kind).await else {
        return None;
    };
    let schema = cluster.schema(&served, &id.kind).await.ok()?;
    let mut content = body.clone();
    as_map(&mut content).remove("status");
    // An empty selector took no pod in `policy/v1beta1`, and takes all in `policy/v1`.
    // https://kubernetes.io/docs/reference/using-api/deprecation-guide/#poddisruptionbudget-v125
    let changes_meaning = id.is("policy", "PodDisruptionBudget")
        && LabelSelector::from_json(&body["spec"]["selector"]) == LabelSelector::default();
    if changes_meaning || !schema.kind(&served, &id.kind)?.has_place_for(&content) {
        return None;
    }
    let text = format!(
        "the cluster no longer serves {} in {}, so it is compared as {served}",
        id.kind, id.api_version
    );
    let declared = &mut object.declared;
    if !resource.namespaced {
        declared.set_default_namespace(false, "");
    }
    declared.body["apiVersion"] = served.as_str().into();
    declared.id.api_version = served;
    object.location = Ok(Location::Served(resource));
    Some(Warning::from(text))
}

/// For a kind that is not served yet, a CRD in the same manifest may tell.
fn is_namespaced(object: &Declared, location: &Result<Location, Error>, all: &[Declared]) -> bool {
    match location {
        Ok(Location::Served(resource)) => resource.namespaced,
        _ => !all
            .iter()
            .any(|other| other.is_crd_of(&object.id) && other.body["spec"]["scope"] == "Cluster"),
    }
}

/// Of an object that is declared twice the later counts, since it is applied last.
fn without_repeats(objects: Vec<DesiredObject>) -> Vec<Arc<DesiredObject>> {
    let last_positions: HashMap<_, _> = objects
        .iter()
        .map(|object| object.id().key())
        .zip(0_usize..)
        .collect();
    let kept: HashSet<_> = last_positions.into_values().collect();
    objects
        .into_iter()
        .enumerate()
        .filter(|(position, _)| kept.contains(position))
        .map(|(_, object)| Arc::new(object))
        .collect()
}
