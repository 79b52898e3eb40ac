//! Tests the rules formats, `--ignore` and the annotations.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{Acceptance, Recreation, Rules, Scope};
use crate::compare::{Additions, Difference, compare};
use crate::object::live::ManagedFieldsEntry;
use crate::object::schema::builtin;
use crate::object::{Declared, ReleaseId};
use crate::testing::{declared, object, release, yaml};

/// The result of [`excused`] for an object that is ignored as a whole.
const ALL: &str = "missing replicas paused";

fn placed(object: &Value) -> Declared {
    let mut placed = declared(object);
    let is_namespaced = !placed.id.kind.starts_with("Cluster");
    placed.set_default_namespace(is_namespaced, "shop");
    placed
}

fn deployment() -> Declared {
    placed(&object(
        "apps/v1/Deployment",
        "metadata: {labels: {tier: front}, annotations: {owner: ops}}",
    ))
}

fn from_file(text: &str) -> Rules {
    let mut rules = Rules::default();
    rules
        .add_file("rules.yaml", text)
        .unwrap_or_else(|error| panic!("{error} in {text}"));
    rules
}

fn from_flag(text: &str) -> Rules {
    let mut rules = Rules::default();
    rules
        .add_flag(text)
        .unwrap_or_else(|error| panic!("{error} in {text}"));
    rules
}

fn error(text: &str) -> String {
    Rules::default()
        .add_file("rules.yaml", text)
        .expect_err(text)
        .to_string()
}

/// A change of this field of the `spec`, from 1 to 2.
fn spec(field: &str) -> Difference {
    let [declared, live] = [1, 2].map(|value| json!({"spec": {field: value}}));
    let root = builtin::type_of("example.com/v1", "Widget");
    compare(&declared, &live, root, Additions::All).remove(0)
}

/// Lists which of three differences are excused: the object's absence, `spec.replicas` set by
/// `vpa-updater`, and `spec.paused` set by kubectl.
fn excused_in(name: Option<&str>, rules: &Rules, object: &Declared) -> String {
    excused_for(name.map(release).as_ref(), rules, object)
}

fn in_lab(release: Option<&ReleaseId>) -> Scope<'_> {
    Scope {
        cluster: "lab",
        release,
    }
}

fn unused(rules: &Rules, object: &Declared) -> Vec<String> {
    let store = release("store");
    let selecting = rules.selecting(in_lab(Some(&store)), object).into_iter();
    rules.unused(
        &selecting.map(str::to_owned).collect(),
        &[in_lab(Some(&store))],
    )
}

fn excused_for(release: Option<&ReleaseId>, rules: &Rules, object: &Declared) -> String {
    let selected = rules.for_object(in_lab(release), object).unwrap();
    let edit = |field, manager: &str| {
        let author = ManagedFieldsEntry {
            manager: manager.to_owned(),
            ..ManagedFieldsEntry::default()
        };
        selected
            .covering(&spec(field), &[&author], &object.body, &object.body)
            .map(|_| field)
    };
    let found = [
        selected.absence().map(|_| "missing"),
        edit("replicas", "vpa-updater"),
        edit("paused", "kubectl"),
    ];
    found.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn excused(rules: &Rules, object: &Declared) -> String {
    excused_in(Some("store"), rules, object)
}

mod native {
    use super::*;

    fn excused_by(rule: &str) -> String {
        excused(&from_file(&format!("ignore: [{rule}]")), &deployment())
    }

    #[test]
    fn a_rule_can_be_narrowed_to_a_value_or_an_invitation() {
        for (rule, expected) in [
            ("{paths: [spec.replicas], value: 2}", "replicas"),
            ("{paths: [spec.replicas], value: '2'}", ""),
            ("{paths: [spec.replicas], declared: 1}", "replicas"),
            ("{paths: [spec.replicas], declared: 2}", ""),
            ("{paths: [spec.replicas], value: null}", ""),
            ("{paths: [spec.replicas], only: added}", ""),
            ("{paths: ['spec[re*]']}", "replicas"),
            ("{when: [{label: tier}]}", "replicas paused"),
            (
                "{when: [{label: tier=back}, {annotation: own*=o*}]}",
                "replicas paused",
            ),
            ("{when: [{annotation: tier}]}", ""),
        ] {
            assert_eq!(excused_by(rule), expected, "{rule}");
        }
        for (rule, cause) in [
            ("{kind: Job, value: 1}", "`value` needs `paths`"),
            ("{kind: Job, declared: 1}", "`declared` needs `paths`"),
            ("{extra: true, paths: [spec]}", "`extra` goes only with"),
            ("{kind: Job, when: []}", "`when` is empty"),
            ("{kind: Job, when: [{}]}", "exactly one of"),
            (
                "{kind: Job, missing: true, when: [{label: a}]}",
                "does not go with",
            ),
            ("{kind: Job, only: changed}", "expected `added`"),
        ] {
            let message = error(&format!("ignore: [{rule}]"));
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn every_selector_must_match() {
        for rule in [
            "{cluster: l*}",
            "{release: st*}",
            "{group: apps}",
            "{kind: DEPLOYMENT}",
            "{kind: '{job,deploy*}'}",
            "{namespace: sh?p, name: web}",
        ] {
            assert_eq!(excused_by(rule), ALL, "{rule}");
        }
        for rule in [
            "{cluster: prod-*}",
            "{release: web}",
            "{group: ''}",
            "{kind: Deploy}",
            "{name: WEB}",
            "{namespace: shop, name: db}",
            "{name: 7}",
        ] {
            assert_eq!(excused_by(rule), "", "{rule}");
        }
    }

    #[test]
    fn an_empty_glob_means_the_core_group_or_no_namespace() {
        assert_eq!(
            excused(
                &from_file("ignore: [{group: ''}]"),
                &placed(&object("v1/Service", ""))
            ),
            ALL
        );
        assert_eq!(
            excused(
                &from_file("ignore: [{namespace: ''}]"),
                &placed(&object("example.com/v1/ClusterThing", ""))
            ),
            ALL
        );
    }

    #[test]
    fn missing_paths_and_managers_narrow_a_rule() {
        for (rule, expected) in [
            ("{missing: true}", "missing"),
            ("{name: web, missing: false}", "replicas paused"),
            ("{paths: [spec]}", "replicas paused"),
            ("{paths: [status, /spec/paused]}", "paused"),
            ("{paths: ['*.replicas'], missing: true}", "missing replicas"),
            ("{paths: [spec.replicas.deeper, spec.pause]}", ""),
            ("{managers: [vpa-*]}", "replicas"),
            ("{managers: [vpa-*], paths: [spec.paused]}", ""),
            (
                "{managers: [vpa-*]}, {paths: [spec.paused]}",
                "replicas paused",
            ),
        ] {
            assert_eq!(excused_by(rule), expected, "{rule}");
        }
    }

    #[test]
    fn only_a_rule_without_limits_covers_everything() {
        let everything = |rule| {
            from_file(&format!("ignore: [{rule}]"))
                .for_object(Scope::default(), &deployment())
                .unwrap()
                .everything()
                .map(|acceptance| match acceptance {
                    super::Acceptance::Rule { origin, .. } => origin.to_owned(),
                    super::Acceptance::Annotation { key } => key.to_owned(),
                })
        };
        assert_eq!(
            everything("{name: db}, {name: web}").unwrap(),
            "ignore[1] of rules.yaml"
        );
        for rule in [
            "{name: web, missing: false}",
            "{missing: true}",
            "{missing: true, managers: ['*']}",
            "{missing: true, paths: [spec]}",
        ] {
            assert_eq!(everything(rule), None, "{rule}");
        }
    }

    #[test]
    fn a_selector_without_a_value_does_not_widen_its_rule() {
        let rules = from_file(
            "ignore:\n- kind: Deployment\n  name:\nrecreate:\n- kind: Deployment\n  name:\n",
        );
        assert_eq!(excused(&rules, &deployment()), "");
        assert_eq!(
            rules
                .for_object(Scope::default(), &deployment())
                .unwrap()
                .recreation,
            Recreation::No
        );
        assert_eq!(unused(&rules, &deployment()).len(), 2);
    }

    #[test]
    fn recreation_is_named_only_by_an_exact_kind() {
        for (list, expected) in [
            ("{kind: deployment}", Recreation::ExactKind),
            (
                "{name: web}, {kind: Deployment, name: '*'}",
                Recreation::ExactKind,
            ),
            ("{name: web}", Recreation::AnyKind),
            ("{kind: 'Deploy*'}", Recreation::AnyKind),
            ("{kind: '{Deployment,Job}'}", Recreation::AnyKind),
            ("{kind: Job}", Recreation::No),
        ] {
            assert_eq!(
                from_file(&format!("recreate: [{list}]"))
                    .for_object(Scope::default(), &deployment())
                    .unwrap()
                    .recreation,
                expected,
                "{list}"
            );
        }
    }

    #[test]
    fn files_without_rules_and_of_several_documents_are_read() {
        for text in [
            "",
            "# none yet\n",
            "---\n---\n",
            "ignore:\n",
            "{}",
            "$schema: rules.json\nignore: []",
        ] {
            assert_eq!(excused(&from_file(text), &deployment()), "", "{text}");
        }
        let joined = "ignore: [{missing: true}]\n---\n{\n\t\"ignore\": [{\"paths\": [\"/spec/paused\"]}]\n}\n";
        assert_eq!(excused(&from_file(joined), &deployment()), "missing paused");
    }

    #[test]
    fn a_long_list_keeps_its_numbers_its_aliases_and_its_lines() {
        let file = |last: &str| {
            let others = "- name: db\n  paths:\n  - spec\n".repeat(1200);
            format!("ignore:\n- kind: &job Job\n{others}- {last}\nrecreate:\n- name: web\n")
        };
        let rules = from_file(&file("name: web"));
        assert_eq!(
            rules.selecting(Scope::default(), &deployment()),
            ["ignore[1201] of rules.yaml", "recreate[0] of rules.yaml"]
        );
        assert_eq!(excused(&from_file(&file("kind: *job")), &deployment()), "");
        assert!(error(&file("knd: Job")).starts_with("line 3603: ignore[1201]: unknown field"));
    }

    #[test]
    fn errors_give_the_line_and_the_cause() {
        for (rule, expected) in [
            ("- knd: Job", "line 5: ignore[1]: unknown field `knd`"),
            (
                "- kind: Job\n  path: [spec]",
                "line 6: ignore[1]: unknown field `path`",
            ),
            (
                "- kind: Job\n  kind: Pod",
                "line 5: ignore[1]: duplicate field `kind`",
            ),
            (
                "- kind: Job\n  name: '[a'",
                "line 6: ignore[1].name: bad glob `[a`",
            ),
            (
                "- paths:\n  - spec\n  - spec..a",
                "line 7: ignore[1].paths[1]: bad path `spec..a`",
            ),
            ("- paths: spec", "line 5: ignore[1].paths: invalid type"),
            (
                "- Job/migrate",
                "line 5: ignore[1]: invalid type: string \"Job/migrate\", expected a map such as",
            ),
            ("- {}", "line 5: ignore[1]: the rule is empty"),
            ("-", "line 5: ignore[1]: the rule is empty"),
            ("- missing: false", "line 5: ignore[1]: the rule is empty"),
            (
                "- kind: Job\n  missing:",
                "line 6: ignore[1].missing: invalid type",
            ),
            (
                "- kind: Job\n  paths:",
                "line 5: ignore[1]: `paths` or `managers` is empty",
            ),
            (
                "- kind: Job\n  managers: []",
                "line 5: ignore[1]: `paths` or `managers` is empty",
            ),
            ("recreate:\n- {}", "line 6: recreate[0]: the rule is empty"),
            (
                "recreate:\n- {kind: Job, missing: true}",
                "line 6: recreate[0]: unknown field `missing`",
            ),
            ("peeple: [portal]", "line 5: unknown field `peeple`"),
            ("- name: *-init", "line 5: an alias names no earlier anchor"),
            (
                "\t- kind: Job",
                "line 5: found character that cannot start any token",
            ),
        ] {
            let found = error(&format!(
                "# accepted\n---\nignore:\n- {{kind: Pod}}\n{rule}\n"
            ));
            assert!(found.starts_with(expected), "{rule}: {found}");
        }
        assert!(
            error("# é€€€€€€\u{2028}\u{85}\nignore: []\nx: 1\n\n\n\n")
                .starts_with("line 3: unknown field `x`")
        );
        assert!(
            error("- kind: Job")
                .starts_with("line 1: invalid type: sequence, expected a map with the keys")
        );
        assert!(
            error("\napiVersion: v1\nkind: ConfigMap")
                .starts_with("line 2: expected rules, a fleet.yaml or a Flux HelmRelease")
        );
    }

    #[test]
    fn a_glob_that_cannot_be_compiled_is_an_error() {
        for glob in [
            "a".repeat(513),
            format!("{}a{}", "{".repeat(255), "}".repeat(255)),
            format!("{}{}", "{*,?".repeat(100), "}".repeat(100)),
        ] {
            assert!(
                error(&format!("people: ['{glob}']")).starts_with("line 1: people[0]: "),
                "{glob}"
            );
        }
    }

    #[test]
    fn runaway_aliases_and_nesting_are_refused() {
        let laughs = (1..20).fold("a0: &a0 x\n".to_owned(), |text, n| {
            text + &format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}, *a{0}]\n", n - 1)
        });
        assert!(error(&laughs).contains("aliases expand"));
        assert!(error(&format!("ignore: {}", "[".repeat(100_000))).contains("levels deep"));
        assert!(
            error(&format!("ignore: []\n...\u{85}--- {}", "[".repeat(100_000)))
                .starts_with("line 2: `---` follows")
        );
    }

    #[test]
    fn a_rule_for_what_the_run_does_not_cover_is_no_warning() {
        for (rule, count) in [
            ("release: other", 0),
            ("cluster: prod", 0),
            ("release: store, namespace: elsewhere", 0),
            ("release: store, namespace: shop, cluster: lab", 1),
        ] {
            let mut rules = from_file(&format!(
                "ignore: [{{kind: Job, {rule}, until: 2020-01-01}}]"
            ));
            assert_eq!(unused(&rules, &deployment()).len(), count, "{rule}");
            rules.drop_expired(jiff::Timestamp::now());
            let expired = rules.expired_in(&[in_lab(Some(&release("store")))]);
            assert_eq!(expired.len(), count, "{rule}");
        }
    }

    #[test]
    fn a_rule_that_selected_nothing_is_one_warning() {
        let mut rules = from_file("ignore: [{kind: Job}, {name: web}]\nrecreate: [{kind: Job}]");
        rules.add_flag("ClusterRole/system:reader:rules").unwrap();
        let unused = [
            "ignore[0] of rules.yaml",
            "recreate[0] of rules.yaml",
            "--ignore ClusterRole/system:reader:rules",
        ];
        assert_eq!(
            super::unused(&rules, &deployment()),
            unused.map(|rule| format!("{rule} matches no declared object"))
        );
    }
}

mod flag {
    use super::*;

    #[test]
    fn it_names_an_object_and_perhaps_paths() {
        for (flag, expected) in [
            ("Deployment/web", ALL),
            ("deployment/w*", ALL),
            ("*/*:spec.replicas", "replicas"),
            ("Deployment/web:/spec/paused", "paused"),
            ("Deployment/web:missing", "missing"),
            ("Deployment/web:missing, spec.paused", "missing paused"),
            (r#"Deployment/web:data["a:b/c"],spec["paused"]"#, "paused"),
            ("Deployment/db", ""),
            ("Job/web", ""),
        ] {
            assert_eq!(excused(&from_flag(flag), &deployment()), expected, "{flag}");
        }
    }

    #[test]
    fn the_name_of_a_role_may_hold_colons() {
        let mut role = object("rbac.authorization.k8s.io/v1/ClusterRole", "");
        role["metadata"]["name"] = "system:web:reader".into();
        for (flag, expected) in [
            ("ClusterRole/system:web:reader", ALL),
            ("clusterrole/system:*", ALL),
            ("ClusterRole/system:web:reader:missing", "missing"),
            (
                r#"ClusterRole/system:web:reader:spec.paused,data["a:b"]"#,
                "paused",
            ),
            ("ClusterRole/system:web", ""),
        ] {
            let rules = from_flag(flag);
            assert_eq!(excused(&rules, &placed(&role)), expected, "{flag}");
            assert_eq!(
                unused(&rules, &placed(&role)).len(),
                usize::from(expected.is_empty()),
                "{flag}"
            );
        }
    }

    #[test]
    fn malformed_flags_are_refused() {
        for flag in [
            "",
            "web",
            "/web",
            "Job/",
            "Job:/spec",
            "Job/web:",
            "Job/:spec",
            "Job/web:spec[",
            "Job/[",
            "Role/a:rules[",
            "Role/a:",
        ] {
            assert!(Rules::default().add_flag(flag).is_err(), "{flag}");
        }
    }
}

mod annotations {
    use super::*;

    fn annotated(annotations: &Value) -> Declared {
        let mut object = deployment();
        object.body["metadata"]["annotations"] = annotations.clone();
        object
    }

    #[test]
    fn ignore_is_true_missing_or_paths() {
        for (text, expected) in [
            ("true", ALL),
            (" True\n", ALL),
            ("false", ""),
            ("", ""),
            ("missing", "missing"),
            ("spec.replicas", "replicas"),
            ("/spec/paused,\nspec.replicas,\n", "replicas paused"),
            ("spec.ports[port=80,protocol=TCP], missing", "missing"),
        ] {
            assert_eq!(
                excused(
                    &Rules::default(),
                    &annotated(&json!({"helm-drift/ignore": text}))
                ),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn a_bad_path_is_an_error_that_names_the_annotation() {
        let error = Rules::default()
            .for_object(
                Scope::default(),
                &annotated(&json!({"helm-drift/ignore": "spec["})),
            )
            .unwrap_err();
        assert!(
            error.starts_with("the annotation helm-drift/ignore has a bad path `spec[`"),
            "{error}"
        );
    }

    #[test]
    fn the_switch_of_flux_counts_as_a_label_too() {
        for (metadata, expected) in [
            ("annotations: {@: disabled}", ALL),
            ("labels: {@: Disabled}", ALL),
            ("labels: {@: enabled}", ""),
        ] {
            let fields = format!(
                "metadata: {{{}}}",
                metadata.replace('@', "helm.toolkit.fluxcd.io/driftDetection")
            );
            assert_eq!(
                excused(&Rules::default(), &placed(&object("v1/Service", &fields))),
                expected,
                "{metadata}"
            );
        }
    }

    #[test]
    fn they_outrank_rules() {
        let rules = from_file("ignore: [{name: web}]\nrecreate: [{name: web}]");
        let selected = rules
            .for_object(
                Scope::default(),
                &annotated(&yaml(
                    "{helm-drift/ignore: missing, helm-drift/recreate: 'true'}",
                )),
            )
            .unwrap();
        assert_eq!(
            (selected.absence().unwrap(), selected.recreation),
            (
                Acceptance::Annotation {
                    key: "helm-drift/ignore"
                },
                Recreation::ExactKind
            )
        );
        assert_eq!(
            rules
                .for_object(
                    Scope::default(),
                    &annotated(&yaml("helm-drift/recreate: 'false'"))
                )
                .unwrap()
                .recreation,
            Recreation::AnyKind
        );
    }
}

mod fleet {
    use super::*;

    fn excused_by(entry: &str) -> String {
        excused(
            &from_file(&format!("diff: {{comparePatches: [{{{entry}}}]}}")),
            &deployment(),
        )
    }

    #[test]
    fn pointers_match_by_globs_and_whatever_is_given() {
        for (target, expected) in [
            ("apiVersion: apps/v1, kind: Deployment", "replicas"),
            (
                "apiVersion: '*/v9', kind: 'Deploy*', name: web, namespace: shop",
                "replicas",
            ),
            ("apiVersion: v1, kind: Deployment", ""),
            ("apiVersion: apps/v1, kind: deployment", ""),
            ("apiVersion: apps/v1, kind: Deployment, name: 'w*'", ""),
            (
                "apiVersion: apps/v1, kind: Deployment, namespace: other",
                "",
            ),
        ] {
            assert_eq!(
                excused_by(&format!(
                    "{target}, jsonPointers: [/spec/replicas, '/spec/*']"
                )),
                expected,
                "{target}"
            );
        }
    }

    #[test]
    fn operations_match_exactly_but_for_the_name_in_ignore() {
        for (target, expected) in [
            (
                "apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web",
                "missing paused",
            ),
            (
                "apiVersion: apps/v1, kind: Deployment, namespace: shop, name: 'e.$'",
                "missing",
            ),
            (
                "apiVersion: apps/v1, kind: Deployment, namespace: shop",
                "missing",
            ),
            (
                "apiVersion: apps/v1, kind: Deployment, namespace: shop, name: db",
                "",
            ),
            ("apiVersion: apps/v1, kind: Deployment, name: web", ""),
            (
                "apiVersion: apps/v2, kind: Deployment, namespace: shop, name: web",
                "",
            ),
        ] {
            assert_eq!(
                excused_by(&format!(
                    "{target}, operations: [{{op: remove, path: /spec/paused}}, {{op: ignore}}]"
                )),
                expected,
                "{target}"
            );
        }
    }

    #[test]
    fn add_and_replace_hide_their_path() {
        let target = "apiVersion: apps/v1, kind: Deployment, namespace: shop, name: web";
        for op in ["add", "replace"] {
            let entry =
                format!("{target}, operations: [{{op: {op}, path: /spec/paused, value: a}}]");
            assert_eq!(excused_by(&entry), "paused", "{op}");
        }
    }

    #[test]
    fn the_rules_belong_to_the_release_that_the_file_names() {
        let rules = from_file(
            "helm: {releaseName: store, values: {ignore: [1]}}\nignore: {conditions: [{type: Ready}]}\n\
             targetCustomizations: [{name: edge}]\n\
             diff: {comparePatches: [{apiVersion: apps/v1, kind: Deployment, jsonPointers: [/spec/paused]}]}",
        );
        assert_eq!(
            [Some("store"), Some("other"), None].map(|release| excused_in(
                release,
                &rules,
                &deployment()
            )),
            ["paused", "", "paused"]
        );
    }

    #[test]
    fn a_target_may_name_the_release_otherwise() {
        let rules = from_file(
            "helm: {releaseName: store}\n\
             targetCustomizations: [{helm: {releaseName: edge}}, {helm: null, diff: {}}, null]\n\
             diff: {comparePatches: [{apiVersion: apps/v1, kind: Deployment, jsonPointers: [/spec/paused]}]}",
        );
        let excused =
            ["store", "edge", "other"].map(|name| excused_in(Some(name), &rules, &deployment()));
        assert_eq!(excused, ["paused", "paused", ""]);
    }

    #[test]
    fn null_is_the_same_as_left_out() {
        let nulls = "name: null, namespace: ~, operations: null";
        assert_eq!(
            excused_by(&format!(
                "apiVersion: apps/v1, kind: Deployment, {nulls}, jsonPointers: [/spec/paused]"
            )),
            "paused"
        );
        assert_eq!(
            excused_by("apiVersion: null, kind: null, jsonPointers: null"),
            ""
        );
    }

    #[test]
    fn a_file_is_also_known_by_its_name() {
        assert_eq!(
            Rules::default().add_file("apps/web/fleet.yaml", "namespace: shop"),
            Ok(())
        );
        assert!(error("namespace: shop").contains("unknown field `namespace`"));
    }

    #[test]
    fn what_cannot_be_honoured_is_an_error_with_its_line() {
        for (rest, expected) in [
            (
                "  - operations: [{op: move, path: /a}]",
                "line 4: diff.comparePatches[1].operations[0].op: the operation `move` cannot",
            ),
            (
                "  - operations: [{op: remove}]",
                "line 4: diff.comparePatches[1]: each operation but `ignore` needs a `path`",
            ),
            (
                "  - {name: '(', operations: [{op: ignore}]}",
                "line 4: diff.comparePatches[1]: bad regular expression `(`",
            ),
            (
                "  - jsonPointers: [spec.replicas]",
                "line 4: diff.comparePatches[1].jsonPointers[0]: bad path `spec.replicas`",
            ),
            (
                "  - jqPathExpressions: [.spec]",
                "line 4: diff.comparePatches[1]: unknown field `jqPathExpressions`",
            ),
            (
                "targetCustomizations:\n- diff: {comparePatches: [{kind: Job}]}",
                "line 5: targetCustomizations[0]: its `diff` cannot be honoured",
            ),
        ] {
            let found = error(&format!("diff:\n  comparePatches:\n  - kind: Job\n{rest}"));
            assert!(found.starts_with(expected), "{rest}: {found}");
        }
    }
}

mod flux {
    use super::*;

    fn helm_release(name: &str, spec: &str, ignore: &str) -> String {
        format!(
            "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: {name}}}\n\
             spec:\n  {spec}\n  driftDetection:\n    mode: disabled\n    ignore: [{ignore}]\n"
        )
    }

    fn excused_by(ignore: &str) -> String {
        excused(
            &from_file(&helm_release("store", "interval: 5m", ignore)),
            &deployment(),
        )
    }

    #[test]
    fn targets_are_anchored_expressions_and_selectors() {
        for target in [
            "",
            "kind: '', name: null",
            r"group: apps, version: 'v\d', kind: Job|Deployment, namespace: 'sh.*', name: web",
            "labelSelector: 'tier in (front,back),!canary', annotationSelector: owner=ops",
        ] {
            assert_eq!(
                excused_by(&format!("{{paths: [/spec/paused], target: {{{target}}}}}")),
                "paused",
                "{target}"
            );
        }
        for target in [
            "kind: Deploy",
            "kind: deployment",
            "name: we|db",
            "version: v2",
            "labelSelector: owner",
            "annotationSelector: tier",
        ] {
            assert_eq!(
                excused_by(&format!("{{paths: [/spec/paused], target: {{{target}}}}}")),
                "",
                "{target}"
            );
        }
    }

    #[test]
    fn paths_are_plain_pointers_that_add_up() {
        for (ignore, expected) in [
            ("{paths: ['']}", ALL),
            ("{paths: []}", ""),
            ("{paths: ['/spec/*', /]}", ""),
            (
                "{paths: [/spec/paused]}, {paths: [/spec/replicas]}",
                "replicas paused",
            ),
        ] {
            assert_eq!(excused_by(ignore), expected, "{ignore}");
        }
    }

    #[test]
    fn the_rules_belong_to_the_release_that_flux_would_make() {
        let long = "x".repeat(50);
        for (name, spec, release, expected) in [
            ("web", "releaseName: store", "store", ALL),
            ("web", "releaseName: store", "web", ""),
            ("web", "targetNamespace: shop", "shop-web", ALL),
            ("web", "targetNamespace: shop", "store", ""),
            (
                &long,
                "targetNamespace: shop",
                "shop-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-0b1e5e615717",
                ALL,
            ),
        ] {
            let rules = from_file(&helm_release(name, spec, "{paths: ['']}"));
            assert_eq!(
                excused_in(Some(release), &rules, &deployment()),
                expected,
                "{release}"
            );
        }
    }

    #[test]
    fn the_rules_keep_to_the_namespaces_of_their_release() {
        for (spec, name, namespace, storage_namespace, expected) in [
            ("interval: 5m", "web", "dev", "dev", ALL),
            ("interval: 5m", "web", "prod", "prod", ""),
            ("storageNamespace: records", "web", "dev", "records", ALL),
            ("storageNamespace: records", "web", "dev", "dev", ""),
            ("targetNamespace: shop", "shop-web", "shop", "dev", ALL),
            ("targetNamespace: shop", "shop-web", "shop", "prod", ""),
            ("targetNamespace: shop", "web", "shop", "dev", ""),
            ("releaseName: ''", "web", "dev", "dev", ALL),
        ] {
            let rules = from_file(&helm_release("web, namespace: dev", spec, "{paths: ['']}"));
            let release = ReleaseId {
                name: name.into(),
                namespace: namespace.into(),
                storage_namespace: storage_namespace.into(),
            };
            assert_eq!(
                excused_for(Some(&release), &rules, &deployment()),
                expected,
                "{spec} {release:?}"
            );
        }
    }

    #[test]
    fn it_may_stand_among_other_objects_or_in_a_list() {
        let release = helm_release("store", "interval: 5m", "{paths: [/spec/paused]}");
        let mut listed =
            "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Namespace}\n-\n"
                .to_owned();
        release
            .lines()
            .for_each(|line| writeln!(listed, "  {line}").unwrap());
        for text in [
            format!("apiVersion: v1\nkind: Namespace\n---\n{release}"),
            listed,
        ] {
            assert_eq!(
                excused(&from_file(&text), &deployment()),
                "paused",
                "{text}"
            );
        }
    }

    #[test]
    fn errors_give_the_line_and_the_cause() {
        for (ignore, expected) in [
            ("{target: {kind: Job}}", "missing field `paths`"),
            ("{paths: [spec]}", "bad path `spec`"),
            (
                "{paths: [/a], target: {kinds: Job}}",
                "unknown field `kinds`",
            ),
            (
                "{paths: [/a], target: {name: 'a)(b'}}",
                "bad regular expression `a)(b`",
            ),
            (
                "{paths: [/a], target: {name: '(a{500}){500}'}}",
                "size limit",
            ),
            (
                "{paths: [/a], target: {labelSelector: 'a in b'}}",
                "bad selector at `a in b`",
            ),
        ] {
            let found = error(&helm_release("web", "interval: 5m", ignore));
            assert!(
                found.starts_with("line 8: spec.driftDetection.ignore[0]")
                    && found.contains(expected),
                "{ignore}: {found}"
            );
        }
    }
}
