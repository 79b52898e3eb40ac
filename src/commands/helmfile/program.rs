//! Runs the real Helmfile, with the stand-in as its Helm.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::process::Command;

use crate::cli::arguments::{self, Argument, tokenise};
use crate::cli::helmfile_calls::SOCKET_VARIABLE;
use crate::client::{ApiError, Cancellation};
use crate::files;
use crate::model::{Code, Error};

/// A socket's whole path has about a hundred bytes at most.
const MAX_TEMP_FOLDER_LENGTH: usize = 70;
const STAND_IN: &str = "helm-drift-helm";
const SOCKET: &str = "calls";
const SELECTOR: &[&str] = &["-l", "--selector"];
/// With a selector, these would bring back releases that have had their turn.
const NEEDS: &[&str] = &["--include-needs", "--include-transitive-needs"];
/// These would keep a release from its preview, or an uninstall out of the log.
const SILENCING: &[&str] = &[
    "--color",
    "--log-level",
    "-q",
    "--quiet",
    "--skip-diff-on-install",
];
/// The flags with a value that decide which releases there are. `helmfile list` refuses those of `diff`.
const FOR_LIST: &[&str] = &[
    "-e",
    "--environment",
    "-f",
    "--file",
    "--kube-context",
    "--kubeconfig",
    "-l",
    "--selector",
    "-n",
    "--namespace",
    "--state-values-file",
    "--state-values-set",
    "--state-values-set-string",
];

pub struct Helmfile {
    /// Holds the socket, and this program under the stand-in's name.
    folder: TempDir,
    /// Where it is started, whichever folder this process is in by then.
    pub working_folder: PathBuf,
    pub flags: Vec<String>,
    pub environment: Vec<(&'static str, String)>,
    cancellation: Cancellation,
}

/// A release as `helmfile list` gives it.
#[derive(Deserialize)]
pub struct ListedRelease {
    pub name: String,
    /// Empty if the file names none.
    pub namespace: String,
    enabled: bool,
    pub installed: bool,
}

impl Helmfile {
    pub fn new(file: &Path, cancellation: Cancellation) -> io::Result<(Self, UnixListener)> {
        let folder = if std::env::temp_dir().as_os_str().len() > MAX_TEMP_FOLDER_LENGTH {
            files::private_folder_in(Path::new("/tmp"))?
        } else {
            files::private_folder()?
        };
        std::os::unix::fs::symlink(std::env::current_exe()?, folder.path().join(STAND_IN))?;
        let calls = UnixListener::bind(folder.path().join(SOCKET))?;
        let helmfile = Self {
            folder,
            working_folder: std::env::current_dir()?,
            flags: vec![format!("--file={}", file.display())],
            environment: Vec::new(),
            cancellation,
        };
        Ok((helmfile, calls))
    }

    /// Has it call the stand-in for each release, or for the one. Returns the names of the releases
    /// that it would uninstall.
    pub async fn diff(&self, only: Option<&ListedRelease>) -> Result<Vec<String>, Error> {
        let mut flags = self.flags_where(|argument| !argument.is_one_of(SILENCING));
        if let Some(ListedRelease {
            name, namespace, ..
        }) = only
        {
            let left_out = [SILENCING, SELECTOR, NEEDS].concat();
            flags = self.flags_where(|argument| !argument.is_one_of(&left_out));
            flags.push(match namespace.as_str() {
                "" => format!("--selector=name={name}"),
                _ => format!("--selector=name={name},namespace={namespace}"),
            });
        }
        // The stand-in never says that something differs, so 2 means an uninstall.
        flags.extend(["--detailed-exitcode", "--no-color"].map(str::to_owned));
        let output = self.run("diff", &flags).await?;
        let log = String::from_utf8_lossy(&output.stderr);
        match output.status.code() {
            Some(0) => Ok(Vec::new()),
            Some(2) if !uninstalled_in(&log).is_empty() => Ok(uninstalled_in(&log)),
            Some(2) => Err(failure(
                "it would uninstall a release, and does not say which",
            )),
            _ => Err(failure(error_in(&log))),
        }
    }

    /// The releases that the user's flags select. Empty if Helmfile cannot tell.
    pub async fn list(&self) -> Vec<ListedRelease> {
        let mut flags = self.flags_where(|argument| argument.is_one_of(FOR_LIST));
        flags.extend(["--output=json", "--skip-charts"].map(str::to_owned));
        let json = self.run("list", &flags).await.map(|output| output.stdout);
        let mut releases: Vec<ListedRelease> =
            serde_json::from_slice(&json.unwrap_or_default()).unwrap_or_default();
        releases.retain(|release| release.enabled);
        releases
    }

    fn flags_where(&self, is_kept: impl Fn(&Argument) -> bool) -> Vec<String> {
        let takes_value = |name: &str| FOR_LIST.contains(&name) || name == "--log-level";
        let mut all = tokenise(&self.flags, takes_value);
        all.retain(is_kept);
        arguments::words(all).collect()
    }

    async fn run(&self, command: &str, flags: &[String]) -> Result<Output, Error> {
        if let Some(reason) = self.cancellation.reason() {
            return Err(ApiError::Cancelled(reason).into());
        }
        let child = Command::new("helmfile")
            .arg(command)
            .args(flags)
            .arg("--helm-binary")
            .arg(self.folder.path().join(STAND_IN))
            .current_dir(&self.working_folder)
            .envs(self.environment.iter().cloned())
            .env(SOCKET_VARIABLE, self.folder.path().join(SOCKET))
            .env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|cause| failure(cause).with_hint("put `helmfile` on PATH"))?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        tokio::select! {
            output = child.wait_with_output() => output.map_err(failure),
            reason = self.cancellation.cancelled() => {
                // Asked to end, it deletes its values files.
                let _ = pid.map(|pid| kill_process(pid, Signal::TERM));
                Err(ApiError::Cancelled(reason).into())
            }
        }
    }
}

pub fn failure(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::HelmFailed, format!("Helmfile failed: {cause}"))
}

/// From lines such as `  web (./chart) DELETED`.
fn uninstalled_in(log: &str) -> Vec<String> {
    let lines = log.lines().filter(|line| line.ends_with(") DELETED"));
    let names = lines.filter_map(|line| line.split_whitespace().next());
    names.map(str::to_owned).collect()
}

/// Helmfile's own words and Helm's, without the dump of a command's arguments, which may be secret.
fn error_in(log: &str) -> String {
    let lines = || log.lines().map(str::trim).filter(|line| !line.is_empty());
    let headline = lines().find(|line| line.starts_with("in "));
    let headline = headline
        .or_else(|| lines().next_back())
        .unwrap_or("it gave no reason");
    match lines().find(|line| line.starts_with("Error: ") || line.starts_with("error: ")) {
        Some(cause) if cause != headline => format!("{headline} {cause}"),
        _ => headline.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_arguments_of_a_failed_command_are_left_out() {
        let log = "Adding repo a\nin ./helmfile.yaml: command \"helm\" exited:\n\nARGS:\n  4: password=private\n\nSTDERR:\n  Error: no such host\n";
        assert_eq!(
            error_in(log),
            "in ./helmfile.yaml: command \"helm\" exited: Error: no such host"
        );
    }
}
