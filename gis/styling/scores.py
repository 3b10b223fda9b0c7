"""Which columns of a scored file hold what, as its record tells."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice
from typing import Self

from ...engine.arrays import Json
from ...engine.data.columns import find_column, fold_case
from ...engine.data.visits import role_by_name
from ...engine.model.summary import Summary
from ...engine.records import Record
from . import legends
from .themes import Amount, Change, Difference, Extrapolation, Theme

_SCORES = (
    "prediction",
    "lower",
    "upper",
    "outside",
    "missing",
    "presence",
    "baseline",
    "difference",
    "change",
    "baseline_outside",
)


class About(Record):
    """What a scored file says of a model, so that it can be mapped with no registry."""

    quantity: str  # what a prediction is, such as "Probability of presence"
    response: str
    binary: bool
    interval: float | None  # percent, if it gives bounds
    id: str | None  # the segment id's column in training
    inputs: list[str]
    labels: dict[str, str]
    units: dict[str, str]
    weak: bool  # whether it failed the test of skill
    visit_columns: list[str] | None = None  # the predictors that describe a visit

    @classmethod
    def of_model(cls, summary: Summary) -> Self:
        settings = summary.settings
        labels = dict(settings.label or {})
        quantity = f"Predicted {labels.get(summary.response, summary.response)}"
        if unit := (settings.unit or {}).get(summary.response):
            quantity += f" ({unit})"
        if settings.combine == "vote":
            quantity = "Share of votes for presence"
        elif summary.is_binary and settings.balance:  # which leaves no probability
            quantity = "Relative suitability"
        elif summary.is_binary:
            roles = set(map(role_by_name, summary.visit_columns)) - {"year"}
            quantity = f"Probability of {'a catch' if roles else 'presence'}"
        return cls(
            quantity=quantity,
            response=summary.response,
            binary=summary.is_binary,
            interval=settings.interval if settings.bootstrap else None,
            id=settings.id,
            inputs=summary.inputs,
            labels=labels,
            units=dict(settings.unit or {}),
            weak=summary.is_weak,
            visit_columns=summary.visit_columns or None,
        )

    def caption(self, column: str) -> str:
        """A column's label, or else its name, with any unit."""
        name, unit = self.labels.get(column, column), self.units.get(column)
        return f"{name} ({unit})" if unit else name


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
    ref: str
    checksum: str
    about: About
    on_link: bool
    columns: dict[str, str]  # the file's name for each score that it has
    contributions: dict[str, str]  # and for each predictor's, and that of the base
    species: str  # as the records spell it, or else the response
    layout: Json  # of the long table that it was trained on, if it was
    held: Json  # the value in every row, for each visit column that has just one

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
        """Those that the columns allow, under the name of the column that each is chiefly of."""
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


def added_column(record: Json, name: str, available: Collection[str]) -> str | None:
    """Where a column that Elver added is, if its name was taken or was too long for the format."""
    if name not in record.get("added", [name]):
        return None
    return kept_column(record, record.get("added_as", {}).get(name, name), available)


def kept_column(record: Json, name: str, available: Collection[str]) -> str | None:
    """Where a column of the input is."""
    written = record.get("written_as", {})
    return find_column(written.get(find_column(name, written), name), available)


def base_name(predictors: Collection[str]) -> str:
    """What the contribution that the predictors' are added to is called."""
    name = "base"
    while name in predictors:
        name += "_"
    return name


def model_scores(record: Json, available: Collection[str]) -> list[ModelScores]:
    """For each model whose predictions are among the `available` columns."""
    models = record.get("models") or [{"name": "", "version": 0, "checksum": ""}]
    names = [model["name"] for model in models]
    found = []
    for model in models:
        name, version = model["name"], model["version"]
        prefix = f"{name}_{version}_" if names.count(name) > 1 else f"{name}_"
        prefix = prefix if len(models) > 1 or record.get("community") else ""
        about = About.of(model["about"]) if "about" in model else _UNKNOWN
        scores = [key for key in _SCORES if _was_added(key, record, model)]
        base = base_name([*about.inputs, *(about.visit_columns or ())])
        parts = [*about.inputs, base] if "contributions" in record.get("extras", ()) else []
        columns, contributions = (
            {
                key: column
                for key in keys
                if (column := added_column(record, start + key, available))
            }
            for start, keys in ((prefix, scores), (f"{prefix}contribution_", parts))
        )
        if "prediction" in columns:
            on_link, ref = record.get("scale") == "link", f"{name}:{version}" if name else ""
            found.append(
                ModelScores(
                    name,
                    ref,
                    model["checksum"],
                    about,
                    on_link,
                    columns,
                    contributions,
                    model.get("species", about.response),
                    model.get("layout", {}),
                    record.get("held", {}).get(ref, {}),
                )
            )
    return found


def richness_themes(record: Json, available: Collection[str]) -> dict[str, Theme]:
    """By the name that Elver gave each column. Empty if the file has no richness."""
    if not (record.get("richness") and (richness := added_column(record, "richness", available))):
        return {}
    models, title = model_scores(record, available), "Expected number of species"

    def flags(*scores: str) -> tuple[str, ...]:
        return tuple(column for model in models for column in model.flags(*scores))

    themes: dict[str, Theme] = {
        "richness": Amount("Richness", title, (richness,), flags=flags("outside"))
    }
    if "scenario" in record and (baseline := added_column(record, "richness_baseline", available)):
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


def repeats_column(record: Json, available: Collection[str]) -> str | None:
    """The one that marks the rows which repeat a segment, if the file has any."""
    return added_column(record, "repeated", available) if "added" in record else None


def scenario_in_words(record: Json) -> str:
    """Empty if the file was scored as things stand."""
    # Release 0.1.0 recorded no wording, and shifted only by numbers.
    shifts = (f"{name} {delta:+g}" for name, delta in record.get("shift", {}).items())
    return str(record.get("scenario") or ", ".join(shifts))


def supplied_in_words(record: Json) -> str:
    """The values in every row that are no part of a scenario, such as a survey method."""
    held: dict[str, dict[str, None]] = {}  # models may have been trained on different surveys
    for values in record.get("held", {}).values():
        for name, value in values.items():
            held.setdefault(name, {})[str(value)] = None
    scenario = fold_case(scenario_in_words(record))
    given = (
        f"{k} set to {x}" for k, x in record.get("set", {}).items() if not find_column(k, held)
    )
    return ", ".join(
        [
            *(f"{name} held at {' or '.join(values)}" for name, values in held.items()),
            *(words for words in given if fold_case(words) not in scenario),
        ]
    )


def _was_added(score: str, record: Json, model: Json) -> bool:
    """A network may have its own column called `lower` or `change`, which is then no score."""
    if score in ("lower", "upper") and "about" in model:
        return model["about"].get("interval") is not None
    if score in ("baseline", "difference", "change", "baseline_outside") and record:
        # Release 0.1.0 compared with a baseline only when it was given lengths.
        return "scenario" in record or bool(
            record.get("length") and record.keys() & {"set", "shift"}
        )
    return True
