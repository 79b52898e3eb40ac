//! Looks up the managers that own a field in `managedFields`.
//!
//! <https://kubernetes.io/docs/reference/using-api/server-side-apply/>

use std::cell::OnceCell;
use std::collections::HashMap;

use serde_json::{Map, Value};

use super::live::{LiveObject, ManagedFieldsEntry};
use super::manager::{ManagerRoles, Role};
use super::path::{Path, Step};

pub struct Ownership<'a> {
    live: &'a LiveObject,
    owners: Vec<FieldOwner<'a>>,
}

pub struct FieldOwner<'a> {
    pub entry: &'a ManagedFieldsEntry,
    pub role: Role,
    fields: OnceCell<Node>,
}

/// How closely a manager's field set matches a path, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OwnershipMatch {
    /// The manager owns an atomic list or map that contains the value, at this depth. A deeper
    /// match wins, since it proves that the outer container is not atomic.
    Around(usize),
    /// The manager owns a field inside the value.
    Inside,
    Exact,
}

/// A `fieldsV1` tree with its list keys turned into indexes of the live object.
#[derive(Default)]
struct Node {
    is_member: bool,
    is_leaf: bool,
    /// The live object lacks this list, of which the manager owns an item.
    has_absent_items: bool,
    fields: HashMap<String, Node>,
    items: HashMap<usize, Node>,
}

impl<'a> Ownership<'a> {
    pub fn new(live: &'a LiveObject, roles: ManagerRoles<'_>) -> Self {
        let owner = |entry| FieldOwner {
            entry,
            role: roles.role(entry, live),
            fields: OnceCell::new(),
        };
        Self {
            live,
            owners: live
                .managed
                .iter()
                .filter(|entry| entry.subresource != "status")
                .map(owner)
                .collect(),
        }
    }

    pub fn all(&self) -> &[FieldOwner<'a>] {
        &self.owners
    }

    /// The managers whose field sets match `path` most closely, and how closely. Containers at
    /// depth `atomic_from` and below may be atomic, and so owned as a whole.
    pub fn of(
        &self,
        path: &Path,
        atomic_from: Option<usize>,
    ) -> (Vec<&FieldOwner<'a>>, Option<OwnershipMatch>) {
        let owner_matches = self.owners.iter().map(|owner| {
            let fields = owner
                .fields
                .get_or_init(|| Node::new(&owner.entry.field_set(), &self.live.body));
            (owner, fields.ownership_match(path, atomic_from))
        });
        let owner_matches: Vec<_> = owner_matches
            .filter(|(_, ownership_match)| ownership_match.is_some())
            .collect();
        let closest = owner_matches
            .iter()
            .filter_map(|(_, ownership_match)| *ownership_match)
            .max();
        (
            owner_matches
                .into_iter()
                .filter(|(_, ownership_match)| *ownership_match == closest)
                .map(|(owner, _)| owner)
                .collect(),
            closest,
        )
    }

    /// The same for a `path` that the live object lacks, judged at its first absent step.
    pub fn of_absent(
        &self,
        path: &Path,
        atomic_from: Option<usize>,
    ) -> (Vec<&FieldOwner<'a>>, Option<OwnershipMatch>) {
        let (owners, closest) = self.of(&path.up_to_first_gap(&self.live.body), atomic_from);
        // Server-side apply owns the nulls and zeros that the server does not store. It goes on
        // owning them after somebody has removed the probe or the list that they were declared in.
        if closest == Some(OwnershipMatch::Inside) && self.of(path, atomic_from).1.is_none() {
            return (Vec::new(), None);
        }
        (owners, closest)
    }
}

/// Whether the place itself is in the field set, and not only fields below it.
fn is_member(set: &Map<String, Value>) -> bool {
    set.is_empty() || set.contains_key(".")
}

impl Node {
    fn new(set: &Map<String, Value>, live: &Value) -> Self {
        let mut node = Self {
            is_member: is_member(set),
            is_leaf: set.is_empty(),
            ..Self::default()
        };
        let mut finder = ItemFinder::new(live);
        for (key, below) in set {
            let Some(below) = below.as_object() else {
                continue;
            };
            if let Some(name) = key.strip_prefix("f:") {
                node.fields
                    .insert(name.to_owned(), Self::new(below, &live[name]));
            } else if live.is_null() {
                node.has_absent_items |= key != "." && is_member(below);
            } else {
                for &index in finder.find(key) {
                    node.items.insert(index, Self::new(below, &live[index]));
                }
            }
        }
        node
    }

    fn ownership_match(&self, path: &Path, atomic_from: Option<usize>) -> Option<OwnershipMatch> {
        let mut node = self;
        for (depth, step) in path.0.iter().enumerate() {
            if node.is_leaf {
                // A leaf above the path is either an atomic container, which covers the path, or a
                // container that was applied empty, which does not.
                return atomic_from
                    .is_some_and(|from| depth >= from && depth > 0)
                    .then_some(OwnershipMatch::Around(depth));
            }
            node = match step {
                Step::Field(name) => node.fields.get(name)?,
                Step::Item(_) if node.has_absent_items => return Some(OwnershipMatch::Inside),
                Step::Item(item) => node.items.get(&item.live?)?,
            };
        }
        Some(if node.is_member {
            OwnershipMatch::Exact
        } else {
            OwnershipMatch::Inside
        })
    }
}

/// Finds the items of one list that `fieldsV1` keys such as `k:{"name":"web"}` and `v:"a"` name.
pub struct ItemFinder<'a> {
    items: &'a [Value],
    /// For each set of key field names, the positions of the items by key. `None` serves `v:` keys,
    /// which hold an item's whole value.
    indexes: HashMap<Option<Vec<String>>, HashMap<String, Vec<usize>>>,
}

impl<'a> ItemFinder<'a> {
    pub fn new(list: &'a Value) -> Self {
        Self {
            items: list.as_array().map_or(&[], Vec::as_slice),
            indexes: HashMap::new(),
        }
    }

    pub fn find(&mut self, key: &str) -> &[usize] {
        let Some((form, Ok(wanted))) = key
            .split_once(':')
            .map(|(form, json)| (form, serde_json::from_str::<Value>(json)))
        else {
            return &[];
        };
        let names: Option<Vec<String>> = match &wanted {
            Value::Object(key) if form == "k" => Some(key.keys().cloned().collect()),
            _ => None,
        };
        let spell = |item: &Value| match &names {
            Some(names) => names
                .iter()
                .map(|name| item[name].to_string() + ",")
                .collect(),
            None => item.to_string(),
        };
        let index = self.indexes.entry(names.clone()).or_insert_with(|| {
            let mut index: HashMap<String, Vec<usize>> = HashMap::new();
            for (position, item) in self.items.iter().enumerate() {
                index.entry(spell(item)).or_default().push(position);
            }
            index
        });
        index.get(&spell(&wanted)).map_or(&[], Vec::as_slice)
    }
}
