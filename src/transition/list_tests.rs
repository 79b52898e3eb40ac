//! Edits in lists without keys, whose items a chart moves, adds and drops.

use serde_json::{Value, json};

use super::ApplyMethod::{ClientSide, Replace, ServerSide};
use super::tests::{PERSON, fate, web};
use super::{InChart, Keeping};
use crate::model::Fate;
use crate::testing::transition::Case;
use crate::testing::{Fixture, edited, object, with_pod, yaml};

#[test]
fn a_value_cannot_be_kept_by_its_position_if_the_chart_moves_the_items() {
    let held = Fixture::installed(&with_pod("{containers: [{name: web, args: [a, b, c]}]}"))
        .edit(PERSON, "pod/containers/0/args/1: hot");
    for (args, is_shifted) in [
        ("[a, b, c]", false),
        ("[a, b, d]", false),
        ("[z, a, b, c]", true),
        ("[z, a, b]", true),
        ("[a, b]", true),
    ] {
        let case = Case::held(&held).chart(&format!("pod/containers/0/args: {args}"));
        let transition = case.keeping(Keeping::Always).transition();
        assert_eq!(
            transition.fields[0].in_chart == InChart::Gone,
            is_shifted,
            "{args}"
        );
    }
}

#[test]
fn an_added_or_removed_item_outlasts_those_that_the_chart_adds() {
    // `None` if the edit has no place.
    for (list, old, live, new, expected) in [
        ("args", "[-a]", "[-a, -h]", "[-a, -c]", Some("[-a, -h, -c]")),
        ("args", "[-a]", "[-a, -h]", "[-c, -a]", Some("[-c, -a, -h]")),
        (
            "args",
            "[-a]",
            "[-a, -v, x]",
            "[-a, -c]",
            Some("[-a, -v, x, -c]"),
        ),
        (
            "args",
            "[-a]",
            "[-a, -h]",
            "[-a, -c, x]",
            Some("[-a, -h, -c, x]"),
        ),
        (
            "args",
            "[run, -a]",
            "[run, -a, -h]",
            "[run, -c, x]",
            Some("[run, -c, x, -h]"),
        ),
        (
            "args",
            "[-e=a]",
            "[-e=a, -e=b]",
            "[-e=a, -c]",
            Some("[-e=a, -e=b, -c]"),
        ),
        ("args", "[-a]", "[-a, -w, x]", "[-a, -r, x]", None),
        (
            "args",
            "[run, -a, x]",
            "[run]",
            "[run, -a, x, -c]",
            Some("[run, -c]"),
        ),
        ("args", "[run, -a, x]", "[run]", "[run, -a, x, -c, x]", None),
        ("args", "[run, -a, x]", "[run]", "[run, -a, z]", None),
        ("args", "[run, -a, x]", "[run]", "[run, -c, x]", None),
        ("args", "[-a]", "[-a, -v=3]", "[-a, -v=2]", None),
        ("args", "[-a]", "[-a, -v, x]", "[-a, -v, z]", None),
        ("args", "[run]", "[run, fast]", "[run, slow]", None),
        (
            "envFrom",
            "[]",
            "[{prefix: h}]",
            "[{prefix: c}]",
            Some("[{prefix: h}, {prefix: c}]"),
        ),
        (
            "envFrom",
            "[{prefix: a}]",
            "[{prefix: a}, {prefix: h}]",
            "[{prefix: c}, {prefix: a}]",
            Some("[{prefix: c}, {prefix: a}, {prefix: h}]"),
        ),
    ] {
        let with = |items: &str| format!("pod/containers/0/{list}: {items}");
        let accepted = Fixture::installed(&edited(&web().declared.body, &with(old)))
            .edit(PERSON, &with(live))
            .ignoring("spec.template");
        for method in [ClientSide, ServerSide, Replace] {
            let transition = Case::of(&accepted)
                .chart(&with(new))
                .method(method)
                .transition();
            let is_kept = transition.fields.iter().all(|field| field.fate.stays());
            let after = &transition.after.unwrap()["spec"]["template"]["spec"]["containers"][0];
            assert_eq!(
                (is_kept, &after[list]),
                (expected.is_some(), &yaml(expected.unwrap_or(new))),
                "{live} under {new} and {method:?}"
            );
        }
    }
}

#[test]
fn an_edit_within_an_item_is_never_carried_into_another() {
    let rules = |rules: &[(&str, &str)]| {
        let rule = |(resource, verbs): &(&str, &str)| json!({"apiGroups": [""], "resources": [resource], "verbs": yaml(verbs)});
        rules.iter().map(rule).collect::<Value>()
    };
    let (pods, hot) = (("pods", "[get]"), ("pods", "[get, delete]"));
    let (events, nodes) = (("events", "[create]"), ("nodes", "[list]"));
    let alike = ("events", "[get, delete]");
    let role = object(
        "rbac.authorization.k8s.io/v1/Role",
        &format!("rules: {}", rules(&[pods, nodes])),
    );
    let accepted = Fixture::installed(&role)
        .edit(PERSON, &format!("/rules: {}", rules(&[hot, nodes])))
        .ignoring("rules");
    for (new, must_stay) in [
        (vec![events, pods, nodes], true),
        (vec![pods, events, nodes], true),
        (vec![pods], true),
        (vec![events, pods], false),
        (vec![alike, pods, nodes], false),
        (vec![nodes, pods], false),
        (vec![events, nodes, events], false),
    ] {
        let transition = Case::of(&accepted)
            .chart(&format!("/rules: {}", rules(&new)))
            .transition();
        let stays = transition.fields[0].fate == Fate::Kept;
        let expected: Vec<_> = new
            .iter()
            .map(|rule| if stays && *rule == pods { hot } else { *rule })
            .collect();
        assert_eq!(
            transition.after.unwrap()["rules"],
            rules(&expected),
            "{new:?}"
        );
        assert!(stays || !must_stay, "{new:?}");
    }
}

#[test]
fn a_removed_item_stays_out_of_a_list_that_the_chart_adds_to() {
    let with = |words: &str| format!("pod/containers/0/args: {words}");
    let accepted = Fixture::installed(&edited(&web().declared.body, &with("[-a, -b, -d]")))
        .edit(PERSON, &with("[-a, -d]"))
        .ignoring("spec.template");
    let case = Case::of(&accepted).chart(&with("[-a, -c, -b, -d]"));
    assert_eq!(fate(&case), Fate::Kept);
    let after = case.transition().after.unwrap();
    assert_eq!(
        after["spec"]["template"]["spec"]["containers"][0]["args"],
        yaml("[-a, -c, -d]")
    );
}

#[test]
fn a_held_removal_is_not_taken_for_agreed_when_the_chart_changes_that_item() {
    let rules = |verbs: &str| {
        format!(
            "rules: [{{resources: [pods], verbs: [get]}}, {{resources: [secrets], verbs: {verbs}}}]"
        )
    };
    let role = object("rbac.authorization.k8s.io/v1/Role", &rules("[get]"));
    let held =
        Fixture::installed(&role).edit(PERSON, "/rules: [{resources: [pods], verbs: [get]}]");
    let case = Case::held(&held).chart(&format!("/{}", rules("[get, list]")));
    assert!(case.transition().is_against_hold());
}

#[test]
fn a_weight_stays_when_the_chart_names_its_route_or_spells_out_nothing() {
    let route = object(
        "example.com/v1/Route",
        "spec: {http: [{route: [{to: a, weight: 100}, {to: b, weight: 1}]}]}",
    );
    let shifted = Fixture::installed(&route)
        .edit("rollouts", "/spec/http/0/route/0/weight: 80")
        .ignoring("spec.http");
    for chart_edit in [
        "/spec/http/0/name: main",
        "/spec/http/0/match: []",
        "/spec/http/0/timeout: 5s",
    ] {
        let case = Case::of(&shifted).chart(chart_edit).method(ServerSide);
        assert_eq!(fate(&case), Fate::Kept, "{chart_edit}");
    }
}

/// An item's name, and its value.
type Entry = (char, &'static str);

/// Each single edit of the list `abc`.
fn edits() -> Vec<Vec<Entry>> {
    let old = vec![('a', "old"), ('b', "old"), ('c', "old")];
    let mut edits = Vec::new();
    for index in 0..=old.len() {
        let [mut added, mut changed, mut removed] = [old.clone(), old.clone(), old.clone()];
        added.insert(index, ('h', "hot"));
        edits.push(added);
        if index < old.len() {
            changed[index].1 = "hot";
            removed.remove(index);
            edits.extend([changed, removed]);
        }
    }
    edits
}

/// Holds each edit against each chart that drops some of `abc`, and puts `x`, `y` or `z` among them.
fn each_edit_stays_with_its_item_or_goes(base: &Value, place: &str, item: fn(Entry) -> Value) {
    let with = |list: &[Entry]| {
        format!(
            "{place}: {}",
            list.iter().copied().map(item).collect::<Value>()
        )
    };
    let installed = edited(base, &with(&[('a', "old"), ('b', "old"), ('c', "old")]));
    let mut faults = Vec::new();
    for live in edits() {
        let top = if place.starts_with("pod") {
            "spec"
        } else {
            &place[1..]
        };
        let accepted = Fixture::installed(&installed)
            .edit(PERSON, &with(&live))
            .ignoring(top);
        for chosen in 1..64 {
            let names = "xaybcz"
                .chars()
                .enumerate()
                .filter(|(bit, _)| chosen >> bit & 1 == 1);
            let new: Vec<_> = names.map(|(_, name)| (name, "old")).collect();
            let transition = Case::of(&accepted).chart(&with(&new)).transition();
            let stays = transition.fields.iter().all(|field| field.fate.stays());
            let mut expected = new.clone();
            if stays {
                let as_live = |entry: &Entry| match live.iter().find(|other| other.0 == entry.0) {
                    None if "abc".contains(entry.0) => None,
                    found => Some(*found.unwrap_or(entry)),
                };
                expected = new.iter().filter_map(as_live).collect();
            }
            let (mut lists, after) = (vec![expected.clone()], transition.after.unwrap());
            if stays && live.len() == 4 {
                let with_added = |at| [&expected[..at], &[('h', "hot")], &expected[at..]].concat();
                lists = (0..=expected.len()).map(with_added).collect();
            }
            let is_after = |list: &Vec<Entry>| match &list[..] {
                [] => !after.to_string().contains("old"),
                list => edited(&after, &with(list)) == after,
            };
            if !lists.iter().any(is_after) {
                faults.push(format!("{live:?} under {new:?}, stays: {stays}, {after}"));
            }
        }
    }
    assert!(
        faults.is_empty(),
        "{} faults: {:#?}",
        faults.len(),
        &faults[..faults.len().min(5)]
    );
}

#[test]
fn an_edit_of_a_flag_stays_with_it_or_goes() {
    each_edit_stays_with_its_item_or_goes(
        &web().declared.body,
        "pod/containers/0/args",
        |(name, value)| format!("--{name}={value}").into(),
    );
}

#[test]
fn an_edit_of_a_toleration_stays_with_it_or_goes() {
    each_edit_stays_with_its_item_or_goes(
        &web().declared.body,
        "pod/tolerations",
        |(name, value)| json!({"key": format!("is-{name}"), "operator": "Equal", "value": value}),
    );
}

#[test]
fn an_edit_of_a_roles_rule_stays_with_it_or_goes() {
    let role = object("rbac.authorization.k8s.io/v1/Role", "{}");
    each_edit_stays_with_its_item_or_goes(
        &role,
        "/rules",
        |(name, value)| json!({"apiGroups": [""], "resources": [format!("{name}s")], "verbs": [value]}),
    );
}
