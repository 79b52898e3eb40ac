//! Follows an edit in a list without keys from the old manifest to the new one. A comparison pairs
//! the items of such a list by a guess, and a value must not be carried into another item.

use std::cell::OnceCell;

use serde_json::Value;

use crate::compare::{Additions, COMMAND_LINES, Difference, DifferenceKind, compare};
use crate::object::items;
use crate::object::list_items::{fits_beside, has_other_subject};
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
            let to_new = self
                .to_new
                .get_or_init(|| compare(self.live, self.new, self.root, Additions::All));
            let forwards = from_new
                .iter()
                .filter_map(|other| partner(item, LIVE, other, [LIVE, DECLARED]));
            let backwards = to_new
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
        let is_command_line = list
            .last()
            .and_then(Step::field)
            .is_some_and(|name| COMMAND_LINES.contains(&name));
        fits_beside(items(declared), items(live), index, is_command_line)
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
