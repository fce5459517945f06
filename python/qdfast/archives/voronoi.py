"""The archive of Voronoi-Elites."""

from typing import Literal

from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks
from qdfast.archives.base import MAX_DIM, Archive, Offset
from qdfast.archives.extras import FieldSpecs
from qdfast.storage import State

MAX_CAPACITY = _core.MAX_VORONOI_POINTS


class VoronoiArchive(Archive):
    """No cells and no bounds: while it is over capacity, the worse of the two closest elites goes.

    A row's status is 2 if it survives and 0 if not. Its value is its distance to the nearest better elite.

    Args:
        measure_dim: The number of measures.
        capacity: The number of elites to keep, at most a million.
        metric: "hamming" is the share of measures that differ.
        ranges: A (low, high) pair for each measure, to weigh measures of different units equally.
            Nothing is confined to them. "auto" takes them from the spread of the elites.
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
        metric: Literal["euclidean", "hamming"] = "euclidean",
        ranges: ArrayLike | Literal["auto"] | None = None,
        distinct: bool = False,
        qd_score_offset: Offset = 0.0,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
    ) -> None:
        super().__init__(solution_dim, qd_score_offset, extra_fields, seed)
        self.measure_dim = checks.integer("measure_dim", measure_dim, 1, MAX_DIM)
        self.capacity = checks.integer("capacity", capacity, 1, MAX_CAPACITY)
        self.metric = checks.choice("metric", metric, ("euclidean", "hamming"))
        self.distinct = checks.instance("distinct", distinct, bool)
        is_auto = isinstance(ranges, str) and ranges == "auto"
        box = None if ranges is None or is_auto else checks.intervals("ranges", ranges, self.measure_dim)
        self._ranges = "auto" if is_auto else box
        learns = is_auto and metric != "hamming"  # which no scale can change
        self.store = _core.Archive.voronoi(
            self.sizes, self.measure_dim, self.capacity, metric, box, learns, distinct
        )

    @property
    def cells(self) -> int:
        return self.capacity

    @property
    def settings(self) -> State:
        own = {"measure_dim": self.measure_dim, "capacity": self.capacity, "metric": self.metric}
        return super().settings | own | {"ranges": self._ranges, "distinct": self.distinct}
