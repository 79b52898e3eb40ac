"""A repair that is cut short at any write does no harm, and the next run finishes it."""

import itertools
import signal
import threading

import pytest
import yaml

from support.app import App, files_in, is_deletion, is_write, writes
from support.background import Background
from support.hooks import Before, failing
from support.proxy import Cut
from support.resources import RECREATE, annotated, config_map, service
from support.sandbox import SKIP_SCHEMAS, eventually

EDITED, GONE, SEALED = "ConfigMap/edited", "Service/gone", "ConfigMap/sealed"
NAMES = (EDITED, GONE, SEALED)
# One for each object, and the deletion. Helm 4 adds those that hand the fields back.
FEWEST_WRITES = 4

each_cut = pytest.mark.parametrize("cut", Cut, ids=["before-it-lands", "after-it-lands"])


@pytest.fixture
def app(sandbox):
    """Needs a patch, a creation and a recreation once it is damaged."""
    value = "{{ .Values.value }}"
    return App(sandbox).install(
        config_map("edited", a=value, b=value),
        service("gone", selector={"app": value}),
        annotated(config_map("sealed", a=value), RECREATE),
        value="first",
    )


def content(app):
    objects = {name: app.get(name) for name in NAMES}
    return {
        name: live and (live.get("data") or live["spec"]["selector"])
        for name, live in objects.items()
    }


def damage(app, mark):
    """Returns the content before and after."""
    sound = content(app)
    app.edit(EDITED, {"data": {"a": mark, "b": None, "c": mark}})
    app.delete(GONE)
    app.edit(SEALED, {"data": {"a": mark}, "immutable": True})
    return sound, content(app)


def assert_no_harm(app, sound, damaged):
    saved = [yaml.safe_load(file.read_text())["data"] for file in files_in(app.default_backups)]
    for name, now in content(app).items():
        is_saved_and_deleted = name == SEALED and now is None and damaged[name] in saved
        assert now in (sound[name], damaged[name]) or is_saved_and_deleted, name


def assert_helm_owns_everything(app):
    """Any other entry would make a server-side upgrade of these fields conflict."""
    for name in NAMES:
        entries = app.get(name)["metadata"]["managedFields"]
        assert {entry["manager"] for entry in entries} == {"helm"}, name
        if app.sandbox.helm_major == 4:
            assert [entry["operation"] for entry in entries] == ["Apply"], name


def nth_write(number):
    count = itertools.count(1)
    return lambda request: is_write(request) and next(count) == number


def is_killed_at_write(sandbox, number, cut, *command):
    """Runs the binary, and kills it at that write. False if it finishes with fewer."""
    is_fatal, fatal = nth_write(number), []

    def hang(request):
        if fatal or is_fatal(request):
            fatal.append(request)
            proxy.delay(60)
            return Cut.BEFORE
        return None

    proxy = sandbox.proxy(hang)
    run = Background(sandbox, *command, via=proxy)
    eventually(lambda: fatal or run.process.poll() is not None, "the write")
    if not fatal:
        run.finish().expect(0)
        return False
    run.kill()
    if cut is Cut.AFTER:
        proxy.forward(fatal[0])
    return True


@each_cut
def test_killed_at_each_write(sandbox, app, each_helm, cut):
    for number in itertools.count(1):
        sound, damaged = damage(app, f"edit-{number}")
        if not is_killed_at_write(sandbox, number, cut, "fix", "app"):
            break
        assert_no_harm(app, sound, damaged)
        app.fix()
        assert content(app) == sound
        assert_helm_owns_everything(app)
    assert number > FEWEST_WRITES
    app.helm_upgrade("--set", "value=second")


@each_cut
def test_connection_dropped_once_at_each_write(sandbox, app, cut):
    for number in itertools.count(1):
        sound, damaged = damage(app, f"edit-{number}")
        proxy = sandbox.proxy(failing(nth_write(number), cut))
        report = app.fix(via=proxy)
        assert content(app) == sound
        assert_helm_owns_everything(app)
        # A write whose answer was lost is still a write of this run.
        assert report.actions == {EDITED: "patched", GONE: "created", SEALED: "recreated"}
        with open(report[SEALED]["backup"]) as backup:
            assert yaml.safe_load(backup)["data"] == damaged[SEALED]
        if len(writes(proxy)) < number:
            break
    assert number > FEWEST_WRITES


def test_connection_lost_for_good_after_the_deletion(sandbox, app):
    app.edit(SEALED, {"data": {"a": "only-copy"}, "immutable": True})
    proxy = sandbox.proxy(failing(lambda _: any(map(is_deletion, proxy.requests[:-1])), Cut.BEFORE))
    report = app.fix("--timeout", "15s", code=1, via=proxy)
    assert app.get(SEALED) is None
    (backup,) = files_in(app.default_backups)
    assert str(backup) in report.output
    assert report.json["in_sync"] is False
    assert app.fix().actions == {SEALED: "created"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["SIGINT", "SIGTERM"])
def test_signal_at_the_deletion_does_not_hide_a_missing_object(sandbox, app, number):
    sound, damaged = damage(app, "only-copy")
    deleting, signalled = threading.Event(), threading.Event()

    def pause():
        deleting.set()
        signalled.wait(60)

    proxy = sandbox.proxy(Before(is_deletion, pause))
    run = Background(sandbox, "fix", "app", via=proxy)
    assert deleting.wait(60)
    run.process.send_signal(number)
    signalled.set()
    result = run.finish()

    assert_no_harm(app, sound, damaged)
    if content(app)[SEALED] != sound[SEALED]:
        (backup,) = files_in(app.default_backups)
        assert str(backup) in result.stdout + result.stderr
    app.fix()
    assert content(app) == sound


def test_upgrade_killed_at_each_write_of_its_repair(sandbox, app):
    repair = ["--on-drift", "repair", SKIP_SCHEMAS]
    for number in itertools.count(1):
        sound, damaged = damage(app, f"edit-{number}")
        if not is_killed_at_write(sandbox, number, Cut.AFTER, "upgrade", "app", app.chart, *repair):
            break
        assert_no_harm(app, sound, damaged)
        app.upgrade(*repair)
        assert content(app) == sound
        assert_helm_owns_everything(app)
    assert number > FEWEST_WRITES
    assert app.history() == ["deployed"]


def test_two_repairs_at_once_end_in_sync(sandbox, app):
    sound, _ = damage(app, "edit")
    overtake = Before(is_write, app.fix)
    app.fix(via=sandbox.proxy(overtake))
    assert overtake.has_run
    assert content(app) == sound
    assert_helm_owns_everything(app)


def test_run_that_is_cut_off_after_the_deletion_loses_no_ignored_value(sandbox):
    name = "ConfigMap/settings"
    app = App(sandbox).install(config_map(mode="safe", size="small"))
    app.edit(name, {"data": {"mode": "debug", "size": "tuned"}, "immutable": True})
    flags = ["--recreate", "--ignore", f"{name}:data.size"]

    def stall_creation(request):
        if request.method != "POST" or not is_write(request):
            return None
        run.kill()
        return Cut.BEFORE

    proxy = sandbox.proxy(stall_creation)
    run = Background(sandbox, "fix", "app", *flags, via=proxy)
    run.finish()
    assert app.get(name) is None

    proxy.hook = None
    assert app.fix(*flags, via=proxy).actions == {name: "created"}
    assert app.get(name)["data"] == {"mode": "safe", "size": "tuned"}
    assert len(files_in(app.default_backups)) == 1
