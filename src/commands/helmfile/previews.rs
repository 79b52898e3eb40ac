//! Makes the preview that each of Helmfile's calls asks for.

use std::cell::RefCell;
use std::path::Path;

use clap::CommandFactory;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::net::{UnixListener, UnixStream};

use super::program::{Helmfile, ListedRelease, failure};
use crate::check::Session;
use crate::cli::arguments::{self, tokenise};
use crate::cli::environment::variable;
use crate::cli::helmfile_calls;
use crate::cli::input::{self, RuleFiles};
use crate::cli::{GlobalFlags, plugin_namespace};
use crate::client::Cancellation;
use crate::commands::definition::{Cli, Command, parse};
use crate::commands::runner::{Runner, new_collector};
use crate::commands::{diff, split, usage};
use crate::model::{Code, Error, ReleaseAction, ReleaseResult, State, UpgradeResult};
use crate::report::{Collector, Goal, Subcommand};
use crate::ui::Output;

/// The user's flags that no call takes over as they are, since they name files or are for Helmfile.
const NOT_FOR_CALLS: &[&str] = &[
    "--helmfile",
    "--helmfile-flag",
    "--kube-ca-file",
    "--kubeconfig",
    "--rules",
    "--template",
];

struct Previews<'a> {
    /// The user's flags, which each call's own may override.
    words: Vec<String>,
    global: &'a GlobalFlags,
    rule_files: RuleFiles,
    cancellation: &'a Cancellation,
    collector: RefCell<Collector>,
}

pub fn run(args: &diff::Args, file: &Path, runner: Runner) -> u8 {
    runner.report(Subcommand::Diff, true, |runner| {
        preview_all(args, file, runner)
    })
}

fn preview_all(args: &diff::Args, file: &Path, runner: &mut Runner) -> Result<Collector, Error> {
    let mut settings = runner.settings_for_helm(&args.common.without_rules())?;
    if let Some(flag) = runner.helm_flags.iter().next() {
        let message = format!("{} cannot be used with --helmfile", flag.name);
        return Err(Error::new(Code::Usage, message).with_hint("put Helmfile's own flags after --"));
    }
    let rule_files = RuleFiles::read(&args.common.rule_files())?;
    let policy = input::policy_of(&rule_files, &args.common)?;
    let global = &mut runner.global;
    // Helmfile changes the folder, and this process follows it.
    if global.kubeconfig.is_none() {
        let is_relative = |paths: &String| !paths.contains(':') && Path::new(paths).is_relative();
        global.kubeconfig = variable("KUBECONFIG").filter(is_relative);
    }
    for path in [&mut global.kubeconfig, &mut global.kube_ca_file]
        .into_iter()
        .flatten()
    {
        *path = std::path::absolute(&path)
            .map_err(failure)?
            .display()
            .to_string();
    }
    if plugin_namespace::is_users_choice() == Some(false) {
        global.namespace = None;
    }
    let definition = Cli::command();
    let mut own = tokenise(&runner.words, |name| split::takes_value(&definition, name));
    own.retain(|argument| !argument.is_one_of(NOT_FOR_CALLS));

    let mut collector = settings.on_runtime(async |_, cancellation| {
        let (mut helmfile, calls) = Helmfile::new(file, cancellation.clone()).map_err(failure)?;
        helmfile.environment = global.as_helm_variables();
        let context = global.kube_context.iter();
        helmfile
            .flags
            .extend(context.map(|name| format!("--kube-context={name}")));
        helmfile.flags.extend(args.helmfile_flags.iter().cloned());
        let previews = Previews {
            words: arguments::words(own).collect(),
            global,
            rule_files,
            cancellation,
            collector: RefCell::default(),
        };
        tokio::select! {
            () = previews.drive(&helmfile) => {}
            error = previews.serve(&calls) => return Err(error),
        }
        Ok(previews.collector.into_inner())
    })?;
    collector.warn_of_rules(&policy.rules);
    Ok(collector)
}

impl Previews<'_> {
    async fn drive(&self, helmfile: &Helmfile) {
        let error = match helmfile.diff(None).await {
            Ok(names) if names.is_empty() => return,
            Ok(names) => return self.add_uninstalls(&names, &helmfile.list().await),
            Err(error) => error,
        };
        // Helmfile gives up on all releases if it cannot prepare one, so each that is left gets a run of its own.
        let (listed, mut is_explained) = (helmfile.list().await, false);
        for release in &listed {
            if self.has(release) {
                continue;
            }
            match helmfile.diff(Some(release)).await {
                Ok(names) => self.add_uninstalls(&names, std::slice::from_ref(release)),
                Err(error) => {
                    is_explained = true;
                    let result = failed(&release.name, &release.namespace, error);
                    self.collector.borrow_mut().add(&result);
                }
            }
        }
        if !is_explained {
            self.collector
                .borrow_mut()
                .fail_about(&ReleaseResult::default(), &error);
        }
    }

    fn has(&self, listed: &ListedRelease) -> bool {
        let collector = self.collector.borrow();
        collector.releases.iter().any(|release| {
            release.name.as_ref() == Some(&listed.name)
                && (listed.namespace.is_empty() || release.namespace == listed.namespace)
        })
    }

    fn add_uninstalls(&self, names: &[String], listed: &[ListedRelease]) {
        for name in names {
            let is_meant = |release: &&ListedRelease| {
                release.name == *name && !release.installed && !self.has(release)
            };
            let namespace = listed
                .iter()
                .find(is_meant)
                .map(|release| release.namespace.clone())
                .filter(|namespace| !namespace.is_empty())
                .or(self.global.namespace.clone());
            self.collector.borrow_mut().add(&ReleaseResult {
                name: Some(name.clone()),
                namespace: namespace.unwrap_or_default(),
                state: State::Drifted,
                end_state: State::InSync,
                is_written: true,
                upgrade: Some(UpgradeResult {
                    action: ReleaseAction::Uninstalled,
                    ..UpgradeResult::default()
                }),
                ..ReleaseResult::default()
            });
        }
    }

    /// Returns only if calls can no longer be taken.
    async fn serve(&self, calls: &UnixListener) -> Error {
        let mut running = FuturesUnordered::new();
        loop {
            let accepted = tokio::select! {
                accepted = calls.accept() => accepted,
                Some(()) = running.next() => continue,
            };
            let started = async {
                let (mut stream, _) = accepted?;
                let call = helmfile_calls::receive(&mut stream).await?;
                // A chart's path and a post-renderer depend on the folder, and a process has only one.
                if std::env::current_dir()? != call.folder {
                    while running.next().await.is_some() {}
                    std::env::set_current_dir(&call.folder)?;
                }
                running.push(self.answer(call.words, stream));
                Ok::<_, std::io::Error>(())
            };
            if let Err(cause) = started.await {
                return failure(cause);
            }
        }
    }

    async fn answer(&self, words: Vec<String>, _caller: UnixStream) {
        let mut collector = Collector::default();
        if let Err(error) = Box::pin(self.preview(&words, &mut collector)).await {
            collector.fail(&error);
        }
        self.collector.borrow_mut().add_run(collector);
    }

    async fn preview(&self, call: &[String], collector: &mut Collector) -> Result<(), Error> {
        let definition = Cli::command();
        // Both begin with the command's name.
        let words: Vec<_> = self
            .words
            .iter()
            .chain(call.iter().skip(1))
            .cloned()
            .collect();
        let split::Split { ours, helms } = split::split(&definition, &words);
        let (mut args, mut global) = match parse(definition, ours) {
            Ok(Cli {
                command: Command::Diff(args),
                global,
                ..
            }) => (args, global),
            Ok(_) => return Err(failure("its call is no diff")),
            Err(error) => return Err(failure(usage::explain(&error, &words, &helms))),
        };
        global.kubeconfig = global.kubeconfig.or(self.global.kubeconfig.clone());
        global.kube_ca_file = global.kube_ca_file.or(self.global.kube_ca_file.clone());
        let namespace = global.namespace.clone().or(self.global.namespace.clone());
        let mut runner = Runner {
            global: global.with_environment(),
            helm_flags: helms,
            words,
            output: Output::default(),
        };
        runner.global.namespace.clone_from(&namespace);
        args.common = args.common.without_rules();
        let outcome = async {
            let mut settings = args.settings(&mut runner)?;
            let rule_files = self.rule_files.and(RuleFiles::read(&args.common.rules)?);
            settings.policy.rules = input::policy_of(&rule_files, &args.common)?.rules;
            let work = async |session: &Session<'_>| {
                *collector = new_collector(session, &args.common, Goal::InSync);
                args.preview(&runner, session, collector).await
            };
            settings.in_quiet_session(self.cancellation, work).await?
        };
        if let Err(error) = outcome.await {
            collector.add(&failed(
                args.release(),
                &namespace.unwrap_or_default(),
                error,
            ));
        }
        Ok(())
    }
}

fn failed(name: &str, namespace: &str, error: Error) -> ReleaseResult {
    ReleaseResult {
        name: Some(name.to_owned()),
        namespace: namespace.to_owned(),
        reason: Some(error),
        ..ReleaseResult::default()
    }
}
