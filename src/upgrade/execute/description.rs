//! The description by which `helm history` tells that drift caused a revision.

use crate::helm::HelmFlags;
use crate::model::Cause;
use crate::object::text::count;
use crate::upgrade::observed::Observed;
use crate::upgrade::plan::UpgradePlan;

/// The flag for Helm, unless the user has given a description.
pub fn flag(observed: &Observed, plan: &UpgradePlan, flags: &HelmFlags) -> Option<String> {
    if !plan.causes.contains(&Cause::Drift) || flags.has("--description") {
        return None;
    }
    let base = observed.base()?;
    let objects = base.checked.objects.iter().zip(&base.first_found);
    let mut drifted = objects.filter(|(_, status)| status.has_drift());
    let first = drifted.next()?.0.id();
    let others = match drifted.count() {
        0 => String::new(),
        more => format!(" and {}", count(more, "more object")),
    };
    // It begins as Helm's own does, which scripts look for.
    Some(format!(
        "--description=Upgrade complete, after drift in {first}{others}"
    ))
}
