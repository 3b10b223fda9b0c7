"""A simulated catchment, worn by its rivers, for the demo's network to run through."""

import heapq
from dataclasses import dataclass

import numpy as np

from ..engine.arrays import Array, Floats

_EROSION_ROUNDS = 4
_PEAK_METRES = 1_600


@dataclass(frozen=True)
class Terrain:
    """Square cells, flattened row by row."""

    height: Floats  # metres; 0 outside the catchment
    drains_to: Array  # the next cell downstream; one outside drains to itself
    from_sea: list[int]  # the land cells, each after the one it drains to

    def upstream_sum(self, values: Floats) -> Floats:
        total, drains_to = values.tolist(), self.drains_to.tolist()
        for cell in reversed(self.from_sea):
            total[drains_to[cell]] += total[cell]
        return np.array(total)


def smooth_field(random: np.random.Generator, side: int, smoothness: float) -> Floats:
    """Fractal noise of mean 0 and standard deviation 1."""
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(side), np.fft.fftfreq(side)))
    spectrum = np.fft.fft2(random.normal(size=(side, side))) / (frequency + 2 / side) ** smoothness
    field: Floats = np.fft.ifft2(spectrum).real.ravel()
    return (field - float(field.mean())) / float(field.std())


def catchment(random: np.random.Generator, side: int) -> Terrain:
    """One basin with a ragged outline, which rises from a mouth in the south-west."""
    east, north = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-1, 1, side)] * 2))
    within = 1 - np.hypot((east + north) / 1.75, (east - north) / 1.1) ** 2
    rim = np.maximum(abs(east), abs(north)) ** 16
    land = within + 0.16 * smooth_field(random, side, 1.9) - 2 * rim > 0.1
    mouth = int(np.flatnonzero(~land & (east == north) & (east < -0.4))[-1])
    inland = np.hypot(east - east[mouth], north - north[mouth])
    uplift = land * (0.2 + inland) * np.exp(0.35 * smooth_field(random, side, 2))
    # Rough ground makes streams wander and join, where a smooth slope would drain in stripes.
    terrain = _drain(land * (0.1 * (1.2 - within) + inland + random.random(side**2)), side, mouth)
    for _ in range(_EROSION_ROUNDS):
        # Slope falls with catchment area, as in real rivers, so that large ones cut valleys.
        rise = (uplift / np.sqrt(terrain.upstream_sum(np.ones(side**2)))).tolist()
        height, drains_to = [0.0] * side**2, terrain.drains_to.tolist()
        for cell in terrain.from_sea:
            height[cell] = height[drains_to[cell]] + rise[cell]
        terrain = _drain(np.array(height) * _PEAK_METRES / max(height), side, mouth)
    return terrain


def _drain(height: Floats, side: int, mouth: int) -> Terrain:
    """Floods the land from the river mouth, lowest shore first, so that every hollow drains."""
    steps = (-1, 1, -side, side, -side - 1, -side + 1, side - 1, side + 1)
    levels = height.tolist()
    drains_to = [cell if level == 0 else -1 for cell, level in enumerate(levels)]
    shore = [(0.0, mouth)]
    from_sea = []
    while shore:
        _, cell = heapq.heappop(shore)
        for step in steps:
            neighbour = (cell + step) % side**2
            if drains_to[neighbour] < 0:
                drains_to[neighbour] = cell
                from_sea.append(neighbour)
                heapq.heappush(shore, (levels[neighbour], neighbour))
    return Terrain(height, np.array(drains_to), from_sea)
