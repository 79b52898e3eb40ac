//! Tells the formats of a rules file apart, and gives every error its line.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, Visitor};
use serde_json::Value;

use super::{Rules, fleet, flux};
use crate::manifest::{self, Document, ManifestError};

/// Keys that a `fleet.yaml` has at the top, and our own format does not.
const FLEET_KEYS: &[&str] = &["diff", "helm", "defaultNamespace", "kustomize", "targetCustomizations"];

impl Rules {
    pub fn add_file(&mut self, name: &str, text: &str) -> Result<(), ManifestError> {
        let is_fleet_file = ["fleet.yaml", "fleet.yml"].iter().any(|file| name.rsplit('/').next() == Some(file));
        let (mut has_rules, mut other_object) = (false, None);
        manifest::for_each_value(text, |document, value| {
            let is_ours = value["ignore"].is_array() || value.get("recreate").is_some() || value.get("people").is_some();
            let added = if value.is_null() {
                return Ok(());
            } else if value.get("apiVersion").is_some() && !is_ours {
                // A HelmRelease often shares its file with its source and its namespace.
                if !holds_helm_release(&value) {
                    other_object.get_or_insert(document.content_line());
                    return Ok(());
                }
                flux::add(self, name, read(document)?);
                Ok(())
            } else if !is_ours && (is_fleet_file || FLEET_KEYS.iter().any(|key| value.get(key).is_some())) {
                fleet::add(self, name, &read(document)?)
            } else {
                read::<super::RulesFile>(document)?.add_to(self, name)
            };
            has_rules = true;
            added.map_err(|problem| ManifestError::new(document.content_line(), problem))
        })?;
        match other_object.filter(|_| !has_rules) {
            Some(line) => Err(ManifestError::new(line, "expected rules, a fleet.yaml or a Flux HelmRelease, found another object")),
            None => Ok(()),
        }
    }
}

fn holds_helm_release(value: &Value) -> bool {
    value["kind"] == "HelmRelease" || value["items"].as_array().is_some_and(|items| items.iter().any(holds_helm_release))
}

fn read<T: DeserializeOwned>(document: Document<'_>) -> Result<T, ManifestError> {
    serde_yaml::from_str(document.text).map_err(|error| {
        let message = error.to_string();
        let problem = message.rsplit_once(" at line ").map_or(message.as_str(), |(problem, _)| problem);
        let line = error.location().map_or(document.content_line(), |place| document.first_line + place.line() - 1);
        ManifestError::new(line, problem)
    })
}

/// A string that is parsed while it is read, when the reader still knows its line.
#[derive(Debug)]
pub struct Parsed<T>(pub T);

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Parsed<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Parser(PhantomData))
    }
}

struct Parser<T>(PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for Parser<T> {
    type Value = Parsed<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Parsed<T>, E> {
        text.parse().map(Parsed).map_err(E::custom)
    }
}

impl<T> schemars::JsonSchema for Parsed<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}
