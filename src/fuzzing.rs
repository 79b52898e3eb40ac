//! Entry points for the targets in `fuzz/`. Each panics if a parser violates an invariant.
#![expect(
    clippy::missing_panics_doc,
    reason = "a panic is how the fuzzer is told"
)]

use std::collections::BTreeSet;
use std::io::Read;
use std::str::FromStr;

use flate2::Compression;
use flate2::bufread::GzEncoder;
use serde_json::{Value, json};

use crate::compare::{Additions, compare};
use crate::helm::{Details, Record};
use crate::journal::{HistoryLog, Journal, Stored};
use crate::manifest::{self, ManifestError, encoding};
use crate::object::labels::LabelSelector;
use crate::object::path::{Item, Path, Step};
use crate::object::pattern::Pattern;
use crate::object::quantity::Quantity;
use crate::object::schema::builtin;
use crate::object::{ReleaseId, base64};
use crate::rules::{Rules, Scope};
use crate::witness::Review;

/// Checks that the two YAML parsers agree, that errors name an existing line, that UTF-16 decodes
/// to the same text, and that each value parses the same as JSON and as flow YAML.
pub fn manifest(bytes: &[u8]) {
    let Ok(text) = encoding::decode(bytes) else {
        return;
    };
    manifest::assert_parsers_agree(&text);
    if !text.contains(['\u{feff}', '\0']) {
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(
            encoding::decode(
                &saved
                    .encode_utf16()
                    .flat_map(u16::to_le_bytes)
                    .collect::<Vec<_>>()
            )
            .as_ref(),
            Ok(&text)
        );
    }
    match manifest::parse(&text) {
        Ok(objects) => objects.into_iter().for_each(|mut object| {
            object.set_default_namespace(true, "shop");
            object.add_helm_metadata("web", "shop");
            object.encode_string_data();
        }),
        Err(error) => assert_names_a_line(&error, &text),
    }
    // Not all JSON is YAML, which forbids some characters, reads others as line breaks, and limits
    // the length of a key.
    let is_yaml_too = |json: &str| json.len() < 1000 && json.is_ascii() && !json.contains('\u{7f}');
    for json in manifest::parse_values(&text)
        .unwrap_or_default()
        .into_iter()
        .map(|value| json!([value]).to_string())
        .filter(|json| is_yaml_too(json))
    {
        if let Ok(as_yaml) = manifest::parse_values(&format!("# YAML\n{json}")) {
            assert!(
                manifest::parse_values(&json)
                    .is_ok_and(|as_json| is_alike(&as_json.into(), &as_yaml.into())),
                "{json}"
            );
        }
    }
}

/// Equality that treats `1.0` and `1` as the same number.
fn is_alike(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) => left.as_f64() == right.as_f64(),
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| is_alike(a, b))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.keys().eq(right.keys())
                && left
                    .values()
                    .zip(right.values())
                    .all(|(a, b)| is_alike(a, b))
        }
        _ => left == right,
    }
}

fn assert_names_a_line(error: &ManifestError, text: &str) {
    assert!(
        (1..=text.lines().count() + 1).contains(&error.line),
        "{error}"
    );
}

/// Checks that no pattern causes a panic, and that a path built from the lines of `text` is covered
/// by its printed form and by its JSON pointer.
pub fn path(text: &str) {
    let step = |line: &str| match line.split_once('\t') {
        None => Step::Field(line.to_owned()),
        Some((position, key)) => Step::Item(Item {
            key: key
                .split('\t')
                .filter_map(|field| field.split_once(' '))
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            occurrence: position.parse().ok(),
            declared: Some(position.len()),
            live: None,
        }),
    };
    let path = Path(text.split('\n').map(step).collect());
    let covers = |pattern: &Pattern| pattern.covers(&path, &Value::Null, &Value::Null);
    Pattern::parse(text)
        .iter()
        .chain(Pattern::parse_list(text).iter().flatten())
        .for_each(|pattern| _ = covers(pattern));

    let printed = path.to_string();
    let parsed = Pattern::parse(&printed).expect("a printed path parses");
    assert!(covers(&parsed), "{printed}");
    assert_eq!(
        Pattern::parse_list(&format!("{printed},{printed}")),
        Ok(vec![parsed.clone(), parsed])
    );
    assert!(
        Pattern::pointer(&path.pointer(), false).is_ok_and(|pointer| covers(&pointer)),
        "{}",
        path.pointer()
    );
}

/// Checks that padding or an equivalent suffix does not change a quantity, and that the sign
/// matters except for zero.
pub fn quantity(text: &str) {
    let Some(amount) = Quantity::parse(text) else {
        return;
    };
    assert!(amount.is_stored_as(amount));
    let text = text.trim();
    let (sign, unsigned) = text.split_at(usize::from(text.starts_with(['+', '-'])));
    assert_eq!(
        Quantity::parse(&format!(" {sign}00{unsigned} ")),
        Some(amount)
    );
    let is_zero = Some(amount) == Quantity::parse("0");
    assert_eq!(
        Quantity::parse(&format!("-{unsigned}")) == Quantity::parse(unsigned),
        is_zero
    );
    if let Some((number, exponent)) = text
        .split_once('e')
        .filter(|(number, _)| !number.contains('.'))
        && let Ok(exponent) = exponent.parse::<i16>()
        && let Some(shifted) = Quantity::parse(&format!("{number}0e{}", i32::from(exponent) - 1))
    {
        assert_eq!(shifted, amount);
    }
    for (unit, exponent) in [
        ('n', -9),
        ('u', -6),
        ('m', -3),
        ('k', 3),
        ('M', 6),
        ('G', 9),
        ('T', 12),
        ('P', 15),
        ('E', 18),
    ] {
        if let Some(number) = text.strip_suffix(unit) {
            assert_eq!(
                Quantity::parse(&format!("{number}e{exponent}")),
                Some(amount)
            );
        }
    }
}

/// Checks that two selectors joined by a comma match exactly when both match.
pub fn selector(text: &str) {
    let matches = |text: &str| {
        let label = |key: &str| ["", "1", "a"].get(key.len() % 4).copied();
        LabelSelector::from_str(text).map(|selector| selector.matches(label))
    };
    let (left, right) = text.split_once('\n').unwrap_or((text, "a"));
    if let (Ok(left_matches), Ok(right_matches)) = (matches(left), matches(right))
        && !left.trim().is_empty()
        && !right.trim().is_empty()
    {
        assert_eq!(
            matches(&format!("{left},{right}")),
            Ok(left_matches && right_matches)
        );
    }
}

/// Checks that no rules file, `--ignore` value or annotation causes a panic when it is parsed or
/// applied.
pub fn rules(text: &str) {
    let Ok(text) = encoding::decode(text.as_bytes()) else {
        return;
    };
    let mut rules = Rules::default();
    if let Err(error) = rules.add_file("rules.yaml", &text) {
        assert_names_a_line(&error, &text);
    }
    let first_line = text.lines().next().unwrap_or_default();
    _ = rules.add_flag(first_line);

    let object = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web", "labels": {"app": "web"}}});
    let mut declared = manifest::parse(&object.to_string())
        .expect("the object is well formed")
        .remove(0);
    let [before, after] = [1, 2].map(|count| json!({"spec": {"replicas": count}}));
    let root = builtin::type_of("apps/v1", "Deployment");
    let replicas = compare(&before, &after, root, Additions::All).remove(0);
    for annotation in ["", first_line] {
        declared.body["metadata"]["annotations"] = json!({"helm-drift/ignore": annotation});
        if let Ok(selected) = rules.for_object(
            Scope {
                cluster: "",
                release: Some(&ReleaseId::default()),
            },
            &declared,
        ) {
            let covering = selected.covering(&replicas, &[], &declared.body, &declared.body);
            assert!(
                selected.everything().is_none()
                    || (covering.is_some() && selected.absence().is_some())
            );
        }
    }
    rules.unused(&BTreeSet::new(), &[Scope::default()]);
}

/// Checks that no release record causes a panic, that gzip does not change the decoded record, and
/// that a truncated record is rejected.
pub fn release(bytes: &[u8]) {
    let decode = |stored: &[u8]| {
        Record::decode(stored).map(|record| format!("{record:?} {:?}", record.chart()))
    };
    let decode_packed = |packed: &[u8]| decode(base64::encode(packed).as_bytes());
    _ = decode(bytes);
    _ = Details::from_json(bytes).map(|details| details.values());
    let plain = decode_packed(bytes);
    if bytes.starts_with(&[0x1f, 0x8b]) {
        return;
    }
    let mut packed = Vec::new();
    GzEncoder::new(bytes, Compression::fast())
        .read_to_end(&mut packed)
        .expect("memory can be read");
    assert_eq!(decode_packed(&packed), plain);
    assert!(decode_packed(&packed[..packed.len() - 1 - bytes.len() % 16]).is_err());
}

/// Checks that no journal or history causes a panic, and that one which was read is read the same
/// once it is written again.
pub fn journal(bytes: &[u8]) {
    fn read_twice<T: Stored>(bytes: &[u8]) -> Option<T> {
        let first = T::read(bytes).ok()?;
        let written = serde_json::to_vec(&first).expect("what was read can be written");
        assert!(T::read(&written).is_ok_and(|second| second == first));
        Some(first)
    }
    if let Some(mut journal) = read_twice::<Journal>(bytes) {
        let count = journal.accepted.len();
        journal.accept(journal.accepted.clone());
        assert_eq!(journal.accepted.len(), count);
        drop(journal.into_rules(&crate::model::DesiredState::default()));
    }
    if let Some(mut history) = read_twice::<HistoryLog>(bytes) {
        history
            .entries()
            .iter()
            .for_each(|entry| history.append(entry));
    }
}

/// Checks that no admission request causes a panic, and that each is allowed under its own UID.
pub fn review(bytes: &[u8]) {
    let Some(review) = Review::parse(bytes) else {
        return;
    };
    let warning = review
        .write()
        .map(|write| format!("{} by {}", write.id, write.user));
    let answer: Value = serde_json::from_str(&review.allow(warning)).expect("the answer is JSON");
    assert_eq!(answer["response"]["allowed"], true);
    if let Ok(request) = serde_json::from_slice::<Value>(bytes)
        && let Some(uid) = request.pointer("/request/uid")
    {
        assert_eq!(answer["response"]["uid"], *uid);
    }
}

/// Checks that a values file which is edited to hold other values then reads as those, and that a
/// second edit changes nothing. A line `===` stands between the file and the values.
pub fn values(text: &str) {
    let only_value = |text: &str| match manifest::parse_values(text).ok()?.as_slice() {
        [value] if value.is_object() => Some(value.clone()),
        _ => None,
    };
    // The editor is given one document, with plain line ends.
    let (Some((file, wanted)), false) = (text.split_once("===\n"), text.contains('\r')) else {
        return;
    };
    if let (Some(_), Some(wanted)) = (only_value(file), only_value(wanted))
        && let Ok(edited) = manifest::rewrite(file, &wanted, str::to_owned)
    {
        assert_eq!(only_value(&edited).as_ref(), Some(&wanted), "{edited}");
        let again = manifest::rewrite(&edited, &wanted, str::to_owned);
        assert!(again.is_ok_and(|again| again == edited), "{edited}");
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_seed_passes() {
        fn text(bytes: &[u8]) -> &str {
            str::from_utf8(bytes).unwrap()
        }
        let seeds = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz/seeds"));
        for seed in seeds.min_depth(2).into_iter().map(Result::unwrap) {
            let bytes = std::fs::read(seed.path()).unwrap();
            match seed
                .path()
                .parent()
                .unwrap()
                .file_name()
                .unwrap()
                .to_str()
                .unwrap()
            {
                "journal" => super::journal(&bytes),
                "manifest" => super::manifest(&bytes),
                "path" => super::path(text(&bytes)),
                "quantity" => super::quantity(text(&bytes)),
                "release" => super::release(&bytes),
                "review" => super::review(&bytes),
                "rules" => super::rules(text(&bytes)),
                "selector" => super::selector(text(&bytes)),
                "values" => super::values(text(&bytes)),
                other => panic!("no target {other}"),
            }
        }
    }
}
