//! The repair of one object while it is under way, and the steps that every kind of write shares.

use std::path::PathBuf;
use std::time::Duration;

use super::context::RepairContext;
use super::error::RepairError;
use super::plan::{DriftSelection, Planner};
use super::safeguards;
use crate::check::{MAX_ATTEMPTS, release_changed};
use crate::client::{ApiError, ObjectWriter, Propagation};
use crate::compare::{Additions, Difference, DifferenceKind, compare};
use crate::model::{Action, Code, DesiredObject, Error, Location, ObjectStatus, Outcome};
use crate::object::installer::Installer;
use crate::object::live::LiveObject;
use crate::object::manager::is_helm;
use crate::object::ownership::Ownership;
use crate::object::path::Path;
use crate::object::schema::builtin;
use crate::object::{items, plain_text};
use crate::patch::{Patch, authorship, handover};
use crate::rules::Recreation;

/// A new CRD is served a moment after it is created.
const CRD_POLLS: usize = 100;
const CRD_POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct ObjectRepair<'a> {
    pub context: &'a RepairContext<'a>,
    pub object: &'a DesiredObject,
    pub outcome: Outcome,
    /// A write whose answer was lost. It counts as ours if the drift turns out to be gone.
    pub unanswered: Option<Action>,
    selection: &'a DriftSelection,
    installer: Installer,
    /// When Helm had last written to the object, or else when it finished the revision.
    helms_time: Option<String>,
}

/// How the repair goes on after a step.
pub enum Next {
    Done,
    /// Check this answer to a write.
    Check(LiveObject),
    ReadAgain,
}

pub fn contended() -> RepairError {
    RepairError::Failed(Error::new(
        Code::Contended,
        format!("something else changed the object during each of {MAX_ATTEMPTS} attempts"),
    ))
}

impl<'a> ObjectRepair<'a> {
    pub fn new(
        context: &'a RepairContext<'a>,
        object: &'a DesiredObject,
        found: &ObjectStatus,
        selection: &'a DriftSelection,
    ) -> Self {
        let installer = context.installer_of(found);
        let entries = found.live().into_iter().flat_map(|live| &live.managed);
        let last_write = entries
            .filter(|entry| entry.manager == installer.manager)
            .filter_map(|entry| entry.time.clone())
            .max();
        let finished = context.checker.desired.finished_at;
        Self {
            helms_time: last_write.or(finished.map(|time| format!("{time:.0}"))),
            context,
            object,
            outcome: Outcome::default(),
            unanswered: None,
            selection,
            installer,
        }
    }

    pub fn is_dry_run(&self) -> bool {
        self.context.options.is_dry_run
    }

    /// Whether the server may be sent more than GETs.
    pub fn may_ask(&self) -> bool {
        !self.context.checker.session.policy.is_read_only
    }

    /// Whether this is a preview, and the `error` only says that its user may not write.
    pub fn goes_on_despite(&self, error: &ApiError) -> bool {
        self.context.options.is_preview && error.has_code(403) && error.is_lack_of_rights()
    }

    pub fn planner(&self) -> Planner<'_> {
        let (checker, options) = (self.context.checker, self.context.options);
        let by_flag = if options.recreates {
            Recreation::AnyKind
        } else {
            Recreation::No
        };
        Planner {
            declared: &self.object.declared,
            origin: &self.object.origin,
            selection: self.selection,
            prunes: options.prunes,
            prunes_secrets: options.prunes_secrets,
            recreation: checker
                .rules(self.object)
                .map_or(Recreation::No, |rules| rules.recreation.max(by_flag)),
            upgrading_manager: checker.is_rendered_only.then_some(&self.installer.manager),
        }
    }

    /// It writes for real, unless the whole run is a dry run.
    pub fn writer(&self) -> Result<ObjectWriter<'_>, RepairError> {
        let id = self.object.id();
        let resource = match &self.object.location {
            Ok(Location::Served(resource)) => resource,
            Ok(_) => {
                let error = Error::new(
                    Code::NotServed,
                    format!(
                        "the cluster does not serve {} in {}",
                        id.kind, id.api_version
                    ),
                );
                return Err(RepairError::Blocked(
                    error.with_hint("install its CustomResourceDefinition"),
                ));
            }
            Err(error) => return Err(RepairError::Failed(error.clone())),
        };
        let writer =
            ObjectWriter::new(self.context.client(), resource, id, &self.installer.manager);
        Ok(if self.is_dry_run() {
            writer
        } else {
            writer.for_real()
        })
    }

    /// Saves the object, whatever the options say.
    pub fn back_up(&mut self, live: &LiveObject) -> Result<(), RepairError> {
        let path = self.context.options.backups.save(self.object.id(), live);
        let earlier = self
            .outcome
            .backup
            .replace(path.map_err(RepairError::Failed)?);
        self.discard_if_unused(earlier);
        Ok(())
    }

    /// Removes an `earlier` backup that a newer one has replaced, if no write followed it: somebody
    /// else wrote first, and no report would name the file.
    pub fn discard_if_unused(&self, earlier: Option<PathBuf>) {
        let is_unused =
            !self.outcome.is_written && self.unanswered.is_none() && earlier != self.outcome.backup;
        if is_unused && let Some(path) = earlier {
            let _ = std::fs::remove_file(path);
        }
    }

    /// Notes a write. The first one names the action.
    pub fn record(&mut self, action: Action) {
        self.outcome.action = self.outcome.action.or(Some(action));
        self.outcome.is_written = true;
        self.unanswered = None;
    }

    /// Whether somebody else wrote first, or an earlier attempt of this very write did.
    pub fn should_read_again(&mut self, error: &ApiError, action: Action) -> bool {
        if error.may_have_applied()
            && error.is_refusal()
            && self.unanswered.is_none()
            && !self.is_dry_run()
        {
            self.unanswered = Some(action);
            return true;
        }
        // A create gets a 404 for lack of its namespace, which reading again would not cure.
        error.is_stale() && (action == Action::Patched || !error.has_code(404))
    }

    /// Ends a repair that met no error. The object was `found` in one state and `last` read in another.
    pub fn finish(mut self, found: &ObjectStatus, last: &ObjectStatus) -> Outcome {
        let mut rewritten = self.selection.rewritten(found, last);
        rewritten.retain(|path| self.outcome.decision_on(path).is_none());
        self.outcome.rewritten = rewritten;
        self.outcome
    }

    pub fn end_with(mut self, error: RepairError) -> Outcome {
        let (action, mut error) = match error {
            RepairError::Blocked(error) => (Action::Blocked, error),
            RepairError::Failed(error) => (Action::Failed, error),
        };
        if self.outcome.action == Some(Action::Patched)
            && matches!(
                error.code,
                Code::SecretKeys
                    | Code::Finalizer
                    | Code::Disputed
                    | Code::NarrowsCrd
                    | Code::Held
                    | Code::Accepted
            )
        {
            error = error.with_hint(if self.is_dry_run() {
                "its other drift would be repaired"
            } else {
                "its other drift was repaired"
            });
        }
        self.outcome.action = Some(action);
        self.outcome.error = Some(error);
        self.outcome.is_in_sync = false;
        self.outcome
    }

    /// Follows every write of content.
    pub async fn after_write(&self, live: LiveObject) -> Result<Next, RepairError> {
        match self.hand_over_if_applied(live).await? {
            Next::Check(live) => self.keep_admissions_excuse(live).await,
            next => Ok(next),
        }
    }

    /// A value that admission set is excused only if Helm last wrote during its revision. A repair
    /// writes in Helm's name, so it puts Helm's time back where there is such a value.
    async fn keep_admissions_excuse(&self, live: LiveObject) -> Result<Next, RepairError> {
        let (declared, manager) = (&self.object.declared, &self.installer.manager);
        let Some(time) = &self.helms_time else {
            return Ok(Next::Check(live));
        };
        let root = builtin::type_of(&declared.id.api_version, &declared.id.kind);
        let differences = compare(
            &declared.body,
            &live.body,
            root,
            Additions::AlwaysSignificant,
        );
        let ownership = Ownership::new(&live, self.context.checker.roles());
        let is_helms = |difference: &Difference| {
            let (owners, _) = ownership.of(&difference.path, difference.atomic_from);
            difference.kind == DifferenceKind::Changed
                && owners.iter().any(|owner| owner.entry.manager == *manager)
        };
        if !is_helm(manager) || !differences.iter().any(is_helms) {
            return Ok(Next::Check(live));
        }
        let plan = async |live: &LiveObject| authorship::backdate(live, manager, time);
        let Some(marked) = self.rewrite_managed_fields(live, plan).await? else {
            return Ok(Next::ReadAgain);
        };
        let live = self.rewrite_managed_fields(marked, plan).await?;
        Ok(live.map_or(Next::ReadAgain, Next::Check))
    }

    /// Under server-side apply, Helm gets the fields of a write back.
    pub async fn hand_over_if_applied(&self, live: LiveObject) -> Result<Next, RepairError> {
        if !self.installer.is_server_side {
            return Ok(Next::Check(live));
        }
        self.hand_over(live).await.map_err(|error| {
            let attempt =
                "it was repaired, but its fields could not be handed back to their manager";
            RepairError::Failed(error.into_error().context(attempt).with_hint("run again"))
        })
    }

    /// Follows every create. Objects of a new CRD's kind may be next, so it waits until that is
    /// served. If it never is, they say so themselves.
    pub async fn after_create(&self, live: LiveObject) -> Result<Next, RepairError> {
        self.check_still_wanted(&live).await?;
        let (cluster, spec) = (self.context.checker.session.cluster, &live.body["spec"]);
        let served = items(&spec["versions"])
            .iter()
            .find(|version| version["served"] == true);
        if self.object.id().is_crd()
            && let Some(version) = served
        {
            let api_version = format!(
                "{}/{}",
                plain_text(&spec["group"]),
                plain_text(&version["name"])
            );
            for _ in 0..CRD_POLLS {
                cluster.invalidate();
                match cluster
                    .locate(&api_version, &plain_text(&spec["names"]["kind"]))
                    .await
                {
                    Ok(Location::NotServed | Location::Moved(_)) => {
                        tokio::time::sleep(CRD_POLL_INTERVAL).await;
                    }
                    _ => break,
                }
            }
        }
        self.after_write(live).await
    }

    /// A patch fails if Helm writes first, but nothing guards a create. So the release is looked at
    /// again, and the `created` object is taken back if Helm has uninstalled the release meanwhile.
    async fn check_still_wanted(&self, created: &LiveObject) -> Result<(), RepairError> {
        let Some(revision) = self.context.revision else {
            return Ok(());
        };
        let storage = &self.context.checker.session.storage;
        match storage.newest(&revision.namespace, &revision.release).await {
            Ok(Some(newest)) if newest.is_same(revision) => return Ok(()),
            Ok(Some(newest)) if !newest.is_uninstalled() && newest.status != "uninstalling" => {
                return Err(RepairError::Failed(release_changed()));
            }
            Ok(_) => {}
            // The steps that follow a create have a grace period.
            Err(_) if self.context.client().cancellation().reason().is_some() => return Ok(()),
            Err(error) => {
                let attempt = "it was created, but whether its release still exists cannot be read";
                return Err(RepairError::Failed(error.context(attempt)));
            }
        }
        let is_deleted = safeguards::check_pruning(&self.object.declared, created, true).is_ok()
            && self.take_back(created.clone()).await?;
        let fate = if is_deleted {
            "so it was deleted again"
        } else {
            "so delete it by hand"
        };
        let message = format!("Helm uninstalled the release while it was being created, {fate}");
        Err(RepairError::Failed(Error::new(
            Code::ReleaseChanged,
            message,
        )))
    }

    /// Deletes what this run has created. Returns whether that is gone.
    async fn take_back(&self, mut created: LiveObject) -> Result<bool, RepairError> {
        let writer = self.writer()?.finishing();
        for _ in 0..MAX_ATTEMPTS {
            match writer.delete(&created, Propagation::Background).await {
                Err(error) if error.is_stale() => {}
                deletion => return Ok(deletion.is_ok()),
            }
            match writer.get().await? {
                Some(live) if live.uid() == created.uid() => created = live,
                _ => return Ok(true),
            }
        }
        Ok(false)
    }

    /// Gives the `staying` differences of `before` back to their authors, after a write of ours.
    pub async fn restore_authors(
        &self,
        before: &LiveObject,
        staying: &[Path],
        written: LiveObject,
    ) -> Result<LiveObject, RepairError> {
        let plan = async |live: &LiveObject| {
            authorship::plan(before, staying, live, &self.installer.manager)
        };
        match self.rewrite_managed_fields(written.clone(), plan).await {
            Ok(live) => Ok(live.unwrap_or(written)),
            Err(error) => Err(RepairError::Failed(error.into_error().context(
                "it was repaired, but the fields that were left could not be handed back to their authors",
            ))),
        }
    }

    /// Moves the declared fields into the installer's server-side apply.
    pub async fn hand_over(&self, live: LiveObject) -> Result<Next, RepairError> {
        let writer = self.writer()?.finishing();
        let plan = async |live: &LiveObject| {
            let applied = writer.dry_run_apply(&self.object.declared.body).await.ok();
            let roles = self.context.checker.roles();
            handover::plan(live, applied.as_ref(), &self.installer.manager, roles)
        };
        let live = self.rewrite_managed_fields(live, plan).await?;
        Ok(live.map_or(Next::ReadAgain, Next::Check))
    }

    /// Sends the patch that `plan` makes, planning anew after a conflict. Returns the object as it
    /// is then, or `None` if it is gone.
    async fn rewrite_managed_fields(
        &self,
        mut live: LiveObject,
        plan: impl AsyncFn(&LiveObject) -> Option<Patch>,
    ) -> Result<Option<LiveObject>, RepairError> {
        let writer = self.writer()?.finishing();
        for _ in 0..MAX_ATTEMPTS {
            let Some(patch) = plan(&live).await else {
                return Ok(Some(live));
            };
            live = match writer.patch(&patch).await {
                Ok(live) => return Ok(Some(live)),
                Err(error) if error.is_stale() => match writer.get().await? {
                    Some(live) => live,
                    None => return Ok(None),
                },
                Err(error) => return Err(error.into()),
            };
        }
        Err(contended())
    }
}
