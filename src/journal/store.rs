//! Reads and writes the Secret or the ConfigMap that holds a journal or a history.

use std::time::Duration;

use serde_json::{Value, json};

use super::stored::Stored;
use crate::client::{ApiError, ObjectWriter};
use crate::helm::{ALL_JOURNALS, Driver, JournalPart, ListedJournal, Record, Storage};
use crate::live::Cluster;
use crate::model::{Code, Error};
use crate::object::manager::OUR_MANAGER;
use crate::object::{Identity, ReleaseId, base64, child_map};
use crate::patch::Patch;

/// A server stores no more than a mebibyte in one object.
const MAX_BYTES: usize = 900 << 10;
/// Each conflict means that another run has finished, so this many can write at once.
const MAX_ATTEMPTS: u32 = 100;

/// What is stored under a release's name, which may be of an earlier install. A journal costs no
/// request if the listing of Helm's records has shown that there is none, or has brought it along.
pub async fn read<T: Stored>(
    cluster: &Cluster,
    storage: &Storage<'_>,
    namespace: &str,
    release: &str,
) -> Result<Option<T>, Error> {
    let (driver, name) = (storage.driver, T::PART.object_name(release));
    let (listed, selector) = match T::PART {
        JournalPart::Decisions => (storage.journals.get(namespace, release), Some(ALL_JOURNALS)),
        JournalPart::History => (None, None),
    };
    let json = match listed {
        Some(ListedJournal::Absent) => return Ok(None),
        Some(ListedJournal::Present {
            json: Some(json), ..
        }) => json,
        _ => {
            let resource = driver.resource();
            match cluster
                .get_json(&resource, selector, namespace, &name)
                .await
            {
                Ok(json) => json,
                Err(error) if error.is_not_found(&name) => return Ok(None),
                Err(error) => {
                    let attempt = format!("its {} cannot be read", T::PART.word());
                    return Err(Error::from(error).context(attempt));
                }
            }
        }
    };
    let object = serde_json::from_slice(&json).unwrap_or_default();
    decode(driver, &name, &object).map(Some)
}

/// Applies `edit` to what is stored for the install that began at `installed`, again after each
/// conflict. Returns the new content, or in a dry run what it would be, unless nothing changed.
pub async fn update<T: Stored>(
    cluster: &Cluster,
    storage: &Storage<'_>,
    (release, installed): (&ReleaseId, &str),
    is_dry_run: bool,
    mut edit: impl FnMut(&mut T) -> Result<(), Error>,
) -> Result<Option<T>, Error> {
    let (driver, resource) = (storage.driver, storage.driver.resource());
    let id = Identity {
        api_version: resource.api_version.clone(),
        kind: driver.kind().to_owned(),
        namespace: Some(release.storage_namespace.clone()),
        name: T::PART.object_name(&release.name),
    };
    let mut writer = ObjectWriter::new(cluster.client(), &resource, &id, OUR_MANAGER);
    if !is_dry_run {
        writer = writer.for_real();
    }
    if !is_dry_run && T::PART == JournalPart::Decisions {
        storage
            .journals
            .forget(&release.storage_namespace, &release.name);
    }
    let word = T::PART.word();
    let cannot_write =
        |error: ApiError| Error::from(error).context(format!("the {word} cannot be written"));
    let mut may_have_written = false;
    for attempt in 0..MAX_ATTEMPTS {
        let live = writer.get().await.map_err(cannot_write)?;
        let stored = live
            .as_ref()
            .map(|live| decode::<T>(driver, &id.name, &live.body));
        let (before, is_of_other_install) = match stored.transpose()? {
            Some(stored) if stored.installed() == installed => (stored, false),
            other => (T::begin(installed)?, other.is_some()),
        };
        let mut after = before.clone();
        edit(&mut after)?;
        if after == before {
            return Ok(may_have_written.then_some(after));
        }
        if is_of_other_install && !Box::pin(is_installed(storage, release, installed)).await? {
            let message = format!("its {word} is not written, since the release was uninstalled");
            return Err(Error::new(Code::ReleaseChanged, message).with_hint("run again"));
        }
        let mut object = live
            .as_ref()
            .map_or_else(|| empty(&id, word), |live| live.body.clone());
        encode(driver, &release.name, &after, &mut object)?;
        let written = match &live {
            Some(live) => match writer.patch(&Patch::between(live, &object)).await {
                // Whoever may run Helm has the right to update its records, but need not have `patch`.
                Err(error) if error.is_lack_of_rights() => writer.replace(&object).await,
                patched => patched,
            },
            None => writer.create(&object).await,
        };
        match written {
            Err(error) if error.is_stale() => may_have_written |= error.may_have_applied(),
            // The right to read is enough for a preview.
            Err(error) if is_dry_run && error.is_lack_of_rights() => return Ok(Some(after)),
            written => return written.map(|_| Some(after)).map_err(cannot_write),
        }
        tokio::time::sleep(Duration::from_millis(5) * attempt.min(20)).await;
    }
    let error = Error::new(Code::Contended, format!("the {word} keeps changing"));
    Err(error.with_hint("run again"))
}

/// Whether Helm's newest record is of the install that began at `installed`. The times themselves
/// cannot tell which install is the later, since each is by the clock of another machine.
async fn is_installed(
    storage: &Storage<'_>,
    release: &ReleaseId,
    installed: &str,
) -> Result<bool, Error> {
    let newest = storage.newest(&release.storage_namespace, &release.name);
    let Some(newest) = newest.await? else {
        return Ok(false);
    };
    let loading = storage.load(&newest, |stored| Record::decode(stored.payload));
    Ok(loading.await?.installed_at() == installed)
}

fn empty(id: &Identity, word: &str) -> Value {
    let mut object = json!({
        "apiVersion": id.api_version,
        "kind": id.kind,
        "metadata": {"name": id.name, "namespace": id.namespace},
    });
    if id.is_secret() {
        object["type"] = format!("helm-drift/{word}").into();
    }
    object
}

fn decode<T: Stored>(driver: Driver, name: &str, object: &Value) -> Result<T, Error> {
    let key = T::PART.word();
    let json = object["data"][key].as_str().and_then(|text| match driver {
        Driver::Secret => base64::decode(text),
        Driver::ConfigMap => Some(text.into()),
    });
    let json = json.ok_or_else(|| format!("it has no key `{key}`"));
    json.and_then(|json| T::read(&json)).map_err(|cause| {
        let message = format!("the {} {name} cannot be read: {cause}", driver.kind());
        Error::new(Code::CorruptRelease, message).with_hint(T::IF_DELETED)
    })
}

/// Leaves the other keys of `data` as they are.
fn encode<T: Stored>(
    driver: Driver,
    release: &str,
    content: &T,
    object: &mut Value,
) -> Result<(), Error> {
    let (key, text) = (T::PART.word(), json!(content).to_string());
    if text.len() > MAX_BYTES {
        let message = format!("the {key} would be larger than {} KiB", MAX_BYTES >> 10);
        let error = Error::new(Code::BadInput, message);
        return Err(error.with_hint("accept this many changes --into a rules file"));
    }
    let text = match driver {
        Driver::Secret => base64::encode(text.as_bytes()),
        Driver::ConfigMap => text,
    };
    child_map(object, "data").insert(key.to_owned(), text.into());
    child_map(&mut object["metadata"], "labels").extend(T::PART.labels(release));
    Ok(())
}

#[cfg(test)]
mod tests {
    use http::Method;

    use super::*;
    use crate::client::scripted::ScriptedServer;
    use crate::journal::Journal;

    /// Whether a run on the install `ours` tries to write over the journal of the install `stored`,
    /// while Helm's record is of the install `current`.
    async fn overwrites(ours: &str, stored: &str, current: &str) -> bool {
        let secret = |name: String| {
            let metadata = json!({"name": name, "namespace": "default", "resourceVersion": "1"});
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
        };
        let mut journal = secret(JournalPart::Decisions.object_name("web"));
        let content = Journal::new(stored, "key".into());
        encode(Driver::Secret, "web", &content, &mut journal).unwrap();
        let mut record = secret("sh.helm.release.v1.web.v1".into());
        record["metadata"]["labels"] = json!({"owner": "helm", "name": "web", "version": "1"});
        let payload = json!({"name": "web", "info": {"first_deployed": current}}).to_string();
        let payload = Record::pack(payload.as_bytes());
        record["data"] = json!({"release": base64::encode(payload.as_bytes())});
        let server = ScriptedServer::default();
        server.store(&journal);
        server.store(&record);

        let cluster = Cluster::new(server.client().await, None);
        let storage = Storage::new(&cluster, Driver::Secret);
        let release = ReleaseId {
            name: "web".into(),
            namespace: "default".into(),
            storage_namespace: "default".into(),
        };
        let edit = |journal: &mut Journal| {
            journal.witnessed.dropped += 1;
            Ok(())
        };
        let updated = update(&cluster, &storage, (&release, ours), false, edit).await;
        let has_written = server
            .received()
            .iter()
            .any(|one| one.method != Method::GET);
        assert!(has_written || updated.unwrap_err().code == Code::ReleaseChanged);
        has_written
    }

    #[tokio::test]
    async fn only_the_current_install_replaces_the_journal_of_another() {
        assert!(overwrites("new", "old", "new").await);
        assert!(!overwrites("old", "new", "new").await);
    }
}
