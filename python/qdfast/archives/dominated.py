"""The archive of Dominated Novelty Search (Bahlous-Boldi et al. 2025)."""

from typing import Literal

from qdfast import _core
from qdfast._base import checks
from qdfast.archives.base import Archive, Offset
from qdfast.archives.distances import DistanceArchive, Weights
from qdfast.archives.extras import FieldSpecs
from qdfast.storage import State


class DNSArchive(DistanceArchive):
    """Keeps the solutions that are farthest from better ones, and so needs no cells and no threshold.

    A row's status is 2 if it survives and 0 if not. Its value is its mean distance to the nearest better
    ones, among the elites and its batch. Of two equal objectives, the one that comes first in `data` or in
    its batch counts as the better, and an elite comes before a newcomer.

    Args:
        capacity: The number of elites to keep, at most a million.
        k_neighbors: How many better ones the mean is over.
    """

    kind = "dns archive"
    fixed = (*Archive.fixed, "k_neighbors")

    def __init__(
        self,
        *,
        solution_dim: int,
        measure_dim: int,
        capacity: int,
        k_neighbors: int = 3,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        ranges: Weights = None,
        qd_score_offset: Offset = None,
        minimize: bool = False,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
    ) -> None:
        checks.choice("metric", metric, ("euclidean", "cosine"))
        super().__init__(
            solution_dim, (measure_dim, metric, ranges), qd_score_offset, minimize, extra_fields, seed
        )
        self.k_neighbors = checks.integer("k_neighbors", k_neighbors, 1, _core.MAX_NEIGHBOURS)
        self.capacity = checks.integer("capacity", capacity, 1, _core.MAX_VORONOI_POINTS)
        self.store = _core.Archive.neighbours(
            self.sizes, self.measure_dim, self.capacity, self.k_neighbors, self.core_scale
        )

    @property
    def cells(self) -> int:
        return self.capacity

    @property
    def settings(self) -> State:
        return super().settings | {"capacity": self.capacity, "k_neighbors": self.k_neighbors}
