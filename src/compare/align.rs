//! Pairs the items of a declared list with the items of the live list.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;

use super::equal;
use crate::object::diff::diff;
use crate::object::plain_text;
use crate::object::schema::Type;

/// How far to each side `pair_best` looks for a match. The bound keeps long lists linear in time.
const SEARCH_WINDOW: usize = 64;

/// The longest command line that `by_flag` takes, since its time grows with the square.
const MAX_WORDS: usize = 1000;

#[derive(Clone)]
pub struct Pairing {
    /// For each declared item, its live index.
    pub live_of: Vec<Option<usize>>,
    /// For each live item, whether it has a declared partner.
    pub is_paired: Vec<bool>,
}

/// The values of an item's key fields, with the server's defaults filled in.
pub fn key_of(item: &Value, list: Type<'_>) -> Vec<String> {
    let of = list.item();
    let value = |name: &String| {
        let default = of.field(name).and_then(|field| field.default.as_ref());
        let stated = Some(&item[name]).filter(|value| !equal::is_undeclared(of, name, value));
        plain_text(stated.or(default).unwrap_or(&item[name]))
    };
    list.keys().iter().map(value).collect()
}

impl Pairing {
    /// Pairs items with equal keys. If a key repeats, its items pair in order.
    pub fn by_key(declared: &[Vec<String>], live: &[Vec<String>]) -> Self {
        let mut pairing = Self::new(declared.len(), live.len());
        pairing.pair_equal(|index| &declared[index], |index| &live[index]);
        pairing
    }

    /// For a list whose order matters. Pairs the items that match at the start and at the end, then
    /// those that are alike, and the rest by position.
    pub fn by_position(declared: &[Value], live: &[Value], item: Type<'_>) -> Self {
        if let Some(pairing) = Self::by_flag(declared, live) {
            return pairing;
        }
        let mut pairing = Self::new(declared.len(), live.len());
        if declared.len() != live.len() {
            pairing.pair_ends(|d, l| declared[d] == live[l]);
            pairing.pair_ends(|d, l| equal::fits(&declared[d], &live[l], item));
            // An edited item, beside one that was put in or taken out.
            let mut by_likeness = pairing.clone();
            by_likeness.pair_best(|d, l| likeness(&declared[d], &live[l], item));
            by_likeness.pair_in_order();
            if by_likeness.live_of.iter().flatten().is_sorted() {
                return by_likeness;
            }
        }
        pairing.pair_in_order();
        pairing
    }

    /// For a command line whose words have shifted: `--level=1` pairs with `--level=2`, wherever
    /// other words were put in or taken out.
    fn by_flag(declared: &[Value], live: &[Value]) -> Option<Self> {
        fn flags(words: &[Value]) -> Option<Vec<&str>> {
            if words.len() > MAX_WORDS {
                return None;
            }
            let flag = |word| Value::as_str(word)?.split('=').next();
            words.iter().map(flag).collect()
        }
        let (old, new) = (flags(declared)?, flags(live)?);
        let in_place = old.iter().zip(&new).filter(|(a, b)| a == b).count();
        // Two words that have changed places are two changes.
        if old.len() == new.len() && old.len() - in_place <= 2 {
            return None;
        }
        let mut pairing = Self::new(old.len(), new.len());
        // A flag may be repeated with other values, so whole words are paired first.
        pairing.pair_ends(|d, l| declared[d] == live[l]);
        let (old_left, new_left) = pairing.single();
        let [old, new] = [(old, &old_left), (new, &new_left)]
            .map(|(flags, left)| left.iter().map(|at| flags[*at]).collect::<Vec<_>>());
        for step in diff(&old, &new, None) {
            for (d, l) in step.old_range().zip(step.new_range()) {
                pairing.pair(old_left[d], new_left[l]);
            }
        }
        Some(pairing)
    }

    /// For a list without keys, whose live items may have gained defaults or neighbours. Pairs
    /// exact matches first, then looser matches.
    pub fn by_content(declared: &[Value], live: &[Value], item: Type<'_>) -> Self {
        let mut pairing = Self::new(declared.len(), live.len());
        let fits = |d: usize, l: usize| equal::fits(&declared[d], &live[l], item);
        if declared.len() == live.len()
            && (live.len() == 1 || (0..live.len()).all(|index| fits(index, index)))
        {
            pairing.pair_in_order();
            return pairing;
        }
        pairing.pair_ends(|d, l| declared[d] == live[l]);
        if declared.len() == live.len() {
            pairing.pair_in_place(|index| declared[index] == live[index]);
        }
        pairing.pair_equal(|d| declared[d].to_string(), |l| live[l].to_string());
        pairing.pair_ends(fits);
        pairing.pair_best(|d, l| usize::from(fits(d, l)));
        if declared.len() == live.len() {
            pairing.pair_in_order();
        } else {
            pairing.pair_best(|d, l| likeness(&declared[d], &live[l], item));
        }
        pairing
    }

    fn new(declared: usize, live: usize) -> Self {
        Self {
            live_of: vec![None; declared],
            is_paired: vec![false; live],
        }
    }

    fn pair(&mut self, declared: usize, live: usize) {
        self.live_of[declared] = Some(live);
        self.is_paired[live] = true;
    }

    /// The declared and the live indexes that are not paired yet.
    pub fn single(&self) -> (Vec<usize>, Vec<usize>) {
        (
            (0..self.live_of.len())
                .filter(|index| self.live_of[*index].is_none())
                .collect(),
            (0..self.is_paired.len())
                .filter(|index| !self.is_paired[*index])
                .collect(),
        )
    }

    fn pair_in_order(&mut self) {
        let (declared, live) = self.single();
        declared
            .into_iter()
            .zip(live)
            .for_each(|(d, l)| self.pair(d, l));
    }

    fn pair_in_place(&mut self, agree: impl Fn(usize) -> bool) {
        for index in self.single().0 {
            if !self.is_paired[index] && agree(index) {
                self.pair(index, index);
            }
        }
    }

    fn pair_ends(&mut self, agree: impl Fn(usize, usize) -> bool) {
        let (declared, live) = self.single();
        declared
            .into_iter()
            .zip(live)
            .take_while(|(d, l)| agree(*d, *l))
            .for_each(|(d, l)| self.pair(d, l));
        let (declared, live) = self.single();
        let backwards = declared.into_iter().rev().zip(live.into_iter().rev());
        backwards
            .take_while(|(d, l)| agree(*d, *l))
            .for_each(|(d, l)| self.pair(d, l));
    }

    fn pair_equal<K: std::hash::Hash + Eq>(
        &mut self,
        declared_key: impl Fn(usize) -> K,
        live_key: impl Fn(usize) -> K,
    ) {
        let (declared, live) = self.single();
        if declared.is_empty() {
            return;
        }
        let mut waiting: HashMap<K, VecDeque<usize>> = HashMap::new();
        for index in live {
            waiting.entry(live_key(index)).or_default().push_back(index);
        }
        for index in declared {
            if let Some(found) = waiting
                .get_mut(&declared_key(index))
                .and_then(VecDeque::pop_front)
            {
                self.pair(index, found);
            }
        }
    }

    /// Pairs each unpaired declared item with the nearby live item that scores highest, above zero.
    fn pair_best(&mut self, score: impl Fn(usize, usize) -> usize) {
        let (declared, live) = self.single();
        let mut expected: usize = 0;
        for index in declared {
            let nearby =
                expected.saturating_sub(SEARCH_WINDOW)..live.len().min(expected + SEARCH_WINDOW);
            let scored = nearby
                .filter(|at| !self.is_paired[live[*at]])
                .map(|at| (score(index, live[at]), at));
            let best = scored
                .filter(|(score, _)| *score > 0)
                .max_by_key(|(score, at)| (*score, usize::MAX - at.abs_diff(expected)));
            if let Some((_, at)) = best {
                self.pair(index, live[at]);
                expected = at + 1;
            }
        }
    }
}

/// The number of declared fields that `live` matches, or 0 if that is less than half of them.
fn likeness(declared: &Value, live: &Value, of: Type<'_>) -> usize {
    let Some(members) = declared.as_object() else {
        return 0;
    };
    let is_shared = |(key, value): &(&String, &Value)| {
        of.member(key)
            .is_some_and(|member| equal::fits(value, &live[*key], member))
    };
    let shared = members.iter().filter(is_shared).count();
    if shared * 2 >= members.len() {
        shared
    } else {
        0
    }
}
