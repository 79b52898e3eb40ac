//! Reads and merges kubeconfig files, as leniently as client-go.
//!
//! Entries stay plain values until one is used, so a broken context harms no other.
//! <https://github.com/kubernetes/client-go/blob/v0.34.0/tools/clientcmd/loader.go>

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::settings::KubeconfigSource;
use crate::files;
use crate::manifest::{self, encoding};
use crate::model::{Code, Error};
use crate::object::items;

#[derive(Default)]
pub struct Kubeconfig {
    /// In the order of their precedence.
    files: Vec<(PathBuf, Value)>,
}

/// One named cluster, user or context.
#[derive(Clone, Default)]
pub struct Entry {
    pub name: String,
    pub content: Value,
    /// The file that has it. Paths in `content` are relative to that.
    pub file: PathBuf,
}

pub fn error(message: impl Into<String>) -> Error {
    Error::new(Code::Configuration, message)
}

impl Kubeconfig {
    /// A file that was named and is not there is an error. Helm would go on to another cluster.
    pub fn load(source: &KubeconfigSource) -> Result<Self, Error> {
        let paths = match source {
            KubeconfigSource::Flag(path) => vec![path.clone()],
            KubeconfigSource::Variable(list) => {
                let paths: Vec<_> = env::split_paths(list)
                    .filter(|path| path.exists())
                    .collect();
                if paths.is_empty() {
                    return Err(error(format!(
                        "KUBECONFIG names no file that exists: {list}"
                    )));
                }
                paths
            }
            KubeconfigSource::Home(path) if path.exists() => vec![path.clone()],
            KubeconfigSource::Home(_) | KubeconfigSource::None => Vec::new(),
        };
        let mut kubeconfig = Self::default();
        for path in paths {
            let content = read_file(&path)?;
            kubeconfig.add(path, content);
        }
        Ok(kubeconfig)
    }

    pub fn add(&mut self, path: PathBuf, mut content: Value) {
        drop_unset(&mut content);
        self.files.push((path, content));
    }

    /// A pipe can be read only once.
    pub fn has_only_regular_files(&self) -> bool {
        self.files.iter().all(|(path, _)| path.is_file())
    }

    pub fn current_context(&self) -> Option<&str> {
        self.files
            .iter()
            .find_map(|(_, content)| content["current-context"].as_str())
    }

    /// `kind` is `cluster`, `user` or `context`. The first file that has the name counts.
    pub fn find(&self, kind: &str, name: &str) -> Option<Entry> {
        let (file, named) = self
            .entries(kind)
            .find(|(_, named)| named["name"] == name)?;
        Some(Entry {
            name: name.to_owned(),
            content: named[kind].clone(),
            file: file.to_owned(),
        })
    }

    pub fn context_names(&self) -> impl Iterator<Item = &str> {
        self.entries("context")
            .filter_map(|(_, named)| named["name"].as_str())
    }

    fn entries(&self, kind: &str) -> impl Iterator<Item = (&Path, &Value)> {
        let list = format!("{kind}s");
        self.files.iter().flat_map(move |(path, content)| {
            items(&content[&list])
                .iter()
                .map(|named| (path.as_path(), named))
        })
    }
}

impl Entry {
    pub fn path_to(&self, relative: &str) -> String {
        self.file
            .parent()
            .unwrap_or(Path::new(""))
            .join(relative)
            .display()
            .to_string()
    }

    /// serde's own message is left out, since it may quote a token.
    pub fn parse<T: Default + serde::de::DeserializeOwned>(&self, kind: &str) -> Result<T, Error> {
        let parsed: Result<Option<T>, _> = serde_json::from_value(self.content.clone());
        parsed.map(Option::unwrap_or_default).map_err(|_| {
            error(format!(
                "{}: the {kind} \"{}\" lacks a field, or has one of the wrong type",
                self.file.display(),
                self.name
            ))
        })
    }
}

/// The file as it is written.
pub fn read_file(path: &Path) -> Result<Value, Error> {
    let bytes = files::read(path).map_err(|cause| {
        error(format!(
            "cannot read the kubeconfig {}: {cause}",
            path.display()
        ))
    })?;
    let invalid = |cause: &dyn std::fmt::Display| {
        error(format!(
            "{} is not a valid kubeconfig ({cause})",
            path.display()
        ))
    };
    let values = encoding::decode(&bytes)
        .and_then(|text| manifest::parse_values(&text))
        .map_err(|cause| invalid(&cause))?;
    match values.into_iter().next().unwrap_or_default() {
        content @ (Value::Null | Value::Object(_)) => Ok(content),
        _ => Err(invalid(&"it is not a map")),
    }
}

/// To client-go an empty string means "not set", and kubectl writes some itself. Items of lists
/// stay, since a plugin's argument may be empty.
fn drop_unset(value: &mut Value) {
    match value {
        Value::Object(map) => {
            map.retain(|_, member| !member.is_null() && member.as_str() != Some(""));
            // An extension is another program's data.
            map.iter_mut()
                .filter(|(key, _)| *key != "extension")
                .for_each(|(_, member)| drop_unset(member));
        }
        Value::Array(list) => list.iter_mut().for_each(drop_unset),
        _ => {}
    }
}
