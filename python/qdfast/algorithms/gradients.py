"""The algorithms that follow a function's gradients, each in one call."""

from typing import Literal, Unpack

from qdfast._base import checks
from qdfast.algorithms.classic import refuse_for_thresholds, variation_emitters
from qdfast.algorithms.one_call import OneCall, Options
from qdfast.archives.cells import ThresholdMin
from qdfast.archives.grid import Dims
from qdfast.emitters import BuiltIn, GradientCMAEmitter
from qdfast.search import Evaluate, Search
from qdfast.space import Limits


def cma_mega(
    evaluate: Evaluate,
    *,
    bounds: Limits | None = None,
    ranges: Limits | None = None,
    dims: Dims | None = None,
    cells: int | None = None,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    **options: Unpack[Options],
) -> Search:
    """CMA-MEGA (Fontaine and Nikolaidis 2021): CMA-ME along the gradients. Other arguments are `map_elites`'.

    Integers and choices have no gradients, so plain variation gets a part of the budget if there are any.

    Args:
        evaluate: Returns a `Result` with a `jacobian`, or comes from `with_jacobian`.
        sigma: The starting length of the step along each gradient. The default is 30% of each range.
        batch_size: Solutions in two generations together: one for the Jacobians, and one for the branches.
    """
    call = OneCall(bounds, options)
    call.refuse("cma_mega", "it follows the gradients of one objective of numbers", mutate=None, objectives=1)
    return call.run(evaluate, call.cell_archive(ranges, dims, cells, metric), _emitters(call))


def cma_maega(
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
    """CMA-MAEGA (Fontaine and Nikolaidis 2023): `cma_mega` with the thresholds and arguments of `cma_mae`."""
    call = OneCall(bounds, options)
    refuse_for_thresholds(call, "cma_maega")
    archive = call.cell_archive(ranges, dims, cells, metric, learning_rate, threshold_min)
    return call.run(evaluate, archive, _emitters(call))


def _emitters(call: OneCall) -> list[BuiltIn]:
    size, variables = checks.integer("batch_size", call.new_rows(), 3), call.space.variables
    plain = size // 4 if variables and variables.is_discrete.any() else 0
    emitters = call.strategy_emitters(GradientCMAEmitter, size - plain)
    return emitters + (variation_emitters(call, plain) if plain else [])
