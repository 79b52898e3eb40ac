//! Plays every row of the table of known controllers, and tests what a row means.

use serde_json::{Value, json};

use super::assert_verdicts;
use crate::object::pattern::Pattern;
use crate::object::schema::{Shape, Type, builtin};
use crate::object::{as_map, child_map, group_of};
use crate::rules::Invitation;
use crate::rules::controllers::{self, Row};
use crate::testing::{Fixture, object, summary, type_of};
use crate::verdict::{AddedBy, ExcuseCode, Verdict};

/// An object of the row's `kind` with `content`, which carries the `invitation` if it can.
fn example(row: &Row, kind: &str, content: Value, invitation: Option<&Invitation>) -> Value {
    let (kind, group) = kind.split_once('.').unwrap_or((kind, ""));
    let built_in = builtin::versions_of(kind).filter(|version| group_of(version) == group);
    let mut body = content;
    body["apiVersion"] = built_in
        .max()
        .map_or(format!("{group}/v1"), str::to_owned)
        .into();
    body["kind"] = kind.into();
    body["metadata"]["name"] = row
        .name
        .as_deref()
        .unwrap_or("web")
        .replace('*', "x")
        .into();
    let marks = invitation
        .into_iter()
        .flat_map(|when| [("annotations", &when.annotation), ("labels", &when.label)]);
    for (place, mark) in marks {
        if let Some(mark) = mark.as_ref().map(|mark| mark.replace('*', "x")) {
            let (key, value) = mark.split_once('=').unwrap_or((&mark, "x"));
            child_map(&mut body["metadata"], place).insert(key.into(), value.into());
        }
    }
    body
}

/// The verdict after `writer` has written at the `path`, with the invitation in place.
fn play(
    row: &Row,
    kind: &str,
    path: &Pattern,
    writer: &str,
    invitation: Option<&Invitation>,
) -> Verdict {
    let is_addition = row.fields.only.is_some();
    // An item that is named by its key must be a map.
    let is_item = path
        .to_string()
        .rsplit('[')
        .next()
        .is_some_and(|last| last.contains('=') && last.ends_with(']'));
    let leaf = |text: &str| {
        if is_item {
            json!({"value": text})
        } else {
            json!(text)
        }
    };
    let old = (!is_addition).then(|| leaf("declared"));
    let new = row.fields.value.clone().unwrap_or(leaf("written"));
    // The server tells containers, volumes and webhooks apart by their names.
    let path = Pattern::parse(
        &path
            .to_string()
            .replace("ontainers[*]", "ontainers[name=c]")
            .replace("volumes[*]", "volumes[name=v]")
            .replace("webhooks[*]", "webhooks[name=w]"),
    )
    .unwrap();
    let [declared, live] =
        [old, Some(new)].map(|leaf| example(row, kind, path.example(leaf), invitation));
    let mut fixture = Fixture::installed(&declared).write(Some(writer), live);
    // So that an addition is not excused as any controller's.
    fixture.added = AddedBy::All;
    let mut verdict = fixture.open_verdict();
    if let Some(referrer) = invitation.and_then(|when| when.named_by.as_ref()) {
        for path in &referrer.paths {
            let [this, other] =
                [&fixture.declared.id.name, "other"].map(|name| path.0.example(Some(name.into())));
            assert!(referrer.names(&this, &fixture.declared.id));
            assert!(!referrer.names(&other, &fixture.declared.id));
        }
        verdict.excuse(|finding| finding.excuse_if_named_by(referrer));
    }
    verdict.apply_fallbacks();
    verdict
}

fn is_delegated(verdict: &Verdict) -> bool {
    verdict
        .excused
        .iter()
        .any(|(_, excuse)| excuse.code == ExcuseCode::Delegated)
}

#[test]
fn every_row_excuses_its_controller_when_invited_and_nobody_else() {
    for controller in &controllers::parse().unwrap() {
        for row in &controller.rows {
            let mut invitations: Vec<_> = row.when.0.iter().map(|when| Some(&when.0)).collect();
            let needs_invitation = !invitations.is_empty();
            invitations.extend((!needs_invitation).then_some(None));
            let places = row
                .kinds
                .iter()
                .flat_map(|kind| row.fields.paths.iter().map(move |path| (kind, path)));
            for (kind, path) in places {
                let what = format!("{} on {kind} at {path}", controller.name);
                for manager in controller
                    .managers
                    .iter()
                    .map(|name| name.replace('*', "x"))
                {
                    for invitation in &invitations {
                        let verdict = play(row, kind, path, &manager, *invitation);
                        assert!(
                            verdict.drift.is_empty() && !verdict.excused.is_empty(),
                            "{what}: {}",
                            summary(&verdict)
                        );
                    }
                    // An annotation that the controller removes may be its invitation too.
                    let is_own_invitation =
                        row.removes && path.to_string().starts_with("metadata.annotations");
                    let uninvited = play(row, kind, path, &manager, None);
                    assert!(
                        is_own_invitation || uninvited.drift.is_empty() != needs_invitation,
                        "{what}, uninvited"
                    );
                }
                let by_hand = play(row, kind, path, "kubectl-edit", invitations[0]);
                assert!(
                    !by_hand.drift.is_empty() || !is_delegated(&by_hand),
                    "{what}, by hand"
                );
            }
        }
    }
}

#[test]
fn every_row_has_a_source_and_names_fields_that_exist() {
    fn has_fields(of: Type<'_>, example: &Value) -> bool {
        match example {
            Value::Array(items) => {
                matches!(of.shape, Shape::List { .. })
                    && items.iter().all(|item| has_fields(of.item(), item))
            }
            Value::Object(members) => members.iter().all(|(key, value)| {
                of.member(key)
                    .is_some_and(|of| *of.shape != Shape::Unknown && has_fields(of, value))
            }),
            _ => true,
        }
    }
    for controller in &controllers::parse().unwrap() {
        for row in &controller.rows {
            let mut sources = controller.sources.iter().chain(&row.sources).peekable();
            assert!(
                sources.peek().is_some() && sources.all(|url| url.starts_with("https://")),
                "{}",
                controller.name
            );
            for (kind, path) in row
                .kinds
                .iter()
                .flat_map(|kind| row.fields.paths.iter().map(move |path| (kind, path)))
            {
                let mut body = example(row, kind, path.example(Some(Value::Null)), None);
                let (root, group) = (
                    type_of(&body),
                    kind.split_once('.').map_or("", |(_, group)| group),
                );
                as_map(&mut body).retain(|key, _| key != "apiVersion" && key != "kind");
                assert!(
                    !builtin::has_group(group) || has_fields(root, &body),
                    "{kind} has no {path}"
                );
            }
        }
    }
}

fn rollout() -> Fixture {
    let spec = "spec: {template: {spec: {containers: [{name: c, image: 'a:1', port: 0, env: [{name: A}]}]}}}";
    Fixture::installed(&object("argoproj.io/v1alpha1/Rollout", spec))
}

const RELOAD: &str = "pod/containers/0/env/-: {name: STAKATER_A}";

#[test]
fn a_known_controllers_write_to_an_atomic_list_hides_no_hand_edit() {
    let after_reload = |edit| {
        rollout()
            .edit("kubectl", edit)
            .edit("Reloader", RELOAD)
            .verdict()
    };
    for edit in [
        "pod/containers/0/env/-: {name: DEBUG}",
        "pod/containers/0/image: 'a:2'",
        "pod/containers/0/port: 80",
    ] {
        let verdict = after_reload(edit);
        assert_eq!(
            (verdict.drift.len(), verdict.excused.len()),
            (1, 1),
            "{edit}"
        );
        assert_eq!(verdict.drift[0].role, None, "{edit}");
    }
    assert!(
        after_reload("pod/containers/0/resources: {}")
            .drift
            .is_empty()
    );
}

#[test]
fn a_persons_write_to_an_atomic_list_takes_only_what_no_row_names() {
    assert_verdicts(
        || rollout().edit("Reloader", RELOAD),
        &[(
            "kubectl",
            "pod/containers/0/env/-: {name: DEBUG}",
            "added containers[0].env[2] by kubectl; added containers[0].env[1] (delegated)",
        )],
    );
    assert_verdicts(
        || {
            Fixture::installed(&object(
                "v1/ServiceAccount",
                "imagePullSecrets: [{name: a}]",
            ))
        },
        &[(
            "kubectl",
            "/imagePullSecrets/-: {name: b}",
            "added imagePullSecrets[1] by kubectl",
        )],
    );
}

#[test]
fn a_zero_without_an_author_is_delegated_only_if_the_controller_has_written() {
    let deployment = || Fixture::installed(&object("apps/v1/Deployment", "spec: {replicas: 2}"));
    assert_verdicts(
        deployment,
        &[("", "/spec/replicas: 0", "changed spec.replicas")],
    );
    let noted = deployment().edit("gokubedownscaler", "/metadata/labels/was: '2'");
    assert!(
        noted
            .unowned("/spec/replicas: 0")
            .summary()
            .ends_with("changed spec.replicas (delegated)")
    );
}

#[test]
fn a_removal_is_delegated_only_if_the_object_invites_the_controller() {
    let replicated = "annotations: {replicator.v1.mittwald.de/replicate-from: a/b}";
    for (metadata, writer, is_excused) in [
        (replicated, "replicator", true),
        (replicated, "kubectl", false),
        ("", "replicator", false),
        ("", "externalsecrets.external-secrets.io/sso", true),
        (
            "annotations: {sealedsecrets.bitnami.com/managed: 'true'}",
            "controller",
            true,
        ),
        (
            "annotations: {sealedsecrets.bitnami.com/patch: 'true'}",
            "controller",
            false,
        ),
    ] {
        let secret = object(
            "v1/Secret",
            &format!("{{metadata: {{{metadata}}}, data: {{a: YQ==}}}}"),
        );
        let fixture = Fixture::installed(&secret).edit(writer, "/data: {b: Yg==}");
        assert_eq!(
            fixture.summary().contains("removed data.a (delegated)"),
            is_excused,
            "{writer}"
        );
    }
}
