"""What every fitted function can do, whatever kind of model it came from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from .arrays import Floats, Ints
from .errors import DamagedModelError
from .families import FAMILIES


@dataclass(frozen=True, eq=False)
class Scorer(ABC):
    """A matrix has a row for each predictor: numbers or level codes, and NaN where missing.

    A subclass is a dataclass of JSON values, arrays and other scorers, which is all that storing
    it takes. Its name and fields are part of the stored format. It overrides `link` or `mean`.
    """

    family: str

    by_name: ClassVar[dict[str, type["Scorer"]]] = {}

    def __init_subclass__(cls) -> None:
        Scorer.by_name[cls.__name__] = cls

    def link(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return FAMILIES[self.family].to_link(self.mean(matrix, offset))

    def mean(self, matrix: Floats, offset: Floats | float = 0.0) -> Floats:
        return FAMILIES[self.family].to_mean(self.link(matrix, offset))

    def thinned(self, share: float) -> "Scorer":
        """With only that share of any members that are interchangeable, as a forest's trees are."""
        return self

    @abstractmethod
    def check(self, level_counts: Ints) -> None:
        """Raise DamagedModelError unless it is safe to score with. Kernels trust every index."""

    @property
    @abstractmethod
    def tree_count(self) -> int: ...


def require(sound: object, what: str) -> None:
    if not sound:
        raise DamagedModelError(f"The model is damaged: {what}. Restore it from a backup.")
