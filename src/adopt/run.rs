//! One adoption from start to end. It changes nothing in the cluster.

use std::path::PathBuf;
use std::sync::Arc;

use super::adopter::{Adopter, add_secrets};
use super::effects::Effects;
use super::goal::AdoptionGoal;
use super::options::AdoptOptions;
use super::renderer::{Baseline, Renderer};
use super::search::ValuesSearch;
use crate::check::{Checked, Detail, Revision, Session};
use crate::compare::Difference;
use crate::helm::{Flag, Helm};
use crate::model::{
    Action, Adoption, ChartChange, Code, Decision, Error, ManifestChange, Origin, Outcome, Warning,
};
use crate::object::secrets::SecretValues;
use crate::triage::AgendaItem;
use crate::upgrade::given_values;

const GIVE_CHART: &str =
    "give the chart as CHART, since a release stores neither subcharts nor its post-renderer";

/// What an adoption adds to the result of its release.
#[derive(Default)]
pub struct Adopted {
    pub adoption: Option<Adoption>,
    /// What the report must hide.
    pub secrets: SecretValues,
    /// The file that was written, or in a dry run would have been.
    pub file: Option<PathBuf>,
    /// What ended the run.
    pub failure: Option<Error>,
}

impl From<Error> for Adopted {
    fn from(error: Error) -> Self {
        Self {
            failure: Some(error),
            ..Self::default()
        }
    }
}

/// Adopts the `items` of one release, and leaves each object's outcome in `checked`.
pub async fn adopt(
    session: &Session<'_>,
    helm: &Helm,
    checked: &mut Checked,
    mut items: Vec<&AgendaItem>,
    options: &AdoptOptions,
) -> Adopted {
    let mut adopted = Adopted {
        secrets: checked.result(session).await.secrets,
        ..Adopted::default()
    };
    if items.is_empty() {
        adopted.adoption = Some(Adoption::default());
        return adopted;
    }
    // What was added comes last, since some of it is a default that another change brings along.
    items.sort_by_key(|item| item.change.as_ref().is_some_and(Difference::is_addition));
    let goals = items.iter().map(|item| AdoptionGoal {
        object: &checked.objects[item.object],
        change: item.change.as_ref(),
    });
    let goals: Vec<_> = goals.collect();
    match adopt_goals(session, helm, checked, &goals, options, &mut adopted).await {
        Ok((endings, warnings)) => {
            checked.desired.warnings.extend(warnings);
            for (item, ending) in items.into_iter().zip(endings) {
                record(
                    &mut checked.objects[item.object].outcome,
                    item.change.as_ref(),
                    ending,
                );
            }
        }
        Err(error) => adopted.failure = Some(error),
    }
    adopted
}

/// Returns for each goal why it is not adopted, if it is not.
async fn adopt_goals(
    session: &Session<'_>,
    helm: &Helm,
    checked: &Checked,
    goals: &[AdoptionGoal<'_>],
    options: &AdoptOptions,
    adopted: &mut Adopted,
) -> Result<(Vec<Result<(), Error>>, Vec<Warning>), Error> {
    let meta = checked.revision.as_ref();
    let meta = meta.ok_or_else(|| Error::new(Code::Usage, "only a release has values"))?;
    let mut stored = Revision::load(session, meta, Detail::WithChart).await?;
    let secrets = &mut adopted.secrets;
    let mut renderer = Renderer::new(session, helm, &stored).await?;
    // A lasting hook is compared like the manifest, as the renderer gives it.
    for object in &mut stored.desired.objects {
        Arc::make_mut(object).origin = Origin::Manifest;
    }
    let baseline = renderer.baseline(&stored, secrets).await.map_err(|error| {
        // Without a rendering nothing tells which values go into a Secret, and Helm may quote any.
        secrets.extend(given_values(&helm.flags));
        secrets.add_every_text(&stored.details.values());
        if helm.chart.is_empty() {
            error.with_hint(GIVE_CHART)
        } else {
            error
        }
    });
    let Baseline {
        values,
        renderings: [first, rendering],
    } = baseline?;
    add_secrets(secrets, &rendering);
    let effects = Effects::new(
        &checked.objects,
        goals,
        [&first.desired, &rendering.desired],
    );
    let mismatches = effects.unwanted(effects.between(&stored.desired, &rendering.desired, goals));
    let warning = check_chart(helm, &mismatches)?;
    let search = ValuesSearch::new(session, renderer, effects, goals, (values, rendering));
    let mut work = Adopter::new(search, options, secrets)?;
    let endings = work.adopt_each(goals, secrets).await?;
    adopted.file = work.write().await?;
    let (adoption, mut warnings) = work.finish(&stored);
    warnings.extend(warning);
    adopted.adoption = Some(adoption);
    Ok((endings, warnings))
}

/// `mismatches` are how the chart renders otherwise than the release, without any new value.
fn check_chart(helm: &Helm, mismatches: &[ChartChange]) -> Result<Option<Warning>, Error> {
    // Labels and annotations may name the revision or its time.
    let is_serious = |mismatch: &&ChartChange| match &mismatch.change {
        ManifestChange::Changed(differences) => differences
            .iter()
            .any(|each| each.path.metadata_key().is_none()),
        _ => true,
    };
    let has_other_values = helm.flags.iter().any(Flag::is_about_values);
    let is_dropped = |mismatch: &&ChartChange| matches!(mismatch.change, ManifestChange::Removed);
    let mut serious = mismatches.iter().filter(is_serious);
    if helm.chart.is_empty()
        && let Some(mismatch) = serious.find(|mismatch| !has_other_values || is_dropped(mismatch))
    {
        let message = format!(
            "the chart that is stored with the release does not render {} as it was deployed",
            mismatch.id
        );
        return Err(Error::new(Code::BadInput, message).with_hint(GIVE_CHART));
    }
    let text = "even without new values the chart renders otherwise than the release, which shows among the side effects; give the chart, version and post-renderer that were deployed, and revert any drift that the chart looks up";
    Ok((!mismatches.is_empty()).then(|| Warning::new("chart", text)))
}

fn record(outcome: &mut Outcome, change: Option<&Difference>, ending: Result<(), Error>) {
    match ending {
        Ok(()) => {
            outcome
                .decisions
                .extend(change.map(|change| (change.path.clone(), Decision::Adopted)));
            outcome.action.get_or_insert(Action::Adopted);
        }
        Err(error) => {
            outcome.action = Some(Action::Blocked);
            outcome.error = Some(match outcome.error.take() {
                Some(earlier) => Error {
                    message: format!("{}; {}", earlier.message, error.message),
                    hint: earlier.hint.or(error.hint),
                    ..earlier
                },
                None => error,
            });
        }
    }
}
