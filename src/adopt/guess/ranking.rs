//! How well the name of a key suits a field of an object. No I/O.

use std::collections::BTreeSet;

use crate::object::path::{Path, Step};
use crate::object::{Declared, plain_text};

/// Words in keys that say nothing about which object is meant.
const NEUTRAL_WORDS: &[&str] = &[
    "additional",
    "config",
    "container",
    "controller",
    "count",
    "create",
    "custom",
    "enabled",
    "environment",
    "extra",
    "main",
    "merge",
    "override",
    "primary",
    "server",
    "var",
    "workload",
];

/// What charts call a field besides its own name.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("args", &["argument", "flag", "option"]),
    ("command", &["arg", "flag"]),
    ("containers", &["sidecar"]),
    (
        "data",
        &[
            "config",
            "configuration",
            "conf",
            "env",
            "file",
            "param",
            "setting",
            "override",
        ],
    ),
    ("env", &["environment", "var", "variable"]),
    ("host", &["hostname", "domain"]),
    ("replicas", &["count", "instance", "size"]),
    ("rules", &["host"]),
    ("volumeMounts", &["mount"]),
];

/// Words in the name of a map that a template merges into what it writes itself.
const OVERLAY_WORDS: &[&str] = &["extra", "merge", "override"];

/// What a key gains by having the field's name.
pub const FOR_NAME: i32 = 6;

/// The words that a key for one field is likely to have.
pub struct Vocabulary {
    all: BTreeSet<String>,
    /// The words that tell the object or its container from others.
    of_object: BTreeSet<String>,
}

impl Vocabulary {
    pub fn new(object: &Declared, path: &Path) -> Self {
        let component =
            plain_text(&object.body["metadata"]["labels"]["app.kubernetes.io/component"]);
        let (mut own, mut texts) = (
            vec![object.id.name.as_str(), &component],
            vec![object.id.kind.as_str()],
        );
        for step in &path.0 {
            match step {
                Step::Field(name) if name == "template" => texts.push("pod"),
                Step::Field(name) => texts.push(name),
                Step::Item(item) => own.extend(item.key.iter().map(|(_, value)| value.as_str())),
            }
        }
        let of_object: BTreeSet<_> = own.into_iter().flat_map(words).collect();
        Self {
            all: texts
                .into_iter()
                .flat_map(words)
                .chain(of_object.clone())
                .collect(),
            of_object,
        }
    }

    pub fn add(&mut self, text: &str) {
        self.all.extend(words(text));
    }

    pub fn names_object(&self, name: &str) -> bool {
        let words = words(name);
        !words.is_empty() && words.iter().all(|word| self.of_object.contains(word))
    }

    /// One for each of these words that the `text` has.
    pub fn hits(&self, text: &str) -> i32 {
        words(text)
            .iter()
            .map(|word| i32::from(self.all.contains(word)))
            .sum()
    }

    /// Higher for a key with more of these words, and with fewer others.
    pub fn score(&self, key: &[String]) -> i32 {
        let words: BTreeSet<_> = key.iter().flat_map(|name| words(name)).collect();
        let score = |word: &String| match word {
            _ if self.all.contains(word) => 2,
            _ if NEUTRAL_WORDS.contains(&word.as_str()) => 0,
            _ => -3,
        };
        words.iter().map(score).sum()
    }
}

/// The words of `camelCase` or `kebab-case`, in lower case and in the singular.
pub fn words(text: &str) -> Vec<String> {
    let (mut spaced, mut previous) = (String::new(), ' ');
    for c in text.chars() {
        if c.is_uppercase() && previous.is_lowercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_alphanumeric() {
            c.to_ascii_lowercase()
        } else {
            ' '
        });
        previous = c;
    }
    let singular = |word: &str| word.strip_suffix('s').unwrap_or(word).to_owned();
    spaced.split_whitespace().map(singular).collect()
}

/// What a key of this name gains by standing for the field. Best is `extraEnvVars` for `env` or
/// `pullPolicy` for `imagePullPolicy`, and next `liveness` for `livenessProbe`.
pub fn likeness(name: &str, field: &str) -> i32 {
    let mut synonyms = SYNONYMS
        .iter()
        .filter(|(known, _)| *known == field)
        .flat_map(|(_, words)| *words);
    let (name, field) = (words(name), words(field));
    if name.is_empty() || field.is_empty() {
        0
    } else if field.iter().all(|word| name.contains(word)) || field.ends_with(&name) {
        FOR_NAME
    } else if field.starts_with(&name)
        || synonyms.any(|synonym| name.iter().any(|word| word == synonym))
    {
        FOR_NAME - 2
    } else {
        0
    }
}

/// The same for a map that is merged into the field. Its parent may say into which. It gains
/// little, since a key that is made for the field is better.
pub fn likeness_as_overlay(names: &[String], field: &str) -> i32 {
    let is_overlay = |name: &String| {
        words(name)
            .iter()
            .any(|word| OVERLAY_WORDS.contains(&word.as_str()))
    };
    match names {
        [.., last] if is_overlay(last) => {
            likeness(&names[names.len().saturating_sub(2)..].join(" "), field).min(1)
        }
        _ => 0,
    }
}
