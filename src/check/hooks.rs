//! Finds the hook objects that last, each as the last revision that ran it rendered it.
//!
//! Every revision stores a rendering of every hook, also of those that did not run in it. Only the
//! rendering that ran says what the cluster should hold: another may have a new random password.
//! Once Helm has pruned that revision, only what the stored renderings agree on can be judged.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::desired;
use super::session::Session;
use crate::compare::{Additions, Difference, DifferenceKind, compare};
use crate::helm::{Hook, Record, RevisionMeta};
use crate::model::{Code, Comparison, DesiredState, Error, Origin, Warning};
use crate::object::manager::Role;
use crate::object::schema::builtin;
use crate::object::{Declared, HOOK, Identity, annotation};
use crate::verdict::{Finding, HookKind};

/// The annotations that make an object of a plain manifest a hook.
const HOOK_ANNOTATIONS: &[&str] = &[HOOK, "argocd.argoproj.io/hook"];

/// The group, kind, namespace and name of a hook's object, as its template gives them.
type HookKey = (String, String, String, String);

/// Goes back through a release's revisions until the last run of each lasting hook is found.
struct LastRunSearch {
    namespace: String,
    hooks: BTreeMap<HookKey, HookSearch>,
    /// It has come to the install, so a hook whose run it has not found never ran.
    is_complete: bool,
    /// A revision could not be read. A hook may have run in it, so earlier runs prove nothing.
    has_gap: bool,
    /// How many of the revisions rendered their hooks anew. A rollback only copies them.
    rendered: usize,
}

struct HookSearch {
    kind: HookKind,
    /// `None` if the hook never ran, or if Helm deleted its object after the run.
    declared: Option<Declared>,
    is_settled: bool,
    /// Its different renderings, newest first.
    renderings: Vec<Declared>,
    /// Some revision does not have it.
    is_intermittent: bool,
}

/// Adds the lasting hooks of the stored revision `meta` to its `desired` state. The history is read
/// only if one of them did not run in that revision.
pub async fn add_lasting(
    session: &Session<'_>,
    meta: &RevisionMeta,
    record: &Record,
    desired: &mut DesiredState,
) -> Result<(), Error> {
    let Some(release) = desired.release.clone() else {
        return Ok(());
    };
    let mut search = LastRunSearch::new(record, &release.namespace);
    if search.hooks.is_empty() {
        return Ok(());
    }
    search.is_complete = meta.number <= 1;
    if !search.is_done() && !search.is_complete {
        let searching = search.go_back_from(session, meta).await;
        searching
            .map_err(|error| error.context("the revisions that ran its hooks cannot be read"))?;
    }
    let (found, warnings) = search.found();
    let hooks = desired::resolve(session.cluster, &release.namespace, found).await;
    let in_manifest = desired.by_key();
    let mut objects = hooks.objects;
    objects.retain(|hook| !in_manifest.contains_key(&hook.id().key()));
    desired.objects.extend(objects);
    desired.moved_from.extend(hooks.moved_from);
    desired.warnings.extend(hooks.warnings);
    desired.warnings.extend(warnings);
    Ok(())
}

/// For a hook of [`HookKind::Unproven`], keeps what is the same drift by each of the `others`.
pub fn keep_agreed_drift(comparison: &mut Comparison, id: &Identity, others: &[Value]) {
    let others = others.iter();
    let others: Vec<_> = others
        .map(|body| comparison.differences_from(id, body))
        .collect();
    comparison.verdict.drift.retain(|finding| {
        let key = finding.difference.key();
        let agrees = |differences: &Vec<Difference>| {
            let mut all = differences.iter().flat_map(Difference::with_inner);
            all.any(|other| other.key() == key)
        };
        !others.is_empty() && others.iter().all(agrees) && !may_be_as_it_ran(finding)
    });
}

/// A value that nobody wrote after Helm is that of the run, whatever later revisions render.
fn may_be_as_it_ran(finding: &Finding) -> bool {
    !matches!(finding.difference.kind, DifferenceKind::Removed { .. })
        && (finding.by.is_none() || finding.role == Some(Role::Installer))
}

/// What declares an object of a plain manifest, which may be the output of `helm template`.
pub fn origin_in_plain_manifest(object: &Declared) -> Origin {
    let mut keys = HOOK_ANNOTATIONS.iter();
    if keys.any(|key| annotation(&object.body, key).is_some()) {
        Origin::Hook(HookKind::Plain)
    } else {
        Origin::Manifest
    }
}

impl LastRunSearch {
    fn new(newest: &Record, namespace: &str) -> Self {
        let mut search = Self {
            namespace: namespace.to_owned(),
            hooks: BTreeMap::new(),
            is_complete: false,
            has_gap: false,
            rendered: 0,
        };
        for hook in newest.hooks().iter().filter(|hook| hook.lasts()) {
            for object in hook.named_objects() {
                let sought = search
                    .hooks
                    .entry(search.key(&object))
                    .or_insert(HookSearch {
                        kind: HookKind::InstallOrRollback,
                        declared: None,
                        is_settled: false,
                        renderings: Vec::new(),
                        is_intermittent: false,
                    });
                if hook.runs_on("upgrade") {
                    sought.kind = HookKind::Upgrade;
                }
            }
        }
        if !search.is_done() {
            search.take_in(newest);
        }
        search
    }

    fn key(&self, Declared { id, .. }: &Declared) -> HookKey {
        let namespace = id.namespace.as_ref().unwrap_or(&self.namespace);
        (
            id.group().to_owned(),
            id.kind.clone(),
            namespace.clone(),
            id.name.clone(),
        )
    }

    fn is_done(&self) -> bool {
        self.hooks.values().all(|sought| sought.is_settled)
    }

    async fn go_back_from(
        &mut self,
        session: &Session<'_>,
        meta: &RevisionMeta,
    ) -> Result<(), Error> {
        let storage = &session.storage;
        let mut earlier = storage.history(&meta.namespace, &meta.release).await?;
        earlier.retain(|revision| revision.number < meta.number);
        earlier.sort_by_key(|revision| Reverse(revision.rank()));
        for revision in earlier {
            let loading = storage.load(&revision, |stored| Record::decode(stored.payload));
            match loading.await {
                Ok(record) => self.take_in(&record),
                Err(error) if error.code == Code::CorruptRelease => self.has_gap = true,
                Err(error) => return Err(error),
            }
            self.is_complete = revision.number == 1 && !self.has_gap;
            if self.is_done() {
                break;
            }
        }
        Ok(())
    }

    /// To be called with each revision, newest first.
    fn take_in(&mut self, record: &Record) {
        if !self.has_gap {
            self.take_in_runs(record);
        }
        if !self.is_done() {
            self.take_in_renderings(record);
        }
    }

    fn take_in_renderings(&mut self, record: &Record) {
        self.rendered += usize::from(!record.info.description.starts_with("Rollback"));
        let mut present = BTreeSet::new();
        let lasting = record.hooks().iter().filter(|hook| hook.lasts());
        for mut object in lasting.flat_map(Hook::named_objects) {
            let key = self.key(&object);
            if let Some(sought) = self.hooks.get_mut(&key) {
                object.encode_string_data();
                if !sought.renderings.iter().any(|one| one.body == object.body) {
                    sought.renderings.push(object);
                }
                present.insert(key);
            }
        }
        for (key, sought) in &mut self.hooks {
            sought.is_intermittent |= !present.contains(key);
        }
    }

    fn take_in_runs(&mut self, record: &Record) {
        let mut runs: Vec<_> = record
            .hooks()
            .iter()
            .filter_map(|hook| Some((hook.last_success()?, hook)))
            .collect();
        // Hooks may share an object, such as one for the install and one for upgrades.
        runs.sort_by_key(|(started_at, _)| Reverse(*started_at));
        for (started_at, hook) in runs {
            // A rollback copies the hooks of the revision that it goes back to, with their last
            // runs. A revision in between may have run the hook again, unless only an install does.
            let is_copy = record.began_at().is_some_and(|began| started_at < began);
            if is_copy && (hook.runs_on("upgrade") || hook.runs_on("rollback")) {
                continue;
            }
            for object in hook.named_objects() {
                if let Some(sought) = self.hooks.get_mut(&self.key(&object))
                    && !sought.is_settled
                {
                    sought.declared = hook.lasts().then_some(object);
                    sought.is_settled = !is_copy;
                }
            }
        }
    }

    /// With a warning for each hook that cannot be judged in full.
    fn found(self) -> (Vec<(Declared, Origin)>, Vec<Warning>) {
        let (mut found, mut warnings) = (Vec::new(), Vec::new());
        for sought in self.hooks.into_values() {
            if let Some(declared) = sought.declared {
                found.push((declared, Origin::Hook(sought.kind)));
            } else if !sought.is_settled
                && !self.is_complete
                && let Some((newest, earlier)) = sought.renderings.split_first()
            {
                let mut others: Vec<_> = earlier.iter().map(|one| one.body.clone()).collect();
                let is_agreed = others.is_empty() && self.rendered > 1 && !sought.is_intermittent;
                if is_agreed {
                    others.push(newest.body.clone());
                } else {
                    warnings.push(unjudged(newest, &others));
                }
                let kind = HookKind::Unproven { others, is_agreed };
                found.push((newest.clone(), Origin::Hook(kind)));
            }
        }
        (found, warnings)
    }
}

/// Names the fields in which the `others` differ from the `newest` rendering.
fn unjudged(Declared { id, body, .. }: &Declared, others: &[Value]) -> Warning {
    let root = builtin::type_of(&id.api_version, &id.kind);
    let differences = others
        .iter()
        .flat_map(|other| compare(body, other, root, Additions::All));
    let paths: BTreeSet<_> = differences.map(|each| each.path.to_string()).collect();
    let what = if others.is_empty() {
        "it is not checked".to_owned()
    } else {
        let parts: Vec<_> = paths
            .into_iter()
            .chain(["its absence".to_owned()])
            .collect();
        format!("these are not checked: {}", parts.join(", "))
    };
    Warning::from(format!("no stored revision ran the hook {id}, so {what}"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::testing::{Fixture, object, summary};

    fn time(second: u32) -> String {
        format!("2026-01-01T00:00:{second:02}Z")
    }

    /// Each hook is `EVENTS VALUE [SECOND-OF-ITS-RUN [DELETE-POLICY]]`, and all share one object.
    fn revision(began: u32, hooks: &[&str]) -> Record {
        let hook = |text: &&str| -> Value {
            let words: Vec<_> = text.split(' ').collect();
            let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": words[1]}});
            let run = words.get(2).map(
                |second| json!({"started_at": time(second.parse().unwrap()), "phase": "Succeeded"}),
            );
            json!({
                "kind": "ConfigMap",
                "manifest": object.to_string(),
                "events": words[0].split(',').collect::<Vec<_>>(),
                "last_run": run,
                "delete_policies": words.get(3).map(|policy| [policy]),
            })
        };
        let hooks: Vec<_> = hooks.iter().map(hook).collect();
        let record = json!({"name": "web", "info": {"last_deployed": time(began)}, "hooks": hooks});
        Record::from_json(record.to_string().as_bytes()).unwrap()
    }

    /// The declared value, and how many of the revisions, newest first, it took to find it.
    fn declared(revisions: &[(u32, &[&str])]) -> (String, usize) {
        let mut records = revisions.iter().map(|(at, hooks)| revision(*at, hooks));
        let (mut search, mut read) = (LastRunSearch::new(&records.next().unwrap(), "shop"), 1);
        while let (false, Some(record)) = (search.is_done(), records.next()) {
            search.take_in(&record);
            read += 1;
        }
        search.is_complete = true;
        let (found, _) = search.found();
        let values = found.iter().map(|(hook, _)| &hook.body["data"]["a"]);
        (values.filter_map(Value::as_str).collect(), read)
    }

    #[test]
    fn a_hook_is_declared_as_it_last_ran() {
        let first: (u32, &[&str]) = (10, &["pre-install,pre-upgrade one 11"]);
        let second: (u32, &[&str]) = (20, &["pre-install,pre-upgrade two 21"]);
        let without_hooks: (u32, &[&str]) = (30, &["pre-install,pre-upgrade three"]);
        let rollback = (30, first.1);
        assert_eq!(declared(&[second, first]), ("two".into(), 1));
        assert_eq!(declared(&[without_hooks, second, first]), ("two".into(), 2));
        assert_eq!(declared(&[rollback, second, first]), ("two".into(), 2));
        // No revision ran it.
        assert_eq!(declared(&[rollback]).0, "");
        assert_eq!(declared(&[without_hooks]).0, "");
        assert_eq!(declared(&[(30, &["pre-install one 11"])]).0, "one");
    }

    #[test]
    fn the_later_of_two_hooks_with_one_object_counts() {
        let both = ["post-install late 12", "pre-install early 11"];
        assert_eq!(declared(&[(10, &both)]).0, "late");
        let deleted = ["pre-install one 11", "post-install two 12 hook-succeeded"];
        assert_eq!(declared(&[(10, &deleted)]).0, "");
    }

    #[test]
    fn a_hook_that_does_not_last_costs_no_history() {
        for hook in [
            "test one 21",
            "pre-delete one",
            "pre-upgrade one 21 hook-succeeded",
        ] {
            let found = declared(&[(20, &[hook]), (10, &["pre-install one 11"])]);
            assert_eq!(found, (String::new(), 1), "{hook}");
        }
    }

    #[test]
    fn a_hook_whose_run_is_pruned_may_be_created_only_if_its_renderings_agree() {
        let found = |values: &[&str]| {
            let record = |value| revision(20, &[&format!("pre-install {value}")]);
            let mut search = LastRunSearch::new(&record(values[0]), "shop");
            for value in &values[1..] {
                search.take_in(&record(value));
            }
            let (found, warnings) = search.found();
            let Origin::Hook(HookKind::Unproven { is_agreed, .. }) = found[0].1 else {
                panic!("its run is not known");
            };
            (is_agreed, format!("{warnings:?}"))
        };
        assert_eq!(found(&["same", "same"]), (true, "[]".into()));
        for (values, expected) in [
            (&["one", "two"][..], "not checked: data.a, its absence"),
            (&["one"], "it is not checked"),
        ] {
            let (is_agreed, warnings) = found(values);
            assert!(!is_agreed && warnings.contains(expected), "{warnings}");
        }
    }

    #[test]
    fn a_hook_whose_run_is_pruned_is_judged_by_what_its_renderings_agree_on() {
        let rendering = |random| object("v1/ConfigMap", &format!("data: {{a: {random}, b: x}}"));
        let drift = |writer, edits| {
            let fixture = Fixture::installed(&rendering("third")).edit(writer, edits);
            let mut comparison = fixture.comparison();
            keep_agreed_drift(
                &mut comparison,
                &fixture.declared.id,
                &[rendering("second")],
            );
            summary(&comparison.verdict)
        };
        assert_eq!(drift("helm apply", "/data: {a: first, b: old}"), "");
        assert_eq!(drift("kubectl", "/data/a: null"), "");
        let both = "/data: {a: mine, b: mine}";
        assert_eq!(drift("kubectl", both), "changed data.b by kubectl");
    }
}
