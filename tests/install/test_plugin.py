"""`helm plugin install` from every source, and `helm drift` afterwards, in Helm 3 and 4."""

import re
import shlex
import shutil
import tarfile
from pathlib import Path

import pytest

from support.packaging import VERSION, git, make_checkout, plugin_archive, release_folder, served
from support.process import BINARY, ROOT, run
from support.workstation import Workstation, write_script

OURS = f"helm-drift {VERSION}"
SETTINGS = """
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data: {mode: fast}
"""


@pytest.fixture
def user(tmp_path, each_helm):
    return Workstation(tmp_path, each_helm)


@pytest.fixture
def checkout(tmp_path):
    return make_checkout(tmp_path / "helm-drift")


@pytest.fixture
def git_url(checkout):
    return checkout.as_uri()


@pytest.fixture
def archive(tmp_path_factory):
    return plugin_archive(release_folder(tmp_path_factory))


@pytest.fixture
def installed(user, checkout):
    """A user who has the plugin."""
    user.add_binary()
    user.install(checkout).expect(0)
    return user


def program_of_version(path: Path, version: str) -> Path:
    return write_script(path, f"echo helm-drift {version}")


def release_new_version(checkout: Path, version: str) -> None:
    manifest = checkout / "plugin.yaml"
    manifest.write_text(manifest.read_text().replace(f"version: {VERSION}", f"version: {version}"))
    git(checkout, "commit", "--all", "--message", "Release")


def unpack(archive: Path, folder: Path) -> Path:
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="tar")
    return folder / "helm-drift"


def install_other_drift(user: Workstation, folder: Path, name_line: str = "name: drift") -> None:
    write_script(folder / "run", "echo the other one")
    manifest = f"{name_line}\nversion: 9.0.0\ncommand: $HELM_PLUGIN_DIR/run\n"
    (folder / "plugin.yaml").write_text(manifest)
    user.install(folder).expect(0)


class TestFromGit:
    def test_install_copies_the_binary_on_path_and_uninstall_leaves_nothing(self, user, git_url):
        original = user.add_binary()
        assert f"using a copy of {original}" in user.install(git_url).expect(0).stderr
        original.unlink()
        assert user.plugin_version() == OURS
        assert re.search(rf"drift\s+{VERSION}", user.helm("plugin", "list").stdout)

        user.helm("plugin", "uninstall", "drift").expect(0)
        assert user.installed() == []

    def test_a_binary_of_another_version_is_passed_over(self, user, git_url, tmp_path):
        program_of_version(tmp_path / "first/helm-drift", f"{VERSION}1")
        user.env["PATH"] = f"{tmp_path}/first:{user.env['PATH']}"
        wanted = user.add_binary()
        assert f"using a copy of {wanted}" in user.install(git_url).expect(0).stderr

    def test_with_no_binary_and_no_cargo_it_says_so_and_can_be_tried_again(self, user, git_url):
        refusal = user.install(git_url).expect(1).stderr
        assert f"neither {OURS} on PATH nor cargo" in refusal
        assert "packaged archive" in refusal
        assert user.installed() == []

        user.add_binary()
        user.install(git_url).expect(0)

    def test_cargo_builds_it_and_its_files_do_not_stay(self, user, git_url):
        # A real build would take minutes. The release workflow runs one.
        write_script(
            user.bin / "cargo",
            f"""
            [ "$1 $2 $3 $4 $5 $6" = "install --locked --no-track --path . --root" ] || exit 1
            grep -q helm-drift Cargo.toml && mkdir -p "$CARGO_TARGET_DIR" || exit 1
            cp {shlex.quote(str(BINARY))} "$7/bin/helm-drift"
            """,
        )
        assert "building it with cargo" in user.install(git_url).expect(0).stderr
        assert user.plugin_version() == OURS
        left = git(user.plugins / "helm-drift", "status", "--short", "--ignored", "-uall")
        assert left == "!! bin/helm-drift\n!! bin/helm-drift-helm\n"
        assert not list(user.plugins.rglob("target"))

    @pytest.mark.parametrize(
        ("cargo", "message"),
        [("exit 101", r"needs Rust \d+\.\d+ or later"), ("kill -INT $PPID", "was not installed")],
        ids=["fails", "interrupted"],
    )
    def test_a_build_that_does_not_finish_installs_nothing(self, user, git_url, cargo, message):
        write_script(user.bin / "cargo", cargo)
        assert re.search(message, user.install(git_url).expect(1).stderr)
        assert user.installed() == []

    def test_update_brings_the_binary_of_the_new_version(self, user, checkout, git_url):
        on_path = user.add_binary()
        user.install(git_url).expect(0)
        on_path.unlink()
        assert "keeping the binary" in user.helm("plugin", "update", "drift").expect(0).stderr

        release_new_version(checkout, "99.0.0")
        refusal = user.helm("plugin", "update", "drift").expect(1).stderr
        assert "neither helm-drift 99.0.0 on PATH nor cargo" in refusal
        assert user.plugin_version() == OURS

        program_of_version(on_path, "99.0.0")
        user.helm("plugin", "update", "drift").expect(0)
        assert user.plugin_version() == "helm-drift 99.0.0"


class TestFromARepositoryWithReleases:
    @pytest.fixture
    def site(self, checkout, tmp_path):
        """A folder to serve, with the repository in it."""
        site = tmp_path / "site"
        git(tmp_path, "clone", "--bare", str(checkout), str(site / "helm-drift.git"))
        git(site / "helm-drift.git", "update-server-info")
        return site

    def test_it_downloads_and_verifies_and_builds_only_without_an_archive(
        self, user, site, archive
    ):
        user.add_program("curl" if user.helm_major == 4 or not shutil.which("wget") else "wget")
        write_script(user.bin / "cargo", "exit 101")
        release = site / f"helm-drift/releases/download/v{VERSION}"
        with served(site / "helm-drift.git") as url:
            assert "building it with cargo" in user.install(url).expect(1).stderr

            release.mkdir(parents=True)
            (release / "SHA256SUMS").symlink_to(archive.parent / "SHA256SUMS")
            (release / archive.name).write_bytes(b"another archive")
            refusal = user.install(url).expect(1).stderr
            assert ("checksum" in refusal, "cargo" in refusal) == (True, False)
            assert user.installed() == []

            shutil.copy(archive, release)
            assert f"downloaded {archive.name}" in user.install(url).expect(0).stderr
        assert user.plugin_version() == OURS


class TestFromACheckout:
    def test_it_stays_clean_and_outlives_the_plugin(self, installed, checkout):
        assert installed.plugin_version() == OURS
        installed.helm("plugin", "uninstall", "drift").expect(0)
        assert installed.installed() == []
        assert git(checkout, "status", "--short") == ""

    def test_a_failed_install_removes_the_link_alone(self, user, checkout):
        user.install(checkout).expect(1)
        assert user.installed() == []
        assert git(checkout, "status", "--short") == ""

    def test_the_hook_run_by_hand_refreshes_the_binary(self, installed, checkout):
        program_of_version(checkout / "bin/helm-drift", "0.0.0")
        run([checkout / "helm-plugin/install"], env=installed.env).expect(0)
        assert installed.plugin_version() == OURS


class TestFromTheArchive:
    def test_by_url_also_a_second_time(self, user, archive):
        with served(archive) as url:
            user.install(url).expect(0)
            assert user.plugin_version() == OURS
            assert user.complete("drift up") == ["upgrade"]
            assert user.complete("drift check -o ju") == ["junit"]
            user.helm("plugin", "uninstall", "drift").expect(0)
            assert user.installed() == []
            user.install(url).expect(0)

    def test_as_a_file_in_helm_4(self, tmp_path, archive):
        user = Workstation(tmp_path, helm_major=4)
        user.install(archive).expect(0)
        assert user.plugin_version() == OURS
        assert user.complete("drift check -o ju") == ["junit"]
        user.helm("plugin", "uninstall", "drift").expect(0)
        assert user.installed() == []

    def test_unpacked(self, user, archive, tmp_path):
        user.install(unpack(archive, tmp_path / "unpacked")).expect(0)
        assert user.plugin_version() == OURS

    def test_one_for_another_system_is_refused(self, user, archive, tmp_path):
        folder = unpack(archive, tmp_path / "unpacked")
        (folder / "bin/helm-drift").write_bytes(b"\x7fELF\0 for another processor")
        assert "binary does not run on this" in user.install(folder).expect(1).stderr
        assert user.installed() == []


class TestAnotherPluginNamedDrift:
    @pytest.mark.parametrize("name_line", ["name: drift", 'name: "drift" # quoted\r'])
    def test_it_keeps_working_and_ours_is_refused(self, user, git_url, tmp_path, name_line):
        install_other_drift(user, tmp_path / "other", name_line)
        user.add_binary()
        refusal = user.install(git_url).expect(1).stderr
        assert f"another plugin named drift is installed at {user.plugins}/other" in refusal
        assert user.helm("drift").expect(0).stdout == "the other one\n"

        user.helm("plugin", "uninstall", "drift").expect(0)
        user.install(git_url).expect(0)
        assert user.plugin_version() == OURS

    def test_the_archive_is_refused_too(self, user, archive, tmp_path):
        install_other_drift(user, tmp_path / "other")
        with served(archive) as url:
            assert "another plugin named drift" in user.install(url).expect(1).stderr
        assert user.installed() == ["other"]

    def test_one_in_a_folder_of_our_name_is_not_overwritten(self, user, archive, tmp_path):
        install_other_drift(user, tmp_path / "other/helm-drift")
        with served(archive) as url:
            assert "plugin already exists" in user.install(url).expect(1).stderr
        assert user.helm("drift").expect(0).stdout == "the other one\n"

    def test_a_second_link_to_one_checkout_is_refused(self, installed, checkout, tmp_path):
        (tmp_path / "alias").symlink_to(checkout)
        installed.install(tmp_path / "alias").expect(1)
        assert installed.installed() == ["helm-drift"]
        assert installed.plugin_version() == OURS

    def test_a_similar_name_is_no_clash(self, user, git_url, tmp_path):
        install_other_drift(user, tmp_path / "other", "name: drift-report")
        user.add_binary()
        user.install(git_url).expect(0)
        assert user.plugin_version() == OURS


class TestCompletion:
    def test_the_committed_file_is_current(self):
        generated = run([BINARY, "__generate", "plugin-completion"]).expect(0).stdout
        hint = "run: helm-drift __generate plugin-completion >completion.yaml"
        assert (ROOT / "completion.yaml").read_text() == generated, hint

    def test_commands_flags_and_values(self, installed):
        expected = {
            "drift up": ["upgrade"],
            "drift _": [],
            "drift check --read": ["--read-only"],
            "drift fix --prune": ["--prune", "--prune-secrets"],
            "drift check --added a": ["all"],
            "drift upgrade --color never ": [],
            "drift check --rules ": ["FILES"],
            "drift upgrade --set a=b web ": ["FILES"],
            "drift completion z": ["zsh"],
            # There is no cluster, and the error must not be offered.
            "drift check ": [],
        }
        assert {line: installed.complete(line) for line in expected} == expected

    @pytest.mark.parametrize(
        "command", ["check", "fix", "upgrade", "accept", "hold", "unhold", "adopt", "completion"]
    )
    def test_the_script_knows_what_the_help_says_of_values(self, command):
        def offered(*words):
            return run([ROOT / "plugin.complete", command, *words, ""]).stdout.split()

        usage = run([BINARY, command, "-h"], env={"COLUMNS": "1000"}).expect(0).stdout
        choices = re.findall(r"(?:(--[\w-]+) )?<\w+>[^<]*?\[possible values: ([^]]+)\]", usage)
        assert choices
        for flag, values in choices:
            assert set(offered(*flag.split())) == {*re.split(r",\s+", values), ":4"}


class TestOnACluster:
    @pytest.fixture
    def operator(self, installed, sandbox):
        """Has the plugin and a release, and a kubeconfig whose default namespace is another."""
        sandbox.install(SETTINGS)
        installed.env["KUBECONFIG"] = str(sandbox.cluster.folder / "kubeconfig")
        return installed

    def test_check_fix_and_upgrade_with_their_exit_codes(self, operator, sandbox):
        def drift(*arguments):
            return operator.helm("drift", *arguments, "-n", sandbox.namespace, "-o", "json")

        def edit():
            sandbox.kubectl("patch", "configmap", "settings", "-p", '{"data": {"mode": "slow"}}')

        assert drift("app").expect(0).json["in_sync"]
        assert drift("check", "absent").expect(1).json["failed"]
        edit()
        assert drift("app").expect(2).json["drifted"]
        assert drift("fix", "app").expect(0).json["changed"]
        edit()
        report = drift("upgrade", "app", sandbox.folder / "charts/app").expect(0).json
        assert report["releases"][0]["action"] == "upgraded"
        assert sandbox.live("configmap", "settings")["data"] == {"mode": "fast"}

    def test_helms_global_flags(self, operator, sandbox):
        def check(*flags):
            return operator.helm(*flags, "drift", "check", "app", "-o", "json")

        cluster, here = sandbox.cluster, f"--namespace={sandbox.namespace}"
        check().expect(1)
        check(here, "--debug", "--qps=50", "--burst-limit=50").expect(0)
        check("--kubeconfig", sandbox.kubeconfig(), "--kube-context", "test").expect(0)
        assert "absent" in check(here, "--kube-context", "absent").expect(1).json["msg"]
        check(here, "--kube-as-user", "nobody").expect(1)
        check(here, "--kube-as-user", "nobody", "--kube-as-group", "system:masters").expect(0)
        check(here, "--kube-token", "wrong").expect(1)

        del operator.env["KUBECONFIG"]
        server = ["--kube-apiserver", cluster.url, "--kube-token", cluster.token("reader")]
        check(here, *server, "--kube-ca-file", cluster.ca_file).expect(0)
        check(here, *server, "--kube-insecure-skip-tls-verify=true").expect(0)
        check(here, *server).expect(1)

    def test_release_names_are_completed(self, operator, sandbox):
        sandbox.install(SETTINGS.replace("settings", "other"), release="web")
        here = f"-n {sandbox.namespace}"
        expected = {
            f"drift check {here} ": ["app", "web"],
            f"drift check {here} --read-only w": ["web"],
            f"drift fix {here} app ": ["web"],
            f"drift upgrade {here} -f values.yaml a": ["app"],
        }
        assert {line: operator.complete(line) for line in expected} == expected
