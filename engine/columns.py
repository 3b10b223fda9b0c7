"""Reading one column: finding it by name, and telling numbers, labels and gaps apart."""

import difflib
import math
import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal

import numpy as np

from .arrays import Column, Flags, Floats, Text
from .errors import InputError

MISSING_WORDS = frozenset({"", "na", "nan", "n/a", "#n/a", "null", "<null>", "<na>"})
SENTINEL_LABELS = ("-9999", "-9998")
_SENTINELS = [float(label) for label in SENTINEL_LABELS]
# The float32 minimum, however many of its digits a file kept.
FLOAT32_FLOOR = (-3.41e38, -3.39e38)

_TRUTH = {"true": 1.0, "false": 0.0}
_LOOKS_NUMERIC = re.compile(r"[-+<>~]?\s*\d[\d.,' ]*%?")
_LOOKS_LIKE_DATE = re.compile(r"\d{1,4}([-/. ])(\d\d?|[a-z]{3,9})\1\d{1,4}([ t]\d.*)?|\d\d?:\d\d.*")
_PLACE_NAME = re.compile(
    r"((nz|survey|sample|river|stream)[\W_]?)?"
    r"([fgoru]?id|uuid|objectid|comid|site|station|segment|reach|rownames)"
    r"([\W_]?(id|no|number|code|name))?"
)
# Such as hydro_id, but also soil_id, so it takes many distinct values to tell.
_ID_NAME = re.compile(r".*[\W_]id|id[\W_].*")
_FEWEST_PLACES = 5
# What readers call a column that has no header, such as R's row names.
_UNNAMED = re.compile(r"|column\d+|unnamed: \d+|\.\.\.\d+|field_1|__index_level_\d+__")


def fold_case(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold()


def find_column(name: str, available: Collection[str]) -> str | None:
    """The column of that name, ignoring case and outer spaces where that leaves one."""
    if name in available:
        return name
    found = [other for other in available if fold_case(other) == fold_case(name)]
    if len(found) > 1:
        raise InputError(f"{name!r} could be any of the columns {quoted(found)}. Rename one.")
    return found[0] if found else None


def require_column(name: str, available: Collection[str], role: str) -> str:
    found = find_column(name, available)
    if found is None:
        close = difflib.get_close_matches(name, list(available), 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {quoted(available)}."
        raise InputError(f"There is no column {name!r:.80} for the {role}. {hint}")
    return found


def quoted(names: Iterable[str], most: int = 20) -> str:
    listed = [f"{name!r:.80}" for name in names]
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def row_count(table: Collection[Column]) -> int:
    lengths = {len(column[0]) if isinstance(column, tuple) else len(column) for column in table}
    if len(lengths) > 1:
        raise InputError(f"The columns differ in length, from {min(lengths)} to {max(lengths)}.")
    return lengths.pop() if lengths else 0


def read_number(text: str) -> float | None:
    """NaN for a word that means missing; None for any other word."""
    try:
        return None if "_" in text else float(text)
    except ValueError:
        word = fold_case(text)
        return math.nan if word in MISSING_WORDS else _TRUTH.get(word)


def canonical_label(text: str) -> str:
    """What a label is compared by: 1, 1.0 and " 1" agree, and long integers stay exact."""
    number = read_number(text)
    if number is None or math.isinf(number):
        return fold_case(text)
    if math.isnan(number):
        return ""
    if abs(number) >= 2**53:
        return str(int(Decimal(text.strip())))
    return str(int(number)) if number.is_integer() else repr(number)


def as_text(column: Column) -> Text:
    if isinstance(column, tuple):
        return column
    values, codes = np.unique(column, return_inverse=True)
    return codes.astype(np.int32), [canonical_label(repr(value)) for value in values.tolist()]


def as_numbers(
    column: Column, name: str, nodata: Collection[str] = (), first_row: int = 0, hint: str = ""
) -> Floats:
    """`nodata` holds the canonical labels of words that mean missing in this column."""
    if not isinstance(column, tuple):
        return column
    codes, labels = column
    numbers = [read_number(label) for label in labels]
    stray = [n is None and fold_case(labels[i]) not in nodata for i, n in enumerate(numbers)]
    if any(stray) and (wrong := np.array([*stray, False])[codes]).any():
        row = int(wrong.argmax())
        label = labels[codes[row]]
        raise InputError(
            f"Column {name!r}, row {first_row + row + 1}: {label!r:.80} is not a number. "
            f"Correct it{hint}."
        )
    return np.array([*numbers, None], dtype=np.float64)[codes]


def is_float32_floor(values: Floats) -> Flags:
    return (values >= FLOAT32_FLOOR[0]) & (values <= FLOAT32_FLOOR[1])


def sentinels_for(values: Floats) -> tuple[str, ...]:
    """The GIS sentinels, unless real values come near enough for them to be real too."""
    near = values[(values < -5_000) & (values > -15_000)]
    return SENTINEL_LABELS if np.isin(near, _SENTINELS).all() else ()


def holds_words(column: Column, nodata: tuple[str, ...] = ()) -> bool:
    """Whether text is words, rather than numbers with a few words astray."""
    if not isinstance(column, tuple):
        return False
    codes, labels = column
    counts = np.bincount(codes + 1, minlength=len(labels) + 1)[1:]
    numbers: list[int] = []
    words: list[int] = []
    for label, count in zip(labels, counts.tolist(), strict=True):
        if count and canonical_label(label) not in ("", *nodata, *SENTINEL_LABELS):
            numeric = read_number(label) is not None or _LOOKS_NUMERIC.fullmatch(label.strip())
            (numbers if numeric else words).append(count)
    return sum(words) > sum(numbers) and len(numbers) <= max(len(words), 5)


def are_dates(labels: Collection[str]) -> bool:
    return 2 * sum(bool(_LOOKS_LIKE_DATE.fullmatch(fold_case(x))) for x in labels) > len(labels)


def is_identifier(name: str, column: Column) -> bool:
    """Whether a column only says which row, site or segment this is."""
    words = fold_case(re.sub(r"(?<=[a-z])(?=I[Dd]$)", "_", name.strip()))
    count, fewest = row_count([column]), None
    if _PLACE_NAME.fullmatch(words) or _UNNAMED.fullmatch(words):
        fewest = min(count, _FEWEST_PLACES)
    elif _ID_NAME.fullmatch(words):
        fewest = min(count, count // 20 + 10)
    if isinstance(column, tuple):
        if any(read_number(label) is None for label in column[1]):
            distinct = len(np.unique(column[0]))
            return distinct >= fewest if fewest else distinct == count > 20 and holds_words(column)
        column = as_numbers(column, name)
    if not fewest:
        # Only a row counter. Other whole numbers that never repeat may well be measurements.
        return count > 20 and column[0] in (0, 1) and bool((np.diff(column) == 1).all())
    values = np.unique(column[~np.isnan(column)])
    return len(values) >= fewest and bool((values == np.round(values)).all())
