//! What the user allows a repair to do.

use super::backup::Backups;

#[derive(Clone, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct RepairOptions {
    pub is_dry_run: bool,
    /// In a dry run: a write about which the server may not be asked counts as going through.
    pub is_preview: bool,
    pub recreates: bool,
    pub prunes: bool,
    pub prunes_secrets: bool,
    pub restarts: bool,
    /// `--only`: drift that a repair uncovers is left too.
    pub is_only_what_is_named: bool,
    pub backups: Backups,
}
