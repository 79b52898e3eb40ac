use serde_json::json;

use super::*;
use crate::object::base64;

fn finder(values: &[&str]) -> SecretFinder {
    let mut secrets = SecretValues::default();
    for value in values {
        secrets.add_plain(value);
    }
    SecretFinder::new(&secrets)
}

#[test]
fn plain_encoded_and_escaped_copies_are_scrubbed() {
    let encoded = base64::encode(b"open\"sesame\n");
    let finder = finder(&["open\"sesame\n", "admin"]);
    let text = format!(r#"admin: open"sesame, "open\"sesame", {encoded}, open%22sesame"#);
    assert_eq!(
        finder.scrub(&text, MIN_LENGTH_ANYWHERE),
        r#"admin: ***, "***", ***, ***"#
    );
    assert_eq!(finder.scrub("user admin", MIN_LENGTH_NEARBY), "user ***");
    assert!(finder.finds_in(&json!({"env": [{"value": "x=open\"sesame"}]})));
    assert!(!finder.finds_in(&json!("admin")));
}

#[test]
fn a_value_that_was_declared_as_a_number_is_scrubbed() {
    let mut secrets = SecretValues::default();
    secrets.add_secret(&json!({"data": {"pin": 48151}}));
    let scrubbed =
        SecretFinder::new(&secrets).scrub("expected string, got 48151", MIN_LENGTH_NEARBY);
    assert_eq!(scrubbed, "expected string, got ***");
}

#[test]
fn a_copy_is_found_under_any_indentation_and_line_ending() {
    let finder = finder(&["-----BEGIN KEY-----\nfirst-line\nsecond-line\n-----END KEY-----\n"]);
    assert!(finder.finds_in(&json!("key: |\r\n    second-line\r\n")));
    assert!(!finder.finds_in(&json!(
        "-----BEGIN KEY-----\nanother-key\n-----END KEY-----"
    )));
}

#[test]
fn copies_that_overlap_leave_nothing_of_either() {
    let finder = finder(&["abcdefghij", "ghijklmnop", "cdefghij"]);
    assert_eq!(
        finder.scrub("<abcdefghijklmnop>", MIN_LENGTH_ANYWHERE),
        "<***>"
    );
}

#[test]
fn values_that_begin_alike_are_told_apart() {
    let start = "é".repeat(40);
    let finder = finder(&[&format!("{start}-one"), &format!("{start}-two")]);
    let text = format!("{start}-two {start}-six");
    assert_eq!(
        finder.scrub(&text, MIN_LENGTH_ANYWHERE),
        format!("*** {start}-six")
    );
}

#[test]
fn numbers_and_keys_can_be_copies() {
    let finder = finder(&["4815162342"]);
    assert!(finder.finds_in(&json!([4_815_162_342_u64])));
    assert!(finder.finds_in(&json!({"4815162342": true})));
}
