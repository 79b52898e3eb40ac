"""Takes each release in tests/scenarios from its install through drift and repair to an upgrade."""

import json
from contextlib import ExitStack

import pytest

from support.crds import create_crd
from support.process import ROOT
from support.sandbox import SKIP_SCHEMAS, Sandbox
from support.scenario import Scenario
from support.verdicts import check, drift, objects, report_of

RUNS = [
    pytest.param(path, helm, id=f"{path.stem}-helm{helm}")
    for path in sorted((ROOT / "tests/scenarios").glob("*.yaml"))
    for helm in Scenario.read(path).helm
]


@pytest.mark.parametrize(("path", "helm"), RUNS)
def test_scenario(request, tmp_path, path, helm):
    needs = Scenario.read(path)
    cluster = request.getfixturevalue("private_cluster" if needs.private_cluster else "cluster")
    if cluster.version < tuple(needs.since):
        pytest.skip(f"needs Kubernetes {needs.since}")
    with ExitStack() as cleanup:
        sandbox = Sandbox(cluster, tmp_path, helm, cleanup)
        scenario = Scenario.read(path, sandbox.namespace)
        chart = install(sandbox, scenario)
        assert drift(check(sandbox, 0, "app")) == set()

        sandbox.shell(scenario.script("edit"))
        report = check_as_admin(sandbox, scenario.cases)
        check_as_reader(sandbox, scenario.cases, report)
        paste_into_rules(sandbox, report)
        fix(sandbox, scenario, report)
        upgrade(sandbox, scenario, chart)


def install(sandbox, scenario):
    for crd in scenario.crds:
        create_crd(sandbox, **crd)
    sandbox.shell(scenario.setup + scenario.script("setup"))
    return sandbox.install(scenario.template)


def state_of(case):
    return case.state or ("modified" if case.drift else "excused" if case.excused else None)


def is_drifted(case):
    return state_of(case) not in (None, "excused")


def expected_change(change):
    implied = "added" if "desired" not in change else "changed" if "live" in change else "removed"
    return {"type": implied, **change}


def reported_change(change, expected):
    keys = {"type", "desired", "live"} | expected.keys()
    return {key: value for key, value in change.items() if key in keys}


def excuses(entry):
    return {item["path"]: item["code"] for item in entry.get("excused", []) if item.get("path")}


def as_text(value):
    """Python takes `False` for `0`, and text gives the better diff."""
    return json.dumps(value, indent=1, sort_keys=True)


def check_as_admin(sandbox, cases):
    result = sandbox.drift("check", "app", "-o", "json")
    expected = {
        case.name: {
            "state": state_of(case),
            "drift": {path: expected_change(change) for path, change in case.drift.items()},
            "excused": case.excused,
        }
        for case in cases
        if state_of(case)
    }
    wanted = {case.name: case.drift for case in cases}
    reported = {
        name: {
            "state": entry["state"],
            "drift": {
                change["path"]: reported_change(
                    change, wanted.get(name, {}).get(change["path"], {})
                )
                for change in entry.get("changes", [])
            },
            "excused": excuses(entry),
        }
        for name, entry in objects(result.json).items()
    }
    assert as_text(reported) == as_text(expected)
    report = report_of(result, 2 if any(map(is_drifted, cases)) else 0)
    assert report["warnings"] == []
    assert all(change["confirmed"] for change in changes(report).values())
    return report


def changes(report):
    return {
        f"{name}:{change['path']}": change
        for name, entry in objects(report).items()
        for change in entry.get("changes", [])
    }


def all_excuses(report):
    return {name: excuses(entry) for name, entry in objects(report).items() if excuses(entry)}


def check_as_reader(sandbox, cases, admins):
    unseen = {f"{case.name}:{path}" for case in cases for path in case.needs_dry_run}
    excused = all_excuses(admins)
    for case in cases:
        for path in case.admitted:
            excused.setdefault(case.name, {})[path] = "admission"
    proxy = sandbox.proxy()
    for flags, options in [([], {"user": "reader"}), (["--read-only"], {"via": proxy})]:
        result = sandbox.drift("check", "app", *flags, "-o", "json", **options)
        assert drift(result.json) == drift(admins) - unseen, result.command
        report = report_of(result, 2 if drift(result.json) else 0)
        assert all_excuses(report) == excused
        is_unsure = not all(change["confirmed"] for change in changes(report).values())
        assert len(report["warnings"]) == is_unsure
    assert {request.method for request in proxy.requests} == {"GET"}


def paste_into_rules(sandbox, report):
    """Rules with the printed paths, or with the pointers, accept every change."""
    modified = [entry for entry in objects(report).values() if entry["state"] == "modified"]
    rest = drift(report) - changes(report).keys()
    for form in ("path", "pointer") if modified else ():
        rules = [
            {"kind": entry["kind"], "name": entry["name"], "paths": [change[form]]}
            for entry in modified
            for change in entry["changes"]
        ]
        file = sandbox.write("rules.json", json.dumps({"ignore": rules}))
        assert drift(sandbox.drift("check", "app", "--rules", file, "-o", "json").json) == rest


def fix(sandbox, scenario, before):
    blocked = {case.name for case in scenario.cases if case.blocked}
    code = 2 if blocked else 0
    actions = {
        case.name: "blocked"
        if case.blocked
        else "created"
        if case.state == "missing"
        else "patched"
        for case in filter(is_drifted, scenario.cases)
    }
    fixed = objects(report_of(sandbox.drift("fix", "app", "-o", "json"), code))
    assert {name: it["action"] for name, it in fixed.items() if it.get("action")} == actions

    after = check(sandbox, code, "app")
    assert drift(after) == {line for line in drift(before) if line.split(":")[0] in blocked}
    assert all_excuses(after) == all_excuses(before)
    sandbox.shell(scenario.script("verify"))


def upgrade(sandbox, scenario, chart):
    for case in scenario.cases:
        if case.blocked:
            sandbox.kubectl("patch", case.name, "--type=merge", "-p=metadata: {finalizers: null}")
            sandbox.kubectl("delete", case.name, "--ignore-not-found")
    is_forced = scenario.conflicts_after_fix and sandbox.helm_major == 4
    flags = ["--force-conflicts"] if is_forced else []
    sandbox.helm("upgrade", "app", chart, SKIP_SCHEMAS, *flags)
    assert check(sandbox, 0, "app")["releases"][0]["revision"] == 2
