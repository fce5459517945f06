"""Archives of fixed cells."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives.base import Archive, Offset
from qdfast.archives.extents import Extents, from_table
from qdfast.archives.extras import FieldSpecs
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Minimize, Objectives
from qdfast.archives.translator import Evaluated
from qdfast.space import Limits
from qdfast.space.variables import refuse_other_names
from qdfast.storage import State

MAX_CENTROIDS = 1_000_000
_MAX_CENTROID_VALUES = 1 << 26
FRONT_SIZE = 32

ThresholdMin = float | Literal["auto"] | None
Dims = Sequence[int] | Mapping[str, int]


class CellArchive(Archive):
    """Keeps the best solution ever offered to each cell.

    Grid and CVT archives also take these arguments.

    Args:
        ranges: For each measure, in a list or by name: a (low, high) pair, a `Real`, an `Integer`, a
            `Choice`, or None to have it learned. Without `ranges`, all are learned.
        objectives: The number of objectives, or their names. With several, each cell keeps a Pareto front,
            and the QD score sums the fronts' hypervolumes.
        front_size: The most elites in a front. Past that, the most crowded one goes.
        noisy: Whether a solution that is offered again gives one more sample of it. The elites are then
            estimates, with "samples", "objective_error", "measures_error", and the "chance" that each truly
            belongs in its cell, which the QD score allows for. A search evaluates them again as it goes.
        learning_rate: CMA-MAE's: how far a cell's threshold moves towards the objectives that beat it.
            Status and value follow the thresholds; the cell still keeps its best solution.
        threshold_min: Where thresholds start, which a learning rate needs. "auto" keeps it below the
            elites' objectives as they change. Without a learning rate, a solution must beat it to be kept.
            With `minimize`, it is the highest useful objective.
    """

    fixed = (*Archive.fixed, "front_size")
    unkept = (*Archive.unkept, "objectives")
    store: _core.Archive

    def __init_subclass__(cls) -> None:
        if "index_of" in vars(cls):
            raise TypeError(
                "add does not call a subclass's index_of; for cells of your own, subclass CustomArchive"
            )

    def __init__(
        self,
        solution_dim: int,
        forms: tuple[Objectives, Measures],
        qd_score_offset: Offset,
        extra_fields: FieldSpecs | None,
        seed: int | None,
        thresholds: tuple[float | None, ThresholdMin],
        front_size: int,
        noisy: bool,
    ) -> None:
        (learning_rate, threshold_min), objectives = thresholds, forms[0]
        has_none = threshold_min is None or (isinstance(threshold_min, float) and threshold_min == -math.inf)
        self._given_min = None if has_none else checks.number_or_auto("threshold_min", threshold_min)
        rate = None if learning_rate is None else checks.number("learning_rate", learning_rate, 0, 1)
        if self._given_min is None and rate not in (None, 1):
            raise ValueError('a learning_rate needs a threshold_min: the lowest useful objective, or "auto"')
        rate = None if self._given_min is None else rate
        super().__init__(solution_dim, *forms, qd_score_offset, extra_fields, seed, rate)
        self.front_size = checks.integer("front_size", front_size, 1, _core.MAX_FRONT_SIZE)
        self.weighs_parents = objectives.count > 1 or any(forms[1].learned)
        self.noisy = checks.instance("noisy", noisy, bool)
        self._rule: tuple[float | None, float | None] | tuple[int, int, bool, list[int]] = rate, -math.inf
        if noisy or objectives.count > 1:
            if self._given_min is not None:
                option = "noisy=True" if noisy else f"objectives={objectives.count}"
                raise TypeError(
                    f"{option} does not work with the thresholds of CMA-MAE (learning_rate and "
                    "threshold_min); use map_elites or cma_me"
                )
            self._rule = objectives.count, self.front_size, noisy, forms[1].choices
        elif isinstance(self._given_min, float):
            self._rule = rate, float(objectives.signs[0]) * self._given_min
        elif rate is not None:  # without one, a guessed minimum could only turn solutions away
            self._rule = rate, None

    @property
    def threshold_min(self) -> float | None:
        """Minus infinity if there is none, and None while "auto" waits for its first batch."""
        minimum: float | None = self.store.past()["threshold_min"]
        return minimum and minimum * float(self.objective_form.signs[0])

    @property
    def extents(self) -> Extents:
        """How far each measure has reached in all the rows offered, and how often it left its range."""
        past = self.store.past()
        return from_table(past["extents"], past["offered"])

    @property
    def present_ranges(self) -> Floats:
        """A (low, high) row for each measure, given or as learned so far."""
        form = self.measure_form
        return np.array(self.store.past()["learned_ranges"] if any(form.learned) else form.box)

    @property
    def lower_bounds(self) -> Floats:
        return self.present_ranges[:, 0]

    @property
    def upper_bounds(self) -> Floats:
        return self.present_ranges[:, 1]

    @property
    def interval_size(self) -> Floats:
        return self.upper_bounds - self.lower_bounds

    def index_of(self, measures: Evaluated) -> NDArray[np.int64]:
        """The cell of each row of measures."""
        return self.store.index_of(self.finite_measures(measures))

    def index_of_single(self, measures: ArrayLike) -> int:
        """`index_of` for one point."""
        return int(self.index_of(checks.floats("measures", measures, (self.measure_dim,))[None])[0])

    def hypervolumes(self) -> dict[int, float]:
        """The hypervolume of each filled cell's front, by the cell's index, from `qd_score_offset`."""
        stored, form = self.store.fields(["index", "objective"], None), self.objective_form
        cells, points = stored["index"], stored["objective"].reshape(-1, form.count)
        starts = np.flatnonzero(np.diff(cells, prepend=-1))  # a cell's elites follow each other
        reference = form.flipped(np.atleast_1d(self.qd_score_offset))
        fronts = zip(cells[starts].tolist(), np.split(points, starts)[1:], strict=True)
        return {cell: _core.hypervolume(front, reference) for cell, front in fronts}

    def pareto_front(self) -> dict[str, Array]:
        """The fields of the elites that no elite of any cell beats in every objective."""
        points = self.store.fields(["objective"], None)["objective"]
        return self.read_fields(self.field_list, _core.pareto_front(points, self.objective_form.count))

    @property
    def settings(self) -> State:
        thresholds = {"learning_rate": self.learning_rate, "threshold_min": self._given_min}
        keeping = {"front_size": self.front_size, "noisy": self.noisy, **self.objective_form.settings}
        return super().settings | {"ranges": self.measure_form.settings} | thresholds | keeping


class GridArchive(CellArchive):
    """Equal cells over a box. Memory follows the elites, so 10^12 cells are fine.

    A measure outside its range goes to the edge cell, and an edge belongs to the cell above it.

    Args:
        dims: The number of cells along each measure, in a list or by name. A `Choice` always has one for each
            option, and an `Integer`, or a learned measure of whole numbers, at most one for each value.
    """

    kind = "grid archive"

    def __init__(
        self,
        *,
        solution_dim: int,
        dims: Dims,
        ranges: Limits | None = None,
        learning_rate: float | None = None,
        threshold_min: ThresholdMin = None,
        objectives: int | Sequence[str] = 1,
        minimize: Minimize = False,
        front_size: int = FRONT_SIZE,
        noisy: bool = False,
        qd_score_offset: Offset = None,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
    ) -> None:
        if isinstance(dims, Mapping):
            ranges = dict.fromkeys(dims) if ranges is None else ranges
            if not isinstance(ranges, Mapping):
                raise TypeError("dims has names, so ranges must have them too")
            refuse_other_names("dims", dims, list(ranges))
            dims = [dims[name] for name in ranges]
        counts = checks.counts("dims", dims)
        forms = Objectives(objectives, minimize), Measures(ranges, len(counts))
        self._dims = [forms[1].fit_cells(axis, count) for axis, count in enumerate(counts)]
        super().__init__(
            solution_dim,
            forms,
            qd_score_offset,
            extra_fields,
            seed,
            (learning_rate, threshold_min),
            front_size,
            noisy,
        )
        self.store = _core.Archive.grid(self.sizes, self._dims, self.measure_form.scale, self._rule)
        self.share_reference()

    @property
    def cells(self) -> int:
        return math.prod(self._present_dims)

    @property
    def dims(self) -> NDArray[np.int64]:
        return np.array(self._present_dims, np.int64)

    @property
    def boundaries(self) -> list[Floats]:
        """The cell edges along each measure, both ends included."""
        checks.fits_memory("the boundaries", 8 * sum(self._dims))
        return self.store.edges()

    def int_to_grid_index(self, int_indices: ArrayLike) -> NDArray[np.intp]:
        """Turn row-major cell numbers into one coordinate a measure."""
        indices = checks.shaped("int_indices", checks.numeric("int_indices", int_indices), (None,))
        return np.stack(np.unravel_index(indices, self._present_dims), axis=1)

    def grid_to_int_index(self, grid_indices: ArrayLike) -> NDArray[np.intp]:
        """The inverse of `int_to_grid_index`."""
        indices = checks.numeric("grid_indices", grid_indices)
        columns = checks.shaped("grid_indices", indices, (None, self.measure_dim)).T
        return np.asarray(np.ravel_multi_index(tuple(columns), self._present_dims))

    @property
    def settings(self) -> State:
        return super().settings | {"dims": self._dims}

    @property
    def _present_dims(self) -> list[int]:
        return list(self.store.past()["learned_dims"]) if any(self.measure_form.learned) else self._dims


class CVTArchive(CellArchive):
    """One cell around each centroid, for more measures than a grid can cover.

    Distances are taken after each axis is scaled by its range.

    Args:
        centroids: How many to spread evenly (at most a million), or an array of them.
        follow: Move the empty cells to where the solutions lie, at a pace that fills all of them by this
            many evaluations. No elite is lost. It suits measures that fill little of their box, as
            embeddings do. With up to ten measures, the cells stay if a tenth of them are filled by half-way.
        measure_dim: The number of measures, if neither `ranges` nor an array of `centroids` tells it.
        metric: "cosine" compares only the directions of the measures, as suits embeddings. It takes no
            `ranges`.
    """

    kind = "cvt archive"
    fixed = (*CellArchive.fixed, "follow")

    def __init__(
        self,
        *,
        solution_dim: int,
        centroids: int | ArrayLike,
        ranges: Limits | None = None,
        measure_dim: int | None = None,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        follow: int | None = None,
        learning_rate: float | None = None,
        threshold_min: ThresholdMin = None,
        objectives: int | Sequence[str] = 1,
        minimize: Minimize = False,
        front_size: int = FRONT_SIZE,
        noisy: bool = False,
        qd_score_offset: Offset = None,
        extra_fields: FieldSpecs | None = None,
        seed: int | None = 0,
    ) -> None:
        self.metric = checks.choice("metric", metric, ("euclidean", "cosine"))
        if ranges is None and measure_dim is None:
            if np.isscalar(centroids):
                raise TypeError("a CVT archive needs ranges= or measure_dim= to know the number of measures")
            measure_dim = checks.floats("centroids", centroids, (None, None)).shape[1]
        forms = Objectives(objectives, minimize), Measures(ranges, measure_dim, is_cosine=metric == "cosine")
        forms[1].refuse_choices("a CVT archive")
        if any(forms[1].learned) and not np.isscalar(centroids):
            raise TypeError("an array of centroids needs all the ranges, since learned ones would move it")
        super().__init__(
            solution_dim,
            forms,
            qd_score_offset,
            extra_fields,
            seed,
            (learning_rate, threshold_min),
            front_size,
            noisy,
        )
        self.follow = None if follow is None else checks.integer("follow", follow)
        if np.isscalar(centroids):
            most = min(MAX_CENTROIDS, _MAX_CENTROID_VALUES // self.measure_dim)
            centroids = self._spread(checks.integer("centroids", centroids, 1, most))
        points = checks.finite("centroids", centroids, (None, self.measure_dim))
        self._count = len(points)
        self.store = _core.Archive.cvt(self.sizes, points, self.measure_form.scale, self._rule, self.follow)
        self.share_reference()

    @property
    def cells(self) -> int:
        return self._count

    @property
    def centroids(self) -> Floats:
        return self.store.centroids()

    @property
    def settings(self) -> State:
        centroids = self._count if self._can_move else self.centroids
        own = {
            "centroids": centroids,
            "measure_dim": self.measure_dim,
            "metric": self.metric,
            "follow": self.follow,
        }
        return super().settings | own

    def get_state(self) -> State:
        return super().get_state() | {"present_centroids": self.centroids if self._can_move else None}

    @classmethod
    def from_state(cls, state: State) -> Self:
        saved = saved_centroids(state)
        settings = state["settings"] | ({} if saved is None else {"centroids": saved})
        return super().from_state(state | {"settings": settings})

    @property
    def _can_move(self) -> bool:
        return bool(self.follow) or any(self.measure_form.learned)

    def _spread(self, count: int) -> Floats:
        form = self.measure_form
        if self.follow and form.dim > _core.MOST_EVEN_MEASURES:  # nearly all will move anyway
            shares = np.random.default_rng(self.seed).random((count, form.dim))
        else:
            shares = _core.spread_centroids(count, form.dim, self.seed)
        shares, (low, high), logs = shares[:, form.order], form.box.T, form.logs
        points = low + shares * (high - low)
        points[:, logs] = low[logs] * (high[logs] / low[logs]) ** shares[:, logs]
        return np.asarray(points)


def saved_centroids(state: State) -> Floats | None:
    """Those of a CVT archive's state, to save spreading them again. None if its ranges are learned."""
    if state["learned_ranges"]:
        return None
    return np.asarray(
        state["present_centroids"] if state["settings"]["follow"] else state["settings"]["centroids"]
    )
