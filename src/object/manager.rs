//! Classifies field managers by name: installer, person, control plane or controller.

use globset::GlobMatcher;

use super::live::{BEFORE_FIRST_APPLY, LiveObject, ManagedFieldsEntry};
use super::{RELEASE_NAME, annotation};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Helm, a tool that embeds Helm, or the tool that applied a plain manifest.
    Installer,
    Person,
    ControlPlane,
    Controller,
}

/// Under this name the Helm command writes.
pub const HELM_MANAGER: &str = "helm";
/// Under this name a hold or a restart is written, on a person's behalf.
pub const OUR_MANAGER: &str = "helm-drift";

// Names in lower case. A final `*` stands for any ending.
const HELMS: &[&str] = &["helm", "helm-controller", "terraform-provider-helm*"];
const FILE_APPLIERS: &[&str] = &[
    "kubectl-client-side-apply",
    "kubectl-last-applied",
    "kustomize-controller",
    "argocd-controller",
    "argocd-application-controller",
];
const PEOPLE: &[&str] = &[
    "kubectl*",
    "k9s*",
    "oc",
    // Without a `fieldManager`, the server names the manager after the start of the user agent,
    // which is `Mozilla` for a browser.
    // https://github.com/kubernetes/kubernetes/blob/v1.34.0/staging/src/k8s.io/apiserver/pkg/endpoints/handlers/create.go
    "mozilla",
    "dashboard*",
    "kubernetes-dashboard*",
    "headlamp*",
    "octant",
    "kubenav",
    "aptakube",
    "googlecloudconsole",
    // Lens sends the user agent of its HTTP library.
    "node-fetch",
    "lens",
    "openlens",
    "freelens",
    "vscode*",
    "intellij*",
    "eksctl*",
    OUR_MANAGER,
    // The command lines of products. A Go program writes under the name of its binary, and their
    // controllers have other names, such as `cilium-agent` and `velero-server`.
    // https://github.com/kubernetes/client-go/blob/v0.34.0/rest/config.go
    "argo",
    "argocd",
    "calicoctl",
    "cilium",
    "cilium-cli",
    "cmctl",
    "flux",
    "istioctl",
    "kn",
    "linkerd",
    "tkn",
    "velero",
    "virtctl",
    // Consoles. Argo CD's controller and Rancher's agents write under other names.
    "argocd-server",
    RANCHER,
    // Plain HTTP clients, and the generated client libraries that scripts use.
    "curl",
    "wget",
    "httpie",
    "postmanruntime",
    "insomnia",
    "python-requests",
    "python-urllib*",
    "python-httpx",
    "axios",
    "undici",
    "openapi-generator",
    "swagger-codegen",
];
/// It writes keys under `cattle.io` by itself, under the same name as the edits in its console.
const RANCHER: &str = "rancher";
/// Besides [`HELMS`] and [`FILE_APPLIERS`], the tools that create what a person declared.
const OTHER_DEPLOYERS: &[&str] = &[
    "terraform*",
    "hashicorp",
    "pulumi*",
    "fleetagent",
    "kapp",
    "spinnaker",
    "velero*",
];
const CONTROL_PLANE: &[&str] = &[
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubelet",
    "cloud-controller-manager",
    "clusterrole-aggregation-controller",
    "k3s",
    BEFORE_FIRST_APPLY,
];

fn listed(names: &[&str], manager: &str) -> bool {
    let manager = manager.strip_suffix(".exe").unwrap_or(manager);
    names.iter().any(|name| match name.strip_suffix('*') {
        Some(prefix) => manager
            .get(..prefix.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(prefix)),
        None => manager.eq_ignore_ascii_case(name),
    })
}

/// Whether the name is one that Helm is known to write under.
pub fn is_helm(manager: &str) -> bool {
    listed(HELMS, manager)
}

/// Whether the name is that of a tool that deploys, such as Argo CD, Flux or Terraform.
pub fn is_deployer(manager: &str) -> bool {
    [HELMS, FILE_APPLIERS, OTHER_DEPLOYERS]
        .iter()
        .any(|names| listed(names, manager))
}

/// Whether a console wrote this label, annotation or finalizer by itself, and not for its user.
pub fn is_consoles_own(manager: &str, key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    manager == RANCHER && (domain == "cattle.io" || domain.ends_with(".cattle.io"))
}

/// Assigns roles for one release, or for a plain manifest if `release` is `None`.
#[derive(Clone, Copy)]
pub struct ManagerRoles<'a> {
    pub release: Option<&'a str>,
    /// Globs of further managers that count as people, from `people` in a rules file.
    pub people: &'a [GlobMatcher],
}

impl ManagerRoles<'_> {
    pub fn role(&self, entry: &ManagedFieldsEntry, live: &LiveObject) -> Role {
        let name = entry.manager.as_str();
        let installs = match self.release {
            Some(_) => is_helm(name),
            // Server-side `kubectl apply` and `kubectl scale` both write as `kubectl`.
            None => listed(FILE_APPLIERS, name) || (name == "kubectl" && entry.is_apply()),
        };
        if installs {
            Role::Installer
        } else if self.is_person(name) {
            Role::Person
        } else if listed(CONTROL_PLANE, name) {
            Role::ControlPlane
        } else if self.wrote_release_name(name, live) {
            Role::Installer
        } else {
            Role::Controller
        }
    }

    pub fn is_person(&self, manager: &str) -> bool {
        listed(PEOPLE, manager) || self.people.iter().any(|glob| glob.is_match(manager))
    }

    /// Whether the name alone shows neither a person nor the control plane.
    pub fn is_controller(&self, manager: &str) -> bool {
        !self.is_person(manager) && !listed(CONTROL_PLANE, manager)
    }

    /// Recognises a program that embeds Helm under another name: its manager owns Helm's
    /// release-name annotation.
    fn wrote_release_name(&self, manager: &str, live: &LiveObject) -> bool {
        self.release.is_some()
            && annotation(&live.body, RELEASE_NAME) == self.release
            && live
                .managed
                .iter()
                .any(|entry| entry.manager == manager && owns_release_name(entry))
    }
}

pub fn owns_release_name(entry: &ManagedFieldsEntry) -> bool {
    let key = format!("f:{RELEASE_NAME}");
    entry
        .fields
        .as_ref()
        .is_some_and(|raw| raw.get().contains(&key))
        && entry
            .field_set()
            .get("f:metadata")
            .is_some_and(|metadata| metadata["f:annotations"].get(&key).is_some())
}
