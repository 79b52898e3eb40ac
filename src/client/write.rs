//! The requests that change an object, or ask what they would change.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use serde_json::{Value, json};

use super::api::Client;
use super::error::ApiError;
use super::request::{JSON, Request, RequestLimits};
use super::url;
use crate::object::Identity;
use crate::object::live::LiveObject;
use crate::object::schema::builtin::Resource;
use crate::patch::Patch;
use crate::transition::HelmRequest;

/// After a signal or the timeout, the answer to a write is still worth a wait: it says what
/// happened.
const SHORT_GRACE: Duration = Duration::from_secs(2);
const LONG_GRACE: Duration = Duration::from_secs(10);

/// Writes one object as one field manager.
#[derive(Clone, Copy)]
pub struct ObjectWriter<'a> {
    client: &'a Client,
    resource: &'a Resource,
    id: &'a Identity,
    manager: &'a str,
    is_dry_run: bool,
    limits: RequestLimits,
}

/// What becomes of a deleted object's dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// The garbage collector deletes them.
    Background,
    Orphan,
}

impl<'a> ObjectWriter<'a> {
    /// It sends dry runs until it is told [`Self::for_real`].
    pub fn new(
        client: &'a Client,
        resource: &'a Resource,
        id: &'a Identity,
        manager: &'a str,
    ) -> Self {
        Self {
            client,
            resource,
            id,
            manager,
            is_dry_run: true,
            limits: RequestLimits::DEFAULT,
        }
    }

    pub fn for_real(self) -> Self {
        Self {
            is_dry_run: false,
            ..self.with_grace(SHORT_GRACE)
        }
    }

    pub fn dry_run(self) -> Self {
        Self {
            is_dry_run: true,
            ..self
        }
    }

    /// For a write that finishes an earlier one: it goes on for longer after the run is cancelled.
    pub fn finishing(self) -> Self {
        self.with_grace(LONG_GRACE)
    }

    fn with_grace(mut self, grace: Duration) -> Self {
        self.limits.grace = self.limits.grace.max(grace);
        self
    }

    pub async fn patch(self, patch: &Patch) -> Result<LiveObject, ApiError> {
        self.write(
            Method::PATCH,
            &self.path(),
            "",
            "application/json-patch+json",
            patch.json().clone(),
        )
        .await
    }

    pub async fn create(self, object: &Value) -> Result<LiveObject, ApiError> {
        let path = url::collection(self.resource, self.id.namespace.as_deref());
        self.write(Method::POST, &path, "", JSON, object.to_string().into())
            .await
    }

    /// Fails as stale unless the `object` has the live `resourceVersion`.
    pub async fn replace(self, object: &Value) -> Result<LiveObject, ApiError> {
        self.write(
            Method::PUT,
            &self.path(),
            "",
            JSON,
            object.to_string().into(),
        )
        .await
    }

    /// What a forced server-side apply would make of the object. It is never sent for real.
    pub async fn dry_run_apply(self, object: &Value) -> Result<LiveObject, ApiError> {
        self.dry_run()
            .write(
                Method::PATCH,
                &self.path(),
                "&force=true",
                "application/apply-patch+yaml",
                object.to_string().into(),
            )
            .await
    }

    /// The server's answer to a dry run of what Helm sends. `None` if Helm sends no content.
    /// `is_server_side` is how Helm creates a hook.
    pub async fn dry_run_of(
        self,
        request: &HelmRequest,
        live: Option<&LiveObject>,
        is_server_side: bool,
    ) -> Option<Result<LiveObject, ApiError>> {
        let writer = self.dry_run();
        let send_patch = async |content_type, patch: &Value| {
            writer
                .write(
                    Method::PATCH,
                    &self.path(),
                    "",
                    content_type,
                    patch.to_string().into(),
                )
                .await
        };
        Some(match request {
            HelmRequest::Apply(object) => writer.dry_run_apply(object).await,
            HelmRequest::StrategicMergePatch(body) => {
                send_patch("application/strategic-merge-patch+json", body).await
            }
            HelmRequest::MergePatch(body) => send_patch("application/merge-patch+json", body).await,
            // The hook's old object is gone by then, so an apply to it would prove nothing.
            HelmRequest::RunHook(object) if is_server_side => {
                let path = url::collection(self.resource, self.id.namespace.as_deref());
                writer
                    .write(
                        Method::POST,
                        &path,
                        "&fieldValidation=Strict",
                        JSON,
                        object.to_string().into(),
                    )
                    .await
            }
            HelmRequest::Create(object) | HelmRequest::RunHook(object) => {
                writer.create(object).await
            }
            HelmRequest::Replace(object) => {
                let mut object = object.clone();
                object["metadata"]["resourceVersion"] =
                    live.map(LiveObject::resource_version).into();
                writer.replace(&object).await
            }
            HelmRequest::Delete | HelmRequest::Keep | HelmRequest::None => return None,
        })
    }

    /// Deletes the object only if it is still exactly `live`.
    pub async fn delete(self, live: &LiveObject, propagation: Propagation) -> Result<(), ApiError> {
        let mut options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "preconditions": {"uid": live.uid(), "resourceVersion": live.resource_version()},
            "propagationPolicy": match propagation {
                Propagation::Background => "Background",
                Propagation::Orphan => "Orphan",
            },
        });
        let mut path = self.path();
        if self.is_dry_run {
            // With a body, the server reads the options only there. Audit logs show only the query.
            options["dryRun"] = json!(["All"]);
            path += "?dryRun=All";
        }
        self.client
            .send(&Request::new(Method::DELETE, path, options.to_string()).within(self.limits))
            .await
            .map(drop)
    }

    /// The object as it is now, or `None` if there is none.
    pub async fn get(self) -> Result<Option<LiveObject>, ApiError> {
        match self
            .client
            .send(&Request::get(self.path()).within(self.limits))
            .await
        {
            Ok(json) => self.parse(&json).map(Some),
            Err(error) if error.is_not_found(&self.id.name) => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn path(self) -> String {
        url::object(self.resource, self.id.namespace.as_deref(), &self.id.name)
    }

    fn parse(self, json: &[u8]) -> Result<LiveObject, ApiError> {
        LiveObject::parse(json, self.id).map_err(ApiError::Malformed)
    }

    async fn write(
        self,
        method: Method,
        path: &str,
        query: &str,
        content_type: &'static str,
        body: Bytes,
    ) -> Result<LiveObject, ApiError> {
        let dry_run = if self.is_dry_run { "&dryRun=All" } else { "" };
        let path = format!(
            "{path}?fieldManager={}{query}{dry_run}",
            url::escape(self.manager)
        );
        let request = Request {
            content_type,
            ..Request::new(method, path, body).within(self.limits)
        };
        self.parse(&self.client.send(&request).await?)
    }
}
