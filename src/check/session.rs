//! What every step of one run works with.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::helm::{Driver, Storage};
use crate::journal::{self, Draft, HistoryLog, Journal, Recorder};
use crate::live::Cluster;
use crate::model::{Code, DesiredObject, DesiredState, Error, Progress, ReleaseResult};
use crate::object::ReleaseId;
use crate::rules::{Rules, Scope};
use crate::verdict::witnessed::WitnessedEdit;
use crate::verdict::{AddedBy, ChangedBy};

/// What counts as drift, and what may be done to find out.
#[derive(Default)]
pub struct Policy {
    pub rules: Rules,
    pub added: AddedBy,
    pub changed: ChangedBy,
    pub also_checked: AlsoChecked,
    pub is_read_only: bool,
    /// The repairs of the run are no dry runs.
    pub repairs_for_real: bool,
    /// The run writes for real, and adds what it does to each release's history.
    pub keeps_history: bool,
}

/// What is checked beyond the manifest of a deployed revision.
#[derive(Clone, Copy, Default)]
pub struct AlsoChecked {
    /// `--extra`.
    pub extra_objects: bool,
    /// `--crds`.
    pub crds_folder: bool,
    /// `--allow-failed`.
    pub failed_releases: bool,
}

/// One run against one cluster.
pub struct Session<'a> {
    pub cluster: &'a Cluster,
    pub storage: Storage<'a>,
    pub policy: &'a Policy,
    pub progress: &'a Progress,
    pub recorder: Recorder,
    /// A watch knows which objects have not changed since they were in sync. Those are not read.
    pub is_unchanged: &'a dyn Fn(&DesiredObject) -> bool,
    /// The edits of the one release that a watch checks, if its own witness knows them.
    pub witnessed: Option<Vec<WitnessedEdit>>,
}

impl<'a> Session<'a> {
    pub fn new(
        cluster: &'a Cluster,
        driver: Driver,
        policy: &'a Policy,
        progress: &'a Progress,
    ) -> Self {
        Self {
            cluster,
            storage: Storage::new(cluster, driver),
            policy,
            progress,
            recorder: Recorder::default(),
            is_unchanged: &|_| false,
            witnessed: None,
        }
    }

    /// What rules select the objects of `desired` by, besides those objects.
    pub fn scope<'s>(&'s self, desired: &'s DesiredState) -> Scope<'s> {
        let context = &self.cluster.client().endpoint().context;
        Scope {
            cluster: context.as_deref().unwrap_or_default(),
            release: desired.release.as_ref(),
        }
    }

    /// The origins of the rules that select one of the `objects`, which belong with `desired`.
    pub fn rules_used_by<'o>(
        &self,
        desired: &DesiredState,
        objects: impl Iterator<Item = &'o Arc<DesiredObject>>,
    ) -> BTreeSet<String> {
        let (rules, scope) = (&self.policy.rules, self.scope(desired));
        let selecting = objects.flat_map(|object| rules.selecting(scope, &object.declared));
        let origins: BTreeSet<_> = selecting.collect();
        origins.into_iter().map(str::to_owned).collect()
    }

    /// The journal under a release's name, which may be that of an earlier install.
    pub async fn journal(&self, namespace: &str, release: &str) -> Result<Option<Journal>, Error> {
        journal::read(self.cluster, &self.storage, namespace, release).await
    }

    /// Returns the journal as `edit` leaves it, unless that changes nothing.
    pub async fn update_journal(
        &self,
        desired: &DesiredState,
        is_dry_run: bool,
        edit: impl FnMut(&mut Journal) -> Result<(), Error>,
    ) -> Result<Option<Journal>, Error> {
        let Some(release) = &desired.release else {
            return Err(Error::new(Code::Usage, "a plain manifest has no journal"));
        };
        let install = (release, desired.installed_at.as_str());
        journal::update(self.cluster, &self.storage, install, is_dry_run, edit).await
    }

    /// Keeps a decision for [`Self::record`].
    pub fn note(&self, desired: &DesiredState, draft: Draft) {
        if let Some(release) = &desired.release {
            self.recorder.note(release, draft);
        }
    }

    /// Otherwise a later deletion that no witness sees would have the name of this one.
    async fn undo_witnessed_deletions(&self, result: &ReleaseResult) -> Result<(), Error> {
        let objects = result.objects.iter();
        let repaired = objects.filter(|one| one.user.is_some() && one.outcome.is_repaired());
        let repaired: Vec<_> = repaired.map(|one| one.id().key()).collect();
        let undo = |journal: &mut Journal| {
            let edits = journal.witnessed.edits.iter_mut();
            let undone = edits.filter(|edit| repaired.contains(&edit.object()));
            undone.for_each(WitnessedEdit::mark_undone);
            Ok(())
        };
        if !repaired.is_empty()
            && let Some((release, installed)) = install_of(result)
        {
            let install = (&release, installed.as_str());
            Box::pin(journal::update(
                self.cluster,
                &self.storage,
                install,
                false,
                undo,
            ))
            .await?;
        }
        Ok(())
    }

    /// Adds what the run has done to the release's history. A failure to do so is a warning.
    pub async fn record(&self, result: &mut ReleaseResult) {
        // A watch with a witness keeps the edits up to date itself, and may lack the right to write.
        if self.policy.repairs_for_real
            && let Err(error) = self.undo_witnessed_deletions(result).await
            && self.witnessed.is_none()
        {
            result.warn("journal", error.to_string());
        }
        if !self.policy.keeps_history {
            return;
        }
        let mut entries = self.recorder.take_entries(result);
        if entries.is_empty() {
            return;
        }
        let Some((release, installed)) = install_of(result) else {
            return;
        };
        let user = self.cluster.client().user().await.ok();
        for entry in &mut entries {
            entry.user = user.as_ref().map(|user| user.username.clone());
        }
        let append = |log: &mut HistoryLog| {
            for entry in &entries {
                log.append(entry);
            }
            Ok(())
        };
        let install = (&release, installed.as_str());
        let updating = journal::update(self.cluster, &self.storage, install, false, append);
        if let Err(error) = Box::pin(updating).await {
            let error = error.with_hint("--no-history does without it");
            result.warn("history", error.to_string());
        }
    }
}

/// The release, and when its install began.
fn install_of(result: &ReleaseResult) -> Option<(ReleaseId, String)> {
    let installed = result.revision.as_ref()?.installed_at.clone()?;
    let release = ReleaseId {
        name: result.name.clone().unwrap_or_default(),
        namespace: result.namespace.clone(),
        storage_namespace: result.storage_namespace.clone().unwrap_or_default(),
    };
    Some((release, installed))
}
