//! Runs a kubeconfig's credential plugin. kube's own runner blocks, cannot be cancelled, and runs
//! the plugin three times for one client.
//! <https://kubernetes.io/docs/reference/access-authn-authz/authentication/#client-go-credential-plugins>

use std::io::IsTerminal;
use std::process::Stdio;

use kube::config::{ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use crate::client::config::endpoint::Endpoint;
use crate::client::config::kubeconfig::error;
use crate::model::Error;

/// The extension of a cluster that is meant for its plugin.
const EXTENSION: &str = "client.authentication.k8s.io/exec";

#[derive(Deserialize)]
struct ExecCredential {
    status: ExecStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ExecStatus {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
}

/// Errors name the program alone, since its arguments and its output may hold a token.
pub async fn run(plugin: &ExecConfig, endpoint: &Endpoint) -> Result<ExecStatus, Error> {
    let program = plugin
        .command
        .as_deref()
        .ok_or_else(|| error("the kubeconfig's credential plugin has no `command`"))?;
    let is_interactive = plugin.interactive_mode != Some(ExecInteractiveMode::Never)
        && std::io::stdin().is_terminal();
    let mut request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if plugin.provide_cluster_info {
        request["spec"]["cluster"] = json!(cluster_info(endpoint));
    }
    let variables = plugin.env.iter().flatten().filter_map(|variable| {
        Some((
            variable.get("name")?,
            variable.get("value").map_or("", String::as_str),
        ))
    });
    let child = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if is_interactive {
            Stdio::inherit()
        } else {
            Stdio::null()
        })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let cannot_run = |cause| {
        let failure = error(format!(
            "cannot run the credential plugin {program}: {cause}"
        ));
        Error {
            hint: plugin
                .install_hint
                .as_ref()
                .map(|hint| hint.trim().to_owned()),
            ..failure
        }
    };
    let output = child
        .map_err(cannot_run)?
        .wait_with_output()
        .await
        .map_err(cannot_run)?;
    if !output.status.success() {
        let failure = error(format!(
            "the credential plugin {program} failed ({})",
            output.status
        ));
        return Err(failure.with_hint("you may need to sign in again"));
    }
    let credential: ExecCredential = serde_json::from_slice(&output.stdout).map_err(|_| {
        error(format!(
            "the credential plugin {program} printed no ExecCredential"
        ))
    })?;
    Ok(credential.status)
}

fn cluster_info(endpoint: &Endpoint) -> ExecAuthCluster {
    let cluster = endpoint.cluster.clone();
    let extension = cluster
        .extensions
        .into_iter()
        .flatten()
        .find(|named| named.name == EXTENSION);
    ExecAuthCluster {
        server: cluster.server,
        insecure_skip_tls_verify: cluster.insecure_skip_tls_verify,
        certificate_authority_data: endpoint.authorities.clone(),
        proxy_url: cluster.proxy_url,
        tls_server_name: cluster.tls_server_name,
        config: extension.map(|named| named.extension),
    }
}
