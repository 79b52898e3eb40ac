//! What the journal and the history have in common as stored formats.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::helm::JournalPart;
use crate::model::Error;

pub const VERSION: u64 = 1;

/// The content of one Secret or ConfigMap.
pub trait Stored: Clone + PartialEq + Serialize {
    const PART: JournalPart;
    /// The hint for one that cannot be read.
    const IF_DELETED: &str;

    /// An empty one, for the install that began at this time.
    fn begin(installed: &str) -> Result<Self, Error>;
    fn read(json: &[u8]) -> Result<Self, String>;
    fn installed(&self) -> &str;
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

/// The error quotes nothing of the text.
pub fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, String> {
    let damaged = |error: serde_json::Error| format!("it is damaged at byte {}", error.column());
    match serde_json::from_slice(json).map_err(damaged)? {
        Versioned { version: VERSION } => serde_json::from_slice(json).map_err(damaged),
        Versioned { version } => Err(format!(
            "it has version {version} of the format, which needs a newer helm-drift"
        )),
    }
}
