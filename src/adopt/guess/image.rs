//! Guesses for a changed image, which charts keep in parts: registry, repository, tag and digest.

use serde_json::Value;

use crate::adopt::values::{Assignments, Key, child};
use crate::object::plain_text;

struct Image<'a> {
    /// With its registry.
    repository: &'a str,
    tag: &'a str,
    digest: &'a str,
}

impl<'a> Image<'a> {
    fn parse(text: &'a str) -> Self {
        let (name, digest) = text.split_once('@').unwrap_or((text, ""));
        let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (repository, tag) = tagged.unwrap_or((name, ""));
        Self {
            repository,
            tag,
            digest,
        }
    }
}

/// The ways to get from `old` to `new` through the tag at `key` and its `siblings`, each with
/// whether those are seen to hold the old image.
pub fn guesses(key: &Key, siblings: &Value, old: &str, new: &str) -> Vec<(Assignments, bool)> {
    let (Some((_, parent)), old, new) = (key.split_last(), Image::parse(old), Image::parse(new))
    else {
        return Vec::new();
    };
    let texts = siblings
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name, plain_text(value)));
    let texts: Vec<_> = texts.collect();
    let is_part = |whole: &str, part: &str| part.len() > 2 && whole.ends_with(part);
    let repository = texts
        .iter()
        .filter(|(_, text)| is_part(old.repository, text))
        .max_by_key(|(_, text)| text.len());

    let mut common = Assignments::new();
    if old.digest != new.digest {
        let holder = texts.iter().find(|(name, text)| {
            is_part(old.digest, text) || (old.digest.is_empty() && *name == "digest")
        });
        common.extend(holder.map(|(name, _)| (child(parent, name), new.digest.into())));
    }
    if old.repository != new.repository {
        let Some((name, text)) = repository else {
            return Vec::new();
        };
        let old_registry = old
            .repository
            .strip_suffix(text.as_str())
            .unwrap_or_default();
        let split = siblings.get("registry").and(new.repository.split_once('/'));
        match (new.repository.strip_prefix(old_registry), split) {
            (Some(rest), _) => common.push((child(parent, name), rest.into())),
            (None, split) => {
                let (registry, rest) = split.unwrap_or(("", new.repository));
                common.extend([
                    (child(parent, "registry"), registry.into()),
                    (child(parent, name), rest.into()),
                ]);
            }
        }
    }
    if old.tag == new.tag {
        return vec![(common, repository.is_some())];
    }
    // Some templates put the `v` in front themselves.
    let tags = [Some(new.tag), new.tag.strip_prefix('v')]
        .into_iter()
        .flatten();
    tags.map(|tag| {
        (
            [vec![(key.clone(), tag.into())], common.clone()].concat(),
            repository.is_some(),
        )
    })
    .collect()
}
