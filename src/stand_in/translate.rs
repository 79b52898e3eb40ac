//! Translates the command lines of Helm and of helm-diff to ours. No I/O.
//!
//! <https://github.com/helmfile/helmfile/blob/v1.5.2/pkg/helmexec/exec.go>
//! <https://github.com/databus23/helm-diff/blob/master/cmd/upgrade.go>

use crate::cli::arguments::{self, Argument, take_positional, tokenise};
use crate::commands::takes_value;

/// helm-diff's switches for what a preview does anyway, or has no need of.
const NEEDLESS_SWITCHES: &[&str] = &[
    "--dry-run",
    "--include-crds",
    "--include-tests",
    "--normalize-manifests",
    "--strip-trailing-cr",
    "--suppress-secrets",
    "--three-way-merge",
    "-q",
];
/// The same with a value. The cluster itself is asked for its version and its APIs.
const NEEDLESS_FLAGS: &[&str] = &[
    "--api-versions",
    "--context",
    "--find-renames",
    "--kube-version",
    "-C",
    "-D",
    "-a",
];

/// People hide tokens with it, and our lines are not those for which they wrote it.
const LINE_FILTER: &str = "--suppress-output-line-regex";
/// The commands of helm-diff that are left to it. Any other word is a release, as in its old syntax.
const OTHER_DIFF_COMMANDS: &[&str] = &[
    "completion",
    "help",
    "local",
    "release",
    "revision",
    "version",
];

#[derive(Debug, PartialEq, Eq)]
pub enum Call {
    /// The real Helm takes it as it is.
    Helm,
    /// It has this flag, whose promise cannot be kept.
    Refused(&'static str),
    Diff {
        words: Vec<String>,
        /// Without this, helm-diff exits with 0 although something differs.
        has_detailed_exit_code: bool,
    },
    Upgrade {
        words: Vec<String>,
        /// The caller wants the release on stdout, in this format of Helm's.
        output: Option<String>,
    },
}

/// `definition` is that of our own command line.
pub fn translate(definition: &clap::Command, words: &[String]) -> Call {
    let is_diff = words.iter().any(|word| word == "diff");
    // To helm-diff `--color` is a switch, and to Helm 4 it takes a value.
    let has_value = |name: &str| {
        NEEDLESS_FLAGS.contains(&name)
            || name == LINE_FILTER
            || (takes_value(definition, name) && !(is_diff && name == "--color"))
    };
    let mut arguments = tokenise(words, has_value);
    let command = take_positional(&mut arguments, 0);
    let wants_help = arguments
        .iter()
        .any(|argument| argument.is_one_of(&["-h", "--help"]));
    let first = arguments
        .iter()
        .find_map(Argument::positional)
        .map(str::to_owned);
    match (command.as_deref(), first.as_deref()) {
        (Some("upgrade"), _) if !wants_help => upgrade(arguments),
        (Some("diff"), Some(command @ ("upgrade" | "rollback"))) => {
            take_positional(&mut arguments, 0);
            if command == "rollback" {
                let revision = take_positional(&mut arguments, 1).unwrap_or_else(|| "0".to_owned());
                arguments.extend(tokenise(&[format!("--revision={revision}")], has_value));
            }
            diff(arguments)
        }
        (Some("diff"), Some(word)) if !OTHER_DIFF_COMMANDS.contains(&word) => diff(arguments),
        _ => Call::Helm,
    }
}

fn upgrade(mut arguments: Vec<Argument>) -> Call {
    // Whoever asks for a dry run wants Helm's rendering.
    if arguments
        .iter()
        .any(|argument| argument.is_one_of(&["--dry-run"]) && is_on(argument))
    {
        return Call::Helm;
    }
    let output = take(&mut arguments, &["-o", "--output"]).and_then(|argument| argument.value);
    // `-i` may lead a cluster such as `-if`.
    let installs = arguments.iter().any(|argument| {
        (argument.is_one_of(&["--install"])
            || (argument.name.is_some() && argument.words[0].starts_with("-i")))
            && argument.words[0].split('=').nth(1) != Some("false")
    });
    let mut words = vec!["upgrade".to_owned()];
    words.extend((!installs).then(|| "--no-install".to_owned()));
    words.extend(output.is_none().then(|| "--helm-stdout=-".to_owned()));
    words.extend(arguments::words(arguments));
    Call::Upgrade { words, output }
}

fn diff(mut arguments: Vec<Argument>) -> Call {
    if take(&mut arguments, &[LINE_FILTER]).is_some() {
        return Call::Refused(LINE_FILTER);
    }
    let mut is_on = |names: &[&str]| take(&mut arguments, names).as_ref().is_some_and(is_on);
    let has_detailed_exit_code = is_on(&["--detailed-exitcode"]);
    let ours = [
        (!is_on(&["--allow-unreleased", "--install"]), "--no-install"),
        (
            is_on(&["--disable-validation"]),
            "--disable-openapi-validation",
        ),
        (is_on(&["--show-secrets-decoded"]), "--show-secrets"),
        (is_on(&["--color"]), "--color=always"),
        (is_on(&["--no-color"]), "--color=never"),
    ];
    let mut words = vec!["diff".to_owned()];
    words.extend(
        ours.iter()
            .filter(|(is_on, _)| *is_on)
            .map(|(_, flag)| (*flag).to_owned()),
    );
    if let Some(format) =
        take(&mut arguments, &["-o", "--output"]).and_then(|argument| argument.value)
    {
        let format = match format.as_str() {
            "simple" => "summary",
            "dyff" => "text",
            "structured" => "json",
            other => other,
        };
        words.push(format!("--output={format}"));
    }
    // helm-diff lets this win over `--show-secrets`.
    if arguments
        .iter()
        .any(|argument| argument.is_one_of(&["-q", "--suppress-secrets"]))
    {
        words.retain(|word| word != "--show-secrets");
        take(&mut arguments, &["--show-secrets"]);
    }
    take(
        &mut arguments,
        &[NEEDLESS_SWITCHES, NEEDLESS_FLAGS].concat(),
    );
    words.extend(arguments::words(arguments));
    Call::Diff {
        words,
        has_detailed_exit_code,
    }
}

fn is_on(switch: &Argument) -> bool {
    !matches!(switch.value.as_deref(), Some("false" | "none"))
}

/// Removes the flags with these `names`, and returns the last.
fn take(arguments: &mut Vec<Argument>, names: &[&str]) -> Option<Argument> {
    arguments
        .extract_if(.., |argument| argument.is_one_of(names))
        .last()
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Cli;

    fn translated(line: &str) -> String {
        let words: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
        match translate(&Cli::command(), &words) {
            Call::Helm => "helm".to_owned(),
            Call::Refused(flag) => format!("refused {flag}"),
            Call::Diff {
                words,
                has_detailed_exit_code,
            } => format!("{}; {has_detailed_exit_code}", words.join(" ")),
            Call::Upgrade { words, output } => format!("{}; {output:?}", words.join(" ")),
        }
    }

    #[test]
    fn helmfiles_calls_become_ours() {
        assert_eq!(
            translated(
                "--kube-context prod diff upgrade --allow-unreleased web ./c --kube-version 1.34.3 --color --namespace shop --detailed-exitcode --context 3 --suppress Job --reset-values"
            ),
            "diff --color=always --kube-context prod web ./c --namespace shop --suppress Job --reset-values; true"
        );
        assert_eq!(
            translated("--kube-context prod upgrade --install web ./c --history-max 10"),
            "upgrade --helm-stdout=- --kube-context prod --install web ./c --history-max 10; None"
        );
    }

    #[test]
    fn helms_own_meanings_are_kept() {
        for (line, expected) in [
            (
                "upgrade web ./c -o json",
                "upgrade --no-install web ./c; Some(\"json\")",
            ),
            (
                "upgrade -if a.yaml web ./c",
                "upgrade --helm-stdout=- -if a.yaml web ./c; None",
            ),
            (
                "upgrade web ./c --description --dry-run",
                "upgrade --no-install --helm-stdout=- web ./c --description --dry-run; None",
            ),
            (
                "diff upgrade web ./c -q --show-secrets --output simple",
                "diff --no-install --output=summary web ./c; false",
            ),
            ("diff web ./c", "diff --no-install web ./c; false"),
            (
                "diff upgrade web ./c --suppress-output-line-regex token",
                "refused --suppress-output-line-regex",
            ),
            (
                "diff rollback web 3",
                "diff --no-install web --revision=3; false",
            ),
        ] {
            assert_eq!(translated(line), expected);
        }
    }

    #[test]
    fn all_else_is_helms() {
        for line in [
            "",
            "version --short",
            "-n upgrade list",
            "repo upgrade",
            "upgrade --help",
            "upgrade web ./c --dry-run",
            "diff version",
        ] {
            assert_eq!(translated(line), "helm", "{line}");
        }
    }
}
