"""Trains a model again, on new surveys."""

import dataclasses
from typing import Any

from ..client import Client, Version
from ..engine.arrays import Json, Progress, silent
from ..engine.training.retraining import retraining_settings
from ..gis.source import Data, path_of
from ..report.commands import retraining_command
from .session import announce_compilation, connected, notify, refuse_unknown, take
from .surveys.reading import read_for_model, read_surveys
from .surveys.tables import SurveyInput


@connected
def retrain(
    ref: str,
    data: Data,
    *,
    promote: str | None = None,
    test: Data = None,
    test_response: str | None = None,
    request_id: str | None = None,
    progress: Progress = silent,
    client: Client,
    **flags: Any,
) -> Version:
    """Fits a new version with the settings of `ref`. See its `promotion` for the alias `promote`.

    `flags` say how to read `data`, as for `train`. A network is joined to `test` too.
    """
    given, earlier = take(SurveyInput, flags, data=data), client.get(ref)
    refuse_unknown(flags)
    if given.network is not None and not given.topology:
        given = dataclasses.replace(given, topology=earlier.provenance.get("topology"))
    announce_compilation(client)
    settings = retraining_settings(earlier.summary)
    # To decide on a promotion, an earlier version predicts these surveys too.
    surveys = read_surveys(given, settings, earlier=earlier, served=bool(promote))
    options: Json = {"promote": promote, "test_response": test_response, "request_id": request_id}
    if surveys.provenance.get("subcatchments"):
        options["group"] = surveys.settings.group
    if test is not None:
        trusted = dataclasses.replace(given, data=test, layer=None, rename={}, topology=None)
        options["test"] = read_for_model(trusted, earlier, response=test_response).table
    snapping = {k: v for k, v in surveys.provenance.items() if k in ("xy", "crs", "within")}
    by_river = "subcatchments" in surveys.provenance
    command = retraining_command(
        earlier, path_of(data) or "DATA", given.flags() | snapping, by_river
    )
    options["provenance"] = {**surveys.provenance, "command": command}
    with surveys.tracing_errors(earlier):
        version = client.retrain(ref, surveys.table, progress=progress, **options)
    notify(*version.summary.notices)
    return version
