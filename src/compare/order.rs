//! Whether the order of a list's items matters.

use std::collections::HashMap;

use serde_json::Value;

use crate::object::schema::Type;

/// Whether it changes the meaning of the list `field` that its `declared` items have moved to the
/// indexes `live_of`.
pub fn is_significant(
    field: Option<&str>,
    list: Type<'_>,
    declared: &[Value],
    live_of: &[Option<usize>],
) -> bool {
    match field {
        Some("initContainers") => true,
        Some("env") if list.is_unordered() => changes_expansion(declared, live_of),
        _ => !list.is_unordered(),
    }
}

/// `$(NAME)` is expanded only if `NAME` is defined earlier in the list, and `$$` escapes it.
/// <https://kubernetes.io/docs/tasks/inject-data-application/define-interdependent-environment-variables/>
fn changes_expansion(variables: &[Value], live_of: &[Option<usize>]) -> bool {
    let present = || {
        let indexes = live_of.iter().enumerate();
        indexes.filter_map(|(declared, live)| Some((declared, (*live)?)))
    };
    let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
    for (declared, live) in present() {
        let name = variables[declared]["name"].as_str();
        by_name.entry(name).or_default().push((declared, live));
    }
    present().any(|(user, live_user)| {
        let value = variables[user]["value"].as_str().unwrap_or_default();
        let value = value.replace("$$", "");
        let mut references = value.split("$(").skip(1);
        references.any(|reference| {
            let name = reference.split_once(')').map(|(name, _)| name);
            let mut named = by_name.get(&name).into_iter().flatten();
            named.any(|&(other, live_other)| (other < user) != (live_other < live_user))
        })
    })
}
