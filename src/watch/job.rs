//! One check of one release, and perhaps its repair, by the very code of `check` and `fix`.

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use super::footprint::{Footprint, ObjectHash, Source};
use super::options::{CurrentPolicy, WatchOptions};
use super::repair_schedule::{Edit, MAX_REPAIRS};
use super::tracker::{Observation, Task};
use super::witnessing::WitnessedCheck;
use crate::check::{self, Checked, Checker, Session};
use crate::live::Cluster;
use crate::model::{
    Action, Code, Decision, DesiredObject, Error, ObjectResult, ObjectStatus, Outcome, Progress,
    State,
};
use crate::object::manager::Role;
use crate::object::secrets::SecretValues;
use crate::object::{FieldRef, hash};
use crate::repair::{DriftSelection, RepairOptions, repair_release};
use crate::report::{Collector, Goal, Release};
use crate::verdict::Finding;
use crate::witness::Witness;

pub struct JobResult {
    pub release: Release,
    pub warnings: Vec<String>,
    pub observation: Observation,
    pub reverted: HashSet<Edit>,
    /// The edits that got another value before their repair.
    pub rewritten: HashSet<Edit>,
    pub secrets: SecretValues,
    pub next_save: Option<Instant>,
}

/// What was being watched when a job began.
pub struct Watched {
    pub sources: Rc<HashSet<Source>>,
    /// A release that depends on one of these is unknown, with the drift that can be seen.
    pub refusals: Vec<(Source, Error)>,
    /// The job may use the listings that the first checks of all releases share.
    pub shares_listings: bool,
    pub selects_most: bool,
    pub has_journal: bool,
}

/// `None` if Helm has changed the release since the task was made.
pub async fn run(
    cluster: &Cluster,
    options: &WatchOptions,
    policy: &CurrentPolicy,
    witness: Option<&Witness>,
    task: &Task,
    watched: Watched,
) -> Option<JobResult> {
    let cluster = if watched.shares_listings {
        cluster.with_shared_listings()
    } else {
        cluster.with_no_objects_read()
    };
    let (progress, has_skipped) = (Progress::default(), Cell::new(false));
    let needs_no_reading = |object: &DesiredObject| {
        let Some((resource, key)) = object.resource().zip(ObjectHash::of_object(object)) else {
            return false;
        };
        // The verdict on an object that is not watched yet would not count, and a shared listing
        // of its kind must not begin before the WATCH does.
        if task.is_first {
            let namespace = object.id().namespace.as_deref();
            let source = Source::of(resource, namespace, options.selection.is_in_all_namespaces);
            if !watched.sources.contains(&source) {
                has_skipped.set(true);
                return true;
            }
        }
        // A Secret's live values are needed to mask their copies.
        let suspects = task.suspects.as_ref();
        !object.id().is_secret() && suspects.is_some_and(|suspects| !suspects.contains(&key))
    };
    let witnessed = witness.map(|witness| WitnessedCheck::begin(witness, options, policy, task));
    let session = Session {
        is_unchanged: &needs_no_reading,
        witnessed: witnessed.as_ref().and_then(WitnessedCheck::edits),
        ..Session::new(&cluster, options.driver, &policy.policy, &progress)
    };
    if watched.shares_listings && watched.selects_most {
        session
            .storage
            .expect(std::slice::from_ref(&task.revision), 1);
    }
    let is_repair = !task.to_repair.is_empty();
    // A repair must obey even a decision that the watch has not heard of yet.
    if !watched.has_journal && !is_repair {
        let (journals, revision) = (&session.storage.journals, &task.revision);
        journals.note_absent(&revision.namespace, &revision.release);
    }
    let mut checked = check::check_release(&session, task.revision.clone(), is_repair).await?;
    checked
        .revision
        .as_ref()
        .filter(|newest| newest.is_same(&task.revision))?;
    let footprint = footprint(&checked, &session, options);
    let refusal = watched
        .refusals
        .into_iter()
        .filter(|(source, _)| footprint.sources.contains(source))
        .map(|(_, error)| error)
        .min_by_key(ToString::to_string);
    checked.error = checked.error.or(refusal);
    let was_watched = !has_skipped.get() && footprint.sources.is_subset(&watched.sources);
    let observation = observe(&checked, footprint, was_watched);
    if let Some(fix) = &options.fix
        && is_repair
        && checked.error.is_none()
    {
        Box::pin(repair(&session, &mut checked, &task.to_repair, &fix.repair)).await;
    }
    let mut job = conclude(&session, &mut checked, observation, options, task).await?;
    // A repair is followed by a check.
    if let Some(witnessed) = witnessed
        && !is_repair
    {
        let saving = Box::pin(witnessed.finish(&session, &mut checked)).await;
        job.warnings.extend(saving.warning);
        job.next_save = saving.next;
        if saving.is_unfinished {
            job.observation.check_at = saving
                .next
                .into_iter()
                .chain(job.observation.check_at)
                .min();
        }
    }
    Some(job)
}

/// The result of a check, and of its repair if it had one.
async fn conclude(
    session: &Session<'_>,
    checked: &mut Checked,
    observation: Observation,
    options: &WatchOptions,
    task: &Task,
) -> Option<JobResult> {
    let mut collector = Collector::new(options.shows_secrets);
    if !task.to_repair.is_empty() && checked.error.is_none() {
        collector.set_goal(Goal::Chosen);
    }
    let reverted = checked.objects.iter().flat_map(reverted_edits).collect();
    let rewritten = checked.objects.iter().flat_map(rewritten_edits).collect();
    for object in checked
        .objects
        .iter_mut()
        .filter(|object| object.outcome.action.is_none())
    {
        if let Some(error) = contest(object, &task.contested) {
            object.outcome = Outcome::blocked(error);
        }
    }
    let mut result = checked.finish(session).await;
    let live = result
        .objects
        .iter()
        .filter_map(|object| object.status.live());
    let live: Vec<_> = live.map(|live| &live.body).collect();
    result.secrets.keep_copied(&task.secrets, &live);
    // A copy may be in an object that could not be read this time.
    if result.state == State::Unknown {
        result.secrets.extend(task.secrets.clone());
    }
    collector.add(&result);
    Some(JobResult {
        warnings: collector.warnings(),
        release: collector.releases.pop()?,
        observation,
        reverted,
        rewritten,
        secrets: result.secrets,
        next_save: task.next_save,
    })
}

/// An object that a rule accepts as a whole need not be watched, nor be readable.
fn footprint(checked: &Checked, session: &Session<'_>, options: &WatchOptions) -> Footprint {
    let is_ignored = |object: &DesiredObject| {
        Checker::new(session, &checked.desired)
            .rules(object)
            .is_ok_and(|rules| rules.everything().is_some())
    };
    let declared = checked.objects.iter().map(|object| &*object.desired);
    Footprint::new(
        declared.filter(|object| !is_ignored(object)),
        &session.cluster.listed(),
        options.selection.is_in_all_namespaces,
    )
}

fn observe(checked: &Checked, footprint: Footprint, was_watched: bool) -> Observation {
    let objects = || checked.objects.iter();
    let has_passing_error = checked
        .error
        .as_ref()
        .is_some_and(|error| ![Code::ReleaseFailed, Code::CorruptRelease].contains(&error.code));
    let ends = objects()
        .flat_map(|object| object.status.findings())
        .filter_map(|finding| finding.hold()?.until());
    // A hold lasts through its last second.
    let from_now = |end: Timestamp| {
        end.duration_since(Timestamp::now())
            .max(SignedDuration::ZERO)
            .unsigned_abs()
            + Duration::from_secs(1)
    };
    Observation {
        footprint,
        was_watched,
        notable: objects()
            .filter(|object| object.is_notable())
            .filter_map(|object| ObjectHash::of_object(&object.desired))
            .collect(),
        repairable: match checked.error {
            None => objects().flat_map(repairable_edits).collect(),
            Some(_) => HashSet::new(),
        },
        needs_retry: has_passing_error
            || objects().any(|object| {
                object.status.state() == State::Unknown || object.desired.resource().is_none()
            }),
        check_at: ends
            .map(|until| until.0)
            .chain(checked.desired.accepted.next_expiry())
            .min()
            .and_then(|end| Instant::now().checked_add(from_now(end))),
    }
}

async fn repair(
    session: &Session<'_>,
    checked: &mut Checked,
    edits: &HashSet<Edit>,
    options: &RepairOptions,
) {
    let select = |object: &ObjectResult| {
        if matches!(object.status, ObjectStatus::Missing) {
            return edits
                .contains(&absence_of(object))
                .then_some(DriftSelection::All);
        }
        let due = object
            .status
            .findings()
            .filter(|finding| edits.contains(&edit_of(object, finding)));
        let keys: HashSet<_> = due.map(|finding| finding.difference.key()).collect();
        (!keys.is_empty()).then_some(DriftSelection::Only(keys))
    };
    let (objects, revision) = (&mut checked.objects, checked.revision.as_ref());
    repair_release(
        Checker::new(session, &checked.desired),
        objects,
        revision,
        options,
        &select,
    )
    .await;
}

fn absence_of(object: &ObjectResult) -> Edit {
    Edit {
        place: FieldRef::new(object.id(), None),
        value_hash: 0,
    }
}

fn edit_of(object: &ObjectResult, finding: &Finding) -> Edit {
    let difference = &finding.difference;
    // A program that keeps writing new values would put off its repair for ever. `kubectl scale`
    // may record no manager.
    let value = match finding.role {
        Some(Role::Person) | None => difference.live.as_ref(),
        Some(_) => None,
    };
    Edit {
        place: FieldRef::new(object.id(), Some(&difference.path)),
        value_hash: hash(&value),
    }
}

fn repairable_edits(object: &ObjectResult) -> Vec<Edit> {
    match &object.status {
        ObjectStatus::Missing => vec![absence_of(object)],
        status if status.state() != State::Drifted || status.whole_hold().is_some() => Vec::new(),
        _ => object
            .status
            .findings()
            .filter(|finding| finding.protection.is_none())
            .map(|finding| edit_of(object, finding))
            .collect(),
    }
}

fn reverted_edits(object: &ObjectResult) -> Vec<Edit> {
    let outcome = &object.outcome;
    let is_reverted = |edit: &Edit| match &edit.place.path {
        _ if matches!(outcome.action, Some(Action::Created | Action::Recreated)) => true,
        Some(path) => outcome.decisions.iter().any(|(decided, decision)| {
            *decision == Decision::Reverted && decided.without_positions() == *path
        }),
        None => false,
    };
    repairable_edits(object)
        .into_iter()
        .filter(is_reverted)
        .collect()
}

fn rewritten_edits(object: &ObjectResult) -> Vec<Edit> {
    let is_rewritten = |edit: &Edit| {
        let mut paths = object.outcome.rewritten.iter();
        paths.any(|path| edit.place.path == Some(path.without_positions()))
    };
    repairable_edits(object)
        .into_iter()
        .filter(is_rewritten)
        .collect()
}

/// Why the object is left alone, if some of its drift is at a `contested` place.
fn contest(object: &ObjectResult, contested: &HashSet<FieldRef>) -> Option<Error> {
    let mut places = repairable_edits(object).into_iter().map(|edit| edit.place);
    let FieldRef { path, .. } = places.find(|place| contested.contains(place))?;
    let deed = match path {
        None => "something keeps deleting it".to_owned(),
        Some(path) => {
            let finding = object
                .status
                .findings()
                .find(|finding| finding.difference.path.without_positions() == path);
            let author = finding.and_then(|finding| finding.by.as_deref());
            format!(
                "{} keeps writing {path}",
                author.unwrap_or("something that the server does not name")
            )
        }
    };
    let error = Error::new(
        Code::Contended,
        format!("{deed}, so it is left alone after {MAX_REPAIRS} repairs"),
    );
    Some(error.with_hint("stop that writer, or accept it with a rule"))
}
