"""The four classic algorithms, each in one call."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks, users_code
from qdfast.archives import Archive, CellArchive, CVTArchive, FieldSpecs, GridArchive, VoronoiArchive
from qdfast.archives.cells import ThresholdMin
from qdfast.emitters import BuiltIn, CMAEmitter, GaussianEmitter, IsoLineEmitter
from qdfast.emitters.built_in import check_sigma
from qdfast.search import Evaluate, Search
from qdfast.search.options import RunOptions, refuse_unknown, select

DEFAULT_EVALUATIONS = 100_000
DEFAULT_BATCH_SIZE = 256


class Options(RunOptions, total=False):
    """The arguments that the four classic algorithms share; `map_elites` explains them."""

    x0: ArrayLike | None
    sigma: ArrayLike | None
    initial: int | ArrayLike | None
    evaluations: int | None
    generations: int | None
    batch_size: int
    qd_score_offset: float
    extra_fields: FieldSpecs | None
    seed: int | None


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
        bounds: A (low, high) pair for each gene. An unbounded problem gives `x0` and `sigma` instead.
        ranges: A (low, high) pair for each measure.
        dims: The cells of a grid along each measure. The default is 50 x 50 for two measures.
        cells: The cells of a CVT archive instead. The default above four measures is 1,024.
        x0: A solution to start around.
        sigma: The size of a step in the genes' units. The default is a tenth of each range.
        initial: The first generation: the size of a Sobol sample of the bounds, or an array of solutions.
        evaluations: The total to stop at; 100,000 by default. The last generation may pass it.
        generations: Or the total of generations.
        batch_size: Solutions in a generation; 256 by default.
        qd_score_offset: Taken from each objective in the QD score. Set it to the lowest objective.
        extra_fields: Arrays to keep with each elite, as {"name": (shape, dtype)}.
        seed: Decides every draw. None draws a fresh one.
    """
    archive = _cell_archive(_archive_settings(bounds, options), ranges, dims, cells)
    return _search(evaluate, archive, _variation(options), bounds, options)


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
    archive = _cell_archive(_archive_settings(bounds, options), ranges, dims, cells)
    return _search(evaluate, archive, _cma(options), bounds, options)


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
        threshold_min: The lowest useful objective. "auto" takes it from the first batch.
    """
    annealing = {"learning_rate": learning_rate, "threshold_min": threshold_min}
    archive = _cell_archive(_archive_settings(bounds, options) | annealing, ranges, dims, cells)
    return _search(evaluate, archive, _cma(options), bounds, options)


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
        ranges: Only weigh the measures equally; elites may lie outside them.
        measure_dim: The number of measures, if there are no `ranges`.
        capacity: The number of elites to keep.
        metric: "hamming" is the share of measures that differ.
    """
    if measure_dim is None:
        if ranges is None:
            raise TypeError("voronoi_elites needs ranges= or measure_dim= to know the number of measures")
        measure_dim = len(checks.intervals("ranges", ranges))
    settings = _archive_settings(bounds, options)
    archive = VoronoiArchive(
        **settings, measure_dim=measure_dim, capacity=capacity, metric=metric, ranges=ranges
    )
    return _search(evaluate, archive, _variation(options), bounds, options)


def _archive_settings(bounds: ArrayLike | None, options: Options) -> dict[str, Any]:
    refuse_unknown(options, Options)
    if bounds is not None:
        genes = len(checks.intervals("bounds", bounds, open_ended=True))
    elif (x0 := options.get("x0")) is not None and options.get("sigma") is not None:
        genes = len(checks.floats("x0", x0, (None,)))
    else:
        raise TypeError("give bounds=, or x0= and sigma= for a problem without bounds")
    offset, fields = options.get("qd_score_offset", 0.0), options.get("extra_fields")
    return {"solution_dim": genes, "qd_score_offset": offset, "extra_fields": fields}


def _cell_archive(
    settings: dict[str, Any], ranges: ArrayLike, dims: Sequence[int] | None, cells: int | None
) -> Archive:
    if dims is not None and cells is not None:
        raise TypeError("give dims= for a grid or cells= for a CVT archive, not both")
    if dims is None and cells is None:
        count = len(checks.intervals("ranges", ranges))
        dims = {1: (100,), 2: (50,) * 2, 3: (14,) * 3, 4: (7,) * 4}.get(count)
    if dims is None:
        return CVTArchive(
            **settings, ranges=ranges, centroids=checks.integer("cells", 1024 if cells is None else cells)
        )
    return GridArchive(**settings, ranges=ranges, dims=dims)


def _variation(options: Options) -> list[BuiltIn]:
    """The line operator climbs where elites are alike; the wide Gaussian keeps finding new ones."""
    size, sigma = (
        checks.integer("batch_size", options.get("batch_size", DEFAULT_BATCH_SIZE)),
        check_sigma("sigma", options.get("sigma")),
    )
    wide = size // 4
    line = IsoLineEmitter(iso_sigma=None if sigma is None else np.divide(sigma, 10), batch_size=size - wide)
    return [line, GaussianEmitter(sigma=sigma, batch_size=wide)] if wide else [line]


def _cma(options: Options) -> list[BuiltIn]:
    """Instances of about 32, which together give exactly the batch size."""
    size = checks.integer("batch_size", options.get("batch_size", DEFAULT_BATCH_SIZE), 2)
    instances = max(1, round(size / 32))
    each, larger = divmod(size, instances)
    groups = (each, instances - larger), (each + 1, larger)
    return [
        CMAEmitter(sigma=options.get("sigma"), batch_size=rows, instances=count)
        for rows, count in groups
        if count
    ]


def _search(
    evaluate: Evaluate, archive: Archive, emitters: list[BuiltIn], bounds: ArrayLike | None, options: Options
) -> Search:
    x0, initial, seed = options.get("x0"), options.get("initial"), options.get("seed")
    search = Search(archive, emitters, bounds=bounds, x0=x0, initial=initial, seed=seed)
    generations, evaluations = options.get("generations"), options.get("evaluations")
    if generations is not None and evaluations is not None:
        raise TypeError("give generations= or evaluations=, not both")
    if generations is None:
        budget = checks.integer("evaluations", DEFAULT_EVALUATIONS if evaluations is None else evaluations)
        generations = 1 + math.ceil(max(0, budget - search.engine.start.count) / search.engine.emitters.rows)
    search.run(evaluate, until=checks.integer("generations", generations, 0), **select(options, RunOptions))
    if isinstance(archive, CellArchive) and not archive.empty:
        _warn_of_missed_ranges(archive)
    return search


def _warn_of_missed_ranges(archive: CellArchive) -> None:
    measures = archive.data("measures")
    missed = ((measures < archive.lower_bounds) | (measures > archive.upper_bounds)).all(axis=0)
    for axis in np.flatnonzero(missed):
        span = f"{measures[:, axis].min():.3g} to {measures[:, axis].max():.3g}"
        users_code.warn(f"every elite lies outside ranges[{axis}], at {span}")
