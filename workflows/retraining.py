"""Trains a model again, on new surveys."""

import dataclasses
from typing import Any

from ..client import Client, Version
from ..engine.arrays import Json, Progress, silent
from ..engine.training.retraining import retraining_settings
from ..gis.source import Data, path_of
from ..report.commands import retraining_command
from .session import announce_compilation, connected, notify, refuse_unknown, take
from .surveys.reading import SurveyInput, read_for_model, read_surveys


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
    surveys = read_surveys(given, retraining_settings(earlier.summary))
    options: Json = {"promote": promote, "test_response": test_response, "request_id": request_id}
    if given.topology:
        options["group"] = surveys.settings.group
    if test is not None:
        trusted = dataclasses.replace(given, data=test, layer=None, rename={}, topology=None)
        options["test"] = read_for_model(trusted, earlier.summary, response=test_response).table
    command = retraining_command(earlier, path_of(data) or "DATA", given.flags())
    options["provenance"] = {**surveys.provenance, "command": command}
    with surveys.tracing_errors(earlier):
        version = client.retrain(ref, surveys.table, progress=progress, **options)
    notify(*version.summary.notices)
    return version
