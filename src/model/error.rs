//! What went wrong: a code for scripts, a message for people, and a hint at the way out.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::Serialize;

use crate::object::text::with_hint;

/// Why something failed, is unknown or was left alone. Later versions may add values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    /// The command line is wrong.
    Usage,
    /// A manifest, rule, template or values file cannot be used.
    BadInput,
    /// The kubeconfig or a variable cannot be used.
    Configuration,
    /// The server did not answer.
    Unreachable,
    /// The server does not accept the credentials.
    Unauthorized,
    /// The user lacks a right.
    Forbidden,
    /// The server failed, or its answer made no sense.
    ServerError,
    /// `--timeout` ran out.
    TimedOut,
    /// A signal ended the run.
    Interrupted,
    /// There is no such release.
    NoRelease,
    /// The stored release cannot be decoded.
    CorruptRelease,
    /// The newest revision failed.
    ReleaseFailed,
    /// Helm is working on the release, or was killed while it did.
    ReleasePending,
    /// The release got a new revision during the run.
    ReleaseChanged,
    /// Some of the release's objects are unknown.
    UnknownObjects,
    /// The cluster does not serve the kind, or not in the declared version.
    NotServed,
    /// The server refused the write.
    Refused,
    /// The field cannot change, and the object has not opted in to recreation.
    Immutable,
    /// Recreation or pruning could lose data or an address, or would not go through.
    Spared,
    /// A hold protects the object, or a field of it.
    Held,
    /// The object is being deleted.
    Terminating,
    /// A finalizer would have to be removed.
    Finalizer,
    /// A key was added to a Secret, and `--prune-secrets` was not given.
    SecretKeys,
    /// Another release has taken the object over.
    OtherRelease,
    /// Something else keeps changing the object.
    Contended,
    /// The backup could not be written, so the object was not touched.
    BackupFailed,
    /// `--on-drift report` stopped the upgrade.
    Gated,
    /// An upgrade would have changed more than the drift.
    UpgradeAvoided,
    /// Helm failed, or could not be run.
    HelmFailed,
    /// Nothing declares the object, and `--prune` was not given.
    Extra,
    /// A released volume still holds the data of the missing claim.
    ReleasedVolume,
    /// The failed revision and the last deployed one do not declare the same.
    Disputed,
    /// The repair would take a version or a field away from a CRD.
    NarrowsCrd,
    /// An added item was accepted and has changed since, and the repair would remove all of it.
    Accepted,
    /// An address of `--only` names no declared object.
    NoObject,
    /// A missing object has nothing on which a hold could be noted.
    NotHoldable,
    /// No value of the chart was found that makes the change.
    NoValue,
    /// The value is secret, and `--show-secrets` was not given.
    SecretValue,
    /// Each key that makes the change also changes something else, and `--side-effects` was not given.
    SideEffects,
    /// The key that makes the change cannot be edited safely in the file of `--update`.
    NotEditable,
}

impl Code {
    /// Whether its reason may hold what the server said about an object's content.
    pub fn quotes_server(self) -> bool {
        matches!(
            self,
            Self::Refused | Self::Immutable | Self::Spared | Self::ServerError | Self::HelmFailed
        )
    }
}

/// Its text may quote the cluster, so it is shown only through the report, which masks it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub code: Code,
    pub message: String,
    pub hint: Option<String>,
    /// Set if Helm is what failed.
    pub helm_exit_code: Option<i32>,
    /// The error to which [`Self::context`] has added what was attempted.
    pub cause: Option<Box<Error>>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            hint: None,
            helm_exit_code: None,
            cause: None,
        }
    }

    pub fn of_temporary_file(cause: impl Display) -> Self {
        let message = format!("cannot write a temporary file: {cause}");
        Self::new(Code::Configuration, message).with_hint("set TMPDIR")
    }

    /// Puts what was attempted ahead of the cause.
    pub fn context(self, attempt: impl Display) -> Self {
        Self {
            message: format!("{attempt}: {}", self.message),
            cause: Some(Box::new(self.clone())),
            ..self
        }
    }

    /// The error as it arose, without what was attempted.
    pub fn root_cause(&self) -> &Self {
        self.cause.as_deref().map_or(self, Self::root_cause)
    }

    /// Adds a way out, after any that it has.
    pub fn with_hint(self, hint: impl Display) -> Self {
        let hint = match &self.hint {
            Some(earlier) => format!("{earlier}; {hint}"),
            None => hint.to_string(),
        };
        Self {
            hint: Some(hint),
            ..self
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&with_hint(&self.message, self.hint.as_deref()))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.cause.as_deref()?)
    }
}

/// Something that the user should know, and that does not change the exit code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    /// Of several warnings with one topic, a report keeps one.
    pub topic: String,
    pub text: String,
    /// Whether the text may quote an object or the server, and so must be masked.
    pub may_quote: bool,
}

impl From<String> for Warning {
    /// A warning that is its own topic, so that a report keeps it beside any other.
    fn from(text: String) -> Self {
        Self::new(text.clone(), text)
    }
}

impl Warning {
    pub fn new(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            topic: topic.into(),
            text: text.into(),
            may_quote: true,
        }
    }

    /// A warning that quotes nothing and must be shown as it is, such as one that names a backup's file.
    pub fn verbatim(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            may_quote: false,
            ..Self::new(topic, text)
        }
    }
}
