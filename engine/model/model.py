"""A fitted model, and the one way from a table to its predictions."""

import functools
import sys
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ..arrays import Array, Floats
from ..data.families import FAMILIES
from ..data.response import LARGEST_LOG_OFFSET
from ..data.schema import Schema
from ..data.screening import ROWS_AT_ONCE, Encoded, Encoding, name_outside
from ..data.table import Column, Table, Text, row_count
from ..errors import InvalidInput
from ..runtime.threads import free_threads, parallel_map, spans
from .bounds import Bounds
from .options import DRAWS, PLAIN, PredictOptions, base_name
from .scorer import Scorer, parts_of
from .similarity import similarity
from .summary import Summary

_FEWEST_ROWS_FOR_A_THREAD = 2_048


class Drawn(Protocol):
    """Other functions that the surveys would also allow."""

    def means(self, matrix: Floats, offset: Floats | float) -> Floats:
        """(draws, rows), on the response scale."""


@dataclass(frozen=True, eq=False)
class Model:
    schema: Schema
    scorer: Scorer
    summary: Summary
    references: tuple[Floats, ...]  # training values, for MESS
    held_out: Floats | None = None  # for each row of the training table; NaN where it has none
    replicates: tuple[Scorer, ...] = ()  # format 1 took its bounds from stored refits
    bounds: Bounds | None = None
    held_out_by_id: Floats | None = None  # as `held_out`, where that holds out larger groups
    draws: Drawn | None = None
    # An occupancy model predicts presence. Surveys can test only this, its chance of a catch.
    catch: "Model | None" = None

    @property
    def inputs(self) -> list[str]:
        return self.schema.inputs

    @functools.cached_property
    def _footprint(self) -> tuple[int, list[Scorer]]:
        """The bytes that do not change, and the scorers, whose tables do."""
        parts = parts_of(self)
        sizes = (x.nbytes if isinstance(x, np.ndarray) else sys.getsizeof(x) for x in parts)
        return sum(sizes), [part for part in parts if isinstance(part, Scorer)]

    @property
    def nbytes(self) -> int:
        """The memory that it takes, which grows when large batches build tables for scoring."""
        fixed, scorers = self._footprint
        return fixed + sum(scorer.table_bytes for scorer in scorers)

    def encode(self, table: Table, options: PredictOptions = PLAIN, first_row: int = 0) -> Encoding:
        encoding = self.schema.encode(table, options.set, options.shift, first_row)
        if encoding.offset is not None and FAMILIES[self.scorer.family].logarithmic:
            largest = abs(encoding.offset).max(initial=0)
            if largest > LARGEST_LOG_OFFSET:
                raise InvalidInput(
                    f"{self.inputs[-1]!r} must be a logarithm, as in training, and so not as large "
                    f"as {largest:g}. For an effort of 100, give 4.605."
                )
        return encoding

    def predict(
        self, table: Table, options: PredictOptions = PLAIN, first_row: int = 0
    ) -> dict[str, Column]:
        """`first_row` counts the rows before this batch, so that errors name the right one."""
        count, encoding = row_count(table), self.encode(table, options, first_row)
        if DRAWS in options.extras:
            return self._draws(encoding.rows())
        if count < 2 * _FEWEST_ROWS_FOR_A_THREAD:
            arrays, flagged = self._predict_part(encoding.rows(), options)
        else:
            arrays, flagged = self._predict_in_parts(encoding, count, options)
        return self.with_texts(arrays, name_outside(arrays["outside"], flagged, self.schema.names))

    def with_texts(self, arrays: dict[str, Array], outside: Text) -> dict[str, Column]:
        """An `answer`, with predictors named and not numbered."""
        columns: dict[str, Column] = {**arrays, "outside": outside}
        if "mess_predictor" in arrays:
            columns["mess_predictor"] = Text(arrays["mess_predictor"], self.schema.names)
        return columns

    def _predict_in_parts(
        self, encoding: Encoding, count: int, options: PredictOptions
    ) -> tuple[dict[str, Array], bool]:
        joined: dict[str, Array] = {}

        def fill(rows: slice) -> bool:
            part, flagged = self._predict_part(encoding.rows(rows), options)
            for name, values in part.items():
                if name not in joined:  # two threads may get here, and only one's array is kept
                    joined.setdefault(name, np.empty((*values.shape[:-1], count), values.dtype))
                joined[name][..., rows] = values
            return flagged

        size = min(max(-(-count // free_threads()), _FEWEST_ROWS_FOR_A_THREAD), ROWS_AT_ONCE)
        flags = parallel_map(fill, spans(count, size))
        return joined, any(flags)

    def _predict_part(
        self, encoded: Encoded, options: PredictOptions
    ) -> tuple[dict[str, Array], bool]:
        """The answer, and whether any bit of its `outside` is set."""
        score = self.scorer.link if options.scale == "link" else self.scorer.mean
        prediction = score(encoded.matrix, encoded.offset)
        return self.answer(encoded, options, prediction), encoded.any_outside

    def answer(
        self, encoded: Encoded, options: PredictOptions, prediction: Floats
    ) -> dict[str, Array]:
        """The prediction and all that is asked for beside it, with `outside` still as bits."""
        matrix, offset, missing, outside, _ = encoded
        answer = {"prediction": prediction, "outside": outside, "missing": missing}
        mean, on_link = prediction, options.scale == "link"
        if on_link and (self.bounds or "presence" in options.extras):
            mean = self.scorer.mean(matrix, offset)
        if self.bounds:
            family, percent = FAMILIES[self.scorer.family], self.summary.settings.interval
            ends = self.bounds.of_rows(family, matrix, mean, offset, percent)
            answer["lower"], answer["upper"] = family.to_link(ends) if on_link else ends
        elif self.replicates:
            tail = (100 - self.summary.settings.interval) / 2
            scores = (refit.link if on_link else refit.mean for refit in self.replicates)
            refits = np.stack([score(matrix, offset) for score in scores], axis=1)
            refits.sort()  # much faster than the selection that percentile would make unaided
            answer["lower"], answer["upper"] = np.percentile(refits, (tail, 100 - tail), axis=1)
        if "presence" in options.extras:
            threshold = self.summary.threshold(options.threshold)
            answer["presence"] = (mean >= threshold).astype(np.float64)
        if "mess" in options.extras:
            answer["mess"], answer["mess_predictor"] = similarity(self.references, matrix)
        if "contributions" in options.extras:
            parts, base = self.scorer.contributions(matrix, offset)
            names = self.schema.names
            named = zip((*names, base_name(names)), (*parts, base), strict=True)
            answer |= {f"contribution_{name}": values for name, values in named}
        return answer

    def _draws(self, encoded: Encoded) -> dict[str, Column]:
        if not self.draws:
            raise InvalidInput("This version has no draws. Retrain it, with cross-validation.")
        means = self.draws.means(encoded.matrix, encoded.offset)
        return {f"draw_{number}": mean for number, mean in enumerate(means, 1)}
