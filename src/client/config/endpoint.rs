//! Chooses the server, the user and the namespace, once and by Helm's rules. Unlike Helm, it never
//! falls back to another cluster after a mistake.
//! <https://github.com/kubernetes/client-go/blob/v0.34.0/tools/clientcmd/client_config.go>

use std::collections::BTreeSet;
use std::path::Path;

use http::Uri;
use kube::config::{AuthInfo, Cluster};

use super::kubeconfig::{Entry, Kubeconfig, error};
use super::settings::{ConnectionSettings, PodEnvironment};
use crate::files;
use crate::model::Error;
use crate::object::base64;

/// How many contexts an error lists.
const MAX_NAMED: usize = 10;

/// Where a run goes. Nothing that happens during the run changes it.
#[derive(Clone)]
pub struct Endpoint {
    /// Scheme, host and any path, without a password and without a final slash.
    pub server: String,
    pub context: Option<String>,
    pub namespace: String,
    /// The pod's service account is used, and no kubeconfig.
    pub is_in_cluster: bool,
    pub(in crate::client) url: Uri,
    pub(in crate::client) cluster: Cluster,
    /// In PEM. `None` trusts the system's.
    pub(in crate::client) authorities: Option<Vec<u8>>,
    pub(in crate::client) user: AuthInfo,
    pub(in crate::client) user_entry: Entry,
    /// They lead to this very context. `None` if its kubeconfig cannot be read a second time.
    pub(in crate::client) settings: Option<Box<ConnectionSettings>>,
}

/// One of the clusters of a run.
pub struct Target {
    /// Its context's name, if `--contexts` chose it.
    pub name: Option<String>,
    pub endpoint: Result<Endpoint, Error>,
}

/// The parts of a kubeconfig that one context names.
#[derive(Default)]
struct Selected {
    context: Option<String>,
    namespace: Option<String>,
    cluster: Cluster,
    user: AuthInfo,
    user_entry: Entry,
}

impl Endpoint {
    /// Reads the kubeconfig. Nothing is asked of the server, and no credential plugin is run.
    ///
    /// Without `patterns` there is one target, as for Helm. With them there is one for each context
    /// that matches, and a context that is broken harms no other.
    pub fn resolve(
        settings: &ConnectionSettings,
        patterns: &[String],
    ) -> Result<Vec<Target>, Error> {
        let kubeconfig = Kubeconfig::load(&settings.kubeconfig)?;
        if patterns.is_empty() {
            return Ok(vec![Target {
                name: None,
                endpoint: Ok(Self::from_kubeconfig(&kubeconfig, settings)?),
            }]);
        }
        let target = |name: &str| {
            let settings = ConnectionSettings {
                context: Some(name.to_owned()),
                ..settings.clone()
            };
            Target {
                name: Some(name.to_owned()),
                endpoint: Self::from_kubeconfig(&kubeconfig, &settings),
            }
        };
        Ok(matching_contexts(&kubeconfig, patterns)?
            .into_iter()
            .map(target)
            .collect())
    }

    fn from_kubeconfig(
        kubeconfig: &Kubeconfig,
        settings: &ConnectionSettings,
    ) -> Result<Self, Error> {
        let Selected {
            context,
            namespace,
            mut cluster,
            mut user,
            user_entry,
        } = select(kubeconfig, settings)?;
        let has_server = cluster.server.is_some() || settings.server.is_some();
        let own_pod = if has_server || context.is_some() {
            None
        } else {
            settings.pod.as_ref()
        };
        if let Some(pod) = own_pod {
            (cluster, user) = in_cluster(pod);
        }
        override_cluster(&mut cluster, settings);
        override_user(&mut user, settings);

        let (server, url) = parse_server(cluster.server.as_deref())?;
        let is_https = url.scheme_str() == Some("https");
        if !is_https {
            user = without_credentials(user);
        }
        let authorities = if is_https {
            data_or_file(
                "certificate authority",
                cluster.certificate_authority_data.as_deref(),
                cluster.certificate_authority.as_deref(),
            )?
        } else {
            None
        };
        let namespace = settings
            .namespace
            .clone()
            .or(namespace)
            .or_else(|| pod_namespace(settings.pod.as_ref()?));
        let for_context = ConnectionSettings {
            context: context.clone(),
            ..settings.clone()
        };
        let is_repeatable = context.is_some() && kubeconfig.has_only_regular_files();
        Ok(Self {
            settings: is_repeatable.then(|| Box::new(for_context)),
            server,
            context,
            namespace: namespace.unwrap_or_else(|| "default".to_owned()),
            is_in_cluster: own_pod.is_some(),
            url,
            cluster,
            authorities,
            user,
            user_entry,
        })
    }

    /// With the credential that the kubeconfig has now, since a command such as `oc login` writes
    /// a new token there.
    pub(in crate::client) fn with_current_credential(&self) -> Self {
        match self.read_again() {
            // A request without a credential gets a 403, and only a 401 makes us look for a new one.
            Some(now) if now.is_same_sign_in(self) && has_credential(&now.user) => Self {
                user: now.user,
                user_entry: now.user_entry,
                ..self.clone()
            },
            _ => self.clone(),
        }
    }

    /// With the certificate authority that the kubeconfig, or the file that it names, has now.
    pub(in crate::client) fn with_current_authorities(&self) -> Self {
        let current = match self.read_again() {
            Some(now) if now.server == self.server => now.authorities,
            Some(_) => None,
            None if self.cluster.certificate_authority_data.is_some() => None,
            None => {
                let file = self.cluster.certificate_authority.as_ref();
                file.and_then(|path| files::read(path).ok())
            }
        };
        Self {
            authorities: current.or_else(|| self.authorities.clone()),
            ..self.clone()
        }
    }

    /// What the same context gives now. `None` if the kubeconfig cannot be read again.
    fn read_again(&self) -> Option<Self> {
        let settings = self.settings.as_ref()?;
        Self::from_kubeconfig(&Kubeconfig::load(&settings.kubeconfig).ok()?, settings).ok()
    }

    /// Two clusters may have the same address and user name, such as `127.0.0.1:6443` and `default`.
    fn is_same_sign_in(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(
            |Self {
                 server,
                 authorities,
                 user_entry,
                 user,
                 ..
             }| {
                let impersonation = (
                    &user.impersonate,
                    &user.impersonate_uid,
                    &user.impersonate_groups,
                    &user.impersonate_user_extra,
                );
                (server, authorities, &user_entry.name, impersonation)
            },
        );
        ours == theirs
    }

    /// The variables that make Helm go to the same place, even if the kubeconfig has changed since.
    pub fn as_helm_variables(&self) -> Vec<(&'static str, String)> {
        let mut variables = vec![("HELM_NAMESPACE", self.namespace.clone())];
        if self.is_in_cluster {
            // Given a server, Helm would no longer use the service account.
            variables.push(("KUBECONFIG", "/dev/null".to_owned()));
        } else {
            variables.extend([
                ("HELM_KUBECONTEXT", self.context.clone().unwrap_or_default()),
                ("HELM_KUBEAPISERVER", self.server.clone()),
                // Naming the server clears the kubeconfig's `tls-server-name`.
                (
                    "HELM_KUBETLS_SERVER_NAME",
                    self.cluster.tls_server_name.clone().unwrap_or_default(),
                ),
            ]);
        }
        variables
    }
}

fn matching_contexts<'a>(
    kubeconfig: &'a Kubeconfig,
    patterns: &[String],
) -> Result<BTreeSet<&'a str>, Error> {
    let mut names = BTreeSet::new();
    for pattern in patterns {
        let glob = globset::Glob::new(pattern)
            .map_err(|cause| error(format!("--contexts: {cause}")))?
            .compile_matcher();
        let mut matching = kubeconfig
            .context_names()
            .filter(|name| name == pattern || glob.is_match(name))
            .peekable();
        if matching.peek().is_none() {
            return Err(no_such_context(kubeconfig, pattern));
        }
        names.extend(matching);
    }
    Ok(names)
}

fn no_such_context(kubeconfig: &Kubeconfig, name: &str) -> Error {
    let known: Vec<_> = kubeconfig.context_names().take(MAX_NAMED).collect();
    let known = if known.is_empty() {
        "none".to_owned()
    } else {
        known.join(", ")
    };
    error(format!(
        "context \"{name}\" does not exist; the kubeconfig has: {known}"
    ))
}

fn select(kubeconfig: &Kubeconfig, settings: &ConnectionSettings) -> Result<Selected, Error> {
    let Some(name) = settings.context.as_deref().or(kubeconfig.current_context()) else {
        return Ok(Selected::default());
    };
    let context = kubeconfig
        .find("context", name)
        .ok_or_else(|| no_such_context(kubeconfig, name))?;
    let field = |key: &str| match &context.content[key] {
        serde_json::Value::Null => Ok(None),
        value => value.as_str().map(Some).ok_or_else(|| {
            error(format!(
                "the `{key}` of the context \"{name}\" is not a string; put it in quotes"
            ))
        }),
    };
    let cluster_name = field("cluster")?.unwrap_or_default();
    let cluster_entry = match kubeconfig.find("cluster", cluster_name) {
        None if settings.server.is_none() => {
            return Err(error(format!(
                "the context \"{name}\" names the cluster \"{cluster_name}\", which the kubeconfig lacks"
            )));
        }
        found => found.unwrap_or_default(),
    };
    let user_entry = field("user")?
        .and_then(|user| kubeconfig.find("user", user))
        .unwrap_or_default();

    let mut cluster: Cluster = cluster_entry.parse("cluster")?;
    cluster.certificate_authority = cluster
        .certificate_authority
        .map(|path| cluster_entry.path_to(&path));
    let mut user: AuthInfo = user_entry.parse("user")?;
    // A plugin's bare name is looked up on PATH.
    let plugin = user
        .exec
        .as_mut()
        .and_then(|exec| exec.command.as_mut())
        .filter(|command| command.contains('/'));
    let paths = [
        user.client_certificate.as_mut(),
        user.client_key.as_mut(),
        user.token_file.as_mut(),
        plugin,
    ];
    for path in paths.into_iter().flatten() {
        *path = user_entry.path_to(path);
    }
    Ok(Selected {
        context: Some(name.to_owned()),
        namespace: field("namespace")?.map(str::to_owned),
        cluster,
        user,
        user_entry,
    })
}

fn in_cluster(pod: &PodEnvironment) -> (Cluster, AuthInfo) {
    let file = |name| Some(pod.service_account.join(name).display().to_string());
    let host = if pod.service_host.contains(':') {
        format!("[{}]", pod.service_host)
    } else {
        pod.service_host.clone()
    };
    let cluster = Cluster {
        server: Some(format!("https://{host}:{}", pod.service_port)),
        certificate_authority: file("ca.crt"),
        ..Cluster::default()
    };
    (
        cluster,
        AuthInfo {
            token_file: file("token"),
            ..AuthInfo::default()
        },
    )
}

/// In a pod, Helm falls back to the pod's namespace even if it has a kubeconfig.
/// <https://github.com/kubernetes/client-go/blob/v0.34.0/tools/clientcmd/merged_client_builder.go>
fn pod_namespace(pod: &PodEnvironment) -> Option<String> {
    let from_file =
        || String::from_utf8(files::read(pod.service_account.join("namespace")).ok()?).ok();
    let namespace = pod.namespace.clone().or_else(from_file)?;
    Some(namespace.trim().to_owned()).filter(|name| !name.is_empty())
}

fn override_cluster(cluster: &mut Cluster, settings: &ConnectionSettings) {
    if settings.server.is_some() || settings.tls_server_name.is_some() {
        cluster
            .tls_server_name
            .clone_from(&settings.tls_server_name);
    }
    cluster.server = settings.server.clone().or(cluster.server.take());
    if settings.skips_tls_verify || settings.ca_file.is_some() {
        cluster.insecure_skip_tls_verify = Some(settings.skips_tls_verify);
        cluster.certificate_authority.clone_from(&settings.ca_file);
        cluster.certificate_authority_data = None;
    }
}

fn override_user(user: &mut AuthInfo, settings: &ConnectionSettings) {
    if let Some(token) = &settings.token {
        user.token = Some(token.as_str().into());
        (
            user.token_file,
            user.auth_provider,
            user.username,
            user.password,
        ) = (None, None, None, None);
    }
    user.impersonate = settings.as_user.clone().or(user.impersonate.take());
    if !settings.as_groups.is_empty() {
        user.impersonate_groups = Some(settings.as_groups.clone());
    }
}

fn has_credential(user: &AuthInfo) -> bool {
    user.token.is_some()
        || user.token_file.is_some()
        || user.username.is_some()
        || user.client_certificate.is_some()
        || user.client_certificate_data.is_some()
        || user.exec.is_some()
        || user.auth_provider.is_some()
}

/// client-go sends no credential over plain HTTP.
fn without_credentials(user: AuthInfo) -> AuthInfo {
    AuthInfo {
        impersonate: user.impersonate,
        impersonate_uid: user.impersonate_uid,
        impersonate_groups: user.impersonate_groups,
        impersonate_user_extra: user.impersonate_user_extra,
        ..AuthInfo::default()
    }
}

fn parse_server(server: Option<&str>) -> Result<(String, Uri), Error> {
    let server = server.ok_or_else(|| {
        error("no cluster is configured: give --kubeconfig or --kube-context, or set KUBECONFIG")
    })?;
    let with_scheme = if server.contains("://") {
        server.to_owned()
    } else {
        format!("https://{server}")
    };
    // The address is not quoted, since it may hold a password.
    let invalid = || error("the address of the server is not an http or https URL");
    let url: Uri = with_scheme.parse().map_err(|_| invalid())?;
    let scheme = url
        .scheme_str()
        .filter(|scheme| matches!(*scheme, "http" | "https"))
        .ok_or_else(invalid)?;
    let host = url
        .authority()
        .and_then(|authority| authority.as_str().rsplit('@').next())
        .ok_or_else(invalid)?;
    Ok((
        format!("{scheme}://{host}{}", url.path().trim_end_matches('/')),
        url,
    ))
}

/// The content of a kubeconfig's pair of fields `NAME-data` and `NAME`.
pub fn data_or_file(
    what: &str,
    data: Option<&str>,
    path: Option<&str>,
) -> Result<Option<Vec<u8>>, Error> {
    match (data, path) {
        (Some(data), _) => base64::decode(data.trim())
            .map(Some)
            .ok_or_else(|| error(format!("the kubeconfig's {what} is not base64"))),
        (None, Some(path)) => files::read(Path::new(path))
            .map(Some)
            .map_err(|cause| error(format!("cannot read the {what} {path}: {cause}"))),
        (None, None) => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{edited, yaml};

    const ONE_CLUSTER: &str = "
        current-context: a
        clusters: [{name: a, cluster: {server: 'https://a.example.com/', tls-server-name: inner}}]
        users: [{name: a, user: {token: first, as: boss}}]";

    fn resolve(files: &[&str], settings: &ConnectionSettings) -> Result<Endpoint, Error> {
        let mut kubeconfig = Kubeconfig::default();
        for (number, text) in files.iter().enumerate() {
            kubeconfig.add(format!("/home/{number}/config").into(), yaml(text));
        }
        Endpoint::from_kubeconfig(&kubeconfig, settings)
    }

    fn context(rest: &str) -> String {
        format!("contexts: [{{name: a, context: {{cluster: a, user: a, {rest}}}}}]")
    }

    fn in_pod(namespace: Option<&str>, account: &Path) -> ConnectionSettings {
        std::fs::write(account.join("namespace"), "of-account\n").unwrap();
        std::fs::write(account.join("ca.crt"), "").unwrap();
        let pod = PodEnvironment {
            service_host: "fd00::1".into(),
            service_port: "443".into(),
            namespace: namespace.map(str::to_owned),
            service_account: account.into(),
        };
        ConnectionSettings {
            pod: Some(pod),
            ..ConnectionSettings::default()
        }
    }

    #[test]
    fn a_new_token_is_taken_only_for_the_same_cluster_and_user() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config");
        let config = yaml(&format!("{ONE_CLUSTER}\n        {}", context("")));
        std::fs::write(&file, config.to_string()).unwrap();
        let settings = ConnectionSettings {
            kubeconfig: crate::client::KubeconfigSource::Flag(file.clone()),
            ..ConnectionSettings::default()
        };
        let endpoint = Endpoint::resolve(&settings, &[])
            .unwrap()
            .remove(0)
            .endpoint
            .unwrap();
        let signed_in = edited(&config, "/users/0/user/token: second");
        for (edits, expected) in [
            ("{}", "second"),
            ("/users/0/user/token: ''", "first"),
            ("/users/0/user/as: admin", "first"),
            ("{/users/0/name: b, /contexts/0/context/user: b}", "first"),
            (
                "/clusters/0/cluster/server: 'https://b.example.com'",
                "first",
            ),
            (
                "/clusters/0/cluster/certificate-authority-data: b3RoZXI=",
                "first",
            ),
        ] {
            std::fs::write(&file, edited(&signed_in, edits).to_string()).unwrap();
            let token = endpoint.with_current_credential().user.token.unwrap();
            assert_eq!(
                secrecy::ExposeSecret::expose_secret(&token),
                expected,
                "{edits}"
            );
        }
    }

    #[test]
    fn the_namespace_is_the_flags_then_the_contexts_then_the_pods() {
        let account = tempfile::tempdir().unwrap();
        let (pod, outside) = (in_pod(None, account.path()), ConnectionSettings::default());
        let flag = ConnectionSettings {
            namespace: Some("of-flag".into()),
            ..pod.clone()
        };
        for (rest, settings, expected) in [
            ("namespace: shop", &flag, "of-flag"),
            ("namespace: shop", &pod, "shop"),
            ("namespace: default", &pod, "default"),
            (
                "namespace: ''",
                &in_pod(Some("of-variable"), account.path()),
                "of-variable",
            ),
            ("namespace: ''", &pod, "of-account"),
            ("namespace: ''", &outside, "default"),
            ("", &outside, "default"),
        ] {
            assert_eq!(
                resolve(&[&context(rest), ONE_CLUSTER], settings)
                    .unwrap()
                    .namespace,
                expected,
                "{rest}"
            );
        }
    }

    #[test]
    fn a_pod_uses_its_service_account_only_if_nothing_names_a_cluster() {
        let account = tempfile::tempdir().unwrap();
        let pod = in_pod(None, account.path());
        assert_eq!(
            resolve(&["", "current-context: ''"], &pod).unwrap().server,
            "https://[fd00::1]:443"
        );
        assert_eq!(
            resolve(&[&context(""), ONE_CLUSTER], &pod).unwrap().server,
            "https://a.example.com"
        );
        assert!(resolve(&["current-context: gone"], &pod).is_err());
    }

    #[test]
    fn empty_strings_and_unused_entries_do_no_harm() {
        let first =
            "{current-context: '', contexts: [{name: broken, context: {user: 1}}], users: null}";
        let user = "users: [{name: a, user: {token: '', username: '', exec: {command: bin/login, args: [''], interactiveMode: ''}}}]";
        let endpoint = resolve(
            &[first, user, &context(""), ONE_CLUSTER],
            &ConnectionSettings::default(),
        )
        .unwrap();
        assert!(endpoint.user.token.is_none() && endpoint.user.username.is_none());
        let plugin = endpoint.user.exec.unwrap();
        assert_eq!(
            (plugin.command.unwrap(), plugin.args.unwrap()),
            ("/home/1/bin/login".into(), vec![String::new()])
        );
    }

    #[test]
    fn another_server_gets_neither_the_tls_name_nor_over_plain_http_a_credential() {
        let settings = ConnectionSettings {
            server: Some("http://user:secret@b.example.com/k8s/".into()),
            ..ConnectionSettings::default()
        };
        let endpoint = resolve(&[&context(""), ONE_CLUSTER], &settings).unwrap();
        assert_eq!(endpoint.server, "http://b.example.com/k8s");
        assert!(endpoint.cluster.tls_server_name.is_none() && endpoint.user.token.is_none());
        assert_eq!(endpoint.user.impersonate.as_deref(), Some("boss"));
    }

    #[test]
    fn every_pattern_must_match_a_context() {
        let mut kubeconfig = Kubeconfig::default();
        kubeconfig.add(
            "config".into(),
            yaml("contexts: [{name: prod-us}, {name: 'arn:aws:eks/prod-eu'}, {name: test}]"),
        );
        let matching = |patterns: &[&str]| {
            let patterns: Vec<_> = patterns.iter().map(ToString::to_string).collect();
            matching_contexts(&kubeconfig, &patterns).map(Vec::from_iter)
        };
        assert_eq!(
            matching(&["*prod-*", "prod-us"]).unwrap(),
            ["arn:aws:eks/prod-eu", "prod-us"]
        );
        assert!(
            matching(&["test", "stage-*"])
                .unwrap_err()
                .message
                .contains("stage-*")
        );
    }

    #[test]
    fn helm_is_told_all_that_was_chosen() {
        let endpoint = resolve(
            &[&context("namespace: shop"), ONE_CLUSTER],
            &ConnectionSettings::default(),
        )
        .unwrap();
        let variables: Vec<_> = endpoint
            .as_helm_variables()
            .iter()
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        let expected = "HELM_NAMESPACE=shop HELM_KUBECONTEXT=a HELM_KUBEAPISERVER=https://a.example.com HELM_KUBETLS_SERVER_NAME=inner";
        assert_eq!(variables.join(" "), expected);
    }
}
