"""The kinds of model. Each is one module, and one line here."""

from ..fitting import Kind
from ..trees.scorers import AveragedTrees, BoostedTrees
from . import brt

KINDS: dict[str, Kind] = {
    "brt": Kind(brt.check, brt.learn),
}

# What a stored model may be made of.
SCORERS = (BoostedTrees, AveragedTrees)
