//! Has Helm apply the live value of each field that its transition carries.
//!
//! This program is Helm's post-renderer then, so the value never passes through the declared one.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

use crate::check::{Revision, Session};
use crate::client::ObjectWriter;
use crate::helm::{Helm, LineEnds, UsersPostRenderer, declared_note};
use crate::model::{Code, Error, Fate};
use crate::object::manager::OUR_MANAGER;
use crate::object::{annotation, group_of};
use crate::patch::Patch;
use crate::patch::authorship::Authors;
use crate::patch::carry::{Carried, carry};
use crate::transition::{ApplyMethod, Field, Keeping, Request, Settings, Transition};
use crate::upgrade::observed::Observed;
use crate::upgrade::records;
use crate::{files, manifest};

/// What the post-renderer is told.
#[derive(Default, Deserialize, Serialize)]
pub struct Instructions {
    /// That of an object that names none.
    namespace: String,
    /// By name.
    objects: HashMap<String, Vec<KeptObject>>,
    line_ends: LineEnds,
    first: Option<UsersPostRenderer>,
}

#[derive(Deserialize, Serialize)]
struct KeptObject {
    live: Value,
    carried: Vec<Carried>,
    authors: Authors,
}

impl Instructions {
    /// Those for the new revision, and those for the old one's record. Helm `rolls_back` to that
    /// without a post-renderer, so the record itself must have the values meanwhile.
    pub fn of(
        observed: &Observed,
        settings: Settings,
        transitions: &[Transition],
        rolls_back: bool,
    ) -> (Self, Self) {
        let is_needed_for_rollback = |field: &Field| {
            let is_applied_again =
                settings.method == ApplyMethod::ServerSide && !field.difference.is_addition();
            rolls_back
                && settings.keeping != Keeping::Undeclared
                && !field.is_drift()
                && (field.is_carried || field.fate != Fate::Kept || is_applied_again)
        };
        let new = |is_carried: &dyn Fn(&Field) -> bool| {
            let revision = observed
                .new_revision()
                .and_then(|new| new.desired.release.as_ref());
            let mut instructions = Self {
                namespace: revision
                    .map(|release| release.namespace.clone())
                    .unwrap_or_default(),
                ..Self::default()
            };
            for transition in transitions
                .iter()
                .filter(|one| !matches!(one.request, Request::RunHook(_)))
            {
                if let Some(kept) = KeptObject::of(transition, is_carried) {
                    instructions
                        .objects
                        .entry(transition.id.name.clone())
                        .or_default()
                        .push(kept);
                }
            }
            instructions
        };
        (new(&|field| field.is_carried), new(&is_needed_for_rollback))
    }

    pub fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }

    /// `helm` as it must be run to follow them, and a folder that must outlive that run.
    pub async fn give_to(
        mut self,
        helm: &Helm,
        rendered: Option<&Revision>,
    ) -> Result<(Helm, Option<TempDir>), Error> {
        let (Some(rendered), false) = (rendered, self.is_empty()) else {
            return Ok((helm.clone(), None));
        };
        let is_version_3 = !rendered.record.is_from_helm_4();
        self.line_ends = LineEnds::of(&rendered.record);
        self.first = helm.users_post_renderer(is_version_3);
        let json = serde_json::to_vec(&self).unwrap_or_default();
        let (helm, folder) = helm.with_own_post_renderer(&json, is_version_3).await?;
        Ok((helm, Some(folder)))
    }

    /// The `manifest` with the kept values, and with a note on each document that has one.
    pub fn carry_into(&self, manifest: &str) -> Result<String, manifest::ManifestError> {
        declared_note::edit_and_note(manifest, |document| self.apply(document))
    }

    fn apply(&self, document: &mut Value) -> Vec<Authors> {
        if let Some(items) = document.get_mut("items").and_then(Value::as_array_mut) {
            return items.iter_mut().flat_map(|item| self.apply(item)).collect();
        }
        let name = document["metadata"]["name"].as_str().unwrap_or_default();
        let mut namesakes = self.objects.get(name).into_iter().flatten();
        let Some(kept) = namesakes.find(|kept| self.is_same_object(document, &kept.live)) else {
            return Vec::new();
        };
        *document = carry(&kept.authors.object, document, &kept.live, &kept.carried);
        vec![kept.authors.clone()]
    }

    fn is_same_object(&self, document: &Value, live: &Value) -> bool {
        let [group, live_group] =
            [document, live].map(|object| object["apiVersion"].as_str().map(group_of));
        let namespace = document["metadata"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty());
        group == live_group
            && document["kind"] == live["kind"]
            && live["metadata"]["namespace"]
                .as_str()
                .is_none_or(|live| live == namespace.unwrap_or(&self.namespace))
            && annotation(document, "helm.sh/hook").is_none()
    }
}

impl KeptObject {
    fn of(transition: &Transition, is_carried: &dyn Fn(&Field) -> bool) -> Option<Self> {
        let live = transition.found.as_ref()?.status.live()?;
        let fields = transition.fields.iter().filter(|field| is_carried(field));
        let differences: Vec<_> = fields.map(|field| &field.difference).collect();
        if differences.is_empty() {
            return None;
        }
        let paths: Vec<_> = differences
            .iter()
            .map(|difference| difference.path.clone())
            .collect();
        Some(Self {
            live: live.body.clone(),
            carried: differences.into_iter().map(Carried::new).collect(),
            authors: Authors::of(&transition.id, live, &paths),
        })
    }
}

/// Helm 3 gives hooks to no post-renderer, so their kept values are put back once Helm has run.
pub async fn into_hook(session: &Session<'_>, transition: &Transition) -> Result<(), Error> {
    let (Request::RunHook(_), Some(resource)) = (
        &transition.request,
        transition.new.as_ref().and_then(|hook| hook.resource()),
    ) else {
        return Ok(());
    };
    let Some(kept) = KeptObject::of(transition, &|field| field.is_carried) else {
        return Ok(());
    };
    let writer = ObjectWriter::new(
        session.cluster.client(),
        resource,
        &transition.id,
        OUR_MANAGER,
    );
    let writer = writer.for_real().finishing();
    if let Some(made) = writer.get().await? {
        let wanted = carry(&transition.id, &made.body, &kept.live, &kept.carried);
        if wanted != made.body {
            writer.patch(&Patch::between(&made, &wanted)).await?;
            records::restore_authors(session, &kept.authors).await?;
        }
    }
    Ok(())
}

/// What this program does as Helm's post-renderer.
pub fn post_render(instructions: &Path, manifests: &str) -> Result<String, Error> {
    let failed = |what: &str, cause: &dyn std::fmt::Display| {
        Error::new(Code::HelmFailed, format!("{what}: {cause}"))
    };
    let json =
        files::read(instructions).map_err(|cause| failed("cannot read what to keep", &cause))?;
    // serde's own message may quote a Secret.
    let instructions: Instructions = serde_json::from_slice(&json)
        .map_err(|_| failed("cannot read what to keep", &"it is damaged"))?;
    let manifests = match &instructions.first {
        Some(users) => users
            .run(manifests)
            .map_err(|cause| failed("the post-renderer failed", &cause))?,
        None => manifests.to_owned(),
    };
    let restored = declared_note::edit(&manifests, |document| {
        instructions.line_ends.restore(document);
    });
    restored
        .and_then(|manifests| instructions.carry_into(&manifests))
        .map_err(|cause| failed("cannot read the rendered manifests", &cause))
}
