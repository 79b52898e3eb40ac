"""`check --manifest`: plain YAML and JSON, where no Helm is used."""

import json

import pytest

from support.app import App
from support.resources import config_map, deployment, merged, resource, service, to_yaml
from support.verdicts import check, drift, error_line, objects

SETTINGS = config_map(mode="safe", motd="Grüße\naus Köln\n")
DECLARED = [SETTINGS, service()]
MODE = {"ConfigMap/settings:data.mode"}
TEXT = """\
# Grüße.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
data:
  mode: safe
  motd: |
    Grüße
    aus Köln
---
""" + to_yaml(service())
WINDOWS = TEXT.replace("\n", "\r\n")


@pytest.fixture(scope="module")
def box(module_sandbox):
    """Has `DECLARED` applied, with the drift `MODE`."""
    module_sandbox.kubectl("apply", "-f", "-", stdin=TEXT)
    App(module_sandbox).edit("ConfigMap/settings", {"data": {"mode": "debug"}})
    return module_sandbox


def verdict(box, *sources, **options):
    flags = [word for source in sources for word in ("--manifest", source)]
    report = check(box, 2, *flags, **options)
    return drift(report), sum(release["objects_checked"] for release in report["releases"])


def listing(items):
    return {"apiVersion": "v1", "kind": "List", "items": items}


FORMS = {
    "clean.yaml": TEXT.encode(),
    "short.yml": TEXT.encode(),
    "no-extension": TEXT.encode(),
    "no-last-line-end.yaml": TEXT.rstrip().encode(),
    "bom.yaml": TEXT.encode("utf-8-sig"),
    "crlf.yaml": WINDOWS.encode(),
    "powershell.yaml": WINDOWS.encode("utf-16"),
    "big-endian.yaml": f"\ufeff{WINDOWS}".encode("utf-16-be"),
    "joined.yaml": "".join(f"\ufeff---\n{to_yaml(each)}" for each in DECLARED).encode(),
    "empty-documents.yaml": f"---\n\n--- # none\n{TEXT}---\n# none\n---\n{{}}\n---".encode(),
    "document-ends.yaml": (TEXT.replace("---", "...\n---") + "...\n").encode(),
    "list.yaml": to_yaml(listing(DECLARED)).encode(),
    "list.json": json.dumps(listing(DECLARED), indent="\t").encode(),
    "powershell.json": json.dumps(listing(DECLARED), ensure_ascii=False).encode("utf-16"),
    "array.json": json.dumps(DECLARED).encode(),
    "stream.json": "\n".join(map(json.dumps, DECLARED)).encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_file_as_people_save_it_gives_the_same_verdict(box, name):
    assert verdict(box, box.write(name, FORMS[name])) == (MODE, 2)
    assert verdict(box, "-", stdin=FORMS[name]) == (MODE, 2)


def test_report_has_no_release_name(box):
    (release,) = check(box, 2, "--manifest", "-", stdin=TEXT)["releases"]
    assert (release["name"], release["state"]) == (None, "drifted")
    file = box.write("my app.yaml", TEXT)
    assert f"--manifest '{file}'" in box.drift("check", "--manifest", file.name).stdout


def test_folder_is_read_with_its_subfolders_and_without_other_files(box):
    box.write("deploy/settings.yml", to_yaml(SETTINGS))
    box.write("deploy/network/SERVICE.JSON", json.dumps(service()))
    box.write("deploy/README.md", "No manifest: [")
    box.write("deploy/.github/workflow.yaml", "on: push")
    assert verdict(box, "deploy") == (MODE, 2)


def test_flag_repeats_and_takes_a_pipe(box):
    box.write("one.yaml", to_yaml(SETTINGS))
    assert verdict(box, "one.yaml", "-", stdin=to_yaml(service())) == (MODE, 2)
    piped = box.run("bash", "-c", "helm-drift check --manifest <(cat one.yaml) -o json")
    assert drift(piped.expect(2).json) == MODE


def test_namespace_flag_is_for_objects_that_name_none(box):
    placed = merged(SETTINGS, {"metadata": {"namespace": box.namespace}})
    report = check(box, 2, "--manifest", "-", "-n", "other", stdin=to_yaml(placed, service()))
    assert drift(report) == MODE | {"Service/web:missing"}
    assert objects(report)["Service/web"]["namespace"] == "other"


def test_what_kubectl_get_saved_is_in_sync_with_its_source(box):
    saved = box.kubectl("get", "configmap/settings", "service/web", "-o", "yaml").stdout
    assert check(box, 0, "--manifest", "-", stdin=saved)["releases"][0]["objects_checked"] == 2


HEAD = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"
MISTAKES = {
    "open-quote": (f'{HEAD}stringData: {{a: "private-text\n', "line "),
    "tab": (f"{HEAD}stringData:\n\ta: private-text\n", "line 5"),
    "no-kind": (f"{HEAD}---\napiVersion: v1\nmetadata: {{name: a}}\n", "line 5", "kind"),
    "no-name": ("\napiVersion: v1\nkind: Secret\n", "line 2", "metadata.name"),
    "plain-text": ("private-text\n", "line 1"),
    "template": (f"{HEAD}stringData:\n  a: {{{{ .Values.a }}}}\n", "line 5"),
    "latin-1": (f"{HEAD}# Grüße\n".encode("latin-1"), "line 4", "UTF-8"),
    "cut-json": (json.dumps(service()) + '\n{"kind": "private-text', "line 2"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake_is_named_with_file_and_line_and_not_quoted(box, mistake):
    content, *words = MISTAKES[mistake]
    box.write(f"{mistake}/good.yaml", TEXT)
    box.write(f"{mistake}/wrong.yaml", content)
    line = error_line(box.drift("check", "--manifest", mistake))
    assert [word for word in ["wrong.yaml", *words] if word not in line] == [], line
    assert "private-text" not in line


def test_absent_file_is_named(box):
    assert "absent.yaml" in error_line(box.drift("check", "--manifest", "absent.yaml"))


def test_empty_input_is_not_in_sync(box):
    """It is what a `kustomize build` that failed leaves in the pipe."""
    error_line(box.drift("check", "--manifest", "-"))
    check(box, 0, "--manifest", "-", "--allow-empty")


def test_misspelled_kind_is_not_in_sync(box):
    report = box.drift("check", "--manifest", "-", stdin=TEXT.replace("ConfigMap", "Configmap"))
    assert report.code != 0
    assert "Configmap" in report.stdout


@pytest.mark.parametrize(
    "how",
    [
        [],
        ["--server-side"],
        ["--server-side", "--field-manager=kustomize-controller"],
        ["--field-manager=argocd-controller"],
    ],
    ids=["client-side", "server-side", "flux", "argo"],
)
def test_scaling_and_a_dashboard_edit_are_found_in_what_kustomize_built(sandbox, how):
    web = merged(deployment(), {"spec": {"replicas": None, "paused": True}})
    sandbox.write("base/web.yaml", to_yaml(web, service()))
    kustomization = {"resources": ["web.yaml"], "namePrefix": "shop-"}
    kustomization |= resource("kustomize.config.k8s.io/v1beta1", "Kustomization", "shop")
    sandbox.write("base/kustomization.yaml", to_yaml(kustomization))
    built = sandbox.kubectl("kustomize", "base").stdout
    sandbox.kubectl("apply", *how, "-f", "-", stdin=built)
    for user in ("admin", "reader"):
        report = check(sandbox, 0, "--manifest", "-", stdin=built, user=user)
        assert (objects(report), report["warnings"]) == ({}, [])

    sandbox.kubectl("scale", "deployment/shop-web", "--replicas=4")
    removal = {"op": "remove", "path": "/spec/template/spec/containers/0/env"}
    App(sandbox).edit("Deployment/shop-web", [removal], by="dashboard")
    for user in ("admin", "reader"):
        assert drift(check(sandbox, 2, "--manifest", "-", stdin=built, user=user)) == {
            "Deployment/shop-web:spec.replicas",
            "Deployment/shop-web:spec.template.spec.containers[name=main].env[name=LOG]",
        }
