"""What Elver refuses, and why, as data that each edge words for its own users."""

import string
from collections.abc import Callable
from typing import Any, NamedTuple, Self

# Words a setting's name and its value, which is None where only the name is meant.
Spelling = Callable[[str, Any], str]


class Cell(NamedTuple):
    column: str
    row: int  # from 1
    file: str = ""


def as_keyword(name: str, value: Any) -> str:
    if value is None:
        return f"{name}="
    bare = isinstance(value, str) and (value.replace(".", "").isdigit() or value == "N")
    return f"{name}={value if bare else repr(value)}"


class ElverError(Exception):
    """`code` is the name of a gRPC status code, and `reason` is finer and as stable.

    `problem` is plain text, and may quote the user's own. `advice` never does: it names settings
    in braces, as `{trees}` or with a value as `{folds:0}`. Other values are given as keywords.
    """

    code = reason = "UNKNOWN"

    def __init__(
        self, problem: str = "", advice: str = "", *, at: Cell | None = None, **values: Any
    ) -> None:
        super().__init__(problem)
        self.problem, self.advice, self.at, self.values = problem, advice, at, values

    def because(self, reason: str, code: str | None = None) -> Self:
        self.reason, self.code = reason, code or self.code
        return self

    def within(self, context: str) -> Self:
        """The same error, beginning with where it arose."""
        self.problem = f"{context} {self.problem}".strip()
        return self

    @property
    def settings(self) -> list[str]:
        """Those that the advice names."""
        return [name for _, name, _, _ in string.Formatter().parse(self.advice) if name]

    def worded(self, spell: Spelling) -> str:
        place = ""
        if self.at:
            file = f" of {self.at.file}" if self.at.file else ""
            place = f"Column {self.at.column!r:.80}{file}, row {self.at.row}:"
        advice = "".join(
            text + (spell(name, value or self.values.get(name)) if name else "")
            for text, name, value, _ in string.Formatter().parse(self.advice)
        )
        return " ".join(filter(None, (place, self.problem, advice)))

    def __str__(self) -> str:
        return self.worded(as_keyword)


class InvalidInput(ElverError, ValueError):
    """The data, a name or a setting is wrong."""

    code, reason = "INVALID_ARGUMENT", "INVALID_INPUT"


class InvalidTable(InvalidInput):
    """Columns do not make a table."""

    reason = "INVALID_TABLE"


class NoSkillError(ElverError):
    """No model ranked held-out sites better than chance."""

    code, reason = "FAILED_PRECONDITION", "NO_SKILL"


class DamagedModelError(ElverError):
    """Model bytes are truncated, altered, or from a newer Elver."""

    code, reason = "DATA_LOSS", "DAMAGED"
