"""The kinds that stand alone, and so can be members of an average."""

from . import brt, forest, gam, hurdle, tree

SINGLE_KINDS = {
    "brt": brt.KIND,
    "tree": tree.KIND,
    "bagging": forest.BAGGING,
    "forest": forest.FOREST,
    "gam": gam.KIND,
    "ridge": gam.KIND,
    "hurdle": hurdle.KIND,
}
