//! One YAML document to JSON, built from parser events so that scalars resolve as in Kubernetes.

use std::borrow::Cow;
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use libyaml_safer::{EventData, Parser, ScalarStyle};
use serde_json::{Map, Value};

use super::{Document, ManifestError, scalar};

/// Stays under the 128 levels to which the live object is parsed.
const MOST_DEPTH: usize = 120;
/// Each mend parses the document again.
const MOST_MENDS: usize = 64;
/// Stands for a colon that libyaml refuses, and go-yaml takes as part of a word. No text holds it.
const COLON: &str = "\u{10fffd}";
/// About what one value costs in memory, in bytes.
const VALUE_SIZE: usize = 64;
const MAP_SIZE: usize = 640;

/// How many bytes anchors and aliases may still copy.
pub struct AliasBudget(usize);

impl AliasBudget {
    pub fn for_text(text: &str) -> Self {
        Self((64 << 20) + 4 * text.len())
    }
}

enum Fault {
    Syntax(libyaml_safer::Error),
    Content(String),
}

impl From<&str> for Fault {
    fn from(problem: &str) -> Self {
        Self::Content(problem.to_owned())
    }
}

pub fn parse(document: Document<'_>, aliases: &mut AliasBudget) -> Result<Value, ManifestError> {
    let mut text = Cow::Borrowed(document.text);
    // Kubernetes ends the last line too, and the parser panics on a block scalar that is not ended.
    if !text.ends_with('\n') {
        text.to_mut().push('\n');
    }
    let mut mends = 0;
    loop {
        let mut builder = Builder::new(&text, aliases, mends > 0);
        let outcome = catch_unwind(AssertUnwindSafe(|| builder.document()));
        let (line, problem) = match outcome.unwrap_or_else(|_| Err("this YAML cannot be read".into())) {
            Ok(value) => return Ok(value),
            Err(Fault::Content(problem)) => (builder.line, problem),
            Err(Fault::Syntax(error)) => {
                let described = describe(&error, &text);
                mends += 1;
                if mends <= MOST_MENDS && mend(&error, text.to_mut()) {
                    continue;
                }
                described
            }
        };
        return Err(ManifestError::new(document.first_line + line, problem));
    }
}

/// The line, counted from 0, and the problem.
fn describe(error: &libyaml_safer::Error, text: &str) -> (usize, String) {
    let unclosed = error.problem().contains("end of stream") || error.problem().contains("expected ':'");
    let mark = error.context_mark().filter(|_| unclosed).or_else(|| error.problem_mark());
    let line = mark
        .and_then(|mark| usize::try_from(mark.line).ok())
        .unwrap_or_else(|| text.lines().position(|line| line.contains(|c: char| c.is_control() && c != '\t')).unwrap_or_default());
    let is_tabbed = text.lines().nth(line).is_some_and(|line| line.trim_start_matches(' ').starts_with('\t'));
    let context = error.context().filter(|context| !context.is_empty()).map(|context| format!(" {context}"));
    let hint = if is_tabbed { "; indent with spaces, not tabs" } else { "" };
    (line, format!("{}{}{hint}", error.problem(), context.unwrap_or_default()))
}

/// Rewrites the two forms that go-yaml accepts and libyaml does not: `"\'"` and `{a:}`.
fn mend(error: &libyaml_safer::Error, text: &mut String) -> bool {
    let Some(at) = error.problem_mark().and_then(|mark| usize::try_from(mark.index).ok()) else {
        return false;
    };
    let (found, replacement) = match error.problem() {
        "found unknown escape character" => ("\\'", "'"),
        "found unexpected ':'" => (":", COLON),
        _ => return false,
    };
    let is_there = text.get(at..).is_some_and(|rest| rest.starts_with(found));
    if is_there {
        text.replace_range(at..at + found.len(), replacement);
    }
    is_there
}

/// An anchored value, with what each copy of it adds in bytes and in depth.
struct Anchor {
    value: Value,
    size: usize,
    height: usize,
}

struct Builder<'a> {
    parser: Parser<&'a [u8]>,
    anchors: HashMap<String, Anchor>,
    budget: &'a mut AliasBudget,
    is_mended: bool,
    line: usize,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str, budget: &'a mut AliasBudget, is_mended: bool) -> Self {
        let mut parser = Parser::new();
        parser.set_input(text.as_bytes());
        Self { parser, anchors: HashMap::new(), budget, is_mended, line: 0 }
    }

    fn next(&mut self) -> Result<EventData, Fault> {
        let event = self.parser.parse().map_err(Fault::Syntax)?;
        self.line = usize::try_from(event.start_mark.line).unwrap_or_default();
        Ok(event.data)
    }

    /// Like Kubernetes, reads nothing after the first value.
    fn document(&mut self) -> Result<Value, Fault> {
        loop {
            match self.next()? {
                EventData::StreamStart { .. } | EventData::DocumentStart { .. } => {}
                EventData::StreamEnd => return Ok(Value::Null),
                event => return self.value(event, 0),
            }
        }
    }

    fn value(&mut self, event: EventData, depth: usize) -> Result<Value, Fault> {
        check_depth(depth)?;
        let (anchor, value) = match event {
            EventData::Scalar { anchor, tag, mut value, style, .. } => {
                if self.is_mended {
                    value = value.replace(COLON, ":");
                }
                let value = match tag {
                    Some(tag) => scalar::resolve_tagged(&tag, value)?,
                    None if style == ScalarStyle::Plain => scalar::resolve(value)?,
                    None => Value::String(value),
                };
                (anchor, value)
            }
            EventData::SequenceStart { anchor, .. } => (anchor, self.sequence(depth)?),
            EventData::MappingStart { anchor, .. } => (anchor, self.mapping(depth)?),
            EventData::Alias { anchor } => {
                let anchor = self.anchors.get(&anchor).ok_or("an alias names no earlier anchor")?;
                check_depth(depth + anchor.height)?;
                self.budget.spend(anchor.size)?;
                return Ok(anchor.value.clone());
            }
            _ => return Err("the document ends too early".into()),
        };
        if let Some(name) = anchor {
            let (size, height) = measure(&value);
            self.budget.spend(size)?;
            self.anchors.insert(name, Anchor { value: value.clone(), size, height });
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, Fault> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                EventData::SequenceEnd => return Ok(Value::Array(items)),
                event => items.push(self.value(event, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, Fault> {
        let mut map = Map::new();
        loop {
            let key = match self.next()? {
                EventData::MappingEnd => return Ok(Value::Object(map)),
                EventData::Scalar { value, style: ScalarStyle::Plain, .. } if value == "<<" => None,
                event => Some(scalar::key(self.value(event, depth + 1)?)?),
            };
            let event = self.next()?;
            let value = self.value(event, depth + 1)?;
            match key {
                Some(key) => drop(map.insert(key, value)),
                None => merge(&mut map, value)?,
            }
        }
    }
}

impl AliasBudget {
    fn spend(&mut self, size: usize) -> Result<(), Fault> {
        self.0 = self.0.checked_sub(size).ok_or("aliases expand to more than 64 MiB")?;
        Ok(())
    }
}

fn check_depth(depth: usize) -> Result<(), Fault> {
    if depth > MOST_DEPTH {
        return Err(Fault::Content(format!("nested more than {MOST_DEPTH} levels deep")));
    }
    Ok(())
}

/// A merge overwrites the keys written before it. Of several merged maps, the first wins.
fn merge(map: &mut Map<String, Value>, merged: Value) -> Result<(), Fault> {
    let sources = match merged {
        Value::Array(sources) => sources,
        one => vec![one],
    };
    for source in sources.into_iter().rev() {
        let Value::Object(source) = source else {
            return Err("`<<` takes a map or a list of maps".into());
        };
        map.extend(source);
    }
    Ok(())
}

/// The size in memory, roughly, and the levels below the value.
fn measure(value: &Value) -> (usize, usize) {
    let add = |(size, height): (usize, usize), child| {
        let (child_size, child_height) = measure(child);
        (size + child_size, height.max(child_height + 1))
    };
    match value {
        Value::String(text) => (VALUE_SIZE + text.len(), 0),
        Value::Array(items) => items.iter().fold((VALUE_SIZE, 0), add),
        Value::Object(map) => map.values().fold((MAP_SIZE + map.keys().map(String::len).sum::<usize>(), 0), add),
        _ => (VALUE_SIZE, 0),
    }
}
