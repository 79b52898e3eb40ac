//! What an entry accepts, what the history keeps, and how both treat what other versions wrote.

use serde_json::{Value, json};

use super::history::HistoryEntry;
use super::stored::Stored;
use super::witnessed::WitnessedEdits;
use super::{Entry, HistoryLog, Journal, Recorder, Subject};
use crate::model::{Action, DesiredState, ReleaseResult, RevisionInfo};
use crate::rules::HashedEdit;
use crate::rules::accepting::AcceptedEdit;
use crate::testing::{Fixture, object, with_pod};
use crate::verdict::Protection;

fn login(declared: &str, edits: &[&str]) -> Fixture {
    let secret = Fixture::installed(&object("v1/Secret", &format!("data: {{a: {declared}}}")));
    let edit = |fixture: Fixture, value| fixture.edit("kubectl", &format!("/data/a: {value}"));
    edits.iter().fold(secret, edit)
}

fn accept(journal: &mut Journal, fixture: &Fixture) {
    let difference = fixture.verdict().drift.remove(0).difference;
    let edit = AcceptedEdit::new(&difference, difference.path.clone(), false);
    let edit = HashedEdit::new(&edit, Some(&difference), &journal.key).unwrap();
    let entry = Entry::new(&fixture.declared.id, Subject::Edit(edit), 1);
    journal.accept(vec![entry]);
}

fn journal_of(fixture: &Fixture) -> Journal {
    let mut journal = Journal::new("then", "key".into());
    accept(&mut journal, fixture);
    journal
}

/// The fixture writes in the first seconds of 2026.
fn is_accepted(journal: &Journal, upgraded_at: &str, fixture: Fixture) -> bool {
    is_accepted_in(journal, 1, upgraded_at, fixture)
}

fn is_accepted_in(
    journal: &Journal,
    revision: u64,
    upgraded_at: &str,
    mut fixture: Fixture,
) -> bool {
    let stored = Journal::read(json!(journal).to_string().as_bytes()).unwrap();
    fixture.rules = stored.into_rules(&DesiredState {
        objects: vec![fixture.result().desired],
        revision,
        upgraded_at: upgraded_at.parse().ok(),
        ..DesiredState::default()
    });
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
fn an_entry_lapses_once_a_plain_helm_has_overwritten_its_value() {
    let journal = journal_of(&login("b2xk", &["aG90"]));
    let (before_the_edit, after_it) = ("2025-01-01T00:00:00Z", "2027-01-01T00:00:00Z");
    for (author, upgraded_at, expected) in [
        ("kubectl", before_the_edit, false),
        ("kubectl", after_it, true),
        ("helm", before_the_edit, true),
    ] {
        let live = login("b2xk", &[]).edit(author, "/data/a: aG90");
        let is_accepted = is_accepted_in(&journal, 2, upgraded_at, live);
        assert_eq!(is_accepted, expected, "{author} {upgraded_at}");
    }
}

#[test]
fn keys_of_a_later_version_are_kept_and_a_later_format_is_refused() {
    let mut stored = json!(journal_of(&login("b2xk", &["aG90"])));
    stored["later"] = json!([1]);
    stored["accepted"][0]["user"] = "someone".into();
    let parse = |stored: &Value| Journal::read(stored.to_string().as_bytes());
    assert_eq!(json!(parse(&stored).unwrap()), stored);

    stored["version"] = 2.into();
    assert!(parse(&stored).unwrap_err().contains("newer helm-drift"));
    assert!(
        parse(&json!({"version": 1}))
            .unwrap_err()
            .contains("damaged")
    );
}

/// The entry for a repair of all the fixture's drift.
fn repair_of(fixture: &Fixture) -> HistoryEntry {
    let mut object = fixture.result();
    (object.outcome.action, object.outcome.is_in_sync) = (Some(Action::Patched), true);
    let mut result = ReleaseResult {
        revision: Some(RevisionInfo::default()),
        ..ReleaseResult::default()
    };
    for body in [&fixture.declared.body, &fixture.body] {
        result.secrets.add_object(object.id(), body);
    }
    result.objects.push(object);
    let mut entries = Recorder::default().take_entries(&result);
    assert_eq!(entries.len(), 1);
    entries.remove(0)
}

fn settings(declared: &Value, live: &Value) -> Fixture {
    let installed = object("v1/ConfigMap", &format!("data: {declared}"));
    Fixture::installed(&installed).edit("kubectl", &format!("/data: {live}"))
}

#[test]
fn the_history_holds_no_hidden_value() {
    let [old, new] = ["first-phrase", "second-phrase"]
        .map(|phrase| json!({"url": format!("postgres://shop:{phrase}@db.example.com")}));
    let entries = [login("b2xk", &["aG90"]), settings(&old, &new)].map(|one| repair_of(&one));
    assert!(entries.iter().all(|entry| entry.changes[0].masked));
    let text = json!(entries).to_string();
    assert!(text.contains("db.example.com"), "{text}");
    for hidden in ["phrase", "b2xk", "aG90"] {
        assert!(!text.contains(hidden), "{text}");
    }
}

#[test]
fn a_large_repair_keeps_what_differs_and_counts_what_has_no_room() {
    let [old, new] = ["old", "new"].map(|word| {
        let text = format!("{0} {word} {0}", "é".repeat(400));
        (0..200).map(|key| (format!("k{key}"), &*text)).collect()
    });
    let entry = repair_of(&settings(&old, &new));
    let kept = "é".repeat(30);
    assert_eq!(
        entry.changes[0].live,
        Some(format!("… {kept} new {kept} …").into())
    );
    assert_eq!(entry.changes.len() + entry.more, 200);
    assert!(json!(entry).to_string().len() < 17 << 10);
}

#[test]
fn the_history_drops_its_oldest_entries_and_keeps_those_of_a_later_version() {
    let later = json!({"deed": "unheard_of"});
    let stored = json!({"version": 1, "installed": "", "dropped": 0, "entries": [later]});
    let mut log = HistoryLog::read(stored.to_string().as_bytes()).unwrap();
    let mut entry = repair_of(&login("b2xk", &["aG90"]));
    entry.reason = Some("x".repeat(10_000));
    log.append(&entry);
    log.append(&entry);
    assert_eq!(
        (&json!(log)["entries"][0], log.entries().len()),
        (&later, 1)
    );

    for revision in 1..=20 {
        log.append(&HistoryEntry {
            revision,
            ..entry.clone()
        });
    }
    let kept: Vec<_> = log.entries().iter().map(|entry| entry.revision).collect();
    assert_eq!((kept, log.dropped), ((9..=20).collect(), 10));
}

#[test]
fn a_flood_of_edits_to_one_field_does_not_push_out_an_edit_that_still_stands() {
    let edit = |second: u32, path: &str| {
        let at = format!("2026-01-01T00:00:{second:02}Z");
        let edit = json!({
            "at": at, "seen_until": at, "user": "x".repeat(1000),
            "operation": "update", "group": "", "kind": "ConfigMap", "name": "settings",
            "fields": [{"path": path, "value": "0"}],
        });
        serde_json::from_value(edit).unwrap()
    };
    let mut witnessed = WitnessedEdits::default();
    for second in 1..60 {
        witnessed.take_in(&[edit(0, "data.a"), edit(second, "data.b")]);
    }
    assert_eq!(witnessed.in_effect().len(), 2);
    assert_eq!(witnessed.edits[0].fields[0].path, "data.a");
    assert_eq!((witnessed.edits.len(), witnessed.dropped), (28, 32));
}

#[test]
fn an_accepted_item_that_changes_is_drift_that_no_repair_removes() {
    let web = || {
        let lists = "volumes: [{name: a}], tolerations: [{key: a}]";
        Fixture::installed(&with_pod(&format!(
            "{{containers: [{{name: web}}], {lists}}}"
        )))
    };
    let protections = |journal: &Journal, mut fixture: Fixture| -> Vec<_> {
        fixture.rules = journal.clone().into_rules(&DesiredState::default());
        let drift = fixture.verdict().drift.into_iter();
        drift.map(|finding| finding.protection).collect()
    };
    for (list, item, change) in [
        (
            "containers",
            "{name: log, env: [{name: A}]}",
            "env/-: {name: B}",
        ),
        (
            "volumes",
            "{name: b, secret: {secretName: b}}",
            "secret/secretName: c",
        ),
        ("tolerations", "{key: b, value: x}", "value: z"),
    ] {
        let added = || web().edit("kubectl", &format!("pod/{list}/-: {item}"));
        let journal = journal_of(&added());
        assert_eq!(protections(&journal, added()), [], "{list}");
        let changed = added().edit("kubectl", &format!("pod/{list}/1/{change}"));
        let expected = [Some(Protection::Accepted)];
        assert_eq!(protections(&journal, changed), expected, "{list}");
        let other = if list == "tolerations" { "key" } else { "name" };
        let beside = added().edit("kubectl", &format!("pod/{list}/-: {{{other}: other}}"));
        assert_eq!(protections(&journal, beside), [None], "{list}");
    }
}
