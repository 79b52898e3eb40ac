//! What the flags and the environment say about the connection.

use std::path::PathBuf;

/// Nothing in here is an empty string, which Helm takes for "not set".
#[derive(Clone, Default)]
pub struct ConnectionSettings {
    pub kubeconfig: KubeconfigSource,
    pub context: Option<String>,
    pub namespace: Option<String>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub ca_file: Option<String>,
    pub tls_server_name: Option<String>,
    pub skips_tls_verify: bool,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    /// Set if the process runs in a pod that has a service account.
    pub pod: Option<PodEnvironment>,
    pub proxies: ProxyVariables,
    pub burst_limit: Option<i32>,
    pub qps: Option<f64>,
    pub logs_requests: bool,
}

#[derive(Clone, Default)]
pub enum KubeconfigSource {
    /// `--kubeconfig`.
    Flag(PathBuf),
    /// `KUBECONFIG`, a list of paths.
    Variable(String),
    /// `~/.kube/config`, which need not exist.
    Home(PathBuf),
    #[default]
    None,
}

#[derive(Clone)]
pub struct PodEnvironment {
    pub service_host: String,
    pub service_port: String,
    /// `POD_NAMESPACE`.
    pub namespace: Option<String>,
    /// Holds the files `token`, `ca.crt` and `namespace`.
    pub service_account: PathBuf,
}

/// `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`.
#[derive(Clone, Default)]
pub struct ProxyVariables {
    pub https: Option<String>,
    pub http: Option<String>,
    pub no: Option<String>,
}
