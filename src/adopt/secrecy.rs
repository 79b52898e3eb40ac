//! Which values must be neither printed nor written to a file. No I/O.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::goal::AdoptionGoal;
use super::values::{self, Assignments};
use crate::object::items;
use crate::object::secrets::{SecretFinder, SecretValues};

pub struct Secrecy {
    finder: SecretFinder,
    /// The release's own values that a template has put into a Secret, as a part of a longer value.
    own: Vec<String>,
    shows_secrets: bool,
}

impl Secrecy {
    pub fn new(secrets: &SecretValues, own_values: &Value, shows_secrets: bool) -> Self {
        if shows_secrets {
            return Self {
                finder: SecretFinder::disabled(),
                own: Vec::new(),
                shows_secrets,
            };
        }
        let mut own = values::texts(own_values);
        own.retain(|text| secrets.contain(text));
        Self {
            finder: SecretFinder::new(secrets),
            own,
            shows_secrets,
        }
    }

    /// Of a text, only the lines that change count.
    pub fn hides_goal(&self, goal: AdoptionGoal<'_>) -> bool {
        goal.change.is_some_and(|change| {
            let declared = change.desired.as_ref().unwrap_or(&Value::Null);
            let new = change.live.as_ref().map(|live| new_part(declared, live));
            new.is_some_and(|new| self.finder.is_secret(goal.object.id(), &change.path, &new))
        })
    }

    /// Whether the `assignments` bring something secret to a file that has the values `in_file`. A
    /// list or a text is set as a whole, but what the file has of it already stays in place, and
    /// what a text has from the `defaults` is in the chart for all to read.
    pub fn would_spread(
        &self,
        assignments: &Assignments,
        in_file: &Value,
        defaults: &Value,
    ) -> bool {
        assignments.iter().any(|(key, value)| {
            let mut new = new_part(values::get(in_file, key), value);
            if new.is_string() {
                new = new_part(values::get(defaults, key), &new);
            }
            self.hides(key, &new)
        })
    }

    /// A `diff` of a file as a report may have it. In a flow map, a changed line has `untouched`
    /// values too, and nothing tells whether those are secret.
    pub fn shown_diff(&self, diff: &str, untouched: &[String]) -> String {
        if self.shows_secrets {
            return diff.to_owned();
        }
        let has_neighbour = |line: &str| {
            line.trim_end().trim_end_matches(',').contains(',')
                && untouched.iter().any(|text| line.contains(text))
        };
        let is_hidden = |line: &str| self.finder.finds_in(&line.into()) || has_neighbour(line);
        let line = |line: &str| match line.split_at_checked(1) {
            Some((sign @ ("+" | "-"), rest)) if is_hidden(rest) => format!("{sign}***\n"),
            _ => format!("{line}\n"),
        };
        diff.lines().map(line).collect()
    }

    /// The `value` as a report may have it.
    pub fn shown(&self, key: &[String], value: &Value) -> Value {
        if self.hides(key, value) {
            "***".into()
        } else {
            value.clone()
        }
    }

    fn hides(&self, key: &[String], value: &Value) -> bool {
        let name = key.last().map_or("", String::as_str);
        self.finder.finds_in(&json!({name: value}))
            || values::texts(value)
                .iter()
                .any(|text| self.own.contains(text))
    }
}

/// The items or the lines of `value` that `known` lacks.
fn new_part(known: &Value, value: &Value) -> Value {
    match (known, value) {
        (_, Value::Array(all)) => all
            .iter()
            .filter(|item| !items(known).contains(item))
            .cloned()
            .collect(),
        (Value::String(known), Value::String(text)) => {
            let known: HashSet<_> = known.lines().collect();
            let lines: Vec<_> = text.lines().filter(|line| !known.contains(line)).collect();
            lines.join("\n").into()
        }
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_line_is_hidden_if_it_also_has_another_value() {
        let secrecy = Secrecy::new(&SecretValues::default(), &Value::Null, false);
        let diff = "-auth: {user: a, pin: 4711}\n+auth: {user: b, pin: 4711}\n+hosts: a,b\n";
        assert_eq!(
            secrecy.shown_diff(diff, &["4711".to_owned()]),
            "-***\n+***\n+hosts: a,b\n"
        );
    }
}
