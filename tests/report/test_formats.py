"""Every format says the same, can be read by its consumer and keeps Secrets to itself."""

import json
import re
import unicodedata
from base64 import b64encode
from xml.etree import ElementTree

import pytest
import yaml

from support.app import RBAC, App, files_in
from support.hooks import about, failing
from support.process import ROOT
from support.proxy import refusal
from support.readers import Page, markdown_prose, samples
from support.resources import (
    annotations,
    autoscaler,
    config_map,
    deployment,
    resource,
    secret,
    service,
    to_yaml,
)
from support.snapshots import assert_snapshot, steady
from support.terminal import on_terminal
from support.verdicts import check, error_line, objects, schema

FORMATS = ["text", "summary", "json", "yaml", "markdown", "html", "junit", "prometheus"]
WITH_VALUES = [name for name in FORMATS if name not in ("summary", "prometheus")]
COLOUR = re.compile(r"\x1b\[[0-9;]*m")

CONF = "".join(f"option{number} on\n" for number in range(20))
MARKUP = '<script>a</script> ]]> & "q" \\ | ` [link](target) **bold**\n```\n# title\n<img src=x>'
CONTROLS = "\x1b[2J\x1b]0;title\x07\r\x08\x00\x9b\u202e"
ODD_NAME = 'a"b\\c<i>|`d'
PASSWORDS = ["declared-password", "edited-password", "added-password", "removed-password"]


@pytest.fixture(scope="module")
def box(module_sandbox):
    """`shop` has drift of every sort, `quiet` has none and `stuck` is unknown."""
    shop = App(module_sandbox, "shop")
    settings = config_map(mode="safe", retries="3", **{"app.conf": CONF})
    shop.install(settings, secret(password="declared"), service(), deployment(), autoscaler())
    conf = CONF.replace("option9 on", "option9 off")
    shop.edit("ConfigMap/settings", {"data": {"app.conf": conf, "retries": None, "trace": "yes"}})
    shop.edit("Secret/login", {"stringData": {"password": "edited"}})
    shop.edit("Deployment/web", {"spec": {"replicas": 2}}, by="kube-controller-manager")
    image = {"op": "add", "path": "/spec/template/spec/containers/0/image", "value": "web:hotfix"}
    shop.edit("Deployment/web", [image], by="kubectl-set")
    shop.delete("Service/web")

    App(module_sandbox, "quiet").install(config_map("quiet"))
    stuck = App(module_sandbox, "stuck").install()
    stuck.edit(stuck.record(1), {"metadata": {"labels": {"status": "pending-upgrade"}}})
    return module_sandbox


def render(box, output, *arguments, code=2, **options):
    return box.drift("check", *arguments, "-o", output, **options).expect(code).stdout


def parse(output, text):
    readers = {
        "json": json.loads,
        "yaml": yaml.safe_load,
        "html": Page,
        "junit": ElementTree.fromstring,
        "prometheus": samples,
    }
    return readers.get(output, str)(text)


@pytest.mark.parametrize("output", FORMATS)
def test_every_format_has_the_same_exit_codes(box, output):
    for names, code in [(["quiet"], 0), (["quiet", "shop"], 2), (["quiet", "shop", "stuck"], 1)]:
        text = render(box, output, *names, code=code)
        parse(output, text)
        assert names[-1] in text


@pytest.mark.parametrize("output", WITH_VALUES)
def test_every_format_for_people_has_the_change_and_the_excuse(box, output):
    text = render(box, output, "shop")
    # Markdown escapes with backslashes.
    text = Page(text).text if output == "html" else text.replace("\\", "")
    for words in ("image", "web:1", "web:hotfix", "kubectl-set", "missing", "option9 off"):
        assert words in text
    assert "HorizontalPodAutoscaler web" in text


@pytest.mark.parametrize(
    ("name", "arguments", "code"),
    [("drifted", [], 1), ("in-sync", ["quiet"], 0), ("read-only", ["shop", "--read-only"], 2)],
)
def test_text_report(box, name, arguments, code):
    result = box.drift("check", *arguments).expect(code)
    assert_snapshot(f"{name}.txt", steady(box, f"{result.stdout}--- stderr\n{result.stderr}"))


def test_table_means_text(box):
    assert render(box, "table", "quiet", code=0) == render(box, "text", "quiet", code=0)


def test_colour_is_for_a_terminal_that_wants_it(box):
    coloured = on_terminal(box, "check", "shop")
    plain = on_terminal(box, "check", "shop", NO_COLOR="1")
    assert COLOUR.search(coloured)
    assert "\x1b" not in plain
    assert steady(box, COLOUR.sub("", coloured)) == steady(box, plain)
    assert "\x1b" not in on_terminal(box, "check", "shop", "-o", "json")


def test_narrow_terminal_loses_no_value(box):
    shown = on_terminal(box, "check", "shop", columns=40, NO_COLOR="1")
    for words in ("spec.template.spec.containers[name=main].image", "web:1", "web:hotfix"):
        assert words in re.sub(r"\n +", "", shown)


def test_yaml_is_the_json_report_also_for_a_yaml_1_1_reader(box):
    lookalikes = ["yes", "off", "0644", "1_000", "1e3", "12:30", "2024-01-01", "~", "=", " a\n"]
    data = {f"key{index}": text for index, text in enumerate(lookalikes)} | {"on": "x"}
    App(box).create(config_map("lookalikes", **dict.fromkeys(data, "x")))
    manifest = to_yaml(config_map("lookalikes", **data))
    for arguments in (["shop"], ["--manifest", "-"]):
        report = yaml.safe_load(render(box, "yaml", *arguments, stdin=manifest))
        assert report == check(box, 2, *arguments, stdin=manifest)


def test_junit_counts_drift_as_failures_and_the_unknown_as_errors(box):
    root = ElementTree.fromstring(render(box, "junit", code=1))
    outcomes = {}
    for suite in root.iter("testsuite"):
        counted = [int(suite.get(key)) for key in ("tests", "failures", "errors")]
        assert counted == [len(list(suite.iter(tag))) for tag in ("testcase", "failure", "error")]
        outcomes[suite.get("name")] = counted[1:]
    namespace = box.namespace
    assert outcomes == {
        f"{namespace}/quiet": [0, 0],
        f"{namespace}/shop": [4, 0],
        f"{namespace}/stuck": [0, 1],
        "helm-drift": [0, 1],
    }


def test_error_before_any_release_does_not_pass_for_success(box):
    arguments = ["--kube-context", "absent"]
    root = ElementTree.fromstring(render(box, "junit", *arguments, code=1))
    assert "absent" in ElementTree.tostring(root.find(".//error"), encoding="unicode")
    for output in ("yaml", "markdown", "html"):
        assert "absent" in render(box, output, *arguments, code=1)
    assert ("helm_drift_failed", {}, 1) in samples(render(box, "prometheus", *arguments, code=1))


def test_prometheus_has_each_releases_state(box):
    found = samples(render(box, "prometheus", code=1))

    def gauge(name):
        return {labels["release"]: value for each, labels, value in found if each == name}

    assert gauge("helm_drift_release_in_sync") == {"quiet": 1, "shop": 0, "stuck": 0}
    assert gauge("helm_drift_release_unknown") == {"quiet": 0, "shop": 0, "stuck": 1}
    assert gauge("helm_drift_release_objects_drifted") == {"quiet": 0, "shop": 4, "stuck": 0}


def test_html_is_one_page_that_needs_nothing_else(box):
    source = render(box, "html", code=1)
    attributes = [attributes for _, attributes in Page(source).elements]
    links = {each["href"] for each in attributes if "href" in each} - {"data:,"}
    assert links <= {f"#{each['id']}" for each in attributes if "id" in each}
    assert not any("src" in each for each in attributes)
    assert not re.search(r"@import|url\(", source)


def test_html_opens_with_the_drift_and_folds_away_what_is_in_sync(box):
    page = Page(render(box, "html", code=1))
    folds = [attributes for tag, attributes in page.elements if tag == "details"]
    assert ["open" in each for each in folds if "id" in each] == [True, True, False]
    assert page.text.index("web:hotfix") < page.text.index(f"{box.namespace}/quiet")


@pytest.fixture(scope="module")
def odd(box):
    """The arguments that check a release with markup and control characters wherever they fit."""
    app = App(box, "odd")
    namespace = box.new_namespace()
    role = resource(f"{RBAC}/v1", "Role", ODD_NAME)
    app.declare(config_map(line="a", lines="a\nb\n"), role).helm_upgrade("-n", namespace)
    base = f"namespaces/{namespace}"
    text = MARKUP + CONTROLS
    edit = {"data": {"line": text.replace("\n", " "), "lines": text}}
    edit |= annotations({"helm-drift/hold": text})
    box.api("PATCH", f"/api/v1/{base}/configmaps/settings?fieldManager=<script>|`", edit)
    box.api("DELETE", f"/apis/{RBAC}/v1/{base}/roles")
    return ["odd", "-n", namespace]


@pytest.mark.parametrize("output", FORMATS)
def test_text_from_the_cluster_stays_text(box, odd, output):
    text = render(box, output, *odd)
    if output in ("json", "yaml"):
        report = parse(output, text)
        assert objects(report)["ConfigMap/settings"]["changes"][1]["live"] == MARKUP + CONTROLS
        assert f"Role/{ODD_NAME}" in objects(report)
        assert "\x1b" not in text
        return
    assert {c for c in text if unicodedata.category(c) in ("Cc", "Cf")} <= {"\n"}
    parsed = parse(output, text)
    if output == "html":
        assert [tag for tag, _ in parsed.elements if tag in ("script", "img", "i")] == ["script"]
        assert "<script>a</script> ]]> &" in parsed.text
    elif output == "junit":
        assert "<script>a</script> ]]> &" in "".join(parsed.itertext())
    elif output == "markdown":
        prose = markdown_prose(text)
        assert not re.findall(r"<script|<img|<i>|\[link\]\(|\*\*bold|^# title|`", prose, re.M)


def test_servers_message_stays_text(box):
    refused = refusal(403, "Forbidden", f"not today {CONTROLS}")
    for hook in (failing(about("configmaps"), refused), lambda _: refused):
        result = box.drift("check", "quiet", via=box.proxy(hook)).expect(1)
        assert "title" in result.stdout + result.stderr
        assert not set(result.stdout + result.stderr) & set("\x1b\x07\r\x08\x00\x9b\u202e")


@pytest.fixture(scope="module")
def vault(box):
    """The arguments that check a release whose Secret was edited and copied."""
    declared, edited, added, removed = PASSWORDS
    namespace = box.new_namespace()
    login = secret(password=declared, old=removed)
    App(box, "vault").declare(login, config_map()).helm_upgrade("-n", namespace)
    by_hand = to_yaml(secret(password=edited, extra=added))
    box.kubectl("apply", "-n", namespace, "-f", "-", stdin=by_hand)
    base, by = f"/api/v1/namespaces/{namespace}", "?fieldManager=kubectl-edit"
    copy = annotations({"example.com/previous": f"was {declared}"})
    box.api("PATCH", f"{base}/secrets/login{by}", {"data": {"old": None}} | copy)
    box.api("PATCH", f"{base}/configmaps/settings{by}", annotations({"note": f"use {edited}"}))
    return ["vault", "-n", namespace]


def leaks(result):
    spellings = PASSWORDS + [b64encode(word.encode()).decode().rstrip("=") for word in PASSWORDS]
    return [word for word in spellings if word in result.stdout + result.stderr]


@pytest.mark.parametrize("output", FORMATS)
def test_secrets_appear_in_no_report_and_no_log(box, vault, output):
    result = box.drift("check", *vault, "-o", output, "--debug").expect(2)
    assert leaks(result) == []
    assert output not in WITH_VALUES or "data.password" in result.stdout


def test_secrets_reach_neither_a_template_nor_the_disk(box, vault):
    every_value = "{{#each releases}}{{#each objects}}{{#each changes}}{{#each this}}{{this}} "
    template = box.write("all.hbs", every_value + "{{/each}}" * 4)
    result = box.drift("check", *vault, "--template", template).expect(2)
    assert "data.password" in result.stdout
    assert leaks(result) == []
    kept = files_in(box.home / ".cache/helm-drift") + files_in(box.folder / "tmp")
    assert [file for file in kept if b"-password" in file.read_bytes()] == []


def test_show_secrets_prints_them(box, vault):
    def password(*flags):
        changes = objects(check(box, 2, *vault, *flags))["Secret/login"]["changes"]
        (change,) = (change for change in changes if change["path"] == "data.password")
        return change.get("desired"), change.get("live"), change.get("masked", False)

    assert password() == (None, None, True)
    stored = [b64encode(word.encode()).decode() for word in PASSWORDS[:2]]
    assert password("--show-secrets") == (*stored, False)
    assert PASSWORDS[1] in render(box, "text", *vault, "--show-secrets")


def test_template_is_given_the_json_report(box):
    template = box.write(
        "chat.hbs",
        "{{#each releases}}{{name}} is {{state}}{{#each objects}}{{#each changes}}"
        '{{#if (eq type "removed")}}; {{path}} was {{desired}}{{/if}}'
        '{{#if (eq by "kubectl-set")}}; {{path}}{{/if}}{{/each}}{{/each}}\n{{/each}}',
    )
    assert box.drift("check", "quiet", "shop", "--template", template).expect(2).stdout == (
        "quiet is in_sync\n"
        "shop is drifted; data.retries was 3; spec.template.spec.containers[name=main].image\n"
    )


@pytest.mark.parametrize("text", ["{{#each releases}}", "{{no_such_helper msg}}"])
def test_broken_template_is_an_error_that_names_it(box, text):
    result = box.drift("check", "quiet", "--template", box.write("broken.hbs", text))
    assert "broken.hbs" in error_line(result)


@pytest.mark.parametrize("name", ["report", "rules"])
def test_published_schema_is_valid_and_current(box, name):
    schema(name).check_schema(schema(name).schema)
    published = json.loads((ROOT / f"docs/schemas/{name}.json").read_text())
    assert box.drift("__generate", f"{name}-schema").expect(0).json == published
