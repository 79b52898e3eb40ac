//! What stands against running Helm, and how each stop is explained.

use super::action::Stop;
use crate::helm::HelmFlags;
use crate::model::{Code, Error, Fate, ObjectResult, State};
use crate::transition::{FieldStatus, HelmRequest, Keeping, Transition};
use crate::upgrade::observed::{Observed, ReleaseState};

/// The effect of an upgrade after which something would still differ, or be unknown.
pub const LEAVES_DRIFT: &str = "not bring everything in sync";

/// Why drift is repaired without a revision: that would have this `effect`.
pub fn revision_avoided(effect: &str) -> Error {
    no_revision(&format!("an upgrade would {effect}"))
}

fn no_revision(cause: &str) -> Error {
    Error::new(
        Code::UpgradeAvoided,
        format!("there is no new revision, because {cause}"),
    )
}

/// Why Helm must not carry out these `transitions`, whatever calls for them.
pub fn obstacle(
    observed: &Observed,
    transitions: &[Transition],
    keeping: Keeping,
    flags: &HelmFlags,
) -> Option<Stop> {
    let impossible = wrong_flags(observed, flags).or_else(|| unreadable(observed, keeping));
    let loss = || {
        hold_without_place(transitions)
            .or_else(|| lost_volume(observed.objects()))
            .or_else(|| crd_left(&observed.crds.objects))
    };
    impossible
        .map(Stop::Impossible)
        .or_else(|| loss().map(Stop::Unsafe))
}

/// Helm notices these only after it has stored the revision, which it then leaves as failed.
/// <https://github.com/helm/helm/blob/v4.2.0/pkg/kube/client.go>
fn wrong_flags(observed: &Observed, flags: &HelmFlags) -> Option<Error> {
    observed.base()?;
    let is_server_side = observed.new_revision()?.desired.is_server_side;
    if is_server_side && flags.replaces_objects() {
        let flag = if flags.has("--force") {
            "--force"
        } else {
            "--force-replace"
        };
        let error = Error::new(
            Code::Usage,
            format!("Helm refuses {flag} with server-side apply"),
        );
        Some(error.with_hint("leave it out, or give --server-side=false too"))
    } else if !is_server_side && flags.has("--force-conflicts") {
        let error = Error::new(
            Code::Usage,
            "Helm refuses --force-conflicts with client-side apply",
        );
        Some(error.with_hint("leave it out, or give --server-side=true too"))
    } else {
        None
    }
}

/// An object that could not be judged may have an autoscaler's count or an accepted edit.
fn unreadable(observed: &Observed, keeping: Keeping) -> Option<Error> {
    if keeping == Keeping::OnlyUndeclared {
        return None;
    }
    let declared = observed.new_revision()?.desired.by_key();
    observed.objects().iter().find_map(|object| {
        if object.status.state() != State::Unknown || !declared.contains_key(&object.id().key()) {
            return None;
        }
        // An upgrade is the way out of an API version that was removed.
        let error = object
            .status
            .error()
            .filter(|error| error.code != Code::NotServed)?;
        let error = error.context(format_args!("cannot tell what to keep of {}", object.id()));
        Some(error.with_hint("--overwrite-excused upgrades without keeping"))
    })
}

fn hold_without_place(transitions: &[Transition]) -> Option<Error> {
    transitions.iter().find_map(|transition| {
        let mut fields = transition.fields.iter();
        let lost =
            fields.find(|field| field.status == FieldStatus::Held && field.fate == Fate::Lost)?;
        let (path, id) = (&lost.difference.path, &transition.id);
        let cause = match transition.request {
            HelmRequest::Delete => format!("the chart drops {id}, whose {path} is held"),
            HelmRequest::RunHook(_) => {
                format!("Helm would make the hook {id} anew, whose {path} is held")
            }
            _ => format!("the chart leaves no place for {path} of {id}, which is held"),
        };
        Some(no_revision(&cause).with_hint("adopt that edit or revert it first"))
    })
}

fn lost_volume(objects: &[ObjectResult]) -> Option<Error> {
    let is_lost = objects
        .iter()
        .any(|object| object.outcome.has_code(Code::ReleasedVolume));
    is_lost.then(|| no_revision("Helm would replace a claim whose volume was released"))
}

fn crd_left(crds: &[ObjectResult]) -> Option<Error> {
    let left = crds.iter().find(|crd| crd.outcome.error.is_some())?;
    Some(no_revision(&format!(
        "{} of the chart's crds/ is not applied",
        left.id()
    )))
}

impl Stop {
    /// The reason for exit code 2, or the error for exit code 1.
    pub fn explain(&self, observed: &Observed) -> Result<Error, Error> {
        match (self, &observed.release) {
            (_, ReleaseState::Pending(newest)) => Err(newest.not_deployed_error()),
            (Self::Gated, ReleaseState::Failed(base)) => Err(base.newest.not_deployed_error().with_hint(
                "--on-drift report cannot rule out drift then, so upgrade once without it",
            )),
            (Self::Gated | Self::Pending, _) => {
                Ok(Error::new(Code::Gated, "--on-drift report allows no upgrade over drift"))
            }
            (Self::Held, _) => Ok(Error::new(Code::Held, "nothing is touched while a hotfix is held")
                .with_hint("--keep-excused carries it through an upgrade, unless Helm is told to replace objects")),
            (Self::WouldAdoptDrift, _) => Ok(no_revision(
                "the chart's `lookup` would copy drift into it that cannot be repaired",
            )),
            (Self::Unsafe(reason), _) => Ok(reason.clone()),
            (Self::Impossible(error), _) => Err(error.clone()),
        }
    }
}
