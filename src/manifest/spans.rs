//! Where each value of a YAML document stands in its text, for edits that leave the rest alone.

use std::collections::HashSet;
use std::ops::Range;

use libyaml_safer::{Event, EventData, MappingStyle, Mark, Parser, ScalarStyle, SequenceStyle};

use super::values::parse_values;
use super::{panics, scalar};

pub struct Outline {
    pub root: Node,
    /// The anchors that an alias refers to.
    pub shared_anchors: HashSet<String>,
}

pub struct Node {
    /// Byte offsets, with the anchor and the tag. It is empty for a value that is left out.
    pub span: Range<usize>,
    pub content: Content,
    pub anchor: Option<String>,
    pub tag: Option<String>,
    /// It is a list in brackets or a map in braces.
    pub is_flow: bool,
}

pub enum Content {
    Scalar(ScalarStyle),
    Alias(String),
    List(Vec<Node>),
    Map(Vec<Entry>),
}

pub struct Entry {
    pub name: String,
    pub key: Range<usize>,
    pub value: Node,
}

struct Reader<'a> {
    text: &'a str,
    parser: Parser<&'a [u8]>,
    aliases: HashSet<String>,
}

/// The `text` must end with a newline and have been parsed, which checks the limits on its size.
pub fn outline(text: &str) -> Option<Outline> {
    let mut reader = Reader {
        text,
        parser: Parser::new(),
        aliases: HashSet::new(),
    };
    reader.parser.set_input(text.as_bytes());
    // The starts of the stream and of the document come first.
    let event = (0..3).map(|_| reader.next()).last()??;
    Some(Outline {
        root: reader.node(event)?,
        shared_anchors: reader.aliases,
    })
}

fn offset(mark: Mark) -> usize {
    usize::try_from(mark.index).unwrap_or_default()
}

impl Reader<'_> {
    fn next(&mut self) -> Option<Event> {
        panics::catch(|| self.parser.parse())?.ok()
    }

    fn node(&mut self, event: Event) -> Option<Node> {
        let (start, mut end) = (offset(event.start_mark), offset(event.end_mark));
        let (content, anchor, tag, is_flow) = match event.data {
            EventData::Alias { anchor } => {
                self.aliases.insert(anchor.clone());
                (Content::Alias(anchor), None, None, false)
            }
            EventData::Scalar {
                anchor, tag, style, ..
            } => {
                // The parser counts the empty lines after a block of text as a part of it.
                end = start + self.text.get(start..end)?.trim_ascii_end().len();
                (Content::Scalar(style), anchor, tag, false)
            }
            EventData::SequenceStart {
                anchor, tag, style, ..
            } => {
                let is_flow = style == SequenceStyle::Flow;
                let items = self.children(is_flow, &mut end)?;
                (Content::List(items), anchor, tag, is_flow)
            }
            EventData::MappingStart {
                anchor, tag, style, ..
            } => {
                let is_flow = style == MappingStyle::Flow;
                let mut children = self.children(is_flow, &mut end)?.into_iter();
                let mut entries = Vec::new();
                while let Some((key, value)) = children.next().zip(children.next()) {
                    entries.push(Entry {
                        name: self.name(&key),
                        key: key.span,
                        value,
                    });
                }
                (Content::Map(entries), anchor, tag, is_flow)
            }
            _ => return None,
        };
        Some(Node {
            span: start..end,
            content,
            anchor,
            tag,
            is_flow,
        })
    }

    /// Also moves `end` to the end of the last child, or of the closing bracket.
    fn children(&mut self, is_flow: bool, end: &mut usize) -> Option<Vec<Node>> {
        let mut children = Vec::new();
        loop {
            let event = self.next()?;
            if matches!(event.data, EventData::SequenceEnd | EventData::MappingEnd) {
                if is_flow {
                    *end = offset(event.end_mark);
                }
                return Some(children);
            }
            let child = self.node(event)?;
            *end = child.span.end;
            children.push(child);
        }
    }

    /// The key as Helm reads it, to which `on` is `true`.
    fn name(&self, key: &Node) -> String {
        let source = &self.text[key.span.clone()];
        let value = match key.content {
            Content::Scalar(ScalarStyle::Plain) => scalar::resolve(source.to_owned()).ok(),
            _ => parse_values(source)
                .ok()
                .and_then(|mut values| values.pop()),
        };
        value
            .and_then(|value| scalar::key(value).ok())
            .unwrap_or_default()
    }
}
