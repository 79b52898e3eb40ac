"""scripts/package, given the binary under test. test_plugin.py installs what it makes."""

import hashlib
import json
import os
import shutil
import sys
import tarfile

import pytest
import yaml

from support.packaging import (
    RELEASE_URL,
    VERSION,
    make_checkout,
    package,
    plugin_archive,
    release_folder,
)
from support.process import BINARY, ROOT, run
from support.workstation import write_script

COLLECTION = f"helm_drift-core-{VERSION}.tar.gz"


@pytest.fixture
def release(tmp_path_factory):
    return release_folder(tmp_path_factory)


@pytest.fixture
def light_binary(tmp_path):
    """Runs the binary under test, and takes no time to compress."""
    return write_script(tmp_path / "light", f'exec "{BINARY}" "$@"')


def listed_checksums(folder):
    lines = (folder / "SHA256SUMS").read_text().splitlines()
    return {name: digest for digest, name in map(str.split, lines)}


@pytest.mark.parametrize("file", ["plugin.yaml", "ansible_module/galaxy.yml"])
def test_one_version_stands_for_all_packages(file):
    assert yaml.safe_load((ROOT / file).read_text())["version"] == VERSION


def wheel_in(folder):
    (wheel,) = folder.glob("*.whl")
    return wheel


def pip_install(source, prefix, **variables):
    offline = ["--no-index", "--no-cache-dir", "--disable-pip-version-check", "--ignore-installed"]
    command = [sys.executable, "-m", "pip", "install", *offline, "--prefix", prefix, source]
    return run(command, env=os.environ | variables)


def test_pip_installs_both_programs_from_the_wheel(release, tmp_path):
    pip_install(wheel_in(release), tmp_path).expect(0)
    assert run([tmp_path / "bin/helm-drift", "--version"]).stdout == f"helm-drift {VERSION}\n"
    helm = {"HELM_BIN": str(write_script(tmp_path / "real", 'echo real "$@"'))}
    assert (
        run([tmp_path / "bin/helm-drift-helm", "list"], env=os.environ | helm).stdout
        == "real list\n"
    )


def test_pip_builds_from_a_git_url(light_binary, tmp_path):
    # A real build would take minutes. The release workflow runs one.
    cargo = write_script(
        tmp_path / "rust/cargo",
        f'test -f Cargo.toml && mkdir "$7/bin" && cp "{light_binary}" "$7/bin/helm-drift"',
    )
    url = f"git+{make_checkout(tmp_path / 'checkout').as_uri()}"
    pip_install(url, tmp_path, PATH=f"{cargo.parent}:{os.environ['PATH']}").expect(0)
    assert run([tmp_path / "bin/helm-drift", "--version"]).stdout == f"helm-drift {VERSION}\n"


def test_a_release_is_three_files_and_their_checksums(release):
    archives = [plugin_archive(release), wheel_in(release), release / COLLECTION]
    assert set(release.iterdir()) == {*archives, release / "SHA256SUMS"}
    digests = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in archives}
    assert listed_checksums(release) == digests


def test_the_plugin_archive_also_installs_into_a_prefix(release, tmp_path):
    parts = ["helm-drift/bin", "helm-drift/share"]
    unpack = ["tar", "-xzf", plugin_archive(release), "-C", tmp_path, "--strip-components=1"]
    run([*unpack, *parts]).expect(0)

    assert run([tmp_path / "bin/helm-drift", "--version"]).stdout == f"helm-drift {VERSION}\n"
    share = tmp_path / "share"
    assert ".TH " in (share / "man/man1/helm-drift.1").read_text()
    assert (share / "zsh/site-functions/_helm-drift").read_text().startswith("#compdef helm-drift")
    fish = (share / "fish/vendor_completions.d/helm-drift.fish").read_text()
    assert "complete -c helm-drift" in fish
    bash = share / "bash-completion/completions/helm-drift"
    run(["bash", "-c", 'source "$0" && complete -p helm-drift', bash]).expect(0)


def test_the_collection_has_its_version_and_modules(release):
    with tarfile.open(release / COLLECTION) as tar:
        names = set(tar.getnames())
        info = json.load(tar.extractfile("MANIFEST.json"))["collection_info"]
        requirements = tar.extractfile("meta/ee-requirements.txt").read().decode()
    if sys.platform == "linux":
        wheel = wheel_in(release).name
        digest = listed_checksums(release)[wheel]
        assert f"helm-drift @ {RELEASE_URL}/{wheel}#sha256={digest} ;" in requirements
    assert (info["namespace"], info["name"], info["version"]) == ("helm_drift", "core", VERSION)
    assert {"plugins/modules/helm.py", "plugins/modules/drift.py"} <= names
    assert not [name for name in names if "__pycache__" in name]


def test_the_same_binary_gives_the_same_archive(light_binary, tmp_path):
    package("--into", tmp_path / "first", "plugin", binary=light_binary).expect(0)
    checkout = make_checkout(tmp_path / "checkout")
    os.chmod(checkout / "LICENSE", 0o600)
    package("plugin", root=checkout, binary=light_binary).expect(0)

    assert listed_checksums(checkout / "dist") == listed_checksums(tmp_path / "first")
    with tarfile.open(plugin_archive(checkout / "dist")) as tar:
        assert {(entry.uid, entry.gid, entry.mode) for entry in tar} == {
            (0, 0, 0o644),
            (0, 0, 0o755),
        }
        assert "helm-drift/LICENSE" in tar.getnames()


def test_checksums_cover_other_systems_but_not_other_versions(release, light_binary, tmp_path):
    into = tmp_path / "my release"
    into.mkdir()
    others = [f"helm-drift-{VERSION}-darwin-ppc.tar.gz", COLLECTION]
    for name in [*others, f"helm-drift-{VERSION}-rc.1-linux-amd64.tar.gz"]:
        shutil.copy(release / COLLECTION, into / name)
    package("--into", into, "plugin", binary=light_binary).expect(0)
    assert set(listed_checksums(into)) == {*others, plugin_archive(release).name}


def test_a_binary_of_another_version_is_refused(tmp_path):
    old = write_script(tmp_path / "old", "echo helm-drift 0.0.1")
    refusal = package("--into", tmp_path / "out", "plugin", binary=old).expect(1).stderr
    assert f"has version 0.0.1, but Cargo.toml has {VERSION}" in refusal
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("part", "file"), [("plugin", "plugin.yaml"), ("collection", "ansible_module/galaxy.yml")]
)
def test_a_manifest_of_another_version_is_refused(tmp_path, part, file):
    checkout = make_checkout(tmp_path / "checkout")
    (checkout / file).parent.mkdir(exist_ok=True)
    (checkout / file).write_text('version: "0.0.1"\n')
    assert f"{file} has version 0.0.1" in package(part, root=checkout).expect(1).stderr
