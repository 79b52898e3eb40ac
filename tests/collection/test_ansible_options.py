"""From a task's options to the command line, and from a report to the task's result.

The program is faked, so these need no cluster, no binary and no Ansible.
"""

import importlib
import json
import sys
from collections import defaultdict
from types import SimpleNamespace

import pytest
import yaml

from support.process import ROOT

RELEASE = {"release_name": "app", "release_namespace": "shop", "state": "checked"}
EDITED = {
    "kind": "ConfigMap",
    "namespace": "shop",
    "name": "settings",
    "state": "modified",
    "changes": [{"path": "data.mode", "type": "changed", "desired": "fast", "live": "slow"}],
}
EXTRA = {"kind": "ConfigMap", "namespace": "shop", "name": "stray", "state": "extra"}


def report(*objects, changed=True, failed=False, **release):
    release = {"name": "app", "namespace": "shop", "state": "drifted", **release}
    return {
        "schema_version": 1,
        "changed": changed,
        "in_sync": False,
        "failed": failed,
        "msg": "the summary",
        "warnings": [],
        "releases": [release | {"objects": list(objects)}],
    }


class FakeTask:
    """A task in diff mode whose program answers as it is told to."""

    check_mode, diff_mode = False, True

    def __init__(self, options, answer, code):
        self.options = defaultdict(lambda: None, options, drift_binary_path=sys.executable)
        self.warnings = []
        self.warn = self.warnings.append
        self._answer, self._code = answer, code

    def run(self, _program, *arguments):
        stdout = "helm-drift 9.0.0" if arguments == ("--version",) else json.dumps(self._answer)
        return SimpleNamespace(command=" ".join(arguments), code=self._code, stdout=stdout)


@pytest.fixture
def module_utils(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"ansible_module.plugins.module_utils.{name}")


@pytest.fixture
def task_error(module_utils):
    return module_utils("errors").TaskError


@pytest.fixture
def drift(module_utils):
    """Does the work of the module `drift`."""

    def run(answer=None, code=0, **options):
        task = FakeTask(RELEASE | options, answer or report(), code)
        return module_utils("drift_program").check_or_fix(task) | {"warnings": task.warnings}

    return run


@pytest.mark.parametrize(
    ("options", "command"),
    [
        ({}, "check app"),
        ({"state": "fixed", "all_namespaces": False}, "fix app"),
        ({"drift_changed": "people"}, "check app --changed=people"),
        ({"drift_changed": "all"}, "check app --changed=all"),
        ({"drift_extra": True}, "check app --extra"),
        ({"drift_crds": True}, "check app --crds"),
        ({"drift_allow_failed": True, "state": "fixed"}, "fix app --allow-failed"),
        ({"drift_prune": True}, "check app --extra"),
        ({"drift_prune": True, "drift_extra": True}, "check app --extra"),
        ({"drift_prune": True, "state": "fixed"}, "fix app --prune"),
        ({"drift_restart": True}, "check app"),
        ({"drift_restart": True, "state": "fixed"}, "fix app --restart"),
        ({"drift_only": ["A/a", "n/B/b:c"], "state": "fixed"}, "fix app --only=A/a --only=n/B/b:c"),
    ],
)
def test_a_flag_is_passed_only_when_its_option_is_set(drift, options, command):
    expected = [*command.split(), "--namespace=shop", "--output=json"]
    assert sorted(drift(**options)["command"].split()) == sorted(expected)


@pytest.mark.parametrize(
    ("options", "start"),
    [
        ({}, "check app"),
        ({"release_name": None}, "check"),
        ({"release_name": None, "state": "fixed"}, "fix"),
    ],
)
def test_all_namespaces_takes_the_place_of_the_namespace(drift, options, start):
    result = drift(all_namespaces=True, release_namespace=None, **options)
    assert result["command"] == f"{start} --all-namespaces --output=json"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"all_namespaces": True}, "cannot be used with release_namespace"),
        ({"release_namespace": None, "all_namespaces": False}, "release_namespace is required"),
        ({"release_name": None, "state": "fixed"}, "needs release_name"),
        ({"drift_only": ["ConfigMap/settings"]}, "drift_only needs state: fixed"),
        ({"drift_only": [], "state": "fixed"}, "drift_only must not be empty"),
        ({"drift_only": [""], "state": "fixed"}, "drift_only must not be empty"),
    ],
)
def test_an_unclear_scope_is_refused(drift, task_error, options, cause):
    with pytest.raises(task_error, match=cause):
        drift(**options)


def test_an_extra_object_is_shown_and_fails_a_fix_unless_it_is_deleted(drift, task_error):
    found = drift(report(EXTRA), 2)
    assert found["diff"]["prepared"].endswith("@@ ConfigMap shop/stray (extra) @@\n")
    pruned = drift(report(EXTRA | {"action": "deleted"}), state="fixed")
    assert pruned["diff"]["prepared"].endswith("@@ ConfigMap shop/stray (extra, deleted) @@\n")
    assert found["warnings"] == pruned["warnings"] == []
    blocked = report(EXTRA | {"action": "blocked", "reason": "nothing declares it"})
    with pytest.raises(task_error, match="ConfigMap shop/stray: nothing declares it"):
        drift(blocked, 2, state="fixed")


def test_a_failed_release_fails_the_task_and_names_its_hand_edits(drift, task_error):
    answer = report(EDITED, failed=True, state="unknown", reason="revision 2 failed")
    with pytest.raises(task_error) as error:
        drift(answer, 1)
    assert str(error.value) == "the summary\nConfigMap shop/settings: modified"
    diff = error.value.result["diff"]["prepared"]
    assert diff.startswith("--- shop/app: in the cluster (unknown: revision 2 failed)\n")
    assert diff.endswith("-  slow\n+  fast\n")


def test_drift_only_succeeds_or_fails_by_the_exit_code(drift, task_error):
    only = {"state": "fixed", "drift_only": ["ConfigMap/settings"]}
    result = drift(report(EDITED | {"action": "patched"}, EDITED | {"name": "other"}), **only)
    assert (result["changed"], result["drift"]["in_sync"], result["warnings"]) == (True, False, [])
    with pytest.raises(task_error, match="settings: it is held"):
        drift(report(EDITED | {"action": "blocked", "reason": "it is held"}), 2, **only)


def test_body_of_a_new_object_reads_back_as_yaml(module_utils):
    texts = ["web:1", "yes", "1", "", "a: b", "a:", "- a", "# a", "ü", "a\n", "a\nb", "a\n\n  b\n"]
    body = {"texts": texts, "on": [[1.5, None], {"a": {}, "b": [True, []]}], "a b": {"c": "d\ne"}}
    answer = report(chart_changes=[EXTRA | {"type": "added", "body": body}])
    lines = module_utils("diff").diff_text(answer).splitlines()[3:]
    assert {line[:3] for line in lines} == {"+  "}
    assert yaml.safe_load("\n".join(line[3:] for line in lines)) == body


def test_edit_that_stays_has_no_sign_and_many_objects_are_counted(module_utils):
    (change,) = EDITED["changes"]
    kept = EDITED | {"changes": [change | {"fate": "kept"}]}
    objects = [EXTRA | {"kind": kind} for kind in ["Service"] + ["ConfigMap"] * 4]
    common = {"path": "metadata.labels.team", "type": "added", "after": "a", "objects": objects}
    text = module_utils("diff").diff_text(report(kept, preview={"common_changes": [common]}))
    assert " data.mode (changed; kept)\n   slow\n" in text
    assert "@@ 5 objects (changed alike): 4 ConfigMap, 1 Service @@\n" in text
