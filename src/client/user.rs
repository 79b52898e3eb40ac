//! Who the server takes this client for.

use std::time::Duration;

use http::Method;
use serde::Deserialize;
use serde_json::Value;

use super::api::Client;
use super::error::ApiError;
use super::request::{Request, RequestLimits};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct User {
    pub username: String,
    pub groups: Vec<String>,
}

impl Client {
    /// As `kubectl auth whoami` asks. Every signed-in user may.
    pub async fn user(&self) -> Result<User, ApiError> {
        let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
        // A run that is cut off still signs what it has done.
        let limits = RequestLimits {
            grace: Duration::from_secs(1),
            ..RequestLimits::OPTIONAL
        };
        let request = Request::new(Method::POST, path, "{}").within(limits);
        let review: Value = self.send_for_json(&request).await?;
        User::deserialize(&review["status"]["userInfo"]).map_err(|_| self.malformed(path))
    }
}
