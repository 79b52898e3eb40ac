//! What an entry accepts, and how a journal treats what other versions wrote.

use serde_json::{Value, json};

use super::{Entry, Journal, Subject};
use crate::rules::HashedEdit;
use crate::rules::accepting::AcceptedEdit;
use crate::testing::{Fixture, object};

fn login(declared: &str, edits: &[&str]) -> Fixture {
    let secret = Fixture::installed(&object("v1/Secret", &format!("data: {{a: {declared}}}")));
    let edit = |fixture: Fixture, value| fixture.edit("kubectl", &format!("/data/a: {value}"));
    edits.iter().fold(secret, edit)
}

fn accept(journal: &mut Journal, fixture: &Fixture) {
    let difference = fixture.verdict().drift.remove(0).difference;
    let edit = AcceptedEdit::new(&difference, false);
    let edit = HashedEdit::new(&edit, Some(&difference), &journal.key).unwrap();
    let entry = Entry::new(&fixture.declared.id, Subject::Edit(edit), None, None);
    journal.accept(vec![entry]);
}

fn journal_of(fixture: &Fixture) -> Journal {
    let mut journal = Journal::new("then", "key".into());
    accept(&mut journal, fixture);
    journal
}

/// The fixture writes in the first seconds of 2026.
fn is_accepted(journal: &Journal, upgraded_at: &str, mut fixture: Fixture) -> bool {
    let stored = Journal::parse(json!(journal).to_string().as_bytes()).unwrap();
    fixture.rules = stored.into_rules(upgraded_at.parse().ok());
    fixture.verdict().drift.is_empty()
}

#[test]
fn an_entry_accepts_exactly_its_value_and_does_not_hold_it() {
    let journal = journal_of(&login("b2xk", &["aG90"]));
    assert!(is_accepted(&journal, "", login("b2xk", &["bmV3", "aG90"])));
    for later in ["bmV3", "null"] {
        assert!(
            !is_accepted(&journal, "", login("b2xk", &[later])),
            "{later}"
        );
    }
    let text = json!(journal).to_string();
    assert!(!text.contains("aG90") && !text.contains("b2xk"), "{text}");
}

#[test]
fn a_later_value_replaces_the_one_that_was_accepted() {
    let mut journal = journal_of(&login("b2xk", &["aG90"]));
    accept(&mut journal, &login("b2xk", &["bmV3"]));
    assert!(is_accepted(&journal, "", login("b2xk", &["bmV3"])));
    assert!(!is_accepted(&journal, "", login("b2xk", &["aG90"])));
}

#[test]
fn an_entry_lapses_when_the_chart_changes_its_field_unless_the_value_was_carried_over() {
    let journal = journal_of(&login("b2xk", &["aG90"]));
    let (before_the_edit, after_it) = ("2025-01-01T00:00:00Z", "2027-01-01T00:00:00Z");
    assert!(is_accepted(
        &journal,
        before_the_edit,
        login("b2xk", &["aG90"])
    ));
    assert!(!is_accepted(
        &journal,
        before_the_edit,
        login("bmV3", &["aG90"])
    ));
    assert!(is_accepted(&journal, after_it, login("bmV3", &["aG90"])));
}

#[test]
fn keys_of_a_later_version_are_kept_and_a_later_format_is_refused() {
    let mut stored = json!(journal_of(&login("b2xk", &["aG90"])));
    stored["history"] = json!([{"event": "repaired"}]);
    stored["accepted"][0]["user"] = "someone".into();
    let parse = |stored: &Value| Journal::parse(stored.to_string().as_bytes());
    assert_eq!(json!(parse(&stored).unwrap()), stored);

    stored["version"] = 2.into();
    assert!(parse(&stored).unwrap_err().contains("newer helm-drift"));
    assert!(
        parse(&json!({"version": 1}))
            .unwrap_err()
            .contains("damaged")
    );
}
