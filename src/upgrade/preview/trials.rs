//! Sends each request of a plan as a dry run, to learn what the server would refuse.

use std::collections::{BTreeMap, HashMap};

use futures_util::future::join_all;

use super::takeover;
use crate::check::Session;
use crate::client::{ApiError, ObjectWriter};
use crate::helm::HelmFlags;
use crate::model::{Action, Code, DesiredObject, DesiredState, Error, Origin, Warning};
use crate::object::live::LiveObject;
use crate::object::manager::HELM_MANAGER;
use crate::object::text::count;
use crate::object::{Identity, pod_template};
use crate::patch::Patch;
use crate::transition::{ApplyMethod, HelmRequest, Transition};
use crate::upgrade::observed::Observed;
use crate::upgrade::plan::{PlannedAction, UpgradePlan};

#[derive(Default)]
pub struct Answers {
    pub refusals: BTreeMap<Identity, Error>,
    pub refusals_of_hooks: BTreeMap<Identity, Error>,
    /// For each workload that was tried, whether its pod template would be another.
    pub templates_differ: HashMap<Identity, bool>,
    pub warnings: Vec<Warning>,
}

pub async fn try_plan(
    session: &Session<'_>,
    observed: &Observed,
    plan: &UpgradePlan,
    flags: &HelmFlags,
    assumes_kinds: bool,
) -> Answers {
    let mut answers = Answers::default();
    let Some(new) = observed.new_revision().map(|new| &new.desired) else {
        return answers;
    };
    let to_try = answers.worth_trying(observed, new, plan, assumes_kinds);
    if session.policy.is_read_only {
        answers
            .warnings
            .extend((!to_try.is_empty()).then(|| not_asked("--read-only allows none")));
    } else {
        let is_server_side = plan.settings.method == ApplyMethod::ServerSide;
        let trials = to_try
            .iter()
            .map(|transition| Box::pin(try_out(session, transition, is_server_side)));
        for (transition, outcome) in to_try.iter().zip(join_all(trials).await) {
            let Some(outcome) = outcome else { continue };
            if outcome.as_ref().is_err_and(ApiError::is_missing_namespace) {
                answers
                    .warnings
                    .extend(lack_of_namespace(session, new, flags, &transition.id));
            }
            answers.add(transition, outcome);
        }
        answers.doubt_taken_ports(&plan.transitions);
    }
    answers.add_what_helm_refuses(observed, plan, flags);
    answers
}

/// `None` if it is not known where the server has the kind.
async fn try_out(
    session: &Session<'_>,
    transition: &Transition,
    is_server_side: bool,
) -> Option<Result<LiveObject, ApiError>> {
    let resource = transition.new.as_ref()?.resource()?;
    let writer = ObjectWriter::new(
        session.cluster.client(),
        resource,
        &transition.id,
        HELM_MANAGER,
    );
    let live = transition.live();
    let by_helm = writer
        .dry_run_of(&transition.request, live, is_server_side)
        .await?;
    match (live, &transition.after) {
        // Helm meets the object once it is repaired. As it is now, it may be invalid with Helm's
        // fields, such as a probe with two handlers.
        (Some(live), Some(after))
            if transition.needs_repair_first
                && by_helm.as_ref().err().is_none_or(ApiError::is_invalid) =>
        {
            Some(writer.patch(&Patch::for_preview(live, after)).await)
        }
        _ => Some(by_helm),
    }
}

/// For an object whose namespace does not exist. `None` if Helm would make that.
fn lack_of_namespace(
    session: &Session<'_>,
    new: &DesiredState,
    flags: &HelmFlags,
    id: &Identity,
) -> Option<Warning> {
    let name = id.namespace.as_deref()?;
    // Helm stores the release before it creates any object or runs any hook.
    let (is_made, way_out) = if name == session.cluster.namespace() {
        (
            flags.has("--create-namespace"),
            "without --create-namespace",
        )
    } else {
        (new.declares_prerequisite_of(id), "unless a hook makes it")
    };
    (!is_made).then(|| {
        format!("the namespace {name} does not exist, so Helm would fail {way_out}").into()
    })
}

impl Answers {
    /// Returns the transitions that are worth a dry run.
    fn worth_trying<'a>(
        &mut self,
        observed: &Observed,
        new: &DesiredState,
        plan: &'a UpgradePlan,
        assumes_kinds: bool,
    ) -> Vec<&'a Transition> {
        let crds = changing_crds(observed, plan);
        let recreated: Vec<_> = observed
            .objects()
            .iter()
            .chain(observed.existing())
            .filter(|object| object.outcome.action == Some(Action::Recreated))
            .map(|object| object.id().key())
            .collect();
        let (mut to_try, mut defined_anew) = (Vec::new(), Vec::new());
        for transition in &plan.transitions {
            let (id, Some(object)) = (&transition.id, &transition.new) else {
                continue;
            };
            let crd = crds.iter().find(|crd| crd.declared.is_crd_of(id));
            // Helm looks up every kind of the manifest before it creates anything.
            let is_added = |api_version: &&String| {
                crd.is_some_and(|crd| {
                    crd.origin == Origin::CrdsFolder
                        && crd.declared.served_api_versions().contains(api_version)
                })
            };
            match new
                .unserved_version(object)
                .filter(|version| !is_added(version))
            {
                // A hook may use a kind that the manifest or an earlier hook defines.
                Some(_) if object.is_hook() => {}
                Some(_) if assumes_kinds && id.is_custom_resource() => {}
                Some(api_version) => {
                    let text = format!(
                        "the cluster has no {} in {api_version}, and the chart's crds/ adds none",
                        id.kind
                    );
                    self.refusals
                        .insert(id.clone(), Error::new(Code::Refused, text));
                }
                // The server would validate it against the old CRD, or against none.
                None if crd.is_some() => defined_anew.push(id),
                None if transition.request == HelmRequest::None
                    || recreated.contains(&id.key()) => {}
                None => to_try.push(transition),
            }
        }
        if let Some(example) = defined_anew.first() {
            let text = format!(
                "{}, such as {example}, cannot be tried in a dry run, because the definition comes or changes too",
                count(defined_anew.len(), "object")
            );
            self.warnings.push(text.into());
        }
        to_try
    }

    /// The refusals that no forced dry run shows.
    fn add_what_helm_refuses(
        &mut self,
        observed: &Observed,
        plan: &UpgradePlan,
        flags: &HelmFlags,
    ) {
        let transitions = Transition::by_key(&plan.transitions);
        for object in observed
            .existing()
            .iter()
            .filter(|object| !object.desired.is_hook())
        {
            let fields = transitions
                .get(&object.id().key())
                .map_or(&[][..], |one| &one.fields);
            match takeover::foresee(object, fields, plan, flags.has("--take-ownership")) {
                Ok(warning) => self.warnings.push(warning),
                Err(refusal) => drop(self.refusals.insert(object.id().clone(), refusal)),
            }
        }
        for Transition { id, conflicts, .. } in &plan.transitions {
            if !conflicts.is_empty() && !plan.forces_conflicts {
                let paths: Vec<_> = conflicts.iter().map(ToString::to_string).collect();
                let message = format!("another field manager owns {}", paths.join(", "));
                let error = Error::new(Code::Refused, message);
                let refusal = error.with_hint("Helm needs --force-conflicts to overwrite it");
                self.refusals.entry(id.clone()).or_insert(refusal);
                if plan.action == PlannedAction::RollBack {
                    let text = "`helm rollback` needs --force-conflicts, since other field managers own what it changes";
                    self.warnings.push(Warning::new("conflicts", text));
                }
            }
        }
    }

    /// Each object is tried alone, but a port or an address may move between two Services.
    fn doubt_taken_ports(&mut self, transitions: &[Transition]) {
        let may_free_one = |id: &Identity| {
            let mut others = transitions
                .iter()
                .filter(|other| other.id.is("", "Service") && other.id != *id);
            others.any(|other| other.found.is_some() && changes_content(other))
        };
        let doubted = self.refusals.extract_if(.., |id, error| {
            error.message.contains("already allocated") && may_free_one(id)
        });
        self.warnings.extend(doubted.map(|(id, _)| {
            Warning::from(format!("{id} wants a port or an address that is taken, and is refused unless another Service of the release gives it up first"))
        }));
    }

    fn add(&mut self, transition: &Transition, outcome: Result<LiveObject, ApiError>) {
        let (id, live) = (&transition.id, transition.live());
        match outcome {
            Ok(written) => {
                let differs = live
                    .map(|live| pod_template::of(&live.body) != pod_template::of(&written.body));
                self.templates_differ
                    .extend(differs.map(|differs| (id.clone(), differs)));
            }
            // Helm would have made its namespace, its account or its role first.
            Err(error)
                if error.has_code(404)
                    || (error.has_code(403) && error.to_string().contains("not found")) => {}
            // The server has validated it by then, and Helm deletes a hook's old object first.
            Err(error) if error.is_already_exists() => {}
            Err(error) if error.is_stale() => {
                self.warnings
                    .push(not_asked(&format!("{id} changed meanwhile")));
            }
            // A server-side apply gets a 500 for a field that the kind lacks.
            Err(error)
                if error.rejects_content() || (error.has_code(500) && !error.is_transient()) =>
            {
                let refusal = if error.names_immutable_field() {
                    Error::new(Code::Immutable, error.to_string())
                        .with_hint("an object with a changed immutable field needs --recreate")
                } else {
                    Error::new(Code::Refused, error.to_string())
                };
                match transition.request {
                    HelmRequest::RunHook(_) => self.refusals_of_hooks.insert(id.clone(), refusal),
                    _ => self.refusals.insert(id.clone(), refusal),
                };
            }
            Err(error) if error.is_lack_of_rights() => {
                self.warnings.push(not_asked("it needs the right to write"));
            }
            Err(error) => self.warnings.push(not_asked(&error.to_string())),
        }
    }
}

fn not_asked(why: &str) -> Warning {
    let text = format!(
        "the changes are not confirmed by a dry run ({why}), so the server may refuse some"
    );
    Warning::new("refusals", text)
}

/// The CRDs that come or change, by the manifest or by `--crds`.
fn changing_crds<'a>(observed: &'a Observed, plan: &'a UpgradePlan) -> Vec<&'a DesiredObject> {
    let of_manifest = plan
        .transitions
        .iter()
        .filter(|one| one.id.is_crd() && changes_content(one));
    let of_folder = observed
        .crds
        .objects
        .iter()
        .filter(|crd| crd.outcome.is_written);
    let of_manifest = of_manifest
        .filter_map(|crd| crd.new.as_deref())
        .filter(|crd| !crd.is_hook());
    of_manifest
        .chain(of_folder.map(|crd| &*crd.desired))
        .collect()
}

/// Whether the object comes, goes, or gets another `spec`.
fn changes_content(transition: &Transition) -> bool {
    let old = transition
        .found
        .as_ref()
        .filter(|found| found.status.live().is_some());
    let new = transition.new.as_ref();
    old.map(|old| &old.desired.declared.body["spec"]) != new.map(|new| &new.declared.body["spec"])
        || new.is_some_and(|new| new.origin == Origin::CrdsFolder)
}
