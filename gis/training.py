"""Trains on survey files: one species, or several where a failure does not stop the rest."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..client import Client, Version
from ..client.errors import Denied, ElverError, Unavailable
from ..engine.arrays import Json, Progress
from ..engine.errors import InputError
from ..engine.settings import Settings
from .columns import found
from .surveys import SurveyFiles, read_surveys


@dataclass(frozen=True)
class Outcome:
    name: str
    response: str
    result: Version | ElverError

    def to_json(self) -> Json:
        if isinstance(self.result, Version):
            return self.result.to_json()
        return {"name": self.name, "response": self.response, "error": str(self.result)}


def train_from_files(
    client: Client,
    name: str,
    files: SurveyFiles,
    given: Mapping[str, Any],
    *,
    request_id: str | None = None,
    command: str | None = None,
    progress: Progress = lambda stage, share: None,
    notice: Callable[[str], None] = lambda text: None,
) -> Iterator[Outcome]:
    """With several responses, each model is called NAME-RESPONSE and none predicts another."""
    named = given.get("response", "")
    listed = named.split(",") if isinstance(named, str) else named
    listed = listed if isinstance(listed, list) and listed else [named]
    responses = [Settings.read({"response": name or None}).response.strip() for name in listed]
    first, *others = responses
    surveys = read_surveys(files, Settings.read({**given, "response": first}), others)
    for text in surveys.notices:
        notice(text)
    settings = surveys.settings
    provenance = {**surveys.provenance, **({"command": command} if command else {})}
    columns = found(responses, list(surveys.table))
    for model, response in _model_names(name, responses).items():
        own = settings.with_(response=response)
        if not settings.predictors:
            rest = [column for column in columns if column not in found([response], columns)]
            own = own.with_(exclude=(*(settings.exclude or ()), *rest) or None)

        def step(stage: str, share: float, model: str = model) -> None:
            progress(f"{model}: {stage}" if others else stage, share)

        try:
            with surveys.tracing_errors():
                result: Version | ElverError = client.train(
                    model,
                    surveys.table,
                    request_id=f"{request_id}-{model}" if request_id and others else request_id,
                    progress=step,
                    provenance=provenance,
                    **own.to_json(),
                )
        except ElverError as error:
            if not others or isinstance(error, Denied | Unavailable):
                raise
            result = error
        yield Outcome(model, response, result)


def _model_names(name: str, responses: Sequence[str]) -> dict[str, str]:
    if len(responses) == 1:
        return {name: responses[0]}
    names = {name + "-" + re.sub(r"[^\w.-]+", "_", response): response for response in responses}
    if len(names) < len(responses):
        raise InputError("Two of the responses would give one model name. Train them separately.")
    return names
