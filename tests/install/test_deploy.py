"""The chart in deploy/. No pod ever starts here, so `Pod` does the kubelet's part."""

import json
import re
import socket
import ssl
import subprocess
import tomllib
import urllib.parse
from base64 import b64decode, b64encode
from contextlib import suppress

import pytest
import yaml

from support.app import App, files_in
from support.process import ROOT, run, tools
from support.resources import config_map, deployment, secret
from support.sandbox import SKIP_SCHEMAS, eventually
from support.watching import (
    ANY_PORT,
    Watch,
    Webhook,
    account_token,
    context,
    fetch,
    is_allowed,
    kubeconfig,
)
from support.witnessing import WEBHOOKS, wait_until_called, write_as

CHART = ROOT / "deploy/helm-drift"
NAME = "helm-drift"
SETTINGS = "ConfigMap/settings"
MODE = f"{SETTINGS}:data.mode"
EDIT = {"data": {"mode": "fast"}}
MONITORING = {part: {"enabled": True} for part in ("serviceMonitor", "alerts", "dashboard")}
JOB = f"monitoring/{NAME}"


def template(values, helm="helm4"):
    command = [tools("helm") / helm, "template", NAME, CHART, "-n", "monitoring", "--values=-"]
    return run(command, stdin=json.dumps(values))


def render(values, helm="helm4"):
    """Returns the chart's objects by `Kind/name`."""
    documents = filter(None, yaml.safe_load_all(template(values, helm).expect(0).stdout))
    return {f"{it['kind']}/{it['metadata']['name']}": it for it in documents}


def install(sandbox, values):
    command = ["upgrade", "--install", NAME, CHART, SKIP_SCHEMAS, "--values=-"]
    return sandbox.helm(*command, stdin=json.dumps(values))


def may(sandbox, verb, resource, **more):
    return is_allowed(sandbox, NAME, verb, resource, **more)


class Pod:
    """Runs the installed Deployment's arguments and variables under its service account.

    Its mounts are below `root`, and it listens on loopback.
    """

    def __init__(self, sandbox):
        self._app = App(sandbox)
        self.root = sandbox.folder / "pod"
        self.spec = self._app.get(f"Deployment/{NAME}")["spec"]["template"]["spec"]
        (self.container,) = self.spec["containers"]
        self.update_volumes()
        user = {"token": account_token(sandbox, self.spec["serviceAccountName"])}
        env = {it["name"]: self._value(it) for it in self.container["env"]}
        env["KUBECONFIG"] = str(kubeconfig(sandbox, {"pod": context(sandbox, user=user)}))
        arguments = [
            re.sub("^(--listen|--witness)=.*", rf"\1={ANY_PORT}", it).replace(
                "=/", f"={self.root}/"
            )
            for it in self.container["args"]
        ]
        outside, sandbox.env = sandbox.env, env
        self.watch = Watch(sandbox, *arguments)
        sandbox.env = outside
        self.watch.expect("ready")

    def update_volumes(self):
        """Brings a ConfigMap in as the kubelet does, by turning one link to a new folder."""
        volumes = {volume["name"]: volume for volume in self.spec["volumes"]}
        for mount in self.container["volumeMounts"]:
            assert "subPath" not in mount
            folder = self.root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True, exist_ok=True)
            if source := volumes[mount["name"]].get("secret"):
                for name, text in self._app.get(f"Secret/{source['secretName']}")["data"].items():
                    (folder / name).write_bytes(b64decode(text))
            if source := volumes[mount["name"]].get("configMap"):
                live = self._app.get(f"ConfigMap/{source['name']}")
                version = folder / f"..{live['metadata']['resourceVersion']}"
                version.mkdir()
                for name, text in live["data"].items():
                    (version / name).write_text(text)
                    with suppress(FileExistsError):
                        (folder / name).symlink_to(f"..data/{name}")
                (folder / "..new").symlink_to(version.name)
                (folder / "..new").replace(folder / "..data")

    def files_outside_mounts(self):
        mounts = [self.root / it["mountPath"].lstrip("/") for it in self.container["volumeMounts"]]
        return [file for file in files_in(self.root) if not any(map(file.is_relative_to, mounts))]

    def _value(self, variable):
        if source := variable.get("valueFrom", {}).get("secretKeyRef"):
            data = self._app.get(f"Secret/{source['name']}")["data"]
            return b64decode(data[source["key"]]).decode()
        return re.sub("^/", f"{self.root}/", variable["value"])


class Prometheus:
    """Scrapes an address as the Prometheus Operator would have it do for the ServiceMonitor."""

    def __init__(self, sandbox, objects, target):
        (endpoint,) = objects[f"ServiceMonitor/{NAME}"]["spec"]["endpoints"]
        labels = {"job": NAME, "namespace": "monitoring", "pod": "helm-drift-0"}
        scrape = {
            "job_name": "operator",
            "scrape_interval": "1s",
            "metrics_path": endpoint["path"],
            "honor_labels": endpoint["honorLabels"],
            "static_configs": [{"targets": [target], "labels": labels}],
            "relabel_configs": [
                {"target_label": it["targetLabel"], "replacement": it["replacement"]}
                for it in endpoint["relabelings"]
            ],
        }
        rules = sandbox.write("alerts.json", json.dumps(objects[f"PrometheusRule/{NAME}"]["spec"]))
        config = {
            "global": {"evaluation_interval": "1s"},
            "rule_files": [str(rules)],
            "scrape_configs": [scrape],
        }
        # It does not say which port it got for 0. This one is kept from others, and open to it.
        holder = sandbox.cleanup.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{holder.getsockname()[1]}"
        command = [
            tools("monitor") / "prometheus",
            f"--config.file={sandbox.write('prometheus.json', json.dumps(config))}",
            f"--web.listen-address={self.address}",
        ]
        log = sandbox.folder / "prometheus.log"
        with log.open("w") as stderr:
            process = subprocess.Popen(command, cwd=sandbox.folder, stderr=stderr)
        sandbox.cleanup.callback(process.wait)
        sandbox.cleanup.callback(process.kill)
        eventually(lambda: "ready to receive" in log.read_text() or process.poll(), "Prometheus")
        assert process.poll() is None, log.read_text()

    def query(self, expression):
        answer = fetch(self.address, f"/api/v1/query?query={urllib.parse.quote(expression)}")
        assert answer.status == 200, (expression, answer.body)
        return answer.json["data"]["result"]

    def wait_for(self, expression):
        return eventually(lambda: self.query(expression), expression)


def test_the_chart_has_the_version_of_the_program():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert (chart["version"], chart["appVersion"]) == (version, version)
    (container,) = render({})[f"Deployment/{NAME}"]["spec"]["template"]["spec"]["containers"]
    assert container["image"] == f"helm-drift:{version}"


def test_both_helms_render_the_same_with_every_option():
    digest = f"sha256:{'0' * 64}"
    values = MONITORING | {
        "image": {"repository": "mirror/helm-drift", "digest": digest, "pullSecrets": ["pull"]},
        "namespace": "shop",
        "driver": "configmap",
        "fix": {"enabled": True, "recreate": True, "backups": {"existingClaim": "backups"}},
        "serviceAccount": {"create": False, "name": "mine"},
        "rbac": {
            "kinds": [],
            "extraKinds": [{"apiGroups": ["apps"], "resources": ["deployments"]}],
        },
        "metrics": {"address": "[::]", "port": 9100},
        "podLabels": {"team": "ops"},
        "tolerations": [{"operator": "Exists"}],
        "extraArgs": ["--changed=people"],
        "extraEnv": [{"name": "NO_PROXY", "value": "*"}],
    }
    objects = render(values)
    assert render(values, "helm3") == objects

    pod = objects[f"Deployment/{NAME}"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert container["image"] == f"mirror/helm-drift@{digest}"
    assert {"--namespace=shop", "--listen=[::]:9100", "--changed=people"} <= set(container["args"])
    assert {"name": "state", "persistentVolumeClaim": {"claimName": "backups"}} in pod["volumes"]
    assert (pod["serviceAccountName"], pod["tolerations"]) == ("mine", values["tolerations"])
    assert not any(name.startswith("ServiceAccount/") for name in objects)

    role = objects[f"Role/{NAME}.monitoring"]
    assert role["metadata"]["namespace"] == "shop"
    assert [(*rule["resources"], *rule["verbs"]) for rule in role["rules"]] == [
        ("configmaps", "get", "list", "watch"),
        ("horizontalpodautoscalers", "list", "watch"),
        ("scaledobjects", "list", "watch"),
        ("deployments", "get", "list", "watch", "create", "patch", "delete"),
        ("configmaps", "create", "patch"),
    ]


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"fix": {"enable": True}}, "enable"),
        ({"fix": {"after": "5"}}, "after"),
        ({"rbac": {"kinds": [{"apiGroups": [""], "resources": ["*"], "verbs": ["*"]}]}}, "verbs"),
        ({"allNamespaces": True, "namespace": "shop"}, "either allNamespaces or namespace"),
        ({"serviceAccount": {"create": False}}, "serviceAccount.name"),
        ({"witness": {"enabled": True, "existingSecret": "mine"}}, "witness.caBundle"),
    ],
)
def test_wrong_values_are_refused(values, named):
    assert named in template(values).expect(1).stderr


def test_by_default_it_is_hardened_only_reads_and_follows_its_rules(sandbox):
    restricted = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}
    sandbox.api("PATCH", f"/api/v1/namespaces/{sandbox.namespace}", restricted)
    app = App(sandbox).install(config_map(), deployment())
    install(sandbox, {})
    eventually(lambda: may(sandbox, "watch", "secrets"), "its rights")
    denied = [(verb, "configmaps") for verb in ("create", "patch", "update", "delete")]
    assert not any(may(sandbox, *action) for action in [*denied, ("create", "events")])
    assert not may(sandbox, "get", "pods", subresource="exec")
    assert not may(sandbox, "list", "secrets", namespace="kube-system")

    pod = Pod(sandbox)
    spec = app.get(f"Deployment/{NAME}")["spec"]
    assert (spec["replicas"], spec["strategy"]) == (1, {"type": "Recreate"})
    assert pod.container["securityContext"]["readOnlyRootFilesystem"]
    admitted = {"metadata": {"name": "probe"}, "spec": pod.spec}
    assert sandbox.api("POST", f"{app.path('Pod')}?dryRun=All", admitted)["kind"] == "Pod"
    for probe in ("livenessProbe", "readinessProbe"):
        assert pod.watch.get(pod.container[probe]["httpGet"]["path"]).status == 200
    assert pod.watch.metric("release_in_sync", "release") == {("app",): 1, (NAME,): 1}

    app.edit(SETTINGS, EDIT)
    pod.watch.expect("drifted", "app", MODE)
    token = {"HELM_KUBETOKEN": account_token(sandbox, NAME)}
    assert app.fix(code=1, env=token)[SETTINGS]["code"] == "forbidden"

    install(sandbox, {"rules": {"ignore": [{"kind": "ConfigMap", "paths": ["data.mode"]}]}})
    assert app.get(f"Deployment/{NAME}")["spec"] == spec
    pod.update_volumes()
    pod.watch.expect("resolved", "app")
    assert app.get(SETTINGS)["data"] == EDIT["data"]
    assert "forbidden" not in pod.watch.stop().stderr
    assert pod.files_outside_mounts() == []


def test_with_fix_it_repairs_in_all_namespaces_and_tells_of_it(sandbox):
    team = f"team={sandbox.namespace}"
    app = App(sandbox).declare(config_map(), secret(password="declared"))
    app.helm_upgrade("--labels", team)
    webhook = Webhook(sandbox)
    app.create(secret("chat", url=webhook.url))
    values = {
        "allNamespaces": True,
        "selector": team,
        "events": True,
        "notify": {"existingSecret": "chat"},
        "fix": {
            "enabled": True,
            "after": "0s",
            "restart": True,
            "pruneSecrets": True,
            "backups": {"everything": True},
        },
    }
    for kind in ("ClusterRole", "ClusterRoleBinding"):
        app.delete_at_end(f"{kind}/{NAME}.{sandbox.namespace}")
    install(sandbox, values)
    eventually(lambda: may(sandbox, "watch", "secrets", namespace=""), "its rights")
    assert not may(sandbox, "delete", "configmaps")
    assert not may(sandbox, "escalate", "clusterroles", group="rbac.authorization.k8s.io")
    pod = Pod(sandbox)

    app.edit("Secret/login", {"stringData": {"added": "by hand"}})
    pod.watch.expect("drifted", "app", "Secret/login:data.added")
    pod.watch.expect("repaired", "app")
    assert list(app.get("Secret/login")["data"]) == ["password"]
    (backup,) = files_in(pod.root / "var/lib/helm-drift/backups")
    assert "added" in json.loads(backup.read_text())["data"]

    app.delete(SETTINGS, wait=False)
    pod.watch.expect("drifted", "app", f"{SETTINGS}:missing")
    pod.watch.expect("repaired", "app")
    assert app.get(SETTINGS)["data"] == {"mode": "safe"}

    events = f"/api/v1/namespaces/{sandbox.namespace}/events?fieldSelector=source=helm-drift"
    pod.watch.wait_for(lambda: len(sandbox.api("GET", events)["items"]) == 4, "the Events")
    pod.watch.wait_for(lambda: len(webhook.events) == 4, "the notices")
    assert webhook.secret not in sandbox.helm("get", "all", NAME).stdout
    assert "warning" not in pod.watch.stop().stderr
    assert pod.files_outside_mounts() == []


def test_the_witness_keeps_its_certificate_hears_only_people_and_writes_only_journals(sandbox):
    app, name = (
        App(sandbox).install(config_map(), config_map("other")),
        f"{NAME}.{sandbox.namespace}",
    )
    for kind in (WEBHOOKS, "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"):
        app.delete_at_end(f"{kind}/{name}")
    install(sandbox, {"witness": {"enabled": True}})
    certificate = app.get(f"Secret/{NAME}-witness")["data"]
    install(sandbox, {"witness": {"enabled": True}, "releases": ["app"]})
    assert app.get(f"Secret/{NAME}-witness")["data"] == certificate
    eventually(lambda: may(sandbox, "watch", "secrets"), "its rights")
    pod = Pod(sandbox)

    (webhook,) = app.get(f"{WEBHOOKS}/{name}")["webhooks"]
    assert (webhook["failurePolicy"], webhook["timeoutSeconds"]) == ("Ignore", 1)
    client, address = webhook["clientConfig"], pod.watch.address("witness")
    trust = ssl.create_default_context(cadata=b64decode(client["caBundle"]).decode())
    host = "{name}.{namespace}.svc".format(**client["service"])
    port = int(address.partition(":")[2])
    trust.wrap_socket(socket.create_connection(("127.0.0.1", port)), server_hostname=host).close()

    # No Service leads anywhere here, so the server gets an address and a certificate for loopback.
    for source, target in (("server.crt", "tls.crt"), ("server.key", "tls.key")):
        (pod.root / "etc/witness" / target).write_text(
            (sandbox.cluster.folder / source).read_text()
        )
    authority = b64encode(sandbox.cluster.ca_file.read_bytes()).decode()
    client = {"url": f"https://{address}/witness", "caBundle": authority}
    patch = {"webhooks": [webhook | {"clientConfig": client, "timeoutSeconds": 30}]}
    app.edit(f"{WEBHOOKS}/{name}", patch)
    wait_until_called(app, pod.watch)
    left_out = ["system:node:a", "system:kube-scheduler", "system:serviceaccount:kube-system:a"]
    for number, user in enumerate([*left_out, "ann"]):
        write_as(app, user, "PATCH", "ConfigMap/other", {"data": {f"key{number}": "yes"}})

    def users():
        release = json.loads(pod.watch.stdout.splitlines()[-1])["release"]
        objects = release["objects"] if release else []
        return [change.get("user") for item in objects for change in item["changes"]]

    pod.watch.wait_for(lambda: users() == [None, None, None, "ann"], "the name")

    # Its deletions are heard, or they would get the name of one that was refused just before.
    write_as(app, left_out[2], "DELETE", SETTINGS)
    pod.watch.wait_for(lambda: left_out[2] in pod.watch.stdout, "the deletion")
    if sandbox.cluster.version < (1, 30):
        assert not may(sandbox, "create", "secrets")
        return
    pod.watch.wait_for(lambda: "ann" in sandbox.drift("check", "app").stdout, "the journal")
    account = {"Authorization": f"Bearer {account_token(sandbox, NAME)}"}

    def status(method, target, body):
        return sandbox.cluster.request(method, app.path(target), body, headers=account).status

    eventually(lambda: status("PATCH", app.record(1), {"metadata": {}}) == 403, "the policy")
    disguised = secret("helm-drift.journal.other")
    disguised["metadata"]["labels"] = {"owner": "helm-drift"}
    assert status("POST", "Secret", disguised) == 403


def test_prometheus_scrapes_it_and_every_query_of_the_dashboard_has_an_answer(sandbox):
    app = App(sandbox).install(config_map())
    app.edit(SETTINGS, EDIT)
    app.hold("--for=1h")
    App(sandbox, "unread").install(deployment())
    kinds = [{"apiGroups": [""], "resources": ["configmaps"]}]
    install(sandbox, {"releases": ["app", "unread"], "rbac": {"kinds": kinds}, "events": True})
    eventually(lambda: may(sandbox, "watch", "secrets"), "its rights")
    watch = Pod(sandbox).watch
    watch.expect("drifted", "app", MODE)
    assert "deployments" in watch.expect("unknown", "unread")["msg"]

    objects = render(MONITORING)
    prometheus = Prometheus(sandbox, objects, watch.address())
    (series,) = prometheus.wait_for("helm_drift_release_drifted == 1")
    labels = series["metric"]
    assert (labels["job"], labels["namespace"], labels["release"]) == (
        JOB,
        sandbox.namespace,
        "app",
    )

    dashboard = json.loads(objects[f"ConfigMap/{NAME}-dashboard"]["data"]["helm-drift.json"])
    variables = {"$job": JOB, "$namespace": sandbox.namespace, "$__rate_interval": "5m"}
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"]:
        if match := re.fullmatch(r"label_values\((.*), \w+\)", variable["query"]):
            queries.append(match[1])
    for query in queries:
        assert prometheus.wait_for(re.sub(r"\$\w+", lambda name: variables[name[0]], query))

    prometheus.wait_for('ALERTS{alertname="HelmDriftHoldEnding", name="settings"}')
    prometheus.wait_for('ALERTS{alertname="HelmReleaseDriftUnknown", release="unread"}')
    prometheus.wait_for('ALERTS{alertname="HelmReleaseDrifted", release="app"}')


def test_each_alert_fires_when_it_should_and_no_sooner(tmp_path):
    def series(name, values, **labels):
        pairs = ",".join(f'{key}="{value}"' for key, value in ({"job": JOB} | labels).items())
        return {"series": f"helm_drift_{name}{{{pairs}}}", "values": values}

    def case(inputs, *moments):
        """Each moment is a minute, and all the alerts that fire in it."""
        checks = [
            {
                "expr": 'count by (alertname, release) (ALERTS{alertstate="firing"})',
                "eval_time": f"{minute}m",
                "exp_samples": [{"labels": labels, "value": 1} for labels in firing],
            }
            for minute, *firing in moments
        ]
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}

    def alert(name, release=""):
        return f'{{alertname="{name}"' + (f', release="{release}"}}' if release else "}")

    web = {"namespace": "shop", "release": "web"}
    healthy, failed = series("failed", "0x60"), series("failed", "1x60")
    drifted = case(
        [
            healthy,
            # The pod is replaced meanwhile.
            series("release_drifted", "1x9 stale", pod="old", **web),
            series("release_drifted", "_x10 1x10 0x40", pod="new", **web),
            series("release_drifted", "1x5 0x55", namespace="shop", release="brief"),
            series("release_drifted", "1x60", job="another", **web),
        ],
        [14],
        [16, alert("HelmReleaseDrifted", "web")],
        [25],
    )
    unknown = case(
        [failed, series("release_unknown", "1x60", **web), series("release_unknown", "1x60")],
        [14],
        [16, alert("HelmReleaseDriftUnknown", "web"), alert("HelmReleaseDriftUnknown")],
    )
    summaries = {
        "The release shop/web cannot be checked.": web,
        "The cluster cannot be checked.": {},
    }
    description = "The log of helm-drift gives the reason."
    expected = [
        {
            "exp_labels": {"job": JOB, "severity": "warning", **labels},
            "exp_annotations": {"summary": summary, "description": description},
        }
        for summary, labels in summaries.items()
    ]
    unknown["alert_rule_test"] = [
        {"eval_time": "16m", "alertname": "HelmReleaseDriftUnknown", "exp_alerts": expected}
    ]
    end_of_hold = series("object_hold_end_timestamp_seconds", f"{86400 + 600}x60", **web)
    cases = [
        drifted,
        unknown,
        case([healthy, end_of_hold], [9], [11, alert("HelmDriftHoldEnding", "web")]),
        case([failed], [14], [16, alert("HelmDriftNotReady")]),
        case([series("failed", "0x9 stale")], [24], [26, alert("HelmDriftDown")]),
    ]

    rules = render(MONITORING)[f"PrometheusRule/{NAME}"]["spec"]
    (tmp_path / "alerts.json").write_text(json.dumps(rules))
    (tmp_path / "cases.json").write_text(
        json.dumps({"rule_files": ["alerts.json"], "tests": cases})
    )
    result = run([tools("promtool") / "promtool", "test", "rules", "cases.json"], cwd=tmp_path)
    assert "SUCCESS" in result.expect(0).stdout
    assert all(rule["alert"] in json.dumps(cases) for rule in rules["groups"][0]["rules"])
