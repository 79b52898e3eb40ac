//! What the steps of one upgrade share.

use super::candidate::Candidate;
use super::options::UpgradeOptions;
use super::result::RunOutcome;
use crate::check::{self, CheckedRevision, Checker, Revision, Session, describe_revision};
use crate::helm::RevisionMeta;
use crate::model::{Error, ObjectResult, ReleaseResult, State};

pub struct Upgrade<'a> {
    pub session: &'a Session<'a>,
    pub options: &'a UpgradeOptions,
    pub candidate: Candidate<'a>,
    /// The part of the result that grows as the run goes: warnings, the values to mask, and the
    /// newest revision. No decision reads it.
    pub notes: ReleaseResult,
    pub done: RunOutcome,
}

impl Upgrade<'_> {
    pub async fn newest(&self) -> Result<Option<RevisionMeta>, Error> {
        let (namespace, name) = (
            self.session.cluster.namespace(),
            &self.candidate.helm.release,
        );
        self.session.storage.newest_to_load(namespace, name).await
    }

    /// Fails if what looks like drift may be the work of a Helm that began after `newest` was read.
    pub async fn check(
        &self,
        revision: Revision,
        newest: &RevisionMeta,
    ) -> Result<CheckedRevision, Error> {
        let objects = Checker::new(self.session, &revision.desired)
            .check_all()
            .await;
        if State::found(&objects) != State::InSync
            && !self.session.storage.is_current(newest).await?
        {
            return Err(check::release_changed());
        }
        Ok(CheckedRevision { revision, objects })
    }

    /// Notes a revision's Secrets, for masking, and the rules that apply to it.
    pub async fn note_secrets(&mut self, revision: &Revision, objects: &[ObjectResult]) {
        note_secrets(&mut self.notes, self.session, revision, objects).await;
    }

    pub fn note_newest(&mut self, meta: &RevisionMeta, revision: Option<&Revision>) {
        describe_revision(
            &mut self.notes,
            meta,
            revision.map(|revision| &revision.record),
        );
        if self.options.shows_values
            && let Some(info) = &mut self.notes.revision
        {
            info.values = revision.map(|revision| revision.details.values());
        }
    }
}

/// A preview also shows the hooks that do not last, so their credentials count too.
pub async fn note_secrets(
    notes: &mut ReleaseResult,
    session: &Session<'_>,
    revision: &Revision,
    objects: &[ObjectResult],
) {
    revision.note_in(notes, session, objects).await;
    for hook in revision.record.hook_objects() {
        notes.secrets.add_object(&hook.id, &hook.body);
    }
}
