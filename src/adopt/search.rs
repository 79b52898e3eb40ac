//! Tries the guesses for one change, and keeps those that a rendering and the server prove.

use std::collections::VecDeque;
use std::rc::Rc;

use serde_json::{Value, json};

use super::effects::Effects;
use super::goal::{AdoptionGoal, Distance};
use super::guess::{self, ChartValues};
use super::renderer::Renderer;
use super::validation::Validator;
use super::values::{self, Assignments};
use crate::check::{Checker, Revision, Session};
use crate::client::ApiError;
use crate::compare::Difference;
use crate::model::{ChartChange, DesiredState, Error, ManifestChange};
use crate::object::Identity;

/// How many renderings may lead nowhere, for one change.
const MAX_MISSES: usize = 24;
/// How many guesses follow a key that makes only a part of a change, or more than the change.
const MAX_FOLLOWING_GUESSES: usize = 8;

pub struct ValuesSearch<'a> {
    session: &'a Session<'a>,
    pub renderer: Renderer<'a>,
    pub effects: Effects<'a>,
    pub validator: Validator<'a>,
    goals: &'a [AdoptionGoal<'a>],
    templates: Vec<String>,
    /// The release's own values, with those of the flags.
    pub base: Value,
    /// What has been adopted so far, and what the chart renders with it.
    pub values: Value,
    pub rendering: Rc<Revision>,
}

/// Values with which the chart renders a change.
pub struct Solution {
    /// Empty if the values that were adopted earlier already do it.
    pub assignments: Assignments,
    pub rendering: Rc<Revision>,
    pub side_effects: Vec<ChartChange>,
    pub is_secret: bool,
}

pub enum Found {
    Solution(Solution),
    /// The server would refuse this object with the only values that render the change.
    Refused(Identity),
    Nothing,
}

/// Values that render a part of a change, and the guesses for the rest.
struct Attempt {
    assignments: Assignments,
    distance: Distance,
    guesses: VecDeque<Assignments>,
}

impl Solution {
    /// The least is the best.
    fn flaws(&self) -> (usize, bool) {
        let count = |effect: &ChartChange| match &effect.change {
            ManifestChange::Changed(differences) => differences.len(),
            _ => 1,
        };
        (self.side_effects.iter().map(count).sum(), self.is_secret)
    }
}

impl<'a> ValuesSearch<'a> {
    /// `rendering` is that of the values `base`.
    pub fn new(
        session: &'a Session<'a>,
        renderer: Renderer<'a>,
        effects: Effects<'a>,
        goals: &'a [AdoptionGoal<'a>],
        (base, rendering): (Value, Revision),
    ) -> Self {
        Self {
            session,
            renderer,
            effects,
            validator: Validator::new(session),
            goals,
            templates: rendering.details.templates().collect(),
            base,
            values: json!({}),
            rendering: Rc::new(rendering),
        }
    }

    /// Looks for values that meet the `goal` and change nothing else, or else as little as can be.
    pub async fn find(
        &self,
        goal: AdoptionGoal<'_>,
        is_secret: impl Fn(&Assignments) -> bool,
    ) -> Result<Found, Error> {
        if self.is_met(goal, &self.rendering.desired).await {
            return Ok(Found::Solution(Solution {
                assignments: Vec::new(),
                rendering: Rc::clone(&self.rendering),
                side_effects: Vec::new(),
                is_secret: false,
            }));
        }
        let mut attempts =
            vec![self.attempt(goal, Vec::new(), &self.rendering.desired, MAX_MISSES)];
        let (mut found, mut misses) = (Found::Nothing, 0);
        while misses < MAX_MISSES
            && let Some(attempt) = attempts.last_mut()
        {
            let Some(guess) = attempt.guesses.pop_front() else {
                attempts.pop();
                continue;
            };
            let mut assignments = attempt.assignments.clone();
            assignments.retain(|(key, _)| !guess.iter().any(|(later, _)| key.starts_with(later)));
            assignments.extend(guess.iter().cloned());
            misses += 1;
            let is_closer =
                |rendering: &Revision| goal.distance(&rendering.desired) < attempt.distance;
            let Some(rendering) = self.try_out(&assignments).await?.filter(is_closer) else {
                continue;
            };
            let changes =
                self.effects
                    .between(&self.rendering.desired, &rendering.desired, &[goal]);
            let side_effects = self.effects.unwanted(changes);
            if !self.is_met(goal, &rendering.desired).await {
                if side_effects.is_empty() {
                    misses -= 1;
                    attempts.push(self.attempt(
                        goal,
                        assignments,
                        &rendering.desired,
                        MAX_FOLLOWING_GUESSES,
                    ));
                }
                continue;
            }
            // A narrower key is likely to have the same name.
            let name = guess[0].0.last();
            attempt
                .guesses
                .make_contiguous()
                .sort_by_key(|other| other[0].0.last() != name);
            // A copy of a whole list or map says little about how near the right key is.
            if guess.iter().all(|(_, value)| values::is_scalar(value)) {
                attempt.guesses.truncate(MAX_FOLLOWING_GUESSES);
            }
            let solution = Solution {
                is_secret: is_secret(&assignments),
                assignments,
                rendering: Rc::new(rendering),
                side_effects,
            };
            if self.does_harm(&solution)
                || matches!(&found, Found::Solution(best) if best.flaws() <= solution.flaws())
            {
                continue;
            }
            let (old, new) = (&self.rendering.desired, &solution.rendering.desired);
            match self.validator.refused_object(old, new).await? {
                None if solution.flaws() == (0, false) => return Ok(Found::Solution(solution)),
                None => found = Found::Solution(solution),
                Some(id) if matches!(found, Found::Nothing) => found = Found::Refused(id),
                Some(_) => {}
            }
        }
        if misses > 0 && matches!(found, Found::Nothing) {
            // The trials prove nothing if Helm fails without them too, as it does in an outage.
            self.renderer.render(&self.given(&[])).await?;
        }
        Ok(found)
    }

    pub fn keep(&mut self, assignments: &Assignments, rendering: Rc<Revision>) {
        values::assign(&mut self.values, assignments);
        self.rendering = rendering;
    }

    /// What Helm is given: the release's values, the adopted ones, and the `assignments`.
    pub fn given(&self, assignments: &[(values::Key, Value)]) -> Value {
        let mut values = self.base.clone();
        values::merge(&mut values, &self.values);
        values::assign(&mut values, assignments);
        values
    }

    /// What the templates see: the same, over the chart's defaults.
    pub fn effective(&self, assignments: &[(values::Key, Value)]) -> Value {
        let mut values = self.rendering.details.defaults().clone();
        values::merge(&mut values, &self.given(assignments));
        values
    }

    fn attempt(
        &self,
        goal: AdoptionGoal<'_>,
        assignments: Assignments,
        rendering: &DesiredState,
        most: usize,
    ) -> Attempt {
        let values = self.effective(&assignments);
        let chart = ChartValues::new(&values, &self.templates);
        let guesses = match (goal.object_in(rendering), goal.object.status.live()) {
            (None, _) => Vec::new(),
            (Some(object), Some(live)) if goal.change.is_some() => {
                let all = goal.remaining_of_all(self.goals, rendering);
                guess::for_change(
                    &chart,
                    &object.declared,
                    &live.body,
                    &goal.remaining(rendering),
                    &all,
                )
            }
            (Some(object), _) => guess::for_absence(&chart, &object.declared),
        };
        Attempt {
            assignments,
            distance: goal.distance(rendering),
            guesses: guesses.into_iter().take(most).collect(),
        }
    }

    /// What is live and not rendered may be a default that the server adds to what is.
    pub async fn is_met(&self, goal: AdoptionGoal<'_>, rendering: &DesiredState) -> bool {
        if goal.distance(rendering).is_zero() {
            return true;
        }
        let (Some(object), Some(live)) = (goal.object_in(rendering), goal.object.status.live())
        else {
            return false;
        };
        if goal.change.is_none()
            || object.declared.body == goal.object.desired.declared.body
            || !goal
                .remaining(rendering)
                .iter()
                .all(Difference::is_addition)
        {
            return false;
        }
        let status = Checker::new(self.session, rendering)
            .check_live(object, live.clone())
            .await;
        status.comparison().is_some_and(|comparison| {
            comparison.error.is_none()
                && !comparison
                    .drift()
                    .any(|drift| goal.covers(object.id(), drift))
        })
    }

    /// Whether it drops an object, or undoes another change. In a file it may touch other lines.
    fn does_harm(&self, solution: &Solution) -> bool {
        let is_file = |difference: &Difference| {
            difference
                .live
                .as_ref()
                .and_then(Value::as_str)
                .is_some_and(|text| text.contains('\n'))
        };
        solution
            .side_effects
            .iter()
            .any(|ChartChange { id, change }| match change {
                ManifestChange::Changed(differences) => self.goals.iter().any(|goal| {
                    differences
                        .iter()
                        .any(|difference| goal.covers(id, difference) && !is_file(difference))
                        && goal.distance(&self.rendering.desired).is_zero()
                }),
                ManifestChange::Added => false,
                ManifestChange::Removed => true,
            })
    }

    /// `None` if the chart refuses the values.
    async fn try_out(&self, assignments: &Assignments) -> Result<Option<Revision>, Error> {
        let rendering = self.renderer.render(&self.given(assignments)).await;
        match self.session.cluster.client().cancellation().reason() {
            Some(reason) => Err(ApiError::Cancelled(reason).into()),
            None => Ok(rendering.ok()),
        }
    }
}
