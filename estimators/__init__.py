"""scikit-learn estimators over the engine."""

import importlib.util

if importlib.util.find_spec("sklearn") is None:
    raise ImportError(
        'The estimators need an extra. From Elver\'s folder, run: pip install ".[sklearn]"'
    )

from .models import ElverClassifier, ElverRegressor

__all__ = ["ElverClassifier", "ElverRegressor"]
