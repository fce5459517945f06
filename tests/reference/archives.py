"""Who survives in each kind of archive."""

import numpy as np
from scipy.spatial.distance import cdist


def voronoi_survivors(measures, objective, capacity, metric="sqeuclidean"):
    """Rows stand in order of age, so the first least entry of the matrix follows the tie rules."""
    distances = cdist(measures, measures, metric)
    np.fill_diagonal(distances, np.inf)
    alive = np.ones(len(measures), bool)
    for _ in range(len(measures) - capacity):
        older, younger = divmod(distances.argmin(), len(measures))
        loser = older if objective[older] < objective[younger] else younger
        distances[loser] = distances[:, loser] = np.inf
        alive[loser] = False
    return np.flatnonzero(alive)


def best_in_cells(cells, objective):
    """The first best row of each occupied cell, in cell order."""
    order = np.lexsort((-objective, cells))
    return order[np.unique(cells[order], return_index=True)[1]]
