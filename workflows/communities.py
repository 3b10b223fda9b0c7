"""Trains on records: a model of each species in a long table, or of presences."""

from dataclasses import dataclass, replace
from typing import Any

from ..client import Client
from ..client.communities import Outcome, fit_each
from ..engine.arrays import Json, Progress
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..engine.options import Names
from ..engine.settings import Settings
from ..gis.source import free_name
from ..proto.results import Version
from ..surveys.options import Layout, SurveyInput
from ..surveys.species.census import count_records
from ..surveys.species.names import chosen, model_names
from ..surveys.species.rarity import unless_too_rare
from ..surveys.species.reading import read_community
from ..surveys.tables import Surveys


@dataclass(frozen=True)
class Request:
    """One call of `train`, which may fit several models."""

    name: str  # of the model or, with several, of their community
    command: str
    request_id: str | None
    client: Client
    progress: Progress

    def fit(
        self, model: str, surveys: Surveys, request_id: str | None, progress: Progress, **about: Any
    ) -> Version:
        """Fits and stores one model. `about` adds to its provenance."""
        provenance = replace(surveys.provenance, command=self.command, **about)
        options = {"request_id": request_id, "provenance": provenance, **surveys.settings.to_json()}
        with surveys.tracing_errors():
            return self.client.train(model, surveys.table, progress=progress, **options)


def train_on_records(
    request: Request, given: SurveyInput, layout: Layout, only: Names | None, flags: Json
) -> Version | list[Outcome]:
    """Reads the records once, and fits each species with the settings in `flags`."""
    if not isinstance(layout.amount, str | None):
        raise InvalidInput(advice="Give one {response} here: the column of counts.")
    settings = Settings.read({**flags, "response": layout.amount or "presence"})
    request.progress("Reading the records", 0)
    community = read_community(given, layout, settings)

    def surveys_of(species: str) -> Surveys:
        taken = {name.strip().lower() for name in community.columns}
        return community.surveys(species, free_name(species, taken))

    if not layout.species:
        lone = surveys_of(community.names[0])
        version = unless_too_rare(
            lone, lambda: request.fit(request.name, lone, request.request_id, request.progress)
        )
        notify(*version.summary.notices)
        return version

    species = chosen(only, community.names)
    shared: Json = {"community": request.name}
    if not settings.presence_only:
        shared["census"] = count_records(request.name, community, species, chosen=bool(only))

    def fit_species(model: str, name: str, request_id: str | None, progress: Progress) -> Version:
        surveys, about = surveys_of(name), {**shared, "species": name}
        return unless_too_rare(
            surveys, lambda: request.fit(model, surveys, request_id, progress, **about)
        )

    models = model_names(request.name, community.names)
    wanted = {models[name]: name for name in species}
    return fit_each(wanted, fit_species, request.request_id, request.progress)
