"""The usual algorithms, each in one call."""

from qdfast.algorithms.classic import cma_mae, cma_me, map_elites, voronoi_elites
from qdfast.algorithms.portfolio import illuminate
from qdfast.algorithms.systems import auto_voronoi_elites, meta_evolve

__all__ = [
    "auto_voronoi_elites",
    "cma_mae",
    "cma_me",
    "illuminate",
    "map_elites",
    "meta_evolve",
    "voronoi_elites",
]
