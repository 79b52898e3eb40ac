//! helm-diff's `--disable-validation`: previews a chart whose kinds another release is yet to bring.

use crate::check::{Revision, Session};
use crate::helm::Helm;
use crate::live::Capabilities;
use crate::model::{Code, Error, Location, Warning};

const RENDERED_AS_TEMPLATE: &str = "validation is disabled, so `helm template` has rendered the chart, in which `lookup` finds nothing";

/// What the chart is to find in `.Capabilities`, beyond what the cluster has now.
pub struct AssumedCapabilities {
    pub api_versions: Vec<String>,
    pub kube_version: Option<String>,
}

impl AssumedCapabilities {
    pub fn add_to(&self, capabilities: &mut Capabilities) {
        capabilities
            .api_versions
            .extend(self.api_versions.iter().cloned());
        if let Some(version) = &self.kube_version {
            capabilities.kube_version.clone_from(version);
        }
    }

    /// Helm's dry run `on_cluster` is the truer rendering, so it stands unless it has failed or lacks
    /// an object of an assumed kind.
    pub async fn render(
        &self,
        session: &Session<'_>,
        helm: &Helm,
        on_cluster: Result<Revision, Error>,
    ) -> Result<Revision, Error> {
        let stands = match &on_cluster {
            Ok(_) => self.api_versions.is_empty(),
            Err(error) => error.code != Code::HelmFailed,
        };
        if stands {
            return on_cluster;
        }
        let mut capabilities = session.cluster.capabilities().await?;
        let is_served = |name: &String| capabilities.api_versions.contains(name);
        if on_cluster.is_ok() && self.api_versions.iter().all(is_served) {
            return on_cluster;
        }
        self.add_to(&mut capabilities);
        let json = helm.template_next_revision(&capabilities).await?;
        let mut template = Revision::from_rendering(session, &json).await?;
        let has_assumed_kind = template.desired.objects.iter().any(|object| {
            object.id().is_custom_resource() && matches!(object.location, Ok(Location::NotServed))
        });
        if on_cluster.is_ok() && !has_assumed_kind {
            return on_cluster;
        }
        template.desired.warnings = vec![Warning::new("render", RENDERED_AS_TEMPLATE)];
        Ok(template)
    }
}
