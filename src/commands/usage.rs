//! A mistake in the arguments, in one line.

use clap::error::{ContextKind, ErrorKind};

use crate::helm::HelmFlags;
use crate::object::text::one_line;

/// kubectl's flags for the connection, and what Helm calls them.
const KUBECTLS: &[(&str, &str)] = &[
    ("--as", "--kube-as-user"),
    ("--as-group", "--kube-as-group"),
    ("--certificate-authority", "--kube-ca-file"),
    ("--context", "--kube-context"),
    ("--server", "--kube-apiserver"),
    ("--token", "--kube-token"),
];

/// `words` are all the arguments, of which `helms` were set aside.
pub fn explain(error: &clap::Error, words: &[String], helms: &HelmFlags) -> String {
    let stray = match (error.kind(), error.get(ContextKind::InvalidArg)) {
        (ErrorKind::UnknownArgument, Some(stray)) => stray.to_string(),
        _ => return without_usage(error),
    };
    let is_switch = |word: &str| {
        helms
            .iter()
            .any(|flag| flag.name == word && flag.value.is_none())
    };
    let switch = words
        .windows(2)
        .find(|pair| is_switch(&pair[0]) && pair[1] == stray)
        .map(|pair| &pair[0]);
    match (
        KUBECTLS
            .iter()
            .find(|(theirs, _)| theirs == switch.unwrap_or(&stray)),
        switch,
    ) {
        (Some((theirs, ours)), _) => format!("there is no flag {theirs}; write {ours}"),
        // The stray word is not quoted, since it may be a secret value.
        (None, Some(switch)) => format!(
            "{switch} is followed by a value, but is no flag of Helm's that is known to take one"
        ),
        (None, None) => without_usage(error),
    }
}

/// clap's message and its tips.
fn without_usage(error: &clap::Error) -> String {
    let text = error.render().to_string();
    let is_said =
        |part: &&str| !part.starts_with("Usage:") && !part.starts_with("For more information");
    let parts = text
        .trim_start_matches("error: ")
        .split("\n\n")
        .filter(is_said)
        .flat_map(|part| part.split("  tip: "));
    parts
        .map(one_line)
        .filter(|part| !part.is_empty() && !part.starts_with("to pass "))
        .collect::<Vec<_>>()
        .join("; ")
}
