"""Problems that `illuminate` was run on only after its defaults were fixed. Do not tune on them."""

import numpy as np

import qdfast as qd
from savings.problem import LARGE, SMALL, Problem, choice, pair, unit_box


def terrain(side: int) -> Problem:
    """Flat: heights are rounded to water, land or rock. Few shores, over the shares of water and of rock."""

    def evaluate(x):
        tiles = np.digitize(x, [0.25, 0.7]).reshape(-1, side, side)
        alike = sum((np.diff(tiles, axis=axis) == 0).mean(axis=(1, 2)) for axis in (1, 2)) / 2
        return alike, pair((tiles == 0).mean(axis=(1, 2)), (tiles == 2).mean(axis=(1, 2)))

    return Problem(evaluate, unit_box(side**2))


def schedule(jobs: int) -> Problem:
    """Flat: the genes only order some jobs. Short waits, over inversions and set-up changes."""
    lengths, colours = np.random.default_rng(11).uniform(0.1, 1, (2, jobs))
    longest_wait = np.sort(lengths)[::-1].cumsum().sum()

    def evaluate(x):
        order = x.argsort(axis=1, kind="stable")
        inversions = np.triu(order[:, :, None] > order[:, None]).sum(axis=(1, 2)) / (jobs * (jobs - 1) / 2)
        changes = np.abs(np.diff(colours[order])).mean(axis=1)
        return 2 * (1 - lengths[order].cumsum(axis=1).sum(axis=1) / longest_wait), pair(inversions, changes)

    return Problem(evaluate, unit_box(jobs), [(0, 1), (0, 0.5)])


def ackley(genes: int) -> Problem:
    """Rugged: Ackley's function, turned and off centre, over the genes' spread and one projection."""
    rng = np.random.default_rng(12)
    turn, bottom = np.linalg.qr(rng.normal(size=(genes, genes))).Q, rng.uniform(-3.5, 3.5, genes)

    def evaluate(x):
        z = (x - bottom) @ turn
        funnel, ripples = (
            np.exp(-0.2 * np.sqrt(np.square(z).mean(axis=1))),
            np.cos(2 * np.pi * z).mean(axis=1),
        )
        return (20 * funnel + np.exp(ripples)) / (20 + np.e), pair(x.std(axis=1), x @ turn[:, 0])

    return Problem(evaluate, [(-5, 5)] * genes, [(0, 5), (-10, 10)])


def antenna(elements: int) -> Problem:
    """Rugged: the gaps and weights of an antenna array. Low side lobes, over its length and its balance."""
    sines = np.linspace(0.2, 1, 40)

    def evaluate(x):
        gaps, weights = np.hsplit(x, 2)
        places = (0.3 + 0.9 * gaps).cumsum(axis=1)
        weights = (0.05 + weights) / (0.05 + weights).sum(axis=1, keepdims=True)
        pattern = np.abs((weights[..., None] * np.exp(2j * np.pi * places[..., None] * sines)).sum(axis=1))
        return 1 - pattern.max(axis=1), pair(
            gaps.mean(axis=1), (weights * places).sum(axis=1) / places[:, -1]
        )

    return Problem(evaluate, unit_box(2 * elements))


def network(layers: int) -> Problem:
    """Mixed: layers of some kind and width, and a learning rate. A made-up accuracy, over size and delay."""
    rng = np.random.default_rng(13)
    fit, (weight, delay) = rng.uniform(0.2, 1, (4, 4)), rng.uniform(0.1, 1, (2, 4))

    def evaluate(x):
        kinds, widths, rate = x[:, :layers].astype(int), x[:, layers:-1] / 64, x[:, -1]
        capacity = (fit[kinds[:, :-1], kinds[:, 1:]] * np.sqrt(widths[:, :-1] * widths[:, 1:])).mean(axis=1)
        mistuned = np.log10(rate) + 2 + 1.5 * widths.mean(axis=1)
        sizes = (
            np.sqrt((weight[kinds] * widths**2).mean(axis=1)),
            (delay[kinds] * (0.3 + 0.7 * widths)).mean(axis=1),
        )
        return np.tanh(3 * capacity) / (1 + mistuned**2), pair(*sizes)

    variables = [choice(4)] * layers + [qd.Integer(1, 64)] * layers + [qd.Real(1e-5, 1, log=True)]
    return Problem(evaluate, variables)


def knapsack(items: int) -> Problem:
    """Mixed: up to three of each item, with bonuses for pairs and a discount. Value, over weight and bulk."""
    rng = np.random.default_rng(14)
    worth, weight, bulk = rng.dirichlet(np.full(items, 1.5), 3)
    bonus = rng.normal(0, 1 / items, (items, items))

    def evaluate(x):
        taken, discount = x[:, :-1] / 3, x[:, -1]
        value = np.sqrt(taken) @ worth + ((taken @ bonus) * taken).sum(axis=1)
        return (1 - (discount - taken.mean(axis=1)) ** 2) / (1 + np.exp(2 - 4 * value)), pair(
            taken @ weight, taken @ bulk
        )

    return Problem(evaluate, [qd.Integer(0, 3)] * items + [(0, 1)])


def mirror(layers: int) -> Problem:
    """Rugged and mixed: a coating's materials and depths. Green light reflected, over red and blue."""
    indices, wavelengths = np.array([1.38, 1.8, 2.35]), np.array([550, 650, 450])

    def evaluate(x):
        admittance = np.full((len(x), 3), 1.52 + 0j)
        for material, depth in zip(*(half.T[..., None] for half in np.hsplit(x, 2)), strict=True):
            index = indices[material.astype(int)]
            slope = 1j * np.tan(2 * np.pi * index * depth / wavelengths)
            admittance = (admittance + index * slope) / (1 + admittance * slope / index)
        reflected = np.abs((1 - admittance) / (1 + admittance)) ** 2
        return reflected[:, 0], reflected[:, 1:]

    return Problem(evaluate, [choice(3)] * layers + [(10, 200)] * layers)


def loop(genes: int) -> Problem:
    """Kinked: points on a closed curve. Even spacing, over the curve's area and its longest chord."""

    def evaluate(x):
        points = x[:, ::2] + 1j * x[:, 1::2] + np.exp(4j * np.pi * np.arange(genes // 2) / genes)
        following = np.roll(points, 1, axis=1)
        area = np.abs((points * following.conj()).imag.sum(axis=1)) / 2
        chord = np.abs(points[:, None] - points[..., None]).max(axis=(1, 2))
        return np.exp(-3 * np.abs(points - following).std(axis=1)), pair(area, chord)

    return Problem(evaluate, [(-0.7, 0.7)] * genes, [(0, 8), (1, 4)])


def cart(steps: int) -> Problem:
    """Smooth: a cart's steering and throttle over time. Little effort, over where it stops."""

    def evaluate(x):
        steering, throttle = np.hsplit(x, 2)
        heading, speed = (
            (6 * steering / steps).cumsum(axis=1),
            np.tanh(0.5 + (3 * throttle / steps).cumsum(axis=1)),
        )
        end = (speed * np.exp(1j * heading)).mean(axis=1)
        return 1 / (1 + 3 * np.square(x - 0.3).mean(axis=1)), pair(end.real, end.imag)

    return Problem(evaluate, [(-1, 1)] * (2 * steps), [(-1, 1)] * 2)


PROBLEMS = {
    SMALL: {
        "terrain (flat)": terrain(4),
        "schedule (flat)": schedule(9),
        "ackley (rugged)": ackley(8),
        "antenna (rugged)": antenna(5),
        "network (mixed)": network(4),
        "knapsack (mixed)": knapsack(12),
        "mirror (mixed)": mirror(5),
        "cart (smooth)": cart(5),
        "loop (kinked)": loop(12),
    },
    LARGE: {
        "terrain (flat)": terrain(7),
        "schedule (flat)": schedule(25),
        "ackley (rugged)": ackley(24),
        "antenna (rugged)": antenna(10),
        "network (mixed)": network(10),
        "knapsack (mixed)": knapsack(40),
        "mirror (mixed)": mirror(12),
        "cart (smooth)": cart(20),
        "loop (kinked)": loop(32),
    },
}
