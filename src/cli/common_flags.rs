//! The flags about rules and the report, which every command that checks has.

use std::path::PathBuf;

use crate::report::Format;
use crate::verdict::{AddedBy, ChangedBy};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Rules and report")]
pub struct CommonFlags {
    #[arg(
        long,
        value_name = "FILE",
        help = "Rules, a fleet.yaml or a Flux HelmRelease; repeats, and adds to $HELM_DRIFT_RULES"
    )]
    pub rules: Vec<PathBuf>,
    /// Accept [NAMESPACE/]KIND/NAME[:PATH], or with `:missing` its absence; repeats
    #[arg(long, value_name = "ADDRESS")]
    pub ignore: Vec<String>,
    /// Whose additions are drift
    #[arg(long, value_name = "WHO", default_value = "people")]
    pub added: AddedBy,
    /// Whose changes to declared values are drift
    #[arg(long, value_name = "WHO", default_value = "all")]
    pub changed: ChangedBy,
    /// Format of the report
    #[arg(
        short,
        long,
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub output: Format,
    /// Print the report through a Handlebars template, which is given the JSON
    #[arg(long, value_name = "FILE")]
    pub template: Option<PathBuf>,
    /// Print the values of Secrets
    #[arg(long)]
    pub show_secrets: bool,
    #[arg(skip)]
    has_no_rule_files: bool,
}

impl CommonFlags {
    /// The files of `HELM_DRIFT_RULES`, which are separated as in `PATH`, and then those of `--rules`.
    pub fn rule_files(&self) -> Vec<PathBuf> {
        if self.has_no_rule_files {
            return Vec::new();
        }
        let variable = std::env::var_os("HELM_DRIFT_RULES").unwrap_or_default();
        let mut files: Vec<_> = std::env::split_paths(&variable).collect();
        files.retain(|file| !file.as_os_str().is_empty() && !self.rules.contains(file));
        files.extend(self.rules.iter().cloned());
        files
    }

    /// For a command that reads the rules itself.
    pub fn without_rules(&self) -> Self {
        Self {
            has_no_rule_files: true,
            ..self.clone()
        }
    }
}
