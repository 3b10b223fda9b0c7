"""Drives headless Chromium, with no network but loopback, over its DevTools protocol on a pipe."""

import base64
import json
import subprocess
import threading
import time
from contextlib import contextmanager
from typing import NamedTuple

from tests.servers import PATIENCE, program

_FLAGS = (
    "--headless",
    "--no-sandbox",  # which cannot start in most containers
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-pipe",
)
_SOFTWARE_WEBGL = ("--use-angle=swiftshader", "--enable-unsafe-swiftshader")
_COMPLAINTS = ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")


class Tab:
    def __init__(self, process):
        self._process, self._heard, self._session, self._urls = process, [], {}, []
        self._unread, self.expects = b"", ()  # the texts of complaints that are none
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Network", "Log", "Runtime", "Page"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)

    def call(self, method, **params):
        number = len(self._heard) + 1
        message = {"id": number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        return self._until(lambda reply: reply.get("id") == number)["result"]

    def open(self, page, width=1200, height=800, until="networkIdle"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 700}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self._urls.append(url := page if isinstance(page, str) else page.as_uri())
        loader = self.call("Page.navigate", url=url)["loaderId"]
        reached = {"name": until, "loaderId": loader}
        self._until(lambda event: reached.items() <= event.get("params", {}).items())

    def back(self):
        """Returns to the page before, and waits until it has loaded again."""
        history = self.call("Page.getNavigationHistory")
        earlier = {id(event) for event in self._heard}
        entry = history["entries"][history["currentIndex"] - 1]
        self.call("Page.navigateToHistoryEntry", entryId=entry["id"])
        self._until(
            lambda event: (
                id(event) not in earlier and event.get("params", {}).get("name") == "networkIdle"
            )
        )

    def value(self, expression):
        options = {"returnByValue": True, "awaitPromise": True}
        answer = self.call("Runtime.evaluate", expression=expression, **options)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def wait_for(self, expression):
        """Gives its first value that JavaScript takes as true."""
        deadline = time.monotonic() + PATIENCE
        while not (found := self.value(f"({expression}) || null")):
            assert not self.complaints, self.complaints
            assert time.monotonic() < deadline, (expression, self.value("document.body.innerText"))
            self.value("new Promise(done => setTimeout(done, 20))")
        return found

    def click(self, x, y):
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def screenshot(self):
        """As a PNG file's bytes."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    @property
    def requests(self):
        """For anything but the pages that were opened."""
        sent = [e["params"] for e in self._heard if e.get("method") == "Network.requestWillBeSent"]
        urls = [request["request"]["url"] for request in sent]
        return [url for url in urls if url not in self._urls and not url.startswith("data:")]

    @property
    def complaints(self):
        """Errors and warnings, but for those expected, and advice on software WebGL and forms."""
        said = (event for event in self._heard if event.get("method") in _COMPLAINTS)
        harmless = ("GL Driver Message", "[DOM] ", *self.expects)
        return [event for event in said if not any(text in str(event) for text in harmless)]

    def _until(self, wanted):
        seen = 0
        while not (found := next(filter(wanted, self._heard[seen:]), None)):
            seen = len(self._heard)
            self._unread += (part := self._process.stdout.read1())
            assert part, "Chromium ended"
            *messages, self._unread = self._unread.split(b"\0")
            self._heard += map(json.loads, messages)
        return found


@contextmanager
def browser(profile, webgl=False, seconds=PATIENCE):
    """Yields a tab. The browser is ended after a while, so that no wait lasts for ever."""
    chromium = [program("chromium"), *_FLAGS, f"--user-data-dir={profile}"]
    chromium += ["--disable-gpu", *_SOFTWARE_WEBGL] if webgl else ["--disable-gpu"]
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *chromium]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        watchdog = threading.Timer(seconds, process.kill)
        watchdog.start()
        try:
            tab = Tab(process)
            yield tab
            tab.call("Browser.close")
        except BaseException:
            process.kill()
            raise
        finally:
            watchdog.cancel()


class Visit(NamedTuple):
    value: object
    requests: list
    complaints: list


def visit(page, expression, profile):
    """Gives the value of a JavaScript expression in the loaded page, and all that the page did."""
    with browser(profile) as tab:
        tab.open(page)
        return Visit(tab.value(expression), tab.requests, tab.complaints)
