//! Translates the command lines of Helm and of helm-diff to ours. No I/O.
//!
//! <https://github.com/helmfile/helmfile/blob/v1.5.2/pkg/helmexec/exec.go>
//! <https://github.com/databus23/helm-diff/blob/master/cmd/upgrade.go>

use crate::cli::arguments::{self, Argument, take_positional, tokenise};
use crate::commands::{is_flag_of_diff, takes_value};

/// helm-diff's switches for what a preview does anyway, or has no need of.
const NEEDLESS_SWITCHES: &[&str] = &[
    "--include-crds",
    "--normalize-manifests",
    "--strip-trailing-cr",
    "--three-way-merge",
];
/// The same with a value.
const NEEDLESS_FLAGS: &[&str] = &["--context", "--find-renames", "-C", "-D"];
/// The switches of `helm upgrade` that bear on a preview. All others count as unknown.
const HELMS_SWITCHES: &[&str] = &[
    "--dependency-update",
    "--devel",
    "--disable-openapi-validation",
    "--enable-dns",
    "--force",
    "--force-conflicts",
    "--force-replace",
    "--insecure-skip-tls-verify",
    "--no-hooks",
    "--pass-credentials",
    "--plain-http",
    "--reset-then-reuse-values",
    "--reset-values",
    "--reuse-values",
    "--skip-crds",
    "--skip-schema-validation",
    "--take-ownership",
    "--verify",
];

/// People hide tokens with it, and our lines are not those for which they wrote it.
const LINE_FILTER: &str = "--suppress-output-line-regex";
/// The commands of helm-diff that are left to it. Any other word is a release, as in its old syntax.
const OTHER_DIFF_COMMANDS: &[&str] = &["completion", "help", "local", "version"];

type Variables = fn(&str) -> Option<String>;

#[derive(Debug, PartialEq, Eq)]
pub enum Call {
    /// The real Helm takes it as it is.
    Helm,
    /// It has this flag, whose promise cannot be kept.
    Refused(&'static str),
    /// Helm has no such `--output`.
    UnknownFormat,
    Diff {
        words: Vec<String>,
        /// Without this, helm-diff exits with 0 although something differs.
        has_detailed_exit_code: bool,
    },
    Upgrade {
        words: Vec<String>,
        /// The caller wants the release on stdout.
        then: Option<Printed>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Printed {
    Json,
    Yaml,
    Table,
}

/// `definition` is that of our own command line, and `variable` reads the environment.
pub fn translate(definition: &clap::Command, words: &[String], variable: Variables) -> Call {
    let is_diff = words.iter().any(|word| word == "diff");
    // To helm-diff `--color` is a switch, and to Helm 4 it takes a value.
    let has_value = |name: &str| {
        NEEDLESS_FLAGS.contains(&name)
            || [LINE_FILTER, "-a"].contains(&name)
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
            diff(definition, arguments, variable)
        }
        (Some("diff"), Some(command @ ("revision" | "release"))) => {
            take_positional(&mut arguments, 0);
            let sides = take_sides(command, &mut arguments);
            as_compare(diff(definition, arguments, variable), sides)
        }
        (Some("diff"), Some(word)) if !OTHER_DIFF_COMMANDS.contains(&word) => {
            diff(definition, arguments, variable)
        }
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
            && argument.words[0].split('=').nth(1).and_then(go_bool) != Some(false)
    });
    let then = match output.as_deref() {
        Some("json") => Some(Printed::Json),
        Some("yaml") => Some(Printed::Yaml),
        Some("table") => Some(Printed::Table),
        None => None,
        Some(_) => return Call::UnknownFormat,
    };
    let stdout = if then.is_some() { "/dev/null" } else { "-" };
    let mut words = vec![
        "upgrade".to_owned(),
        "--always-wait".to_owned(),
        format!("--helm-stdout={stdout}"),
    ];
    words.extend((!installs).then(|| "--no-install".to_owned()));
    words.extend(arguments::words(arguments));
    Call::Upgrade { words, then }
}

/// Both of helm-diff's commands compare what Helm stored.
/// <https://github.com/databus23/helm-diff/blob/master/cmd/revision.go>
fn take_sides(command: &str, arguments: &mut Vec<Argument>) -> Vec<String> {
    let names: Vec<_> = std::iter::from_fn(|| take_positional(arguments, 0)).collect();
    match (command, &names[..]) {
        ("revision", [release, old]) => {
            vec![format!("{release}@{old}"), format!("{release}@latest")]
        }
        ("revision", [release, revisions @ ..]) => revisions
            .iter()
            .map(|number| format!("{release}@{number}"))
            .collect(),
        _ => names.iter().map(|name| format!("{name}@latest")).collect(),
    }
}

/// Turns a `call` of `diff` into one of `compare`, which has its flags but for those about a chart.
fn as_compare(mut call: Call, sides: Vec<String>) -> Call {
    if let Call::Diff { words, .. } = &mut call {
        let about_chart = ["--create-namespace", "--hide-tests", "--no-install"];
        words.retain(|word| !about_chart.contains(&word.as_str()));
        words.splice(..1, std::iter::once("compare".to_owned()).chain(sides));
    }
    call
}

fn diff(definition: &clap::Command, mut arguments: Vec<Argument>, variable: Variables) -> Call {
    if take(&mut arguments, &[LINE_FILTER]).is_some() {
        return Call::Refused(LINE_FILTER);
    }
    let dry_run = take(&mut arguments, &["--dry-run"]);
    let is_offline =
        dry_run.is_some_and(|flag| is_on(&flag) && flag.value.as_deref() != Some("server"));
    let has_no_hooks = arguments
        .iter()
        .any(|argument| argument.is_one_of(&["--no-hooks"]) && is_on(argument));
    // Helmfile sets it in place of `--color`, which Helm 4 takes for its own.
    let colour = variable("HELM_DIFF_COLOR").and_then(|text| go_bool(&text));
    let mut has = |names: &[&str]| take(&mut arguments, names).as_ref().is_some_and(is_on);
    let has_detailed_exit_code = has(&["--detailed-exitcode"]);
    let shows_secrets = has(&["--show-secrets"]) | has(&["--show-secrets-decoded"]);
    // Helmfile's way to say `--install`. It gives `--create-namespace` to the upgrade alone.
    let allows_unreleased = has(&["--allow-unreleased"]);
    let ours = [
        (
            !(has(&["--install"]) || allows_unreleased || is_offline),
            "--no-install",
        ),
        (allows_unreleased, "--create-namespace"),
        (
            has(&["--disable-validation"]) || is_offline,
            "--disable-validation",
        ),
        (is_offline, "--reset-values"),
        (has_no_hooks, "--hide-hooks"),
        (!has(&["--include-tests"]), "--hide-tests"),
        (
            !has(&["-q", "--suppress-secrets"]) && shows_secrets,
            "--show-secrets",
        ),
        (colour == Some(false), "--color=never"),
        (has(&["--color"]) || colour == Some(true), "--color=always"),
        (has(&["--no-color"]), "--color=never"),
    ];
    let ours = ours.into_iter().filter(|(is_wanted, _)| *is_wanted);
    let mut words = vec!["diff".to_owned()];
    words.extend(ours.map(|(_, flag)| flag.to_owned()));
    let output = take(&mut arguments, &["-o", "--output"]).and_then(|argument| argument.value);
    if let Some(format) = output.or_else(|| variable("HELM_DIFF_OUTPUT")) {
        let format = match format.as_str() {
            "simple" => "summary",
            "dyff" => "text",
            "structured" => "json",
            other => other,
        };
        words.push(format!("--output={format}"));
    }
    let api_versions = arguments.extract_if(.., |argument| argument.is_one_of(&["-a"]));
    words.extend(api_versions.filter_map(|flag| Some(format!("--api-versions={}", flag.value?))));
    take(
        &mut arguments,
        &[NEEDLESS_SWITCHES, NEEDLESS_FLAGS].concat(),
    );
    if variable("HELM_DIFF_IGNORE_UNKNOWN_FLAGS").as_deref() == Some("true") {
        drop_unknown(definition, &mut arguments);
    }
    words.extend(arguments::words(arguments));
    Call::Diff {
        words,
        has_detailed_exit_code,
    }
}

/// A word after an unknown flag is its value, unless it is needed as the release or the chart.
fn drop_unknown(definition: &clap::Command, arguments: &mut Vec<Argument>) {
    for at in (0..arguments.len()).rev() {
        let is_unknown = arguments[at].name.as_ref().is_some_and(|name| {
            !is_flag_of_diff(definition, name)
                && !takes_value(definition, name)
                && !HELMS_SWITCHES.contains(&name.as_str())
        });
        if is_unknown && arguments.remove(at).value.is_none() {
            let has_surplus = arguments.iter().filter_map(Argument::positional).count() > 2;
            if has_surplus && arguments.get(at).is_some_and(|next| next.name.is_none()) {
                arguments.remove(at);
            }
        }
    }
}

/// As Go's `strconv.ParseBool` reads it.
fn go_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

fn is_on(switch: &Argument) -> bool {
    let value = switch.value.as_deref();
    value.is_none_or(|value| value != "none" && go_bool(value) != Some(false))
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
        translated_with(line, |_| None)
    }

    fn translated_with(line: &str, variable: Variables) -> String {
        let words: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
        match translate(&Cli::command(), &words, variable) {
            Call::Helm => "helm".to_owned(),
            Call::UnknownFormat => "unknown format".to_owned(),
            Call::Refused(flag) => format!("refused {flag}"),
            Call::Diff {
                words,
                has_detailed_exit_code,
            } => format!("{}; {has_detailed_exit_code}", words.join(" ")),
            Call::Upgrade { words, then } => format!(
                "{}; {}",
                words[2..].join(" "),
                then.map(|form| format!("{form:?}")).unwrap_or_default()
            ),
        }
    }

    #[test]
    fn helmfiles_calls_become_ours() {
        assert_eq!(
            translated(
                "--kube-context prod diff upgrade --allow-unreleased web ./c --kube-version 1.34.3 --color --namespace shop --detailed-exitcode --context 3 --suppress Job --reset-values"
            ),
            "diff --create-namespace --hide-tests --color=always --kube-context prod web ./c --kube-version 1.34.3 --namespace shop --suppress Job --reset-values; true"
        );
        assert_eq!(
            translated("--kube-context prod upgrade --install web ./c --history-max 10"),
            "--helm-stdout=- --kube-context prod --install web ./c --history-max 10; "
        );
    }

    #[test]
    fn helms_own_meanings_are_kept() {
        for (line, expected) in [
            (
                "upgrade web ./c -o json",
                "--helm-stdout=/dev/null --no-install web ./c; Json",
            ),
            (
                "upgrade -i web ./c -o table",
                "--helm-stdout=/dev/null -i web ./c; Table",
            ),
            (
                "diff upgrade web ./c --dry-run --no-hooks --include-tests -a x/v1",
                "diff --disable-validation --reset-values --hide-hooks --api-versions=x/v1 web ./c --no-hooks; false",
            ),
            (
                "diff upgrade web ./c --dry-run=server",
                "diff --no-install --hide-tests web ./c; false",
            ),
            (
                "upgrade -if a.yaml web ./c",
                "--helm-stdout=- -if a.yaml web ./c; ",
            ),
            (
                "upgrade web ./c --description --dry-run",
                "--helm-stdout=- --no-install web ./c --description --dry-run; ",
            ),
            (
                "diff upgrade web ./c -q --show-secrets --output simple",
                "diff --no-install --hide-tests --output=summary web ./c; false",
            ),
            (
                "diff web ./c",
                "diff --no-install --hide-tests web ./c; false",
            ),
            (
                "diff revision web 6 -C 3 7 --detailed-exitcode",
                "compare web@6 web@7; true",
            ),
            (
                "diff revision web 6 -n shop",
                "compare web@6 web@latest -n shop; false",
            ),
            (
                "diff release a/web b/web -q",
                "compare a/web@latest b/web@latest; false",
            ),
            (
                "diff upgrade web ./c --suppress-output-line-regex token",
                "refused --suppress-output-line-regex",
            ),
            (
                "diff rollback web 3",
                "diff --no-install --hide-tests web --revision=3; false",
            ),
        ] {
            assert_eq!(translated(line), expected);
        }
    }

    #[test]
    fn helm_diffs_variables_count_unless_a_flag_says_otherwise() {
        let variable: Variables = |name| {
            let value = match name {
                "HELM_DIFF_COLOR" => "1",
                "HELM_DIFF_OUTPUT" => "simple",
                "HELM_DIFF_IGNORE_UNKNOWN_FLAGS" => "true",
                _ => return None,
            };
            Some(value.to_owned())
        };
        for (flags, expected) in [
            (
                "--odd web ./c --other 1 --set a=b --devel --full",
                "--output=summary web ./c --set a=b --devel --full",
            ),
            (
                "web ./c --no-color -o json",
                "--color=never --output=json web ./c",
            ),
        ] {
            let found = translated_with(
                &format!("diff upgrade --install --include-tests {flags}"),
                variable,
            );
            assert_eq!(found, format!("diff --color=always {expected}; false"));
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
