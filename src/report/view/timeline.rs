//! A release's timeline to the report's types.

use super::collector::Collector;
use super::convert_preview;
use super::mask::Mask;
use super::types::{BeforeAndAfter, ChangeType, TimelineChange, TimelineEntry, TimelineEvent};
use crate::history::{HelmCommand, Moment, RevisionStep, Timeline};
use crate::journal::{Deed, DriftKind, HistoryEntry, Operation, RecordedChange, WitnessedEdit};
use crate::model::{Code, Error, ManifestChange, Warning};

/// Helm's own descriptions, which say no more than the entry does.
const PLAIN_DESCRIPTIONS: &[&str] = &[
    "",
    "Install complete",
    "Upgrade complete",
    "Uninstallation complete",
    "superseded by new release",
];

impl Collector {
    pub fn add_timeline(&mut self, timeline: &Timeline) {
        let visibility = self.visibility.clone();
        let mask = Mask::new(&timeline.secrets, &visibility);
        let title = format!("{}/{}", timeline.namespace, timeline.release);
        for gap in &timeline.gaps {
            self.warn(Warning::from(format!("{title}: {gap}")));
        }
        if let Some(error) = &timeline.error {
            let failure = mask.failure(&error.clone().context(&title));
            self.failure.get_or_insert(failure);
        }
        let entries = timeline.moments.iter().map(|(at, moment)| {
            let entry = match moment {
                Moment::Revision(step) => revision(&mask, step),
                Moment::Uninstalled(number) => TimelineEntry {
                    event: TimelineEvent::Uninstalled,
                    revision: Some(*number),
                    ..TimelineEntry::default()
                },
                Moment::Recorded(entry) => recorded(&mask, entry),
                Moment::Expired(entry) => expired(&mask, entry),
                Moment::Witnessed(edit) => witnessed(edit),
            };
            TimelineEntry {
                at: *at,
                namespace: timeline.namespace.clone(),
                release: timeline.release.clone(),
                ..entry
            }
        });
        self.listing
            .timeline
            .get_or_insert_default()
            .extend(entries);
    }
}

fn revision(mask: &Mask<'_>, step: &RevisionStep) -> TimelineEntry {
    let mut changes: Vec<_> = step
        .objects
        .iter()
        .map(|object| TimelineChange {
            kind: object.id.kind.clone(),
            namespace: object.id.namespace.clone(),
            name: object.id.name.clone(),
            r#type: Some(match object.change {
                ManifestChange::Added => ChangeType::Added,
                ManifestChange::Removed => ChangeType::Removed,
                ManifestChange::Changed(_) => ChangeType::Changed,
            }),
            ..TimelineChange::default()
        })
        .collect();
    changes.sort_by(|a, b| (&a.kind, &a.name).cmp(&(&b.kind, &b.name)));
    // That of a failed revision is Helm's error, which may quote a Secret.
    let description = mask.failure(&Error::new(Code::HelmFailed, &step.description));
    let [before, after] = step.charts.clone();
    let values = step.values.iter();
    TimelineEntry {
        event: match step.command {
            HelmCommand::Install => TimelineEvent::Installed,
            HelmCommand::Upgrade => TimelineEvent::Upgraded,
            HelmCommand::Rollback => TimelineEvent::RolledBack,
        },
        user: step.user.clone(),
        revision: Some(step.number),
        by_helm_drift: step.is_by_helm_drift,
        status: Some(step.status.clone()),
        reason: Some(description.message).filter(|text| !PLAIN_DESCRIPTIONS.contains(&&**text)),
        chart: Some(BeforeAndAfter { before, after }),
        values: values
            .map(|change| convert_preview::value(mask, change))
            .collect(),
        changes,
        ..TimelineEntry::default()
    }
}

/// What was hidden then was left out when the entry was written. Another revision's Secret was not
/// known then.
fn recorded(mask: &Mask<'_>, entry: &HistoryEntry) -> TimelineEntry {
    let change = |change: &RecordedChange| {
        let mut sides = [change.declared.clone(), change.live.clone()];
        let mut masked = change.masked;
        for side in &mut sides {
            masked |= side
                .take_if(|value| mask.has_copy_of_secret(value))
                .is_some();
        }
        let mut types = [ChangeType::Added, ChangeType::Removed];
        // A repair goes the opposite way to the drift.
        if entry.deed == Deed::Repaired {
            sides.reverse();
            types.reverse();
        }
        let [before, after] = sides;
        TimelineChange {
            kind: change.kind.clone(),
            namespace: change.namespace.clone(),
            name: change.name.clone(),
            path: change.path.clone(),
            r#type: change.drift.map(|drift| match drift {
                DriftKind::Changed => ChangeType::Changed,
                DriftKind::Added => types[0],
                DriftKind::Removed => types[1],
            }),
            before,
            after,
            masked,
            by: change.by.clone(),
            user: change.user.clone(),
        }
    };
    TimelineEntry {
        event: match entry.deed {
            Deed::Deployed => TimelineEvent::Upgraded,
            Deed::Repaired => TimelineEvent::Repaired,
            Deed::Restarted => TimelineEvent::Restarted,
            Deed::Accepted => TimelineEvent::Accepted,
            Deed::Unaccepted => TimelineEvent::Unaccepted,
            Deed::Held => TimelineEvent::Held,
            Deed::Unheld => TimelineEvent::Unheld,
        },
        user: entry.user.clone(),
        revision: Some(entry.revision),
        by_helm_drift: true,
        reason: entry.reason.as_deref().map(|reason| mask.text(reason)),
        until: entry.until.as_ref().map(|until| until.0.to_string()),
        changes: entry.changes.iter().map(change).collect(),
        more_changes: entry.more,
        ..TimelineEntry::default()
    }
}

fn expired(mask: &Mask<'_>, entry: &HistoryEntry) -> TimelineEntry {
    TimelineEntry {
        event: match entry.deed {
            Deed::Held => TimelineEvent::HoldExpired,
            _ => TimelineEvent::AcceptExpired,
        },
        user: None,
        revision: None,
        until: None,
        ..recorded(mask, entry)
    }
}

fn witnessed(edit: &WitnessedEdit) -> TimelineEntry {
    let change = |path, r#type| TimelineChange {
        kind: edit.kind.clone(),
        namespace: edit.namespace.clone(),
        name: edit.name.clone(),
        path,
        r#type,
        ..TimelineChange::default()
    };
    let fields = edit.fields.iter();
    TimelineEntry {
        event: TimelineEvent::Edited,
        user: Some(edit.user.clone()),
        changes: match edit.operation {
            Operation::Create => vec![change(None, Some(ChangeType::Added))],
            Operation::Delete => vec![change(None, Some(ChangeType::Removed))],
            Operation::Update => fields
                .map(|field| change(Some(field.path.clone()), None))
                .collect(),
        },
        ..TimelineEntry::default()
    }
}
