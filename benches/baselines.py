"""The fastest plain forms of the kernels, where the test oracles would be too slow to be fair."""

import cv2
import numpy as np
from scipy.spatial.distance import cdist

from reference import shapes


def largest_filled(bitmap: np.ndarray) -> np.ndarray:
    contours, _ = cv2.findContours(bitmap, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = [max(contours, key=cv2.contourArea)] if contours else []
    return cv2.drawContours(np.zeros_like(bitmap), largest, -1, 1, cv2.FILLED)


def rasterize(genes: np.ndarray) -> np.ndarray:
    bitmaps = np.zeros((len(genes), 64, 64), np.uint8)
    for bitmap, outline in zip(
        bitmaps, np.rint(16 * shapes.outlines(genes, 64)).astype(np.int32), strict=True
    ):
        bitmap[:] = largest_filled(cv2.fillPoly(bitmap, [outline], 1, shift=4))
    return bitmaps.view(bool)


def voronoi_survivors(measures: np.ndarray, objective: np.ndarray, capacity: int) -> np.ndarray:
    """Keeps each row's least distance, so that a removal rescans only the rows that it touches."""
    distances = cdist(measures, measures, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    partner = distances.argmin(axis=1)
    least = distances[np.arange(len(measures)), partner]
    for _ in range(len(measures) - capacity):
        older = least.argmin()
        loser = older if objective[older] < objective[partner[older]] else partner[older]
        distances[:, loser] = least[loser] = np.inf
        partner[loser] = -1
        for row in np.flatnonzero(partner == loser):
            partner[row] = distances[row].argmin()
            least[row] = distances[row, partner[row]]
    return np.flatnonzero(partner >= 0)


def linked(distances: np.ndarray) -> float:
    """Pure diversity, keeping each row's least distance."""
    np.fill_diagonal(distances, np.inf)
    least, group, score, links = distances.min(axis=1), np.arange(len(distances)), 0.0, 0
    while links < len(distances) - 1:
        item = least.argmax()
        partner, distance = distances[item].argmin(), least[item]
        distances[item, partner] = distances[partner, item] = np.inf
        if least[partner] >= 0:
            least[partner] = distances[partner].min()
        if group[item] == group[partner]:
            least[item] = distances[item].min()
        else:
            group[group == group[item]] = group[partner]
            least[item], score, links = -1, score + float(distance), links + 1
    return score


def differing_pixels(bitmaps: np.ndarray) -> np.ndarray:
    flat = bitmaps.reshape(len(bitmaps), -1).astype(np.float32)
    shared = flat @ flat.T
    return shared.diagonal() + shared.diagonal()[:, None] - 2 * shared


def rebuild(genotype: np.ndarray, features: np.ndarray, objective: np.ndarray) -> np.ndarray:
    """The best row in each of 8^4 cells under a nonlinear map, for float32 features of shape (14, n)."""
    first, bias, second, last_bias = np.split(genotype.astype(np.float32), [140, 141, 181])
    layers = (-2 * first.reshape(10, 14), -2 * bias), (-30 / 11 * second.reshape(4, 10), -30 / 11 * last_bias)
    cells = np.empty(len(objective), np.intp)
    for start in range(0, len(objective), 8192):  # in pieces that stay in the cache
        values = features[:, start : start + 8192]
        for weights, shift in layers:
            values = weights @ values
            values += shift
            np.exp(values, out=values)
            values += 1
            np.reciprocal(values, out=values)
        cells[start : start + 8192] = cells_of(values)
    return best_rows(cells, objective)


def cells_of(measures: np.ndarray) -> np.ndarray:
    return (np.float32([512, 64, 8, 1]) @ np.minimum(np.floor(8 * measures), 7)).astype(np.intp)


def best_rows(cells: np.ndarray, objective: np.ndarray) -> np.ndarray:
    best = np.full(4096, -np.inf)
    np.maximum.at(best, cells, objective)
    rows = np.flatnonzero(objective == best[cells])
    return rows[np.unique(cells[rows], return_index=True)[1]]
