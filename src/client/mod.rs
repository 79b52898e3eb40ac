//! The connection to one cluster. Its endpoint is chosen once, as Helm chooses it. The client signs
//! in, retries and throttles, and caches nothing.

mod api;
mod auth;
mod cancellation;
mod config;
mod error;
mod list;
mod net;
mod request;
mod retry;
#[cfg(test)]
pub mod scripted;
mod throttle;
mod transport;
pub mod url;
mod user;
mod watch;
mod webhook;
mod write;

pub use self::api::Client;
pub use self::cancellation::{CancelReason, Cancellation};
pub use self::config::endpoint::{Endpoint, Target};
pub use self::config::settings::{
    ConnectionSettings, KubeconfigSource, PodEnvironment, ProxyVariables,
};
pub use self::error::ApiError;
pub use self::list::{ListItem, ListRequest, Metadata, PAGE_SIZE, Page};
pub use self::net::p521::PROVIDER as TLS_PROVIDER;
pub use self::net::proxy::is_loopback_host;
pub use self::request::{METADATA_ONLY, Request, RequestLimits};
pub use self::user::User;
pub use self::watch::{POLL_INTERVAL, WatchEvent, WatchHandle, WatchRequest, Watcher};
pub use self::webhook::{Webhook, WebhookError};
pub use self::write::{ObjectWriter, Propagation};
