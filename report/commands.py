"""Settings as the command line spells them, and the command that makes a version again."""

import shlex
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ..engine.options import join_names, join_pair
from ..engine.settings import FIELDS, Settings

if TYPE_CHECKING:  # `elver --help` loads this module, and no other that is slow
    from ..proto.results import Version

_READING = ("network", "topology", "xy", "crs", "within")


def flag(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")  # `for_` is --for


def as_flag(name: str, value: Any) -> str:
    if value is None or value is True:
        return flag(name)
    if isinstance(value, Mapping) and name not in FIELDS:  # given once for each pair
        return " ".join(as_flag(name, join_pair(key, x)) for key, x in value.items())
    return f"{flag(name)} {shlex.quote(setting_text(name, value))}"


def command_line(*words: object, **flags: Any) -> str:
    given = (as_flag(name, x) for name, x in flags.items() if x is not None and x is not False)
    return " ".join(filter(None, [shlex.join(["elver", *map(str, words)]), *given]))


def held_out_by_river(version: "Version") -> bool:
    return bool(version.provenance.subcatchments or version.provenance.topology)


def held_out_together(version: "Version") -> str | None:
    """What cross-validation kept in one fold, in words. None if it took random rows."""
    grouped_by = version.summary.cv and version.summary.cv.grouped_by
    if held_out_by_river(version):
        return "whole sub-catchments of the river network"
    if grouped_by in ("spatial block", "spatial_block"):  # the second is a column of presences
        return "whole spatial blocks, which are squares of the area"
    return f"all the rows that share a value of {grouped_by}" if grouped_by else None


def training_command(version: "Version") -> str:
    """The command that trained a version, as it was typed, or else its equivalent."""
    origin, asked = version.provenance, version.summary.requested
    if origin.command:
        return origin.command
    if origin.members:
        return command_line("average", version.name, *origin.members, combine=asked.combine)
    data = origin.data or "DATA"
    reading = {key: getattr(origin, key) for key in _READING if getattr(origin, key)}
    if asked.factors:  # a file may not say that they are classes
        asked = asked.with_(factors=None, categorical=version.summary.settings.categorical)
    if asked.whole_members:
        return command_line("retrain", origin.retrained_from or version.ref, data, **reading)
    return _train(version.name, data, asked, reading, held_out_by_river(version))


def retraining_command(
    earlier: "Version", data: object, reading: Mapping[str, Any], by_river: bool
) -> str:
    """The command that repeats a retraining: `train`, unless it averages stored versions."""
    from ..engine.training.retraining import retraining_settings, unrecorded_members

    if earlier.summary.settings.whole_members or unrecorded_members(earlier.summary):
        return command_line("retrain", earlier.ref, data, **reading)
    return _train(earlier.name, data, retraining_settings(earlier.summary), reading, by_river)


def _train(
    name: str, data: object, settings: Settings, reading: Mapping[str, Any], by_river: bool
) -> str:
    # The network's links make the groups, in a column that no file has.
    asked = settings.with_(group=None) if by_river else settings
    flags = {
        key: value
        for key, value in asked.to_json().items()
        # A setting with no help has no flag, except that `xy` shares one with reading.
        if value != FIELDS[key].default and (FIELDS[key].metadata["option"].help or key == "xy")
    }
    return command_line("train", name, data, **{**flags, **reading})


def setting_text(name: str, value: object) -> str:
    """A setting's value, as its flag takes it."""
    if isinstance(value, dict) and name == "nodata":
        return ",".join(
            join_pair(key, x) for key in value for x in setting_text("", value[key]).split(",")
        )
    if isinstance(value, dict) and name == "members":
        rest = (f"{key}={setting_text(key, x)}" for key, x in value.items() if key != "kind")
        return ":".join([value.get("kind", "brt"), *rest])
    if isinstance(value, dict):
        return ",".join(join_pair(key, setting_text(name, x)) for key, x in value.items())
    if isinstance(value, list | tuple):
        items = (setting_text(name, item) for item in value)
        if name in ("grid", "members"):
            return ("/" if name == "grid" else ",").join(items)
        return join_names(items)
    return str(value).lower() if isinstance(value, bool) else str(value)
