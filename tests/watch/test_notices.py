"""`watch --notify`, against receivers that keep the rules of each chat service."""

import json
from base64 import b64encode

from support.app import App
from support.chat import SERVICES, Chat
from support.clones import clone
from support.network import dead_address
from support.resources import config_map, secret
from support.verdicts import error_line, schema
from support.watching import Watch, Webhook, gist, start_watch

SETTINGS = "ConfigMap/settings"
MODE = f"{SETTINGS}:data.mode"
PASSWORD = "Secret/login:data.password"
PASSWORDS = ["declared-password", "edited-password"]


def test_each_service_takes_a_storm_that_names_every_release_and_no_value(sandbox):
    original = App(sandbox, "original").install(config_map("original"))
    names = [f"storm-{number}-of-a-release-with-a-long-name" for number in range(25)]
    for name in names:
        clone(original, name).edit(f"ConfigMap/{name}", {"data": {"mode": "typed-value"}})
    chats = {service: Chat(sandbox, service) for service in SERVICES}
    # It is sent what is meant for another service.
    wrong = Chat(sandbox, "google-chat")
    watches = [
        Watch(sandbox, "watch", "--read-only", "--notify", chat.url, "--notify-format", service)
        for service, chat in [*chats.items(), ("discord", wrong)]
    ]

    for watch, chat in zip(watches, chats.values(), strict=False):
        watch.wait_for(lambda chat=chat: all(name in chat.text for name in names), "each release")
        assert chat.refusals == []
        assert "typed-value" not in json.dumps(chat.posts)
    assert len(chats["discord"].posts) > 1
    watches[-1].wait_for_message("400 Bad Request: unknown name allowed_mentions")
    assert wrong.secret not in watches[-1].stderr


def test_notices_are_retried_and_bundled_and_their_url_is_never_logged(sandbox):
    app = App(sandbox).install(config_map(), secret(password=PASSWORDS[0]))
    webhook = Webhook(sandbox)
    sandbox.env["HELM_DRIFT_NOTIFY_URL"] = webhook.url
    watch = start_watch(sandbox, "--debug", "--notify-values")

    app.edit(SETTINGS, {"data": {"mode": "fast"}}, by="%3C!channel%3E%40here")
    event = watch.expect("drifted", "app", MODE)
    (post,) = watch.wait_for(lambda: webhook.taken, "a notice")
    assert post == event | {"text": post["text"]}
    assert "<!channel>@here" in event["msg"]
    assert "has drifted" in post["text"]
    assert "<" not in post["text"]
    assert "@here" not in post["text"]

    webhook.status = 503
    app.edit("Secret/login", {"stringData": {"password": PASSWORDS[1]}})
    storm = [watch.expect("drifted", "app", MODE, PASSWORD)]
    watch.wait_for_message("will be tried again")
    for number in range(3):
        app.edit(SETTINGS, {"data": {"mode": f"mode-{number}"}})
        storm.append(watch.expect("drifted", "app", MODE, PASSWORD))
    webhook.status = 200
    watch.wait_for(lambda: webhook.events[1:] == storm, "the storm")
    bundle = webhook.taken[1]
    assert len(bundle["text"].splitlines()) == len(bundle["events"]) > 1

    webhook.status = 404
    app.edit(SETTINGS, {"data": {"mode": "safe"}})
    watch.expect("drifted", "app", PASSWORD)
    watch.wait_for_message("is dropped")
    webhook.status = 200
    app.fix()
    watch.expect("resolved", "app")
    watch.wait_for(lambda: webhook.events[5:], "the last notice")
    assert [gist(each) for each in webhook.events[5:]] == [("resolved", "app")]
    schema("event").validate(webhook.taken[-1])

    output = str(watch.stop()) + sandbox.drift("watch", "--help").expect(0).stdout
    assert webhook.secret not in output
    for text in (*PASSWORDS, *(b64encode(text.encode()).decode() for text in PASSWORDS)):
        assert text not in output + str(webhook.taken + webhook.refused)


def test_a_webhook_that_is_down_or_wrong_is_not_named(sandbox):
    app = App(sandbox).install(config_map(), secret(password=PASSWORDS[0]))
    address = dead_address(sandbox)
    watch = start_watch(sandbox, "--notify", f"http://{address}/hidden-path")
    app.edit(SETTINGS, {"data": {"mode": "fast"}})
    watch.expect("drifted", "app", MODE)
    watch.wait_for_message("will be tried again")
    app.edit(SETTINGS, {"data": {"mode": "safe"}})
    watch.expect("resolved", "app")

    wrong = error_line(sandbox.drift("watch", "--notify", f"ftp://{address}/hidden-path"))
    for text in (watch.stop().stderr, wrong):
        assert address not in text
        assert "hidden-path" not in text
