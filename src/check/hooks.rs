//! Finds the hook objects that last, each as the last revision that ran it rendered it.
//!
//! Every revision stores a rendering of every hook, also of those that did not run in it. Only the
//! rendering that ran says what the cluster should hold: another may have a new random password.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::desired;
use super::session::Session;
use crate::helm::{Record, RevisionMeta};
use crate::model::{Code, DesiredState, Error, Origin};
use crate::object::{Declared, HOOK, annotation};
use crate::verdict::HookKind;

/// The annotations that make an object of a plain manifest a hook.
const HOOK_ANNOTATIONS: &[&str] = &[HOOK, "argocd.argoproj.io/hook"];

/// The group, kind, namespace and name of a hook's object, as its template gives them.
type HookKey = (String, String, String, String);

/// Goes back through a release's revisions until the last run of each lasting hook is found.
struct LastRunSearch {
    namespace: String,
    hooks: BTreeMap<HookKey, Sought>,
}

struct Sought {
    kind: HookKind,
    /// `None` if the hook never ran, or if Helm deleted its object after the run.
    declared: Option<Declared>,
    is_settled: bool,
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
    if !search.is_done() && meta.number > 1 {
        let searching = search.go_back_from(session, meta).await;
        searching
            .map_err(|error| error.context("the revisions that ran its hooks cannot be read"))?;
    }
    let hooks = desired::resolve(session.cluster, &release.namespace, search.found()).await;
    let in_manifest = desired.by_key();
    let mut objects = hooks.objects;
    objects.retain(|hook| !in_manifest.contains_key(&hook.id().key()));
    desired.objects.extend(objects);
    desired.moved_from.extend(hooks.moved_from);
    desired.warnings.extend(hooks.warnings);
    Ok(())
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
        };
        for hook in newest.hooks().iter().filter(|hook| hook.lasts()) {
            for object in hook.named_objects() {
                let sought = search.hooks.entry(search.key(&object)).or_insert(Sought {
                    kind: HookKind::InstallOrRollback,
                    declared: None,
                    is_settled: false,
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
                // The hooks may have run in it, so the revisions before it prove nothing.
                Err(error) if error.code == Code::CorruptRelease => break,
                Err(error) => return Err(error),
            }
            if self.is_done() {
                break;
            }
        }
        Ok(())
    }

    /// To be called with each revision, newest first.
    fn take_in(&mut self, record: &Record) {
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

    fn found(self) -> Vec<(Declared, Origin)> {
        let hooks = self.hooks.into_values();
        hooks
            .filter_map(|sought| Some((sought.declared?, Origin::Hook(sought.kind))))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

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
        let found = search.found();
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
        // The revisions that ran it are pruned.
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
}
