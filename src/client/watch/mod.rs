//! Follows the objects of one resource for good: a LIST, and then one WATCH after another. Where
//! a WATCH brings no events, the LIST is repeated.
//! <https://kubernetes.io/docs/reference/using-api/api-concepts/#efficient-detection-of-changes>

use std::convert::Infallible;
use std::fmt::Write;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use super::api::Client;
use super::error::ApiError;
use super::list::{ListRequest, PAGE_SIZE};
use super::net::connector::root_cause;
use super::request::{JSON, METADATA_ONLY, Request, RequestLimits};
use super::transport::Body;
use super::url;
use crate::object::schema::builtin::Resource;

pub const POLL_INTERVAL: Duration = Duration::from_secs(15);
/// A server takes 100 streams on a connection, and a watch holds one for good.
const WATCHES_PER_CONNECTION: usize = 50;
const FIRST_BACKOFF: Duration = Duration::from_millis(200);
const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// A `Retry-After` that is longer is taken for a mistake.
const MAX_RETRY_AFTER: Duration = Duration::from_mins(5);
/// After this many WATCH requests in a row have ended at once, the resource is polled.
const MAX_SHORT_WATCHES: u32 = 3;
const SHORT_WATCH: Duration = Duration::from_secs(1);
/// How a server that answers a LIST refuses a WATCH.
const NO_WATCH_CODES: [u16; 4] = [400, 403, 405, 501];

/// The times by which a watch goes. Tests shorten them.
#[derive(Clone, Copy)]
struct Timing {
    /// The server is told to end each WATCH after this long.
    watch: Duration,
    /// How late the server may begin or end its answer to a WATCH.
    tolerance: Duration,
    /// A server need not send bookmarks, so after a silence this long a LIST tells whether nothing
    /// happened, or a proxy dropped the events.
    silence: Duration,
    poll: Duration,
    /// A page that takes longer is reported as a failure, and still waited for.
    slow_page: Duration,
}

const TIMING: Timing = Timing {
    watch: Duration::from_mins(1),
    tolerance: Duration::from_secs(10),
    silence: Duration::from_mins(5),
    poll: POLL_INTERVAL,
    slow_page: Duration::from_secs(20),
};

pub struct WatchRequest {
    pub resource: Resource,
    /// `None` for all of them.
    pub namespace: Option<String>,
    /// Empty for every object.
    pub label_selector: &'static str,
    pub is_metadata_only: bool,
    /// The first LIST only finds out where to begin, and gives no events.
    pub skips_first_list: bool,
}

pub enum WatchEvent {
    /// A LIST begins. What it lacks when it ends has been deleted.
    Listing,
    Listed(Value),
    ListEnded,
    /// From now on every change comes, if only with the next poll.
    Established,
    /// The resource is polled from now on, for this reason, until a WATCH brings an event.
    Polling(String),
    Applied(Value),
    Deleted(Value),
    /// Changes may go unseen until the next `Established`.
    Failed(ApiError),
}

/// Spreads watches over as many connections as they need.
pub struct Watcher {
    client: Client,
    connections: Vec<Arc<OnceCell<Client>>>,
    timing: Timing,
}

/// Dropping it ends the watch.
pub struct WatchHandle(JoinHandle<()>);

impl Drop for WatchHandle {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Watcher {
    pub fn new(client: &Client) -> Self {
        Self {
            client: client.clone(),
            connections: vec![Arc::new(OnceCell::from(client.clone()))],
            timing: TIMING,
        }
    }

    pub fn start(
        &mut self,
        request: WatchRequest,
        emit: impl FnMut(WatchEvent) + Send + 'static,
    ) -> WatchHandle {
        let has_room =
            |connection: &&Arc<_>| Arc::strong_count(connection) <= WATCHES_PER_CONNECTION;
        let connection = self.connections.iter().find(has_room).cloned();
        let connection = connection.unwrap_or_else(|| {
            let connection = Arc::default();
            self.connections.push(Arc::clone(&connection));
            connection
        });
        let reflector = Reflector {
            client: self.client.clone(),
            request,
            timing: self.timing,
            emit: Box::new(emit),
            is_polling: false,
            short_watches: 0,
        };
        WatchHandle(tokio::spawn(reflector.run(connection)))
    }
}

/// Lists and watches one resource, as client-go's type of this name does.
struct Reflector {
    client: Client,
    request: WatchRequest,
    timing: Timing,
    emit: Box<dyn FnMut(WatchEvent) + Send>,
    is_polling: bool,
    short_watches: u32,
}

/// How a WATCH ended without a failure.
enum Ending {
    /// The next one can go on from there.
    Complete,
    /// A new LIST is due, as after a 410.
    Expired,
    /// No WATCH can be relied on, for this reason.
    Useless(String),
}

/// How far the events have come.
struct Position {
    resource_version: String,
    reached_at: Instant,
}

#[derive(Deserialize)]
struct Line {
    r#type: String,
    object: Value,
}

impl Reflector {
    /// After a failure it begins with a new LIST, which is right even if the server has since been
    /// restored from a backup.
    async fn run(mut self, connection: Arc<OnceCell<Client>>) {
        let (first, mut backoff) = (self.client.clone(), FIRST_BACKOFF);
        loop {
            let began = Instant::now();
            let Err(error) = match connection
                .get_or_try_init(|| first.with_new_connection())
                .await
            {
                Ok(client) => {
                    self.client = client.clone();
                    self.follow().await
                }
                Err(error) => Err(ApiError::SignIn(Box::new(error))),
            };
            if began.elapsed() > 3 * MAX_BACKOFF {
                backoff = FIRST_BACKOFF;
            }
            let pause = error.retry_after().unwrap_or_default();
            (self.emit)(WatchEvent::Failed(error));
            sleep(pause.clamp(backoff, MAX_RETRY_AFTER)).await;
            backoff = MAX_BACKOFF.min(2 * backoff);
        }
    }

    async fn follow(&mut self) -> Result<Infallible, ApiError> {
        loop {
            let version = self.list().await?;
            let next_poll = Instant::now() + self.timing.poll;
            if self.is_polling {
                (self.emit)(WatchEvent::Established);
            }
            let ending = match version {
                Some(version) => self.watch_from(version).await?,
                None => Ending::Useless("its LIST has no resourceVersion".to_owned()),
            };
            if let Ending::Useless(reason) = ending
                && !std::mem::replace(&mut self.is_polling, true)
            {
                (self.emit)(WatchEvent::Polling(reason));
                (self.emit)(WatchEvent::Established);
            }
            if self.is_polling {
                sleep_until(next_poll).await;
            }
        }
    }

    /// Returns the list's `resourceVersion`.
    async fn list(&mut self) -> Result<Option<String>, ApiError> {
        let list = ListRequest {
            label_selector: self.request.label_selector,
            is_metadata_only: self.request.is_metadata_only,
            ..ListRequest::new(&self.request.resource, self.request.namespace.as_deref())
        };
        let is_skipped = self.request.skips_first_list;
        if !is_skipped {
            (self.emit)(WatchEvent::Listing);
        }
        let (mut token, limit) = (None, if is_skipped { 1 } else { PAGE_SIZE });
        loop {
            let mut reading = pin!(list.page(&self.client, limit, token.as_deref()));
            let page = if let Ok(page) = timeout(self.timing.slow_page, &mut reading).await {
                page?
            } else {
                let error = self.unreachable(format!("no answer in {:?}", self.timing.slow_page));
                (self.emit)(WatchEvent::Failed(error));
                reading.await?
            };
            if std::mem::take(&mut self.request.skips_first_list) {
                return Ok(page.resource_version);
            }
            for item in page.items {
                let object = serde_json::from_slice(&item.json).unwrap_or_default();
                (self.emit)(WatchEvent::Listed(object));
            }
            token = page.continue_token;
            if token.is_none() {
                (self.emit)(WatchEvent::ListEnded);
                return Ok(page.resource_version);
            }
        }
    }

    /// Renews the WATCH until a LIST is due.
    async fn watch_from(&mut self, resource_version: String) -> Result<Ending, ApiError> {
        let mut position = Position {
            resource_version,
            reached_at: Instant::now(),
        };
        loop {
            let began = Instant::now();
            let request = self.watch_request(&position);
            let outcome = match timeout(self.timing.tolerance, self.client.open(&request)).await {
                Ok(Ok(body)) => {
                    (self.emit)(WatchEvent::Established);
                    self.read_events(body, &mut position).await
                }
                Ok(Err(error)) if error.has_code(410) => Ok(Ending::Expired),
                Ok(Err(error)) if NO_WATCH_CODES.iter().any(|code| error.has_code(*code)) => {
                    return Ok(Ending::Useless(error.to_string()));
                }
                Ok(Err(error)) => return Err(error),
                Err(_) => return Ok(Ending::Useless("a WATCH gets no answer".to_owned())),
            };
            self.short_watches = match began.elapsed() {
                time if time < SHORT_WATCH => self.short_watches.saturating_add(1),
                _ => 0,
            };
            match outcome {
                _ if self.short_watches >= MAX_SHORT_WATCHES => {
                    return Ok(Ending::Useless("each WATCH ends at once".to_owned()));
                }
                Ok(Ending::Complete)
                    if self.is_polling || position.reached_at.elapsed() > self.timing.silence =>
                {
                    return Ok(Ending::Expired);
                }
                Ok(Ending::Complete) => {}
                other => return other,
            }
        }
    }

    fn watch_time(&self) -> Duration {
        if self.is_polling {
            self.timing.poll
        } else {
            self.timing.watch
        }
    }

    fn watch_request(&self, from: &Position) -> Request {
        let request = &self.request;
        let mut path = format!(
            "{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
            url::collection(&request.resource, request.namespace.as_deref()),
            self.watch_time().as_secs(),
            url::escape(&from.resource_version),
        );
        if !request.label_selector.is_empty() {
            let _ = write!(
                path,
                "&labelSelector={}",
                url::escape(request.label_selector)
            );
        }
        let accept = if request.is_metadata_only {
            METADATA_ONLY
        } else {
            JSON
        };
        Request::get(path).accepting(accept)
    }

    async fn read_events(
        &mut self,
        mut body: Body,
        position: &mut Position,
    ) -> Result<Ending, ApiError> {
        let end = Instant::now() + self.watch_time();
        let mut buffer = Vec::new();
        loop {
            let deadline = if self.is_polling {
                end
            } else {
                end + self.timing.tolerance
            };
            let frame = match timeout_at(deadline, body.frame()).await {
                Ok(Some(frame)) => frame.map_err(|cause| self.unreachable(root_cause(&*cause)))?,
                Ok(None) => return Ok(Ending::Complete),
                Err(_) => {
                    let reason =
                        "a WATCH outlasts its timeout, so a proxy may be holding back its events";
                    return Ok(Ending::Useless(reason.to_owned()));
                }
            };
            let Ok(data) = frame.into_data() else {
                continue;
            };
            for part in data.split_inclusive(|byte| *byte == b'\n') {
                buffer.extend_from_slice(part);
                if !part.ends_with(b"\n") && buffer.len() < RequestLimits::SMALL.max_bytes {
                    continue;
                }
                match self.take_line(&std::mem::take(&mut buffer), position) {
                    Err(error) if error.has_code(410) => return Ok(Ending::Expired),
                    other => other?,
                }
                // A proxy that passes the events only when the answer ends is slower than a poll.
                if Instant::now() + self.timing.poll / 4 < end {
                    self.is_polling = false;
                }
            }
        }
    }

    fn take_line(&mut self, line: &[u8], position: &mut Position) -> Result<(), ApiError> {
        let malformed = |_| {
            self.client
                .malformed(&format!("/…/{}", self.request.resource.plural))
        };
        let Line { r#type, object } = serde_json::from_slice(line).map_err(malformed)?;
        if r#type == "ERROR" {
            let code = StatusCode::from_bytes(object["code"].to_string().as_bytes());
            let code = code.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            return Err(ApiError::from_answer(
                code,
                object.to_string().as_bytes(),
                false,
            ));
        }
        if let Some(version) = object["metadata"]["resourceVersion"].as_str() {
            *position = Position {
                resource_version: version.to_owned(),
                reached_at: Instant::now(),
            };
        }
        match r#type.as_str() {
            "ADDED" | "MODIFIED" => (self.emit)(WatchEvent::Applied(object)),
            "DELETED" => (self.emit)(WatchEvent::Deleted(object)),
            _ => {}
        }
        Ok(())
    }

    fn unreachable(&self, cause: String) -> ApiError {
        let server = self.client.endpoint().server.clone();
        ApiError::Unreachable { server, cause }
    }
}

#[cfg(test)]
mod tests;
