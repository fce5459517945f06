"""A catalogue of light cantilevers, from which orders with three random limits are served."""

import numpy as np

SEGMENTS = 10
BOUNDS = [(0.3, 1.0)] * SEGMENTS + [(0.3, 2.0)] * SEGMENTS
"""The width of each segment, from the wall to the tip, and then its height."""
RANGES = [(0.3, 1), (0.3, 2), (0.3, 2), (-1, 6.5), (-0.5, 7), (0.3, 2), (0.5, 6.5), (0.2, 0.8), (0, 5.5)]
_LEVERS = 1 - (np.arange(SEGMENTS) + 0.5) / SEGMENTS
_LOOSEST, _TIGHTEST = np.array([2.5, 2.0, 4.0]), np.array([-0.3, 0.9, 1.6])
"""Of the logarithm of the sag, the greatest height, and the logarithm of the sideways sway."""


def evaluate(beams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lighter is better. A unit load acts on the tip, downwards for the sag and sideways for the sway."""
    width, height = np.split(beams, 2, axis=1)
    area = width * height
    bending = 12 * _LEVERS / (area * height**2) / SEGMENTS
    features = {
        "mean width": width.mean(axis=1),
        "height at the wall": height[:, 0],
        "height at the tip": height[:, -1],
        "sag": np.log(bending @ _LEVERS),
        "slope at the tip": np.log(bending.sum(axis=1)),
        "greatest height": height.max(axis=1),
        "sway": np.log(12 / (area * width**2) @ _LEVERS**2 / SEGMENTS),
        "centre of mass": area @ (1 - _LEVERS) / area.sum(axis=1),
        "greatest stress": np.log((6 * _LEVERS / (area * height)).max(axis=1)),
    }
    return -area.mean(axis=1), np.column_stack(list(features.values()))


def meta_fitness(elites: dict[str, np.ndarray], rng: np.random.Generator) -> float:
    """An order earns one over the mass of the lightest beam within its limits, and nothing without one."""
    limits = _TIGHTEST + (_LOOSEST - _TIGHTEST) * rng.random((100, 3))
    sag, height, sway = elites["features"][:, [3, 5, 6]].T
    fits = (sag <= limits[:, :1]) & (height <= limits[:, 1:2]) & (sway <= limits[:, 2:])
    return float((fits / -elites["objective"]).max(axis=1).mean())
