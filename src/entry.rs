//! Tells by the program's name whether it is itself, or stands in for another.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use crate::cli::copy_out;
use crate::helm::POST_RENDER_COMMAND;
use crate::ui::Output;
use crate::{commands, stand_in};

/// What the script `helm-drift-helm` puts first, since a script cannot choose a program's name.
const AS_HELM: &str = "__as-helm";

/// Runs the program with these arguments, of which the first is its name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let mut arguments = arguments.into_iter();
    let (program, arguments) = (
        arguments.next().unwrap_or_default(),
        arguments.collect::<Vec<_>>(),
    );
    let name = Path::new(&program).file_name().unwrap_or_default();
    if name == "tar" {
        let outcome = copy_out::tar(&arguments).map(|()| String::new());
        return Output::default().text(outcome).into();
    }
    let is_post_renderer = arguments
        .first()
        .is_some_and(|word| word == POST_RENDER_COMMAND);
    if let Some((first, rest)) = arguments.split_first()
        && first == AS_HELM
    {
        return stand_in::run(rest).into();
    }
    ExitCode::from(
        if stand_in::NAMES.iter().any(|known| name == *known) && !is_post_renderer {
            stand_in::run(&arguments)
        } else {
            commands::run(&arguments, None)
        },
    )
}
