"""The continuous QD score (Kent et al. 2022), which needs no cells."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives import Archive

_DISTANCES_AT_ONCE = 1 << 16


def cqd_score(
    archive: Any,
    *,
    obj_min: float,
    obj_max: float,
    target_points: int | ArrayLike = 1000,
    penalties: int | ArrayLike = 5,
    ranges: ArrayLike | None = None,
    dist_max: float | None = None,
    dist_ord: float = 2,
    seed: int | None = 0,
) -> float:
    """How well the elites would serve someone who wants a good solution near any given measures.

    For each target point and each penalty, it takes the best over the elites of `objective / (obj_max -
    obj_min) - penalty * distance / dist_max`, and sums those. With `minimize`, the objective is negated.
    Scores compare only for the same arguments.

    Args:
        archive: An archive, or a search that has one.
        obj_min: The lowest objective that can be expected, and `obj_max` the highest.
        target_points: Rows of measures, or how many to draw uniformly from the `ranges`. Given several sets
            of rows, it returns the mean of their scores.
        penalties: How much distance counts: some numbers, or how many to spread from 0 to 1.
        ranges: A (low, high) pair for each measure. The default is the archive's own.
        dist_max: The default is the diagonal of the `ranges`. Distances are in the measures' own units.
        dist_ord: The order of the norm, from 1 to infinity.
    """
    from scipy.spatial.distance import cdist

    source: Archive = checks.instance("archive", getattr(archive, "archive", archive), Archive)
    if source.empty or source.objective_form.count > 1:
        raise ValueError("cqd_score needs an archive with one objective and at least one elite")
    span = checks.positive(
        "obj_max less obj_min", checks.number("obj_max", obj_max) - checks.number("obj_min", obj_min)
    )
    order = np.inf if dist_ord == np.inf else checks.number("dist_ord", dist_ord, 1)
    if dist_max is None:
        dist_max = float(np.linalg.norm(np.ptp(_box(source, ranges), axis=1), order))
    if np.isscalar(penalties):
        penalties = np.linspace(0, 1, checks.integer("penalties", penalties, 1, 10_000))
    weights = checks.finite("penalties", penalties, (None,)) / checks.positive("dist_max", dist_max)
    targets = _targets(target_points, source, ranges, checks.seed(seed))

    stored = source.store.fields(["objective", "measures"], None)
    merits, points, total = stored["objective"] / span, targets.reshape(-1, source.measure_dim), 0.0
    step = max(1, _DISTANCES_AT_ONCE // len(merits))
    for start in range(0, len(points), step):
        distances = cdist(points[start : start + step], stored["measures"], "minkowski", p=order)
        total += sum((merits - weight * distances).max(axis=1).sum() for weight in weights)
    return float(total / len(targets))


def _box(source: Archive, ranges: ArrayLike | None) -> Floats:
    if ranges is not None:
        return checks.intervals("ranges", ranges, source.measure_dim)
    if any(source.measure_form.learned):
        raise TypeError("this archive has no fixed ranges, so give ranges=, or target_points= and dist_max=")
    return np.asarray(source.measure_form.box)


def _targets(given: int | ArrayLike, source: Archive, ranges: ArrayLike | None, seed: int) -> Floats:
    """Of shape (sets, points, measures)."""
    dim = source.measure_dim
    if np.isscalar(given):
        checks.fits_memory("the target points", 8 * dim * (count := checks.integer("target_points", given)))
        low, high = _box(source, ranges).T
        return np.random.default_rng(seed).uniform(low, high, (1, count, dim))
    points = checks.numeric("target_points", given)
    points = checks.finite("target_points", points if points.ndim == 3 else points[None], (None, None, dim))
    checks.integer("the number of target_points", points.size)
    return points
