//! The two HTTP servers: one for metrics and probes, and one for the report.
//!
//! They run apart from the thread that checks, so that no probe waits for a check.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::header::{
    CACHE_CONTROL, CONTENT_TYPE, HOST, IF_NONE_MATCH, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use http::uri::Authority;
use http::{Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};

use super::board::SharedBoard;
use super::histories::HistoryRequest;
use crate::client::is_loopback_host;
use crate::model::{Code, Error};
use crate::report::overview::Overview;
use crate::report::{self, Format, Invocation, RenderContext, Report};

/// A connection serves one request. These bound what clients that say nothing can hold.
const MAX_CONNECTIONS: usize = 128;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(10);
const HTML: &str = "text/html; charset=utf-8";

#[derive(Clone)]
pub enum Site {
    /// It shows no value of any object.
    Metrics,
    /// It has no sign-in, so only this machine may ask.
    Page(Arc<Page>),
}

pub struct Page {
    /// The commands that it suggests repeat this.
    pub invocation: Invocation,
    /// For each cluster.
    pub histories: Vec<mpsc::Sender<HistoryRequest>>,
}

/// A content type and a body, or the status of an answer that says no more.
type Content = Result<(&'static str, String), StatusCode>;

/// Returns the address too, since the kernel picks a port for 0.
pub async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), Error> {
    let failed = |cause| {
        Error::new(
            Code::Configuration,
            format!("cannot listen on {address}: {cause}"),
        )
    };
    let listener = TcpListener::bind(address).await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    Ok((listener, address))
}

pub async fn serve(listener: TcpListener, site: Site, board: SharedBoard) {
    let service = hyper::service::service_fn(move |request| {
        let content = content(request, site.clone(), board.clone());
        async { Ok::<_, Infallible>(response(content.await)) }
    });
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((stream, _)) => {
                    let serving = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service.clone());
                    connections.push(tokio::time::timeout(CONNECTION_TIMEOUT, serving));
                }
                // Such as too many open files, which would come again at once.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            },
            Some(_) = connections.next() => {}
        }
    }
}

async fn content(request: Request<Incoming>, site: Site, board: SharedBoard) -> Content {
    let header = |name| request.headers().get(name)?.to_str().ok();
    match (site, request.uri().path()) {
        (Site::Page(_), _) if !header(HOST).is_some_and(is_loopback) => Err(StatusCode::FORBIDDEN),
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            Err(StatusCode::METHOD_NOT_ALLOWED)
        }
        (Site::Metrics, "/readyz") if !board.lock().is_watching() => {
            Err(StatusCode::SERVICE_UNAVAILABLE)
        }
        (Site::Metrics, "/healthz" | "/readyz") => Err(StatusCode::OK),
        (Site::Metrics, "/metrics") => {
            render(
                &board,
                "text/plain; version=0.0.4; charset=utf-8",
                |overview| {
                    Ok(overview.gauges(Timestamp::now())
                        + &report::render_counters(&overview.counters))
                },
            )
            .await
        }
        (Site::Page(_), "/")
            if header(IF_NONE_MATCH).map(|tag| tag.trim_matches('"'))
                == Some(&board.lock().version()) =>
        {
            Err(StatusCode::NOT_MODIFIED)
        }
        (Site::Page(page), "/") => {
            render(&board, HTML, move |overview| {
                report::live_page(overview, &context(&page.invocation))
            })
            .await
        }
        (Site::Page(page), "/history") => {
            let query = request.uri().query().unwrap_or_default();
            let report = history(&page, &board, query).await;
            let html = report::history_section(&report.ok_or(StatusCode::NOT_FOUND)?);
            Ok((HTML, html.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?))
        }
        (Site::Page(page), "/report.json") => {
            render(&board, "application/json", move |overview| {
                report::render(
                    &overview.to_report(),
                    Format::Json,
                    &context(&page.invocation),
                )
            })
            .await
        }
        _ => Err(StatusCode::NOT_FOUND),
    }
}

/// `None` unless the `query` names a release that is being watched.
async fn history(page: &Page, board: &SharedBoard, query: &str) -> Option<Report> {
    let (_, anchor) = form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "release")?;
    let release = board.lock().key_of(&anchor)?;
    let (requests, (answer, report)) = (page.histories.get(release.cluster)?, oneshot::channel());
    requests
        .send(HistoryRequest { release, answer })
        .await
        .ok()?;
    report.await.ok()
}

fn context(invocation: &Invocation) -> RenderContext<'_> {
    RenderContext {
        now: Timestamp::now(),
        width: None,
        invocation,
    }
}

/// On another thread, since this one also drives the connections to the clusters.
async fn render(
    board: &SharedBoard,
    content_type: &'static str,
    render: impl FnOnce(&Overview) -> Result<String, String> + Send + 'static,
) -> Content {
    let overview = board.lock().overview();
    match tokio::task::spawn_blocking(move || render(&overview)).await {
        Ok(Ok(text)) => Ok((content_type, text)),
        _ => Err(StatusCode::INTERNAL_SERVER_ERROR),
    }
}

fn response(content: Content) -> Response<Full<Bytes>> {
    let (status, content_type, body) = match content {
        Ok((content_type, body)) => (StatusCode::OK, content_type, body),
        Err(status) => (status, "text/plain; charset=utf-8", format!("{status}\n")),
    };
    let response = Response::builder()
        .status(status)
        .header(CONTENT_TYPE, content_type)
        .header(CACHE_CONTROL, "no-store")
        .header(X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(X_FRAME_OPTIONS, "DENY");
    response.body(Full::from(body)).unwrap_or_default()
}

/// A web page can point a name of its own at this machine, but its requests then carry that name.
pub fn is_loopback(host: &str) -> bool {
    !host.contains('@')
        && host
            .parse::<Authority>()
            .is_ok_and(|authority| is_loopback_host(authority.host()))
}
