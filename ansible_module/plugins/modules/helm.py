#!/usr/bin/python
"""Deploys a chart, and corrects drift."""

from __future__ import annotations

DOCUMENTATION = r"""
module: helm
short_description: Deploy a Helm chart, and correct what was changed by hand
version_added: 0.1.0
author: The helm-drift project
description:
  - Installs, upgrades or uninstalls a release. It takes the options of C(kubernetes.core.helm) and
    returns the same keys.
  - The task is C(changed) when the chart, the values or the release's objects in the cluster differ
    from what was deployed, and it leaves them in sync. Otherwise it makes no revision.
  - Drift that remains fails the task, except in check mode.
requirements:
  - helm-drift 0.4.0 or later on the managed host
  - Helm 3.13 or later, or Helm 4, on the managed host
options:
  release_name:
    description: The name of the release.
    type: str
    required: true
    aliases: [name]
  release_namespace:
    description: The namespace in which the release is stored.
    type: str
    required: true
    aliases: [namespace]
  release_state:
    description: Whether the release should be installed.
    type: str
    default: present
    choices: [present, absent]
    aliases: [state]
  on_drift:
    description: What to do when the release's objects were changed in the cluster.
    type: str
    default: upgrade
    choices:
      upgrade: Repair them and then upgrade, so that hooks, O(wait) and the history see it.
      repair: Repair them, and make a revision only if the chart or the values changed too.
      report: Touch nothing and fail, so that nobody's hotfix is overwritten.
  drift_keep_excused:
    description:
      - Keep held values through an upgrade, and excused ones even where the chart changes them.
      - A held value that was carried is still drift, so the task fails after the upgrade.
    type: bool
    default: false
    version_added: 0.3.0
  drift_overwrite_excused:
    description:
      - Give autoscaled, injected, delegated and ignored fields their declared values in an upgrade.
      - By default they keep their live values, unless the chart changes them.
      - It cannot be combined with O(drift_keep_excused=true).
    type: bool
    default: false
  drift_restart:
    description: Roll the workloads that read a ConfigMap or a Secret whose drift is reverted.
    type: bool
    default: false
  drift_crds:
    description: Apply the chart's C(crds/) before Helm runs, where they differ from the cluster's.
    type: bool
    default: false
  chart_ref:
    description:
      - A chart's folder or archive on the managed host, C(REPOSITORY/NAME), an C(oci://) or other
        URL, or a name in O(chart_repo_url).
      - Required with O(release_state=present).
    type: path
  chart_repo_url:
    description: The URL of the repository that holds O(chart_ref).
    type: str
  chart_version:
    description: The chart's version, or a range of them. The latest if not given.
    type: str
  values_files:
    description: Files of values on the managed host, or their URLs. A later one wins.
    type: list
    elements: str
    default: []
  release_values:
    description: Values that win over O(values_files). Helm gets them in a private file.
    type: dict
    default: {}
    aliases: [values]
  set_values:
    description:
      - Values in the syntax of Helm's C(--set), which win over O(release_values).
      - Each item has a C(value), such as V(image.tag=1.2), and may have a C(value_type), which is
        V(raw) (the default), V(string), V(json) or V(file).
      - A raw value is read as one word of a shell, so spaces and backslashes need quotes.
      - Helm gets every string in a private file. Keys, numbers and booleans are on its command
        line, so give a secret that is all digits the type V(string).
    type: list
    elements: dict
  reset_values:
    description: Forget the values of the previous revision.
    type: bool
    default: true
  reuse_values:
    description:
      - Merge the task's values into those of the previous revision.
      - Needs O(reset_values=false).
    type: bool
  reset_then_reuse_values:
    description:
      - Like O(reuse_values), but with the defaults of the new chart.
      - Needs O(reset_values=false) and Helm 3.14.
    type: bool
    default: false
  update_repo_cache:
    description: Run C(helm repo update) first, in check mode too.
    type: bool
    default: false
  dependency_update:
    description:
      - Run C(helm dependency update) on the chart's folder first. Check mode updates a copy.
      - For a packaged chart, Helm fetches only the dependencies that are missing.
    type: bool
    default: false
    aliases: [dep_up]
  wait:
    description: Wait until the objects are ready, or after an uninstall until they are gone.
    type: bool
    default: false
  wait_for_jobs:
    description: With O(wait), also wait until Jobs are complete.
    type: bool
    default: false
  timeout:
    description:
      - How long Helm waits for any one step of an install or upgrade, such as V(10m).
      - Cannot be used with O(wait_timeout).
    type: str
  wait_timeout:
    description: Like O(timeout), but only with O(wait), and for every uninstall.
    type: str
  atomic:
    description: Undo an install or upgrade that fails. Helm then waits, as with O(wait).
    type: bool
    default: false
  cleanup_on_fail:
    description: Delete the objects that a failed upgrade created. Cannot be used with O(replace).
    type: bool
    default: false
  force:
    description:
      - Upgrade even if nothing changed, and have Helm replace the objects in place of patching.
      - Cannot be used with O(server_side) or O(force_conflicts).
    type: bool
    default: false
  server_side:
    description:
      - Whether Helm uses server-side apply. V(auto) keeps the way of the previous revision.
      - Needs Helm 4.
    type: str
    choices: [auto, "true", "false"]
  force_conflicts:
    description: Have server-side apply take fields from other managers. Needs Helm 4.
    type: bool
    default: false
  replace:
    description:
      - Use the name of a release that failed, or that was uninstalled with O(purge=false). The
        module does that in any case.
      - With it, old values are never reused and O(take_ownership) is ignored.
      - Cannot be used with O(history_max), or to uninstall.
    type: bool
    default: false
  purge:
    description: Remove the release's history when it is uninstalled.
    type: bool
    default: true
  disable_hook:
    description: Run none of the chart's hooks.
    type: bool
    default: false
  history_max:
    description: How many revisions Helm keeps. V(0) keeps all.
    type: int
  post_renderer:
    description: What edits the rendered manifest. A program for Helm 3, a plugin's name for Helm 4.
    type: str
  create_namespace:
    description: Create O(release_namespace) on install if it is missing.
    type: bool
    default: false
  skip_crds:
    description: Do not install the chart's C(crds) folder.
    type: bool
    default: false
  plain_http:
    description: Download the chart from its registry without TLS.
    type: bool
    default: false
  take_ownership:
    description: Adopt objects that exist and do not belong to the release. Needs Helm 3.17.
    type: bool
    default: false
  skip_schema_validation:
    description: Do not hold the values against the chart's schema. Needs Helm 3.16.
    type: bool
    default: false
  insecure_skip_tls_verify:
    description:
      - Do not verify the certificate of the chart's server.
      - For that of the cluster, see O(validate_certs).
    type: bool
    default: false
    aliases: [skip_tls_certs_check]
  binary_path:
    description: The C(helm) program on the managed host. Found on E(PATH) if not given.
    type: path
extends_documentation_fragment:
  - helm_drift.core.common
notes:
  - Ansible logs a task's options, and RV(status) holds the release's values. Set C(no_log) on a
    task whose values are secret.
seealso:
  - module: helm_drift.core.drift
"""

EXAMPLES = r"""
- name: Deploy the shop, and correct any hand edit
  helm_drift.core.helm:
    release_name: shop
    release_namespace: shop
    chart_ref: ./charts/shop
    create_namespace: true
    atomic: true
    wait: true
    timeout: 10m
    values:
      memory: 512Mi

- name: Deploy from a repository, unless someone has made a hotfix
  helm_drift.core.helm:
    release_name: shop
    release_namespace: shop
    chart_repo_url: https://charts.example.com
    chart_ref: shop
    chart_version: 1.4.0
    on_drift: report

- name: Repair without a new revision, and accept some differences
  helm_drift.core.helm:
    release_name: shop
    release_namespace: shop
    chart_ref: oci://registry.example.com/charts/shop
    on_drift: repair
    drift_rules:
      ignore:
        - kind: Deployment
          paths: [spec.replicas]
      recreate:
        - kind: Job

- name: Uninstall the shop
  helm_drift.core.helm:
    release_name: shop
    release_namespace: shop
    state: absent
"""

RETURN = r"""
command:
  description: The command line of helm-drift, or with O(release_state=absent) that of Helm.
  returned: when a program ran
  type: str
  sample: /usr/local/bin/helm-drift upgrade shop ./charts/shop --reset-values --namespace=shop
stdout:
  description: What Helm printed. Empty when nothing changed, and in check mode.
  returned: when a program ran
  type: str
stderr:
  description: Helm's warnings and errors. Empty when nothing changed, and in check mode.
  returned: when a program ran
  type: str
status:
  description:
    - The release after the task, or null if there is none.
    - In check mode it has only C(values) and C(release_values). Each then holds C(current), the
      release's values, and C(declared), the whole status. Both are empty without a release.
    - When the task fails, the values are left out, since Ansible prints the result.
  returned: success
  type: dict
  contains:
    name:
      description: The release's name.
      type: str
    namespace:
      description: The release's namespace.
      type: str
    revision:
      description: The number of the newest revision.
      type: str
      sample: "7"
    updated:
      description: When that revision was deployed.
      type: str
      sample: 2026-01-02 03:04:05.123456789 +0000 UTC
    status:
      description: Helm's status of that revision.
      type: str
      sample: deployed
    chart:
      description: The chart's name and version.
      type: str
      sample: shop-1.4.0
    app_version:
      description: The chart's C(appVersion).
      type: str
    release_values:
      description: The values that were given, without the chart's defaults.
      type: dict
    values:
      description: The same as RV(status.release_values).
      type: dict
drift:
  description:
    - The JSON report of helm-drift. It holds no value of a Secret.
    - Null with O(release_state=absent).
  returned: when helm-drift ran, and on success
  type: dict
  contains:
    drifted:
      description: Whether there was drift at the start.
      type: bool
    in_sync:
      description: Whether everything was in sync at the end.
      type: bool
    releases:
      description:
        - The one release, with the C(action) that was taken and its C(causes), the C(objects) that
          differed and the C(chart_changes).
        - In check mode and in diff mode, it also has a C(preview).
      type: list
      elements: dict
"""

from ..module_utils.options import HELM_MODULE
from ..module_utils.release import deploy, remove
from ..module_utils.task import run_module


def main() -> None:
    """Runs the module."""
    run_module(
        HELM_MODULE,
        lambda task: remove(task) if task.options["release_state"] == "absent" else deploy(task),
    )


if __name__ == "__main__":
    main()
