"""The kinds of model. Each is one module, and one line here."""

from ..fitting import Kind
from . import auto, average, brt, forest, gam, hurdle, tree

KINDS: dict[str, Kind] = {
    "brt": Kind(brt.check, brt.learn),
    "tree": Kind(tree.check, tree.learn),
    "bagging": Kind(forest.check, forest.learn),
    "forest": Kind(forest.check, forest.learn),
    "gam": Kind(gam.check, gam.learn),
    "average": Kind(average.check, average.learn),
    "hurdle": Kind(hurdle.check, hurdle.learn),
    "auto": Kind(auto.check, auto.learn),
}
