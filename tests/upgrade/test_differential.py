"""Random edits, decisions and chart changes, then a preview, then the upgrade or the rollback.

The cluster must end as the preview said, field by field, and nothing else may change. Each test is
a seeded series of rounds on one release. DIFFERENTIAL_SEEDS=FIRST:END runs other series than CI's.
"""

import copy
import os
import random
from base64 import b64decode, b64encode
from dataclasses import dataclass

import pytest

from support.app import PERSON, App, Report, by_name
from support.resources import autoscaler, config_map, deployment, job, merged, secret, widget
from support.sandbox import SKIP_SCHEMAS

ROUNDS = 10
SEEDS = range(*map(int, os.environ.get("DIFFERENTIAL_SEEDS", "0:1").split(":")))
WEB, SETTINGS, LOGIN, GEAR = "Deployment/web", "ConfigMap/settings", "Secret/login", "Widget/gear"
OPTIONAL, SEED_JOB = "ConfigMap/optional", "Job/seed"
POD = ("spec", "template")
CONTAINER = (*POD, "spec", "containers", 0)
IN_CONTAINER = "spec.template.spec.containers[name=main]"
# What the server or a controller keeps changing, and the holds, which end by themselves.
NOISE = {
    "status": None,
    "metadata": {
        **dict.fromkeys(["resourceVersion", "managedFields", "generation"]),
        "annotations": dict.fromkeys(
            ["deployment.kubernetes.io/revision", "helm-drift/held-fields"]
        ),
    },
}


@dataclass(frozen=True, repr=False)
class Field:
    """A place that edits and charts change. An `env` variable is known by its name."""

    owner: str
    path: str
    steps: tuple
    is_required: bool = False

    def parent_in(self, body):
        for step in self.steps[:-1]:
            empty = [] if step == "env" else {}
            body = body[step] if isinstance(step, int) else body.setdefault(step, empty)
        return body

    def get(self, body):
        parent, key = self.parent_in(copy.deepcopy(body)), self.steps[-1]
        if isinstance(parent, list):
            return next((item.get("value") for item in parent if item["name"] == key), None)
        value = parent.get(key)
        return b64decode(value).decode() if value and self.owner == LOGIN else value

    def set(self, body, value):
        parent, key = self.parent_in(body), self.steps[-1]
        if isinstance(parent, list):
            at = next((n for n, item in enumerate(parent) if item["name"] == key), len(parent))
            parent[at : at + 1] = [] if value is None else [{"name": key, "value": value}]
        elif value is None:
            parent.pop(key, None)
        else:
            parent[key] = b64encode(value.encode()).decode() if self.owner == LOGIN else value

    def among(self, entries):
        """Returns the entry of a report that is about this field, or about a map around it."""
        for entry in entries:
            short, long = sorted([entry.get("path") or "", self.path], key=len)
            if long == short or long.startswith((f"{short}.", f"{short}[")):
                return entry
        return None

    def __repr__(self):
        return f"{self.owner}:{self.path}"


REPLICAS = Field(WEB, "spec.replicas", ("spec", "replicas"), is_required=True)
FIELDS = [
    REPLICAS,
    Field(WEB, f"{IN_CONTAINER}.image", (*CONTAINER, "image"), is_required=True),
    Field(WEB, f"{IN_CONTAINER}.workingDir", (*CONTAINER, "workingDir")),
    *(Field(WEB, f"{IN_CONTAINER}.env[name={key}]", (*CONTAINER, "env", key)) for key in "AB"),
    *(
        Field(
            WEB, f"spec.template.metadata.annotations.{key}", (*POD, "metadata", "annotations", key)
        )
        for key in "ab"
    ),
    *(Field(owner, f"data.{key}", ("data", key)) for owner in (SETTINGS, LOGIN) for key in "ab"),
    *(Field(GEAR, f"spec.extra.{key}", ("spec", "extra", key)) for key in "ab"),
    Field(GEAR, "spec.colour", ("spec", "colour"), is_required=True),
    Field(OPTIONAL, "data.a", ("data", "a")),
]


def without_empty(value):
    if isinstance(value, list):
        return [without_empty(item) for item in value]
    if not isinstance(value, dict):
        return value
    members = {key: without_empty(member) for key, member in value.items()}
    return {key: member for key, member in members.items() if member not in ({}, [])}


def rest_of(name, body):
    """Returns all of an object that is none of the fields."""
    body = copy.deepcopy(merged(body, NOISE))
    for field in FIELDS:
        if field.owner == name:
            field.set(body, None)
    return without_empty(body)


@dataclass(frozen=True)
class Chart:
    """What one version of the chart declares."""

    values: dict
    has_optional: bool = True
    has_string_data: bool = False
    # Another image is refused, since a Job's template is immutable.
    job_image: str = "seed:1"

    def objects(self, group):
        objects = {
            WEB: deployment(),
            SETTINGS: {**config_map(), "data": {}},
            LOGIN: merged(secret(), {"stringData": None}),
            GEAR: widget(group),
            SEED_JOB: job("seed", self.job_image, suspend=True),
            **({OPTIONAL: config_map("optional")} if self.has_optional else {}),
        }
        for field, value in self.values.items():
            if field.owner in objects:
                field.set(objects[field.owner], value)
        if self.has_string_data:
            data = objects[LOGIN].pop("data")
            objects[LOGIN]["stringData"] = {key: b64decode(data[key]).decode() for key in data}
        return {name: without_empty(body) for name, body in objects.items()}

    def declares(self, field):
        return self.values[field] if self.has_optional or field.owner != OPTIONAL else None


class Series:
    """One release, and the rounds that are played on it."""

    def __init__(self, app, seed, flags):
        self.app, self.random, self.flags = app, random.Random(seed), flags
        self.rules, self.story = [], []
        self.chart = Chart({field: self.value_for(field) for field in FIELDS})
        self.write(self.chart).helm_upgrade(*flags)
        self.charts = {1: self.chart}

    def chance(self, share):
        return self.random.random() < share

    def value_for(self, field):
        if field == REPLICAS:
            return self.random.randint(2, 6)
        values = ["red", "green", "blue", "grey"]
        return self.random.choice(values if field.is_required else [*values, None, None])

    def write(self, chart):
        return self.app.declare(*chart.objects(self.app.group).values(), autoscaler())

    def live(self):
        return {
            name: self.app.get(name) for name in (WEB, SETTINGS, LOGIN, GEAR, OPTIONAL, SEED_JOB)
        }

    def edit(self):
        field = self.random.choice(FIELDS)
        value, body = self.value_for(field), self.app.get(field.owner)
        controller = "kube-controller-manager" if field == REPLICAS else "site-operator"
        author = self.random.choice([PERSON, PERSON, controller])
        if body is None or value == field.get(body):
            return
        field.set(body, value)
        top = field.steps[0]
        self.app.edit(
            field.owner, [{"op": "add", "path": f"/{top}", "value": body[top]}], by=author
        )
        self.story.append(f"{author} sets {field} to {value}")
        if self.chance(0.3):
            self.rules += ["--ignore", str(field)]
            self.story.append("  and it is accepted")
        elif self.chance(0.15):
            holding = ["hold", "app", "--reason=outage", "--only", str(field), *self.rules]
            self.story.append(f"  and holding it exits {self.app.sandbox.drift(*holding).code}")

    def next_chart(self):
        changed = self.random.sample(FIELDS, self.random.choice([0, 1, 2, 4]))
        return Chart(
            self.chart.values | {field: self.value_for(field) for field in changed},
            self.chart.has_optional != self.chance(0.15),
            self.chart.has_string_data != self.chance(0.15),
            "seed:2" if self.chance(0.07) else "seed:1",
        )

    def run(self, *arguments):
        result = self.app.sandbox.drift(*arguments, *self.rules, "-o", "json", "--show-secrets")
        self.story.append(f"{result.command.split(' ', 1)[1]}: exit code {result.code}")
        return Report(result)

    def play_round(self):
        self.story, self.rules = [f"from {self.chart}"], self.rules[-6:]
        for _ in range(self.random.choice([0, 1, 2, 4])):
            self.edit()
        if self.chance(0.07) and self.chart.has_optional and self.app.get(OPTIONAL):
            self.app.delete(OPTIONAL)
            self.story.append(f"{OPTIONAL} is deleted")
        found, before, revisions = self.run("check", "app"), self.live(), len(self.app.history())
        if self.chance(0.2):
            number = self.random.choice(list(self.charts))
            chart, keeping = self.charts[number], None
            preview = self.run("diff", "app", "--revision", str(number))
            outcome = self.app.sandbox.run(
                "helm", "rollback", "app", str(number), "--history-max=0"
            )
            has_failed, action = outcome.code != 0, "rolled_back"
        else:
            chart = self.next_chart()
            keeping = self.random.choice(["", "", "--keep-excused", "--overwrite-excused"])
            flags = [
                *self.flags,
                SKIP_SCHEMAS,
                "--history-max=0",
                "--prune-secrets",
                *keeping.split(),
            ]
            arguments = ["app", self.write(chart).chart, *flags]
            preview = self.run("diff", *arguments)
            outcome = self.run("upgrade", *arguments)
            has_failed, action = outcome.result.code == 1, preview.release["action"]
            assert has_failed or outcome.release["action"] == action, self.tell(preview, outcome)
        self.story.append(f"to {chart}")
        is_refused = any("refusal" in change for change in preview.chart_changes.values())
        has_helm_run = action in ("upgraded", "rolled_back")
        assert has_failed == (is_refused and has_helm_run), self.tell(preview, outcome)
        if has_failed:
            self.recover()
            return
        after = self.live()
        faults = list(untruths(preview, before, after, self.chart, chart if has_helm_run else None))
        if keeping is not None:
            faults += broken_decisions(found, before, after, self.chart, chart, keeping)
        assert faults == [], self.tell(preview, outcome)
        assert len(self.app.history()) == revisions + has_helm_run
        if has_helm_run:
            self.chart = self.charts[revisions + 1] = chart
        if self.chance(0.6):
            self.run("unhold", "app")

    def recover(self):
        is_server_side = self.app.sandbox.helm_major == 4 and not self.flags
        self.write(self.chart).helm_upgrade(
            *self.flags, "--history-max=0", *["--force-conflicts"] * is_server_side
        )

    def tell(self, preview, outcome):
        said = outcome.json["msg"] if isinstance(outcome, Report) else outcome.stderr
        shown = {key: preview.release.get(key) for key in ("objects", "chart_changes")}
        return "\n".join([*self.story, str(preview.json["warnings"]), str(shown), said])


def entries(report, name, key):
    objects = {f"{item['kind']}/{item['name']}": item for item in report.release["objects"]}
    return objects.get(name, {}).get(key, [])


def untruths(preview, before, after, old, new):
    """Yields what is not as the preview said. `new` is None if Helm did not run."""
    changes = preview.chart_changes if new else {}
    for name, body in before.items():
        kind = changes.get(name, {}).get("type")
        is_made = kind == "added" or preview.actions.get(name) == "created"
        is_made |= new is not None and kind != "removed" and preview.states.get(name) == "missing"
        if (after[name] is not None) != (is_made or (body is not None and kind != "removed")):
            yield f"{name} {'exists' if after[name] else 'is gone'}"
        elif body and after[name] and rest_of(name, body) != rest_of(name, after[name]):
            yield f"something else has changed in {name}"
    for field in FIELDS:
        body = before[field.owner]
        if after[field.owner] is None:
            continue
        edit = field.among(entries(preview, field.owner, "changes")) or {}
        lost = by_name(preview.preview["overwritten"]).get(field.owner, {}).get("changes", [])
        by_chart = field.among(changes.get(field.owner, {}).get("changes", []))
        if body is None or edit.get("fate") in ("reverted", "overwritten"):
            expected = (new or old).declares(field)
        elif edit or field.among(entries(preview, field.owner, "excused")):
            expected = field.get(body)
        elif field.among(lost) or (by_chart and not by_chart.get("kept")):
            expected = (new or old).declares(field)
        else:
            expected = field.get(body)
        if field.get(after[field.owner]) != expected:
            yield f"{field} is {field.get(after[field.owner])}, and not {expected}"


def broken_decisions(found, before, after, old, new, keeping):
    """Yields each held or excused field that had to keep its value, and has not."""
    for field in FIELDS:
        if not (before[field.owner] and after[field.owner]):
            continue
        is_held = "hold" in (field.among(entries(found, field.owner, "changes")) or {})
        is_excused = field.among(entries(found, field.owner, "excused")) is not None
        is_unchanged = old.declares(field) == new.declares(field)
        is_kept = keeping == "--keep-excused" or (not keeping and is_unchanged)
        # A variable that the chart drops leaves no place for its value, which is named and saved.
        is_kept &= is_unchanged or not ("env" in field.steps and new.declares(field) is None)
        has_changed = field.get(before[field.owner]) != field.get(after[field.owner])
        if has_changed and (is_held or (is_excused and is_kept)):
            yield f"{field} was not kept"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("each_helm", "flags"),
    [(3, []), (4, []), (4, ["--server-side=false"])],
    ids=["helm3", "helm4-server-side", "helm4-client-side"],
)
def test_cluster_ends_as_the_preview_said(sandbox, each_helm, flags, seed):
    app = App(sandbox)
    app.define_widgets()
    series = Series(app, f"{seed} {each_helm} {flags}", flags)
    for _ in range(ROUNDS):
        series.play_round()
