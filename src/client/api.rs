//! A request to its final answer: throttled, tried again after passing faults, and given up when
//! the run is cancelled.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use http::Response;
use http_body_util::{BodyExt, Collected, LengthLimitError, Limited};
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use tower::BoxError;

use super::cancellation::Cancellation;
use super::config::endpoint::Endpoint;
use super::config::settings::ConnectionSettings;
use super::error::ApiError;
use super::request::{Request, RequestLimits};
use super::retry::{Attempts, RetryClass, RetryPolicy};
use super::throttle::Throttle;
use super::transport::{Body, Transport, TransportError};
use crate::model::Error;

/// The server itself gives up on a request after a minute.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(70);

/// Its clones share one connection.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    transport: Transport,
    throttle: Throttle,
    retries: RetryPolicy,
    cancellation: Cancellation,
    logs_requests: bool,
}

/// An attempt that did not succeed.
struct Failure {
    error: ApiError,
    /// `None` if the error is final.
    retry: Option<RetryClass>,
    may_have_applied: bool,
}

impl Client {
    /// Gets a credential. Nothing is asked of the server yet.
    pub async fn connect(
        endpoint: Endpoint,
        settings: &ConnectionSettings,
        cancellation: Cancellation,
    ) -> Result<Self, Error> {
        let transport = tokio::select! {
            transport = Transport::new(endpoint, settings.proxies.clone()) => transport?,
            reason = cancellation.cancelled() => return Err(ApiError::Cancelled(reason).into()),
        };
        Ok(Self(Arc::new(Shared {
            transport,
            throttle: Throttle::new(settings.burst_limit, settings.qps),
            retries: RetryPolicy::default(),
            cancellation,
            logs_requests: settings.logs_requests,
        })))
    }

    /// The same client, but for its connection.
    pub(super) async fn with_new_connection(&self) -> Result<Self, Error> {
        Ok(Self(Arc::new(Shared {
            transport: self.0.transport.with_new_connection().await?,
            throttle: Throttle::new(None, None),
            retries: RetryPolicy::default(),
            cancellation: self.0.cancellation.clone(),
            logs_requests: self.0.logs_requests,
        })))
    }

    /// A client whose requests go to `service`.
    #[cfg(test)]
    pub(super) async fn over(service: super::transport::HttpService, endpoint: Endpoint) -> Self {
        let settings = ConnectionSettings::default();
        let connecting = Self::connect(endpoint, &settings, Cancellation::default());
        let mut client = connecting.await.unwrap();
        let shared = Arc::get_mut(&mut client.0).unwrap();
        shared.transport.set_service(service);
        client
    }

    /// From now on, a certificate authority that is replaced in the kubeconfig or in its file is
    /// taken over. Another cluster may be behind it, so the caller must ask
    /// [`Self::take_authority_rotation`] before it relies on an answer.
    pub fn follow_authority_rotation(&self) {
        let rotation = &self.0.transport.rotation;
        rotation.is_followed.store(true, Ordering::Relaxed);
    }

    /// Whether the certificate authority was replaced since the last call.
    pub fn take_authority_rotation(&self) -> bool {
        let rotation = &self.0.transport.rotation;
        rotation.has_happened.swap(false, Ordering::Relaxed)
    }

    /// One attempt, whose answer is read by the caller as it comes.
    pub(super) async fn open(&self, request: &Request) -> Result<Body, ApiError> {
        let _permit = self.0.throttle.acquire().await;
        let began = Instant::now();
        let outcome = match self.0.transport.send(request).await {
            Ok(answer) if answer.status().is_success() => Ok(answer.into_body()),
            Ok(answer) => {
                let (head, body) = answer.into_parts();
                let body = read_body(body, RequestLimits::SMALL.max_bytes).await;
                let error = ApiError::from_answer(head.status, &body.unwrap_or_default(), false);
                Err(error.with_retry_after(&head.headers))
            }
            Err(error) => Err(self.failure_of_transport(error).error),
        };
        if self.0.logs_requests {
            let result = match &outcome {
                Ok(_) => "200".to_owned(),
                Err(error) => error.to_string(),
            };
            log(request, &result, began.elapsed());
        }
        outcome
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.0.transport.endpoint
    }

    pub fn cancellation(&self) -> &Cancellation {
        &self.0.cancellation
    }

    pub async fn send(&self, request: &Request) -> Result<Bytes, ApiError> {
        tokio::select! {
            biased;
            reason = self.cancellation().cancelled_for(request.limits.grace) => Err(ApiError::Cancelled(reason)),
            // Boxed, since thousands of requests may be waiting for their turn.
            outcome = Box::pin(self.send_with_retries(request)) => outcome,
        }
    }

    pub async fn send_for_json<T: DeserializeOwned>(
        &self,
        request: &Request,
    ) -> Result<T, ApiError> {
        serde_json::from_slice(&self.send(request).await?)
            .map_err(|_| self.malformed(&request.path))
    }

    /// serde's own message is left out, since it may quote a Secret.
    pub fn malformed(&self, path: &str) -> ApiError {
        let path = path.split('?').next().unwrap_or_default();
        ApiError::Malformed(format!(
            "the answer of {}{path} is not that of a Kubernetes API server",
            self.endpoint().server
        ))
    }

    /// Writes are tried again too. Each has a precondition, so the server refuses a second one if
    /// it carried out the first.
    async fn send_with_retries(&self, request: &Request) -> Result<Bytes, ApiError> {
        let (mut attempts, mut may_have_applied) = (Attempts::default(), false);
        loop {
            let failure = match self.attempt(request).await {
                Ok(answer) if answer.status().is_success() => {
                    self.0.retries.note_answer(&request.path);
                    return Ok(answer.into_body());
                }
                Ok(answer) => self.failure_of_answer(request, &answer, may_have_applied),
                Err(error) => self.failure_of_transport(error),
            };
            may_have_applied |= failure.may_have_applied;
            let backoff = failure.retry.and_then(|class| {
                self.0.retries.backoff(
                    &request.path,
                    &mut attempts,
                    class,
                    failure.error.retry_after(),
                    Instant::now(),
                )
            });
            tokio::time::sleep(backoff.ok_or(failure.error)?).await;
        }
    }

    fn failure_of_answer(
        &self,
        request: &Request,
        answer: &Response<Bytes>,
        may_have_applied: bool,
    ) -> Failure {
        let error = ApiError::from_answer(answer.status(), answer.body(), may_have_applied)
            .with_retry_after(answer.headers());
        let is_server_error = answer.status().is_server_error();
        let retry = if !error.is_transient() {
            self.0.retries.note_answer(&request.path);
            None
        } else if is_server_error
            && error.retry_after().is_none()
            && !request.limits.retries_server_errors
        {
            None
        } else if error.is_webhook_down() {
            Some(RetryClass::Unlikely)
        } else {
            Some(RetryClass::Transient)
        };
        Failure {
            error,
            retry,
            may_have_applied: is_server_error,
        }
    }

    fn failure_of_transport(&self, error: TransportError) -> Failure {
        let may_have_applied = matches!(error, TransportError::Dropped(_));
        let unreachable = |cause| ApiError::Unreachable {
            server: self.endpoint().server.clone(),
            cause,
        };
        let (error, retry) = match error {
            TransportError::NoConnection(cause) => {
                (unreachable(cause), Some(RetryClass::NoConnection))
            }
            TransportError::Dropped(cause) => (unreachable(cause), Some(RetryClass::Transient)),
            TransportError::Permanent(cause) | TransportError::Untrusted(cause) => {
                (unreachable(cause), None)
            }
            TransportError::SignIn(error) => (
                ApiError::SignIn(Box::new(error)),
                Some(RetryClass::Unlikely),
            ),
        };
        Failure {
            error,
            retry,
            may_have_applied,
        }
    }

    async fn attempt(&self, request: &Request) -> Result<Response<Bytes>, TransportError> {
        let _permit = self.0.throttle.acquire().await;
        let began = Instant::now();
        // Boxed, so that a request that waits for its turn holds no room for a whole sign-in.
        let outcome =
            tokio::time::timeout(ATTEMPT_TIMEOUT, Box::pin(self.read_answer(request))).await;
        let outcome = outcome.unwrap_or_else(|_| {
            Err(TransportError::Dropped(format!(
                "no answer in {ATTEMPT_TIMEOUT:?}"
            )))
        });
        if self.0.logs_requests {
            log(request, &describe(&outcome), began.elapsed());
        }
        outcome
    }

    async fn read_answer(&self, request: &Request) -> Result<Response<Bytes>, TransportError> {
        let (head, body) = self.0.transport.send(request).await?.into_parts();
        match read_body(body, request.limits.max_bytes).await {
            Ok(body) => Ok(Response::from_parts(head, body)),
            Err(error) if error.is::<LengthLimitError>() => {
                Err(TransportError::Permanent(format!(
                    "its answer is larger than {} MiB",
                    request.limits.max_bytes >> 20
                )))
            }
            Err(error) => Err(TransportError::of(&*error)),
        }
    }
}

// Not an `async fn`: through `Limited`, rustc cannot prove that the caller's future is `Send`.
// https://github.com/rust-lang/rust/issues/102211
pub(super) fn read_body(
    body: Body,
    max_bytes: usize,
) -> BoxFuture<'static, Result<Bytes, BoxError>> {
    let collected = Limited::new(body, max_bytes).collect();
    collected.map_ok(Collected::to_bytes).boxed()
}

fn describe(outcome: &Result<Response<Bytes>, TransportError>) -> String {
    match outcome {
        Ok(answer) => format!(
            "{}, {} bytes",
            answer.status().as_u16(),
            answer.body().len()
        ),
        Err(TransportError::SignIn(error)) => error.to_string(),
        Err(
            TransportError::NoConnection(cause)
            | TransportError::Dropped(cause)
            | TransportError::Permanent(cause)
            | TransportError::Untrusted(cause),
        ) => cause.clone(),
    }
}

/// For `--debug`. No content is logged.
fn log(request: &Request, result: &str, duration: Duration) {
    let line = format!(
        "debug: {} {}: {}, {duration:.1?}\n",
        request.method,
        request.path,
        result.escape_debug()
    );
    let _ = std::io::stderr().write_all(line.as_bytes());
}
