"""Tells the user something that is no error, and words the counts and lists in such messages."""

import logging
from collections.abc import Collection, Sequence
from itertools import islice

LOGGER = "elver.workflows"  # the manual names it, for programs that set logging up
_NAMED = 10


def notify(*notices: str) -> None:
    for notice in notices:
        logging.getLogger(LOGGER).warning("%s", notice)


def counted(number: int | None, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def in_words(items: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def named(values: Collection[object]) -> str:
    """List the first few values, for a message."""
    more = f" and {len(values) - _NAMED:,} more" if len(values) > _NAMED else ""
    return ", ".join(f"{value!s:.80}" for value in islice(values, _NAMED)) + more
