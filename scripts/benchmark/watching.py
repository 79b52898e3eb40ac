"""How soon `watch` reports an edit, beside one `check` of the same releases, and what it costs."""

import json
import os
import queue
import re
import statistics
import threading
import time
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from benchmark.lab import BenchmarkError, Lab
from benchmark.measure import timed
from benchmark.workloads import fleet_of

DESCRIPTION = "`watch` on 1,000 releases, beside one `check` of them (Linux only)"
RELEASES = 1000
TIMED_EDITS = 100
IDLE_SECONDS = 30
# Each round edits every release once, and puts it back.
ROUNDS = 5


class Watch:
    """A running `helm-drift watch`, and the hand that edits its releases."""

    def __init__(self, lab: Lab, *flags: str) -> None:
        selection = ["--all-namespaces", "--selector", "workload=fleet"]
        self.process = lab.start(lab.binary, "watch", *selection, "--output", "json", *flags)
        self._events: queue.Queue[Any] = queue.Queue()
        self._connection: HTTPConnection = lab.cluster.connect()
        self._token = lab.cluster.token("admin")
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in self.process.stdout or []:
            self._events.put(json.loads(line))

    def expect(self, event: str) -> Any:
        """Returns the next event, which must be of this kind."""
        try:
            found = self._events.get(timeout=120)
        except queue.Empty:
            found = {"event": "none"}
        if found["event"] != event:
            raise BenchmarkError(f"the next event of watch is {found['event']}, not {event}")
        return found

    def edit(self, release: int, is_drift: bool) -> None:
        """Adds a key to one ConfigMap of a release, or takes it away."""
        name = f"fleet-{release:04}"
        path = f"/api/v1/namespaces/{name}/configmaps/note-0?fieldManager=kubectl-edit"
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/merge-patch+json",
        }
        body = json.dumps({"data": {"hotfix": "on" if is_drift else None}})
        self._connection.request("PATCH", path, body.encode(), headers)
        answer = self._connection.getresponse()
        text = answer.read().decode()
        if answer.status != 200:
            raise BenchmarkError(f"PATCH {path}: {answer.status} {text}")

    def delay(self, release: int) -> float:
        """Returns the seconds from the server's answer to an edit until its event."""
        self.edit(release, is_drift=True)
        start = time.perf_counter()
        self.expect("drifted")
        seconds = time.perf_counter() - start
        self.edit(release, is_drift=False)
        self.expect("resolved")
        return seconds

    def storm(self) -> float:
        """Edits every release and puts it back. Returns the memory afterwards."""
        for is_drift, event in [(True, "drifted"), (False, "resolved")]:
            for release in range(RELEASES):
                self.edit(release, is_drift)
            for _ in range(RELEASES):
                self.expect(event)
        return self.memory("VmRSS")

    def memory(self, figure: str) -> float:
        """Returns a figure of the process's status, in MiB."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{figure}:\s*(\d+)", status)[0]) / 1024

    def processor_seconds(self) -> float:
        """Returns its user and system time."""
        ticks = Path(f"/proc/{self.process.pid}/stat").read_text().split()[13:15]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def measure(lab: Lab) -> str:
    """Returns the figures as a Markdown table."""
    check = fleet_of(lab, RELEASES).ours
    lab.settle()
    scan = statistics.median(timed(lab, check)[0] for _ in range(3))
    start, watch = time.perf_counter(), Watch(lab)
    try:
        watch.expect("ready")
        ready, before = time.perf_counter() - start, watch.processor_seconds()
        time.sleep(IDLE_SECONDS)
        idle = (watch.processor_seconds() - before) / IDLE_SECONDS
        delays = sorted(watch.delay(n) for n in range(0, RELEASES, RELEASES // TIMED_EDITS))
        quiet_peak = watch.memory("VmHWM")
        after_rounds = [watch.storm() for _ in range(ROUNDS)]
        peak = watch.memory("VmHWM")
    finally:
        watch.process.terminate()
        watch.process.wait()
    slow = delays[TIMED_EDITS * 95 // 100 - 1]
    rows = {
        "One `check` of them all": f"{1000 * scan:,.0f} ms",
        "From an edit to its event, median": f"{1000 * statistics.median(delays):,.0f} ms",
        "The same for 95 of 100 edits": f"{1000 * slow:,.0f} ms, {scan / slow:.0f} times sooner",
        "From the start to `ready`": f"{ready:.1f} s",
        "Processor while nothing changes": f"{idle:.2%} of a core",
        "Peak memory so far": f"{quiet_peak:.0f} MiB",
        f"Memory after each {2 * RELEASES:,} further edits": ", ".join(
            f"{memory:.0f}" for memory in after_rounds
        )
        + f" MiB, with a peak of {peak:.0f} MiB",
    }
    lines = [f"| {label} | {figure} |" for label, figure in rows.items()]
    return "\n".join(["| `watch` on 1,000 releases of 20 objects | |", "|---|--:|", *lines])
