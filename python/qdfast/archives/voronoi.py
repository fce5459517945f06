"""The archive of Voronoi-Elites."""

from typing import Literal

from qdfast import _core
from qdfast._base import checks
from qdfast.archives.base import Archive, Offset
from qdfast.archives.distances import DistanceArchive, Weights
from qdfast.archives.extras import FieldSpecs
from qdfast.storage import State

MAX_CAPACITY = _core.MAX_VORONOI_POINTS


class VoronoiArchive(DistanceArchive):
    """No cells and no bounds: while it is over capacity, the worse of the two closest elites goes.

    A row's status is 2 if it survives and 0 if not. Its value is its distance to the nearest better elite.

    Args:
        capacity: The number of elites to keep, at most a million.
        metric: It may also be "hamming", the share of measures that differ.
        distinct: Whether the worse of two elites with equal measures goes even while there is room.
    """

    kind = "voronoi archive"
    fixed = (*Archive.fixed, "distinct")

    def __init__(
        self,
        *,
        solution_dim: int,
        measure_dim: int,
        capacity: int,
        metric: Literal["euclidean", "hamming", "cosine"] = "euclidean",
        ranges: Weights = None,
        distinct: bool = False,
        qd_score_offset: Offset = None,
        minimize: bool = False,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
    ) -> None:
        checks.choice("metric", metric, ("euclidean", "hamming", "cosine"))
        super().__init__(
            solution_dim, (measure_dim, metric, ranges), qd_score_offset, minimize, extra_fields, seed
        )
        self.capacity = checks.integer("capacity", capacity, 1, MAX_CAPACITY)
        self.distinct = checks.instance("distinct", distinct, bool)
        distance = "euclidean" if metric == "cosine" else metric
        self.store = _core.Archive.voronoi(
            self.sizes, self.measure_dim, self.capacity, distance, self.core_scale, distinct
        )

    @property
    def cells(self) -> int:
        return self.capacity

    @property
    def settings(self) -> State:
        return super().settings | {"capacity": self.capacity, "distinct": self.distinct}
