//! Asks the server, in dry runs, whether it would take what other values render.

use std::cell::Cell;

use crate::check::{Session, dry_run_copy};
use crate::client::ObjectWriter;
use crate::model::{DesiredObject, DesiredState, Error};
use crate::object::Identity;
use crate::object::manager::HELM_MANAGER;

#[derive(Clone, Copy)]
enum DryRun {
    Apply,
    /// Drift that is not adopted may clash with any apply, as a probe's other handler does.
    CreateCopy,
}

pub struct Validator<'a> {
    session: &'a Session<'a>,
    was_denied: Cell<bool>,
}

impl<'a> Validator<'a> {
    pub fn new(session: &'a Session<'a>) -> Self {
        Self {
            session,
            was_denied: Cell::new(false),
        }
    }

    /// Whether the user has lacked the right to ask.
    pub fn was_denied(&self) -> bool {
        self.was_denied.get()
    }

    /// An object that the server would refuse as `new` has it, and not as `old` has it.
    pub async fn refused_object(
        &self,
        old: &DesiredState,
        new: &DesiredState,
    ) -> Result<Option<Identity>, Error> {
        if self.session.policy.is_read_only {
            return Ok(None);
        }
        let earlier = old.by_key();
        for object in &new.objects {
            let before = earlier.get(&object.id().key());
            if before.is_some_and(|before| before.declared.body == object.declared.body) {
                continue;
            }
            for dry_run in [DryRun::Apply, DryRun::CreateCopy] {
                if !self.is_refused(object, dry_run).await? {
                    break;
                }
                match before {
                    Some(before) if self.is_refused(before, dry_run).await? => {}
                    _ => return Ok(Some(object.id().clone())),
                }
            }
        }
        Ok(None)
    }

    /// `false` too for a user who may not ask.
    async fn is_refused(&self, object: &DesiredObject, dry_run: DryRun) -> Result<bool, Error> {
        let (client, declared) = (self.session.cluster.client(), &object.declared);
        let Some(resource) = object.resource() else {
            return Ok(false);
        };
        let answer = match dry_run {
            DryRun::Apply => {
                ObjectWriter::new(client, resource, &declared.id, HELM_MANAGER)
                    .dry_run_apply(&declared.body)
                    .await
            }
            DryRun::CreateCopy => dry_run_copy(client, resource, declared, HELM_MANAGER).await,
        };
        match answer {
            Ok(_) => Ok(false),
            Err(error) if error.is_lack_of_rights() => {
                self.was_denied.set(true);
                Ok(false)
            }
            Err(error) if error.precludes_dry_run() => Ok(false),
            // The server answers a field of the wrong type with a 500.
            Err(error)
                if error.rejects_content() || (error.has_code(500) && !error.is_transient()) =>
            {
                Ok(true)
            }
            Err(error) if error.is_refusal() => Ok(false),
            Err(error) => {
                Err(Error::from(error)
                    .context(format_args!("the dry run of {} failed", declared.id)))
            }
        }
    }
}
