//! Applies the table of known controllers to a difference.

use super::evidence::Evidence;
use super::finding::{Excuse, ExcuseCode, Pending};
use crate::compare::{DifferenceKind, Significance};
use crate::object::{Identity, is_zero};
use crate::rules::controllers::{self, KnownController, Row};

/// The rows that are about one object.
pub struct KnownRows(Vec<(&'static KnownController, &'static Row)>);

pub enum Delegation {
    Yes(Excuse),
    /// Only if another object invites the controller.
    IfNamed(Vec<Pending>),
    /// A known controller owns the atomic list or map around the value, but never writes the value
    /// itself. So somebody else did, earlier.
    OutsideItsRows,
    No,
}

impl KnownRows {
    pub fn of(id: &Identity) -> Self {
        Self(controllers::rows_for(id))
    }

    pub fn delegation(&self, evidence: &Evidence<'_>) -> Delegation {
        let (declared, live) = (&evidence.declared.body, &evidence.live.body);
        let (mut conditions, mut is_covered) = (Vec::new(), false);
        for (controller, row) in &self.0 {
            if !row.fields.cover(evidence.difference, declared, live) {
                continue;
            }
            let excuse = Excuse::new(
                ExcuseCode::Delegated,
                format!("{} {}", controller.name, row.purpose),
            );
            let has_written = evidence
                .ownership
                .all()
                .iter()
                .any(|owner| controller.writes_as(&owner.entry.manager));
            let is_taken_over = !is_author(controller, evidence) && is_taken_over(evidence, row);
            if is_taken_over && has_written {
                return Delegation::Yes(excuse);
            }
            let is_its_write = is_author(controller, evidence)
                || (evidence.authors.is_empty()
                    && has_written
                    && may_leave_no_author(evidence, row));
            if is_its_write || is_taken_over {
                if row.when.hold_for(declared) {
                    return Delegation::Yes(excuse);
                }
                is_covered = true;
                let referrers = row.when.referrers().cloned();
                conditions.extend(referrers.map(|kind| Pending::NamedBy(kind, excuse.clone())));
            }
        }
        if !conditions.is_empty() {
            Delegation::IfNamed(conditions)
        } else if !is_covered && self.hide_the_author(evidence) {
            Delegation::OutsideItsRows
        } else {
            Delegation::No
        }
    }

    fn hide_the_author(&self, evidence: &Evidence<'_>) -> bool {
        let (Some(depth), difference) = (evidence.atomic_depth(), evidence.difference) else {
            return false;
        };
        // An update through a Go type adds empty members wherever it likes.
        if difference.is_addition() && difference.live.as_ref().is_some_and(is_zero) {
            return false;
        }
        let (declared, live) = (&evidence.declared.body, &evidence.live.body);
        self.0.iter().any(|(controller, row)| {
            is_author(controller, evidence)
                && row.fields.paths.iter().any(|pattern| {
                    pattern.depth() > depth
                        && pattern
                            .follow(&difference.path.0[..depth], declared, live)
                            .is_some()
                })
        })
    }
}

fn is_author(controller: &KnownController, evidence: &Evidence<'_>) -> bool {
    let mut authors = evidence.authors.iter();
    authors.any(|author| controller.writes_as(author.name()))
}

/// A removal has no author, and neither has scaling to 0.
fn may_leave_no_author(evidence: &Evidence<'_>, row: &Row) -> bool {
    match &evidence.difference.live {
        None => row.removes,
        Some(value) => evidence.is_count() && is_zero(value),
    }
}

/// Whether the row names this very addition, and its manager came to own it along with much else:
/// by writing the atomic list or map around it, or by applying a copy of the whole object.
fn is_taken_over(evidence: &Evidence<'_>, row: &Row) -> bool {
    let Some(undeclared_from) = evidence.difference.undeclared_from else {
        return false;
    };
    let is_installers = evidence.is_installers_alone()
        && matches!(
            evidence.difference.kind,
            DifferenceKind::Added {
                significance: Significance::InstallerToo,
                ..
            }
        );
    let named_from = evidence
        .atomic_depth()
        .map_or(0, |depth| depth + 1)
        .max(undeclared_from);
    let (declared, live) = (&evidence.declared.body, &evidence.live.body);
    let mut patterns = row.fields.covering(evidence.difference, declared, live);
    (is_installers || evidence.atomic_depth().is_some())
        && patterns.any(|pattern| pattern.ends_in_name() && pattern.depth() >= named_from)
}
