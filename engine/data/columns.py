"""Reading one column: finding it by name, and telling numbers, labels and gaps apart."""

import difflib
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from decimal import Decimal

import numpy as np

from ..arrays import Flags, Floats
from ..errors import Cell, InvalidInput
from .table import Column, Text

MISSING_WORDS = frozenset({"", "na", "nan", "n/a", "#n/a", "null", "<null>", "<na>"})
SENTINEL_LABELS = ("-9999", "-9998")
_SENTINELS = [float(label) for label in SENTINEL_LABELS]
# The float32 minimum, however many of its digits a file kept.
FLOAT32_FLOOR = (-3.41e38, -3.39e38)

FIRST_UNNAMED = "column1"  # a first column with no name, such as R's row names, goes by this

# U+2212, as Nordic locales and typeset tables write it, and the dashes that stand in for it.
MINUS_SIGNS = "\u2212\u2010\u2011\u2012\u2013\ufe63\uff0d"
_TO_HYPHEN = str.maketrans(dict.fromkeys(MINUS_SIGNS, "-"))

_TRUTH = {"true": 1.0, "false": 0.0}
# Not a code such as 400.431358.815756, whose points cannot be separators of thousands.
_LOOKS_NUMERIC = re.compile(
    rf"(?!.*\.\d{{4,}}\.)[-+<>~{MINUS_SIGNS}]?\s*\d[\d.,' \u00a0\u2019\u202f]*%?"
)
_WITH_UNIT = re.compile(
    r"-?\d[\d.,]*\s*([kcm]?m[23²³]?(/s)?|ft|mi|ha|[°º][cf]?|[km]?g(/l)?|l/s|cfs|[µμu]s/cm|ntu|ppm)"
)
_MOST_SIZES = 10  # labels such as "5 mm" that may still be classes, as of a net's mesh
_LOOKS_LIKE_DATE = re.compile(r"\d{1,4}([-/. ])(\d\d?|[a-z]{3,9})\1\d{1,4}([ t]\d.*)?|\d\d?:\d\d.*")
_PLACE_NAME = re.compile(
    r"((nz|survey|sample|river|stream)[\W_]?)?"
    r"([fgoru]?id|uuid|objectid|comid|site|station|segment|reach|rownames)"
    r"([\W_]?(id|no|number|code|name))?"
)
# Such as hydro_id, but also soil_id, so it takes many distinct values to tell.
_ID_NAME = re.compile(r".*[\W_](id|key|identifier|guid)|id[\W_].*")
_GUID = re.compile(r"\{?[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}\}?", re.IGNORECASE)
_FEWEST_PLACES = 5
_SHAPEFILE_NAME_LENGTH = 10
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
        raise InvalidInput(f"{name!r} could be any of the columns {quoted(found)}. Rename one.")
    return found[0] if found else None


def found_columns(names: Iterable[str], available: Collection[str]) -> list[str]:
    matches = (find_column(name, available) for name in names)
    return [match for match in matches if match is not None]


def require_column(name: str, available: Collection[str], setting: str) -> str:
    """`setting` is the one that named it."""
    found = find_column(name, available)
    if found is None:
        close = difflib.get_close_matches(name, list(available), 1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {quoted(available)}."
        if cut := next((other for other in available if other.startswith(name + ",")), None):
            hint = f"""To name one with a comma, put it in double quotes: '"{cut:.80}"'."""
        raise InvalidInput(f"There is no column {name!r:.80}. {hint}", f"Check {{{setting}}}.")
    return found


def bind(needed: Sequence[str], available: Collection[str]) -> list[str]:
    """The column that serves each needed name."""
    found = found_columns(needed, available)
    if len(found) == len(needed):
        return found
    absent = [name for name in needed if find_column(name, available) is None]
    spare = [name for name in available if name not in found]
    renames = {other: name for name in absent[:20] for other in spare if _is_cut(other, name)}
    raise InvalidInput(
        f"The model needs {quoted(absent)}, which the data does not have.",
        "If it goes by another name, use {rename}. To give every row one value, use {set}.",
        rename=renames or {"OLD": absent[0]},
        set={absent[0]: "VALUE"},
    )


def _is_cut(short: str, name: str) -> bool:
    """Whether `short` may be `name` as a shapefile keeps it, numbered if that made two alike."""
    stem = fold_case(short).rstrip("0123456789").rstrip("_")
    cut = len(short) == _SHAPEFILE_NAME_LENGTH < len(name)
    return cut and len(stem) > 5 and fold_case(name).startswith(stem)


def quoted(names: Iterable[str], most: int = 20) -> str:
    listed = [f"{name!r:.80}" for name in names]
    more = f" and {len(listed) - most} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def read_number(text: str) -> float | None:
    """NaN for a word that means missing; None for any other word."""
    try:
        return (
            None if "_" in text else float(text if text.isascii() else text.translate(_TO_HYPHEN))
        )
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
        return str(int(Decimal(text.strip().translate(_TO_HYPHEN))))
    return str(int(number)) if number.is_integer() else repr(number)


def as_text(column: Column) -> Text:
    if isinstance(column, Text):
        return column
    values, codes = np.unique(column, return_inverse=True)
    return Text(codes.astype(np.int32), [canonical_label(repr(x)) for x in values.tolist()])


def as_numbers(
    column: Column, name: str, nodata: Collection[str] = (), first_row: int = 0
) -> Floats:
    """`nodata` holds the canonical labels of words that mean missing in this column."""
    if not isinstance(column, Text):
        return column
    labels = column.labels
    numbers = [read_number(label) for label in labels]
    stray = [n is None and fold_case(labels[i]) not in nodata for i, n in enumerate(numbers)]
    if any(stray) and (wrong := column.by_row(stray, False)).any():
        row = int(wrong.argmax())
        problem = f"{labels[column.codes[row]]!r:.80} is not a number."
        raise InvalidInput(problem, "Correct it.", at=Cell(name, first_row + row + 1))
    return column.by_row(numbers, math.nan).astype(np.float64, copy=False)


def is_float32_floor(values: Floats) -> Flags:
    return (values >= FLOAT32_FLOOR[0]) & (values <= FLOAT32_FLOOR[1])


def is_nodata(values: Floats, nodata: Collection[str]) -> Flags:
    numbers = [number for label in nodata if (number := read_number(label)) is not None]
    return np.asarray(np.isin(values, numbers) | is_float32_floor(values))


def known_numbers(column: Column, name: str, nodata: Collection[str]) -> Floats:
    """As `as_numbers`, with NaN also for a number that means missing."""
    values = as_numbers(column, name, nodata)
    return np.where(is_nodata(values, nodata), np.nan, values)


def sentinels_for(values: Floats) -> tuple[str, ...]:
    """The GIS sentinels, unless real values come near enough for them to be real too."""
    near = values[(values < -5_000) & (values > -15_000)]
    return SENTINEL_LABELS if np.isin(near, _SENTINELS).all() else ()


def holds_words(column: Column, nodata: tuple[str, ...] = ()) -> bool:
    """Whether text is words, rather than numbers with a few words astray."""
    if not isinstance(column, Text):
        return False
    counts = np.bincount(column.codes + 1, minlength=len(column.labels) + 1)[1:]
    numbers: list[int] = []
    words: list[int] = []
    sizes: list[int] = []
    for label, count in zip(column.labels, counts.tolist(), strict=True):
        if count and canonical_label(label) not in ("", *nodata, *SENTINEL_LABELS):
            numeric = read_number(label) is not None or _LOOKS_NUMERIC.fullmatch(label.strip())
            has_unit = not numeric and _WITH_UNIT.fullmatch(fold_case(label))
            (numbers if numeric else sizes if has_unit else words).append(count)
    (numbers if len(sizes) > _MOST_SIZES else words).extend(sizes)
    return sum(words) > sum(numbers) and len(numbers) <= max(len(words), 5)


def are_dates(labels: Collection[str]) -> bool:
    return 2 * sum(bool(_LOOKS_LIKE_DATE.fullmatch(fold_case(x))) for x in labels) > len(labels)


def is_identifier(name: str, column: Column) -> bool:
    """Whether a column only says which row, site or segment this is."""
    words = fold_case(re.sub(r"(?<=[a-z])(?=I[Dd]$)", "_", name.strip()))
    count, fewest = len(column), None
    if _PLACE_NAME.fullmatch(words) or _UNNAMED.fullmatch(words):
        fewest = min(count, _FEWEST_PLACES)
    elif _ID_NAME.fullmatch(words):
        fewest = min(count, count // 20 + 10)
    if isinstance(column, Text):
        if any(map(_GUID.fullmatch, column.labels)):
            return True
        if any(read_number(label) is None for label in column.labels):
            distinct = len(np.unique(column.codes))
            return distinct >= fewest if fewest else distinct == count > 20 and holds_words(column)
        column = as_numbers(column, name)
    if not fewest:
        # Only a row counter. Other whole numbers that never repeat may well be measurements.
        return count > 20 and column[0] in (0, 1) and bool((np.diff(column) == 1).all())
    values = np.unique(column[~np.isnan(column)])
    return len(values) >= fewest and bool((values == np.round(values)).all())
