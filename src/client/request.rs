//! One request to the API server, and the limits within which it is tried.

use std::time::Duration;

use bytes::Bytes;
use http::Method;

/// The `User-Agent`.
pub const PROGRAM: &str = concat!("helm-drift/", env!("CARGO_PKG_VERSION"));
pub const JSON: &str = "application/json";
pub const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
pub const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    /// With its query.
    pub path: String,
    pub accept: &'static str,
    pub content_type: &'static str,
    pub body: Bytes,
    pub limits: RequestLimits,
}

#[derive(Clone, Copy)]
pub struct RequestLimits {
    pub max_bytes: usize,
    /// If not, a 5xx is tried again only when it says `Retry-After`.
    pub retries_server_errors: bool,
    pub follows_redirects: bool,
    /// How long the request may go on after the run is cancelled.
    pub grace: Duration,
}

impl RequestLimits {
    /// A page of the largest objects that a server stores is smaller than its `max_bytes`.
    pub const DEFAULT: Self = Self {
        max_bytes: 1 << 30,
        retries_server_errors: true,
        follows_redirects: true,
        grace: Duration::ZERO,
    };
    /// For a listing of which it is not known how large its objects are.
    pub const SMALL: Self = Self {
        max_bytes: 24 << 20,
        ..Self::DEFAULT
    };
    /// For a request that the caller can do without.
    pub const OPTIONAL: Self = Self {
        retries_server_errors: false,
        ..Self::SMALL
    };
}

impl Request {
    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path, Bytes::new())
    }

    pub fn new(method: Method, path: impl Into<String>, json: impl Into<Bytes>) -> Self {
        Self {
            method,
            path: path.into(),
            accept: JSON,
            content_type: JSON,
            body: json.into(),
            limits: RequestLimits::DEFAULT,
        }
    }

    pub fn accepting(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    pub fn within(self, limits: RequestLimits) -> Self {
        Self { limits, ..self }
    }
}
