"""The names of models and tables, aliases and references."""

import re
from typing import NamedTuple, Self

from ..proto.references import TABLE, is_table
from .errors import Invalid

_NAME = r"\w[\w.-]{0,99}"
_REF = re.compile(rf"({_NAME})(?::([1-9][0-9]{{0,8}})|@({_NAME}))?")


class Ref(NamedTuple):
    """`eel`, `eel:3` or `eel@champion`. A table's name has its prefix: `registry:waikato:2`."""

    name: str
    number: int | None = None
    alias: str | None = None

    @classmethod
    def parse(cls, text: str) -> Self:
        prefix = TABLE if is_table(text) else ""
        match = _REF.fullmatch(text.removeprefix(prefix))
        if not match:
            noun, name = ("table", f"{TABLE}rivers") if prefix else ("model", "eel")
            raise Invalid(
                "INVALID_NAME",
                f"{text[:120]!r} is not a {noun} reference. "
                f"Write {name} for the newest version, {name}:3 or {name}@champion.",
            )
        name, number, alias = match.groups()
        return cls(prefix + name, int(number) if number else None, alias)


def check_any_name(name: str) -> str:
    """Check the name of a model, or of a table with its prefix."""
    return check_table_name(name) if is_table(name) else check_name(name)


def check_table_name(name: str) -> str:
    if not is_table(name):
        raise Invalid("INVALID_NAME", f"Write a table's name as {TABLE}NAME, with a letter in it.")
    return TABLE + check_name(name.removeprefix(TABLE), "a table")


def check_name(name: str, role: str = "a model") -> str:
    if not re.fullmatch(_NAME, name):
        raise Invalid(
            "INVALID_NAME",
            f"{name[:120]!r} cannot name {role}. "
            "Use up to 100 letters, digits, _, . and -, starting with a letter or digit.",
        )
    return name


def check_alias(alias: str) -> str:
    if alias.isdigit():
        raise Invalid("INVALID_NAME", "An alias needs a letter, to tell it from a version number.")
    return check_name(alias, "an alias")


def check_text(text: str, role: str, longest: int) -> str:
    """Free text, which is printed to terminals and so holds no control characters."""
    if len(text) > longest or re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text):
        raise Invalid(
            "INVALID_TEXT", f"Keep {role} to {longest:,} characters, with no control characters."
        )
    return text
