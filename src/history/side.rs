//! One side of a comparison: a revision as Helm stored it, or a release as it runs.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::check::{self, Checker, Detail, Revision, Session};
use crate::helm::RevisionMeta;
use crate::model::{Code, DesiredObject, Error, ObjectResult, ObjectStatus, State};
use crate::object::annotation;
use crate::object::secrets::{SecretFinder, SecretValues};
use crate::patch::carry::{Carried, carry};
use crate::verdict::ExcuseCode;

const FORM: &str =
    "expected [NAMESPACE/]RELEASE[@REVISION], where REVISION is a number or `latest`";

/// `[NAMESPACE/]RELEASE[@REVISION]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SideAddress {
    pub namespace: Option<String>,
    pub release: String,
    pub revision: RevisionChoice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RevisionChoice {
    /// The newest, with the hand edits of its objects.
    Running,
    Latest,
    Number(u64),
}

pub struct Side {
    pub revision: Revision,
    pub objects: Vec<Arc<DesiredObject>>,
    pub secrets: SecretValues,
}

impl FromStr for SideAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, revision) = match text.split_once('@') {
            None => (text, RevisionChoice::Running),
            Some((name, "latest")) => (name, RevisionChoice::Latest),
            Some((name, number)) => (name, RevisionChoice::Number(number.parse().or(Err(FORM))?)),
        };
        let (namespace, release) = name
            .split_once('/')
            .map_or((None, name), |(namespace, release)| {
                (Some(namespace), release)
            });
        let is_name = |name: &str| !name.trim().is_empty() && !name.contains('/');
        if !is_name(release) || !namespace.is_none_or(is_name) {
            return Err(FORM);
        }
        Ok(Self {
            namespace: namespace.map(str::to_owned),
            release: release.to_owned(),
            revision,
        })
    }
}

impl fmt::Display for SideAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(namespace) = &self.namespace {
            write!(f, "{namespace}/")?;
        }
        match self.revision {
            RevisionChoice::Running => write!(f, "{}", self.release),
            RevisionChoice::Latest => write!(f, "{}@latest", self.release),
            RevisionChoice::Number(number) => write!(f, "{}@{number}", self.release),
        }
    }
}

impl Side {
    pub async fn load(session: &Session<'_>, address: &SideAddress) -> Result<Self, Error> {
        let meta = find(session, address).await?;
        let is_running = address.revision == RevisionChoice::Running;
        if is_running && !meta.is_deployed() {
            let hint = format!("{}@{} is what Helm stored", meta.release, meta.number);
            return Err(meta.not_deployed_error().with_hint(hint));
        }
        let revision = Revision::load(session, &meta, Detail::WithChart).await?;
        let mut checked = Vec::new();
        if is_running {
            checked = Checker::new(session, &revision.desired).check_all().await;
            // What looks like a hand edit may be the work of an upgrade that has begun meanwhile.
            if State::found(&checked) != State::InSync && !session.storage.is_current(&meta).await?
            {
                return Err(check::release_changed());
            }
        }
        let secrets = check::secret_values(session.cluster, &revision.desired, &checked).await;
        let objects = if is_running {
            let running = checked.iter().map(as_it_runs).filter_map(Result::transpose);
            running.collect::<Result<_, _>>().map_err(|error| Error {
                message: SecretFinder::new(&secrets).scrub_with_short_values(&error.message),
                ..error
            })?
        } else {
            revision.desired.objects.clone()
        };
        Ok(Self {
            revision,
            objects,
            secrets,
        })
    }

    /// Adds the hooks that Helm stored, but for the tests and for those that last, which it has.
    pub async fn add_hooks(&mut self, session: &Session<'_>) {
        let lasting = self.revision.desired.by_key();
        for hook in self.revision.hooks(session).await.objects {
            let events = annotation(&hook.declared.body, "helm.sh/hook").unwrap_or_default();
            if !events.contains("test") && !lasting.contains_key(&hook.id().key()) {
                self.secrets.add_object(hook.id(), &hook.declared.body);
                self.objects.push(hook);
            }
        }
    }
}

async fn find(session: &Session<'_>, address: &SideAddress) -> Result<RevisionMeta, Error> {
    let (storage, release) = (&session.storage, &address.release);
    let namespace = address
        .namespace
        .as_deref()
        .unwrap_or(session.cluster.namespace());
    let newest = storage.newest_to_load(namespace, release).await?;
    let is_gone =
        |meta: &RevisionMeta| meta.is_uninstalled() && address.revision == RevisionChoice::Running;
    let newest = newest.filter(|meta| !is_gone(meta)).ok_or_else(|| {
        let message = format!("no release \"{release}\" in the namespace {namespace}");
        Error::new(Code::NoRelease, message).with_hint("write NAMESPACE/RELEASE for another")
    })?;
    match address.revision {
        RevisionChoice::Number(number) if number != newest.number => storage
            .numbered(namespace, release, number)
            .await?
            .ok_or_else(|| {
                let message = format!(
                    "revision {number} is not stored, and the newest is {}",
                    newest.number
                );
                Error::new(Code::NoRelease, message)
                    .with_hint("`helm history` lists those that are")
            }),
        _ => Ok(newest),
    }
}

/// The declared object with its hand edits, accepted or not. What the server and controllers have
/// written differs between any two clusters, and is left out. `None` if it is not there.
fn as_it_runs(object: &ObjectResult) -> Result<Option<Arc<DesiredObject>>, Error> {
    if let (State::Unknown, Some(error)) = (object.status.state(), object.status.error()) {
        return Err(error.context(format_args!("cannot check {}", object.id())));
    }
    let comparison = match &object.status {
        ObjectStatus::Present(comparison) => comparison,
        ObjectStatus::Missing | ObjectStatus::Terminating(_) => return Ok(None),
        // A Job that has cleaned up after itself has run as it is declared.
        ObjectStatus::Excused(excuse, _) if excuse.code == ExcuseCode::Rule => return Ok(None),
        _ => return Ok(Some(Arc::clone(&object.desired))),
    };
    let excused = comparison.verdict.excused.iter();
    let accepted = excused.filter(|(_, excuse)| excuse.code == ExcuseCode::Rule);
    let edits = comparison
        .drift()
        .chain(accepted.map(|(difference, _)| difference));
    let edits: Vec<_> = edits.map(Carried::new).collect();
    let mut running = Arc::clone(&object.desired);
    if !edits.is_empty() {
        let declared = &mut Arc::make_mut(&mut running).declared;
        declared.body = carry(&declared.id, &declared.body, &comparison.live.body, &edits);
    }
    Ok(Some(running))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_printed_as_it_is_written() {
        for text in ["web", "shop/web", "web@7", "shop/web@latest"] {
            assert_eq!(text.parse::<SideAddress>().unwrap().to_string(), text);
        }
        for text in [
            "", "/web", "shop/", "a/b/c", "web@", "web@-1", "web@1@2", "@1",
        ] {
            assert_eq!(text.parse::<SideAddress>(), Err(FORM), "{text}");
        }
    }
}
