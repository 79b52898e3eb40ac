//! The fixture of the `compare`, `verdict` and `patch` tests: an object that managers edit.

pub mod edits;
mod fields;
pub mod objects;
pub mod random;
pub mod transition;

use std::sync::Arc;

use serde_json::{Value, json};

use self::fields::Managers;
use crate::compare::{Difference, DifferenceKind};
use crate::model::{Comparison, DesiredObject, Location, ObjectResult, ObjectStatus, Origin};
use crate::object::live::LiveObject;
use crate::object::manager::ManagerRoles;
use crate::object::schema::{Schema, Type, builtin};
use crate::object::{Declared, ReleaseId, as_map};
use crate::rules::{Rules, Scope};
use crate::verdict::{AddedBy, ChangedBy, Declaration, Judge, Verdict};
use crate::{manifest, patch};

pub fn yaml(text: &str) -> Value {
    manifest::parse_values(&format!(
        "# YAML
{text}"
    ))
    .unwrap_or_else(|error| panic!("{error} in {text}"))
    .pop()
    .unwrap_or_default()
}

/// An object named `web`, from `API_VERSION/KIND` and the YAML of its other fields.
pub fn object(kind: &str, fields: &str) -> Value {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    let mut object = yaml(fields);
    object["apiVersion"] = api_version.into();
    object["kind"] = kind.into();
    object["metadata"]["name"] = "web".into();
    object
}

/// A Deployment around the YAML of a pod's `spec`, which is at [`POD`].
pub fn with_pod(spec: &str) -> Value {
    object(
        "apps/v1/Deployment",
        &format!("spec: {{template: {{spec: {spec}}}}}"),
    )
}

pub const POD: &str = "spec.template.spec.";

pub fn type_of(object: &Value) -> Type<'static> {
    builtin::type_of(
        object["apiVersion"].as_str().unwrap(),
        object["kind"].as_str().unwrap(),
    )
}

/// A release whose objects and records are in the namespace `shop`.
pub fn release(name: &str) -> ReleaseId {
    ReleaseId {
        name: name.into(),
        namespace: "shop".into(),
        storage_namespace: "shop".into(),
    }
}

pub fn declared(object: &Value) -> Declared {
    manifest::parse(&object.to_string()).unwrap().remove(0)
}

/// A custom `example.com/v1/Widget` whose `spec` has this OpenAPI schema, in YAML.
pub fn widget_schema(spec: &str) -> Schema {
    let widget = json!({
        "type": "object",
        "x-kubernetes-group-version-kind": [{"group": "example.com", "version": "v1", "kind": "Widget"}],
        "properties": {"metadata": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}, "spec": yaml(spec)},
    });
    Schema::from_openapi(
        json!({"components": {"schemas": {"com.example.v1.Widget": widget}}})
            .to_string()
            .as_bytes(),
    )
    .unwrap()
}

/// Such as `changed spec.replicas`. The prefix [`POD`] is left out of the path.
pub fn describe(difference: &Difference) -> String {
    let verb = match difference.kind {
        DifferenceKind::Changed => "changed",
        DifferenceKind::Removed { .. } => "removed",
        DifferenceKind::Added { .. } => "added",
        DifferenceKind::Reordered(_) => "reordered",
    };
    format!(
        "{verb} {}",
        difference.path.to_string().trim_start_matches(POD)
    )
}

/// The verdict in one line, such as `changed data.a by kubectl; added data.b (controller)`.
pub fn summary(verdict: &Verdict) -> String {
    let drift = verdict.drift.iter().map(|finding| {
        let author = finding
            .by
            .as_ref()
            .map(|manager| format!(" by {manager}"))
            .unwrap_or_default();
        format!(
            "{}{}{author}",
            if finding.needs_dry_run {
                "perhaps "
            } else {
                ""
            },
            describe(&finding.difference)
        )
    });
    let excused = verdict.excused.iter().map(|(difference, excuse)| {
        format!(
            "{} ({})",
            describe(difference),
            json!(excuse.code).as_str().unwrap()
        )
    });
    drift.chain(excused).collect::<Vec<_>>().join("; ")
}

/// A declared object, its live state and who owns what in it.
pub struct Fixture {
    pub declared: Declared,
    pub body: Value,
    pub rules: Rules,
    pub added: AddedBy,
    pub changed: ChangedBy,
    pub release: Option<&'static str>,
    pub is_rendered_only: bool,
    schema: Option<Schema>,
    managers: Managers,
}

impl Fixture {
    /// Applied server-side by Helm, and stored as it was written.
    pub fn installed(object: &Value) -> Self {
        Self::installed_by("helm apply", object, None)
    }

    /// `writer` is a manager's name, optionally followed by a space and `apply` or a subresource.
    pub fn installed_by(writer: &str, object: &Value, schema: Option<Schema>) -> Self {
        let fixture = Self {
            declared: declared(object),
            body: Value::Null,
            rules: Rules::default(),
            added: AddedBy::People,
            changed: ChangedBy::All,
            release: Some("web"),
            is_rendered_only: false,
            schema,
            managers: Managers::default(),
        };
        fixture.write(Some(writer), object.clone())
    }

    /// `edits` is a YAML map from JSON pointers to values. Null removes a value. In a list, `+N`
    /// inserts at index N and `-` appends. The prefix `pod/` stands for `/spec/template/spec/`.
    pub fn edit(self, writer: &str, edits: &str) -> Self {
        let body = edited(&self.body, edits);
        self.write(Some(writer), body)
    }

    /// An edit that leaves no owner, as defaults and admission do.
    pub fn unowned(self, edits: &str) -> Self {
        let body = edited(&self.body, edits);
        self.write(None, body)
    }

    /// An edit that leaves `managedFields` as it is, as when a disabled feature gate drops a field.
    pub fn stored_as(mut self, edits: &str) -> Self {
        self.body = edited(&self.body, edits);
        self
    }

    pub fn without_managed_fields(mut self) -> Self {
        self.managers = Managers::default();
        self
    }

    pub fn ignoring(mut self, paths: &str) -> Self {
        self.rules.add_flag(&format!("*/*:{paths}")).unwrap();
        self
    }

    pub fn write(mut self, writer: Option<&str>, body: Value) -> Self {
        let mut managers = std::mem::take(&mut self.managers);
        managers.record(writer, &self.body, &body, self.root());
        Self {
            body,
            managers,
            ..self
        }
    }

    pub fn root(&self) -> Type<'_> {
        let id = &self.declared.id;
        let served = self
            .schema
            .as_ref()
            .and_then(|schema| schema.kind(&id.api_version, &id.kind));
        served.unwrap_or_else(|| builtin::type_of(&id.api_version, &id.kind))
    }

    /// With its `managedFields`, as a server returns it.
    pub fn as_served(&self) -> Value {
        let mut body = self.body.clone();
        body["metadata"]["resourceVersion"] = "7".into();
        body["metadata"]["managedFields"] = self.managers.entries();
        body
    }

    pub fn live(&self) -> LiveObject {
        LiveObject::parse(self.as_served().to_string().as_bytes(), &self.declared.id).unwrap()
    }

    pub fn roles(&self) -> ManagerRoles<'_> {
        ManagerRoles {
            release: self.release,
            people: &self.rules.people,
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.verdict_on(&self.live())
    }

    /// In a cluster in which no other object has any bearing on this one.
    pub fn verdict_on(&self, live: &LiveObject) -> Verdict {
        let mut verdict = self.open_verdict_on(live);
        verdict.apply_fallbacks();
        verdict
    }

    /// With the questions about other objects left open.
    pub fn open_verdict(&self) -> Verdict {
        self.open_verdict_on(&self.live())
    }

    fn open_verdict_on(&self, live: &LiveObject) -> Verdict {
        let release = self.release.map(release);
        let rules = &self
            .rules
            .for_object(
                Scope {
                    cluster: "",
                    release: release.as_ref(),
                },
                &self.declared,
            )
            .unwrap();
        let judge = Judge {
            declared: &self.declared,
            rules,
            roles: self.roles(),
            added: self.added,
            changed: self.changed,
            witnessed: &[],
            declaration: match self.release {
                _ if self.is_rendered_only => Declaration::Rendered,
                Some(_) => Declaration::Installed,
                None => Declaration::Plain,
            },
        };
        judge.judge(live, self.root())
    }

    pub fn comparison(&self) -> Comparison {
        Comparison::new(self.live(), self.verdict())
    }

    /// What a check would find.
    pub fn result(&self) -> ObjectResult {
        let desired = Arc::new(DesiredObject {
            declared: self.declared.clone(),
            location: Ok(Location::NotServed),
            origin: Origin::Manifest,
        });
        ObjectResult::new(&desired, ObjectStatus::Present(Arc::new(self.comparison())))
    }

    pub fn summary(&self) -> String {
        summary(&self.verdict())
    }

    /// The operations that revert all drift.
    pub fn planned(&self) -> Value {
        let live = self.live();
        let wanted = patch::reverted(&self.declared, &live, self.root(), &self.verdict(), |_| {
            true
        });
        serde_json::from_slice(patch::Patch::between(&live, &wanted).json()).unwrap()
    }

    /// The fixture after the planned patch is applied under the manager `helm`.
    pub fn repaired(self) -> Self {
        let mut body = self.live().body;
        json_patch::patch(
            &mut body,
            &serde_json::from_value::<json_patch::Patch>(self.planned()).unwrap(),
        )
        .unwrap();
        as_map(&mut body["metadata"]).remove("resourceVersion");
        self.write(Some("helm"), body)
    }
}

/// See [`Fixture::edit`].
pub fn edited(object: &Value, edits: &str) -> Value {
    let mut object = object.clone();
    for (pointer, value) in std::mem::take(as_map(&mut yaml(edits))) {
        let pointer = pointer
            .strip_prefix("pod/")
            .map_or(pointer.clone(), |rest| {
                format!("/spec/template/spec/{rest}")
            });
        let tokens: Vec<_> = pointer
            .split('/')
            .skip(1)
            .map(|token| token.replace("~1", "/"))
            .collect();
        let (last, parents) = tokens.split_last().expect("a pointer begins with a slash");
        let parent =
            parents
                .iter()
                .fold(&mut object, |parent, token| match token.parse::<usize>() {
                    Ok(index) if parent.is_array() => &mut parent[index],
                    _ => &mut parent[token],
                });
        match (parent, value) {
            (Value::Array(items), value) if last == "-" => items.push(value),
            (Value::Array(items), value) if last.starts_with('+') => {
                items.insert(last.parse().unwrap(), value);
            }
            (Value::Array(items), Value::Null) => drop(items.remove(last.parse().unwrap())),
            (Value::Array(items), value) => items[last.parse::<usize>().unwrap()] = value,
            (parent, Value::Null) => {
                as_map(parent).remove(last).expect("what is removed exists");
            }
            (parent, value) => parent[last] = value,
        }
    }
    object
}
