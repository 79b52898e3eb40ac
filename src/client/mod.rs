//! The connection to one cluster. Its endpoint is chosen once, as Helm chooses it. The client signs
//! in, retries and throttles, and caches nothing.

mod api;
mod cancellation;
mod connector;
mod credentials;
mod endpoint;
mod error;
mod exec_plugin;
mod kubeconfig;
mod list;
mod oidc;
mod p521;
mod proxy;
mod request;
mod retry;
mod settings;
mod throttle;
mod tls;
mod transport;
pub mod url;
mod user;
mod watch;
mod webhook;
mod write;

pub use self::api::Client;
pub use self::cancellation::{CancelReason, Cancellation};
pub use self::endpoint::{Endpoint, Target};
pub use self::error::ApiError;
pub use self::list::{ListItem, ListRequest, Metadata, PAGE_SIZE, Page};
pub use self::request::{METADATA_ONLY, Request, RequestLimits};
pub use self::settings::{ConnectionSettings, KubeconfigSource, PodEnvironment, ProxyVariables};
pub use self::user::User;
pub use self::watch::{WatchEvent, WatchHandle, WatchRequest, Watcher};
pub use self::webhook::{Webhook, WebhookError};
pub use self::write::{ObjectWriter, Propagation};
