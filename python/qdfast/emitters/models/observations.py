"""The results that a model learns from."""

from collections.abc import Mapping

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.emitters.models.base import Layout, are_new
from qdfast.emitters.models.outlook import Outlook, are_penalties

_COLUMNS = ("solution", "objective", "measures", "violation")
_KEPT = -np.inf
"""Stands for a constraint that a result has kept, by an unknown margin."""


class Observations:
    """Up to `capacity` results in their order. A quarter are the very first, which lie farthest apart."""

    def __init__(self, genes: int, capacity: int) -> None:
        self.capacity, self.seen = capacity, 0
        self._columns = dict.fromkeys(_COLUMNS, np.empty((0, 0))) | {"solution": np.empty((0, genes))}

    def __len__(self) -> int:
        return len(self.solutions)

    @property
    def solutions(self) -> Floats:
        return self._columns["solution"]

    @property
    def measures(self) -> Floats:
        return self._columns["measures"]

    def add(self, solution: Floats, objective: Floats, measures: Floats, violation: Floats | None) -> None:
        """The objectives are as maximised, and the violation has a column for each constraint."""
        violation = np.empty((len(solution), 0)) if violation is None else violation
        usable = np.isfinite(solution).all(axis=1)
        for name, rows in zip(_COLUMNS, (solution, objective, measures, violation), strict=True):
            old, new = self._columns[name], (rows[:, None] if rows.ndim == 1 else rows)[usable]
            # The numbers of measures and of constraints may show only after some failures.
            width, blank = max(old.shape[1], new.shape[1]), _KEPT if name == "violation" else np.nan
            rows = np.vstack([_widened(part, width, blank) for part in (old, new)])
            earliest, surplus = self.capacity // 4, max(len(rows) - self.capacity, 0)
            rows[surplus : surplus + earliest] = rows[:earliest]
            self._columns[name] = rows[surplus:]
        self.seen += len(solution)

    def add_unseen(self, columns: Mapping[str, Floats]) -> None:
        """Those rows of a store, of the trials or of another's state whose solutions it lacks."""
        rows = are_new(columns["solution"], self.solutions) if len(self) else slice(None)
        violation = columns["violation"][rows] if "violation" in columns else None
        self.add(columns["solution"][rows], columns["objective"][rows], columns["measures"][rows], violation)

    def outputs(self, outlook: Outlook) -> tuple[Floats, Layout]:
        """What a model should give for each solution, with NaN where that is unknown."""
        objective, violation = self._columns["objective"], self._columns["violation"]
        measures = _widened(self.measures, outlook.measure_dim, np.nan)
        is_whole = np.isfinite(objective).all(axis=1) & np.isfinite(measures).all(axis=1)
        is_whole &= ~are_penalties(objective)
        is_infeasible = (violation > 0).any(axis=1)
        has_failed = np.isnan(violation).any(axis=1) | ~(is_whole | is_infeasible)
        limits = [_as_limit(column) for column in violation.T if (column > 0).any()]
        limits += [np.where(has_failed, 1.0, -1.0)] * bool(has_failed.any())
        results = np.hstack([outlook.tamed(objective), outlook.places(measures)])
        results[~is_whole] = np.nan
        first, second = objective.shape[1], results.shape[1]
        layout = Layout(slice(0, first), slice(first, second), slice(second, second + len(limits)))
        return np.column_stack([results, *limits]), layout

    def most_telling(self, count: int, elites: Floats, rng: np.random.Generator) -> Array:
        """So many of its rows: the latest, some of the `elites`, and a sample of the rest."""
        if len(self) <= count:
            return np.arange(len(self))
        ranks = rng.random(len(self))
        ranks[np.flatnonzero(~are_new(self.solutions, elites))[-count // 2 :]] -= 1
        ranks[-count // 5 :] -= 2
        return np.sort(ranks.argsort()[:count])

    def get_state(self) -> dict[str, Array]:
        return self._columns | {"seen": np.array(self.seen)}

    def set_state(self, state: dict[str, Array]) -> None:
        solutions = checks.finite("solution", state["solution"], (None, self.solutions.shape[1]))
        self._columns = {name: checks.floats(name, state[name], (len(solutions), None)) for name in _COLUMNS}
        self.seen = checks.integer("seen", state["seen"].item(), len(solutions))


def _widened(rows: Floats, width: int, blank: float) -> Floats:
    missing = width - rows.shape[1]
    return np.pad(rows, ((0, 0), (0, missing)), constant_values=blank) if missing else rows


def _as_limit(violation: Floats) -> Floats:
    """On a scale that ignores units and tames huge values."""
    sizes = np.abs(violation[np.isfinite(violation) & (violation != 0)])
    unit, largest = (np.median(sizes), sizes.max()) if len(sizes) else (1.0, 1.0)
    scaled = np.arcsinh(violation.clip(-largest, largest) / unit / 3) * 3
    if ((violation < 0) & (violation != _KEPT)).any():
        return np.where(violation == _KEPT, np.nan, scaled)
    # If all that is feasible has a violation of 0, it would seem to lie on the brink.
    return np.where(violation <= 0, -0.5, scaled)
