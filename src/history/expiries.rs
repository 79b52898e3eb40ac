//! Finds the accepts and holds that have ended by themselves, which no run was there to record.

use jiff::Timestamp;

use crate::journal::{Deed, HistoryEntry, RecordedChange};
use crate::rules::Parsed;

/// For each of the `entries` whose time has passed, an entry at that time with the changes that no
/// later one has ended or replaced.
pub fn expiries(entries: &[HistoryEntry], now: Timestamp) -> Vec<HistoryEntry> {
    let expiry = |(position, entry): (usize, &HistoryEntry)| {
        let until = entry.until.as_ref()?.0;
        let opposite = match entry.deed {
            Deed::Held => Deed::Unheld,
            _ => Deed::Unaccepted,
        };
        let later = entries[position + 1..].iter().filter(|later| {
            [entry.deed, opposite].contains(&later.deed) && !until.has_passed(later.at.0)
        });
        let later: Vec<_> = later.flat_map(|later| &later.changes).collect();
        let mut changes = entry.changes.clone();
        changes.retain(|change| !later.iter().any(|later| is_about(later, change)));
        (until.has_passed(now) && !changes.is_empty()).then(|| HistoryEntry {
            at: Parsed(until.0),
            changes,
            ..entry.clone()
        })
    };
    entries.iter().enumerate().filter_map(expiry).collect()
}

fn is_about(later: &RecordedChange, earlier: &RecordedChange) -> bool {
    let is_same_field = match (&later.path, &earlier.path) {
        // A decision names an item of a list without keys by `[*]`.
        (Some(later), Some(earlier)) => match later.strip_suffix("*]") {
            Some(list) => earlier.starts_with(list),
            None => later == earlier,
        },
        (later, earlier) => later == earlier,
    };
    is_same_field
        && (&later.group, &later.kind, &later.namespace, &later.name)
            == (
                &earlier.group,
                &earlier.kind,
                &earlier.namespace,
                &earlier.name,
            )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(hour: u8, deed: &str, until: Option<u8>, paths: &[&str]) -> HistoryEntry {
        let time = |hour: u8| format!("2026-01-01T{hour:02}:00:00Z");
        let change = |path| json!({"group": "", "kind": "Pod", "name": "web", "path": path});
        let changes: Vec<_> = paths.iter().map(change).collect();
        let entry = json!({
            "at": time(hour), "deed": deed, "revision": 1, "until": until.map(time), "changes": changes,
        });
        serde_json::from_value(entry).unwrap()
    }

    #[test]
    fn only_what_lasted_until_its_end_expires() {
        let entries = [
            entry(1, "held", Some(5), &["a", "b", "c[2]", "d", "e"]),
            entry(2, "unheld", None, &["a", "c[*]"]),
            entry(3, "held", Some(23), &["b"]),
            entry(4, "unaccepted", None, &["d"]),
            entry(6, "held", None, &["e"]),
        ];
        assert_eq!(
            expiries(&entries, "2026-01-01T12:00:00Z".parse().unwrap()),
            [entry(5, "held", Some(5), &["d", "e"])]
        );
    }
}
