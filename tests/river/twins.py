"""Random braided rivers, and every rule worked out in the slowest and plainest way."""

import math
from dataclasses import dataclass

import numpy as np
import shapely


@dataclass
class River:
    """Segments between numbered nodes. `minor` marks those that leave a divergence sideways."""

    tops: np.ndarray
    feet: np.ndarray
    minor: np.ndarray
    places: np.ndarray  # of the nodes, in metres

    def __len__(self):
        return len(self.tops)

    def below(self, row):
        return [int(other) for other in np.flatnonzero(self.tops == self.feet[row])]

    def links(self):
        return {(row, other) for row in range(len(self)) for other in self.below(row)}

    def next_down(self, row):
        return next((other for other in self.below(row) if not self.minor[other]), -1)

    def main_path(self, row):
        path = [row]
        while self.next_down(path[-1]) != -1:
            path.append(self.next_down(path[-1]))
        return path

    def inflows(self, row):
        return [int(other) for other in np.flatnonzero(self.feet == self.tops[row])]

    def upstream(self, row):
        found, waiting = {row}, [row]
        while waiting:
            new = set(self.inflows(waiting.pop())) - found
            found |= new
            waiting += new
        return sorted(found)

    def strahler(self):
        own, shown = {}, {}
        for row in sorted(range(len(self)), key=lambda row: len(self.upstream(row))):
            inflows = self.inflows(row)
            orders = [] if self.minor[row] else [own[other] for other in inflows if own[other]]
            highest = max(orders, default=0)
            own[row] = highest + (orders.count(highest) > 1) if inflows else 1
            shown[row] = own[row] or max(shown[other] for other in inflows)
        return [shown[row] for row in range(len(self))]

    def lines(self, random):
        """Each with a bend of its own, drawn downstream."""
        top, foot = self.places[self.tops], self.places[self.feet]
        bend = (top + foot) / 2 + random.uniform(-60, 60, top.shape)
        return shapely.linestrings(np.stack([top, bend, foot], axis=1))


def random_river(seed, size=70, basins=2, side_channels=14, crossing=True):
    """In shuffled order. With `crossing`, side channels may lead into another basin."""
    random = np.random.default_rng(seed)
    basin = list(range(basins))
    places = [(300_000.0 * number, 0.0) for number in basin]
    tops, feet, minor = [], [], []
    for node in range(basins, basins + size):
        # Each mouth has one last line.
        foot = node - basins if node < 2 * basins else random.integers(max(basins, node - 12), node)
        places.append((places[foot][0] + random.uniform(-4000, 4000), 1000.0 * node))
        basin.append(basin[foot])
        tops, feet, minor = [*tops, node], [*feet, foot], [*minor, False]
    with_inflow = sorted(set(feet) - set(range(2 * basins)))
    for top in random.choice(with_inflow, side_channels):
        lower = [node for node in range(basins, top) if crossing or basin[node] == basin[top]]
        tops, feet, minor = [*tops, top], [*feet, random.choice(lower[-8:])], [*minor, True]
    order = random.permutation(len(tops))
    return River(*(np.array(column)[order] for column in (tops, feet, minor)), np.array(places))


def derived(river, rule, values, km, area=None):
    way, summary = rule.split("_")
    results = []
    for row in range(len(river)):
        rows = river.upstream(row) if way == "upstream" else river.main_path(row)
        rows = [other for other in rows if not math.isnan(values[other])]
        if not rows:
            results.append(math.nan)
        elif summary == "mean":
            by_area = way == "upstream" and area is not None and area[rows].sum() > 0
            results.append(np.average(values[rows], weights=(area if by_area else km)[rows]))
        else:
            results.append({"sum": sum, "min": min, "max": max}[summary](values[rows]))
    return np.array(results)
