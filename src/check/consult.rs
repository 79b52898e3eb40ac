//! Answers the questions that a verdict has left open, by reading other objects.
//!
//! Each step sends a request only if some finding awaits it, so an object that is as declared
//! costs none.

use serde_json::Value;

use super::session::Session;
use crate::client::ApiError;
use crate::helm::Record;
use crate::live::Lookup;
use crate::manifest;
use crate::model::{Code, Comparison, DesiredObject, DesiredState, Error, History};
use crate::object::manager::ManagerRoles;
use crate::object::schema::builtin;
use crate::object::{Declared, Identity, items};
use crate::rules::Referrer;
use crate::verdict::{AUTOSCALERS, Autoscaler, Finding, Pending};

pub struct Consultation<'a> {
    pub session: &'a Session<'a>,
    pub desired: &'a DesiredState,
    pub roles: ManagerRoles<'a>,
    pub object: &'a DesiredObject,
}

impl Consultation<'_> {
    /// All that comes before the dry run.
    pub async fn before_dry_run(&self, comparison: &mut Comparison) {
        let unreadable = self.referrers(comparison).await;
        self.autoscalers(comparison).await;
        comparison.verdict.apply_fallbacks();
        for (referrer, error) in unreadable {
            let attempt = format!(
                "the {}s that may excuse its differences cannot be read",
                referrer.kind
            );
            leave_open(comparison, Error::from(error).context(attempt), |finding| {
                finding.excuse_if_named_by(&referrer).is_some()
            });
        }
        self.hooks(comparison).await;
    }

    /// Excuses what admission did when Helm wrote the object, and does not do again. That comes
    /// after the dry run, which settles the more common rewrite on every write. Returns whether
    /// anything was excused.
    pub async fn admission(&self, comparison: &mut Comparison) -> bool {
        if let Some(finished) = self.desired.finished_at {
            comparison.verdict.rule_out_admission_after(finished);
        }
        if !comparison.verdict.awaits(&Pending::Admission) {
            return false;
        }
        let Some(history) = self.history(comparison, &Pending::Admission).await else {
            return false;
        };
        let id = self.object.id();
        let differences = self
            .declarations_in(history)
            .map(|declared| comparison.differences_from(id, &declared.body));
        let differences: Vec<_> = differences.collect();
        comparison.verdict.apply_admission(&differences)
    }

    /// Returns the kinds that could not be read.
    async fn referrers(&self, comparison: &mut Comparison) -> Vec<(Referrer, ApiError)> {
        let mut unreadable = Vec::new();
        for referrer in comparison.verdict.referrers() {
            match self.is_named_by(&referrer).await {
                Ok(true) => {
                    let verdict = &mut comparison.verdict;
                    verdict.excuse(|finding| finding.excuse_if_named_by(&referrer));
                }
                Ok(false) => {}
                Err(error) => unreadable.push((referrer, error)),
            }
        }
        unreadable
    }

    /// Most referrers are in the same release, and cost no request.
    async fn is_named_by(&self, referrer: &Referrer) -> Result<bool, ApiError> {
        let id = self.object.id();
        let mut declared = self.desired.objects.iter().map(|object| &object.declared);
        if declared.any(|other| {
            referrer.is_kind_of(&other.id)
                && other.id.namespace == id.namespace
                && referrer.names(&other.body, id)
        }) {
            return Ok(true);
        }
        let Some(namespace) = &id.namespace else {
            return Ok(false);
        };
        let cluster = self.session.cluster;
        let live = cluster
            .list(&referrer.api_version, &referrer.kind, namespace)
            .await?;
        Ok(live.iter().any(|other| referrer.names(other, id)))
    }

    async fn autoscalers(&self, comparison: &mut Comparison) {
        let verdict = &comparison.verdict;
        if !verdict.awaits(&Pending::Count) && !verdict.awaits(&Pending::MayBeCount) {
            return;
        }
        match self.autoscaler().await {
            Ok(None) => {}
            Ok(Some(autoscaler)) => {
                let count_path = if verdict.awaits(&Pending::MayBeCount) {
                    self.count_path().await
                } else {
                    None
                };
                comparison.verdict.apply_autoscaler(&autoscaler, |finding| {
                    finding.awaits(&Pending::Count)
                        || count_path == Some(format!(".{}", finding.difference.path))
                });
            }
            Err(error) => {
                let attempt = "its replicas differ, and the autoscalers cannot be read";
                leave_open(comparison, Error::from(error).context(attempt), |finding| {
                    finding.awaits(&Pending::Count)
                });
            }
        }
    }

    async fn autoscaler(&self) -> Result<Option<Autoscaler>, ApiError> {
        let id = self.object.id();
        let Some(namespace) = &id.namespace else {
            return Ok(None);
        };
        let mut unreadable = None;
        for (api_version, kind) in AUTOSCALERS {
            match self
                .session
                .cluster
                .list(api_version, kind, namespace)
                .await
            {
                Ok(objects) => {
                    if let Some(found) = Autoscaler::of(id, kind, &objects, self.roles) {
                        return Ok(Some(found));
                    }
                }
                Err(error) => unreadable = unreadable.or(Some(error)),
            }
        }
        unreadable.map_or(Ok(None), Err)
    }

    /// The `specReplicasPath` of a custom resource, if its CRD may be read.
    async fn count_path(&self) -> Option<String> {
        let id = self.object.id();
        let crd = Identity {
            api_version: "apiextensions.k8s.io/v1".into(),
            kind: "CustomResourceDefinition".into(),
            namespace: None,
            name: format!("{}.{}", self.object.resource()?.plural, id.group()),
        };
        let resource = builtin::resource(&crd.api_version, &crd.kind)?;
        let Lookup::Found(crd) = self.session.cluster.get(&resource, &crd).await.ok()? else {
            return None;
        };
        let mut versions = items(&crd.body["spec"]["versions"]).iter();
        let version: &Value = versions.find(|version| version["name"] == id.version())?;
        let path = version["subresources"]["scale"]["specReplicasPath"].as_str();
        path.map(str::to_owned)
    }

    async fn hooks(&self, comparison: &mut Comparison) {
        if !comparison.verdict.awaits(&Pending::Hook) {
            return;
        }
        let (id, objects) = (self.object.id(), self.desired.objects.iter());
        let release: Vec<_> = objects.map(|object| &object.declared).collect();
        comparison
            .verdict
            .apply_hook_runs(&self.desired.hook_runs, id, &release);
        // Only a write from before this revision can be the work of an earlier one's hook.
        let earliest = comparison.verdict.possible_hook_times().min();
        if earliest
            .zip(self.desired.upgraded_at)
            .is_some_and(|(at, upgraded_at)| at <= upgraded_at)
            && let Some(history) = self.history(comparison, &Pending::Hook).await
        {
            comparison
                .verdict
                .apply_hook_runs(&history.hook_runs, id, &release);
        }
    }

    /// If it cannot be read, the findings that await the `question` are left open.
    async fn history(&self, comparison: &mut Comparison, question: &Pending) -> Option<&History> {
        match self
            .desired
            .history
            .get_or_init(|| self.read_history())
            .await
        {
            Ok(history) => Some(history),
            Err(error) => {
                let error = error
                    .clone()
                    .context("the release's history cannot be read");
                leave_open(comparison, error, |finding| finding.awaits(question));
                None
            }
        }
    }

    async fn read_history(&self) -> Result<History, Error> {
        let (storage, mut history) = (&self.session.storage, History::default());
        let Some(release) = &self.desired.release else {
            return Ok(history);
        };
        for revision in storage
            .history(&release.storage_namespace, &release.name)
            .await?
        {
            let loaded = storage.load(&revision, |stored| {
                let record = Record::decode(stored.payload)?;
                let hooks = record.hooks().iter().filter(|hook| hook.lasts());
                let manifests = record.applied_manifest.iter().chain([&record.manifest]);
                let manifests = manifests.chain(hooks.map(|hook| &hook.manifest));
                let objects = manifests.flat_map(|text| manifest::parse(text).unwrap_or_default());
                Ok((record.hook_runs(), objects.collect::<Vec<_>>()))
            });
            match loaded.await {
                Ok((hook_runs, objects)) => {
                    history.hook_runs.extend(hook_runs);
                    history.objects.extend(objects);
                }
                // Helm passes over a record that it cannot decode, too.
                Err(error) if error.code == Code::CorruptRelease => {}
                Err(error) => return Err(error),
            }
        }
        Ok(history)
    }

    /// This object as each revision declares it.
    fn declarations_in(&self, history: &History) -> impl Iterator<Item = Declared> {
        let id = self.object.id();
        let namespace = self
            .desired
            .release
            .as_ref()
            .map_or("", |release| &release.namespace);
        let named = history
            .objects
            .iter()
            .filter(|other| other.id.name == id.name);
        named.cloned().filter_map(move |mut other| {
            other.set_default_namespace(id.namespace.is_some(), namespace);
            other.encode_string_data();
            (other.id.key() == id.key()).then_some(other)
        })
    }
}

/// Findings that can be neither excused nor confirmed make the object unknown.
fn leave_open(comparison: &mut Comparison, error: Error, is_open: impl Fn(&Finding) -> bool) {
    let drift = &mut comparison.verdict.drift;
    if drift.iter().any(&is_open) {
        drift.retain(|finding| !is_open(finding));
        comparison.error = Some(error);
    }
}
