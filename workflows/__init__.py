"""A user's whole jobs, on files or data frames. Each is a command, with its flags as keywords.

Notices are warnings of the logger "elver.workflows", which Python prints unless told otherwise.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .demonstration import demo
    from .evaluation import compare, evaluate
    from .mapping import map
    from .predicting import predict
    from .promotion import promote
    from .reporting import plot, report
    from .retraining import retrain
    from .rivers import connectivity, network, snap
    from .scoring import score
    from .tables import copy, show
    from .training import train
    from .transfer import export, import_
    from .trends import trend
else:
    # Each is imported on first use, so that a command's help can read `keywords` without numpy.
    _MODULES = {
        "demonstration": ("demo",),
        "evaluation": ("compare", "evaluate"),
        "mapping": ("map",),
        "predicting": ("predict",),
        "promotion": ("promote",),
        "reporting": ("plot", "report"),
        "retraining": ("retrain",),
        "rivers": ("connectivity", "network", "snap"),
        "scoring": ("score",),
        "tables": ("copy", "show"),
        "training": ("train",),
        "transfer": ("export", "import_"),
        "trends": ("trend",),
    }

    def __getattr__(name: str) -> object:
        for module in (module for module, jobs in _MODULES.items() if name in jobs):
            return getattr(importlib.import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "compare",
    "connectivity",
    "copy",
    "demo",
    "evaluate",
    "export",
    "import_",
    "map",
    "network",
    "plot",
    "predict",
    "promote",
    "report",
    "retrain",
    "score",
    "show",
    "snap",
    "train",
    "trend",
]
