"""MAP-Elites with sliding boundaries (Fontaine et al. 2019)."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives.base import Archive, Offset
from qdfast.archives.extras import FieldSpecs
from qdfast.archives.grid import Dims, counts_and_ranges
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Objectives
from qdfast.archives.store import Rows, Table, best_of_each
from qdfast.archives.translator import Evaluated
from qdfast.space import Limits
from qdfast.storage import State


class SlidingBoundariesArchive(Archive):
    """A grid whose edges move, so that equally many of the latest solutions lie between each two.

    When they move, the elites and those solutions compete again. Some elites may go, so the score can fall.
    They stay where they are for `remap` and for the first batch after `clear`, so scoring again loses none.

    Args:
        dims: The number of cells along each measure, in a list or by name.
        ranges: A (low, high) pair for each measure, which gives the edges until they first move.
        remap_frequency: The edges move after every so many valid solutions.
        buffer_capacity: How many of the latest solutions place the edges.
    """

    kind = "sliding archive"
    fixed = (*Archive.fixed, "remap_frequency", "buffer_capacity")
    store: _SlidingTable

    def __init__(
        self,
        *,
        solution_dim: int,
        dims: Dims,
        ranges: Limits,
        remap_frequency: int = 100,
        buffer_capacity: int = 1000,
        qd_score_offset: Offset = None,
        minimize: bool = False,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
    ) -> None:
        self._dims, measures = counts_and_ranges(dims, ranges)
        measures.refuse_choices("sliding boundaries")
        if any(measures.learned):
            raise TypeError("sliding boundaries need all the ranges, to have edges to begin with")
        checks.integer("the product of dims", math.prod(self._dims))
        checks.fits_memory("the boundaries", 8 * sum(self._dims))
        super().__init__(solution_dim, Objectives(1, minimize), measures, qd_score_offset, extra_fields, seed)
        self.remap_frequency = checks.integer("remap_frequency", remap_frequency)
        self.buffer_capacity = checks.integer("buffer_capacity", buffer_capacity)
        self.store = _SlidingTable(self, _even_edges(measures, self._dims))

    @property
    def cells(self) -> int:
        return math.prod(self._dims)

    @property
    def dims(self) -> NDArray[np.int64]:
        return np.array(self._dims, np.int64)

    @property
    def boundaries(self) -> list[Floats]:
        """The cell edges along each measure as they are now, both ends included."""
        return [each.copy() for each in self.store.edges]

    @property
    def settings(self) -> State:
        own = {"remap_frequency": self.remap_frequency, "buffer_capacity": self.buffer_capacity}
        return super().settings | own | {"dims": self._dims, "ranges": self.measure_form.settings}

    def index_of(self, measures: Evaluated) -> NDArray[np.int64]:
        """The cell of each row of measures."""
        return _cells(self.store.edges, self.finite_measures(measures))


class _SlidingTable(Table):
    """Its reserve is the latest solutions, oldest first."""

    _buffered: int

    def __init__(self, archive: SlidingBoundariesArchive, first_edges: list[Floats]) -> None:
        self._period, self._buffer_size = archive.remap_frequency, archive.buffer_capacity
        self.edges, self._offered = first_edges, 0
        super().__init__(self._compete, archive.solution_dim, archive.measure_dim, archive.extras.row_bytes)

    def clear(self) -> None:
        super().clear()
        self._buffered = 0

    def in_reserve(self) -> int:
        return self._buffered

    def cells_of(self, ranks: NDArray[np.int64]) -> NDArray[np.int64]:
        return _cells(self.edges, self.columns["measures"][ranks])

    def locate(self, measures: Floats) -> NDArray[np.int64]:
        ranks = {cell: rank for rank, cell in enumerate(self.cells_of(np.arange(len(self))).tolist())}
        return np.array([ranks.get(cell, -1) for cell in _cells(self.edges, measures).tolist()], np.int64)

    def past(self) -> State:
        return super().past() | {"edges": list(self.edges), "offered": self._offered}

    def restore(self, batch: Rows, elites: int, niches: object, past: State, centroids: object) -> None:
        super().restore(batch, elites, niches, past, centroids)
        pairs = zip(past["edges"], self.edges, strict=True)
        self.edges = [checks.finite("edges", saved, own.shape).copy() for saved, own in pairs]
        self._offered = checks.integer("offered", past["offered"], 0)
        self._buffered = checks.integer("the saved buffer", self.kept() - elites, 0, self._buffer_size)

    def _compete(self, pool: dict[str, Array], new: slice) -> tuple[Array, NDArray[np.int32], Floats]:
        """A newcomer is judged against the elites from before its batch, or from the last move of edges."""
        objective, measures, first = pool["objective"], pool["measures"], new.start
        edges, offered, oldest = self.edges, self._offered, len(self) if first else 0
        elites, end = np.arange(oldest), len(objective)
        status, value = np.zeros(end, np.int32), np.zeros(end)
        moves = range(first + (-offered - 1) % self._period, end, self._period)
        moves = moves if first or not offered else range(0)
        for start, stop in pairwise(dict.fromkeys([first, *moves, end])):
            if start in moves:
                latest = np.arange(max(oldest, start + 1 - self._buffer_size), start + 1)
                edges = [_quantiles(measures[latest, axis], len(own)) for axis, own in enumerate(edges)]
                elites = np.concatenate([elites, latest[:-1]])
            rivals = np.concatenate([elites, np.arange(start, stop)])
            cells = np.unique(_cells(edges, measures[rivals]), return_inverse=True)[1]
            to_beat = np.full(len(rivals), -np.inf)
            np.maximum.at(to_beat, cells[: len(elites)], objective[elites])
            to_beat, own = to_beat[cells[len(elites) :]], objective[start:stop]
            is_new = np.isneginf(to_beat)
            status[start:stop], value[start:stop] = (
                is_new + 1 * (own > to_beat),
                np.where(is_new, own, own - to_beat),
            )
            elites = rivals[best_of_each(cells, objective[rivals])]
        self.edges, self._offered = edges, offered + end - first
        self._buffered = min(end - oldest, self._buffer_size)
        return np.concatenate([elites, np.arange(end - self.in_reserve(), end)]), status[new], value[new]


def _even_edges(measures: Measures, dims: list[int]) -> list[Floats]:
    axes = zip(measures.box, dims, measures.logs, strict=True)
    return [
        (np.geomspace if is_log else np.linspace)(low, high, cells + 1) for (low, high), cells, is_log in axes
    ]


def _quantiles(values: Floats, count: int) -> Floats:
    return np.sort(values)[np.minimum(np.arange(count) * len(values) // (count - 1), len(values) - 1)]


def _cells(edges: list[Floats], measures: Floats) -> NDArray[np.int64]:
    places = [own[1:-1].searchsorted(column, "right") for own, column in zip(edges, measures.T, strict=True)]
    return np.asarray(np.ravel_multi_index(places, [len(own) - 1 for own in edges]), np.int64)
