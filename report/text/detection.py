"""What an occupancy model says of detection, for the terminal and the page alike."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ...engine.model.summary import Detection
    from ...engine.settings import Settings


def occupancy_sentences(detection: "Detection", settings: "Settings") -> str:
    occasion = f", each a place in one {settings.occasion or 'year'}" if detection.occasion else ""
    return (
        f"There are {detection.sites:,} sites{occasion}, and {detection.revisited:,} had repeat "
        f"visits. The species was found at {detection.naive_occupancy:.0%} of the sites, and is "
        f"estimated to be at {detection.occupancy:.0%}. A prediction is the probability that it "
        "is there. Deviance and AUC are of the catch at each visit."
    )


def detection_rows(detection: "Detection") -> list[dict[str, str]]:
    """A row for all the visits, and for each class of them, by heading."""
    chances = {
        f"{name}: {level}": chance
        for name, levels in detection.by.items()
        for level, chance in sorted(levels.items(), key=lambda pair: -pair[1].mean)
    }
    return [
        {
            "detection, where present": label,
            "visits made": f"{chance.visits:,}",
            "chance on a visit": f"{chance.mean:.3f}",
            "visits to be 95% sure": f"{chance.visits_needed:,}",
        }
        for label, chance in {"all visits": detection, **chances}.items()
    ]
