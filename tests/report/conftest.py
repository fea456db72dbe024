"""Headless Chromium, driven over the DevTools protocol through a pair of pipes, and small evaluations to show."""

import json
import os
import select
import shutil
import subprocess

import numpy as np
import pytest

from fastlearn._data import Labels
from fastlearn.metrics import Evaluation

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
]


class Browser:
    def __init__(self, process):
        self.process, self.unread, self.events, self.calls, self.session = process, b"", [], 0, {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Network", "Log"):
            self.call(f"{domain}.enable")

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium does not answer"
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            assert data, "Chromium has ended"
            self.unread += data
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def send(self, method, **params):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()

    def call(self, method, **params):
        self.send(method, **params)
        while (answer := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, width=1200):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not (self.seen("Page.loadEventFired") and self.run("location.href") == path.as_uri()):
            self.receive()
        return self

    def run(self, script):
        result = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in result, result
        return result["result"].get("value")

    def texts(self, selector):
        return self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map(node => node.textContent)")

    @property
    def requests(self):
        return [event["request"]["url"] for event in self.seen("Network.requestWillBeSent")]


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None or os.name != "posix":
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    flags = [*FLAGS, f"--user-data-dir={tmp_path_factory.mktemp('profile')}"] + ["--no-sandbox"] * (os.geteuid() == 0)
    # Chromium reads the protocol from descriptor 3 and answers on 4.
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            browser = Browser(process)
            yield browser
            browser.send("Browser.close")
            process.wait(60)
        finally:
            process.kill()


@pytest.fixture(scope="session")
def evaluation():
    """`evaluation(classes)` is that of a fair model on 400 rows, whose labels are `labels` or else its classes."""

    def make(classes, *, labels=None, text="a document", multi_label=False, skill=3.0, n_rows=400):
        random, labels = np.random.default_rng(0), labels or classes
        codes = (np.arange(n_rows) % len(labels)).astype(np.int32)
        true = np.array(labels, object)[codes, None] == np.array(classes, object)
        odds = np.exp(random.normal(size=true.shape) * 1.5 + skill * true)
        probabilities = odds / odds.sum(axis=1, keepdims=True)
        predicted = probabilities > 0.3 if multi_label else probabilities.argmax(axis=1)
        result = Evaluation(classes, multi_label=multi_label, detailed=True)
        result.add(probabilities, predicted, Labels(labels, codes, np.arange(n_rows + 1)), text and [text] * n_rows)
        return result

    return make
