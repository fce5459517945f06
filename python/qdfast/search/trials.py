"""The log of every evaluation. The core holds its rows, so that a cheap search pays little for them."""

import numpy as np

from qdfast import _core
from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.archives.columns import Column
from qdfast.archives.store import failed_rows, infeasible_rows
from qdfast.storage import State

CHEAP_BYTES, COSTLY_BYTES = 16 << 20, 256 << 20
"""The default limits: for a batch function of plain vectors in this process, and for any other."""
_UNLIMITED = 1 << 62


class Trials:
    """It holds the first evaluations, up to its limit."""

    def __init__(self, keep: bool | None) -> None:
        self.keep = None if keep is None else checks.instance("keep_trials", keep, bool)
        self.is_costly = False
        self.outdated_rows = 0
        """So many of the first came from a function that has been changed since."""
        self._violations: list[tuple[int, Floats]] = []
        """Of some batches, each with its first row."""
        self._violation_bytes = 0

    def apply_limit(self, core: _core.Search, other_bytes: int = 0) -> None:
        default = COSTLY_BYTES if self.is_costly else CHEAP_BYTES
        limit = default if self.keep is None else _UNLIMITED * self.keep
        core.limit_trials(max(0, limit - other_bytes - self._violation_bytes))

    def give_up_if_hopeless(self, core: _core.Search, evaluations: int) -> None:
        """A cheap search of this many would not even have half of them logged, so it does not pay for any."""
        rows, sizes = core.trial_sizes()
        if (
            self.keep is None
            and not self.is_costly
            and rows
            and evaluations * sum(sizes) / rows > 2 * CHEAP_BYTES
        ):
            core.limit_trials(0)

    def note_violation(self, core: _core.Search, first_row: int, violation: Floats) -> None:
        """Of the batch that the core has just been told."""
        if core.trial_sizes()[0] > first_row:
            self._violations.append((first_row, violation.copy()))
            self._violation_bytes += violation.nbytes

    def stored(self, core: _core.Search, archive: Archive) -> dict[str, Array]:
        """As a store holds them, with a "violation" that has no columns if there are no constraints."""
        rows, _ = core.trial_sizes()
        count = archive.objective_form.count
        stored: dict[str, Array] = {
            "solution": np.empty((rows, archive.solution_dim)),
            "objective": np.empty((rows, count) if count > 1 else rows),
            "measures": np.empty((rows, archive.measure_dim)),
            "extra": np.empty((rows, archive.extras.row_bytes), np.uint8),
        }
        for place, column in enumerate(stored.values()):
            core.read_trials(place, column.reshape(-1).view(np.uint8))
        violation = np.zeros((rows, max((block.shape[1] for _, block in self._violations), default=0)))
        for first, block in self._violations:
            violation[first : first + len(block), : block.shape[1]] = block
        return stored | {"violation": violation}

    def restore(self, core: _core.Search, archive: Archive, stored: dict[str, Array]) -> None:
        """Rows from before the archive knew its measures get NaN for them."""
        rows, count = len(stored["solution"]), archive.objective_form.count
        measures, shape = stored["measures"], (rows, archive.measure_dim)
        batch = (
            checks.floats("solution", stored["solution"], (rows, archive.solution_dim)),
            checks.floats("objective", stored["objective"], (rows, count) if count > 1 else (rows,)),
            checks.floats("measures", measures, shape) if measures.shape == shape else np.full(shape, np.nan),
            stored["extra"].reshape(rows, archive.extras.row_bytes),
        )
        core.set_trials(batch, rows)
        violation = checks.floats("violation", stored["violation"], (rows, None))
        self._violations, self._violation_bytes = [(0, violation)] if violation.size else [], violation.nbytes

    def table(self, core: _core.Search, archive: Archive, *, quietly: bool = False) -> dict[str, Array]:
        stored, spent = self.stored(core, archive), core.history(0)[:, 0]
        rows, total = len(stored["solution"]), int(spent[-1]) if len(spent) else 0
        if rows < total and not quietly:
            message = (
                f"this search has kept {f'only the first {rows:,}' if rows else 'none'} of its {total:,} "
                "evaluations; keep_trials=True keeps them all"
            )
            if not rows:
                raise ValueError(message)
            users_code.warn(message)
        violation = stored["violation"] if stored["violation"].size else None
        stored["generation"] = spent.searchsorted(np.arange(rows), side="right") + 1
        stored["failed"] = failed_rows(stored["solution"], stored["objective"], stored["measures"], violation)
        own = {name: Column(name) for name in ("generation", "failed")}
        if violation is not None:
            stored["feasible"] = ~(stored["failed"] | infeasible_rows(violation))
            stored["violation"] = violation[:, 0] if violation.shape[1] == 1 else violation
            own |= {name: Column(name) for name in ("feasible", "violation")}
        columns = archive.columns_with(own).items()
        return {
            name: column.convert(stored[column.source]) for name, column in columns if not column.is_redundant
        }

    def get_state(self, core: _core.Search, archive: Archive) -> State:
        return {
            "keep": self.keep,
            "is_costly": self.is_costly,
            "outdated_rows": self.outdated_rows,
            "rows": self.stored(core, archive),
        }

    def set_state(self, state: State, core: _core.Search, archive: Archive) -> None:
        self.is_costly |= bool(state["is_costly"])
        self.outdated_rows = checks.integer("outdated_rows", state["outdated_rows"], 0)
        self.restore(core, archive, state["rows"])
