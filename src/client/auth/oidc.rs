//! `auth-provider: oidc`. A provider may accept each refresh token only once, so the new one is
//! written back to the kubeconfig, as client-go does. kube's provider drops it, which signs the
//! user out.
//! <https://github.com/kubernetes/client-go/blob/v0.34.0/plugin/pkg/client/auth/oidc/oidc.go>

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Uri};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use jiff::Timestamp;
use serde_json::Value;
use tempfile::NamedTempFile;
use tower::BoxError;

use crate::client::config::endpoint::data_or_file;
use crate::client::config::kubeconfig::{self, Entry, error};
use crate::client::config::settings::ProxyVariables;
use crate::client::net::connector::{self, HttpVersion};
use crate::client::net::{proxy, tls};
use crate::manifest::emit;
use crate::model::Error;
use crate::object::base64;

/// A token that expires sooner is refreshed.
const EXPIRY_MARGIN_SECONDS: f64 = 10.0;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const LOCK_POLLS: usize = 100;
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(100);

type Config = HashMap<String, String>;

/// An ID token that has not expired. `config` is the provider's, as `user` had it at the start.
pub async fn id_token(
    config: &Config,
    user: &Entry,
    proxies: &ProxyVariables,
) -> Result<String, Error> {
    if let Some(token) = config.get("id-token").filter(|token| is_fresh(token)) {
        return Ok(token.clone());
    }
    let cannot_save = |cause: io::Error| {
        error(format!(
            "the OIDC token has expired, and a new one cannot be saved in {}: {cause}",
            user.file.display()
        ))
    };
    // Both come before the refresh, so that a token is never spent if its successor would be lost.
    let _lock = Lock::acquire(&user.file).await.map_err(cannot_save)?;
    let file = user.file.canonicalize().map_err(cannot_save)?;
    let successor = successor_of(&file).map_err(cannot_save)?;

    // Another process may have refreshed the token since the start.
    let mut content = kubeconfig::read_file(&file)?;
    let stored = provider_config(&mut content, &user.name)
        .filter(|stored| {
            ["idp-issuer-url", "client-id"]
                .iter()
                .all(|key| stored[key].as_str().unwrap_or_default() == setting(config, key))
        })
        .ok_or_else(|| {
            error(format!(
                "the user \"{}\" of {} changed during the run",
                user.name,
                file.display()
            ))
        })?;
    if let Some(token) = stored["id-token"].as_str().filter(|token| is_fresh(token)) {
        return Ok(token.to_owned());
    }
    let refresh_token = stored["refresh-token"]
        .as_str()
        .filter(|token| !token.is_empty());
    let refresh_token = refresh_token.ok_or_else(|| {
        error("the OIDC token has expired, and there is no refresh token")
            .with_hint("sign in again")
    })?;

    let answer = refresh(config, refresh_token, user, proxies)
        .await
        .map_err(|cause| {
            error(format!("cannot refresh the OIDC token: {cause}")).with_hint("sign in again")
        })?;
    for (ours, theirs) in [("id-token", "id_token"), ("refresh-token", "refresh_token")] {
        if let Some(token) = answer[theirs].as_str().filter(|token| !token.is_empty()) {
            stored[ours] = token.into();
        }
    }
    replace(&file, successor, &emit::render(&content)).map_err(cannot_save)?;
    answer["id_token"]
        .as_str()
        .map(str::to_owned)
        .ok_or_else(|| error("the OIDC provider gave no ID token"))
}

fn setting<'a>(config: &'a Config, key: &str) -> &'a str {
    config.get(key).map_or("", String::as_str)
}

fn is_fresh(token: &str) -> bool {
    let expiry = || {
        let claims = ::base64::Engine::decode(
            &::base64::prelude::BASE64_URL_SAFE_NO_PAD,
            token.split('.').nth(1)?,
        )
        .ok()?;
        serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()
    };
    expiry().is_some_and(|expiry| {
        Timestamp::now().as_duration().as_secs_f64() + EXPIRY_MARGIN_SECONDS < expiry
    })
}

fn provider_config<'a>(kubeconfig: &'a mut Value, user: &str) -> Option<&'a mut Value> {
    let named = kubeconfig
        .get_mut("users")?
        .as_array_mut()?
        .iter_mut()
        .find(|named| named["name"] == user)?;
    named
        .pointer_mut("/user/auth-provider/config")
        .filter(|config| config.is_object())
}

/// Returns the provider's answer to the grant.
async fn refresh(
    config: &Config,
    refresh_token: &str,
    user: &Entry,
    proxies: &ProxyVariables,
) -> Result<Value, BoxError> {
    let authority_file = config
        .get("idp-certificate-authority")
        .map(|path| user.path_to(path));
    let authority_data = config
        .get("idp-certificate-authority-data")
        .map(String::as_str);
    let authorities = data_or_file(
        "OIDC certificate authority",
        authority_data,
        authority_file.as_deref(),
    )?;
    let tls = tls::client_config(tls::Trust::new(authorities.as_deref(), false), None)?;

    let issuer = setting(config, "idp-issuer-url").trim_end_matches('/');
    let discovery =
        Request::get(format!("{issuer}/.well-known/openid-configuration")).body(Full::default())?;
    let provider = exchange(discovery, &tls, proxies).await?;
    let token_endpoint: Uri = provider["token_endpoint"]
        .as_str()
        .ok_or("the provider names no token endpoint")?
        .parse()?;

    let grant = |more: &[(&str, &str)]| {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.extend_pairs([
            ("grant_type", "refresh_token"),
            ("refresh_token", refresh_token),
        ])
        .extend_pairs(more);
        Request::post(&token_endpoint)
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(Full::from(form.finish()))
    };
    let (id, secret) = (
        setting(config, "client-id"),
        setting(config, "client-secret"),
    );
    if secret.is_empty() {
        return exchange(grant(&[("client_id", id)])?, &tls, proxies).await;
    }
    // Providers take the client's secret in a header or in the form, and client-go tries both.
    let [id_escaped, secret_escaped] = [id, secret]
        .map(|text| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>());
    let basic = format!(
        "Basic {}",
        base64::encode(format!("{id_escaped}:{secret_escaped}").as_bytes())
    );
    let mut with_header = grant(&[])?;
    with_header
        .headers_mut()
        .insert(AUTHORIZATION, basic.parse()?);
    if let Ok(answer) = exchange(with_header, &tls, proxies).await {
        return Ok(answer);
    }
    exchange(
        grant(&[("client_id", id), ("client_secret", secret)])?,
        &tls,
        proxies,
    )
    .await
}

async fn exchange(
    request: Request<Full<Bytes>>,
    tls: &rustls::ClientConfig,
    proxies: &ProxyVariables,
) -> Result<Value, BoxError> {
    let proxy = proxy::choose(request.uri(), None, proxies)?;
    let client = Client::builder(TokioExecutor::new()).build(connector::new(
        tls,
        None,
        proxy,
        HttpVersion::Http1,
    )?);
    let host = request.uri().host().unwrap_or_default().to_owned();
    let answer = tokio::time::timeout(REQUEST_TIMEOUT, async {
        let (head, body) = client
            .request(request)
            .await
            .map_err(|cause| format!("cannot reach {host}: {}", connector::root_cause(&cause)))?
            .into_parts();
        if !head.status.is_success() {
            return Err(BoxError::from(format!("{host} answered {}", head.status)));
        }
        Ok(Limited::new(body, 1 << 20).collect().await?.to_bytes())
    });
    serde_json::from_slice(&answer.await??)
        .map_err(|_| format!("the answer of {host} is not JSON").into())
}

/// A file beside `file` that can take its place.
fn successor_of(file: &Path) -> io::Result<NamedTempFile> {
    let metadata = File::options().write(true).open(file)?.metadata()?;
    let successor = NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    successor
        .as_file()
        .set_permissions(metadata.permissions())?;
    // Under sudo, the file must stay the user's.
    let owner = (
        std::os::unix::fs::MetadataExt::uid(&metadata),
        std::os::unix::fs::MetadataExt::gid(&metadata),
    );
    let _ = std::os::unix::fs::fchown(successor.as_file(), Some(owner.0), Some(owner.1));
    Ok(successor)
}

fn replace(file: &Path, mut successor: NamedTempFile, text: &str) -> io::Result<()> {
    successor.write_all(text.as_bytes())?;
    successor.as_file().sync_all()?;
    // A file that is mounted into a container can be written, but not replaced.
    successor
        .persist(file)
        .map(drop)
        .or_else(|_| fs::write(file, text))
}

/// client-go's lock on a kubeconfig: a file beside it that only one process can create.
struct Lock(PathBuf);

impl Lock {
    async fn acquire(file: &Path) -> io::Result<Self> {
        let path = file.with_added_extension("lock");
        for _ in 0..LOCK_POLLS {
            match File::create_new(&path) {
                Ok(_) => return Ok(Self(path)),
                Err(taken) if taken.kind() == io::ErrorKind::AlreadyExists => {
                    tokio::time::sleep(LOCK_POLL_INTERVAL).await;
                }
                Err(other) => return Err(other),
            }
        }
        Err(io::Error::other(format!(
            "{} is in the way; remove it if no kubectl or Helm is running",
            path.display()
        )))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
