//! The comment by which a stored manifest keeps what the chart declared, while an upgrade carries
//! a live value in its place. It is a stored format.
//!
//! A comment reaches Helm's record together with the value, and never reaches the cluster.

use json_patch::Patch;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifest::{self, Budget, ManifestError, emit};
use crate::object::child_map;
use crate::object::text::printable;
use crate::patch::authorship::Authors;

const MARK: &str = "# helm-drift/declared: ";
const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Note {
    version: u32,
    /// From the document as it is stored to the document as the chart rendered it.
    patch: Patch,
    /// Of each object in the document. A note that has them is removed when the upgrade ends.
    #[serde(default)]
    authors: Vec<Authors>,
}

/// `manifest`, with each document as `edit` leaves it.
pub fn edit(manifest: &str, edit: impl Fn(&mut Value)) -> Result<String, ManifestError> {
    rewrite(manifest, |text, document| {
        let mut edited = document.clone();
        edit(&mut edited);
        (edited != document).then(|| source_comment(text) + &emit::render(&edited))
    })
}

/// `manifest`, with each document as `edit` leaves it, and a note on those that it changes. `edit`
/// returns who wrote the values that it puts in.
pub fn edit_and_note(
    manifest: &str,
    edit: impl Fn(&mut Value) -> Vec<Authors>,
) -> Result<String, ManifestError> {
    rewrite(manifest, |text, declared| {
        let mut edited = declared.clone();
        let note = Note {
            authors: edit(&mut edited),
            version: VERSION,
            patch: json_patch::diff(&edited, &declared),
        };
        if edited == declared {
            return None;
        }
        let note = serde_json::to_string(&note).ok()?;
        Some(format!(
            "{}{MARK}{}\n{}",
            source_comment(text),
            printable(&note),
            emit::render(&edited)
        ))
    })
}

/// Who wrote the carried values, as the notes in a `manifest` say.
pub fn authors(manifest: &str) -> Vec<Authors> {
    let notes = manifest.lines().filter_map(|line| line.strip_prefix(MARK));
    let notes = notes.filter_map(|note| serde_json::from_str::<Note>(note).ok());
    notes.flat_map(|note| note.authors).collect()
}

/// What `helm upgrade` has printed, without the carried values in the manifest that `--debug` adds.
pub fn undo_in_output(output: &str) -> String {
    const START: &str = "\nMANIFEST:\n";
    let Some((before, rest)) = output.split_once(START) else {
        return output.to_owned();
    };
    let (manifest, after) = rest.split_at(rest.find("\nNOTES:\n").unwrap_or(rest.len()));
    let declared = undo(manifest).map(|undone| undone.unwrap_or_else(|| manifest.to_owned()));
    [before, START, &declared.unwrap_or_default(), after].concat()
}

/// `manifest` as the chart rendered it, or `None` if it has no note. Passing over a note would make
/// a carried value the declared one, so one that cannot be followed is an error.
pub fn undo(manifest: &str) -> Result<Option<String>, String> {
    if memchr::memmem::find(manifest.as_bytes(), MARK.as_bytes()).is_none() {
        return Ok(None);
    }
    let undone = rewrite(manifest, |text, mut document| {
        let note = text.lines().find_map(|line| line.strip_prefix(MARK))?;
        let note = serde_json::from_str::<Note>(note)
            .ok()
            .filter(|note| note.version == VERSION)?;
        // Helm 4 gives each document an annotation while it is post-rendered, and then removes a
        // map that is left empty.
        let has_annotations = document["metadata"].get("annotations").is_some();
        if !has_annotations && document["metadata"].is_object() {
            child_map(&mut document["metadata"], "annotations");
        }
        json_patch::patch(&mut document, &note.patch).ok()?;
        if let Some(metadata) = document.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.retain(|key, value| {
                key != "annotations" || !value.as_object().is_some_and(serde_json::Map::is_empty)
            });
        }
        Some(source_comment(text) + &emit::render(&document))
    });
    let undone = undone.map_err(|error| error.to_string())?;
    if undone.lines().any(|line| line.starts_with(MARK)) {
        return Err(
            "a note on kept values is damaged, or is that of a later helm-drift".to_owned(),
        );
    }
    Ok(Some(undone))
}

/// Replaces the text of each document for which `new_text` has one.
fn rewrite(
    manifest: &str,
    new_text: impl Fn(&str, Value) -> Option<String>,
) -> Result<String, ManifestError> {
    let (mut rewritten, mut copied) = (String::new(), 0);
    manifest::for_each_value(manifest, &mut Budget::default(), |document, value| {
        let start = document.text.as_ptr().addr() - manifest.as_ptr().addr();
        if start >= copied
            && let Some(text) = new_text(document.text, value)
        {
            rewritten.extend([&manifest[copied..start], &text]);
            copied = start + document.text.len();
        }
        Ok(())
    })?;
    Ok(rewritten + &manifest[copied..])
}

fn source_comment(document: &str) -> String {
    let comments = document
        .lines()
        .filter(|line| line.starts_with("# Source: "));
    comments.flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_undoes_the_edit_and_other_documents_stay_as_they_are() {
        let manifest =
            "---\n# Source: a.yaml\nkind: A\nmetadata: {name: a}\nsize: 1\n---\nkind:   B # kept\n";
        let edit = |document: &mut Value| {
            if document["kind"] == "A" {
                document["size"] = "two\nlines".into();
                document["metadata"]["annotations"]["by"] = "hand".into();
            }
            Vec::new()
        };
        let edited = edit_and_note(manifest, edit).unwrap();
        assert!(
            edited.starts_with("---\n# Source: a.yaml\n")
                && edited.ends_with("---\nkind:   B # kept\n")
        );
        assert_eq!(
            manifest::parse_values(&edited).unwrap()[0]["size"],
            "two\nlines"
        );
        let undone = undo(&edited).unwrap().unwrap();
        assert_eq!(
            manifest::parse_values(&undone),
            manifest::parse_values(manifest)
        );
        assert_eq!(undo(manifest), Ok(None));
        let printed = |manifest| format!("NAME: a\nMANIFEST:\n{manifest}\nNOTES:\n{{ hello");
        assert_eq!(undo_in_output(&printed(&edited)), printed(&undone));
        assert!(undo(&edited.replace("\"version\":1", "\"version\":2")).is_err());
    }
}
