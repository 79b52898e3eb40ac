//! The watch of one cluster: takes in what changes, and carries out each tracker's next step.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;

use super::board::{Phase, ReleaseKey};
use super::footprint::{ObjectHash, Source};
use super::job::{self, JobResult, Watched};
use super::options::{CurrentPolicy, WatchOptions};
use super::publisher::Publisher;
use super::slots::Slots;
use super::sources::{JournalVersion, Message, Sources};
use super::tracker::{
    Allowed, Coverage, Coverages, MAX_PENDING, NextStep, RecordStatus, Task, Tracker,
};
use super::witnessing::settle_doubts;
use crate::client::POLL_INTERVAL;
use crate::live::{Cluster, Pages};
use crate::model::{Code, Error};
use crate::witness::{Doubt, Witness};

/// What is known of the cluster's APIs is used for this long. No WATCH tells of a new CRD, whose
/// objects may excuse what would be drift.
const API_MEMORY: Duration = Duration::from_secs(1);

type Tasks = Vec<(ReleaseKey, Task)>;

pub struct ClusterWatch<'a> {
    pub cluster: &'a Cluster,
    /// Its place among the targets.
    pub index: usize,
    /// The name of its context, if it is one of several.
    pub name: Option<&'a str>,
    pub options: &'a WatchOptions,
    pub publisher: &'a Publisher<'a>,
    pub policy: watch::Receiver<CurrentPolicy>,
    pub witness: Option<&'a Arc<Witness>>,
}

struct Running<'a> {
    watch: ClusterWatch<'a>,
    sources: Sources,
    trackers: BTreeMap<ReleaseKey, Tracker>,
    /// The `resourceVersion` of each release's journal, if it has one.
    journals: BTreeMap<ReleaseKey, String>,
    /// The releases that were asked for by name, and are not there.
    absent: BTreeSet<&'a str>,
    /// When objects last changed, back to the start of the oldest check that is under way. A check
    /// may find that its release depends on them.
    recent_changes: HashMap<ObjectHash, Instant>,
    /// Every release has had its first verdict.
    is_read: bool,
    /// Most releases were selected at the start, so their records are worth listing together.
    selects_most: bool,
    /// Why nothing more is done in this cluster.
    replaced: Option<Error>,
    has_unneeded_sources: bool,
    slots: Slots,
    apis_read_at: Instant,
}

impl ClusterWatch<'_> {
    /// Ends when the run is cancelled. Fails if the only cluster refuses the user from the start,
    /// or is replaced by another.
    pub async fn run(self, doubts: Option<mpsc::Receiver<Doubt>>) -> Result<(), Error> {
        let (cluster, options, began) = (self.cluster, self.options, Instant::now());
        cluster.client().follow_authority_rotation();
        let (sender, mut messages) = mpsc::unbounded_channel();
        let records = Source {
            resource: options.driver.resource(),
            namespace: self.namespace().map(str::to_owned),
        };
        let witness = self.witness;
        let mut settling = pin!(settle_doubts(witness.zip(doubts), cluster, sender.clone()));
        let mut running = Running {
            sources: Sources::new(cluster.client(), records, witness.cloned(), sender),
            watch: self,
            trackers: BTreeMap::new(),
            journals: BTreeMap::new(),
            absent: BTreeSet::new(),
            recent_changes: HashMap::new(),
            is_read: false,
            selects_most: false,
            replaced: None,
            has_unneeded_sources: false,
            slots: Slots::default(),
            apis_read_at: began,
        };
        let mut jobs = FuturesUnordered::new();
        loop {
            let (tasks, wake_at) = running.advance()?;
            for (key, task) in tasks {
                let policy = running.watch.policy.borrow().clone();
                let watched = Watched {
                    sources: running.sources.settled(),
                    refusals: running.sources.refusals(),
                    shares_listings: task.is_first && !running.is_read,
                    selects_most: running.selects_most,
                    has_journal: running.journals.contains_key(&key),
                };
                let reads_since = if watched.shares_listings {
                    began
                } else {
                    Instant::now()
                };
                jobs.push(Box::pin(async move {
                    let witness = witness.map(Arc::as_ref);
                    let result = job::run(cluster, options, &policy, witness, &task, watched).await;
                    (key, task, reads_since, result)
                }));
            }
            tokio::select! {
                biased;
                _ = cluster.client().cancellation().cancelled() => break,
                Some((key, task, since, result)) = jobs.next() => running.finish(&key, &task, since, result),
                Some(message) = messages.recv() => running.receive(message),
                () = &mut settling => {}
                () = running.watch.publisher.has_become_ready.notified() => {}
                Ok(()) = running.watch.policy.changed() => running.survey_again(|_| true),
                () = tokio::time::sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            }
            while let Ok(message) = messages.try_recv() {
                running.receive(message);
            }
        }
        // A repair that has begun is finished and reported.
        while let Some((key, task, since, result)) = jobs.next().await {
            running.finish(&key, &task, since, result);
        }
        Ok(())
    }

    /// `None` for all of them.
    fn namespace(&self) -> Option<&str> {
        (!self.options.selection.is_in_all_namespaces).then(|| self.cluster.namespace())
    }

    /// Where the board has a release that was asked for by name, and is not there.
    fn key_of_absent(&self, name: &str) -> ReleaseKey {
        ReleaseKey {
            cluster: self.index,
            namespace: self.namespace().unwrap_or("*").to_owned(),
            name: name.to_owned(),
        }
    }

    fn warn(&self, text: &str) {
        match self.name {
            Some(name) => self.publisher.warn_once(&format!("{name}: {text}")),
            None => self.publisher.warn_once(text),
        }
    }
}

impl<'a> Running<'a> {
    /// Returns the tasks to begin, and when to look again if nothing happens.
    fn advance(&mut self) -> Result<(Tasks, Option<Instant>), Error> {
        let (watch, now) = (&self.watch, Instant::now());
        let (publisher, selection) = (watch.publisher, &watch.options.selection);
        let records = match &self.replaced {
            Some(error) => Coverage::Lost(error.clone()),
            None => self.sources.coverage_of_records(now),
        };
        let absent = self.absent_names();
        let may_repair = watch.policy.borrow().error.is_none() && publisher.board().is_ready;
        // A first check that began now would likely need a source that is starting.
        let starting_until = if self.is_read {
            None
        } else {
            self.sources.starting_until(now)
        };
        let mut wake_at = earliest(self.sources.next_loss(now), starting_until);
        let (mut tasks, room) = (Vec::new(), self.slots.free(now));
        let is_all_covered = self.sources.are_all_settled();
        for (key, tracker) in &mut self.trackers {
            let coverages = Coverages {
                records: records.clone(),
                objects: if is_all_covered {
                    Coverage::Complete
                } else {
                    self.sources.coverage_of(&tracker.footprint.sources, now)
                },
            };
            let may = Allowed {
                run: tasks.len() < room && !(starting_until.is_some() && tracker.is_unchecked()),
                repair: may_repair,
            };
            match tracker.next_step(selection, coverages, may, now) {
                NextStep::Wait(until) => wake_at = earliest(wake_at, until),
                NextStep::Run(task) => {
                    let is_about_change =
                        task.suspects.is_some() && now > self.apis_read_at + API_MEMORY;
                    if is_about_change || tracker.is_retrying() || !task.to_repair.is_empty() {
                        watch.cluster.invalidate();
                        self.apis_read_at = now;
                    }
                    self.slots.take(key, now);
                    tasks.push((key.clone(), *task));
                }
                NextStep::Pending {
                    error,
                    is_lasting,
                    until,
                } => {
                    wake_at = earliest(wake_at, Some(until));
                    publisher.change(|board| {
                        board.set_pending(key, tracker.newest(), &error, is_lasting);
                    });
                }
                NextStep::GiveUp(error) => {
                    publisher.change(|board| board.set_unknown(key, tracker.newest(), &error));
                }
                NextStep::Forget => {
                    if !absent.contains(&*key.name) || *key != watch.key_of_absent(&key.name) {
                        publisher.change(|board| {
                            board.remove(key, "is uninstalled, or no longer selected");
                        });
                    }
                    if let Some(witness) = watch.witness {
                        witness.forget(&(key.namespace.clone(), key.name.clone()));
                    }
                    self.has_unneeded_sources = true;
                }
            }
        }
        self.report_absent(absent, &records);
        self.let_go_of_the_unneeded();
        self.report_phase(records)?;
        Ok((tasks, earliest(wake_at, self.slots.next_free(now))))
    }

    /// A check that is under way may rely on any source, and on any change since its start.
    fn let_go_of_the_unneeded(&mut self) {
        if !self.is_read {
            return;
        }
        if let Some(oldest) = self.slots.oldest() {
            self.recent_changes.retain(|_, time| *time >= oldest);
            return;
        }
        self.recent_changes = HashMap::new();
        if std::mem::take(&mut self.has_unneeded_sources) {
            self.trackers.retain(|_, tracker| !tracker.is_gone());
            let trackers = self.trackers.values();
            let needed = trackers.flat_map(|tracker| &tracker.footprint.sources);
            self.sources.keep_only(&needed.collect());
        }
    }

    fn absent_names(&self) -> BTreeSet<&'a str> {
        let is_installed = |name: &str| {
            let mut revisions = self.trackers.values().filter_map(Tracker::newest);
            revisions.any(|newest| newest.release == name && !newest.is_uninstalled())
        };
        let names = self.watch.options.selection.names.iter();
        names
            .map(String::as_str)
            .filter(|name| !is_installed(name))
            .collect()
    }

    /// A release that was asked for by name is unknown while it is not there, as it is for `check`.
    fn report_absent(&mut self, absent: BTreeSet<&'a str>, records: &Coverage) {
        if !matches!(records, Coverage::Complete) {
            return;
        }
        let (watch, publisher) = (&self.watch, self.watch.publisher);
        for name in absent.difference(&self.absent) {
            let error = Error::new(Code::NoRelease, format!("there is no release \"{name}\""));
            if !self.is_read {
                watch.warn(&format!("{error} yet"));
            }
            publisher.change(|board| board.set_unknown(&watch.key_of_absent(name), None, &error));
        }
        for name in self.absent.difference(&absent) {
            let key = watch.key_of_absent(name);
            // Otherwise the release's own verdict takes the place.
            if self.trackers.get(&key).is_none_or(Tracker::is_forgotten) {
                publisher.change(|board| board.remove(&key, "is installed"));
            }
        }
        self.absent = absent;
    }

    fn report_phase(&mut self, records: Coverage) -> Result<(), Error> {
        let (watch, publisher) = (&self.watch, self.watch.publisher);
        let phase = publisher.board().phase(watch.index);
        match records {
            Coverage::Lost(error) => {
                let is_refused = [Code::Forbidden, Code::Unauthorized].contains(&error.code);
                if watch.name.is_none()
                    && (self.replaced.is_some() || (is_refused && !self.is_read))
                {
                    return Err(error);
                }
                if phase != Phase::Down {
                    if !publisher.board().is_ready {
                        watch.warn(&format!("{error}; trying again"));
                    }
                    publisher.set_phase(watch.index, Phase::Down, Some(error));
                }
            }
            Coverage::Complete if self.is_read || self.trackers.values().all(Tracker::is_read) => {
                if !std::mem::replace(&mut self.is_read, true) {
                    // It frees what is left of the shared listings.
                    watch.cluster.expect_releases(None, 0, Pages::Small);
                    if self.absent.is_empty() && self.trackers.values().all(Tracker::is_forgotten) {
                        watch.warn("there is no release to watch yet; -n and -A look elsewhere");
                    }
                }
                if phase != Phase::Watching {
                    publisher.set_phase(watch.index, Phase::Watching, None);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn receive(&mut self, message: Message) {
        let now = Instant::now();
        match message {
            Message::Records(records, journals) => {
                self.sources.note_records_listed();
                if self.watch.cluster.client().take_authority_rotation() {
                    self.verify_cluster(&records);
                }
                if self.replaced.is_none() {
                    self.replace_journals(journals, now);
                    self.replace_records(records, now);
                }
            }
            _ if self.replaced.is_some() => {}
            Message::Polling(plural, reason) => {
                let seconds = POLL_INTERVAL.as_secs();
                self.watch.warn(&format!(
                    "{plural} are polled every {seconds} seconds: {reason}"
                ));
            }
            Message::Journal(journal) => {
                let (key, version) = self.key_of_journal(journal);
                self.set_journal(key, version, now);
            }
            Message::Witnessed((namespace, name)) => {
                let key = ReleaseKey {
                    cluster: self.watch.index,
                    namespace,
                    name,
                };
                if let Some(tracker) = self.trackers.get_mut(&key) {
                    tracker.suspect_everything(now);
                }
            }
            Message::RecordApplied(record) => {
                self.edit_records(self.key_of(&record), now, |records| {
                    records.retain(|other| other.name != record.name);
                    records.push(record);
                });
            }
            Message::RecordDeleted(record) => {
                self.edit_records(self.key_of(&record), now, |records| {
                    records.retain(|other| other.name != record.name);
                });
            }
            Message::Changed(keys) => {
                self.recent_changes.extend(keys.map(|key| (key, now)));
                for tracker in self.trackers.values_mut() {
                    tracker.note_change(keys, now);
                }
            }
            Message::AnyMayHaveChanged(source) => {
                // A shared listing may be older than the gap.
                self.watch.cluster.invalidate();
                self.survey_again(|tracker| {
                    tracker.is_running() || tracker.footprint.sources.contains(&source)
                });
            }
            Message::Health(source, outcome) => {
                // Its CRD is gone, or serves another version now. A check finds out which.
                if let Some(source) = &source
                    && outcome.as_ref().is_err_and(|error| error.has_code(404))
                {
                    self.watch.cluster.invalidate();
                    self.survey_again(|tracker| tracker.footprint.sources.contains(source));
                }
                if self.sources.set_health(source.as_ref(), outcome, now)
                    && let Some(source) = &source
                {
                    self.survey_again(|tracker| tracker.footprint.sources.contains(source));
                }
            }
        }
    }

    /// Two clusters may take turns at one address and under one context, such as at the end of a
    /// tunnel. The one that was chosen still has some of its records after a new certificate authority.
    fn verify_cluster(&mut self, listed: &[RecordStatus]) {
        let known = self.trackers.values().flat_map(Tracker::records);
        let known: BTreeSet<_> = known.map(|record| &record.uid).collect();
        if !known.is_empty() && !listed.iter().any(|record| known.contains(&record.uid)) {
            let message = "the server has another certificate authority and other releases now, so it is another cluster";
            self.replaced = Some(
                Error::new(Code::Configuration, message)
                    .with_hint("start the watch again if that is meant"),
            );
        }
    }

    fn key_of(&self, RecordStatus { meta, .. }: &RecordStatus) -> ReleaseKey {
        ReleaseKey {
            cluster: self.watch.index,
            namespace: meta.namespace.clone(),
            name: meta.release.clone(),
        }
    }

    fn key_of_journal(&self, journal: JournalVersion) -> (ReleaseKey, Option<String>) {
        let key = ReleaseKey {
            cluster: self.watch.index,
            namespace: journal.namespace,
            name: journal.release,
        };
        (key, journal.resource_version)
    }

    fn replace_journals(&mut self, listed: Vec<JournalVersion>, now: Instant) {
        let known = self.journals.keys().map(|key| (key.clone(), None));
        let listed = listed.into_iter().map(|one| self.key_of_journal(one));
        for (key, version) in known.chain(listed).collect::<BTreeMap<_, _>>() {
            self.set_journal(key, version, now);
        }
    }

    /// A decision may be about any object of the release.
    fn set_journal(&mut self, key: ReleaseKey, version: Option<String>, now: Instant) {
        if self.journals.get(&key) != version.as_ref()
            && let Some(tracker) = self.trackers.get_mut(&key)
        {
            tracker.suspect_everything(now);
        }
        match version {
            Some(version) => self.journals.insert(key, version),
            None => self.journals.remove(&key),
        };
    }

    fn replace_records(&mut self, records: Vec<RecordStatus>, now: Instant) {
        let is_first_list = !self.is_read && self.trackers.is_empty();
        let mut by_release: BTreeMap<_, Vec<_>> = self
            .trackers
            .keys()
            .map(|key| (key.clone(), Vec::new()))
            .collect();
        for record in records {
            by_release
                .entry(self.key_of(&record))
                .or_default()
                .push(record);
        }
        for (key, listed) in by_release {
            // Helm may have been at work, or dead, for a while already.
            let changed_at = listed
                .iter()
                .max_by_key(|record| record.meta.rank())
                .and_then(|record| record.meta.changed_at);
            let age =
                changed_at.and_then(|then| Timestamp::now().duration_since(then).try_into().ok());
            let at = now
                .checked_sub(MAX_PENDING.min(age.unwrap_or_default()))
                .unwrap_or(now);
            self.edit_records(key, at, |records| *records = listed);
        }
        if is_first_list {
            let revisions = self.trackers.values().filter_map(Tracker::newest);
            let selected = revisions.filter(|newest| self.watch.options.selection.selects(newest));
            let count = selected.count();
            self.selects_most = 2 * count > self.trackers.len();
            self.watch
                .cluster
                .expect_releases(self.watch.namespace(), count, Pages::Small);
        }
    }

    fn edit_records(
        &mut self,
        key: ReleaseKey,
        at: Instant,
        edit: impl FnOnce(&mut Vec<RecordStatus>),
    ) {
        let tracker = self.trackers.entry(key.clone()).or_default();
        if tracker.edit_records(at, edit) {
            // A new revision may have brought new CRDs.
            self.watch.cluster.invalidate();
            if let Some(witness) = self.watch.witness {
                witness.mute(&(key.namespace, key.name));
            }
        }
        self.has_unneeded_sources |= tracker.newest().is_none();
    }

    fn survey_again(&mut self, is_meant: impl Fn(&Tracker) -> bool) {
        for tracker in self
            .trackers
            .values_mut()
            .filter(|tracker| is_meant(tracker))
        {
            tracker.survey_again(Instant::now());
        }
    }

    /// The job's objects were read at `reads_since` or later.
    fn finish(
        &mut self,
        key: &ReleaseKey,
        task: &Task,
        reads_since: Instant,
        result: Option<JobResult>,
    ) {
        let (watch, now) = (&self.watch, Instant::now());
        self.slots.release(key);
        let Some(tracker) = self.trackers.get_mut(key) else {
            return;
        };
        let fix_after = watch.options.fix.as_ref().map(|fix| fix.after);
        // A check that was cut off says nothing.
        let is_cut_off = watch.cluster.client().cancellation().reason().is_some();
        let Some(mut job) = result.filter(|job| !is_cut_off || !job.reverted.is_empty()) else {
            tracker.finish(task, None, fix_after, now);
            return;
        };
        tracker.secrets = job.secrets;
        tracker.next_save = job.next_save;
        let is_repair = !task.to_repair.is_empty();
        let has_failed_anew = is_repair && {
            let tried = &task.to_repair & &job.observation.repairable;
            tracker.repairs.retry_soon(&(&tried & &job.rewritten), now);
            tracker
                .repairs
                .record(&(&tried - &job.rewritten), &job.reverted, now)
        };
        let (old, new) = (&tracker.footprint, &job.observation.footprint);
        self.has_unneeded_sources |= !old.sources.is_subset(&new.sources);
        // The tracker has noted the changes of its old footprint alone.
        let has_changed = |key| {
            self.recent_changes
                .get(key)
                .is_some_and(|time| *time >= reads_since)
        };
        if new.keys.difference(&old.keys).any(has_changed) {
            job.observation.was_watched = false;
        }
        let is_verdict = tracker.finish(task, Some(job.observation), fix_after, now);
        for source in &tracker.footprint.sources {
            self.sources.start(source);
        }
        if is_verdict || is_repair {
            job.warnings.iter().for_each(|text| watch.warn(text));
        }
        watch.publisher.change(|board| {
            if !job.reverted.is_empty() {
                board.note_repair(key, job.release);
            } else if has_failed_anew {
                board.note_failed_repair(key, job.release);
            } else if is_verdict {
                board.set_verdict(key, job.release);
            }
        });
    }
}

fn earliest(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    a.into_iter().chain(b).min()
}
