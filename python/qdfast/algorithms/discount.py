"""Discount Model Search in one call."""

from collections.abc import Sequence
from functools import partial
from typing import Literal, Unpack

from qdfast.algorithms.classic import refuse_for_thresholds
from qdfast.algorithms.one_call import OneCall, Options
from qdfast.archives.grid import Dims
from qdfast.emitters import CMAEmitter, DiscountRanker
from qdfast.search import Evaluate, Search
from qdfast.space import Limits


def discount_search(
    evaluate: Evaluate,
    *,
    bounds: Limits | None = None,
    ranges: Limits | None = None,
    dims: Dims | None = None,
    cells: int | None = None,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    learning_rate: float = 0.1,
    objective_range: Sequence[float] | None = None,
    restart: int | Literal["converged"] = 100,
    **options: Unpack[Options],
) -> Search:
    """Discount Model Search (Tjanaka et al. 2026): CMA-MAE for many measures.

    `DiscountRanker` explains `learning_rate` and `objective_range`. The other arguments are `map_elites`'.

    Args:
        restart: Each CMA-ES run starts afresh after so many generations, or only once it has "converged".
    """
    call = OneCall(bounds, options)
    refuse_for_thresholds(call, "discount_search")
    ranking = DiscountRanker(learning_rate=learning_rate, objective_range=objective_range)
    make = partial(CMAEmitter, ranking=ranking, restart=restart)
    emitters = call.strategy_emitters(make, call.new_rows())
    return call.run(evaluate, call.cell_archive(ranges, dims, cells, metric), emitters)
