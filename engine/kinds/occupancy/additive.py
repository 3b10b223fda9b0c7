"""Additive terms for occupancy and detection, fitted together by Fisher scoring.

The information is what the surveys would hold if every site's state were known, less what is lost
where the species may have been missed.
"""

from typing import NamedTuple

import numpy as np

from ...additive.solver import Design, form, invert, smooth_terms, times, unpenalised
from ...arrays import Array, Floats
from ...data.sites import Sites
from ...runtime.interruption import checkpoint
from ...runtime.kernels import kernel, subkernel
from ...training.learning import Fitted
from .histories import Chances, Histories, Parts

_MOST_STEPS = 100
_LONGEST_STEP = 4.0  # in log odds, since a longer one can land where the likelihood is flat
# On the squared log odds of a typical site and visit, so that neither runs off to 0 or 1.
_CONSTANT_PENALTY = 0.25


class Solution(NamedTuple):
    parts: Parts
    coefficients: Floats  # of occupancy, with its constant last
    covariance: Floats  # of those


def fit_additive(histories: Histories, linear: bool, penalised: bool = True) -> Solution:
    """Unless `penalised`, this is the maximum of the likelihood."""
    place, visit = (_design(x, linear, penalised) for x in (histories.places, histories.visits))
    first, second = slice(0, place.size + 1), slice(place.size + 1, place.size + visit.size + 2)
    family, constants = histories.places.family, [first.stop - 1, second.stop - 1]

    def links(coefficients: Floats) -> tuple[Floats, Floats]:
        return (
            place.link(coefficients[first], histories.places.offset),
            visit.link(coefficients[second], histories.visits.offset),
        )

    def judged(coefficients: Floats) -> tuple[Chances, float]:
        chances = Chances(*map(family.to_mean, links(coefficients)))
        return chances, -2 * float(histories.log_likelihoods(chances).sum())

    coefficients = np.zeros(second.stop)
    coefficients[constants] = family.to_link(histories.constants())
    chances, deviance = judged(coefficients)
    for _ in range(_MOST_STEPS):
        checkpoint()
        inverse, slope = _information(histories, place, visit, chances)
        penalty = np.zeros_like(inverse)
        penalty[first, first], penalty[second, second] = place.penalty(), visit.penalty()
        penalty[constants, constants] = _CONSTANT_PENALTY if penalised else 1e-9
        inverse += penalty
        invert(inverse)
        step = times(inverse, slope - times(penalty, coefficients))
        step /= max(1, *(np.abs(link).mean() / _LONGEST_STEP for link in links(step)))
        before, bound = deviance, deviance + form(penalty, coefficients)
        for _ in range(30):  # halve a step that overshoots
            chances, deviance = judged(coefficients + step)
            if deviance + form(penalty, coefficients + step) <= bound * (1 + 1e-12):
                break
            step /= 2
        coefficients = coefficients + step
        if abs(before - deviance) <= (1e-4 if penalised else 1e-11) * before:
            break
        for design, at in ((place, first), (visit, second)) if penalised else ():
            design.tune(coefficients[at], design.freedom(inverse[at, at], penalty[at, at]))
    fits = place.fitted(coefficients[first]), visit.fitted(coefficients[second])
    return Solution(Parts(*(Fitted(*x) for x in fits)), coefficients[first], inverse[first, first])


def _design(sites: Sites, linear: bool, penalised: bool) -> Design:
    terms = smooth_terms(sites, linear)
    return Design(sites, sites.weight, terms if penalised else unpenalised(terms), linear)


def _information(
    histories: Histories, place: Design, visit: Design, chances: Chances
) -> tuple[Floats, Floats]:
    """The expected information about all the coefficients, and the log-likelihood's slope."""
    (occupancy, detection), site = chances, histories.site
    occupied = histories.occupied(chances)
    of_place = place.normal_equations(occupancy * (1 - occupancy), occupied - occupancy)
    of_visit = visit.normal_equations(
        occupancy[site] * detection * (1 - detection),
        occupied[site] * (histories.visits.y - detection),
    )
    slope, edge = np.concatenate([of_place[1], of_visit[1]]), place.size + 1
    information = np.zeros((len(slope), len(slope)))
    hidden = occupancy * histories.always_missed(detection)
    doubt = hidden * (1 - occupancy) / np.maximum(1 - occupancy + hidden, 1e-300)
    _subtract_doubt(
        (place.index, place.share),
        (visit.index, visit.share),
        histories.in_order,
        detection,
        doubt,
        (np.empty(len(slope)), edge),
        information,
    )
    information += np.tril(information, -1).T
    information[:edge, :edge] += of_place[0]
    information[edge:, edge:] += of_visit[0]
    return information, slope


@subkernel
def _add_row(design: tuple[Array, Floats], row: int, weight: float, total: Floats) -> None:
    index, share = design
    total[len(total) - 1] += weight
    for term in range(len(index)):
        total[index[term, row]] += weight * (1 - share[term, row])
        total[index[term, row] + 1] += weight * share[term, row]


@kernel
def _subtract_doubt(
    place: tuple[Array, Floats],
    visit: tuple[Array, Floats],
    in_order: tuple[Array, Array],
    detection: Floats,
    doubt: Floats,
    scratch: tuple[Floats, int],
    information: Floats,
) -> None:
    """Take from the lower triangle what each site's unknown state costs.

    `moves` is how each coefficient moves the log odds that an empty history hides the species.
    """
    (rows, starts), (moves, edge) = in_order, scratch
    for site in range(len(doubt)):
        moves[:] = 0
        _add_row(place, site, 1.0, moves[:edge])
        for row in rows[starts[site] : starts[site + 1]]:
            _add_row(visit, row, -detection[row], moves[edge:])
        for column in range(len(moves)):
            if moves[column]:
                factor, line = doubt[site] * moves[column], information[column]
                for other in range(column + 1):
                    line[other] -= factor * moves[other]
