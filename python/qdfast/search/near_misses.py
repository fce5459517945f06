"""Infeasible solutions that guide a search. None of them is ever an elite.

Until a solution is feasible, every batch closes in on the least violation. After that, some parents are
infeasible solutions from parts of the map that have no elite yet.
"""

import numpy as np

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives import Archive, CellArchive, VoronoiArchive
from qdfast.archives.store import Rows
from qdfast.space import Space
from qdfast.storage import State

_GUIDES = 64
_PATIENCE_PER_GENE, _PROGRESS = 200, 0.99
"""After this many evaluations for each gene without the violation falling to this share, it starts afresh."""


class NearMisses:
    def __init__(self, dim: int) -> None:
        self._dim, self._most_closest = dim, min(12 + dim, 100)
        self.reset()

    def reset(self) -> None:
        self.units = np.empty(0)
        """Of each constraint's violation. It is empty until a result has one."""
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.closest, self._totals = np.empty((0, self._dim)), np.empty(0)
        """While there is no elite, the solutions with the least violation, the least first."""
        self._record, self._since_record = np.inf, 0
        self.guides: VoronoiArchive | None = None

    @property
    def has_lead(self) -> bool:
        """Whether the violations so far tell a better from a worse."""
        return len(self._totals) > 1 and bool(self._totals[0] < self._totals[-1])

    @property
    def has_given_up(self) -> bool:
        return bool(len(self.units)) and not len(self.closest)

    def take(self, rows: Rows, violation: Floats, archive: Archive) -> Floats:
        """Learn from a batch that the archive has been offered. Returns how far each row is from feasible."""
        if len(self.units) != violation.shape[1]:  # the first constraints, or other ones
            self.reset()
            self.units = np.zeros(violation.shape[1])
        totals = _core.total_violation(violation, self.units)
        missed = (totals > 0) & np.isfinite(totals) & np.isfinite(rows[0]).all(axis=1)
        if archive.empty:
            self._keep_closest(rows[0][missed], totals[missed])
        else:
            self.closest, self._totals = self.closest[:0], self._totals[:0]
            missed &= np.isfinite(rows[2]).all(axis=1)
            if missed.any():
                self._keep_guides(rows[0][missed], totals[missed], rows[2][missed], archive)
        return totals

    def approach(self, space: Space, count: int, rng: np.random.Generator) -> Floats:
        """Samples around the very closest, spread as all the closest are, and ahead where they improve."""
        closest, size, shape = self.closest, len(self.closest), (count, self._dim)
        weights = np.log(size + 0.5) - np.log(np.arange(1, size + 1))
        centre = np.average(closest, axis=0, weights=weights)
        bases = closest[np.minimum(rng.geometric(0.7, count), size) - 1]
        ahead = rng.uniform(0, 1.5, (count, 1)) * (centre - closest.mean(axis=0))
        deviations = (closest - centre) / np.sqrt(size)
        steps = rng.standard_normal((count, size)) @ deviations
        # This lets samples leave the plane that the closest span.
        steps += 0.3 * np.linalg.norm(deviations, axis=0) * rng.standard_normal(shape)
        steps *= rng.lognormal(0, 0.5, (count, 1))
        # And a rare jump lets them leave a bound, or an integer, that all of those share.
        widths = np.nan_to_num(np.ptp(space.bounds, axis=1), posinf=0) * 10 ** rng.uniform(
            -2, -0.3, (count, 1)
        )
        jumps = (rng.random(shape) < 0.3 / self._dim) * widths * rng.standard_normal(shape)
        return space.clip(bases + ahead + steps + jumps)

    def get_state(self) -> State:
        closest = {
            "closest": self.closest,
            "totals": self._totals,
            "record": [self._record, self._since_record],
        }
        return {
            "units": self.units.copy(),
            **closest,
            "guides": None if self.guides is None else self.guides.get_state(),
        }

    def set_state(self, state: State) -> None:
        self.units = checks.finite("units", state["units"], (None,)).copy()
        self._totals = checks.finite("totals", state["totals"], (None,))
        self.closest = checks.finite("closest", state["closest"], (len(self._totals), self._dim))
        self._record, self._since_record = (
            float(state["record"][0]),
            checks.integer("a count", state["record"][1], 0),
        )
        self.guides = None if state["guides"] is None else VoronoiArchive.from_state(state["guides"])

    def _keep_closest(self, solutions: Floats, totals: Floats) -> None:
        self._since_record += len(totals)
        if (least := float(totals.min(initial=np.inf))) < _PROGRESS * self._record:
            self._record, self._since_record = least, 0
        elif self._since_record > _PATIENCE_PER_GENE * (self._dim + 4):
            self._start_afresh()
            return
        # Copies would make the closest look narrower than they are.
        solutions, totals = np.vstack([solutions, self.closest]), np.concatenate([totals, self._totals])
        firsts = np.sort(np.unique(solutions, axis=0, return_index=True)[1])
        kept = firsts[np.argsort(totals[firsts], kind="stable")[: self._most_closest]]
        self.closest, self._totals = solutions[kept], totals[kept]

    def _keep_guides(self, solutions: Floats, totals: Floats, measures: Floats, archive: Archive) -> None:
        form = archive.measure_form
        if self.guides is None:
            spread: State = {"metric": "cosine"} if form.is_cosine else {"ranges": "auto"}
            self.guides = VoronoiArchive(
                solution_dim=self._dim, measure_dim=form.dim, capacity=_GUIDES, distinct=True, **spread
            )
        if isinstance(archive, CellArchive):
            totals = np.where(archive.store.locate(measures) < 0, totals, np.nan)
            measures = measures if form.is_cosine else measures.clip(*archive.present_ranges.T)
        self.guides.add(
            solutions, -totals, np.log(measures, out=measures.copy(), where=form.logs & (measures > 0))
        )
