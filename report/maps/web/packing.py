"""Arrays as short text, for unpack.js to read. None of it can be taken for markup."""

import base64
import gzip
import json
from typing import Any

import numpy as np
import pyarrow as pa

from ....engine.arrays import Array, Floats, Json
from ....engine.data.columns import as_text
from ....gis.cells import typed
from ....proto.columns import to_columns

_DIGITS = 4


def pack_integers(values: Array) -> str:
    """Pack integers to compress well: signs in the lowest bit, and like bytes together."""
    signed = np.asarray(values, np.int64)
    unsigned = ((signed << 1) ^ (signed >> 63)).astype("<u4")
    return _compressed(unsigned.view(np.uint8).reshape(-1, 4).T.tobytes())


def pack_column(cells: pa.Table, exact: bool = False) -> Json:
    """A table's one column, as its distinct values and each row's number among them.

    Numbers keep four significant digits. If `exact`, all is text as it is.
    """
    batches = cells.to_batches()
    column = next(iter(to_columns(pa.Table.from_batches(map(typed, batches))).values()), None)
    distinct: list[Any]
    if column is None:  # such as a list, or bytes
        distinct, codes = [None], np.zeros(len(cells), int)
    elif isinstance(column, np.ndarray) and not exact:
        numbers, codes = np.unique(_rounded(column), return_inverse=True)
        distinct = [x if np.isfinite(x) else None for x in numbers.tolist()]
    else:
        text = as_text(next(iter(to_columns(cells).values())))
        distinct, codes = [None, *(label or None for label in text.labels)], text.codes + 1
    return {"values": _compressed(json.dumps(distinct).encode()), "codes": pack_integers(codes)}


def _rounded(values: Floats) -> Floats:
    """Round numbers for the page, without losing a digit before the point."""
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        places = _DIGITS - 1 - np.floor(np.log10(np.abs(values)))
        scale = 10.0 ** np.clip(np.nan_to_num(places), 0, 22)
        return np.asarray(np.round(values * scale) / scale + 0.0)  # which turns -0 to 0


def _compressed(data: bytes) -> str:
    return base64.b64encode(gzip.compress(data, 6, mtime=0)).decode()
