"""The manual is true: its commands print what it shows, and its links and paths lead somewhere."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pytest

from support.process import ROOT, run, tools
from support.sandbox import Sandbox
from support.snapshots import steady

FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
# A command, with its continued lines, and the output up to the next command.
EXCHANGE = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LISTED = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.md"]
PAGES = sorted(run(LISTED, cwd=ROOT).expect(0).stdout.splitlines())

INSTALL = "helm install shop examples/shop"
# What a page takes for granted.
BEFORE = {
    "README.md": f"{INSTALL}; kubectl set image deployment/shop web=nginx:1.28",
    "docs/guides/diff.md": INSTALL,
    "docs/guides/recipes.md": INSTALL,
    "docs/guides/rollout.md": f"""
        {INSTALL}
        kubectl patch configmap shop -p '{{"data": {{"LOG_LEVEL": "debug"}}}}'
        kubectl scale deployment shop --replicas 5
    """,
    "docs/guides/argo-cd.md": """
        helm template shop examples/shop | kubectl apply --field-manager argocd-controller -f -
        kubectl set env deployment/shop DEBUG=true
    """,
}


def install_tofu(sandbox: Sandbox) -> None:
    """Gives OpenTofu a mirror with the real Helm provider, so that it asks no registry."""
    folder, mirror = tools("tofu"), sandbox.folder / "mirror"
    providers = folder / "providers/registry.terraform.io"
    shutil.copytree(providers, mirror / "registry.opentofu.org", copy_function=os.symlink)
    sandbox.write(
        "home/.tofurc",
        f'provider_installation {{\n  filesystem_mirror {{ path = "{mirror}" }}\n}}\n',
    )
    sandbox.write("home/.kube/config", Path(sandbox.env["KUBECONFIG"]).read_text())
    (sandbox.folder / "bin/tofu").symlink_to(folder / "tofu")
    # The provider listens on a socket in TMPDIR, and the path of a socket must be short.
    del sandbox.env["TMPDIR"]


def matches(shown: str, printed: str) -> bool:
    """`...` stands for any lines if it is alone on its line, or else for any text in that line."""
    pattern = "".join(
        r"(?:.*\n)*" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + "\n"
        for line in shown.splitlines()
    )
    return re.fullmatch(pattern, "".join(f"{line}\n" for line in printed.splitlines())) is not None


@pytest.mark.parametrize("page", [p for p in PAGES if "```console" in (ROOT / p).read_text()])
def test_commands_print_what_the_page_shows(sandbox, page):
    """Each `console` block is run, and a block that begins with `# NAME.EXT` is that file."""
    text = re.sub(r"\bdemo\b|\bdefault(?=/)", sandbox.namespace, (ROOT / page).read_text())
    shutil.copytree(ROOT / "examples", sandbox.folder / "examples")
    sandbox.shell(BEFORE.get(page, ""))
    if "$ tofu " in text:
        install_tofu(sandbox)

    code = 0
    for language, block in FENCED.findall(text):
        if file := re.match(r"# (\w+\.\w+)\n", block):
            sandbox.write(file[1], block)
        if language != "console":
            continue
        for command, shown in EXCHANGE.findall(block):
            # The subshell gives `echo $?` the exit code of the command before.
            result = sandbox.run("bash", "-o", "pipefail", "-c", f"(exit {code}); {command}")
            code = result.code
            assert code in (0, 2), result
            printed = steady(sandbox, result.stdout)
            assert matches(steady(sandbox, shown), printed), f"{result}\n--- the page\n{shown}"


def listed_commands() -> Iterator[str]:
    """Those of the `sh` blocks, which name files and clusters that only the reader has."""
    for page in PAGES:
        for language, block in FENCED.findall((ROOT / page).read_text()):
            if language == "sh":
                yield from re.findall(
                    r"^helm-drift [^#>|\n]*", block.replace("\\\n", ""), re.MULTILINE
                )


def test_every_listed_command_is_understood(sandbox):
    del sandbox.env["KUBECONFIG"]
    results = [sandbox.run("bash", "-c", command) for command in listed_commands()]
    lacks_only_its_input = (
        "no cluster is configured|No such file|no context|kubeconfig|Helmfile failed"
        "|needs a terminal"
    )
    assert len(results) > 30
    assert [
        it for it in results if not re.search(lacks_only_its_input, it.stdout + it.stderr)
    ] == []


def prose(page: Path) -> str:
    return FENCED.sub("", page.read_text())


def anchors(page: Path) -> set[str]:
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def test_every_relative_link_and_anchor_resolves():
    assert [(page, link) for page in PAGES for link in broken_links(ROOT / page)] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES if page.startswith("docs/") and f"({page})" not in readme] == []


def test_every_path_in_the_architecture_exists():
    text = (ROOT / "docs/development/architecture.md").read_text()
    paths = re.findall(r"`([\w./-]+(?:/|\.(?:rs|py|md|txt|yaml)))`", text)
    assert paths
    assert [p for p in paths if not (ROOT / "src" / p).exists() and not (ROOT / p).exists()] == []
