//! The places in a chart's values that a guess can change.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::adopt::values::{self, Assignments, Key, child};

pub struct ChartValues<'a> {
    /// The defaults, with the release's values over them.
    pub values: &'a Value,
    /// Every value at any depth, and every key that a template reads by its whole path.
    pub places: Vec<ValuesNode<'a>>,
    /// Every name that a template reads of anything.
    pub names_read: BTreeSet<&'a str>,
}

#[derive(Clone)]
pub struct ValuesNode<'a> {
    /// It leads through maps alone, since values can set a list only as a whole.
    pub key: Key,
    /// The JSON pointer from there on, into a list.
    pointer: String,
    /// The names on the whole way, with those of list items.
    pub names: Vec<String>,
    pub value: &'a Value,
}

impl<'a> ValuesNode<'a> {
    pub fn at(key: Key, values: &'a Value) -> Self {
        Self {
            value: values::get(values, &key),
            names: key.clone(),
            key,
            pointer: String::new(),
        }
    }

    pub fn is_in_list(&self) -> bool {
        !self.pointer.is_empty()
    }

    pub fn name(&self) -> &str {
        self.names.last().map_or("", String::as_str)
    }

    fn add_members_to(&self, all: &mut Vec<Self>) {
        for (step, value) in values::members(self.value) {
            let mut member = Self {
                value,
                ..self.clone()
            };
            if self.value.is_array() || self.is_in_list() {
                member.pointer += &values::pointer_step(&step);
            } else {
                member.key = child(&self.key, &step);
            }
            match value["name"].as_str() {
                _ if self.value.is_object() => member.names.push(step),
                // The list's name stays the last, since it says what the item is.
                Some(name) => member
                    .names
                    .insert(member.names.len().saturating_sub(1), name.to_owned()),
                None => {}
            }
            member.add_members_to(all);
            all.push(member);
        }
    }
}

impl<'a> ChartValues<'a> {
    pub fn new(values: &'a Value, templates: &'a [String]) -> Self {
        let mut places = Vec::new();
        ValuesNode::at(Key::new(), values).add_members_to(&mut places);
        let (mut only_read, mut names_read) = (BTreeSet::new(), BTreeSet::new());
        let is_in_path = |c: char| c.is_ascii_alphanumeric() || "._)".contains(c);
        for path in templates
            .iter()
            .flat_map(|text| text.split(|c| !is_in_path(c)))
        {
            let names = path
                .split('.')
                .skip(1)
                .map(|name| name.trim_end_matches(')'));
            names_read.extend(names.clone());
            // Some keys are no more than a comment in `values.yaml`.
            let key: Key = names
                .skip_while(|name| *name != "Values")
                .skip(1)
                .map(str::to_owned)
                .collect();
            for length in 1..=key.len() {
                if values::get(values, &key[..length - 1])
                    .get(&key[length - 1])
                    .is_none()
                {
                    only_read.insert(key[..length].to_vec());
                }
            }
        }
        places.extend(only_read.into_iter().map(|key| ValuesNode::at(key, values)));
        Self {
            values,
            places,
            names_read,
        }
    }

    /// What gives the `place` the value `new`.
    pub fn assignments(&self, place: &ValuesNode<'_>, new: Value) -> Assignments {
        let old = values::get(self.values, &place.key);
        let mut whole = old.clone();
        if let Some(value) = whole.pointer_mut(&place.pointer) {
            *value = new;
        }
        values::changes(&place.key, old, &whole)
    }
}
