use super::action::PlannedAction::{Install, Nothing, Repair, RepairThenUpgrade, Upgrade};
use super::action::ReleaseStatus::{Absent, Deployed, Failed, Pending};
use super::action::{Facts, PlannedAction, ReleaseStatus, Stop, choose};
use super::warnings;
use crate::testing::transition::Case;
use crate::testing::{Fixture, with_pod};
use crate::transition::Keeping;
use crate::upgrade::options::OnDrift;

fn facts(status: ReleaseStatus, on_drift: OnDrift, found: &str) -> Facts {
    Facts {
        status,
        on_drift,
        inputs_differ: found.contains("inputs"),
        has_drift: found.contains("drift"),
        agrees_with_drift: found.contains("agreed"),
        has_unknown: found.contains("unknown"),
        is_held: found.contains("held"),
        would_adopt_drift: found.contains("adopt"),
    }
}

#[test]
fn each_state_has_its_action_under_each_policy() {
    let stops = [
        Stop::Pending,
        Stop::Gated,
        Stop::Held,
        Stop::WouldAdoptDrift,
    ];
    let [pending, gated, held, adopt] = &stops.map(PlannedAction::Stop);
    // The actions are those for `--on-drift upgrade`, `repair` and `report`.
    let table = [
        (Absent, "", [&Install, &Install, &Install]),
        (Pending, "inputs", [pending, pending, pending]),
        (Deployed, "", [&Repair, &Repair, &Nothing]),
        (Deployed, "inputs", [&Upgrade, &Upgrade, &Upgrade]),
        (Deployed, "drift", [&RepairThenUpgrade, &Repair, gated]),
        (Deployed, "inputs, drift", [&Upgrade, &Upgrade, gated]),
        (
            Deployed,
            "inputs, drift, agreed",
            [&Upgrade, &Upgrade, &Upgrade],
        ),
        (Deployed, "inputs, unknown", [&Upgrade, &Upgrade, gated]),
        (Deployed, "inputs, drift, held", [held, held, gated]),
        (Deployed, "inputs, drift, adopt", [adopt, adopt, gated]),
        (Failed, "", [&Upgrade, &Upgrade, gated]),
        (Failed, "held", [held, held, gated]),
        (Failed, "adopt", [adopt, adopt, gated]),
    ];
    for (status, found, expected) in table {
        let policies = [OnDrift::Upgrade, OnDrift::Repair, OnDrift::Report];
        let actions = policies.map(|policy| choose(facts(status, policy, found)));
        assert_eq!(actions.each_ref(), expected, "{status:?} with {found:?}");
    }
}

fn web() -> Fixture {
    Fixture::installed(&with_pod("{containers: [{name: web, image: one}]}"))
}

fn accepted_image() -> Fixture {
    web()
        .edit("kubectl-edit", "pod/containers/0/image: hot")
        .ignoring("spec.template")
}

#[test]
fn drift_alone_makes_no_revision_that_would_write_an_accepted_edit() {
    let side_effect = |fixture: &Fixture, keeping| {
        warnings::side_effect(&Case::of(fixture).keeping(keeping).transition(), keeping)
    };
    assert_eq!(side_effect(&web(), Keeping::UnlessChartChanges), None);
    assert_eq!(side_effect(&accepted_image(), Keeping::Always), None);
    for (keeping, start) in [
        (Keeping::UnlessChartChanges, "also write spec.template"),
        (Keeping::OnlyUndeclared, "overwrite spec.template"),
    ] {
        let effect = side_effect(&accepted_image(), keeping).unwrap();
        assert!(effect.starts_with(start), "{effect}");
    }
}

#[test]
fn an_excused_value_that_does_not_stay_is_named_with_the_cause() {
    for (chart_edit, expected) in [
        ("{}", None),
        (
            "pod/containers/0/image: two",
            Some("because the chart changes it"),
        ),
        (
            "pod/containers/0/name: app",
            Some("for which the chart leaves no place"),
        ),
    ] {
        let transitions = [Case::of(&accepted_image()).chart(chart_edit).transition()];
        let warnings = warnings::of(
            &transitions,
            Keeping::UnlessChartChanges,
            "the upgrade",
            true,
        );
        assert_eq!(
            warnings.len(),
            usize::from(expected.is_some()),
            "{chart_edit}"
        );
        assert!(
            warnings
                .iter()
                .zip(expected)
                .all(|(warning, words)| warning.text.contains(words))
        );
    }
}
