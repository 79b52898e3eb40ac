"""What the witness costs a write, beside the same write without it, and what it costs the watch."""

import json
import socket
import statistics
import time
from collections.abc import Callable
from functools import partial

import yaml

from benchmark.lab import BenchmarkError, Lab
from benchmark.watching import RELEASES, Watch
from benchmark.workloads import fleet_of
from support.app import ADMISSION
from support.process import ROOT

DESCRIPTION = "edits of 1,000 releases with the witness, beside edits without it (Linux only)"
WEBHOOKS = f"/apis/{ADMISSION}/v1/validatingwebhookconfigurations"
TIMED_EDITS = 25
# Many short rounds, since the speed of the machine drifts by more than the witness costs.
ROUNDS = 8
# So that a write does not compete with the checks that the one before it has caused.
PAUSE = 0.25


def configuration(lab: Lab, port: int) -> object:
    """Returns the chart's webhook, with a loopback address in place of its Service."""
    values = ["witness.enabled=true", "witness.existingSecret=any", "allNamespaces=true"]
    rendered = lab.output(
        *("helm", "template", ROOT / "deploy/helm-drift", "--show-only=templates/witness.yaml"),
        *("--set", ",".join(values), "--set-file", f"witness.caBundle={lab.cluster.ca_file}"),
    )
    body = list(yaml.safe_load_all(rendered))[-1]
    client = body["webhooks"][0]["clientConfig"]
    del client["service"]
    client["url"] = f"https://127.0.0.1:{port}/witness"
    return body


def with_kubectl(lab: Lab, release: int) -> None:
    """Makes the edit of `Watch.edit` as a person would."""
    patch = json.dumps({"data": {"hotfix": "on"}})
    lab.output("kubectl", "patch", "configmap/note-0", "-n", f"fleet-{release:04}", "-p", patch)


def timed_edits(watch: Watch, edit: Callable[[int], None], is_witnessed: bool) -> list[float]:
    """Returns the seconds that each edit took."""
    times = []
    for release in range(0, RELEASES, max(1, RELEASES // TIMED_EDITS)):
        start = time.perf_counter()
        edit(release)
        times.append(time.perf_counter() - start)
        (change,) = watch.expect("drifted")["release"]["objects"][0]["changes"]
        if ("user" in change) != is_witnessed:
            raise BenchmarkError(f"the change is {json.dumps(change)}")
        watch.edit(release, is_drift=False)
        watch.expect("resolved")
        time.sleep(PAUSE)
    return times


def measure(lab: Lab) -> str:
    """Returns the figures as a Markdown table."""
    fleet_of(lab, RELEASES)
    lab.settle()
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
    folder, webhook = lab.cluster.folder, configuration(lab, port)
    tls = [f"--tls-cert-file={folder}/server.crt", f"--tls-key-file={folder}/server.key"]
    watch = Watch(lab, f"--witness=127.0.0.1:{port}", *tls)
    edits = {
        "An edit with kubectl": partial(with_kubectl, lab),
        "Its bare request, on an open connection": partial(watch.edit, is_drift=True),
    }
    plain: dict[str, list[float]] = {label: [] for label in edits}
    witnessed: dict[str, list[float]] = {label: [] for label in edits}
    try:
        watch.expect("ready")
        for _ in range(ROUNDS):
            for label, edit in edits.items():
                plain[label] += timed_edits(watch, edit, is_witnessed=False)
            lab.create_all([(WEBHOOKS, webhook)])
            # The server takes a moment to load a webhook, or to drop it.
            time.sleep(2)
            for label, edit in edits.items():
                witnessed[label] += timed_edits(watch, edit, is_witnessed=True)
            lab.cluster.request("DELETE", WEBHOOKS)
            time.sleep(2)
        lab.create_all([(WEBHOOKS, webhook)])
        time.sleep(3)
        watch.storm()
        peak = watch.memory("VmHWM")
    finally:
        lab.cluster.request("DELETE", WEBHOOKS)
        watch.process.terminate()
        watch.process.wait()
    lines = ["| 1,000 releases of 20 objects | Without the witness | With it | Times as long |"]
    lines.append("|---|--:|--:|--:|")
    for label in edits:
        without, with_it = (1000 * statistics.median(each[label]) for each in (plain, witnessed))
        lines.append(f"| {label} | {without:.1f} ms | {with_it:.1f} ms | {with_it / without:.2f} |")
    lines.append(f"| Peak memory, after an edit of every release | | {peak:.0f} MiB | |")
    return "\n".join(lines)
