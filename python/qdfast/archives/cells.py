"""Archives of fixed cells."""

import math
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives.base import Archive, Offset
from qdfast.archives.extents import Extents, from_table
from qdfast.archives.extras import FieldSpecs
from qdfast.storage import State

MAX_CENTROIDS = 1_000_000
_MAX_CENTROID_VALUES = 1 << 26

ThresholdMin = float | Literal["auto"] | None


class CellArchive(Archive):
    """Keeps the best solution ever offered to each cell.

    Grid and CVT archives also take these arguments.

    Args:
        ranges: A (low, high) pair for each measure.
        learning_rate: CMA-MAE's: how far a cell's threshold moves towards the objectives that beat it.
            Status and value follow the thresholds; the cell still keeps its best solution.
        threshold_min: Where thresholds start, which a learning rate needs. "auto" keeps it below the
            elites' objectives as they change. Without a learning rate, a solution must beat it to be kept.
    """

    store: _core.Archive

    def __init_subclass__(cls) -> None:
        if "index_of" in vars(cls):
            raise TypeError(
                "add does not call a subclass's index_of; for cells of your own, subclass CustomArchive"
            )

    def __init__(
        self,
        solution_dim: int,
        qd_score_offset: Offset,
        extra_fields: FieldSpecs | None,
        seed: int | None,
        ranges: Floats,
        learning_rate: float | None,
        threshold_min: ThresholdMin,
    ) -> None:
        has_none = threshold_min is None or (isinstance(threshold_min, float) and threshold_min == -math.inf)
        self._given_min = None if has_none else checks.number_or_auto("threshold_min", threshold_min)
        rate = None if learning_rate is None else checks.number("learning_rate", learning_rate, 0, 1)
        if self._given_min is None and rate not in (None, 1):
            raise ValueError('a learning_rate needs a threshold_min: the lowest useful objective, or "auto"')
        rate = None if self._given_min is None else rate
        super().__init__(solution_dim, qd_score_offset, extra_fields, seed, rate)
        self._ranges, self.measure_dim = ranges, len(ranges)
        self._rule: tuple[float | None, float | None] = rate, -math.inf
        if isinstance(self._given_min, float):
            self._rule = rate, self._given_min
        elif rate is not None:  # without one, a guessed minimum could only turn solutions away
            self._rule = rate, None

    @property
    def threshold_min(self) -> float | None:
        """Minus infinity if there is none, and None while "auto" waits for its first batch."""
        minimum: float | None = self.store.past()["threshold_min"]
        return minimum

    @property
    def extents(self) -> Extents:
        """How far each measure has reached in all the rows offered, and how often it left its range."""
        past = self.store.past()
        return from_table(past["extents"], past["offered"])

    @property
    def lower_bounds(self) -> Floats:
        return self._ranges[:, 0].copy()

    @property
    def upper_bounds(self) -> Floats:
        return self._ranges[:, 1].copy()

    @property
    def interval_size(self) -> Floats:
        return self.upper_bounds - self.lower_bounds

    def index_of(self, measures: ArrayLike) -> NDArray[np.int64]:
        """The cell of each row of measures."""
        return self.store.index_of(checks.finite("measures", measures, (None, self.measure_dim)))

    def index_of_single(self, measures: ArrayLike) -> int:
        """`index_of` for one point."""
        return int(self.index_of(checks.floats("measures", measures, (self.measure_dim,))[None])[0])

    @property
    def settings(self) -> State:
        own = {"ranges": self._ranges, "learning_rate": self.learning_rate, "threshold_min": self._given_min}
        return super().settings | own


class GridArchive(CellArchive):
    """Equal cells over a box. Memory follows the elites, so 10^12 cells are fine.

    A measure outside its range goes to the edge cell, and an edge belongs to the cell above it.

    Args:
        dims: The number of cells along each measure.
    """

    kind = "grid archive"

    def __init__(
        self,
        *,
        solution_dim: int,
        dims: Sequence[int],
        ranges: ArrayLike,
        learning_rate: float | None = None,
        threshold_min: ThresholdMin = None,
        qd_score_offset: Offset = 0.0,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
    ) -> None:
        self._dims = checks.counts("dims", dims)
        box = checks.intervals("ranges", ranges, len(self._dims))
        super().__init__(solution_dim, qd_score_offset, extra_fields, seed, box, learning_rate, threshold_min)
        self.store = _core.Archive.grid(self.sizes, self._dims, self._ranges, self._rule)

    @property
    def cells(self) -> int:
        return math.prod(self._dims)

    @property
    def dims(self) -> NDArray[np.int64]:
        return np.array(self._dims, np.int64)

    @property
    def boundaries(self) -> list[Floats]:
        """The cell edges along each measure, both ends included."""
        checks.fits_memory("the boundaries", 8 * sum(self._dims))
        return self.store.edges()

    def int_to_grid_index(self, int_indices: ArrayLike) -> NDArray[np.intp]:
        """Turn row-major cell numbers into one coordinate a measure."""
        indices = checks.shaped("int_indices", checks.numeric("int_indices", int_indices), (None,))
        return np.stack(np.unravel_index(indices, self._dims), axis=1)

    def grid_to_int_index(self, grid_indices: ArrayLike) -> NDArray[np.intp]:
        """The inverse of `int_to_grid_index`."""
        indices = checks.numeric("grid_indices", grid_indices)
        columns = checks.shaped("grid_indices", indices, (None, self.measure_dim)).T
        return np.asarray(np.ravel_multi_index(tuple(columns), self._dims))

    @property
    def settings(self) -> State:
        return {"dims": self._dims} | super().settings


class CVTArchive(CellArchive):
    """One cell around each centroid, for more measures than a grid can cover.

    Distances are taken after each axis is scaled by its range.

    Args:
        centroids: How many to spread evenly (at most a million), or an array of them.
        follow: Move the empty cells to where the solutions lie, at a pace that fills all of them by this
            many evaluations. No elite is lost. It suits measures that fill little of their box, as
            embeddings do. With up to ten measures, the cells stay if a tenth of them are filled by half-way.
    """

    kind = "cvt archive"
    fixed = (*Archive.fixed, "follow")

    def __init__(
        self,
        *,
        solution_dim: int,
        centroids: int | ArrayLike,
        ranges: ArrayLike,
        follow: int | None = None,
        learning_rate: float | None = None,
        threshold_min: ThresholdMin = None,
        qd_score_offset: Offset = 0.0,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
    ) -> None:
        box = checks.intervals("ranges", ranges)
        super().__init__(solution_dim, qd_score_offset, extra_fields, seed, box, learning_rate, threshold_min)
        self.follow = None if follow is None else checks.integer("follow", follow)
        if np.isscalar(centroids):
            most = min(MAX_CENTROIDS, _MAX_CENTROID_VALUES // self.measure_dim)
            centroids = (
                self.lower_bounds
                + self._spread(checks.integer("centroids", centroids, 1, most)) * self.interval_size
            )
        points = checks.finite("centroids", centroids, (None, self.measure_dim))
        self._count = len(points)
        self.store = _core.Archive.cvt(self.sizes, points, self._ranges, self._rule, self.follow)

    @property
    def cells(self) -> int:
        return self._count

    @property
    def centroids(self) -> Floats:
        return self.store.centroids()

    @property
    def settings(self) -> State:
        return super().settings | {
            "centroids": self._count if self.follow else self.centroids,
            "follow": self.follow,
        }

    def get_state(self) -> State:
        return super().get_state() | {"present_centroids": self.centroids if self.follow else None}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return super().from_state(
            state | {"settings": state["settings"] | {"centroids": saved_centroids(state)}}
        )

    def _spread(self, count: int) -> Floats:
        if self.follow and self.measure_dim > _core.MOST_EVEN_MEASURES:  # nearly all will move anyway
            return np.random.default_rng(self.seed).random((count, self.measure_dim))
        return _core.spread_centroids(count, self.measure_dim, self.seed)


def saved_centroids(state: State) -> Floats:
    """Those of a CVT archive's state."""
    return np.asarray(
        state["present_centroids"] if state["settings"]["follow"] else state["settings"]["centroids"]
    )
