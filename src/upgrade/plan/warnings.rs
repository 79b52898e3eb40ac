//! Says what Helm does to that which is excused or held.

use crate::model::{Fate, ObjectStatus, Warning};
use crate::transition::{FieldStatus, HelmRequest, InChart, Keeping, Transition};
use crate::verdict::Excuse;

/// `subject` is who acts, such as "the upgrade".
pub fn of(
    transitions: &[Transition],
    keeping: Keeping,
    subject: &str,
    is_dry_run: bool,
) -> Vec<Warning> {
    let says = |verb: &str, rest: String| {
        Warning::from(if is_dry_run {
            format!("{subject} would {verb} {rest}")
        } else {
            format!("{subject} {verb}s {rest}")
        })
    };
    let mut warnings = Vec::new();
    for transition in transitions {
        let id = &transition.id;
        if let Some(excuse) = excused_absence(transition)
            && !transition.stays_absent
        {
            warnings.push(says(
                "create",
                format!("{id} again, whose absence is excused ({})", excuse.reason),
            ));
        }
        if transition.has_values_to_restore() {
            warnings.push(says("reset", format!("the excused values of {id} while Helm runs; they are saved first, and put back afterwards")));
        }
        for field in &transition.fields {
            let path = &field.difference.path;
            let is_against_chart =
                field.is_carried() && matches!(field.in_chart, InChart::Changed(Some(_)));
            match (&field.fate, field.lasting_excuse()) {
                (Fate::Kept, _) if is_against_chart => warnings.push(Warning::from(format!(
                    "the chart now changes {path} of {id}, but --keep-excused keeps its live value"
                ))),
                (Fate::Lost, Some(excuse)) if field.is_missed() => warnings.push(says(
                    "drop",
                    format!(
                        "{path} of {id} ({}), for which the chart leaves no place",
                        excuse.reason
                    ),
                )),
                (Fate::Reverted | Fate::Overwritten(_), Some(excuse))
                    if transition.request != HelmRequest::Delete =>
                {
                    let cause = match keeping {
                        Keeping::UnlessChartChanges if field.fate != Fate::Reverted => {
                            ", because the chart changes it; --keep-excused keeps it"
                        }
                        _ => "",
                    };
                    warnings.push(says(
                        "overwrite",
                        format!("{path} of {id} ({}){cause}", excuse.reason),
                    ));
                }
                (Fate::Reverted | Fate::Overwritten(_), None)
                    if field.status == FieldStatus::Held =>
                {
                    warnings.push(says("overwrite", format!("the held edit of {id}")));
                }
                _ => {}
            }
        }
    }
    warnings
}

/// What a new revision would do to something that is excused, although only drift calls for it.
/// Carrying a value past Helm is worth its risks only if the user has asked for that.
pub fn side_effect(transition: &Transition, keeping: Keeping) -> Option<String> {
    let id = &transition.id;
    if let Some(excuse) = excused_absence(transition)
        && !(transition.stays_absent && keeping == Keeping::Always)
    {
        return Some(format!(
            "create {id} again, whose absence is excused ({})",
            excuse.reason
        ));
    }
    transition.fields.iter().find_map(|field| {
        let FieldStatus::Excused(excuse) = &field.status else {
            return None;
        };
        let verb = match field.fate {
            Fate::Kept if field.is_carried() && keeping != Keeping::Always => "also write",
            Fate::Kept | Fate::Agreed => return None,
            _ => "overwrite",
        };
        Some(format!(
            "{verb} {} of {id} ({})",
            field.difference.path, excuse.reason
        ))
    })
}

fn excused_absence(transition: &Transition) -> Option<&Excuse> {
    match &transition.found.as_ref()?.status {
        ObjectStatus::Excused(excuse, None) if transition.new.is_some() => Some(excuse),
        _ => None,
    }
}
