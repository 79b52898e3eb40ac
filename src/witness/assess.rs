//! What a write to a declared object means: the edit that it would be, and a warning. No I/O.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::catalog::{KnownObject, KnownRelease, Reverting};
use super::fields::{NewDifference, new_differences};
use super::review::{AnnouncedWrite, Version};
use crate::object::live::LiveObject;
use crate::object::manager::Role;
use crate::object::ownership::Ownership;
use crate::object::schema::builtin;
use crate::object::text::printable;
use crate::object::{Declared, child_map};
use crate::repair::withheld;
use crate::rules::holds::Holds;
use crate::rules::{ObjectRules, Parsed, Recreation};
use crate::verdict::witnessed::{
    Attribution, Operation, WitnessedEdit, WitnessedField, is_known_program, is_person,
    is_removal_from_metadata,
};
use crate::verdict::{self, Declaration, Finding, Judge, Pending};

/// More would not fit in the journal. The others name nobody.
const MAX_FIELDS: usize = 200;

pub struct Assessment {
    pub edit: WitnessedEdit,
    pub warning: Option<String>,
}

/// What happens to a hand edit if nobody does anything.
#[derive(Clone, Copy)]
enum EditOutlook {
    Held,
    Reverted(Reverting),
    /// Until somebody repairs or upgrades.
    Stays,
}

/// `None` if the write is not about the object, or can have no effect. `own` are the hashes of the
/// fields that its user alone has made so far.
pub fn assess(
    write: &AnnouncedWrite<'_>,
    object: &KnownObject,
    release: &KnownRelease,
    own: &HashSet<String>,
) -> Option<Assessment> {
    let declared = object.declared()?;
    let rules = release.rules(&declared)?;
    let mut edit = WitnessedEdit::new(&declared.id, write.operation, write.user, Timestamp::now());
    let reverted = release
        .reverting
        .map_or(EditOutlook::Stays, EditOutlook::Reverted);
    let prospect = if let Some(new) = &write.new {
        let new = live_object(write, new, &declared)?;
        let old = || live_object(write, write.old.as_ref()?, &declared);
        let differences = new_differences(&declared, old, &new);
        edit.fields
            .extend(differences.iter().map(|one| WitnessedField {
                path: one.difference.path.to_string(),
                value: Some(one.hash.clone()),
                is_shared: false,
            }));
        let drift = judge(&mut edit, object, release, &declared, &rules, &new);
        // After the judgement, since the user is warned even of what names nobody.
        note_doubts(&mut edit, &differences, own);
        prospect_of(&drift, (&declared, &rules), &new, reverted)
    } else {
        // Whoever deletes it again is not why it goes.
        if write.old.as_ref()?.metadata.deletion_timestamp.is_some() {
            return None;
        }
        (object.is_required && verdict::absence(&declared, &rules).is_none()).then_some(reverted)
    };
    let manager = write.manager.as_deref();
    let is_by_hand = is_person(write.user)
        && !manager.is_some_and(|manager| is_known_program(manager, release.roles()));
    let warning = if is_by_hand { prospect } else { None };
    Some(Assessment {
        warning: warning.map(|prospect| warning_text(&edit, release, prospect)),
        edit,
    })
}

/// A `Scale` has only the count, so the declared object stands in for the rest.
fn live_object(
    write: &AnnouncedWrite<'_>,
    version: &Version<'_>,
    declared: &Declared,
) -> Option<LiveObject> {
    if !write.is_scaling {
        return LiveObject::parse(version.json.as_bytes(), &declared.id).ok();
    }
    let scale: Value = serde_json::from_str(version.json).ok()?;
    let mut body = declared.body.clone();
    // A count of 0 is left out.
    let count = scale["spec"]["replicas"].as_u64().unwrap_or_default();
    child_map(&mut body, "spec").insert("replicas".into(), count.into());
    let entry = json!({
        "manager": write.manager.as_deref().unwrap_or("kubectl"),
        "subresource": "scale",
        "fieldsV1": {"f:spec": {"f:replicas": {}}},
    });
    child_map(&mut body, "metadata").extend([
        ("uid".to_owned(), version.metadata.uid.as_str().into()),
        ("managedFields".to_owned(), json!([entry])),
    ]);
    LiveObject::parse(body.to_string().as_bytes(), &declared.id).ok()
}

/// Notes which of the `edit`'s fields need more than their hash to name its user. `own` are the
/// hashes of that user's earlier edits.
fn note_doubts(edit: &mut WitnessedEdit, differences: &[NewDifference], own: &HashSet<String>) {
    let by_hash: HashMap<_, _> = differences.iter().map(|one| (&one.hash, one)).collect();
    for field in &mut edit.fields {
        let Some(new) = field.value.as_ref().and_then(|hash| by_hash.get(hash)) else {
            continue;
        };
        field.is_shared = new
            .builds_on
            .as_ref()
            .is_some_and(|hash| !own.contains(hash));
        if is_removal_from_metadata(&new.difference) {
            // The write has no version until it has happened.
            edit.resource_version = Some(String::new());
        }
    }
}

/// Leaves the `edit` the fields that may be drift, and returns the findings that surely are.
fn judge(
    edit: &mut WitnessedEdit,
    object: &KnownObject,
    release: &KnownRelease,
    declared: &Declared,
    rules: &ObjectRules<'_>,
    live: &LiveObject,
) -> Vec<Finding> {
    if edit.fields.is_empty() {
        return Vec::new();
    }
    let witnessed = [WitnessedEdit {
        seen_until: Some(Parsed(Timestamp::MAX)),
        ..edit.clone()
    }];
    let judge = Judge {
        declared,
        rules,
        roles: release.roles(),
        added: release.policy.added,
        changed: release.policy.changed,
        declaration: if object.is_in_crds_folder {
            Declaration::Plain
        } else {
            Declaration::Installed
        },
        witnessed: &witnessed,
    };
    let id = &declared.id;
    let mut verdict = judge.judge(live, builtin::type_of(&id.api_version, &id.kind));
    let ownership = Ownership::new(live, judge.roles);
    let attribution = Attribution::new(&witnessed, declared, live, &ownership);
    let findings = verdict.drift.iter();
    let hashes: HashSet<_> = findings
        .flat_map(|finding| attribution.hashes_of(&finding.difference))
        .take(MAX_FIELDS)
        .collect();
    edit.keep_hashes(|hash| hashes.contains(hash));
    edit.fields.retain(|field| field.value.is_some());

    if let Some((_, autoscaler)) = release.autoscalers.iter().find(|(target, _)| target == id) {
        verdict.apply_autoscaler(autoscaler, |finding| finding.awaits(&Pending::Count));
    }
    verdict.apply_fallbacks();
    verdict.drift.retain(|finding| {
        finding.user.is_some()
            && !finding.needs_dry_run
            && matches!(finding.role, None | Some(Role::Person))
    });
    verdict.drift
}

/// `None` if there is no `drift`.
fn prospect_of(
    drift: &[Finding],
    (declared, rules): (&Declared, &ObjectRules<'_>),
    live: &LiveObject,
    reverted: EditOutlook,
) -> Option<EditOutlook> {
    let holds = Holds::in_force(live);
    let is_held = |finding: &Finding| {
        let hold = holds.covering(&finding.difference, &declared.body, &live.body);
        hold.is_some() || live.hold().is_some()
    };
    let is_beyond_repair = |how: Reverting| {
        let is_withheld = |finding: &Finding| {
            finding.protection.is_some()
                || withheld(&declared.id, &finding.difference, how.prunes_secrets).is_some()
        };
        let may_recreate = how.recreates || rules.recreation != Recreation::No;
        let is_frozen = live.body["immutable"] == true
            && !may_recreate
            && drift
                .iter()
                .any(|finding| !finding.difference.path.starts_with(&["metadata"]));
        is_frozen || drift.iter().all(is_withheld)
    };
    Some(match reverted {
        _ if drift.is_empty() => return None,
        _ if drift.iter().all(is_held) => EditOutlook::Held,
        EditOutlook::Reverted(how) if is_beyond_repair(how) => EditOutlook::Stays,
        other => other,
    })
}

/// One line, which kubectl prints after "Warning: ".
fn warning_text(edit: &WitnessedEdit, release: &KnownRelease, prospect: EditOutlook) -> String {
    let (namespace, name) = release.name();
    let object = format!("{}/{}", edit.kind, edit.name);
    // A hold is an annotation, which a deleted object cannot have.
    let target = format!("{name} -n {namespace} --only {object}");
    let (what, keep) = match edit.operation {
        Operation::Delete => (
            "deletion",
            format!("To leave it deleted: helm-drift accept {target}"),
        ),
        _ => (
            "edit",
            format!("To keep it: helm-drift hold {target} --reason WHY"),
        ),
    };
    let outlook = match prospect {
        EditOutlook::Held => format!("This {what} is held, so it is reported and not reverted."),
        EditOutlook::Stays => {
            format!("Nothing reverts this {what} by itself, but a repair or an upgrade may. {keep}")
        }
        EditOutlook::Reverted(Reverting { after, .. }) => match SignedDuration::try_from(after) {
            Ok(after) if !after.is_zero() => {
                format!("This {what} is reverted in {after:#}. {keep}")
            }
            _ => format!("This {what} is reverted at once. {keep}"),
        },
    };
    let text = format!("{object} belongs to the Helm release {namespace}/{name}. {outlook}");
    printable(&text).into_owned()
}
