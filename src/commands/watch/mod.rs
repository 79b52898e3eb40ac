//! `helm-drift watch`: its settings and its console.

mod flags;
mod rules_files;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch::channel;

use self::flags::WatchFlags;
use self::rules_files::follow_rules;
use super::runner::Runner;
use crate::check::{AlsoChecked, Policy, Selection};
use crate::cli::input::{self, RuleFiles};
use crate::cli::{CommonFlags, GlobalFlags, SessionSettings, environment, invocation};
use crate::client::{Cancellation, Webhook};
use crate::model::{Code, Error};
use crate::repair::RepairOptions;
use crate::report::{Event, Format, Subcommand};
use crate::ui::{Level, Output, PrintQueue, Stream};
use crate::watch::{
    self, Console, CurrentPolicy, FixOptions, NoticeFormat, Notifier, WatchOptions, WitnessOptions,
};
use crate::witness::CertificateFiles;

const EXAMPLES: &str = "\
Examples:
  helm-drift watch -n shop
  helm-drift watch -A -o json --listen :9090
  helm-drift watch -A --contexts 'prod-*' --ui 127.0.0.1:8080
  helm-drift watch web --fix --fix-after 15m

Exit codes: 0 a signal or the reader of stdout ended it, 1 it could not start or print.";
/// More than anyone waits, and little enough to be added to any time.
const MAX_FIX_AFTER: Duration = Duration::from_hours(24 * 365);

#[derive(clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("output", |flag| flag.help("Format of the events: text or json").hide_possible_values(true)),
    mut_arg("template", |flag| flag.hide(true))
)]
pub struct Args {
    #[command(flatten)]
    flags: WatchFlags,
    #[command(flatten)]
    common: CommonFlags,
}

impl Args {
    pub fn run(self, mut runner: Runner) -> u8 {
        runner.output.format = self.common.output;
        match watch_until_signal(&runner.global, self.flags, &self.common, &runner.output) {
            Err(error) if error.code != Code::Interrupted => {
                runner.report(Subcommand::Check, false, |_| Err(error))
            }
            Err(_) => 0,
            Ok(exit_code) => exit_code,
        }
    }
}

/// Returns the exit code.
fn watch_until_signal(
    global: &GlobalFlags,
    flags: WatchFlags,
    common: &CommonFlags,
    output: &Output,
) -> Result<u8, Error> {
    if common.template.is_some() || !matches!(common.output, Format::Text | Format::Json) {
        let error = Error::new(Code::Usage, "watch prints its events as text or json");
        return Err(error.with_hint("--listen serves metrics, and --ui the report"));
    }
    let also_checked = AlsoChecked {
        extra_objects: false,
        crds_folder: flags.crds,
        failed_releases: flags.allow_failed,
    };
    let (is_read_only, keeps_history) = (flags.read_only, flags.history.is_kept(false));
    let policy_of = |files: &RuleFiles| {
        Ok(Policy {
            also_checked,
            is_read_only,
            keeps_history,
            repairs_for_real: true,
            ..input::policy_of(files, common)?
        })
    };
    let files = RuleFiles::read(&common.rules)?;
    let (sender, policy) = channel(CurrentPolicy {
        policy: Arc::new(policy_of(&files)?),
        error: None,
    });
    let mut settings = SessionSettings {
        connection: global.connection(),
        contexts: flags.contexts.patterns(global)?,
        ..SessionSettings::default()
    };
    let options = options(global, flags, common)?;
    settings.run(async |_, targets, cancellation| {
        let queue = PrintQueue::start(io::stdout(), io::stderr(), cancellation);
        let terminal = Terminal { output, queue };
        let only_cluster = targets.first().filter(|target| target.name.is_none());
        let context =
            only_cluster.and_then(|target| target.endpoint.as_ref().ok()?.context.clone());
        let invocation = invocation(global, context, Vec::new(), common);
        let watching = watch::watch(
            targets,
            &options,
            &policy,
            invocation,
            &terminal,
            cancellation,
        );
        let outcome = tokio::select! {
            outcome = Box::pin(watching) => outcome,
            () = follow_rules(files, policy_of, &sender, &terminal) => Ok(()),
        };
        match terminal.queue.finish().await {
            Ok(()) => outcome.map(|()| 0),
            Err(cause) => Ok(explain_lost_stdout(&cause, output, cancellation).await),
        }
    })
}

/// Returns the exit code.
async fn explain_lost_stdout(
    cause: &io::Error,
    output: &Output,
    cancellation: &Cancellation,
) -> u8 {
    // After `| head` there is nobody left to watch for, which is no failure.
    let (level, text, exit_code) = match cause.kind() {
        io::ErrorKind::BrokenPipe => (
            Level::Note,
            "stdout is closed, so the watch ends".to_owned(),
            0,
        ),
        _ => (Level::Error, format!("cannot write to stdout: {cause}"), 1),
    };
    // stderr may be the same pipe that nobody reads.
    let queue = PrintQueue::start(io::sink(), io::stderr(), cancellation);
    queue.add(Stream::Stderr, output.render_message(level, &text));
    let _ = queue.finish().await;
    exit_code
}

fn options(
    global: &GlobalFlags,
    flags: WatchFlags,
    common: &CommonFlags,
) -> Result<WatchOptions, Error> {
    let connection = global.connection();
    let url = flags.notify.filter(|url| !url.is_empty());
    let webhook = url.map(|url| Webhook::new(&url, &connection.proxies));
    let certificate = flags.tls_cert_file.zip(flags.tls_key_file);
    let witness = flags.witness.zip(certificate);
    Ok(WatchOptions {
        witness: witness.map(|(address, (chain, key))| WitnessOptions {
            address,
            certificate: CertificateFiles { chain, key },
        }),
        notifier: webhook.transpose()?.map(|webhook| Notifier {
            format: flags
                .notify_format
                .unwrap_or_else(|| NoticeFormat::of_url(webhook.url())),
            has_values: flags.notify_values,
            webhook,
        }),
        connection,
        cache_folder: environment::cache_folder(),
        driver: environment::driver()?,
        selection: Selection {
            names: flags.releases,
            is_in_all_namespaces: flags.all_namespaces,
            labels: flags.selector,
            may_be_empty: true,
            ..Selection::default()
        },
        shows_secrets: common.show_secrets,
        fix: flags.fix.then(|| FixOptions {
            after: flags.fix_after.min(MAX_FIX_AFTER),
            repair: RepairOptions {
                restarts: flags.restart,
                ..flags.permissions.into()
            },
        }),
        listen: flags.listen,
        ui: flags.ui,
        records_events: flags.events,
    })
}

struct Terminal<'a> {
    output: &'a Output,
    queue: PrintQueue,
}

impl Console for Terminal<'_> {
    fn event(&self, event: &Event) {
        self.queue
            .add(Stream::Stdout, self.output.render_event(event));
    }

    fn warn(&self, text: &str) {
        self.queue.add(
            Stream::Stderr,
            self.output.render_message(Level::Warning, text),
        );
    }

    fn note(&self, text: &str) {
        self.queue.add(
            Stream::Stderr,
            self.output.render_message(Level::Note, text),
        );
    }
}
