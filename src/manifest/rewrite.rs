//! Changes the text of a YAML document so that it has another value, and keeps its comments, its
//! order, its quotes and every line that need not change.
//!
//! It makes one small edit at a time and parses the text again, until that reads as wanted. So
//! the parser that reads like Helm's has the last word.

use std::collections::HashSet;
use std::ops::Range;

use libyaml_safer::ScalarStyle;
use serde_json::{Map, Value, json};

use super::emit;
use super::spans::{Content, Entry, Node, outline};
use super::values::parse_values;
use crate::object::diff::diff;
use crate::object::text::printable;

/// Why a value is left alone. Each text ends a sentence that begins with the key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Uneditable {
    #[error("lies under the anchor &{0}, which other keys share")]
    SharedAnchor(String),
    #[error("comes from the alias *{0}")]
    Alias(String),
    #[error("comes from another map, through <<")]
    Merged,
    #[error("has the tag {0}")]
    Tagged(String),
    #[error("is written in a form that cannot be edited safely")]
    Form,
}

/// The text to put in place of a range.
type Splice = (Range<usize>, String);

/// What a value stands after.
#[derive(Clone, Copy)]
enum Slot {
    Root,
    /// A colon or a dash, which ends at `after`. The key or the dash stands in the column `indent`.
    Block {
        after: usize,
        indent: usize,
        is_item: bool,
    },
    Flow,
}

struct Editor<'a> {
    text: &'a str,
    shared_anchors: &'a HashSet<String>,
    /// The file's last line has no end, although the `text` has.
    lacks_newline: bool,
}

/// `text` is one document, with `\n` for line ends. `read` gives the text that is parsed in its
/// place, which must have the same length.
pub fn rewrite(
    text: &str,
    wanted: &Value,
    read: impl Fn(&str) -> String,
) -> Result<String, Uneditable> {
    let lacks_newline = !text.is_empty() && !text.ends_with('\n');
    let last_line = format!("\n{}\n", text.lines().next_back().unwrap_or_default());
    let mut text = text.to_owned() + if lacks_newline { "\n" } else { "" };
    let mut seen = HashSet::new();
    loop {
        let readable = read(&text);
        let values = parse_values(&readable).map_err(|_| Uneditable::Form)?;
        // What follows a flow map is passed over, until an edit makes JSON of that map.
        if values.len() > 1 {
            return Err(Uneditable::Form);
        }
        let value = values.into_iter().next().unwrap_or_default();
        if value == *wanted {
            break;
        }
        if !seen.insert(value.to_string()) {
            return Err(Uneditable::Form);
        }
        let (range, replacement) = match outline(&readable) {
            Some(outline) if !outline.root.span.is_empty() => {
                let editor = Editor {
                    text: &text,
                    shared_anchors: &outline.shared_anchors,
                    lacks_newline,
                };
                editor.edit(&outline.root, Slot::Root, &value, wanted)?
            }
            _ if value.is_null() => (text.len()..text.len(), indented(&emit::as_typed(wanted), 0)),
            _ => return Err(Uneditable::Form),
        };
        text.replace_range(range, &replacement);
    }
    // A new block of text at the very end needs its newline.
    if lacks_newline && (text.ends_with(&last_line) || !text.contains(" |")) {
        text.pop();
    }
    Ok(text)
}

/// Pairs the items of two lists by their indexes. One that is only in one list has no partner.
pub fn align(old: &[Value], new: &[Value]) -> Vec<(Option<usize>, Option<usize>)> {
    let [old, new] = [old, new].map(|list| list.iter().map(Value::to_string).collect::<Vec<_>>());
    let [old, new] = [&old, &new].map(|list| list.iter().map(String::as_str).collect::<Vec<_>>());
    let mut pairs = Vec::new();
    for operation in diff(&old, &new, None) {
        let (_, mut ours, mut theirs) = operation.as_tag_tuple();
        let length = ours.len().max(theirs.len());
        pairs.extend((0..length).map(|_| (ours.next(), theirs.next())));
    }
    pairs
}

fn indented(lines: &[String], indent: usize) -> String {
    let line = |line: &String| {
        let indent = if line.is_empty() { 0 } else { indent };
        format!("{}{line}\n", " ".repeat(indent))
    };
    lines.iter().map(line).collect()
}

/// Adds lines before the entry or the item that begins at `start`, in the column `indent`.
fn insert_before(start: usize, value: &Value, indent: usize) -> Splice {
    let lines = indented(&emit::as_typed(value), indent);
    (
        start..start,
        format!("{}{}", &lines[indent..], " ".repeat(indent)),
    )
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_filled(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.is_empty())
        || value.as_object().is_some_and(|map| !map.is_empty())
}

/// On one line, and in the quotes that the `node` has.
fn inline(node: &Node, value: &Value, is_in_flow: bool) -> String {
    let json = printable(&value.to_string()).into_owned();
    match (&node.content, value.as_str()) {
        (Content::Scalar(ScalarStyle::DoubleQuoted), _) => json,
        (Content::Scalar(ScalarStyle::SingleQuoted), Some(text)) if printable(text) == text => {
            format!("'{}'", text.replace('\'', "''"))
        }
        _ if is_filled(value) => json,
        _ => match emit::as_typed(value).as_slice() {
            [plain] if !(is_in_flow && plain.contains([',', '[', ']', ':'])) => plain.clone(),
            _ => json,
        },
    }
}

impl Editor<'_> {
    /// The first edit on the way from `old`, which the `node` has, to another value.
    fn edit(
        &self,
        node: &Node,
        slot: Slot,
        old: &Value,
        new: &Value,
    ) -> Result<Splice, Uneditable> {
        if let Some(anchor) = node
            .anchor
            .as_ref()
            .filter(|name| self.shared_anchors.contains(*name))
        {
            return Err(Uneditable::SharedAnchor(anchor.clone()));
        }
        if let Some(tag) = &node.tag {
            return Err(Uneditable::Tagged(tag.clone()));
        }
        let splice = match (&node.content, old, new) {
            (Content::Alias(anchor), ..) => return Err(Uneditable::Alias(anchor.clone())),
            _ if !is_filled(old) || !is_filled(new) => None,
            (Content::Map(entries), Value::Object(old), Value::Object(new)) => {
                self.edit_map(node, entries, old, new)?
            }
            (Content::List(items), Value::Array(old), Value::Array(new)) => {
                self.edit_list(node, items, old, new)?
            }
            _ => None,
        };
        Ok(splice.unwrap_or_else(|| self.replace(node, slot, new)))
    }

    /// `None` if the map must be written anew.
    fn edit_map(
        &self,
        node: &Node,
        entries: &[Entry],
        old: &Map<String, Value>,
        new: &Map<String, Value>,
    ) -> Result<Option<Splice>, Uneditable> {
        // New keys come first, so that the map never becomes empty on the way.
        let mut names = new.keys().chain(old.keys());
        let name = names
            .find(|name| old.get(*name) != new.get(*name))
            .ok_or(Uneditable::Form)?;
        let spans: Vec<_> = entries
            .iter()
            .map(|entry| entry.key.start..entry.value.span.end)
            .collect();
        let indent = self.column(spans[0].start);
        let Some(index) = entries.iter().rposition(|entry| entry.name == *name) else {
            if old.contains_key(name) {
                return Err(Uneditable::Merged);
            }
            let entry = json!({name: new[name]});
            return Ok(Some(if node.is_flow {
                let is_json = self.text[spans[0].start..].starts_with('"');
                let key = Value::from(name.as_str());
                let key = if is_json {
                    key.to_string()
                } else {
                    inline(node, &key, true)
                };
                let value = if is_json {
                    new[name].to_string()
                } else {
                    inline(node, &new[name], true)
                };
                self.insert_in_flow(&spans, spans.len(), &format!("{key}: {value}"))
            } else {
                match entries
                    .iter()
                    .rfind(|other| !self.ends_openly(&other.value))
                {
                    Some(other) => self.insert_after(other.value.span.end, &entry, indent),
                    None => insert_before(spans[0].start, &entry, indent),
                }
            }));
        };
        let Entry { key, value, .. } = &entries[index];
        let Some(wanted) = new.get(name) else {
            return Ok(self.remove(&spans, index, node.is_flow));
        };
        let slot = match self.text[key.end..].find(':') {
            Some(colon) if !node.is_flow => Slot::Block {
                after: key.end + colon + 1,
                indent,
                is_item: false,
            },
            _ => Slot::Flow,
        };
        let held = old.get(name).ok_or(Uneditable::Form)?;
        self.edit(value, slot, held, wanted).map(Some)
    }

    /// `None` if the list must be written anew.
    fn edit_list(
        &self,
        node: &Node,
        items: &[Node],
        old: &[Value],
        new: &[Value],
    ) -> Result<Option<Splice>, Uneditable> {
        let span_of = |item: &Node| {
            let start = if node.is_flow {
                Some(item.span.start)
            } else {
                self.dash_before(item.span.start)
            };
            Some(start?..item.span.end)
        };
        let spans: Vec<_> = items
            .iter()
            .map(span_of)
            .collect::<Option<_>>()
            .ok_or(Uneditable::Form)?;
        let indent = self.column(spans[0].start);
        let is_changed = |pair: &(Option<usize>, Option<usize>)| {
            pair.0.map(|index| &old[index]) != pair.1.map(|index| &new[index])
        };
        Ok(match align(old, new).into_iter().find(is_changed) {
            Some((Some(index), Some(wanted))) => {
                let after = spans[index].start + 1;
                let slot = if node.is_flow {
                    Slot::Flow
                } else {
                    Slot::Block {
                        after,
                        indent,
                        is_item: true,
                    }
                };
                Some(self.edit(&items[index], slot, &old[index], &new[wanted])?)
            }
            Some((Some(index), None)) => self.remove(&spans, index, node.is_flow),
            Some((None, Some(index))) if node.is_flow => {
                Some(self.insert_in_flow(&spans, index, &inline(&items[0], &new[index], true)))
            }
            Some((None, Some(0))) => Some(insert_before(spans[0].start, &json!([new[0]]), indent)),
            Some((None, Some(index))) => {
                Some(self.insert_after(spans[index - 1].end, &json!([new[index]]), indent))
            }
            _ => None,
        })
    }

    /// Whether it ends in a block of text that a line after it would change: one that keeps its
    /// blank lines, or one that ends the file without a newline.
    fn ends_openly(&self, node: &Node) -> bool {
        match &node.content {
            Content::Map(entries) => entries
                .last()
                .is_some_and(|last| self.ends_openly(&last.value)),
            Content::List(items) => items.last().is_some_and(|last| self.ends_openly(last)),
            Content::Scalar(ScalarStyle::Literal | ScalarStyle::Folded) => {
                let header = &self.text[node.span.start..self.line_end(node.span.start)];
                let ends_file = self.line_end(node.span.end) + 1 == self.text.len();
                header.contains('+') || (self.lacks_newline && ends_file)
            }
            Content::Scalar(_) | Content::Alias(_) => false,
        }
    }

    /// Adds lines after the value that ends at `end`, and after the comments that are indented under it.
    fn insert_after(&self, end: usize, value: &Value, indent: usize) -> Splice {
        let mut at = self.line_end(end) + 1;
        let mut scanned = at;
        for line in self.text[at..].split_inclusive('\n') {
            scanned += line.len();
            if indent_of(line) > indent {
                at = scanned;
            } else if !line.trim().is_empty() {
                break;
            }
        }
        (at..at, indented(&emit::as_typed(value), indent))
    }

    fn insert_in_flow(&self, spans: &[Range<usize>], index: usize, item: &str) -> Splice {
        let first = spans[0].start;
        let lead = &self.text[self.line_start(first)..first];
        let comma = if lead.trim().is_empty() {
            format!(",\n{lead}")
        } else {
            ", ".to_owned()
        };
        match index.checked_sub(1) {
            Some(previous) => (spans[previous].end..spans[previous].end, comma + item),
            None => (first..first, format!("{item}{comma}")),
        }
    }

    /// Takes out one of several entries or items.
    fn remove(&self, spans: &[Range<usize>], index: usize, is_flow: bool) -> Option<Splice> {
        let (span, line_start) = (&spans[index], self.line_start(spans[index].start));
        let range = match spans.get(index + 1) {
            _ if spans.len() == 1 => return None,
            _ if !is_flow && self.text[line_start..span.start].trim().is_empty() => {
                line_start..self.line_end(span.end) + 1
            }
            Some(next) => span.start..next.start,
            None => spans[index - 1].end..span.end,
        };
        Some((range, String::new()))
    }

    fn replace(&self, node: &Node, slot: Slot, new: &Value) -> Splice {
        let Range { mut start, end } = node.span;
        let Slot::Block {
            mut after,
            indent,
            is_item,
        } = slot
        else {
            if matches!(slot, Slot::Flow) || node.is_flow {
                return (start..end, inline(node, new, true));
            }
            return (
                start..self.line_end(end) + 1,
                indented(&emit::as_typed(new), 0),
            );
        };
        if let Some(anchor) = &node.anchor {
            after = start + 1 + anchor.len();
            start = end - self.text[after..end].trim_start().len();
        }
        let is_text_block = matches!(
            node.content,
            Content::Scalar(ScalarStyle::Literal | ScalarStyle::Folded)
        );
        let line_end = self.line_end(end);
        // The comment on the line of the key stays there.
        let (space, comment) = if self.text[after..start].contains('\n') {
            (" ", &self.text[after..self.line_end(after)])
        } else if is_text_block {
            let header = &self.text[start..self.line_end(start)];
            (" ", header.trim_start_matches(|c: char| !c.is_whitespace()))
        } else {
            (
                if start == after {
                    " "
                } else {
                    &self.text[after..start]
                },
                &self.text[end..line_end],
            )
        };
        let mut lines = emit::as_typed(new);
        let mut body_indent = indent + 2;
        if is_text_block && new.is_string() {
            let mut body = self.text[start..end].lines().skip(1);
            body_indent = body
                .find(|line| !line.trim().is_empty())
                .map_or(body_indent, indent_of);
        } else if self.text[line_end..]
            .lines()
            .find(|line| !line.is_empty())
            .is_some_and(|next| indent_of(next) > indent)
        {
            // An indented comment below would become a part of a block of text.
            lines = emit::quoted_as_typed(new);
        }
        let head = match lines.len() {
            _ if is_filled(new) && !is_item => String::new(),
            1 if !is_filled(new) => {
                lines.clear();
                format!("{space}{}", inline(node, new, false))
            }
            _ => format!(" {}", lines.remove(0)),
        };
        (
            after..line_end + 1,
            format!("{head}{comment}\n{}", indented(&lines, body_indent)),
        )
    }

    /// The dash of the item that begins at `start`. Comments may stand between the two.
    fn dash_before(&self, start: usize) -> Option<usize> {
        let mut end = start;
        loop {
            let line_start = self.line_start(end);
            let code = self.text[line_start..end].split('#').next()?.trim_end();
            if !code.is_empty() {
                return code.ends_with('-').then(|| line_start + code.len() - 1);
            }
            end = line_start.checked_sub(1)?;
        }
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |newline| newline + 1)
    }

    /// Where the newline is.
    fn line_end(&self, at: usize) -> usize {
        self.text[at..]
            .find('\n')
            .map_or(self.text.len() - 1, |length| at + length)
    }

    fn column(&self, at: usize) -> usize {
        at - self.line_start(at)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::yaml;

    fn rewritten(text: &str, wanted: &str) -> Result<String, Uneditable> {
        rewrite(text, &yaml(wanted), str::to_owned)
    }

    #[test]
    fn only_what_changes_is_touched() {
        for (text, wanted, expected) in [
            (
                "# top\nb: 2   # two\n\na: 'x'\n",
                "{a: y z, b: 4}",
                "# top\nb: 4   # two\n\na: 'y z'\n",
            ),
            (
                "tag: \"1.27\" # pinned\nsize: 512Mi",
                "{tag: '1.30', size: 1Gi}",
                "tag: \"1.30\" # pinned\nsize: 1Gi",
            ),
            (
                "tag: 1.27\nc: é\nd: 1\n",
                "{tag: '1.30', c: 'no', d: 2}",
                "tag: \"1.30\"\nc: \"no\"\nd: 2\n",
            ),
            (
                "a:\n    b: 1\n      # of b\n\n# of c\nc:\n",
                "{a: {b: 1, d: 2}, c: 3}",
                "a:\n    b: 1\n      # of b\n    d: 2\n\n# of c\nc: 3\n",
            ),
            (
                "a: {}  # none\n  # b: 1\n",
                "a: {b: [c]}",
                "a:  # none\n  b:\n    - c\n  # b: 1\n",
            ),
            ("a: # list\n- b # one\n- c\n", "a: []", "a: [] # list\n"),
            (
                "a:\n- name: b # one\n  v: 1\n- name: c\n  v: 2 # two\n",
                "a: [{name: b, v: 1}, {name: c, v: 3}, {name: d}]",
                "a:\n- name: b # one\n  v: 1\n- name: c\n  v: 3 # two\n- name: d\n",
            ),
            (
                "a:\n  - b # one\n  - c\n  - d # three\n",
                "a: [z, b, d]",
                "a:\n  - z\n  - b # one\n  - d # three\n",
            ),
            ("- a: 1\n  b: 2\n", "[{b: 2}]", "- b: 2\n"),
            (
                "a: {b: 1, c: [x, z]} # flow\n",
                "a: {c: [x, 'p,q', z], d: e}",
                "a: {c: [x, \"p,q\", z], d: e} # flow\n",
            ),
            (
                "{\n  \"a\": 1\n}\n",
                "{a: 2, b: c}",
                "{\n  \"a\": 2,\n  \"b\": \"c\"\n}\n",
            ),
            (
                "a: |  # file\n    one\n\n    two\n\nb: 1\n",
                "{a: \"one\\n\\nthree\\n\", b: 1}",
                "a: |  # file\n    one\n\n    three\n\nb: 1\n",
            ),
            (
                "a: '' # file\n",
                "a: \"one\\ntwo\"",
                "a: |- # file\n  one\n  two\n",
            ),
            (
                "a: ''\n  # example\n",
                "a: \"one\\ntwo\"",
                "a: \"one\\ntwo\"\n  # example\n",
            ),
            (
                "a: 1\nb: |\n  one",
                "{a: 1, b: \"one\\n\", c: 2}",
                "a: 1\nc: 2\nb: |\n  one",
            ),
            (
                "b: |+\n  one\n\n",
                "{b: \"one\\n\\n\", c: 2}",
                "c: 2\nb: |+\n  one\n\n",
            ),
            (
                "# nothing yet\n",
                "a: {b: 1}",
                "# nothing yet\na:\n  b: 1\n",
            ),
            (
                "a: &alone 1\non: 1\n",
                "{a: 2, on: 2}",
                "a: &alone 2\non: 2\n",
            ),
            (
                "a: &x {b: 1}\nc:\n  <<: *x\n",
                "{a: {b: 1}, c: {b: 1, d: 2}}",
                "a: &x {b: 1}\nc:\n  <<: *x\n  d: 2\n",
            ),
        ] {
            assert_eq!(rewritten(text, wanted).as_deref(), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_others_depend_on_is_left_alone() {
        let shared = "a: &x {b: 1}\nc: *x\n";
        for (text, wanted, expected) in [
            (
                shared,
                "{a: {b: 2}, c: {b: 1}}",
                Uneditable::SharedAnchor("x".into()),
            ),
            (
                shared,
                "{a: {b: 1}, c: {b: 2}}",
                Uneditable::Alias("x".into()),
            ),
            (
                "a: &x {b: 1}\nc: {<<: *x}\n",
                "{a: {b: 1}, c: {b: 2}}",
                Uneditable::Merged,
            ),
            ("{\n 01}0\".\"#{env", "{'ge:V': null}", Uneditable::Form),
            (
                "a: !vault text\n",
                "a: other",
                Uneditable::Tagged("!vault".into()),
            ),
        ] {
            assert_eq!(rewritten(text, wanted), Err(expected), "{text}");
        }
    }

    fn any_map() -> impl Strategy<Value = Value> {
        let texts = [
            "",
            "x",
            "no",
            "1Gi",
            "a: b",
            "é #",
            "two\nlines\n",
            " led\n\n",
            "a,b",
        ];
        let leaf = prop_oneof![
            proptest::sample::select(texts.to_vec()).prop_map(Value::from),
            (0..3).prop_map(Value::from),
            Just(Value::Null),
        ];
        let map = |inner| {
            proptest::collection::btree_map("[a-c]", inner, 0..4).prop_map(|map| json!(map))
        };
        let value = leaf.prop_recursive(3, 16, 4, move |inner| {
            prop_oneof![
                proptest::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                map(inner)
            ]
        });
        map(value.boxed())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_document_can_be_given_any_value(old in any_map(), new in any_map()) {
            for text in [indented(&emit::as_typed(&old), 0), format!("{old:#}\n")] {
                let text = rewrite(&format!("# first\n{text}# last\n"), &new, str::to_owned).unwrap();
                prop_assert!(text.starts_with("# first\n") && text.ends_with("# last\n"), "{text}");
                prop_assert_eq!(parse_values(&text).unwrap(), [new.clone()]);
            }
        }
    }
}
