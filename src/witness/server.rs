//! Serves `/witness` over HTTPS, within fixed bounds on connections and memory.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsAcceptor;

use super::review::Review;
use super::state::Witness;

/// The API server takes objects of 3 MiB, and a review has two.
const MAX_BODY_BYTES: u32 = 7 << 20;
const MAX_BYTES_IN_FLIGHT: usize = 2 * MAX_BODY_BYTES as usize;
const MAX_CONNECTIONS: usize = 128;
const MAX_BUFFER_BYTES: usize = 32 << 10;
/// For a handshake, and for a body.
const READ_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than Go keeps an idle connection, so that no review meets one that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_mins(2);

struct WitnessServer {
    witness: Arc<Witness>,
    tls: TlsAcceptor,
    /// One permit for each byte of the bodies that are being read.
    room: Semaphore,
}

pub async fn serve(listener: TcpListener, tls: ServerConfig, witness: Arc<Witness>) {
    let endpoint = Arc::new(WitnessServer {
        witness,
        tls: Arc::new(tls).into(),
        room: Semaphore::new(MAX_BYTES_IN_FLIGHT),
    });
    let mut connections = JoinSet::new();
    loop {
        let accepted = listener.accept().await;
        while connections.try_join_next().is_some() {}
        match accepted {
            Ok((stream, _)) if connections.len() < MAX_CONNECTIONS => {
                connections.spawn(Arc::clone(&endpoint).serve_connection(stream));
            }
            // Closing it lets the write go on at once.
            Ok(_) => endpoint.witness.note_lost_review(),
            // Such as too many open files, which would come again at once.
            Err(_) => {
                endpoint.witness.note_lost_review();
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

impl WitnessServer {
    async fn serve_connection(self: Arc<Self>, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let Ok(Ok(stream)) = timeout(READ_TIMEOUT, self.tls.accept(stream)).await else {
            return;
        };
        let service = hyper::service::service_fn(|request| async {
            Ok::<_, Infallible>(response(self.answer(request).await))
        });
        let _ = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .max_buf_size(MAX_BUFFER_BYTES)
            .serve_connection(TokioIo::new(stream), service)
            .await;
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<String, StatusCode> {
        if request.uri().path() != "/witness" {
            return Err(StatusCode::NOT_FOUND);
        }
        if request.method() != Method::POST {
            return Err(StatusCode::METHOD_NOT_ALLOWED);
        }
        let length = request.body().size_hint().exact();
        let length = u32::try_from(length.ok_or(StatusCode::LENGTH_REQUIRED)?).ok();
        let length = length.filter(|length| *length <= MAX_BODY_BYTES);
        let length = length.ok_or(StatusCode::PAYLOAD_TOO_LARGE)?;
        let Ok(_room) = self.room.try_acquire_many(length) else {
            self.witness.note_lost_review();
            return Err(StatusCode::SERVICE_UNAVAILABLE);
        };
        let Ok(Ok(body)) = timeout(READ_TIMEOUT, request.into_body().collect()).await else {
            self.witness.note_lost_review();
            return Err(StatusCode::REQUEST_TIMEOUT);
        };
        let body = body.to_bytes();
        let review = Review::parse(&body).ok_or(StatusCode::BAD_REQUEST)?;
        let write = review.write();
        let warning = write.and_then(|write| self.witness.review(&write, Instant::now()));
        Ok(review.allow(warning))
    }
}

fn response(answer: Result<String, StatusCode>) -> Response<Full<Bytes>> {
    let (status, content_type, body) = match answer {
        Ok(json) => (StatusCode::OK, "application/json", json),
        Err(status) => (status, "text/plain", format!("{status}\n")),
    };
    let response = Response::builder().status(status);
    let response = response.header(CONTENT_TYPE, content_type);
    response.body(Full::from(body)).unwrap_or_default()
}
