//! Makes `-h` fit about a screen. `--help` has the rest.

use clap::builder::Resettable;
use clap::{Arg, Command};

/// The flags that a first use does without.
const RARE: &[&str] = &[
    "added",
    "all-releases",
    "allow-empty",
    "allow-failed",
    "always-upgrade",
    "backup-dir",
    "changed",
    "crds",
    "extra",
    "kubeconfig",
    "on-drift",
    "keep-excused",
    "manifest",
    "no-backup",
    "overwrite-excused",
    "prune",
    "prune-secrets",
    "recreate",
    "show-secrets",
    "template",
    "timeout",
];

/// Leaves out the rare flags, and the headings of the others.
pub fn shortened(command: Command) -> Command {
    let flag = |flag: Arg| {
        let is_rare = flag.get_long().is_some_and(|name| RARE.contains(&name));
        let is_hidden = is_rare || flag.is_hide_short_help_set();
        flag.hide_short_help(is_hidden)
            .help_heading(Resettable::<clap::builder::Str>::Reset)
    };
    command.mut_args(flag).mut_subcommands(shortened)
}
