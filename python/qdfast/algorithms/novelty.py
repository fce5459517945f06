"""The algorithms that seek novelty, and so need no cells, each in one call."""

from functools import partial
from typing import Literal, Unpack

from qdfast._base import checks
from qdfast.algorithms.classic import variation_emitters
from qdfast.algorithms.one_call import OneCall, Options
from qdfast.archives import DNSArchive, ProximityArchive
from qdfast.emitters import CMAEmitter
from qdfast.search import Evaluate, Search
from qdfast.space import Limits
from qdfast.storage import State

_LARGEST_SHARE, _SMALLEST_POPULATION = 0.25, 4


def novelty_search(
    evaluate: Evaluate,
    *,
    bounds: Limits | None = None,
    ranges: Limits | None = None,
    measure_dim: int | None = None,
    elites: int = 1024,
    novelty_threshold: float | None = None,
    k_neighbors: int = 15,
    local_competition: bool = True,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    **options: Unpack[Options],
) -> Search:
    """Novelty search (Lehman and Stanley 2011). The other arguments are `voronoi_elites`'.

    Half of each batch comes from CMA-ES runs that seek novelty, and half from plain variation of the elites.

    Args:
        elites: The archive starts with the first generation, and gains about this many over the budget: the
            most novel of each batch, and at most a quarter of it. A warm start adds to them at that pace, and
            a checkpoint keeps the pace that it began with.
        novelty_threshold: Or it gains every solution that is this novel, in shares of the ranges.
        k_neighbors: Novelty is the mean distance to so many of the nearest elites.
        local_competition: Whether a solution that is not novel replaces the nearest elite, if it is better.
            Without it, the objective is ignored.
    """
    call = OneCall(bounds, options)
    own: State = {"kind": ProximityArchive.kind, "k_neighbors": k_neighbors, "metric": metric}
    own |= {"local_competition": local_competition, "novelty_threshold": novelty_threshold}
    if novelty_threshold is None:
        share = min(checks.integer("elites", elites) / max(call.budget, 1), _LARGEST_SHARE)
        own["novel_share"] = call.earlier_sizes.get("novel_share") or share  # a checkpoint keeps its pace
    archive, size = call.distance_archive("novelty_search", ranges, measure_dim, own), call.new_rows()
    if options.get("mutate") is not None or size < 2 * _SMALLEST_POPULATION:
        return call.run(evaluate, archive, variation_emitters(call, size))
    make = partial(CMAEmitter, ranking="competition" if local_competition else "novelty")
    seekers = call.strategy_emitters(make, size // 2)
    return call.run(evaluate, archive, seekers + variation_emitters(call, size - size // 2))


def dominated_novelty(
    evaluate: Evaluate,
    *,
    bounds: Limits | None = None,
    ranges: Limits | None = None,
    measure_dim: int | None = None,
    capacity: int = 1024,
    k_neighbors: int = 3,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    **options: Unpack[Options],
) -> Search:
    """Dominated Novelty Search (Bahlous-Boldi et al. 2025). The other arguments are `voronoi_elites`'.

    Args:
        k_neighbors: The elites that stay are those with the greatest mean distance to so many better ones.
    """
    call = OneCall(bounds, options)
    own = {"kind": DNSArchive.kind, "capacity": capacity, "k_neighbors": k_neighbors, "metric": metric}
    archive = call.distance_archive("dominated_novelty", ranges, measure_dim, own)
    return call.run(evaluate, archive, variation_emitters(call, call.new_rows()))
