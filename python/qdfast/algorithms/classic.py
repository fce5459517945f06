"""The four classic algorithms, each in one call."""

from typing import Literal, Unpack

import numpy as np

from qdfast.algorithms.one_call import OneCall, Options
from qdfast.archives.cells import ThresholdMin
from qdfast.archives.grid import Dims
from qdfast.emitters import BuiltIn, CMAEmitter, GaussianEmitter, IsoLineEmitter, ObjectEmitter
from qdfast.emitters.built_in import check_sigma, per_gene
from qdfast.search import Evaluate, Search
from qdfast.space import Limits

_VARIES_NUMBERS = "CMA-ES varies numbers"


def map_elites(
    evaluate: Evaluate,
    *,
    bounds: Limits | None = None,
    ranges: Limits | None = None,
    dims: Dims | None = None,
    cells: int | None = None,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    **options: Unpack[Options],
) -> Search:
    """MAP-Elites, with iso+line and Gaussian variation. Returns the search; see its `archive`.

    It also takes every option of `Search.run`, such as `workers`, `timeout`, `checkpoint` and `progress`.

    Args:
        evaluate: Takes solutions of shape (n, genes) and returns the objective, shape (n,), and the
            measures, shape (n, measures), or else a `Result`. NaN marks a failure. With named variables it
            takes a dict of columns, and it may give the measures as one.
        bounds: A (low, high) pair for each gene; equal ones fix it. In a dict, each variable has a name, and
            may also be a `Real`, an `Integer` or a `Choice`. An unbounded problem gives `x0` and `sigma`
            instead.
        ranges: The same for each measure. None, for one or for all, has it learned from the results.
        dims: The cells of a grid along each measure. The default is 50 x 50 for two measures.
        cells: The cells of a CVT archive instead. The default above four measures is 1,024. Where
            that many measures reach few of the cells, the empty ones move to where the solutions are.
        metric: "cosine" is for embeddings: a CVT archive on the directions of the measures, with no `ranges`.
        minimize: Whether lower objectives are better, or a list that says so for each objective.
        objectives: The number of objectives, or their names. With several, each cell keeps a Pareto front.
        front_size: The most elites in such a front; 32 by default.
        noisy: Whether a solution's results vary. Then part of the budget goes to evaluating solutions again,
            and the elites are estimates with errors.
        mutate: Search any objects, from those in `initial`. See `Search` for it, `crossover` and `codec`.
        warm_start: Earlier results to begin with. See `Search.warm_start`.
        x0: A solution to evaluate first. With `sigma`, the search starts around it. Without, a sample of the
            bounds follows it.
        sigma: The size of a step in the genes' units, or some by name. The default is a tenth of each range.
        initial: The first generation: the size of a Sobol sample of the bounds, or some solutions.
            The default is a tenth of the budget but at most 256, and up to half of a small budget.
        evaluations: The exact total to spend; 100,000 by default.
        generations: Or the total of generations.
        batch_size: Solutions in a generation. The default is a hundredth of the budget, from 8 to 256.
        qd_score_offset: Taken from each objective in the QD score. The default is the worst objective that
            an elite has had, if that is worse than 0. With several objectives, it is the reference point.
        extra_fields: Arrays to keep with each elite, as {"name": (shape, dtype)}. By default they are learned
            from the results.
        keep_trials: Whether to log every evaluation. By default it does while the log is small; see `Search`.
        seed: Decides every draw. None draws a fresh one.
    """
    call = OneCall(bounds, options)
    return call.run(
        evaluate, call.cell_archive(ranges, dims, cells, metric), variation_emitters(call, call.new_rows())
    )


def cma_me(
    evaluate: Evaluate,
    *,
    bounds: Limits | None = None,
    ranges: Limits | None = None,
    dims: Dims | None = None,
    cells: int | None = None,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    **options: Unpack[Options],
) -> Search:
    """CMA-ME (Fontaine et al. 2020): CMA-ES runs that seek new cells. The arguments are `map_elites`'."""
    call = OneCall(bounds, options)
    call.refuse("cma_me", _VARIES_NUMBERS, mutate=None)
    return call.run(evaluate, call.cell_archive(ranges, dims, cells, metric), _cma(call))


def cma_mae(
    evaluate: Evaluate,
    *,
    bounds: Limits | None = None,
    ranges: Limits | None = None,
    dims: Dims | None = None,
    cells: int | None = None,
    metric: Literal["euclidean", "cosine"] = "euclidean",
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
    refuse_for_thresholds(call, "cma_mae")
    return call.run(
        evaluate, call.cell_archive(ranges, dims, cells, metric, learning_rate, threshold_min), _cma(call)
    )


def voronoi_elites(
    evaluate: Evaluate,
    *,
    bounds: Limits | None = None,
    ranges: Limits | None = None,
    measure_dim: int | None = None,
    capacity: int = 512,
    metric: Literal["euclidean", "hamming", "cosine"] = "euclidean",
    **options: Unpack[Options],
) -> Search:
    """Voronoi-Elites (Hagg et al. 2021), which needs no cells. The other arguments are `map_elites`'.

    Args:
        ranges: Only weigh the measures equally; elites may lie outside them. By default the spread of the
            elites does that.
        measure_dim: The number of measures, if there are no `ranges`. By default the first result tells it.
        capacity: The number of elites to keep. There are fewer if there are not that many different measures.
        metric: "hamming" is the share of measures that differ. "cosine" compares their directions.
    """
    call = OneCall(bounds, options)
    # A checkpoint of 0.1.0 goes on without the two things that it lacked: this, and learned ranges.
    own = {"capacity": capacity, "metric": metric, "distinct": call.earlier_archive.get("distinct", True)}
    archive = call.distance_archive("voronoi_elites", ranges, measure_dim, own)
    return call.run(evaluate, archive, variation_emitters(call, call.new_rows()))


def variation_emitters(call: OneCall, size: int) -> list[BuiltIn]:
    """The line operator climbs where elites are alike; the wide Gaussian keeps finding new ones."""
    sigma = check_sigma("sigma", call.options.get("sigma"))
    if call.options.get("mutate") is not None:
        return [ObjectEmitter(batch_size=size)]
    if call.space.names:  # so that an error names this argument, and not the emitter's
        per_gene("sigma", sigma, call.space, 1)
    wide = size // 4
    narrow = (
        {name: each / 10 for name, each in sigma.items()}
        if isinstance(sigma, dict)
        else sigma and np.divide(sigma, 10)
    )
    line = IsoLineEmitter(iso_sigma=narrow, batch_size=size - wide)
    return [line, GaussianEmitter(sigma=sigma, batch_size=wide)] if wide else [line]


def refuse_for_thresholds(call: OneCall, method: str) -> None:
    call.refuse(method, _VARIES_NUMBERS, mutate=None)
    call.refuse(method, "a threshold follows one exact objective", noisy=False, objectives=1)


def _cma(call: OneCall) -> list[BuiltIn]:
    return call.strategy_emitters(CMAEmitter, call.new_rows())
