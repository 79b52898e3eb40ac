//! Parses any YAML document with libyaml, from events, so that scalars resolve as in Kubernetes.

use std::borrow::Cow;
use std::collections::HashMap;

use libyaml_safer::{EventData, Mark, Parser, ScalarStyle};
use serde_json::{Map, Value};

use super::document::Document;
use super::error::{self, ManifestError};
use super::limits::{Budget, LIST_SIZE, MAP_SIZE, MAX_DEPTH, VALUE_SIZE};
use super::{go_yaml_quirks, panics, scalar};

/// Limits the retries for `go_yaml_quirks`, since each retry parses the whole document again.
const MAX_REWRITES: usize = 8;

enum ParseError {
    Syntax(libyaml_safer::Error),
    Content(String),
}

impl From<&str> for ParseError {
    fn from(problem: &str) -> Self {
        Self::Content(problem.to_owned())
    }
}

pub fn parse(document: Document<'_>, budget: &mut Budget) -> Result<Value, ManifestError> {
    let mut text = Cow::Borrowed(document.text);
    // kubectl adds a missing final newline too. Without it, libyaml-safer panics on a block scalar
    // at the end of the text.
    // https://github.com/kubernetes/apimachinery/blob/v0.34.0/pkg/util/yaml/decoder.go
    if !text.ends_with('\n') {
        text.to_mut().push('\n');
    }
    let mut rewrites = 0;
    loop {
        let mut builder = Builder::new(&text, *budget, rewrites > 0);
        let (line, problem) = match builder.document() {
            Ok(value) => {
                *budget = builder.budget;
                return Ok(value);
            }
            Err(ParseError::Content(problem)) => (line_at(&text, builder.mark), problem),
            Err(ParseError::Syntax(error)) => {
                rewrites += 1;
                if rewrites <= MAX_REWRITES
                    && let Some(rewritten) = go_yaml_quirks::with_placeholders(&error, &text)
                {
                    text = rewritten.into();
                    continue;
                }
                describe(&error, &text)
            }
        };
        return Err(ManifestError::new(document.first_line + line, problem));
    }
}

fn line_at(text: &str, mark: Mark) -> usize {
    error::line_at(text, usize::try_from(mark.index).unwrap_or_default())
}

/// The line, counted from 0, and the problem.
fn describe(error: &libyaml_safer::Error, text: &str) -> (usize, String) {
    let unclosed =
        error.problem().contains("end of stream") || error.problem().contains("expected ':'");
    let start = if unclosed { error.context_mark() } else { None };
    let line = match start.or_else(|| error.problem_mark()) {
        Some(mark) => line_at(text, mark),
        None => text
            .lines()
            .position(|line| line.contains(|c: char| c.is_control() && c != '\t'))
            .unwrap_or_default(),
    };
    let is_tabbed = text
        .lines()
        .nth(line)
        .is_some_and(|line| line.trim_start_matches(' ').starts_with('\t'));
    let context = error
        .context()
        .filter(|context| !context.is_empty())
        .map(|context| format!(" {context}"));
    let hint = if is_tabbed {
        "; indent with spaces, not tabs"
    } else {
        ""
    };
    (
        line,
        format!("{}{}{hint}", error.problem(), context.unwrap_or_default()),
    )
}

/// An anchored value, with the bytes and the nesting depth that each alias of it adds.
struct Anchor {
    value: Value,
    size: usize,
    height: usize,
}

struct Builder<'a> {
    parser: Parser<&'a [u8]>,
    anchors: HashMap<String, Anchor>,
    budget: Budget,
    has_placeholders: bool,
    mark: Mark,
}

impl<'a> Builder<'a> {
    fn new(text: &'a str, budget: Budget, has_placeholders: bool) -> Self {
        let mut parser = Parser::new();
        parser.set_input(text.as_bytes());
        Self {
            parser,
            anchors: HashMap::new(),
            budget,
            has_placeholders,
            mark: Mark::default(),
        }
    }

    fn next(&mut self) -> Result<EventData, ParseError> {
        let event = panics::catch(|| self.parser.parse())
            .ok_or("this YAML cannot be read")?
            .map_err(ParseError::Syntax)?;
        self.mark = event.start_mark;
        Ok(event.data)
    }

    /// Reads the first value and ignores the rest of the document, as kubectl does.
    fn document(&mut self) -> Result<Value, ParseError> {
        loop {
            match self.next()? {
                EventData::StreamStart { .. } | EventData::DocumentStart { .. } => {}
                EventData::StreamEnd => return Ok(Value::Null),
                event => return self.value(event, 0),
            }
        }
    }

    fn value(&mut self, event: EventData, depth: usize) -> Result<Value, ParseError> {
        check_depth(depth)?;
        self.budget.spend(match event {
            EventData::MappingStart { .. } => MAP_SIZE,
            EventData::SequenceStart { .. } => LIST_SIZE,
            _ => VALUE_SIZE,
        })?;
        let (anchor, value) = match event {
            EventData::Scalar {
                anchor,
                tag,
                mut value,
                style,
                ..
            } => {
                if self.has_placeholders {
                    value = go_yaml_quirks::restored(&value, style);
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
                let anchor = self
                    .anchors
                    .get(&anchor)
                    .ok_or("an alias names no earlier anchor")?;
                check_depth(depth + anchor.height)?;
                self.budget.spend_on_alias(anchor.size)?;
                return Ok(anchor.value.clone());
            }
            _ => return Err("the document ends too early".into()),
        };
        if let Some(name) = anchor {
            let (size, height) = measure(&value);
            self.budget.spend_on_alias(size)?;
            self.anchors.insert(
                name,
                Anchor {
                    value: value.clone(),
                    size,
                    height,
                },
            );
        }
        Ok(value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, ParseError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                EventData::SequenceEnd => return Ok(Value::Array(items)),
                event => items.push(self.value(event, depth + 1)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, ParseError> {
        let mut map = Map::new();
        loop {
            let key = match self.next()? {
                EventData::MappingEnd => return Ok(Value::Object(map)),
                EventData::Scalar {
                    value,
                    style: ScalarStyle::Plain,
                    ..
                } if value == "<<" => None,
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

fn check_depth(depth: usize) -> Result<(), ParseError> {
    if depth > MAX_DEPTH {
        return Err(ParseError::Content(format!(
            "nested more than {MAX_DEPTH} levels deep"
        )));
    }
    Ok(())
}

/// Applies a `<<` merge as go-yaml does: it overwrites the keys written before it, and of several
/// merged maps the first wins.
/// <https://github.com/go-yaml/yaml/blob/v2.4.0/decode.go>
fn merge(map: &mut Map<String, Value>, merged: Value) -> Result<(), ParseError> {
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

/// The approximate size of `value` in memory, and its nesting depth.
fn measure(value: &Value) -> (usize, usize) {
    let add = |(size, height): (usize, usize), child| {
        let (child_size, child_height) = measure(child);
        (size + child_size, height.max(child_height + 1))
    };
    match value {
        Value::String(text) => (VALUE_SIZE + text.len(), 0),
        Value::Array(items) => items.iter().fold((VALUE_SIZE, 0), add),
        Value::Object(map) => map.values().fold(
            (MAP_SIZE + map.keys().map(String::len).sum::<usize>(), 0),
            add,
        ),
        _ => (VALUE_SIZE, 0),
    }
}
