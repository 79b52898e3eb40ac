"""Documentation of the options that both modules take."""

from __future__ import annotations


class ModuleDocFragment:
    """Ansible finds a fragment by this class name."""

    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - The path of a kubeconfig, or its content as a dictionary. Content is never logged.
      - On a local connection a path is searched for as a role's files are, and a file that is
        encrypted with Ansible Vault is decrypted.
      - Falls back on E(K8S_AUTH_KUBECONFIG), and then on what Helm would use.
    type: raw
    aliases: [kubeconfig_path]
  context:
    description:
      - The kubeconfig's context. Cannot be used with O(ca_cert).
      - Falls back on E(K8S_AUTH_CONTEXT).
    type: str
    aliases: [kube_context]
  host:
    description: The URL of the API server. Falls back on E(K8S_AUTH_HOST).
    type: str
  api_key:
    description: A bearer token for the API server. Falls back on E(K8S_AUTH_API_KEY).
    type: str
  ca_cert:
    description:
      - A file with the authority of the API server's certificate.
      - Falls back on E(K8S_AUTH_SSL_CA_CERT).
    type: path
    aliases: [ssl_ca_cert]
  validate_certs:
    description:
      - Whether to verify the API server's certificate.
      - Falls back on E(K8S_AUTH_VERIFY_SSL).
    type: bool
    default: true
    aliases: [verify_ssl]
  drift_binary_path:
    description:
      - The C(helm-drift) program on the managed host.
      - Falls back on E(HELM_DRIFT_BIN), and then on E(PATH).
    type: path
  drift_rules:
    description:
      - Rules that say which differences to accept and which objects may be recreated.
      - The path of a file on the managed host, its content as a dictionary, or a list of these.
      - A C(fleet.yaml) or a Flux HelmRelease is read as it is.
    type: raw
  drift_ignore:
    description:
      - Differences to accept, each as C(KIND/NAME), C(KIND/NAME:PATH) or C(KIND/NAME:missing).
    type: list
    elements: str
    default: []
  drift_added:
    description: Whose additions to an object are drift.
    type: str
    default: people
    choices:
      people: Those made with kubectl, k9s, dashboards and the like.
      all: Everyone's but Helm's and the control plane's.
      none: Nobody's.
  drift_changed:
    description:
      - Whose changes to declared values are drift.
      - A change that has no recorded author always counts.
    type: str
    default: all
    choices:
      all: Everyone's.
      people: Those made with kubectl, k9s, dashboards and the like.
    version_added: 0.3.0
  drift_recreate:
    description:
      - Delete an object and create it again when its repair would change an immutable field.
      - The object is saved first. What may hold data or an address, such as a
        PersistentVolumeClaim, is spared unless a rule names its kind.
    type: bool
    default: false
  drift_prune_secrets:
    description:
      - Remove keys that were added to a Secret.
      - Such a key may exist nowhere else, so by default it stays, and counts as drift that remains.
    type: bool
    default: false
  drift_backup:
    description:
      - Save a Secret on the managed host before it loses a value that no revision holds.
      - Cannot be false together with O(drift_backup_dir).
    type: bool
    default: true
    version_added: 0.2.0
  drift_backup_dir:
    description: A folder on the managed host in which each object is saved before it is repaired.
    type: path
  drift_history:
    description: Note each repair and upgrade in the release's history, in the cluster.
    type: bool
    default: true
attributes:
  check_mode:
    description: Asks the API server what would change, and changes nothing in the cluster.
    support: full
  diff_mode:
    description:
      - Shows each field that differs, with both values. Those of Secrets are hidden.
      - For an upgrade it shows what C(helm-drift diff) does, such as whole new objects, hooks and
        the workloads that roll.
    support: full
  action_group:
    description: Takes C(module_defaults) from C(group/helm_drift.core.helm).
    support: full
    membership: [helm_drift.core.helm]
"""
