//! What a release's report says, as one card for each object. The formats only lay these out.

use std::collections::BTreeMap;

use super::values::{self, Line, Sides};
use crate::model::Action;
use crate::object::text::{count, printable};
use crate::report::view::types::{
    ChangeType, ChartChange, CommonChange, Fate, FieldChange, Object, ObjectRef, Release, Report,
};

/// More objects than this are counted by their kinds, and not named.
const MAX_NAMED: usize = 4;

#[derive(Default)]
pub struct Card {
    pub title: String,
    pub status: String,
    pub fields: Vec<CardField>,
    /// All of an object that comes or goes.
    pub body: Vec<Line>,
    pub remarks: Vec<String>,
    /// It is about something that is now right.
    pub is_settled: bool,
}

pub struct CardField {
    pub path: String,
    pub note: String,
    pub sides: Sides,
}

pub fn of_drift(report: &Report, release: &Release, object: &Object) -> Card {
    let fields = object.changes.iter().map(|change| {
        let sides = match (change.fate, Sides::of_drift(&object.id, change)) {
            // In a preview, signs mean what goes and what comes, and this value stays.
            (Some(Fate::Agreed | Fate::Kept), sides) => {
                let live = sides
                    .into_lines()
                    .into_iter()
                    .filter(|line| line.sign != '-');
                Sides::Diff(live.map(|line| Line { sign: ' ', ..line }).collect())
            }
            (_, sides) => sides,
        };
        CardField {
            path: change.path.clone(),
            note: values::authorship(change, None, report.dry_run),
            sides,
        }
    });
    let backup = object.backup.as_ref().map(|path| format!("backup: {path}"));
    Card {
        title: object.id.title(release),
        status: values::status(object, report.dry_run),
        fields: fields.collect(),
        remarks: values::remarks(object).into_iter().chain(backup).collect(),
        is_settled: object.is_repaired() && !report.dry_run,
        ..Card::default()
    }
}

/// What is excused and does not stay, the values, the objects, the hooks, and last what many of them have in common.
pub fn of_chart(report: &Report, release: &Release) -> Vec<Card> {
    let author = if release.rollback_to().is_some() {
        "the rollback"
    } else {
        "the chart"
    };
    let deed = |what: ChangeType| match &release.adoption {
        Some(_) => format!(
            "would also be {} by the values that were found",
            values::deed(what, false)
        ),
        None => format!("{} by {author}", values::deed(what, report.dry_run)),
    };
    let mut cards = Vec::new();
    let preview = release.preview.as_ref();
    for object in preview.iter().flat_map(|preview| &preview.overwritten) {
        let deed = match object.r#type {
            ChangeType::Added => values::deed(Action::Created, report.dry_run),
            _ => values::deed(Fate::Overwritten, report.dry_run),
        };
        cards.push(of_object(release, object, format!("excused, but {deed}")));
    }
    if let Some(preview) = preview.filter(|preview| !preview.values.is_empty()) {
        cards.push(Card {
            title: "Values".to_owned(),
            status: values::deed(ChangeType::Changed, report.dry_run),
            fields: preview
                .values
                .iter()
                .map(|change| field(None, change))
                .collect(),
            ..Card::default()
        });
    }
    let hooks = preview.iter().flat_map(|preview| &preview.hook_changes);
    let mut objects: Vec<_> = release
        .chart_changes
        .iter()
        .map(|object| (object, ""))
        .collect();
    // Whole bodies would bury a changed field.
    objects.sort_by_key(|(object, _)| object.body.is_some());
    for (object, lead) in objects
        .into_iter()
        .chain(hooks.map(|hook| (hook, "hook, ")))
    {
        let has_own_change =
            object.changes.is_empty() || object.changes.iter().any(|change| !change.common);
        let status = if object.kept {
            format!(
                "dropped by {author}, and {}",
                values::deed(Fate::Kept, report.dry_run)
            )
        } else if object.is_only_refused() {
            format!("{lead}written unchanged by Helm, and would be refused")
        } else {
            format!("{lead}{}", deed(object.r#type))
        };
        if has_own_change || object.refusal.is_some() {
            cards.push(of_object(release, object, status));
        }
    }
    let common = preview.map_or(&[][..], |preview| &preview.common_changes);
    let status = format!(
        "{} alike",
        values::deed(ChangeType::Changed, report.dry_run)
    );
    cards.extend(of_common(release, common, &status));
    cards
}

/// One card for each set of objects that have changes in common.
pub fn of_common(release: &Release, common: &[CommonChange], status: &str) -> Vec<Card> {
    let mut by_objects: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for CommonChange { change, objects } in common {
        by_objects
            .entry(objects)
            .or_default()
            .push(field(None, change));
    }
    let card = |(objects, fields): (&Vec<_>, _)| Card {
        title: count(objects.len(), "object"),
        status: status.to_owned(),
        fields,
        remarks: vec![listed(release, objects)],
        ..Card::default()
    };
    by_objects.into_iter().map(card).collect()
}

pub fn of_object(release: &Release, object: &ChartChange, status: String) -> Card {
    let sign = match object.r#type {
        _ if object.kept => ' ',
        ChangeType::Removed => '-',
        _ => '+',
    };
    let body = object
        .body
        .iter()
        .flat_map(|body| values::body_lines(&object.id, body));
    let own = object.changes.iter().filter(|change| !change.common);
    let refusal = object
        .refusal
        .iter()
        .map(|why| format!("the server would refuse this: {why}"));
    let has_no_effect = object.r#type == ChangeType::Changed
        && object.changes.is_empty()
        && object.refusal.is_none();
    Card {
        title: object.id.title(release),
        status,
        fields: own.map(|change| field(Some(&object.id), change)).collect(),
        body: body
            .map(|text| Line {
                sign,
                text: printable(&text).into_owned(),
            })
            .collect(),
        remarks: refusal
            .chain(has_no_effect.then(|| "the server stores the same either way".to_owned()))
            .collect(),
        is_settled: false,
    }
}

pub fn field(id: Option<&ObjectRef>, change: &FieldChange) -> CardField {
    CardField {
        path: change.path.clone(),
        note: if change.random {
            "each rendering gives another value"
        } else if change.kept {
            "the live value is kept all the same"
        } else {
            ""
        }
        .to_owned(),
        sides: Sides::of_chart(id, change),
    }
}

fn listed(release: &Release, objects: &[ObjectRef]) -> String {
    if objects.len() <= MAX_NAMED {
        return titles(release, objects);
    }
    let mut kinds: BTreeMap<&str, usize> = BTreeMap::new();
    for id in objects {
        *kinds.entry(&id.kind).or_default() += 1;
    }
    let counts: Vec<_> = kinds
        .iter()
        .map(|(kind, number)| format!("{number} {kind}"))
        .collect();
    counts.join(", ")
}

fn titles<'a>(release: &Release, objects: impl IntoIterator<Item = &'a ObjectRef>) -> String {
    let titles: Vec<_> = objects.into_iter().map(|id| id.title(release)).collect();
    titles.join(", ")
}

impl CardField {
    /// As lines of a diff, under one that names the field.
    pub fn into_lines(self) -> impl Iterator<Item = Line> {
        let heading = format!("{} @@ {}", printable(&self.path), self.note);
        let heading = Line {
            sign: '@',
            text: heading.trim_end().to_owned(),
        };
        std::iter::once(heading).chain(self.sides.fitted().into_lines())
    }
}

impl Card {
    /// All that it shows of the object, as the lines of a diff.
    pub fn take_lines(&mut self) -> Vec<Line> {
        let fields = self.fields.drain(..).flat_map(CardField::into_lines);
        fields.chain(self.body.drain(..)).collect()
    }
}

impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.sign {
            '@' => write!(f, "@@ {}", self.text),
            sign => write!(f, "{sign} {}", self.text),
        }
    }
}
