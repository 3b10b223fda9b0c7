"""What a map says about itself."""

from collections.abc import Sequence

from ...engine.notices import in_words
from ...gis.records import FileRecord
from ...gis.source import name_of
from ...gis.styling.names import scenario_for_readers
from ...gis.styling.scores import ModelScores, about_columns, scenario_in_words, supplied_in_words
from ...gis.styling.themes import Theme
from .layout import Layout
from .scored import Scored

_MOST_NAMED = 3


def subject(scored: Scored, models: Sequence[ModelScores]) -> str:
    refs = [x.ref if x.title == x.name else f"{x.title} (v{x.version})" for x in models if x.ref]
    if len(refs) > _MOST_NAMED:
        return f"{len(refs)} models in {name_of(scored.data)}"
    return in_words(refs) or name_of(scored.data)


def conditions(record: FileRecord) -> str:
    """How the rows were changed for scoring, if they were."""
    about = about_columns(record, record.models[0].about if record.models else None)
    scenario = scenario_for_readers(scenario_in_words(record), about)
    supplied = supplied_in_words(record)
    sentences = [scenario and f"Scenario: {scenario}.", supplied and f"With {supplied}."]
    return " ".join(filter(None, sentences))


def warning(models: Sequence[ModelScores]) -> str:
    weak = [model.title for model in models if model.about.weak]
    return f"Failed the test of skill: {in_words(weak)}." if weak else ""


def unmodelled(record: FileRecord) -> str:
    """What richness holds besides the models' probabilities, if anything."""
    species = record.unmodelled or ()
    total = sum(one.prevalence for one in species)
    words = f"Richness includes {total:.2f} everywhere, the prevalence of {len(species):,} species"
    return f"{words} with no model." if species else ""


def map_title(scored: Scored, shown: Theme, models: Sequence[ModelScores]) -> list[str]:
    """The lines of a map's title, which say all that a reader without the caption must know."""
    sentences = [f"{subject(scored, models)} \N{MIDDLE DOT} {shown.title}"]
    if shown in scored.richness.values():
        sentences.append(unmodelled(scored.record))
    if models:  # the file's other columns are as they were before any scenario
        sentences += [warning(models), conditions(scored.record)]
    return list(filter(None, sentences))


def report_caption(key: str, scored: Scored, layout: Layout) -> str:
    """The caption of the report's map of the theme `key`."""
    noun, every, outside = layout.extent.noun, layout.counts["all"], layout.counts["outside"]
    pixel = f"Each pixel is the mean of the {noun} in it."
    if key == "prediction":
        parts = [f"Predictions for the {every:,} {noun} of {name_of(scored.data)}."]
        parts += filter(None, [conditions(scored.record)])
        if outside:
            parts.append(f"The model cannot speak for the {outside:,} with a halo.")
        if scored.width and not layout.averaged:
            parts.append(f"Size follows {scored.width}.")
        if not scored.record:
            parts.append("The file does not record which model scored it.")
    elif key == "change":
        parts = ["Where the scenario takes the prediction across the threshold for suitability."]
        parts.append("No change is claimed outside the training range.")
        pixel = f"Each pixel has the commonest class of the {noun} in it."
    elif key == "difference":
        parts = ["The scenario's prediction, less the prediction as things stand."]
        parts.append("No change is claimed where the halo marks it as outside the training range.")
    elif key == "interval":
        parts = [
            "Uncertainty: the distance between the lower and upper bounds. It reflects the sample "
            "of sites and the form of the model, but not a missing predictor or extrapolation."
        ]
    else:
        parts = [
            f"Extrapolation: {outside:,} of the {every:,} {noun} ({outside / every:.1%}) have a "
            "predictor beyond the range of the surveys, or a class that no survey visited."
        ]
        pixel = "A pixel is marked if any in it does."
    return " ".join([*parts, pixel] if layout.averaged else parts)
