"""Times helm-drift beside the commands that it replaces, and prints a Markdown table."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmark import table, watching, witnessing
from benchmark.lab import BenchmarkError, Lab
from benchmark.measure import measure
from benchmark.workloads import WORKLOADS
from support.cluster import Cluster, cluster_folder
from support.process import ROOT

DESCRIPTIONS = {name: workload.__doc__ for name, workload in WORKLOADS.items()}
DESCRIPTIONS["watch"] = watching.DESCRIPTION
DESCRIPTIONS["witness"] = witnessing.DESCRIPTION


def parse_arguments() -> argparse.Namespace:
    """Returns the options, with the workloads in the order in which they must run."""
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="workloads:\n" + "\n".join(f"  {n:9} {text}" for n, text in DESCRIPTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help="default: all")
    parser.add_argument("--helm", type=int, choices=[3, 4], default=4, help="default: 4")
    parser.add_argument("--rounds", type=int, help="timed rounds; default: 3 to 9, by workload")
    options = parser.parse_args()
    if unknown := [name for name in options.workloads if name not in DESCRIPTIONS]:
        parser.error(f"no workload {unknown[0]}; there are {', '.join(DESCRIPTIONS)}")
    if options.rounds is not None and options.rounds < 1:
        parser.error("--rounds must be at least 1")
    options.workloads = [n for n in DESCRIPTIONS if n in (options.workloads or DESCRIPTIONS)]
    return options


def binary_to_time() -> Path:
    """Returns HELM_DRIFT_BIN, or else a fresh build with the profile of a release's binaries."""
    if given := os.environ.get("HELM_DRIFT_BIN"):
        if not (os.path.isfile(given) and os.access(given, os.X_OK)):
            raise BenchmarkError(f"HELM_DRIFT_BIN: {given} is not a program")
        return Path(given).absolute()
    if not shutil.which("cargo"):
        raise BenchmarkError("cargo is missing: install Rust, or set HELM_DRIFT_BIN")
    command = ["cargo", "build", "--profile=dist", "--locked", "--bin", "helm-drift"]
    command += ["--message-format", "json-render-diagnostics"]
    build = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if build.returncode:
        raise BenchmarkError("the build failed")
    messages = map(json.loads, build.stdout.splitlines())
    return Path(next(message["executable"] for message in messages if message.get("executable")))


def progress(message: str) -> None:
    """Keeps stdout for the table."""
    print(f"bench: {message}", file=sys.stderr)


def main() -> None:
    """Runs the chosen workloads on one control plane."""
    options = parse_arguments()
    binary = binary_to_time()
    progress("starting a control plane")
    with cluster_folder() as plane, tempfile.TemporaryDirectory(prefix="helm-drift-bench-") as work:
        lab = Lab(Cluster(plane, {"DURABLE_WRITES": "1"}), Path(work), binary, options.helm)
        rows = []
        for name in filter(WORKLOADS.__contains__, options.workloads):
            progress(f"{name}: setting up")
            contest = WORKLOADS[name](lab)
            lab.settle()
            progress(f"{name}: timing")
            rows.append((name, contest, measure(lab, contest, options.rounds or contest.rounds)))
        tables = [table.render(rows)] if rows else []
        if "watch" in options.workloads:
            progress("watch: setting up and timing")
            tables.append(watching.measure(lab))
        if "witness" in options.workloads:
            progress("witness: setting up and timing")
            tables.append(witnessing.measure(lab))
        print(*tables, table.conditions(lab), sep="\n\n")


if __name__ == "__main__":
    # As an exception, so that the folders are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except BenchmarkError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
