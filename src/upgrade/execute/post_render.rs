//! Keeps Helm from changing the fields that a transition carries.
//!
//! This program is Helm's post-renderer then, so a value never passes through the declared one.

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
use crate::transition::{ApplyMethod, EditedField, Keeping, Settings, Transition};
use crate::upgrade::observed::Observed;
use crate::{files, manifest};

/// What the post-renderer is told.
#[derive(Default, Deserialize, Serialize)]
pub struct Instructions {
    /// The namespace of an object that names none.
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
    pub fn for_new_revision(observed: &Observed, transitions: &[Transition]) -> Self {
        Self::of(observed, transitions, &EditedField::is_carried)
    }

    /// Under client-side apply, Helm deletes a field that only the old revision's record has. And
    /// if it `rolls_back`, it applies that record without a post-renderer.
    pub fn for_old_record(
        observed: &Observed,
        transitions: &[Transition],
        settings: Settings,
        rolls_back: bool,
    ) -> Self {
        let is_server_side = settings.method == ApplyMethod::ServerSide;
        let is_needed = |field: &EditedField| {
            if !rolls_back {
                return field.is_left_out() && !is_server_side;
            }
            let is_applied_again = is_server_side && !field.difference.is_addition();
            let is_at_risk = field.fate != Fate::Kept || is_applied_again;
            !field.is_drift()
                && (field.is_carried()
                    || (field.is_deleted_by_rollback && field.fate == Fate::Kept)
                    || (is_at_risk && settings.keeping != Keeping::OnlyUndeclared))
        };
        Self::of(observed, transitions, &is_needed)
    }

    fn of(
        observed: &Observed,
        transitions: &[Transition],
        selected: &dyn Fn(&EditedField) -> bool,
    ) -> Self {
        let release = observed
            .new_revision()
            .and_then(|new| new.desired.release.as_ref());
        let mut instructions = Self {
            namespace: release.map(|it| it.namespace.clone()).unwrap_or_default(),
            ..Self::default()
        };
        for transition in transitions {
            let is_for_helm = |field: &EditedField| {
                selected(field)
                    && (needs_no_value(field, transition) || !transition.is_restored_afterwards)
            };
            if let Some(kept) = KeptObject::of(transition, &is_for_helm) {
                let namesakes = instructions.objects.entry(transition.id.name.clone());
                namesakes.or_default().push(kept);
            }
        }
        instructions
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
    pub fn of(transition: &Transition, selected: &dyn Fn(&EditedField) -> bool) -> Option<Self> {
        if transition.stays_absent {
            return Some(Self {
                live: None,
                carried: Vec::new(),
                authors: Authors::none(&transition.id),
            });
        }
        let live = transition.live()?;
        let fields = transition.fields.iter().filter(|field| selected(field));
        let to_carried = |field: &EditedField| {
            if needs_no_value(field, transition) {
                Carried::left_out(&field.difference)
            } else {
                Carried::new(&field.difference)
            }
        };
        let (carried, paths): (Vec<_>, Vec<_>) = fields
            .map(|field| (to_carried(field), field.difference.path.clone()))
            .unzip();
        if carried.is_empty() {
            return None;
        }
        Some(Self {
            live: Some(live.body.clone()),
            carried,
            authors: Authors::of(&transition.id, live, &paths),
        })
    }

    pub fn by_value(self) -> Self {
        Self {
            carried: self.carried.into_iter().map(Carried::by_value).collect(),
            ..self
        }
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

/// Whether a manifest keeps the field by having its map, and not the field itself.
fn needs_no_value(field: &EditedField, transition: &Transition) -> bool {
    field.is_left_out()
        || (field.is_deleted_by_rollback
            && field.fate == Fate::Kept
            && !field.is_carried()
            && field.can_be_left_out(&transition.id))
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
