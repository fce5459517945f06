"""The rules that judge a row by its neighbours, with every distance measured."""

import numpy as np
from scipy.spatial.distance import cdist


def dominated_novelty(objective, measures, count):
    """Of equal objectives, the earlier row is the better."""
    rows, scores = np.arange(len(objective)), []
    for row, distances in zip(rows, cdist(measures, measures), strict=True):
        is_better = (objective > objective[row]) | ((objective == objective[row]) & (rows < row))
        scores.append(np.sort(distances[is_better])[:count].mean() if is_better.any() else np.inf)
    return np.array(scores)


def novelty_and_competition(elites, objective, measures, count):
    """Of equally near elites, the earlier is the nearer."""
    distances = cdist(measures, elites["measures"])
    nearest = distances.argsort(axis=1, kind="stable")[:, :count]
    beaten = (elites["objective"][nearest] < objective[:, None]).sum(axis=1)
    return np.take_along_axis(distances, nearest, axis=1).mean(axis=1), beaten
