//! Edits a declared object so that applying it leaves some live values as they are: it gets those
//! values, or their fields are left out of it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::revert::revert;
use crate::compare::{Additions, Difference, compare};
use crate::object::list_items::{are_namesakes, flag_of_pair, is_flag};
use crate::object::path::{Path, Step, declared_at};
use crate::object::schema::builtin;
use crate::object::{Declared, Identity, as_map, child_map, items, plain_text};

/// One difference to carry, in a form that another process can be given.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Carried {
    /// Field names, and live indexes. Null stands for an item that is gone.
    steps: Vec<Value>,
    /// Tells one item that is gone from another.
    desired: Option<Value>,
    is_reordering: bool,
    /// It adds an item to a list without keys, or removes one.
    is_whole_item: bool,
    is_left_out: bool,
}

impl Carried {
    pub fn new(difference: &Difference) -> Self {
        let step = |step: &Step| match step {
            Step::Field(name) => Value::from(name.as_str()),
            Step::Item(item) => item.live.into(),
        };
        Self {
            steps: difference.path.0.iter().map(step).collect(),
            desired: difference.desired.clone(),
            is_reordering: difference.is_reordering(),
            is_whole_item: difference.is_added_item() || difference.is_removed_item(),
            is_left_out: false,
        }
    }

    /// For a key of a top-level map, such as `spec.replicas` or a key of a Secret's `data`.
    pub fn left_out(difference: &Difference) -> Self {
        Self {
            is_left_out: true,
            ..Self::new(difference)
        }
    }

    pub fn by_value(self) -> Self {
        Self {
            is_left_out: false,
            ..self
        }
    }

    /// The map stays, and is even added, since Helm deletes all of a map that a manifest drops.
    fn leave_out_of(&self, id: &Identity, object: &mut Value) {
        let [Value::String(map), Value::String(key)] = &self.steps[..] else {
            return;
        };
        child_map(object, map).remove(key);
        if id.is_secret()
            && let Some(Value::Object(string_data)) = object.get_mut("stringData")
        {
            string_data.remove(key);
        }
    }

    /// `other` has the live object as its declared side, and the new declaration as its live side.
    fn is_undone_by(&self, other: &Difference) -> bool {
        self.leads_to(other, self.steps.len())
            && self.is_reordering
                == (other.is_reordering() && other.path.0.len() == self.steps.len())
    }

    /// Whether the two paths are the same for `depth` steps.
    fn leads_to(&self, other: &Difference, depth: usize) -> bool {
        let is_same = |(ours, theirs): (&Value, &Step)| match theirs {
            Step::Field(name) => ours == name,
            Step::Item(item) if ours.is_null() => {
                item.declared.is_none() && (self.desired == other.live || self.has_key(&item.key))
            }
            Step::Item(item) => *ours == Value::from(item.declared),
        };
        other.path.0.len() >= depth && self.steps[..depth].iter().zip(&other.path.0).all(is_same)
    }

    /// For an item of a list without keys, which a comparison may take for one of the chart's: a JSON
    /// pointer to the list in the `declared` object, and that list with the item put in or taken
    /// out. `differences` lead from `live` to `declared`.
    fn edited_list(
        &self,
        differences: &[Difference],
        live: &Value,
        declared: &Value,
    ) -> Option<(String, Vec<Value>)> {
        let depth = self.steps.len() - 1;
        let undoing = differences.iter().find(|other| self.is_undone_by(other));
        let other = match (&self.desired, undoing) {
            (Some(_), None) => differences
                .iter()
                .find(|other| self.leads_to(other, depth))?,
            (None, Some(other)) => other,
            _ => return None,
        };
        let list = &other.path.0[..depth];
        let live = items(declared_at(list, live));
        let pointer = Path(list.to_vec()).pointer();
        let declared = items(declared.pointer(&pointer)?);
        let edited = if let Some(removed) = &self.desired {
            let mut places = (0..declared.len()).filter(|at| declared[*at] == *removed);
            let (Some(at), None, false) = (places.next(), places.next(), live.contains(removed))
            else {
                return None;
            };
            [&declared[..at], &declared[at + 1..]].concat()
        } else {
            let Step::Item(item) = other.path.0.get(depth)? else {
                return None;
            };
            let (index, partner) = item.declared.zip(item.live)?;
            let at = place_for(live, index, declared, partner);
            [&declared[..at], &live[index..=index], &declared[at..]].concat()
        };
        Some((pointer, edited))
    }

    fn has_key(&self, key: &[(String, String)]) -> bool {
        let item = self.desired.as_ref().unwrap_or(&Value::Null);
        key.first()
            .is_some_and(|(name, value)| plain_text(&item[name]) == *value)
    }
}

/// Where the `live` item at `index` goes among the `declared` ones: behind the item that it follows
/// now, since order may matter, or else before its `partner`. A flag never parts another from its value.
fn place_for(live: &[Value], index: usize, declared: &[Value], partner: usize) -> usize {
    let place = index.checked_sub(1).map_or(Some(0), |before| {
        let behind =
            (1..=declared.len()).filter(|at| are_namesakes(&declared[at - 1], &live[before]));
        behind.min_by_key(|at| at.abs_diff(partner))
    });
    let place = place.unwrap_or(partner);
    let is_within_pair = flag_of_pair(declared, place).is_some_and(|flag| flag < place);
    place + usize::from(is_within_pair && is_flag(&live[index]))
}

/// The `rendered` object with the values that `live` has at the `carried` places, or without the
/// fields that are left out.
pub fn carry(id: &Identity, rendered: &Value, live: &Value, carried: &[Carried]) -> Value {
    let (left_out, given): (Vec<_>, Vec<_>) = carried.iter().partition(|one| one.is_left_out);
    let mut object = with_live_values(id, rendered, live, &given);
    for field in left_out {
        field.leave_out_of(id, &mut object);
    }
    object
}

fn with_live_values(id: &Identity, rendered: &Value, live: &Value, carried: &[&Carried]) -> Value {
    let mut declared = Declared::new(id.clone(), rendered.clone());
    declared.encode_string_data();
    let root = builtin::type_of(&id.api_version, &id.kind);
    // With the sides swapped, reverting moves the declaration towards the live object.
    let mut differences = compare(live, &declared.body, root, Additions::All);
    let (whole_items, mut carried): (Vec<&Carried>, Vec<_>) =
        carried.iter().partition(|ours| ours.is_whole_item);
    for ours in whole_items {
        let edited = ours.edited_list(&differences, live, &declared.body);
        match edited.and_then(|(pointer, list)| Some((declared.body.pointer_mut(&pointer)?, list)))
        {
            Some((place, list)) => {
                *place = list.into();
                differences = compare(live, &declared.body, root, Additions::All);
            }
            None => carried.push(ours),
        }
    }
    let undoing = differences
        .iter()
        .filter(|other| carried.iter().any(|ours| ours.is_undone_by(other)));
    let mut object = revert(
        live,
        &declared.body,
        root,
        &undoing.collect::<Vec<_>>(),
        &[],
    );
    // A key that Helm has applied as `stringData` must stay there, or Helm would come to own it in
    // `data`, and later remove it from there. A carried value need not be text.
    if id.is_secret() {
        for (key, text) in rendered["stringData"].as_object().into_iter().flatten() {
            if object["data"][key] == declared.body["data"][key] {
                child_map(&mut object, "data").remove(key);
                child_map(&mut object, "stringData").insert(key.clone(), text.clone());
            }
        }
    }
    if rendered.get("data").is_none()
        && object["data"]
            .as_object()
            .is_some_and(serde_json::Map::is_empty)
    {
        as_map(&mut object).remove("data");
    }
    object
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{Fixture, edited, object, with_pod};

    fn web() -> Value {
        with_pod(
            "{containers: [{name: web, image: 'web:1', env: [{name: A, value: a}, {name: B, value: b}]}]}",
        )
    }

    /// What Helm is given, if the `live_edits` are kept and the new chart makes the `chart_edits`.
    fn carried(live_edits: &str, chart_edits: &str) -> Value {
        let fixture = Fixture::installed(&web()).edit("kubectl", live_edits);
        let drift = fixture.verdict().drift;
        let carried: Vec<_> = drift
            .iter()
            .map(|finding| Carried::new(&finding.difference))
            .collect();
        carry(
            &fixture.declared.id,
            &edited(&web(), chart_edits),
            &fixture.body,
            &carried,
        )
    }

    #[test]
    fn a_kept_value_joins_what_the_new_chart_changes() {
        let new_image = "pod/containers/0/image: 'web:2'";
        for kept in [
            "pod/containers/0/env/0/value: hot",
            "pod/containers/0/env/0: null",
            "pod/containers/0/env/-: {name: C, value: c}",
        ] {
            assert_eq!(
                carried(kept, new_image),
                edited(&edited(&web(), new_image), kept),
                "{kept}"
            );
        }
    }

    #[test]
    fn a_kept_value_follows_its_item_to_a_new_position() {
        let first = "pod/containers/+0: {name: proxy, image: proxy}";
        assert_eq!(
            carried("pod/containers/0/image: hot", first),
            edited(&edited(&web(), first), "pod/containers/1/image: hot")
        );
    }

    #[test]
    fn only_the_carried_keys_of_a_secret_move_to_data() {
        let live = Fixture::installed(&object("v1/Secret", "data: {a: b2xk, b: Yg==}"))
            .edit("kubectl", "{/data/a: aG90, /data/c: /w==}");
        let drift = live.verdict().drift;
        let carried: Vec<_> = drift
            .iter()
            .map(|one| Carried::new(&one.difference))
            .collect();
        let rendered = object("v1/Secret", "stringData: {a: old, b: b}");
        assert_eq!(
            carry(&live.declared.id, &rendered, &live.body, &carried),
            object(
                "v1/Secret",
                "{stringData: {b: b}, data: {a: aG90, c: /w==}}"
            )
        );
        assert_eq!(
            carry(&live.declared.id, &rendered, &live.body, &[]),
            rendered
        );
    }

    #[test]
    fn a_key_that_is_left_out_leaves_its_map_behind() {
        let live = Fixture::installed(&object("v1/Secret", "data: {a: b2xk, b: Yg==}"))
            .edit("kubectl", "/data/a: aG90");
        let left_out = [Carried::left_out(&live.verdict().drift[0].difference)];
        for (rendered, expected) in [
            ("data: {a: b2xk, b: Yg==}", "data: {b: Yg==}"),
            ("stringData: {a: a, b: b}", "{stringData: {b: b}, data: {}}"),
            ("type: Opaque", "{type: Opaque, data: {}}"),
        ] {
            let rendered = object("v1/Secret", rendered);
            assert_eq!(
                carry(&live.declared.id, &rendered, &live.body, &left_out),
                object("v1/Secret", expected)
            );
        }
    }

    #[test]
    fn an_addition_is_given_to_helm_if_the_chart_drops_the_list_that_it_is_in() {
        let (added, dropped) = (
            "pod/containers/0/env/-: {name: C, value: c}",
            "pod/containers/0/env: null",
        );
        assert_eq!(
            carried(added, dropped),
            edited(&web(), "pod/containers/0/env: [{name: C, value: c}]")
        );
    }
}
