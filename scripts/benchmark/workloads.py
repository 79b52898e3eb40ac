"""The workloads. Each prepares the cluster and returns the two commands to time."""

import functools
import json
import os
import re
import shutil
import urllib.parse
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

from benchmark.delay import DelayRelay
from benchmark.lab import Command, Lab
from benchmark.measure import Contest
from benchmark.releases import (
    CHART,
    LARGE,
    MEDIUM,
    NOTES,
    OPERATOR,
    SMALL,
    Size,
    copies,
    install,
    journal_copies,
    upgrade_arguments,
)
from support.process import tools

ROUND_TRIP = 0.05
RELEASES = 40
CLUSTERS = 10
HELMFILE_RELEASES = 10
STRANGERS = 10_000
MANY_NOTES = Size(services=0, agents=0, notes=3000)
RULES = 10_000
CORES = os.cpu_count() or 1

# The baseline at its best: server-side and concurrent. kubectl exits with 1 for any difference,
# and with more for an error.
KUBECTL_DIFF = """
helm get manifest "$0" --namespace "$0" |
  kubectl diff --namespace "$0" --server-side --force-conflicts --concurrency 8 --filename -
((PIPESTATUS[0] == 0 && PIPESTATUS[1] <= 1))
"""


def check_of(
    lab: Lab, name: str, size: Size, rounds: int, drifted: int = 0, kubeconfig: Path | None = None
) -> Contest:
    """Returns the contest over one installed release."""
    check = [str(lab.binary), "check", name, "--namespace", name, "--output", "json"]
    return Contest(
        ours=Command(check, [2 if drifted else 0], kubeconfig),
        baseline=Command(["bash", "-c", KUBECTL_DIFF, name], kubeconfig=kubeconfig),
        objects=size.objects,
        drifted=drifted,
        rounds=rounds,
    )


@functools.cache
def large_release(lab: Lab) -> str:
    """Installs the release that several workloads share, and returns its name."""
    install(lab, "large", LARGE)
    return "large"


def small(lab: Lab) -> Contest:
    """One small release"""
    install(lab, "small", SMALL)
    return check_of(lab, "small", SMALL, rounds=9)


def large(lab: Lab) -> Contest:
    """One large release"""
    return check_of(lab, large_release(lab), LARGE, rounds=5)


def distant(lab: Lab) -> Contest:
    """The large release, 50 ms away"""
    relay = DelayRelay(urllib.parse.urlsplit(lab.cluster.url).port or 443, ROUND_TRIP)
    kubeconfig = lab.kubeconfig_for(f"https://127.0.0.1:{relay.port}")
    return check_of(lab, large_release(lab), LARGE, rounds=3, kubeconfig=kubeconfig)


def drifted(lab: Lab) -> Contest:
    """A large release with five hand edits"""
    install(lab, "drifted", LARGE)
    edits = [
        "set resources deployment/drifted-service-0 --requests memory=512M",
        "set env deployment/drifted-service-1 DEBUG=true",
        'patch configmap/drifted-service-2 --patch {"data":{"mode":"slow"}}',
        "delete service/drifted-service-3",
        "label alarm/drifted-agent-0 --overwrite app.kubernetes.io/version=2",
    ]
    for edit in edits:
        lab.output("kubectl", "--namespace", "drifted", *edit.split())
    return check_of(lab, "drifted", LARGE, rounds=5, drifted=len(edits))


def upgrade(lab: Lab) -> Contest:
    """An `upgrade` of a large release that changes nothing"""
    # Each has a release of its own, since Helm makes a revision every time.
    ours = [str(lab.binary), "upgrade", *upgrade_arguments("ours", LARGE), "--output", "json"]
    helms = ["helm", "upgrade", "--install", *upgrade_arguments("helms", LARGE)]
    lab.output(*ours)
    lab.output(*helms)
    return Contest(Command(ours), Command(helms), objects=LARGE.objects, rounds=3)


def carrying(lab: Lab) -> Contest:
    """An `upgrade` of a large release that keeps five accepted edits, beside one that has none"""
    accepted = ["--always-upgrade", "--ignore", "ConfigMap/*:data.mode", "--output", "json"]
    commands = []
    for name in ("carrying", "plain"):
        install(lab, name, LARGE)
        commands.append(
            Command([str(lab.binary), "upgrade", *upgrade_arguments(name, LARGE), *accepted])
        )
    edited = [f"configmap/carrying-service-{number}" for number in range(5)]
    lab.output("kubectl", "-n", "carrying", "patch", *edited, "--patch", '{"data":{"mode":"slow"}}')
    ours, plain = commands
    return Contest(ours, plain, objects=LARGE.objects, rounds=5, has_chart_changes=True)


def diff(lab: Lab) -> Contest:
    """A `diff` of the large release against the next version of its chart"""
    name, _, *flags = upgrade_arguments(large_release(lab), LARGE)
    chart = Path(shutil.copytree(CHART, lab.folder / "next")) / "Chart.yaml"
    chart.write_text(re.sub(r"(?im)^(app|)(version): .*", r"\1\2: 9.0.0", chart.read_text()))
    arguments = [name, str(chart.parent), *flags]
    ours = Command([str(lab.binary), "diff", *arguments, "--output", "json"], [2])
    helms = Command(["helm", "upgrade", *arguments, "--dry-run=server"])
    return Contest(ours, helms, objects=LARGE.objects, rounds=7, has_chart_changes=True)


def helmfile(lab: Lab) -> Contest:
    """A `diff` of a Helmfile with ten releases, beside `helmfile diff` through the stand-in"""
    releases = []
    for name in (f"helmfile-{number}" for number in range(HELMFILE_RELEASES)):
        install(lab, name, SMALL)
        releases.append(
            {"name": name, "namespace": name, "chart": str(CHART), "values": [asdict(SMALL)]}
        )
    path = lab.folder / "helmfile.yaml"
    path.write_text(f"releases: {json.dumps(releases)}\n")
    stand_in = lab.folder / "helm-drift-helm"
    stand_in.symlink_to(lab.binary)
    with_helmfile = ["bash", "-c", 'PATH=$0:$PATH exec "$@"', str(tools("helmfile"))]
    ours = [str(lab.binary), "diff", "--helmfile", str(path), "--output", "json"]
    theirs = ["helmfile", "diff", "--file", str(path), "--helm-binary", str(stand_in)]
    quiet = ["env", "HELMFILE_UPGRADE_NOTICE_DISABLED=true", *with_helmfile]
    objects = HELMFILE_RELEASES * SMALL.objects
    return Contest(Command([*quiet, *ours]), Command([*quiet, *theirs]), objects, rounds=5)


def clusters(lab: Lab) -> Contest:
    """A small release in each of ten clusters 50 ms away, beside one of them"""
    install(lab, "clusters", SMALL)
    relay = DelayRelay(urllib.parse.urlsplit(lab.cluster.url).port or 443, ROUND_TRIP)
    path = lab.kubeconfig_for(f"https://127.0.0.1:{relay.port}")
    view = ["kubectl", "config", "view", "--raw", "--output", "json"]
    config = json.loads(lab.run(Command(view, kubeconfig=path)).stdout)
    # Each context gets a connection of its own, although one server answers them all.
    context = config["contexts"][0]["context"]
    config["contexts"] += [{"name": f"site-{n}", "context": context} for n in range(CLUSTERS)]
    path.write_text(json.dumps(config))
    check = [str(lab.binary), "check", "clusters", "--namespace", "clusters", "--output", "json"]
    ours, one = (Command([*check, "--contexts", glob], [0], path) for glob in ("site-*", "site-0"))
    return Contest(ours, one, objects=CLUSTERS * SMALL.objects, rounds=9)


def cold(lab: Lab) -> Contest:
    """A release with 20 large CustomResourceDefinitions, and no cache on either side"""
    install(lab, "cold", OPERATOR)
    warm = check_of(lab, "cold", OPERATOR, rounds=5)
    ours, baseline = (replace(side, is_cold=True) for side in (warm.ours, warm.baseline))
    return replace(warm, ours=ours, baseline=baseline)


def many(lab: Lab) -> Contest:
    """40 releases in 40 namespaces"""
    names = [f"many-{number}" for number in range(RELEASES)]
    # The label leaves out the releases of other workloads.
    label = "workload=many"
    # The first alone, as it may have to create the chart's CustomResourceDefinition.
    install(lab, names[0], MEDIUM, "--labels", label)
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(lambda name: install(lab, name, MEDIUM, "--labels", label), names[1:]))
    check = [str(lab.binary), "check", "--all-namespaces", "--selector", label, "--output", "json"]
    every_release = f"""
        helm list --all-namespaces --selector {label} --short |
          xargs -n 1 -P {2 * CORES} bash -c "$0"
    """
    baseline = Command(["bash", "-o", "pipefail", "-c", every_release, KUBECTL_DIFF])
    return Contest(Command(check), baseline, objects=RELEASES * MEDIUM.objects, rounds=3)


def rules(lab: Lab) -> Contest:
    """3,000 objects with 10,000 rules, beside none"""
    install(lab, "rules", MANY_NOTES)
    # As `accept` writes them.
    rule = """\
  - release: rules
    group: ""
    kind: ConfigMap
    namespace: rules
    name: note-{0}
    paths:
      - data.key-{1}
    value: accepted-{1}
    reason: agreed with the team
"""
    path = lab.folder / "rules.yaml"
    written = (rule.format(number % MANY_NOTES.notes, number) for number in range(RULES))
    path.write_text("ignore:\n" + "".join(written))
    plain = check_of(lab, "rules", MANY_NOTES, rounds=7)
    ours = replace(plain.ours, words=[*plain.ours.words, "--rules", str(path)])
    return replace(plain, ours=ours, baseline=plain.ours)


def fleet_of(lab: Lab, count: int) -> Contest:
    """Grows the fleet to this many releases. `kubectl diff` would take minutes for each round."""
    label = "workload=fleet"
    listing = ["helm", "list", "--all-namespaces", "--selector", label, "--short", "--max", "0"]
    names = [f"fleet-{number:04}" for number in range(count)]
    if not lab.output(*listing):
        install(lab, names[0], NOTES, "--labels", label)
    lacking = sorted(set(names) - set(lab.output(*listing).split()))
    lab.create_all([("/api/v1/namespaces", {"metadata": {"name": name}}) for name in lacking])
    lab.create_all(list(copies(lab, names[0], lacking)))
    check = [str(lab.binary), "check", "--all-namespaces", "--selector", label, "--output", "json"]
    download = "kubectl get configmaps --all-namespaces --output json >/dev/null"
    baseline = Command(["bash", "-c", f"{' '.join(listing)} && {download}"])
    return Contest(Command(check), baseline, objects=count * NOTES.objects, rounds=3)


def hundred(lab: Lab) -> Contest:
    """100 releases, beside only downloading them"""
    return fleet_of(lab, 100)


def thousand(lab: Lab) -> Contest:
    """1,000 releases, beside only downloading them"""
    return fleet_of(lab, 1000)


def journals(lab: Lab) -> Contest:
    """The same 1,000 releases, each with a journal"""
    contest = fleet_of(lab, 1000)
    first, *others = (f"fleet-{number:04}" for number in range(1000))
    note = ["kubectl", "--namespace", first, "label", "configmap/note-0"]
    lab.output(*note, "accepted=yes")
    lab.output(lab.binary, "accept", first, "--namespace", first, "--reason", "a sample")
    lab.output(*note, "accepted-")
    lab.create_all(list(journal_copies(lab, first, others)))
    return contest


def stranger(number: int) -> tuple[str, object]:
    """Returns an object of another release, and its path. Its kind and label match ours."""
    plural, content = [
        ("configmaps", {"data": {"text": "x" * 500}}),
        ("secrets", {"stringData": {"text": "x" * 500}}),
        ("serviceaccounts", {}),
    ][number % 3]
    metadata = {"name": f"other-{number}", "labels": {"app.kubernetes.io/managed-by": "Helm"}}
    return f"/api/v1/namespaces/crowded/{plural}", {"metadata": metadata, **content}


def crowded(lab: Lab) -> Contest:
    """One small release among 10,000 objects of others"""
    install(lab, "crowded", SMALL)
    lab.create_all([stranger(number) for number in range(STRANGERS)])
    return check_of(lab, "crowded", SMALL, rounds=9)


# Those that fill the cluster come last. A docstring is its workload's line in the table.
WORKLOADS: dict[str, Callable[[Lab], Contest]] = {
    workload.__name__: workload
    for workload in (
        small,
        large,
        distant,
        drifted,
        upgrade,
        carrying,
        diff,
        helmfile,
        clusters,
        cold,
        many,
        rules,
        hundred,
        thousand,
        journals,
        crowded,
    )
}
