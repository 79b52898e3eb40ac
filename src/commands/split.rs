//! Sorts the arguments before they are parsed: finds or supplies the command, and sets Helm's
//! flags aside.

use clap::ValueEnum;

use crate::cli::arguments::{self, Argument, tokenise};
use crate::helm::{self, HelmFlags};
use crate::report::Format;

/// The commands that pass the flags which they do not know on to Helm.
pub const WITH_HELM_FLAGS: &[&str] = &["adopt", "diff", "upgrade"];

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// Without the program's name, and with the command first.
    pub ours: Vec<String>,
    pub helms: HelmFlags,
}

/// Takes the definition of the command line, which says which flags have a value.
pub fn split(definition: &clap::Command, words: &[String]) -> Split {
    let mut arguments = tokenise(words, |name| takes_value(definition, name));
    let is_about_the_program =
        |argument: &Argument| argument.is_one_of(&["-h", "--help", "-V", "--version"]);
    let command = match arguments.iter().find_map(Argument::positional) {
        Some(word) if word == "help" || definition.find_subcommand(word).is_some() => {
            arguments::take_positional(&mut arguments, 0)
        }
        None if arguments.iter().any(is_about_the_program) => None,
        _ => Some("check".to_owned()),
    };
    let rest: Vec<_> = arguments::words(arguments).collect();
    match command
        .as_ref()
        .and_then(|name| definition.find_subcommand(name))
    {
        Some(command) if WITH_HELM_FLAGS.contains(&command.get_name()) => {
            set_helms_aside(definition, command, &rest)
        }
        _ => Split {
            ours: command.into_iter().chain(rest).collect(),
            ..Split::default()
        },
    }
}

/// Whether a flag of this name, ours or Helm's, takes the next word as its value.
pub fn takes_value(definition: &clap::Command, name: &str) -> bool {
    let of_commands = definition
        .get_subcommands()
        .flat_map(clap::Command::get_arguments);
    let mut flags = definition.get_arguments().chain(of_commands);
    flags.any(|flag| is_named(flag, name) && needs_value(flag))
        || helm::takes_value(helm_name(name))
}

/// Whether `diff` has a flag of this name.
pub fn is_flag_of_diff(definition: &clap::Command, name: &str) -> bool {
    let own = definition
        .find_subcommand("diff")
        .into_iter()
        .flat_map(clap::Command::get_arguments);
    definition
        .get_arguments()
        .chain(own)
        .any(|flag| is_named(flag, name))
}

/// The format that the arguments ask for, for an error in the rest of them.
pub fn format(words: &[String]) -> Format {
    const OUTPUT: &[&str] = &["-o", "--output"];
    tokenise(words, |name| OUTPUT.contains(&name))
        .into_iter()
        .filter(|argument| argument.is_one_of(OUTPUT))
        .filter_map(|argument| Format::from_str(&argument.value?, true).ok())
        .next_back()
        .unwrap_or_default()
}

fn is_named(flag: &clap::Arg, name: &str) -> bool {
    match name.strip_prefix("--") {
        Some(long) => {
            flag.get_long() == Some(long)
                || flag
                    .get_all_aliases()
                    .is_some_and(|aliases| aliases.contains(&long))
        }
        None => flag
            .get_short()
            .is_some_and(|short| name == format!("-{short}")),
    }
}

fn needs_value(flag: &clap::Arg) -> bool {
    flag.get_action().takes_values() && !flag.is_require_equals_set()
}

fn helm_name(name: &str) -> &str {
    let short = name
        .strip_prefix('-')
        .and_then(|letter| letter.parse().ok());
    short.and_then(helm::long_name).unwrap_or(name)
}

fn set_helms_aside(program: &clap::Command, command: &clap::Command, words: &[String]) -> Split {
    let our_flag = |name: &str| {
        let mut flags = program.get_arguments().chain(command.get_arguments());
        flags.find(|flag| is_named(flag, name))
    };
    let takes_value =
        |name: &str| our_flag(name).map_or_else(|| helm::takes_value(helm_name(name)), needs_value);
    let mut split = Split {
        ours: vec![command.get_name().to_owned()],
        helms: HelmFlags::default(),
    };
    let mut arguments = tokenise(words, takes_value);
    if arguments
        .iter()
        .any(|argument| argument.is_one_of(&["--helmfile"]))
        && let Some(end) = arguments
            .iter()
            .position(|argument| argument.positional() == Some("--"))
    {
        let helmfiles = arguments::words(arguments.split_off(end)).skip(1);
        split
            .ours
            .extend(helmfiles.map(|word| format!("--helmfile-flag={word}")));
    }
    for argument in arguments {
        let is_helms = |name: &str| {
            // Helm would take the next flag that is added for the value. To us it is a usage error.
            let lacks_value = argument.value.is_none() && takes_value(name);
            our_flag(name).is_none() && !argument.is_one_of(&["-h", "--help"]) && !lacks_value
        };
        match &argument.name {
            Some(name) if is_helms(name) => split.helms.push(helm_name(name), argument.value),
            _ => split.ours.extend(argument.words),
        }
    }
    split
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Cli;

    fn sorted(line: &str) -> (String, String) {
        let Split { ours, helms } = split(
            &Cli::command(),
            &line
                .split_whitespace()
                .map(str::to_owned)
                .collect::<Vec<_>>(),
        );
        (
            ours.join(" "),
            helms
                .iter()
                .map(crate::helm::Flag::argument)
                .collect::<Vec<_>>()
                .join(" "),
        )
    }

    #[test]
    fn the_command_is_found_among_flags_or_supplied() {
        assert_eq!(sorted("").0, "check");
        assert_eq!(sorted("-n fix web").0, "check -n fix web");
        assert_eq!(
            sorted("-n shop --debug fix web").0,
            "fix -n shop --debug web"
        );
        assert_eq!(sorted("-- fix").0, "check -- fix");
        assert_eq!(sorted("--version").0, "--version");
    }

    #[test]
    fn helms_flags_are_set_aside_with_their_values() {
        let (ours, helms) = sorted(
            "upgrade -if a.yaml web --description --dry-run -nshop ./c -l=a=b --wait --timeout 1m --dry-run -o json -f-",
        );
        assert_eq!(ours, "upgrade web -nshop ./c --dry-run -o json");
        assert_eq!(
            helms,
            "--values=a.yaml --description=--dry-run --labels=a=b --wait --timeout=1m --values=-"
        );
    }

    #[test]
    fn a_flag_that_lacks_its_value_never_reaches_helm() {
        assert_eq!(
            sorted("upgrade web ./c --description"),
            ("upgrade web ./c --description".into(), String::new())
        );
    }
}
