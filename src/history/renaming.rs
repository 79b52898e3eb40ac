//! Takes out of a comparison what differs only by the releases' names and namespaces. No I/O.
//!
//! A name cannot simply be replaced everywhere: a release called `app` has the label
//! `app.kubernetes.io/name` like any other. So a text is respelled only if it then equals its
//! counterpart on the other side.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::object::{base64, plain_text};

/// The length of a DNS label, to which charts cut their names.
const MAX_NAME_LENGTH: usize = 63;

/// A key or a variable whose value is an image, such as `workerImage` or `RELATED_IMAGE_WORKER`.
const IMAGE_KEY: &str =
    r"(?i:image(?:s|[-_.]?(?:tag|name|repo\w*|ref|version))?|RELATED_IMAGE_\w+)";
static IS_IMAGE_KEY: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{IMAGE_KEY}$")));
/// Such a key or flag within a line, and its value.
static IMAGE_IN_LINE: LazyLock<Regex> = LazyLock::new(|| {
    let key = format!(r#"{IMAGE_KEY}["']?\s*[:=]|--[\w-]*{IMAGE_KEY}\s"#);
    pattern(&format!(r#"(?:{key})\s*["']?([\w./:@-]+)"#))
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// An image with another name is another image, even if that name is its release's or namespace's.
pub fn is_image_key(key: &str) -> bool {
    IS_IMAGE_KEY.is_match(key)
}

fn images_in(line: &str) -> impl Iterator<Item = &str> {
    IMAGE_IN_LINE
        .captures_iter(line)
        .map(|found| found.extract::<1>().1[0])
}

/// The words that differ between the first side and the second, the longest first.
pub struct Renaming {
    of_side: [Vec<String>; 2],
    /// The same without the full names, which may take in a part of what follows a release's name.
    short_of_side: [Vec<String>; 2],
    of_both: Vec<String>,
}

/// What a chart may put into the texts of one release.
pub struct Names<'a> {
    pub release: &'a str,
    pub namespace: &'a str,
    pub chart: &'a str,
}

impl Names<'_> {
    fn words(&self) -> [String; 3] {
        // The `fullname` of `helm create`, which most charts have.
        let mut full_name = if self.release.contains(self.chart) {
            self.release.to_owned()
        } else {
            format!("{}-{}", self.release, self.chart)
        };
        full_name.truncate(full_name.floor_char_boundary(MAX_NAME_LENGTH));
        [
            self.release.to_owned(),
            self.namespace.to_owned(),
            full_name.trim_end_matches('-').to_owned(),
        ]
    }
}

impl Renaming {
    pub fn new(one: &Names<'_>, other: &Names<'_>) -> Self {
        let longest_first = |mut words: Vec<String>| {
            words.sort_by_key(|word| Reverse(word.len()));
            words
        };
        let differing = |count: usize| {
            let pairs = one.words().into_iter().zip(other.words()).take(count);
            let pairs = pairs.filter(|(a, b)| a != b && !a.is_empty() && !b.is_empty());
            <[_; 2]>::from(pairs.unzip()).map(longest_first)
        };
        // Under one release name, another full name is the chart's doing.
        let of_side = differing(if one.release == other.release { 2 } else { 3 });
        Self {
            of_both: longest_first(of_side.concat()),
            short_of_side: differing(2),
            of_side,
        }
    }

    /// For each text of the `other` side, the position of its counterpart among those of `one`.
    pub fn pair(&self, one: &[impl AsRef<str>], other: &[impl AsRef<str>]) -> Vec<Option<usize>> {
        let (mut pairs, mut is_taken) = (vec![None; other.len()], vec![false; one.len()]);
        // The last pass is for a text that has a release's name by chance, on both sides.
        for words in [
            [&Vec::new(); 2],
            self.of_side.each_ref(),
            self.short_of_side.each_ref(),
            [&self.of_both; 2],
        ] {
            let mut free = HashMap::<_, VecDeque<_>>::new();
            for (position, text) in one.iter().enumerate().filter(|(at, _)| !is_taken[*at]) {
                let (rest, names) = without_words(text.as_ref(), words[0]);
                free.entry(rest).or_default().push_back((position, names));
            }
            for (pair, text) in pairs
                .iter_mut()
                .zip(other)
                .filter(|(pair, _)| pair.is_none())
            {
                let (rest, names) = without_words(text.as_ref(), words[1]);
                let alike = free.entry(rest).or_default();
                let found = alike
                    .iter()
                    .position(|(_, own)| self.correspond(own, &names));
                *pair = found.and_then(|at| alike.remove(at)).map(|(at, _)| at);
                if let Some(position) = *pair {
                    is_taken[position] = true;
                }
            }
        }
        pairs
    }

    /// Whether each place has the same word on both sides, or on each side one of its own. A side
    /// that names the other, as production may name staging's database, differs from it.
    fn correspond(&self, one: &[&String], other: &[&String]) -> bool {
        let [first, second] = &self.of_side;
        let mut places = one.iter().zip(other);
        places.all(|(a, b)| a == b || (first.contains(a) && second.contains(b)))
    }

    /// Spells `other` as `one` does, wherever the names are all that differs.
    pub fn align(&self, one: &Value, other: &mut Value) {
        if self.of_both.is_empty() || one == other {
            return;
        }
        match (one, other) {
            (Value::String(one), Value::String(other)) => *other = self.aligned_text(one, other),
            (Value::Object(one), Value::Object(other)) => {
                let is_image_variable = one
                    .get("name")
                    .and_then(Value::as_str)
                    .is_some_and(is_image_key);
                let keys: Vec<_> = one.keys().collect();
                let pairs = self.pair(&keys, &other.keys().collect::<Vec<_>>());
                for ((mut key, mut value), pair) in std::mem::take(other).into_iter().zip(pairs) {
                    if let Some(position) = pair {
                        key.clone_from(keys[position]);
                        if !(is_image_key(&key) || (is_image_variable && key == "value")) {
                            self.align(&one[&key], &mut value);
                        }
                    }
                    other.insert(key, value);
                }
            }
            (Value::Array(one), Value::Array(other)) => {
                let name = |item: &Value| plain_text(item.get("name").unwrap_or(item));
                let names = [one, &*other].map(|items| items.iter().map(name).collect::<Vec<_>>());
                let pairs = self.pair(&names[0], &names[1]).into_iter().enumerate();
                for (item, (position, pair)) in other.iter_mut().zip(pairs) {
                    let flag = position.checked_sub(1).map(|before| &names[1][before]);
                    if flag.is_some_and(|flag| {
                        flag.starts_with('-') && !flag.contains('=') && is_image_key(flag)
                    }) {
                        continue;
                    }
                    if let Some(counterpart) = one.get(pair.unwrap_or(position)) {
                        self.align(counterpart, item);
                    }
                }
            }
            _ => {}
        }
    }

    /// The same for whole objects, which may have a name in base64 or in a checksum.
    pub fn align_object(&self, one: &Value, other: &mut Value) {
        if self.of_both.is_empty() {
            return;
        }
        self.align(one, other);
        if one["kind"] == "Secret" {
            let decoded = |value: &Value| base64::decode_text(value.as_str()?);
            copy_where(one, other, "/data", |key, one, other| {
                let texts = decoded(one).zip(decoded(other));
                !is_image_key(key)
                    && texts.is_some_and(|(one, other)| self.aligned_text(&one, &other) == one)
            });
        }
        // A checksum covers the names too. What else differs in its source shows there.
        let annotations = "/spec/template/metadata/annotations";
        copy_where(one, other, annotations, |key, _, _| {
            key.contains("checksum")
        });
    }

    fn aligned_text(&self, one: &str, other: &str) -> String {
        let [one, other] = [one, other].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let lines = self.pair(&one, &other).into_iter().zip(other.iter());
        lines
            .map(|(pair, line)| match pair {
                Some(position) if one[position] == *line => *line,
                Some(position) if images_in(one[position]).eq(images_in(line)) => one[position],
                _ => *line,
            })
            .collect()
    }
}

/// Gives `other` the values of `one` in the map at `pointer`, for the keys where they are the same.
fn copy_where(
    one: &Value,
    other: &mut Value,
    pointer: &str,
    is_same: impl Fn(&str, &Value, &Value) -> bool,
) {
    let map = other.pointer_mut(pointer).and_then(Value::as_object_mut);
    for (key, value) in map.into_iter().flatten() {
        if let Some(counterpart) = one.pointer(pointer).and_then(|map| map.get(key))
            && is_same(key, counterpart, value)
        {
            value.clone_from(counterpart);
        }
    }
}

/// The `text` with one and the same mark in place of each of the `words`, and those that it had.
fn without_words<'a>(text: &str, words: &'a [String]) -> (String, Vec<&'a String>) {
    let (mut marked, mut found, mut rest) = (String::with_capacity(text.len()), Vec::new(), text);
    while let Some(next) = rest.chars().next() {
        let is_next = |word: &&String| {
            let after = rest.strip_prefix(word.as_str());
            after.is_some_and(|after| !after.starts_with(char::is_alphanumeric))
        };
        match words.iter().find(is_next) {
            Some(word) if !marked.ends_with(char::is_alphanumeric) => {
                marked.push('\0');
                found.push(word);
                rest = &rest[word.len()..];
            }
            _ => {
                marked.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
    }
    (marked, found)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn aligned(one: &Value, mut other: Value) -> Value {
        let [app, web] = [("app", "test"), ("web", "test-eu")].map(|(release, namespace)| Names {
            release,
            namespace,
            chart: "web",
        });
        Renaming::new(&app, &web).align_object(one, &mut other);
        other
    }

    #[test]
    fn names_are_no_difference_wherever_a_chart_puts_them() {
        let object = |release: &str, full_name: &str, namespace: &str| {
            let host = format!("{full_name}-db.{namespace}.svc");
            json!({
                "kind": "Secret",
                "labels": {"app.kubernetes.io/name": "web", format!("{release}/tier"): release},
                "data": {"host": base64::encode(host.as_bytes())},
                "args": [format!("--app={release}"), format!("--peer={namespace}-eu")],
                "spec": {"template": {"metadata": {"annotations": {"checksum/config": host.len()}}}},
            })
        };
        let one = object("app", "app-web", "test");
        assert_eq!(aligned(&one, object("web", "web", "test-eu")), one);
    }

    #[test]
    fn a_name_of_the_other_side_and_the_name_of_an_image_are_differences() {
        let one = json!({"host": "db.test-eu.svc", "image": "shop:app"});
        let other = json!({"host": "db.test.svc", "image": "shop:web"});
        assert_eq!(aligned(&one, other.clone()), other);
    }

    #[test]
    fn an_image_is_a_difference_wherever_a_chart_puts_it() {
        let object = |image: &str, pull_secret: &str| {
            json!({
                "kind": "Secret",
                "data": {"WORKER_IMAGE": base64::encode(image.as_bytes())},
                "workerImage": image,
                "script": format!("run --image {image}"),
                "url": format!("http://{pull_secret}s:9000"),
                "json": format!(r#"{{"image":"busybox:1","secret":"{pull_secret}"}}"#),
                "command": ["--base=repo/my-image", pull_secret],
                "file": format!("image: {image}\n"),
                "args": [format!("--worker-image={image}"), "--image", image],
                "env": [{"name": "RELATED_IMAGE_WORKER", "value": image}],
                "imagePullSecrets": [{"name": pull_secret}],
            })
        };
        let (one, other) = (
            object("worker:test", "app-image"),
            object("worker:test-eu", "web-image"),
        );
        assert_eq!(aligned(&one, other), object("worker:test-eu", "app-image"));
    }

    #[test]
    fn objects_are_paired_whatever_became_of_the_full_name() {
        let long = "x".repeat(58);
        let cut = format!("{long}-jenk");
        for (releases, names) in [
            (
                ["a-jenkins", "b"],
                ["a-jenkins-jenkins-agent", "b-jenkins-agent"],
            ),
            (["a", &long], ["a-jenkins", &cut]),
        ] {
            let [one, other] = releases.map(|release| Names {
                release,
                namespace: "ci",
                chart: "jenkins",
            });
            let pairs = Renaming::new(&one, &other).pair(&names[..1], &names[1..]);
            assert_eq!(pairs, [Some(0)], "{names:?}");
        }
    }

    #[test]
    fn every_other_difference_stays() {
        let one = json!({
            "file": "host: app\nmode: fast\n", "word": "apple", "both": "app:1",
            "env": [{"name": "A", "value": "app"}],
        });
        let other = |name: &str| {
            json!({
                "file": format!("host: {name}\nmode: slow\n"), "word": "weble", "both": "web:2",
                "env": [{"name": "NEW", "value": "new"}, {"name": "A", "value": name}],
            })
        };
        assert_eq!(aligned(&one, other("web")), other("app"));
    }
}
