//! The values that may make a chart render one change, the likeliest first. No I/O.
//!
//! A key is suspected by its name, by its shape, or because it has a text that the change replaces.

mod chart;
mod graft;
mod image;
mod level;
mod ranking;
mod text;

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use serde_json::Value;

pub use self::chart::ChartValues;
use self::chart::ValuesNode;
use self::graft::{graft, is_within};
use self::level::FieldChange;
use self::ranking::{Vocabulary, likeness, likeness_as_overlay, words};
use self::text::TextChange;
use super::values::{Assignments, child, is_scalar};
use crate::compare::Difference;
use crate::object::path::Path;
use crate::object::{Declared, is_zero, items, plain_text};

/// What a key gains by having the value that is declared now.
const FOR_VALUE: i32 = 5;
/// What a key loses if no file of the chart spells it out.
const FOR_BEING_MADE_UP: i32 = 3;
/// What a key loses if it is only a part of what was removed.
const FOR_BEING_IN_REMOVED: i32 = 10;
/// What a key loses if it overrides all of a file, which then no longer follows other values.
const FOR_COPYING_FILE: i32 = 10;

struct Guesser<'a> {
    chart: &'a ChartValues<'a>,
    vocabulary: Vocabulary,
    guesses: Vec<Guess>,
}

struct Guess {
    score: i32,
    /// Of the key that was suspected.
    depth: usize,
    assignments: Assignments,
}

/// For the `differences` between the `object` and its `live` body. `all` has those of the
/// object's other changes too, since some values are valid only together.
pub fn for_change(
    chart: &ChartValues<'_>,
    object: &Declared,
    live: &Value,
    differences: &[Difference],
    all: &[Difference],
) -> Vec<Assignments> {
    let Some(first) = differences.first() else {
        return Vec::new();
    };
    let mut guesser = Guesser::new(chart, object, &first.path);
    let levels = level::of_object(object, live, &first.path, differences);
    let is_file = first
        .desired
        .as_ref()
        .is_some_and(|text| plain_text(text).contains('\n'));
    let bonus_of_whole = if is_file { -FOR_COPYING_FILE } else { 0 };
    let (whole, parts) = levels.split_at(usize::from(!object.id.is_secret()));
    guesser.by_structure(whole, bonus_of_whole);
    guesser.by_structure(parts, 0);
    if all.len() > differences.len() {
        guesser.by_structure(
            &level::of_object(object, live, &first.path, all),
            bonus_of_whole - 1,
        );
    }
    if let Some(FieldChange {
        name,
        before,
        after,
        ..
    }) = levels.last()
        && is_scalar(before)
        && is_scalar(after)
    {
        let (old, new) = (plain_text(before), plain_text(after));
        if name == "image" {
            guesser.by_image_parts(&old, &new);
        }
        let change = TextChange::new(&old, &new);
        guesser.vocabulary.add(change.context());
        guesser.by_text(name, &change);
        guesser.by_structure(&level::of_file(name, &old, &new), 0);
    }
    guesser.ranked()
}

/// For an object that was deleted: the switches that may leave it out.
pub fn for_absence(chart: &ChartValues<'_>, object: &Declared) -> Vec<Assignments> {
    let mut guesser = Guesser::new(chart, object, &Path::default());
    for place in chart.places.iter().filter(|place| *place.value == true) {
        let is_switch = |word: &String| ["enabled", "enable", "create"].contains(&word.as_str());
        if words(place.name()).iter().any(is_switch) {
            guesser.add(place, 0, false.into());
        }
    }
    guesser.ranked()
}

impl<'a> Guesser<'a> {
    fn new(chart: &'a ChartValues<'a>, object: &Declared, path: &Path) -> Self {
        Self {
            chart,
            vocabulary: Vocabulary::new(object, path),
            guesses: Vec::new(),
        }
    }

    fn add(&mut self, place: &ValuesNode<'_>, bonus: i32, new: Value) {
        self.add_assignments(place, bonus, self.chart.assignments(place, new));
    }

    fn add_assignments(&mut self, place: &ValuesNode<'_>, bonus: i32, assignments: Assignments) {
        if !assignments.is_empty() {
            let score = self.vocabulary.score(&place.names) + bonus;
            self.guesses.push(Guess {
                score,
                depth: place.key.len(),
                assignments,
            });
        }
    }

    /// Of equal guesses the shorter key comes first, and then the one that was made first.
    fn ranked(mut self) -> Vec<Assignments> {
        self.guesses
            .sort_by_key(|guess| (Reverse(guess.score), guess.depth));
        let mut seen = HashSet::new();
        let ranked = self.guesses.into_iter().map(|guess| guess.assignments);
        ranked
            .filter(|assignments| seen.insert(assignments.clone()))
            .collect()
    }

    /// Keys that are named like one of the `levels`, or that have a part of its content.
    fn by_structure(&mut self, levels: &[FieldChange], mut bonus: i32) {
        let chart = self.chart;
        for level in levels.iter().filter(|level| level.before != level.after) {
            for place in &chart.places {
                self.try_place(place, level, bonus);
            }
            let names = chart
                .names_read
                .iter()
                .filter(|name| likeness(name, &level.name) > 0);
            for place in self.made_up_places(&names.map(|name| vec![(*name).to_owned()]).collect())
            {
                self.try_place(&place, level, bonus - FOR_BEING_MADE_UP);
            }
            if level.after.is_null() && !level.is_shared {
                bonus -= FOR_BEING_IN_REMOVED;
            }
        }
    }

    fn try_place(&mut self, place: &ValuesNode<'_>, level: &FieldChange, mut bonus: i32) {
        let FieldChange {
            name,
            name_for_overlay,
            before,
            after,
            is_shared,
        } = level;
        let mut for_name = likeness(place.name(), name);
        if place.value.is_object() && after.is_object() {
            for_name = for_name.max(likeness_as_overlay(&place.names, name_for_overlay));
        }
        // A scalar that merely has the same value is left to the search by text.
        let holds_declared = is_within(place.value, before) && (for_name > 0 || !is_scalar(before));
        if (for_name == 0 || (place.is_in_list() && !is_zero(place.value))) && !holds_declared {
            return;
        }
        bonus += for_name + if holds_declared { FOR_VALUE } else { 0 };
        if after.is_null() && place.value["enabled"] == true {
            let mut off = place.value.clone();
            off["enabled"] = false.into();
            self.add(place, bonus, off);
        }
        for mut new in graft(place.value, before, after) {
            if before.is_null() && new["enabled"] == false {
                new["enabled"] = true.into();
            }
            self.add(place, bonus, new);
        }
        if before.is_array() {
            let is_own_shape = !items(place.value)
                .iter()
                .any(|item| items(before).contains(item));
            for new in graft::by_analogy(place.value, before, after) {
                self.add(place, bonus + if is_own_shape { 1 } else { -1 }, new);
            }
        }
        // A key that displaces a preset, or what it would inherit, must repeat the rest of that.
        if !is_shared && !is_scalar(after) && is_zero(place.value) {
            for new in graft(place.value, &Value::Null, after) {
                self.add(place, bonus - 1, new);
            }
        }
    }

    /// Each of the `ends` under each map that is named after the object. A template may look there
    /// first, through a variable, although `values.yaml` has only the key that all share.
    fn made_up_places(&self, ends: &BTreeSet<Vec<String>>) -> Vec<ValuesNode<'a>> {
        let is_own = |place: &&ValuesNode<'_>| {
            place.value.is_object()
                && !place.is_in_list()
                && self.vocabulary.names_object(place.name())
        };
        let own = self.chart.places.iter().filter(is_own);
        let keys = own.flat_map(|map| ends.iter().map(|end| [map.key.as_slice(), end].concat()));
        keys.map(|key| ValuesNode::at(key, self.chart.values))
            .filter(|place| place.value.is_null())
            .collect()
    }

    fn by_image_parts(&mut self, old: &str, new: &str) {
        let is_tag = |place: &&ValuesNode<'_>| {
            let last = words(place.name()).pop();
            !place.is_in_list() && last.is_some_and(|word| word == "tag" || word == "version")
        };
        let tags: Vec<_> = self.chart.places.iter().filter(is_tag).collect();
        let made_up = self.made_up_places(&[child(&["image".to_owned()], "tag")].into());
        for place in tags.into_iter().chain(&made_up) {
            let parent =
                ValuesNode::at(place.key[..place.key.len() - 1].to_vec(), self.chart.values);
            for (mut assignments, holds_declared) in
                image::guesses(&place.key, parent.value, old, new)
            {
                assignments
                    .retain(|(key, value)| super::values::get(self.chart.values, key) != value);
                let bonus = ranking::FOR_NAME + if holds_declared { 2 * FOR_VALUE } else { 0 };
                self.add_assignments(&parent, bonus, assignments);
            }
        }
    }

    /// Keys, also in lists, that have a part of the old text of the `field`, or more than that.
    fn by_text(&mut self, field: &str, change: &TextChange<'_>) {
        for place in self
            .chart
            .places
            .iter()
            .filter(|place| is_scalar(place.value))
        {
            let for_name = likeness(place.name(), field);
            for edit in change.edits_of(&plain_text(place.value)) {
                let new = if place.value.is_string() {
                    edit.text.into()
                } else {
                    text::typed(&edit.text)
                };
                let bonus =
                    FOR_VALUE + for_name + edit.evidence + self.vocabulary.hits(&edit.context);
                self.add(place, bonus, new);
            }
        }
        let Some(lines) = change.added_lines() else {
            return;
        };
        for place in self.chart.places.iter().filter(|place| !place.is_in_list()) {
            let for_name = likeness(place.name(), field).max(likeness(place.name(), "data"));
            if for_name > 0 && (place.value.is_string() || place.value.is_null()) {
                let text = plain_text(place.value);
                let gap = if text.is_empty() || text.ends_with('\n') {
                    ""
                } else {
                    "\n"
                };
                self.add(place, for_name, format!("{text}{gap}{lines}").into());
            }
        }
    }
}
