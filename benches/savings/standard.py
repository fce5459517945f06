"""The problems that the targets were set on. The defaults were tuned on these and on `tuning.py`."""

import numpy as np

from savings.problem import LARGE, SMALL, Problem, pair, unit_box

GRAVITY = 9.81


def arm(joints: int, first_angle: float = -np.pi) -> Problem:
    """Evenly bent poses of a planar arm, over where its tip is."""

    def evaluate(x):
        headings = (first_angle + 2 * np.pi * x).cumsum(axis=1)
        return 1 - x.std(axis=1), (1 + pair(np.sin(headings).mean(axis=1), np.cos(headings).mean(axis=1))) / 2

    return Problem(evaluate, unit_box(joints))


def halves(genes: int, ripple: float) -> Problem:
    """A sphere, or with a ripple of 10 Rastrigin's function, over the mean of each half of the genes."""

    def cost(offset):
        return offset**2 + ripple * (1 - np.cos(2 * np.pi * offset))

    worst = cost(7.168) * (1.4 if ripple else 1)

    def evaluate(x):
        return 1 - cost(x - 2.048).mean(axis=1) / worst, pair(
            *(half.mean(axis=1) for half in np.hsplit(x, 2))
        )

    return Problem(evaluate, [(-5.12, 5.12)] * genes, [(-5.12, 5.12)] * 2)


def wing() -> Problem:
    """A light wing (Forrester, Sobester and Keane 2008), over its span and its depth at the root."""
    limits = {
        "area": (150, 200),
        "fuel": (220, 300),
        "aspect": (6, 10),
        "sweep": (-10, 10),
        "pressure": (16, 45),
        "taper": (0.5, 1),
        "thickness": (0.08, 0.18),
        "load": (2.5, 6),
        "gross": (1700, 2500),
        "paint": (0.025, 0.08),
    }
    powers = np.array([0.758, 0.0035, 0.6, -0.9, 0.006, 0.04, -0.3, 0.49, 0.49])

    def evaluate(x):
        gene, factors = dict(zip(limits, x.T, strict=True)), x[:, :9].copy()
        factors[:, 3], factors[:, 6] = np.cos(np.radians(gene["sweep"])), 100 * gene["thickness"]
        weight = 0.036 * (factors**powers).prod(axis=1) + gene["area"] * gene["paint"]
        span = np.sqrt(gene["area"] * gene["aspect"])
        root_chord = 2 * gene["area"] / span / (1 + gene["taper"])
        return 1.3 - weight / 400, pair(span, root_chord * gene["thickness"])

    return Problem(evaluate, list(limits.values()), [(30, 45), (0.3, 1.4)])


def twisted(genes: int, seed: int) -> Problem:
    """A narrow, turned bowl, over the two outputs of a random network that saturates."""
    rng = np.random.default_rng(seed)
    axes = np.linalg.qr(rng.normal(size=(genes, genes))).Q * np.geomspace(1, 10**1.5, genes)
    bottom = rng.uniform(-0.5, 0.5, genes)
    inner, outer = rng.normal(0, 1.5 / np.sqrt(genes), (genes, 6)), rng.normal(size=(6, 2))

    def height(x):
        return np.linalg.norm((x - bottom) @ axes, axis=1) ** 2

    tenth = height(rng.uniform(-1, 1, (2000, genes))).mean() / 10

    def evaluate(x):
        return tenth / (tenth + height(x)), np.tanh(x @ inner) @ outer / np.abs(outer).sum(axis=0)

    return Problem(evaluate, [(-1, 1)] * genes, [(-1, 1)] * 2)


def throws() -> Problem:
    """Slow throws of a ball with linear drag, over where it comes down."""

    def evaluate(x):
        speed, elevation, bearing, drag_time = x.T
        upward, terminal = speed * np.sin(elevation), GRAVITY * drag_time
        flight = 2 * upward / GRAVITY
        for _ in range(5):  # Newton's method on the height
            left = np.exp(-flight / drag_time)
            height = (upward + terminal) * drag_time * (1 - left) - terminal * flight
            flight -= height / ((upward + terminal) * left - terminal)
        distance = -speed * np.cos(elevation) * drag_time * np.expm1(-flight / drag_time)
        return 1 - speed / 30, distance[:, None] * pair(np.cos(bearing), np.sin(bearing))

    return Problem(evaluate, [(2, 30), (0.1, 1.5), (-np.pi, np.pi), (0.5, 6)], [(-50, 50)] * 2)


def mishra(x):
    a, b = ((x - 1) * [10, 6]).T
    waves = np.sin(b) * np.exp((1 - np.cos(a)) ** 2) + np.cos(a) * np.exp((1 - np.sin(b)) ** 2)
    return waves + (a - b) ** 2 + 106.7, -pair(a, b)


def rosenbrock(x):
    head, tail = x[:, :-1], x[:, 1:]
    terms = 100 * (2 * tail - 2 * head**2) ** 2 + (1 - 2 * head) ** 2
    return terms.sum(axis=1), pair(x[:, :2].mean(axis=1), (x[:, 2] - 1) ** 2)


PROBLEMS = {
    SMALL: {
        "arm4": arm(4),
        "arm10": arm(10),
        "sphere10": halves(10, 0),
        "rastrigin10": halves(10, 10),
        "wing": wing(),
        "twisted12": twisted(12, 0),
        "throws": throws(),
    },
    LARGE: {
        "arm20": arm(20),
        "arm100": arm(100),
        "sphere100": halves(100, 0),
        "rastrigin30": halves(30, 10),
        "wing": wing(),
        "twisted40": twisted(40, 1),
    },
}
BOP_PROBLEMS = {
    "arm": arm(4, first_angle=0),
    "Mishra": Problem(mishra, unit_box(2), [(0, 10), (0, 6)]),
    "Rosenbrock": Problem(rosenbrock, unit_box(6)),
}
"""Those of BOP-Elites (Kent et al. 2023)."""
