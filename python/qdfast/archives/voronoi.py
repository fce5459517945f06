"""The archive of Voronoi-Elites."""

from typing import Literal

from qdfast import _core
from qdfast._base import checks
from qdfast.archives.base import Archive, Offset
from qdfast.archives.extras import FieldSpecs
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Objectives
from qdfast.space import Limits
from qdfast.storage import State

MAX_CAPACITY = _core.MAX_VORONOI_POINTS


class VoronoiArchive(Archive):
    """No cells and no bounds: while it is over capacity, the worse of the two closest elites goes.

    A row's status is 2 if it survives and 0 if not. Its value is its distance to the nearest better elite.

    Args:
        measure_dim: The number of measures.
        capacity: The number of elites to keep, at most a million.
        metric: "hamming" is the share of measures that differ. "cosine" compares only their directions.
        ranges: A (low, high) pair for each measure, to weigh measures of different units equally.
            Nothing is confined to them. "auto", or None for one of them, takes it from the spread of the
            elites. They may have names and log scales, as a grid's.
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
        ranges: Limits | Literal["auto"] | None = None,
        distinct: bool = False,
        qd_score_offset: Offset = None,
        minimize: bool = False,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
    ) -> None:
        self.metric = checks.choice("metric", metric, ("euclidean", "hamming", "cosine"))
        is_auto = isinstance(ranges, str) and ranges == "auto"
        dim = checks.integer("measure_dim", measure_dim)
        measures = Measures(None if is_auto else ranges, dim, is_cosine=metric == "cosine")
        if metric != "hamming":
            measures.refuse_choices('a Voronoi archive, unless its metric is "hamming"')
        super().__init__(solution_dim, Objectives(1, minimize), measures, qd_score_offset, extra_fields, seed)
        self.capacity = checks.integer("capacity", capacity, 1, MAX_CAPACITY)
        self.distinct = checks.instance("distinct", distinct, bool)
        self._ranges = "auto" if is_auto else measures.settings
        # No scale can change which measures differ.
        is_scaled = metric == "cosine" or (
            ranges is not None and not (metric == "hamming" and any(measures.learned))
        )
        distance = "euclidean" if metric == "cosine" else metric
        self.store = _core.Archive.voronoi(
            self.sizes, dim, self.capacity, distance, measures.scale if is_scaled else None, distinct
        )

    @property
    def cells(self) -> int:
        return self.capacity

    @property
    def settings(self) -> State:
        own = {"measure_dim": self.measure_dim, "capacity": self.capacity, "metric": self.metric}
        return super().settings | own | {"ranges": self._ranges, "distinct": self.distinct}
