"""`illuminate`: several kinds of emitter in one call, each used as far as it pays."""

from typing import Literal, Unpack

from qdfast.algorithms.classic import variation_emitters
from qdfast.algorithms.one_call import OneCall, Options
from qdfast.algorithms.sizes import LARGEST_BATCH, guided_batch_size_for, guided_start_size_for
from qdfast.archives.grid import Dims
from qdfast.emitters import BuiltIn, CMAEmitter, GaussianProcessEmitter, NeighbourEmitter, NetworkEmitter
from qdfast.search import Evaluate, GainScheduler, Search
from qdfast.space import Limits

_MOST_FOR_PROCESSES = 5000
"""With a larger budget, Gaussian processes cost more time than they repay."""
_EVALUATIONS_PER_CELL, _FEWEST_CELLS = 5, 16
_SMALLEST_POPULATION, _LARGEST_POPULATION = 8, 32
_FEWEST_FOR_BOTH_KINDS = 4
"""A batch size at which there are both emitters of plain variation. The scheduler sets their real sizes."""
_FIRST_SHARE = 8
"""The starting share of the model that suits the budget. Each other emitter has 1."""


def illuminate(
    evaluate: Evaluate,
    *,
    bounds: Limits | None = None,
    ranges: Limits | None = None,
    dims: Dims | None = None,
    cells: int | None = None,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    **options: Unpack[Options],
) -> Search:
    """Find a good map in few evaluations, with no method to choose. The arguments are `map_elites`'.

    Models of the function, CMA-ES and plain variation share each batch by what they have lately gained. Every
    elite is a real evaluation. Objects are varied by `mutate` alone.

    Args:
        evaluations: The exact total to spend; 100,000 by default. Give it, since the methods follow from it.
        dims: The cells of a grid along each measure. The default is a cell for every five evaluations, up to
            as many as `map_elites` has. The same goes for `cells`.
    """
    call = OneCall(bounds, options)
    most_cells = max(call.budget // _EVALUATIONS_PER_CELL, _FEWEST_CELLS)
    archive = call.cell_archive(ranges, dims, cells, metric, most_cells=most_cells)
    if options.get("mutate") is not None:
        return call.run(evaluate, archive, variation_emitters(call, call.new_rows()))

    size = call.new_rows(guided_batch_size_for)
    emitters = _emitters(call, size)
    # So that a run whose budget is raised does not go on in small steps.
    grows = call.earlier_scheduler.get("grow_to", options.get("batch_size") is None)
    scheduler = GainScheduler(
        batch_size=size,
        shares=[_FIRST_SHARE] + [1] * (len(emitters) - 1),
        grow_to=max(size, LARGEST_BATCH) if grows else None,
    )
    return call.run(
        evaluate, archive, emitters, scheduler, guided_start_size_for(call.budget, call.space.dim, size)
    )


def _emitters(call: OneCall, batch_size: int) -> list[BuiltIn]:
    """The model that suits the budget comes first. A checkpoint keeps the emitters that it began with."""
    sigma, plain = call.options.get("sigma"), variation_emitters(call, _FEWEST_FOR_BOTH_KINDS)
    emitters: list[BuiltIn] = [NetworkEmitter(sigma=sigma), NeighbourEmitter(sigma=sigma), *plain]
    earlier_kinds = [each["kind"] for each in call.earlier.get("emitters", [])]
    if GaussianProcessEmitter.kind in earlier_kinds if earlier_kinds else call.budget <= _MOST_FOR_PROCESSES:
        emitters.insert(0, GaussianProcessEmitter(sigma=sigma))
    if batch_size >= _SMALLEST_POPULATION:
        emitters.append(CMAEmitter(sigma=sigma, batch_size=min(batch_size, _LARGEST_POPULATION)))
    return emitters
