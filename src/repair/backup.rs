//! Saves an object before it is written or deleted: one JSON file, which `kubectl apply` accepts.
//!
//! Beside the backups lie hidden files with what the next run must finish if this one is cut off.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::files;
use crate::model::{Code, Error, Outcome};
use crate::object::live::LiveObject;
use crate::object::{Declared, Identity, hex};
use crate::patch::replacement::without_server_fields;

/// Leaves room for the time and the ending in a file name's 255 bytes.
const MAX_STEM_LENGTH: usize = 200;

#[derive(Clone, Default)]
pub struct Backups {
    /// `--backup-dir`, with which every object is saved before it is written.
    pub chosen_folder: Option<PathBuf>,
    /// Under the user's state folder.
    pub default_folder: Option<PathBuf>,
    /// `--no-backup`. An object that is to be deleted is saved all the same.
    pub skips_secrets: bool,
}

impl Backups {
    /// Whether something is to be saved. `is_only_copy` if its values exist nowhere else.
    pub fn is_wanted(&self, is_only_copy: bool) -> bool {
        self.chosen_folder.is_some() || (is_only_copy && !self.skips_secrets)
    }

    /// Saves the object if the user asked for that, or if the write `loses_secret_value`. After
    /// an error, the object must not be written.
    pub fn save_before_write(
        &self,
        id: &Identity,
        live: &LiveObject,
        loses_secret_value: bool,
        outcome: &mut Outcome,
    ) -> Result<(), Error> {
        if !self.is_wanted(loses_secret_value) {
            return Ok(());
        }
        let saved = self
            .save(id, live)
            .map_err(|error| match self.chosen_folder {
                Some(_) => error,
                None => error.with_hint("or --no-backup, to lose the value"),
            });
        outcome.backup = Some(saved?);
        Ok(())
    }

    /// Returns once the file is whole and on disk. It never replaces another.
    pub fn save(&self, id: &Identity, live: &LiveObject) -> Result<PathBuf, Error> {
        let parts: Vec<_> = id
            .namespace
            .iter()
            .chain([&id.kind, &id.name])
            .map(String::as_str)
            .collect();
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || "-_.".contains(c) {
                c
            } else {
                '-'
            }
        };
        let stem: String = parts
            .join("_")
            .chars()
            .map(plain)
            .take(MAX_STEM_LENGTH)
            .collect();
        self.write(
            &without_server_fields(id, live.body.clone()),
            |folder, mut file| {
                loop {
                    let path = folder.join(format!(
                        "{}_{stem}.json",
                        Timestamp::now().strftime("%Y%m%dT%H%M%S%.6fZ")
                    ));
                    match file.persist_noclobber(&path) {
                        Ok(_) => return Ok(path),
                        Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => {
                            file = taken.file;
                        }
                        Err(other) => return Err(other.error),
                    }
                }
            },
        )
    }

    /// Keeps a replacement on disk for as long as its object is deleted, so that the next run can
    /// create it with the values that it carries if this one is cut off.
    pub fn save_replacement(
        &self,
        server: &str,
        declared: &Declared,
        replacement: &Value,
    ) -> Result<(), Error> {
        let content = json!({"version": 1, "declared": declared.body, "replacement": replacement});
        self.save_pending(&PendingFile::of_replacement(server, &declared.id), &content)
    }

    /// What a run that was cut off was about to create, if the object is still declared as then.
    pub fn saved_replacement(&self, server: &str, declared: &Declared) -> Option<Value> {
        self.pending(&PendingFile::of_replacement(server, &declared.id))
            .find(|saved| saved["version"] == 1 && saved["declared"] == declared.body)
            .map(|mut saved| saved["replacement"].take())
    }

    pub fn remove_replacement(&self, server: &str, id: &Identity) {
        self.remove_pending(&PendingFile::of_replacement(server, id));
    }

    pub fn save_pending(&self, name: &PendingFile, content: &Value) -> Result<(), Error> {
        self.write(content, |folder, file| {
            Ok(file.persist(folder.join(&name.0)).map(drop)?)
        })
    }

    /// The content of that file in each folder that has it.
    pub fn pending(&self, name: &PendingFile) -> impl Iterator<Item = Value> + use<> {
        let paths: Vec<_> = self.folders().map(|folder| folder.join(&name.0)).collect();
        paths
            .into_iter()
            .filter_map(|path| serde_json::from_slice(&files::read(path).ok()?).ok())
    }

    pub fn remove_pending(&self, name: &PendingFile) {
        for folder in self.folders() {
            let _ = fs::remove_file(folder.join(&name.0));
        }
    }

    fn folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.chosen_folder.iter().chain(&self.default_folder)
    }

    /// Writes `content` to a temporary file, to which `rename` gives its name.
    fn write<T>(
        &self,
        content: &Value,
        rename: impl FnOnce(&Path, NamedTempFile) -> io::Result<T>,
    ) -> Result<T, Error> {
        let failed = |message: String| {
            Error::new(Code::BackupFailed, message)
                .with_hint("give a --backup-dir that can be written")
        };
        let folder = self
            .folders()
            .next()
            .ok_or_else(|| failed("there is no home folder for its backup".into()))?;
        let write = || -> io::Result<T> {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(folder)?;
            // It is created with mode 0600, under a name that `kubectl apply -f FOLDER` skips.
            let mut file = NamedTempFile::new_in(folder)?;
            file.as_file_mut()
                .write_all(format!("{content:#}\n").as_bytes())?;
            file.as_file().sync_all()?;
            let renamed = rename(folder, file)?;
            File::open(folder)?.sync_all()?;
            Ok(renamed)
        };
        write().map_err(|cause| {
            failed(format!(
                "cannot write its backup in {}: {cause}",
                folder.display()
            ))
        })
    }
}

/// The name of a hidden file in the backup folder.
pub struct PendingFile(String);

impl PendingFile {
    fn of_replacement(server: &str, id: &Identity) -> Self {
        let (group, kind, namespace, name) = id.key();
        let namespace = namespace.unwrap_or_default();
        Self::new("replacement", &[server, group, kind, namespace, name])
    }

    pub fn of_upgrade(server: &str, namespace: &str, release: &str) -> Self {
        Self::new("unrestored", &[server, namespace, release])
    }

    fn new(purpose: &str, subject: &[&str]) -> Self {
        let hash = Sha256::digest(subject.join("\n"));
        Self(format!(".{purpose}-{}", hex(&hash[..16])))
    }
}
