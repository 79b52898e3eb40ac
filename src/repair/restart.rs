//! Rolls the workloads that read a repaired ConfigMap or Secret, or warns that they were not.

use jiff::Timestamp;
use serde_json::Value;

use super::annotate::annotate;
use super::context::RepairContext;
use super::error::RepairError;
use super::readers::{is_config, is_data, is_reader};
use crate::live::Lookup;
use crate::model::{Action, Decision, Error, ObjectResult, Outcome, State};
use crate::object::live::LiveObject;
use crate::object::{Identity, RESTART_DUE, annotation, child_map, pod_template};
use crate::verdict::RESTARTED_AT;

/// A ConfigMap or a Secret whose readers may still have its drifted values.
struct Repaired {
    id: Identity,
    /// The time of the repair, if that was an earlier run's.
    earlier: Option<Timestamp>,
    /// A reader could not be restarted, so the note that this is due must stay.
    is_unfinished: bool,
}

/// What a run has done to an object, as far as that matters to running pods.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Renewal {
    None,
    /// Some of its `data` was reverted.
    Data,
    /// It was created, or recreated.
    Whole,
}

/// `None` for an object that is to be left out.
pub type RenewalOf<'a> = &'a dyn Fn(&ObjectResult) -> Option<Renewal>;

impl Renewal {
    pub fn of(outcome: &Outcome) -> Self {
        match outcome.action {
            Some(Action::Created | Action::Recreated) => Self::Whole,
            _ => Self::of_fields(outcome),
        }
    }

    pub fn of_fields(outcome: &Outcome) -> Self {
        let mut decisions = outcome.decisions.iter();
        if decisions.any(|(path, decision)| *decision == Decision::Reverted && is_data(path)) {
            Self::Data
        } else {
            Self::None
        }
    }
}

/// Comes after the repair of one release's `objects`.
pub async fn restart_readers(
    context: &RepairContext<'_>,
    objects: &mut [ObjectResult],
    renewal_of: RenewalOf<'_>,
) {
    let configs = objects.iter().filter(|object| is_config(object.id()));
    let mut repaired: Vec<_> = configs
        .filter_map(|config| Repaired::of(config, renewal_of(config)?))
        .collect();
    for workload in objects.iter_mut() {
        let Some(renewal) = renewal_of(workload) else {
            continue;
        };
        let mut configs: Vec<_> = repaired
            .iter_mut()
            .filter(|config| config.is_stale_in(workload, renewal))
            .collect();
        let Some(first) = configs.first() else {
            continue;
        };
        let is_settled = restart_or_warn(context, workload, &first.id).await;
        for config in &mut configs {
            config.is_unfinished |= !is_settled;
        }
    }
    if !context.options.restarts || context.options.is_dry_run {
        return;
    }
    for object in objects {
        let live = object.status.live();
        let has_note = live.is_some_and(|live| annotation(&live.body, RESTART_DUE).is_some());
        let is_finished = |config: &Repaired| {
            config.id == *object.id()
                && !config.is_unfinished
                && (has_note || context.due_restarts.has_readers(&config.id))
        };
        if repaired.iter().any(is_finished) {
            remove_note(context, object).await;
        }
    }
}

impl Repaired {
    fn of(object: &ObjectResult, renewal: Renewal) -> Option<Self> {
        let earlier = match renewal {
            Renewal::None => Some(
                annotation(&object.status.live()?.body, RESTART_DUE)?
                    .parse()
                    .ok()?,
            ),
            Renewal::Data | Renewal::Whole => None,
        };
        Some(Self {
            id: object.id().clone(),
            earlier,
            is_unfinished: false,
        })
    }

    /// Whether the workload's pods may have the drifted values. Reverting its own template does not
    /// rule that out, since it may go back to pods that are still running.
    fn is_stale_in(&self, workload: &ObjectResult, renewal: Renewal) -> bool {
        // A StatefulSet is recreated without its pods.
        let has_new_pods = renewal == Renewal::Whole && workload.id().kind != "StatefulSet";
        let restarted_at = || {
            let template = &workload.status.live()?.body["spec"]["template"];
            annotation(template, RESTARTED_AT)?
                .parse::<Timestamp>()
                .ok()
        };
        is_reader(workload, &self.id)
            && !has_new_pods
            && self
                .earlier
                .is_none_or(|repair| restarted_at() < Some(repair))
    }
}

/// Returns `false` if a later run may succeed where this one has not.
async fn restart_or_warn(
    context: &RepairContext<'_>,
    workload: &mut ObjectResult,
    config: &Identity,
) -> bool {
    let Some(comparison) = workload.status.comparison() else {
        return workload.status.state() != State::Unknown;
    };
    let live = comparison.live.clone();
    let advice = if !context.options.restarts {
        "run `kubectl rollout restart`, or give --restart next time"
    } else if live.hold().is_some() {
        "it is held, and so is not restarted"
    } else if !pod_template::rolls(workload.id(), &live.body) {
        "it is paused or updates on delete, and so is not restarted"
    } else {
        match restart(context, workload, live).await {
            Ok(()) => (workload.outcome.is_restarted, workload.outcome.is_written) = (true, true),
            // No drift would be left to show that the run is unfinished.
            Err(outcome) => workload.outcome.follow_with(Outcome {
                action: Some(Action::Failed),
                ..outcome
            }),
        }
        return workload.outcome.is_restarted;
    };
    let text = format!(
        "{} reads {config}, and its pods may keep the drifted values; {advice}",
        workload.id()
    );
    workload.outcome.warnings.push(text.into());
    true
}

async fn restart(
    context: &RepairContext<'_>,
    workload: &ObjectResult,
    live: LiveObject,
) -> Result<(), Outcome> {
    context
        .check_may_write()
        .await
        .map_err(RepairError::into_outcome)?;
    let edit = |body: &mut Value| {
        let annotations = child_map(&mut body["spec"]["template"]["metadata"], "annotations");
        annotations.insert(
            RESTARTED_AT.into(),
            context.due_restarts.time.as_str().into(),
        );
    };
    let is_dry_run = context.options.is_dry_run;
    annotate(context.client(), &workload.desired, live, is_dry_run, edit)
        .await
        .map(drop)
}

/// A note that stays does no harm, since the readers have been restarted after its time.
async fn remove_note(context: &RepairContext<'_>, config: &mut ObjectResult) {
    let Some(resource) = config.desired.resource() else {
        return;
    };
    let remove = |body: &mut Value| {
        if let Some(Value::Object(annotations)) = body.pointer_mut("/metadata/annotations") {
            annotations.remove(RESTART_DUE);
        }
    };
    let removal = match context
        .checker
        .session
        .cluster
        .get(resource, config.id())
        .await
    {
        Ok(Lookup::Found(live)) => {
            annotate(context.client(), &config.desired, live, false, remove).await
        }
        Ok(_) => Ok(None),
        Err(error) => Err(Outcome::failed(Error::from(error))),
    };
    match removal {
        Ok(written) => config.outcome.is_written |= written.is_some(),
        Err(Outcome { error, .. }) => {
            let id = config.desired.id();
            let warn = |error| format!("{id} keeps the annotation {RESTART_DUE}: {error}").into();
            config.outcome.warnings.extend(error.map(warn));
        }
    }
}
