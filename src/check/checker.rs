//! Reads each desired object's live state, compares the two and judges the differences.

use std::sync::Arc;

use futures_util::future::join_all;
use jiff::Timestamp;

use super::confirm::{self, Stale};
use super::consult::Consultation;
use super::session::Session;
use super::{extra, protection, rule_paths};
use crate::client::ApiError;
use crate::live::{Batch, Lookup};
use crate::model::{
    Code, Comparison, Confirmation, DesiredObject, DesiredState, Error, Location, ObjectResult,
    ObjectStatus, Origin, Warning,
};
use crate::object::Identity;
use crate::object::live::LiveObject;
use crate::object::manager::ManagerRoles;
use crate::object::schema::builtin;
use crate::rules::ObjectRules;
use crate::verdict::{self, Declaration, Excuse, ExtraJudge, Judge, witnessed};

/// How often an object that keeps changing is read again.
pub const MAX_ATTEMPTS: usize = 10;

#[derive(Clone, Copy)]
pub struct Checker<'a> {
    pub session: &'a Session<'a>,
    pub desired: &'a DesiredState,
    /// Helm has rendered the desired state, and has not applied it yet.
    pub is_rendered_only: bool,
    keeps_objects_in_sync: bool,
}

impl<'a> Checker<'a> {
    pub fn new(session: &'a Session<'a>, desired: &'a DesiredState) -> Self {
        Self {
            session,
            desired,
            is_rendered_only: false,
            keeps_objects_in_sync: true,
        }
    }

    /// Saves memory for a caller that repairs nothing: a live object that is in sync is let go.
    pub fn for_report_only(self) -> Self {
        Self {
            keeps_objects_in_sync: false,
            ..self
        }
    }

    /// For a desired state that Helm is about to apply.
    pub fn for_rendering(self) -> Self {
        Self {
            is_rendered_only: true,
            ..self
        }
    }

    pub fn roles(self) -> ManagerRoles<'a> {
        ManagerRoles {
            release: self.desired.release_name(),
            people: &self.session.policy.rules.people,
        }
    }

    pub fn rules(self, object: &DesiredObject) -> Result<ObjectRules<'a>, Error> {
        let rules = self
            .session
            .policy
            .rules
            .for_object(self.session.scope(self.desired), &object.declared)
            .map(|rules| rules.and_accepted(&self.desired.accepted, &object.declared));
        rules.map_err(|message| Error::new(Code::BadInput, message))
    }

    /// One result for each desired object, in their order.
    pub async fn check_all(self) -> Vec<ObjectResult> {
        let (objects, progress) = (&self.desired.objects, &self.session.progress.objects);
        progress.expect(objects.len());
        let batch = self.session.cluster.batch(
            objects
                .iter()
                .filter(|object| !(self.session.is_unchanged)(object))
                .filter_map(|object| Some((object.resource()?, object.id()))),
        );
        let check = async |object: &'a Arc<DesiredObject>| {
            if (self.session.is_unchanged)(object) {
                return ObjectResult::new(object, ObjectStatus::InSync);
            }
            let live = self.read(object, Some(&batch)).await;
            let status = self.status(object, live).await;
            progress.advance();
            self.result(object, status)
        };
        join_all(objects.iter().map(check)).await
    }

    /// One result for each object that nothing declares, and that belongs with these.
    pub async fn find_extra(self) -> Result<(Vec<ObjectResult>, Option<Warning>), Error> {
        let found =
            extra::candidates(self.session.cluster, self.desired, &self.extra_judge()).await;
        let (candidates, warning) = found.map_err(|error| Error::from(error).context("--extra"))?;
        let check =
            async |object: &Arc<DesiredObject>| self.result(object, self.check(object).await);
        let mut results = join_all(candidates.iter().map(check)).await;
        results.retain(ObjectResult::is_notable);
        Ok((results, warning))
    }

    fn result(self, object: &Arc<DesiredObject>, status: ObjectStatus) -> ObjectResult {
        let edits = &self.desired.witnessed;
        let user = match &status {
            ObjectStatus::Missing | ObjectStatus::Terminating(_) => {
                witnessed::deleter(edits, object.id(), self.desired.upgraded_at)
            }
            ObjectStatus::Extra(live, _) => witnessed::creator(edits, live),
            _ => None,
        };
        ObjectResult {
            user: user.map(str::to_owned),
            ..ObjectResult::new(object, status)
        }
    }

    /// Reads the object anew.
    pub async fn check(self, object: &DesiredObject) -> ObjectStatus {
        let live = self.read(object, None).await;
        self.status(object, live).await
    }

    /// Begins with a state of the object that is at hand.
    pub async fn check_live(self, object: &DesiredObject, live: LiveObject) -> ObjectStatus {
        self.status(object, Ok(Some(live))).await
    }

    async fn status(
        self,
        object: &DesiredObject,
        live: Result<Option<LiveObject>, Error>,
    ) -> ObjectStatus {
        let rules = match self.rules(object) {
            Ok(rules) => rules,
            Err(error) => return ObjectStatus::Unknown(error),
        };
        let status = async { self.judge_until_stable(object, &rules, live?).await };
        let status = status
            .await
            .unwrap_or_else(|error| match rules.everything() {
                Some(acceptance) => ObjectStatus::Excused(acceptance.into(), None),
                None => ObjectStatus::Unknown(error),
            });
        rule_paths::verify(self.session.cluster, object.id(), &rules, status).await
    }

    /// Reads the object again for as long as it changes between the read and the dry run.
    async fn judge_until_stable(
        self,
        object: &DesiredObject,
        rules: &ObjectRules<'_>,
        mut current: Option<LiveObject>,
    ) -> Result<ObjectStatus, Error> {
        let (id, judge) = (object.id(), self.judge(object, rules));
        if object.origin == Origin::Undeclared {
            return Ok(self.judge_undeclared(id, rules, current));
        }
        let mut attempts = 0;
        loop {
            let mut live = match current {
                Some(live) if !live.is_terminating() => live,
                _ if !self.desired.requires(object) => return Ok(ObjectStatus::InSync),
                gone => return Ok(absence(verdict::absence(&object.declared, rules), gone)),
            };
            let carried = self.desired.carried.iter();
            for authors in carried.filter(|authors| authors.object.key() == id.key()) {
                live.managed = authors.restored_in(&live).unwrap_or(live.managed);
            }
            // Whoever has just written a hold knows a newer journal than `desired` does.
            if live.holds.is_none() {
                self.desired.holds.correct(&mut live);
            }
            let verdict = judge.judge(&live, builtin::type_of(&id.api_version, &id.kind));
            let mut comparison = Box::new(Comparison::new(live, verdict));
            if comparison.verdict.drift.is_empty() && !comparison.verdict.needs_schema() {
                protection::warn_of_idle_holds(object, &mut comparison);
                // A Secret's values are needed to mask their copies.
                let is_needed = self.keeps_objects_in_sync
                    || id.is_secret()
                    || !comparison.verdict.excused.is_empty()
                    || !comparison.warnings.is_empty();
                return Ok(if is_needed {
                    ObjectStatus::Present(comparison.into())
                } else {
                    ObjectStatus::InSync
                });
            }
            attempts += 1;
            // Boxed, since thousands of these futures are alive at once and few get this far.
            Box::pin(self.consult_schema(&judge, &mut comparison)).await?;
            match Box::pin(self.examine(object, &judge, &mut comparison)).await {
                Ok(()) => {}
                Err(Stale) if attempts == MAX_ATTEMPTS => {
                    confirm::leave_unconfirmed(&mut comparison, "the object keeps changing");
                    Box::pin(self.consultation(object).admission(&mut comparison)).await;
                }
                Err(Stale) => {
                    current = Box::pin(self.read(object, None)).await?;
                    if let Some(live) = &mut current {
                        live.keep_holds_of(&comparison.live);
                    }
                    continue;
                }
            }
            protection::warn_of_idle_holds(object, &mut comparison);
            return Ok(ObjectStatus::Present(comparison.into()));
        }
    }

    /// Asks the cluster about what looks like drift from the object alone.
    async fn examine(
        self,
        object: &DesiredObject,
        judge: &Judge<'_>,
        comparison: &mut Comparison,
    ) -> Result<(), Stale> {
        protection::apply(judge, object, comparison, Timestamp::now());
        let consultation = self.consultation(object);
        consultation.before_dry_run(comparison).await;
        let mut outcome = confirm::confirm(self.session, self.roles(), object, comparison).await;
        // The patch that was confirmed must not revert what is now excused.
        if outcome.is_ok() && consultation.admission(comparison).await {
            comparison.confirmation = Confirmation::NotAsked;
            comparison
                .warnings
                .retain(|warning| warning.topic != confirm::UNCONFIRMED);
            outcome = confirm::confirm(self.session, self.roles(), object, comparison).await;
        }
        outcome
    }

    /// `None` if the object is missing.
    async fn read<'o>(
        self,
        object: &'o DesiredObject,
        batch: Option<&Batch<'o>>,
    ) -> Result<Option<LiveObject>, Error> {
        let id = object.id();
        let lookup = match (object.location.as_ref().map_err(Clone::clone)?, batch) {
            (Location::Served(resource), Some(batch)) => batch.get(resource, id).await?,
            (Location::Served(resource), None) => {
                Box::pin(self.session.cluster.get(resource, id)).await?
            }
            (Location::Moved(api_version), _) => Lookup::Moved(api_version.clone()),
            (Location::NotServed, _) => Lookup::NotServed,
        };
        match lookup {
            Lookup::Found(live) => Ok(Some(live)),
            Lookup::NotServed if !id.is_custom_resource() || id.group() == "extensions" => {
                Err(no_such_kind(id))
            }
            // Without its CRD, a custom resource does not exist.
            Lookup::NotFound | Lookup::NotServed => Ok(None),
            Lookup::Moved(served) => {
                let message = format!(
                    "the cluster serves {} as {served}, and no longer as {}",
                    id.kind, id.api_version
                );
                Err(Error::new(Code::NotServed, message)
                    .with_hint("declare it in a version that is served"))
            }
        }
    }

    fn judge<'j>(self, object: &'j DesiredObject, rules: &'j ObjectRules<'j>) -> Judge<'j>
    where
        'a: 'j,
    {
        Judge {
            declared: &object.declared,
            rules,
            roles: self.roles(),
            added: self.session.policy.added,
            changed: self.session.policy.changed,
            witnessed: &self.desired.witnessed,
            declaration: match (&self.desired.release, &object.origin) {
                _ if self.is_rendered_only => Declaration::Rendered,
                (None, _) | (_, Origin::CrdsFolder) => Declaration::Plain,
                _ => Declaration::Installed,
            },
        }
    }

    /// Judges again with the cluster's own schema, if that could change the verdict.
    async fn consult_schema(
        self,
        judge: &Judge<'_>,
        comparison: &mut Comparison,
    ) -> Result<(), Error> {
        if !comparison.verdict.needs_schema() {
            return Ok(());
        }
        let id = &judge.declared.id;
        match self.session.cluster.schema(&id.api_version, &id.kind).await {
            Ok(schema) => {
                comparison.schema = Some(schema);
                comparison.verdict = judge.judge(&comparison.live, comparison.root_type(id));
            }
            Err(error @ ApiError::Cancelled(_)) => return Err(error.into()),
            Err(error) => {
                let text = format!("{} is compared without its schema: {error}", id.api_version);
                comparison
                    .warnings
                    .push(Warning::new(&id.api_version, text));
            }
        }
        Ok(())
    }

    fn consultation<'c>(self, object: &'c DesiredObject) -> Consultation<'c>
    where
        'a: 'c,
    {
        Consultation {
            session: self.session,
            desired: self.desired,
            roles: self.roles(),
            object,
        }
    }

    fn extra_judge(self) -> ExtraJudge<'a> {
        let objects = self.desired.objects.iter();
        ExtraJudge {
            release: self.desired.release.as_ref(),
            declared: objects.map(|object| &object.declared).collect(),
            roles: self.roles(),
        }
    }

    fn judge_undeclared(
        self,
        id: &Identity,
        rules: &ObjectRules<'_>,
        live: Option<LiveObject>,
    ) -> ObjectStatus {
        let Some((why, live)) =
            live.and_then(|live| Some((self.extra_judge().reason(id, &live)?, live)))
        else {
            return ObjectStatus::InSync;
        };
        match verdict::presence(&live, rules) {
            Some(excuse) => ObjectStatus::Excused(excuse, Some(live.into())),
            None => ObjectStatus::Extra(live.into(), why),
        }
    }
}

/// The status of an object that is missing, or is `terminating`.
fn absence(excuse: Option<Excuse>, terminating: Option<LiveObject>) -> ObjectStatus {
    match (excuse, terminating.map(Arc::new)) {
        (Some(excuse), terminating) => ObjectStatus::Excused(excuse, terminating),
        (None, Some(live)) => ObjectStatus::Terminating(live),
        (None, None) => ObjectStatus::Missing,
    }
}

fn no_such_kind(id: &Identity) -> Error {
    let error = Error::new(
        Code::NotServed,
        format!("the cluster has no kind {} in {}", id.kind, id.api_version),
    );
    match builtin::kind_ignoring_case(&id.api_version, &id.kind) {
        Some(meant) if meant != id.kind => error.with_hint(format_args!("write {meant}")),
        _ => error,
    }
}
