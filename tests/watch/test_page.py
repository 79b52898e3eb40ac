"""The live page and the HTML report, in a real browser. Each test's folder gets screenshots."""

import pytest

from support.app import App
from support.browser import Browser
from support.clones import clone
from support.cluster import Response
from support.loopback import deny_by_webhook, serve
from support.resources import config_map, service
from support.sandbox import eventually
from support.watching import ANY_PORT, Line, context, fetch, kubeconfig, start_watch

EDIT = {"data": {"mode": "fast"}}
LONG_KEY = "a-rather-long-name-of-a-key-" * 3


def fleet(sandbox, size):
    original = App(sandbox, "original").install(config_map("original"))
    return [clone(original, f"shop-{number:02}") for number in range(size - 1)]


def edit(app, patch=EDIT, **options):
    app.edit(f"ConfigMap/{app.name}", patch, **options)


def section(app):
    return f"[id='{app.sandbox.namespace}/{app.name}']"


def wait_for_texts(browser, selector, expected):
    try:
        eventually(lambda: browser.texts(selector) == expected, selector)
    except AssertionError:
        assert browser.texts(selector) == expected


def test_sixty_releases_stay_as_the_reader_left_them_and_fit_a_phone(sandbox):
    apps = fleet(sandbox, 60)
    first, held, read, quiet = apps[0], apps[10], apps[20], apps[40]
    for app in (held, read, apps[21]):
        edit(app)
    apps[22].delete(f"ConfigMap/{apps[22].name}")
    held.hold("--for=3h")
    edit(quiet, {"data": {LONG_KEY: "yes"}}, by="site-operator")
    watch, browser = start_watch(sandbox, "--ui", ANY_PORT), Browser(sandbox)
    browser.open(f"http://{watch.address('report')}/")

    assert browser.texts("h1") == ["4 of 60 releases drifted"]
    tiles = ["4 releases drifted", "0 releases unknown", "56 releases in sync"]
    assert browser.texts(".tiles li") == [*tiles, "4 objects drifted", "1 object held"]
    (hold,) = browser.texts("#holds li")
    assert hold.endswith("shop-10 ConfigMap/shop-10: outage ends in 2 hours")
    age = browser.texts(f"{section(read)} .since")
    eventually(lambda: browser.texts(f"{section(read)} .since") != age, "the age to move")

    for part in ("summary", ".excused summary", ".history summary"):
        browser.click(f"{section(quiet)} {part}")
    browser.wait_for(f"$(`{section(quiet)} .timeline`).innerText.includes('installed')")
    browser.click(f"{section(apps[21])} summary")
    browser.click(f"{section(read)} button")
    command = browser.wait_for("navigator.clipboard.readText()")
    assert command.startswith(f"helm-drift fix shop-20 -n {sandbox.namespace}")
    browser.evaluate(f"getSelection().selectAllChildren($(`{section(read)} article pre`))")
    state = f"""[
        Math.round($(`{section(read)}`).getBoundingClientRect().top), String(getSelection()),
        document.activeElement == $(`{section(read)} button`),
        $(`{section(quiet)} .excused`).open, $(`{section(apps[21])}`).open]"""
    before = browser.evaluate(state)
    assert before[1:] == ["- safe\n+ fast", True, True, False]

    edit(first)
    edit(read, {"metadata": {"labels": {"seen": "yes"}}}, by="site-operator")
    wait_for_texts(browser, "h1", ["5 of 60 releases drifted"])
    browser.wait_for(f"$(`{section(read)} .excused`) != null")
    # A browser scrolls by whole pixels, and the page grows by parts of one.
    assert browser.evaluate(state) == [pytest.approx(before[0], abs=1), *before[1:]]
    assert browser.evaluate("$('.release[open]').id").endswith(first.name)

    browser.evaluate("scrollTo(0, 0)")
    for width, scheme in [(1100, "light"), (1100, "dark"), (390, "dark"), (390, "light")]:
        browser.resize(width, 2000, scheme)
        browser.screenshot(sandbox.folder / f"{width}-{scheme}.png")
    browser.evaluate(f"$(`{section(quiet)}`).scrollIntoView()")
    browser.screenshot(sandbox.folder / "390-history.png")
    assert browser.evaluate("document.documentElement.scrollWidth") <= 390
    assert browser.evaluate(f"$(`{section(quiet)} .excused li`).offsetHeight") < 120

    browser.click("input")
    browser.type("shop-2 drifted")
    assert browser.texts("output") == ["3 releases match"]
    browser.click(f"nav [href$={apps[21].name}]")
    assert browser.evaluate("$('.release:target').open")
    browser.evaluate("history.back()")
    browser.wait_for("location.hash == ''")
    browser.click("input")
    browser.evaluate("$('input').setSelectionRange(6, 6)")
    browser.type("0")
    assert browser.texts("output") == ["1 release matches"]
    assert browser.texts(".command pre")[0] == command

    browser.click(f"{section(read)} .history summary")
    sandbox.drift(*command.split()[1:]).expect(0)
    wait_for_texts(browser, "output", ["0 releases match"])
    browser.wait_for(f"$(`{section(read)} .timeline`).textContent.includes('repaired by admin')")
    assert browser.errors == []


def test_it_says_what_stops_a_repair_and_when_it_cannot_know(sandbox):
    apps, line = fleet(sandbox, 3), Line(sandbox)
    edit(apps[0])
    apps[0].create(config_map())
    deny_by_webhook(apps[0], "UPDATE", {"code": 403, "message": "change freeze"})
    rules = sandbox.write("rules.yaml", "ignore: []")
    flags = [f"--kubeconfig={kubeconfig(sandbox, {'test': context(sandbox, line.url)})}"]
    flags += ["--ui", ANY_PORT, "--rules", rules, "--fix", "--fix-after=0"]
    address, gateway = start_watch(sandbox, *flags).address("report"), []
    proxy = serve(sandbox, lambda path, _: gateway[0] if gateway else fetch(address, path))
    browser = Browser(sandbox)
    browser.open(f"http://{proxy}/")

    browser.wait_for("$('.remark')?.innerText.includes('change freeze')")
    assert "blocked" in browser.texts(".release summary")[0]
    known = browser.texts("header"), browser.evaluate("document.title")
    assert "1 release drifted" in known[0][0]
    for answer in (Response(502, "Bad Gateway"), Response(200, "<p>Sign in")):
        gateway.append(answer)
        wait_for_texts(browser, ".tiles b", ["?"] * 4)
        assert browser.texts("h1")[0].startswith("Unknown: helm-drift does not answer")
        assert browser.evaluate("document.title").startswith("Unknown")
        browser.screenshot(sandbox.folder / "lost.png")
        gateway.clear()
        wait_for_texts(browser, "header", known[0])
        assert browser.evaluate("document.title") == known[1]

    rules.write_text("ignore: [")
    line.cut()
    wait_for_texts(browser, "h1", ["3 of 3 releases unknown"])
    alerts = ["A rules file is broken:", "3 releases are unknown:"]
    wait_for_texts(browser, "[role=alert] strong", alerts)
    assert browser.texts(".reason") == []
    assert browser.texts("article pre") == ["- safe + fast"]
    browser.screenshot(sandbox.folder / "outage.png")
    assert browser.errors == []


def test_a_preview_counts_what_would_change_and_a_failed_one_counts_nothing(sandbox):
    app = App(sandbox).install(config_map(), service()).declare(config_map(mode="new"))
    browser = Browser(sandbox)

    def show(name, code):
        html = sandbox.drift("diff", "app", app.chart, "-ohtml").expect(code).stdout
        browser.open(sandbox.write(f"{name}.html", html).as_uri())
        browser.wait_for(f"location.pathname.endsWith('{name}.html') && $('.scripted') != null")
        browser.screenshot(sandbox.folder / f"{name}.png")
        assert browser.texts(".good") == []
        return browser.texts(".tiles li")

    tiles = ["0 objects to add", "1 object to change", "1 object to delete", "0 objects drifted"]
    assert show("preview", 2) == tiles
    assert "To delete: Service/web" in browser.texts(".fact")
    app.declare(config_map(mode="{{ fail 1 }}"))
    assert show("failure", 1) == ["1 release unknown"]
    assert browser.errors == []
