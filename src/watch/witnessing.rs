//! The requests that the witness needs and does not send itself: it only answers from memory.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::{Receiver, UnboundedSender};
use tokio::time::Instant;

use super::options::{CurrentPolicy, WatchOptions};
use super::sources::Message;
use super::tracker::Task;
use crate::check::{Checked, Checker, Session};
use crate::live::{Cluster, Lookup};
use crate::model::Code;
use crate::object::{Identity, pod_template};
use crate::verdict::witnessed::WitnessedEdit;
use crate::verdict::{AUTOSCALERS, Autoscaler};
use crate::witness::{Doubt, KnownRelease, Reverting, Witness};

/// So that a controller which writes without end does not have the journal rewritten as often.
const PAUSE_BETWEEN_SAVES: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(30);

/// One check, as the witness takes part in it.
pub struct WitnessedCheck<'a> {
    witness: &'a Witness,
    options: &'a WatchOptions,
    policy: &'a CurrentPolicy,
    task: &'a Task,
    began: Instant,
}

/// What became of the release's edits.
#[derive(Default)]
pub struct Saving {
    /// They are not saved again before then.
    pub next: Option<Instant>,
    /// The journal still lacks some.
    pub is_unfinished: bool,
    pub warning: Option<String>,
}

impl<'a> WitnessedCheck<'a> {
    pub fn begin(
        witness: &'a Witness,
        options: &'a WatchOptions,
        policy: &'a CurrentPolicy,
        task: &'a Task,
    ) -> Self {
        Self {
            witness,
            options,
            policy,
            task,
            began: Instant::now(),
        }
    }

    pub fn edits(&self) -> Option<Vec<WitnessedEdit>> {
        let revision = &self.task.revision;
        let release = (revision.namespace.clone(), revision.release.clone());
        self.witness.edits(&release)
    }

    /// Tells the witness what the check has found, and saves its edits in the journal.
    pub async fn finish(self, session: &Session<'_>, checked: &mut Checked) -> Saving {
        let unchanged = Saving {
            next: self.task.next_save,
            ..Saving::default()
        };
        let Some(id) = checked.desired.release.clone() else {
            return unchanged;
        };
        let fix = if self.policy.error.is_none() {
            self.options.fix.as_ref()
        } else {
            None
        };
        let known = KnownRelease {
            id,
            cluster: session.scope(&checked.desired).cluster.to_owned(),
            policy: Arc::clone(&self.policy.policy),
            autoscalers: autoscalers(session, checked).await,
            accepted: std::mem::take(&mut checked.desired.accepted),
            reverting: fix.map(|fix| Reverting {
                after: fix.after,
                prunes_secrets: fix.repair.prunes_secrets,
                recreates: fix.repair.recreates,
            }),
        };
        let (name, witness) = (known.name(), self.witness);
        let edits = match witness.follow_check(known, checked, session.is_unchanged, self.began) {
            Some(edits) if !session.policy.is_read_only => edits,
            _ => return unchanged,
        };
        if unchanged.next > Some(Instant::now()) {
            return Saving {
                is_unfinished: true,
                ..unchanged
            };
        }
        let saving = session.update_journal(&checked.desired, false, |journal| {
            journal.witnessed.take_in(&edits);
            Ok(())
        });
        let error = Box::pin(saving).await.err();
        // Without the right, it is no use trying again before the next edit.
        let is_unfinished = error
            .as_ref()
            .is_some_and(|error| error.code != Code::Forbidden);
        let pause = if is_unfinished {
            PAUSE_AFTER_FAILURE
        } else {
            witness.note_saved(&name, edits);
            PAUSE_BETWEEN_SAVES
        };
        Saving {
            next: Some(Instant::now() + pause),
            is_unfinished,
            warning: error.map(|error| format!("only this watch knows who made an edit: {error}")),
        }
    }
}

/// A check looks for an autoscaler only once the count differs, and a warning comes before that.
async fn autoscalers(session: &Session<'_>, checked: &Checked) -> Vec<(Identity, Autoscaler)> {
    let roles = Checker::new(session, &checked.desired).roles();
    let mut found = Vec::new();
    for object in &checked.desired.objects {
        let (id, body) = (object.id(), &object.declared.body);
        let may_scale = pod_template::of(body).is_some() || body["spec"]["replicas"].is_number();
        let (Some(namespace), true) = (&id.namespace, may_scale) else {
            continue;
        };
        for (api_version, kind) in AUTOSCALERS {
            let listed = session.cluster.list(api_version, kind, namespace).await;
            let autoscaler = Autoscaler::of(id, kind, &listed.unwrap_or_default(), roles);
            found.extend(autoscaler.map(|autoscaler| (id.clone(), autoscaler)));
        }
    }
    found
}

/// Reads the object of each doubt. It never ends.
pub async fn settle_doubts(
    witness: Option<(&Arc<Witness>, Receiver<Doubt>)>,
    cluster: &Cluster,
    messages: UnboundedSender<Message>,
) {
    if let Some((witness, mut doubts)) = witness {
        while let Some(doubt) = doubts.recv().await {
            tokio::time::sleep_until(doubt.due).await;
            if let Ok(Lookup::Found(live)) = cluster.get(&doubt.resource, &doubt.id).await
                && let Some(release) = witness.settle(doubt, &live, Instant::now())
            {
                let _ = messages.send(Message::Witnessed(release));
            }
        }
    }
    std::future::pending::<()>().await;
}
