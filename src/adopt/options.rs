//! What the user asks of an adoption.

use std::path::PathBuf;

use super::file::ValuesFile;

pub struct AdoptOptions {
    pub destination: Destination,
    pub allows_side_effects: bool,
    pub is_dry_run: bool,
    pub shows_secrets: bool,
}

/// Where the values go.
pub enum Destination {
    Report,
    NewFile(PathBuf),
    Update(Box<ValuesFile>),
}
