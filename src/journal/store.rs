//! Reads and writes the Secret or the ConfigMap that holds a journal.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::format::Journal;
use crate::client::{ApiError, ObjectWriter};
use crate::helm::{Driver, JOURNAL_OWNER, ListedJournal, Storage, journal_name};
use crate::live::Cluster;
use crate::model::{Code, Error};
use crate::object::manager::OUR_MANAGER;
use crate::object::{Identity, ReleaseId, base64, child_map, hex};
use crate::patch::Patch;

/// The key in `data`. Other keys are left as they are.
const DATA_KEY: &str = "journal";
const ALL_JOURNALS: &str = "owner=helm-drift";
/// A server stores no more than a mebibyte in one object.
const MAX_BYTES: usize = 900 << 10;
/// Each conflict means that another run has finished, so this many can write at once.
const MAX_ATTEMPTS: u32 = 100;

/// The journal under a release's name, which may be that of an earlier install. It costs no request
/// if the listing of Helm's records has shown that there is none, or has brought it along.
pub async fn read(
    cluster: &Cluster,
    storage: &Storage<'_>,
    namespace: &str,
    release: &str,
) -> Result<Option<Journal>, Error> {
    let (driver, name) = (storage.driver, journal_name(release));
    let json = match storage.journals.get(namespace, release) {
        Some(ListedJournal::Absent) => return Ok(None),
        Some(ListedJournal::Present {
            json: Some(json), ..
        }) => json,
        _ => {
            let resource = driver.resource();
            match cluster
                .get_json(&resource, Some(ALL_JOURNALS), namespace, &name)
                .await
            {
                Ok(json) => json,
                Err(error) if error.is_not_found(&name) => return Ok(None),
                Err(error) => return Err(Error::from(error).context("its journal cannot be read")),
            }
        }
    };
    let object = serde_json::from_slice(&json).unwrap_or_default();
    let mut journal = decode(driver, &name, &object)?;
    journal.drop_expired(Timestamp::now());
    Ok(Some(journal))
}

/// Applies `edit` to the journal of the install that began at `installed`, again after each
/// conflict. Returns the new journal, or in a dry run what it would be, unless nothing changed.
pub async fn update(
    cluster: &Cluster,
    storage: &Storage<'_>,
    (release, installed): (&ReleaseId, &str),
    is_dry_run: bool,
    mut edit: impl FnMut(&mut Journal) -> Result<(), Error>,
) -> Result<Option<Journal>, Error> {
    let (driver, resource) = (storage.driver, storage.driver.resource());
    let id = Identity {
        api_version: resource.api_version.clone(),
        kind: driver.kind().to_owned(),
        namespace: Some(release.storage_namespace.clone()),
        name: journal_name(&release.name),
    };
    let mut writer = ObjectWriter::new(cluster.client(), &resource, &id, OUR_MANAGER);
    if !is_dry_run {
        writer = writer.for_real();
        storage
            .journals
            .forget(&release.storage_namespace, &release.name);
    }
    let cannot_write =
        |error: ApiError| Error::from(error).context("the journal cannot be written");
    let mut may_have_written = false;
    for attempt in 0..MAX_ATTEMPTS {
        let live = writer.get().await.map_err(cannot_write)?;
        let stored = live
            .as_ref()
            .map(|live| decode(driver, &id.name, &live.body));
        let mut before = match stored.transpose()? {
            Some(journal) if journal.installed == installed => journal,
            _ => Journal::new(installed, new_key()?),
        };
        before.drop_expired(Timestamp::now());
        let mut journal = before.clone();
        edit(&mut journal)?;
        if journal == before {
            return Ok(may_have_written.then_some(journal));
        }
        let mut object = live
            .as_ref()
            .map_or_else(|| empty(&id), |live| live.body.clone());
        encode(driver, &release.name, &journal, &mut object)?;
        let written = match &live {
            Some(live) => writer.patch(&Patch::between(live, &object)).await,
            None => writer.create(&object).await,
        };
        match written {
            Err(error) if error.is_stale() => may_have_written |= error.may_have_applied(),
            // The right to read is enough for a preview.
            Err(error) if is_dry_run && error.is_lack_of_rights() => return Ok(Some(journal)),
            written => return written.map(|_| Some(journal)).map_err(cannot_write),
        }
        tokio::time::sleep(Duration::from_millis(5) * attempt.min(20)).await;
    }
    let error = Error::new(Code::Contended, "the journal keeps changing");
    Err(error.with_hint("run again"))
}

fn empty(id: &Identity) -> Value {
    let mut object = json!({
        "apiVersion": id.api_version,
        "kind": id.kind,
        "metadata": {"name": id.name, "namespace": id.namespace},
    });
    if id.is_secret() {
        object["type"] = "helm-drift/journal".into();
    }
    object
}

fn new_key() -> Result<String, Error> {
    let mut key = [0; 16];
    File::open("/dev/urandom")
        .and_then(|mut random| random.read_exact(&mut key))
        .map_err(|error| Error::new(Code::Configuration, format!("/dev/urandom: {error}")))?;
    Ok(hex(&key))
}

fn decode(driver: Driver, name: &str, object: &Value) -> Result<Journal, Error> {
    let text = object["data"][DATA_KEY].as_str();
    let json = text.and_then(|text| match driver {
        Driver::Secret => base64::decode(text),
        Driver::ConfigMap => Some(text.into()),
    });
    let json = json.ok_or_else(|| format!("it has no key `{DATA_KEY}`"));
    json.and_then(|json| Journal::parse(&json))
        .map_err(|cause| {
            let message = format!("the {} {name} cannot be read: {cause}", driver.kind());
            Error::new(Code::CorruptRelease, message)
                .with_hint("it says which changes are accepted; deleting it makes them drift again")
        })
}

fn encode(
    driver: Driver,
    release: &str,
    journal: &Journal,
    object: &mut Value,
) -> Result<(), Error> {
    let text = json!(journal).to_string();
    if text.len() > MAX_BYTES {
        let message = format!("the journal would be larger than {} KiB", MAX_BYTES >> 10);
        let error = Error::new(Code::BadInput, message);
        return Err(error.with_hint("accept this many changes --into a rules file"));
    }
    let text = match driver {
        Driver::Secret => base64::encode(text.as_bytes()),
        Driver::ConfigMap => text,
    };
    child_map(object, "data").insert(DATA_KEY.to_owned(), text.into());
    let labels = child_map(&mut object["metadata"], "labels");
    labels.insert("owner".to_owned(), JOURNAL_OWNER.into());
    labels.insert("name".to_owned(), release.into());
    Ok(())
}
