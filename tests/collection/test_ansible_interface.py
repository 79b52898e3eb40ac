"""The installed collection's options and documentation, held against what playbooks expect."""

import re
import shutil
import tomllib

import pytest
import yaml

from support.playbook import SOURCE, Ansible
from support.process import ROOT, tools

# What a playbook written for kubernetes.core.helm 6.6 may say, and what it gets by saying nothing.
CONNECTION = """
kubeconfig: {type: raw, aliases: [kubeconfig_path], env: K8S_AUTH_KUBECONFIG}
context: {type: str, aliases: [kube_context], env: K8S_AUTH_CONTEXT}
host: {type: str, env: K8S_AUTH_HOST}
api_key: {type: str, no_log: true, env: K8S_AUTH_API_KEY}
ca_cert: {type: path, aliases: [ssl_ca_cert], env: K8S_AUTH_SSL_CA_CERT}
validate_certs: {type: bool, default: true, aliases: [verify_ssl], env: K8S_AUTH_VERIFY_SSL}
binary_path: {type: path}
"""
RELEASE = """
release_name: {type: str, required: true, aliases: [name]}
release_namespace: {type: str, required: true, aliases: [namespace]}
release_state: {type: str, default: present, choices: [present, absent], aliases: [state]}
chart_ref: {type: path}
chart_repo_url: {type: str}
chart_version: {type: str}
values_files: {type: list, elements: str, default: []}
release_values: {type: dict, default: {}, aliases: [values]}
set_values: {type: list, elements: dict}
reset_values: {type: bool, default: true}
reuse_values: {type: bool}
reset_then_reuse_values: {type: bool, default: false}
update_repo_cache: {type: bool, default: false}
dependency_update: {type: bool, default: false, aliases: [dep_up]}
wait: {type: bool, default: false}
wait_for_jobs: {type: bool, default: false}
timeout: {type: str}
wait_timeout: {type: str}
atomic: {type: bool, default: false}
cleanup_on_fail: {type: bool, default: false}
force: {type: bool, default: false}
server_side: {type: str, choices: [auto, "true", "false"]}
force_conflicts: {type: bool, default: false}
replace: {type: bool, default: false}
purge: {type: bool, default: true}
disable_hook: {type: bool, default: false}
history_max: {type: int}
post_renderer: {type: str}
create_namespace: {type: bool, default: false}
skip_crds: {type: bool, default: false}
plain_http: {type: bool, default: false}
take_ownership: {type: bool, default: false}
skip_schema_validation: {type: bool, default: false}
insecure_skip_tls_verify: {type: bool, default: false, aliases: [skip_tls_certs_check]}
"""
EXCLUSIVE = [
    ["context", "ca_cert"],
    ["replace", "history_max"],
    ["wait_timeout", "timeout"],
    ["force", "server_side"],
    ["force", "force_conflicts"],
]

# What is ours.
RULES = """
drift_binary_path: {type: path, env: HELM_DRIFT_BIN}
drift_rules: {type: raw}
drift_ignore: {type: list, elements: str, default: []}
drift_added: {type: str, default: people, choices: [all, none, people]}
drift_changed: {type: str, default: all, choices: [all, people]}
drift_recreate: {type: bool, default: false}
drift_prune_secrets: {type: bool, default: false}
drift_backup: {type: bool, default: true}
drift_backup_dir: {type: path}
drift_history: {type: bool, default: true}
"""
HELM_ONLY = """
on_drift: {type: str, default: upgrade, choices: [repair, report, upgrade]}
drift_keep_excused: {type: bool, default: false}
drift_overwrite_excused: {type: bool, default: false}
drift_restart: {type: bool, default: false}
drift_crds: {type: bool, default: false}
"""
DRIFT_ONLY = """
release_name: {type: str, aliases: [name]}
release_namespace: {type: str, aliases: [namespace]}
all_namespaces: {type: bool, default: false}
state: {type: str, default: checked, choices: [checked, fixed]}
timeout: {type: str}
drift_extra: {type: bool, default: false}
drift_crds: {type: bool, default: false}
drift_allow_failed: {type: bool, default: false}
drift_prune: {type: bool, default: false}
drift_only: {type: list, elements: str}
drift_restart: {type: bool, default: false}
"""
OPTIONS = {
    "helm": yaml.safe_load(CONNECTION + RELEASE + RULES + HELM_ONLY),
    "drift": yaml.safe_load(CONNECTION + RULES + DRIFT_ONLY),
}

DEFINITIONS_MODULE = """\
    #!/usr/bin/python
    from ansible.module_utils.basic import AnsibleModule, env_fallback
    from ansible_collections.helm_drift.core.plugins.module_utils import options

    definitions = {"helm": options.HELM_MODULE, "drift": options.DRIFT_MODULE}
    for definition in definitions.values():
        for option in definition["argument_spec"].values():
            if option.get("fallback", [None])[0] is env_fallback:
                (option["env"],) = option.pop("fallback")[1]
    AnsibleModule({}).exit_json(**definitions)
"""


@pytest.fixture
def ansible(sandbox):
    return Ansible(sandbox)


def test_options_are_those_of_kubernetes_core_and_ours(ansible):
    ansible.sandbox.write("library/definitions.py", DEFINITIONS_MODULE)
    (definitions,) = ansible.play({"definitions": {}}).results
    for module, expected in OPTIONS.items():
        assert definitions[module]["argument_spec"] == expected
    assert definitions["helm"]["mutually_exclusive"] == EXCLUSIVE
    assert definitions["helm"]["required_if"] == [["release_state", "present", ["chart_ref"]]]


def test_ansible_doc_describes_every_option_as_it_is(ansible):
    names = [f"helm_drift.core.{module}" for module in OPTIONS]
    pages = ansible.run("ansible-doc", "--json", *names).expect(0).json
    for name, expected in zip(names, OPTIONS.values(), strict=True):
        documented = pages[name]["doc"]["options"]
        for option, facts in documented.items():
            description = str(facts.pop("description"))
            for key in ("version_added", "version_added_collection"):
                facts.pop(key, None)
            if variable := re.search(r"Falls back on E\((\w+)\)", description):
                facts["env"] = variable[1]
            if "choices" in facts:
                facts["choices"] = list(facts["choices"])
            if option == "api_key":
                facts["no_log"] = True
        assert documented == expected
        assert all(name in task for task in yaml.safe_load(pages[name]["examples"]))
    assert set(pages[names[0]]["return"]) >= {"command", "stdout", "stderr", "status", "drift"}

    text = ansible.run("ansible-doc", *names).expect(0)
    assert "on_drift" in text.stdout
    assert text.stderr == ""


def test_the_collection_and_the_playbooks_in_its_docs_pass_ansible_lint(ansible):
    sandbox = ansible.sandbox
    project = sandbox.folder / "collection"
    shutil.copytree(SOURCE, project, ignore=shutil.ignore_patterns("__pycache__", ".ansible"))
    pages = (ROOT / "docs/guides/ansible.md").read_text() + (SOURCE / "README.md").read_text()
    plays = re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL)
    assert plays
    sandbox.write("collection/playbooks/docs.yml", "---\n" + "\n".join(plays))
    path = f"{tools('ansible')}:{sandbox.env['PATH']}"
    command = ["--offline", "--strict", "--project-dir", project, project]
    done = ansible.run("ansible-lint", *command, env={"PATH": path}).expect(0)
    assert "Passed" in done.stdout + done.stderr


def test_the_collection_has_the_version_of_the_binary():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["package"]["version"]
    assert yaml.safe_load((SOURCE / "galaxy.yml").read_text())["version"] == version
