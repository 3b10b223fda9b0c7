"""Estimates the trend of one species, or of each in a community."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from ..engine.arrays import Json, silent
from ..engine.data.columns import found_columns
from ..engine.errors import InvalidInput
from ..engine.notices import notify
from ..engine.options import listed
from ..engine.settings import Settings
from ..engine.trend.estimate import estimate_trend
from ..engine.trend.results import Trend
from ..gis.source import Data, free_name
from ..surveys.options import Layout, SurveyInput
from ..surveys.reading import read_surveys
from ..surveys.species.names import chosen
from ..surveys.species.reading import read_community
from ..surveys.tables import Surveys
from . import keywords
from .session import Output, among, job, take


@job
def trend(
    data: Data, output: Output | None = None, **options: Unpack[keywords.Trend]
) -> Trend | list[Trend]:
    """Estimates the change each decade in a species' presence or count, with a verdict.

    With several responses, or with `species`, gives a list. `output` is a web page to write.
    """
    if not (time := options.get("time")):
        raise InvalidInput(advice="Say which column holds the years or dates with {time:COL}.")
    if output is not None:
        from ..report.publishing import check_request

        check_request(Path(output), data, None, (), {})
    trends, progress = [], options.get("progress", silent)
    for name, surveys, done in _of_each_species(data, dict(options), time):
        progress(name, done)
        with surveys.tracing_errors():
            found = estimate_trend(surveys.table, surveys.settings, time)
        trends.append(replace(found, species=name))
    notify(*dict.fromkeys(notice for found in trends for notice in found.notices))
    if output is not None:
        from ..report.trends import write_trends

        write_trends(Path(output), trends)
    return trends if len(trends) > 1 or options.get("species") else trends[0]


def _of_each_species(data: Data, options: Json, time: str) -> Iterator[tuple[str, Surveys, float]]:
    """Yield each species' name and surveys, with the share of the species before it."""
    responses = listed(options.get("response") or ())
    first = responses[0] if responses else None
    given, layout = take(SurveyInput, options, data=data), take(Layout, options, amount=first)
    flags = among(Settings, options) | {"folds": 0, "xy": None, "occasion": None}
    settings = Settings.read(flags | {"response": first or (layout.species and "presence")})
    settings = settings.with_(occasion=time)  # so that it is read from the surveys, as they have it
    if settings.family not in (None, "bernoulli", "poisson"):
        raise InvalidInput(advice="A trend is of presence or counts. Leave out {family}.")
    if not (layout.given or options.get("only")):
        surveys = read_surveys(given, settings, responses[1:])
        for done, name in enumerate(responses):
            others = found_columns({*responses} - {name}, surveys.table)
            table = {key: x for key, x in surveys.table.items() if key not in others}
            settings = surveys.settings.with_(response=name)
            yield name, replace(surveys, table=table, settings=settings), done / len(responses)
        return
    if len(responses) > 1 or not layout.species:
        raise InvalidInput(advice="A long table needs {species:COL}, and one {response} at most.")
    community = read_community(given, layout, settings)
    names = chosen(options.get("only"), community.names)
    taken = {name.strip().lower() for name in community.columns}
    for done, name in enumerate(names):
        yield name, community.surveys(name, free_name(name, taken)), done / len(names)
