"""`fix` reverts the drift, hands the fields back to Helm, and touches nothing else."""

import json
import stat
from base64 import b64encode
from pathlib import Path

import pytest
import yaml

from support.app import RBAC, App, Report, files_in, is_dry_run, is_write, writes
from support.hooks import Before
from support.resources import (
    HOLD,
    annotations,
    autoscaler,
    config_map,
    deployment,
    job,
    merged,
    resource,
    secret,
    service,
    to_yaml,
    widget,
    widget_definition,
)

SETTINGS, WEB, LOGIN = "ConfigMap/settings", "Deployment/web", "Secret/login"
CONTAINER = "/spec/template/spec/containers/0"
DEBUG = {"data": {"mode": "debug"}}
SET_IMAGE = [{"op": "replace", "path": f"{CONTAINER}/image", "value": "web:hotfix"}]


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def encoded(text):
    return b64encode(text.encode()).decode()


def container(app):
    return app.get(WEB)["spec"]["template"]["spec"]["containers"][0]


def managers(live):
    return [(entry["manager"], entry["operation"]) for entry in live["metadata"]["managedFields"]]


def test_edits_are_reverted_and_helm_can_change_those_fields_next(sandbox, app, each_helm):
    version = "{{ .Values.version }}"
    app.install(
        config_map(edited=version, removed=version),
        deployment(image=f"web:{version}"),
        secret(password=version),
        service(),
        version="one",
    )
    before = app.snapshot(SETTINGS, LOGIN, "Service/web")
    spec, uid = app.get(WEB)["spec"], app.uid(WEB)
    app.edit(SETTINGS, {"data": {"edited": "x", "removed": None, "added": "x"}})
    app.edit(LOGIN, {"data": {"password": encoded("guess")}})
    sandbox.shell("""
        kubectl set image deployment/web main=web:hotfix
        kubectl set env deployment/web LOG- TRACE=1
        kubectl scale deployment/web --replicas 0
    """)

    # It needs neither the chart nor any other program.
    hidden = app.chart.rename(sandbox.folder / "hidden")
    report = app.fix(env={"PATH": ""})
    hidden.rename(app.chart)

    assert report.actions == dict.fromkeys([SETTINGS, LOGIN, WEB], "patched")
    flags = {key: report.json[key] for key in ("changed", "drifted", "in_sync", "failed")}
    assert flags == {"changed": True, "drifted": True, "in_sync": True, "failed": False}
    assert app.snapshot(*before) == before
    assert (app.get(WEB)["spec"], app.uid(WEB)) == (spec, uid)
    assert app.history() == ["deployed"]
    # Only the Secret lost something that may exist nowhere else.
    assert files_in(app.default_backups) == [Path(report[LOGIN]["backup"])]
    app.check()

    proxy = sandbox.proxy()
    assert app.fix(via=proxy).json["changed"] is False
    assert writes(proxy) == []

    app.helm_upgrade("--set", "version=two")
    assert app.get(SETTINGS)["data"] == {"edited": "two", "removed": "two"}
    assert app.get(LOGIN)["data"] == {"password": encoded("two")}
    assert container(app)["image"] == "web:two"


def test_helm_can_remove_a_repaired_field_from_the_chart(app, each_helm):
    app.install(config_map(mode="safe", retired="yes"))
    app.edit(SETTINGS, {"data": {"retired": "no"}})
    app.fix()
    assert managers(app.get(SETTINGS)) == [("helm", {3: "Update", 4: "Apply"}[each_helm])]
    app.install(config_map(mode="safe"))
    assert app.get(SETTINGS)["data"] == {"mode": "safe"}


def test_fields_go_back_to_the_manager_that_installed_them(app, each_helm):
    app.install(config_map(), config_map("gone"))
    as_flux = {
        "op": "replace",
        "path": "/metadata/managedFields/0/manager",
        "value": "helm-controller",
    }
    app.edit(SETTINGS, [as_flux])
    installed = managers(app.get(SETTINGS))
    assert installed[0][0] == "helm-controller"
    app.edit(SETTINGS, DEBUG)
    app.delete("ConfigMap/gone")
    app.fix()
    assert managers(app.get(SETTINGS)) == installed
    assert [name for name, _ in managers(app.get("ConfigMap/gone"))] == ["helm-controller"]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda app: app.replace(SETTINGS, DEBUG), id="replaced"),
        pytest.param(
            lambda app: app.edit(SETTINGS, DEBUG | {"metadata": {"managedFields": [{}]}}),
            id="owners-wiped",
        ),
    ],
)
def test_server_side_upgrade_works_after_helm_lost_the_whole_object(app, damage):
    app.install(config_map(mode="{{ .Values.v }}", other="{{ .Values.v }}"), v="one")
    damage(app)
    app.fix()
    app.helm_upgrade("--set", "v=two")
    assert app.get(SETTINGS)["data"] == {"mode": "two", "other": "two"}


def test_custom_resource_is_repaired_and_stays_upgradable(app, each_helm):
    app.define_widgets()
    parts = [{"id": "a", "size": "{{ .Values.size }}"}, {"id": "b", "size": "small"}]
    app.install(widget(app.group, colour="red", parts=parts), size="small")
    spec = app.get("Widget/gear")["spec"]
    app.edit("Widget/gear", {"spec": {"colour": None, "parts": [{"id": "a", "size": "huge"}]}})
    assert app.fix().actions == {"Widget/gear": "patched"}
    assert app.get("Widget/gear")["spec"] == spec
    app.helm_upgrade("--set", "size=large")
    assert app.get("Widget/gear")["spec"]["parts"][0] == {"id": "a", "size": "large"}


def test_excused_and_ignored_fields_stay(app):
    app.install(deployment(), autoscaler(), config_map(mode="safe", tuned="no"))
    restart = annotations({"kubectl.kubernetes.io/restartedAt": "2026-01-01T00:00:00Z"})
    app.edit(WEB, {"spec": {"replicas": 2}}, by="kube-controller-manager")
    app.edit(WEB, {"spec": {"template": restart}}, by="kubectl-rollout")
    injected = {"op": "add", "path": f"{CONTAINER}/env/0", "value": {"name": "AGENT", "value": "1"}}
    app.edit(WEB, [injected], by="tracing-operator")
    spec = app.get(WEB)["spec"]
    app.edit(WEB, SET_IMAGE)
    app.edit(SETTINGS, {"data": {"mode": "debug", "tuned": "yes"}})

    ignore = ["--ignore", f"{SETTINGS}:data.tuned"]
    app.fix(*ignore)
    assert app.get(WEB)["spec"] == spec
    assert app.get(SETTINGS)["data"] == {"mode": "safe", "tuned": "yes"}
    # Had the repair taken the operator's variable for Helm, an upgrade would remove it.
    assert "tracing-operator" in dict(managers(app.get(WEB)))
    app.check(*ignore)


def test_excused_absence_is_not_undone(sandbox, app):
    app.install(job(ttlSecondsAfterFinished=60), config_map(), config_map("optional"))
    app.delete("Job/migrate")
    app.delete("ConfigMap/optional")
    app.edit(SETTINGS, DEBUG)
    proxy = sandbox.proxy()
    report = app.fix("--ignore", "ConfigMap/optional:missing", "--ignore", SETTINGS, via=proxy)
    assert report.json["changed"] is False
    assert writes(proxy) == []


def test_allocations_stay_and_a_freed_node_port_is_allocated_anew(app):
    ports = [{"name": "http", "port": 80}, {"name": "admin", "port": 81}]
    app.install(service(type="NodePort", ports=ports))
    before = app.get("Service/web")["spec"]
    http, admin = before["ports"]
    app.edit("Service/web", [{"op": "remove", "path": "/spec/ports/1"}])
    app.create(service("neighbour", type="NodePort", ports=[admin]))
    app.fix()
    after = app.get("Service/web")["spec"]
    assert (after["clusterIP"], after["ports"][0]) == (before["clusterIP"], http)
    assert after["ports"][1]["port"] == 81
    assert after["ports"][1]["nodePort"] != admin["nodePort"]


def test_content_is_one_guarded_write_of_the_patch_that_check_confirmed(sandbox, app):
    app.install(config_map(a="1", b="2", untouched="3"))
    app.edit(SETTINGS, {"data": {"a": "x", "b": None, "c": "x"}})
    drifted = app.get(SETTINGS)
    checking, fixing = sandbox.proxy(), sandbox.proxy()
    app.check(code=2, via=checking)
    app.fix(via=fixing)

    (confirmed,) = filter(is_dry_run, checking.requests)
    patch = json.loads(writes(fixing)[0].body)
    assert patch == json.loads(confirmed.body)
    assert patch[0]["value"] == drifted["metadata"]["resourceVersion"]
    assert sorted(step["path"] for step in patch[1:]) == ["/data/a", "/data/b", "/data/c"]
    for version in app.versions_since(drifted):
        assert version["data"] == {"a": "1", "b": "2", "untouched": "3"}


def test_list_that_shifts_during_the_repair_is_judged_again(sandbox, app):
    app.install(deployment())
    app.edit(WEB, [{"op": "replace", "path": f"{CONTAINER}/env/0/value", "value": "debug"}])
    agent = {"name": "AGENT", "value": "1"}
    insert = [{"op": "add", "path": f"{CONTAINER}/env/0", "value": agent}]
    race = Before(is_write, lambda: app.edit(WEB, insert, by="tracing-operator"))
    app.fix(via=sandbox.proxy(race))
    assert container(app)["env"] == [agent, {"name": "LOG", "value": "info"}]


@pytest.mark.parametrize(
    ("meanwhile", "code", "mode"),
    [
        pytest.param(lambda app: app.delete(SETTINGS), 0, "safe", id="deleted"),
        pytest.param(lambda app: app.edit(SETTINGS, {"data": None}), 0, "safe", id="emptied"),
        pytest.param(
            lambda app: app.edit(SETTINGS, annotations({HOLD: "outage"})), 2, "debug", id="held"
        ),
    ],
)
def test_object_that_changes_during_the_repair_is_judged_again(sandbox, app, meanwhile, code, mode):
    app.install(config_map())
    app.edit(SETTINGS, DEBUG)
    race = Before(is_write, lambda: meanwhile(app))
    app.fix(code=code, via=sandbox.proxy(race))
    assert race.has_run
    assert app.get(SETTINGS)["data"] == {"mode": mode}


def test_held_object_that_appears_during_the_repair_is_not_overwritten(sandbox, app):
    app.install(config_map())
    app.delete(SETTINGS)
    hotfix = merged(config_map(mode="debug"), annotations({HOLD: "outage"}))
    report = app.fix(code=2, via=sandbox.proxy(Before(is_write, lambda: app.create(hotfix))))
    assert report.actions == {SETTINGS: "blocked"}
    assert app.get(SETTINGS)["data"] == {"mode": "debug"}


def test_object_that_never_holds_still_is_given_up(sandbox, app):
    app.install(config_map())
    app.edit(SETTINGS, DEBUG)

    def touch(request):
        if is_write(request):
            app.edit(SETTINGS, annotations({"beat": str(len(proxy.requests))}), by="busy-operator")

    proxy = sandbox.proxy(touch)
    assert app.fix(code=1, via=proxy).actions == {SETTINGS: "failed"}
    assert app.get(SETTINGS)["data"] == {"mode": "debug"}


def test_missing_objects_are_created_in_order_and_belong_to_the_release(sandbox, app, each_helm):
    order = ["ServiceAccount/web", LOGIN, SETTINGS, "Service/web", WEB]
    app.install(
        deployment(image="web:{{ .Values.tag }}"),
        service(),
        config_map(),
        secret(password="x"),
        resource("v1", "ServiceAccount", "web"),
        tag="1",
    )
    for name in order:
        app.delete(name)
    proxy = sandbox.proxy()
    assert app.fix(via=proxy).actions == dict.fromkeys(order, "created")

    collections = [app.path(name.partition("/")[0]) for name in order]
    touched = [next(filter(write.path.startswith, collections)) for write in writes(proxy)]
    assert list(dict.fromkeys(touched)) == collections
    for name in order:
        metadata = app.get(name)["metadata"]
        assert metadata["labels"]["app.kubernetes.io/managed-by"] == "Helm"
        assert metadata["annotations"]["meta.helm.sh/release-name"] == "app"
        assert metadata["annotations"]["meta.helm.sh/release-namespace"] == sandbox.namespace
    app.check()
    app.helm_upgrade("--set", "tag=2")
    assert container(app)["image"] == "web:2"


def test_definition_is_created_before_its_instance(app):
    definition = f"CustomResourceDefinition/widgets.{app.group}"
    app.delete_at_end(definition)
    app.install(widget_definition(app.group)).wait_for_widgets()
    app.install(widget(app.group, colour="red"), widget_definition(app.group))
    app.delete(definition)
    created = {definition: "created", "Widget/gear": "created"}
    assert app.fix("--dry-run", code=2).actions == created
    assert app.fix().actions == created
    assert app.get("Widget/gear")["spec"] == {"colour": "red"}


def test_refused_patch_blocks_that_object_alone(sandbox, app):
    app.install(config_map(), config_map("other"))
    app.edit(SETTINGS, DEBUG | {"immutable": True, "metadata": {"labels": {"by": "hand"}}})
    app.edit("ConfigMap/other", DEBUG)
    before = app.get(SETTINGS)
    report = app.fix(code=2)
    assert report.actions == {SETTINGS: "blocked", "ConfigMap/other": "patched"}
    assert "field is immutable when `immutable` is set" in report[SETTINGS]["reason"]
    assert (report.json["changed"], report.json["in_sync"]) == (True, False)
    assert app.get(SETTINGS) == before

    text = " ".join(sandbox.drift("fix", "app").expect(2).stdout.split())
    for words in ("field is immutable", "--recreate", "helm-drift/recreate"):
        assert words in text


def test_user_who_may_only_read_is_told_so(app):
    app.install(config_map(), config_map("gone"))
    app.edit(SETTINGS, DEBUG)
    app.delete("ConfigMap/gone")
    report = app.fix(code=1, user="reader")
    assert report.actions == {SETTINGS: "failed", "ConfigMap/gone": "failed"}
    assert 'User "reader" cannot patch' in report[SETTINGS]["reason"]
    assert report.json["changed"] is False


def test_terminating_object_is_blocked_and_keeps_its_finalizer(sandbox, app):
    app.install(config_map())
    app.edit(SETTINGS, DEBUG | {"metadata": {"finalizers": ["example.com/archive"]}})
    app.delete(SETTINGS, wait=False)
    proxy = sandbox.proxy()
    report = app.fix("--recreate", code=2, via=proxy)
    assert (report[SETTINGS]["state"], report[SETTINGS]["action"]) == ("terminating", "blocked")
    assert "example.com/archive" in report[SETTINGS]["reason"]
    assert writes(proxy) == []


def test_finalizer_that_a_person_added_is_not_stripped(sandbox, app):
    app.install(config_map())
    app.edit(SETTINGS, DEBUG | {"metadata": {"finalizers": ["example.com/archive"]}})
    sandbox.drift("fix", "app", "--added", "all")
    live = app.get(SETTINGS)
    assert live["data"] == {"mode": "safe"}
    assert live["metadata"]["finalizers"] == ["example.com/archive"]


def test_key_added_to_a_secret_goes_only_with_prune_secrets(app):
    app.install(secret(password="declared-value"))
    declared, edited, added = map(encoded, ["declared-value", "edited-value", "only-copy"])
    app.edit(LOGIN, {"data": {"password": edited, "api-key": added}})

    cautious = app.fix(code=2)
    assert cautious.actions == {LOGIN: "blocked"}
    assert "--prune-secrets" in cautious[LOGIN]["reason"]
    assert cautious.json["changed"] is True
    assert app.get(LOGIN)["data"] == {"password": declared, "api-key": added}
    assert app.fix(code=2).json["changed"] is False

    pruning = app.fix("--prune-secrets")
    assert pruning.actions == {LOGIN: "patched"}
    assert app.get(LOGIN)["data"] == {"password": declared}
    for value in ("declared-value", "edited-value", "only-copy", declared, edited, added):
        assert value not in cautious.output + pruning.output


def test_secret_that_is_declared_without_data_keeps_what_was_put_in(app):
    app.install(resource("v1", "Secret", "login"))
    app.edit(LOGIN, {"data": {"api-key": encoded("only-copy")}})
    assert app.fix(code=2).actions == {LOGIN: "blocked"}
    assert app.get(LOGIN)["data"] == {"api-key": encoded("only-copy")}


def test_backups_are_private_come_first_and_undo_the_repair(sandbox, app):
    role = "Role/team:read.all"
    app.install(
        config_map(),
        config_map("untouched"),
        secret(password="one"),
        deployment(),
        resource(f"{RBAC}/v1", "Role", "team:read.all"),
    )
    # Unquoted, kubectl would read these as a boolean and a number.
    app.edit(SETTINGS, {"data": {"mode": "on", "umask": "0644"}})
    app.edit(LOGIN, {"data": {"password": encoded("two")}})
    app.edit(WEB, SET_IMAGE)
    app.edit(role, {"metadata": {"labels": {"by": "hand"}}})
    folder = sandbox.folder / "new/backups"

    def insist_on_a_backup(request):
        if is_write(request):
            saved = [yaml.safe_load(file.read_text()) for file in files_in(folder)]
            assert request.path in [app.path(f"{o['kind']}/{o['metadata']['name']}") for o in saved]

    command = "umask 0; helm-drift fix app --backup-dir new/backups -o json"
    report = Report(sandbox.shell(command, via=sandbox.proxy(insist_on_a_backup)))
    backups = [sandbox.folder / report[name]["backup"] for name in (SETTINGS, LOGIN, WEB, role)]
    assert sorted(backups) == files_in(folder)
    assert {stat.S_IMODE(file.stat().st_mode) for file in backups} == {0o600}

    sandbox.kubectl("apply", *(f"--filename={file}" for file in backups))
    assert app.get(SETTINGS)["data"] == {"mode": "on", "umask": "0644"}
    assert app.get(LOGIN)["data"] == {"password": encoded("two")}
    assert container(app)["image"] == "web:hotfix"


def test_backup_never_replaces_an_earlier_one(sandbox, app):
    app.install(config_map())
    backups = {}
    for mode in ("first", "second", "third"):
        app.edit(SETTINGS, {"data": {"mode": mode}})
        backups[mode] = Path(app.fix("--backup-dir", sandbox.folder / "saved")[SETTINGS]["backup"])
    for mode, file in backups.items():
        assert yaml.safe_load(file.read_text())["data"] == {"mode": mode}


def test_conflict_leaves_one_backup_which_is_of_what_was_overwritten(sandbox, app):
    app.install(config_map())
    app.edit(SETTINGS, DEBUG)
    rival = Before(is_write, lambda: app.edit(SETTINGS, {"data": {"mode": "later"}}))
    report = app.fix("--backup-dir", sandbox.folder / "saved", via=sandbox.proxy(rival))
    (backup,) = files_in(sandbox.folder / "saved")
    assert report[SETTINGS]["backup"] == str(backup)
    assert yaml.safe_load(backup.read_text())["data"] == {"mode": "later"}


def test_dry_run_foretells_the_repair_and_changes_nothing(sandbox, app):
    app.install(config_map(), config_map("gone"), config_map("sealed"))
    assert app.fix("--dry-run").json["changed"] is False
    app.edit(SETTINGS, DEBUG)
    app.delete("ConfigMap/gone")
    app.edit("ConfigMap/sealed", DEBUG | {"immutable": True})
    expected = {SETTINGS: "patched", "ConfigMap/gone": "created", "ConfigMap/sealed": "blocked"}

    proxy = sandbox.proxy()
    for flag in ("--dry-run", "--dry-run=client", "--dry-run=server"):
        report = app.fix(flag, "--backup-dir", "saved", code=2, via=proxy)
        assert report.actions == expected
        assert (report.json["changed"], report.json["in_sync"]) == (True, False)
    assert writes(proxy) == []
    assert not (sandbox.folder / "saved").exists()

    assert app.fix("--dry-run=none", code=2).actions == expected
    assert app.get(SETTINGS)["data"] == {"mode": "safe"}


def test_hold_protects_a_hotfix_until_it_is_lifted(app):
    app.install(config_map(), config_map("other"))
    app.edit(SETTINGS, annotations({HOLD: "checkout outage"}))
    assert app.fix().json["drifted"] is False

    app.edit(SETTINGS, DEBUG)
    app.edit("ConfigMap/other", DEBUG)
    held = app.get(SETTINGS)
    assert app.check(code=2)[SETTINGS]["hold"] == "checkout outage"
    report = app.fix("--recreate", "--added", "all", code=2)
    assert report.actions == {SETTINGS: "blocked", "ConfigMap/other": "patched"}
    assert "checkout outage" in report[SETTINGS]["reason"]
    assert app.get(SETTINGS) == held

    app.edit(SETTINGS, annotations({HOLD: None}))
    assert app.fix().actions == {SETTINGS: "patched"}


def test_new_revision_stops_the_repair(sandbox, app):
    names = [f"ConfigMap/part-{number}" for number in range(3)]
    app.install(*(config_map(f"part-{n}", mode="{{ .Values.mode }}") for n in range(3)), mode="old")
    for name in names:
        app.edit(name, DEBUG)
    deploy = Before(is_write, lambda: app.helm_upgrade("--set", "mode=new", "--force-conflicts"))
    report = Report(sandbox.drift("fix", "app", "-o", "json", via=sandbox.proxy(deploy)))
    assert [app.get(name)["data"]["mode"] for name in names] == ["new"] * 3
    assert "patched" not in report.actions.values()


def test_new_revision_keeps_the_objects_that_it_dropped_from_coming_back(sandbox, app):
    app.install(secret(password="one"), service())
    app.edit(LOGIN, {"metadata": {"labels": {"by": "hand"}}})
    app.delete("Service/web")
    deploy = Before(is_write, lambda: app.install(secret(password="one")))
    sandbox.drift("fix", "app", via=sandbox.proxy(deploy))
    assert deploy.has_run
    assert app.get("Service/web") is None


def test_failed_release_is_left_alone(sandbox, app):
    app.install(config_map(mode="old"))
    app.declare(config_map(mode="new"), service(ports=[{"port": 99999}]))
    sandbox.run("helm", "upgrade", "app", app.chart).expect(1)
    app.edit(SETTINGS, DEBUG)
    proxy = sandbox.proxy()
    release = app.fix(code=1, via=proxy).release
    assert release["state"] == "unknown"
    assert "failed" in release["reason"]
    assert writes(proxy) == []


def test_only_the_releases_that_were_asked_for_are_repaired(sandbox):
    apps = [App(sandbox, name).declare(config_map(name)) for name in ("a", "b", "c")]
    for app in apps:
        app.helm_upgrade("--labels", f"team={app.name}")
        app.edit(f"ConfigMap/{app.name}", DEBUG)

    def repaired():
        return [a.name for a in apps if a.get(f"ConfigMap/{a.name}")["data"]["mode"] == "safe"]

    assert "--all-releases" in sandbox.drift("fix").expect(1).stderr
    # What a script passes when its variable is unset.
    sandbox.drift("fix", "").expect(1)
    sandbox.drift("fix", "-l", "").expect(1)
    assert repaired() == []
    sandbox.drift("fix", "a").expect(0)
    assert repaired() == ["a"]
    sandbox.drift("fix", "-l", "team=b").expect(0)
    assert repaired() == ["a", "b"]
    sandbox.drift("fix", "--all-releases").expect(0)
    assert repaired() == ["a", "b", "c"]


@pytest.mark.parametrize("side", ["--server-side=false", "--server-side=true"])
def test_plain_manifest_is_repaired_and_can_be_applied_again(sandbox, app, side):
    file = sandbox.write("app.yaml", to_yaml(config_map(), config_map("gone")))
    sandbox.kubectl("apply", side, "-f", file)
    app.edit(SETTINGS, {"data": {"mode": "debug", "added": "x"}})
    app.delete("ConfigMap/gone")
    report = app.report("fix", "--manifest", file, code=0)
    assert report.actions == {SETTINGS: "patched", "ConfigMap/gone": "created"}
    assert "helm" not in json.dumps(app.snapshot(SETTINGS, "ConfigMap/gone")).lower()
    app.report("check", "--manifest", file, code=0)

    sandbox.write("app.yaml", to_yaml(config_map(mode="new"), config_map("gone", mode="new")))
    sandbox.kubectl("apply", side, "-f", file)
    assert [app.get(name)["data"] for name in report.actions] == [{"mode": "new"}] * 2


def test_namespace_is_created_before_what_lives_in_it(sandbox, app):
    name = f"{sandbox.namespace}-new"
    inside = merged(config_map(), {"metadata": {"namespace": name}})
    manifest = to_yaml(inside, resource("v1", "Namespace", name))
    created = {f"Namespace/{name}": "created", SETTINGS: "created"}
    command = ["fix", "--manifest", "-"]
    assert app.report(*command, "--dry-run", code=2, stdin=manifest).actions == created
    assert app.report(*command, code=0, stdin=manifest).actions == created
    assert sandbox.live("configmap", "settings", namespace=name)["data"] == {"mode": "safe"}


def test_defaults_of_an_object_that_cannot_be_patched_are_not_drift(sandbox, app):
    app.install(job())
    app.delete("Job/migrate")
    app.create(job(image="migrate:by-hand"))
    paths = [change["path"] for change in app.check(code=2)["Job/migrate"]["changes"]]
    assert [path for path in paths if path.startswith("spec")] == [
        "spec.template.spec.containers[name=main].image"
    ]


@pytest.mark.parametrize(
    ("kind", "words"), [("Configmap", "write ConfigMap"), ("ConfigMapp", "no kind ConfigMapp")]
)
def test_mistyped_built_in_kind_is_an_error_and_not_a_missing_object(app, kind, words):
    manifest = json.dumps(config_map() | {"kind": kind})
    for command in ("check", "fix"):
        assert words in app.report(command, "--manifest", "-", code=1, stdin=manifest).json["msg"]


def test_removal_is_found_although_helm_still_owns_a_zero_inside_it(sandbox, each_helm):
    declared = deployment()
    declared["spec"]["template"]["spec"]["containers"][0] |= {
        "env": [{"name": "EMPTY", "value": ""}],
        "livenessProbe": {"httpGet": {"port": 80, "httpHeaders": None}, "initialDelaySeconds": 0},
    }
    app = App(sandbox).install(declared)
    installed = app.get("Deployment/web")["spec"]
    for field in ("env", "livenessProbe"):
        place = f"/spec/template/spec/containers/0/{field}"
        app.edit("Deployment/web", [{"op": "remove", "path": place}])
        app.check("--read-only", code=2)
        app.fix()
        assert app.get("Deployment/web")["spec"] == installed
        app.check("--read-only")
