"""What a fit from gbm, gbm.fit, gbm.step or gbm.fixed says of its columns, settings and data."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ....engine.adoption import Foreign, adopt
from ....engine.arrays import Floats
from ....engine.data.columns import canonical_label, quoted
from ....engine.data.schema import Schema, Variable
from ....engine.data.table import Column, Table, Text
from ....engine.errors import DamagedModelError, InvalidInput
from ....engine.model.model import Model
from ....engine.settings import FAMILIES, Settings
from ....engine.trees.packed import PackedTrees
from ....engine.trees.scorers import BoostedTrees
from ..r_objects import RValue, read_r_objects
from .trees import read_trees


class Converted(NamedTuple):
    model: Model
    table: Table  # empty if the fit did not keep its data


def read_gbm(path: Path, name: str | None) -> Converted:
    """Read a gbm fit from an R file. Of several in one file, it is the one called `name`."""
    objects = read_r_objects(path)
    try:
        fits = {key: x for key, x in objects.items() if "gbm" in x.attribute("class").strings()}
        if not fits:
            classes = {x.attribute("class").string() or x.type.lower() for x in objects.values()}
            raise InvalidInput(f"{path} holds no fit from gbm or dismo, only {quoted(classes)}.")
        if len(fits) > 1 and name not in fits:
            raise InvalidInput(f"{path} holds the fits {quoted(fits)}.", "Choose one as {name}.")
        return _convert(fits[name] if name in fits else next(iter(fits.values())))
    except InvalidInput:
        raise
    except (ValueError, LookupError, TypeError, OverflowError, DamagedModelError) as error:
        raise InvalidInput(f"{path} is not a whole gbm fit. Save it again in R.") from error


def _convert(fit: RValue) -> Converted:
    family = fit["distribution"]["name"].string() or fit["distribution"].string()
    if family not in FAMILIES:
        raise InvalidInput(f"The fit's family is {family!r:.80}. Elver has {quoted(FAMILIES)}.")
    schema = _schema(fit)
    count, how = _best_trees(fit)
    trees, gains = read_trees(fit, count, schema.level_counts)
    scorer = BoostedTrees(family, PackedTrees.of(trees), fit["initF"].number())
    scorer.check(schema.level_counts)
    notices = [f"Imported from R, with {count:,} trees: {how or 'all that were fitted'}."]
    signs = dict(zip(schema.predictors, fit["var.monotone"].numbers().tolist(), strict=True))
    kinds = zip(schema.predictors, fit["var.type"].numbers(), strict=True)
    if ordered := [variable.name for variable, kind in kinds if variable.levels and not kind]:
        notices.append(f"A refit will take the levels of {quoted(ordered)} in no order.")
    table, weight = _training_table(fit, schema)
    requested = Settings.read(
        {
            "response": schema.response.name,
            "predictors": schema.names,
            "categorical": [variable.name for variable in schema.predictors if variable.levels],
            "offset": schema.offset and schema.offset.name,
            "weight": weight,
            "family": family,
            "trees": None if how else count,
            "tree_complexity": fit["interaction.depth"].number(),
            "learning_rate": fit["shrinkage"].number(),
            "bag_fraction": fit["bag.fraction"].number(),
            "min_node_size": fit["n.minobsinnode"].number(),
            "monotone": {v.name: sign for v, sign in signs.items() if sign and not v.levels},
        }
    )
    foreign = Foreign(schema, scorer, gains, requested, int(fit["nTrain"].number()), notices)
    return Converted(adopt(foreign, table), table)


def _best_trees(fit: RValue) -> tuple[int, str | None]:
    """The number of trees that R predicts with, and how it was chosen, if it was."""
    if best := fit["gbm.call"]["best.trees"]:
        return int(best.number()), "the number that dismo chose" if fit["cv.statistics"] else None
    if fit["train.fraction"] and fit["train.fraction"].number() < 1:
        return int(np.nanargmin(fit["valid.error"].numbers())) + 1, "the best on its test rows"
    if fit["cv.error"]:
        return int(np.nanargmin(fit["cv.error"].numbers())) + 1, "the best in its cross-validation"
    return len(fit["trees"].elements()), None


def _schema(fit: RValue) -> Schema:
    names = [str(name).strip("`") for name in fit["var.names"].strings()]
    offset = "offset" if len(fit["data"]["offset"].numbers()) > 1 else None
    if terms := fit["Terms"]:
        offset = _offset_in_formula(terms, names)
    predictors = []
    for name, described in zip(names, fit["var.levels"].elements(), strict=True):
        levels = tuple(label or "" for label in described.strings())
        keys = [canonical_label(level) for level in levels]
        alike = [x for x, key in zip(levels, keys, strict=True) if not key or keys.count(key) > 1]
        if alike:
            raise InvalidInput(
                f"{name} has the levels {quoted(alike)}, which Elver would read as missing or as "
                "one level. Rename them in R, and fit the model again."
            )
        deciles = np.array([0, len(levels) - 1.0]) if levels else np.nan_to_num(described.numbers())
        predictors.append(Variable(name, levels, float(deciles.min()), float(deciles.max())))
    response = Variable(_response_name(fit, {*names, offset}))
    return Schema(tuple(predictors), response, Variable(offset) if offset else None, exact=True)


def _offset_in_formula(terms: RValue, predictors: list[str]) -> str | None:
    """Refuses a term that is not simply a column, since no file would hold it."""
    _, _, *variables = terms.attribute("variables").elements()  # after `list` and the response
    labels = terms.attribute("dataClasses").attribute("names").strings()[1:]
    columns = {variable.symbol() for variable in variables}
    transformed, offset = [name for name in predictors if name not in columns], None
    for position in terms.attribute("offset").numbers().astype(int) - 2:
        column = variables[position].elements()[1].symbol()
        transformed += [] if column and not offset else [str(labels[position])]
        offset = column
    if transformed:
        raise InvalidInput(
            f"The formula computes {quoted(transformed)}, which Elver cannot. Make each a column "
            "in R, and fit the model again."
        )
    return offset


def _response_name(fit: RValue, taken: set[str | None]) -> str:
    name = fit["response.name"].string()
    if chosen := fit["gbm.call"]["gbm.y"]:  # dismo takes a column's name or its number
        columns = _dismo_frame(fit).attribute("names").strings()
        name = chosen.string() or fit["gbm.call"]["response.name"].string()
        name = name or (columns[int(chosen.number()) - 1] if columns else None)
    return name if name and name not in taken else "response"


def _dismo_frame(fit: RValue) -> RValue:
    return fit["gbm.call"]["dataframe"] or fit["gbm.call"]["data"]


def _training_table(fit: RValue, schema: Schema) -> tuple[Table, str | None]:
    """The rows that the trees were fitted to, and the name of any column of weights."""
    kept, frame = fit["data"], _dismo_frame(fit)
    columns: dict[str, Floats] = {}
    if kept:
        matrix = kept["x"].numbers().reshape(len(schema.names), -1)
        columns = dict(zip(schema.names, matrix, strict=True))
        columns[schema.response.name] = kept["y"].numbers()
        if schema.offset:
            columns[schema.offset.name] = kept["offset"].numbers()
    elif frame and not schema.offset:
        # R numbers a factor's levels from 1.
        columns = {v.name: frame[v.name].numbers() - bool(v.levels) for v in schema.predictors}
        columns[schema.response.name] = frame[schema.response.name].numbers()
    weights, weight = (kept["w"] or fit["weights"]).numbers(), None
    if columns and len(weights) and np.ptp(weights):
        named = None if frame else fit["call"]["weights"].symbol()
        weight = named or "weight"
        while weight in columns:
            weight += "_"
        columns[weight] = weights
    rows = int(fit["nTrain"].number())
    if any(len(values) < rows for values in columns.values()):
        return {}, None
    table: dict[str, Column] = {name: values[:rows] for name, values in columns.items()}
    for variable in (v for v in schema.predictors if v.levels and columns):
        codes = np.nan_to_num(columns[variable.name][:rows], nan=-1).astype(np.int32)
        table[variable.name] = Text(codes, variable.levels).checked(variable.name)
    return table, weight
