//! Reads a release's manifest. Most of its text is often `CustomResourceDefinition`s, which hold no secret, so
//! they are cached as JSON, which is several times quicker to read than YAML.

use serde_json::Value;

use crate::cluster::cache;
use crate::manifest::{self, ManifestError};
use crate::object::Declared;

const KIND: &str = "CustomResourceDefinition";
/// A shorter document is read as quickly as a file is opened.
const SHORTEST_CACHED: usize = 4 << 10;

pub fn parse(text: &str) -> Result<Vec<Declared>, ManifestError> {
    manifest::parse_through(text, |document, read| {
        if document.len() < SHORTEST_CACHED || !document.contains(KIND) {
            return read();
        }
        // Another version may read the same text otherwise.
        let key = cache::key([env!("CARGO_PKG_VERSION"), document].join("\n").as_bytes());
        if let Some(values) = cache::load(&key).and_then(|json| serde_json::from_slice(&json).ok()) {
            return Ok(values);
        }
        let values: Vec<Value> = read()?;
        if values.iter().all(|value| value["kind"] == KIND) {
            serde_json::to_vec(&values).ok().and_then(|json| cache::store(&key, &json));
        }
        Ok(values)
    })
}
