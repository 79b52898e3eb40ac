"""The image, built from the Dockerfile and run as the chart's pod would be."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import urllib.parse

import pytest

from support.app import App
from support.process import BINARY, ROOT, run, tools
from support.resources import secret
from support.sandbox import SKIP_SCHEMAS, eventually
from support.watching import ANY_PORT, account_token, fetch

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0,
    reason="only root on Linux can run the image as another user without a container engine",
)
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


class Container:
    """Of an image whose only certificate authority is that of the cluster."""

    def __init__(self, sandbox):
        self.folder = sandbox.folder
        store = ["--root", self.folder / "store", "--runroot", self.folder / "run"]
        helpers = f"CONTAINERS_HELPER_BINARY_DIR={tools('image')}"
        self._buildah = ["env", helpers, tools("image") / "buildah", "--storage-driver=vfs", *store]
        context = self.folder / "context"
        env = {"HELM_DRIFT_BIN": str(BINARY), "SSL_CERT_FILE": str(sandbox.cluster.ca_file)}
        package = [ROOT / "scripts/package", "--into", context / "dist", "image"]
        run(package, env=os.environ | env).expect(0)
        for name in ("Dockerfile", ".dockerignore"):
            shutil.copy(ROOT / name, context)
        policy = sandbox.write("policy.json", '{"default": [{"type": "insecureAcceptAnything"}]}')
        unsigned = f"--signature-policy={policy}"
        self.buildah("build", unsigned, "--isolation=chroot", "--tag=drift", context)
        # By default buildah raises these limits, which not every root may do.
        limits = ["--ulimit=nofile=1024:1024", "--ulimit=nproc=1024:1024"]
        self.name = self.buildah("from", unsigned, *limits, "--pull=never", "drift").strip()
        self.config = json.loads(self.buildah("inspect", self.name))["OCIv1"]["config"]
        # A release's binary is static. A debug build needs this machine's libraries.
        libraries = re.findall(r"(/\S+) \(0x", run(["ldd", BINARY]).stdout)
        self.flags = [f"--volume={path}:{path}:ro" for path in libraries]

    def buildah(self, *words):
        return run([*self._buildah, *words]).expect(0).stdout

    def mount(self, path, files=None):
        """With `files` it is read-only. Without, it is an empty folder that anyone may write."""
        source = self.folder / "volumes" / path.replace("/", "-")
        source.mkdir(parents=True)
        source.chmod(0o755 if files else 0o777)
        for name, text in (files or {}).items():
            (source / name).write_text(text)
            (source / name).chmod(0o644)
        self.flags.append(f"--volume={source}:{path}:{'ro' if files else 'rw'}")

    def command(self, *words, flags=()):
        options = ["--isolation=chroot", "--cap-drop=all", *self.flags, *flags]
        return [*self._buildah, "run", *options, self.name, "--", *words]


def as_pod(sandbox, container):
    """Gives the container what the kubelet would, and returns the command and the pod's spec."""
    app, server = App(sandbox), urllib.parse.urlsplit(sandbox.cluster.url)
    pod = app.get("Deployment/helm-drift")["spec"]["template"]["spec"]
    (spec,) = pod["containers"]
    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    for mount in spec["volumeMounts"]:
        source = volumes[mount["name"]].get("configMap")
        files = source and app.get(f"ConfigMap/{source['name']}")["data"]
        container.mount(mount["mountPath"], files)
    account = {
        "token": account_token(sandbox, pod["serviceAccountName"]),
        "ca.crt": sandbox.cluster.ca_file.read_text(),
        "namespace": sandbox.namespace,
    }
    container.mount(ACCOUNT, account)
    env = {it["name"]: it["value"] for it in spec["env"]}
    env |= {"KUBERNETES_SERVICE_HOST": server.hostname, "KUBERNETES_SERVICE_PORT": server.port}
    container.flags += [f"--env={name}={value}" for name, value in env.items()]
    assert container.config["User"] == "{runAsUser}:{runAsGroup}".format(**pod["securityContext"])
    arguments = [re.sub("^--listen=.*", f"--listen={ANY_PORT}", it) for it in spec["args"]]
    return container.command(*container.config["Entrypoint"], *arguments), spec


def test_it_repairs_an_edit_under_the_charts_account_and_hands_out_the_backup(sandbox):
    app = App(sandbox).install(secret(password="declared"))
    values = "--set=releases={app},fix.enabled=true,fix.after=1s"
    sandbox.helm("install", "helm-drift", ROOT / "deploy/helm-drift", SKIP_SCHEMAS, values)
    container = Container(sandbox)
    command, spec = as_pod(sandbox, container)
    log = sandbox.folder / "log"
    with log.open("w") as output:
        pod = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
    sandbox.cleanup.callback(pod.wait)
    sandbox.cleanup.callback(lambda: pod.poll() is None and pod.send_signal(signal.SIGTERM))

    def wait_for(pattern):
        def search():
            assert pod.poll() is None, log.read_text()
            return re.search(pattern, log.read_text())

        return eventually(search, pattern)

    wait_for('"event":"ready"')
    address = wait_for(r"the metrics \w+ at http://([^/]+)/")[1]
    for probe in ("livenessProbe", "readinessProbe"):
        assert fetch(address, spec[probe]["httpGet"]["path"]).status == 200

    declared = app.get("Secret/login")["data"]
    app.edit("Secret/login", {"data": {"password": "b25seS1jb3B5"}})
    wait_for('(?s)"event":"drifted".*"event":"repaired"')
    assert app.get("Secret/login")["data"] == declared

    # What `kubectl cp` runs.
    archive = sandbox.folder / "backups.tar"
    copy = container.command("tar", "cf", "-", "/var/lib/helm-drift/backups")
    archive.write_bytes(subprocess.run(copy, input=b"", capture_output=True, check=True).stdout)
    with tarfile.open(archive) as tar:
        (backup,) = [entry for entry in tar if entry.isfile()]
        assert backup.name.startswith("var/lib/helm-drift/backups/")
        assert (backup.uid, b"b25seS1jb3B5" in tar.extractfile(backup).read()) == (65532, True)

    # Without the account's files, it must resolve the name and trust the image's authorities.
    server = urllib.parse.urlsplit(sandbox.cluster.url)
    outside = [
        "--env=KUBERNETES_SERVICE_HOST=",
        f"--env=HELM_KUBETOKEN={sandbox.cluster.token('reader')}",
        f"--env=HELM_KUBEAPISERVER=https://localhost:{server.port}",
        f"--env=HELM_KUBETLS_SERVER_NAME={server.hostname}",
    ]
    check = ["helm-drift", "check", "app", "-n", sandbox.namespace]
    run(container.command(*check, flags=outside)).expect(0)
    write = ["helm-drift", "accept", "app", "--into", "/usr/rules.yaml"]
    pod.send_signal(signal.SIGTERM)
    pod.wait(60)
    app.edit("Secret/login", {"metadata": {"labels": {"by": "hand"}}})
    assert "ermission denied" in run(container.command(*write)).expect(1).stderr
