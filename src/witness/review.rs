//! Reads an `AdmissionReview`, and answers it. No I/O.
//! <https://kubernetes.io/docs/reference/access-authn-authz/extensible-admission-controllers/#request>

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::object::schema::builtin::Resource;
use crate::object::{Identity, items};
use crate::verdict::witnessed::Operation;

const MAX_USER_LENGTH: usize = 1024;

#[derive(Deserialize)]
pub struct Review<'a> {
    #[serde(borrow)]
    request: AdmissionRequest<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AdmissionRequest<'a> {
    uid: String,
    kind: TypeName,
    resource: TypeName,
    sub_resource: String,
    operation: String,
    user_info: UserInfo,
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
    dry_run: bool,
    options: Option<Options>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TypeName {
    group: String,
    version: String,
    #[serde(alias = "kind", alias = "resource")]
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct UserInfo {
    username: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    field_manager: Option<String>,
}

/// A write that the server is about to make, unless something refuses it.
pub struct AnnouncedWrite<'a> {
    pub user: &'a str,
    pub operation: Operation,
    pub resource: Resource,
    /// Its kind is `Scale` if it `is_scaling`.
    pub id: Identity,
    pub is_scaling: bool,
    /// The field manager, unless the write sets no field and the client named none.
    pub manager: Option<String>,
    pub old: Option<Version<'a>>,
    pub new: Option<Version<'a>>,
}

/// The object before or after a write.
#[derive(Deserialize)]
pub struct Version<'a> {
    #[serde(skip)]
    pub json: &'a str,
    pub metadata: VersionMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VersionMetadata {
    name: String,
    namespace: Option<String>,
    pub uid: String,
    pub resource_version: String,
    pub deletion_timestamp: Option<String>,
    pub labels: HashMap<String, String>,
    pub managed_fields: Value,
}

impl<'a> Version<'a> {
    fn parse(raw: &'a RawValue) -> Option<Self> {
        let json = raw.get();
        let Version { metadata, .. } = serde_json::from_str(json).ok()?;
        Some(Self { json, metadata })
    }

    fn entries(&self) -> &[Value] {
        items(&self.metadata.managed_fields)
    }
}

impl<'a> Review<'a> {
    pub fn parse(body: &'a [u8]) -> Option<Self> {
        let review: Self = serde_json::from_slice(body).ok()?;
        (!review.request.uid.is_empty()).then_some(review)
    }

    /// `None` for a dry run, and for what is no write of an object or its scale.
    pub fn write(&self) -> Option<AnnouncedWrite<'_>> {
        let request = &self.request;
        let user = &request.user_info.username;
        if request.dry_run
            || !["", "scale"].contains(&&*request.sub_resource)
            || !(1..=MAX_USER_LENGTH).contains(&user.len())
        {
            return None;
        }
        let [old, new] = [request.old_object, request.object].map(|raw| Version::parse(raw?));
        // The request itself has no name if it deletes a whole collection.
        let (operation, metadata) = match (&*request.operation, &old, &new) {
            ("CREATE", None, Some(new)) => (Operation::Create, &new.metadata),
            ("UPDATE", Some(old), Some(_)) => (Operation::Update, &old.metadata),
            ("DELETE", Some(old), None) => (Operation::Delete, &old.metadata),
            _ => return None,
        };
        let TypeName { group, version, .. } = &request.resource;
        let api_version = match &**group {
            "" => version.clone(),
            _ => format!("{group}/{version}"),
        };
        let named = request.options.as_ref();
        let named = named.and_then(|options| options.field_manager.clone());
        Some(AnnouncedWrite {
            user,
            operation,
            id: Identity {
                api_version: api_version.clone(),
                kind: request.kind.name.clone(),
                namespace: metadata.namespace.clone(),
                name: metadata.name.clone(),
            },
            resource: Resource {
                api_version,
                plural: request.resource.name.clone(),
                namespaced: metadata.namespace.is_some(),
                short_names: Vec::new(),
            },
            is_scaling: !request.sub_resource.is_empty(),
            manager: named.or_else(|| recorded_manager(old.as_ref(), new.as_ref()?)),
            old,
            new,
        })
    }

    pub fn allow(&self, warning: Option<String>) -> String {
        let mut response = json!({"uid": self.request.uid, "allowed": true});
        if let Some(warning) = warning {
            response["warnings"] = json!([warning]);
        }
        let version = "admission.k8s.io/v1";
        json!({"apiVersion": version, "kind": "AdmissionReview", "response": response}).to_string()
    }
}

/// The manager whose entry in `managedFields` is new, or has a new time.
fn recorded_manager(old: Option<&Version<'_>>, new: &Version<'_>) -> Option<String> {
    let is_new = |entry: &&Value| {
        let mut earlier = old.into_iter().flat_map(Version::entries);
        !earlier.any(|old| old["manager"] == entry["manager"] && old["time"] == entry["time"])
    };
    let manager = new.entries().iter().find(is_new)?["manager"].as_str()?;
    Some(manager.to_owned())
}
