//! Follows an edit in a list without keys from the old manifest to the new one. A comparison pairs
//! the items of such a list by a guess, and a value must not be carried into another item.

use std::cell::OnceCell;

use serde_json::Value;

use super::fate::InChart;
use crate::compare::{Additions, COMMAND_LINES, Difference, DifferenceKind, compare};
use crate::object::items;
use crate::object::list_items::{are_namesakes, fits_beside, has_other_subject, is_flag};
use crate::object::path::{Item, Path, Step};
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
                .filter_map(|other| partner(item, LIVE, other, [LIVE, DECLARED]));
            let backwards = self
                .to_new()
                .iter()
                .filter_map(|other| partner(item, LIVE, other, [DECLARED, LIVE]));
            forwards
                .chain(backwards)
                .any(|place| !self.is_same_item(item, &place))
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
        let mut changed = self
            .chart_changes
            .iter()
            .filter_map(|change| partner(steps, DECLARED, change, [DECLARED, LIVE]));
        let is_another = has_other_subject(old, new)
            || items(new_list).contains(old)
            || items(old_list).contains(new);
        old == new || (!is_another && changed.any(|paired| paired == place))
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
        let old = items(
            list.iter()
                .fold(self.old, |parent, step| step.in_declared(parent)),
        );
        let mut places = (0..new.len()).filter(|at| new[*at] == *removed);
        Some(match (places.next(), places.next()) {
            _ if self.mistakes_item(edit, &[]) => InChart::Gone,
            (Some(at), None) => {
                // Without its flag, the chart's new value would be a stray word.
                let value = new
                    .get(at + 1)
                    .filter(|word| is_command_line(list) && !is_flag(word));
                if value.is_some() && value != old.get(item.index() + 1) {
                    InChart::Gone
                } else {
                    InChart::Unchanged
                }
            }
            (Some(_), Some(_)) => InChart::Gone,
            (None, _) => {
                let mut added = new.iter().filter(|other| !old.contains(other));
                let successor = added.find(|other| are_namesakes(other, removed));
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
        let declared = in_new.path.0[..list.len()]
            .iter()
            .fold(self.new, |parent, step| step.in_declared(parent));
        let live = list
            .iter()
            .fold(self.live, |parent, step| step.in_live(parent));
        fits_beside(items(declared), items(live), index, is_command_line(list))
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
    edit.is_removed_item()
        && !items(list.iter().fold(live, |parent, step| step.in_live(parent))).contains(removed)
}

/// Whether the `writes` towards the object that is `sent` undo the `edit`. That one of them overlaps
/// it says so of a field, but little of a whole item, which may be paired with any other.
pub fn is_undone(
    edit: &Difference,
    is_overlapped: bool,
    [sent, live]: [&Value; 2],
    writes: &[Difference],
) -> bool {
    let is_removal = is_sole_removal(edit, live);
    let (Some((_, list)), true) = (edit.path.0.split_last(), is_removal || edit.is_added_item())
    else {
        return is_overlapped;
    };
    let mut places = writes
        .iter()
        .filter_map(|write| partner(list, LIVE, write, [LIVE, DECLARED]));
    let Some(sent) = places.next().and_then(|place| sent.pointer(&place)) else {
        return is_overlapped;
    };
    let live = list.iter().fold(live, |parent, step| step.in_live(parent));
    let item = edit.live.as_ref().or(edit.desired.as_ref());
    let [in_sent, in_live] = [sent, live].map(|list| {
        items(list)
            .iter()
            .filter(|other| Some(*other) == item)
            .count()
    });
    if is_removal {
        in_sent > 0
    } else {
        is_overlapped && in_sent < in_live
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
