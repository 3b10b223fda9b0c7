"""Uses a map as a person would: by the mouse, the keyboard and what is on the screen."""

import io
import json
import re

import numpy as np
import pytest
from PIL import Image, ImageColor

DRAWN = "document.body.dataset.drawn"
DESKTOP, PHONE = (1200, 800), (360, 700)


def number(text):
    """The first number in some text."""
    found = re.search(r"[-+]?[\d,]*\.?\d+", text.replace("\N{MINUS SIGN}", "-"))
    return float(found[0].replace(",", ""))


def near(value):
    return pytest.approx(value, rel=1e-3, abs=1e-6)


class Reader:
    def __init__(self, tab):
        self.tab = tab

    def open(self, path, *size):
        self.tab.open(path, *size)
        self.tab.wait_for(DRAWN)

    def centre(self, selector="#map", text=""):
        """Scrolls to the first such element with that text, once there is one."""
        found = (
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".find(x => x.checkVisibility() && x.textContent.includes({json.dumps(text)}))"
        )
        scrolled = (
            "x => (x?.scrollIntoView({block: 'nearest'}), x?.getBoundingClientRect().toJSON())"
        )
        box = self.tab.wait_for(f"({scrolled})({found})")
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def click(self, selector, text=""):
        self.tab.click(*self.centre(selector, text))

    def press(self, key, code):
        for kind in ("rawKeyDown", "keyUp"):
            self.tab.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=code)

    def type(self, selector, text):
        self.centre(selector)
        self.tab.value(f"document.querySelector({selector!r}).select()")
        self.tab.call("Input.insertText", text=text)

    def text(self, selector):
        found = self.tab.value(f"document.querySelector({selector!r}).innerText")
        return found.replace("\N{NO-BREAK SPACE}", " ")

    def sees(self, selector, text):
        """Waits for the text, and gives all that is there."""
        found = f"document.querySelector({selector!r})?.innerText"
        self.tab.wait_for(f"{found}?.includes({json.dumps(text)})")
        return self.text(selector)

    def choose(self, control, value):
        self.tab.value(
            f"{{const it = document.getElementById({control!r}); it.value = {json.dumps(value)};"
            f"delete {DRAWN}; it.dispatchEvent(new Event('change'))}}"
        )
        self.tab.wait_for(DRAWN)

    def search(self, text):
        self.type("#wanted", text)
        self.click("#search button")

    def rows(self, selector):
        """The text of each cell of a table's rows, or of each part of a list's items."""
        rows = f"[...document.querySelectorAll({selector!r})]"
        found = self.tab.value(f"{rows}.map(row => [...row.children].map(x => x.innerText))")
        return [[cell.replace("\N{NO-BREAK SPACE}", " ").strip() for cell in x] for x in found]

    def details(self, heading):
        """The chosen segment's values, by label."""
        title = "document.querySelector('#details:not([hidden]) h2')?.textContent"
        self.tab.wait_for(f"{title} === {json.dumps(heading)}")
        score, label = self.text(".score").split("\n")
        return {label: score} | {row[0]: row[1] for row in self.rows("#details tr")}

    def why(self):
        return {label: (value, effect) for label, value, effect in self.rows("#why tr")}

    def totals(self):
        figures = (text.split("\n") for text in self.tab.value(_FIGURES))
        return {label: number(amount) for amount, label, *_ in figures}

    def top(self):
        """Each entry's label and value."""
        return [(row[0], number(row[-1])) for row in self.rows("#top button")]

    def picture(self):
        return np.array(Image.open(io.BytesIO(self.tab.screenshot())).convert("RGB"), int)

    def shows(self, colour, x, y, within=6):
        """Whether a pixel of that colour is within a few of this place."""
        top, left = max(int(y) - within, 0), max(int(x) - within, 0)
        around = self.picture()[top : int(y) + within + 1, left : int(x) + within + 1]
        return bool((np.abs(around - ImageColor.getrgb(colour)).max(axis=2) < 6).any())


_FIGURES = "[...document.querySelectorAll('.figures li')].map(x => x.innerText)"
