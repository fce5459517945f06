"""What holds an archive's elites: the Rust core, or a table in Python."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.storage import State

Rows = tuple[Floats, Floats, Floats, NDArray[np.uint8] | None]
"""The solutions, objectives, measures and packed extra fields of a batch."""
Rule = Callable[[dict[str, Array], slice], tuple[Array, NDArray[np.int32], Floats]]
"""Takes the elites followed by newcomers. Gives the rows to keep, and each newcomer's status and value."""

_SAVED_FIELDS = (
    "solution",
    "objective",
    "measures",
    "extra",
    "index",
    "threshold",
    "beaten",
    "share_of_minimum",
    "details",
)
_FILLERS = {"index": -1, "extra": 0, "beaten": False}


class Totals(NamedTuple):
    elites: int
    objective_sum: float
    objective_max: float
    """These two are of a single objective, as maximised."""
    filled: int
    """The cells with one or more elites."""
    score: float
    offset_weight: float
    """The QD score is `score` less this many times the offset."""
    failures: int
    infeasible: int


def failed_rows(
    solution: Floats, objective: Floats, measures: Floats, violation: Floats | None = None
) -> NDArray[np.bool_]:
    """An infeasible row has not failed, whatever else it holds."""
    scores = np.isfinite(objective) if objective.ndim == 1 else np.isfinite(objective).all(axis=1)
    failed = ~(scores & np.isfinite(solution).all(axis=1) & np.isfinite(measures).all(axis=1))
    if violation is None:
        return np.asarray(failed)
    return np.asarray(np.isnan(violation).any(axis=1) | (failed & ~infeasible_rows(violation)))


def infeasible_rows(violation: Floats) -> NDArray[np.bool_]:
    return np.asarray(violation.max(axis=1) > 0)


def best_of_each(groups: Array, merits: Floats) -> Array:
    """The row with the highest merit in each group, or the first of equals. They keep their order."""
    order = np.lexsort((-merits, groups))
    return np.sort(order[np.unique(groups[order], return_index=True)[1]])


class Table:
    """Has the methods of `_core.Archive`, and leaves it to a rule in Python who stays."""

    columns: dict[str, Array]
    """The elites, followed by any rows in reserve."""
    size: int
    _failures: int
    _infeasible: int
    _min_ever: float

    def __init__(self, rule: Rule, solution_dim: int, measure_dim: int, extra_bytes: int) -> None:
        self._rule, self._widths = rule, (solution_dim, measure_dim, extra_bytes)
        self._adding = threading.RLock()
        self.clear()

    def __getstate__(self) -> State:
        return {name: value for name, value in vars(self).items() if name != "_adding"}

    def __setstate__(self, state: State) -> None:
        vars(self).update(state, _adding=threading.RLock())

    def __len__(self) -> int:
        return self.size

    def totals(self) -> Totals:
        objective = self.columns["objective"][: self.size]
        count, total, best = len(objective), math.fsum(objective), float(objective.max(initial=-np.inf))
        return Totals(count, total, best, count, total, count, self._failures, self._infeasible)

    def kept(self) -> int:
        return len(self.columns["objective"])

    def lowest_ever(self) -> list[float]:
        return [self._min_ever]

    def best(self) -> int | None:
        return int(self.columns["objective"][: self.size].argmax()) if len(self) else None

    def past(self) -> State:
        return {
            "failures": self._failures,
            "infeasible": self._infeasible,
            "objective_min_ever": self._min_ever,
        }

    def add(self, batch: Rows, violation: Floats | None) -> dict[str, Array]:
        offered, failed = self._as_columns(batch), failed_rows(*batch[:3], violation)
        valid = ~failed if violation is None else ~(failed | infeasible_rows(violation))
        status, value = np.zeros(len(valid), np.int32), np.full(len(valid), -np.inf)
        with self._adding:
            if valid.any():
                pool = {
                    name: np.concatenate([kept, offered[name][valid]]) for name, kept in self.columns.items()
                }
                survivors, status[valid], value[valid] = self._rule(pool, slice(self.kept(), None))
                self.keep(pool, survivors)
                self._min_ever = float(self.columns["objective"][: self.size].min(initial=self._min_ever))
            self._failures += int(failed.sum())
            self._infeasible += int((~valid).sum() - failed.sum())
        return {"status": status, "value": value}

    def remap(self, measures: Floats) -> None:
        pool = {name: column[: self.size] for name, column in self.columns.items()} | {"measures": measures}
        self.keep(pool, self._rule(pool, slice(0, None))[0] if len(self) else np.zeros(0, int))

    def keep(self, pool: dict[str, Array], rows: Array) -> None:
        """Hold the rows of the pool that the rule has chosen."""
        self.columns = {name: column[rows] for name, column in pool.items()}
        self.size = self.kept() - self.in_reserve()

    def in_reserve(self) -> int:
        """How many of the last of those rows are no elites."""
        return 0

    def cells_of(self, ranks: NDArray[np.int64]) -> NDArray[np.int64]:
        return ranks

    def set_extras(self, extras: NDArray[np.uint8], row_bytes: int) -> None:
        self._widths = *self._widths[:2], row_bytes
        self.columns = self.columns | {"extra": extras}

    def clear(self) -> None:
        genes, measures, _ = self._widths
        self.columns = self._as_columns((np.empty((0, genes)), np.empty(0), np.empty((0, measures)), None))
        self.size, self._failures, self._infeasible, self._min_ever = 0, 0, 0, math.inf

    def restore(self, batch: Rows, elites: int, niches: object, past: State, centroids: object) -> None:
        self.columns = {name: column.copy() for name, column in self._as_columns(batch).items()}
        self.size = checks.integer("the number of elites", elites, 0, self.kept())
        self._failures = checks.integer("failures", past["failures"], 0)
        self._infeasible = checks.integer("infeasible", past["infeasible"], 0)
        self._min_ever = float(past["objective_min_ever"])

    def fields(self, names: Sequence[str], ranks: NDArray[np.int64] | None) -> dict[str, Array]:
        with self._adding:
            ranks, count = np.arange(len(self)) if ranks is None else ranks, self.kept()
            derived: dict[str, Array] = {"beaten": np.ones(count, bool), "details": np.empty((count, 0))}
            derived |= {"threshold": self.columns["objective"], "share_of_minimum": np.zeros(count)}
            columns, present, found = self.columns | derived, ranks[ranks >= 0], {}
            for name in names:
                rows = self.cells_of(present) if name == "index" else columns[name][present]
                found[name] = np.full((len(ranks), *rows.shape[1:]), _FILLERS.get(name, np.nan), rows.dtype)
                found[name][ranks >= 0] = rows
        return found

    def to_unit(self, measures: Floats) -> None:
        """A table has no scale."""

    def locate(self, measures: Floats) -> NDArray[np.int64]:
        from scipy.spatial import KDTree

        if not len(self):
            return np.full(len(measures), -1, np.int64)
        return np.asarray(KDTree(self.columns["measures"]).query(measures)[1], np.int64)

    def _as_columns(self, batch: Rows) -> dict[str, Array]:
        (solution, objective, measures, extra), (genes, measure_dim, extra_bytes) = batch, self._widths
        count = len(objective)
        return {
            "solution": checks.floats("solution", solution, (count, genes)),
            "objective": checks.floats("objective", objective, (count,)),
            "measures": checks.floats("measures", measures, (count, measure_dim)),
            "extra": (np.empty(0, np.uint8) if extra is None else extra).reshape(count, extra_bytes),
        }


Store = _core.Archive | Table


def saved_rows(store: Store) -> State:
    """The elites, and the "reserve" of rows that it keeps besides."""
    others = np.arange(len(store), store.kept())
    return {
        "elites": store.fields(_SAVED_FIELDS, None),
        "reserve": store.fields(_SAVED_FIELDS, others) if len(others) else None,
    }


def restore_rows(store: Store, state: State) -> None:
    elites, reserve = state["elites"], state["reserve"]
    rows = {name: np.concatenate([elites[name], reserve[name]]) for name in elites} if reserve else elites
    store.restore(
        (rows["solution"], rows["objective"], rows["measures"], rows["extra"]),
        len(elites["objective"]),
        rows | {"beaten": rows["beaten"].view(np.uint8)},
        state,
        state.get("present_centroids"),
    )
