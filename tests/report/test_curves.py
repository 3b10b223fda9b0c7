import numpy as np
import pytest

from elver.report.effects import curve_charts


@pytest.mark.parametrize(("lower", "least_shown"), [(0.0, 0.001), (0.04, 0.02)])
def test_a_bound_of_zero_does_not_flatten_the_curves(client, lower, least_shown):
    explained = client.explain("fish", parts=["curves"], points=5)
    for curve in explained["curves"]:
        count = len(curve["x"])
        curve["response"] = np.linspace(0.05, 0.4, count).tolist()
        curve["lower"], curve["upper"] = [lower] * count, [0.6] * count
    (chart,) = curve_charts(client.get("fish").summary, explained)
    low, high = chart.figure().axes[0].get_ylim()
    assert least_shown < low < 0.04 and 0.6 < high < 0.9
