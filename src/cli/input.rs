//! Reads the files that the command line names, before anything is asked of the cluster.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use tempfile::TempDir;
use walkdir::WalkDir;

use super::common_flags::CommonFlags;
use crate::check::Policy;
use crate::files;
use crate::manifest::{self, Budget, encoding};
use crate::model::{Code, Error};
use crate::object::Declared;
use crate::report::Template;
use crate::rules::Rules;

const MANIFEST_ENDINGS: &[&str] = &["yaml", "yml", "json"];

fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

fn name_of(path: &Path) -> String {
    if is_stdin(path) {
        "stdin".to_owned()
    } else {
        path.display().to_string()
    }
}

fn bad_file(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::new(Code::BadInput, format!("{}: {cause}", name_of(path)))
}

fn bytes(path: &Path) -> Result<Vec<u8>, Error> {
    let content = if is_stdin(path) {
        files::read_from(io::stdin())
    } else {
        files::read(path)
    };
    content.map_err(|error| bad_file(path, error))
}

pub fn text(path: &Path) -> Result<String, Error> {
    encoding::decode(&bytes(path)?).map_err(|error| bad_file(path, error))
}

/// Each rules file with its text.
#[derive(Clone, PartialEq, Eq)]
pub struct RuleFiles(Vec<(PathBuf, String)>);

impl RuleFiles {
    pub fn read<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self, Error> {
        let files = paths
            .into_iter()
            .map(|path| Ok((path.clone(), text(path)?)));
        files.collect::<Result<_, _>>().map(Self)
    }

    pub fn and(&self, more: Self) -> Self {
        Self([self.0.clone(), more.0].concat())
    }

    /// A pipe keeps the text that it gave.
    pub fn read_again(&self) -> Result<Self, Error> {
        let files = self.0.iter().map(|(path, old)| {
            let is_pipe = files::is_read_once(&path.to_string_lossy());
            Ok((
                path.clone(),
                if is_pipe { old.clone() } else { text(path)? },
            ))
        });
        files.collect::<Result<_, _>>().map(Self)
    }
}

/// The file that `accept` adds to counts too, if it exists, so that nothing is added twice.
pub fn policy(common: &CommonFlags, accepted: Option<&PathBuf>) -> Result<Policy, Error> {
    let files = common.rule_files();
    let accepted = accepted.filter(|path| path.exists() && !files.contains(path));
    policy_of(&RuleFiles::read(files.iter().chain(accepted))?, common)
}

pub fn policy_of(files: &RuleFiles, common: &CommonFlags) -> Result<Policy, Error> {
    let mut rules = Rules::default();
    for (path, text) in &files.0 {
        rules
            .add_file(&name_of(path), text)
            .map_err(|error| bad_file(path, error))?;
    }
    for flag in &common.ignore {
        rules
            .add_flag(flag)
            .map_err(|cause| Error::new(Code::Usage, format!("--ignore {flag}: {cause}")))?;
    }
    rules.drop_expired(Timestamp::now());
    Ok(Policy {
        rules,
        added: common.added,
        changed: common.changed,
        ..Policy::default()
    })
}

/// For a file that is written at the end of a run.
pub fn check_folder_of(path: &Path) -> Result<(), Error> {
    if files::folder_of(path).is_dir() {
        return Ok(());
    }
    Err(bad_file(path, "its folder does not exist"))
}

pub fn template(path: &Path) -> Result<Template, Error> {
    Template::parse(&text(path)?).map_err(|cause| bad_file(path, cause))
}

/// An empty input is an error unless it `may_be_empty`, since that is what a failed
/// `kustomize build` leaves in a pipe.
pub fn manifests(paths: &[PathBuf], may_be_empty: bool) -> Result<Vec<Declared>, Error> {
    let (mut objects, mut budget) = (Vec::new(), Budget::default());
    for path in paths {
        let count_before = objects.len();
        let files = if !is_stdin(path) && path.is_dir() {
            manifest_files(path)?
        } else {
            vec![path.clone()]
        };
        for file in files {
            objects.extend(
                manifest::parse_within(&text(&file)?, &mut budget)
                    .map_err(|error| bad_file(&file, error))?,
            );
        }
        if objects.len() == count_before && !may_be_empty {
            return Err(bad_file(path, "it holds no object")
                .with_hint("give --allow-empty if that is fine"));
        }
    }
    Ok(objects)
}

/// The manifests in a folder and those below it, in the order of their names. Hidden ones are
/// skipped.
fn manifest_files(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    // Symbolic links may lead to one folder in many ways.
    let mut visited = HashSet::new();
    let walk = WalkDir::new(folder)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| {
            let is_hidden =
                entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
            !is_hidden
                && (!entry.file_type().is_dir() || visited.insert(entry.path().canonicalize().ok()))
        });
    let mut files = Vec::new();
    for entry in walk {
        match entry {
            Ok(entry) if entry.file_type().is_dir() || !is_manifest(entry.path()) => {}
            Ok(entry)
                if entry
                    .path()
                    .file_stem()
                    .is_some_and(|stem| stem == "kustomization") =>
            {
                return Err(bad_file(entry.path(), "this folder is for kustomize")
                    .with_hint("pipe `kustomize build` into --manifest -"));
            }
            Ok(entry) => files.push(entry.into_path()),
            Err(error) => {
                let path = error.path().unwrap_or(folder);
                // A link that loops, or that leads nowhere, matters only if it would be read.
                let is_hidden = path
                    .file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
                if let Some(cause) = error.io_error()
                    && !is_hidden
                    && (path.is_dir() || is_manifest(path))
                {
                    return Err(bad_file(path, cause));
                }
            }
        }
    }
    Ok(files)
}

fn is_manifest(path: &Path) -> bool {
    path.extension().is_some_and(|ending| {
        MANIFEST_ENDINGS
            .iter()
            .any(|known| ending.eq_ignore_ascii_case(known))
    })
}

/// What was read from pipes, for Helm to read again.
#[derive(Default)]
pub struct PipedInputs {
    folder: Option<TempDir>,
    contents: Vec<(PathBuf, Vec<u8>)>,
}

impl PipedInputs {
    /// Returns the path that the copy will have.
    pub fn keep(&mut self, source: &str) -> Result<String, Error> {
        let content = bytes(Path::new(source))?;
        let folder = match &mut self.folder {
            Some(folder) => folder,
            none => none.insert(files::private_folder().map_err(|error| cannot_copy(&error))?),
        };
        let path = folder.path().join(self.contents.len().to_string());
        self.contents.push((path.clone(), content));
        Ok(path.display().to_string())
    }

    /// The copies are private, and go when the folder is dropped.
    pub fn write(self) -> Result<Option<TempDir>, Error> {
        for (path, content) in &self.contents {
            files::create_private(path)
                .and_then(|mut file| file.write_all(content))
                .map_err(|error| cannot_copy(&error))?;
        }
        Ok(self.folder)
    }
}

fn cannot_copy(error: &io::Error) -> Error {
    Error::new(
        Code::Configuration,
        format!(
            "cannot keep piped input in {}: {error}",
            std::env::temp_dir().display()
        ),
    )
    .with_hint("set TMPDIR")
}
