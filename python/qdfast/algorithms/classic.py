"""The four classic algorithms, each in one call."""

from collections.abc import Sequence
from typing import Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks
from qdfast.algorithms.one_call import OneCall, Options
from qdfast.archives import VoronoiArchive
from qdfast.archives.cells import ThresholdMin
from qdfast.emitters import BuiltIn, CMAEmitter, GaussianEmitter, IsoLineEmitter
from qdfast.emitters.built_in import check_sigma
from qdfast.search import Evaluate, Search


def map_elites(
    evaluate: Evaluate,
    *,
    bounds: ArrayLike | None = None,
    ranges: ArrayLike,
    dims: Sequence[int] | None = None,
    cells: int | None = None,
    **options: Unpack[Options],
) -> Search:
    """MAP-Elites, with iso+line and Gaussian variation. Returns the search; see its `archive`.

    It also takes every option of `Search.run`, such as `workers`, `timeout`, `checkpoint` and `progress`.

    Args:
        evaluate: Takes solutions of shape (n, genes) and returns the objective, shape (n,), and the
            measures, shape (n, measures). NaN marks a failure.
        bounds: A (low, high) pair for each gene; equal ones fix it. An unbounded problem gives `x0` and
            `sigma` instead.
        ranges: A (low, high) pair for each measure.
        dims: The cells of a grid along each measure. The default is 50 x 50 for two measures.
        cells: The cells of a CVT archive instead. The default above four measures is 1,024. Where
            that many measures reach few of the cells, the empty ones move to where the solutions are.
        x0: A solution to evaluate first. With `sigma`, the search starts around it. Without, a sample of the
            bounds follows it.
        sigma: The size of a step in the genes' units. The default is a tenth of each range.
        initial: The first generation: the size of a Sobol sample of the bounds, or an array of solutions.
            The default is a tenth of the budget but at most 256, and up to half of a small budget.
        evaluations: The exact total to spend; 100,000 by default.
        generations: Or the total of generations.
        batch_size: Solutions in a generation. The default is a hundredth of the budget, from 8 to 256.
        qd_score_offset: Taken from each objective in the QD score. The default is the lowest objective that
            an elite has had, if that is below 0. Give one to compare the scores of several runs.
        extra_fields: Arrays to keep with each elite, as {"name": (shape, dtype)}.
        seed: Decides every draw. None draws a fresh one.
    """
    call = OneCall(bounds, options)
    return call.run(evaluate, call.cell_archive(ranges, dims, cells), _variation(call))


def cma_me(
    evaluate: Evaluate,
    *,
    bounds: ArrayLike | None = None,
    ranges: ArrayLike,
    dims: Sequence[int] | None = None,
    cells: int | None = None,
    **options: Unpack[Options],
) -> Search:
    """CMA-ME (Fontaine et al. 2020): CMA-ES runs that seek new cells. The arguments are `map_elites`'."""
    call = OneCall(bounds, options)
    return call.run(evaluate, call.cell_archive(ranges, dims, cells), _cma(call))


def cma_mae(
    evaluate: Evaluate,
    *,
    bounds: ArrayLike | None = None,
    ranges: ArrayLike,
    dims: Sequence[int] | None = None,
    cells: int | None = None,
    learning_rate: float = 0.05,
    threshold_min: ThresholdMin = "auto",
    **options: Unpack[Options],
) -> Search:
    """CMA-MAE (Fontaine and Nikolaidis 2023). The other arguments are `map_elites`'.

    Args:
        learning_rate: Lower optimises each region for longer before moving on, and needs a larger budget.
        threshold_min: The lowest useful objective. "auto" keeps it below the elites as they change.
    """
    call = OneCall(bounds, options)
    return call.run(
        evaluate, call.cell_archive(ranges, dims, cells, learning_rate, threshold_min), _cma(call)
    )


def voronoi_elites(
    evaluate: Evaluate,
    *,
    bounds: ArrayLike | None = None,
    ranges: ArrayLike | None = None,
    measure_dim: int | None = None,
    capacity: int = 512,
    metric: Literal["euclidean", "hamming"] = "euclidean",
    **options: Unpack[Options],
) -> Search:
    """Voronoi-Elites (Hagg et al. 2021), which needs no cells. The other arguments are `map_elites`'.

    Args:
        ranges: Only weigh the measures equally; elites may lie outside them. By default the spread of the
            elites does that.
        measure_dim: The number of measures, if there are no `ranges`.
        capacity: The number of elites to keep. There are fewer if there are not that many different measures.
        metric: "hamming" is the share of measures that differ.
    """
    if measure_dim is None:
        if ranges is None or isinstance(ranges, str):
            raise TypeError("voronoi_elites needs ranges= or measure_dim= to know the number of measures")
        measure_dim = len(checks.intervals("ranges", ranges))
    call = OneCall(bounds, options)
    # A checkpoint of 0.1.0 goes on without the two things that it lacked.
    if ranges is None and call.earlier_archive.get("ranges", "auto") is not None:
        ranges = "auto"
    own = {"metric": metric, "ranges": ranges, "distinct": call.earlier_archive.get("distinct", True)}
    archive = VoronoiArchive(**call.archive_settings, measure_dim=measure_dim, capacity=capacity, **own)
    return call.run(evaluate, archive, _variation(call))


def _variation(call: OneCall) -> list[BuiltIn]:
    """The line operator climbs where elites are alike; the wide Gaussian keeps finding new ones."""
    size, sigma = call.batch_size(), check_sigma("sigma", call.options.get("sigma"))
    wide = size // 4
    line = IsoLineEmitter(iso_sigma=None if sigma is None else np.divide(sigma, 10), batch_size=size - wide)
    return [line, GaussianEmitter(sigma=sigma, batch_size=wide)] if wide else [line]


def _cma(call: OneCall) -> list[BuiltIn]:
    """Instances of about 32, which together give exactly the batch size."""
    size = checks.integer("batch_size", call.batch_size(), 2)
    instances = max(1, round(size / 32))
    each, larger = divmod(size, instances)
    groups = (each, instances - larger), (each + 1, larger)
    return [
        CMAEmitter(sigma=call.options.get("sigma"), batch_size=rows, instances=count)
        for rows, count in groups
        if count
    ]
