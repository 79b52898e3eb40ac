"""An upgrade carries excused values, and on request held ones, without making them declared."""

import json
from base64 import b64decode

import pytest

from support.app import App, by_name, files_in
from support.helm_spy import HelmSpy
from support.process import BINARY
from support.resources import (
    annotated,
    autoscaler,
    config_map,
    deployment,
    in_container,
    merged,
    secret,
)
from support.sandbox import SKIP_SCHEMAS
from support.verdicts import drift

SETTINGS, WEB, LOGIN = "ConfigMap/settings", "Deployment/web", "Secret/login"
IMAGE = f"{WEB}:spec.template.spec.containers[name=main].image"
IGNORE_MODE = ["--ignore", f"{SETTINGS}:data.mode"]
VERSIONED = config_map(mode="safe", version="{{ .Values.version }}")
ONLY_HELM_3 = pytest.mark.parametrize("each_helm", [3], ids=["helm3"])


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def image_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]["image"]


def scale_as_the_autoscaler(app):
    app.edit(WEB, {"spec": {"replicas": 3}}, by="kube-controller-manager")


def post_renderer(sandbox):
    """Returns how this Helm names a post-renderer that runs sed: as a program, or as a plugin."""
    program = sandbox.write("plugins/sed/run", '#!/bin/sh\nexec sed "$@"\n')
    program.chmod(0o755)
    if sandbox.helm_major == 3:
        return program
    description = {
        "apiVersion": "v1",
        "type": "postrenderer/v1",
        "name": "sed",
        "version": "1.0.0",
        "runtime": "subprocess",
        "runtimeConfig": {"platformCommand": [{"command": "${HELM_PLUGIN_DIR}/run"}]},
    }
    sandbox.write("plugins/sed/plugin.yaml", json.dumps(description))
    sandbox.env["HELM_PLUGINS"] = str(sandbox.folder / "plugins")
    return "sed"


def test_values_are_carried_without_passing_through_the_declared_ones(app, each_helm):
    app.install(VERSIONED, deployment(), autoscaler(), version="one")
    scale_as_the_autoscaler(app)
    app.edit(WEB, in_container(image="web:hotfix"))
    app.edit(SETTINGS, {"data": {"mode": "tuned"}})
    app.hold("--only", IMAGE, "--for", "1d")
    web, settings = app.get(WEB), app.get(SETTINGS)

    flags = ["--keep-excused", "--set", "version=two", *IGNORE_MODE]
    assert app.upgrade(*flags, code=2).release["action"] == "upgraded"
    seen = [web, *app.versions_since(web)]
    assert {(each["spec"]["replicas"], image_of(each)) for each in seen} == {(3, "web:hotfix")}
    assert {each["data"]["mode"] for each in app.versions_since(settings)} == {"tuned"}
    assert app.get(SETTINGS)["data"]["version"] == "two"

    report = app.check(code=2)
    assert drift(report.json) == {IMAGE, f"{SETTINGS}:data.mode"}
    assert [each["code"] for each in report[WEB]["excused"]] == ["autoscaled"]
    assert app.upgrade(*flags, code=2).json["changed"] is False

    app.let_holds_expire(WEB)
    app.fix(*IGNORE_MODE)
    assert (app.get(WEB)["spec"]["replicas"], image_of(app.get(WEB))) == (3, "web:1")
    assert app.history() == ["superseded", "deployed"]


def test_post_renderer_of_the_user_runs_too(sandbox, app, each_helm):
    app.install(VERSIONED, version="one")
    app.edit(SETTINGS, {"data": {"mode": "tuned"}})
    before = app.get(SETTINGS)
    flags = ["--post-renderer", post_renderer(sandbox)]
    flags += ["--post-renderer-args", "s/draft/final/; s/safe/strict/"]

    app.upgrade("--keep-excused", "--set", "version=draft", *flags, *IGNORE_MODE)
    assert app.get(SETTINGS)["data"] == {"mode": "tuned", "version": "final"}
    assert {each["data"]["mode"] for each in app.versions_since(before)} == {"tuned"}
    assert files_in(sandbox.folder / "tmp") == []
    (change,) = app.check(code=2)[SETTINGS]["changes"]
    assert (change["desired"], change["live"]) == ("strict", "tuned")


def test_overwrite_excused_names_each_overwritten_field(app):
    app.install(VERSIONED, deployment(), autoscaler(), version="one")
    scale_as_the_autoscaler(app)
    app.edit(SETTINGS, {"data": {"mode": "tuned"}})

    report = app.upgrade("--set", "version=two", "--overwrite-excused", *IGNORE_MODE)
    warnings = " ".join(report.json["warnings"])
    for part in ("spec.replicas", "data.mode"):
        assert part in warnings
    assert [each for item in report.release["objects"] for each in item["excused"]] == []
    assert (app.get(WEB)["spec"]["replicas"], app.get(SETTINGS)["data"]["mode"]) == (1, "safe")


@ONLY_HELM_3
def test_key_that_an_operator_added_to_string_data_survives(app, each_helm):
    app.install(VERSIONED, secret(password="declared"), version="one")
    app.edit(LOGIN, {"stringData": {"token": "issued"}}, by="token-operator")
    app.edit(LOGIN, {"stringData": {"password": "rotated"}})
    app.hold("--only", f"{LOGIN}:data.password")

    for version in ("two", "three"):
        app.upgrade("--keep-excused", "--set", f"version={version}", code=2)
        data = {key: b64decode(value) for key, value in app.get(LOGIN)["data"].items()}
        assert data == {"password": b"rotated", "token": b"issued"}
        assert app.get(SETTINGS)["data"]["version"] == version

    app.unhold()
    app.upgrade("--keep-excused", "--set", "version=four")
    data = {key: b64decode(value) for key, value in app.get(LOGIN)["data"].items()}
    assert data == {"password": b"declared", "token": b"issued"}


@ONLY_HELM_3
def test_held_annotation_survives_when_the_chart_drops_all_others(app, each_helm):
    def on_pods(**annotations):
        return {"spec": {"template": {"metadata": {"annotations": annotations}}}}

    app.install(merged(deployment(), on_pods(scrape="yes")))
    app.edit(WEB, on_pods(debug="on"))
    app.hold()

    app.declare(deployment()).upgrade("--keep-excused", code=2)
    assert app.get(WEB)["spec"]["template"]["metadata"]["annotations"] == {"debug": "on"}


def test_held_item_of_a_list_that_the_chart_shifts_stops_the_upgrade(app):
    def with_arguments(*arguments):
        web = deployment()
        web["spec"]["template"]["spec"]["containers"][0]["args"] = list(arguments)
        return web

    app.install(with_arguments("--port=80", "--log=info"))
    app.edit(WEB, in_container(args=["--port=80", "--log=debug"]))
    app.hold()
    before = app.snapshot(WEB)

    app.declare(with_arguments("--tls", "--port=80", "--log=info"))
    assert app.upgrade("--keep-excused", code=2).release["code"] == "upgrade_avoided"
    assert (app.snapshot(WEB), app.history()) == (before, ["deployed"])


def test_block_that_ends_a_document_keeps_its_last_newline(sandbox, app):
    sandbox.install("""\
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: settings}
        data:
          mode: safe
          script: |
            echo {{ .Values.word | default "one" }}
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: other}
        data:
          script: |
            echo other
        ---
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: last}
    """)
    app.edit(SETTINGS, {"data": {"mode": "tuned"}})

    app.upgrade("--keep-excused", "--set", "word=two", *IGNORE_MODE)
    assert app.get(SETTINGS)["data"] == {"mode": "tuned", "script": "echo two\n"}
    assert app.get("ConfigMap/other")["data"] == {"script": "echo other\n"}
    assert drift(app.check(*IGNORE_MODE).json) == set()


def test_excused_value_is_kept_until_the_chart_changes_it(sandbox, app, each_helm):
    empty_login = merged(secret(), {"stringData": None, "data": {"token": ""}})
    app.install(VERSIONED, deployment(), autoscaler(), empty_login, version="one")
    scale_as_the_autoscaler(app)
    app.edit(SETTINGS, {"data": {"mode": "tuned"}})
    app.edit(LOGIN, {"stringData": {"token": "issued-by-the-vault"}}, by="vault-sync")
    token = app.get(LOGIN)["data"]["token"]

    app.upgrade("--set", "version=two", "--debug", "--helm-stdout=printed", *IGNORE_MODE)
    assert (app.get(WEB)["spec"]["replicas"], app.get(SETTINGS)["data"]["mode"]) == (3, "tuned")
    assert app.get(LOGIN)["data"]["token"] == token
    stored = sandbox.helm("get", "manifest", "app").stdout
    assert (
        stored.strip()
        == sandbox.helm("template", "app", app.chart, "--set", "version=two").stdout.strip()
    )
    printed = (sandbox.folder / "printed").read_text()
    assert "MANIFEST:" in printed
    assert token not in printed

    app.declare(config_map(mode="strict"), deployment(), autoscaler(), empty_login)
    (warning,) = app.upgrade(*IGNORE_MODE).json["warnings"]
    assert "data.mode" in warning
    assert "the chart changes it" in warning
    assert (app.get(WEB)["spec"]["replicas"], app.get(SETTINGS)["data"]["mode"]) == (3, "strict")


def test_kept_value_is_live_after_a_failed_atomic_upgrade(sandbox, app, each_helm):
    sealed = {**config_map("sealed"), "immutable": True}
    app.install(VERSIONED, sealed, version="one")
    app.edit(SETTINGS, {"data": {"mode": "tuned"}})
    before, declared = app.get(SETTINGS), sandbox.helm("get", "manifest", "app").stdout

    app.declare(VERSIONED, {**sealed, "data": {"mode": "other"}}, version="two")
    app.upgrade("--atomic", *IGNORE_MODE, code=1)
    assert app.history() == ["superseded", "failed", "deployed"]
    assert app.get(SETTINGS)["data"] == {"mode": "tuned", "version": "one"}
    assert {each["data"]["mode"] for each in app.versions_since(before)} == {"tuned"}
    for revision in ("1", "3"):
        assert sandbox.helm("get", "manifest", "app", "--revision", revision).stdout == declared
    assert "tuned" not in sandbox.helm("get", "manifest", "app", "--revision", "2").stdout


def test_run_that_was_killed_behind_helm_is_finished_by_the_next(sandbox, app, each_helm):
    app.install(VERSIONED, deployment(), autoscaler(), version="one")
    scale_as_the_autoscaler(app)
    HelmSpy(sandbox, after_upgrade='kill -KILL "$PPID"')
    killed = sandbox.drift("upgrade", "app", app.chart, SKIP_SCHEMAS, "--set", "version=two")
    assert killed.code == -9
    assert [each["code"] for each in app.check()[WEB]["excused"]] == ["autoscaled"]

    assert app.upgrade("--set", "version=two").json["changed"] is True
    assert app.upgrade("--set", "version=two").json["changed"] is False
    assert (app.get(WEB)["spec"]["replicas"], app.history()) == (3, ["superseded", "deployed"])
    assert "helm-drift/declared" not in sandbox.helm("get", "manifest", "app").stdout


def test_value_without_a_place_stops_the_upgrade_if_held_and_is_saved_if_excused(app):
    app.install(deployment())
    app.edit(WEB, in_container(image="web:hotfix"))
    app.hold()
    renamed = deployment()
    renamed["spec"]["template"]["spec"]["containers"][0]["name"] = "app"
    app.declare(renamed)
    assert "no place" in app.upgrade("--keep-excused", code=2).release["reason"]
    assert app.history() == ["deployed"]

    app.unhold()
    assert "no place" in " ".join(app.upgrade("--ignore", IMAGE).json["warnings"])
    (backup,) = files_in(app.default_backups)
    assert "web:hotfix" in backup.read_text()


def test_manifests_past_the_limit_of_a_chart_file_go_through_the_users_post_renderer(sandbox, app):
    large = [config_map(f"large-{n}", text='{{ repeat 900000 "x" }}') for n in range(6)]
    app.install(VERSIONED, version="one")
    app.edit(SETTINGS, {"data": {"mode": "tuned"}})
    flags = ["--post-renderer", post_renderer(sandbox), "--post-renderer-args", "s/xxxx*/short/"]

    app.declare(VERSIONED, *large, version="two").upgrade(*flags, *IGNORE_MODE)
    assert app.get("ConfigMap/large-5")["data"] == {"text": "short"}
    assert app.get(SETTINGS)["data"] == {"mode": "tuned", "version": "two"}


def test_accepted_deletion_lasts_until_the_chart_changes_the_object(sandbox, app, each_helm):
    app.install(VERSIONED, config_map("unwanted"), version="one")
    app.delete("ConfigMap/unwanted")
    app.accept()

    assert app.upgrade("--set", "version=two").json["warnings"] == []
    assert (app.get("ConfigMap/unwanted"), app.get(SETTINGS)["data"]["version"]) == (None, "two")
    for revision in ("1", "2"):
        stored = sandbox.helm("get", "manifest", "app", "--revision", revision).stdout
        assert ("name: unwanted" in stored, "List" in stored) == (True, False)

    app.declare(VERSIONED, config_map("unwanted", mode="needed"), version="two")
    assert "whose absence is excused" in " ".join(app.upgrade().json["warnings"])
    assert app.get("ConfigMap/unwanted")["data"] == {"mode": "needed"}


def test_accepted_deletion_of_the_only_object_lasts(app, each_helm):
    app.install(config_map(), version="one")
    app.delete(SETTINGS)
    app.accept()

    assert app.upgrade("--set", "version=two").release["action"] == "upgraded"
    assert (app.get(SETTINGS), app.history()) == (None, ["superseded", "deployed"])


def fill_the_token(app):
    app.install(
        VERSIONED, merged(secret(), {"stringData": None, "data": {"token": ""}}), version="one"
    )
    app.edit(LOGIN, {"stringData": {"token": "issued-by-the-vault"}}, by="vault-sync")
    return app.get(LOGIN)


def test_secrets_value_stays_live_and_out_of_helms_record_even_if_the_run_is_killed(
    sandbox, app, each_helm
):
    sandbox.env["HELM_DRIVER"] = "configmap"
    filled = fill_the_token(app)
    HelmSpy(sandbox, after_upgrade='kill -KILL "$PPID"')
    killed = sandbox.drift("upgrade", "app", app.chart, SKIP_SCHEMAS, "--set", "version=two")
    assert killed.code == -9
    for revision in ("1", "2"):
        stored = sandbox.helm("get", "manifest", "app", "--revision", revision).stdout
        assert filled["data"]["token"] not in stored

    app.upgrade("--set", "version=two")
    seen = [app.get(LOGIN), *app.versions_since(filled)]
    assert all(each["data"] == filled["data"] for each in seen)
    assert [each["code"] for each in app.check()[LOGIN]["excused"]] == ["placeholder"]
    for revision in ("1", "2"):
        stored = sandbox.helm("get", "manifest", "app", "--revision", revision).stdout
        assert ("token: " in stored, "helm-drift/declared" in stored) == (True, False)


@ONLY_HELM_3
def test_replaced_secret_gets_its_value_back_without_it_entering_a_config_map(
    sandbox, app, each_helm
):
    sandbox.env["HELM_DRIVER"] = "configmap"
    token = fill_the_token(app)["data"]["token"]
    HelmSpy(sandbox, after_upgrade="helm get manifest app >stored")

    app.upgrade("--set", "version=two", "--force")
    assert token not in (sandbox.folder / "stored").read_text()
    assert app.get(LOGIN)["data"]["token"] == token
    assert [each["code"] for each in app.check()[LOGIN]["excused"]] == ["placeholder"]
    (backup,) = files_in(app.default_backups)
    assert token in backup.read_text()


def test_hooks_value_is_put_back_by_the_run_after_one_that_was_killed(sandbox, app, each_helm):
    empty = merged(secret(), {"stringData": None, "data": {"token": ""}})
    hook = annotated(empty, {"helm.sh/hook": "pre-install,pre-upgrade"})
    app.install(VERSIONED, hook, version="one")
    app.edit(LOGIN, {"stringData": {"token": "issued-by-the-vault"}}, by="vault-sync")
    filled = app.get(LOGIN)["data"]
    app.upgrade("--set", "version=two")
    assert app.get(LOGIN)["data"] == filled

    HelmSpy(sandbox, after_upgrade='kill -KILL "$PPID"')
    killed = sandbox.drift("upgrade", "app", app.chart, SKIP_SCHEMAS, "--set", "version=three")
    assert (killed.code, app.get(LOGIN)["data"]) == (-9, {"token": ""})

    assert app.upgrade("--set", "version=three").json["changed"] is True
    assert app.get(LOGIN)["data"] == filled
    assert [each["code"] for each in app.check()[LOGIN]["excused"]] == ["placeholder"]
    assert app.upgrade("--set", "version=three").json["changed"] is False
    assert list(app.default_backups.glob(".*")) == []


def test_kept_value_that_the_server_refuses_stops_no_later_upgrade(app):
    hook = annotated(config_map(mode="safe"), {"helm.sh/hook": "pre-install,pre-upgrade"})
    app.install(hook, config_map("other"))
    app.edit(SETTINGS, {"data": {"mode": "tuned"}})
    app.declare({**hook, "immutable": True}, config_map("other")).upgrade(*IGNORE_MODE, code=1)

    assert "in its backup" in " ".join(app.upgrade(*IGNORE_MODE).json["warnings"])
    assert app.upgrade(*IGNORE_MODE).json["changed"] is False
    assert any("tuned" in backup.read_text() for backup in files_in(app.default_backups))


def test_secrets_value_stays_out_of_the_record_in_a_second_upgrade_too(sandbox, app):
    token = fill_the_token(app)["data"]["token"]
    HelmSpy(sandbox, after_upgrade="helm get manifest app >>stored")
    for version in ("two", "three"):
        app.upgrade("--set", f"version={version}")
        assert app.get(LOGIN)["data"]["token"] == token
    assert token not in (sandbox.folder / "stored").read_text()


def test_recreated_object_is_created_with_its_kept_values(app, each_helm):
    def selecting(name):
        labels = {"app": name}
        spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}
        return merged(deployment(), {"spec": spec})

    app.install(selecting("one"), autoscaler())
    scale_as_the_autoscaler(app)
    app.edit(WEB, in_container(env=[{"name": "DEBUG", "value": "on"}]))
    app.accept()

    report = app.declare(selecting("two"), autoscaler()).upgrade("--recreate")
    spec = app.get(WEB)["spec"]
    assert (report.actions, spec["replicas"]) == ({WEB: "recreated"}, 3)
    assert spec["template"]["spec"]["containers"][0]["env"] == [{"name": "DEBUG", "value": "on"}]


def test_record_of_a_killed_run_is_cleared_also_behind_a_plain_upgrade(sandbox, app, each_helm):
    app.install(VERSIONED, deployment(), autoscaler(), version="one")
    scale_as_the_autoscaler(app)
    HelmSpy(sandbox, after_upgrade='kill -KILL "$PPID"')
    sandbox.drift("upgrade", "app", app.chart, SKIP_SCHEMAS, "--set", "version=two")
    app.helm_upgrade("--set", "version=three", *(["--force-conflicts"] if each_helm == 4 else []))

    app.upgrade("--set", "version=three")
    assert "replicas: 1" in sandbox.helm("get", "manifest", "app", "--revision", "2").stdout
    assert app.upgrade("--set", "version=three").json["changed"] is False


@ONLY_HELM_3
def test_left_out_value_outlasts_a_second_run_that_clears_the_record(sandbox, app, each_helm):
    filled = fill_the_token(app)
    second = f'HELM_BIN=helm "{BINARY}" upgrade app "{app.chart}" {SKIP_SCHEMAS} >&2'
    HelmSpy(sandbox, before_upgrade=second)

    app.upgrade("--set", "version=two")
    assert app.get(LOGIN)["data"] == filled["data"]
    assert [each["code"] for each in app.check()[LOGIN]["excused"]] == ["placeholder"]


@ONLY_HELM_3
def test_atomic_rollback_spares_a_key_in_a_map_that_only_the_new_chart_has(sandbox, app, each_helm):
    sealed = {**config_map("sealed"), "immutable": True}
    login, settings = secret(password="one"), merged(config_map(), {"data": None})
    app.install(login, settings, sealed)
    app.edit(LOGIN, {"stringData": {"token": "issued"}}, by="token-operator")
    app.edit(SETTINGS, {"data": {"added": "by the operator"}}, by="site-operator")
    before = app.get(LOGIN)["data"]

    with_data = merged(login, {"data": {"user": "YQ=="}})
    app.declare(with_data, config_map(), {**sealed, "data": {"mode": "other"}})
    app.upgrade("--atomic", code=1)
    assert app.get(LOGIN)["data"] == before
    assert app.get(SETTINGS)["data"] == {"added": "by the operator"}


def test_count_that_the_autoscaler_changes_while_helm_runs_stays(sandbox, app, each_helm):
    app.install(VERSIONED, deployment(), autoscaler(), version="one")
    scale_as_the_autoscaler(app)
    scale = "kubectl patch deployment web --field-manager=kube-controller-manager"
    HelmSpy(sandbox, before_upgrade=f"""{scale} --patch '{{"spec": {{"replicas": 4}}}}' >&2""")

    app.upgrade("--set", "version=two")
    assert (app.get(WEB)["spec"]["replicas"], app.get(SETTINGS)["data"]["version"]) == (4, "two")
    assert [each["code"] for each in app.check()[WEB]["excused"]] == ["autoscaled"]


@ONLY_HELM_3
def test_atomic_rollback_spares_a_carried_key_of_another_manager(app, each_helm):
    sealed = {**config_map("sealed"), "immutable": True}
    app.install(config_map(), sealed)
    app.edit(SETTINGS, {"data": {"added": "by the operator"}}, by="site-operator")
    app.declare(merged(config_map(), {"data": None}), {**sealed, "data": {"mode": "other"}})
    app.upgrade("--atomic", "--overwrite-excused", code=1)
    assert app.get(SETTINGS)["data"] == {"mode": "safe", "added": "by the operator"}


def test_preview_says_that_a_key_which_leaves_string_data_stays(app, each_helm):
    app.install(secret(password="one", token="two"))
    (dropped,) = app.declare(secret(password="one")).diff().chart_changes[LOGIN]["changes"]
    assert (dropped["path"], dropped["kept"]) == ("data.token", True)

    app.upgrade()
    assert set(app.get(LOGIN)["data"]) == {"password", "token"}


def test_preview_shows_what_becomes_of_each_excused_value(app):
    scaled = merged(deployment(), {"spec": {"replicas": 2}})
    app.install(deployment(), autoscaler(), config_map())
    scale_as_the_autoscaler(app)
    app.delete(SETTINGS)
    app.accept()

    app.declare(scaled, autoscaler(), config_map(mode="needed"))
    overwritten = by_name(app.diff().preview["overwritten"])
    (count,) = overwritten[WEB]["changes"]
    assert (count["before"], count["after"], overwritten[SETTINGS]["type"]) == (3, 2, "added")

    report = app.diff("--keep-excused")
    (count,) = report.chart_changes[WEB]["changes"]
    assert (count["kept"], report.preview["overwritten"]) == (True, [])
