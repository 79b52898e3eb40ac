//! One object on the page.

use serde_json::{Value, json};

use crate::object::text::{count, printable};
use crate::report::format::cards::Card;
use crate::report::format::values::Line;

/// A longer diff is folded.
const MAX_OPEN_LINES: usize = 24;

pub fn view(card: Card) -> Value {
    let fields = card.fields.into_iter().map(|field| {
        let diff = lines(&field.sides.fitted().into_lines());
        json!({"path": printable(&field.path), "note": field.note, "diff": diff})
    });
    json!({
        "title": card.title,
        "status": card.status,
        "tone": if card.is_settled { "good" } else { "warn" },
        "remarks": card.remarks,
        "fields": fields.collect::<Value>(),
        "body": lines(&card.body),
    })
}

fn lines(lines: &[Line]) -> Value {
    let line = |line: &Line| json!({"sign": line.sign, "text": line.to_string()});
    json!({
        "folded": (lines.len() > MAX_OPEN_LINES).then(|| count(lines.len(), "line")),
        "lines": lines.iter().map(line).collect::<Value>(),
    })
}
