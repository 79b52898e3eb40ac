//! What the commands that decide about single changes share: `accept`, `hold`, their opposites, and
//! `fix` with `--only` or `--interactive`. They check every release before they write anything.

use std::cell::RefCell;
use std::path::PathBuf;

use super::repair_flags::{DryRunFlag, HistoryFlag};
use super::runner::{Runner, in_cluster};
use super::scope::{self, Scope, ScopeFlags};
use crate::adopt::Adopted;
use crate::check::{Checked, Session};
use crate::cli::{CommonFlags, SessionSettings};
use crate::model::{Code, Error, ReleaseResult, State};
use crate::report::{Collector, Goal};
use crate::rules::{Address, Named};
use crate::triage::{self, Agenda, Choice, TriageOptions};

#[derive(clap::Args)]
pub struct ChoiceFlags {
    #[arg(
        long,
        value_name = "ADDRESS",
        help = "Take only [NAMESPACE/]KIND/NAME[:PATH]; repeats"
    )]
    pub only: Vec<Address>,
    #[command(flatten)]
    pub dry_run: DryRunFlag,
}

// The flags of `accept`, `hold`, `unaccept` and `unhold`.
#[derive(clap::Args)]
pub struct DecisionFlags {
    #[command(flatten)]
    pub choice: ChoiceFlags,
    #[command(flatten)]
    history: HistoryFlag,
    #[command(flatten)]
    pub common: CommonFlags,
}

impl DecisionFlags {
    pub fn is_dry_run(&self) -> bool {
        self.choice.dry_run.is_on()
    }

    /// `file` is that of `--into`.
    pub fn settings(
        &self,
        runner: &mut Runner,
        file: Option<&PathBuf>,
    ) -> Result<SessionSettings, Error> {
        let mut settings = runner.settings(&self.common, file)?;
        settings.policy.keeps_history = self.history.is_kept(self.is_dry_run());
        Ok(settings)
    }
}

/// Runs `accept` or `hold`, which make the same `choice` for every change that the flags select.
pub fn choose_for_all(
    runner: &mut Runner,
    (verb, choice): (&str, Choice),
    scope: &ScopeFlags,
    flags: &DecisionFlags,
    mut options: TriageOptions,
) -> Result<Collector, Error> {
    let (only, common) = (&flags.choice.only, &flags.common);
    let mut settings = flags.settings(runner, options.accept.file.as_ref())?;
    let scope = scope.named_scope(verb, &mut settings)?;
    if choice == Choice::Accept
        && options.accept.file.is_none()
        && matches!(scope, Scope::Manifest(_))
    {
        let error = Error::new(Code::Usage, "a plain manifest has no journal");
        return Err(error.with_hint("name a rules file with --into"));
    }
    options.repair.is_dry_run = flags.is_dry_run();
    let (renews, has_end) = (options.accept.renews(), options.accept.until.is_some());
    let choose = async |releases: &mut [Checked], agenda: &mut Agenda, _: &mut TriageOptions| {
        if choice == Choice::Hold || renews {
            agenda.add_excused(releases, only);
        }
        if renews && has_end && only.is_empty() && agenda.items.is_empty() {
            let text = "there is no drift to accept; --only ADDRESS renews an earlier decision";
            agenda.idle.push(text.to_owned());
        }
        agenda.choose_for_all(choice);
        match agenda.idle.first() {
            // After a typing error, a script would believe that its hotfix is safe.
            Some(text) if choice == Choice::Hold => {
                Err(Error::new(Code::NoObject, text).with_hint("nothing was held"))
            }
            _ => Ok(Vec::new()),
        }
    };
    in_cluster(
        settings,
        common,
        Goal::Chosen,
        async |session, collector| {
            decide(session, scope, only, options, collector, choose).await;
        },
    )
}

/// `choose` gives each item of the agenda its choice, and may add to the options. It returns what
/// it has adopted of each release, if anything.
pub async fn decide(
    session: &Session<'_>,
    scope: Scope,
    only: &[Address],
    mut options: TriageOptions,
    collector: &mut Collector,
    choose: impl AsyncFnOnce(
        &mut [Checked],
        &mut Agenda,
        &mut TriageOptions,
    ) -> Result<Vec<Adopted>, Error>,
) {
    let is_wanted = |checked: &Checked| State::found(&checked.objects) != State::InSync;
    let mut releases = collect(session, scope, only, collector, is_wanted).await;
    let mut adopted = Vec::new();
    let outcome = async {
        let mut agenda = Agenda::of(&releases, only)?;
        adopted = choose(&mut releases, &mut agenda, &mut options).await?;
        let rules = triage::carry_out(session, &mut releases, &agenda, &options).await?;
        agenda
            .idle
            .into_iter()
            .for_each(|text| collector.warn(text.into()));
        Ok(rules)
    };
    let outcome = outcome.await;
    let unreported = &releases[adopted.len()..];
    for (release, adopted) in releases.iter().zip(adopted) {
        report_adopted(release.finish(session).await, adopted, collector);
    }
    let outcome = outcome.map(|rules| {
        if let Some(file) = &options.accept.file
            && !rules.is_empty()
        {
            collector.set_written_file(file, &rules);
        }
    });
    report(session, unreported, outcome, collector).await;
}

/// Returns the releases that are `is_wanted` or that an address names, and reports the others.
pub async fn collect(
    session: &Session<'_>,
    scope: Scope,
    only: &[Address],
    collector: &mut Collector,
    is_wanted: impl Fn(&Checked) -> bool,
) -> Vec<Checked> {
    let kept = RefCell::new(Vec::new());
    let keep = async |checked: Checked| {
        let is_named = checked
            .objects
            .iter()
            .any(|object| Named::by(only, &object.desired.declared).is_some());
        if !is_named && !is_wanted(&checked) && checked.error.is_none() {
            return Some(checked);
        }
        kept.borrow_mut().push(checked);
        None
    };
    scope::check_each(session, scope, true, collector, keep).await;
    let mut releases = kept.into_inner();
    releases.sort_by_key(|checked| {
        checked
            .revision
            .as_ref()
            .map(|meta| (meta.namespace.clone(), meta.release.clone()))
    });
    releases
}

pub async fn report(
    session: &Session<'_>,
    releases: &[Checked],
    outcome: Result<(), Error>,
    collector: &mut Collector,
) {
    for release in releases {
        collector.add(&release.finish(session).await);
    }
    // An address names nothing in a release that was not found, which is the better thing to say.
    if let Err(error) = outcome
        && !collector.has_failed()
    {
        collector.fail(&error);
    }
}

/// Adds the `result` of a release, with what was `adopted` of it.
pub fn report_adopted(mut result: ReleaseResult, adopted: Adopted, collector: &mut Collector) {
    result.adoption = adopted.adoption;
    result.secrets.extend(adopted.secrets);
    result.is_written |= adopted.file.is_some();
    collector.add(&result);
    if let Some(error) = &adopted.failure {
        collector.fail_about(&result, error);
    }
    if let Some(file) = &adopted.file {
        collector.set_written_file(file, &[]);
    }
}
