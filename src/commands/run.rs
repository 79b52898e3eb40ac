//! From the arguments to the command that they name, and its exit code.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use clap::{CommandFactory, ValueEnum};

use super::definition::{Cli, Command, parse};
use super::runner::Runner;
use super::{generate, helmfile, short_help, split, usage};
use crate::cli::{GlobalFlags, SessionSettings, environment, input};
use crate::model::{Code, Error};
use crate::report::{Report, Subcommand};
use crate::ui::{Caller, Output};
use crate::{check, upgrade};

/// A shell waits for its completions.
const COMPLETION_TIME_LIMIT: Duration = Duration::from_secs(3);

/// Runs the program with these arguments, which do not include its name.
pub fn run(arguments: &[OsString], caller: Option<Box<dyn Caller>>) -> u8 {
    let words: Vec<_> = arguments
        .iter()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    let usage_error = |error: Error| {
        Output {
            format: split::format(&words),
            ..Output::default()
        }
        .report(&Report::new(Subcommand::Check, false, error.into()))
    };
    if let Some(position) = arguments.iter().position(|word| word.to_str().is_none()) {
        return usage_error(Error::new(
            Code::Usage,
            format!("argument {} is not UTF-8", position + 1),
        ));
    }
    let mut definition = Cli::command();
    let split::Split { ours, helms } = split::split(&definition, &words);
    let command = ours.first().cloned().unwrap_or_default();
    if ours.iter().any(|word| word == "-h") {
        definition = short_help::shortened(definition);
    }
    match parse(definition, ours.clone()) {
        Ok(cli) => {
            let of_helm = || ValueEnum::from_str(&environment::variable("HELM_COLOR")?, true).ok();
            let runner = Runner {
                global: cli.global.with_environment(),
                helm_flags: helms,
                words: ours,
                output: Output {
                    color: cli.color.or_else(of_helm).unwrap_or_default(),
                    caller,
                    ..Output::default()
                },
            };
            dispatch(cli.command, runner)
        }
        Err(error) if error.use_stderr() => {
            let error = Error::new(Code::Usage, usage::explain(&error, &words, &helms));
            usage_error(error.with_hint(format_args!("see `helm-drift {command} --help`")))
        }
        Err(help) => help.print().map_or_else(
            |error| u8::from(error.kind() != std::io::ErrorKind::BrokenPipe),
            |()| 0,
        ),
    }
}

fn dispatch(command: Command, runner: Runner) -> u8 {
    match command {
        Command::Check(args) => args.run(runner),
        Command::Fix(args) => args.run(runner),
        Command::Upgrade(args) => args.run(runner),
        Command::Diff(args) => match &args.helmfile {
            Some(file) => helmfile::run(&args, file, runner),
            None => args.run(runner),
        },
        Command::Watch(args) => args.run(runner),
        Command::Accept(args) => args.run(runner),
        Command::Hold(args) => args.run(runner),
        Command::Unaccept(args) => args.run(runner),
        Command::Unhold(args) => args.run(runner),
        Command::Adopt(args) => args.run(runner),
        Command::History(args) => args.run(runner),
        Command::Compare(args) => args.run(runner),
        Command::Completion { shell } => {
            let script = generate::completion(&Cli::command(), shell);
            runner.output.text(Ok(script))
        }
        Command::Generate { file } => runner
            .output
            .text(Ok(generate::file(&Cli::command(), file))),
        Command::Releases => runner.output.text(release_names(&runner.global)),
        Command::PostRender { instructions } => runner.output.text(post_render(&instructions)),
    }
}

fn post_render(instructions: &Path) -> Result<String, Error> {
    upgrade::post_render(instructions, &input::text(Path::new("-"))?)
}

fn release_names(global: &GlobalFlags) -> Result<String, Error> {
    let mut settings = SessionSettings {
        connection: global.connection(),
        driver: environment::driver()?,
        time_limit: COMPLETION_TIME_LIMIT,
        ..SessionSettings::default()
    };
    let names = settings.in_session(async |session| check::release_names(session).await)??;
    Ok(names.into_iter().map(|name| name + "\n").collect())
}
