//! Has Helm apply the live value of each field that its transition carries.
//!
//! This program is Helm's post-renderer then, so the value never passes through the declared one.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::check::Revision;
use crate::helm::{Helm, LineEnds, UsersPostRenderer, declared_note};
use crate::model::{Code, Error, Fate};
use crate::object::{Identity, annotation, group_of};
use crate::patch::authorship::Authors;
use crate::patch::carry::{Carried, carry};
use crate::transition::{ApplyMethod, Field, Keeping, Settings, Transition};
use crate::upgrade::observed::Observed;
use crate::{files, manifest};

/// What the post-renderer is told.
#[derive(Default, Deserialize, Serialize)]
pub struct Instructions {
    /// That of an object that names none.
    namespace: String,
    /// By name.
    objects: HashMap<String, Vec<KeptObject>>,
    line_ends: LineEnds,
    users_post_renderer: Option<UsersPostRenderer>,
}

#[derive(Deserialize, Serialize)]
pub struct KeptObject {
    /// `None` if it is to stay absent.
    live: Option<Value>,
    carried: Vec<Carried>,
    pub authors: Authors,
}

impl Instructions {
    /// Those for the new revision, and those for the old one's record. If Helm `rolls_back`, it applies
    /// that without a post-renderer. It also deletes what only that has.
    pub fn of(
        observed: &Observed,
        settings: Settings,
        transitions: &[Transition],
        rolls_back: bool,
    ) -> (Self, Self) {
        let is_needed_for_rollback = |field: &Field| {
            let is_applied_again =
                settings.method == ApplyMethod::ServerSide && !field.difference.is_addition();
            let is_at_risk = field.fate != Fate::Kept || is_applied_again;
            rolls_back
                && !field.is_drift()
                && (field.is_carried || (is_at_risk && settings.keeping != Keeping::OnlyUndeclared))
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
                .filter(|one| !one.is_restored_afterwards || one.stays_absent)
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
        self.users_post_renderer = helm.users_post_renderer(is_version_3);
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
        let Some(kept) = namesakes.find(|kept| self.declares(document, &kept.authors.object))
        else {
            return Vec::new();
        };
        *document = kept.carry_into(document);
        vec![kept.authors.clone()]
    }

    fn declares(&self, document: &Value, id: &Identity) -> bool {
        let namespace = document["metadata"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty());
        document["apiVersion"].as_str().map(group_of) == Some(id.group())
            && document["kind"] == id.kind.as_str()
            && id
                .namespace
                .as_ref()
                .is_none_or(|own| own == namespace.unwrap_or(&self.namespace))
            && annotation(document, "helm.sh/hook").is_none()
    }
}

impl KeptObject {
    pub fn of(transition: &Transition, is_carried: &dyn Fn(&Field) -> bool) -> Option<Self> {
        if transition.stays_absent {
            return Some(Self {
                live: None,
                carried: Vec::new(),
                authors: Authors::none(&transition.id),
            });
        }
        let live = transition.live()?;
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
            live: Some(live.body.clone()),
            carried: differences.into_iter().map(Carried::new).collect(),
            authors: Authors::of(&transition.id, live, &paths),
        })
    }

    pub fn carry_into(&self, document: &Value) -> Value {
        match &self.live {
            Some(live) => carry(&self.authors.object, document, live, &self.carried),
            // An empty list is no object to Helm, and keeps the document's place for its note.
            None => {
                json!({"apiVersion": "v1", "kind": "List", "metadata": document["metadata"], "items": []})
            }
        }
    }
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
    let manifests = match &instructions.users_post_renderer {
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
