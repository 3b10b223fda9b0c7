"""Segment ids, made comparable whether a file holds them as integers, floats or text."""

import pyarrow as pa
import pyarrow.compute as pc

from .cells import is_text, trimmed

_LARGEST_EXACT = 2.0**53


def keys(ids: pa.Array, other: pa.DataType) -> pa.Array:
    """Text that is equal for equal ids, to compare with a column of the type `other`.

    Between two text columns, `007` and `7` are two ids. Against numbers, which have lost any
    leading zeros, they are one.
    """
    if pa.types.is_integer(ids.type):
        return ids.cast(pa.string())
    if not is_text(ids.type):
        return _whole_as_digits(ids.cast(pa.float64()), trimmed(ids.cast(pa.string())))
    text = pc.utf8_lower(trimmed(ids.cast(pa.string())))
    # R writes 100000 as 1e+05.
    scientific = pc.if_else(pc.match_substring_regex(text, r"^\d(\.\d+)?e\+\d\d$"), text, None)
    text = _whole_as_digits(scientific.cast(pa.float64()), text)
    text = pc.replace_substring_regex(text, r"^(\d+)\.0+$", r"\1")
    return text if is_text(other) else pc.replace_substring_regex(text, r"^0+(\d+)$", r"\1")


def comparable(one: pa.Array, other: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Put two columns of ids in one type. Numbers stay numbers, which are quicker to look up."""
    if is_text(one.type) or is_text(other.type):
        return keys(one, other.type), keys(other, one.type)
    are_whole = all(pa.types.is_integer(ids.type) for ids in (one, other))
    kind = pa.int64() if are_whole else pa.float64()
    one, other = (pc.if_else(pc.is_nan(ids), None, ids).cast(kind) for ids in (one, other))
    return one, other


def _whole_as_digits(numbers: pa.Array, otherwise: pa.Array) -> pa.Array:
    whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), _LARGEST_EXACT))
    digits = pc.if_else(whole, numbers, None).cast(pa.int64()).cast(pa.string())
    return pc.coalesce(digits, otherwise)
