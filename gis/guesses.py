"""What a file does not say about itself: how Elver guesses it, and how a user states it instead."""

from __future__ import annotations

import codecs
import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import MappingProxyType

from ..engine.errors import InvalidInput
from ..engine.options import TEXT, split_names, split_pair

# In order of preference. Left to rank them, the detector may take UTF-8 for a code page.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]

_stated: ContextVar[Mapping[str, str]] = ContextVar("stated", default=MappingProxyType({}))


class TextFlags:
    """Each is a value for any file that needs one, or FILE=VALUE, with commas between several."""

    encoding: str = TEXT.option(
        "[FILE=]NAME...", "Of text that is not Unicode. Default: windows-1252."
    )
    header_line: int | str = TEXT.option("[FILE=]N...", "The line that names the columns.")
    separator: str = TEXT.option(
        "[FILE=]NAME...", "Between cells: comma, semicolon, tab, space or bar."
    )


class Guess(str):
    """A notice that names a setting. The command line words `advice` with its flag."""

    advice: InvalidInput


def guess(what: str, advice: str) -> Guess:
    error = InvalidInput(what, advice)
    notice = Guess(error)
    notice.advice = error
    return notice


@contextmanager
def stating(settings: Mapping[str, object]) -> Iterator[None]:
    """Applies these of `TextFlags` to every file that is opened inside."""
    given = {name: str(value) for name, value in settings.items() if value is not None}
    token = _stated.set({**_stated.get(), **given})
    try:
        yield
    finally:
        _stated.reset(token)


def all_stated() -> Mapping[str, str]:
    return _stated.get()


def stated(setting: str, path: Path) -> str | None:
    """The value for the file itself, or for the longest ending of its path, or for any file."""
    whole = Path(str(path.absolute()).lower()).parts
    values = {0.0: ""}
    for file, value in map(split_pair, split_names(_stated.get().get(setting, ""))):
        parts = Path(file.lower()).parts
        if file and Path(file).resolve() == path.resolve():
            values[math.inf] = value
        elif not parts or whole[-len(parts) :] == parts:
            values[len(parts)] = value
    return values[max(values)] or None


def encoding_of(path: Path, blocks: Iterable[bytes]) -> tuple[str | None, bool]:
    """The encoding of text that does not declare one, and whether it is a guess at a code page.

    None is plain ASCII. Unicode can be told from its bytes, so it overrules a stated encoding,
    which may be meant for another of the command's files.
    """
    import charset_normalizer

    given = stated("encoding", path)
    try:
        "".encode((given and codecs.lookup(given).name) or "ascii")
    except LookupError:
        raise InvalidInput(
            f"{given!r:.80} is not an encoding.", "Give one such as {encoding:windows-1250}."
        ) from None
    sample = next((block for block in blocks if not block.isascii()), None)
    if sample is None:
        return given, False
    even = sample + b" " * (len(sample) % 2)  # a cut may have halved a UTF-16 unit
    matches = charset_normalizer.from_bytes(even, cp_isolation=_ENCODINGS, threshold=math.inf)
    best = min((match.encoding for match in matches), key=_ENCODINGS.index, default=None)
    if best in ("utf_8", "utf_16"):
        return best, False
    if not (given or best):
        raise InvalidInput(
            f"{path} is not UTF-8, UTF-16 or Windows-1252 text.",
            "Save it as CSV UTF-8, or say what it is with {encoding:NAME}.",
        )
    return given or best, not given


def code_page_notice(path: Path) -> Guess:
    return guess(
        f"{path.name} is not Unicode, and was read as Windows-1252.",
        "If its accents come out wrong, say what it is, as in {encoding:windows-1250}.",
    )
