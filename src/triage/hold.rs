//! Sets and removes the holds of a release's objects.

use std::collections::HashSet;

use jiff::Timestamp;
use serde_json::Value;

use super::agenda::AgendaItem;
use super::withdraw::end_pointless_entries;
use crate::check::{Checked, Checker, Session, idle_holds};
use crate::journal::{Deed, Draft, Journal, RecordedPart};
use crate::model::{
    Action, Code, Decision, DesiredObject, Error, ObjectResult, ObjectStatus, Outcome, Warning,
};
use crate::object::live::LiveObject;
use crate::object::{HELD_FIELDS, HOLD, Identity, annotation, child_map};
use crate::repair::annotate;
use crate::rules::holds::{Hold, Holds};
use crate::rules::{Address, Expiry, Named};

#[derive(Clone, Default)]
pub struct HoldOptions {
    pub reason: String,
    pub until: Option<Expiry>,
    /// The fields were chosen one by one, so an earlier hold of theirs gives way.
    pub replaces: bool,
}

/// Holds the `items`, which are all of this object.
pub async fn hold(
    checker: Checker<'_>,
    object: &mut ObjectResult,
    items: &[&AgendaItem],
    options: &HoldOptions,
    is_dry_run: bool,
) {
    if items.iter().all(|item| item.change.is_none()) {
        let error = Error::new(
            Code::NotHoldable,
            "only the fields of a declared object that exists can be held",
        );
        return object.outcome.follow_with(Outcome::blocked(
            error.with_hint("`accept --for` excuses it for a time"),
        ));
    }
    let held: HashSet<_> = object
        .status
        .findings()
        .filter(|finding| finding.hold().is_some())
        .map(|finding| finding.difference.key())
        .collect();
    // Somebody else's hold must not lose its reason, or gain an end, in passing.
    let is_new =
        |item: &&&AgendaItem| options.replaces || item.keys.iter().any(|key| !held.contains(key));
    let items: Vec<_> = items.iter().filter(is_new).collect();
    let changes: Vec<_> = items
        .iter()
        .filter_map(|item| item.change.as_ref())
        .collect();
    if changes.is_empty() {
        return;
    }
    let (now, found) = (Timestamp::now(), object.status.clone());
    let edit = |body: &mut Value| {
        let mut holds = counting_holds(body, &found).without_expired(now);
        for change in &changes {
            holds.set(Hold::of(change, &options.reason, options.until));
        }
        set_holds(body, &holds);
    };
    if write(checker, object, Action::Held, is_dry_run, edit).await {
        let held = changes
            .iter()
            .map(|change| (change.path.clone(), Decision::Held));
        object.outcome.decisions.extend(held);
    }
    if object.outcome.action == Some(Action::Held) {
        let targets = items.iter().map(|item| item.target(object)).collect();
        let draft = Draft {
            reason: Some(options.reason.clone()),
            until: options.until,
            ..Draft::new(Deed::Held, targets)
        };
        checker.session.note(checker.desired, draft);
    }
}

/// The holds of `body`, which is the object that was `found`, or a later version of it.
fn counting_holds(body: &Value, found: &ObjectStatus) -> Holds {
    let text = annotation(body, HELD_FIELDS);
    match found.live() {
        Some(live) if annotation(&live.body, HELD_FIELDS) == text => {
            Holds::parse(live.held_fields())
        }
        _ => Holds::parse(text),
    }
}

fn set_holds(body: &mut Value, holds: &Holds) {
    if *holds != Holds::of(body) || holds.0.is_empty() {
        set_annotation(body, HELD_FIELDS, holds.to_annotation());
    }
}

pub fn has_hold(object: &ObjectResult) -> bool {
    object.status.live().is_some_and(|live| {
        let mut keys = [HOLD, HELD_FIELDS].into_iter();
        live.held_fields().is_some() || keys.any(|key| annotation(&live.body, key).is_some())
    })
}

/// Removes the holds that `only` names, or all if that is empty.
pub async fn unhold(
    session: &Session<'_>,
    release: &mut Checked,
    only: &[Address],
    is_dry_run: bool,
) {
    let checker = Checker::new(session, &release.desired);
    for object in release.objects.iter_mut().filter(|object| has_hold(object)) {
        let (desired, status) = (object.desired.clone(), object.status.clone());
        let named = Named::by(only, &desired.declared);
        if named.is_none() && !only.is_empty() {
            continue;
        }
        let fields = named.filter(|named| !named.is_whole_object());
        // An address may spell the path otherwise than the hold does.
        let is_named = |hold: &Hold, named: &Named<'_>| {
            hold.path().is_some_and(|path| named.includes_path(path))
                || status.comparison().is_some_and(|comparison| {
                    let sides = (&desired.declared.body, &comparison.live.body);
                    let mut held = comparison
                        .drift()
                        .filter(|difference| hold.covers(difference, sides.0, sides.1))
                        .peekable();
                    held.peek().is_some()
                        && held.all(|difference| named.includes(difference, sides.0, sides.1))
                })
        };
        let edit = |body: &mut Value| {
            let mut holds = counting_holds(body, &status);
            holds
                .0
                .retain(|hold| fields.as_ref().is_some_and(|named| !is_named(hold, named)));
            set_holds(body, &holds);
            if fields.is_none() {
                set_annotation(body, HOLD, None);
            }
        };
        write(checker, object, Action::Unheld, is_dry_run, edit).await;
        if object.outcome.action == Some(Action::Unheld) {
            let ended = ended_holds(object.id(), &status, &object.status);
            session.note(checker.desired, Draft::new(Deed::Unheld, ended));
        }
        if fields.is_some() && status.live().is_some_and(|live| live.hold().is_some()) {
            let text = format!(
                "{} stays held as a whole by {HOLD}; name it without a path to remove that",
                desired.id()
            );
            object.outcome.warnings.push(Warning::from(text));
        }
    }
}

/// Ends the holds of the fields that are as declared, as they are once a chart has adopted them. If
/// that fails, a later check warns of them. The journal's pointless entries end too.
pub async fn end_idle_holds(checker: Checker<'_>, objects: &mut [ObjectResult]) {
    end_pointless_entries(checker, objects).await;
    for object in objects {
        let Some(comparison) = object.status.comparison() else {
            continue;
        };
        let idle = idle_holds(&object.desired, comparison);
        if idle.is_empty() {
            continue;
        }
        let edit = |body: &mut Value| {
            let mut holds = counting_holds(body, &object.status);
            holds.0.retain(|hold| !idle.contains(hold));
            set_holds(body, &holds);
        };
        let storing = store(checker, &object.desired, &comparison.live, false, edit);
        if let Ok(Some((written, _))) = storing.await {
            let status = checker.check_live(&object.desired, written).await;
            let draft = Draft {
                reason: Some("the chart declares the held value".to_owned()),
                ..Draft::new(
                    Deed::Unheld,
                    ended_holds(object.id(), &object.status, &status),
                )
            };
            checker.session.note(checker.desired, draft);
            object.status = status;
        }
    }
}

/// For the history: the holds that an object had `before` a write, and lacks `after` it.
fn ended_holds(
    id: &Identity,
    before: &ObjectStatus,
    after: &ObjectStatus,
) -> Vec<(Identity, RecordedPart)> {
    let [before, after] = [before, after].map(|status| {
        let Some(live) = status.live() else {
            return Vec::new();
        };
        let fields = Holds::in_force(live).0.into_iter();
        let paths = fields.map(|hold| hold.path().map(ToString::to_string));
        paths.chain(live.hold().map(|_| None)).collect()
    });
    let ended = before.into_iter().filter(|path| !after.contains(path));
    ended
        .map(|path| {
            (
                id.clone(),
                path.map_or(RecordedPart::Object, RecordedPart::Path),
            )
        })
        .collect()
}

/// Returns whether the object is now as `edit` wants it.
async fn write(
    checker: Checker<'_>,
    object: &mut ObjectResult,
    action: Action,
    is_dry_run: bool,
    edit: impl Fn(&mut Value),
) -> bool {
    let Some(live) = object.status.live() else {
        return false;
    };
    match store(checker, &object.desired, live, is_dry_run, edit).await {
        Ok(None) => {}
        Ok(Some((written, warning))) => {
            object.outcome.warnings.extend(warning);
            (object.outcome.action, object.outcome.is_written) = (Some(action), true);
            if !is_dry_run {
                object.status = checker.check_live(&object.desired, written).await;
            }
        }
        Err(outcome) => {
            object.outcome.follow_with(outcome);
            return false;
        }
    }
    true
}

/// Writes the annotations, and for a Deployment the journal too. Returns the object as it then is,
/// unless `edit` changes nothing.
async fn store(
    checker: Checker<'_>,
    object: &DesiredObject,
    live: &LiveObject,
    is_dry_run: bool,
    edit: impl Fn(&mut Value),
) -> Result<Option<(LiveObject, Option<Warning>)>, Outcome> {
    let (session, desired) = (checker.session, checker.desired);
    let client = session.cluster.client();
    let written = annotate(client, object, live.clone(), is_dry_run, &edit).await?;
    let is_written = written.is_some();
    let mut after = written.unwrap_or_else(|| {
        let mut after = live.clone();
        edit(&mut after.body);
        after
    });
    after.holds = None;
    // After an undo, the annotations may be as wanted while the journal is not.
    if !is_written && Holds::in_force(&after) == Holds::in_force(live) {
        return Ok(None);
    }
    if is_dry_run || desired.release.is_none() || !object.id().is("apps", "Deployment") {
        return Ok(Some((after, None)));
    }
    let note = |journal: &mut Journal| {
        journal.holds.note(live, &after);
        Ok(())
    };
    let warning = match Box::pin(session.update_journal(desired, false, note)).await {
        Ok(journal) => {
            let records = journal.map_or_else(|| desired.holds.clone(), |journal| journal.holds);
            records.correct(&mut after);
            None
        }
        // The journal would go on holding what is to end.
        Err(error) if desired.holds.has(live) && after.held_fields().is_none() => {
            return Err(Outcome::failed(error));
        }
        Err(error) => Some(Warning::from(format!(
            "`rollout undo` may change the holds of {}, since {error}",
            object.id()
        ))),
    };
    Ok(Some((after, warning)))
}

fn set_annotation(body: &mut Value, key: &str, text: Option<String>) {
    if let Some(text) = text {
        child_map(&mut body["metadata"], "annotations").insert(key.to_owned(), text.into());
    } else if annotation(body, key).is_some() {
        child_map(&mut body["metadata"], "annotations").remove(key);
    }
}
