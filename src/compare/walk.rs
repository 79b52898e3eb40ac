//! Walks the declared and the live object together. Null stands for an absent value throughout.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::align::Pairing;
use super::difference::{Additions, Difference, DifferenceKind, Significance};
use super::list_keys::ListKeys;
use super::{equal, known_types, order};
use crate::object::is_zero;
use crate::object::path::{Item, Path, Step};
use crate::object::schema::{Shape, Type, ZeroValue};

/// The differences in a stable order, with those under one parent next to each other.
pub fn compare(
    declared: &Value,
    live: &Value,
    root: Type<'_>,
    additions: Additions,
) -> Vec<Difference> {
    let mut walk = Walk {
        additions,
        steps: Vec::new(),
        found: Vec::new(),
    };
    let context = Context {
        of: root,
        significance: Significance::ByOwner,
        atomic_from: None,
        undeclared_from: None,
        is_in_added_item: false,
        is_in_pod_template: false,
    };
    walk.members(declared, live, context);
    walk.found
}

/// A [`Step`] that borrows its name. Few paths end in a difference, so most need no allocation.
enum BorrowedStep<'a> {
    Field(&'a str),
    Item(Item),
}

/// What is known about the value at the current path.
#[derive(Clone, Copy)]
struct Context<'a> {
    of: Type<'a>,
    significance: Significance,
    atomic_from: Option<usize>,
    undeclared_from: Option<usize>,
    /// Inside an added item, only the items of nested keyed lists are recorded.
    is_in_added_item: bool,
    is_in_pod_template: bool,
}

struct Walk<'a> {
    additions: Additions,
    steps: Vec<BorrowedStep<'a>>,
    found: Vec<Difference>,
}

const REMOVED: DifferenceKind = DifferenceKind::Removed {
    before: 0,
    may_be_dropped: false,
};

impl<'a> Walk<'a> {
    fn record(
        &mut self,
        kind: DifferenceKind,
        desired: &Value,
        live: &Value,
        context: Context<'_>,
    ) {
        let step = |step: &BorrowedStep<'_>| match step {
            BorrowedStep::Field(name) => Step::Field((*name).to_owned()),
            BorrowedStep::Item(item) => Step::Item(item.clone()),
        };
        let present = |value: &Value| (!value.is_null()).then(|| value.clone());
        self.found.push(Difference {
            path: Path(self.steps.iter().map(step).collect()),
            kind,
            desired: present(desired),
            live: present(live),
            atomic_from: context.atomic_from,
            undeclared_from: context.undeclared_from,
            is_untyped: *context.of.shape == Shape::Unknown,
        });
    }

    fn last_field(&self) -> Option<&'a str> {
        match self.steps.last() {
            Some(BorrowedStep::Field(name)) => Some(name),
            _ => None,
        }
    }

    /// If `is_atomic`, marks the value at the current path as atomic.
    fn atomic(&self, mut context: Context<'a>, is_atomic: bool) -> Context<'a> {
        context.atomic_from = context
            .atomic_from
            .or(is_atomic.then_some(self.steps.len()));
        context
    }

    fn undeclared(&self, mut context: Context<'a>) -> Context<'a> {
        context.undeclared_from = context.undeclared_from.or(Some(self.steps.len()));
        context
    }

    /// Compares a declared value with its live value.
    fn value(&mut self, declared: &'a Value, live: &'a Value, context: Context<'a>) {
        match (declared, live) {
            (Value::Object(_), Value::Object(_)) => self.members(declared, live, context),
            (Value::Array(_), Value::Array(_)) if declared == live => {}
            (Value::Array(_), Value::Array(_)) => self.items(declared, live, context),
            (Value::Null, Value::Null) => {}
            (_, Value::Null) => self.removed(declared, context),
            _ if equal::scalars(declared, live, context.of.shape) => {}
            _ => self.record(DifferenceKind::Changed, declared, live, context),
        }
    }

    /// Records a removal for each leaf of `declared`, so that rules and ownership apply per field.
    fn removed(&mut self, declared: &'a Value, context: Context<'a>) {
        let before = self.found.len();
        match declared {
            Value::Object(_) => self.members(declared, &Value::Null, context),
            Value::Array(_) => self.items(declared, &Value::Null, context),
            _ => {}
        }
        // If every key of a declared map was skipped, the map's absence is no difference.
        let is_map_of_zero_values = matches!(context.of.shape, Shape::Map(_)) && !is_zero(declared);
        if self.found.len() == before && !is_map_of_zero_values {
            self.record(REMOVED, declared, &Value::Null, context);
        }
    }

    /// Records an addition for each leaf of `live`, since each may have a different manager.
    /// `declared` is null, or a zero value that the server treats as unset.
    fn added(&mut self, declared: &Value, live: &'a Value, context: Context<'a>) {
        let context = self.undeclared(context);
        match live {
            Value::Object(members) if !members.is_empty() => {
                self.members(&Value::Null, live, context);
            }
            Value::Array(items) if !items.is_empty() => self.items(&Value::Null, live, context),
            _ if context.is_in_added_item => {}
            _ => self.record(
                DifferenceKind::Added {
                    significance: context.significance,
                    inner: Vec::new(),
                },
                declared,
                live,
                context,
            ),
        }
    }

    fn wants(&self, significance: Significance) -> bool {
        // `spec.replicas` is always checked: it may have been scaled without gaining an owner.
        self.additions == Additions::All
            || matches!(
                significance,
                Significance::Always | Significance::InstallerToo
            )
            || matches!(
                self.steps.as_slice(),
                [BorrowedStep::Field("spec"), BorrowedStep::Field("replicas")]
            )
    }

    fn members(&mut self, declared: &'a Value, live: &'a Value, context: Context<'a>) {
        let context = self.atomic(context, context.of.is_atomic(live));
        let members = |side: &'a Value| side.as_object().into_iter().flatten();
        let extra = members(live)
            .filter(|(key, _)| declared.get(key).is_none())
            .map(|(key, found)| (key, None, found));
        for (key, wanted, found) in members(declared)
            .map(|(key, wanted)| (key, Some(wanted), &live[key]))
            .chain(extra)
        {
            if known_types::is_skipped(
                self.steps.len(),
                self.last_field(),
                context.of.name(),
                key,
                declared,
            ) {
                continue;
            }
            self.steps.push(BorrowedStep::Field(key));
            self.member(key, wanted, found, context);
            self.steps.pop();
        }
    }

    fn member(
        &mut self,
        key: &str,
        wanted: Option<&'a Value>,
        found: &'a Value,
        outer: Context<'a>,
    ) {
        let parent = outer.of;
        let of = match parent.member(key) {
            Some(of) => of,
            None if found.is_null() => return,
            None => parent.with(&Shape::Any),
        };
        let field = parent.field(key);
        let mut context = self.atomic(
            Context { of, ..outer },
            field.is_some_and(|field| field.atomic),
        );
        let declared = wanted.filter(|wanted| !equal::is_undeclared(parent, key, wanted));
        if known_types::is_strict(parent.name(), key, declared.unwrap_or(found)) {
            context.significance = context.significance.max(if declared.is_some() {
                Significance::Always
            } else {
                Significance::AnyManager
            });
        }
        context.is_in_pod_template |= known_types::is_pod_template(parent.name());
        if known_types::is_config_map_data(parent.name(), key)
            || (context.is_in_pod_template && !of.keys().is_empty())
        {
            context.significance = context.significance.max(Significance::InstallerToo);
        }
        let default = field.and_then(|field| field.default.as_ref());
        match declared {
            Some(zero)
                if found.is_null()
                    && is_zero(zero)
                    && field.is_some_and(|field| field.zero == ZeroValue::Unmeasured) =>
            {
                self.record(
                    DifferenceKind::Removed {
                        before: 0,
                        may_be_dropped: true,
                    },
                    zero,
                    found,
                    context,
                );
            }
            // A non-pointer Go struct cannot be unset, so only its fields can have been removed.
            Some(declared @ Value::Object(_))
                if found.is_null() && parent.name().is_some() && default.is_some() =>
            {
                self.members(declared, found, context);
            }
            Some(declared) => self.value(declared, found, context),
            None if found.is_null() || wanted == Some(found) => {}
            None if default == Some(found)
                || known_types::is_strict_default(parent.name(), key, found) => {}
            None => {
                // The server's defaulting does not turn a declared `false` into `true`.
                if wanted == Some(&Value::Bool(false)) {
                    context.significance = context.significance.max(Significance::AnyManager);
                }
                if self.wants(context.significance) {
                    self.added(
                        wanted
                            .filter(|zero| !zero.is_array() && !zero.is_object())
                            .unwrap_or(&Value::Null),
                        found,
                        context,
                    );
                }
            }
        }
    }

    fn items(&mut self, declared: &'a Value, live: &'a Value, outer: Context<'a>) {
        let list = outer.of;
        let outer = self.atomic(
            outer,
            list.is_atomic(if live.is_null() { declared } else { live }),
        );
        let context = Context {
            of: list.item(),
            ..outer
        };
        let items = |side: &'a Value| side.as_array().map_or(&[][..], Vec::as_slice);
        let (declared, live) = (items(declared), items(live));
        let names = ListKeys::new(declared, live, list);
        let pairing = if !list.keys().is_empty() {
            Pairing::by_key(&names.declared, &names.live)
        } else if outer.significance == Significance::Always {
            Pairing::by_position(declared, live, context.of)
        } else {
            Pairing::by_content(declared, live, context.of)
        };

        let mut slots: Vec<usize> = pairing.live_of.iter().flatten().copied().collect();
        if !slots.is_sorted()
            && order::is_significant(self.last_field(), list, declared, &pairing.live_of)
        {
            self.reordered(&mut slots, live, outer);
        }

        // The server does put defaults inside a declared item.
        let inside = Context {
            significance: match context.significance {
                Significance::InstallerToo => Significance::ByOwner,
                other => other,
            },
            ..context
        };
        let mut paired_so_far = 0;
        // Items that share a key are paired in order, so a restored item must go after the earlier
        // items with its key.
        let mut after_duplicates: HashMap<&[String], usize> = HashMap::new();
        for (index, (wanted, live_index)) in declared.iter().zip(&pairing.live_of).enumerate() {
            let context = self.enter(names.item(Some(index), *live_index), inside);
            let key = match names.declared.get(index) {
                Some(key) if names.declared_occurrences[index].1 > 1 => Some(key.as_slice()),
                _ => None,
            };
            if let Some(live_index) = live_index {
                after_duplicates.extend(key.map(|key| (key, live_index + 1)));
                self.value(wanted, &live[*live_index], context);
                paired_so_far += 1;
            } else {
                // Restore the item after the previous paired item, or else before the first one.
                let before = if paired_so_far > 0 {
                    slots[paired_so_far - 1] + 1
                } else {
                    slots.first().copied().unwrap_or(0)
                };
                let before = key.map_or(before, |key| {
                    *after_duplicates
                        .entry(key)
                        .and_modify(|at| *at = before.max(*at))
                        .or_insert(before)
                });
                self.record(
                    DifferenceKind::Removed {
                        before,
                        may_be_dropped: false,
                    },
                    wanted,
                    &Value::Null,
                    context,
                );
            }
            self.steps.pop();
        }

        let (gone, extra) = pairing.single();
        let second_key = known_types::second_key(context.of.name());
        let second =
            |item: &Value| second_key.map(|key| item[key].as_str().unwrap_or_default().to_owned());
        let displaced: HashSet<_> = gone
            .iter()
            .filter_map(|index| second(&declared[*index]))
            .collect();
        for index in extra {
            let mut context = self.enter(names.item(None, Some(index)), context);
            if second(&live[index]).is_some_and(|name| displaced.contains(&name)) {
                context.significance = Significance::Always;
            }
            if self.wants(context.significance)
                && !(context.is_in_added_item && list.keys().is_empty())
            {
                self.added_item(&live[index], context);
            }
            self.steps.pop();
        }
    }

    /// Records that the declared items are at the live indexes `slots`, which it then sorts.
    fn reordered(&mut self, slots: &mut [usize], live: &[Value], context: Context<'a>) {
        let shown = |index: &usize| match &live[*index] {
            item if context.of.keys() == ["name"] => item["name"].clone(),
            item => item.clone(),
        };
        let (order, as_declared) = (slots.to_vec(), slots.iter().map(shown).collect());
        slots.sort_unstable();
        let as_live = slots.iter().map(shown).collect();
        self.record(
            DifferenceKind::Reordered(order),
            &as_declared,
            &as_live,
            context,
        );
    }

    /// Steps into a list item. `managedFields` treats items that share a key as one atomic value.
    fn enter(&mut self, item: Item, context: Context<'a>) -> Context<'a> {
        let is_duplicate = item.occurrence.is_some();
        self.steps.push(BorrowedStep::Item(item));
        self.atomic(context, is_duplicate)
    }

    fn added_item(&mut self, item: &'a Value, context: Context<'a>) {
        let context = self.undeclared(context);
        let before = self.found.len();
        if context.atomic_from.is_none() && !context.is_in_added_item {
            self.members(
                &Value::Null,
                item,
                Context {
                    is_in_added_item: true,
                    ..context
                },
            );
        }
        let inner = self.found.split_off(before);
        self.record(
            DifferenceKind::Added {
                significance: context.significance,
                inner,
            },
            &Value::Null,
            item,
            context,
        );
    }
}
