"""Opens a file in headless Chromium, over its DevTools protocol on a pipe."""

import json
import subprocess
import threading
from typing import NamedTuple

from tests.servers import PATIENCE, program

_FLAGS = (
    "--headless",
    "--no-sandbox",  # which cannot start in most containers
    "--disable-gpu",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--remote-debugging-pipe",
)
_COMPLAINTS = ("Log.entryAdded", "Runtime.consoleAPICalled", "Runtime.exceptionThrown")


class Visit(NamedTuple):
    value: object
    requests: list
    complaints: list


def visit(page, expression, profile):
    """Gives the value of a JavaScript expression in the loaded page, and all that the page did."""
    chromium = [program("chromium"), *_FLAGS, f"--user-data-dir={profile}"]
    command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *chromium]
    heard = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as browser:
        watchdog = threading.Timer(PATIENCE, browser.kill)
        watchdog.start()

        def until(wanted):
            while not (found := [message for message in heard if wanted(message)]):
                text = bytearray()
                while (byte := browser.stdout.read(1)) != b"\0":
                    assert byte, "Chromium ended"
                    text += byte
                heard.append(json.loads(text))
            return found[0]

        def call(method, session=None, **params):
            number = len(heard) + 1
            message = {"id": number, "method": method, "params": params}
            browser.stdin.write(json.dumps(message | (session or {})).encode() + b"\0")
            browser.stdin.flush()
            return until(lambda reply: reply.get("id") == number)["result"]

        try:
            target = call("Target.createTarget", url="about:blank")
            session = call("Target.attachToTarget", flatten=True, **target)
            for domain in ("Network", "Log", "Runtime", "Page"):
                call(f"{domain}.enable", session)
            call("Page.setLifecycleEventsEnabled", session, enabled=True)
            loader = call("Page.navigate", session, url=page.as_uri())["loaderId"]
            idle = {"name": "networkIdle", "loaderId": loader}
            until(lambda event: idle.items() <= event.get("params", {}).items())
            answer = call("Runtime.evaluate", session, expression=expression, returnByValue=True)
            call("Browser.close")
        except BaseException:
            browser.kill()
            raise
        finally:
            watchdog.cancel()
    sent = [e["params"] for e in heard if e.get("method") == "Network.requestWillBeSent"]
    urls = [request["request"]["url"] for request in sent]
    return Visit(
        answer["result"]["value"],
        [url for url in urls if url != page.as_uri() and not url.startswith("data:")],
        [event for event in heard if event.get("method") in _COMPLAINTS],
    )
