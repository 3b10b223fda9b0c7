from dataclasses import replace

import pytest

from elver.gis.records import FileRecord
from elver.gis.styling.names import labelled, scenario_for_readers
from elver.gis.styling.scores import about_columns
from elver.proto.provenance import Recipe

ABOUT = replace(
    about_columns(FileRecord()), labels={"temp": "Air", "flow": "Flow"}, units={"temp": "°C"}
)


def test_a_made_column_is_named_by_its_recipe_and_any_other_keeps_its_name():
    warmth = Recipe(name="warmth", column="warmth", rule="upstream_mean", derived_from="temp")
    about = labelled(ABOUT, [warmth, Recipe(name="slope", column="slope_1", rule="slope")])
    assert [about.caption(x) for x in ("warmth", "slope_1", "slope", "to_outlet_km")] == [
        "Air, mean upstream (°C)",
        "Slope (m/m)",
        "slope",
        "Distance to the outlet (km)",
    ]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (
            "temp +2, with warmth, hot and cold derived again",
            "Air +2 °C, with the effects along the river",
        ),
        (
            "flow -20% and temp -0.5 where zone is temp",
            "Flow -20% and Air -0.5 °C where zone is temp",
        ),
        ("temp set to 18", "Air set to 18 °C"),
        ("max_temp +3 and temp +1", "max_temp +3 and Air +1 °C"),
    ],
)
def test_a_scenario_is_worded_with_labels_and_units(words, expected):
    assert scenario_for_readers(words, ABOUT) == expected
