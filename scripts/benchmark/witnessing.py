"""What the witness costs a write, beside the same write without it, and what it costs the watch."""

import json
import socket
import statistics
import time

import yaml

from benchmark.lab import BenchmarkError, Lab
from benchmark.watching import RELEASES, Watch
from benchmark.workloads import fleet_of
from support.app import ADMISSION
from support.process import ROOT

DESCRIPTION = "edits of 1,000 releases with the witness, beside edits without it (Linux only)"
WEBHOOKS = f"/apis/{ADMISSION}/v1/validatingwebhookconfigurations"
TIMED_EDITS = 100
ROUNDS = 3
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


def timed_edits(watch: Watch, is_witnessed: bool) -> list[float]:
    """Returns the seconds that the server took for each edit."""
    times = []
    for release in range(0, RELEASES, max(1, RELEASES // TIMED_EDITS)):
        start = time.perf_counter()
        watch.edit(release, is_drift=True)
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
    plain, witnessed = [], []
    try:
        watch.expect("ready")
        for _ in range(ROUNDS):
            plain += timed_edits(watch, is_witnessed=False)
            lab.create_all([(WEBHOOKS, webhook)])
            # The server takes a moment to load a webhook, or to drop it.
            time.sleep(3)
            witnessed += timed_edits(watch, is_witnessed=True)
            lab.cluster.request("DELETE", WEBHOOKS)
            time.sleep(3)
        lab.create_all([(WEBHOOKS, webhook)])
        time.sleep(3)
        watch.storm()
        peak = watch.memory("VmHWM")
    finally:
        lab.cluster.request("DELETE", WEBHOOKS)
        watch.process.terminate()
        watch.process.wait()
    without, with_it = statistics.median(plain), statistics.median(witnessed)
    rows = {
        "A write without the witness, median": f"{1000 * without:.1f} ms",
        "A witnessed write": f"{1000 * with_it:.1f} ms, {with_it / without:.2f} times as long",
        "Peak memory, after an edit of every release": f"{peak:.0f} MiB",
    }
    lines = [f"| {label} | {figure} |" for label, figure in rows.items()]
    return "\n".join(["| The witness on 1,000 releases of 20 objects | |", "|---|--:|", *lines])
