//! Opens connections: TCP, then any proxy, then TLS.

use std::error::Error as StdError;
use std::time::Duration;

use http::Uri;
use hyper_rustls::{
    FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream,
};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};

use crate::client::config::kubeconfig::error;
use crate::model::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A stream to the server. It is itself TLS if it leads through an https proxy.
type Route = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

pub type Connector = HttpsConnector<Route>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HttpVersion {
    Http1,
    Http2,
}

pub fn new(
    tls: &ClientConfig,
    server_name: Option<&str>,
    proxy: Option<Intercept>,
    version: HttpVersion,
) -> Result<Connector, Error> {
    let mut builder = HttpsConnectorBuilder::new()
        .with_tls_config(tls.clone())
        .https_or_http();
    if let Some(name) = server_name {
        let name = name
            .to_owned()
            .try_into()
            .map_err(|_| error(format!("the TLS server name \"{name}\" is not a host name")))?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let route = route(tls, proxy);
    Ok(match version {
        HttpVersion::Http1 => builder.enable_http1().wrap_connector(route),
        HttpVersion::Http2 => builder.enable_all_versions().wrap_connector(route),
    })
}

fn route(tls: &ClientConfig, proxy: Option<Intercept>) -> Route {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // HTTP/1.1 has no pings by which to notice that the other side is gone.
    tcp.set_keepalive(Some(Duration::from_secs(12)));
    tcp.set_keepalive_interval(Some(Duration::from_secs(2)));
    tcp.set_keepalive_retries(Some(4));
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    let Some(proxy) = proxy else {
        return Route::new(
            tcp.map_response(MaybeHttpsStream::Http)
                .map_err(BoxError::from),
        );
    };
    let address = proxy.uri().clone();
    if matches!(address.scheme_str(), Some("socks5" | "socks5h")) {
        let mut socks = SocksV5::new(address, tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.to_owned(), password.to_owned());
        }
        return Route::new(
            socks
                .map_response(MaybeHttpsStream::Http)
                .map_err(|cause| through_proxy(&cause)),
        );
    }
    let to_proxy = HttpsConnectorBuilder::new()
        .with_tls_config(tls.clone())
        .https_or_http()
        .enable_http1()
        .wrap_connector(tcp);
    let mut tunnel = Tunnel::new(address, to_proxy);
    if let Some(header) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(header.clone());
    }
    Route::new(tunnel.map_err(|cause| through_proxy(&cause)))
}

fn through_proxy(error: &(dyn StdError + 'static)) -> BoxError {
    format!("the proxy failed: {}", root_cause(error)).into()
}

pub fn error_chain<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

pub fn root_cause(error: &(dyn StdError + 'static)) -> String {
    let cause = error_chain(error).last().map(ToString::to_string);
    let mut cause = cause.unwrap_or_default();
    // rustls ends some errors with a link that is meant for programmers.
    cause.truncate(cause.find(": https://docs.rs/").unwrap_or(cause.len()));
    cause
}
