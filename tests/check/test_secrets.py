"""A Secret's value is saved before it is lost, and printed nowhere."""

import re
from base64 import b64encode
from pathlib import Path

import pytest

from support.app import App, files_in
from support.resources import annotated, config_map, secret

SETTINGS, LOGIN = "ConfigMap/settings", "Secret/login"
PHRASE = "correct-horse-battery"
ENCODED = b64encode(PHRASE.encode()).decode()


@pytest.fixture
def app(sandbox):
    return App(sandbox)


def test_overwritten_value_is_saved_unless_that_is_refused(app):
    app.install(secret(password="declared"))
    app.edit(LOGIN, {"data": {"password": ENCODED}})
    app.fix("--dry-run", code=2)
    app.fix("--no-backup")
    assert files_in(app.default_backups) == []

    app.edit(LOGIN, {"data": {"password": ENCODED}})
    assert ENCODED in Path(app.fix()[LOGIN]["backup"]).read_text()


def test_copy_of_a_hooks_secret_is_hidden(app):
    hook = annotated(secret("setup", token=PHRASE), {"helm.sh/hook": "pre-install"})
    app.install(config_map(), hook)
    app.edit(SETTINGS, {"data": {"mode": f"token={PHRASE}"}})
    assert PHRASE not in app.check(code=2).output


def test_copy_of_a_terminating_secret_is_hidden(app):
    app.install(config_map(), secret(password="declared"))
    app.edit(LOGIN, {"data": {"token": ENCODED}, "metadata": {"finalizers": ["example.com/x"]}})
    app.delete(LOGIN, wait=False)
    app.edit(SETTINGS, {"data": {"mode": PHRASE}})
    assert PHRASE not in app.check(code=2).output


def test_value_in_helms_error_is_hidden(sandbox, app):
    sandbox.chart('{{ fail (printf "cannot use %s" .Values.password) }}')
    report = app.upgrade("--set", f"password={PHRASE}", code=1)
    assert "cannot use" in report.json["msg"]
    assert PHRASE not in report.output


def test_helms_own_output_is_masked(sandbox, app):
    notes = {"templates/NOTES.txt": "Sign in with {{ .Values.password }}."}
    app.declare(secret(password="{{ .Values.password }}"), files=notes)
    assert "Sign in with ***." in app.upgrade("--set", f"password={PHRASE}").result.stderr


def test_generated_value_that_the_server_quotes_is_hidden(app):
    """Helm generates another value for the real run than for the rendering before it."""
    app.install(config_map())
    generated = '{{ $key := printf "key %s" (randAlphaNum 20) }}'
    leaky = [secret(password=generated + "{{ $key }}"), config_map(**{"x{{ $key }}": "x"})]
    report = app.declare(*leaky).upgrade(code=1)
    assert "x***" in report.result.stderr
    assert not re.search(r"key \w{20}", report.output)


def test_credentials_outside_secrets_are_hidden_in_every_format(sandbox, app):
    def settings(phrase):
        text = f"user = shop\npassword = {phrase}-1\n"
        return config_map(api_token=f"{phrase}-2", url=f"db://shop:{phrase}-3@host", conf=text)

    app.install(settings("declared"))
    app.edit(SETTINGS, {"data": settings("typed")["data"]})
    app.declare(settings("next"), settings("new") | {"metadata": {"name": "other"}})
    for output in ("text", "json", "yaml", "markdown", "html", "junit", "diff"):
        result = sandbox.drift("diff", "app", app.chart, "-o", output).expect(2)
        assert not re.search(r"(declared|typed|next|new)-[123]", result.stdout + result.stderr)
        assert "user = shop" in result.stdout.replace("&#x3D;", "=")
        assert "***@host" in result.stdout
