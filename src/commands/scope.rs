//! What a command works on: the flags that select releases or a plain manifest, and going through
//! each.

use std::path::PathBuf;
use std::time::Duration;

use futures_util::StreamExt;

use crate::check::{self, AlsoChecked, Checked, Selection, Session};
use crate::cli::parsers::{not_blank, time_limit};
use crate::cli::{SessionSettings, environment, input};
use crate::helm::{Driver, RevisionMeta};
use crate::model::{Code, Error, ReleaseResult};
use crate::object::Declared;
use crate::object::labels::LabelSelector;
use crate::report::Collector;

/// Enough to keep the connection busy, and few enough that memory follows the largest releases.
const RELEASES_AT_ONCE: usize = 32;

#[derive(clap::Args)]
pub struct ScopeFlags {
    /// Releases by name; `check` without one takes all in the namespace
    #[arg(value_name = "RELEASE", value_parser = not_blank::<String>)]
    pub releases: Vec<String>,
    /// Releases in every namespace
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
    /// Every release in the namespace
    #[arg(long, conflicts_with = "releases")]
    pub all_releases: bool,
    /// Releases by the labels of their newest revision, such as status=deployed
    #[arg(short = 'l', long, value_parser = not_blank::<LabelSelector>)]
    pub selector: Option<LabelSelector>,
    /// Plain YAML or JSON in place of a release; repeats
    #[arg(long, value_name = "FILE|DIR|-", conflicts_with_all = ["releases", "all_namespaces", "all_releases", "selector"])]
    pub manifest: Vec<PathBuf>,
    /// Finding no release is not an error
    #[arg(long)]
    pub allow_empty: bool,
    #[command(flatten)]
    pub also_checked: AlsoCheckedFlags,
    /// Limit for the whole run; 0 for none
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = time_limit)]
    pub timeout: Duration,
}

#[derive(clap::Args)]
pub struct AlsoCheckedFlags {
    /// Also report objects that nothing declares, and that belong with the release
    #[arg(long)]
    pub extra: bool,
    /// Also compare the CRDs in the chart's crds/ folder
    #[arg(long, conflicts_with = "manifest")]
    pub crds: bool,
    /// Judge a failed release by its hand edits, in place of calling it unknown
    #[arg(long, conflicts_with = "manifest")]
    pub allow_failed: bool,
}

impl ScopeFlags {
    /// Also puts into the `settings` what these flags say.
    pub fn scope(&self, settings: &mut SessionSettings) -> Result<Scope, Error> {
        settings.time_limit = self.timeout;
        settings.policy.also_checked = AlsoChecked {
            extra_objects: self.also_checked.extra,
            crds_folder: self.also_checked.crds,
            failed_releases: self.also_checked.allow_failed,
        };
        if !self.manifest.is_empty() {
            // No release is read, so any `HELM_DRIVER` is fine.
            settings.driver = Driver::default();
            return input::manifests(&self.manifest, self.allow_empty).map(Scope::Manifest);
        }
        settings.driver = environment::driver()?;
        Ok(Scope::Releases(Selection {
            names: self.releases.clone(),
            is_in_all_namespaces: self.all_namespaces,
            labels: self.selector.clone(),
            may_be_empty: self.allow_empty,
            ..Selection::default()
        }))
    }

    /// The same for a command that writes, which takes no release by default.
    pub fn named_scope(&self, verb: &str, settings: &mut SessionSettings) -> Result<Scope, Error> {
        let names_something = !self.releases.is_empty()
            || !self.manifest.is_empty()
            || self.selector.is_some()
            || self.all_namespaces
            || self.all_releases;
        if !names_something {
            let message = format!(
                "say what to {verb}: a release's name, -l, -A, --all-releases or --manifest"
            );
            return Err(Error::new(Code::Usage, message));
        }
        self.scope(settings)
    }

    /// The flags that the commands in a report must repeat.
    pub fn repeated(&self) -> Vec<String> {
        let switches = [
            ("--extra", self.also_checked.extra),
            ("--crds", self.also_checked.crds),
            ("--allow-failed", self.also_checked.allow_failed),
        ];
        let manifests = self
            .manifest
            .iter()
            .flat_map(|path| ["--manifest".to_owned(), path.display().to_string()]);
        let switches = switches
            .iter()
            .filter(|(_, is_on)| *is_on)
            .map(|(flag, _)| (*flag).to_owned());
        manifests.chain(switches).collect()
    }
}

#[derive(Clone)]
pub enum Scope {
    Releases(Selection),
    Manifest(Vec<Declared>),
}

/// What a command does with a release once it is checked. It returns the release if that is ready
/// to be reported.
pub trait AfterCheck: AsyncFn(Checked) -> Option<Checked> {}
impl<F: AsyncFn(Checked) -> Option<Checked>> AfterCheck for F {}

/// `is_for_repair` says that `step` needs the live objects that are in sync too.
pub async fn check_each(
    session: &Session<'_>,
    scope: Scope,
    is_for_repair: bool,
    collector: &mut Collector,
    step: impl AfterCheck,
) {
    session.cluster.expect_manifest();
    let outcome = match scope {
        Scope::Manifest(objects) => {
            match check::check_manifest(session, objects, is_for_repair).await {
                Ok(checked) => {
                    if let Some(result) = finish(session, checked, &step).await {
                        collector.add(&result);
                    }
                    Ok(())
                }
                Err(error) => Err(error),
            }
        }
        Scope::Releases(selection) => {
            releases(session, &selection, is_for_repair, collector, &step).await
        }
    };
    if let Err(error) = outcome {
        collector.fail(&error);
    }
}

/// An error hides none of the releases that could be checked.
async fn releases(
    session: &Session<'_>,
    selection: &Selection,
    is_for_repair: bool,
    collector: &mut Collector,
    step: &impl AfterCheck,
) -> Result<(), Error> {
    let selected = selection.find(session).await?;
    selected
        .warnings
        .into_iter()
        .for_each(|warning| collector.warn(warning));
    let (mut error, mut has_found) = (selected.error, false);
    session.progress.releases.expect(selected.revisions.len());
    // Fails with the name of a release that was uninstalled meanwhile.
    let one = async |meta: RevisionMeta| {
        let name = meta.release.clone();
        let checked = check::check_release(session, meta, is_for_repair)
            .await
            .ok_or(name)?;
        Ok::<_, String>(finish(session, checked, step).await)
    };
    let mut finished = futures_util::stream::iter(selected.revisions)
        .map(one)
        .buffer_unordered(RELEASES_AT_ONCE);
    while let Some(outcome) = finished.next().await {
        session.progress.releases.advance();
        has_found |= outcome.is_ok();
        match outcome {
            Ok(Some(result)) => collector.add(&result),
            Err(name) if !selection.names.is_empty() && !selection.may_be_empty => {
                error = Some(selection.uninstalled(session, &name));
            }
            Ok(None) | Err(_) => {}
        }
    }
    match error {
        Some(error) => Err(error),
        None if !has_found && !selection.may_be_empty => Err(selection.nothing_found(session)),
        None => Ok(()),
    }
}

async fn finish(
    session: &Session<'_>,
    checked: Checked,
    step: &impl AfterCheck,
) -> Option<ReleaseResult> {
    let checked = step(checked).await?;
    let result = checked.finish(session).await;
    // Freeing a large manifest takes a while, for which neither this thread nor the exit need wait.
    tokio::task::spawn_blocking(move || drop(checked));
    Some(result)
}
