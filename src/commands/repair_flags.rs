//! What the user allows a repair to do, in every command that repairs.

use std::path::PathBuf;

use clap::{Args, ValueEnum, ValueHint};

use crate::cli::environment;
use crate::repair::{Backups, RepairOptions};

#[derive(Args)]
#[command(next_help_heading = "Repair")]
pub struct RepairFlags {
    #[command(flatten)]
    pub dry_run: DryRunFlag,
    #[command(flatten)]
    pub permissions: RepairPermissions,
    #[command(flatten)]
    history: HistoryFlag,
}

#[derive(Args)]
pub struct DryRunFlag {
    /// Report what would be done, and change nothing
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "server", hide_possible_values = true)]
    dry_run: Option<DryRun>,
}

#[derive(Args, Clone, Copy)]
pub struct HistoryFlag {
    /// Add nothing to the release's history
    #[arg(long, hide_short_help = true)]
    no_history: bool,
}

/// Helm's spellings. Both `client` and `server` ask the server.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum DryRun {
    #[value(alias = "false")]
    None,
    Client,
    #[value(alias = "true")]
    Server,
}

#[derive(Args)]
pub struct RepairPermissions {
    /// Delete and create again what cannot be patched, unless it may hold data or an address
    #[arg(long)]
    pub recreate: bool,
    /// Remove keys that were added to a Secret
    #[arg(long)]
    pub prune_secrets: bool,
    /// Save each object here before it is written
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub backup_dir: Option<PathBuf>,
    /// Do not save a Secret that is about to lose a value which no revision holds
    #[arg(long, conflicts_with = "backup_dir")]
    pub no_backup: bool,
}

impl RepairFlags {
    pub fn keeps_history(&self) -> bool {
        self.history.is_kept(self.dry_run.is_on())
    }
}

impl HistoryFlag {
    pub fn is_kept(self, is_dry_run: bool) -> bool {
        !self.no_history && !is_dry_run
    }
}

impl DryRunFlag {
    pub fn is_on(&self) -> bool {
        self.dry_run.is_some_and(|mode| mode != DryRun::None)
    }
}

impl From<RepairFlags> for RepairOptions {
    fn from(flags: RepairFlags) -> Self {
        Self {
            is_dry_run: flags.dry_run.is_on(),
            ..flags.permissions.into()
        }
    }
}

impl From<RepairPermissions> for RepairOptions {
    fn from(flags: RepairPermissions) -> Self {
        Self {
            recreates: flags.recreate,
            prunes_secrets: flags.prune_secrets,
            backups: Backups {
                chosen_folder: flags.backup_dir,
                default_folder: environment::backup_folder(),
                skips_secrets: flags.no_backup,
            },
            ..Self::default()
        }
    }
}
