"""The usual algorithms, each in one call."""

from qdfast.algorithms.classic import cma_mae, cma_me, map_elites, voronoi_elites
from qdfast.algorithms.discount import discount_search
from qdfast.algorithms.gradients import cma_maega, cma_mega
from qdfast.algorithms.novelty import dominated_novelty, novelty_search
from qdfast.algorithms.portfolio import illuminate
from qdfast.algorithms.systems import auto_voronoi_elites, meta_evolve

__all__ = [
    "auto_voronoi_elites",
    "cma_mae",
    "cma_maega",
    "cma_me",
    "cma_mega",
    "discount_search",
    "dominated_novelty",
    "illuminate",
    "map_elites",
    "meta_evolve",
    "novelty_search",
    "voronoi_elites",
]
