//! Local files: reading within a limit, and writing whole or in private.

use std::fs::{File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{Access, access};
use tempfile::{NamedTempFile, TempDir};

use crate::manifest::MAX_BYTES;

/// Every file that the user names is read through this, so that `/dev/zero` cannot fill memory.
pub fn read(path: impl AsRef<Path>) -> io::Result<Vec<u8>> {
    read_from(File::open(path)?)
}

pub fn read_from(source: impl Read) -> io::Result<Vec<u8>> {
    let (mut limited, mut content) = (source.take(MAX_BYTES as u64), Vec::new());
    limited.read_to_end(&mut content)?;
    if limited.into_inner().read(&mut [0])? > 0 {
        return Err(io::Error::other(format!(
            "it is larger than {} MiB",
            MAX_BYTES >> 20
        )));
    }
    Ok(content)
}

/// Whether a second reader, or a child process, would not find the same content there.
pub fn is_read_once(path: &str) -> bool {
    path == "-"
        || path.starts_with("/dev/")
        || path.starts_with("/proc/self/")
        || Path::new(path)
            .metadata()
            .is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Creates or empties a file. A new one can be read only by its owner.
pub fn create_private(path: &Path) -> io::Result<File> {
    File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path)
}

/// Gives a file new content, all at once or not at all. It keeps its permissions, and a symbolic
/// link to it stays one.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    check_writable(&path)?;
    let old = path.metadata().ok();
    let file = written_beside(&path, content, 0o666)?;
    if let Some(old) = old {
        // Only root may give a file away.
        let _ = fchown(file.as_file(), Some(old.uid()), Some(old.gid()));
        file.as_file().set_permissions(old.permissions())?;
    }
    Ok(file.persist(path).map(drop)?)
}

/// Fails if the file could be neither replaced nor created.
pub fn check_writable(path: &Path) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    if path
        .metadata()
        .is_ok_and(|old| !old.is_file() || old.permissions().readonly())
    {
        return Err(io::Error::other("it is read-only, or no regular file"));
    }
    Ok(access(folder_of(&path), Access::WRITE_OK)?)
}

/// Creates a file with all its content, and fails if there is one already.
pub fn create_new(path: &Path, content: &[u8], is_private: bool) -> io::Result<()> {
    let file = written_beside(path, content, if is_private { 0o600 } else { 0o666 })?;
    Ok(file.persist_noclobber(path).map(drop)?)
}

/// A temporary file in the folder of `path`. The umask applies to its `mode`.
fn written_beside(path: &Path, content: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let folder = folder_of(path);
    // The error of `tempfile` would name the temporary file.
    folder.metadata()?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(folder)?;
    file.write_all(content)?;
    file.as_file().sync_all()?;
    Ok(file)
}

/// Keeps other runs from rewriting the file until the lock is dropped. It is on the folder, since
/// the file itself is replaced.
pub fn lock_for_rewrite(path: &Path) -> io::Result<File> {
    let folder = File::open(folder_of(
        &path.canonicalize().unwrap_or_else(|_| path.to_owned()),
    ))?;
    // Some network file systems have no locks.
    let _ = folder.lock();
    Ok(folder)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// A folder that only the user can enter, and that is removed when it is dropped.
pub fn private_folder() -> io::Result<TempDir> {
    private_folder_in(&std::env::temp_dir())
}

pub fn private_folder_in(parent: &Path) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix("helm-drift-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
}
