"""Trains a model again, on new survey files."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..client import Client, Version
from ..engine.settings import Settings
from ..engine.training import retraining_settings
from .surveys import SurveyFiles, read_for_model, read_surveys


def retrain_from_files(
    client: Client,
    ref: str,
    files: SurveyFiles,
    test: Path | None,
    test_response: str | None,
    notice: Callable[[str], None],
    **options: Any,
) -> Version:
    """`options` go to `Client.retrain`. A network is joined to the test table too."""
    earlier = client.get(ref)
    if files.network and not files.topology:
        files = dataclasses.replace(files, topology=earlier.provenance.get("topology"))
    surveys = read_surveys(files, Settings.read(retraining_settings(earlier.summary)))
    notices = surveys.notices
    if files.topology:
        options["group"] = surveys.settings.group
    if test:
        test_files = dataclasses.replace(files, data=test, layer=None, rename={}, topology=None)
        trusted = read_for_model(test_files, earlier.summary, response=test_response)
        options["test"], notices = trusted.table, notices + trusted.notices
    for text in notices:
        notice(text)
    with surveys.tracing_errors(earlier):
        return client.retrain(
            ref,
            surveys.table,
            provenance=surveys.provenance,
            test_response=test_response,
            **options,
        )
