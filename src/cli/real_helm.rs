//! Finds the Helm to run, which must not be this program under one of Helm's names.

use std::env;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::environment::variable;

/// The programs that were run as Helm on the way to this process. One of them may have been a
/// script that leads back here, which nothing else would tell. The list begins with the plugin
/// from which the last was run, if any.
const CALLED: &str = "HELM_DRIFT_CALLED";
/// Helm's plugins may call Helm again, but not this deep.
const MAX_CALLS: usize = 8;

pub struct RealHelm {
    pub program: String,
    /// For its environment.
    pub variable: (&'static str, String),
}

/// The programs in [`CALLED`].
pub fn called() -> Vec<PathBuf> {
    variable(CALLED)
        .iter()
        .flat_map(env::split_paths)
        .skip(1)
        .collect()
}

fn plugin() -> PathBuf {
    variable("HELM_PLUGIN_NAME")
        .unwrap_or_else(|| "-".to_owned())
        .into()
}

/// Whether the program that was run last has started a plugin since, and so is a real Helm.
fn is_in_new_plugin() -> bool {
    variable(CALLED).is_some_and(|list| env::split_paths(&list).next() != Some(plugin()))
}

/// Whether every Helm that can be found leads back to this program.
pub fn is_looping() -> bool {
    called().len() >= MAX_CALLS
}

impl RealHelm {
    /// The one that `HELM_BIN` names, or else the first on the `PATH`.
    pub fn find() -> Self {
        let name = variable("HELM_BIN").unwrap_or_else(|| "helm".to_owned());
        let (mut called, named) = (called(), executables(&name));
        // A `HELM_BIN` that names nothing is an error, and no reason to take another Helm.
        let others = if named.is_empty() {
            Vec::new()
        } else {
            executables("helm")
        };
        let candidates = named
            .into_iter()
            .chain(others)
            .filter(|path| !is_this_program(path));
        let chosen = match called.last() {
            Some(last) if is_in_new_plugin() => Some(last.clone()),
            _ => choose(candidates, &called),
        };
        let program = chosen
            .as_ref()
            .map_or(name, |path| path.display().to_string());
        called.push(PathBuf::from(&program));
        let list = env::join_paths(std::iter::once(plugin()).chain(called)).unwrap_or_default();
        Self {
            program,
            variable: (CALLED, list.to_string_lossy().into_owned()),
        }
    }
}

/// The first that was not called yet. If all were, a plugin of the last one is calling.
fn choose(candidates: impl Iterator<Item = PathBuf>, called: &[PathBuf]) -> Option<PathBuf> {
    let candidates: Vec<_> = candidates.collect();
    let new = candidates.iter().find(|path| !called.contains(path));
    new.or(called.last()).cloned()
}

fn executables(name: &str) -> Vec<PathBuf> {
    let paths = if name.contains('/') {
        vec![PathBuf::from(name)]
    } else {
        let path = env::var_os("PATH").unwrap_or_default();
        env::split_paths(&path)
            .map(|folder| folder.join(name))
            .collect()
    };
    let is_executable = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    paths.into_iter().filter(is_executable).collect()
}

fn is_this_program(path: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|file| (file.dev(), file.ino()));
    env::current_exe().is_ok_and(|own| identity(&own) == identity(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_that_led_back_here_is_passed_over() {
        let paths = |names: &[&str]| names.iter().map(PathBuf::from).collect::<Vec<_>>();
        for (called, expected) in [
            (&[][..], "script"),
            (&["script"], "real"),
            (&["script", "real"], "real"),
        ] {
            let chosen = choose(paths(&["script", "real"]).into_iter(), &paths(called));
            assert_eq!(chosen, Some(expected.into()));
        }
    }
}
