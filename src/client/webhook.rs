//! POSTs JSON to a URL of the user's. Whoever knows such a URL can post to it, so no error names it.

use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{StatusCode, Uri};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tower::BoxError;

use super::api::read_body;
use super::config::settings::ProxyVariables;
use super::error::retry_after;
use super::net::connector::{self, Connector, HttpVersion, root_cause};
use super::net::{proxy, tls};
use super::request::PROGRAM;
use crate::model::{Code, Error};
use crate::object::text::one_line;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 64 << 10;
/// How much of a receiver's reason is repeated.
const MAX_REASON_LENGTH: usize = 300;
/// A shorter part of a URL is a word such as `api`, and no secret.
const MIN_SECRET_LENGTH: usize = 6;

pub struct Webhook {
    url: Uri,
    client: Client<Connector, Full<Bytes>>,
}

pub struct WebhookError {
    pub cause: String,
    /// The same body would be refused again.
    pub is_final: bool,
    pub retry_after: Option<Duration>,
}

impl Webhook {
    pub fn new(url: &str, proxies: &ProxyVariables) -> Result<Self, Error> {
        let is_usable = |url: &Uri| {
            matches!(url.scheme_str(), Some("http" | "https"))
                && url
                    .authority()
                    .is_some_and(|host| !host.as_str().contains('@'))
        };
        let url = url.trim().parse().ok().filter(is_usable).ok_or_else(|| {
            Error::new(
                Code::Usage,
                "the URL of --notify must begin with http:// or https://, and have no user or password",
            )
        })?;
        let tls = tls::client_config(tls::Trust::new(None, false), None)?;
        let connector = connector::new(
            &tls,
            None,
            proxy::choose(&url, None, proxies)?,
            HttpVersion::Http1,
        )?;
        // Posts are too rare for an open connection to last.
        let client = Client::builder(TokioExecutor::new())
            .pool_max_idle_per_host(0)
            .build(connector);
        Ok(Self { url, client })
    }

    pub fn url(&self) -> &Uri {
        &self.url
    }

    pub async fn post(&self, json: String) -> Result<(), WebhookError> {
        let failed = |cause: String| WebhookError {
            cause: without_url(&cause, &self.url),
            is_final: false,
            retry_after: None,
        };
        let request = http::Request::post(&self.url)
            .header(CONTENT_TYPE, "application/json")
            .header(USER_AGENT, PROGRAM)
            .body(Full::from(json));
        let request = request.map_err(|cause| failed(cause.to_string()))?;
        let answer = tokio::time::timeout(TIMEOUT, self.client.request(request)).await;
        let answer = answer
            .map_err(|_| failed(format!("no answer in {TIMEOUT:?}")))?
            .map_err(|cause| failed(root_cause(&cause)))?;
        let (status, retry_after) = (answer.status(), retry_after(answer.headers()));
        if status.is_success() {
            return Ok(());
        }
        let body = answer.into_body().map_err(BoxError::from).boxed_unsync();
        let body = tokio::time::timeout(TIMEOUT, read_body(body, MAX_ANSWER_BYTES)).await;
        let body = body.ok().and_then(Result::ok).unwrap_or_default();
        let reason = one_line(&without_url(&String::from_utf8_lossy(&body), &self.url));
        Err(WebhookError {
            cause: match &reason[..reason.floor_char_boundary(MAX_REASON_LENGTH)] {
                "" => format!("the answer is {status}"),
                reason => format!("the answer is {status}: {reason}"),
            },
            is_final: !status.is_server_error()
                && ![StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status),
            retry_after,
        })
    }
}

/// A receiver may quote the URL in its reason, as it came or decoded.
fn without_url(text: &str, url: &Uri) -> String {
    let target = url.path_and_query().map_or("", |target| target.as_str());
    let decoded = percent_encoding::percent_decode_str(target).decode_utf8_lossy();
    let parts = [target, &decoded]
        .into_iter()
        .flat_map(|text| text.split(['/', '?', '&', '=']));
    let mut parts: Vec<_> = parts
        .filter(|part| part.len() >= MIN_SECRET_LENGTH)
        .collect();
    parts.extend(url.host());
    parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
    parts
        .into_iter()
        .fold(text.to_owned(), |text, part| text.replace(part, "…"))
}
