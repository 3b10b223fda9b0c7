"""Each job's options: the groups that it inherits, and those that only it has.

A class only gathers options, and is never instantiated. Type checkers read keywords.pyi in place of
this file. `make options` writes it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..engine import options as groups
from ..engine.options import COLUMNS, FILES, GENERAL, JOIN, PREDICTION, Names
from ..engine.settings import FIELDS, Settings
from ..gis.guesses import TextFlags
from ..networks.options import BarrierFlags, LandFlags, PlanFlags, PointFlags, RiverFlags
from ..proto.keywords import Connection, Curves, Explain, Promoting, Repeatable
from ..scoring.options import FormatFlags, ScenarioOptions, ScoreOptions
from ..surveys.options import Layout, SurveyInput

if TYPE_CHECKING:
    from ..client import Client
    from ..engine.arrays import Progress
    from ..gis.source import Data


class Connected(Connection):
    client: Client = GENERAL.option()


class Long(TextFlags):
    progress: Progress = GENERAL.option()  # called with the stage, and the share of it done


class Layered(Connected, Long):
    layer: str = FILES.option("NAME", "The layer or sheet to read.")


class Network(BarrierFlags, LandFlags, RiverFlags, Layered):
    sample: Mapping[str, Any] | Names = GENERAL.option(
        "NAME=FILE[:COL]",
        "From a raster or polygons: the mean over each segment's land or along its line, or the "
        "commonest class. End with :mean or :class to say which, :share=A,B for the share in those "
        "classes, :line to keep to the line, and :nodata=V,V for values that mean missing.",
    )
    derive: Mapping[str, str] | Names = GENERAL.option(
        "NAME=RULE:COL", "RULE is upstream_ or downstream_ with sum, mean, min or max."
    )
    basins: float = GENERAL.option("KM", "Add `basin`: connected pieces of about this much river.")


class Snap(PointFlags, Layered):
    id: str = JOIN.option("COL", "The lines' id. Default: theirs, or a new one.")
    network_layer: str = JOIN.option("NAME", "The network's layer.")


class Connectivity(PlanFlags, BarrierFlags, RiverFlags, Layered):
    pass


class Train(Connected, Long, Repeatable, Layout, SurveyInput, Settings):
    response: Names = COLUMNS.option(
        "COL...", "The column to predict. Several give a model each, called NAME-COL."
    )
    xy: Names = JOIN.option(
        "X,Y",
        "The surveys' coordinates, to snap to the lines. With no network they make spatial folds, "
        "which `none` turns off.",
    )
    only: Names = groups.RECORDS.option("A,B...", "Model only these species.")
    config: Path | str = GENERAL.option("FILE.toml", "Settings, which flags override.")


class Trend(Connected, Long, Layout, SurveyInput):
    time: str = COLUMNS.option("COL", "The year or date of each visit.")
    response: Names = COLUMNS.option("COL...", "Presence or a count. Several give a trend each.")
    predictors: Names = COLUMNS.option(
        "A,B...", "What to adjust for. Default: habitat, coordinates, method and effort."
    )
    exclude: Names = FIELDS["exclude"]
    visit_columns: Names = FIELDS["visit_columns"]
    categorical: Names = FIELDS["categorical"]
    weight: str = FIELDS["weight"]
    offset: str = FIELDS["offset"]
    nodata: Mapping[str, Any] | Names = FIELDS["nodata"]
    family: str = COLUMNS.option("bernoulli|poisson", "Presence, or counts. Default: by the data.")
    id: str = JOIN.option("COL", "The site or segment. Its visits are compared with each other.")
    group: str = COLUMNS.option(
        "COL", "Larger groups, such as rivers, whose sites change together."
    )
    only: Names = groups.RECORDS.option("A,B...", "Only these species.")
    seed: int = GENERAL.option("N", "Seed for folds and samples.")
    # With no flags, since a trend needs absences and has no test.
    topology: Names = JOIN.option()
    background: Data = JOIN.option()
    species_group: str = JOIN.option()


class Retrain(Connected, Long, Promoting, Layout, SurveyInput):
    pass


class Average(Repeatable):
    combine: str = FIELDS["combine"]


class Extras:
    plan: Data = groups.SCENARIO.option(
        "FILE[:BUDGET]", "Remove the barriers of a plan that `connectivity` wrote."
    )
    presence: bool = PREDICTION.option("", "Add presence (1) or absence (0).")
    mess: bool = PREDICTION.option("", "Add MESS similarity and its limiting predictor.")
    contributions: bool = PREDICTION.option("", "Add each predictor's share of the result.")


class Score(Connected, Long, Repeatable, FormatFlags, Extras, ScoreOptions):
    future: Data = groups.SCENARIO.option(
        "FILE[:LAYER]", "A table or grids with new values for some columns."
    )


class PredictAt(Layered, Extras, ScenarioOptions):
    network: str = JOIN.option("NAME", "The stored network, such as waikato or waikato@live.")
    within: float = JOIN.option("METRES", "How far a point may be from its river. Default: 200.")
    xy: Names = JOIN.option("EASTING,NORTHING", "The places' coordinates, if not lon and lat.")
    crs: str = JOIN.option("EPSG:CODE", "The coordinate system of --xy.")


class Show(Connected):
    layer: str = FILES.option("NAME", "The layer of a file.")


class Copy(Layered):
    output_layer: str = FILES.option("NAME", "Default: the output file's name.")
    xy: Names = FILES.option("EASTING,NORTHING", "Make points from two columns.")
    crs: str = FILES.option("EPSG:CODE", "The coordinate system of --xy, or of lines as text.")


class Testing(Layout, SurveyInput):
    response: str = COLUMNS.option("COL", "The observations. Default: as in training.")
    set: Mapping[str, str | float] = COLUMNS.option(
        "COL=VALUE", "Give a column one value in every row."
    )
    id: str = JOIN.option("COL", "The segment id. Default: as in training.")
    topology: Names = JOIN.option()  # no flag, since a test has no folds


class Evaluate(Connected, TextFlags, Testing):
    pass


class Compare(Evaluate):
    test: Data = GENERAL.option("DATA", "Surveys to evaluate them all on.")


class Drawing:
    layer: str = FILES.option("NAME", "The layer of the scored file to draw.")
    xy: str = FILES.option("X,Y", "Place the rows by two columns, if they have no geometry.")
    crs: str = FILES.option("EPSG:CODE", "The coordinate system of --xy.")
    width: str = GENERAL.option("COL", "Size lines or points by this, such as flow.")


class Map(Connected, Drawing, TextFlags):
    column: str = GENERAL.option("COL", "Colour by this. Default: prediction, or richness.")
    sites: Data = GENERAL.option("FILE", "Show where these surveys were.")
    id: str = GENERAL.option("COL", "The segment id. Default: as in training.")
    xy: Names = FILES.option("X,Y", "Place SCORED or --sites, if it has no geometry.")


class Mapped(Connected, TextFlags, Drawing):
    map: Data = GENERAL.option("FILE", "What `score` wrote.")


class Surfaces:
    pair: Sequence[Names] = GENERAL.option(
        "A,B", "A pair to give a surface for. Default: the four that interact most.", repeats=True
    )


class Explaining(Surfaces, Explain):
    pass


class Report(Surfaces, Mapped):
    figures: Path | str = GENERAL.option("DIR", "Also save each figure here, and its CSV.")
    format: Names = GENERAL.option("png,svg,pdf...", "The formats for --figures. Default: png.")


class Plot(Curves, Mapped):
    pass


class Promote(Connected):
    expect: int = GENERAL.option(
        "N", "Only if the alias now points to version N; 0 for only if it is new."
    )


class Tag:
    tag: Mapping[str, str] = GENERAL.option("KEY=VALUE", "Set a tag, or remove it with KEY=.")
    description: str = GENERAL.option("TEXT", "Replace the description.")


class Import(Connected):
    name: str = GENERAL.option(
        "TEXT", "The model to add it to. Default: the one it came from, or the file's name."
    )
