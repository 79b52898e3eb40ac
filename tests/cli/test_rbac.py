"""The rights in examples/rbac are enough, and none of them can be spared."""

import pytest
import yaml

from support.app import RBAC, App
from support.process import ROOT
from support.resources import resource
from support.sandbox import SKIP_SCHEMAS, eventually
from support.verdicts import check, drift, error_line, objects, report_of

EXAMPLES = ROOT / "examples/rbac"
DRIFT = {"Deployment/shop:spec.replicas", "ConfigMap/shop:data.LOG_LEVEL", "Service/shop:missing"}


@pytest.fixture
def shop(sandbox):
    """The example chart, with the drift `DRIFT`."""
    sandbox.helm("install", "shop", ROOT / "examples/shop", SKIP_SCHEMAS)
    app = App(sandbox, "shop")
    app.edit("Deployment/shop", {"spec": {"replicas": 0}})
    app.edit("ConfigMap/shop", {"data": {"LOG_LEVEL": "debug"}})
    app.delete("Service/shop")
    return app


def wait_for_right(sandbox, user, verb, kind, group=""):
    action = {"namespace": sandbox.namespace, "verb": verb, "resource": kind, "group": group}
    review = {"spec": {"user": user, "resourceAttributes": action}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    eventually(lambda: sandbox.api("POST", path, review)["status"]["allowed"], "the right")


def sign_in(sandbox, file, verb):
    """Applies an example, which grants `verb` on Services. Returns its account's variables."""
    sandbox.kubectl("apply", "-f", EXAMPLES / file)
    wait_for_right(
        sandbox, f"system:serviceaccount:{sandbox.namespace}:helm-drift", verb, "services"
    )
    return {"HELM_KUBETOKEN": sandbox.kubectl("create", "token", "helm-drift").stdout.strip()}


def rights_in(*files):
    """Returns each (verb, resource, group) that the examples grant."""
    documents = [it for file in files for it in yaml.safe_load_all((EXAMPLES / file).read_text())]
    return [
        (verb, kind, group)
        for document in documents
        for rule in document.get("rules", [])
        for group in rule["apiGroups"]
        for kind in rule["resources"]
        for verb in rule["verbs"]
    ]


def user_with(app, rights, name):
    """Returns the flags to act as a new user with just these rights."""
    rules = [{"verbs": [v], "resources": [kind], "apiGroups": [group]} for v, kind, group in rights]
    role, subjects = {"kind": "Role", "name": name}, [{"kind": "User", "name": name}]
    app.create(resource(f"{RBAC}/v1", "Role", name, rules=rules))
    app.create(resource(f"{RBAC}/v1", "RoleBinding", name, roleRef=role, subjects=subjects))
    wait_for_right(app.sandbox, name, *rights[0])
    return ["--kube-as-user", name]


def test_examples_are_enough(sandbox, shop):
    account = sign_in(sandbox, "check.yaml", "get")
    for arguments in (["shop"], [], ["shop", "--read-only"]):
        report = check(sandbox, 2, *arguments, env=account)
        assert drift(report) == DRIFT
        assert len(report["warnings"]) == 1
    sandbox.drift("fix", "shop", env=account).expect(1)
    assert drift(check(sandbox, 2, "shop")) == DRIFT

    account = sign_in(sandbox, "fix.yaml", "create")
    assert check(sandbox, 2, "shop", env=account)["warnings"] == []
    (warning,) = report_of(sandbox.drift("fix", "shop", "-o", "json", env=account), 0)["warnings"]
    assert "Deployment/shop reads ConfigMap/shop" in warning
    check(sandbox, 0, "shop", env=account)


def test_check_needs_each_of_its_rights_and_names_the_one_that_it_lacks(sandbox, shop):
    rights = rights_in("check.yaml")
    # The cluster has no KEDA.
    for lacking in (right for right in rights if right[2] != "keda.sh"):
        verb, kind, _ = lacking
        user = user_with(shop, [right for right in rights if right != lacking], f"{verb}-{kind}")
        report = check(sandbox, 1, *user)
        reasons = [report["msg"], *(it.get("reason", "") for it in objects(report).values())]
        assert any(f'cannot {verb} resource "{kind}"' in reason for reason in reasons), report


def test_fix_needs_each_of_its_verbs(sandbox, shop):
    rights = rights_in("check.yaml", "fix.yaml")
    for verb, name in [("create", "Service/shop"), ("patch", "ConfigMap/shop")]:
        shop.edit("ConfigMap/shop", {"data": {"LOG_LEVEL": "debug"}})
        user = user_with(shop, [right for right in rights if right[0] != verb], verb)
        entry = objects(report_of(sandbox.drift("fix", "shop", *user, "-o", "json"), 1))[name]
        assert (entry["action"], entry["code"]) == ("failed", "forbidden")
        assert f"cannot {verb}" in entry["reason"]


def test_plain_manifest_needs_no_right_to_secrets(sandbox, shop):
    user = user_with(shop, [it for it in rights_in("check.yaml") if it[1] != "secrets"], "plain")
    manifest = sandbox.helm("get", "manifest", "shop").stdout
    assert drift(check(sandbox, 2, "--manifest", "-", *user, stdin=manifest)) >= DRIFT
    assert "secrets" in error_line(sandbox.drift("check", "shop", *user))
