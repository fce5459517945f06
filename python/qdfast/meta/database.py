"""The store of past solutions that maps are built from."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast._base.frozen import Frozen
from qdfast.archives import GridArchive
from qdfast.archives.extents import NOTHING_SEEN, Extents, from_table
from qdfast.archives.measures import MAX_DIM
from qdfast.meta.feature_map import MAX_FEATURES, FeatureMap, to_unit
from qdfast.storage import State, Stored

PAPER_CAPACITY = 3**14
_DEFAULT_BYTES = 720_000_000
_CHUNK_BYTES = 8 << 20


class Database(Frozen, Stored):
    """Keeps the `bin_size` best distinct solutions in each bin, where a bin is a third of every feature.

    Whenever it is over capacity, every full bin loses its worst and `bin_size` falls. At a `bin_size` of
    1, the worst entry of all goes. Features are clipped to their ranges and kept in float32.

    Args:
        solution_dim: The number of genes.
        ranges: A (low, high) pair for each base feature.
        capacity: The default is the paper's 3^14, or as many as fit in about 700 MB.
        bin_size: The paper's k at the start.
    """

    kind = "database"
    fixed = ("solution_dim", "ranges", "feature_dim", "capacity")

    def __init__(
        self, *, solution_dim: int, ranges: ArrayLike, capacity: int | None = None, bin_size: int = 5000
    ) -> None:
        self.solution_dim = checks.integer("solution_dim", solution_dim, 1, MAX_DIM)
        self.ranges = checks.intervals("ranges", ranges)
        self.ranges.flags.writeable = False
        self.feature_dim = checks.integer("the number of ranges", len(self.ranges), 1, MAX_FEATURES)
        self._entry_bytes = 8 * self.solution_dim + 4 * self.feature_dim + 30
        if capacity is None:
            # Past 14 features most entries have a bin to themselves, which costs about 150 bytes.
            lonely = 150 * (self.feature_dim > 14)
            capacity = min(PAPER_CAPACITY, max(1, _DEFAULT_BYTES // (self._entry_bytes + lonely)))
        self.capacity = checks.integer("capacity", capacity, 1, 2**31 - 1)
        checks.fits_memory(
            "the features of a database of this capacity", 4 * self.feature_dim * self.capacity
        )
        bin_size = checks.integer("bin_size", bin_size)
        self._native = _core.Database(self.solution_dim, self.feature_dim, self.capacity, bin_size)
        self._extents, self._offered = np.tile(NOTHING_SEEN, (self.feature_dim, 1)), 0

    def __len__(self) -> int:
        return self._native.sizes()[0]

    def __repr__(self) -> str:
        return f"<Database {len(self):,} of {self.capacity:,} entries, at most {self.bin_size:,} a bin>"

    @property
    def bin_size(self) -> int:
        return self._native.sizes()[2]

    @property
    def extents(self) -> Extents:
        """How far each feature has reached before it was clipped, and how often it left its range."""
        return from_table(self._extents, self._offered)

    def add(self, solution: ArrayLike, objective: ArrayLike, features: ArrayLike) -> None:
        """Offer a batch. Rows that are not finite, or are already there, are passed over."""
        genes = checks.floats("solution", solution, (None, self.solution_dim))
        scores = checks.scores("objective", objective, len(genes))
        values = checks.columns("features", features, len(genes), self.feature_dim)
        self._native.add(genes, scores, to_unit(values, self.ranges))
        self._offered += _core.note_extents(self._extents, self.ranges, scores, values)

    def data(self, *, at_most: int | None = None) -> dict[str, Floats]:
        """Copies of "solution", "objective" and "features": of all entries, or of evenly spaced ones."""
        stride = 1 if at_most is None else max(1, -(-len(self) // checks.integer("at_most", at_most)))
        parts, passed = [], 0
        for start, stop in self._chunks():
            columns = self._native.slots(start, stop)
            used = np.flatnonzero(~np.isnan(columns[1]))
            parts.append([column[used[-passed % stride :: stride]] for column in columns])
            passed += len(used)
        solution, objective, unit = map(np.concatenate, zip(*parts, strict=True))
        return {"solution": solution, "objective": objective, "features": self._from_unit(unit)}

    def build(self, feature_maps: Sequence[FeatureMap], dims: Sequence[int]) -> list[GridArchive]:
        """For each map, a grid of the best entry in every cell, with "features" as an extra field."""
        sizes = checks.counts("dims", dims)
        for each in checks.instance("feature_maps", feature_maps, Sequence):
            if not np.array_equal(checks.instance("a feature map", each, FeatureMap).ranges, self.ranges):
                raise ValueError("each feature map must have the ranges of the database")
        archives = []
        found = self._native.rebuild([each.core for each in feature_maps], sizes)
        for feature_map, (solution, objective, unit) in zip(feature_maps, found, strict=True):
            archive = GridArchive(
                solution_dim=self.solution_dim,
                dims=sizes,
                ranges=[(0, 1)] * len(sizes),
                qd_score_offset="auto",
                extra_fields={"features": (self.feature_dim, float)},
            )
            archive.add(solution, objective, feature_map.core.measures(unit), features=self._from_unit(unit))
            archives.append(archive)
        return archives

    def get_state(self) -> State:
        read = lru_cache(1)(self._native.slots)  # a chunk's columns are written one after another

        def column(start: int, stop: int, index: int, dtype: type) -> checks.Array:
            return read(start, stop)[index].astype(dtype, copy=False)

        sizes = {"solution_dim": self.solution_dim, "capacity": self.capacity, "bin_size": self.bin_size}
        types = list(enumerate((np.float64, np.float64, np.float32)))
        chunks = [[partial(column, *chunk, *each) for each in types] for chunk in self._chunks()]
        seen = {"extents": self._extents.copy(), "offered": self._offered}
        return {"settings": sizes | {"ranges": self.ranges}, "chunks": chunks, **seen}

    @classmethod
    def from_state(cls, state: State) -> Self:
        database = cls(**state["settings"])
        for chunk in state["chunks"]:
            database._native.restore(*(np.ascontiguousarray(column(), np.float64) for column in chunk))
        database._extents = checks.floats("extents", state["extents"], database._extents.shape).copy()
        database._offered = checks.integer("offered", state["offered"], 0)
        return database

    def _chunks(self) -> list[tuple[int, int]]:
        size = max(1, _CHUNK_BYTES // self._entry_bytes)
        return [(start, start + size) for start in range(0, max(1, self._native.sizes()[1]), size)]

    def _from_unit(self, unit: Floats) -> Floats:
        unit *= self.ranges[:, 1] - self.ranges[:, 0]
        unit += self.ranges[:, 0]
        return unit
