//! The kept values that Helm cannot be given, such as a hook's, are put back once it has run. They
//! lie in the backup folder meanwhile, so that the next run puts them back if this one is cut off.
//! That file is a stored format.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::context::Upgrade;
use super::observed::{Base, Observed};
use super::patching::patch_latest;
use super::records;
use crate::check::Session;
use crate::compare::{Additions, Difference, compare};
use crate::model::{Code, Error, Warning};
use crate::object::live::LiveObject;
use crate::object::manager::OUR_MANAGER;
use crate::object::schema::builtin;
use crate::patch::authorship::Authors;
use crate::patch::{Patch, revert};
use crate::repair::PendingFile;

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
pub struct Unrestored {
    version: u32,
    /// Helm's `first_deployed`, which tells this install from others under the same name.
    installed: String,
    objects: Vec<UnrestoredObject>,
}

#[derive(Deserialize, Serialize)]
pub struct UnrestoredObject {
    /// As Helm writes it.
    pub declared: Value,
    /// The same with the kept values.
    pub kept: Value,
    pub authors: Authors,
}

impl Unrestored {
    pub fn save(
        upgrade: &Upgrade<'_>,
        observed: &Observed,
        objects: Vec<UnrestoredObject>,
    ) -> Result<(), Error> {
        let backups = &upgrade.options.repair.backups;
        let is_wanted = !objects.is_empty() && backups.is_wanted(true);
        let (Some(old), true) = (observed.old(), is_wanted) else {
            return Ok(());
        };
        let content = Self {
            version: VERSION,
            installed: old.desired.installed_at.clone(),
            objects,
        };
        backups.save_pending(&file(upgrade), &json!(content))
    }

    /// What a run has left that was cut off.
    pub fn find(upgrade: &Upgrade<'_>, base: &Base) -> Option<Self> {
        let saved = upgrade.options.repair.backups.pending(&file(upgrade));
        saved
            .filter_map(|saved| serde_json::from_value::<Self>(saved).ok())
            .find(|saved| {
                saved.version == VERSION
                    && saved.installed == base.checked.revision.desired.installed_at
            })
    }

    /// Returns a warning for each write that the server refuses. As an error, that would stop every
    /// later upgrade too.
    pub async fn restore(&self, session: &Session<'_>) -> Result<Vec<Warning>, Error> {
        let mut warnings = Vec::new();
        for object in &self.objects {
            let id = &object.authors.object;
            let patch_for = |live: &LiveObject| {
                let restored = object.restored_in(&live.body);
                (restored != live.body).then(|| Patch::between(live, &restored))
            };
            match patch_latest(session, id, OUR_MANAGER, &patch_for).await {
                Ok(()) => records::restore_authors(session, &object.authors).await?,
                // The server's message may quote a Secret's value, which no revision has to mask it by.
                Err(error) if matches!(error.code, Code::Refused | Code::Forbidden) => {
                    let text = format!(
                        "the server refuses the kept values of {id}, which are in its backup"
                    );
                    warnings.push(text.into());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(warnings)
    }

    pub fn remove(upgrade: &Upgrade<'_>) {
        let backups = &upgrade.options.repair.backups;
        backups.remove_pending(&file(upgrade));
    }
}

impl UnrestoredObject {
    /// A field that is no longer as Helm wrote it has a newer value than the kept one, and stays.
    fn restored_in(&self, live: &Value) -> Value {
        let id = &self.authors.object;
        let root = builtin::type_of(&id.api_version, &id.kind);
        let by_helm = compare(&self.kept, &self.declared, root, Additions::All);
        let by_helm: HashSet<_> = by_helm.iter().map(Difference::fingerprint).collect();
        let mut differences = compare(&self.kept, live, root, Additions::All);
        differences.retain(|difference| by_helm.contains(&difference.fingerprint()));
        revert(&self.kept, live, root, &Vec::from_iter(&differences), &[])
    }
}

fn file(upgrade: &Upgrade<'_>) -> PendingFile {
    let cluster = &upgrade.session.cluster;
    PendingFile::of_upgrade(
        &cluster.client().endpoint().server,
        cluster.namespace(),
        &upgrade.candidate.helm.release,
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{declared, object};

    #[test]
    fn only_a_field_that_is_still_as_helm_wrote_it_gets_its_kept_value() {
        let settings = |data: &str| object("v1/ConfigMap", &format!("data: {data}"));
        let unrestored = UnrestoredObject {
            declared: settings("{a: declared, b: declared, removed: declared}"),
            kept: settings("{a: kept, b: kept, added: kept}"),
            authors: Authors::none(&declared(&settings("{}")).id),
        };
        let live = settings("{a: declared, b: newer, removed: declared, other: newer}");
        assert_eq!(
            unrestored.restored_in(&live),
            settings("{a: kept, b: newer, added: kept, other: newer}")
        );
    }
}
