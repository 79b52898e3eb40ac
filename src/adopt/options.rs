//! What the user asks of an adoption.

use std::path::{Path, PathBuf};

use super::file::ValuesFile;
use crate::files;
use crate::model::{Code, Error};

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

impl Destination {
    pub fn new_file(path: &Path) -> Result<Self, Error> {
        files::check_writable(path)
            .map_err(|cause| Error::new(Code::BadInput, format!("{}: {cause}", path.display())))?;
        Ok(Self::NewFile(path.to_owned()))
    }
}
