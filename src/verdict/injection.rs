//! Excuses a `caBundle` that is injected, and what else its injector writes in that webhook.

use super::evidence::Evidence;
use super::finding::{Excuse, ExcuseCode};
use crate::object::is_zero;
use crate::object::manager::Role;
use crate::object::path::{Path, Step};

/// The `caBundle` fields with which the API server verifies webhooks and extension API servers.
/// Controllers commonly inject them after the install.
const CA_BUNDLES: &[CaBundle] = &[
    CaBundle {
        group: "admissionregistration.k8s.io",
        webhook: &["webhooks", "*"],
        field: &["clientConfig", "caBundle"],
    },
    CaBundle {
        group: "apiextensions.k8s.io",
        webhook: &["spec", "conversion"],
        field: &["webhook", "clientConfig", "caBundle"],
    },
    CaBundle {
        group: "apiregistration.k8s.io",
        webhook: &["spec"],
        field: &["caBundle"],
    },
];

struct CaBundle {
    group: &'static str,
    /// The path of one webhook's settings.
    webhook: &'static [&'static str],
    /// The rest of the path.
    field: &'static [&'static str],
}

/// Prefixes of the annotations that ask cert-manager or OpenShift to inject a `caBundle`.
/// <https://github.com/cert-manager/cert-manager/blob/v1.18.0/pkg/apis/certmanager/v1/types.go>
const INJECTION_REQUESTS: &[&str] = &[
    "cert-manager.io/inject-",
    "service.beta.openshift.io/inject-cabundle",
];

pub fn excuse(evidence: &Evidence<'_>) -> Option<Excuse> {
    let path = &evidence.difference.path;
    let servers_bundle = servers_bundle_beside(evidence);
    let reason = if path.0.last()?.field() == Some("caBundle") {
        of_bundle(evidence, servers_bundle.as_ref() == Some(path))
    } else {
        of_neighbour(evidence, &servers_bundle?)
    };
    Some(Excuse::new(ExcuseCode::Injected, reason?))
}

/// The path of the `caBundle` of the webhook that the difference lies in.
fn servers_bundle_beside(evidence: &Evidence<'_>) -> Option<Path> {
    let path = &evidence.difference.path;
    let bundle = CA_BUNDLES
        .iter()
        .find(|bundle| bundle.group == evidence.id().group() && path.starts_with(bundle.webhook))?;
    let webhook = path.0[..bundle.webhook.len()].iter().cloned();
    let field = bundle
        .field
        .iter()
        .map(|name| Step::Field((*name).to_owned()));
    Some(Path(webhook.chain(field).collect()))
}

fn of_bundle(evidence: &Evidence<'_>, is_servers: bool) -> Option<String> {
    let difference = evidence.difference;
    difference.live.as_ref()?;
    let is_empty = difference.desired.as_ref().map_or(is_servers, is_zero);
    let mut annotations = evidence.declared.body["metadata"]["annotations"]
        .as_object()
        .into_iter()
        .flat_map(|map| map.keys());
    let is_requested = annotations.any(|key| {
        INJECTION_REQUESTS
            .iter()
            .any(|prefix| key.starts_with(prefix))
    });
    match evidence
        .authors
        .iter()
        .find(|author| author.is_controller())
    {
        Some(author) if is_servers || is_empty => Some(format!("injected by {}", author.name())),
        // Jobs fill a webhook's bundle with kubectl. Anywhere else, a person's bundle is a hand edit.
        _ if is_servers && is_empty => Some("declared empty, to be filled later".to_owned()),
        _ if is_servers && is_requested => {
            Some("an annotation asks for it to be injected".to_owned())
        }
        _ => None,
    }
}

fn of_neighbour(evidence: &Evidence<'_>, bundle: &Path) -> Option<String> {
    let author = evidence
        .controller()
        .filter(|author| author.role == Role::Controller)?;
    let (injectors, _) = evidence.ownership.of(bundle, None);
    injectors
        .iter()
        .any(|injector| injector.entry.manager == author.name())
        .then(|| format!("set by {}, which injects this webhook's CA", author.name()))
}
