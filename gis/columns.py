"""Matching a file's column names to the ones that were asked for."""

from collections.abc import Iterable, Mapping, Sequence

from ..engine.columns import find_column, require_column


def renamed(names: Sequence[str], rename: Mapping[str, str]) -> dict[str, str]:
    """The file's name for each column, by the name that it goes by after `--rename`."""
    new = {require_column(old, names, "--rename setting"): name for old, name in rename.items()}
    replaced = set(found(new.values(), names))
    return {new.get(name, name): name for name in names if name in new or name not in replaced}


def found(names: Iterable[str], available: Sequence[str]) -> list[str]:
    matches = (find_column(name, available) for name in names)
    return [match for match in matches if match is not None]
