"""Libraries that only some users need."""

import importlib.util


def require_extra(module: str, extra: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise RuntimeError(
            f'{purpose} needs an extra. From Elver\'s folder, run: pip install ".[{extra}]"'
        )
