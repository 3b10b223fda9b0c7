"""Our best ensemble, with nothing to choose."""

import dataclasses

from ..arrays import Progress
from ..fitting import Learned
from ..folds import Folds
from ..settings import Settings
from ..sites import Sites
from . import average


def check(sites: Sites, settings: Settings, folds: Folds | None) -> None:
    average.check(sites, settings.as_kind("average"), folds)


def learn(sites: Sites, settings: Settings, folds: Folds | None, progress: Progress) -> Learned:
    learned = average.learn(sites, settings.as_kind("average"), folds, progress)
    details = learned.details | {"recipe": list(learned.settings.members or ())}
    return dataclasses.replace(learned, settings=settings, details=details)
