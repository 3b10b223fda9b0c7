"""Which columns of a scored file hold what, as its record tells."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from ...engine.arrays import Json
from ...engine.data.columns import find_column, fold_case, read_number
from ...engine.data.visits import role_by_name
from ...engine.model.options import base_name
from ...proto.provenance import LayoutRecord
from ..records import FileRecord
from ..records.scores import About, ModelRecord, column_prefixes
from . import legends
from .names import labelled
from .themes import Amount, Change, Difference, Extrapolation, Theme

_OF_A_SCENARIO = ("baseline", "difference", "change", "baseline_outside")
_SCORES = ("prediction", "lower", "upper", "outside", "missing", "presence", *_OF_A_SCENARIO)


_UNKNOWN = About(
    quantity="Prediction",
    response="",
    binary=False,
    interval=None,
    id=None,
    inputs=[],
    labels={},
    units={},
    weak=False,
)


@dataclass(frozen=True)
class ModelScores:
    """One model's part of a file. A file with no record has one, with no name."""

    name: str
    version: int
    ref: str
    checksum: str
    about: About
    on_link: bool
    columns: dict[str, str]  # the file's name for each score that it has
    contributions: dict[str, str]  # and for each predictor's, and that of the base
    species: str  # as the records spell it, or else the response
    layout: LayoutRecord  # of the long table that it was trained on, if it was
    held: Json  # the value in every row, for each visit column that has just one
    inputs: dict[str, str | None]  # the file's name for each predictor
    in_scenario: dict[str, str]  # and for the new values of each that a scenario changed
    threshold: float | None  # from which a prediction is suitable

    @property
    def title(self) -> str:
        """The species as its records or its label name it, or else the model's name."""
        label = self.about.labels.get(self.about.response) if self.about.binary else None
        return self.species if self.layout.species else label or self.name

    @property
    def quantity(self) -> str:
        """What its predictions are, with the survey method that they are for."""
        if self.on_link:
            return "Prediction on the link scale"
        methods = (x for name, x in self.held.items() if role_by_name(name) == "method")
        return " by ".join([self.about.quantity, *map(str, islice(methods, 1))])

    def flags(self, *scores: str) -> tuple[str, ...]:
        """The file's names for those of `outside` and `baseline_outside` that it has."""
        return tuple(self.columns[name] for name in scores if name in self.columns)

    @property
    def themes(self) -> dict[str, Theme]:
        """The map themes that the columns allow, by the column that each is chiefly of."""
        named, about, quantity = self.columns, self.about, self.quantity
        from_zero = about.binary and not self.on_link
        prediction = named["prediction"]

        flags, both = self.flags("outside"), self.flags("outside", "baseline_outside")

        def like_prediction(name: str, title: str, column: str) -> Theme:
            marked = self.flags("baseline_outside") if name == "Baseline" else flags
            return Amount(
                name, title, (column,), legends.BLUES, from_zero, prediction, flags=marked
            )

        themes = {"prediction": like_prediction("Prediction", quantity, prediction)}
        if "baseline" in named:
            baseline = named["baseline"]
            if "change" in named and "presence" in named:
                columns = named["presence"], named["change"], *both
                themes["change"] = Change("Gains and losses", "Gains and losses", columns)
            pair, title = (prediction, baseline), f"{quantity}: change from the baseline"
            themes["difference"] = Difference("Change in prediction", title, pair, flags=both)
            themes["baseline"] = like_prediction("Baseline", f"{quantity}: baseline", baseline)
        if "lower" in named and "upper" in named:
            interval = f"{about.interval:g}% interval" if about.interval else "interval"
            for end in ("lower", "upper"):
                title = f"{quantity}: {end} bound of the {interval}"
                themes[end] = like_prediction(f"{end.title()} bound", title, named[end])
            pair, title = (named["upper"], named["lower"]), f"Width of the {interval}"
            themes["interval"] = Amount(
                "Width of bounds", title, pair, legends.BROWNS, from_zero, flags=flags
            )
        if "outside" in named:
            themes["outside"] = Extrapolation("Extrapolation", "Extrapolation", (named["outside"],))
        return themes


def added_column(record: FileRecord, name: str, available: Collection[str]) -> str | None:
    """Find a column that Elver added, whose name may have been taken or cut to fit the format."""
    if record.added is not None and name not in record.added:
        return None
    return kept_column(record, record.added_as.get(name, name), available)


def kept_column(record: FileRecord, name: str, available: Collection[str]) -> str | None:
    """Find a column of the input, whose name may have been cut to fit the format."""
    written = record.written_as
    return find_column(written.get(find_column(name, written) or "", name), available)


def about_columns(record: FileRecord, about: About | None = None) -> About:
    """What is known of a model, with labels for the columns that the file's network made."""
    return labelled(about or _UNKNOWN, record.network.recipes if record.network else ())


def model_scores(record: FileRecord, available: Collection[str]) -> list[ModelScores]:
    """Find the columns of each model whose predictions are among those `available`."""

    def added(prefix: str, keys: list[str]) -> dict[str, str]:
        return {key: x for key in keys if (x := added_column(record, prefix + key, available))}

    models = record.models or [ModelRecord(name="", version=0, checksum="")]
    found, file_names = [], {new: old for old, new in record.rename.items()}
    for model, prefix in zip(models, column_prefixes(models, bool(record.community)), strict=True):
        about, ref = about_columns(record, model.about), model.ref if model.name else ""
        rule = "max_tss" if record.threshold is None else str(record.threshold)
        scores = [key for key in _SCORES if _was_added(key, record, model)]
        base = base_name([*about.inputs, *(about.visit_columns or ())])
        parts = [*about.inputs, base] if "contributions" in record.extras else []
        columns = added(prefix, scores)
        if "prediction" in columns:
            found.append(
                ModelScores(
                    model.name,
                    model.version,
                    ref,
                    model.checksum,
                    about,
                    record.scale == "link",
                    columns,
                    added(f"{prefix}contribution_", parts),
                    model.species or about.response,
                    model.layout or LayoutRecord(),
                    record.held.get(ref, {}),
                    {x: kept_column(record, file_names.get(x, x), available) for x in about.inputs},
                    added(f"{prefix}scenario_", parts),
                    (about.thresholds or {}).get(rule, read_number(rule)),
                )
            )
    return found


def richness_themes(record: FileRecord, available: Collection[str]) -> dict[str, Theme]:
    """The map themes of richness, by Elver's name for each column. Empty if there is none."""
    if not (record.richness and (richness := added_column(record, "richness", available))):
        return {}
    models, title = model_scores(record, available), "Expected number of species"

    def flags(*scores: str) -> tuple[str, ...]:
        return tuple(column for model in models for column in model.flags(*scores))

    themes: dict[str, Theme] = {
        "richness": Amount("Richness", title, (richness,), flags=flags("outside"))
    }
    if record.scenario and (baseline := added_column(record, "richness_baseline", available)):
        themes["richness_difference"] = Difference(
            "Change in richness",
            f"{title}: change from the baseline",
            (richness, baseline),
            flags=flags("outside", "baseline_outside"),
        )
        themes["richness_baseline"] = Amount(
            "Baseline richness",
            f"{title}: baseline",
            (baseline,),
            scaled_as=richness,
            flags=flags("baseline_outside"),
        )
    return themes


def repeats_column(record: FileRecord, available: Collection[str]) -> str | None:
    """The column that marks the rows which repeat a segment, if the file has any."""
    return added_column(record, "repeated", available) if record.added else None


def scenario_in_words(record: FileRecord) -> str:
    """Describe the file's scenario. Empty if it was scored as things stand."""
    # Release 0.1.0 recorded no wording, and shifted only by numbers.
    shifts = (f"{name} {delta:+g}" for name, delta in record.shift.items())
    return record.scenario or ", ".join(shifts)


def supplied_in_words(record: FileRecord) -> str:
    """The values in every row that are no part of a scenario, such as a survey method."""
    held: dict[str, dict[str, None]] = {}  # models may have been trained on different surveys
    for values in record.held.values():
        for name, value in values.items():
            held.setdefault(name, {})[str(value)] = None
    scenario = fold_case(scenario_in_words(record))
    given = (f"{k} set to {x}" for k, x in record.set.items() if not find_column(k, held))
    parts = [f"{name} held at {' or '.join(values)}" for name, values in held.items()]
    return ", ".join([*parts, *(words for words in given if fold_case(words) not in scenario)])


def _was_added(score: str, record: FileRecord, model: ModelRecord) -> bool:
    """Whether Elver added this score, as a network may have its own `lower` or `change`."""
    if score in ("lower", "upper") and model.about:
        return model.about.interval is not None
    if score in _OF_A_SCENARIO and record:
        # Release 0.1.0 compared with a baseline only when it was given lengths.
        return bool(record.scenario or (record.length and (record.set or record.shift)))
    return True
