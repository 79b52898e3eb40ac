//! The one run of Helm that changes something.

use super::post_render::Instructions;
use super::{afterwards, description};
use crate::check::{self, Detail, Revision, Session};
use crate::helm::{CARRYING, RevisionMeta};
use crate::model::Error;
use crate::object::secrets::SecretFinder;
use crate::transition::{ApplyMethod, Transition};
use crate::triage::prolong_entries;
use crate::upgrade::context::Upgrade;
use crate::upgrade::observed::Observed;
use crate::upgrade::plan::UpgradePlan;
use crate::upgrade::records;
use crate::upgrade::unrestored::Unrestored;

/// Returns the revision that Helm has deployed.
pub async fn run(
    upgrade: &mut Upgrade<'_>,
    observed: &Observed,
    plan: &UpgradePlan,
    transitions: &[Transition],
) -> Result<RevisionMeta, Error> {
    let (session, helm, number) = (
        upgrade.session,
        upgrade.candidate.helm,
        observed.next_revision(),
    );
    let mut flags = Vec::from_iter(
        upgrade
            .candidate
            .label()
            .await
            .map(|label| label.flag(number)),
    );
    flags.extend(description::flag(observed, plan, &helm.flags));
    if plan.forces_conflicts && !helm.flags.has("--force-conflicts") {
        flags.push("--force-conflicts".into());
    }
    let rolls_back = helm.flags.rolls_back_on_failure() && observed.base().is_some();
    let for_upgrade = Instructions::for_new_revision(observed, transitions);
    let for_old_record =
        Instructions::for_old_record(observed, transitions, plan.settings, rolls_back);
    let carries = !for_upgrade.is_empty() || !for_old_record.is_empty();
    flags.extend(carries.then(|| format!("--labels={CARRYING}=true")));
    let (helm, _folder) = for_upgrade.give_to(helm, observed.new_revision()).await?;
    let unrestored = transitions.iter().filter_map(afterwards::unrestored);
    Unrestored::save(upgrade, observed, unrestored.collect())?;

    let outcome = async {
        if carries && let Some(old) = observed.old() {
            prolong_entries(session, &old.desired, number + u64::from(rolls_back)).await?;
        }
        if !for_old_record.is_empty()
            && let Some(old) = observed.old()
        {
            let carry_into = |manifest: &str| for_old_record.carry_into(manifest);
            records::carry_into(session, &helm.release, old.record.version, carry_into).await?;
        }
        session.progress.terminal_needed.notify_one();
        let secrets = if upgrade.options.shows_secrets {
            SecretFinder::disabled()
        } else {
            SecretFinder::new(&upgrade.notes.secrets)
        };
        let stdout = upgrade.options.helm_stdout.as_deref();
        helm.upgrade(&flags, stdout, &secrets).await
    };
    let outcome = outcome.await;
    upgrade.done.makes_revision = outcome.is_ok();
    session.cluster.invalidate();
    let mut has_deleted_left_out = false;
    if let (Some(old), false) = (observed.old(), for_old_record.is_empty())
        && outcome.is_ok()
        && plan.settings.method == ApplyMethod::ClientSide
    {
        let undisturbed =
            records::was_undisturbed(session, &helm.release, old.record.version, number);
        has_deleted_left_out = matches!(undisturbed.await, Ok(false));
    }
    if carries {
        finish_carrying(upgrade, observed).await;
    }
    let unfinished =
        write_after_helm(session, transitions, outcome.is_ok(), has_deleted_left_out).await;
    if unfinished.is_ok() {
        Unrestored::remove(upgrade);
    }
    session.cluster.expect_manifest();
    let newest = upgrade.newest().await;
    if let Ok(Some(newest)) = &newest {
        upgrade.done.has_written_records |= newest.number >= number && !newest.is_uninstalled();
        upgrade.note_newest(newest, None);
        if outcome.is_err() {
            note_failure(upgrade, newest, number).await;
        }
    }
    if outcome
        .as_ref()
        .is_err_and(|error| error.message.contains("immutable"))
    {
        let text = "an object with a changed immutable field is recreated with --recreate or the annotation helm-drift/recreate";
        upgrade.notes.warn("immutable", text);
    }
    if let (Err(_), Err(error)) = (&outcome, &unfinished) {
        upgrade.notes.warnings.push(error.to_string().into());
    }
    outcome.and(unfinished)?;
    newest?
        .filter(RevisionMeta::is_deployed)
        .ok_or_else(check::release_changed)
}

/// Goes on after a write that fails, and returns the first such error.
async fn write_after_helm(
    session: &Session<'_>,
    transitions: &[Transition],
    has_succeeded: bool,
    has_deleted_left_out: bool,
) -> Result<(), Error> {
    let mut unfinished = Ok(());
    for transition in transitions {
        let mut writing = afterwards::restore(session, transition).await;
        if has_deleted_left_out {
            writing = writing.and(afterwards::restore_left_out(session, transition).await);
        }
        if has_succeeded {
            writing = writing.and(afterwards::overwrite(session, transition).await);
        }
        let id = &transition.id;
        let explain = |error: Error| {
            error.context(format_args!("the excused values of {id} cannot be written"))
        };
        unfinished = unfinished.and(writing.map_err(explain));
    }
    unfinished
}

async fn finish_carrying(upgrade: &mut Upgrade<'_>, observed: &Observed) {
    let revisions = [observed.old(), observed.new_revision()];
    let originals: Vec<_> = revisions
        .into_iter()
        .flatten()
        .map(|revision| &revision.record)
        .collect();
    let first = observed.old().map_or(0, |old| old.record.version);
    let release = &upgrade.candidate.helm.release;
    if let Err(error) = records::finish_carrying(upgrade.session, release, first, &originals).await
    {
        let text = format!(
            "Helm's record has the kept values until the next upgrade clears it of them: {error}"
        );
        upgrade.notes.warn("carried", text);
    }
}

/// Helm's error may quote a Secret of the revision that failed, which after a rollback is not the
/// newest.
async fn note_failure(upgrade: &mut Upgrade<'_>, newest: &RevisionMeta, failed_number: u64) {
    let session = upgrade.session;
    let failed = session
        .storage
        .numbered(&newest.namespace, &newest.release, failed_number)
        .await;
    let failed = failed
        .ok()
        .flatten()
        .filter(|failed| failed.number != newest.number);
    for meta in failed.iter().chain([newest]) {
        if let Ok(revision) = Revision::load(session, meta, Detail::WithChart).await {
            upgrade.note_secrets(&revision, &[]).await;
            if meta.number == newest.number {
                upgrade.note_newest(newest, Some(&revision));
            }
        }
    }
}
