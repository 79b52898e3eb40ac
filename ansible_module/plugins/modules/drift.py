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
  - helm-drift 0.4.0 or later on the managed host
options:
  release_name:
    description:
      - The release. Without it, every release in the namespace is checked.
      - Required with O(state=fixed), unless O(all_namespaces=true).
    type: str
    aliases: [name]
  release_namespace:
    description:
      - The namespace in which the release is stored.
      - Required, unless O(all_namespaces=true).
    type: str
    aliases: [namespace]
  all_namespaces:
    description:
      - Take every release in every namespace, or those called O(release_name) wherever they are.
      - With O(state=fixed) and no O(release_name), every release in the cluster is repaired.
      - Cannot be true together with O(release_namespace). If C(module_defaults) sets that, set it
        to V(null) on the task.
    type: bool
    default: false
    version_added: 0.3.0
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
  drift_extra:
    description:
      - Count an object as drift if nothing declares or owns it, and it either carries the release's
        annotations or was made by a person and targets or selects the release's workloads.
      - With O(state=fixed) it stays and fails the task, unless O(drift_prune=true).
    type: bool
    default: false
    version_added: 0.3.0
  drift_prune:
    description:
      - Save and delete the objects that O(drift_extra) finds. What may hold data or an address,
        such as a PersistentVolumeClaim, is spared.
      - Implies O(drift_extra), and with O(state=checked) does nothing more.
    type: bool
    default: false
    version_added: 0.3.0
  drift_crds:
    description:
      - Also compare the definitions in the chart's C(crds) folder, but not those of its subcharts.
    type: bool
    default: false
    version_added: 0.3.0
  drift_allow_failed:
    description:
      - Judge a release whose newest revision failed by its hand edits, which are what matches
        neither that revision nor the last deployed one.
      - O(state=fixed) reverts those on which both revisions agree.
    type: bool
    default: false
    version_added: 0.3.0
  drift_only:
    description:
      - Revert only this drift, each item as C([NAMESPACE/]KIND/NAME[:PATH]).
      - The task succeeds once that is reverted, even if other drift leaves RV(drift.in_sync) false.
      - An empty list is an error.
      - Needs O(state=fixed).
    type: list
    elements: str
    version_added: 0.3.0
  drift_restart:
    description:
      - Roll the workloads that read a ConfigMap or Secret that was repaired.
      - Does nothing with O(state=checked).
    type: bool
    default: false
    version_added: 0.3.0
  binary_path:
    description:
      - Not used. It is accepted so that the action group's C(module_defaults) can name a Helm.
    type: path
extends_documentation_fragment:
  - helm_drift.core.common
notes:
  - A release that does not exist, or that cannot be read in full, fails the task.
  - So does one whose newest revision failed, unless O(drift_allow_failed=true).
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

- name: Revert one key, and roll the workloads that read it
  helm_drift.core.drift:
    release_name: shop
    release_namespace: shop
    state: fixed
    drift_only:
      - ConfigMap/shop:data.mode
    drift_restart: true

- name: Show what people changed or left behind, in the whole cluster
  helm_drift.core.drift:
    all_namespaces: true
    drift_changed: people
    drift_extra: true
  diff: true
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

from ..module_utils.drift_program import check_or_fix
from ..module_utils.options import DRIFT_MODULE
from ..module_utils.task import run_module


def main() -> None:
    """Runs the module."""
    run_module(DRIFT_MODULE, check_or_fix)


if __name__ == "__main__":
    main()
