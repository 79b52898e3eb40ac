"""The cluster and the user are found as Helm finds them, and a mistake never leads elsewhere."""

import dataclasses
import json
import os
import secrets
import time
import urllib.parse
from base64 import b64encode, urlsafe_b64encode
from pathlib import Path

import pytest
import yaml

from support.app import App
from support.cluster import Response
from support.loopback import serve
from support.network import Tunnel, dead_address, drift_in_pod, drift_offline, port_of
from support.proxy import refusal
from support.resources import config_map, merged
from support.verdicts import error_line, objects, report_of

EXEC_VERSION = "client.authentication.k8s.io/v1"


@pytest.fixture(scope="module")
def box(module_sandbox):
    """Has the drifted release `app`. Only a user who may patch gets the drift confirmed."""
    App(module_sandbox).install(config_map()).edit("ConfigMap/settings", {"data": {"mode": "x"}})
    return module_sandbox


def user_of(result):
    """Tells `admin` from `reader` by the report of a run that must have found the drift."""
    (change,) = objects(report_of(result, 2))["ConfigMap/settings"]["changes"]
    return "admin" if change["confirmed"] else "reader"


def who(box, *flags, **variables):
    return user_of(box.drift("check", "app", *flags, "-o", "json", env=variables))


def failure(box, *flags, **variables):
    return error_line(box.drift("check", "app", *flags, env=variables))


def save(box, config, folder="kubeconfigs"):
    return str(box.write(f"{folder}/{secrets.token_hex(4)}", yaml.safe_dump(config)))


def config_of(box, cluster=None, user=None, context=None):
    """Returns the admin's kubeconfig with a patched cluster and context, or another user."""
    config = yaml.safe_load(box.kubeconfig().read_text())
    for key, patch in [("cluster", cluster), ("context", context)]:
        (entry,) = config[f"{key}s"]
        entry[key] = merged(entry[key], patch or {})
    if user is not None:
        config["users"][0]["user"] = user
    return config


def kubeconfig(box, **parts):
    return save(box, config_of(box, **parts))


@pytest.fixture(scope="module")
def two_contexts(box):
    """The current context is the admin's, and `viewer` the reader's."""
    config = config_of(box)
    config["users"].append({"name": "viewer", "user": {"token": box.cluster.token("reader")}})
    context = config["contexts"][0]["context"] | {"user": "viewer"}
    config["contexts"].append({"name": "viewer", "context": context})
    return save(box, config)


def test_kubeconfig_flag_beats_the_variable_which_beats_the_default_file(box):
    admin, reader = str(box.kubeconfig()), box.kubeconfig("reader")
    home = str(box.write("traveller/.kube/config", reader.read_text()).parents[1])
    assert who(box, HOME=home, KUBECONFIG=None) == "reader"
    assert who(box, HOME=home, KUBECONFIG=admin) == "admin"
    assert who(box, "--kubeconfig", reader, KUBECONFIG=admin) == "reader"


def test_listed_kubeconfigs_are_merged_and_the_first_wins(box, two_contexts):
    choice = save(box, {"apiVersion": "v1", "kind": "Config", "current-context": "viewer"})
    empty = str(box.write("empty-kubeconfig", ""))
    assert who(box, KUBECONFIG=os.pathsep.join(["absent", empty, choice, two_contexts])) == "reader"
    assert who(box, KUBECONFIG=os.pathsep.join([two_contexts, choice])) == "admin"


def test_paths_in_a_kubeconfig_are_relative_to_it(box):
    box.write("portable/ca.crt", box.cluster.ca_file.read_bytes())
    box.write("portable/token", box.cluster.token("reader") + "\n")
    config = config_of(box, {"certificate-authority": "ca.crt"}, {"tokenFile": "token"})
    assert who(box, KUBECONFIG=save(box, config, "portable")) == "reader"


def test_context_flag_beats_the_variable_which_beats_the_current_context(box, two_contexts):
    assert who(box, KUBECONFIG=two_contexts) == "admin"
    variables = {"KUBECONFIG": two_contexts, "HELM_KUBECONTEXT": "viewer"}
    assert who(box, **variables) == "reader"
    assert who(box, "--kube-context", "test", **variables) == "admin"


def test_namespace_flag_beats_the_variable_which_beats_the_context(box):
    assert "variable" in failure(box, HELM_NAMESPACE="variable")
    assert who(box, "-n", box.namespace, HELM_NAMESPACE="variable") == "admin"
    assert "default" in failure(box, KUBECONFIG=kubeconfig(box, context={"namespace": None}))


def test_empty_strings_in_a_kubeconfig_are_not_set(box):
    """kubectl writes some of them itself."""
    user = dict.fromkeys(["username", "password", "client-certificate-data", "client-key-data"], "")
    user["token"] = box.cluster.token("admin")
    assert (
        who(box, KUBECONFIG=kubeconfig(box, user=user, cluster={"tls-server-name": ""})) == "admin"
    )
    assert "default" in failure(box, KUBECONFIG=kubeconfig(box, context={"namespace": ""}))


def test_empty_variables_are_not_set(box):
    """Helm hands them to its plugins like that."""
    names = ["NAMESPACE", "KUBECONTEXT", "KUBEAPISERVER", "KUBETOKEN", "KUBECAFILE", "KUBEASUSER"]
    names += ["KUBEASGROUPS", "KUBETLS_SERVER_NAME", "DRIVER", "QPS", "BURST_LIMIT"]
    assert who(box, **{f"HELM_{name}": "" for name in names}) == "admin"


def test_token_flag_beats_the_variable_which_beats_the_kubeconfig(box):
    admin, reader = map(box.cluster.token, ["admin", "reader"])
    assert who(box, HELM_KUBETOKEN=reader) == "reader"
    assert who(box, "--kube-token", admin, HELM_KUBETOKEN=reader) == "admin"


def test_flags_or_variables_alone_are_enough(box):
    settings = {
        ("--kube-apiserver", "HELM_KUBEAPISERVER"): box.cluster.url,
        ("--kube-ca-file", "HELM_KUBECAFILE"): str(box.cluster.ca_file),
        ("--kube-token", "HELM_KUBETOKEN"): box.cluster.token("reader"),
        ("--namespace", "HELM_NAMESPACE"): box.namespace,
    }
    flags = [f"{flag}={value}" for (flag, _), value in settings.items()]
    variables = {name: value for (_, name), value in settings.items()}
    assert who(box, *flags, KUBECONFIG=None) == "reader"
    assert who(box, **variables, KUBECONFIG=None) == "reader"


def test_server_flag_beats_the_variable_which_beats_the_kubeconfig(box):
    address = dead_address(box)
    assert address in failure(box, HELM_KUBEAPISERVER=f"https://{address}")
    flags = ["--kube-apiserver", box.cluster.url]
    assert who(box, *flags, HELM_KUBEAPISERVER=f"https://{address}") == "admin"


def test_server_behind_a_path_is_reached(box):
    """Rancher serves each cluster below a path."""

    def strip_prefix(request):
        assert request.target.startswith("/k8s/clusters/one/")
        target = request.target.removeprefix("/k8s/clusters/one")
        return proxy.forward(dataclasses.replace(request, target=target))

    proxy = box.proxy(strip_prefix)
    assert who(box, "--kube-apiserver", f"{proxy.url}/k8s/clusters/one/") == "admin"


def test_certificate_of_the_server_is_verified_unless_that_is_switched_off(box):
    trustless = kubeconfig(box, cluster={"certificate-authority": None})
    assert "certificate" in failure(box, KUBECONFIG=trustless)
    assert who(box, "--kube-ca-file", box.cluster.ca_file, KUBECONFIG=trustless) == "admin"
    assert who(box, "--kube-insecure-skip-tls-verify", KUBECONFIG=trustless) == "admin"
    careless = {"KUBECONFIG": trustless, "HELM_KUBEINSECURE_SKIP_TLS_VERIFY": "true"}
    assert who(box, **careless) == "admin"
    assert "certificate" in failure(box, "--kube-insecure-skip-tls-verify=false", **careless)


def test_name_in_the_certificate_can_be_chosen(box):
    other = {"HELM_KUBETLS_SERVER_NAME": "other.example.com"}
    assert "certificate" in failure(box, **other)
    assert who(box, "--kube-tls-server-name", "localhost", **other) == "admin"


@pytest.fixture(scope="module")
def certificate(box):
    """The reader's client certificate and its key."""
    box.shell(f"""
        openssl ecparam -name prime256v1 -genkey -noout -out client.key
        openssl req -new -key client.key -subj /CN=reader -out client.csr
        echo extendedKeyUsage=clientAuth >client.cnf
        openssl x509 -req -in client.csr -days 1 -set_serial 2 -extfile client.cnf -out client.crt \
          -CA {box.cluster.ca_file} -CAkey {box.cluster.folder}/ca.key
    """)
    return box.folder / "client.crt", box.folder / "client.key"


def test_client_certificate(box, certificate):
    files = dict(zip(["client-certificate", "client-key"], certificate, strict=True))
    by_path = {key: str(file) for key, file in files.items()}
    inline = {f"{key}-data": b64encode(file.read_bytes()).decode() for key, file in files.items()}
    for user in (by_path, inline):
        assert who(box, KUBECONFIG=kubeconfig(box, user=user)) == "reader"


@pytest.mark.parametrize("curve", ["prime256v1", "secp521r1"])
def test_client_certificate_of_x509_version_1(box, curve):
    """MicroK8s issues these."""
    box.shell(f"""
        openssl ecparam -name {curve} -genkey -noout -out {curve}.key
        openssl req -new -key {curve}.key -subj /CN=reader |
          openssl x509 -req -days 1 -set_serial 3 -out {curve}.crt \
            -CA {box.cluster.ca_file} -CAkey {box.cluster.folder}/ca.key
    """)
    path = box.folder / curve
    user = {"client-certificate": f"{path}.crt", "client-key": f"{path}.key"}
    assert who(box, KUBECONFIG=kubeconfig(box, user=user)) == "reader"


def test_no_credential_is_sent_over_plain_http(box):
    proxy = box.proxy(user="reader")
    assert who(box, "--kube-apiserver", proxy.url) == "reader"
    assert not any("Authorization" in request.headers for request in proxy.requests)


def test_redirect_is_followed_but_never_out_of_tls(box):
    def redirecting(url):
        proxy = box.proxy(lambda r: Response(307, b"", {"Location": url + r.target}), tls=True)
        return str(box.kubeconfig(via=proxy))

    assert who(box, KUBECONFIG=redirecting(box.cluster.url)) == "admin"
    plain = box.proxy()
    assert "https to http" in failure(box, KUBECONFIG=redirecting(plain.url))
    assert plain.requests == []


def test_impersonation(box):
    assert who(box, "--kube-as-user", "reader") == "reader"
    assert who(box, HELM_KUBEASUSER="reader") == "reader"
    as_reader = {"token": box.cluster.token("admin"), "as": "reader"}
    assert who(box, KUBECONFIG=kubeconfig(box, user=as_reader)) == "reader"
    assert "stranger" in failure(box, "--kube-as-user", "stranger", HELM_KUBEASUSER="reader")

    groups = ["--kube-as-group", "guests", "--kube-as-group", "system:masters"]
    assert who(box, *groups, HELM_KUBEASUSER="reader") == "admin"
    masters = {"HELM_KUBEASUSER": "reader", "HELM_KUBEASGROUPS": "guests,system:masters"}
    assert who(box, **masters) == "admin"
    assert who(box, "--kube-as-group", "guests", **masters) == "reader"


def test_mistyped_kubeconfig_never_falls_back_to_another(box):
    proxy = box.proxy()
    working = box.kubeconfig(via=proxy)
    home = str(box.write("fallback/.kube/config", working.read_text()).parents[1])
    assert "confg" in failure(box, "--kubeconfig", "confg", HOME=home, KUBECONFIG=str(working))
    assert "confg" in failure(box, HOME=home, KUBECONFIG="confg")
    assert "tset" in failure(box, "--kube-context", "tset", KUBECONFIG=str(working))
    assert proxy.requests == []


def test_broken_kubeconfig_is_named_and_not_quoted(box):
    file = box.write("broken-kubeconfig", 'users:\n- name: a\n  user: "token: private-text\n')
    line = failure(box, "--kubeconfig", file)
    assert "broken-kubeconfig" in line
    assert "private-text" not in line
    assert "absent.crt" in failure(box, "--kube-ca-file", "absent.crt")


def test_no_configuration_is_an_error_that_says_what_to_set(box):
    assert "KUBECONFIG" in error_line(drift_offline(box, "check", env={"KUBECONFIG": None}))


def test_refused_token_is_an_error_that_does_not_show_it(box):
    flags = ["--kube-token", "private-text"]
    assert "credentials" in failure(box, *flags)
    result = box.drift("check", "app", *flags, "--debug", "-o", "json")
    assert "GET" in result.stderr
    assert "credentials" in report_of(result, 1)["msg"]
    assert "private-text" not in result.stdout + result.stderr


def with_plugin(box, script, **settings):
    """Returns a kubeconfig whose credential plugin is a shell script."""
    plugin = {"apiVersion": EXEC_VERSION, "command": "sh", "args": ["-c", script]}
    return kubeconfig(box, user={"exec": plugin | {"interactiveMode": "Never"} | settings})


def credential(**status):
    return json.dumps({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status})


@pytest.mark.parametrize("gives", ["token", "certificate"])
def test_credential_plugin_runs_once(box, certificate, gives):
    public, private = (file.read_text() for file in certificate)
    answer = {
        "token": credential(token=box.cluster.token("reader")),
        "certificate": credential(clientCertificateData=public, clientKeyData=private),
    }[gives]
    config = with_plugin(
        box,
        f'printenv KUBERNETES_EXEC_INFO >>{gives}-runs; printf %s "$ANSWER"',
        env=[{"name": "ANSWER", "value": answer}],
        provideClusterInfo=True,
    )
    assert who(box, KUBECONFIG=config) == "reader"
    (run,) = (box.folder / f"{gives}-runs").read_text().splitlines()
    assert json.loads(run)["spec"]["cluster"]["server"] == box.cluster.url


def test_credential_plugin_is_not_run_when_a_token_is_given(box):
    config = with_plugin(box, "exit 1")
    assert who(box, "--kube-token", box.cluster.token("reader"), KUBECONFIG=config) == "reader"


def test_unsupported_auth_provider_is_named(box):
    config = kubeconfig(box, user={"auth-provider": {"name": "azure", "config": {}}})
    assert "azure" in failure(box, KUBECONFIG=config)


def test_credential_plugin_that_fails_is_heard_and_named(box):
    config = with_plugin(box, "echo the session has expired >&2; exit 3")
    said, error = box.drift("check", "--kubeconfig", config).expect(1).stderr.splitlines()
    assert said == "the session has expired"
    assert error.startswith("error: the credential plugin sh")

    assert "private-text" not in failure(box, KUBECONFIG=with_plugin(box, "echo private-text"))
    absent = with_plugin(box, "", command="cloud-login", installHint="get it from\nthe portal")
    line = failure(box, KUBECONFIG=absent)
    assert "cloud-login" in line
    assert "the portal" in line


def id_token(seconds_left):
    claims = json.dumps({"exp": int(time.time()) + seconds_left}).encode()
    return ".".join(urlsafe_b64encode(part).decode().rstrip("=") for part in (b"{}", claims, b"-"))


def with_oidc(box, accepted, settings):
    """Returns a kubeconfig with an OIDC provider, for a server that accepts one token."""

    def authenticate(request):
        headers = dict(request.headers)
        if headers.pop("Authorization", None) != f"Bearer {accepted}":
            return refusal(401, "Unauthorized")
        return proxy.forward(dataclasses.replace(request, headers=headers))

    proxy = box.proxy(authenticate, user="reader", tls=True)
    user = {"auth-provider": {"name": "oidc", "config": settings}}
    return kubeconfig(box, cluster={"server": proxy.url}, user=user)


def test_oidc_token_is_sent(box):
    token = id_token(3600)
    assert who(box, KUBECONFIG=with_oidc(box, token, {"id-token": token})) == "reader"


def test_expired_oidc_token_is_refreshed_once_and_saved(box):
    fresh, grants = id_token(3600), []

    def issue(path, body):
        if path.endswith("/openid-configuration"):
            return Response(200, {"token_endpoint": f"{issuer}/token"})
        grants.append(dict(urllib.parse.parse_qsl(body.decode()))["refresh_token"])
        return Response(200, {"id_token": fresh, "refresh_token": "rotated"})

    issuer = f"https://{serve(box, issue, tls=True)}"
    settings = {
        "id-token": id_token(-3600),
        "refresh-token": "again",
        "idp-issuer-url": issuer,
        "client-id": "cli",
        "client-secret": "shared",
    }
    config = with_oidc(box, fresh, settings)
    for _ in range(2):
        assert who(box, KUBECONFIG=config, SSL_CERT_FILE=str(box.cluster.ca_file)) == "reader"
    assert grants == ["again"]
    (user,) = yaml.safe_load(Path(config).read_text())["users"]
    rotated = {"id-token": fresh, "refresh-token": "rotated"}
    assert user["user"]["auth-provider"]["config"] == settings | rotated


def test_proxy_of_the_kubeconfig_is_used(box):
    tunnel = Tunnel(box)
    assert who(box, KUBECONFIG=kubeconfig(box, cluster={"proxy-url": tunnel.url})) == "admin"
    assert set(tunnel.targets) == {f"127.0.0.1:{port_of(box)}"}


def test_proxy_variable_is_used_but_not_for_loopback_or_what_is_exempt(box):
    tunnel = Tunnel(box)
    # A spelling of loopback that only the resolver knows, and so passes for a remote host.
    remote = f"127.1:{port_of(box)}"
    cluster = {"server": f"https://{remote}", "tls-server-name": "localhost"}
    variables = {"HTTPS_PROXY": tunnel.url, "KUBECONFIG": kubeconfig(box, cluster=cluster)}
    assert who(box, HTTPS_PROXY=tunnel.url) == "admin"
    assert who(box, **variables, NO_PROXY="127.1") == "admin"
    assert tunnel.targets == []
    assert who(box, **variables) == "admin"
    assert set(tunnel.targets) == {remote}


def test_pod_uses_its_service_account_unless_it_has_a_kubeconfig(box):
    arguments = ["check", "app", "-o", "json"]
    assert user_of(drift_in_pod(box, *arguments)) == "reader"
    assert user_of(drift_in_pod(box, *arguments, KUBECONFIG=str(box.kubeconfig()))) == "admin"
    assert "elsewhere" in error_line(drift_in_pod(box, "check", "app", "-n", "elsewhere"))


def test_pod_with_a_kubeconfig_that_names_no_namespace_uses_its_own(box):
    config = kubeconfig(box, context={"namespace": None})
    assert user_of(drift_in_pod(box, "check", "app", "-o", "json", KUBECONFIG=config)) == "admin"


def test_mistake_in_a_pod_never_falls_back_to_its_own_cluster(box):
    assert "confg" in error_line(drift_in_pod(box, "check", "--kubeconfig", "confg"))
    assert "confg" in error_line(drift_in_pod(box, "check", KUBECONFIG="confg"))
    assert "staging" in error_line(drift_in_pod(box, "check", "--kube-context", "staging"))
