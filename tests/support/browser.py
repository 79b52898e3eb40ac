"""A headless Chromium, driven through the DevTools protocol over a pipe."""

import json
import os
import subprocess
from base64 import b64decode
from pathlib import Path
from typing import Any

from support.process import tools
from support.sandbox import Sandbox, eventually

# The last ones keep it off the network.
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--no-first-run",
    "--remote-debugging-pipe",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Browser:
    """One tab, until the test ends. `errors` has what its scripts threw and its policy refused."""

    def __init__(self, sandbox: Sandbox) -> None:
        # It refuses to run as root in its sandbox.
        flags = [*FLAGS, *["--no-sandbox"] * (os.geteuid() == 0)]
        # It takes commands from file descriptor 3, and answers on 4.
        script = 'exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
        profile = f"--user-data-dir={sandbox.folder / 'browser'}"
        self._process = subprocess.Popen(
            ["sh", "-c", script, tools("browser") / "chromium", profile, *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={"PATH": os.environ["PATH"], "HOME": str(sandbox.home)},
        )
        # It ends when its pipe is closed.
        sandbox.cleanup.callback(self._process.communicate)
        self.errors: list[Any] = []
        self._unread, self._calls = b"", 0
        self._session: dict[str, str] = {}
        self.call(
            "Browser.grantPermissions",
            permissions=["clipboardReadWrite", "clipboardSanitizedWrite"],
        )
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Runtime.enable")
        self.call("Log.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1100, 800)

    def call(self, method: str, **params: Any) -> Any:
        """Returns the result of one command."""
        commands, answers = self._process.stdin, self._process.stdout
        assert commands
        assert answers
        self._calls += 1
        command = {"id": self._calls, "method": method, "params": params, **self._session}
        commands.write(json.dumps(command).encode() + b"\0")
        commands.flush()
        while True:
            while b"\0" not in self._unread:
                data = os.read(answers.fileno(), 1 << 20)
                assert data, "the browser has ended"
                self._unread += data
            text, _, self._unread = self._unread.partition(b"\0")
            message = json.loads(text)
            if message.get("id") == self._calls:
                assert "result" in message, message
                return message["result"]
            source = message.get("params", {}).get("entry", {}).get("source")
            if message.get("method") == "Runtime.exceptionThrown" or source == "security":
                self.errors.append(message["params"])

    def open(self, url: str) -> None:
        """Returns once the page has loaded."""
        self.call("Page.navigate", url=url)
        self.wait_for("location.href != 'about:blank' && document.readyState == 'complete'")

    def evaluate(self, expression: str) -> Any:
        """Returns the value of JavaScript, in which `$` finds one element and `$$` all."""
        options = {"returnByValue": True, "awaitPromise": True, "includeCommandLineAPI": True}
        answer = self.call("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, expression: str) -> Any:
        """Returns the value once it is true."""
        return eventually(lambda: self.evaluate(expression), expression)

    def texts(self, selector: str) -> list[str]:
        """Returns what the reader sees of these elements, each as one line."""
        shown = f"$$({json.dumps(selector)}).filter(it => it.checkVisibility())"
        return [" ".join(it.split()) for it in self.evaluate(f"{shown}.map(it => it.innerText)")]

    def click(self, selector: str) -> None:
        """Scrolls to an element, and clicks its left end with the mouse."""
        self.evaluate(f"$({json.dumps(selector)}).scrollIntoView({{block: 'center'}})")
        box = self.evaluate(f"$({json.dumps(selector)}).getClientRects()[0].toJSON()")
        place = {"x": box["x"] + 4, "y": box["y"] + min(box["height"] / 2, 12)}
        for step in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=step, button="left", clickCount=1, **place)

    def type(self, text: str) -> None:
        """Types into what has the focus."""
        self.call("Input.insertText", text=text)

    def resize(self, width: int, height: int, scheme: str = "light") -> None:
        """Sets the window's size, and the colour scheme that the reader prefers."""
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        preference = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[preference])

    def screenshot(self, file: Path) -> None:
        """Saves the window as a PNG."""
        file.write_bytes(b64decode(self.call("Page.captureScreenshot")["data"]))
