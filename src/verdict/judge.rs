//! Decides for each difference of an object whether it is drift.

use std::cell::LazyCell;

use serde_json::Value;

use super::class::{AddedBy, Class, Declaration, classify};
use super::delegation::{Delegation, KnownRows};
use super::evidence::Evidence;
use super::finding::{Excuse, ExcuseCode, Finding, Pending, Protection, Verdict};
use super::implied::ImpliedDefaults;
use super::witnessed::{Attribution, WitnessedEdit};
use super::{excuses, history, holding, hooks, injection, reencoding};
use crate::compare::{Additions, Difference, DifferenceKind, Significance, compare};
use crate::object::Declared;
use crate::object::live::LiveObject;
use crate::object::manager::{ManagerRoles, Role};
use crate::object::ownership::Ownership;
use crate::object::schema::Type;
use crate::rules::ObjectRules;
use crate::rules::holds::Holds;

/// Whose changes to declared values are drift.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum ChangedBy {
    /// Anyone's, unless an excuse or a rule covers them
    #[default]
    All,
    /// Not those of a controller
    People,
}

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub declared: &'a Declared,
    pub rules: &'a ObjectRules<'a>,
    pub roles: ManagerRoles<'a>,
    pub added: AddedBy,
    pub changed: ChangedBy,
    pub declaration: Declaration,
    pub witnessed: &'a [WitnessedEdit],
}

/// What the object alone tells about one difference.
struct Ruling {
    class: Class,
    pending: Vec<Pending>,
    fallback: Option<Excuse>,
    /// The last writer of an atomic list or map is known not to have written this part of it.
    is_author_hidden: bool,
}

impl From<Class> for Ruling {
    fn from(class: Class) -> Self {
        Self {
            class,
            pending: Vec::new(),
            fallback: None,
            is_author_hidden: false,
        }
    }
}

impl Judge<'_> {
    /// Findings that other objects may yet excuse are [`Finding::pending`].
    pub fn judge(&self, live: &LiveObject, root: Type<'_>) -> Verdict {
        let ownership = Ownership::new(live, self.roles);
        let owners = ownership.all();
        let is_installers_alone =
            !owners.is_empty() && owners.iter().all(|owner| owner.role == Role::Installer);
        let additions = if is_installers_alone && self.declaration != Declaration::Rendered {
            Additions::AlwaysSignificant
        } else {
            Additions::All
        };
        let attribution = Attribution::new(self.witnessed, self.declared, live, &ownership);
        let rows = LazyCell::new(|| KnownRows::of(&self.declared.id));
        let holds = LazyCell::new(|| Holds::in_force(live));
        let (mut verdict, mut implied) = (Verdict::default(), ImpliedDefaults::default());
        let (declared, body) = (&self.declared.body, &live.body);
        // Returns whether the difference is drift.
        let mut take = |difference: &Difference, lists_excuse: bool| {
            let mut evidence = Evidence::new(self.declared, live, &ownership, difference);
            if let Some(user) = attribution.last_writer_of(difference) {
                evidence.credit_to(user, self.roles);
            }
            let ruling = match classify(&evidence, self.declaration, self.added) {
                Class::Normal => Class::Normal.into(),
                Class::Excused(_) if holding::is_held(&evidence, &holds) => Class::Drift.into(),
                class if holding::is_held(&evidence, &holds) => class.into(),
                class => self.rule(&evidence, class, &rows),
            };
            implied.note(&evidence, &ruling.class);
            match ruling.class {
                Class::Drift | Class::NeedsDryRun => {
                    let mut finding = finding(&evidence, ruling, attribution.user_of(difference));
                    if self.rules.accepted_earlier(difference, declared, body) {
                        finding.protection = Some(Protection::Accepted);
                    }
                    verdict.drift.push(finding);
                    return true;
                }
                Class::Excused(excuse) if lists_excuse => {
                    verdict.excused.push((difference.without_inner(), excuse));
                }
                Class::Excused(_) | Class::Normal => {}
            }
            false
        };
        for difference in compare(&self.declared.body, &live.body, root, additions) {
            if !take(&difference, true) {
                // Inside an added item that is not drift, only drift is worth reporting.
                for inner in difference.with_inner().skip(1) {
                    // A rule for the item's value is for all that is in it.
                    let accepted = self.rules.covering(&difference, &[], declared, body);
                    if accepted.is_none() || holds.covering(inner, declared, body).is_some() {
                        take(inner, false);
                    }
                }
            }
        }
        verdict.implied_defaults = implied.finish();
        verdict
    }

    /// Looks for an excuse, from the most certain to the least.
    fn rule(&self, evidence: &Evidence<'_>, class: Class, rows: &KnownRows) -> Ruling {
        let managers: Vec<_> = evidence.authors.iter().map(|author| author.entry).collect();
        let (difference, declared, live) = (
            evidence.difference,
            &self.declared.body,
            &evidence.live.body,
        );
        let certain = excuses::restart(evidence)
            .or_else(|| excuses::aggregation(evidence))
            .or_else(|| injection::excuse(evidence))
            .or_else(|| {
                Some(
                    self.rules
                        .covering(difference, &managers, declared, live)?
                        .into(),
                )
            });
        if let Some(excuse) = certain {
            return Class::Excused(excuse).into();
        }

        let by_rules = self
            .rules
            .covering_if_named(difference, &managers, declared, live);
        let mut pending: Vec<_> = by_rules
            .into_iter()
            .map(|(referrer, acceptance)| Pending::NamedBy(referrer.clone(), acceptance.into()))
            .collect();
        let mut is_author_hidden = false;
        match rows.delegation(evidence) {
            Delegation::Yes(excuse) => return Class::Excused(excuse).into(),
            Delegation::IfNamed(conditions) => pending.extend(conditions),
            Delegation::OutsideItsRows => is_author_hidden = self.added != AddedBy::None,
            Delegation::No => {}
        }

        let needs_dry_run = matches!(class, Class::NeedsDryRun);
        let mut excuse = reencoding::excuse(evidence);
        if excuse.is_none() && !is_author_hidden {
            excuse = self.by_author(evidence, class);
        }
        // A count of 0 may have switched an autoscaler off, whoever wrote it.
        let is_stopped = evidence.is_count() && difference.live == Some(Value::from(0));
        match excuse {
            // An addition needs no invitation, so no request is spent on finding one.
            Some(excuse) if !is_stopped && (pending.is_empty() || difference.is_addition()) => {
                Class::Excused(excuse).into()
            }
            fallback => {
                pending.extend(self.other_conditions(evidence));
                Ruling {
                    class: if needs_dry_run {
                        Class::NeedsDryRun
                    } else {
                        Class::Drift
                    },
                    pending,
                    fallback,
                    is_author_hidden,
                }
            }
        }
    }

    /// The excuses that rest on a controller's having written the value.
    fn by_author(&self, evidence: &Evidence<'_>, class: Class) -> Option<Excuse> {
        let excuse = excuses::scaling(evidence)
            .or_else(|| excuses::enlarged_claim(evidence))
            .or_else(|| excuses::filled_placeholder(evidence));
        match class {
            Class::Excused(by_class) => excuse.or(Some(by_class)),
            _ => excuse.or_else(|| self.by_changed_flag(evidence)),
        }
    }

    fn by_changed_flag(&self, evidence: &Evidence<'_>) -> Option<Excuse> {
        let changes_declared_value = match evidence.difference.kind {
            DifferenceKind::Added { significance, .. } => significance >= Significance::AnyManager,
            _ => true,
        };
        if self.changed != ChangedBy::People || !changes_declared_value {
            return None;
        }
        let author = evidence.controller()?;
        Some(Excuse::new(
            ExcuseCode::Controller,
            format!("changed by {}, and --changed is people", author.name()),
        ))
    }

    /// What the autoscalers and the release's history could still show.
    fn other_conditions(&self, evidence: &Evidence<'_>) -> Vec<Pending> {
        let difference = evidence.difference;
        let may_be_count = evidence.id().is_custom_resource()
            && difference.live.as_ref().is_some_and(Value::is_u64)
            && difference.path.fields().count() == difference.path.0.len();
        let is_installed = self.declaration == Declaration::Installed;
        [
            (Pending::Count, evidence.is_count()),
            (Pending::MayBeCount, may_be_count && !evidence.is_count()),
            (Pending::Hook, is_installed && hooks::may_be_hooks(evidence)),
            (
                Pending::Admission,
                is_installed && history::may_be_admissions(evidence),
            ),
        ]
        .into_iter()
        .filter_map(|(condition, applies)| applies.then_some(condition))
        .collect()
    }
}

fn finding(evidence: &Evidence<'_>, ruling: Ruling, user: Option<&str>) -> Finding {
    let author = evidence.author();
    Finding {
        difference: evidence.difference.without_inner(),
        by: author.map(|author| author.name().to_owned()),
        at: author.and_then(|author| author.entry.time.clone()),
        user: user.map(str::to_owned),
        role: if ruling.is_author_hidden {
            None
        } else {
            author.map(|author| author.role)
        },
        needs_dry_run: matches!(ruling.class, Class::NeedsDryRun),
        pending: ruling.pending,
        fallback: ruling.fallback,
        protection: None,
    }
}
