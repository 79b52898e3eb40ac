//! Helm always sets `HELM_NAMESPACE` for a plugin: to the user's `-n`, which it takes off the command
//! line, to the user's own variable, or else to the namespace of the current context. That last one
//! must not reach other contexts.

use std::os::unix::process::parent_id;

use super::arguments::tokenise;
use super::environment::is_helm_plugin;
use crate::client::{ConnectionSettings, Endpoint, Target};
use crate::model::{Code, Error};

/// Whether the user chose the namespace that the flags or the environment give. `None` if that
/// cannot be told, since only Linux shows how Helm was started.
pub fn is_users_choice() -> Option<bool> {
    let own: Vec<_> = std::env::args().collect();
    if !is_helm_plugin() || chooses_namespace(&own) {
        return Some(true);
    }
    let of_parent = |file: &str| {
        let content = std::fs::read(format!("/proc/{}/{file}", parent_id())).ok()?;
        let text = String::from_utf8_lossy(&content);
        Some(text.split('\0').map(str::to_owned).collect::<Vec<_>>())
    };
    was_given_to_helm(&of_parent("cmdline")?, &of_parent("environ")?)
}

fn was_given_to_helm(words: &[String], variables: &[String]) -> Option<bool> {
    let has = |name: &str| {
        let mut pairs = variables.iter().filter_map(|text| text.split_once('='));
        pairs.any(|(key, value)| key == name && !value.is_empty())
    };
    // A parent that is itself inside a plugin, such as a script, got its variable from Helm.
    if has("HELM_PLUGIN_NAME") {
        return chooses_namespace(words).then_some(true);
    }
    Some(chooses_namespace(words) || has("HELM_NAMESPACE"))
}

fn chooses_namespace(words: &[String]) -> bool {
    const FLAG: &[&str] = &["-n", "--namespace"];
    let arguments = tokenise(words, |name| FLAG.contains(&name));
    arguments.iter().any(|argument| {
        let has_value = argument.value.as_ref().is_some_and(|name| !name.is_empty());
        argument.is_one_of(FLAG) && has_value
    })
}

/// The clusters of `--contexts`, each with the user's namespace or else with its own.
pub fn targets(
    connection: &ConnectionSettings,
    patterns: &[String],
    is_users_choice: Option<bool>,
) -> Result<Vec<Target>, Error> {
    let (Some(given), Some(false) | None) = (&connection.namespace, is_users_choice) else {
        return Endpoint::resolve(connection, patterns);
    };
    let without = ConnectionSettings {
        namespace: None,
        ..connection.clone()
    };
    let own = Endpoint::resolve(&without, patterns)?;
    let has_another = |targets: &[Target]| {
        let mut endpoints = targets.iter().flat_map(|target| &target.endpoint);
        endpoints.any(|endpoint| endpoint.namespace != *given)
    };
    if is_users_choice == Some(false) || !has_another(&own) {
        return Ok(own);
    }
    // Helm would have set no other than the current context's by itself.
    if Endpoint::resolve(&without, &[]).is_ok_and(|current| has_another(&current)) {
        return Endpoint::resolve(connection, patterns);
    }
    let message = format!(
        "cannot tell whether you gave the namespace {given}, or Helm took it from the current context"
    );
    Err(Error::new(Code::Usage, message).with_hint(format_args!(
        "write -n{given} in one word, or for each context's own namespace run helm-drift without Helm"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::KubeconfigSource;

    #[test]
    fn helms_own_start_tells_who_chose() {
        let list = |line: &str| line.split(' ').map(str::to_owned).collect::<Vec<_>>();
        for (words, variables, expected) in [
            ("helm drift fix", "HOME=/", Some(false)),
            ("helm drift fix -n ", "HELM_NAMESPACE=", Some(false)),
            ("helm --namespace=a drift fix", "", Some(true)),
            ("helm drift fix", "HELM_NAMESPACE=a", Some(true)),
            ("sh script", "HELM_NAMESPACE=a HELM_PLUGIN_NAME=b", None),
        ] {
            let found = was_given_to_helm(&list(words), &list(variables));
            assert_eq!(found, expected, "{words}");
        }
    }

    #[test]
    fn a_namespace_of_unknown_origin_is_never_guessed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let config = "{current-context: here, clusters: [{name: a, cluster: {server: 'https://a.example.com'}}],
            contexts: [{name: here, context: {cluster: a, namespace: dev}}, {name: eu, context: {cluster: a, namespace: shop}}]}";
        std::fs::write(&file, config).unwrap();
        for (given, context, choice, expected) in [
            ("dev", "eu", Some(true), Some("dev")),
            ("dev", "eu", Some(false), Some("shop")),
            ("dev", "eu", None, None),
            ("dev", "here", None, Some("dev")),
            ("other", "eu", None, Some("other")),
        ] {
            let connection = ConnectionSettings {
                kubeconfig: KubeconfigSource::Flag(file.path().to_owned()),
                namespace: Some(given.to_owned()),
                ..ConnectionSettings::default()
            };
            let found = targets(&connection, &[context.to_owned()], choice).ok();
            let namespace = found.map(|mut found| found.remove(0).endpoint.unwrap().namespace);
            assert_eq!(namespace.as_deref(), expected, "{given} {choice:?}");
        }
    }
}
