//! What a watch is told, and where it speaks.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::notice::NoticeFormat;
use crate::check::{Policy, Selection};
use crate::client::{ConnectionSettings, Webhook};
use crate::helm::Driver;
use crate::repair::RepairOptions;
use crate::report::Event;
use crate::witness::CertificateFiles;

pub struct WatchOptions {
    pub connection: ConnectionSettings,
    pub cache_folder: Option<PathBuf>,
    pub driver: Driver,
    pub selection: Selection,
    pub shows_secrets: bool,
    pub fix: Option<FixOptions>,
    /// For the metrics and the probes.
    pub listen: Option<SocketAddr>,
    pub ui: Option<SocketAddr>,
    pub notifier: Option<Notifier>,
    pub records_events: bool,
    pub witness: Option<WitnessOptions>,
}

pub struct WitnessOptions {
    pub address: SocketAddr,
    pub certificate: CertificateFiles,
}

/// Where notices go, and what they say.
pub struct Notifier {
    pub webhook: Webhook,
    pub format: NoticeFormat,
    pub has_values: bool,
}

pub struct FixOptions {
    /// For how long drift must have lasted.
    pub after: Duration,
    pub repair: RepairOptions,
}

/// It follows the rules files.
#[derive(Clone)]
pub struct CurrentPolicy {
    pub policy: Arc<Policy>,
    /// Why a rules file that has changed cannot be used. Somebody may be trying to protect an edit
    /// with it, so nothing is repaired meanwhile.
    pub error: Option<String>,
}

pub trait Console {
    fn event(&self, event: &Event);
    fn warn(&self, text: &str);
    fn note(&self, text: &str);
}
