"""The options of both modules, and the combinations that are refused."""

from __future__ import annotations

from typing import Any

from ansible.module_utils.basic import env_fallback


def _option(kind: str, *aliases: str, env: str = "", **more: Any) -> dict[str, Any]:
    option = {"type": kind, **more}
    if aliases:
        option["aliases"] = list(aliases)
    if env:
        option["fallback"] = (env_fallback, [env])
    return option


def _switch(*aliases: str) -> dict[str, Any]:
    return _option("bool", *aliases, default=False)


_SHARED = {
    "binary_path": _option("path"),
    "kubeconfig": _option("raw", "kubeconfig_path", env="K8S_AUTH_KUBECONFIG"),
    "context": _option("str", "kube_context", env="K8S_AUTH_CONTEXT"),
    "host": _option("str", env="K8S_AUTH_HOST"),
    "api_key": _option("str", env="K8S_AUTH_API_KEY", no_log=True),
    "ca_cert": _option("path", "ssl_ca_cert", env="K8S_AUTH_SSL_CA_CERT"),
    "validate_certs": _option("bool", "verify_ssl", env="K8S_AUTH_VERIFY_SSL", default=True),
    "drift_binary_path": _option("path", env="HELM_DRIFT_BIN"),
    "drift_rules": _option("raw"),
    "drift_ignore": _option("list", elements="str", default=[]),
    "drift_added": _option("str", choices=["all", "none", "people"], default="people"),
    "drift_changed": _option("str", choices=["all", "people"], default="all"),
    "drift_recreate": _switch(),
    "drift_prune_secrets": _switch(),
    "drift_backup": _option("bool", default=True),
    "drift_backup_dir": _option("path"),
    "drift_history": _option("bool", default=True),
}

HELM_MODULE: dict[str, Any] = {
    "argument_spec": {
        **_SHARED,
        "release_name": _option("str", "name", required=True),
        "release_namespace": _option("str", "namespace", required=True),
        "release_state": _option("str", "state", choices=["present", "absent"], default="present"),
        "on_drift": _option("str", choices=["repair", "report", "upgrade"], default="upgrade"),
        "drift_keep_excused": _switch(),
        "drift_overwrite_excused": _switch(),
        "drift_restart": _switch(),
        "drift_crds": _switch(),
        "chart_ref": _option("path"),
        "chart_repo_url": _option("str"),
        "chart_version": _option("str"),
        "values_files": _option("list", elements="str", default=[]),
        "release_values": _option("dict", "values", default={}),
        "set_values": _option("list", elements="dict"),
        "reset_values": _option("bool", default=True),
        "reuse_values": _option("bool"),
        "reset_then_reuse_values": _switch(),
        "update_repo_cache": _switch(),
        "dependency_update": _switch("dep_up"),
        "wait": _switch(),
        "wait_for_jobs": _switch(),
        "timeout": _option("str"),
        "wait_timeout": _option("str"),
        "atomic": _switch(),
        "cleanup_on_fail": _switch(),
        "force": _switch(),
        "server_side": _option("str", choices=["auto", "true", "false"]),
        "force_conflicts": _switch(),
        "replace": _switch(),
        "purge": _option("bool", default=True),
        "disable_hook": _switch(),
        "history_max": _option("int"),
        "post_renderer": _option("str"),
        "create_namespace": _switch(),
        "skip_crds": _switch(),
        "plain_http": _switch(),
        "take_ownership": _switch(),
        "skip_schema_validation": _switch(),
        "insecure_skip_tls_verify": _switch("skip_tls_certs_check"),
    },
    "required_if": [("release_state", "present", ["chart_ref"])],
    "mutually_exclusive": [
        ("context", "ca_cert"),
        ("replace", "history_max"),
        ("wait_timeout", "timeout"),
        ("force", "server_side"),
        ("force", "force_conflicts"),
    ],
}

DRIFT_MODULE: dict[str, Any] = {
    "argument_spec": {
        **_SHARED,
        "release_name": _option("str", "name"),
        "release_namespace": _option("str", "namespace"),
        "all_namespaces": _switch(),
        "state": _option("str", choices=["checked", "fixed"], default="checked"),
        "timeout": _option("str"),
        "drift_extra": _switch(),
        "drift_crds": _switch(),
        "drift_allow_failed": _switch(),
        "drift_prune": _switch(),
        "drift_only": _option("list", elements="str"),
        "drift_restart": _switch(),
    },
    # What is required depends on the value of all_namespaces, so drift_flags checks it.
    "mutually_exclusive": [("context", "ca_cert")],
}
