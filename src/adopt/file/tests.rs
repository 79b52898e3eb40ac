use serde_json::json;

use super::*;
use crate::testing::yaml;

/// The file's bytes after the release's values have gone from `old` to `new`.
fn updated(bytes: &[u8], at: Option<&str>, old: &str, new: &str) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("values.yaml");
    std::fs::write(&path, bytes).unwrap();
    let update = || {
        let at = at.map(|at| Pattern::parse(at).unwrap());
        let mut file = ValuesFile::open(&path, at.as_ref())?;
        let (old, new) = (yaml(old), yaml(new));
        file.check_belongs_to(&old)?;
        file.set(
            &values::changes(&[], &old, &new),
            &old,
            &json!({"preset": 1}),
        )?;
        file.save()
    };
    let folder_name = format!("{}/", folder.path().display());
    update().map_err(|error| error.message.replace(&folder_name, ""))?;
    Ok(std::fs::read(&path).unwrap())
}

#[test]
fn the_encoding_and_the_line_ends_stay() {
    let utf16 = |text: &str| {
        text.encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>()
    };
    let plain = |text: &str| text.as_bytes().to_vec();
    for (encode, before, after) in [
        (
            plain as fn(&str) -> Vec<u8>,
            "\u{feff}# é\r\na: 1\r\nb: 1\n",
            "\u{feff}# é\r\na: 2\r\nb: 1\nc: 3\r\n",
        ),
        (plain, "a: 1\rb: 1", "a: 2\rb: 1\rc: 3"),
        (
            utf16,
            "\u{feff}a: 1\r\nb: 1\r\n",
            "\u{feff}a: 2\r\nb: 1\r\nc: 3\r\n",
        ),
    ] {
        let bytes = updated(&encode(before), None, "{a: 1, b: 1}", "{a: 2, b: 1, c: 3}");
        assert_eq!(bytes, Ok(encode(after)), "{before:?}");
    }
}

#[test]
fn the_values_are_found_and_what_is_not_theirs_stays() {
    let releases =
        "bases: [a]\n---\nreleases:\n- name: db\n- name: web\n  values:\n  - a.yaml\n  - a: 1\n";
    for (text, at, old, new, expected) in [
        (
            "---\nmine:\nport: 80\n",
            Some("mine"),
            "{}",
            "a: 2",
            "---\nmine:\n  a: 2\nport: 80\n",
        ),
        (
            releases,
            Some("releases[name=web].values"),
            "a: 1",
            "a: 2",
            &releases.replace("a: 1", "a: 2"),
        ),
        (
            "a: 1\nb: {{ env \"B\" }}\n",
            None,
            "{a: 1, b: x}",
            "{a: 2, b: x}",
            "a: 2\nb: {{ env \"B\" }}\n",
        ),
        (
            "a: ['{{ x }}', b]\n",
            None,
            "a: [x, b]",
            "a: [x, c]",
            "a: ['{{ x }}', c]\n",
        ),
        ("a: 2 # done\n", None, "a: 1", "a: 2", "a: 2 # done\n"),
        (
            "a: 1\nb: 1\npreset: 2\n",
            None,
            "{a: 1, b: 1, preset: 2}",
            "b: 1",
            "b: 1\npreset: null\n",
        ),
        ("", None, "a: 1", "a: 2", "a: 2\n"),
    ] {
        assert_eq!(
            updated(text.as_bytes(), at, old, new).map(String::from_utf8),
            Ok(Ok(expected.to_owned()))
        );
    }
}

#[test]
fn what_cannot_be_edited_safely_is_named() {
    for (text, at, new, expected) in [
        (
            "a: '{{ count }}'\n",
            None,
            "a: 2",
            "in values.yaml, a is templated",
        ),
        (
            "a: {{ .Values.count }}\n",
            None,
            "a: 2",
            "in values.yaml, a is templated",
        ),
        (
            "a: 7\n",
            None,
            "a: 2",
            "in values.yaml, a has another value than the release",
        ),
        (
            "a: &n 1\nb: *n\n",
            None,
            "a: 2",
            "in values.yaml, a lies under the anchor &n",
        ),
        (
            "m: {a: 1}\n",
            Some("m"),
            "a: '{{ b }}'",
            "in values.yaml, a would get a `{{`",
        ),
        (
            "m: {a: 1}\n",
            None,
            "a: 2",
            "values.yaml has no key of the chart",
        ),
        ("m: {a: 1}\n", Some("n"), "a: 2", "values.yaml: it has no n"),
        (
            "m: '{{ all }}'\n",
            Some("m"),
            "a: 2",
            "values.yaml: m is no map",
        ),
        (
            "a: 1\n---\nb: 1\n",
            None,
            "a: 2",
            "values.yaml: it has 2 documents",
        ),
        (
            "a: 1\nsops: {mac: x}\n",
            None,
            "a: 2",
            "values.yaml: it is encrypted",
        ),
        (
            "a:\u{a0}1\n",
            None,
            "a: 2",
            "values.yaml: line 1 has a no-break space",
        ),
        ("a: 1\n\tb: 2\n", None, "a: 2", "values.yaml: line 2"),
    ] {
        let error = updated(text.as_bytes(), at, "a: 1", new).unwrap_err();
        assert!(error.starts_with(expected), "{error}");
    }
}
