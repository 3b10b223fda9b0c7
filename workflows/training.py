"""Trains on surveys: one species, or several where a failure does not stop the rest."""

import re
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from ..client.communities import Outcome, fit_each
from ..engine.arrays import Json, Progress
from ..engine.data.columns import found_columns
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..engine.options import options_of, split_names
from ..engine.settings import FIELDS, Settings
from ..gis.addresses import is_address, without_secrets
from ..gis.guesses import all_stated
from ..gis.source import Data, as_typed
from ..proto.results import Version
from ..report.commands import command_line
from ..surveys.options import RECORD_FILES, SURVEY_FILES, Layout, SurveyInput, with_paths
from ..surveys.reading import read_surveys
from ..surveys.species.census import count_columns
from .communities import Request, train_on_records
from .keywords import Train
from .session import connected, take

_NOT_SETTINGS = {*options_of(SurveyInput), *options_of(Layout), "only", "request_id"}


@connected
def train(name: str, data: Data, **options: Unpack[Train]) -> Version | list[Outcome]:
    """Fits a model to the surveys in `data`, and stores it as the next version of `name`.

    With several responses, each model is called NAME-RESPONSE and none predicts another. With
    `species`, each is called NAME-SPECIES.
    """
    flags: Json = {key: x for key, x in options.items() if key not in ("client", "progress")}
    typed = with_paths(flags) | dict(all_stated())
    command = command_line("train", name, as_typed(data) or "DATA", **typed)
    if config := flags.pop("config", None):
        flags = _read_config(Path(config)) | flags
    request_id, progress = flags.get("request_id"), options["progress"]
    request = Request(name, command, request_id, options["client"], progress)
    given = take(SurveyInput, flags, data=data)
    layout, only = take(Layout, flags, amount=flags.get("response")), flags.get("only")
    flags = {key: value for key, value in flags.items() if key not in _NOT_SETTINGS}
    if only and not layout.species:
        raise InvalidInput(advice="{only} needs {species:COL}.")
    if flags.get("presence_only") or flags.get("detection") or layout.species:
        flags.setdefault("kind", _usual_kind(flags))
    # A table that holds its own background, as the zeros of its response, is an ordinary one.
    has_background = given.network is None and layout.amount
    if layout.given or (flags.get("presence_only") and not has_background):
        return train_on_records(request, given, layout, only, flags)
    first, *others = responses = _responses(flags.get("response"))
    settings = Settings.read({**flags, "response": first})
    surveys = read_surveys(given, settings, others)
    columns = found_columns(responses, surveys.table)
    census = count_columns(name, surveys.table, responses) if others else None

    def fit(model: str, response: str, request_id: str | None, progress: Progress) -> Version:
        fitted = surveys.settings.with_(response=response)
        if not fitted.predictors:
            rest = [column for column in columns if not found_columns([response], [column])]
            fitted = fitted.with_(exclude=(*(fitted.exclude or ()), *rest) or None)
        species = replace(surveys, settings=fitted)
        return request.fit(model, species, request_id, progress, census=census)

    if not others:
        version = fit(name, first, request_id, progress)
        notify(*version.summary.notices)
        return version
    return fit_each(_model_names(name, responses), fit, request_id, progress, lenient=False)


def _usual_kind(flags: Json) -> str:
    """`auto`, unless a setting is given that only boosted trees can follow."""
    of_boosting = [
        name
        for name, field in FIELDS.items()
        if "auto" not in field.metadata["kinds"] and "brt" in field.metadata["kinds"]
    ]
    return "brt" if any(flags.get(name) for name in of_boosting) else "auto"


def _responses(named: Any) -> list[str]:
    names = split_names(named) if isinstance(named, str) else named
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
    for key in (*options_of(SurveyInput), "request_id", "species", *RECORD_FILES):
        form, looks = (dict, "a table of names") if key == "rename" else (str, "text in quotes")
        if key == "within":
            continue  # a number, which snapping checks
        if not isinstance(given.get(key, form()), form):
            raise InvalidInput(f"In {path}, write {key} as {looks}.")
    files = {key: without_secrets(given[key]) for key in SURVEY_FILES if key in given}
    return given | {key: x if is_address(x) else path.parent / x for key, x in files.items()}
