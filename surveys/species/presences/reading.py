"""Presence-only records as a table for each species, corrected for where the recorders went."""

from dataclasses import replace

import numpy as np

from ....engine.arrays import Array, Flags
from ....engine.data.background import pool_background
from ....engine.data.columns import (
    as_text,
    canonical_label,
    found_columns,
    holds_words,
    is_identifier,
    require_column,
)
from ....engine.data.table import Column, Text, take
from ....engine.errors import InvalidInput
from ....engine.notices import notify
from ....engine.options import listed
from ....engine.settings import Settings
from ....engine.training.blocks import coarsest_usable
from ....gis.tables import grid_files
from ....networks.reading.points import WITHIN_METRES
from ....proto.provenance import Background
from ....proto.results import Version
from ...options import Layout
from ...tables import SUBCATCHMENT, Surveys, used_columns
from ..community import Community, Reading
from ..names import number_of
from ..records import Records, read_sheet, records_of
from .network import on_network
from .screening import precise_enough, sightings
from .sites import BLOCK, Sites
from .table import beside_table

WEIGHT = "background_weight"
LONE_RESPONSE = "presence"  # where no column names the species
_WITHIN_METRES_OF_A_SITE = 1_000.0  # a table does not say how fine its predictors are


def read_presences(reading: Reading) -> Community:
    given, layout, settings, earlier, _ = reading
    if earlier:
        settings = _as_asked(settings, earlier)
    if settings.weight:
        raise InvalidInput(
            advice="With a background, Elver works out the weights. Leave out {weight}."
        )
    naming = [("species", layout.species)] if layout.species else []
    sheet = read_sheet(given.data, given.layer, given.rename, naming)
    records = records_of(sheet, layout, LONE_RESPONSE, strict=earlier is None)
    sites = _read_sites(records, sightings(records, layout), reading._replace(settings=settings))
    shared = _with_predictors_only(sites)
    kept = sites.places >= 0
    places, species = sites.places[kept], records.species.codes[kept]
    groups = _groups(records, layout)[kept]
    pairs = len(np.unique(places * len(records.species.labels) + species))
    notify(
        f"Thinned {len(places):,} records to {pairs:,}, one for each species and {sites.place}. "
        f"The random background is {len(sites.weights):,} {sites.source}."
    )
    random = np.arange(len(sites.weights)) + places.max() + 1
    names = list(records.species.labels)

    def surveys(name: str, response: str) -> Surveys:
        target = number_of(name, names) if layout.species else 0
        peers = np.isin(groups, groups[species == target]) | (target not in species)
        recorded, numbers = np.unique(places[peers], return_inverse=True)
        values, weights = pool_background(numbers, species[peers], target, len(random))
        weights[len(recorded) :] *= sites.weights / sites.weights.mean()
        rows = np.concatenate([recorded, random])
        table = {**take(shared.table, rows), response: values, WEIGHT: weights}
        fitting = shared.settings.with_(response=response, weight=WEIGHT)
        if sites.regions and fitting.folds:
            regions = coarsest_usable(sites.regions, rows[values > 0], fitting.folds)
            fitting = fitting.with_(group=fitting.group or BLOCK)
            table[str(fitting.group)] = regions[rows].astype(np.float64)
        of_others = weights[: len(recorded)][values[: len(recorded)] == 0]
        background = Background(
            random=len(random),
            source=sites.source,
            thinned_to=sites.place,
            recorded=len(of_others),
            recorded_share=round(float(of_others.sum() / weights[values == 0].sum()), 3),
        )
        provenance = replace(shared.provenance, layout=layout.record(), background=background)
        origins = {column: (file, at[rows]) for column, (file, at) in shared.origins.items()}
        return Surveys(table, fitting, provenance, origins)

    return Community(names, surveys, [*shared.table, WEIGHT, BLOCK, SUBCATCHMENT])


def _as_asked(settings: Settings, earlier: Version) -> Settings:
    """Undo what reading did to the settings of `earlier`: drop added columns, restore the id."""
    group = None if settings.group == BLOCK else settings.group
    return settings.with_(weight=None, group=group, id=settings.id or earlier.provenance.id)


def _read_sites(records: Records, usable: Flags, reading: Reading) -> Sites:
    given, layout, settings, earlier, _ = reading
    sheet, background = records.sheet, layout.background
    grids = grid_files(background)
    within = given.within
    if within is not None and not (isinstance(within, int | float) and within >= 0):
        raise InvalidInput(advice="Give {within} as a distance in metres.")
    if within is None and earlier:
        within = earlier.provenance.within
    if given.network is not None:
        if grids:
            raise InvalidInput(
                advice="Predictors come from {network} or from the grids of {background}, not "
                "both. `elver network` can sample grids along the lines."
            )
        usable = precise_enough(sheet, usable, WITHIN_METRES if within is None else within)
        return on_network(sheet, usable, reading)
    if background is None:
        raise InvalidInput(
            "Presence-only records need a background to be compared with.",
            "Give {network:FILE}, or {background:FILE}, which is a table or grids.",
        )
    for name in ("topology", "network_layer", "network_id"):
        if getattr(given, name) is not None:
            raise InvalidInput(advice=f"{{{name}}} needs {{network:FILE}}.")
    if earlier and not given.xy:
        given = replace(given, xy=earlier.provenance.xy, crs=given.crs or earlier.provenance.crs)
    given = replace(given, within=within)
    if grids:
        from .grids import on_grids

        sites = on_grids(sheet, usable, grids, given, settings)
    else:
        metres = _WITHIN_METRES_OF_A_SITE if within is None else within
        usable = precise_enough(sheet, usable, metres)
        sites = beside_table(records, usable, background, given, settings)
    xy, surveys = ",".join(listed(given.xy or ())) or None, sites.surveys
    provenance = replace(surveys.provenance, xy=xy, crs=given.crs or None, within=within or None)
    return replace(sites, surveys=replace(surveys, provenance=provenance))


def _groups(records: Records, layout: Layout) -> Array:
    """A number for each record, equal for those of species that are looked for together."""
    if not layout.species_group:
        return np.zeros(len(records.species), np.int64)
    sheet = records.sheet
    name = require_column(layout.species_group, sheet.table.column_names, "species_group")
    labels = as_text(sheet.column(name))
    numbers = {"": 0}
    codes = [numbers.setdefault(canonical_label(label), len(numbers)) for label in labels.labels]
    return labels.by_row(codes, 0)


def _with_predictors_only(sites: Sites) -> Surveys:
    """Drop the columns that are excluded, or that would tell records from background."""
    surveys, settings = sites.surveys, sites.surveys.settings
    names, left_out = used_columns(list(surveys.table), settings), {}
    asked = [*settings.role_columns, *(settings.predictors or ()), *(settings.categorical or ())]
    for name in set(names) - set(found_columns(asked, names)):
        if why := _why_no_predictor(name, surveys.table[name], len(sites.weights)):
            left_out[name] = why
    return replace(
        surveys,
        table={name: surveys.table[name] for name in names if name not in left_out},
        settings=settings.with_(exclude=None),
        provenance=replace(surveys.provenance, not_predictors=dict(sorted(left_out.items()))),
    )


def _why_no_predictor(name: str, column: Column, random: int) -> str | None:
    recorded, background = column[:-random], column[-random:]
    if is_identifier(name, column) or is_identifier(name, background):
        return "only identifies a row or segment"
    ours, theirs = (
        set(map(canonical_label, as_text(part).in_label_order().labels)) - {""}
        if isinstance(part, Text)
        else set(np.unique(part[~np.isnan(part)]).tolist())
        for part in (recorded, background)
    )
    if len(theirs) < 2:
        return "does not vary in the background"
    if not ours or (holds_words(column) and not ours & theirs):
        return "has no value that the records and the background share"
    return None
