"""Trains on surveys: one species, or several where a failure does not stop the rest."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ..client import Client, Denied, Unavailable, Version
from ..engine.arrays import Json, Progress, silent
from ..engine.data.columns import found_columns
from ..engine.errors import ElverError, InvalidInput
from ..engine.settings import Settings
from ..gis.source import Data, path_of
from ..report.commands import command_line
from .session import announce_compilation, connected, notify, take
from .surveys.reading import read_surveys
from .surveys.tables import SurveyInput


@dataclass(frozen=True)
class Outcome:
    """One of several species."""

    name: str
    response: str
    result: Version | ElverError


@connected
def train(
    name: str, data: Data, *, progress: Progress = silent, client: Client, **flags: Any
) -> Version | list[Outcome]:
    """Fits a model to the surveys in `data`, and stores it as the next version of `name`.

    With several responses, each model is called NAME-RESPONSE and none predicts another.
    """
    flags = {key: value for key, value in flags.items() if value is not None}
    typed = flags | (
        {"network": path_of(flags["network"]) or "NETWORK"} if "network" in flags else {}
    )
    if config := flags.pop("config", None):
        flags = _read_config(Path(config)) | flags
    given, request_id = take(SurveyInput, flags, data=data), flags.pop("request_id", None)
    first, *others = responses = _responses(flags.get("response"))
    settings = Settings.read({**flags, "response": first})
    announce_compilation(client)
    surveys = read_surveys(given, settings, others)
    command = command_line("train", name, path_of(data) or "DATA", **typed)
    columns = found_columns(responses, surveys.table)

    def fit(model: str, response: str, request_id: str | None, progress: Progress) -> Version:
        own = surveys.settings.with_(response=response)
        if not own.predictors:
            rest = [column for column in columns if not found_columns([response], [column])]
            own = own.with_(exclude=(*(own.exclude or ()), *rest) or None)
        provenance = {**surveys.provenance, "command": command}
        options = {"request_id": request_id, "provenance": provenance, **own.to_json()}
        with surveys.tracing_errors():
            return client.train(model, surveys.table, progress=progress, **options)

    if not others:
        version = fit(name, first, request_id, progress)
        notify(*version.summary.notices)
        return version
    outcomes = []
    for model, response in _model_names(name, responses).items():

        def step(stage: str, share: float, model: str = model) -> None:
            progress(f"{model}: {stage}", share)

        try:
            result: Version | ElverError = fit(
                model, response, request_id and f"{request_id}-{model}", step
            )
        except (Denied, Unavailable):
            raise
        except ElverError as error:
            result = error
        outcomes.append(Outcome(model, response, result))
    return outcomes


def _responses(named: Any) -> list[str]:
    names = named.split(",") if isinstance(named, str) else named
    names = names if isinstance(names, list | tuple) and names else [named]
    return [Settings.read({"response": name or None}).response.strip() for name in names]


def _model_names(name: str, responses: Sequence[str]) -> dict[str, str]:
    names = {name + "-" + re.sub(r"[^\w.-]+", "_", response): response for response in responses}
    if len(names) < len(responses):
        raise InvalidInput("Two of the responses would give one model name. Train them separately.")
    return names


def _read_config(path: Path) -> Json:
    try:
        read = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InvalidInput(
            f'{path} is not TOML ({error}). Write a setting a line, as in: response = "present"'
        ) from None
    given = {key.replace("-", "_"): value for key, value in read.items()}
    for key in (*(field.name for field in fields(SurveyInput)), "request_id"):
        form, looks = (dict, "a table of names") if key == "rename" else (str, "text in quotes")
        if key == "within":
            continue  # a number, which snapping checks
        if not isinstance(given.get(key, form()), form):
            raise InvalidInput(f"In {path}, write {key} as {looks}.")
    if "network" in given:
        given["network"] = path.parent / given["network"]
    return given
