//! What invites a controller to write to an object: the `when` of a rule or of a row.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::located::{Check, Parsed, Validated, written};
use crate::object::pattern::Pattern;
use crate::object::{Identity, group_of, plain_text, wildcard};

/// One thing that invites a controller. It has exactly one of these keys.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Invitation {
    /// `KEY` or `KEY=VALUE` of an annotation of the declared object. `*` matches any text.
    #[serde(default, deserialize_with = "written")]
    pub annotation: Option<String>,
    /// The same for a label.
    #[serde(default, deserialize_with = "written")]
    pub label: Option<String>,
    /// An object in the same namespace that names this one.
    #[serde(default, deserialize_with = "written")]
    pub named_by: Option<Referrer>,
}

/// The objects of one kind that can name another object.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Referrer {
    pub api_version: String,
    pub kind: String,
    /// The fields that may hold the name.
    pub paths: Vec<Parsed<Pattern>>,
}

/// Any one of them is enough, and with none, no invitation is needed.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Invitations(pub Vec<Validated<Invitation>>);

impl Check for Invitation {
    fn check(&self) -> Result<(), String> {
        let given = [
            self.annotation.is_some(),
            self.label.is_some(),
            self.named_by.is_some(),
        ];
        if given.into_iter().filter(|is_given| *is_given).count() == 1 {
            Ok(())
        } else {
            Err("give exactly one of `annotation`, `label` and `namedBy`".into())
        }
    }
}

impl Invitations {
    /// Whether the declared object alone shows that the controller is invited.
    pub fn hold_for(&self, declared: &Value) -> bool {
        let has = |place: &str, wanted: &Option<String>| {
            let Some(wanted) = wanted else { return false };
            let (key, value) = wanted.split_once('=').unwrap_or((wanted, "*"));
            let mut found = declared["metadata"][place]
                .as_object()
                .into_iter()
                .flatten();
            found.any(|(found_key, found_value)| {
                wildcard::matches(key, found_key)
                    && wildcard::matches(value, &plain_text(found_value))
            })
        };
        self.0.is_empty()
            || self.0.iter().any(|Validated(invitation)| {
                has("annotations", &invitation.annotation) || has("labels", &invitation.label)
            })
    }

    /// The kinds to look at if they do not hold for the object alone.
    pub fn referrers(&self) -> impl Iterator<Item = &Referrer> {
        self.0
            .iter()
            .filter_map(|Validated(invitation)| invitation.named_by.as_ref())
    }
}

impl Referrer {
    pub fn is_kind_of(&self, id: &Identity) -> bool {
        id.is(group_of(&self.api_version), &self.kind)
    }

    /// Whether `object`, which is of this kind, names `id`. Some controllers take a wildcard, or
    /// `NAME.NAMESPACE`.
    pub fn names(&self, object: &Value, id: &Identity) -> bool {
        let qualified = format!(
            "{}.{}",
            id.name,
            id.namespace.as_deref().unwrap_or_default()
        );
        self.paths
            .iter()
            .flat_map(|Parsed(path)| path.values_in(object))
            .filter_map(Value::as_str)
            .any(|name| name == qualified || wildcard::matches(name, &id.name))
    }
}
