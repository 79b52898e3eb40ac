#!/usr/bin/env python3
"""Times a task that changes nothing, with helm_drift.core.helm and with kubernetes.core.helm.

Both modules get the same options and the same release on a throwaway control plane, and take turns
within one playbook run for each Helm. The times are Ansible's own, for the whole task.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
OURS, THEIRS = "helm_drift.core.helm", "kubernetes.core.helm"
PLAIN: dict[str, Any] = {
    "release_namespace": "default",
    "chart_ref": str(ROOT / "examples/shop"),
    # The control plane has no nodes, so `wait` could not end with any replica.
    "values": {"replicas": 0},
}
TASKS = {"plain": PLAIN, "atomic, wait": PLAIN | {"atomic": True, "wait": True, "timeout": "10m"}}


def run(*command: str | Path, env: dict[str, str] | None = None) -> str:
    """Returns what a program prints, and ends the benchmark if it fails."""
    done = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode != 0:
        sys.exit(f"bench_ansible: {command[0]} failed\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    return done.stdout.strip()


def playbook(release: str, rounds: int) -> list[dict[str, Any]]:
    """Installs the release, then repeats each task. One that says `changed` fails the run."""
    tasks: list[dict[str, Any]] = [{"name": "install", OURS: PLAIN | {"name": release}}]
    # Ansible packs a module on its first use, so round 0 is not counted.
    for number in range(rounds + 1):
        for label, options in TASKS.items():
            tasks += [
                {
                    "name": f"timed|{number}|{label}|{module}|",
                    module: options | {"name": release},
                    "register": "result",
                    "failed_when": "result is failed or result is changed",
                }
                for module in (OURS, THEIRS)
            ]
    return [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]


def read_times(junit_folder: Path) -> dict[tuple[str, str], list[float]]:
    """Returns the seconds of each counted round, by task and module."""
    (report,) = junit_folder.iterdir()
    times = defaultdict(list)
    for case in ElementTree.parse(report).iter("testcase"):
        match case.attrib["name"].split("|"):
            case [_, number, label, module, _] if number != "0":
                times[label, module].append(float(case.attrib["time"]))
    return times


def measure(work: Path, tools: Path, binary: Path, helm: int, rounds: int) -> None:
    """Prints a row for each task."""
    env = {
        "PATH": os.pathsep.join([str(tools / f"helm{helm}.d"), str(tools), os.environ["PATH"]]),
        "HOME": str(work),
        "LANG": "C.UTF-8",
        "KUBECONFIG": str(work / "cluster/kubeconfig"),
        "HELM_DRIFT_BIN": str(binary),
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join([str(work), str(tools / "baseline")]),
        "ANSIBLE_REMOTE_TMP": str(work / "tmp"),
        "ANSIBLE_CALLBACKS_ENABLED": "junit",
        "JUNIT_OUTPUT_DIR": str(work / f"junit{helm}"),
    }
    collection = ROOT / "ansible_module"
    run(tools / "ansible-galaxy", "collection", "install", "-f", collection, "-p", work, env=env)
    (work / "playbook.json").write_text(json.dumps(playbook(f"shop{helm}", rounds)))
    run(tools / "ansible-playbook", work / "playbook.json", env=env)

    times = read_times(work / f"junit{helm}")
    for label in TASKS:
        ours, theirs = (statistics.median(times[label, module]) for module in (OURS, THEIRS))
        print(f"| {helm} | {label} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f} |")


def main() -> None:
    """Prints the medians as a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    default = os.environ.get("HELM_DRIFT_BIN") or ROOT / "target/release/helm-drift"
    parser.add_argument("binary", nargs="?", type=Path, default=default, help="%(default)s")
    parser.add_argument("--rounds", type=int, default=10, help="for each task (%(default)s)")
    arguments = parser.parse_args()
    if not arguments.binary.is_file():
        parser.error(f"no {arguments.binary}: run `cargo build --release`")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")

    tools = Path(run(ROOT / "scripts/tools", "cluster", "helm", "ansible", "baseline"))
    with tempfile.TemporaryDirectory(prefix="helm-drift-bench-") as folder:
        work = Path(folder)
        run(ROOT / "scripts/cluster", "up", work / "cluster")
        try:
            print(f"| Helm | Task | `{OURS}` | `{THEIRS}` | Times faster |\n|---|---|---|---|---|")
            for helm in (3, 4):
                measure(work, tools, arguments.binary.absolute(), helm, arguments.rounds)
        finally:
            run(ROOT / "scripts/cluster", "down", work / "cluster")


if __name__ == "__main__":
    main()
