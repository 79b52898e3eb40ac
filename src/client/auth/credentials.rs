//! Gets a credential for the endpoint's user. It is asked again when the server stops accepting
//! one, and never reads another user or context.

use kube::config::{AuthInfo, AuthProviderConfig};
use secrecy::{ExposeSecret, SecretString};

use super::{exec_plugin, oidc};
use crate::client::config::endpoint::{Endpoint, data_or_file};
use crate::client::config::kubeconfig::error;
use crate::client::config::settings::ProxyVariables;
use crate::client::net::tls::ClientCertificate;
use crate::files;
use crate::model::Error;

pub struct Credentials {
    /// What kube's layers make the headers of: it names no file and no plugin.
    pub headers: AuthInfo,
    pub certificate: Option<ClientCertificate>,
}

/// Whether asking again could give another credential.
pub fn is_renewable(Endpoint { user, settings, .. }: &Endpoint) -> bool {
    let has_certificate_file =
        user.client_certificate.is_some() && user.client_certificate_data.is_none();
    settings.is_some()
        || user.token_file.is_some()
        || user.exec.is_some()
        || user.auth_provider.is_some()
        || has_certificate_file
}

pub async fn obtain(endpoint: &Endpoint, proxies: &ProxyVariables) -> Result<Credentials, Error> {
    let user = &endpoint.user;
    let mut token = stored_token(user)?;
    let mut certificate = stored_certificate(user)?;
    let mut provider = None;
    if token.is_none() {
        match (&user.auth_provider, &user.exec) {
            (Some(oidc), _) if oidc.name == "oidc" => {
                token = Some(oidc::id_token(&oidc.config, &endpoint.user_entry, proxies).await?);
            }
            (Some(other), _) => provider = Some(check_supported(other)?),
            // client-go runs no plugin for a user who has a credential already.
            (None, Some(plugin)) if certificate.is_none() && user.username.is_none() => {
                let status = exec_plugin::run(plugin, endpoint).await?;
                let given = |text: Option<String>| text.filter(|text| !text.is_empty());
                token = given(status.token);
                certificate = given(status.client_certificate_data)
                    .zip(given(status.client_key_data))
                    .map(|(chain, key)| ClientCertificate {
                        chain: chain.into(),
                        key: key.into(),
                    });
            }
            (None, _) => {}
        }
    }
    let username = if token.is_none() {
        user.username.clone()
    } else {
        None
    };
    let headers = AuthInfo {
        token: token.map(|token| token.trim().into()),
        password: username
            .as_ref()
            .map(|_| user.password.clone().unwrap_or_default()),
        username,
        auth_provider: provider,
        token_file: None,
        exec: None,
        ..user.clone()
    };
    Ok(Credentials {
        headers,
        certificate,
    })
}

/// The token file outranks the token, since it may have been rotated.
fn stored_token(user: &AuthInfo) -> Result<Option<String>, Error> {
    let inline = user
        .token
        .as_ref()
        .map(|token| token.expose_secret().to_owned());
    let Some(path) = &user.token_file else {
        return Ok(inline);
    };
    match files::read(path) {
        Ok(bytes) => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        Err(_) if inline.is_some() => Ok(inline),
        Err(cause) => Err(error(format!("cannot read the token file {path}: {cause}"))),
    }
}

fn stored_certificate(user: &AuthInfo) -> Result<Option<ClientCertificate>, Error> {
    let Some(chain) = data_or_file(
        "client certificate",
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    )?
    else {
        return Ok(None);
    };
    let key_data = user
        .client_key_data
        .as_ref()
        .map(SecretString::expose_secret);
    let key = data_or_file("client key", key_data, user.client_key.as_deref())?;
    Ok(Some(ClientCertificate {
        chain,
        key: key.ok_or_else(|| error("the kubeconfig has a client certificate without its key"))?,
    }))
}

/// Kubernetes 1.26 removed the cloud providers from client-go. kube can still run that of GKE.
fn check_supported(provider: &AuthProviderConfig) -> Result<AuthProviderConfig, Error> {
    if provider.name == "gcp"
        && ["cmd-path", "id-token"]
            .iter()
            .any(|key| provider.config.contains_key(*key))
    {
        return Ok(provider.clone());
    }
    let unsupported = error(format!(
        "the kubeconfig's auth provider \"{}\" is not supported",
        provider.name
    ));
    Err(unsupported
        .with_hint("use a credential plugin, such as gke-gcloud-auth-plugin or kubelogin"))
}
