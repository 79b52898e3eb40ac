//! Path patterns in rules: a path as reports print it, or a JSON pointer, with `*` as a wildcard.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use super::path::{Item, Path, Step};
use super::schema::{Shape, Type};
use super::{items, plain_text, wildcard};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pattern {
    parts: Vec<Part>,
    /// As it was written.
    text: String,
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(text: &str) -> Result<Self, PatternError> {
        Self::parse(text)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Part {
    Any,
    Field(String),
    /// The keys of a map that match this [`wildcard`] pattern.
    Fields(String),
    Index(usize),
    Key {
        fields: Vec<KeyField>,
        occurrence: Option<usize>,
    },
    /// A token of a JSON pointer, which may be a map key or a list index.
    Token(String),
}

/// How far a pattern and a path have been followed together.
pub struct Position<'a> {
    rest: &'a [Part],
    /// The number of the path's steps that lead here.
    pub depth: usize,
    declared: &'a Value,
    live: &'a Value,
}

/// One `name=value` that selects list items.
#[derive(Clone, Debug, PartialEq, Eq)]
struct KeyField {
    name: String,
    value: String,
    /// In quotes, `*` is no wildcard.
    is_quoted: bool,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("bad path `{text}`: expected {expected} at character {position}")]
pub struct PatternError {
    text: String,
    expected: &'static str,
    position: usize,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, PatternError> {
        let text = text.trim();
        if text.starts_with('/') {
            return Self::pointer(text, true);
        }
        let mut reader = Reader {
            text,
            rest: text.strip_prefix('.').unwrap_or(text),
        };
        let mut parts = Vec::new();
        while parts.is_empty() || !reader.rest.is_empty() {
            parts.push(if reader.skip("[") {
                reader.bracket()?
            } else if parts.is_empty() || reader.skip(".") {
                reader.name()?
            } else {
                return Err(reader.expected("`.` or `[`"));
            });
        }
        Ok(Self {
            parts,
            text: text.to_owned(),
        })
    }

    /// Parses comma-separated paths. A comma inside brackets does not separate.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, PatternError> {
        let mut patterns = Vec::new();
        let (mut start, mut bracketed, mut quoted, mut escaped) = (0, false, false, false);
        for (at, c) in text.char_indices() {
            match c {
                _ if escaped => escaped = false,
                '\\' if quoted => escaped = true,
                '"' if bracketed => quoted = !quoted,
                '[' | ']' if !quoted => bracketed = c == '[',
                ',' if !bracketed => {
                    patterns.push(Self::parse(&text[start..at])?);
                    start = at + 1;
                }
                _ => {}
            }
        }
        if patterns.is_empty() || !text[start..].trim().is_empty() {
            patterns.push(Self::parse(&text[start..])?);
        }
        Ok(patterns)
    }

    /// Parses a JSON pointer (RFC 6901). Flux and Fleet take `*` literally, so their pointers are
    /// parsed without `wildcards`.
    pub fn pointer(text: &str, wildcards: bool) -> Result<Self, PatternError> {
        let Some(tokens) = text.strip_prefix('/') else {
            return Err(Reader { text, rest: text }.expected("`/`"));
        };
        if let Some((at, _)) = text
            .match_indices('~')
            .find(|(at, _)| !text[at + 1..].starts_with(['0', '1']))
        {
            return Err(Reader {
                text,
                rest: &text[at..],
            }
            .expected("`~0` or `~1`"));
        }
        let part = |token: &str| match token {
            "*" if wildcards => Part::Any,
            _ => Part::Token(token.replace("~1", "/").replace("~0", "~")),
        };
        Ok(Self {
            parts: tokens.split('/').map(part).collect(),
            text: text.to_owned(),
        })
    }

    /// Goes down the pattern and the `steps` together, as far as both go. `None` if they disagree.
    /// The `declared` and `live` objects let `[name=x]` select an item by its content, even in a
    /// list without keys.
    pub fn follow<'a>(
        &'a self,
        steps: &[Step],
        declared: &'a Value,
        live: &'a Value,
    ) -> Option<Position<'a>> {
        let mut at = Position {
            rest: &self.parts,
            depth: 0,
            declared,
            live,
        };
        for step in steps {
            let Some((part, rest)) = at.rest.split_first() else {
                break;
            };
            let is_string_data = at.depth == 0
                && declared["kind"] == "Secret"
                && step.field() == Some("data")
                && part.selects_field("stringData");
            (at.declared, at.live) = (step.in_declared(at.declared), step.in_live(at.live));
            at.rest = match step {
                _ if is_string_data => rest,
                Step::Field(key) => after_key(at.rest, key)?,
                Step::Item(item) if part.selects_item(item, [at.declared, at.live]) => rest,
                Step::Item(_) => return None,
            };
            at.depth += 1;
        }
        Some(at)
    }

    /// If `path` is at or below this pattern: how many of its steps the pattern takes.
    pub fn depth_in(&self, path: &Path, declared: &Value, live: &Value) -> Option<usize> {
        let at = self.follow(&path.0, declared, live)?;
        at.is_at_end().then_some(at.depth)
    }

    #[cfg(any(test, feature = "fuzzing"))]
    pub fn covers(&self, path: &Path, declared: &Value, live: &Value) -> bool {
        self.depth_in(path, declared, live).is_some()
    }

    /// Whether `other` is at or below this pattern.
    pub fn contains(&self, other: &Self) -> bool {
        let mut ours = self.parts.as_slice();
        for theirs in &other.parts {
            let rest = match (ours, theirs) {
                ([], _) => break,
                (_, Part::Field(key)) => after_key(ours, key),
                ([part, rest @ ..], _) if *part == Part::Any || part == theirs => Some(rest),
                _ => None,
            };
            let Some(rest) = rest else { return false };
            ours = rest;
        }
        ours.is_empty()
    }

    /// The same pattern with `*` in place of each index.
    pub fn at_any_index(&self) -> Self {
        let mut loose = self.clone();
        for part in &mut loose.parts {
            if matches!(part, Part::Index(_)) {
                *part = Part::Any;
            }
        }
        loose
    }

    /// A [`last_word`] that one of the keys has on every path that the pattern covers.
    pub fn required_word(&self) -> Option<&str> {
        match self.parts.last()? {
            Part::Field(name) if name != "stringData" => Some(last_word(name)),
            _ => None,
        }
    }

    /// Whether an object of this type has a place for what the pattern selects.
    pub fn can_match(&self, root: Type<'_>) -> bool {
        // The types leave these out, since they are never compared.
        let is_untyped = ["apiVersion", "kind", "status"]
            .iter()
            .any(|key| self.parts[0].selects_field(key));
        is_untyped || has_place(root, &self.parts)
    }

    /// The number of its steps.
    pub fn depth(&self) -> usize {
        self.parts.len()
    }

    /// Whether its last step names a key or an item, and is not `*`.
    pub fn ends_in_name(&self) -> bool {
        self.parts.last() != Some(&Part::Any)
    }

    /// The values that it selects in one object.
    pub fn values_in<'a>(&self, object: &'a Value) -> Vec<&'a Value> {
        values_in(&self.parts, object)
    }

    /// An object with `leaf` at a place that the pattern selects, and no more than that takes.
    /// `*` becomes a list, and an item is left out for a `leaf` of `None`.
    #[cfg(test)]
    pub fn example(&self, leaf: Option<Value>) -> Value {
        let wrap = |inner: Option<Value>, part: &Part| {
            Some(match part {
                Part::Field(name) | Part::Fields(name) | Part::Token(name) => {
                    let member = inner.map(|inner| (name.replace('*', "x"), inner));
                    Value::Object(member.into_iter().collect())
                }
                Part::Any | Part::Index(_) => inner.into_iter().collect(),
                Part::Key { fields, .. } => {
                    let with_key = |mut item: Value| {
                        for field in fields {
                            super::as_map(&mut item)
                                .insert(field.name.clone(), field.value.clone().into());
                        }
                        item
                    };
                    inner.into_iter().map(with_key).collect()
                }
            })
        };
        self.parts.iter().rev().fold(leaf, wrap).unwrap_or_default()
    }
}

impl<'a> Position<'a> {
    /// Whether the whole pattern was followed.
    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    /// What the pattern selects from here on, in the declared object.
    pub fn declared_values(&self) -> Vec<&'a Value> {
        values_in(self.rest, self.declared)
    }

    /// What the pattern selects from here on, in the live object.
    pub fn live_values(&self) -> Vec<&'a Value> {
        values_in(self.rest, self.live)
    }
}

/// What follows the last dot of a key, or all of it.
pub fn last_word(key: &str) -> &str {
    key.rsplit_once('.').map_or(key, |(_, word)| word)
}

/// The `parts` that are left once the first ones have selected `key`. A key with dots may be spelled
/// out as several parts, as in `data.app.conf`.
fn after_key<'p>(parts: &'p [Part], key: &str) -> Option<&'p [Part]> {
    let (first, rest) = parts.split_first()?;
    let may_be_spelled_out = key.contains('.') && !matches!(parts, [Part::Any, Part::Any, ..]);
    if may_be_spelled_out && let Some(rest) = after_words(parts, key) {
        return Some(rest);
    }
    first.selects_field(key).then_some(rest)
}

fn after_words<'p>(mut parts: &'p [Part], key: &str) -> Option<&'p [Part]> {
    for word in key.split('.') {
        parts = match parts {
            [Part::Any] => return Some(&[]),
            [Part::Any, rest @ ..] => rest,
            [Part::Field(name), rest @ ..] if name == word => rest,
            _ => return None,
        };
    }
    Some(parts)
}

fn values_in<'a>(parts: &[Part], value: &'a Value) -> Vec<&'a Value> {
    let Some((part, rest)) = parts.split_first() else {
        return vec![value];
    };
    let mut found = Vec::new();
    for (key, member) in value.as_object().into_iter().flatten() {
        if let Some(rest) = after_key(parts, key) {
            found.extend(values_in(rest, member));
        }
    }
    for (index, value) in items(value).iter().enumerate() {
        let item = Item {
            live: Some(index),
            ..Item::default()
        };
        if part.selects_item(&item, [value, value]) {
            found.extend(values_in(rest, value));
        }
    }
    found
}

fn has_place(of: Type<'_>, parts: &[Part]) -> bool {
    let Some((part, rest)) = parts.split_first() else {
        return true;
    };
    let is_under_some_key = |shape| {
        let is_one_key = |part: &Part| matches!(part, Part::Field(_) | Part::Any);
        !matches!(part, Part::Index(_) | Part::Key { .. })
            && (parts.iter().all(is_one_key) || has_place(of.with(shape), rest))
    };
    match (of.shape, part) {
        (Shape::Any | Shape::Unknown, _) | (Shape::Struct(_), Part::Any | Part::Fields(_)) => true,
        (Shape::Map(shape), _) => is_under_some_key(shape),
        (Shape::Struct(_), _) => of.as_struct().is_some_and(|found| {
            let is_in_field = found.fields.iter().any(|(name, field)| {
                after_key(parts, name).is_some_and(|rest| has_place(of.with(&field.shape), rest))
            });
            // A built-in type lists all its fields.
            is_in_field
                || (found.name.is_none() && found.rest.as_ref().is_some_and(is_under_some_key))
        }),
        (Shape::List { .. }, Part::Any | Part::Index(_)) => has_place(of.item(), rest),
        (Shape::List { .. }, Part::Token(token)) => {
            token.parse::<usize>().is_ok() && has_place(of.item(), rest)
        }
        (Shape::List { .. }, Part::Key { fields, .. }) => {
            let is_field = |key: &KeyField| has_place(of.item(), &[Part::Field(key.name.clone())]);
            fields.iter().all(is_field) && has_place(of.item(), rest)
        }
        _ => false,
    }
}

impl Part {
    fn selects_field(&self, field: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Field(name) | Self::Token(name) => name == field,
            Self::Fields(pattern) => wildcard::matches(pattern, field),
            Self::Index(_) | Self::Key { .. } => false,
        }
    }

    fn selects_item(&self, item: &Item, sides: [&Value; 2]) -> bool {
        match self {
            Self::Any => true,
            Self::Field(_) | Self::Fields(_) => false,
            Self::Index(index) => *index == item.index(),
            Self::Token(token) => token
                .parse()
                .is_ok_and(|index| [item.declared, item.live].contains(&Some(index))),
            Self::Key { fields, occurrence } => {
                occurrence.is_none_or(|nth| nth == item.occurrence.unwrap_or(1))
                    && fields.iter().all(|field| field.selects(item, sides))
            }
        }
    }
}

impl KeyField {
    fn selects(&self, item: &Item, sides: [&Value; 2]) -> bool {
        let is_match = |found: &str| {
            found == self.value || (!self.is_quoted && wildcard::matches(&self.value, found))
        };
        let mut key = item.key.iter();
        key.any(|(name, value)| *name == self.name && is_match(value))
            || sides
                .iter()
                .filter_map(|side| side.get(&self.name))
                .any(|found| is_match(&plain_text(found)))
    }
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn expected(&self, expected: &'static str) -> PatternError {
        let position = self.text[..self.text.len() - self.rest.len()]
            .chars()
            .count()
            + 1;
        PatternError {
            text: self.text.chars().take(200).collect(),
            expected,
            position,
        }
    }

    fn skip(&mut self, token: &str) -> bool {
        self.rest
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn until(&mut self, ends: &str) -> &'a str {
        let end = self
            .rest
            .find(|c: char| ends.contains(c))
            .unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(end);
        taken
    }

    fn name(&mut self) -> Result<Part, PatternError> {
        if self.rest.starts_with('*')
            && self.rest[1..]
                .chars()
                .next()
                .is_none_or(|c| c == '.' || c == '[')
        {
            self.skip("*");
            return Ok(Part::Any);
        }
        // As in jq: `data."app.conf"`.
        if self.rest.starts_with(['"', '\'']) {
            return Ok(Part::Field(self.word()?.0));
        }
        match self.until(".[]\"',* \t\n") {
            "" => Err(self.expected("a field name")),
            // As in kubectl's JSONPath: `data.app\.conf`.
            name => Ok(Part::Field(name.trim_end_matches('\\').to_owned())),
        }
    }

    /// A bare or quoted word, and whether it was quoted.
    fn word(&mut self) -> Result<(String, bool), PatternError> {
        if self.rest.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
            let word = strings
                .next()
                .and_then(Result::ok)
                .ok_or_else(|| self.expected("a closed JSON string"))?;
            self.rest = &self.rest[strings.byte_offset()..];
            return Ok((word, true));
        }
        if self.skip("'") {
            let word = self.until("'").to_owned();
            return if self.skip("'") {
                Ok((word, true))
            } else {
                Err(self.expected("a closing `'`"))
            };
        }
        match self.until("=,[]").trim() {
            "" => Err(self.expected("an index, `*`, a quoted key or `name=value`")),
            word => Ok((word.to_owned(), false)),
        }
    }

    fn bracket(&mut self) -> Result<Part, PatternError> {
        let (word, quoted) = self.word()?;
        let part = if self.skip("=") {
            self.key(word)?
        } else if quoted {
            Part::Field(word)
        } else if word == "*" {
            Part::Any
        } else if word.contains('*') {
            Part::Fields(word)
        } else {
            // A word that is no index is a key: a shell strips the quotes from
            // `["example.com/owner"]`.
            word.parse().map_or(Part::Field(word), Part::Index)
        };
        if self.skip("]") {
            Ok(part)
        } else {
            Err(self.expected("`]`"))
        }
    }

    fn key(&mut self, mut name: String) -> Result<Part, PatternError> {
        let mut fields = Vec::new();
        loop {
            let (value, is_quoted) = self.word()?;
            if is_quoted || value != "*" {
                fields.push(KeyField {
                    name,
                    value,
                    is_quoted,
                });
            }
            if self.skip(",#") {
                let nth = self
                    .until("]")
                    .parse()
                    .map_err(|_| self.expected("a number after `#`"))?;
                return Ok(Part::Key {
                    fields,
                    occurrence: Some(nth),
                });
            }
            if !self.skip(",") {
                return Ok(Part::Key {
                    fields,
                    occurrence: None,
                });
            }
            name = self.word()?.0;
            if !self.skip("=") {
                return Err(self.expected("`=`"));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::object::schema::builtin;

    fn covers(pattern: &str) -> bool {
        let item = Item {
            key: vec![("name".into(), "web".into())],
            occurrence: None,
            declared: Some(0),
            live: Some(1),
        };
        let path = Path(vec![
            Step::Field("pods".into()),
            Step::Item(item),
            Step::Field("a.b/c".into()),
        ]);
        let declared = json!({"pods": [{"name": "web", "tier": 1}]});
        Pattern::parse(pattern)
            .unwrap()
            .covers(&path, &declared, &Value::Null)
    }

    #[test]
    fn every_spelling_covers_its_field() {
        for pattern in [
            "pods",
            ".pods[*]",
            "pods[0]",
            "pods.*.*",
            "pods[tier=1]",
            "pods[name=*]",
            r#"pods[name="web",#1]["a.b/c"]"#,
            "pods[name=web]['a.b/c']",
            "pods[name=web][a.b/c]",
            "/pods/1/a.b~1c",
            "/pods/*",
            "pods[name=w*][a.*]",
            "pods[0].a.b/c",
            r"pods[0].a\.b/c",
            r#"pods[0]."a.b/c""#,
            "pods[0].a.*",
            "pods[0].*.b/c",
        ] {
            assert!(covers(pattern), "{pattern}");
        }
    }

    #[test]
    fn neighbours_are_not_covered() {
        for pattern in [
            "pod",
            "pods[1]",
            "pods[name=db]",
            "pods[name=web,#2]",
            "pods[*].a",
            "pods[*].a.b",
            "pods[*].a.b/c.d",
            "pods.*.*.deeper",
            "/pods/2",
            "pods[name=d*]",
            r#"pods[name="w*"]"#,
            r#"pods[*]["a.*"]"#,
        ] {
            assert!(!covers(pattern), "{pattern}");
        }
    }

    #[test]
    fn a_path_can_match_only_where_the_type_has_a_place_for_it() {
        let can_match = |text: &str| {
            let pattern = Pattern::parse(&text.replace("POD", "spec.template.spec")).unwrap();
            pattern.can_match(builtin::type_of("apps/v1", "Deployment"))
        };
        for text in [
            "spec.replicas",
            "status.replicas",
            "*.replicas",
            "metadata.labels.app.kubernetes.io/name",
            "metadata.annotations[example.com/*]",
            "POD.containers[name=web].resources.limits.nvidia.com/gpu",
            "/spec/template/spec/containers/0/args/*",
        ] {
            assert!(can_match(text), "{text}");
        }
        for text in [
            "spec.replica",
            "spec.replicas.deeper",
            "spec.containers",
            "metadata.labels[0]",
            "POD.containers.image",
            "POD.containers.0.image",
            "POD.containers[nme=web]",
            "/spec/template/spec/containers/web",
        ] {
            assert!(!can_match(text), "{text}");
        }
        let custom = builtin::type_of("example.com/v1", "Widget");
        assert!(Pattern::parse("spec.any[0]").unwrap().can_match(custom));
    }

    #[test]
    fn errors_name_the_place() {
        assert_eq!(
            Pattern::parse("a[b=c").unwrap_err().to_string(),
            "bad path `a[b=c`: expected `]` at character 6"
        );
        for text in ["", "a..b", "a[]", "a]", "a b", "a.b*", "/a~2", r#"a["b]"#] {
            assert!(Pattern::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_list_splits_outside_brackets_only() {
        let found = Pattern::parse_list(r#"ports[port=80,protocol=TCP], data["a],b"],"#).unwrap();
        let expected = ["ports[port=80,protocol=TCP]", r#"data["a],b"]"#]
            .map(|text| Pattern::parse(text).unwrap());
        assert_eq!(found, expected);
    }
}
