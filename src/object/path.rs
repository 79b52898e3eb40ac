//! The path to a value in an object, and how reports print it.

use std::fmt::{self, Write};

use serde_json::Value;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Field(String),
    Item(Item),
}

/// A list item, with its index in the declared list, the live list or both.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Item {
    /// Names and values of the item's key fields. Empty if the list has no keys.
    pub key: Vec<(String, String)>,
    /// If several items share the key, the number of this item among them, from 1.
    pub occurrence: Option<usize>,
    pub declared: Option<usize>,
    pub live: Option<usize>,
}

impl Item {
    /// The index to print. The declared index is preferred, since edits to the live list do not
    /// shift it.
    pub fn index(&self) -> usize {
        self.declared.or(self.live).unwrap_or_default()
    }
}

impl Step {
    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Field(name) => Some(name),
            Self::Item(_) => None,
        }
    }

    /// Whether it leads to an item of a list without keys, which only its position names.
    pub fn is_positional(&self) -> bool {
        matches!(self, Self::Item(item) if item.key.is_empty())
    }

    pub fn in_declared<'a>(&self, parent: &'a Value) -> &'a Value {
        match self {
            Self::Field(name) => &parent[name],
            Self::Item(item) => item.declared.map_or(&Value::Null, |index| &parent[index]),
        }
    }

    pub fn in_live<'a>(&self, parent: &'a Value) -> &'a Value {
        match self {
            Self::Field(name) => &parent[name],
            Self::Item(item) => item.live.map_or(&Value::Null, |index| &parent[index]),
        }
    }
}

/// The value that the `steps` lead to in a declared object, or null.
pub fn declared_at<'a>(steps: &[Step], declared: &'a Value) -> &'a Value {
    steps
        .iter()
        .fold(declared, |parent, step| step.in_declared(parent))
}

/// The value that the `steps` lead to in a live object, or null.
pub fn live_at<'a>(steps: &[Step], live: &'a Value) -> &'a Value {
    steps.iter().fold(live, |parent, step| step.in_live(parent))
}

impl Path {
    /// Whether the path begins with these fields, where `*` stands for any one step.
    pub fn starts_with(&self, fields: &[&str]) -> bool {
        self.0.len() >= fields.len()
            && self
                .0
                .iter()
                .zip(fields)
                .all(|(step, field)| *field == "*" || step.field() == Some(field))
    }

    pub fn is(&self, fields: &[&str]) -> bool {
        self.0.len() == fields.len() && self.starts_with(fields)
    }

    /// The annotation's key, if the path ends at an annotation of the object or of a template.
    pub fn annotation(&self) -> Option<&str> {
        match self.0.as_slice() {
            [.., parent, key] if parent.field() == Some("annotations") => key.field(),
            _ => None,
        }
    }

    /// The key, if the path ends at a label or an annotation. A selector's label is neither.
    pub fn metadata_key(&self) -> Option<&str> {
        let mut steps = self.0.iter().rev().map(Step::field);
        match (steps.next()??, steps.next()??, steps.next()??) {
            (key, "labels" | "annotations", "metadata") => Some(key),
            _ => None,
        }
    }

    /// Whether one of the two paths lies at or below the other. They may come from comparing
    /// different declarations with one live object, so declared indexes do not count.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|steps| match steps {
            (Step::Item(a), Step::Item(b)) => {
                a.live == b.live && (a.live.is_some() || a.key == b.key)
            }
            (a, b) => a == b,
        })
    }

    /// The names of the fields on the path, without its list items.
    pub fn fields(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.iter().filter_map(Step::field)
    }

    /// The path up to and including the first step that is absent from `live`.
    pub fn up_to_first_gap(&self, mut live: &Value) -> Self {
        let gap = self.0.iter().position(|step| {
            live = step.in_live(live);
            live.is_null()
        });
        Self(self.0[..gap.map_or(self.0.len(), |at| at + 1)].to_vec())
    }

    /// A JSON pointer (RFC 6901) into the live object. A removed item has its declared index.
    pub fn pointer(&self) -> String {
        self.0.iter().fold(String::new(), |mut pointer, step| {
            let _ = match step {
                Step::Field(name) => {
                    write!(pointer, "/{}", name.replace('~', "~0").replace('/', "~1"))
                }
                Step::Item(item) => {
                    write!(pointer, "/{}", item.live.unwrap_or_else(|| item.index()))
                }
            };
            pointer
        })
    }

    /// The path without live indexes, so that it stays equal when live list items shift.
    pub fn without_positions(&self) -> Self {
        let forget = |step: &Step| match step {
            Step::Field(_) => step.clone(),
            Step::Item(item) => Step::Item(Item {
                key: item.key.clone(),
                occurrence: item.occurrence.filter(|nth| *nth > 1),
                declared: if item.key.is_empty() {
                    item.declared
                } else {
                    None
                },
                live: None,
            }),
        };
        Self(self.0.iter().map(forget).collect())
    }
}

/// Whether `text` has only letters, digits and `punctuation`, and so needs no quotes.
fn is_bare(text: &str, punctuation: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn write_word(f: &mut fmt::Formatter<'_>, text: &str) -> fmt::Result {
    if is_bare(text, "_-./:@+") {
        f.write_str(text)
    } else {
        write!(f, "{}", Value::from(text))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (depth, step) in self.0.iter().enumerate() {
            match step {
                Step::Field(name) if !is_bare(name, "_-") => {
                    write!(f, "[{}]", Value::from(name.as_str()))?;
                }
                Step::Field(name) if depth == 0 => f.write_str(name)?,
                Step::Field(name) => write!(f, ".{name}")?,
                Step::Item(item) if item.key.is_empty() => write!(f, "[{}]", item.index())?,
                Step::Item(item) => {
                    for (position, (name, value)) in item.key.iter().enumerate() {
                        f.write_char(if position == 0 { '[' } else { ',' })?;
                        write_word(f, name)?;
                        f.write_char('=')?;
                        write_word(f, value)?;
                    }
                    if let Some(nth) = item.occurrence {
                        write!(f, ",#{nth}")?;
                    }
                    f.write_char(']')?;
                }
            }
        }
        Ok(())
    }
}
