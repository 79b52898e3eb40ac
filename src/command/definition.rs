//! Examines a `CustomResourceDefinition` by its cached copy, while the server is asked whether that is still the one.

use bytes::Bytes;

use super::examine::{Condition, Examiner};
use super::subject::Target;
use crate::cluster::Resource;

impl Examiner<'_> {
    pub(super) async fn definition(&self, target: &Target, resource: &Resource) -> Condition {
        let (cluster, name) = (self.session.cluster, target.id().name.as_str());
        if let Some(copy) = cluster.cached_definition(name) {
            match tokio::join!(cluster.is_current_definition(resource, name, &copy), self.glance_meanwhile(target, &copy)) {
                (true, Some(condition)) => return condition,
                (true, None) => return self.one(target, Some(copy)).await,
                (false, _) => {}
            }
        }
        self.one(target, cluster.fetch_definition(resource, name).await).await
    }

    async fn glance_meanwhile(&self, target: &Target, copy: &Bytes) -> Option<Condition> {
        // This thread also sends the requests, which must be under way first.
        tokio::time::sleep(std::time::Duration::from_millis(1)).await;
        self.at_a_glance(target, copy)
    }
}
