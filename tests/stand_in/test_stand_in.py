"""Under the name `helm-drift-helm`, the binary stands in for Helm and for helm-diff."""

import os
import tarfile

import pytest
import yaml

from support.app import App
from support.packaging import plugin_archive, release_folder
from support.process import BINARY, tools
from support.resources import config_map, deployment, merged, secret
from support.sandbox import SKIP_SCHEMAS
from support.workstation import write_script

NAME = "helm-drift-helm"
SETTINGS = "ConfigMap/settings"
HOTFIX = {"data": {"mode": "hotfix"}}


@pytest.fixture
def app(sandbox):
    (sandbox.folder / "bin" / NAME).symlink_to(BINARY)
    return App(sandbox).declare(config_map(mode="{{ .Values.mode }}"), mode="safe")


def stand_in(app, command, *flags, code=0, **options):
    """Runs `upgrade` or `diff upgrade` on the release and its chart."""
    words = [*command.split(), app.name, app.chart, SKIP_SCHEMAS, *flags]
    return app.sandbox.run(NAME, *words, **options).expect(code)


def test_diff_has_the_exit_codes_of_helm_diff_and_is_silent_without_a_difference(app):
    detailed = "--detailed-exitcode"
    assert SETTINGS in stand_in(app, "diff upgrade", detailed, "--allow-unreleased", code=2).stdout

    app.helm_upgrade()
    assert stand_in(app, "diff upgrade", detailed, "--three-way-merge", "-C", "3").stdout == ""

    app.edit(SETTINGS, HOTFIX)
    assert "hotfix" in stand_in(app, "diff upgrade").stdout
    assert "\x1b[" in stand_in(app, "diff upgrade", detailed, "--color", code=2).stdout
    assert (app.get(SETTINGS)["data"], app.history()) == (HOTFIX["data"], ["deployed"])


@pytest.mark.parametrize("command", ["diff upgrade", "upgrade"])
def test_absent_release_is_an_error_with_nothing_on_stdout(app, command):
    result = stand_in(app, command, code=1)
    assert "has no deployed releases" in result.stderr
    assert (app.history(), result.stdout) == ([], "")


def test_upgrade_keeps_the_meanings_and_the_stdout_of_helm(app):
    assert "kind: ConfigMap" in stand_in(app, "upgrade", "--install", "--dry-run=client").stdout
    assert app.history() == []
    assert "STATUS: deployed" in stand_in(app, "upgrade", "--install").stdout

    unchanged = stand_in(app, "upgrade", "-o", "json").json
    assert (unchanged["name"], unchanged["version"]) == ("app", 1)

    app.edit(SETTINGS, HOTFIX)
    assert stand_in(app, "upgrade", "-o", "json").json["version"] == 2
    assert app.get(SETTINGS)["data"] == {"mode": "safe"}


def test_upgrade_succeeds_with_helm_although_a_key_added_to_a_secret_stays(app):
    app.install(config_map(mode="{{ .Values.mode }}"), secret(password="declared"), mode="safe")
    app.edit("Secret/login", {"stringData": {"added": "by hand"}})

    stand_in(app, "upgrade", "--set", "mode=fast")
    assert (app.get(SETTINGS)["data"], len(app.history())) == ({"mode": "fast"}, 2)
    assert app.check(code=2).states == {"Secret/login": "modified"}
    assert stand_in(app, "upgrade", "--set", "mode=fast", "-o", "json").json["version"] == 2


def test_upgrade_with_nothing_to_do_still_waits(app, each_helm):
    app.install(merged(deployment(), {"spec": {"replicas": 0}}))
    stand_in(app, "upgrade", "--wait", "--timeout=1s")

    # No pod ever gets ready here.
    app.install(deployment())
    stand_in(app, "upgrade")
    assert "Deployment" in stand_in(app, "upgrade", "--wait", "--timeout=1s", code=1).stderr
    assert app.history() == ["superseded", "deployed"]


def test_plugin_that_calls_back_gets_the_same_helm(sandbox, app):
    manifest = {"name": "nested", "version": "1.0.0", "command": f"{NAME} version --short"}
    sandbox.write("plugins/nested/plugin.yaml", yaml.safe_dump(manifest))
    env = {"HELM_BIN": "helm3", "HELM_PLUGINS": str(sandbox.folder / "plugins")}
    assert sandbox.run(NAME, "nested", env=env).expect(0).stdout.startswith("v3.")


def test_all_else_reaches_helm_unchanged(sandbox, app):
    helm = write_script(sandbox.folder / "echo", 'printf "[%s]" "$@"; cat; echo oops >&2; exit 7')
    words = ["-n", "upgrade", "template", "a b", "", "--set=c=*", "-f", "-"]
    result = sandbox.run(NAME, *words, stdin="input", env={"HELM_BIN": str(helm)})
    printed = "".join(f"[{word}]" for word in words) + "input"
    assert (result.code, result.stdout, result.stderr) == (7, printed, "oops\n")


@pytest.mark.parametrize("way_back", ["link", "script"])
def test_helm_that_leads_back_is_passed_over(sandbox, app, way_back):
    version, helm = sandbox.helm("version").stdout, sandbox.folder / "front/helm"
    if way_back == "link":
        helm.parent.mkdir()
        helm.symlink_to(BINARY)
    else:
        write_script(helm, f'exec "{sandbox.folder}/bin/{NAME}" "$@"')

    alone = sandbox.run(helm, "version", env={"PATH": str(helm.parent)}, timeout=20).expect(1)
    assert "leads back to helm-drift" in alone.stderr

    sandbox.env["PATH"] = f"{helm.parent}{os.pathsep}{sandbox.env['PATH']}"
    assert sandbox.helm("version", timeout=20).stdout == version
    for _ in range(2):
        app.helm_upgrade()
    assert app.history() == ["deployed"]


def test_packaged_script_finds_its_binary_through_a_link(sandbox, app, tmp_path_factory):
    with tarfile.open(plugin_archive(release_folder(tmp_path_factory))) as archive:
        archive.extractall(sandbox.folder / "my plugins", filter="data")
    for name in (NAME, "helm-drift"):
        (sandbox.folder / "bin" / name).unlink()
    (sandbox.folder / "bin" / NAME).symlink_to(sandbox.folder / "my plugins/helm-drift/bin" / NAME)

    assert sandbox.run(NAME, "version").expect(0).stdout == sandbox.helm("version").stdout
    flags = ["--install", "--detailed-exitcode"]
    assert SETTINGS in stand_in(app, "diff upgrade", *flags, code=2).stdout


def test_helmfile_corrects_a_hand_edit_and_does_nothing_otherwise(sandbox, app, each_helm):
    release = {"name": "app", "namespace": sandbox.namespace, "chart": str(app.chart)}
    release |= {"values": [{"mode": "fast"}], "disableOpenAPIValidation": True}
    sandbox.write("helmfile.yaml", yaml.safe_dump({"releases": [release]}))

    def helmfile(*words, code=0):
        program = tools("helmfile") / "helmfile"
        quiet = {"HELMFILE_UPGRADE_NOTICE_DISABLED": "true"}
        return sandbox.run(program, "--helm-binary", NAME, *words, env=quiet).expect(code)

    for _ in range(2):
        helmfile("apply")
    assert (app.get(SETTINGS)["data"], app.history()) == ({"mode": "fast"}, ["deployed"])

    app.edit(SETTINGS, HOTFIX)
    shown = helmfile("diff", "--detailed-exitcode", code=2).stdout
    assert [word for word in (SETTINGS, "hotfix", "kubectl-edit") if word not in shown] == []
    assert app.get(SETTINGS)["data"] == HOTFIX["data"]

    helmfile("apply")
    assert app.get(SETTINGS)["data"] == {"mode": "fast"}
    assert SETTINGS not in helmfile("diff", "--detailed-exitcode").stdout
