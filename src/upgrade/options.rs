//! What the user asks of an upgrade, besides Helm's own flags.

use std::path::PathBuf;

use super::unvalidated::AssumedCapabilities;
use crate::repair::RepairOptions;
use crate::transition::Keeping;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum OnDrift {
    /// Repair it, then upgrade
    #[default]
    Upgrade,
    /// Repair it, and make no revision for drift alone
    Repair,
    /// Touch nothing, and exit with 2
    Report,
}

#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct UpgradeOptions {
    pub repair: RepairOptions,
    pub on_drift: OnDrift,
    pub is_forced: bool,
    pub keeping: Keeping,
    /// Whether the CRDs of the chart's `crds/` are applied, or only named where they differ.
    pub applies_crds: bool,
    /// Whether an absent release is installed, or is an error.
    pub installs: bool,
    /// A dry run always has a preview. This gives one to a real run too.
    pub shows_preview: bool,
    pub shows_values: bool,
    pub shows_secrets: bool,
    pub helm_stdout: Option<PathBuf>,
    /// Set for a preview whose chart may need kinds that the cluster lacks.
    pub assumed: Option<AssumedCapabilities>,
}

impl UpgradeOptions {
    pub fn is_dry_run(&self) -> bool {
        self.repair.is_dry_run
    }
}
