//! Runs the `helm` program.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::process::{Child, Command};

use super::chart::ChartFiles;
use super::declared_note;
use super::flags::{Flag, HelmFlags};
use crate::client::{CancelReason, Cancellation};
use crate::files;
use crate::model::{Code, Error};
use crate::object::secrets::{MIN_LENGTH_ANYWHERE, SecretFinder};

/// How long to go on reading after Helm has ended, in case a child of its holds the pipes open.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const ERROR_PREFIX: &str = "Error: ";

/// One `helm upgrade --install`, which can be rendered or run.
#[derive(Clone)]
pub struct Helm {
    pub program: String,
    /// Says how to connect. Unlike arguments, other users cannot read it.
    pub environment: Vec<(&'static str, String)>,
    /// `--kubeconfig`, whose path the variable `KUBECONFIG` would split at a colon.
    pub kubeconfig: Option<String>,
    pub release: String,
    pub chart: String,
    pub flags: HelmFlags,
    pub cancellation: Cancellation,
}

/// Under which conditions a chart is rendered.
#[derive(Clone, Copy)]
pub enum RenderMode<'a> {
    /// The conditions of the upgrade itself.
    Upgrade,
    /// `lookup` finds nothing.
    WithoutLookups,
    /// The templates see the time in this zone.
    InTimeZone(&'a str),
    /// As the first install, with the values in this file.
    FirstInstall(&'a Path),
    /// One of many trials of values, which need no validation.
    Trial,
}

/// Which of Helm's streams are copied to our stderr as they come, and with what masked.
#[derive(Clone, Copy, Default)]
struct Echo<'a> {
    stdout: Option<&'a SecretFinder>,
    stderr: Option<&'a SecretFinder>,
}

fn failure(message: impl Into<String>) -> Error {
    Error::new(Code::HelmFailed, message)
}

/// Whether Helm met a kind that the cluster does not serve.
pub fn is_missing_crd(error: &Error) -> bool {
    error.message.contains("no matches for kind")
}

/// Whether Helm's error says that the cluster does not serve this kind in this version.
pub fn names_missing_kind(error: &Error, kind: &str, api_version: &str) -> bool {
    error.message.contains(&format!(
        "no matches for kind \"{kind}\" in version \"{api_version}\""
    ))
}

/// Whether Helm took the flags and loaded the chart, and a template then failed as it ran.
pub fn is_template_failure(error: &Error) -> bool {
    ["execution error at", "executing \""]
        .iter()
        .any(|words| error.message.contains(words))
}

impl Helm {
    /// The JSON of the release that Helm would make.
    pub async fn render(&self, mode: RenderMode<'_>) -> Result<Vec<u8>, Error> {
        let mut command = self.upgrade_command();
        // A rendering writes nothing, so it may be given up at any point.
        command.arg("--output=json").kill_on_drop(true);
        match mode {
            RenderMode::Upgrade => command.arg("--dry-run=server"),
            RenderMode::Trial => command.args(["--dry-run=server", "--disable-openapi-validation"]),
            RenderMode::WithoutLookups => command.arg("--dry-run=client"),
            RenderMode::InTimeZone(zone) => command.arg("--dry-run=server").env("TZ", zone),
            // With its records in memory, Helm finds no earlier revision.
            RenderMode::FirstInstall(values) => command
                .args(["--dry-run=server", "--values"])
                .arg(values)
                .env("HELM_DRIVER", "memory")
                .env("HELM_MEMORY_DRIVER_DATA", "/dev/null"),
        };
        let mut stdout = Vec::new();
        self.run(&mut command, Echo::default(), &mut stdout).await?;
        // Some versions tell of a download ahead of the JSON.
        let lines = stdout.split_inclusive(|byte| *byte == b'\n');
        let start: usize = lines
            .take_while(|line| !line.starts_with(b"{"))
            .map(<[u8]>::len)
            .sum();
        Ok(stdout.split_off(start))
    }

    /// Helm's output is shown as it comes, without the `secrets`. Its stdout goes to `stdout_file`
    /// instead, if given, where `-` is our own stdout.
    pub async fn upgrade(
        &self,
        more_flags: &[String],
        stdout_file: Option<&Path>,
        secrets: &SecretFinder,
    ) -> Result<(), Error> {
        let cannot_write = |cause: io::Error| {
            failure(format!(
                "cannot write {}: {cause}",
                stdout_file.unwrap_or(Path::new("")).display()
            ))
        };
        let open = |path: &Path| match path.to_str() {
            Some("-") => io::stdout().as_fd().try_clone_to_owned().map(File::from),
            _ => files::create_private(path),
        };
        let file = stdout_file.map(open).transpose().map_err(cannot_write)?;
        let echo = Echo {
            stdout: file.is_none().then_some(secrets),
            stderr: Some(secrets),
        };
        let mut stdout = Vec::new();
        let outcome = self
            .run(self.upgrade_command().args(more_flags), echo, &mut stdout)
            .await;
        let stdout = declared_note::undo_in_output(&String::from_utf8_lossy(&stdout));
        let written = file.map_or(Ok(()), |mut file| file.write_all(stdout.as_bytes()));
        outcome.and(written.map_err(cannot_write))
    }

    /// The chart's files, downloaded if need be. `None` if they cannot be had, which Helm will
    /// explain when it renders.
    pub async fn chart_files(&self) -> Option<ChartFiles> {
        if self.uses_local_chart().await? {
            return ChartFiles::read(Path::new(self.chart.trim())).ok();
        }
        let folder = files::private_folder().ok()?;
        ChartFiles::read(Path::new(
            self.with_local_chart(folder.path()).await?.chart.trim(),
        ))
        .ok()
    }

    /// The same upgrade, with the chart downloaded into the empty `folder` if it is not local.
    pub async fn with_local_chart(&self, folder: &Path) -> Option<Self> {
        if self.uses_local_chart().await? {
            return Some(self.clone());
        }
        let mut command = self.command();
        command
            .args(["pull", &self.chart, "--destination"])
            .arg(folder);
        command.args(
            self.flags
                .iter()
                .filter(|flag| flag.is_for_download())
                .map(Flag::argument),
        );
        self.run(&mut command, Echo::default(), &mut Vec::new())
            .await
            .ok()?;
        let mut pulled = std::fs::read_dir(folder)
            .ok()?
            .flatten()
            .map(|entry| entry.path());
        let archive = pulled.find(|path| path.extension().is_none_or(|end| end != "prov"))?;
        Some(Self {
            chart: archive.display().to_string(),
            flags: self.flags.without(Flag::is_for_download),
            ..self.clone()
        })
    }

    pub async fn is_version_3(&self) -> Result<bool, Error> {
        Ok(self
            .answer(&["version", "--short"])
            .await?
            .starts_with("v3."))
    }

    /// What a short command of Helm's prints.
    pub(super) async fn answer(&self, arguments: &[impl AsRef<OsStr>]) -> Result<String, Error> {
        let mut stdout = Vec::new();
        self.run(self.command().args(arguments), Echo::default(), &mut stdout)
            .await?;
        Ok(String::from_utf8_lossy(&stdout).trim().to_owned())
    }

    /// Given both `--repo` and a name that exists as a path, Helm 3 takes the path and Helm 4 the
    /// repository.
    /// <https://github.com/helm/helm/issues/7862>
    async fn uses_local_chart(&self) -> Option<bool> {
        let exists = Path::new(self.chart.trim()).exists();
        if !exists || !self.flags.has("--repo") {
            return Some(exists);
        }
        self.is_version_3().await.ok()
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        // A credential plugin may have to ask the user.
        let stdin = if io::stdin().is_terminal() {
            Stdio::inherit()
        } else {
            Stdio::null()
        };
        command
            .envs(self.environment.iter().cloned())
            .stdin(stdin)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn upgrade_command(&self) -> Command {
        let mut command = self.command();
        command.args(["upgrade", "--install", &self.release, &self.chart]);
        command.args(self.flags.iter().map(Flag::argument));
        command.args(
            self.kubeconfig
                .iter()
                .map(|path| format!("--kubeconfig={path}")),
        );
        command
    }

    async fn run(
        &self,
        command: &mut Command,
        echo: Echo<'_>,
        stdout: &mut Vec<u8>,
    ) -> Result<(), Error> {
        if let Some(reason) = self.cancellation.reason() {
            return Err(failure(reason.to_string()));
        }
        let cannot_run = |cause| {
            failure(format!("cannot run {}: {cause}", self.program))
                .with_hint("install Helm 3.13 or later, or set HELM_BIN")
        };
        let mut child = command.spawn().map_err(cannot_run)?;
        let (stdout_pipe, stderr_pipe) = (child.stdout.take(), child.stderr.take());
        let mut stderr = Vec::new();
        let status = {
            let drained = async {
                tokio::join!(
                    drain(stdout_pipe, stdout, echo.stdout, |_| true),
                    drain(stderr_pipe, &mut stderr, echo.stderr, all_but_the_error())
                )
            };
            let exited = wait(&mut child, &self.cancellation);
            tokio::pin!(drained, exited);
            tokio::select! {
                _ = &mut drained => exited.await,
                status = &mut exited => {
                    let _ = tokio::time::timeout(DRAIN_TIMEOUT, drained).await;
                    status
                }
            }
        }
        .map_err(cannot_run)?;
        if status.success() {
            return Ok(());
        }
        let error = error_in(&String::from_utf8_lossy(&stderr))
            .unwrap_or_else(|| failure(format!("Helm ended with {status}")));
        Err(Error {
            helm_exit_code: status.code(),
            ..error
        })
    }
}

/// A signal is passed on, and Helm is waited for. Killing it would leave the release pending.
async fn wait(child: &mut Child, cancellation: &Cancellation) -> io::Result<ExitStatus> {
    let reason = tokio::select! {
        status = child.wait() => return status,
        reason = cancellation.cancelled() => reason,
    };
    if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        let _ = kill_process(
            pid,
            if reason == CancelReason::Interrupted {
                Signal::INT
            } else {
                Signal::TERM
            },
        );
    }
    child.wait().await
}

/// Collects a stream in `all`, and echoes the lines that `is_shown` picks. It goes on reading when
/// our own stderr is closed, so that Helm never meets a broken pipe.
async fn drain(
    pipe: Option<impl AsyncRead + Unpin>,
    all: &mut Vec<u8>,
    echo_without: Option<&SecretFinder>,
    mut is_shown: impl FnMut(&str) -> bool,
) {
    let Some(pipe) = pipe else { return };
    let mut lines = BufReader::with_capacity(1 << 16, pipe);
    while let Ok(count @ 1..) = lines.read_until(b'\n', all).await {
        let Some(secrets) = echo_without else {
            continue;
        };
        let line = String::from_utf8_lossy(&all[all.len() - count..]);
        if is_shown(&line) {
            let _ = io::stderr().write_all(secrets.scrub(&line, MIN_LENGTH_ANYWHERE).as_bytes());
        }
    }
}

/// Picks the lines of Helm's stderr that are neither its closing error nor a log of it. The error
/// may quote values that this very run generated, so it is left to the report, which knows them.
fn all_but_the_error() -> impl FnMut(&str) -> bool {
    let mut has_begun = false;
    move |line| {
        has_begun |= line.starts_with(ERROR_PREFIX);
        let logs_error =
            line.contains("failed") && (line.contains(" error=") || line.contains("[debug]"));
        !has_begun && !logs_error
    }
}

/// Helm's error, without the warnings and the log around it.
fn error_in(stderr: &str) -> Option<Error> {
    let lines: Vec<_> = stderr
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let start = lines
        .iter()
        .position(|line| line.starts_with(ERROR_PREFIX))
        .unwrap_or(lines.len().checked_sub(1)?);
    let error_lines: Vec<_> = lines[start..]
        .iter()
        .copied()
        .take_while(|line| !line.contains("[debug]"))
        .collect();
    let message = error_lines
        .join("\n")
        .trim_start_matches(ERROR_PREFIX)
        .to_owned();
    if message.contains("unknown flag: --labels")
        || message.contains(r#"invalid argument "server""#)
    {
        return Some(failure(message).with_hint("Helm 3.13 or later is needed"));
    }
    (!message.is_empty()).then(|| failure(message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_is_told_from_the_log() {
        let stderr =
            "WARNING: insecure\nError: UPGRADE FAILED: a\n\n  b\nhelm.go:92: [debug] stack\n";
        assert_eq!(error_in(stderr).unwrap().message, "UPGRADE FAILED: a\n  b");
        assert_eq!(error_in("\n"), None);
    }
}
