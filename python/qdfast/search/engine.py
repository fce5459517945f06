"""The state of a search, and the two steps that change it: opening a batch and closing it."""

from collections.abc import Mapping
from contextlib import nullcontext

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks, signals, users_code
from qdfast._base.checks import Array
from qdfast.archives import Archive
from qdfast.archives.store import Rows, failed_rows
from qdfast.emitters import Results
from qdfast.search.emitter_group import EmitterGroup
from qdfast.search.evaluation.jobs import Job
from qdfast.search.ledger import Ledger
from qdfast.search.start import Start
from qdfast.search.streams import SEEDS_STREAM, START_STREAM
from qdfast.space import Space
from qdfast.storage import State

RECORD_SIZE = 5
"""After a generation: evaluations and failures so far, elites, and their summed and best objective."""
_PLAIN_ADD = Archive.add


class Engine:
    def __init__(
        self, archive: Archive, space: Space, emitters: EmitterGroup, start: Start, seed: int
    ) -> None:
        self.archive, self.space, self.emitters, self.start, self.seed = archive, space, emitters, start, seed
        self.ledger = Ledger()
        self.lacking: str | None = None
        """Says which of the user's own parts were not handed back to `load`."""
        self._store = archive.store if isinstance(archive.store, _core.Archive) else None
        self.core = _core.Search(seed, emitters.operators, space.x0, np.empty((0, RECORD_SIZE)))
        self.origin = [0, 0.0]
        """The number and the summed objective of the elites that the user added beforehand."""

    def note_origin(self) -> None:
        if not self.core.generation():
            totals = self.archive.totals
            self.origin = [totals.elites, totals.objective_sum]

    @property
    def evaluations(self) -> int:
        return int(self.core.history(max(self.core.generation() - 1, 0))[:, 0].sum())

    def open_batch(self, most_rows: int | None = None) -> Job:
        if self.lacking:
            raise ValueError(self.lacking)
        ledger, emitters, store = self.ledger, self.emitters, self._store
        number = self._next_number() if ledger.jobs else self.core.generation()
        if number and emitters.is_in_core and store and not ledger.remembered:  # the usual case, kept short
            job = ledger.jobs[number] = Job(number, self.core.ask(store, number)[:most_rows])
            return job
        # Asking may change a user's emitter, so it must not be done twice.
        with signals.uninterrupted() if emitters.has_users_code else nullcontext():
            job = self._propose(number)
            if most_rows:
                job.cut(most_rows)
            return ledger.open(job)

    def close_batch(
        self, job: Job, objective: ArrayLike, measures: ArrayLike, fields: Mapping[str, ArrayLike]
    ) -> dict[str, Array]:
        """Give an open batch to the archive and the emitters, which ends a generation."""
        if self.lacking:
            raise ValueError(self.lacking)
        rows = self.archive.checked_rows(job.solutions, objective, measures, fields)
        store = self._store_for_adding()
        if self.emitters.is_in_core and not job.replaces_elites and store is not None:
            return self._add(job, rows, fields, store)
        with signals.uninterrupted():
            if job.replaces_elites:
                refuse_total_failure(job, failed_rows(*rows[:3]))
                self.archive.clear()
            added = self._add(job, rows, fields, store)
            named = {name: checks.numeric(name, column) for name, column in fields.items()} if fields else {}
            self.emitters.tell(job.shares, Results(job.id, *rows[:3], named, added["status"], added["value"]))
        return added

    def next_job(
        self, active: Mapping[int, Job], last_generation: float, rows_left: int | None = None
    ) -> Job | None:
        """An open batch that is not being worked on, or else a new one if that is useful now.

        `rows_left` is what the budget has left once the `active` jobs are told.
        """
        jobs = self.ledger.jobs
        if jobs and (replacement := self.ledger.replacement):
            return None if replacement.id in active else replacement
        if self.core.generation() + len(active) >= last_generation or rows_left == 0:
            return None
        if not jobs:
            return self.open_batch(rows_left)
        if waiting := jobs.keys() - active.keys():
            job = jobs[min(waiting)]
            if rows_left and job.finished is None:
                job.cut(rows_left)
            return job
        # Given solutions are worth waiting for: random ones in the meantime would be wasted.
        if (self.start.is_given and self.archive.empty) or not self.emitters.ready(jobs.values()):
            return None
        return self.open_batch(rows_left)

    def core_store(self) -> _core.Archive | None:
        """The archive's store, if the core can now ask for the next batch and add it without Python."""
        is_free = not (self.ledger.jobs or self.ledger.remembered or self.lacking)
        is_under_way = self._store and self.core.generation()
        return self._store_for_adding() if self.emitters.is_in_core and is_free and is_under_way else None

    def reevaluate_elites(self) -> None:
        """Open a batch of the elites, whose results will take the archive's place."""
        if not (self.archive.empty or self.ledger.replacement):
            job = Job(self._next_number(), self.archive.data("solution"))
            job.replaces_elites = True
            self.ledger.open(job)

    def seeds_key(self, job: Job) -> int:
        """Names the stream of the batch's seeds, for a function that draws random numbers."""
        return self.core.key(job.id, SEEDS_STREAM)

    def get_state(self) -> State:
        archive = {name: part for name, part in self.archive.get_state().items() if name != "settings"}
        return {"archive": archive, **self.emitters.get_state(), "ledger": self.ledger.get_state()}

    def set_state(self, state: State) -> None:
        saved = state["archive"] | {"settings": state["settings"]["archive"]}
        if self.archive.own_class:
            users_code.call(self.archive.set_state, saved)
        else:
            self.archive.set_state(saved)
        self.ledger.set_state(state["ledger"])
        self.emitters.set_state(state, self.ledger.jobs.values())
        history = checks.floats("history", state["history"], (None, RECORD_SIZE))
        self.seed = checks.seed(state["key"])
        self.core = _core.Search(self.seed, self.emitters.operators, self.space.x0, history)

    def _propose(self, number: int) -> Job:
        jobs = self.ledger.jobs
        if not number:
            self.note_origin()
        if self.start.is_due(number, self.core.generation(), self.archive):
            return Job(
                number, self.start.solutions(number, self.core.key(number, START_STREAM), is_extra=bool(jobs))
            )
        if not (ready := self.emitters.ready(jobs.values())):
            raise RuntimeError(
                "every emitter waits for the results of its last batch; tell that one first, or give the "
                "emitters a `spare` method"
            )
        job = self.emitters.ask(self.core, number, ready)
        return job if number else self.start.lead_with_x0(job)

    def _next_number(self) -> int:
        jobs = self.ledger.jobs
        return max(self.core.generation() + len(jobs), max(jobs) + 1) if jobs else self.core.generation()

    def _store_for_adding(self) -> _core.Archive | None:
        """None if the user has put an `add` of their own in its way."""
        return self._store if getattr(self.archive.add, "__func__", None) is _PLAIN_ADD else None

    def _add(
        self, job: Job, rows: Rows, fields: Mapping[str, ArrayLike], store: _core.Archive | None
    ) -> dict[str, Array]:
        """Straight to the `store` if there is one, and else through the archive's `add`."""
        jobs, before = self.ledger.jobs, self.core.generation()
        try:
            # Closed first, so that no signal can find a batch that is both told and open.
            del jobs[job.id]
            if store is not None:
                status, value = self.core.tell(store, rows)
                return {"status": status, "value": value}
            return self._add_in_python(rows, fields)
        except BaseException:
            if self.core.generation() == before:
                jobs[job.id] = job
            raise

    def _add_in_python(self, rows: Rows, fields: Mapping[str, ArrayLike]) -> dict[str, Array]:
        solution, objective, measures, _ = rows
        added = self.archive.add(solution.copy(), objective, measures, **fields)
        if not (isinstance(added, Mapping) and {"status", "value"} <= added.keys()):
            raise TypeError(f'{type(self.archive).__name__}.add must return a dict with "status" and "value"')
        columns = {name: checks.numeric(name, added[name]) for name in ("status", "value")}
        for name, column in columns.items():
            checks.shaped(f"the {name} from add", column, objective.shape)
        totals, failures = self.archive.totals, int(failed_rows(solution, objective, measures).sum())
        self.core.record(
            len(objective), failures, (totals.elites, totals.objective_sum, totals.objective_max)
        )
        return {**added, **columns}


def refuse_total_failure(job: Job, failed: Array) -> None:
    """A broken edit must not cost the elites that were to be scored again."""
    if failed.all():
        job.forget_results()
        raise RuntimeError(
            f"all {len(failed):,} elites failed when they were evaluated again, so none was replaced"
        )
