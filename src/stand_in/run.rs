//! Runs a command line that was written for Helm, and ends as Helm or helm-diff would.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use clap::CommandFactory;
use serde_json::Value;

use super::caller::Caller;
use super::translate::{Call, Printed, translate};
use crate::cli::environment::variable;
use crate::cli::helmfile_calls::{self, SOCKET_VARIABLE};
use crate::cli::real_helm::{self, RealHelm};
use crate::commands::{self, Cli};
use crate::manifest::emit;
use crate::model::{Code, Error};
use crate::ui::Output;

/// Returns the exit code.
pub fn run(arguments: &[OsString]) -> u8 {
    let words: Option<Vec<_>> = arguments
        .iter()
        .map(|word| word.to_str().map(str::to_owned))
        .collect();
    // A call that this program made itself goes on to Helm, whatever it is.
    let call = match words {
        Some(words) if real_helm::called().is_empty() => {
            translate(&Cli::command(), &words, variable)
        }
        _ => Call::Helm,
    };
    let ours = |words: &[String], caller: Caller| {
        commands::run(
            &words.iter().map(OsString::from).collect::<Vec<_>>(),
            Some(Box::new(caller)),
        )
    };
    match call {
        Call::Helm => become_helm(|helm| helm.args(arguments)),
        Call::Refused(flag) => {
            let error = Error::new(Code::Usage, format!("helm-diff's {flag} is not supported"));
            Output::default().text(Err(error.with_hint(
                "--hide ADDRESS leaves a field out, --suppress KIND hides the values of a kind, and a rule accepts a hand edit",
            )))
        }
        Call::UnknownFormat => Output::default().text(Err(Error::new(
            Code::Usage,
            "--output takes table, json or yaml",
        ))),
        Call::Diff {
            words,
            has_detailed_exit_code,
        } => match variable(SOCKET_VARIABLE) {
            Some(socket) => {
                let sent = helmfile_calls::send(&socket, words).map(|()| String::new());
                Output::default().text(sent.map_err(|cause| {
                    Error::new(
                        Code::Configuration,
                        format!("cannot reach `helm-drift diff --helmfile`: {cause}"),
                    )
                }))
            }
            None => match ours(&words, Caller::ExpectsHelmDiff) {
                2 if !has_detailed_exit_code => 0,
                code => code,
            },
        },
        Call::Upgrade { words, then } => {
            let wants_release = then.is_some();
            match (ours(&words, Caller::ExpectsHelm { wants_release }), then) {
                (0, Some(form)) => print_release(&words, form),
                (code, _) => code,
            }
        }
    }
}

/// Has Helm read the stored release, which is there even if nothing was upgraded.
fn print_release(words: &[String], form: Printed) -> u8 {
    let ours = commands::split(&Cli::command(), words).ours;
    let Ok(Cli {
        command: commands::Command::Upgrade(upgrade),
        global,
        ..
    }) = commands::parse(Cli::command(), ours)
    else {
        return 1;
    };
    let variables = global.with_environment().as_helm_variables();
    let release = &upgrade.chart.release;
    if form == Printed::Table {
        return become_helm(|helm| helm.args(["status", release]).envs(variables));
    }
    let RealHelm { program, variable } = RealHelm::find();
    let mut helm = Command::new(program);
    helm.args(["status", release, "--output=json"])
        .envs(variables)
        .envs([variable]);
    let printed = helm.stderr(Stdio::inherit()).output().ok();
    let status = printed.and_then(|output| serde_json::from_slice::<Value>(&output.stdout).ok());
    let Some(mut status) = status else {
        let message = "the release is deployed, but `helm status` cannot print it";
        return Output::default().text(Err(Error::new(Code::HelmFailed, message)));
    };
    // Unlike its `upgrade`, Helm 4's `status` adds the live objects, Secrets included.
    if let Some(info) = status.get_mut("info").and_then(Value::as_object_mut) {
        info.remove("resources");
    }
    Output::default().text(Ok(match form {
        Printed::Yaml => emit::render(&status),
        _ => format!("{status}\n"),
    }))
}

/// Returns only if Helm cannot be run.
fn become_helm(prepare: impl FnOnce(&mut Command) -> &mut Command) -> u8 {
    let RealHelm {
        program,
        variable: (name, value),
    } = RealHelm::find();
    let cause = if real_helm::is_looping() {
        "it leads back to helm-drift".to_owned()
    } else {
        prepare(Command::new(&program).env(name, value))
            .exec()
            .to_string()
    };
    let error = Error::new(Code::HelmFailed, format!("cannot run {program}: {cause}"));
    Output::default().text(Err(
        error.with_hint("install Helm 3.13 or later, or set HELM_BIN to it")
    ))
}
