//! Derives the report's overall state, its one-line message and the exit code from the findings.

use super::collector::Collector;
use super::types::{
    Goal, Likeness, Listing, Object, ObjectState, Outage, Reason, Release, Report, Subcommand,
};
use crate::model::{Action, Cause, Code, Decision, ReleaseAction, State};
use crate::object::text::{count, one_line, with_hint};
use crate::report::words::word;

impl Report {
    pub fn new(subcommand: Subcommand, dry_run: bool, collector: Collector) -> Self {
        let warnings = collector.warnings();
        let Collector {
            mut releases,
            outages,
            failure,
            helm_exit_code,
            helm_error,
            goal,
            is_full,
            file,
            rules,
            mut listing,
            ..
        } = collector;
        releases.sort_by(|a, b| {
            let [a, b] = [a, b].map(|release| {
                (
                    &release.cluster,
                    &release.namespace,
                    &release.name,
                    &release.storage_namespace,
                )
            });
            a.cmp(&b)
        });
        if subcommand == Subcommand::History {
            let timeline = listing.timeline.get_or_insert_default();
            timeline.sort_by_key(|entry| entry.at);
        }
        if let Some(comparisons) = &mut listing.comparisons {
            comparisons.sort_by(|a, b| a.one.cmp(&b.one));
        }
        let failure = failure.or_else(|| first_unknown(&outages, &releases));
        let drifted = releases
            .iter()
            .flat_map(|release| &release.objects)
            .any(Object::is_drifted);
        let summary = match (&failure, releases.as_slice()) {
            (Some(why), _)
                if drifted && !subcommand.is_about_upgrade() && why.code != Code::NoObject =>
            {
                format!(
                    "{}; {}",
                    drift_line(&releases, subcommand, dry_run),
                    why.message
                )
            }
            (Some(why), [_, _, ..]) if subcommand == Subcommand::Diff => {
                format!("{}; {}", previews_line(&releases), why.message)
            }
            (Some(why), _) => why.message.clone(),
            (None, _) if subcommand.is_listing() => listing_line(&listing),
            (None, []) => "no release was found".to_owned(),
            (None, [release]) if subcommand.is_about_upgrade() => upgrade_line(release, dry_run),
            (None, _) if subcommand == Subcommand::Diff => previews_line(&releases),
            (None, _) => drift_line(&releases, subcommand, dry_run),
        };
        Self {
            changed: if subcommand == Subcommand::Check {
                drifted
            } else {
                releases.iter().any(|release| release.is_written) || differing(&listing) > 0
            },
            drifted,
            in_sync: failure.is_none()
                && !subcommand.is_listing()
                && releases
                    .iter()
                    .all(|release| release.end_state == State::InSync),
            failed: failure.is_some(),
            summary: one_line(&summary),
            hint: failure.as_ref().and_then(|why| why.hint.clone()),
            code: failure.map(|why| why.code),
            helm_exit_code,
            helm_error,
            dry_run,
            warnings,
            file,
            rules,
            releases,
            outages,
            listing,
            subcommand,
            goal,
            is_full,
        }
    }

    /// The summary with its hint, as the JSON has it.
    pub fn msg(&self) -> String {
        with_hint(&self.summary, self.hint.as_deref())
    }

    /// 1 for a failure, 2 for drift or a dry run that would write, and otherwise 0. A failure wins
    /// over drift, since the findings may be incomplete.
    pub fn exit_code(&self) -> u8 {
        let mut objects = self.releases.iter().flat_map(|release| &release.objects);
        let has_met_goal = match self.goal {
            _ if self.subcommand.is_listing() => !self.changed,
            Goal::InSync | Goal::InSyncByChoice => self.in_sync,
            Goal::Chosen => objects.all(|object| object.action != Some(Action::Blocked)),
        };
        match (self.failed, has_met_goal && !(self.dry_run && self.changed)) {
            (true, _) => 1,
            (false, false) => 2,
            (false, true) => 0,
        }
    }
}

/// How many of the comparisons have found a difference.
fn differing(listing: &Listing) -> usize {
    let states = listing.comparisons.iter().flatten().map(|each| each.state);
    states
        .filter(|state| ![Likeness::Same, Likeness::Unknown].contains(state))
        .count()
}

fn listing_line(listing: &Listing) -> String {
    match (listing.comparisons.as_deref(), differing(listing)) {
        (None, _) => count(listing.timeline.iter().flatten().count(), "event"),
        (Some([only]), 0) => format!("{} and {} are the same", only.one, only.other),
        (Some([only]), _) => format!("{} and {} differ", only.one, only.other),
        (Some(all), 0) => format!("all {} releases are the same", all.len()),
        (Some(all), some) => format!("{some} of {} releases differ", all.len()),
    }
}

fn first_unknown(outages: &[Outage], releases: &[Release]) -> Option<Reason> {
    let of_clusters = outages.iter().map(|outage| {
        (
            format!("{}: ", outage.cluster.title()),
            Some(&outage.reason),
        )
    });
    let unknown = releases
        .iter()
        .filter(|release| release.end_state == State::Unknown);
    let mut unknown = of_clusters.chain(unknown.map(why_unknown));
    let (lead, why) = unknown.next()?;
    let (cause, hint) = why.map_or(("its state is unknown", None), |why| {
        (&why.message, why.hint.as_deref())
    });
    let others = match unknown.count() {
        0 => String::new(),
        more if outages.is_empty() => format!(" (and {})", count(more, "more release")),
        more => format!(" (and {more} more)"),
    };
    Some(Reason {
        message: format!("{lead}{cause}{others}"),
        code: why.map_or(Code::UnknownObjects, |why| why.code),
        hint: hint.map(str::to_owned),
    })
}

/// The words that lead up to the reason, and the reason.
fn why_unknown(release: &Release) -> (String, Option<&Reason>) {
    let (title, mut objects) = (release.title(), release.objects.iter());
    match objects.find(|object| object.action == Some(Action::Failed) && object.reason.is_some()) {
        Some(object) => (
            format!("{title}: cannot repair {}: ", object.id.title(release)),
            object.reason.as_ref(),
        ),
        None => (format!("{title}: "), release.reason.as_ref()),
    }
}

fn drift_line(releases: &[Release], subcommand: Subcommand, dry_run: bool) -> String {
    let objects = || releases.iter().flat_map(|release| &release.objects);
    let checked = count(
        releases.iter().map(|release| release.objects_checked).sum(),
        "object",
    );
    let number =
        |is_counted: fn(&Object) -> bool| objects().filter(|object| is_counted(object)).count();
    let extra = number(|object| object.state == ObjectState::Extra);
    let drifted = number(Object::is_drifted) - extra;
    let place = match (
        releases,
        releases
            .iter()
            .filter(|release| release.objects.iter().any(Object::is_drifted))
            .count(),
    ) {
        ([release], _) => release.title(),
        (_, 0) => count(releases.len(), "release"),
        (_, some) => format!("{some} of {}", count(releases.len(), "release")),
    };
    let found = match (drifted, extra) {
        (0, 0) => format!(
            "{place} {} in sync ({checked})",
            if releases.len() == 1 { "is" } else { "are" }
        ),
        (0, _) => format!("{} in {place}", count(extra, "extra object")),
        (_, 0) => format!("{drifted} of {checked} drifted in {place}"),
        _ => format!(
            "{drifted} of {checked} drifted in {place}, and {extra} more {} extra",
            if extra == 1 { "is" } else { "are" }
        ),
    };
    // A command's own deed is named even if there was none.
    let deeds = [
        (
            Some(Subcommand::Fix),
            number(Object::is_repaired),
            "repaired",
        ),
        (
            Some(Subcommand::Accept),
            number(|object| has(object, Action::Accepted, Decision::Accepted)),
            "accepted",
        ),
        (
            Some(Subcommand::Unaccept),
            number(|object| object.action == Some(Action::Unaccepted)),
            "unaccepted",
        ),
        (
            Some(Subcommand::Hold),
            number(|object| has(object, Action::Held, Decision::Held)),
            "held",
        ),
        (
            Some(Subcommand::Unhold),
            number(|object| object.action == Some(Action::Unheld)),
            "unheld",
        ),
        (
            Some(Subcommand::Adopt),
            number(|object| has(object, Action::Adopted, Decision::Adopted)),
            "adopted",
        ),
        (None, number(|object| object.restarted), "restarted"),
        (
            None,
            number(|object| object.action == Some(Action::Blocked)),
            "blocked",
        ),
    ];
    let is_named = |(owner, number, _): &(_, usize, _)| {
        *number > 0 || (*owner == Some(subcommand) && drifted + extra > 0)
    };
    let verb = if dry_run { "would be " } else { "" };
    let deeds: Vec<_> = deeds
        .into_iter()
        .filter(is_named)
        .map(|(_, number, deed)| format!("{number} {verb}{deed}"))
        .collect();
    if deeds.is_empty() {
        found
    } else {
        format!("{found}; {}", deeds.join(", "))
    }
}

fn has(object: &Object, action: Action, decision: Decision) -> bool {
    object.action == Some(action)
        || object
            .changes
            .iter()
            .any(|change| change.decision == Some(decision))
}

fn previews_line(releases: &[Release]) -> String {
    let is_known = |release: &&Release| release.end_state != State::Unknown;
    let (known, all) = (
        releases.iter().filter(is_known),
        count(releases.len(), "release"),
    );
    match known.clone().filter(|release| release.is_notable()).count() {
        0 if known.count() == releases.len() => format!("{all} are up to date and in sync"),
        1 => format!("1 of {all} differs"),
        some => format!("{some} of {all} differ"),
    }
}

fn upgrade_line(release: &Release, dry_run: bool) -> String {
    let (title, revision) = (release.title(), release.revision.unwrap_or_default());
    let causes = release.causes.iter().flatten().map(|cause| match cause {
        Cause::Absent => "it was absent",
        Cause::Chart => "the chart changed",
        Cause::Values => "the values changed",
        Cause::Drift => "the cluster had drifted",
        Cause::Failed => "the revision before had failed",
        Cause::Forced => "--always-upgrade was given",
        Cause::ApplyMethod => "the apply method changed",
    });
    let causes = causes.collect::<Vec<_>>().join(" and ");
    let done = match (release.action.unwrap_or(ReleaseAction::None), dry_run) {
        (ReleaseAction::None, _) if release.hidden_changes > 0 && !release.is_notable() => {
            let hidden = count(release.hidden_changes, "change");
            format!("{title} differs only by the {hidden} that --hide leaves out")
        }
        (ReleaseAction::None, _) if release.end_state == State::InSync => {
            format!("{title} is up to date and in sync at revision {revision}")
        }
        (ReleaseAction::None, true) => format!("{title} has drifted and would not be upgraded"),
        (ReleaseAction::None, false) => format!("{title} has drifted and was not upgraded"),
        (ReleaseAction::Installed, false) => format!("installed {title} as revision {revision}"),
        (ReleaseAction::Installed, true) => format!("would install {title}"),
        (ReleaseAction::Upgraded, false) => {
            format!("upgraded {title} to revision {revision}, because {causes}")
        }
        (ReleaseAction::Upgraded, true) => format!("would upgrade {title}, because {causes}"),
        (ReleaseAction::RolledBack, _) => {
            let target = release.rollback_to().unwrap_or_default();
            format!("a rollback to revision {target} would change {title}")
        }
        (ReleaseAction::Uninstalled, _) => format!("Helmfile would uninstall {title}"),
        (ReleaseAction::Repaired, false) => format!("repaired {title} without a new revision"),
        (ReleaseAction::Repaired, true) => format!("would repair {title} without a new revision"),
    };
    let refused = release
        .chart_changes
        .iter()
        .filter(|object| object.refusal.is_some())
        .count();
    let done = match refused {
        0 => done,
        _ => format!(
            "{done}; the server would refuse {}",
            count(refused, "object")
        ),
    };
    let mut blocked = release
        .objects
        .iter()
        .filter(|object| object.action == Some(Action::Blocked));
    let Some(first) = blocked.next() else {
        return done;
    };
    let why = first
        .reason
        .as_ref()
        .map(|why| format!(" ({})", word(why.code)))
        .unwrap_or_default();
    let is_held = |object: &Object| {
        object
            .reason
            .as_ref()
            .is_some_and(|why| why.code == Code::Held)
    };
    if release.action == Some(ReleaseAction::Upgraded)
        && is_held(first)
        && blocked.clone().all(is_held)
    {
        return format!(
            "{done}; the held drift of {} stays",
            count(1 + blocked.count(), "object")
        );
    }
    match blocked.count() {
        0 => format!("{done}; {} is blocked{why}", first.id.title(release)),
        more => format!(
            "{done}; {}{why} and {more} more are blocked",
            first.id.title(release)
        ),
    }
}
