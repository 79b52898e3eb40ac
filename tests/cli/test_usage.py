"""The command line itself: help, mistakes, completions and the default command."""

import re
import shlex

import pytest
import yaml

from support.app import App
from support.resources import config_map
from support.verdicts import error_line, release_states, report_of
from support.watching import start_watch


@pytest.fixture(scope="module")
def box(module_sandbox):
    """Has the releases `web` and `fix`, both in sync."""
    for name in ("web", "fix"):
        App(module_sandbox, name).install(config_map(name))
    return module_sandbox


def test_version(box):
    assert re.fullmatch(r"helm-drift \d+\.\d+\.\d+\n", box.drift("--version").expect(0).stdout)


@pytest.mark.parametrize("words", [["--help"], ["-h"], ["help"]], ids=str)
def test_help_lists_the_commands_and_hides_the_internal_ones(box, words):
    result = box.drift(*words, env={"KUBECONFIG": "absent"}).expect(0)
    listed = re.findall(r"^  (\w+)  ", result.stdout, re.MULTILINE)
    assert {"check", "fix", "upgrade", "completion"} <= set(listed)
    assert "__" not in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize("command", ["check", "fix", "upgrade"])
def test_every_example_in_the_help_is_a_valid_command(box, command):
    text = box.drift(command, "--help").expect(0).stdout.partition("Examples:")[2]
    examples = re.findall(r"(?:^ +|\| )helm-drift (.*?)(?: {2}| >|$)", text, re.MULTILINE)
    assert examples
    for example in examples:
        words = shlex.split(example, comments=True)
        result = box.drift(*words, "--kubeconfig", "absent").expect(1)
        assert "--help" not in result.stderr, result


def test_help_shows_no_token_from_the_environment(box):
    result = box.drift("check", "--help", env={"HELM_KUBETOKEN": "private-text"}).expect(0)
    assert "--kube-token" in result.stdout
    assert "private-text" not in result.stdout


@pytest.mark.parametrize(
    ("line", "releases"),
    [
        ("-o json", {"fix", "web"}),
        ("web -o json", {"web"}),
        ("-o json --read-only web", {"web"}),
        ("-n $NS --output=json check web", {"web"}),
        ("-n$NS -ojson web", {"web"}),
        ("check fix -o json", {"fix"}),
        ("-l name=fix -o json", {"fix"}),
        ("--timeout 1m30s -o json -- fix", {"fix"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_check_is_the_default_command_and_flags_stand_anywhere(box, line, releases):
    result = box.drift(*line.replace("$NS", box.namespace).split())
    assert release_states(report_of(result, 0)).keys() == releases


def test_no_argument_checks_the_namespace(box):
    assert box.drift().expect(0).stdout == box.drift("check").stdout


def test_a_release_named_like_a_command_does_not_take_its_place(sandbox):
    app = App(sandbox, "watch").install(config_map(mode="safe"))
    start_watch(sandbox, "-A", "-l", "name=watch").kill()
    app.edit("ConfigMap/settings", {"data": {"mode": "fast"}})
    rules = "ignore: [{kind: ConfigMap, paths: [data.mode]}]"
    assert app.hold("--rules", "/dev/stdin", stdin=rules).actions == {}
    assert app.check(code=2).states == {"ConfigMap/settings": "modified"}


def test_short_help_fits_a_screen(box):
    for command in re.findall(r"^  (\w+)  ", box.drift("-h").stdout, re.MULTILINE)[:-1]:
        assert len(box.drift(command, "-h").expect(0).stdout.splitlines()) <= 40, command


def test_value_of_a_flag_is_not_taken_for_the_command(box):
    assert "upgrade" in error_line(box.drift("-n", "upgrade", "web"))
    assert "context" in error_line(box.drift("--kube-context", "fix", "web"))


def test_mistyped_command_is_an_error_that_names_it(box):
    assert "upgarde" in error_line(box.drift("upgarde", "web", "./chart"))


MISTAKES = {
    "check --read-onyl": "--read-only",
    "check --recreate": "--recreate",
    "check --context prod": "--kube-context",
    "upgrade web ./chart --context prod": "--kube-context",
    "upgrade web ./chart --sett a=b": "--sett",
    "check --added nobody": "people",
    "check --timeout soon": "soon",
    "check --timeout 5": "--timeout",
    "check -l a=(": "a=(",
    "check --ignore Deployment": "KIND/NAME",
    "check --ignore Deployment/web:spec[": "spec[",
    "check --rules absent.yaml": "absent.yaml",
    "check web --manifest -": "--manifest",
    "check -A --manifest -": "--manifest",
    "fix": "--all-releases",
    "fix web --read-only": "--read-only",
    "fix web --dry-run=maybe": "maybe",
    "upgrade web": "CHART",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_usage_error_is_one_line_or_json_and_sends_no_request(box, line):
    proxy = box.proxy()
    result = box.drift(*line.split(), via=proxy)
    assert MISTAKES[line] in error_line(result)
    assert result.stdout == ""
    report = report_of(box.drift(*line.split(), "-o", "json", via=proxy), 1)
    assert MISTAKES[line] in report["msg"]
    assert (report["changed"], report["releases"]) == (False, [])
    assert report["code"]
    assert proxy.requests == []


@pytest.mark.parametrize("output", ["-ojson", "-o=json", "--output=json", "--output yaml"])
def test_usage_error_follows_every_spelling_of_the_format(box, output):
    result = box.drift("check", "--no-such-flag", *output.split()).expect(1)
    assert "--no-such-flag" in yaml.safe_load(result.stdout)["msg"]


def test_unknown_format_or_shell_lists_the_known_ones(box):
    assert "junit" in error_line(box.drift("check", "-o", "xml"))
    assert "zsh" in error_line(box.drift("completion", "csh"))


@pytest.mark.parametrize("shell", ["bash", "elvish", "fish", "powershell", "zsh"])
def test_completion_needs_no_cluster(box, shell):
    script = box.drift("completion", shell, env={"KUBECONFIG": "absent"}).expect(0).stdout
    assert "read-only" in script


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ch", "check"), ("check --read", "--read-only"), ("check --output ju", "junit")],
)
def test_bash_completes(box, typed, offered):
    result = box.shell(f"""
        set +eu
        eval "$(helm-drift completion bash)"
        COMP_WORDS=(helm-drift {typed})
        COMP_CWORD={len(typed.split())}
        function=$(complete -p helm-drift | sed 's/.*-F \\([^ ]*\\).*/\\1/')
        $function helm-drift "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD - 1]}}"
        echo "${{COMPREPLY[@]}}"
    """)
    assert result.stdout.split() == [offered]
