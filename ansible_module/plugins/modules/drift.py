#!/usr/bin/python
"""Checks or repairs releases that something else deploys."""

from __future__ import annotations

DOCUMENTATION = r"""
module: drift
short_description: Find or repair what was changed by hand in a Helm release
version_added: 0.1.0
author: The helm-drift project
description:
  - Compares the manifest that Helm stored for a release with the objects in the cluster, and can
    revert the differences.
  - It needs neither the chart nor Helm and makes no revision, so it suits releases that a
    pipeline, Flux or Terraform deploys.
requirements:
  - helm-drift 0.1.0 or later on the managed host
options:
  release_name:
    description:
      - The release. Without it, every release in the namespace is checked.
      - Required with O(state=fixed).
    type: str
    aliases: [name]
  state:
    description: What to do about drift.
    type: str
    default: checked
    choices:
      checked: Report it as C(changed), and write nothing. The right to read is enough.
      fixed: Revert it. Drift that remains fails the task, except in check mode.
  timeout:
    description: The limit for the whole run, such as V(90s). Five minutes if not given.
    type: str
  binary_path:
    description:
      - Not used. It is accepted so that the action group's C(module_defaults) can name a Helm.
    type: path
extends_documentation_fragment:
  - helm_drift.core.common
notes:
  - A release that does not exist, or that cannot be read in full, fails the task.
seealso:
  - module: helm_drift.core.helm
"""

EXAMPLES = r"""
- name: Stop if anyone changed the release by hand
  helm_drift.core.drift:
    release_name: shop
    release_namespace: shop
  register: shop
  failed_when: shop is failed or shop.drift.drifted

- name: Show the drift of every release in a namespace
  helm_drift.core.drift:
    release_namespace: monitoring
  diff: true

- name: Revert hand edits, but leave the number of replicas alone
  helm_drift.core.drift:
    release_name: shop
    release_namespace: shop
    state: fixed
    drift_ignore:
      - Deployment/shop:spec.replicas
    drift_backup_dir: ~/shop-backups
"""

RETURN = r"""
command:
  description: The command line of helm-drift.
  returned: when helm-drift ran
  type: str
  sample: /usr/local/bin/helm-drift check shop --namespace=shop --output=json
msg:
  description: What was found or done, in one line.
  returned: always
  type: str
  sample: 1 of 3 objects drifted in shop/shop
drift:
  description: The JSON report of helm-drift. It holds no value of a Secret.
  returned: when helm-drift ran
  type: dict
  contains:
    drifted:
      description: Whether there was drift at the start.
      type: bool
    in_sync:
      description: Whether everything was in sync at the end.
      type: bool
    releases:
      description: Each release, with its C(objects) that differ and their C(changes).
      type: list
      elements: dict
"""

from typing import Any

from ..module_utils.drift_program import HelmDrift, conclude
from ..module_utils.options import DRIFT_MODULE
from ..module_utils.task import Task, run_module


def check_or_fix(task: Task) -> dict[str, Any]:
    """Runs `helm-drift check` or `helm-drift fix`."""
    options = task.options
    fixing = options["state"] == "fixed"
    arguments = [options["release_name"]] if options["release_name"] else []
    if options["timeout"]:
        arguments.append(f"--timeout={options['timeout']}")
    done, report = HelmDrift(task).run("fix" if fixing else "check", *arguments)
    must_converge = fixing and not task.check_mode
    return conclude(task, done, report, must_converge=must_converge, command=done.command)


def main() -> None:
    """Runs the module."""
    run_module(DRIFT_MODULE, check_or_fix)


if __name__ == "__main__":
    main()
