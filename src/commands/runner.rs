//! What a command is started with, and how it gets from its settings to a printed report.

use std::path::PathBuf;

use crate::check::Session;
use crate::cli::{CommonFlags, GlobalFlags, SessionSettings, input};
use crate::helm::HelmFlags;
use crate::model::Error;
use crate::report::{Collector, Goal, Report, Subcommand};
use crate::ui::Output;

pub struct Runner {
    pub global: GlobalFlags,
    /// The flags that are not ours, of a command that runs Helm.
    pub helm_flags: HelmFlags,
    /// The rest of the command line, with the command first.
    pub words: Vec<String>,
    pub output: Output,
}

impl Runner {
    /// Prints what the `command` finds, and returns the exit code.
    pub fn report(
        mut self,
        subcommand: Subcommand,
        is_dry_run: bool,
        command: impl FnOnce(&mut Self) -> Result<Collector, Error>,
    ) -> u8 {
        let collector = command(&mut self).unwrap_or_else(Collector::from);
        self.output
            .report(&Report::new(subcommand, is_dry_run, collector))
    }

    /// Reads the rules and the template, so that a bad one fails before the first request.
    /// `accepted` is the rules file that the command adds to.
    pub fn settings(
        &mut self,
        common: &CommonFlags,
        accepted: Option<&PathBuf>,
    ) -> Result<SessionSettings, Error> {
        self.output.format = common.output;
        accepted.map_or(Ok(()), |file| input::check_folder_of(file))?;
        if let Some(path) = &common.template {
            self.output.template = Some((path.display().to_string(), input::template(path)?));
        }
        Ok(SessionSettings {
            connection: self.global.connection(),
            policy: input::policy(common, accepted)?,
            ..SessionSettings::default()
        })
    }
}

/// Runs the `command` in the one cluster, or in each of those of `--contexts`.
pub fn in_each_cluster<Input: Clone>(
    mut settings: SessionSettings,
    common: &CommonFlags,
    goal: Goal,
    input: Input,
    command: impl AsyncFn(&Session<'_>, Input, &mut Collector),
) -> Result<Collector, Error> {
    if settings.contexts.is_empty() {
        return in_cluster(settings, common, goal, async |session, collector| {
            command(session, input, collector).await;
        });
    }
    let outcomes = settings.in_each_session(async move |session| {
        let mut collector = new_collector(session, common, goal);
        command(session, input.clone(), &mut collector).await;
        collector
    })?;
    let mut all = Collector::default();
    all.set_goal(goal);
    for (name, collector) in outcomes {
        all.add_cluster(&name, collector.unwrap_or_else(Collector::from));
    }
    all.warn_of_rules(&settings.policy.rules);
    Ok(all)
}

pub fn in_cluster(
    mut settings: SessionSettings,
    common: &CommonFlags,
    goal: Goal,
    command: impl AsyncFnOnce(&Session<'_>, &mut Collector),
) -> Result<Collector, Error> {
    let mut collector = settings.in_session(async |session| {
        let mut collector = new_collector(session, common, goal);
        command(session, &mut collector).await;
        collector
    })?;
    collector.warn_of_rules(&settings.policy.rules);
    Ok(collector)
}

pub fn new_collector(session: &Session<'_>, common: &CommonFlags, goal: Goal) -> Collector {
    let mut collector = Collector::new(common.show_secrets);
    collector
        .cluster
        .clone_from(&session.cluster.client().endpoint().context);
    collector.set_goal(goal);
    collector
}
