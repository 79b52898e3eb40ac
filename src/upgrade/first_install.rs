//! Observes what a first install would create. The real one begins with the chart's `crds/`, and Helm's dry run
//! does not.

use std::sync::Arc;

use super::context::Upgrade;
use super::given_values::given_values;
use super::observed::{Observed, Rendered};
use crate::check::{Checker, Revision};
use crate::helm::{self, ChartFiles};
use crate::live::Cluster;
use crate::model::{DesiredObject, DesiredState, Error, Location, ObjectStatus, Warning};
use crate::object::{Declared, plain_text};
use crate::verdict::crd;

const RENDERED_AS_TEMPLATE: &str = "the cluster lacks a kind of the chart, so `helm template` has rendered it, in which `lookup` finds nothing";

/// The chart as Helm has rendered it, with the CRDs of its `crds/` folders.
struct InstallRendering {
    revision: Revision,
    crds: Vec<Declared>,
    /// By `helm template`, and not by a dry run on the cluster.
    is_template: bool,
}

/// Has Helm render the install. A preview takes more pains, since it must show every object.
pub async fn observe(upgrade: &mut Upgrade<'_>, observed: &mut Observed) -> Result<(), Error> {
    let rendering = match upgrade.candidate.render().await {
        // It cannot be rendered yet if it needs the chart's `crds/`. Helm explains any other failure.
        Err(_) if !upgrade.options.is_dry_run() => None,
        Ok(dry_run) if !upgrade.options.is_dry_run() => Some(of_dry_run(dry_run, Vec::new())),
        Ok(dry_run) => Some(complete(upgrade, dry_run).await?),
        Err(error) if helm::is_missing_crd(&error) => render_as_template(upgrade, &error).await,
        Err(error) => return Err(error),
    };
    if let Some(InstallRendering {
        mut revision,
        crds,
        is_template,
    }) = rendering
    {
        upgrade.note_secrets(&revision, &[]).await;
        add_crds(upgrade, &mut revision, crds).await;
        observed.rendered = Some(Rendered {
            is_template,
            ..Rendered::new(revision)
        });
    }
    Ok(())
}

fn of_dry_run(revision: Revision, crds: Vec<Declared>) -> InstallRendering {
    InstallRendering {
        revision,
        crds,
        is_template: false,
    }
}

/// Helm's `dry_run` lacks the `crds/` of subcharts, and any object that a template renders only if
/// its kind exists.
async fn complete(upgrade: &mut Upgrade<'_>, dry_run: Revision) -> Result<InstallRendering, Error> {
    let candidate = &upgrade.candidate;
    let may_have_crds = candidate
        .files()
        .await
        .is_none_or(ChartFiles::may_have_crds);
    if !may_have_crds || candidate.helm.flags.has("--skip-crds") {
        return Ok(of_dry_run(dry_run, Vec::new()));
    }
    let Ok((template, crds)) = candidate.render_as_template().await else {
        let own_crds = dry_run.details.crds()?;
        return Ok(of_dry_run(dry_run, own_crds));
    };
    let is_of_new_kind = |object: &Arc<DesiredObject>| {
        matches!(object.location, Ok(Location::NotServed))
            && crds.iter().any(|crd| crd.serves(object.id()))
    };
    if !template.desired.objects.iter().any(is_of_new_kind) {
        return Ok(of_dry_run(dry_run, crds));
    }
    upgrade.note_secrets(&dry_run, &[]).await;
    Ok(of_template(template, crds, None))
}

/// `refusal` is what Helm's dry run said.
async fn render_as_template(
    upgrade: &mut Upgrade<'_>,
    refusal: &Error,
) -> Option<InstallRendering> {
    let error = match upgrade.candidate.render_as_template().await {
        Ok((template, crds)) => return Some(of_template(template, crds, Some(refusal))),
        Err(error) => error,
    };
    let release = &mut upgrade.notes;
    // Without a rendering, nothing tells which values go into a Secret.
    release
        .secrets
        .extend(given_values(&upgrade.candidate.helm.flags));
    let text = format!(
        "no objects are shown: the cluster lacks a kind of the chart, and `helm template` fails: {error}"
    );
    release.warn("render", text);
    None
}

fn of_template(
    mut revision: Revision,
    crds: Vec<Declared>,
    refusal: Option<&Error>,
) -> InstallRendering {
    // The warnings so far name API versions that are not served. The preview lists those as refusals.
    revision.desired.warnings = vec![Warning::new("render", RENDERED_AS_TEMPLATE)];
    drop_phantoms(&mut revision.desired, refusal);
    InstallRendering {
        revision,
        crds,
        is_template: true,
    }
}

/// `helm template` offers the templates every built-in API version that Helm knows, even a removed
/// one. An object in such a version is real only if Helm's dry run on the cluster has failed on it.
fn drop_phantoms(desired: &mut DesiredState, refusal: Option<&Error>) {
    let is_phantom = |object: &&Arc<DesiredObject>| {
        let id = object.id();
        let is_built_in = !id.is_custom_resource() || id.group() == "extensions";
        desired.unserved_version(object).is_some_and(|api_version| {
            is_built_in
                && !refusal
                    .is_some_and(|error| helm::names_missing_kind(error, &id.kind, api_version))
        })
    };
    let phantoms: Vec<_> = desired.objects.iter().filter(is_phantom).cloned().collect();
    for phantom in phantoms {
        let id = phantom.id();
        // It is shown in the version that is served, since that has the same shape.
        if desired.moved_from.remove(id).is_some() {
            continue;
        }
        desired.objects.retain(|object| object.id() != id);
        if let Ok(Location::Moved(served)) = &phantom.location {
            let text = format!(
                "{id} is not shown: `helm template` renders it in {}, and the install may do so in {served}",
                id.api_version
            );
            desired.warnings.push(text.into());
        }
    }
}

/// Adds those of the `crds` that the install creates or changes. A client-side install leaves one
/// that exists, and a server-side install applies the chart's over it.
/// <https://github.com/helm/helm/blob/v4.2.0/pkg/action/install.go>
async fn add_crds(upgrade: &Upgrade<'_>, rendered: &mut Revision, crds: Vec<Declared>) {
    for crd in rendered.resolve_crds(upgrade.session, crds).await {
        let checker = Checker::new(upgrade.session, &rendered.desired).for_rendering();
        let is_written = match checker.check(&crd).await {
            ObjectStatus::Missing => true,
            ObjectStatus::Present(found) if rendered.desired.is_server_side => {
                found.drift().any(|difference| difference.desired.is_some())
                    || crd::takes_away(&found.live.body, &crd.declared.body)
            }
            // It is ignored, or may not be read. Everybody may ask which kinds there are.
            ObjectStatus::Excused(_, None) | ObjectStatus::Unknown(_) => {
                is_kind_absent(upgrade.session.cluster, &crd.declared).await
            }
            _ => false,
        };
        rendered.desired.objects.extend(is_written.then_some(crd));
    }
}

async fn is_kind_absent(cluster: &Cluster, crd: &Declared) -> bool {
    let Some(api_version) = crd.served_api_versions().pop() else {
        return false;
    };
    let kind = plain_text(&crd.body["spec"]["names"]["kind"]);
    matches!(
        cluster.locate(&api_version, &kind).await,
        Ok(Location::NotServed)
    )
}
