//! Gathers what has happened to one release, from Helm's records, the history and the journal.

use jiff::Timestamp;

use super::expiries::expiries;
use crate::check::{Detail, Revision, Session};
use crate::helm::RevisionMeta;
use crate::helm::digest::DigestLabel;
use crate::journal::{self, Deed, HistoryEntry, HistoryLog, Journal, WitnessedEdit};
use crate::model::{ChartChange, Error, ManifestChange, ValueChange};
use crate::object::secrets::SecretValues;
use crate::object::text::count;
use crate::upgrade;

#[derive(Default)]
pub struct Timeline {
    pub release: String,
    /// The namespace of the release's objects.
    pub namespace: String,
    pub moments: Vec<(Timestamp, Moment)>,
    /// The secret values of all the release's revisions.
    pub secrets: SecretValues,
    /// What has been dropped from the time that was asked for.
    pub gaps: Vec<String>,
    /// Why a part could not be read. The rest is there all the same.
    pub error: Option<Error>,
}

pub enum Moment {
    Revision(RevisionStep),
    /// With the number of the revision that was the newest.
    Uninstalled(u64),
    Recorded(HistoryEntry),
    /// The part of an accept or a hold that lasted until its end.
    Expired(HistoryEntry),
    Witnessed(WitnessedEdit),
}

/// A revision, and what it changed of the one before.
pub struct RevisionStep {
    pub number: u64,
    pub command: HelmCommand,
    pub status: String,
    /// Helm's, or the user's own.
    pub description: String,
    pub is_by_helm_drift: bool,
    pub user: Option<String>,
    /// Before and after. The first is `None` if the revision before is not stored.
    pub charts: [Option<String>; 2],
    pub values: Vec<ValueChange>,
    pub objects: Vec<ChartChange>,
}

/// The command that has made a revision.
#[derive(Clone, Copy)]
pub enum HelmCommand {
    Install,
    Upgrade,
    Rollback,
}

/// All that has happened `since`, in no order. `newest` is the release's newest revision.
pub async fn timeline(session: &Session<'_>, newest: RevisionMeta, since: Timestamp) -> Timeline {
    let mut timeline = Timeline {
        release: newest.release.clone(),
        namespace: newest.namespace.clone(),
        ..Timeline::default()
    };
    let (cluster, storage) = (session.cluster, &session.storage);
    let (installs, log, journal) = futures_util::join!(
        timeline.add_revisions(session, &newest, since),
        journal::read::<HistoryLog>(cluster, storage, &newest.namespace, &newest.release),
        session.journal(&newest.namespace, &newest.release),
    );
    // What is stored under the same name may be of an install whose revisions are gone.
    let installs = timeline.unless_failed(installs).unwrap_or_default();
    if let Some(log) = timeline.unless_failed(log).flatten()
        && installs.contains(&log.installed)
    {
        let mut moments = timeline.moments.iter();
        let was_uninstalled =
            moments.any(|(at, moment)| *at >= since && matches!(moment, Moment::Uninstalled(_)));
        if was_uninstalled && installs[0] != log.installed {
            timeline
                .gaps
                .push("its history began anew with the last install".to_owned());
        }
        timeline.add_log(&log, since);
    }
    if let Some(journal) = timeline.unless_failed(journal).flatten()
        && installs.contains(&journal.installed)
    {
        timeline.add_witnessed(journal, since);
    }
    timeline.moments.retain(|(at, _)| *at >= since);
    timeline
}

impl Timeline {
    fn unless_failed<T>(&mut self, outcome: Result<T, Error>) -> Option<T> {
        outcome
            .map_err(|error| self.error.get_or_insert(error))
            .ok()
    }

    /// Returns when the release was installed, for each revision. No more than two revisions are decoded at a time.
    async fn add_revisions(
        &mut self,
        session: &Session<'_>,
        newest: &RevisionMeta,
        since: Timestamp,
    ) -> Result<Vec<String>, Error> {
        let is_old = |meta: &RevisionMeta| meta.changed_at.is_some_and(|at| at < since);
        let mut metas = vec![newest.clone()];
        if !is_old(newest) && newest.number > 1 {
            metas = session
                .storage
                .history(&newest.namespace, &newest.release)
                .await?;
        }
        metas.sort_by_key(|meta| (meta.number, !meta.rank().1));
        metas.dedup_by_key(|meta| meta.number);
        // The last of the old ones tells what the next has changed.
        let skipped = metas.iter().take_while(|meta| is_old(meta)).count();
        if let Some(oldest) = metas.first()
            && oldest.number > 1
            && skipped == 0
        {
            self.gaps.push(format!(
                "Helm has dropped the revisions before {}",
                oldest.number
            ));
        }
        let (mut before, mut installs) = (None::<Revision>, Vec::new());
        for meta in metas.into_iter().skip(skipped.saturating_sub(1)) {
            let loading = Revision::load_as_rendered(session, &meta, Detail::WithChart);
            let Some(revision) = self.unless_failed(loading.await) else {
                continue;
            };
            let desired = &revision.desired;
            let declared = desired.objects.iter().map(|object| &object.declared);
            for object in declared.chain(&desired.other_secrets) {
                self.secrets.add_object(&object.id, &object.body);
            }
            let old = before
                .as_ref()
                .filter(|old| old.record.version + 1 == meta.number);
            let at = revision.record.began_at().or(meta.changed_at);
            let uninstalled = revision.record.uninstalled_at();
            self.moments
                .extend(uninstalled.map(|at| (at, Moment::Uninstalled(meta.number))));
            let step = step(old, &revision, meta, &self.secrets);
            self.moments
                .push((at.unwrap_or_default(), Moment::Revision(step)));
            if let Some(release) = &desired.release {
                self.namespace.clone_from(&release.namespace);
            }
            installs.push(desired.installed_at.clone());
            before = Some(revision);
        }
        Ok(installs)
    }

    fn add_log(&mut self, log: &HistoryLog, since: Timestamp) {
        let entries = log.entries();
        if log.dropped > 0 && entries.first().is_none_or(|oldest| oldest.at.0 >= since) {
            self.gaps.push(format!(
                "its history was full, and has dropped its {} oldest entries",
                log.dropped
            ));
        }
        let expired = expiries(&entries, Timestamp::now()).into_iter();
        self.moments
            .extend(expired.map(|entry| (entry.at.0, Moment::Expired(entry))));
        for entry in entries {
            if entry.deed != Deed::Deployed {
                self.moments.push((entry.at.0, Moment::Recorded(entry)));
                continue;
            }
            for (at, moment) in &mut self.moments {
                // Helm uses a number again once its record has been deleted.
                if let Moment::Revision(step) = moment
                    && step.number == entry.revision
                    && *at <= entry.at.0
                {
                    step.is_by_helm_drift = true;
                    step.user.clone_from(&entry.user);
                }
            }
        }
    }

    fn add_witnessed(&mut self, Journal { witnessed, .. }: Journal, since: Timestamp) {
        let oldest = witnessed.edits.iter().find(|edit| !edit.is_in_effect());
        if witnessed.dropped > 0 && oldest.is_none_or(|oldest| oldest.at.0 >= since) {
            let edits = count(witnessed.dropped, "witnessed edit");
            self.gaps
                .push(format!("its journal was full, and has dropped {edits}"));
        }
        let edits = witnessed.edits.into_iter();
        self.moments
            .extend(edits.map(|edit| (edit.at.0, Moment::Witnessed(edit))));
    }
}

fn step(
    old: Option<&Revision>,
    new: &Revision,
    meta: RevisionMeta,
    secrets: &SecretValues,
) -> RevisionStep {
    let (mut values, mut objects) = (Vec::new(), Vec::new());
    let description = &new.record.info.description;
    let is_other_install = |old: &Revision| old.desired.installed_at != new.desired.installed_at;
    // Only its description tells a rollback from an upgrade.
    let command = if description.starts_with("Rollback ") {
        HelmCommand::Rollback
    } else if meta.number == 1 || old.is_some_and(is_other_install) {
        HelmCommand::Install
    } else {
        HelmCommand::Upgrade
    };
    // An install starts from nothing, whatever revision came before it.
    let is_install = matches!(command, HelmCommand::Install);
    let old = if is_install { None } else { old };
    if old.is_some() || is_install {
        values = upgrade::value_changes(old, new, secrets);
    }
    if let Some(old) = old {
        objects = upgrade::chart_changes(Some(&old.desired), &new.desired);
    }
    // A timeline only names the objects, and `compare` shows their fields.
    for object in &mut objects {
        if let ManifestChange::Changed(differences) = &mut object.change {
            *differences = Vec::new();
        }
    }
    RevisionStep {
        number: meta.number,
        command,
        is_by_helm_drift: DigestLabel::of(&meta).is_some(),
        status: meta.status,
        description: description.clone(),
        user: None,
        charts: [old.and_then(|old| old.record.chart()), new.record.chart()],
        values,
        objects,
    }
}
