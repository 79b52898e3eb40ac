//! Reads the files that Helm loads of a chart, to tell whether it is the one that was installed.
//! <https://github.com/helm/helm/blob/v4.2.0/pkg/chart/v2/loader/load.go>

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use super::helmignore::HelmIgnore;
use super::template_scan::TemplateScan;
use crate::files;
use crate::manifest::MAX_BYTES;

/// Of archives within archives.
const MAX_DEPTH: usize = 30;
/// At the top of a chart or a subchart, these hold the time at which dependencies were fetched.
const LOCK_FILES: &[&[u8]] = &[b"Chart.lock", b"requirements.lock"];

#[derive(Clone, Debug, Default)]
pub struct ChartFiles {
    /// The hash of each file, by its path in the chart.
    pub hashes: BTreeMap<Vec<u8>, [u8; 32]>,
    pub scan: TemplateScan,
    total_bytes: usize,
}

/// What a file is to Helm, by its path.
#[derive(Debug, PartialEq, Eq)]
enum FileRole {
    Template,
    SubchartArchive,
    Other,
    Unused,
}

fn role_of(path: &[u8]) -> FileRole {
    let segments: Vec<_> = path.split(|byte| *byte == b'/').collect();
    let mut in_chart = segments.as_slice();
    loop {
        in_chart = match in_chart {
            [b"charts", [b'_' | b'.', ..], ..] => return FileRole::Unused,
            [b"charts", name] if name.ends_with(b".tgz") => return FileRole::SubchartArchive,
            [b"charts", _, in_subchart @ ..] if !in_subchart.is_empty() => in_subchart,
            [name] if LOCK_FILES.contains(name) => return FileRole::Unused,
            [b"templates", ..] => return FileRole::Template,
            _ => return FileRole::Other,
        };
    }
}

fn is_in_crds(path: &[u8]) -> bool {
    path.split(|byte| *byte == b'/').any(|name| name == b"crds")
}

impl ChartFiles {
    /// From a folder or an archive.
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut chart = Self::default();
        if path.is_dir() {
            chart.add_folder(path)?;
        } else {
            chart.add_archive(&mut File::open(path)?, b"", 0)?;
        }
        Ok(chart)
    }

    pub fn has_subcharts(&self) -> bool {
        self.hashes.keys().any(|name| name.starts_with(b"charts/"))
    }

    /// Whether it or a subchart may have a `crds/` folder.
    pub fn may_have_crds(&self) -> bool {
        self.hashes.keys().any(|path| is_in_crds(path))
    }

    pub fn may_have_subchart_crds(&self) -> bool {
        let mut paths = self.hashes.keys();
        paths.any(|path| path.starts_with(b"charts/") && is_in_crds(path))
    }

    fn add_folder(&mut self, root: &Path) -> io::Result<()> {
        let rules = files::read(root.join(".helmignore")).unwrap_or_default();
        let ignore = HelmIgnore::parse(&String::from_utf8_lossy(&rules))
            .ok_or(io::ErrorKind::InvalidData)?;
        let relative = |entry: &DirEntry| {
            entry
                .path()
                .strip_prefix(root)
                .unwrap_or(entry.path())
                .to_owned()
        };
        let is_loaded = |entry: &DirEntry| {
            !ignore.ignores(
                &relative(entry).to_string_lossy(),
                entry.file_type().is_dir(),
            )
        };
        for entry in WalkDir::new(root)
            .min_depth(1)
            .follow_links(true)
            .into_iter()
            .filter_entry(is_loaded)
        {
            let entry = entry?;
            if entry.file_type().is_file() {
                self.add_file(
                    &mut File::open(entry.path())?,
                    relative(&entry).as_os_str().as_bytes(),
                    0,
                )?;
            } else if !entry.file_type().is_dir() {
                return Err(io::ErrorKind::InvalidData.into());
            }
        }
        Ok(())
    }

    /// Its files are hashed, since an archive's own bytes differ each time that it is packed.
    fn add_archive(
        &mut self,
        packed: &mut dyn Read,
        prefix: &[u8],
        depth: usize,
    ) -> io::Result<()> {
        let unpacked = flate2::read::MultiGzDecoder::new(packed).take(2 * MAX_BYTES as u64);
        for entry in tar::Archive::new(unpacked).entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file() {
                // The first segment is the chart's name. Helm also takes a Windows separator.
                let path = entry.path_bytes().into_owned();
                let segments: Vec<_> = path
                    .split(|byte| matches!(byte, b'/' | b'\\'))
                    .skip(1)
                    .filter(|segment| !matches!(*segment, b"" | b"."))
                    .collect();
                self.add_file(&mut entry, &[prefix, &segments.join(&b'/')].concat(), depth)?;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, file: &mut dyn Read, path: &[u8], depth: usize) -> io::Result<()> {
        let role = role_of(path);
        match role {
            FileRole::Unused => return Ok(()),
            FileRole::SubchartArchive if depth < MAX_DEPTH => {
                return self.add_archive(file, &[path, b"/"].concat(), depth + 1);
            }
            _ => {}
        }
        let content = files::read_from(file)?;
        self.total_bytes += content.len();
        if self.total_bytes > MAX_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if role == FileRole::Template {
            self.scan.add_template(&content);
        } else if !path.ends_with(b".md") {
            // A manual's examples call nothing.
            self.scan.add_text(&content);
        }
        self.hashes
            .insert(path.to_owned(), Sha256::digest(content).into());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_file_is_special_only_at_the_top_of_a_chart_or_subchart() {
        for (path, expected) in [
            ("Chart.lock", FileRole::Unused),
            ("charts/a/charts/b.tgz/requirements.lock", FileRole::Unused),
            ("files/requirements.lock", FileRole::Other),
            ("charts/a/files/Chart.lock", FileRole::Other),
            ("charts/a/charts/b.tgz", FileRole::SubchartArchive),
            ("files/charts/b.tgz", FileRole::Other),
            ("charts/_old/Chart.yaml", FileRole::Unused),
            ("charts/a/templates/NOTES.txt", FileRole::Template),
            ("files/templates/a.yaml", FileRole::Other),
        ] {
            assert_eq!(role_of(path.as_bytes()), expected, "{path}");
        }
    }

    #[test]
    fn ignored_files_and_locks_are_left_out() {
        let folder = tempfile::tempdir().unwrap();
        for name in [
            "Chart.lock",
            ".git/HEAD",
            "templates/a.yaml",
            "templates/.a.swp",
            "files/a.bak",
            "docs/a",
            "files/docs/a",
        ] {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        }
        fs::write(
            folder.path().join(".helmignore"),
            b"# f\xfcr git\n.git/\n*.bak\n/docs\n",
        )
        .unwrap();
        let names: Vec<_> = ChartFiles::read(folder.path())
            .unwrap()
            .hashes
            .into_keys()
            .flat_map(String::from_utf8)
            .collect();
        assert_eq!(names, [".helmignore", "files/docs/a", "templates/a.yaml"]);
    }
}
