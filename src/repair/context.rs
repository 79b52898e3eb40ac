//! What the repairs of one release's objects share.

use std::sync::atomic::{AtomicBool, Ordering};

use super::error::RepairError;
use super::options::RepairOptions;
use super::readers::DueRestarts;
use crate::check::{Checker, release_changed};
use crate::client::{ApiError, Client};
use crate::helm::RevisionMeta;
use crate::model::{Code, DesiredObject, Error, ObjectResult, ObjectStatus, Origin};
use crate::object::installer::Installer;
use crate::object::live::LiveObject;
use crate::object::manager::is_helm;
use crate::object::{RELEASE_NAME, RELEASE_NAMESPACE, annotation};
use crate::patch::handover;

pub struct RepairContext<'a> {
    pub checker: Checker<'a>,
    pub options: &'a RepairOptions,
    /// The revision that must stay the newest.
    pub revision: Option<&'a RevisionMeta>,
    pub due_restarts: DueRestarts,
    is_superseded: AtomicBool,
    /// The installer of most of the release's objects.
    usual_installer: Installer,
}

impl<'a> RepairContext<'a> {
    pub fn new(
        checker: Checker<'a>,
        objects: &[ObjectResult],
        options: &'a RepairOptions,
        revision: Option<&'a RevisionMeta>,
    ) -> Self {
        let live = objects
            .iter()
            .filter_map(|object| object.status.comparison())
            .map(|comparison| &comparison.live);
        Self {
            checker,
            options,
            revision,
            due_restarts: DueRestarts::new(objects, options.restarts),
            is_superseded: AtomicBool::new(false),
            usual_installer: Installer::of_most(live, checker.roles()),
        }
    }

    pub fn client(&self) -> &'a Client {
        self.checker.session.cluster.client()
    }

    /// As whom the object is written. A tool that once restored it does not displace Helm.
    pub fn installer_of(&self, status: &ObjectStatus) -> Installer {
        let own = status
            .comparison()
            .and_then(|comparison| Installer::of(&comparison.live, self.checker.roles()));
        let own =
            own.filter(|own| is_helm(&own.manager) || !is_helm(&self.usual_installer.manager));
        let mut installer = own.unwrap_or_else(|| self.usual_installer.clone());
        installer.is_server_side |= self.checker.desired.is_server_side;
        installer
    }

    /// Whether an earlier run was cut off between its write and handing the fields back to Helm.
    pub fn owes_handover(&self, object: &DesiredObject, live: &LiveObject) -> bool {
        self.checker.desired.is_server_side
            && object.origin == Origin::Manifest
            && live.hold().is_none()
            && Installer::of(live, self.checker.roles())
                .is_some_and(|installer| handover::is_pending(live, &installer.manager))
    }

    /// Comes before every write that starts something. It fails once the run is cancelled, or the
    /// release has a new revision.
    pub async fn check_may_write(&self) -> Result<(), RepairError> {
        if let Some(reason) = self.client().cancellation().reason() {
            return Err(ApiError::Cancelled(reason).into());
        }
        if self.options.is_dry_run {
            return Ok(());
        }
        let Some(revision) = self.revision else {
            return Ok(());
        };
        if !self.is_superseded.load(Ordering::Relaxed)
            && self
                .checker
                .session
                .storage
                .is_current(revision)
                .await
                .map_err(RepairError::Failed)?
        {
            return Ok(());
        }
        self.is_superseded.store(true, Ordering::Relaxed);
        Err(RepairError::Failed(release_changed()))
    }

    /// Fails if another release that is still installed has adopted the object.
    pub async fn check_not_adopted(&self, live: &LiveObject) -> Result<(), RepairError> {
        let owner =
            annotation(&live.body, RELEASE_NAME).zip(annotation(&live.body, RELEASE_NAMESPACE));
        let (Some(ours), Some((name, namespace))) = (&self.checker.desired.release, owner) else {
            return Ok(());
        };
        if name == ours.name && namespace == ours.namespace {
            return Ok(());
        }
        let is_gone_from = async |namespace| {
            let newest = self.checker.session.storage.newest(namespace, name).await;
            newest.is_ok_and(|newest| newest.is_none_or(|revision| revision.is_uninstalled()))
        };
        // Under Flux, releases are stored together and apart from their objects.
        let may_be_beside_ours = name != ours.name && ours.storage_namespace != namespace;
        if is_gone_from(namespace).await
            && (!may_be_beside_ours || is_gone_from(&ours.storage_namespace).await)
        {
            return Ok(());
        }
        let error = Error::new(
            Code::OtherRelease,
            format!("it now belongs to the release {namespace}/{name}"),
        );
        Err(RepairError::Blocked(
            error.with_hint("take it out of one of the two charts"),
        ))
    }
}
