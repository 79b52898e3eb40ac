//! The changes that are up for a decision. No I/O.

use std::slice;

use crate::check::Checked;
use crate::compare::{Difference, DifferenceKey};
use crate::journal::RecordedPart;
use crate::model::{Code, Error, ObjectResult, ObjectStatus, State};
use crate::object::Identity;
use crate::object::path::Path;
use crate::object::pattern::Pattern;
use crate::object::schema::builtin;
use crate::rules::{Address, Named, Write};
use crate::verdict::Finding;

#[derive(Default)]
pub struct Agenda {
    /// In the order of the releases and their objects.
    pub items: Vec<AgendaItem>,
    /// A sentence for each address that names no drift.
    pub idle: Vec<String>,
}

/// One change, or an object that is missing, terminating or extra.
#[derive(Default)]
pub struct AgendaItem {
    /// Where it is among the releases, and among the objects of that release.
    pub release: usize,
    pub object: usize,
    /// `None` if it is about the whole object.
    pub change: Option<Difference>,
    /// They include the values as they were seen, so a later edit is not taken for this change.
    pub keys: Vec<DifferenceKey>,
    /// The write that made the change, if `managedFields` tells.
    pub written: Option<Write>,
    /// Who made the change, if a witness saw that.
    pub user: Option<String>,
    pub is_held: bool,
    /// `None` leaves it as it is.
    pub choice: Option<Choice>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    Revert,
    Accept,
    Hold,
    /// Left to `adopt`, which needs Helm.
    Adopt,
}

/// Fails on the first address that names no declared object, or has a path that can match nothing.
pub fn check_addresses(only: &[Address], releases: &[Checked]) -> Result<(), Error> {
    for address in only {
        let objects = releases.iter().flat_map(|release| &release.objects);
        let mut named = objects
            .filter_map(|object| Some((object, named_by(address, object)?)))
            .peekable();
        let Some((first, parts)) = named.peek() else {
            // The objects of a release that could not be read are not known.
            let mut unreadable = releases.iter().filter(|release| release.objects.is_empty());
            return Err(unreadable
                .find_map(|release| release.error.clone())
                .unwrap_or_else(|| {
                    Error::new(
                        Code::NoObject,
                        format!("--only {address} names no declared object"),
                    )
                    .with_hint(
                        "write [NAMESPACE/]KIND/NAME[:PATH], with the names that `check` prints",
                    )
                }));
        };
        let (kind, mut impossible) = (&first.id().kind, parts.paths().collect::<Vec<_>>());
        for (object, _) in named {
            impossible.retain(|path| !can_match(path, object));
        }
        if let Some(path) = impossible.first() {
            let message = format!("--only {address} can match nothing: no {kind} has {path}");
            let error = Error::new(Code::BadInput, message);
            return Err(error.with_hint("write the path as `check` prints it"));
        }
    }
    Ok(())
}

fn named_by<'a>(address: &'a Address, object: &ObjectResult) -> Option<Named<'a>> {
    Named::by(slice::from_ref(address), &object.desired.declared)
}

fn can_match(path: &Pattern, object: &ObjectResult) -> bool {
    let id = object.id();
    let Some(comparison) = object.status.comparison() else {
        return path.can_match(builtin::type_of(&id.api_version, &id.kind));
    };
    // A field may be newer than the built-in table.
    let bodies = [&object.desired.declared.body, &comparison.live.body];
    path.can_match(comparison.root_type(id))
        || bodies.iter().any(|body| !path.values_in(body).is_empty())
}

impl AgendaItem {
    /// For the history. `object` is the one that the item is about.
    pub fn target(&self, object: &ObjectResult) -> (Identity, RecordedPart) {
        let by = self.written.as_ref().map(|write| write.by.clone());
        let target = match (&self.change, &object.status) {
            (Some(change), _) => RecordedPart::Change {
                difference: change.clone(),
                by,
                user: self.user.clone(),
            },
            (None, ObjectStatus::Extra(..)) => RecordedPart::Extra(object.user.clone()),
            (None, _) => RecordedPart::Missing(object.user.clone()),
        };
        (object.id().clone(), target)
    }

    /// Its change, unless that is a removed struct, which a check finds as several differences.
    pub fn sole_difference(&self) -> Option<&Difference> {
        match self.keys.len() {
            1 => self.change.as_ref(),
            _ => None,
        }
    }
}

impl Agenda {
    /// All the drift that `only` names, or all there is if that is empty. A release that is unknown
    /// is left alone.
    pub fn of(releases: &[Checked], only: &[Address]) -> Result<Self, Error> {
        check_addresses(only, releases)?;
        let mut idle = Vec::new();
        for address in only.iter().filter(|address| {
            items(releases, |object| drift(object, slice::from_ref(address))).is_empty()
        }) {
            if let Some(path) = change_around(releases, address) {
                let message = format!("--only {address} names a part of the change {path}");
                return Err(
                    Error::new(Code::NoObject, message).with_hint("name that change as a whole")
                );
            }
            idle.push(idle_text(address));
        }
        Ok(Self {
            items: items(releases, |object| drift(object, only)),
            idle,
        })
    }

    /// Adds the excused differences that an address names by a path. Those can be held, adopted, or
    /// accepted on other terms.
    pub fn add_excused(&mut self, releases: &[Checked], only: &[Address]) {
        for address in only {
            let count_before = self.items.len();
            self.items
                .extend(items(releases, |object| excused(object, address)));
            if self.items.len() > count_before {
                self.idle.retain(|text| *text != idle_text(address));
            }
        }
        self.items.sort_by_key(|item| (item.release, item.object));
    }

    pub fn choose_for_all(&mut self, choice: Choice) {
        self.items
            .iter_mut()
            .for_each(|item| item.choice = Some(choice));
    }

    /// The items of one object that have this choice.
    pub fn chosen(
        &self,
        choice: Choice,
        release: usize,
        object: usize,
    ) -> impl Iterator<Item = &AgendaItem> {
        let place = |item: &AgendaItem| (item.release, item.object);
        let start = self
            .items
            .partition_point(|item| place(item) < (release, object));
        self.items[start..]
            .iter()
            .take_while(move |item| place(item) == (release, object))
            .filter(move |item| item.choice == Some(choice))
    }
}

fn idle_text(address: &Address) -> String {
    format!("--only {address} names no drift")
}

fn change_around<'a>(releases: &'a [Checked], address: &Address) -> Option<&'a Path> {
    releases
        .iter()
        .flat_map(|release| &release.objects)
        .find_map(|object| {
            let (declared, comparison) = (&object.desired.declared, object.status.comparison()?);
            let named = named_by(address, object)?;
            let mut drift = comparison.drift();
            drift
                .find(|change| named.leads_into(change, &declared.body, &comparison.live.body))
                .map(|change| &change.path)
        })
}

/// `of_object` gives the items of one object, whose place is then filled in.
fn items(
    releases: &[Checked],
    of_object: impl Fn(&ObjectResult) -> Vec<AgendaItem>,
) -> Vec<AgendaItem> {
    let mut items = Vec::new();
    for (release, checked) in releases.iter().enumerate() {
        if checked.error.is_some() {
            continue;
        }
        for (object, result) in checked.objects.iter().enumerate() {
            items.extend(of_object(result).into_iter().map(|item| AgendaItem {
                release,
                object,
                ..item
            }));
        }
    }
    items
}

fn excused(object: &ObjectResult, address: &Address) -> Vec<AgendaItem> {
    let named = named_by(address, object).filter(|named| !named.is_whole_object());
    let Some((named, comparison)) = named.zip(object.status.comparison()) else {
        return Vec::new();
    };
    let (declared, live) = (&object.desired.declared.body, &comparison.live.body);
    let differences = comparison.verdict.excused.iter().map(|(each, _)| each);
    differences
        .filter(|difference| named.includes(difference, declared, live))
        .map(|difference| AgendaItem {
            change: Some(difference.clone()),
            keys: vec![difference.key()],
            ..AgendaItem::default()
        })
        .collect()
}

fn drift(object: &ObjectResult, only: &[Address]) -> Vec<AgendaItem> {
    let declared = &object.desired.declared;
    let named = Named::by(only, declared);
    if object.status.state() != State::Drifted || (named.is_none() && !only.is_empty()) {
        return Vec::new();
    }
    let Some(comparison) = object.status.comparison() else {
        let is_named = named.is_none_or(|named| named.includes_absence());
        return Vec::from_iter(is_named.then(AgendaItem::default));
    };
    let is_named = |finding: &Finding| {
        named.as_ref().is_none_or(|named| {
            named.includes(&finding.difference, &declared.body, &comparison.live.body)
        })
    };
    let changes = comparison.changes(declared, |a, b| is_named(a) == is_named(b));
    let with_keys = changes
        .into_iter()
        .filter(|change| is_named(change.findings[0]))
        .map(|change| {
            let keys = change
                .findings
                .iter()
                .map(|finding| finding.difference.key())
                .collect();
            let Finding { by, at, user, .. } = change.findings[0].clone();
            AgendaItem {
                change: Some(change.difference),
                keys,
                is_held: change.findings[0].hold().is_some() || comparison.live.hold().is_some(),
                written: by.zip(at).map(|(by, at)| Write { by, at }),
                user,
                ..AgendaItem::default()
            }
        });
    with_keys.collect()
}
