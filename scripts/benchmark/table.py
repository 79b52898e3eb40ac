"""The results as Markdown."""

import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path

from benchmark.lab import Lab
from benchmark.measure import Contest, Figures, Outcome
from benchmark.workloads import WORKLOADS

HEADER = """\
| Workload | Objects | Baseline | helm-drift | Times faster | Baseline memory | helm-drift memory |
|---|--:|--:|--:|--:|--:|--:|"""

LEGEND = """\
Times are medians of whole processes, with the range in brackets. Caches are warm, except in `cold`.
Memory is the peak of the largest process. The baseline is `helm get manifest | kubectl diff
--server-side`. For `upgrade` it is `helm upgrade --install`, for `diff` it is `helm upgrade
--dry-run=server`, and for `clusters` it is helm-drift on one cluster. For `rules` it is
helm-drift without the rules. For `hundred`, `thousand` and `journals` it is `helm list` and
`kubectl get`, which compare nothing. For `helmfile` it is `helmfile diff` through the stand-in."""


def render(rows: Iterable[tuple[str, Contest, Outcome]]) -> str:
    """Returns the table, with a row for each workload."""
    lines = [HEADER]
    for name, contest, outcome in rows:
        cells = [
            f"`{name}`: {WORKLOADS[name].__doc__}",
            f"{contest.objects:,}",
            times(outcome.baseline),
            times(outcome.ours),
            f"{outcome.ratio:.{1 if outcome.ratio >= 2 else 2}f}",
            memory(outcome.baseline),
            memory(outcome.ours),
        ]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def times(figures: Figures) -> str:
    """Returns the median and the range."""
    seconds = (figures.median, min(figures.times), max(figures.times))
    return "{:,.0f} ms ({:,.0f} to {:,.0f})".format(*(1000 * value for value in seconds))


def memory(figures: Figures) -> str:
    """Returns the peak, or what is missing to know it."""
    return "needs `time`" if figures.memory is None else f"{figures.memory:.0f} MiB"


def conditions(lab: Lab) -> str:
    """Returns how, with what and where the figures were taken."""
    helm = lab.output("helm", "version", "--template", "{{.Version}}").removeprefix("v")
    kubernetes = ".".join(map(str, lab.cluster.version))
    return (
        f"{LEGEND}\n\n{lab.output(lab.binary, '--version')}, Helm {helm}, Kubernetes {kubernetes}; "
        f"{platform.system()} on {os.cpu_count()} cores ({processor()}), shared with the server."
    )


def processor() -> str:
    """Returns the processor's model where Linux tells it, and else its architecture."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return model[1] if model else platform.machine()
