//! Why a request failed, and what that says about the request.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use kube::core::Status;
use kube::core::response::{StatusCause, StatusDetails};

use super::cancellation::CancelReason;
use crate::model::{Code, Error};

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("cannot reach {server}: {cause}")]
    Unreachable { server: String, cause: String },
    /// A credential expired, and no new one could be had.
    #[error("{0}")]
    SignIn(Box<Error>),
    #[error("{}", .status.message)]
    Status {
        status: Box<Status>,
        /// An earlier attempt got no clear answer, and may have been carried out.
        may_have_applied: bool,
    },
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Cancelled(CancelReason),
}

/// How the server words a refusal that comes from policy, and not from validation or rights.
const POLICY_PHRASES: &[&str] = &[
    "admission webhook",
    "ValidatingAdmissionPolicy",
    "exceeded quota",
    "failed quota",
    "violates PodSecurity",
];

/// How RBAC, its check for escalation, and the clouds' authorizers word a missing right.
const RIGHTS_PHRASES: &[&str] = &[
    " cannot ",
    "not currently held",
    "does not have",
    "permission",
];

/// How validation words the change of an immutable field. No reason code stands for that.
/// <https://github.com/kubernetes/kubernetes/blob/v1.34.0/pkg/apis/core/validation/validation.go>
const IMMUTABLE_PHRASES: &[&str] = &[
    " is immutable",
    "may not change once set",
    "may not be changed in an update",
    "cannot change roleRef",
    "pod updates may not ",
    "Forbidden: updates to ",
];

/// Faults of the request itself, which the server answers with a 500 all the same.
/// <https://github.com/kubernetes/apimachinery/blob/v0.34.0/pkg/util/managedfields/internal/structuredmerge.go>
const PERMANENT_PHRASES: &[&str] = &[
    "failed to create typed patch object",
    "failed to create typed live object",
    "failed to create manager for existing fields",
    "failed to convert new object",
    // https://github.com/kubernetes/apimachinery/blob/v0.34.0/pkg/util/strategicpatch/patch.go
    "doesn't match $setElementOrder list",
    "does not contain declared merge key",
    "cannot restore ",
    "unrecognized type: ",
    "request is too large",
    "larger than max",
];

/// Some servers give a fraction of a second.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let seconds: f64 = headers
        .get(RETRY_AFTER)?
        .to_str()
        .ok()?
        .trim()
        .parse()
        .ok()?;
    Duration::try_from_secs_f64(seconds.ceil()).ok()
}

fn has_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

fn causes(status: &Status) -> impl Iterator<Item = &StatusCause> {
    status.details.iter().flat_map(|details| &details.causes)
}

/// A patch with a value of the wrong type is refused as an invalid field called `patch`.
fn names_wrong_type(status: &Status) -> bool {
    causes(status).any(|cause| cause.field == "patch")
}

fn is_from_policy(status: &Status) -> bool {
    has_any(&status.message, POLICY_PHRASES)
}

impl ApiError {
    pub fn from_answer(code: StatusCode, body: &[u8], may_have_applied: bool) -> Self {
        let mut status: Status = serde_json::from_slice(body).unwrap_or_default();
        status.code = code.as_u16();
        if code == StatusCode::UNAUTHORIZED {
            status.message = "the server does not accept the credentials (401 Unauthorized); sign in again, or check the context".into();
        } else if names_wrong_type(&status) {
            // The message quotes the whole object, a Secret's data included.
            let cause = status
                .message
                .rsplit("\": ")
                .next()
                .filter(|end| end.len() < 300);
            status.message = format!("a value has the wrong type: {}", cause.unwrap_or("invalid"));
        } else if !status.message.contains(' ') {
            status.message = format!("the server answered {code}");
            status.reason.clear();
        }
        Self::Status {
            status: Box::new(status),
            may_have_applied,
        }
    }

    /// Notes the answer's `Retry-After` where the server itself notes it, in the status.
    pub(super) fn with_retry_after(mut self, headers: &HeaderMap) -> Self {
        if let Self::Status { status, .. } = &mut self
            && let Some(pause) = retry_after(headers)
        {
            let details = status.details.get_or_insert_with(|| StatusDetails {
                name: String::new(),
                group: String::new(),
                kind: String::new(),
                uid: String::new(),
                causes: Vec::new(),
                retry_after_seconds: 0,
            });
            details.retry_after_seconds = pause
                .as_secs()
                .clamp(1, u32::MAX.into())
                .try_into()
                .unwrap_or_default();
        }
        self
    }

    /// How long the server wants to be left alone.
    pub(super) fn retry_after(&self) -> Option<Duration> {
        let Self::Status { status, .. } = self else {
            return None;
        };
        let seconds = status.details.as_ref()?.retry_after_seconds;
        (seconds > 0).then(|| Duration::from_secs(seconds.into()))
    }

    fn is(&self, test: impl FnOnce(&Status) -> bool) -> bool {
        matches!(self, Self::Status { status, .. } if test(status))
    }

    pub fn has_code(&self, code: u16) -> bool {
        self.is(|status| status.code == code)
    }

    /// A 404 about this very object, and not about its API or its namespace.
    pub fn is_not_found(&self, name: &str) -> bool {
        self.is(|status| {
            status.code == 404
                && status
                    .details
                    .as_ref()
                    .is_some_and(|details| details.name == name)
        })
    }

    pub fn is_already_exists(&self) -> bool {
        self.is(|status| status.code == 409 && status.is_already_exists())
    }

    pub fn is_missing_namespace(&self) -> bool {
        self.is(|status| {
            let kind = status.details.as_ref().map(|details| details.kind.as_str());
            status.code == 404 && kind == Some("namespaces")
        })
    }

    /// The object may have changed since it was read. A patch whose path has gone gets a 422 that
    /// names no cause.
    pub fn is_stale(&self) -> bool {
        self.is(|status| {
            let has_lost_path =
                status.code == 422 && status.message.contains("due to an error in our request");
            !is_from_policy(status) && (matches!(status.code, 404 | 409) || has_lost_path)
        })
    }

    /// The user may not do this at all, whatever the content.
    pub fn is_lack_of_rights(&self) -> bool {
        self.is(|status| {
            let is_about_rights =
                status.reason.is_empty() || has_any(&status.message, RIGHTS_PHRASES);
            status.code == 401 || (status.code == 403 && is_about_rights && !is_from_policy(status))
        })
    }

    /// The server looked at the content of a write and said no.
    pub fn rejects_content(&self) -> bool {
        !self.is_lack_of_rights()
            && self.is(|status| {
                (is_from_policy(status) || matches!(status.code, 400 | 403 | 413 | 422))
                    && !status.message.contains("does not support dry run")
            })
    }

    /// The kind's own validation refused a write.
    pub fn is_invalid(&self) -> bool {
        self.is(|status| {
            status.code == 422
                && !is_from_policy(status)
                && !names_wrong_type(status)
                && causes(status).any(|cause| cause.reason.starts_with("FieldValue"))
        })
    }

    /// Validation says that a field cannot change. A CRD's rule may say so in words of its own,
    /// which this does not recognise.
    pub fn names_immutable_field(&self) -> bool {
        self.is_invalid()
            && self
                .is(|status| causes(status).any(|cause| has_any(&cause.message, IMMUTABLE_PHRASES)))
    }

    pub fn is_webhook_down(&self) -> bool {
        self.is(|status| {
            status.code == 500
                && has_any(
                    &status.message,
                    &["failed calling webhook", "conversion webhook"],
                )
        })
    }

    /// A 429 or a 5xx that the same request may not get again.
    pub fn is_transient(&self) -> bool {
        self.is(|status| match status.code {
            500 => !has_any(&status.message, PERMANENT_PHRASES),
            501 | 505 => false,
            code => code == 429 || code > 500,
        })
    }

    /// The server cannot try this write, although it is up.
    pub fn precludes_dry_run(&self) -> bool {
        self.is_lack_of_rights()
            || self.is_webhook_down()
            || self.is(|status| matches!(status.code, 400 | 405 | 415))
    }

    /// The server gave a final answer about the request itself.
    pub fn is_refusal(&self) -> bool {
        self.is(|status| {
            (400..500).contains(&status.code) && !matches!(status.code, 401 | 408 | 429)
        })
    }

    pub fn may_have_applied(&self) -> bool {
        matches!(
            self,
            Self::Status {
                may_have_applied: true,
                ..
            }
        )
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        let code = match &error {
            ApiError::Unreachable { .. } => {
                return Self::new(Code::Unreachable, error.to_string())
                    .with_hint("check the network, --kubeconfig and --kube-context");
            }
            ApiError::SignIn(_) => Code::Unauthorized,
            ApiError::Cancelled(CancelReason::TimedOut(_)) => Code::TimedOut,
            ApiError::Cancelled(_) => Code::Interrupted,
            _ if error.has_code(401) => Code::Unauthorized,
            _ if error.is_lack_of_rights() => Code::Forbidden,
            _ if error.is_refusal() => Code::Refused,
            _ => Code::ServerError,
        };
        Self::new(code, error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn answer(code: u16, body: &Value) -> ApiError {
        ApiError::from_answer(
            StatusCode::from_u16(code).unwrap(),
            body.to_string().as_bytes(),
            false,
        )
    }

    fn invalid(message: &str, field: &str) -> ApiError {
        let cause = json!({"reason": "FieldValueInvalid", "field": field, "message": message});
        answer(
            422,
            &json!({"message": message, "details": {"causes": [cause]}}),
        )
    }

    #[test]
    fn rights_are_told_from_policy() {
        let forbidden =
            |message: &str| answer(403, &json!({"reason": "Forbidden", "message": message}));
        assert!(
            forbidden(r#"jobs "a" is forbidden: User "b" cannot patch resource "jobs""#)
                .is_lack_of_rights()
        );
        assert!(forbidden("Forbidden").is_lack_of_rights());
        assert!(
            forbidden(r#"admission webhook "a" denied the request: you cannot do that"#)
                .rejects_content()
        );
        assert!(forbidden("only dynamically provisioned pvc can be resized").rejects_content());
    }

    #[test]
    fn only_validation_counts_as_an_invalid_change() {
        assert!(invalid("field is immutable", "spec.selector").is_invalid());
        assert!(
            !invalid(
                r#"admission webhook "a" denied the request: field is immutable"#,
                "spec"
            )
            .is_invalid()
        );
        let mistyped = invalid(
            r#"patch: Invalid value: "{\"data\":\"c2VjcmV0\"}": cannot unmarshal number"#,
            "patch",
        );
        assert!(!mistyped.is_invalid());
        assert_eq!(
            mistyped.to_string(),
            "a value has the wrong type: cannot unmarshal number"
        );
    }

    #[test]
    fn an_immutable_field_is_told_from_a_bad_value() {
        for (message, expected) in [
            (r#"Invalid value: "a": field is immutable"#, true),
            (
                r#"Invalid value: ["10.0.0.1"]: may not change once set"#,
                true,
            ),
            (
                "Forbidden: updates to statefulset spec for fields other than 'replicas' are forbidden",
                true,
            ),
            ("Invalid value: {}: cannot change roleRef", true),
            (r#"Not found: "immutable""#, false),
            (
                "Invalid value: 99999: must be between 1 and 65535, inclusive",
                false,
            ),
        ] {
            assert_eq!(
                invalid(message, "spec").names_immutable_field(),
                expected,
                "{message}"
            );
        }
    }

    #[test]
    fn a_500_that_can_never_pass_is_not_transient() {
        for (code, message, expected) in [
            (500, "etcdserver: leader changed", true),
            (
                503,
                "the server is currently unable to handle the request",
                true,
            ),
            (429, "too many requests", true),
            (
                500,
                "failed to create typed patch object (a/b; /v1, Kind=Secret): .data: expected map",
                false,
            ),
            (500, "etcdserver: request is too large", false),
            (501, "not implemented", false),
            (404, "not found", false),
        ] {
            assert_eq!(
                answer(code, &json!({"message": message})).is_transient(),
                expected,
                "{message}"
            );
        }
    }
}
