"""What the archives without cells share: a scale on which measures are compared."""

from typing import Any, Literal

from qdfast._base import checks
from qdfast.archives.base import Archive, Offset
from qdfast.archives.extras import FieldSpecs
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Objectives
from qdfast.space import Limits
from qdfast.storage import State

Weights = Limits | Literal["auto"] | None


class DistanceArchive(Archive):
    """Solutions compete with those whose measures are near their own.

    Voronoi, proximity and DNS archives also take these arguments.

    Args:
        measure_dim: The number of measures.
        metric: "cosine" compares only the directions of the measures.
        ranges: A (low, high) pair for each measure, to weigh measures of different units equally.
            Nothing is confined to them. "auto", or None for one of them, takes it from the spread of the
            elites. They may have names and log scales, as a grid's. Without any, distances are in the
            measures' own units.
    """

    def __init__(
        self,
        solution_dim: int,
        distances: tuple[int, str, Weights],
        qd_score_offset: Offset,
        minimize: bool,
        extra_fields: FieldSpecs | None,
        seed: int | None,
    ) -> None:
        measure_dim, self.metric, ranges = distances
        is_auto, is_cosine = isinstance(ranges, str) and ranges == "auto", self.metric == "cosine"
        dim = checks.integer("measure_dim", measure_dim)
        measures = Measures(None if is_auto else ranges, dim, is_cosine=is_cosine)
        if self.metric != "hamming":
            measures.refuse_choices('an archive without cells (a Voronoi one takes it with metric="hamming")')
        super().__init__(solution_dim, Objectives(1, minimize), measures, qd_score_offset, extra_fields, seed)
        self._ranges = "auto" if is_auto else measures.settings
        # No scale can change which measures differ.
        self._is_scaled = is_cosine or (
            ranges is not None and not (self.metric == "hamming" and any(measures.learned))
        )

    @property
    def core_scale(self) -> Any:
        return self.measure_form.scale if self._is_scaled else None

    @property
    def settings(self) -> State:
        own = {"measure_dim": self.measure_dim, "metric": self.metric, "ranges": self._ranges}
        return super().settings | own
