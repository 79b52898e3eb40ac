//! `kubectl cp` runs `tar cf - PATH` in a container. The image has no other program than this one,
//! so under the name `tar` it answers that one call, by which backups get out of the pod.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use crate::model::{Code, Error};

pub fn tar(arguments: &[OsString]) -> Result<(), Error> {
    let path = match arguments {
        [mode, file, path] if mode == "cf" && file == "-" => Path::new(path),
        _ => {
            let message = "this tar only serves `kubectl cp` out of the pod, with `tar cf - PATH`";
            return Err(Error::new(Code::Usage, message));
        }
    };
    let pack = || {
        let mut archive = tar::Builder::new(io::stdout().lock());
        archive.follow_symlinks(false);
        let name = path.strip_prefix("/").unwrap_or(path);
        if path.is_dir() {
            archive.append_dir_all(name, path)?;
        } else {
            archive.append_path_with_name(path, name)?;
        }
        io::Write::flush(&mut archive.into_inner()?)
    };
    pack().map_err(|cause| Error::new(Code::BadInput, format!("{}: {cause}", path.display())))
}
