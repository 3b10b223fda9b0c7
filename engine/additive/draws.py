"""Other functions that the surveys would also allow, from which totals get their bounds."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats, Ints
from ..data.families import FAMILIES
from ..model.scorer import check_parts, require
from .terms import Additive, add_terms


@dataclass(frozen=True, eq=False)
class Draws:
    """Additive functions with the same knots. Each is a whole map, so its errors are shared."""

    shape: Additive  # gives the family and the knots
    predictors: Ints  # those of the model's that it reads
    coefficients: Floats  # (draws, coefficients), with the constant last

    def means(self, matrix: Floats, offset: Floats | float) -> Floats:
        """(draws, rows), on the response scale."""
        index, share = self.shape.place(matrix[self.predictors])
        links = self.coefficients[:, -1:] + np.broadcast_to(offset, matrix.shape[1])
        for coefficients, link in zip(self.coefficients, links, strict=True):
            add_terms(index, share, coefficients, link)
        return FAMILIES[self.shape.family].to_mean(links)

    def check(self, level_counts: Ints) -> None:
        require(isinstance(self.shape, Additive), "its draws are not additive")
        check_parts((self.shape,), level_counts[self.predictors])
        values, width = self.coefficients, len(self.shape.knots) + 1
        sound = values.dtype == np.float64 and values.shape[1:] == (width,)
        require(sound and np.isfinite(values).all(), "its draws are wrong")
