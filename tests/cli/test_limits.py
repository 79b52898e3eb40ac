"""Input past the limits is refused by name, with little memory. Input below them works."""

import gzip
import json
from base64 import b64encode

import pytest

from support.app import App, Report
from support.background import run_limited
from support.resources import config_map, deployment, merged, resource, to_yaml, widget

MIB = 1 << 20
# What bad input may cost before it is refused: KiB of data, and seconds of processor time.
BUDGET = f"-d {512 * 1024} -t 60"
HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n"

ALIASES = "l0: &l0 [x, x, x, x]\n" + "".join(
    f"l{level + 1}: &l{level + 1} [{', '.join([f'*l{level}'] * 4)}]\n" for level in range(40)
)
RUNAWAYS = {
    "aliases": (ALIASES, "alias"),
    "repeated-text": (f"a: &a {'x' * MIB}\nb: [{', '.join(['*a'] * 2000)}]", "alias"),
    "alias-in-itself": ("a: &a [*a]", "alias"),
    "flow-lists": ("a: " + "[" * 200_000, "nested"),
    "flow-maps": ("a: " + "{a: " * 200_000, "nested"),
    "block-lists": ("a:\n" + "- " * 200_000, "nested"),
    "json": ('{"a":' * 200_000 + "1" + "}" * 200_000, "nested"),
}


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def refused(sandbox, *arguments):
    """Returns the one line with which the binary refuses."""
    result = run_limited(sandbox, BUDGET, *arguments).expect(1)
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    assert len(line) < 500
    return line


@pytest.mark.parametrize("flag", ["--manifest", "--rules"])
def test_runaway_file_is_refused_by_name(sandbox, flag):
    for name, (text, cause) in RUNAWAYS.items():
        sandbox.write("input.yaml", text.encode())
        line = refused(sandbox, "check", flag, "input.yaml")
        assert "input.yaml" in line, name
        assert cause in line, name


@pytest.mark.parametrize(
    "flag", ["--manifest", "--rules", "--template", "--kubeconfig", "--kube-ca-file"]
)
def test_file_past_the_size_limit_or_without_end_is_refused(sandbox, flag):
    with sandbox.write("huge.yaml", "").open("wb") as sparse:
        sparse.truncate(4096 * MIB)
    for file in ("huge.yaml", "/dev/zero"):
        line = refused(sandbox, "check", flag, file)
        assert file in line
        assert "100 MiB" in line


def test_endless_stdin_is_refused(sandbox):
    script = f"ulimit {BUDGET}; yes '# more' | helm-drift check --manifest -"
    assert "100 MiB" in sandbox.run("bash", "-c", script).expect(1).stderr


def test_folder_that_contains_itself_is_read_once(sandbox, app):
    app.create(config_map(), by="kubectl-client-side-apply")
    folder = sandbox.write("manifests/settings.yaml", to_yaml(config_map())).parent
    (folder / "again").symlink_to(folder)
    (folder / "and-again").symlink_to(folder)
    assert app.report("check", "--manifest", folder, code=0).release["objects_checked"] == 1


def test_template_that_includes_itself_is_refused(sandbox, app):
    app.install(config_map())
    loop = '{{#*inline "a"}}{{> b}}{{/inline}}{{#*inline "b"}}{{> a}}{{/inline}}{{> a}}'
    assert "loop.hbs" in refused(sandbox, "check", "--template", sandbox.write("loop.hbs", loop))


def test_template_that_is_nested_too_deep_is_refused(sandbox):
    for opener, closer in [("{{#if a}}", "{{/if}}"), ("{{json (json ", "a)}}")]:
        for depth in (60, 50_000):
            template = sandbox.write("deep.hbs", opener * depth + closer * depth)
            assert "deep.hbs" in refused(sandbox, "check", "--template", template)


def store(app, payload):
    """Writes a release record as Helm would, around any payload."""
    labels = {"owner": "helm", "name": app.name, "version": "1", "status": "deployed"}
    data = {"release": b64encode(payload).decode()} if payload is not None else {}
    name = app.record(1).removeprefix("Secret/")
    record = resource("v1", "Secret", name, type="helm.sh/release.v1", data=data)
    app.create(merged(record, {"metadata": {"labels": labels}}), by="helm")


def release_json(app, manifest):
    release = {"name": app.name, "namespace": app.sandbox.namespace, "version": 1}
    chart = {"metadata": {"name": "app", "version": "1.0.0"}}
    content = {"info": {"status": "deployed"}, "chart": chart, "manifest": manifest}
    return json.dumps(release | content).encode()


def packed(content):
    return b64encode(gzip.compress(content))


def test_broken_releases_are_unknown_and_hide_no_other(sandbox, app):
    app.install(config_map())
    app.edit("ConfigMap/settings", {"data": {"mode": "debug"}})
    spaces = gzip.compress(b" " * 100 * MIB)
    payloads = {
        "no-data": lambda _: None,
        "not-base64": lambda _: b"\xff\x00 what?",
        "not-json": lambda _: packed(b"private-text"),
        "not-a-release": lambda _: packed(b"{}"),
        "cut-short": lambda broken: packed(release_json(broken, HEAD))[:-24],
        "wrong-type": lambda broken: packed(release_json(broken, ["private-text"])),
        "bad-yaml": lambda broken: packed(release_json(broken, HEAD + 'data: {a: "private-text')),
        "aliases": lambda broken: packed(release_json(broken, HEAD + ALIASES)),
        "nesting": lambda broken: packed(release_json(broken, HEAD + "a: " + "[" * 200_000)),
        "too-large": lambda broken: packed(release_json(broken, HEAD) + b" " * 101 * MIB),
        "many-members": lambda _: b64encode(spaces * 7),
    }
    for name, payload in payloads.items():
        broken = App(sandbox, name)
        store(broken, payload(broken))

    report = Report(run_limited(sandbox, BUDGET, "fix", "--all-releases", "-o", "json").expect(1))
    assert report.release_states == dict.fromkeys(payloads, "unknown") | {"app": "drifted"}
    reasons = {release["name"]: release.get("reason") for release in report.json["releases"]}
    assert "100 MiB" in reasons["too-large"]
    assert "private-text" not in report.output
    app.check()


def test_release_just_below_the_size_limit_is_read(sandbox, app):
    store(app, packed(release_json(app, HEAD) + b" " * 99 * MIB))
    report = Report(run_limited(sandbox, BUDGET, "check", "app", "-o", "json").expect(2))
    assert report.states == {"ConfigMap/settings": "missing"}


def nested(depth, value):
    for _ in range(depth):
        value = {"a": value}
    return value


def test_deep_objects(app):
    app.define_widgets()
    app.install(widget(app.group, extra=nested(100, "declared")), config_map())
    app.edit("Widget/gear", {"spec": {"extra": nested(100, "edited")}})
    (change,) = app.fix()["Widget/gear"]["changes"]
    assert change["path"] == "spec.extra" + ".a" * 100
    app.check()

    app.edit("Widget/gear", {"spec": {"extra": nested(500, "edited")}})
    app.edit("ConfigMap/settings", {"data": {"mode": "debug"}})
    states = app.check(code=1).states
    assert states == {"Widget/gear": "unknown", "ConfigMap/settings": "modified"}


def test_thousands_of_aliases_are_read(sandbox, app):
    app.create(config_map(**{f"k{n}": "same" for n in range(5000)}), by="kubectl-client-side-apply")
    copies = "".join(f"  k{number}: *value\n" for number in range(1, 5000))
    app.report(
        "check", "--manifest", "-", code=0, stdin=f"{HEAD}data:\n  k0: &value same\n{copies}"
    )


def fix_within_budget(sandbox, declared):
    file = sandbox.write("long.json", json.dumps(declared))
    report = Report(run_limited(sandbox, BUDGET, "fix", "--manifest", file, "-o", "json").expect(0))
    (repaired,) = report.release["objects"]
    return repaired["changes"]


def test_keyed_list_of_ten_thousand_items(sandbox, app):
    declared = deployment()
    declared["spec"]["replicas"] = 0
    variables = [{"name": f"V{number}", "value": "1"} for number in range(10_000)]
    (container,) = declared["spec"]["template"]["spec"]["containers"]
    container["env"] = [*variables[1:-1], {"name": "V9999", "value": "2"}]
    app.create(declared, by="kubectl-client-side-apply")
    app.delete_at_end("Deployment/web")
    container["env"] = variables

    changes = fix_within_budget(sandbox, declared)
    assert [change["type"] for change in changes] == ["removed", "changed"]
    assert (
        app.get("Deployment/web")["spec"]["template"]["spec"]["containers"][0]["env"] == variables
    )


def test_unkeyed_list_of_ten_thousand_items_that_all_differ(sandbox, app):
    app.define_widgets()
    live, declared = ([{"host": f"{side}-{n}"} for n in range(10_000)] for side in ("old", "new"))
    app.create(widget(app.group, extra=live), by="kubectl-client-side-apply")
    fix_within_budget(sandbox, widget(app.group, extra=declared))
    assert app.get("Widget/gear")["spec"]["extra"] == declared


def test_map_with_more_edits_than_one_patch_may_have_steps(sandbox, app):
    live, declared = ({f"k{n}": side for n in range(10_001)} for side in ("old", "new"))
    app.create(config_map(**live), by="kubectl-client-side-apply")
    assert len(fix_within_budget(sandbox, config_map(**declared))) == 10_001
    assert app.get("ConfigMap/settings")["data"] == declared
