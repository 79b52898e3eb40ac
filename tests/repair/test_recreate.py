"""An object is deleted only on opt-in, when nothing else helps, and when nothing can be lost."""

import json
import stat
from base64 import b64encode
from pathlib import Path

import pytest
import yaml

from support.app import App, Report, files_in, is_deletion, is_dry_run, is_write, writes
from support.cluster import Response
from support.hooks import Before, failing
from support.loopback import deny_by_policy, deny_by_webhook
from support.proxy import refusal
from support.resources import (
    HOLD,
    RECREATE,
    annotated,
    annotations,
    claim,
    config_map,
    deployment,
    job,
    merged,
    resource,
    secret,
    service,
    widget,
    widget_definition,
    workload,
)
from support.sandbox import eventually

SETTINGS = "ConfigMap/settings"
DEBUG = {"data": {"mode": "debug"}}
SEAL = DEBUG | {"immutable": True}
KEEP = {"helm.sh/resource-policy": "keep"}
IMMUTABLE = {
    "code": 422,
    "reason": "Invalid",
    "message": "spec: Invalid value: field is immutable",
    "details": {
        "causes": [
            {"reason": "FieldValueInvalid", "field": "spec", "message": "field is immutable"}
        ]
    },
}


@pytest.fixture
def app(sandbox):
    return App(sandbox)


@pytest.fixture
def sealed(app):
    """A release whose ConfigMap has opted in, and can be repaired in no other way."""
    app.install(annotated(config_map(), RECREATE))
    app.edit(SETTINGS, SEAL)
    return app


def rules(app, *selectors):
    return ["--rules", app.sandbox.write("rules.yaml", yaml.safe_dump({"recreate": selectors}))]


def assert_spared(app, names, *flags):
    """Runs `fix`, which must leave these objects blocked and as they were."""
    before = app.snapshot(*names)
    report = app.fix(*flags, code=2)
    assert report.actions == dict.fromkeys(names, "blocked")
    assert app.snapshot(*names) == before
    return report


@pytest.mark.parametrize("opt_in", ["annotation", "rule", "flag"])
def test_deletion_follows_the_refusal_the_validation_and_the_backup(sandbox, app, opt_in):
    app.install(annotated(config_map(), RECREATE if opt_in == "annotation" else {}))
    app.edit(SETTINGS, SEAL)
    old = app.get(SETTINGS)
    flags = {"annotation": [], "rule": rules(app, {"kind": "configmap"}), "flag": ["--recreate"]}
    at_deletion = {}

    def look():
        at_deletion["files"] = {file: file.read_text() for file in files_in(app.default_backups)}
        at_deletion["requests"] = [r for r in proxy.requests if r.method != "GET"]

    proxy = sandbox.proxy(Before(is_deletion, look))
    report = app.fix(*flags[opt_in], via=proxy)

    assert report.actions == {SETTINGS: "recreated"}
    assert app.uid(SETTINGS) != old["metadata"]["uid"]
    assert app.get(SETTINGS)["data"] == {"mode": "safe"}
    backup = Path(report[SETTINGS]["backup"])
    assert yaml.safe_load(at_deletion["files"][backup])["data"] == old["data"]
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    assert at_deletion["requests"][0].method == "PATCH"
    assert any(r.method == "POST" and is_dry_run(r) for r in at_deletion["requests"])
    app.check()


def test_text_report_names_the_backup_and_kubectl_restores_it(sandbox, sealed):
    state = sandbox.folder / "state"
    text = sandbox.drift("fix", "app", env={"XDG_STATE_HOME": str(state)}).expect(0).stdout
    (backup,) = files_in(state / "helm-drift/backups")
    assert str(backup) in text
    sealed.delete(SETTINGS)
    sandbox.kubectl("apply", "-f", backup)
    assert sealed.get(SETTINGS)["data"] == {"mode": "debug"}


def test_workloads_are_recreated_and_helm_can_upgrade_them(sandbox, app, each_helm):
    web = deployment(image="web:{{ .Values.tag }}")
    app.install(web, job(), tag="1")
    labels = {"app": "other"}
    selector = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}
    app.replace("Deployment/web", {"spec": selector})
    app.delete("Job/migrate")
    app.create(job(image="migrate:by-hand"))

    report = app.fix("--recreate")
    assert report.actions == {"Deployment/web": "recreated", "Job/migrate": "recreated"}
    app.check()
    app.helm_upgrade("--set", "tag=2")
    assert (
        app.get("Deployment/web")["spec"]["template"]["spec"]["containers"][0]["image"] == "web:2"
    )

    # A Job's generated selector would make the server refuse a plain copy.
    app.delete("Job/migrate")
    sandbox.kubectl("apply", "-f", report["Job/migrate"]["backup"])


def test_service_is_recreated_with_the_node_port_that_it_declares(app):
    port = app.create(service("probe", type="NodePort"))["spec"]["ports"][0]
    app.delete("Service/probe")
    address = app.create(service("probe"))["spec"]["clusterIP"]
    app.delete("Service/probe")
    app.install(service(type="NodePort", ports=[port], clusterIP=address))
    app.replace("Service/web", {"spec": {"clusterIP": None, "clusterIPs": None}})
    assert app.fix("--recreate").actions == {"Service/web": "recreated"}
    spec = app.get("Service/web")["spec"]
    assert (spec["clusterIP"], spec["ports"]) == (address, [port])


def test_stateful_set_is_deleted_without_its_pods(app):
    app.install(workload("StatefulSet", "db", "db:1", serviceName="db"))
    app.replace("StatefulSet/db", {"spec": {"serviceName": "other"}})

    def pod_of_the_set():
        pod = app.get("Pod/db-0")
        owners = (
            [owner["uid"] for owner in pod["metadata"].get("ownerReferences", [])] if pod else []
        )
        return pod if owners == [app.uid("StatefulSet/db")] else None

    pod = eventually(pod_of_the_set, "the pod")
    assert app.fix("--recreate").actions == {"StatefulSet/db": "recreated"}
    assert eventually(pod_of_the_set, "its adoption")["metadata"]["uid"] == pod["metadata"]["uid"]


def test_opt_in_does_not_delete_what_a_patch_can_repair(app):
    app.install(annotated(config_map(), RECREATE))
    uid = app.uid(SETTINGS)
    app.edit(SETTINGS, DEBUG)
    assert app.fix("--recreate").actions == {SETTINGS: "patched"}
    assert app.uid(SETTINGS) == uid


def test_nothing_but_the_declared_annotation_or_a_matching_rule_opts_in(app):
    app.install(config_map(), annotated(config_map("declined"), {"helm-drift/recreate": "false"}))
    app.edit(SETTINGS, SEAL | annotations(RECREATE))
    app.edit("ConfigMap/declined", SEAL)
    others = rules(app, {"kind": "Job"}, {"kind": "ConfigMap", "release": "other"})
    assert_spared(app, [SETTINGS, "ConfigMap/declined"], *others)


def test_dry_run_foretells_the_recreation(sandbox, sealed):
    proxy = sandbox.proxy()
    assert sealed.fix("--dry-run", code=2, via=proxy).actions == {SETTINGS: "recreated"}
    assert writes(proxy) == []
    assert files_in(sealed.default_backups) == []


def test_held_object_is_not_deleted(sealed):
    sealed.edit(SETTINGS, annotations({HOLD: "outage"}))
    assert_spared(sealed, [SETTINGS], "--recreate")


@pytest.mark.parametrize("lacking", ["patch", "create", "delete"])
def test_lack_of_any_right_deletes_nothing(sealed, lacking):
    user = sealed.grant(sorted({"get", "list", "patch", "create", "delete"} - {lacking}))
    before = sealed.snapshot(SETTINGS)
    report = sealed.fix(*user, code=1)
    assert (report.actions, sealed.snapshot(SETTINGS)) == ({SETTINGS: "failed"}, before)
    assert f"cannot {lacking}" in report[SETTINGS]["reason"]


@pytest.mark.parametrize(
    "status", [{"code": 403, "message": "change freeze"}, IMMUTABLE], ids=["forbidden", "invalid"]
)
def test_patch_that_a_webhook_refuses_deletes_nothing(app, status):
    app.install(annotated(config_map(), RECREATE))
    app.edit(SETTINGS, DEBUG)
    deny_by_webhook(app, "UPDATE", status)
    assert status["message"] in assert_spared(app, [SETTINGS])[SETTINGS]["reason"]


def test_patch_that_an_admission_policy_refuses_deletes_nothing(sandbox, app):
    if sandbox.cluster.version < (1, 30):
        pytest.skip("ValidatingAdmissionPolicy came with Kubernetes 1.30")
    app.install(annotated(config_map(), RECREATE))
    app.edit(SETTINGS, DEBUG)
    deny_by_policy(app, "UPDATE", "data is immutable")
    assert "data is immutable" in assert_spared(app, [SETTINGS])[SETTINGS]["reason"]


@pytest.mark.parametrize("operation", ["CREATE", "DELETE"])
def test_webhook_that_refuses_a_later_step_leaves_the_object(sealed, operation):
    deny_by_webhook(sealed, operation, {"code": 403, "message": "change freeze"})
    assert "change freeze" in assert_spared(sealed, [SETTINGS])[SETTINGS]["reason"]


def limit(app, **hard):
    """Sets a quota, and fills in its status as its controller would."""
    app.create(resource("v1", "ResourceQuota", "limit", spec={"hard": hard}))
    app.edit("ResourceQuota/limit/status", {"status": {"hard": hard, "used": hard}})


def test_patch_that_a_quota_refuses_deletes_nothing(app):
    app.install(annotated(service(type="NodePort"), RECREATE))
    app.edit("Service/web", {"spec": {"type": "ClusterIP"}})
    limit(app, **{"services.nodeports": "0"})
    assert "exceeded quota" in assert_spared(app, ["Service/web"])["Service/web"]["reason"]


def test_replacement_that_a_quota_would_refuse_deletes_nothing(sealed):
    limit(sealed, configmaps="0")
    assert "exceeded quota" in assert_spared(sealed, [SETTINGS])[SETTINGS]["reason"]


def test_invalid_replacement_deletes_nothing(sandbox, app):
    app.create(service())
    before = app.snapshot("Service/web")
    manifest = json.dumps(service(ports=[{"name": "http", "port": 99999}]))
    report = app.report("fix", "--manifest", "-", "--recreate", code=2, stdin=manifest)
    assert "65535" in report["Service/web"]["reason"]
    assert app.snapshot("Service/web") == before


def test_replacement_whose_address_is_taken_deletes_nothing(app):
    address = app.create(service("probe"))["spec"]["clusterIP"]
    app.delete("Service/probe")
    app.install(service(clusterIP=address))
    app.replace("Service/web", {"spec": {"clusterIP": None, "clusterIPs": None}})
    app.create(service("neighbour", clusterIP=address))
    assert_spared(app, ["Service/web"], "--recreate")


def test_blanket_opt_in_spares_what_may_hold_data_or_an_address(sandbox, app):
    app.define_widgets()
    volume = f"PersistentVolume/{sandbox.namespace}"
    disk = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "storageClassName": "unclaimed",
        "hostPath": {"path": "/declared"},
    }
    balancer = service(type="LoadBalancer", loadBalancerClass="example.com/declared")
    app.install(
        claim(),
        resource("v1", "PersistentVolume", sandbox.namespace, spec=disk),
        widget(app.group, disk="declared"),
        balancer,
        annotated(config_map("kept"), KEEP),
        config_map("kept-live"),
    )
    app.replace("PersistentVolumeClaim/data", {"spec": {"accessModes": ["ReadWriteMany"]}})
    app.replace(volume, {"spec": {"hostPath": {"path": "/other"}}})
    app.replace("Widget/gear", {"spec": {"disk": "other"}})
    app.replace("Service/web", {"spec": {"loadBalancerClass": "example.com/other"}})
    app.edit("ConfigMap/kept", SEAL | annotations(dict.fromkeys(KEEP)))
    app.edit("ConfigMap/kept-live", SEAL | annotations(KEEP))
    precious = ["PersistentVolumeClaim/data", volume, "Widget/gear", "Service/web"]
    precious += ["ConfigMap/kept", "ConfigMap/kept-live"]

    assert_spared(app, precious, "--recreate")
    for selector in ({"name": "*"}, {"kind": "*"}, {"kind": "Persistent*"}, {"release": "app"}):
        assert_spared(app, precious, *rules(app, selector))

    exact = rules(app, {"kind": "PersistentVolumeClaim"}, {"kind": "Widget"})
    recreated = dict.fromkeys(["PersistentVolumeClaim/data", "Widget/gear"], "recreated")
    assert app.fix(*exact, code=2).actions == dict.fromkeys(precious, "blocked") | recreated


def test_blanket_opt_in_spares_namespaces_and_definitions(sandbox, app):
    namespace = resource("v1", "Namespace", sandbox.new_namespace())
    app.define_widgets()
    label = {"metadata": {"labels": {"team": "shop"}}}
    scope = {"spec": {"scope": "Cluster"}}
    manifest = json.dumps([merged(namespace, label), merged(widget_definition(app.group), scope)])
    # No field of a Namespace is immutable, so this refusal has to be injected.
    refuse = failing(
        lambda request: request.method == "PATCH" and "/namespaces/" in request.path,
        Response(422, {"kind": "Status", "status": "Failure", **IMMUTABLE}),
    )
    proxy = sandbox.proxy(refuse)
    report = app.report("fix", "--manifest", "-", "--recreate", code=2, stdin=manifest, via=proxy)
    assert list(report.actions.values()) == ["blocked", "blocked"]
    assert not any(map(is_deletion, proxy.requests))


def test_recreation_loses_no_key_that_was_added_to_a_secret(app):
    app.install(annotated(secret(password="one"), RECREATE))
    only_copy, edited = (b64encode(text).decode() for text in (b"only-copy", b"two"))
    app.edit("Secret/login", {"data": {"password": edited, "key": only_copy}, "immutable": True})
    report = app.fix(code=2)
    assert app.get("Secret/login")["data"]["key"] == only_copy
    assert only_copy not in report.output
    assert app.fix("--prune-secrets").actions == {"Secret/login": "recreated"}
    assert list(app.get("Secret/login")["data"]) == ["password"]


def test_recreation_keeps_ignored_values(app):
    app.install(annotated(config_map(mode="safe", tuned="no"), RECREATE))
    app.edit(SETTINGS, merged(SEAL, {"data": {"tuned": "yes"}}))
    assert app.fix("--ignore", f"{SETTINGS}:data.tuned").actions == {SETTINGS: "recreated"}
    assert app.get(SETTINGS)["data"] == {"mode": "safe", "tuned": "yes"}


def test_finalizer_is_not_stripped_to_make_room(sandbox, sealed):
    sealed.edit(SETTINGS, {"metadata": {"finalizers": ["example.com/archive"]}}, by="archiver")
    uid = sealed.uid(SETTINGS)
    report = Report(sandbox.drift("fix", "app", "--timeout", "3s", "-o", "json"))
    assert report.json["in_sync"] is False
    assert "example.com/archive" in report[SETTINGS]["reason"]
    metadata = sealed.get(SETTINGS)["metadata"]
    assert (metadata["uid"], metadata["finalizers"]) == (uid, ["example.com/archive"])


def test_hold_that_arrives_just_before_the_deletion_stops_it(sandbox, sealed):
    uid = sealed.uid(SETTINGS)
    race = Before(is_deletion, lambda: sealed.edit(SETTINGS, annotations({HOLD: "outage"})))
    assert sealed.fix(code=2, via=sandbox.proxy(race)).actions == {SETTINGS: "blocked"}
    assert sealed.uid(SETTINGS) == uid


def test_object_that_took_its_place_just_before_the_deletion_is_not_deleted(sandbox, sealed):
    successor = []

    def replace():
        sealed.replace(SETTINGS, {"immutable": None})
        successor.append(sealed.uid(SETTINGS))

    assert sealed.fix(via=sandbox.proxy(Before(is_deletion, replace))).json["in_sync"] is True
    assert [sealed.uid(SETTINGS)] == successor


def test_failure_to_create_after_the_deletion_names_the_backup(sandbox, sealed):
    def is_creation(request):
        return is_write(request) and any(map(is_deletion, proxy.requests[:-1]))

    proxy = sandbox.proxy(failing(is_creation, refusal(403, "Forbidden", "change freeze")))
    report = sealed.fix(code=1, via=proxy)
    assert report.actions == {SETTINGS: "failed"}
    assert report.json["changed"] is True
    assert "change freeze" in report[SETTINGS]["reason"]
    assert yaml.safe_load(Path(report[SETTINGS]["backup"]).read_text())["data"] == DEBUG["data"]
    assert sealed.fix().actions == {SETTINGS: "created"}


def test_claim_that_a_pod_uses_is_not_deleted(app):
    app.install(annotated(claim(), RECREATE))
    app.replace("PersistentVolumeClaim/data", {"spec": {"accessModes": ["ReadWriteMany"]}})
    spec = {
        "nodeName": "node",
        "containers": [{"name": "main", "image": "db:1"}],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    }
    app.create(resource("v1", "ServiceAccount", "db"))
    app.create(resource("v1", "Pod", "db", spec=spec | {"serviceAccountName": "db"}))
    report = assert_spared(app, ["PersistentVolumeClaim/data"])
    assert "the Pod db uses it" in report["PersistentVolumeClaim/data"]["reason"]
