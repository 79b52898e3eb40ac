//! Searches a chart for the words by which a template could read the cluster.
//!
//! What it finds only ever causes more renderings, or an earlier repair. Whether a chart is the
//! same is decided from renderings.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use memchr::memmem;
use regex::bytes::Regex;
use serde_json::Value;

/// Besides `lookup`. A chart of `apiVersion: v1` can read its lock file, which the digest omits.
const OTHER_INPUTS: &[&str] = &["Capabilities", "getHostByName", "requirements.lock"];

/// A function that gives another result each time.
/// <https://github.com/Masterminds/sprig/blob/v3.3.0/functions.go>
static RANDOM_CALL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?-u)\b(?:(?:rand|gen)[A-Z]|(?:uuidv4|now|shuffle|htpasswd|bcrypt|encryptAES)\b)")
        .ok()
});

/// A call of `lookup`, with the kind if both that and the `apiVersion` are literals.
static LOOKUP_CALL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r#"(?-u)\blookup\s*(?:["`][^"`]*["`]\s*["`](\w+)["`]|["`$.(])"#).ok()
});

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each is a finding of its own"
)]
pub struct TemplateScan {
    /// Some text names `lookup`, `.Capabilities` or the like.
    pub names_cluster: bool,
    /// A template names `tpl`, which can run text that no search would find.
    pub names_tpl: bool,
    /// Some text names `randAlphaNum`, `now` or the like.
    pub names_random_function: bool,
    looked_up_kinds: BTreeSet<String>,
    looks_up_any_kind: bool,
}

impl TemplateScan {
    /// For a chart whose files cannot be had.
    pub fn of_unknown_chart() -> Self {
        Self {
            names_cluster: true,
            names_random_function: true,
            looks_up_any_kind: true,
            ..Self::default()
        }
    }

    pub fn may_read_cluster(&self) -> bool {
        self.names_cluster || self.names_tpl
    }

    pub fn may_look_up(&self, kind: &str) -> bool {
        self.looks_up_any_kind || self.looked_up_kinds.contains(kind)
    }

    /// The content need not be UTF-8, since Go's templates take any bytes.
    pub fn add_template(&mut self, content: &[u8]) {
        let is_part_of_name = |at: usize| {
            content
                .get(at)
                .is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'.')
        };
        self.names_tpl |=
            memmem::find_iter(content, "tpl").any(|at| at == 0 || !is_part_of_name(at - 1));
        self.add_text(content);
    }

    /// Values count too, since `tpl` renders them.
    pub fn add_values(&mut self, values: &Value) {
        match values {
            Value::String(text) => self.add_text(text.as_bytes()),
            Value::Array(items) => items.iter().for_each(|item| self.add_values(item)),
            Value::Object(map) => map.values().for_each(|member| self.add_values(member)),
            _ => {}
        }
    }

    /// For what becomes a template only through `tpl`.
    pub fn add_text(&mut self, content: &[u8]) {
        let has = |word: &str| memmem::find(content, word.as_bytes()).is_some();
        if !has("{{") {
            return;
        }
        self.names_cluster |= OTHER_INPUTS.iter().any(|word| has(word));
        self.names_random_function =
            self.names_random_function || RANDOM_CALL.iter().any(|call| call.is_match(content));
        if !has("lookup") {
            return;
        }
        self.names_cluster = true;
        for call in LOOKUP_CALL
            .iter()
            .flat_map(|pattern| pattern.captures_iter(content))
        {
            let whole = call.get_match();
            // As in the name of Bitnami's helper "common.secrets.lookup", or at a sentence's end.
            let is_other_word = content[..whole.start()].ends_with(b".")
                || whole.len() == "lookup.".len() && !whole.as_bytes().ends_with(b"(");
            match call.get(1) {
                Some(kind) => drop(
                    self.looked_up_kinds
                        .insert(String::from_utf8_lossy(kind.as_bytes()).into_owned()),
                ),
                None => self.looks_up_any_kind |= !is_other_word,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scan(template: &[u8]) -> TemplateScan {
        let mut scan = TemplateScan::default();
        scan.add_template(template);
        scan
    }

    #[test]
    fn a_chart_may_read_the_cluster_by_name_or_through_tpl() {
        for (template, expected) in [
            (
                &b"# for now, see _helpers.tpl\n{{ now | date }}{{ .Release.Revision }}"[..],
                false,
            ),
            (b"# no lookup here", false),
            (b"{{ .Capabilities.KubeVersion }}", true),
            (
                b"{{/* f\xfcr alle */}}{{ lookup \"v1\" \"Secret\" \"\" \"\" }}",
                true,
            ),
            (b"{{ tpl (b64dec .Values.text) . }}", true),
        ] {
            assert_eq!(
                scan(template).may_read_cluster(),
                expected,
                "{}",
                template.escape_ascii()
            );
        }
    }

    #[test]
    fn the_kinds_that_are_looked_up_are_known_where_they_are_literals() {
        for (template, expected) in [
            (
                r#"{{ (lookup "v1" "Secret" $namespace "a").data }}"#,
                [true, false],
            ),
            ("{{ lookup\n  `batch/v1`\n  `Job` `` `` }}", [false, true]),
            (
                r#"{{ include "common.secrets.lookup" . }}{{/* uses the lookup function, or lookup. */}}"#,
                [false, false],
            ),
            (r#"{{ lookup "v1" .Values.kind "" "" }}"#, [true, true]),
            (
                r#"{{ lookup (include "version" .) "Ingress" "" "" }}"#,
                [true, true],
            ),
        ] {
            let scan = scan(template.as_bytes());
            assert_eq!(
                ["Secret", "Job"].map(|kind| scan.may_look_up(kind)),
                expected,
                "{template}"
            );
        }
    }

    #[test]
    fn values_are_searched_too() {
        let mut scan = TemplateScan::default();
        scan.add_values(&json!({"a": [{"b": r#"{{ lookup "v1" "Secret" "" "" }}"#}]}));
        assert!(scan.names_cluster && scan.may_look_up("Secret"));
    }
}
