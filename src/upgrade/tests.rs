use serde_json::{Value, json};

use crate::testing::{Fixture, declared, edited, object};

mod sameness {
    use super::super::same::compare::{
        ChartMatch, Conclusion, Differing, RenderingFacts, conclude,
    };
    use crate::model::Cause;

    const ALL_SAME: RenderingFacts = RenderingFacts {
        same_values: true,
        same_metadata: true,
        same_apply_method: true,
        differing: None,
    };

    fn rendered_otherwise(chart: ChartMatch, may_read_cluster: bool) -> RenderingFacts {
        RenderingFacts {
            differing: Some(Differing {
                chart,
                may_read_cluster,
                may_show_drift: false,
            }),
            ..ALL_SAME
        }
    }

    #[test]
    fn an_equal_rendering_is_the_same_only_with_equal_inputs() {
        assert_eq!(conclude(ALL_SAME), Conclusion::Same);
        let all_differ = RenderingFacts {
            same_values: false,
            same_metadata: false,
            same_apply_method: false,
            differing: None,
        };
        assert_eq!(
            conclude(all_differ),
            Conclusion::Differs(vec![Cause::Chart, Cause::Values, Cause::ApplyMethod])
        );
    }

    #[test]
    fn a_digest_excuses_another_rendering_only_if_the_chart_cannot_read_the_cluster() {
        let other_chart = || Conclusion::Differs(vec![Cause::Chart]);
        for (chart, may_read_cluster, expected) in [
            (ChartMatch::SameDigest, false, Conclusion::Same),
            (ChartMatch::SameDigest, true, Conclusion::SameIfExplained),
            (ChartMatch::SameFiles, false, Conclusion::SameIfExplained),
            (ChartMatch::Unknown, false, other_chart()),
            (ChartMatch::Different, false, other_chart()),
        ] {
            let evidence = rendered_otherwise(chart, may_read_cluster);
            assert_eq!(conclude(evidence), expected, "{evidence:?}");
        }
    }
}

mod rendering {
    use super::super::same::rendering::{Differences, Rendering, fingerprint};
    use super::*;
    use crate::helm::Record;

    fn differences(old: &Value, new: &Value) -> Differences {
        let [old, new] = [old, new].map(|object| {
            let record = json!({"name": "web", "manifest": object.to_string()});
            Rendering::of(&Record::from_json(record.to_string().as_bytes()).unwrap())
        });
        old.differences_to(&new)
    }

    fn places(old: &Value, new: &Value) -> Vec<String> {
        differences(old, new).into_keys().collect()
    }

    fn file(text: &str) -> Value {
        let mut config_map = object("v1/ConfigMap", "data: {}");
        config_map["data"]["file"] = text.into();
        config_map
    }

    #[test]
    fn each_line_of_a_text_is_a_place_of_its_own() {
        assert_eq!(
            places(&file("a\nb\nc"), &file("a\nx\nc\nd")),
            [
                r##"ConfigMap 0/"data"/"file"#2"##,
                r##"ConfigMap 0/"data"/"file"#4"##
            ]
        );
    }

    #[test]
    fn a_pem_block_is_one_place_however_long() {
        let pem = |body| file(&format!("-----BEGIN X-----\n{body}\n-----END X-----\nend"));
        assert_eq!(
            places(&pem("a\nb"), &pem("a\nc\nd")),
            [r#"ConfigMap 0/"data"/"file""#]
        );
    }

    #[test]
    fn a_secret_is_compared_by_its_decoded_lines() {
        // "a\nb" and "a\nc".
        let [old, new] =
            ["YQpi", "YQpj"].map(|data| object("v1/Secret", &format!("data: {{f: {data}}}")));
        assert_eq!(places(&old, &new), [r##"Secret 0/"data"/"f"#2"##]);
    }

    #[test]
    fn a_random_name_is_one_place_and_no_other_object() {
        let renamed = edited(&file("a"), "/metadata/name: web-x7");
        assert_eq!(
            places(&file("a"), &renamed),
            [r#"ConfigMap 0/"metadata"/"name""#]
        );
    }

    #[test]
    fn the_fingerprint_depends_on_what_is_rendered_next() {
        let of = |text| fingerprint(&differences(&file("a"), &file(text)));
        assert_eq!(of("b"), of("b"));
        assert_ne!(of("b"), of("c"));
        assert_ne!(of("b"), of("a"));
    }
}

mod lookups {
    use super::super::lookups::{drift_seen, what_is_gone};
    use super::*;
    use crate::repair::DriftSelection;

    fn secret(password: &str) -> Value {
        object("v1/Secret", &format!("data: {{password: {password}}}"))
    }

    /// For a password that was edited from `YQ==` to `Yg==`: whether it is repaired before the
    /// rendering, and if so, whether the rendering shows the edit.
    fn exposure(with_lookups: &str, without_lookups: &str) -> Option<bool> {
        let object = Fixture::installed(&secret("YQ=="))
            .edit("kubectl", "/data/password: Yg==")
            .result();
        let [with, without] = [with_lookups, without_lookups].map(|text| declared(&secret(text)));
        drift_seen(&object, Some(&with), Some(&without)).map(|looked_up| looked_up.is_in_rendering)
    }

    #[test]
    fn an_edit_that_the_chart_looks_up_is_repaired_first() {
        assert_eq!(exposure("Yg==", "cmFuZG9t"), Some(true));
    }

    #[test]
    fn an_edit_that_another_object_may_copy_is_repaired_first() {
        assert_eq!(exposure("YQ==", "YQ=="), Some(false));
    }

    #[test]
    fn a_field_that_the_new_values_set_goes_straight_to_its_new_value() {
        assert_eq!(exposure("Yw==", "Yw=="), None);
        assert_eq!(exposure("Yg==", "Yg=="), None);
    }

    #[test]
    fn only_what_was_removed_is_put_back_for_a_template_that_fails() {
        let gone = |edit| {
            let fixture = Fixture::installed(&object("v1/Secret", "data: {a: YQ==, b: YQ==}"));
            what_is_gone(&fixture.edit("kubectl", edit).result())
        };
        assert_eq!(gone("/data/a: Yg=="), None);
        let selection = gone("{/data/a: Yg==, /data/b: null}");
        assert!(matches!(selection, Some(DriftSelection::Only(keys)) if keys.len() == 1));
    }
}
