"""The module `drift`, and what both modules share: connection, rules and finding the binary."""

import json
import shutil

import pytest
import yaml

from support.app import App
from support.playbook import Ansible, Spy, checking, failing, shell
from support.process import BINARY
from support.resources import config_map

MANIFEST = """\
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data: {mode: fast, size: small}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: frozen}
    data: {mode: fast}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: login}
    stringData: {password: hush-declared}
"""


@pytest.fixture
def app(sandbox):
    sandbox.install(MANIFEST)
    return App(sandbox)


@pytest.fixture
def ansible(sandbox, app):
    return Ansible(sandbox)


@pytest.fixture
def kubeconfig(sandbox):
    """Takes the working kubeconfig away from Ansible, which is left with an empty one."""
    with open(sandbox.env["KUBECONFIG"]) as file:
        content = yaml.safe_load(file)
    sandbox.env["KUBECONFIG"] = str(sandbox.write("empty", "{apiVersion: v1, kind: Config}"))
    return content


def test_drift_is_reported_and_fixed_without_helm(ansible, app):
    app.edit("ConfigMap/settings", {"data": {"mode": "slow"}})
    app.edit("Secret/login", {"stringData": {"password": "hush-edited"}})
    spy = Spy(app.sandbox)
    fix = ansible.drift(state="fixed")
    whole_namespace = ansible.drift(release_name=None, timeout="1m")
    play = ansible.play(ansible.drift(), checking(fix), fix, checking(whole_namespace))
    found, previewed, fixed, clean = play.results

    assert (found["changed"], found["drift"]["drifted"]) == (True, True)
    assert "2 of 3 objects" in found["msg"]
    assert previewed["changed"]
    assert "-  slow\n+  fast\n" in previewed["diff"]["prepared"]
    assert "(the values are hidden)" in previewed["diff"]["prepared"]
    assert (fixed["changed"], fixed["drift"]["in_sync"]) == (True, True)
    assert (clean["changed"], clean["drift"]["releases"][0]["name"]) == (False, "app")
    assert "diff" not in clean
    assert "hush" not in play.output + json.dumps(play.results)
    assert {call[0] for call in spy.calls} == {"helm-drift"}
    assert [call[1] for call in spy.calls] == ["check", *["--version", "fix"] * 2, "check"]
    assert app.history() == ["deployed"]


def test_drift_that_remains_fails_the_task_until_its_repair_is_allowed(ansible, app, sandbox):
    app.edit("ConfigMap/frozen", {"immutable": True, "data": {"mode": "slow"}})
    app.edit("Secret/login", {"stringData": {"extra": "hush-added"}})
    fix = ansible.drift(state="fixed")
    allowed = ansible.drift(
        state="fixed", drift_recreate=True, drift_prune_secrets=True, drift_backup_dir="backups"
    )
    previewed, blocked, fixed = ansible.play(checking(fix), failing(fix), allowed).results
    assert "immutable" in str(previewed["warnings"])
    assert f"ConfigMap {sandbox.namespace}/frozen: " in blocked["msg"]
    assert f"Secret {sandbox.namespace}/login: " in blocked["msg"]
    assert fixed["drift"]["in_sync"]
    assert list(app.get("Secret/login")["data"]) == ["password"]
    assert list((sandbox.folder / "backups").iterdir())


def test_an_extra_object_is_found_from_any_namespace_and_pruned(sandbox):
    # No other test has a release of this name, so the shared cluster will do.
    name = sandbox.namespace
    app, ansible = App(sandbox, name).install(config_map()), Ansible(sandbox)
    stray = config_map("stray")
    declared = app.get("ConfigMap/settings")["metadata"]
    stray["metadata"] |= {key: declared[key] for key in ("annotations", "labels")}
    app.create(stray)
    app.edit("ConfigMap/settings", {"data": {"mode": "tuned"}}, by="tuning-operator")
    common = {"name": name, "drift_changed": "people", "drift_crds": True}
    anywhere = {"all_namespaces": True, "release_namespace": None, "drift_allow_failed": True}
    found, blocked, pruned = ansible.play(
        {"helm_drift.core.drift": common | anywhere | {"drift_prune": True}},
        failing({"helm_drift.core.drift": common | {"state": "fixed", "drift_extra": True}}),
        {"helm_drift.core.drift": common | {"state": "fixed", "drift_prune": True}},
        module_defaults={"group/helm_drift.core.helm": {"release_namespace": sandbox.namespace}},
        diff=True,
    ).results
    title = f"ConfigMap {sandbox.namespace}/stray"
    assert found["changed"]
    assert f"@@ {title} (extra" in found["diff"]["prepared"]
    assert f"{title}: " in blocked["msg"]
    assert f"@@ {title} (extra, deleted" in pruned["diff"]["prepared"]
    assert app.get("ConfigMap/stray") is None
    assert app.get("ConfigMap/settings")["data"] == {"mode": "tuned"}


def test_only_the_named_drift_is_reverted_and_the_task_succeeds(ansible, app):
    app.edit("ConfigMap/settings", {"data": {"mode": "slow", "size": "big"}})
    fix = ansible.drift(
        state="fixed", drift_only=["ConfigMap/settings:data.mode"], drift_restart=True
    )
    fixed, again = ansible.play(fix, fix).results
    assert (fixed["changed"], fixed["drift"]["in_sync"]) == (True, False)
    assert not again["changed"]
    assert app.get("ConfigMap/settings")["data"] == {"mode": "fast", "size": "big"}


def test_rules_come_from_files_dictionaries_and_options(ansible, app, sandbox):
    app.edit("ConfigMap/settings", {"data": {"mode": "slow", "size": "big", "extra": "x"}})
    app.delete("ConfigMap/frozen")
    sandbox.write("home/rules.yaml", "ignore: [{name: settings, paths: [data.mode]}]")
    inline = {"ignore": [{"name": "settings", "paths": ["data.size"]}, {"kind": "Job"}]}
    accepting = ansible.drift(
        drift_rules=["~/rules.yaml", inline],
        drift_ignore=["ConfigMap/frozen:missing"],
        drift_added="none",
    )
    accepted, mistyped = ansible.play(
        accepting, failing(ansible.drift(drift_rules={"ignroe": []}))
    ).results
    assert not accepted["changed"]
    assert accepted["warnings"] == accepted["drift"]["warnings"] != []
    assert "ignroe" in mistyped["msg"]


def test_a_kubeconfig_is_found_decrypted_and_never_logged(ansible, sandbox, kubeconfig):
    token = sandbox.cluster.token("admin")
    sandbox.write("files/plain", yaml.safe_dump(kubeconfig))
    shutil.copy(sandbox.folder / "files/plain", sandbox.folder / "files/vaulted")
    vault = f"--vault-password-file={sandbox.write('password', 'open sesame')}"
    ansible.run("ansible-vault", "encrypt", vault, "files/vaulted").expect(0)
    play = ansible.play(
        ansible.drift(kubeconfig_path="plain"),
        ansible.helm(kubeconfig="vaulted"),
        ansible.drift(kubeconfig=kubeconfig),
        failing(ansible.drift(kubeconfig=kubeconfig, state="mistyped")),
        failing(ansible.drift(kubeconfig=yaml.safe_dump(kubeconfig))),
        failing(ansible.helm(kubeconfig="mistyped", state="absent")),
        flags=("-vvv", vault),
    )
    *working, _, as_text, missing = play.results
    assert [result["drift"]["in_sync"] for result in working] == [True] * 3
    assert working[1]["status"]["namespace"] == sandbox.namespace
    assert "from_yaml" in as_text["msg"]
    assert "mistyped is not a file" in missing["msg"]
    # Beside an error, Ansible quotes the playbook's own lines.
    assert [line for line in play.output.splitlines() if token in line and '"' in line] == []


def test_each_connection_option_and_variable_is_used(ansible, sandbox, kubeconfig):
    cluster = sandbox.cluster
    spy = Spy(sandbox)
    server = {"host": cluster.url, "api_key": cluster.token("reader")}
    variables = {
        "K8S_AUTH_HOST": cluster.url,
        "K8S_AUTH_API_KEY": cluster.token("reader"),
        "K8S_AUTH_VERIFY_SSL": "no",
    }
    play = ansible.play(
        ansible.helm(**server, ca_cert=str(cluster.ca_file)),
        ansible.drift() | {"environment": variables},
        ansible.drift(kubeconfig=kubeconfig | {"current-context": "gone"}, context="test"),
        failing(ansible.drift(**server)),
    )
    *working, untrusted = play.results
    assert [result["drift"]["in_sync"] for result in working] == [True] * 3
    assert "certificate" in untrusted["msg"]
    assert cluster.token("reader") not in json.dumps([spy.calls, play.results])


def test_the_action_group_serves_both_modules_in_the_background_too(ansible, sandbox, kubeconfig):
    defaults = {
        "kubeconfig": kubeconfig,
        "release_namespace": sandbox.namespace,
        "binary_path": str(sandbox.folder / "bin/helm"),
    }
    play = ansible.play(
        {"helm_drift.core.helm": {"name": "app", "chart_ref": "charts/app"}},
        {"helm_drift.core.drift": {"name": "app"}, "async": 60, "poll": 1},
        module_defaults={"group/helm_drift.core.helm": defaults},
    )
    assert [result["drift"]["in_sync"] for result in play.results] == [True, True]
    assert "WARNING" not in play.output


def test_an_old_binary_that_would_succeed_repairs_nothing(ansible, sandbox):
    script = '#!/bin/sh\n[ "$1" = --version ] && echo helm-drift 0.3.0 || touch "$0.ran"\n'
    sandbox.write("old", script).chmod(0o755)
    (result,) = ansible.play(
        failing(ansible.drift(drift_binary_path="./old", state="fixed"))
    ).results
    assert "is helm-drift 0.3.0" in result["msg"]
    assert not (sandbox.folder / "old.ran").exists()


def test_a_missing_old_or_foreign_binary_says_how_to_install_it(ansible, sandbox):
    def posing_as(name, version):
        script = f'#!/bin/sh\n[ "$1" = --version ] && echo {version} || exit 1\n'
        sandbox.write(name, script).chmod(0o755)
        return failing(ansible.drift(drift_binary_path=f"./{name}"))

    of_pip = {"PATH": str(sandbox.folder / "bin"), "PYTHONUSERBASE": str(sandbox.folder / "user")}
    found, *refused, crashed, no_release = ansible.play(
        shell("mkdir -p user/bin && mv bin/helm-drift user/bin"),
        ansible.drift() | {"environment": of_pip},
        failing(ansible.helm() | {"environment": {"PATH": str(sandbox.folder / "bin")}}),
        posing_as("old", "helm-drift 0.2.0"),
        posing_as("foreign", "drift version 2"),
        posing_as("crashing", "helm-drift 9.0.0"),
        failing(ansible.drift(release_name="nope", drift_binary_path=str(BINARY))),
    ).results
    assert "/user/bin/helm-drift check" in found["command"]
    causes = ["is not installed", "is helm-drift 0.2.0", "is another program"]
    for cause, result in zip(causes, refused, strict=True):
        assert cause in result["msg"]
        assert "cargo install" in result["msg"]
    assert "exited with 1 and no report" in crashed["msg"]
    assert no_release["msg"].startswith(no_release["drift"]["msg"])
    assert "nope" in no_release["msg"]
