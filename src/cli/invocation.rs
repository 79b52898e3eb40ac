//! The flags that the commands in a report repeat. They must reach the same cluster, and accept the
//! same differences, whenever and wherever they are pasted.

use clap::ValueEnum;

use super::common_flags::CommonFlags;
use super::environment::{is_helm_plugin, variable};
use super::global_flags::GlobalFlags;
use crate::report::Invocation;
use crate::verdict::{AddedBy, ChangedBy};

const FLAGS_WITH_PATHS: &[&str] = &["--kube-ca-file", "--kubeconfig", "--manifest", "--rules"];

/// `context` is the one that the run used. A token is left out, since it is secret.
pub fn invocation(
    global: &GlobalFlags,
    context: Option<String>,
    scope_flags: Vec<String>,
    common: &CommonFlags,
) -> Invocation {
    // The variable may have been set for this run alone, and many clusters share a context's name.
    let kubeconfig = global
        .kubeconfig
        .clone()
        .or_else(|| variable("KUBECONFIG").filter(|paths| !paths.contains(':')));
    let added = match common.added {
        AddedBy::People => None,
        other => other.to_possible_value(),
    };
    let rules = common.rules.iter().map(|path| path.display().to_string());
    let with_values: [(&str, Vec<String>); _] = [
        ("--kubeconfig", Vec::from_iter(kubeconfig)),
        ("--kube-context", Vec::from_iter(context)),
        (
            "--kube-apiserver",
            Vec::from_iter(
                global
                    .kube_apiserver
                    .clone()
                    .filter(|url| !url.contains('@')),
            ),
        ),
        (
            "--kube-ca-file",
            Vec::from_iter(global.kube_ca_file.clone()),
        ),
        (
            "--kube-tls-server-name",
            Vec::from_iter(global.kube_tls_server_name.clone()),
        ),
        (
            "--kube-as-user",
            Vec::from_iter(global.kube_as_user.clone()),
        ),
        ("--kube-as-group", global.kube_as_group.clone()),
        ("--rules", rules.collect()),
        ("--ignore", common.ignore.clone()),
        (
            "--added",
            Vec::from_iter(added.map(|value| value.get_name().to_owned())),
        ),
        (
            "--changed",
            Vec::from_iter((common.changed == ChangedBy::People).then(|| "people".to_owned())),
        ),
    ];
    let mut flags = scope_flags;
    for (name, values) in with_values {
        flags.extend(
            values
                .into_iter()
                .flat_map(|value| [name.to_owned(), value]),
        );
    }
    for at in 1..flags.len() {
        if FLAGS_WITH_PATHS.contains(&flags[at - 1].as_str())
            && flags[at] != "-"
            && let Ok(absolute) = std::path::absolute(&flags[at])
        {
            flags[at] = absolute.display().to_string();
        }
    }
    Invocation {
        program: if is_helm_plugin() {
            "helm drift"
        } else {
            "helm-drift"
        },
        flags,
    }
}
