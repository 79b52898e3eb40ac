//! A release or a plain manifest whose objects have been checked.

use super::revision::describe_revision;
use super::secrets::secret_values;
use super::session::Session;
use crate::helm::{Record, RevisionMeta};
use crate::model::{DesiredState, Error, ObjectResult, ReleaseResult, State};

#[derive(Default)]
pub struct Checked {
    /// `None` for a plain manifest.
    pub revision: Option<RevisionMeta>,
    /// `None` too if it could not be read.
    pub record: Option<Record>,
    pub desired: DesiredState,
    pub objects: Vec<ObjectResult>,
    /// Why its state is unknown, whatever that of its objects. Then nothing may be written.
    pub error: Option<Error>,
}

impl Checked {
    /// The result at the end of a run, whose writes go into the release's history.
    pub async fn finish(&self, session: &Session<'_>) -> ReleaseResult {
        let mut result = self.result(session).await;
        session.record(&mut result).await;
        result
    }

    pub async fn result(&self, session: &Session<'_>) -> ReleaseResult {
        let (desired, objects) = (&self.desired, &self.objects);
        let checked = objects.iter().map(|object| &object.desired);
        let mut result = ReleaseResult {
            namespace: session.cluster.namespace().to_owned(),
            used_rules: session.rules_used_by(desired, checked),
            warnings: desired.warnings.clone(),
            ..ReleaseResult::default()
        };
        result.set_objects(objects);
        // The report of a release in sync shows no value, and quotes the server only in a warning.
        if result.state != State::InSync || !result.warnings.is_empty() {
            result.secrets = secret_values(session.cluster, desired, objects).await;
        }
        if let Some(revision) = &self.revision {
            describe_revision(&mut result, revision, self.record.as_ref());
        }
        if self.error.is_some() {
            (result.state, result.end_state) = (State::Unknown, State::Unknown);
            result.reason.clone_from(&self.error);
        }
        result
    }
}
