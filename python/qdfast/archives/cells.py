"""What grid and CVT archives share."""

import math
from abc import abstractmethod
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives.base import Archive, Offset
from qdfast.archives.extents import Extents, from_table
from qdfast.archives.extras import FieldSpecs
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Objectives
from qdfast.archives.precision import Precision
from qdfast.archives.translator import Evaluated
from qdfast.storage import State

FRONT_SIZE = 32

ThresholdMin = float | Literal["auto"] | None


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
        dtype: "float32" or "float16" rounds solutions, objectives and measures to that type, and gives them
            back in it. `solution_dtype`, `objective_dtype` and `measures_dtype` do so for one of them. A
            search's function gets its solutions in that type too. It saves no memory.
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
        precision: Precision,
    ) -> None:
        (learning_rate, threshold_min), objectives = thresholds, forms[0]
        has_none = threshold_min is None or (isinstance(threshold_min, float) and threshold_min == -math.inf)
        self._given_min = None if has_none else checks.number_or_auto("threshold_min", threshold_min)
        rate = None if learning_rate is None else checks.number("learning_rate", learning_rate, 0, 1)
        if self._given_min is None and rate not in (None, 1):
            raise ValueError('a learning_rate needs a threshold_min: the lowest useful objective, or "auto"')
        rate = None if self._given_min is None else rate
        super().__init__(solution_dim, *forms, qd_score_offset, extra_fields, seed, rate)
        self.precision, self.solution_form.narrow_type = precision, precision.narrow.get("solution")
        self.front_size = checks.integer("front_size", front_size, 1, _core.MAX_FRONT_SIZE)
        self.weighs_parents = objectives.count > 1 or any(forms[1].learned)
        self.noisy = checks.instance("noisy", noisy, bool)
        self.core_rule: tuple[float | None, float | None] | tuple[int, int, bool, list[int]] = rate, -math.inf
        if noisy or objectives.count > 1:
            if self._given_min is not None:
                option = "noisy=True" if noisy else f"objectives={objectives.count}"
                raise TypeError(
                    f"{option} does not work with the thresholds of CMA-MAE (learning_rate and "
                    "threshold_min); use map_elites or cma_me"
                )
            self.core_rule = objectives.count, self.front_size, noisy, forms[1].choices
        elif isinstance(self._given_min, float):
            self.core_rule = rate, float(objectives.signs[0]) * self._given_min
        elif rate is not None:  # without one, a guessed minimum could only turn solutions away
            self.core_rule = rate, None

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

    @abstractmethod
    def centres(self, cells: NDArray[np.int64]) -> Floats:
        """The measures in the middle of each of these cells."""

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
        ranges = {"ranges": self.measure_form.settings}
        return super().settings | ranges | thresholds | keeping | self.precision.settings
