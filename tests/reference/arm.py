"""The arm in NumPy."""

import numpy as np
from scipy.spatial.distance import cdist, pdist

LINKS = np.array([0.041, *[0.0775] * 6, 0.115])
MARKS = np.array([0.001, *[0.0375] * 7])
RADIUS = 0.62
TARGETS = (
    np.array([(i, j) for j in range(-1, -15, -1) for i in range(-15, 16) if i * i + j * j < 225])
    * RADIUS
    / 15
)


def chain(genes):
    """The x and y of the nine markers, and each link's direction."""
    phi = np.pi * np.cumsum(genes - 0.5, axis=1)
    coordinates = []
    for direction, origin in (np.sin(phi), 0), (-np.cos(phi), 0.001):
        ends = origin + np.cumsum(LINKS * direction, axis=1)
        coordinates.append(np.hstack([ends - (LINKS - MARKS) * direction, ends[:, -1:]]))
    return *coordinates, phi


def objective_and_position(genes):
    x, y, phi = chain(genes)
    valid = (y[:, 1:] <= 0.01).all(axis=1) & (np.abs(phi) <= np.radians(359)).all(axis=1)
    position = np.column_stack([(x[:, -1] + RADIUS) / (2 * RADIUS), -y[:, -1] / RADIUS])
    return np.where(valid, -genes.var(axis=1), np.nan), position.clip(0, 1), x, y


def evaluate(genes):
    """The objective, NaN if invalid, and the 14 features."""
    objective, position, x, y = objective_and_position(genes)
    angle = np.arctan2(y[:, -1], x[:, -1])
    polar = np.hypot(x[:, -1], y[:, -1]) / RADIUS, (angle + 2 * np.pi * (angle <= 0.1)) / np.pi - 1
    pairs = np.arctan2(y[:, 2::2] - y[:, :-1:2], x[:, 2::2] - x[:, :-1:2])
    sums = (genes[:, :-2] + genes[:, 1:-1] + genes[:, 2:]) / 3
    return objective, np.column_stack([position, *polar, pairs / (2 * np.pi) + (pairs < -0.1), sums]).clip(
        0, 1
    )


def grippers(genes):
    """Of the poses that are clear of the wall."""
    x, y, _ = chain(genes)
    return np.column_stack([x[:, -1], y[:, -1]])[(y[:, 1:] <= 0.01).all(axis=1)]


def spread(genes):
    return pdist(grippers(genes)).sum()


def coverage(genes):
    return len(set(cdist(grippers(genes), TARGETS).argmin(axis=1))) / len(TARGETS)
