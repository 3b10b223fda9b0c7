"""Which columns of a scored file hold what, as its record tells."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

from ...engine.arrays import Json
from ...engine.data.columns import find_column, fold_case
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

    @classmethod
    def of_model(cls, summary: Summary) -> Self:
        settings = summary.settings
        labels = dict(settings.label or {})
        quantity = f"Predicted {labels.get(summary.response, summary.response)}"
        if unit := (settings.unit or {}).get(summary.response):
            quantity += f" ({unit})"
        if settings.combine == "vote":
            quantity = "Share of votes for presence"
        elif summary.is_binary:
            # With balanced weights, a prediction is no longer a probability.
            quantity = "Relative suitability" if settings.balance else "Probability of presence"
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

    @property
    def themes(self) -> dict[str, Theme]:
        """Those that the columns allow, under the name of the column that each is chiefly of."""
        own, about = self.columns, self.about
        quantity = "Prediction on the link scale" if self.on_link else about.quantity
        from_zero = about.binary and not self.on_link
        prediction = own["prediction"]

        def like_prediction(name: str, title: str, column: str) -> Theme:
            return Amount(name, title, (column,), from_zero=from_zero, scaled_as=prediction)

        themes = {"prediction": like_prediction("Prediction", quantity, prediction)}
        if "baseline" in own:
            baseline = own["baseline"]
            if "change" in own and "presence" in own:
                pair = own["presence"], own["change"]
                themes["change"] = Change("Gains and losses", "Gains and losses", pair)
            title = f"{quantity}: change from the baseline"
            themes["difference"] = Difference("Change in prediction", title, (prediction, baseline))
            themes["baseline"] = like_prediction("Baseline", f"{quantity}: baseline", baseline)
        if "lower" in own and "upper" in own:
            interval = f"{about.interval:g}% interval" if about.interval else "interval"
            for end in ("lower", "upper"):
                title = f"{quantity}: {end} bound of the {interval}"
                themes[end] = like_prediction(f"{end.title()} bound", title, own[end])
            pair, title = (own["upper"], own["lower"]), f"Width of the {interval}"
            themes["interval"] = Amount("Width of bounds", title, pair, legends.BROWNS, from_zero)
        if "outside" in own:
            themes["outside"] = Extrapolation("Extrapolation", "Extrapolation", (own["outside"],))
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
        base = "base"
        while base in about.inputs:
            base += "_"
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
                ModelScores(name, ref, model["checksum"], about, on_link, columns, contributions)
            )
    return found


def richness_theme(record: Json, available: Collection[str]) -> Theme | None:
    column = added_column(record, "richness", available) if record.get("richness") else None
    return Amount("Richness", "Expected number of species", (column,)) if column else None


def scenario_in_words(record: Json) -> str:
    """Empty if the file was scored as things stand."""
    # Release 0.1.0 recorded no wording, and shifted only by numbers.
    shifts = (f"{name} {delta:+g}" for name, delta in record.get("shift", {}).items())
    return str(record.get("scenario") or ", ".join(shifts))


def supplied_in_words(record: Json) -> str:
    """The values that were set with no scenario, such as a survey method."""
    scenario = fold_case(scenario_in_words(record))
    settings = (f"{name} set to {value}" for name, value in record.get("set", {}).items())
    return " and ".join(words for words in settings if fold_case(words) not in scenario)


def _was_added(score: str, record: Json, model: Json) -> bool:
    """A network may have its own column called `lower` or `change`, which is then no score."""
    if score in ("lower", "upper") and "about" in model:
        return model["about"].get("interval") is not None
    if score in ("baseline", "difference", "change") and record:
        # Release 0.1.0 compared with a baseline only when it was given lengths.
        return "scenario" in record or bool(
            record.get("length") and record.keys() & {"set", "shift"}
        )
    return True
