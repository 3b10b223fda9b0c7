"""A user's whole jobs, on files or data frames. Each is a command, with its flags as keywords.

Those that use models also take a `client`, or else `server` or `registry` with `token` and
`ca_file`. Those that read files also take `encoding`, `header_line` and `separator`. Notices are
warnings of the logger "elver.workflows", which Python prints unless told otherwise.
"""

from .demonstration import demo
from .evaluation import compare, evaluate
from .mapping import map_ as map
from .promotion import promote
from .reporting import plot, report
from .retraining import retrain
from .rivers import connectivity, network, snap
from .scoring import score
from .training import train
from .transfer import export, import_

__all__ = [
    "compare",
    "connectivity",
    "demo",
    "evaluate",
    "export",
    "import_",
    "map",
    "network",
    "plot",
    "promote",
    "report",
    "retrain",
    "score",
    "snap",
    "train",
]
