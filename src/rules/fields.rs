//! Which differences of an object a rule or a known controller's row is about.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::compare::Difference;
use crate::object::path::{Path, Step};
use crate::object::pattern::Pattern;

#[derive(Clone, Debug, Default)]
pub struct Fields {
    /// Empty for all.
    pub paths: Vec<Pattern>,
    pub only: Option<Only>,
    /// The one live value that counts. Null stands for none.
    pub value: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Only {
    /// What is at the path is itself undeclared.
    Added,
}

impl Fields {
    pub fn at(paths: Vec<Pattern>) -> Self {
        Self {
            paths,
            ..Self::default()
        }
    }

    pub fn is_everything(&self) -> bool {
        self.paths.is_empty() && self.only.is_none() && self.value.is_none()
    }

    /// `declared` and `live` are the whole objects.
    pub fn cover(&self, difference: &Difference, declared: &Value, live: &Value) -> bool {
        if self.paths.is_empty() {
            return self.allow(difference, usize::MAX);
        }
        self.covering(difference, declared, live).next().is_some()
    }

    /// The paths that cover the difference.
    pub fn covering(
        &self,
        difference: &Difference,
        declared: &Value,
        live: &Value,
    ) -> impl Iterator<Item = &Pattern> {
        self.paths.iter().filter(move |pattern| {
            pattern
                .depth_in(&difference.path, declared, live)
                .is_some_and(|depth| self.allow(difference, depth))
        })
    }

    /// Whether `only` and `value` hold, for a path of this many steps.
    fn allow(&self, difference: &Difference, depth: usize) -> bool {
        let live = difference.live.as_ref().unwrap_or(&Value::Null);
        (self.only.is_none() || is_added(difference, depth))
            && self.value.as_ref().is_none_or(|value| value == live)
    }
}

/// Whether the value that the first `depth` steps of the difference's path lead to is undeclared.
pub fn is_added(difference: &Difference, depth: usize) -> bool {
    difference.undeclared_from.is_some_and(|from| from <= depth)
}

/// The path, and perhaps an `only`, that go on naming a difference after other changes. An item that
/// was added to a list without keys has only its position, which shifts.
pub fn lasting_path(path: &Path) -> (String, Option<Only>) {
    match path.0.split_last() {
        Some((Step::Item(item), list)) if item.key.is_empty() && item.declared.is_none() => {
            (format!("{}[*]", Path(list.to_vec())), Some(Only::Added))
        }
        _ => (path.to_string(), None),
    }
}

/// Whether the difference is an added item at `path`, such as a container, while no value there
/// `is_accepted`. In a list without keys, any added item may then be the one that was.
pub fn is_altered_item(
    path: &Pattern,
    difference: &Difference,
    declared: &Value,
    live: &Value,
    is_accepted: impl Fn(&Value) -> bool,
) -> bool {
    let has_parts = |value: &Value| value.is_object() || value.is_array();
    difference.is_addition()
        && difference.live.as_ref().is_some_and(has_parts)
        && path.depth_in(&difference.path, declared, live) == Some(difference.path.0.len())
        && !path.values_in(live).into_iter().any(is_accepted)
}
