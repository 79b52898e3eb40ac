//! Detects the format of a rules file and parses it, with a line number in every error.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::block_list::BlockList;
use super::native::RulesFile;
use super::rule_set::Rules;
use super::{fleet, flux, selector};
use crate::manifest::{self, Budget, Document, ManifestError};

/// Keys that a `fleet.yaml` has at the top, and our own format does not.
const FLEET_KEYS: &[&str] = &[
    "diff",
    "helm",
    "defaultNamespace",
    "kustomize",
    "targetCustomizations",
];

/// `serde_yaml` needs some fifteen times the size of the text that it reads at once.
const RULES_AT_ONCE: usize = 500;

impl Rules {
    pub fn add_file(&mut self, name: &str, text: &str) -> Result<(), ManifestError> {
        selector::forget_patterns();
        let is_fleet_file = ["fleet.yaml", "fleet.yml"]
            .iter()
            .any(|file| name.rsplit('/').next() == Some(file));
        let (mut has_rules, mut other_object) = (false, None);
        manifest::for_each_value(text, &mut Budget::default(), |document, value| {
            let is_ours = value["ignore"].is_array()
                || value.get("recreate").is_some()
                || value.get("people").is_some();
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
            } else if !is_ours
                && (is_fleet_file || FLEET_KEYS.iter().any(|key| value.get(key).is_some()))
            {
                fleet::add(self, name, &read(document)?)
            } else {
                drop(value);
                read_ours(document)?.add_to(self, name);
                Ok(())
            };
            has_rules = true;
            added.map_err(|problem| ManifestError::new(document.content_line(), problem))
        })?;
        match other_object {
            Some(line) if !has_rules => Err(ManifestError::new(
                line,
                "expected rules, a fleet.yaml or a Flux HelmRelease, found another object",
            )),
            _ => Ok(()),
        }
    }
}

fn holds_helm_release(value: &Value) -> bool {
    value["kind"] == "HelmRelease"
        || value["items"]
            .as_array()
            .is_some_and(|items| items.iter().any(holds_helm_release))
}

/// Only the reading of the whole document follows every alias and gives an error its line.
fn read_ours(document: Document<'_>) -> Result<RulesFile, ManifestError> {
    let frugally = serde_json::from_str(document.text)
        .ok()
        .or_else(|| read_in_pieces(document));
    frugally.map_or_else(|| read(document), Ok)
}

fn read_in_pieces(document: Document<'_>) -> Option<RulesFile> {
    let text = document.text;
    let list = BlockList::find(text)?;
    let starts = list.item_starts.iter().copied().step_by(RULES_AT_ONCE);
    let cuts: Vec<_> = starts.skip(1).chain([list.end]).collect();
    let read_piece = |text: &str| read::<RulesFile>(Document { text, ..document }).ok();
    let mut file = read_piece(&[&text[..cuts[0]], &text[list.end..]].concat())?;
    for ends in cuts.windows(2) {
        file.extend(read_piece(
            &["ignore:\n", &text[ends[0]..ends[1]]].concat(),
        )?);
    }
    Some(file)
}

fn read<T: DeserializeOwned>(document: Document<'_>) -> Result<T, ManifestError> {
    let line_at = |index| document.first_line + manifest::line_at(document.text, index);
    // `serde_yaml` would see a second document here, which has not been checked against the limits
    // on nesting and aliases.
    if let Some(index) = ["\u{85}---", "\u{2028}---", "\u{2029}---"]
        .iter()
        .find_map(|start| document.text.find(start))
    {
        return Err(ManifestError::new(
            line_at(index),
            "`---` follows a Unicode line separator; use an ordinary line break",
        ));
    }
    serde_yaml::from_str(document.text).map_err(|error| {
        let message = error.to_string();
        let problem = message
            .rsplit_once(" at line ")
            .map_or(message.as_str(), |(problem, _)| problem);
        let line = error
            .location()
            .map_or(document.content_line(), |place| line_at(place.index()));
        ManifestError::new(line, problem)
    })
}
