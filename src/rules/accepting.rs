//! Makes the narrowest rule for a change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::expiry::Expiry;
use super::fields::{Only, lasting_path};
use crate::compare::Difference;
use crate::object::path::{Path, Step, declared_at};
use crate::object::{Identity, items};

/// What is accepted of an object.
#[derive(Clone, Debug)]
pub enum Accepted {
    Absence,
    Extra,
    Edit(Box<AcceptedEdit>),
}

/// The conditions that tell one edit from later ones. Each means what its key does in a rule.
#[derive(Clone, Debug)]
pub struct AcceptedEdit {
    named: Path,
    pub path: String,
    pub only: Option<Only>,
    pub declared: Option<Value>,
    pub value: Option<Value>,
    pub written: Option<Write>,
}

/// A write, as `managedFields` records it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Write {
    /// The field manager.
    pub by: String,
    /// The time of that manager's last write to the object.
    pub at: String,
}

/// The keys of a rule, in the order in which they are written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NewRule(pub(super) Vec<(&'static str, Value)>);

impl AcceptedEdit {
    /// Goes by the `named` path, which is the difference's own or one [with names], and the live value.
    ///
    /// [with names]: crate::object::list_items::with_names
    pub fn new(difference: &Difference, named: Path, takes_any_value: bool) -> Self {
        let (path, only) = lasting_path(&named);
        Self {
            named,
            path,
            only,
            declared: None,
            value: (!takes_any_value).then(|| json!(difference.live)),
            written: None,
        }
    }

    /// A position names another item once a chart has changed the list, so the declared value must
    /// say which item is meant. `declared` is the whole object.
    pub fn pin_declared(&mut self, difference: &Difference, declared: &Value) {
        let (Some((last, parents)), Some(desired)) =
            (difference.path.0.split_last(), &difference.desired)
        else {
            return;
        };
        if last.is_positional() {
            let siblings = declared_at(parents, declared);
            if items(siblings)
                .iter()
                .filter(|item| *item == desired)
                .count()
                == 1
            {
                self.path = format!("{}[*]", Path(self.named.0[..parents.len()].to_vec()));
            }
            self.declared = Some(desired.clone());
        } else if self.value.is_some() && parents.iter().any(Step::is_positional) {
            self.declared = Some(desired.clone());
        }
    }
}

impl NewRule {
    pub fn new(release: Option<&str>, id: &Identity, accepted: &Accepted) -> Self {
        let selectors = [
            ("release", release),
            ("group", Some(id.group())),
            ("kind", Some(id.kind.as_str())),
            ("namespace", id.namespace.as_deref()),
            ("name", Some(id.name.as_str())),
        ];
        let selectors = selectors
            .into_iter()
            .filter_map(|(key, text)| Some((key, globset::escape(text?).into())));
        let mut keys: Vec<_> = selectors.collect();
        match accepted {
            Accepted::Absence => keys.push(("missing", true.into())),
            Accepted::Extra => keys.push(("extra", true.into())),
            Accepted::Edit(edit) => {
                keys.push(("paths", json!([edit.path])));
                keys.extend(edit.only.map(|only| ("only", json!(only))));
                keys.extend(edit.declared.clone().map(|value| ("declared", value)));
                keys.extend(edit.value.clone().map(|value| ("value", value)));
                keys.extend(edit.written.as_ref().map(|write| ("written", json!(write))));
            }
        }
        Self(keys)
    }

    pub fn explained(mut self, reason: Option<&str>, until: Option<Expiry>) -> Self {
        self.0
            .extend(reason.map(|reason| ("reason", reason.into())));
        self.0
            .extend(until.map(|until| ("until", until.to_string().into())));
        self
    }

    pub fn to_json(&self) -> Value {
        self.0.iter().cloned().collect()
    }
}
