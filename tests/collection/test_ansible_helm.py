"""The module `helm`, under the real ansible-playbook."""

import json
import re

import pytest

from support.app import App
from support.loopback import ChartServer
from support.playbook import Ansible, Spy, checking, failing, shell
from support.process import ROOT
from support.resources import annotated, config_map, deployment, job, merged, secret

SHOP = str(ROOT / "examples/shop")
EDIT_MEMORY = shell("kubectl set resources deployment app --requests memory=1Gi")
EDIT_MODE = shell("""kubectl patch configmap settings -p '{"data": {"mode": "edited"}}'""")
SETTINGS = """\
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data:
      mode: {{ .Values.mode | default "fast" | quote }}
"""
SECRET = """\
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: login}
    stringData:
      password: {{ .Values.password | quote }}
      token: {{ .Values.token | quote }}
"""


@pytest.fixture
def ansible(sandbox):
    sandbox.chart(SETTINGS)
    return Ansible(sandbox)


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def outcome(result):
    (release,) = result["drift"]["releases"]
    return result["changed"], release["action"]


def test_a_hand_edit_is_shown_and_corrected(ansible, app):
    task = ansible.helm(
        chart_ref=SHOP, atomic=True, wait=True, wait_timeout="10m", values={"replicas": 0}
    )
    play = ansible.play(checking(task), task, EDIT_MEMORY, checking(task), task, task)
    planned, installed, previewed, corrected, again = play.results

    nothing = {"current": {}, "declared": {}}
    assert planned["changed"]
    assert planned["status"] == {"values": nothing, "release_values": nothing}
    assert f"@@ Deployment {app.sandbox.namespace}/app (added) @@" in planned["diff"]["prepared"]

    assert outcome(installed) == (True, "installed")
    assert "STATUS: deployed" in installed["stdout"]
    assert "deprecated" not in installed["stderr"]
    assert "diff" not in installed

    assert previewed["changed"]
    assert (previewed["stdout"], previewed["stderr"]) == ("", "")
    before = {"current": {"replicas": 0}, "declared": installed["status"]}
    assert previewed["status"] == {"values": before, "release_values": before}
    assert re.search(r"memory \(changed by kubectl-set .*\)\n-  1Gi\n\+  512Mi\n", play.output)

    assert outcome(corrected) == (True, "upgraded")
    assert corrected["drift"]["drifted"]
    (container,) = app.get("Deployment/app")["spec"]["template"]["spec"]["containers"]
    assert container["resources"]["requests"]["memory"] == "512Mi"

    assert outcome(again) == (False, "none")
    assert (again["stdout"], again["stderr"]) == ("", "")
    assert app.history() == ["superseded", "deployed"]
    (row,) = app.sandbox.helm("list", "--output=json").json
    assert again["status"] == row | {"values": {"replicas": 0}, "release_values": {"replicas": 0}}
    assert "WARNING" not in play.output


def test_diff_shows_the_whole_preview_in_check_mode_and_in_a_real_run(ansible, app, sandbox):
    def labelled(*resources):
        label = {"metadata": {"labels": {"chart": "v{{ .Chart.Version }}"}}}
        return [merged(each, label) for each in resources]

    def settings(**data):
        return config_map(reverted="old", nonce="n{{ randAlphaNum 9 }}", **data)

    keep = annotated(config_map("data"), {"helm.sh/resource-policy": "keep"})
    first = labelled(settings(overwritten="old", agreed="old"), deployment(), config_map("quiet"))
    app.install(*first, job(), keep, config_map("old", gone="soon"))
    edits = dict.fromkeys(["reverted", "overwritten", "agreed"], "edited")
    app.edit("ConfigMap/settings", {"data": edits})
    app.declare(
        *labelled(settings(overwritten="new", agreed="edited"), config_map("quiet")),
        *labelled(deployment(image="web:{{ .Values.tag }}")),
        job(image="migrate:2"),
        secret(password="correct-horse"),
        annotated(config_map("setup"), {"helm.sh/hook": "pre-upgrade"}),
        files={"Chart.yaml": "{apiVersion: v2, name: app, version: 2.0.0}"},
    )
    options = {"values": {"tag": "next"}}
    play = ansible.play(
        checking(ansible.helm(**options)),
        *[ansible.helm(**options, drift_recreate=True) | {"diff": True}] * 2,
    )
    *shown, settled = play.results
    foreseen, done = (
        re.sub(r"\d{4}-\S+Z", "TIME", each["diff"]["prepared"]).replace(sandbox.namespace, "ns")
        for each in shown
    )

    author = "changed by kubectl-edit at or before TIME"
    parts = [
        "Chart: app-1.0.0 -> app-2.0.0\n",
        "Hooks to run (pre-upgrade): ConfigMap setup\n",
        "Pods to roll: Deployment ns/web\n",
        f" data.agreed ({author}; the new manifest agrees with it)\n   edited\n",
        f" data.overwritten ({author}; overwritten)\n-  edited\n+  new\n",
        f" data.reverted ({author}; reverted)\n-  edited\n+  old\n",
        "@@ Values @@\n tag (added)\n+  next\n",
        "@@ ConfigMap ns/data (removed, but kept in the cluster) @@\n   apiVersion: v1\n",
        "-  data:\n-    gone: soon\n",
        "+    password: (hidden)\n",
        "@@ ConfigMap ns/setup (hook, added) @@\n+  apiVersion: v1\n",
        " data.nonce (changed)\n   (random: each rendering gives another value)\n",
        "@@ 3 objects (changed alike): ConfigMap ns/quiet, ConfigMap ns/settings, Deployment",
    ]
    for diff in (foreseen, done):
        assert [part for part in parts if part not in diff] == [], diff
        assert (diff.count("metadata.labels.chart"), diff.count("ns/quiet")) == (1, 1)
    assert re.search(r"migrate \(changed\) @@\n the server would refuse this: .*immutab", foreseen)
    assert "refuse" not in done
    assert "diff" not in settled
    assert "correct-horse" not in play.output + json.dumps(play.results)


def test_helms_error_is_returned_unchanged(ansible, sandbox):
    sandbox.write("charts/app/templates/stop.yaml", '{{ fail (printf "{%s}" (repeat 999 "x")) }}')
    (result,) = ansible.play(failing(ansible.helm())).results
    line = f"Error: execution error at (app/templates/stop.yaml:1:3): {{{'x' * 999}}}\n"
    assert result["stderr"] == line
    assert result["msg"].endswith(f"stderr: {line}")


def test_a_release_of_plain_helm_is_taken_over_by_one_run_of_the_binary(ansible, sandbox):
    sandbox.helm("install", "app", "charts/app", "--set=mode=slow")
    spy = Spy(sandbox)
    (result,) = ansible.play(ansible.helm(values={"mode": "slow"}, wait=True)).results
    assert outcome(result) == (False, "none")
    assert [call[:2] for call in spy.calls] == [
        ["helm-drift", "--version"],
        ["helm-drift", "upgrade"],
        ["helm", "upgrade"],
    ]
    assert spy.helm_changes == []


def test_failed_task_prints_no_values(ansible, app, sandbox):
    sandbox.write("values.yaml", "password: correct-horse")
    app.helm_upgrade("--values", "values.yaml")
    gate = ansible.helm(on_drift="report", values_files=["values.yaml"])
    play = ansible.play(EDIT_MODE, failing(gate))
    assert play.results[0]["status"]["revision"] == "1"
    assert "correct-horse" not in play.output + str(play.results)


def test_unreachable_cluster_is_reported_in_helms_words(ansible):
    tasks = [module(context="absent") for module in (ansible.helm, ansible.drift)]
    for result in ansible.play(*map(failing, tasks)).results:
        assert "Kubernetes cluster unreachable" in result["msg"]
        assert "Kubernetes cluster unreachable" in result["stderr"]


def test_on_drift_can_refuse_or_repair_without_a_revision(ansible, app):
    app.helm_upgrade()
    gate = ansible.helm(on_drift="report")
    ignoring = ansible.helm(on_drift="report", drift_ignore=["ConfigMap/settings:data.mode"])
    previewed, refused, ignored, repaired = ansible.play(
        EDIT_MODE, checking(gate), failing(gate), ignoring, ansible.helm(on_drift="repair")
    ).results
    assert "would fail" in str(previewed["warnings"])
    assert not refused["changed"]
    assert refused["drift"]["drifted"]
    assert outcome(ignored) == (False, "none")
    assert outcome(repaired) == (True, "repaired")
    assert app.get("ConfigMap/settings")["data"] == {"mode": "fast"}
    assert app.history() == ["deployed"]


def test_excused_values_are_carried_and_held_ones_still_fail_the_task(ansible, app, sandbox):
    sandbox.chart(SETTINGS + '      size: {{ .Values.size | default "small" }}\n')
    app.helm_upgrade()
    app.edit("ConfigMap/settings", {"data": {"mode": "edited"}})
    ignored, held = ansible.play(
        ansible.helm(
            drift_keep_excused=True,
            drift_ignore=["ConfigMap/settings:data.mode"],
            values={"size": "big"},
        ),
        shell("kubectl annotate configmap settings helm-drift/hold=hotfix"),
        failing(ansible.helm(drift_keep_excused=True, values={"size": "huge"})),
    ).results
    assert outcome(ignored) == outcome(held) == (True, "upgraded")
    assert (held["drift"]["failed"], held["drift"]["in_sync"]) == (False, False)
    assert app.get("ConfigMap/settings")["data"] == {"mode": "edited", "size": "huge"}


def test_an_upgrade_can_overwrite_what_is_excused_restart_and_apply_crds(ansible, app, sandbox):
    sandbox.chart(SETTINGS + '      size: {{ .Values.size | default "small" }}\n')
    app.helm_upgrade()
    app.edit("ConfigMap/settings", {"data": {"mode": "edited"}})
    options = {f"drift_{name}": True for name in ("overwrite_excused", "restart", "crds")}
    ignore = ["ConfigMap/settings:data.mode"]
    task = ansible.helm(drift_ignore=ignore, values={"size": "big"}, drift_history=False, **options)
    (result,) = ansible.play(task).results
    assert {"--restart", "--crds", "--no-history"} <= set(result["command"].split())
    assert app.get("ConfigMap/settings")["data"] == {"mode": "fast", "size": "big"}


def test_values_keep_their_types_and_their_order(ansible, app, sandbox):
    sandbox.chart(SETTINGS + "      all: {{ toJson .Values | b64enc }}\n")
    sandbox.write("home/a,b.yaml", "{first: file, second: file, third: file, map: {a: 1}}")
    tricky = {
        "strings": ["yes", "0644", "1e3", "~", "2026-01-02", "$HOME $(id) `id` 'ü' \"😀\""],
        "unprintable": "\x00\x1b\x7f\x85\u2028\ufeff\n---\n",
        "others": [True, None, 1.5, -3, {}, []],
    }
    task = ansible.helm(
        values_files=["~/a,b.yaml"],
        values={"second": "dict", "third": "dict", "map": {"b": 2}, **tricky},
        set_values=[{"value": 'third="set value"'}, {"value": "pin=007", "value_type": "string"}],
    )
    first, second = ansible.play(task, task).results
    merged = {"first": "file", "second": "dict", "third": "set value", "map": {"a": 1, "b": 2}}
    assert first["status"]["values"] == {**merged, **tricky, "pin": "007"}
    assert not second["changed"]


def test_old_values_are_dropped_unless_they_are_reused(ansible, app):
    app.helm_upgrade("--set=mode=slow")
    reused, reset = ansible.play(
        ansible.helm(reuse_values=True, reset_values=False, values={"more": 1}),
        ansible.helm(reuse_values=True),
    ).results
    assert reused["status"]["values"] == {"mode": "slow", "more": 1}
    assert reset["status"]["values"] == {}
    assert "unless reset_values is false" in str(reset["warnings"])


def test_secrets_are_in_no_argument_diff_or_report_and_no_file_is_left(ansible, sandbox):
    sandbox.chart(SETTINGS + SECRET + "      random: {{ randAlphaNum 8 }}\n")
    spy = Spy(sandbox)

    def task(word, mode):
        values = {"password": f"{word}-password", "mode": mode}
        return ansible.helm(values=values, set_values=[{"value": f"token={word}-token"}])

    play = ansible.play(
        task("hush-1", "fast"), task("hush-1", "fast"), checking(task("hush-2", "a\nb\x1b[2J"))
    )
    _, again, previewed = play.results
    assert not again["changed"]
    diff = previewed["diff"]["prepared"]
    assert " data.mode (changed)\n-  fast\n+  a\n+  b\\x1b[2J\n" in diff
    assert ".password (changed)\n   (the values are hidden)\n" in diff
    assert "hush" not in play.output + json.dumps([spy.calls, previewed["drift"]])
    assert list((sandbox.folder / "tmp").iterdir()) == []


def test_each_option_reaches_helm_in_its_own_spelling(ansible, app, sandbox, each_helm):
    spy = Spy(sandbox)
    switches = {
        "wait": "--wait",
        "wait_for_jobs": "--wait-for-jobs",
        "atomic": {3: "--atomic", 4: "--rollback-on-failure"}[each_helm],
        "cleanup_on_fail": "--cleanup-on-fail",
        "disable_hook": "--no-hooks",
        "create_namespace": "--create-namespace",
        "skip_crds": "--skip-crds",
        "plain_http": "--plain-http",
        "take_ownership": "--take-ownership",
        "skip_schema_validation": "--skip-schema-validation",
        "skip_tls_certs_check": "--insecure-skip-tls-verify",
        "reset_then_reuse_values": "--reset-then-reuse-values",
    }
    everything = ansible.helm(
        **dict.fromkeys(switches, True), force=True, reset_values=False, timeout="7m", history_max=0
    )
    server_side = ansible.helm(release_name="other", server_side=True, force_conflicts=True)
    server_side["helm_drift.core.helm"]["take_ownership"] = True
    _, forced, other = ansible.play(
        everything,
        ansible.helm(force=True, wait_for_jobs=True, wait_timeout="7m"),
        failing(server_side) if each_helm == 3 else server_side,
    ).results

    install, upgrade, *rest = map(set, spy.helm_changes)
    force = {3: {"--force"}, 4: {"--server-side=false", "--force-replace"}}[each_helm]
    assert install >= {*switches.values(), "--timeout=7m", "--history-max=0"}
    assert not install & {"--reset-values", *force}
    assert upgrade >= {"--reset-values", *force}
    assert not upgrade & {"--timeout=7m", *switches.values()}
    assert outcome(forced) == (True, "upgraded")
    if each_helm == 3:
        assert "server_side needs Helm 4" in other["msg"]
    else:
        assert rest[0] >= {"--server-side=true", "--force-conflicts"}


def test_binary_path_picks_the_helm_and_its_post_renderer_runs(ansible, app, sandbox):
    renderer = sandbox.write("renderer", "#!/bin/sh\nexec sed s/fast/rendered/\n")
    renderer.chmod(0o755)
    helm_3 = str(sandbox.tools / "helm3.d/helm")
    ansible.play(ansible.helm(binary_path=helm_3, post_renderer=str(renderer)))
    assert app.get("ConfigMap/settings")["data"] == {"mode": "rendered"}


def test_charts_come_from_repositories(ansible, sandbox):
    server = ChartServer(sandbox)
    url = f"http://{server.address}"
    server.publish(sandbox.chart(SETTINGS))
    sandbox.helm("repo", "add", "ours", url)
    server.publish(sandbox.chart(SETTINGS, version="2.0.0"))
    by_name, by_url, no_such_version = ansible.play(
        ansible.helm(chart_ref="ours/app", update_repo_cache=True),
        ansible.helm(chart_ref="app", chart_repo_url=url, dependency_update=True),
        failing(ansible.helm(chart_ref="app", chart_repo_url=url, chart_version="3.0.0")),
    ).results
    assert by_name["status"]["chart"] == "app-2.0.0"
    assert not by_url["changed"]
    assert "3.0.0" in no_such_version["msg"]


def test_dependencies_are_updated_but_in_check_mode_only_in_a_copy(ansible, sandbox):
    sandbox.chart(SETTINGS + "      random: {{ randAlphaNum 8 | quote }}\n", name="part")
    needs = [{"name": "part", "version": "1.0.0", "repository": "file://../../charts/part"}]
    metadata = {"apiVersion": "v2", "name": "app", "version": "1.0.0", "dependencies": needs}
    sandbox.chart("", files={"Chart.yaml": json.dumps(metadata)})
    task = ansible.helm(dep_up=True)
    planned, installed, again, without_any = ansible.play(
        checking(task),
        shell("test ! -e charts/app/charts -a ! -e charts/app/Chart.lock"),
        task,
        task,
        checking(ansible.helm(dep_up=True, chart_ref="charts/part")),
    ).results
    assert "settings (added)" in planned["diff"]["prepared"]
    assert installed["changed"]
    assert not again["changed"]
    assert "has no dependencies" in str(without_any["warnings"])


def test_uninstall_with_and_without_history(ansible, app, sandbox, each_helm):
    app.helm_upgrade("--set=mode=slow")
    sandbox.install("", release="app-two")
    spy = Spy(sandbox)
    absent = ansible.helm(state="absent")
    keeping = ansible.helm(
        state="absent", purge=False, wait=True, wait_timeout="7m", disable_hook=True
    )
    previewed, kept, again, replaced, purged, gone = ansible.play(
        checking(absent), keeping, absent, ansible.helm(replace=True), absent, absent
    ).results

    assert previewed["changed"]
    assert previewed["status"]["values"]["current"] == {"mode": "slow"}
    assert previewed["diff"]["prepared"] == f"-{sandbox.namespace}/app: app-1.0.0, revision 1\n"
    assert (kept["changed"], kept["status"]["status"]) == (True, "uninstalled")
    assert "uninstalled" in kept["stdout"]
    assert set(spy.helm_changes[0]) >= {"--keep-history", "--wait", "--timeout=7m", "--no-hooks"}
    assert (again["changed"], again["status"]) == (False, kept["status"])
    assert (replaced["status"]["revision"], replaced["status"]["values"]) == ("2", {})
    assert (purged["changed"], purged["status"]) == (True, None)
    assert (gone["changed"], gone["status"], gone["stdout"]) == (False, None, "")
    assert app.history() == []
    assert App(sandbox, "app-two").history() == ["deployed"]


def test_a_failure_of_helm_is_reported_in_its_words_and_the_next_run_recovers(ansible, sandbox):
    sandbox.chart(SETTINGS + '      {{ .Values.key | default "fine" }}: x\n')
    failed, recovered = ansible.play(
        failing(ansible.helm(values={"key": "not a key"})), ansible.helm()
    ).results
    assert failed["msg"].startswith("Failure when executing Helm command. Exited 1.")
    assert "a valid config key" in failed["msg"]
    assert "a valid config key" in failed["stderr"]
    assert " upgrade app charts/app " in failed["command"]
    assert "stdout" in failed
    assert (recovered["changed"], recovered["status"]["status"]) == (True, "deployed")


def test_bad_options_are_refused_before_anything_is_written(ansible, app):
    cases = {
        "cleanup_on_fail cannot be used with replace": {"replace": True, "cleanup_on_fail": True},
        "force_conflicts cannot be used": {"force_conflicts": True, "server_side": "false"},
        "release_name must not be empty or begin with a dash": {"release_name": "--help"},
        "release_namespace must not be empty": {"release_namespace": "", "state": "absent"},
        "Item 1 of set_values": {"set_values": [{"value": "no-equals-sign"}]},
        "drift_rules takes a path": {"drift_rules": [7]},
        "Install Helm 3.13 or later": {"binary_path": "./no-helm"},
    }
    results = ansible.play(*(failing(ansible.helm(**each)) for each in cases.values())).results
    for message, result in zip(cases, results, strict=True):
        assert message in result["msg"]
    assert app.history() == []
