//! The flags of `watch`.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use crate::cli::ContextsFlag;
use crate::cli::parsers::{listen_address, loopback_address, not_blank, time_limit};
use crate::commands::repair_flags::{HistoryFlag, RepairPermissions};
use crate::object::labels::LabelSelector;
use crate::watch::NoticeFormat;

#[derive(Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct WatchFlags {
    /// Releases by name; without one, all in the namespace
    #[arg(value_name = "RELEASE", value_parser = not_blank::<String>)]
    pub releases: Vec<String>,
    /// Releases in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Releases by the labels of their newest revision
    #[arg(short = 'l', long, value_parser = not_blank::<LabelSelector>)]
    pub selector: Option<LabelSelector>,
    #[command(flatten)]
    pub contexts: ContextsFlag,
    /// Also compare the CRDs in the chart's crds/ folder
    #[arg(long)]
    pub crds: bool,
    /// Judge a failed release by its hand edits, in place of calling it unknown
    #[arg(long)]
    pub allow_failed: bool,
    /// Send nothing but GETs, so no dry run either
    #[arg(long, conflicts_with_all = ["fix", "events"])]
    pub read_only: bool,
    /// Serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDRESS", value_parser = listen_address, help_heading = "Telling others")]
    pub listen: Option<SocketAddr>,
    /// Serve the HTML report and its JSON, on a loopback address
    #[arg(long, value_name = "ADDRESS", value_parser = loopback_address, help_heading = "Telling others")]
    pub ui: Option<SocketAddr>,
    /// Post each event to this webhook
    #[arg(
        long,
        value_name = "URL",
        env = "HELM_DRIFT_NOTIFY_URL",
        hide_env_values = true,
        help_heading = "Telling others"
    )]
    pub notify: Option<String>,
    /// The shape of a post; by default the URL's host tells, or else json
    #[arg(long, value_name = "FORMAT", help_heading = "Telling others")]
    pub notify_format: Option<NoticeFormat>,
    /// Also post the declared and the live values
    #[arg(long, help_heading = "Telling others")]
    pub notify_values: bool,
    /// Record each event as a Kubernetes Event
    #[arg(long, help_heading = "Telling others")]
    pub events: bool,
    /// Serve an admission webhook that learns who makes each edit, and warns them
    #[arg(long, value_name = "ADDRESS", value_parser = listen_address, requires_all = ["tls_cert_file", "tls_key_file"], conflicts_with = "contexts", help_heading = "Witness")]
    pub witness: Option<SocketAddr>,
    /// Its certificate, in PEM
    #[arg(
        long,
        value_name = "FILE",
        requires = "witness",
        hide_short_help = true,
        help_heading = "Witness"
    )]
    pub tls_cert_file: Option<PathBuf>,
    /// Its key, in PEM
    #[arg(
        long,
        value_name = "FILE",
        requires = "witness",
        hide_short_help = true,
        help_heading = "Witness"
    )]
    pub tls_key_file: Option<PathBuf>,
    /// Revert drift that lasts
    #[arg(long, help_heading = "Repair")]
    pub fix: bool,
    /// For how long drift must have lasted
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = time_limit, requires = "fix", help_heading = "Repair")]
    pub fix_after: Duration,
    /// Roll the workloads that read a repaired ConfigMap or Secret
    #[arg(long, requires = "fix", help_heading = "Repair")]
    pub restart: bool,
    #[command(flatten, next_help_heading = "Repair")]
    pub permissions: RepairPermissions,
    #[command(flatten)]
    pub history: HistoryFlag,
}
