//! One request to one answer, with a valid credential and the best HTTP that the server speaks.
//!
//! kube's own client speaks HTTP/1.1 and opens a connection for each request of a burst, which
//! takes three times as long as one HTTP/2 connection.

use std::error::Error as StdError;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{Method, Response, StatusCode, Uri};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::connect::Connection as _;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use tokio::sync::Mutex;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, Service, ServiceBuilder, ServiceExt};
use tower_http::decompression::DecompressionLayer;

use super::auth::credentials;
use super::config::endpoint::Endpoint;
use super::config::kubeconfig::error;
use super::config::settings::ProxyVariables;
use super::net::connector::{self, HttpVersion, error_chain, root_cause};
use super::net::proxy;
use super::net::tls::{self, Trust};
use super::request::{PROGRAM, Request};
use crate::model::Error;

/// As many as Go follows.
const MAX_REDIRECTS: usize = 10;

/// It arrives as it is read, already decompressed.
pub type Body = UnsyncBoxBody<Bytes, BoxError>;
pub type HttpService = BoxCloneSyncService<http::Request<Full<Bytes>>, Response<Body>, BoxError>;

pub struct Transport {
    pub endpoint: Endpoint,
    proxies: ProxyVariables,
    lacks_http2: Arc<AtomicBool>,
    sign_in: Mutex<SignIn>,
    pub rotation: Arc<AuthorityRotation>,
}

/// Whether a new certificate authority is taken from where the first one came from.
#[derive(Default)]
pub struct AuthorityRotation {
    pub is_followed: AtomicBool,
    pub has_happened: AtomicBool,
}

struct SignIn {
    services: Arc<Services>,
    /// The last attempt to renew the credential, if it failed.
    failure: Option<(Instant, Error)>,
}

/// Both send the same credential.
struct Services {
    http2: HttpService,
    http1: HttpService,
    /// The authorities that the server's certificate is verified against.
    authorities: Option<Vec<u8>>,
}

/// Why no answer came.
pub enum TransportError {
    NoConnection(String),
    Dropped(String),
    /// Trying again would not help.
    Permanent(String),
    /// The TLS handshake failed.
    Untrusted(String),
    SignIn(Error),
}

impl Transport {
    pub async fn new(endpoint: Endpoint, proxies: ProxyVariables) -> Result<Self, Error> {
        let lacks_http2 = Arc::new(AtomicBool::new(endpoint.url.scheme_str() != Some("https")));
        let services = Services::sign_in(&endpoint, &proxies, &lacks_http2).await?;
        Ok(Self {
            endpoint,
            proxies,
            lacks_http2,
            rotation: Arc::default(),
            sign_in: Mutex::new(SignIn {
                services,
                failure: None,
            }),
        })
    }

    pub async fn with_new_connection(&self) -> Result<Self, Error> {
        let endpoint = Endpoint {
            authorities: self.sign_in.lock().await.services.authorities.clone(),
            ..self.endpoint.clone()
        };
        Ok(Self {
            rotation: Arc::clone(&self.rotation),
            ..Self::new(endpoint.with_current_credential(), self.proxies.clone()).await?
        })
    }

    /// Sends every request to `service`, in place of the network.
    #[cfg(test)]
    pub fn set_service(&mut self, service: HttpService) {
        self.sign_in.get_mut().services = Arc::new(Services {
            http2: service.clone(),
            http1: service,
            authorities: None,
        });
    }

    pub async fn send(&self, request: &Request) -> Result<Response<Body>, TransportError> {
        let sent_at = Instant::now();
        let services = Arc::clone(&self.sign_in.lock().await.services);
        let outcome = self.follow_redirects(&services, request).await;
        let may_renewal_help = match &outcome {
            Ok(answer) => {
                answer.status() == StatusCode::UNAUTHORIZED
                    && credentials::is_renewable(&self.endpoint)
            }
            Err(TransportError::Untrusted(_)) => {
                self.current_endpoint().authorities != services.authorities
            }
            Err(_) => false,
        };
        if !may_renewal_help {
            return outcome;
        }
        let renewed = self
            .renew(&services, sent_at)
            .await
            .map_err(TransportError::SignIn)?;
        self.follow_redirects(&renewed, request).await
    }

    fn current_endpoint(&self) -> Endpoint {
        if self.rotation.is_followed.load(Ordering::Relaxed) {
            let endpoint = self.endpoint.with_current_authorities();
            endpoint.with_current_credential()
        } else {
            self.endpoint.with_current_credential()
        }
    }

    /// Many requests find the same credential expired. The first renews it, and the others share
    /// the outcome. A request that is sent after a failure tries again.
    async fn renew(
        &self,
        expired: &Arc<Services>,
        sent_at: Instant,
    ) -> Result<Arc<Services>, Error> {
        let mut sign_in = self.sign_in.lock().await;
        if Arc::ptr_eq(&sign_in.services, expired) {
            if let Some((_, error)) = sign_in
                .failure
                .as_ref()
                .filter(|(failed_at, _)| *failed_at > sent_at)
            {
                return Err(error.clone());
            }
            let endpoint = self.current_endpoint();
            if endpoint.authorities != expired.authorities {
                self.rotation.has_happened.store(true, Ordering::Relaxed);
            }
            let outcome = Services::sign_in(&endpoint, &self.proxies, &self.lacks_http2).await;
            sign_in.failure = outcome
                .as_ref()
                .err()
                .map(|error| (Instant::now(), error.clone()));
            sign_in.services = outcome?;
        }
        Ok(Arc::clone(&sign_in.services))
    }

    async fn follow_redirects(
        &self,
        services: &Services,
        request: &Request,
    ) -> Result<Response<Body>, TransportError> {
        let permanent = |cause: &str| TransportError::Permanent(cause.to_owned());
        let mut url: Uri = format!("{}{}", self.endpoint.server, request.path)
            .parse()
            .map_err(|_| permanent("the request's address is not valid"))?;
        for _ in 0..=MAX_REDIRECTS {
            let answer = self.exchange(services, &url, request).await?;
            let keeps_request = match answer.status().as_u16() {
                307 | 308 => true,
                301..=303 => request.method == Method::GET,
                _ => false,
            };
            let location = answer
                .headers()
                .get(LOCATION)
                .and_then(|value| value.to_str().ok());
            let follows = keeps_request && request.limits.follows_redirects;
            let (Some(location), true) = (location, follows) else {
                return Ok(answer);
            };
            url = redirected(&url, location).ok_or_else(|| {
                permanent("it redirects to an address that is not valid, or from https to http")
            })?;
        }
        Err(permanent("it redirects too many times"))
    }

    async fn exchange(
        &self,
        services: &Services,
        url: &Uri,
        request: &Request,
    ) -> Result<Response<Body>, TransportError> {
        if !self.lacks_http2.load(Ordering::Relaxed) {
            match call(services.http2.clone(), url, request).await {
                Err(_) if self.lacks_http2.load(Ordering::Relaxed) => {}
                outcome => return outcome,
            }
        }
        call(services.http1.clone(), url, request).await
    }
}

async fn call(
    mut service: HttpService,
    url: &Uri,
    request: &Request,
) -> Result<Response<Body>, TransportError> {
    let failed = |cause: BoxError| TransportError::of(&*cause);
    let request = http::Request::builder()
        .method(&request.method)
        .uri(url)
        .header(ACCEPT, request.accept)
        .header(CONTENT_TYPE, request.content_type)
        .header(USER_AGENT, PROGRAM)
        .body(Full::new(request.body.clone()))
        .map_err(|cause| TransportError::of(&cause))?;
    std::future::poll_fn(|context| service.poll_ready(context))
        .await
        .map_err(failed)?;
    service.call(request).await.map_err(failed)
}

/// `None` where the credential would leave TLS.
fn redirected(from: &Uri, location: &str) -> Option<Uri> {
    let scheme = from.scheme_str()?;
    let to: Uri = if location.starts_with('/') {
        format!("{scheme}://{}{location}", from.authority()?).parse()
    } else {
        location.parse()
    }
    .ok()?;
    (to.scheme_str()? == "https" || to.scheme_str()? == scheme).then_some(to)
}

impl Services {
    async fn sign_in(
        endpoint: &Endpoint,
        proxies: &ProxyVariables,
        lacks_http2: &Arc<AtomicBool>,
    ) -> Result<Arc<Self>, Error> {
        let cluster = &endpoint.cluster;
        let credentials = credentials::obtain(endpoint, proxies).await?;
        let trust = Trust::new(
            endpoint.authorities.as_deref(),
            cluster.insecure_skip_tls_verify == Some(true),
        );
        let tls = tls::client_config(trust, credentials.certificate.as_ref())?;
        let proxy = proxy::choose(&endpoint.url, cluster.proxy_url.as_deref(), proxies)?;

        // kube's layer panics on a token that no header can hold.
        if let Some(token) = &credentials.headers.token
            && secrecy::ExposeSecret::expose_secret(token).contains(|c: char| c.is_ascii_control())
        {
            return Err(error(
                "the token has a line break or another control character in it",
            ));
        }
        let mut config = kube::Config::new(endpoint.url.clone());
        config.auth_info = credentials.headers;
        let unusable = |cause: kube::Error| {
            error(format!(
                "the kubeconfig's user cannot be used: {}",
                root_cause(&cause)
            ))
        };
        let compresses =
            cluster.disable_compression != Some(true) && !proxy::is_loopback(&endpoint.url);
        let layers = ServiceBuilder::new()
            .map_response(|answer: Response<_>| answer.map(BodyExt::boxed_unsync))
            .layer(DecompressionLayer::new().gzip(compresses))
            .option_layer(config.auth_layer().map_err(unusable)?)
            .layer(config.extra_headers_layer().map_err(unusable)?)
            .map_err(BoxError::from);

        let service = |version| {
            let lacks_http2 = Arc::clone(lacks_http2);
            let connector = connector::new(
                &tls,
                cluster.tls_server_name.as_deref(),
                proxy.clone(),
                version,
            )?
            .map_result(move |stream| match stream {
                Ok(stream)
                    if version == HttpVersion::Http2 && !stream.connected().is_negotiated_h2() =>
                {
                    lacks_http2.store(true, Ordering::Relaxed);
                    Err(BoxError::from("the server does not speak HTTP/2"))
                }
                other => other,
            });
            Ok::<_, Error>(HttpService::new(
                layers.service(http_client(version).build(connector)),
            ))
        };
        Ok(Arc::new(Self {
            http2: service(HttpVersion::Http2)?,
            http1: service(HttpVersion::Http1)?,
            authorities: endpoint.authorities.clone(),
        }))
    }
}

fn http_client(version: HttpVersion) -> hyper_util::client::legacy::Builder {
    let mut builder = hyper_util::client::legacy::Client::builder(TokioExecutor::new());
    builder
        // Unless it knows the version beforehand, the pool opens a connection for each request.
        .http2_only(version == HttpVersion::Http2)
        // With the default windows, a large answer from afar waits for many round trips.
        .http2_initial_stream_window_size(16 << 20)
        .http2_initial_connection_window_size(32 << 20)
        .http2_max_frame_size(1 << 20)
        .timer(TokioTimer::new())
        // A watch that hears nothing must be told from a connection that is lost.
        .http2_keep_alive_interval(Duration::from_secs(10))
        .http2_keep_alive_timeout(Duration::from_secs(10));
    builder
}

impl TransportError {
    pub fn of(error: &(dyn StdError + 'static)) -> Self {
        let cause = root_cause(error);
        if error_chain(error).any(<dyn StdError>::is::<kube::client::AuthError>) {
            return Self::Permanent(format!(
                "the kubeconfig's auth provider gave no credential ({cause})"
            ));
        }
        // `io::Error` hides the TLS error inside it from the chain, so its words must tell.
        if ["certificate", "received corrupt message", "fatal alert"]
            .iter()
            .any(|words| cause.contains(words))
        {
            return Self::Untrusted(cause);
        }
        let is_connect = error_chain(error)
            .filter_map(|error| error.downcast_ref())
            .any(hyper_util::client::legacy::Error::is_connect);
        if is_connect {
            Self::NoConnection(cause)
        } else {
            Self::Dropped(cause)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_never_leaves_tls() {
        for (from, location, expected) in [
            ("https://a/x", "/y?z", Some("https://a/y?z")),
            ("https://a/x", "https://b/y", Some("https://b/y")),
            ("http://a/x", "http://b/y", Some("http://b/y")),
            ("https://a/x", "http://a/y", None),
            ("https://a/x", "not an address", None),
        ] {
            let to = redirected(&from.parse().unwrap(), location).map(|url| url.to_string());
            assert_eq!(to.as_deref(), expected, "{location}");
        }
    }
}
