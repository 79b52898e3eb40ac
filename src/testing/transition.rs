//! The fixture of the `transition` and `upgrade` tests: an object, and the chart that comes next.

use std::sync::Arc;

use serde_json::Value;

use super::{Fixture, declared, edited};
use crate::model::{DesiredObject, ObjectResult, ObjectStatus};
use crate::object::Declared;
use crate::rules::holds::Hold;
use crate::transition::{ApplyMethod, Keeping, NextDeclaration, Settings, Transition};
use crate::verdict::Protection;

/// By default, `helm-drift upgrade` to the same chart under client-side apply.
pub struct Case {
    found: ObjectResult,
    new: Option<Value>,
    failed: Option<Declared>,
    settings: Settings,
}

impl Case {
    pub fn of(fixture: &Fixture) -> Self {
        Self {
            found: fixture.result(),
            new: Some(fixture.declared.body.clone()),
            failed: None,
            settings: Settings {
                method: ApplyMethod::ClientSide,
                keeping: Keeping::UnlessChartChanges,
                repairs: true,
                prunes_secrets: false,
            },
        }
    }

    /// With all its drift held.
    pub fn held(fixture: &Fixture) -> Self {
        let mut comparison = fixture.comparison();
        for finding in &mut comparison.verdict.drift {
            let hold = Hold::of(&finding.difference, "outage", None);
            finding.protection = Some(Protection::Held(hold));
        }
        let mut case = Self::of(fixture);
        case.found.status = ObjectStatus::Present(comparison.into());
        case
    }

    /// The new chart makes these edits, in the notation of [`Fixture::edit`].
    pub fn chart(mut self, edits: &str) -> Self {
        self.new = self.new.map(|new| edited(&new, edits));
        self
    }

    /// A revision with these edits of the old chart has failed.
    pub fn after_failure(mut self, edits: &str) -> Self {
        self.failed = Some(declared(&edited(&self.found.desired.declared.body, edits)));
        self
    }

    pub fn dropped(self) -> Self {
        Self { new: None, ..self }
    }

    pub fn method(mut self, method: ApplyMethod) -> Self {
        self.settings.method = method;
        self
    }

    pub fn keeping(mut self, keeping: Keeping) -> Self {
        self.settings.keeping = keeping;
        self
    }

    /// As in `helm rollback`.
    pub fn by_helm_alone(mut self) -> Self {
        self.settings.repairs = false;
        self.keeping(Keeping::Never)
    }

    pub fn transition(&self) -> Transition {
        let Some(new) = &self.new else {
            return Transition::of(&self.found, NextDeclaration::Dropped, None, self.settings);
        };
        let mut declared = declared(new);
        declared.encode_string_data();
        let object = &Arc::new(DesiredObject {
            declared,
            ..DesiredObject::clone(&self.found.desired)
        });
        let old = &self.found.desired.declared.body;
        Transition::of(
            &self.found,
            NextDeclaration::Manifest { object, old, new },
            self.failed.as_ref(),
            self.settings,
        )
    }
}
