//! The list of commands. Help, the man page and the completions come from here.

use std::path::PathBuf;

use clap::{FromArgMatches, Parser, Subcommand};

use super::generate::Generated;
use super::{
    accept, adopt, check, compare, diff, fix, history, hold, unaccept, unhold, upgrade, watch,
};
use crate::cli::GlobalFlags;
use crate::helm::POST_RENDER_COMMAND;

const EXAMPLES: &str = "\
Examples:
  helm-drift check web -n shop          What differs from the release web?
  helm-drift fix web -n shop            Revert it
  helm-drift fix web -n shop -i         Decide about each change
  helm-drift watch -A                   Report drift as it happens
  helm-drift diff web ./chart           What would an upgrade do?
  helm-drift upgrade web ./chart        Upgrade if the chart, the values or the cluster changed

With no command, check is meant. Exit codes: 0 in sync, 2 drift, 1 error.";

/// Finds and repairs what was changed by hand in a Helm release
#[derive(Parser)]
#[command(name = "helm-drift", version, after_help = EXAMPLES, args_override_self = true, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// When to colour the text report
    #[arg(
        long,
        alias = "colour",
        global = true,
        value_name = "WHEN",
        hide_short_help = true,
        display_order = 100
    )]
    pub color: Option<clap::ColorChoice>,
    #[command(flatten)]
    pub global: GlobalFlags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compare releases with their live objects, and change nothing
    Check(check::Args),
    /// Revert what `check` reports, without a chart and without a new revision
    Fix(fix::Args),
    /// Run `helm upgrade --install` if the chart, the values or the cluster changed
    Upgrade(upgrade::Args),
    /// Show all that an upgrade or a rollback would do, and change nothing
    Diff(diff::Args),
    /// Report drift as it happens, until a signal ends it
    Watch(watch::Args),
    /// Accept the drift as it is now, for every later run
    Accept(accept::Args),
    /// Withdraw what was accepted
    Unaccept(unaccept::Args),
    /// Protect drifted fields from `fix` and `upgrade`
    Hold(hold::Args),
    /// Remove holds
    Unhold(unhold::Args),
    /// Find the values that make the chart render what is live
    Adopt(adopt::Args),
    /// Show what has happened to releases: revisions, repairs and decisions
    History(history::Args),
    /// Show how two releases, or two revisions of one, differ
    Compare(compare::Args),
    /// Print the completions for a shell
    Completion {
        /// The shell
        shell: clap_complete::Shell,
    },
    #[command(name = "__generate", hide = true)]
    Generate { file: Generated },
    #[command(name = "__releases", hide = true)]
    Releases,
    #[command(name = POST_RENDER_COMMAND, hide = true)]
    PostRender { instructions: PathBuf },
}

pub fn parse(definition: clap::Command, words: Vec<String>) -> Result<Cli, clap::Error> {
    let matches =
        definition.try_get_matches_from(std::iter::once("helm-drift".to_owned()).chain(words))?;
    Cli::from_arg_matches(&matches)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn the_definition_is_consistent() {
        Cli::command().debug_assert();
    }
}
