"""The usual algorithms, each in one call."""

from qdfast.algorithms.classic import (
    auto_voronoi_elites,
    cma_mae,
    cma_me,
    map_elites,
    meta_evolve,
    voronoi_elites,
)

__all__ = ["auto_voronoi_elites", "cma_mae", "cma_me", "map_elites", "meta_evolve", "voronoi_elites"]
