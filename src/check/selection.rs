//! Which releases a run is about.

use std::collections::BTreeSet;

use futures_util::future::join_all;

use super::session::Session;
use crate::client::{ListItem, ListRequest};
use crate::helm::RevisionMeta;
use crate::live::Pages;
use crate::model::{Code, Error, Warning};
use crate::object::diff::diff;
use crate::object::labels::LabelSelector;
use crate::object::schema::builtin;
use crate::object::text::count;

/// How many names an error lists.
const MAX_NAMED: usize = 8;
const ARGO_CD: &str = "for Argo CD, which stores no release, see docs/guides/argo-cd.md";

/// A word that is no release may be one of these, mistyped.
const COMMANDS: &[&str] = &[
    "check",
    "diff",
    "watch",
    "fix",
    "upgrade",
    "accept",
    "unaccept",
    "hold",
    "unhold",
    "adopt",
    "history",
    "compare",
    "completion",
];

#[derive(Clone, Default)]
pub struct Selection {
    /// Empty for all.
    pub names: Vec<String>,
    pub is_in_all_namespaces: bool,
    pub labels: Option<LabelSelector>,
    pub may_be_empty: bool,
    /// Also those that `helm uninstall --keep-history` has left.
    pub includes_uninstalled: bool,
}

#[derive(Default)]
pub struct Selected {
    /// The newest of each release.
    pub revisions: Vec<RevisionMeta>,
    /// Why those may not be all that were asked for.
    pub error: Option<Error>,
    pub warnings: Vec<Warning>,
}

/// The releases of the session's namespace.
pub async fn release_names(session: &Session<'_>) -> Result<Vec<String>, Error> {
    let revisions = session
        .storage
        .list(Some(session.cluster.namespace()))
        .await?;
    Ok(revisions
        .into_iter()
        .filter(|revision| !revision.is_uninstalled())
        .map(|revision| revision.release)
        .collect())
}

impl Selection {
    pub async fn find(&self, session: &Session<'_>) -> Result<Selected, Error> {
        let namespace = (!self.is_in_all_namespaces).then(|| session.cluster.namespace());
        let mut selected = match namespace {
            None => list_everywhere(session).await?,
            Some(_) if self.names.is_empty() => Selected {
                revisions: session.storage.list(namespace).await?,
                ..Selected::default()
            },
            Some(namespace) => find_by_name(session, namespace, &self.names).await,
        };
        let named = |name: &str| -> Vec<_> {
            selected
                .revisions
                .iter()
                .filter(|revision| revision.release == name)
                .collect()
        };
        let absent = self
            .names
            .iter()
            .find(|name| named(name).iter().all(|revision| self.is_gone(revision)));
        if let Some(name) = absent
            && !self.may_be_empty
            && selected.error.is_none()
        {
            selected.error = Some(if named(name).is_empty() {
                self.no_such_release(session, name).await
            } else {
                self.uninstalled(session, name)
            });
        }
        let total = selected.revisions.len();
        selected.revisions.retain(|revision| self.selects(revision));
        if self.names.is_empty() {
            session
                .cluster
                .expect_releases(namespace, selected.revisions.len(), Pages::Large);
            session.storage.expect(&selected.revisions, total);
        }
        Ok(selected)
    }

    fn is_gone(&self, revision: &RevisionMeta) -> bool {
        revision.is_uninstalled() && !self.includes_uninstalled
    }

    pub fn selects(&self, revision: &RevisionMeta) -> bool {
        !self.is_gone(revision)
            && (self.names.is_empty() || self.names.contains(&revision.release))
            && self.labels.as_ref().is_none_or(|selector| {
                selector.matches(|key| revision.labels.get(key).map(String::as_str))
            })
    }

    fn place(&self, session: &Session<'_>) -> String {
        if self.is_in_all_namespaces {
            "any namespace".to_owned()
        } else {
            format!("the namespace {}", session.cluster.namespace())
        }
    }

    pub fn nothing_found(&self, session: &Session<'_>) -> Error {
        let matching = if self.labels.is_some() {
            " matches the selector"
        } else {
            ""
        };
        let wider = if self.is_in_all_namespaces {
            ""
        } else {
            "try -n or -A, or "
        };
        Error::new(
            Code::NoRelease,
            format!("no release{matching} in {}", self.place(session)),
        )
        .with_hint(format_args!(
            "{wider}give --allow-empty if that is fine; {ARGO_CD}"
        ))
    }

    pub fn uninstalled(&self, session: &Session<'_>, name: &str) -> Error {
        Error::new(
            Code::NoRelease,
            format!(
                "the release \"{name}\" in {} is uninstalled",
                self.place(session)
            ),
        )
    }

    async fn no_such_release(&self, session: &Session<'_>, name: &str) -> Error {
        let error = Error::new(
            Code::NoRelease,
            format!("no release \"{name}\" in {}", self.place(session)),
        );
        let is_mistyped = |command: &&str| {
            let [typed, known] =
                [name, command].map(|word| word.split_inclusive(|_| true).collect::<Vec<_>>());
            let ratio = similar::diff_ratio(&diff(&typed, &known, None), typed.len(), known.len());
            *command != name && ratio > 0.75
        };
        if let Some(command) = COMMANDS.iter().copied().find(is_mistyped) {
            return error.with_hint(format_args!("did you mean the command `{command}`?"));
        }
        if self.is_in_all_namespaces {
            return error.with_hint("`helm list -A` shows those that there are");
        }
        match release_names(session).await.unwrap_or_default().as_slice() {
            [] => error.with_hint(format_args!(
                "name its namespace with -n or search all with -A, and set HELM_DRIVER as for Helm; {ARGO_CD}"
            )),
            others => error.with_hint(format_args!(
                "it has {}, and -n names another namespace",
                listed(others)
            )),
        }
    }
}

fn listed(names: &[String]) -> String {
    let more = if names.len() > MAX_NAMED {
        format!(" and {} more", names.len() - MAX_NAMED)
    } else {
        String::new()
    };
    names[..names.len().min(MAX_NAMED)].join(", ") + &more
}

async fn find_by_name(session: &Session<'_>, namespace: &str, names: &[String]) -> Selected {
    let unique: BTreeSet<_> = names.iter().collect();
    let mut selected = Selected::default();
    for found in join_all(
        unique
            .into_iter()
            .map(|name| session.storage.newest_to_load(namespace, name)),
    )
    .await
    {
        match found {
            Ok(revision) => selected.revisions.extend(revision),
            Err(error) => selected.error = selected.error.or(Some(error)),
        }
    }
    selected
}

/// A user who may not list releases across the cluster may still read some namespaces.
async fn list_everywhere(session: &Session<'_>) -> Result<Selected, Error> {
    let refusal = match session.storage.list(None).await {
        Ok(revisions) => {
            return Ok(Selected {
                revisions,
                ..Selected::default()
            });
        }
        Err(error) if error.code == Code::Forbidden => error,
        Err(error) => return Err(error),
    };
    let namespaces = namespace_names(session).await.ok_or(refusal)?;
    let listings = join_all(
        namespaces
            .iter()
            .map(|namespace| session.storage.list(Some(namespace))),
    )
    .await;
    let (mut selected, mut unreadable) = (Selected::default(), Vec::new());
    for (namespace, listing) in namespaces.into_iter().zip(listings) {
        match listing {
            Ok(revisions) => selected.revisions.extend(revisions),
            Err(error) => {
                let text = format!(
                    "the namespace {namespace} was not checked: {}",
                    error.message
                );
                selected
                    .warnings
                    .push(Warning::new(format!("namespace {namespace}"), text));
                selected.error.get_or_insert(error);
                unreadable.push(namespace);
            }
        }
    }
    let attempt = format!(
        "cannot read the releases of {} ({})",
        count(unreadable.len(), "namespace"),
        listed(&unreadable)
    );
    selected.error = selected.error.map(|error| error.context(attempt));
    Ok(selected)
}

async fn namespace_names(session: &Session<'_>) -> Option<Vec<String>> {
    let resource = builtin::resource("v1", "Namespace")?;
    let add = |names: &mut Vec<String>, item: ListItem| names.push(item.metadata.name);
    ListRequest::new(&resource, None)
        .metadata_only()
        .fold(session.cluster.client(), add)
        .await
        .ok()
}
