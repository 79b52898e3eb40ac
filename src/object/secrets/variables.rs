//! Which environment variables are filled from Secrets. A value typed over one is as secret.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::object::{items, plain_text};

/// Names, by the name of the object that has them.
type NamesByObject = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, Default)]
pub struct SecretVariables {
    /// The variables with a `secretKeyRef`.
    referring: NamesByObject,
    /// The Secrets that an `envFrom` names.
    sources: NamesByObject,
    keys_of_secrets: NamesByObject,
}

fn insert(all: &mut NamesByObject, object: &str, name: String) {
    all.entry(object.to_owned()).or_default().insert(name);
}

impl SecretVariables {
    pub fn add_secret(&mut self, name: &str, body: &Value) {
        for (key, _) in body["data"].as_object().into_iter().flatten() {
            insert(&mut self.keys_of_secrets, name, key.clone());
        }
    }

    /// Looks for containers at any depth, since custom resources have them too.
    pub fn add_workload(&mut self, name: &str, part: &Value) {
        for variable in items(&part["env"]) {
            if variable["valueFrom"]["secretKeyRef"].is_object() {
                insert(&mut self.referring, name, plain_text(&variable["name"]));
            }
        }
        for source in items(&part["envFrom"]) {
            if let Some(secret) = source["secretRef"].get("name") {
                insert(&mut self.sources, name, plain_text(secret));
            }
        }
        let members = part.as_object().into_iter().flat_map(|map| map.values());
        for inner in members.chain(items(part)) {
            self.add_workload(name, inner);
        }
    }

    pub fn extend(&mut self, other: Self) {
        for (own, other) in [
            (&mut self.referring, other.referring),
            (&mut self.sources, other.sources),
            (&mut self.keys_of_secrets, other.keys_of_secrets),
        ] {
            for (object, names) in other {
                own.entry(object).or_default().extend(names);
            }
        }
    }

    pub fn of(&self, workload: &str) -> BTreeSet<&str> {
        let sources = self.sources.get(workload).into_iter().flatten();
        let keys = sources.filter_map(|secret| self.keys_of_secrets.get(secret));
        let all = keys.chain(self.referring.get(workload)).flatten();
        all.map(String::as_str).collect()
    }
}
