//! Helm stores what it applies, and so the values that an upgrade has carried. This clears them out
//! of its records again, once their fields have their authors back.
//!
//! Until then a note in the record says what the chart declared and who wrote each value. So a
//! check meanwhile sees nothing amiss, and the next upgrade can finish a run that was cut off.

use futures_util::future::try_join_all;
use serde_json::Value;

use super::patching::patch_latest;
use crate::check::{Session, release_changed};
use crate::helm::{Record, declared_note};
use crate::manifest::{self, ManifestError};
use crate::model::{Code, Error};
use crate::object::live::LiveObject;
use crate::object::manager::OUR_MANAGER;
use crate::patch::Patch;
use crate::patch::authorship::Authors;

/// Replaces the manifest of a stored revision by what `carry` makes of it.
pub async fn carry_into(
    session: &Session<'_>,
    release: &str,
    number: u64,
    carry: impl Fn(&str) -> Result<String, ManifestError>,
) -> Result<(), Error> {
    let storage = &session.storage;
    let meta = storage
        .numbered(session.cluster.namespace(), release, number)
        .await?;
    let edit = |json: &mut Value| {
        let record = Record::from_json(json.to_string().as_bytes())?;
        let carried = carry(&record.manifest)
            .map_err(|cause| Error::new(Code::CorruptRelease, cause.to_string()))?;
        json["manifest"] = carried.into();
        Ok(())
    };
    let editing = storage
        .edit_record(&meta.ok_or_else(release_changed)?, true, edit)
        .await;
    editing.map_err(|error| error.context("Helm's record cannot be prepared for keeping values"))
}

/// Whether Helm has started from the record `number` as [`carry_into`] left it, and has made no
/// revision past `last`. A second run at the same time may have cleared it, or have made one.
pub async fn was_undisturbed(
    session: &Session<'_>,
    release: &str,
    number: u64,
    last: u64,
) -> Result<bool, Error> {
    let (storage, namespace) = (&session.storage, session.cluster.namespace());
    let (prepared, newest) = futures_util::try_join!(
        storage.numbered(namespace, release, number),
        storage.newest(namespace, release)
    )?;
    Ok(prepared.is_none_or(|meta| meta.is_carrying())
        && newest.is_none_or(|meta| meta.number <= last))
}

/// Clears every record. A note in one before the number `first` is older than what is live, so its
/// authors get nothing back. Where one of the `originals` declares the same as a record, its very
/// text is stored, with its comments.
pub async fn finish_carrying(
    session: &Session<'_>,
    release: &str,
    first: u64,
    originals: &[&Record],
) -> Result<(), Error> {
    let storage = &session.storage;
    let mut revisions = storage
        .history(session.cluster.namespace(), release)
        .await?;
    // The newest comes last, since its label tells the next run that something is left to do.
    revisions.sort_by_key(|meta| meta.number);
    // Helm may still be at work on it.
    revisions.pop_if(|newest| newest.is_pending());
    for meta in &revisions {
        let record = match storage
            .load(meta, |stored| Record::decode(stored.payload))
            .await
        {
            Err(error) if error.code == Code::CorruptRelease => continue,
            loaded => loaded?,
        };
        let authors = record
            .applied_manifest
            .as_deref()
            .map(declared_note::authors)
            .unwrap_or_default();
        if authors.is_empty() && !meta.is_carrying() {
            continue;
        }
        if meta.number >= first {
            try_join_all(
                authors
                    .iter()
                    .map(|authors| restore_authors(session, authors)),
            )
            .await?;
        }
        let clear = |json: &mut Value| {
            let manifests = originals.iter().map(|original| original.manifest.as_str());
            json["manifest"] = original_of(&record.manifest, manifests).into();
            for hook in json["hooks"].as_array_mut().into_iter().flatten() {
                let hooks = originals.iter().flat_map(|original| original.hooks());
                let namesakes = hooks.filter(|original| hook["name"] == original.name);
                let text = hook["manifest"].as_str().unwrap_or_default();
                hook["manifest"] =
                    original_of(text, namesakes.map(|original| original.manifest.as_str())).into();
            }
            Ok(())
        };
        storage.edit_record(meta, false, clear).await?;
    }
    Ok(())
}

fn original_of<'a>(text: &'a str, mut originals: impl Iterator<Item = &'a str>) -> &'a str {
    let documents = manifest::parse_values(text);
    let is_same =
        |original: &&str| documents.is_ok() && manifest::parse_values(original) == documents;
    originals.find(is_same).unwrap_or(text)
}

/// Whoever writes a value comes to own it, which would hide that an autoscaler or a person chose it.
pub async fn restore_authors(session: &Session<'_>, authors: &Authors) -> Result<(), Error> {
    let patch_for =
        |live: &LiveObject| Some(Patch::of_managed_fields(live, &authors.restored_in(live)?));
    patch_latest(session, &authors.object, OUR_MANAGER, &patch_for).await
}
