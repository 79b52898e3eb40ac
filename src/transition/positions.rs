//! Follows an edit in a list without keys from the old manifest to the new one. A comparison pairs
//! the items of such a list by a guess, and a value must not be carried into another item.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::fate::{EditedField, InChart};
use crate::compare::{Additions, COMMAND_LINES, Difference, DifferenceKind, compare};
use crate::object::items;
use crate::object::list_items::{are_namesakes, flag_of_pair, have_other_subjects, is_flag};
use crate::object::path::{Item, Path, Step, declared_at, live_at};
use crate::object::schema::Type;

/// One object in both manifests and in the cluster.
pub struct Versions<'a> {
    old: &'a Value,
    pub new: &'a Value,
    live: &'a Value,
    root: Type<'a>,
    /// From the old manifest to the new.
    chart_changes: Vec<Difference>,
    /// From the live object to the new manifest, which is how a value is carried.
    to_new: OnceCell<Vec<Difference>>,
    /// The answers of [`Self::is_same_item`], since one item may have thousands of edits.
    same_items: RefCell<HashMap<(Vec<Step>, String), bool>>,
}

/// One of an item's two indexes in a comparison.
type Side = fn(&Item) -> Option<usize>;
const DECLARED: Side = |item| item.declared;
const LIVE: Side = |item| item.live;

impl<'a> Versions<'a> {
    pub fn new([old, new, live]: [&'a Value; 3], root: Type<'a>) -> Self {
        Self {
            old,
            new,
            live,
            root,
            chart_changes: compare(old, new, root, Additions::All),
            to_new: OnceCell::new(),
            same_items: RefCell::default(),
        }
    }

    /// Whether the `edit` lies in an item that is paired with another one of the new manifest than
    /// its own. `from_new` are the differences from that manifest which overlap it.
    pub fn mistakes_item(&self, edit: &Difference, from_new: &[&Difference]) -> bool {
        let steps = &edit.path.0;
        let mut depths = (1..steps.len()).filter(|depth| steps[depth - 1].is_positional());
        depths.any(|depth| {
            let item = &steps[..depth];
            let forwards = from_new
                .iter()
                .find_map(|other| partner(item, LIVE, other, [LIVE, DECLARED]));
            let backwards = self
                .to_new()
                .iter()
                .find_map(|other| partner(item, LIVE, other, [DECLARED, LIVE]));
            forwards.into_iter().chain(backwards).any(|place| {
                let mut known = self.same_items.borrow_mut();
                let answer = known.entry((item.to_vec(), place));
                !*answer.or_insert_with_key(|(item, place)| self.is_same_item(item, place))
            })
        })
    }

    /// `place` is a JSON pointer into the new manifest.
    fn is_same_item(&self, steps: &[Step], place: &str) -> bool {
        let (old_list, old) = steps
            .iter()
            .fold((self.old, self.old), |(_, parent), step| {
                (parent, step.in_declared(parent))
            });
        let list = place
            .rsplit_once('/')
            .and_then(|(list, _)| self.new.pointer(list));
        let (Some(new_list), Some(new)) = (list, self.new.pointer(place)) else {
            return false;
        };
        if old == new {
            return true;
        }
        let (old_list, new_list) = (items(old_list), items(new_list));
        if have_other_subjects(old, new) || new_list.contains(old) || old_list.contains(new) {
            return false;
        }
        let mut changes = self.chart_changes.iter();
        match changes.find_map(|change| partner(steps, DECLARED, change, [DECLARED, LIVE])) {
            Some(paired) => paired == place,
            // The chart may only spell out a default.
            None => !self.is_in_shifted_list(&Path(steps.to_vec())),
        }
    }

    /// What the new manifest says about the item that the `edit` removes. `None` if it removes none,
    /// or one that cannot be told from others, or if the list is gone or is as it is live.
    pub fn place_of_removed_item(&self, edit: &Difference) -> Option<InChart> {
        if !is_sole_removal(edit, self.live) {
            return None;
        }
        let ((Step::Item(item), list), removed) =
            (edit.path.0.split_last()?, edit.desired.as_ref()?)
        else {
            return None;
        };
        let mut to_new = self.to_new().iter();
        let place = to_new.find_map(|other| partner(list, LIVE, other, [DECLARED, LIVE]))?;
        let new = items(self.new.pointer(&place)?);
        let old = items(declared_at(list, self.old));
        let mut places = (0..new.len()).filter(|at| new[*at] == *removed);
        Some(match (places.next(), places.next()) {
            _ if self.mistakes_item(edit, &[]) => InChart::Gone,
            (Some(at), None) if is_command_line(list) => {
                // A flag and its value go together, and a value is one of its own flag's alone.
                let pair = |words: &[Value], at| {
                    flag_of_pair(words, at).map(|flag| words[flag..flag + 2].to_vec())
                };
                if pair(new, at) == pair(old, item.index()) {
                    InChart::Unchanged
                } else {
                    InChart::Gone
                }
            }
            (Some(_), None) => InChart::Unchanged,
            (Some(_), Some(_)) => InChart::Gone,
            (None, _) => {
                let successor =
                    added_items(old, new).find(|other| !have_other_subjects(other, removed));
                successor.map_or(InChart::Agrees, |item| InChart::Changed(Some(item.clone())))
            }
        })
    }

    fn to_new(&self) -> &[Difference] {
        self.to_new
            .get_or_init(|| compare(self.live, self.new, self.root, Additions::All))
    }

    /// Whether the `edit` adds an item of which the new manifest has no version.
    pub fn is_item_of_its_own(&self, edit: &Difference, from_new: &[&Difference]) -> bool {
        let (Some((Step::Item(item), list)), true) =
            (edit.path.0.split_last(), edit.is_added_item())
        else {
            return false;
        };
        let in_new = from_new
            .iter()
            .find(|other| other.path.0.len() > list.len());
        let (Some(in_new), Some(index)) = (in_new, item.live) else {
            return false;
        };
        let declared = declared_at(&in_new.path.0[..list.len()], self.new);
        let live = live_at(list, self.live);
        let old = declared_at(list, self.old);
        let (old, new, live) = (items(old), items(declared), items(live));
        match flag_of_pair(live, index) {
            _ if !is_command_line(list) => {
                !added_items(old, new).any(|other| are_namesakes(other, &live[index]))
            }
            // A comparison could pair either word with one of the chart's that is the same.
            Some(flag) => !new.iter().any(|other| {
                live[flag..flag + 2]
                    .iter()
                    .any(|word| are_namesakes(other, word))
            }),
            None => {
                is_flag(&live[index])
                    && !added_items(old, new).any(|other| are_namesakes(other, &live[index]))
            }
        }
    }

    /// Carrying only one word of a `--flag value` would break the command line. So where the two
    /// have different places in the chart, neither has one.
    pub fn keep_pairs_together(&self, fields: &mut [EditedField]) {
        let pair_of = |field: &EditedField| {
            let edit = &field.difference;
            let (Step::Item(item), list) = edit.path.0.split_last()? else {
                return None;
            };
            let (words, index) = match (item.declared, item.live) {
                _ if field.is_drift() || !is_command_line(list) => return None,
                (None, Some(index)) => (live_at(list, self.live), index),
                (Some(index), None) => (declared_at(list, self.old), index),
                _ => return None,
            };
            Some((
                list.to_vec(),
                edit.is_addition(),
                flag_of_pair(items(words), index)?,
            ))
        };
        let pairs: Vec<_> = fields.iter().map(pair_of).collect();
        for second in 1..fields.len() {
            let [flag, value] = &mut fields[second - 1..=second] else {
                continue;
            };
            if pairs[second].is_some()
                && pairs[second] == pairs[second - 1]
                && flag.in_chart != value.in_chart
            {
                (flag.in_chart, value.in_chart) = (InChart::Gone, InChart::Gone);
            }
        }
    }

    /// Whether the path leads through a list without keys whose items the chart moves. An item of such
    /// a list is known only by its position.
    pub fn is_in_shifted_list(&self, path: &Path) -> bool {
        path.0.iter().enumerate().any(|(depth, step)| {
            if !matches!(step, Step::Item(item) if item.key.is_empty()) {
                return false;
            }
            let list = Path(path.0[..depth].to_vec()).without_positions();
            let mut of_items = self.chart_changes.iter().filter(|change| {
                change.path.0.len() <= depth + 1
                    && change.path.without_positions().0.starts_with(&list.0)
            });
            match (of_items.next(), of_items.next()) {
                (None, _) => false,
                (Some(only), None) => only.kind != DifferenceKind::Changed,
                _ => true,
            }
        })
    }
}

/// The items of the `new` list that the `old` one lacks.
fn added_items<'a>(old: &'a [Value], new: &'a [Value]) -> impl Iterator<Item = &'a Value> {
    let old: HashSet<_> = old.iter().collect();
    new.iter().filter(move |item| !old.contains(item))
}

fn is_command_line(list: &[Step]) -> bool {
    list.last()
        .and_then(Step::field)
        .is_some_and(|name| COMMAND_LINES.contains(&name))
}

/// Whether the `edit` removes an item of which the `live` list has no copy left.
fn is_sole_removal(edit: &Difference, live: &Value) -> bool {
    let (Some((_, list)), Some(removed)) = (edit.path.0.split_last(), &edit.desired) else {
        return false;
    };
    edit.is_removed_item() && !items(live_at(list, live)).contains(removed)
}

/// Whether the `writes` towards the object that is `sent` undo the edit of a `field`. That one of them
/// overlaps it says so of most, but little of a whole item, which may be paired with any other.
pub fn is_undone(
    field: &EditedField,
    is_overlapped: bool,
    [sent, live]: [&Value; 2],
    writes: &[Difference],
) -> bool {
    let edit = &field.difference;
    let is_removal = is_sole_removal(edit, live) && field.in_chart != InChart::Agrees;
    let is_addition = edit.is_added_item() && field.in_chart == InChart::Unchanged;
    let (Some((_, list)), true) = (edit.path.0.split_last(), is_removal || is_addition) else {
        return is_overlapped;
    };
    let mut places = writes
        .iter()
        .filter_map(|write| partner(list, LIVE, write, [LIVE, DECLARED]));
    let Some(sent) = places.next().and_then(|place| sent.pointer(&place)) else {
        return is_overlapped;
    };
    let live = live_at(list, live);
    let item = edit.live.as_ref().or(edit.desired.as_ref());
    let [in_sent, in_live] = [sent, live].map(|list| {
        items(list)
            .iter()
            .filter(|other| Some(*other) == item)
            .count()
    });
    match &field.in_chart {
        _ if is_addition => is_overlapped && in_sent < in_live,
        InChart::Changed(Some(successor)) => items(sent).contains(successor),
        InChart::Unchanged => in_sent > 0,
        _ => true,
    }
}

/// If the path of `other` leads through the item at `steps`: a JSON pointer to the item that it
/// pairs that with. `ours` and `shared` are the indexes that both have of the same object.
fn partner(
    steps: &[Step],
    ours: Side,
    other: &Difference,
    [shared, opposite]: [Side; 2],
) -> Option<String> {
    let follow = |(step, theirs): (&Step, &Step)| match (step, theirs) {
        (Step::Item(item), Step::Item(theirs)) if ours(item) == shared(theirs) => {
            Some(Step::Item(Item {
                live: Some(opposite(theirs)?),
                ..Item::default()
            }))
        }
        (Step::Field(_), _) if step == theirs => Some(step.clone()),
        _ => None,
    };
    let paired = steps
        .iter()
        .zip(other.path.0.get(..steps.len())?)
        .map(follow);
    Some(Path(paired.collect::<Option<_>>()?).pointer())
}
