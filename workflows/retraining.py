"""Trains a model again, on new surveys."""

import dataclasses
from typing import Unpack

from ..client.communities import Outcome, fit_each
from ..client.patterns import matching
from ..engine.arrays import Json, Progress
from ..engine.notices import notify
from ..engine.training.retraining import retraining_settings
from ..gis.source import Data, as_typed
from ..proto.references import is_pattern, suffix_of
from ..proto.results import Version
from ..report.commands import command_line, retraining_command
from ..surveys.options import Layout, SurveyInput
from ..surveys.species.rarity import unless_too_rare
from ..surveys.species.reading import read_for_each, read_to_test
from ..surveys.tables import Surveys
from .keywords import Retrain
from .session import connected, take


@connected
def retrain(ref: str, data: Data, **options: Unpack[Retrain]) -> Version | list[Outcome]:
    """Fits a new version with the settings of `ref`. See its `promotion` for the alias `promote`.

    `data` is read as for `train`. A network is joined to `test` too. For a `ref`
    with a star, such as "fish-*", gives a list.
    """
    client, promote, test = options["client"], options.get("promote"), options.get("test")
    request_id, test_response = options.get("request_id"), options.get("test_response")
    given, layout = take(SurveyInput, options, data=data), take(Layout, options)
    versions = matching(client, ref)
    if given.network is not None and not given.topology:
        given = dataclasses.replace(given, topology=versions[0].provenance.topology)
    settings = [retraining_settings(version.summary) for version in versions]
    # To decide on a promotion, an earlier version predicts these surveys too.
    surveys_for = read_for_each(
        versions, settings, given, layout, to_fit=True, served=bool(promote)
    )
    tests_for = None
    if test is not None:
        trusted = dataclasses.replace(given, data=test, layer=None, rename={}, topology=None)
        unvisited = dataclasses.replace(layout, visits=None)  # those are of the new surveys alone
        tests_for = read_to_test(versions, trusted, unvisited, test_response)
    positions = {version.name: position for position, version in enumerate(versions)}
    # As it was typed, since a request that is repeated may find that an alias has moved.
    suffix = suffix_of(ref)

    def fit(model: str, _: str, request_id: str | None, progress: Progress) -> Version:
        earlier, surveys = versions[positions[model]], surveys_for(positions[model])
        request: Json = {"promote": promote, "test_response": test_response}
        request |= {"request_id": request_id, "progress": progress}
        if surveys.provenance.subcatchments:
            request["group"] = surveys.settings.group
        if surveys.settings.xy != settings[positions[model]].xy:
            request["xy"] = surveys.settings.xy
        if tests_for:
            tested = tests_for(positions[model])
            request["test"] = tested.table
            if tested.provenance.layout is not None:
                request["test_response"] = None  # the count that it named has been read
        request["provenance"] = dataclasses.replace(
            surveys.provenance,
            community=earlier.provenance.community,
            species=earlier.provenance.species,
            command=_command(earlier, given, layout, surveys),
        )

        def submit() -> Version:
            with surveys.tracing_errors(earlier):
                return client.retrain(model + suffix, surveys.table, **request)

        return submit() if surveys.provenance.layout is None else unless_too_rare(surveys, submit)

    if is_pattern(ref):
        species = {version.name: version.species for version in versions}
        return fit_each(species, fit, request_id, options["progress"])
    version = fit(versions[0].name, "", request_id, options["progress"])
    notify(*version.summary.notices)
    return version


def _command(earlier: Version, given: SurveyInput, layout: Layout, surveys: Surveys) -> str:
    """The command that would make the new version again."""
    data, origin = as_typed(given.data) or "DATA", surveys.provenance
    if origin.layout is not None:
        return command_line("retrain", earlier.ref, data, **given.flags(), **layout.flags())
    snapping = {"xy": origin.xy, "crs": origin.crs, "within": origin.within}
    reading = given.flags() | {name: x for name, x in snapping.items() if x is not None}
    return retraining_command(earlier, data, reading, origin.subcatchments is not None)
