//! `--hide`: leaves a chart's noisy fields and objects out of a preview.

use serde_json::Value;

use crate::model::{Cause, ManifestChange, ObjectPreview, ReleaseAction, ReleaseResult, State};
use crate::object::Declared;
use crate::object::schema::builtin;
use crate::rules::{Address, Named};

#[derive(Default)]
pub struct Hidden<'a> {
    pub addresses: &'a [Address],
    /// The changes of all hooks, or of those for `helm test`, as helm-diff leaves them out.
    pub hooks: bool,
    pub tests: bool,
}

/// Returns how many changes the addresses have left out. If they were all that called for the upgrade, the
/// result then says that there is nothing to do. Drift and refusals always stay.
pub fn hide(result: &mut ReleaseResult, what: &Hidden<'_>) -> usize {
    let Some(upgrade) = &mut result.upgrade else {
        return 0;
    };
    let Some(preview) = &mut upgrade.preview else {
        return 0;
    };
    let hooks_before = preview.hooks.len();
    preview.hooks.retain(|hook| {
        let is_hidden = what.hooks || (what.tests && preview.tests.contains(&hook.change.id));
        !is_hidden || hook.refusal.is_some()
    });
    let has_hidden_hook = preview.hooks.len() < hooks_before;
    let mut hidden = 0;
    for objects in [&mut preview.objects, &mut preview.hooks] {
        objects.retain_mut(|object| is_left(object, what.addresses, &mut hidden));
    }
    let is_all_hidden =
        (hidden > 0 || has_hidden_hook) && preview.objects.is_empty() && preview.hooks.is_empty();
    let is_about_manifest = |cause: &Cause| matches!(cause, Cause::Chart | Cause::Values);
    let has_other_cause = result.state != State::InSync
        || upgrade.action == ReleaseAction::Installed
        || !preview.overwritten.is_empty()
        || upgrade.failure.is_some()
        || result.reason.is_some()
        || !upgrade.causes.iter().all(is_about_manifest);
    if is_all_hidden && !has_other_cause {
        (upgrade.action, upgrade.causes) = (ReleaseAction::None, Vec::new());
        (preview.values, preview.hooks_to_run, preview.rollouts) = Default::default();
        (result.is_written, result.end_state) = (false, State::InSync);
    }
    hidden
}

/// Takes the named changes out of the `object` and counts them. Returns whether any other is left.
fn is_left(object: &mut ObjectPreview, addresses: &[Address], hidden: &mut usize) -> bool {
    let id = &object.change.id;
    let mut declared = Declared::new(id.clone(), Value::Null);
    if let Some(resource) = builtin::resource(&id.api_version, &id.kind) {
        declared.learn_aliases(&resource);
    }
    let Some(named) = Named::by(addresses, &declared) else {
        return true;
    };
    if object.refusal.is_some() {
        return true;
    }
    match &mut object.change.change {
        ManifestChange::Changed(differences) if !differences.is_empty() => {
            let before = differences.len();
            differences
                .retain(|difference| !named.includes(difference, &Value::Null, &Value::Null));
            *hidden += before - differences.len();
            !differences.is_empty()
        }
        _ => {
            *hidden += usize::from(named.is_whole_object());
            !named.is_whole_object()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::{Additions, compare};
    use crate::model::{ChartChange, Code, Error, Preview, UpgradeResult};
    use crate::testing::{declared, object};

    /// How many changes are hidden of an upgrade that changes an image and a variable, and whether
    /// it then still differs.
    fn hidden_and_differs(addresses: &[&str], refusal: Option<Error>) -> (usize, bool) {
        let [old, new] = ["a", "b"].map(|value| {
            let container =
                format!("{{name: web, image: {value}, env: [{{name: BUILD, value: {value}}}]}}");
            declared(&object(
                "v1/Pod",
                &format!("spec: {{containers: [{container}]}}"),
            ))
        });
        let differences = compare(
            &old.body,
            &new.body,
            builtin::type_of("v1", "Pod"),
            Additions::All,
        );
        let change = ChartChange {
            id: new.id,
            change: ManifestChange::Changed(differences),
        };
        let object = ObjectPreview {
            change,
            body: None,
            is_kept: false,
            random: Vec::new(),
            kept_fields: Vec::new(),
            refusal,
        };
        let mut result = ReleaseResult {
            state: State::InSync,
            is_written: true,
            upgrade: Some(UpgradeResult {
                action: ReleaseAction::Upgraded,
                causes: vec![Cause::Values],
                preview: Some(Preview {
                    objects: vec![object],
                    ..Preview::default()
                }),
                ..UpgradeResult::default()
            }),
            ..ReleaseResult::default()
        };
        let addresses: Vec<_> = addresses.iter().map(|text| text.parse().unwrap()).collect();
        let what = Hidden {
            addresses: &addresses,
            ..Hidden::default()
        };
        (hide(&mut result, &what), result.is_written)
    }

    #[test]
    fn a_release_differs_until_all_its_changes_are_hidden() {
        let variable = "po/*:spec.containers[name=web].env[name=BUILD]";
        let image = "Pod/*:spec.containers[*].image";
        assert_eq!(hidden_and_differs(&["cm/*"], None), (0, true));
        assert_eq!(hidden_and_differs(&[variable], None), (1, true));
        assert_eq!(hidden_and_differs(&[variable, image], None), (2, false));
        assert_eq!(hidden_and_differs(&["pods/*"], None), (2, false));
    }

    #[test]
    fn what_the_server_would_refuse_is_never_hidden() {
        let refusal = Error::new(Code::Immutable, "field is immutable");
        assert_eq!(hidden_and_differs(&["Pod/*"], Some(refusal)), (0, true));
    }
}
