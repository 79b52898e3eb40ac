"""`diff` shows all that an upgrade or a rollback would do, and does none of it."""

import json
import re
from base64 import b64encode
from xml.etree import ElementTree

import pytest

from support.app import App, by_name, is_dry_run, writes
from support.readers import Page, samples
from support.resources import (
    annotated,
    autoscaler,
    claim,
    config_map,
    deployment,
    in_container,
    job,
    merged,
    resource,
    secret,
    service,
    to_yaml,
    widget,
    widget_definition,
)
from support.sandbox import SKIP_SCHEMAS
from support.verdicts import schema

SETTINGS, WEB, LOGIN = "ConfigMap/settings", "Deployment/web", "Secret/login"
IMAGE = "spec.template.spec.containers[name=main].image"
MODE = "{{ .Values.mode }}"
CHART_LABEL = {"metadata": {"labels": {"chart": "app-{{ .Chart.Version }}"}}}
SECOND_VERSION = {"Chart.yaml": "apiVersion: v2\nname: app\nversion: 2.0.0\nappVersion: v7\n"}
FORMATS = ["text", "json", "yaml", "markdown", "html", "junit", "prometheus", "diff"]


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def hook(resource, events, weight=0):
    return annotated(resource, {"helm.sh/hook": events, "helm.sh/hook-weight": str(weight)})


def render(app, output, *flags, code=2):
    arguments = ["diff", app.name, app.chart, SKIP_SCHEMAS, "-o", output, *flags]
    return app.sandbox.drift(*arguments).expect(code)


def sides(changes):
    return {each["path"]: (each.get("before"), each.get("after")) for each in changes}


def hooks_to_run(report):
    return [(each["event"], each["name"]) for each in report.preview["hooks"]]


def fail_before_any_write(app, *resources):
    app.declare(*resources, hook(config_map("No_Name"), "pre-upgrade"))
    app.sandbox.run("helm", "upgrade", "app", app.chart, SKIP_SCHEMAS).expect(1)


def rollouts(report):
    return list(by_name(report.preview["rollouts"]))


def refusal_codes(report):
    changes = report.chart_changes
    return {name: each["refusal"]["code"] for name, each in changes.items() if "refusal" in each}


def warns(report, words):
    return any(words in warning for warning in report.json["warnings"])


def differs(app, *flags, code):
    found = samples(render(app, "prometheus", *flags, code=code).stdout)
    (value,) = [value for name, _, value in found if name == "helm_drift_release_differs"]
    return value


def hunks_by_file(text):
    """Reads a unified diff as `patch` does, by the counts in each hunk's heading."""
    lines, files = text.splitlines(), {}
    while lines[0].startswith("# "):
        lines.pop(0)
    while lines:
        name = re.fullmatch(r"--- a/(\S+)", lines.pop(0))[1]
        assert lines.pop(0) == f"+++ b/{name}"
        assert name not in files
        files[name] = []
        while lines and (heading := re.match(r"@@ -\d+,(\d+) \+\d+,(\d+) @@", lines[0])):
            lines.pop(0)
            old, new, hunk = int(heading[1]), int(heading[2]), []
            while old > 0 or new > 0:
                hunk.append(lines.pop(0))
                assert hunk[-1][0] in " +-"
                old, new = old - (hunk[-1][0] != "+"), new - (hunk[-1][0] != "-")
            assert (old, new) == (0, 0)
            files[name].append(hunk)
    return files


def test_first_install_shows_every_object_and_its_hooks(sandbox, app):
    hooks = [hook(job("late"), "pre-install", 2), hook(job("soon"), "pre-install,post-install", 1)]
    app.declare(config_map(mode=MODE), deployment(), *hooks, hook(job("never"), "pre-upgrade"))

    proxy = sandbox.proxy()
    report = app.diff("--set", "mode=fast", via=proxy)
    schema("report").validate(report.json)
    assert (report.release["action"], writes(proxy), app.history()) == ("installed", [], [])
    assert {name: each["type"] for name, each in report.chart_changes.items()} == {
        SETTINGS: "added",
        WEB: "added",
    }
    assert report.chart_changes[SETTINGS]["body"]["data"] == {"mode": "fast"}
    assert report.chart_changes[WEB]["body"]["spec"] == deployment()["spec"]
    assert report.preview["chart"] == {"before": None, "after": "app-1.0.0"}
    assert sides(report.preview["values"]) == {"mode": (None, "fast")}
    expected = [("pre-install", "soon"), ("pre-install", "late"), ("post-install", "soon")]
    assert (hooks_to_run(report), rollouts(report)) == (expected, [])

    assert hooks_to_run(app.diff("--set", "mode=fast", "--no-hooks")) == []
    assert app.diff("--no-install", code=1).json["code"] == "no_release"


def test_first_install_shows_objects_of_the_kinds_in_its_crds_folder(app, each_helm):
    definition = f"CustomResourceDefinition/widgets.{app.group}"
    capabilities = (
        "{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has `KIND` }}"
    )
    settings = config_map(mode="v" + capabilities.replace("KIND", "apps/v1/Deployment"))
    gear = widget(app.group, colour="{{ .Values.colour }}")
    crds = {"crds/widgets.yaml": to_yaml(widget_definition(app.group))}
    app.declare(gear, settings, hook(job(), "pre-install"), files=crds)

    report = app.diff("--set", "colour=red")
    changes = report.chart_changes
    assert set(changes) == {definition, "Widget/gear", SETTINGS}
    assert changes["Widget/gear"]["body"]["spec"] == {"colour": "red"}
    assert changes[definition]["body"]["spec"] == widget_definition(app.group)["spec"]
    assert (refusal_codes(report), hooks_to_run(report)) == ({}, [("pre-install", "migrate")])
    assert (app.get(definition), app.history()) == (None, [])
    assert changes[SETTINGS]["body"]["data"]["mode"] == f"v{app.sandbox.cluster.version[1]} true"
    assert report.preview["chart"]["after"] == "app-1.0.0"

    app.declare(gear, resource("v1", "ConfigMapp", "typo"), files=crds)
    assert refusal_codes(app.diff("--set", "colour=red")) == {"ConfigMapp/typo": "refused"}


def test_first_install_is_refused_if_only_a_template_defines_a_kind(sandbox, app, each_helm):
    app.declare(widget_definition(app.group), widget(app.group, colour="red"))
    assert refusal_codes(app.diff()) == {"Widget/gear": "refused"}
    failure = sandbox.run("helm", "install", "app", app.chart, SKIP_SCHEMAS).expect(1)
    assert "no matches for kind" in failure.stderr


def test_first_install_shows_what_is_rendered_only_once_its_kind_exists(sandbox, app):
    definition = merged(widget_definition(app.group), {"spec": {"scope": "Cluster"}})
    condition = f'{{{{ if .Capabilities.APIVersions.Has "{app.group}/v1/Widget" }}}}\n'
    files = {
        "charts/part/Chart.yaml": "apiVersion: v2\nname: part\nversion: 1.0.0\n",
        "charts/part/crds/widgets.yaml": to_yaml(definition),
        "templates/gear.yaml": condition + to_yaml(widget(app.group, colour="red")) + "{{ end }}",
    }
    report = app.declare(config_map(), files=files).diff()
    crd = f"CustomResourceDefinition/widgets.{app.group}"
    assert set(report.chart_changes) == {crd, "Widget/gear", SETTINGS}
    assert report.chart_changes["Widget/gear"]["namespace"] is None
    assert warns(report, "Widget/gear, cannot be tried")


def test_first_install_foresees_what_becomes_of_a_crd_that_exists(app, each_helm):
    app.define_widgets()
    narrower = widget_definition(app.group)
    narrower["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": {"type": "object"}}
    report = app.declare(config_map(), files={"crds/widgets.yaml": to_yaml(narrower)}).diff()
    assert warns(report, "would lose a version or a field") == (each_helm == 4)
    assert len(report.chart_changes) == (2 if each_helm == 4 else 1)

    app.declare(config_map(), files={"crds/widgets.yaml": to_yaml(widget_definition(app.group))})
    assert set(app.diff().chart_changes) == {SETTINGS}


def test_first_install_names_what_helm_would_stumble_over(sandbox, app):
    app.create(config_map())
    removed = resource(
        "policy/v1beta1",
        "PodDisruptionBudget",
        "old",
        spec={"minAvailable": 1, "selector": {"matchLabels": {"a": "b"}}},
    )
    app.declare(config_map(), removed)
    assert refusal_codes(app.diff()) == {SETTINGS: "refused", "PodDisruptionBudget/old": "refused"}
    assert list(refusal_codes(app.diff("--take-ownership"))) == ["PodDisruptionBudget/old"]

    absent = ["-n", f"{sandbox.namespace}-absent"]
    app.declare(config_map())
    assert warns(app.diff(*absent), "does not exist")
    assert app.diff(*absent, "--create-namespace").json["warnings"] == []


def test_first_install_with_crds_is_not_refused_for_what_helm_accepts(sandbox, app, each_helm):
    definition = widget_definition(app.group)
    removed = to_yaml(resource("policy/v1beta1", "PodSecurityPolicy", "old"))
    files = {
        "crds/widgets.yaml": to_yaml(definition),
        "templates/old.yaml": '{{ if .Capabilities.APIVersions.Has "policy/v1beta1" }}\n'
        + removed
        + "{{ end }}",
    }
    crd, gear = f"CustomResourceDefinition/widgets.{app.group}", widget(app.group, colour="red")
    assert set(app.declare(config_map(), files=files).diff().chart_changes) == {crd, SETTINGS}

    app.declare(gear, hook(definition, "pre-upgrade"), files=files)
    without_crds = app.grant(["get", "list"], ["secrets"])
    ignored = ["--ignore", "CustomResourceDefinition/*"]
    for report in (app.diff(), app.diff(*without_crds), app.diff(*ignored)):
        assert (set(report.chart_changes), refusal_codes(report)) == ({crd, "Widget/gear"}, {})

    app.declare(gear | {"apiVersion": f"{app.group}/v9"}, files=files)
    assert refusal_codes(app.diff()) == {"Widget/gear": "refused"}


def test_first_install_with_crds_leaves_out_nothing_silently(app):
    def where_served(api_version, resource):
        condition = f'{{{{ if .Capabilities.APIVersions.Has "{api_version}" }}}}\n'
        return condition + to_yaml(resource) + "{{ end }}"

    old = "networking.k8s.io/v1beta1"
    ingress = resource(old, "Ingress", "web", spec={"backend": {"serviceName": "web"}})
    monitor = resource("absent.example.com/v1", "Monitor", "web")
    files = {
        "crds/widgets.yaml": to_yaml(widget_definition(app.group)),
        "templates/gear.yaml": where_served(f"{app.group}/v1", widget(app.group, colour="red")),
        "templates/monitor.yaml": where_served(f"{app.group}/v1", monitor),
        "templates/ingress.yaml": where_served(old, ingress),
    }
    has_widgets = f"v{{{{ .Capabilities.APIVersions.Has `{app.group}/v1` }}}}"
    report = app.declare(config_map(mode=has_widgets, salt="{{ randAlpha 9 }}"), files=files).diff()
    assert refusal_codes(report) == {"Monitor/web": "refused"}
    assert warns(report, "Ingress/web is not shown")
    assert report.chart_changes[SETTINGS]["body"]["data"] == {"mode": "vtrue", "salt": "(random)"}


def test_secret_value_that_yaml_reads_as_a_map_is_hidden_in_a_whole_body(app):
    text = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  pin: {s3cret}\n"
    app.declare(config_map(), files={"templates/login.yaml": text})
    for output in FORMATS:
        assert "s3cret" not in render(app, output).stdout


def test_secret_value_that_yaml_reads_as_a_map_is_hidden_in_the_path_of_a_change(app):
    app.install(secret(user="admin"))
    text = to_yaml(secret(user="admin", tokens={"tok-9f8e7d6c": "admin"}))
    app.declare(files={"templates/login.yaml": text})
    assert list(sides(app.diff().chart_changes[LOGIN]["changes"])) == ["data.tokens"]
    for output in FORMATS:
        assert "9f8e7d6c" not in render(app, output).stdout


def test_first_install_that_no_way_renders_says_why(app):
    needs_cluster = "{{ (lookup `v1` `Namespace` `` `default`).kind | required `no cluster` }}"
    crds = {"crds/widgets.yaml": to_yaml(widget_definition(app.group))}
    report = app.declare(widget(app.group, colour="a" + needs_cluster), files=crds).diff()
    assert (report.chart_changes, warns(report, "no cluster")) == ({}, True)


def test_object_that_would_be_taken_over_is_warned_of_with_its_fields(app, each_helm):
    app.create(config_map(mode="mine", size="small", note="mine"))
    app.declare(config_map(mode="safe", size="small"))

    report = app.diff("--take-ownership")
    (warning,) = [each for each in report.json["warnings"] if f"{SETTINGS} exists already" in each]
    assert app.get(SETTINGS)["data"]["mode"] == "mine"
    # Helm's own label and annotations are added, and overwrite nothing.
    assert warning.partition("overwrite ")[2] == "data.mode"
    assert refusal_codes(report) == ({SETTINGS: "refused"} if each_helm == 4 else {})
    assert ("--force-conflicts" in report.output) == (each_helm == 4)


def test_objects_and_hooks_that_come_change_go_or_are_kept(sandbox, app):
    data = annotated(claim(), {"helm.sh/resource-policy": "keep"})
    app.install(config_map(), config_map("old", a="1"), data, hook(job(), "pre-upgrade"))
    migration = hook(job(image="migrate:2"), "pre-upgrade")
    app.declare(config_map(mode="fast"), config_map("new", b="2"), migration, files=SECOND_VERSION)

    proxy = sandbox.proxy()
    report = app.diff(via=proxy)
    schema("report").validate(report.json)
    changes = report.chart_changes
    assert {name: (each["type"], "kept" in each) for name, each in changes.items()} == {
        SETTINGS: ("changed", False),
        "ConfigMap/new": ("added", False),
        "ConfigMap/old": ("removed", False),
        "PersistentVolumeClaim/data": ("removed", True),
    }
    assert sides(changes[SETTINGS]["changes"]) == {"data.mode": ("safe", "fast")}
    bodies = [changes[name]["body"]["data"] for name in ("ConfigMap/old", "ConfigMap/new")]
    assert bodies == [{"a": "1"}, {"b": "2"}]
    (changed_hook,) = report.preview["hook_changes"]
    assert sides(changed_hook["changes"]) == {IMAGE: ("migrate:1", "migrate:2")}
    assert hooks_to_run(report) == [("pre-upgrade", "migrate")]
    assert report.preview["chart"] == {"before": "app-1.0.0", "after": "app-2.0.0"}
    assert report.preview["app_version"]["after"] == "v7"
    assert writes(proxy) == []

    assert app.upgrade("--dry-run", code=2).release == report.release
    text = render(app, "text").stdout
    assert re.search(r"PersistentVolumeClaim/data .*would be kept", text), text
    assert re.search(r"To delete:? +ConfigMap/old\n", text), text

    app.upgrade("--no-hooks")
    assert (app.get("ConfigMap/old"), bool(app.get("PersistentVolumeClaim/data"))) == (None, True)
    settled = app.diff(code=0)
    assert (settled.chart_changes, hooks_to_run(settled)) == ({}, [])


def test_each_hand_edit_meets_the_fate_that_was_foretold(app):
    keys = ["reverted", "overwritten", "agreed", "kept"]
    app.install(config_map(**dict.fromkeys(keys, "old")))
    app.edit(SETTINGS, {"data": dict.fromkeys(keys, "edited")})
    app.hold("--only", f"{SETTINGS}:data.kept")
    app.declare(config_map(reverted="old", overwritten="new", agreed="edited", kept="old"))

    report = app.diff("--keep-excused")
    assert report.fates == {f"{SETTINGS}:data.{key}": key for key in keys}
    changes = {each["fate"]: each for each in report[SETTINGS]["changes"]}
    assert {each["by"] for each in changes.values()} == {"kubectl-edit"}
    assert changes["overwritten"]["after"] == "new"

    done = app.upgrade("--keep-excused", "--show-preview", code=2)
    assert app.get(SETTINGS)["data"] == dict(
        zip(keys, ["old", "new", "edited", "edited"], strict=True)
    )
    assert done.fates == report.fates


def test_failed_release_shows_its_hand_edits_and_their_rollout(sandbox, app, each_helm):
    app.install(deployment())
    app.declare(deployment(), config_map("No_Name"))
    sandbox.run("helm", "upgrade", "app", app.chart, SKIP_SCHEMAS).expect(1)
    assert app.history() == ["deployed", "failed"]
    app.edit(WEB, in_container(image="web:hotfix"))

    report = app.declare(deployment()).diff()
    assert (report.fates, rollouts(report)) == ({f"{WEB}:{IMAGE}": "reverted"}, [WEB])
    assert "web:hotfix" in render(app, "text").stdout


def test_workloads_that_roll_are_those_whose_template_changes(app, each_helm):
    names = ["agreed", "bumped", "defaulted", "edited", "scaled"]
    app.install(*map(deployment, names))
    for name in ("agreed", "edited"):
        app.edit(f"Deployment/{name}", in_container(image="web:2"))
    default = {"spec": {"template": {"spec": {"dnsPolicy": "ClusterFirst"}}}}
    app.declare(
        deployment("agreed", "web:2"),
        deployment("bumped", "web:2"),
        merged(deployment("defaulted"), default),
        deployment("edited"),
        merged(deployment("scaled"), {"spec": {"replicas": 0}}),
    )

    def templates():
        return {name: app.get(f"Deployment/{name}")["spec"]["template"] for name in names}

    before = templates()
    assert rollouts(app.diff()) == ["Deployment/bumped", "Deployment/edited"]
    text = render(app, "text").stdout
    assert "Deployment/agreed  modified\n" in text
    assert "Deployment/edited  modified, would be patched\n" in text
    app.upgrade()
    assert [name for name, new in templates().items() if new != before[name]] == [
        "bumped",
        "edited",
    ]


def test_what_the_server_would_refuse_is_named(app, each_helm):
    app.install(job(), config_map(), deployment())
    invalid = merged(deployment(), {"spec": {"replicas": -1}})
    app.declare(job(image="migrate:2"), config_map(mode="fast"), invalid, config_map("No_Name"))

    def refusals(*flags):
        changes = app.diff(*flags).chart_changes
        return {name: each["refusal"] for name, each in changes.items() if "refusal" in each}

    refused = refusals()
    assert {name: each["code"] for name, each in refused.items()} == {
        "Job/migrate": "immutable",
        WEB: "refused",
        "ConfigMap/No_Name": "refused",
    }
    assert "spec.replicas" in refused[WEB]["reason"]
    assert set(refusals("--recreate")) == {WEB, "ConfigMap/No_Name"}
    assert app.history() == ["deployed"]


def test_refusal_is_found_in_an_object_that_is_written_meanwhile(sandbox, app, each_helm):
    def write_first(request):
        if is_dry_run(request):
            app.edit("Job/migrate", {"metadata": {"labels": {"seen": "yes"}}}, by="controller")

    app.install(job()).declare(job(image="migrate:2"))
    assert refusal_codes(app.diff(via=sandbox.proxy(write_first))) == {"Job/migrate": "immutable"}


def test_common_change_is_shown_once_and_a_random_value_as_such(app):
    def chart(mode):
        others = [config_map(f"other-{number}") for number in range(4)]
        settings = config_map(mode=mode, nonce="n{{ randAlphaNum 12 }}")
        return [merged(each, CHART_LABEL) for each in (settings, *others)]

    app.declare(*chart("safe")).upgrade()
    app.diff(code=0)
    app.declare(*chart("fast"), files=SECOND_VERSION)

    report = app.diff()
    (common,) = report.preview["common_changes"]
    assert sides([common]) == {"metadata.labels.chart": ("app-1.0.0", "app-2.0.0")}
    assert len(common["objects"]) == 5
    assert {
        each["path"]: [mark for mark in ("common", "random") if each.get(mark)]
        for each in report.chart_changes[SETTINGS]["changes"]
    } == {"data.mode": [], "data.nonce": ["random"], "metadata.labels.chart": ["common"]}

    text = render(app, "text").stdout
    assert (text.count("metadata.labels.chart"), "other-0" in text) == (1, False)
    assert "(random)" in text
    assert app.get(SETTINGS)["data"]["nonce"] not in text


def test_no_format_shows_a_secret(sandbox, app):
    words = ["first-phrase", "second-phrase", "edited-phrase", "new-phrase", "gone-phrase"]
    words += ["hook-phrase", "hashed-phrase"]
    login = secret(password="{{ .Values.login }}")
    settings = config_map(
        mode=MODE, url="db://app:{{ .Values.login }}@db", sum="s{{ sha256sum .Values.seed }}"
    )
    app.declare(login, settings, secret("gone", key="gone-phrase"), mode="safe", seed="none")
    app.helm_upgrade("--set", "login=first-phrase")
    app.edit(LOGIN, {"stringData": {"password": "edited-phrase"}})
    new = [secret("new", key="new-phrase"), config_map("copy", text="it is new-phrase")]
    app.declare(login, settings, *new, hook(secret("setup", key="hook-phrase"), "pre-upgrade"))
    flags = ["--set", "login=second-phrase,seed=hashed-phrase,mode=plain-mode"]

    def found_in(result):
        text = result.stdout + result.stderr
        return [word for word in words if word in text or b64encode(word.encode()).decode() in text]

    readers = {"html": Page, "junit": ElementTree.fromstring, "diff": hunks_by_file}
    for output in FORMATS:
        result = render(app, output, *flags)
        readers.get(output, str)(result.stdout)
        assert found_in(result) == [], output
        for shown in ("plain-mode", "copy", "setup") if output != "prometheus" else ():
            assert shown in result.stdout, output

    assert found_in(render(app, "text", *flags, "--show-secrets")) == words


def test_no_format_shows_a_value_of_many_lines_that_only_a_secret_holds(sandbox, app):
    def values(age):
        pem = f"{age}-first-line\n{age}-second-line\n"
        return f"--values={sandbox.write('values.json', json.dumps({'pem': pem}))}"

    login = to_yaml(secret(pem="PEM")).replace("PEM", "|{{ .Values.pem | nindent 4 }}")
    sandbox.install(login, values("old"))
    assert app.diff(values("new")).preview["values"][0]["path"] == "pem"
    for output in FORMATS:
        result = render(app, output, values("new"))
        assert re.findall(r"\w+-(?:first|second)-line", result.stdout + result.stderr) == [], output
    assert "new-second-line" in render(app, "text", values("new"), "--show-secrets").stdout


def test_refusal_of_a_secret_whose_value_was_not_quoted_does_not_show_it(sandbox, app, each_helm):
    sandbox.install(to_yaml(secret(key="KEY")).replace("KEY", "{{ .Values.key }}"), "--set=key=a")
    values = sandbox.write("values.json", json.dumps({"key": '{"private": "hunter2hunter2"}'}))
    assert refusal_codes(app.diff("-f", values)) == {LOGIN: "refused"}
    for report in (app.diff("-f", values), app.upgrade("-f", values, code=1)):
        assert "hunter2" not in report.output


def test_rules_apply_and_values_that_helm_would_reuse_are_warned_of(sandbox, app):
    app.declare(config_map(mode=MODE, size="small"), mode="safe").helm_upgrade("--set", "mode=fast")
    app.edit(SETTINGS, {"data": {"size": "large"}})
    rules = sandbox.write("rules.yaml", "ignore: [{kind: ConfigMap, paths: [data.size]}]")

    assert differs(app, code=2) == 1
    reusing = app.diff("--rules", rules, code=0)
    assert (reusing.states, warns(reusing, "--reset-values")) == ({SETTINGS: "excused"}, True)
    assert differs(app, "--rules", rules, code=0) == 0

    resetting = app.diff("--rules", rules, "--reset-values")
    assert sides(resetting.preview["values"]) == {"mode": ("fast", None)}
    assert not warns(resetting, "--reset-values")
    assert differs(app, "--rules", rules, "--reset-values", code=2) == 1


def test_revision_previews_what_helm_rollback_does(sandbox, app, each_helm):
    settings = config_map(mode=MODE, size="small")
    app.install(settings, hook(config_map("undo"), "pre-rollback"), mode="safe")
    app.declare(settings, config_map("new"), files=SECOND_VERSION)
    app.helm_upgrade("--set", "mode=fast")

    def preview(number, code, **options):
        return app.report("diff", "app", "--revision", str(number), code=code, **options)

    assert preview(2, code=0).chart_changes == {}
    assert preview(9, code=1).json["code"] == "no_release"
    app.edit(SETTINGS, {"data": {"size": "large", "note": "mine"}})

    proxy = sandbox.proxy()
    report = preview(1, code=2, via=proxy)
    schema("report").validate(report.json)
    assert sides(report.chart_changes[SETTINGS]["changes"]) == {"data.mode": ("fast", "safe")}
    assert report.chart_changes["ConfigMap/new"]["type"] == "removed"
    assert report.preview["chart"] == {"before": "app-2.0.0", "after": "app-1.0.0"}
    assert (report.preview["rollback_to"], "to revision 1" in report.json["msg"]) == (1, True)
    assert (hooks_to_run(report), writes(proxy)) == ([("pre-rollback", "undo")], [])
    assert report.fates == {f"{SETTINGS}:data.size": "reverted", f"{SETTINGS}:data.note": "kept"}
    assert warns(report, "--force-conflicts") == (each_helm == 4)

    sandbox.helm("rollback", "app", "1", *(["--force-conflicts"] if each_helm == 4 else []))
    assert app.get(SETTINGS)["data"] == {"mode": "safe", "size": "small", "note": "mine"}


def test_revision_after_a_failed_upgrade_blames_nobody_for_it(sandbox, app, each_helm):
    test = hook(config_map("check-{{ randAlpha 3 | lower }}"), "test")
    app.install(service(), config_map(), test)
    app.declare(service(ports=[{"name": "http", "port": 99999}]), config_map(), test)
    sandbox.run("helm", "upgrade", "app", app.chart, SKIP_SCHEMAS).expect(1)
    app.delete(SETTINGS)

    report = app.report("diff", "app", "--revision=1", code=2)
    assert (report.fates, report.actions) == ({}, {SETTINGS: "created"})
    assert (warns(report, "status failed"), warns(report, "--force-conflicts")) == (True, False)
    assert {each["type"] for each in report.preview["hook_changes"]} <= {"changed"}


def test_revision_after_a_failed_upgrade_knows_the_last_deployed_one(sandbox, app):
    app.install(config_map(), config_map("dropped"), secret(password="first-phrase"))
    app.install(config_map(), config_map("dropped"), secret(password="second-phrase"))
    app.declare(config_map(), config_map("No_Name"), secret(password="third-phrase"))
    sandbox.run("helm", "upgrade", "app", app.chart, SKIP_SCHEMAS).expect(1)
    app.edit(LOGIN, {"stringData": {"password": "third-phrase"}}, by="helm")
    app.edit(SETTINGS, {"data": {"mode": "copy of second-phrase"}})

    report = app.report("diff", "app", "--revision=1", code=2)
    assert (f"{SETTINGS}:data.mode" in report.fates, "-phrase" in report.output) == (True, False)
    assert warns(report, "ConfigMap/dropped exists already, so Helm 3 would fail")


def test_revision_shows_what_a_failed_upgrade_did_not_get_to_write(app, each_helm):
    app.install(deployment(image="web:1"))
    app.install(deployment(image="web:2"))
    fail_before_any_write(app, deployment(image="web:1"), config_map())

    report = app.report("diff", "app", "--revision=1", code=2)
    assert (report.fates, rollouts(report)) == ({f"{WEB}:{IMAGE}": "reverted"}, [WEB])
    assert not warns(report, "--force-conflicts")
    to_what_runs = app.report("diff", "app", "--revision=2", code=2)
    assert (to_what_runs.fates, rollouts(to_what_runs)) == ({}, [])


def test_revision_hides_the_live_value_of_a_secret_that_a_failed_upgrade_dropped(app):
    app.install(config_map(), secret(password="first-phrase"))
    app.edit(LOGIN, {"stringData": {"password": "rotated-phrase"}})
    app.edit(SETTINGS, {"data": {"mode": "copy of rotated-phrase"}})
    fail_before_any_write(app, config_map())

    report = app.report("diff", "app", "--revision=1", code=2)
    assert (f"{SETTINGS}:data.mode" in report.fates, "-phrase" in report.output) == (True, False)


def test_revision_foresees_the_fate_of_what_a_failed_upgrade_meant_to_remove(app, each_helm):
    def variables():
        container = app.get(WEB)["spec"]["template"]["spec"]["containers"][0]
        return [each["name"] for each in container["env"]]

    with_extra = deployment()
    with_extra["spec"]["template"]["spec"]["containers"][0]["env"].append({"name": "EXTRA"})
    app.install(deployment())
    app.install(with_extra)
    fail_before_any_write(app, deployment())

    report = app.report("diff", "app", "--revision=1", code=2)
    app.sandbox.helm("rollback", "app", "1")
    expected = (["kept"], []) if "EXTRA" in variables() else (["reverted"], [WEB])
    assert (list(report.fates.values()), rollouts(report)) == expected


def test_revision_of_an_uninstalled_release_creates_every_object(sandbox, app):
    app.install(config_map(), deployment())
    sandbox.helm("uninstall", "app", "--keep-history")
    report = app.report("diff", "app", "--revision=1", code=2)
    assert report.actions == {SETTINGS: "created", WEB: "created"}


def test_revision_warns_of_a_count_that_an_autoscaler_would_lose(app, each_helm):
    app.install(deployment(), autoscaler())
    app.edit(WEB, {"spec": {"replicas": 3}}, by="kube-controller-manager")
    app.check()

    report = app.report("diff", "app", "--revision=1", code=2)
    assert warns(report, f"would overwrite spec.replicas of {WEB}")


def test_reading_is_enough(sandbox, app):
    app.install(config_map(), deployment())
    app.edit(SETTINGS, {"data": {"mode": "hotfix"}})
    app.declare(config_map(), deployment(image="web:2"), config_map("new"))

    asking, silent = sandbox.proxy(), sandbox.proxy()
    full = app.diff(via=asking)
    assert (any(map(is_dry_run, asking.requests)), full.json["warnings"]) == (True, [])
    for report in (app.diff("--read-only", via=silent), app.diff(user="reader")):
        assert (report.fates, rollouts(report)) == ({f"{SETTINGS}:data.mode": "reverted"}, [WEB])
        assert report.chart_changes == full.chart_changes
        assert warns(report, "not confirmed by a dry run")
        assert "failed" not in report.actions.values()
    assert {request.method for request in silent.requests} == {"GET"}


def test_unified_diff_has_the_lines_that_its_headings_count(sandbox, app):
    # After a sign, these look like the headings of a file.
    conf = "".join(f"option{number}\n" for number in range(30)) + "-- a/x\n"
    app.install(config_map(conf=conf, mode="safe", size="small"), config_map("old"))
    app.edit(SETTINGS, {"data": {"size": "large"}})
    conf = conf.replace("option3\n", "").replace("-- a/x", "++ b/x\n\n@@ more")
    app.declare(config_map(conf=conf, size="small", extra="yes"), config_map("new"))

    found = hunks_by_file(render(app, "diff").stdout)
    files = {name.removeprefix(f"{sandbox.namespace}/app/"): each for name, each in found.items()}
    assert files.pop(f"live/{SETTINGS}") == [["-large", "+small"]]
    text, *others = files.pop(f"chart/{SETTINGS}")
    assert [line for line in text if line[0] != " "] == [
        "-option3",
        "--- a/x",
        "+++ b/x",
        "+",
        "+@@ more",
    ]
    assert sorted(others) == [["+yes"], ["-safe"]]
    assert {name: {line[0] for line in body} for name, (body,) in files.items()} == {
        "chart/ConfigMap/new": {"+"},
        "chart/ConfigMap/old": {"-"},
    }


def test_markdown_of_a_large_change_fits_a_comment(app):
    text = "".join(f"line {number} {'x' * 200}\n" for number in range(40))
    maps = [config_map(f"map-{number}", text=text) for number in range(40)]
    page = render(app.declare(*maps), "markdown", "--read-only").stdout
    assert len(text) * len(maps) > 65_536 > len(page)
    assert page.count("**ConfigMap/map-") == len(maps)
    assert page.count("```diff\n") == page.count("\n```\n")

    page = render(app.declare(maps[0]), "markdown", "--read-only").stdout
    assert re.search(r"<details>.*line 0 .*line 39 .*</details>", page, re.DOTALL)
