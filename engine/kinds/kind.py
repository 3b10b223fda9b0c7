"""What a kind of model provides."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..arrays import Progress
from ..data.sites import Sites
from ..model.summary import Summary
from ..settings import Settings
from ..training.folds import Folds
from ..training.learning import Learned

COMBINED = {
    "mean": "by their mean",
    "vote": "by vote",
    "skill": "in proportion to their held-out skill",
    "stack": "by stacking their out-of-fold predictions",
}


@dataclass(frozen=True)
class Kind:
    # Raises InvalidInput for whatever can be refused without fitting.
    check: Callable[[Sites, Settings, Folds | None], None]
    learn: Callable[[Sites, Settings, Folds | None, Progress], Learned]
    title: Callable[[Settings], str]  # as in "We used ..."
    describe: Callable[[Summary], Iterable[str]] = lambda summary: ()  # sentences for a paper
    fits_family_loss: bool = False  # deep trees split on squared error, whatever the family
    members_compare: bool = True  # whether any members predict the model's own response
    family: str | None = None  # where it takes only one
