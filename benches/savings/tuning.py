"""Problems that smooth models do not suit. The defaults were tuned on these too."""

import numpy as np

import qdfast as qd
from savings.problem import LARGE, SMALL, Problem, choice, pair, unit_box


def switches(genes: int, side: int) -> Problem:
    """Flat: each gene is on or off. Neighbours should agree, over the number that are on in each half."""

    def evaluate(x):
        is_on = x > np.linspace(0.35, 0.8, genes)
        counts = pair(*(half.sum(axis=1) for half in np.hsplit(is_on, 2)))
        return (is_on[:, 1:] == is_on[:, :-1]).mean(axis=1), counts

    return Problem(evaluate, unit_box(genes), [(-0.5, max(side, genes // 2 + 1) - 0.5)] * 2)


def kinks(genes: int) -> Problem:
    """Kinked: the largest distance from a target, over the highest and the median gene of each half."""
    target = np.random.default_rng(3).uniform(0.1, 0.9, genes)

    def evaluate(x):
        first, second = np.hsplit(x, 2)
        distance = np.abs(x - target)
        return 1 - (distance.max(axis=1) + distance.mean(axis=1)) / 2, pair(
            np.ptp(first, axis=1), np.median(second, axis=1)
        )

    return Problem(evaluate, unit_box(genes))


def waves(genes: int) -> Problem:
    """Rugged: short waves in random directions disturb the objective and both measures."""
    rng = np.random.default_rng(4)
    directions, phases = rng.normal(0, 30 / np.sqrt(genes), (genes, 24)), rng.uniform(0, 7, 24)
    peak, slopes = rng.uniform(0.1, 0.9, genes), rng.normal(0, 0.5 / np.sqrt(genes), (genes, 2))

    def evaluate(x):
        ripples = np.sin(x @ directions + phases).reshape(len(x), 3, 8).mean(axis=2)
        objective = np.exp(-4 * np.square(x - peak).mean(axis=1)) * (0.6 + 0.4 * ripples[:, 0])
        return objective, 0.5 + (x - 0.5) @ slopes + 0.15 * ripples[:, 1:]

    return Problem(evaluate, unit_box(genes))


def beams(count: int) -> Problem:
    """Mixed: each beam has a material, a number of plies and a width. Cheap ones, over mass and stiffness."""
    density, modulus, price = np.array(
        [[1, 0.3, 0.7, 0.2, 0.5], [0.9, 0.2, 0.4, 0.7, 1], [0.2, 0.1, 0.05, 0.8, 1]]
    )

    def evaluate(x):
        material, plies, width = x.reshape(len(x), count, 3).transpose(2, 0, 1)
        kind, area = material.astype(int), plies / 8 * width
        cost = (price[kind] * area + 0.02 * plies).mean(axis=1) + 0.1 * (np.diff(kind) != 0).mean(axis=1)
        stiffness = (modulus[kind] * area * (plies / 8) ** 2).mean(axis=1)
        return np.exp(-2 * cost), np.sqrt(pair((density[kind] * area).mean(axis=1), stiffness))

    return Problem(evaluate, [choice(5), qd.Integer(1, 8), (0.1, 1)] * count)


PROBLEMS = {
    SMALL: {"switches": switches(18, 10), "kinks": kinks(8), "waves": waves(8), "beams": beams(3)},
    LARGE: {"switches": switches(60, 50), "kinks": kinks(24), "waves": waves(20), "beams": beams(8)},
}
