//! The chart and the values that were asked for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::OnceCell;

use super::unvalidated::AssumedCapabilities;
use crate::check::{Revision, Session};
use crate::helm::digest::{self, DigestLabel};
use crate::helm::{ChartFiles, Helm, RenderMode, RevisionMeta, TemplateScan};
use crate::model::Error;
use crate::object::Declared;

pub struct Candidate<'a> {
    pub helm: &'a Helm,
    session: &'a Session<'a>,
    assumed: Option<&'a AssumedCapabilities>,
    inputs_digest: Option<String>,
    files: OnceCell<Option<ChartFiles>>,
    label: OnceCell<Option<DigestLabel>>,
    has_rendered: AtomicBool,
}

impl<'a> Candidate<'a> {
    pub fn new(
        session: &'a Session<'a>,
        helm: &'a Helm,
        assumed: Option<&'a AssumedCapabilities>,
    ) -> Self {
        Self {
            helm,
            session,
            assumed,
            inputs_digest: digest::of_inputs(&helm.flags),
            files: OnceCell::new(),
            label: OnceCell::new(),
            has_rendered: AtomicBool::new(false),
        }
    }

    /// Read once. With `--dependency-update` the first rendering may add files, so it must come
    /// before this.
    pub async fn files(&self) -> Option<&ChartFiles> {
        self.files
            .get_or_init(|| self.helm.chart_files())
            .await
            .as_ref()
    }

    pub async fn label(&self) -> Option<&DigestLabel> {
        let make = async || {
            let chart = digest::of_chart(self.files().await?, &self.helm.flags);
            Some(DigestLabel {
                chart,
                inputs: self.inputs_digest.clone(),
            })
        };
        self.label.get_or_init(make).await.as_ref()
    }

    /// What the chart may read when it is rendered with the values of `revision`.
    pub async fn scan(&self, revision: &Revision) -> TemplateScan {
        let mut scan = self
            .files()
            .await
            .map_or_else(TemplateScan::of_unknown_chart, |files| files.scan.clone());
        scan.add_values(&revision.details.values());
        scan.add_values(revision.details.defaults());
        // Nothing tells what a post-renderer reads.
        scan.names_cluster |= self.has_post_renderer();
        scan
    }

    pub fn has_post_renderer(&self) -> bool {
        self.helm.flags.has("--post-renderer")
    }

    /// Whether the revision was made from these very files and flags, by a chart that depends on
    /// nothing else. Then Helm need not render.
    pub async fn is_proven_by_label(&self, meta: &RevisionMeta, stored: &Revision) -> bool {
        let Some(label) = DigestLabel::of(meta)
            .filter(|label| label.inputs.is_some() && label.inputs == self.inputs_digest)
        else {
            return false;
        };
        !self.helm.flags.has("--dependency-update")
            && self.has_labels_of(meta)
            && self.label().await == Some(&label)
            && !self.scan(stored).await.may_read_cluster()
    }

    /// Whether the revision has the `--labels` that were asked for.
    pub fn has_labels_of(&self, meta: &RevisionMeta) -> bool {
        let wanted: BTreeMap<_, _> = self.helm.flags.labels().collect();
        wanted
            .into_iter()
            .all(|(key, value)| meta.labels.get(key).map_or("null", String::as_str) == value)
    }

    pub async fn render(&self) -> Result<Revision, Error> {
        let on_cluster = self.render_as(RenderMode::Upgrade).await;
        match self.assumed {
            Some(assumed) => Box::pin(assumed.render(self.session, self.helm, on_cluster)).await,
            None => on_cluster,
        }
    }

    pub async fn render_as(&self, mode: RenderMode<'_>) -> Result<Revision, Error> {
        let rendered =
            Revision::from_rendering(self.session, &self.helm.render(mode).await?).await?;
        self.has_rendered.store(true, Ordering::Relaxed);
        Ok(rendered)
    }

    /// For a first install of kinds that the cluster lacks as yet. Also returns the CRDs of the
    /// chart's `crds/`, which are no part of a revision's manifest.
    pub async fn render_as_template(&self) -> Result<(Revision, Vec<Declared>), Error> {
        let mut capabilities = self.session.cluster.capabilities().await?;
        if let Some(assumed) = self.assumed {
            assumed.add_to(&mut capabilities);
        }
        let template = self.helm.template(&capabilities).await?;
        let mut rendered = Revision::from_rendering(self.session, &template.release).await?;
        // The cluster cannot tell the scope of a kind that it lacks.
        let crds = template.crds.iter();
        for crd in crds.filter(|crd| crd.body["spec"]["scope"] == "Cluster") {
            let objects = rendered.desired.objects.iter_mut();
            for object in objects.filter(|object| crd.is_crd_of(object.id())) {
                Arc::make_mut(object)
                    .declared
                    .set_default_namespace(false, "");
            }
        }
        Ok((rendered, template.crds))
    }

    pub fn has_rendered(&self) -> bool {
        self.has_rendered.load(Ordering::Relaxed)
    }
}
