//! Adds rules to the text of a rules file, and leaves its comments and its layout as they are.

use std::collections::HashMap;

use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::accepting::NewRule;
use super::block_list::{BlockList, is_ignore_key};
use super::rule_set::Rules;
use crate::manifest::{self, emit};
use crate::object::text::printable;
use crate::object::{as_map, items};

/// An `until` and its value, with the line break or the comma before it.
const UNTIL: &str =
    r#"(\n[ \t]*(?:- +)?|[,{]\s*)["']?until["']?[ \t]*:[ \t]*["']?([0-9][0-9A-Za-z:+.-]*)["']?"#;

/// What a rules file says.
#[derive(Clone, PartialEq)]
struct Content {
    ignore: Vec<Value>,
    other_keys: Vec<(String, Value)>,
}

impl Content {
    fn of(text: &str) -> Option<Self> {
        let (mut ignore, mut other_keys) = (Vec::new(), Vec::new());
        for document in manifest::parse_values(text).ok()? {
            let Value::Object(mut keys) = document else {
                return None;
            };
            ignore.extend_from_slice(keys.remove("ignore").as_ref().map_or(&[], items));
            other_keys.extend(keys);
        }
        Some(Self { ignore, other_keys })
    }

    fn sorted(mut self) -> Self {
        self.ignore.sort_by_cached_key(Value::to_string);
        self
    }
}

/// `text` with the `rules` in its list `ignore`, and all else as it was. An empty `text` becomes
/// JSON if `is_json`. The result is read back, so a layout that is not understood is an error.
pub fn add_to_text(text: &str, rules: &[NewRule], is_json: bool) -> Result<String, &'static str> {
    const REFUSAL: &str = "no rule can be added without spoiling it; it must be a rules file of helm-drift's own format";
    if is_json && text.trim().is_empty() {
        return add_to_text("{\n  \"ignore\": [\n  ]\n}\n", rules, true);
    }
    let mut content = Content::of(text).ok_or(REFUSAL)?;
    let (text, new) = renew(text, &mut content, rules);
    if new.is_empty() {
        return Ok(text);
    }
    content.ignore.extend(new.iter().map(NewRule::to_json));
    let expected = Some(content.sorted());
    let is_right = |edited: &String| {
        Content::of(edited).map(Content::sorted) == expected
            && Rules::default().add_file("", edited).is_ok()
    };
    let layouts = [in_block_list, in_flow_list, as_last_key, as_first_flow_key];
    let mut edited = layouts.into_iter().filter_map(|layout| layout(&text, &new));
    edited.find(is_right).ok_or(REFUSAL)
}

/// Gives the rules that the file has already, perhaps expired, their new ends, both in the `text`
/// and in its `content`. Returns that text, and the rules that are still to be added.
fn renew(text: &str, content: &mut Content, rules: &[NewRule]) -> (String, Vec<NewRule>) {
    let meaning = |mut rule: Value| {
        as_map(&mut rule).retain(|key, _| key != "reason" && key != "until");
        rule.to_string()
    };
    let meanings = content.ignore.iter().cloned().map(meaning);
    let positions: HashMap<_, _> = meanings.zip(0..).collect();
    let (mut renewed, mut twins, mut new) = (content.clone(), Vec::new(), Vec::new());
    for rule in rules {
        let json = rule.to_json();
        let Some(&position) = positions.get(&meaning(json.clone())) else {
            new.push(rule.clone());
            continue;
        };
        let twin = as_map(&mut renewed.ignore[position]);
        if twin.remove("until").is_some() {
            twin.extend(
                json.get("until")
                    .map(|end| ("until".to_owned(), end.clone())),
            );
            twins.push(rule.clone());
        }
    }
    if !twins.is_empty()
        && let Some(edited) = with_new_ends(text, content, &renewed)
    {
        *content = renewed;
        return (edited, new);
    }
    new.extend(twins);
    (text.to_owned(), new)
}

/// The ends stand in the text in the order of their rules. `None` if the edit does not read back.
fn with_new_ends(text: &str, old: &Content, renewed: &Content) -> Option<String> {
    let pairs = old.ignore.iter().zip(&renewed.ignore);
    let ends = pairs.filter_map(|(old, new)| Some((old["until"].as_str()?, new["until"].as_str())));
    let mut ends = ends.peekable();
    let edit = |found: &Captures<'_>| match ends.next_if(|(old, _)| *old == &found[2]) {
        Some((old, Some(new))) => found[0].replace(old, new),
        Some((_, None)) => String::new(),
        None => found[0].to_owned(),
    };
    let edited = Regex::new(UNTIL).ok()?.replace_all(text, edit);
    (Content::of(&edited).as_ref() == Some(renewed)).then(|| edited.into_owned())
}

fn in_block_list(text: &str, rules: &[NewRule]) -> Option<String> {
    let text = with_final_break(text);
    let list = BlockList::find(&text)?;
    let mut edited = text[..list.end].to_owned();
    for rule in rules {
        let keys = rule.0.iter();
        let lines = keys.flat_map(|(key, value)| emit::lines(&json!({*key: value})));
        for (index, line) in lines.enumerate() {
            let mark = if index == 0 { "- " } else { "  " };
            edited.extend([list.indent, mark, &line, "\n"]);
        }
    }
    Some(edited + &text[list.end..])
}

fn with_final_break(text: &str) -> String {
    text.lines().flat_map(|line| [line, "\n"]).collect()
}

/// The new rules go first, where no comment can be in the way.
fn in_flow_list(text: &str, rules: &[NewRule]) -> Option<String> {
    let start = text.match_indices("ignore").find_map(|(at, key)| {
        let is_comment = text[..at].rsplit('\n').next()?.contains('#');
        let after_key = text[at + key.len()..]
            .trim_start_matches(['"', '\'', ' '])
            .strip_prefix(':')?;
        let inside = after_key.trim_start().strip_prefix('[')?;
        (!is_comment).then_some(text.len() - inside.len())
    })?;
    let (before, after) = text.split_at(start);
    let separator = if after.trim_start().starts_with(']') {
        ""
    } else {
        ","
    };
    Some(format!("{before}{}{separator}{after}", flow_items(rules)))
}

fn as_last_key(text: &str, rules: &[NewRule]) -> Option<String> {
    if text.lines().any(is_ignore_key) {
        return None;
    }
    in_block_list(&(with_final_break(text) + "ignore:"), rules)
}

fn as_first_flow_key(text: &str, rules: &[NewRule]) -> Option<String> {
    let (before, after) = text.split_once('{')?;
    let separator = if after.trim_start().starts_with('}') {
        ""
    } else {
        ","
    };
    Some(format!(
        "{before}{{\n  \"ignore\": [{}\n  ]{separator}{after}",
        flow_items(rules)
    ))
}

fn flow_items(rules: &[NewRule]) -> String {
    let member =
        |(key, value): &(&str, Value)| format!("\"{key}\": {}", printable(&value.to_string()));
    let item = |rule: &NewRule| {
        format!(
            "\n    {{{}}}",
            rule.0.iter().map(member).collect::<Vec<_>>().join(", ")
        )
    };
    rules.iter().map(item).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULE: &str = "kind: Job";

    fn added(text: &str) -> Result<String, &'static str> {
        add_to_text(text, &[NewRule(vec![("kind", "Job".into())])], false)
    }

    #[test]
    fn comments_and_layout_stay_as_they_are() {
        for (before, after) in [
            ("", "ignore:\n  - RULE\n"),
            ("# Ours\n", "# Ours\nignore:\n  - RULE\n"),
            (
                "ignore:\n- name: a # why\n\n# Tools\npeople: [portal]",
                "ignore:\n- name: a # why\n- RULE\n\n# Tools\npeople: [portal]\n",
            ),
            ("ignore:   # none yet\n", "ignore:   # none yet\n  - RULE\n"),
            (
                "people:\n    - portal\n",
                "people:\n    - portal\nignore:\n  - RULE\n",
            ),
            (
                "ignore: [] # none\n",
                "ignore: [\n    {\"kind\": \"Job\"}] # none\n",
            ),
            (
                "{\"ignore\": [{\"name\": \"a\"}]}",
                "{\"ignore\": [\n    {\"kind\": \"Job\"},{\"name\": \"a\"}]}",
            ),
        ] {
            assert_eq!(added(before), Ok(after.replace("RULE", RULE)), "{before}");
        }
    }

    #[test]
    fn a_rule_that_is_there_already_only_gets_its_new_end() {
        let file =
            |end: &str| format!("ignore:\n- name: a\n  until: 2020-01-01\n- {RULE} # why\n{end}");
        let (rule, expired) = (
            NewRule(vec![("kind", "Job".into())]),
            file("  until: 2020-01-01\n"),
        );
        assert_eq!(added(&file("")), Ok(file("")));
        assert_eq!(added(&expired), Ok(file("")));
        let rule = rule.explained(None, "2999-01-01T00:00:00Z".parse().ok());
        assert_eq!(
            add_to_text(&expired, &[rule], false),
            Ok(file("  until: 2999-01-01T00:00:00Z\n"))
        );
    }

    #[test]
    fn a_rule_in_flow_style_is_renewed_too() {
        let file = |end: &str| format!("{{\"ignore\": [{{\"kind\": \"Job\"{end}}}]}}");
        assert_eq!(added(&file(", \"until\": \"2020-01-01\"")), Ok(file("")));
    }

    #[test]
    fn a_file_of_another_kind_is_refused() {
        let helm_release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}, spec: {}}";
        for text in ["replicaCount: 2\n", "- a\n", "ignore: [", helm_release] {
            assert!(added(text).is_err(), "{text}");
        }
    }
}
