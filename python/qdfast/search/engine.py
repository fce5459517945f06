"""The state of a search, and the two steps that change it: opening a batch and closing it."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks, signals, users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, PendingArchive
from qdfast.archives.extras import JACOBIAN, VIOLATION, Extras, is_plain_zero, specs_of
from qdfast.archives.store import Rows, failed_rows, infeasible_rows
from qdfast.emitters import Results
from qdfast.search.evaluation.jobs import FIELD_PREFIX, MEASURE_PREFIX, Columns, Job
from qdfast.search.evaluation.results import OBJECTIVES, ResultForm, with_prefix
from qdfast.search.ledger import Ledger
from qdfast.search.proposals import Budget, Proposer
from qdfast.search.streams import SEEDS_STREAM
from qdfast.search.trials import Trials
from qdfast.space import Objects
from qdfast.storage import State

RECORD_SIZE = 8
"""After a generation: the evaluations and failures so far, and the first six of the archive's `Totals`."""
_PLAIN_ADD = Archive.add


class Engine:
    def __init__(self, archive: Archive, proposer: Proposer, trials: Trials, seed: int) -> None:
        self.given_archive, self.proposer, self.trials, self.seed = archive, proposer, trials, seed
        self.space, self.emitters, self.start = proposer.space, proposer.emitters, proposer.start
        self.ledger = Ledger()
        self.lacking: str | None = None
        """Says which of the user's own parts were not handed back to `load`."""
        self.origin = [0, 0.0]
        """The number and the summed objective of the elites that the user added beforehand."""
        self.archive = archive
        trials.is_costly |= bool(self.space.names or proposer.breeder)
        self._make_core(np.empty((0, RECORD_SIZE)))
        self._follow_archive()

    def note_origin(self) -> None:
        if not self.core.generation():
            totals = self.archive.totals
            self.origin = [totals.elites, totals.objective_sum or totals.score]

    @property
    def evaluations(self) -> int:
        return int(self.core.history(max(self.core.generation() - 1, 0))[:, 0].sum())

    def result_form(self) -> ResultForm:
        """What is known so far of the function's results."""
        archive, given = self.archive, self.given_archive
        measures = None if isinstance(archive, PendingArchive) else archive.measure_form
        declared = archive.extras if archive.are_fields_declared else Extras(None)
        form = ResultForm(
            archive.objective_form, measures, declared, by_name=not given.measure_form.are_names_given
        )
        form.expect_fields(archive.extras)
        return form

    def open_batch(self, most_rows: int | None = None, budget: Budget | None = None) -> Job:
        if self.lacking:
            raise ValueError(self.lacking)
        ledger, store = self.ledger, self._store
        number = self._next_number() if ledger.jobs else self.core.generation()
        if number and self._runs_in_core and store and not ledger.remembered:  # kept short
            job = ledger.jobs[number] = Job(number, self.core.ask(store, None, number)[:most_rows])
            return job
        # Asking may change an emitter or what the proposer has counted, so it must not be done twice.
        with (
            nullcontext()
            if self.is_plain and not self.emitters.is_changed_by_asking
            else signals.uninterrupted()
        ):
            if not number:
                self.note_origin()
            job = self.proposer.propose(self.core, self.archive, number, ledger.jobs.values(), budget)
            if most_rows:
                job.cut(most_rows)
            return self._open(job)

    def close_with_columns(self, job: Job, results: Columns) -> dict[str, Array]:
        """`close_batch` for checked results of any form, from which the archive may first learn its own."""
        measures, fields = self.learn_form(results)
        objective = results.get(OBJECTIVES, results["objective"])
        violation, constraints = results.get(VIOLATION), len(self.proposer.near_misses.units)
        is_redundant = violation is not None and constraints > 1 and is_plain_zero(violation)
        violation = None if is_redundant else violation
        return self.close_batch(job, objective, measures, fields, violation, results.get(JACOBIAN))

    def learn_form(self, results: Columns) -> tuple[Any, Columns]:
        """Returns the measures and the extra fields, with blanks for those that no row has."""
        count, fields = len(results["objective"]), with_prefix(FIELD_PREFIX, results)
        named, archive = with_prefix(MEASURE_PREFIX, results), self.archive
        is_chosen_now = isinstance(archive, PendingArchive) and bool(named or "measures" in results)
        has_new_names = bool(named) and not archive.measure_form.names
        if is_chosen_now or has_new_names or fields.keys() - archive.extras.fields.keys():
            with signals.uninterrupted():
                trials, older = self.trials.stored(self.core, archive), archive.extras
                if is_chosen_now and isinstance(archive, PendingArchive):
                    archive = archive.choose(dict.fromkeys(named) or results["measures"].shape[1])
                    self._follow_archive()
                archive.learn_form(list(named), specs_of(fields))
                trials["extra"] = archive.extras.repack(trials["extra"], older, len(trials["extra"]))
                self.trials.restore(self.core, archive, trials)
        measures = named or results.get("measures")
        if measures is None:
            measures = np.full((count, archive.measure_dim), np.nan)
        return measures, archive.extras.completed(fields, count)

    def close_batch(
        self,
        job: Job,
        objective: Any,
        measures: Any,
        fields: Mapping[str, ArrayLike],
        violation: Floats | None = None,
        jacobian: Floats | None = None,
    ) -> dict[str, Array]:
        """Give an open batch to the archive and the emitters, which ends a generation."""
        if self.lacking:
            raise ValueError(self.lacking)
        rows = self.archive.checked_rows(job.solutions, objective, measures, fields)
        store = self._store_for_adding()
        if self._runs_in_core and violation is None and not job.replaces_elites and store is not None:
            return self._add(job, rows, fields, None, store)
        form, misses = self.archive.solution_form, self.proposer.near_misses
        with signals.uninterrupted():
            first_row = self.evaluations if violation is not None or job.replaces_elites else 0
            if job.replaces_elites:
                is_infeasible = violation is not None and infeasible_rows(violation)
                refuse_total_failure(job, failed_rows(*rows[:3], violation) | is_infeasible)
                self.archive.clear()
                misses.reset()
                self.emitters.forget()
                self.trials.outdated_rows = first_row
            if isinstance(form, Objects) and job.objects is not None:
                rows = form.take(job.solutions, job.objects.tolist()), *rows[1:]
            added = self._add(job, rows, fields, violation, store)
            named = {name: checks.numeric(name, column) for name, column in fields.items()} if fields else {}
            results = Results(
                job.id, *rows[:3], named, added["status"], added["value"], constraints=violation
            )
            if len(added) > 2 or jacobian is not None:
                results.details = _details(added, jacobian)
            if violation is not None:
                self.trials.note_violation(self.core, first_row, violation)
                totals = self.take_violations(rows, violation)
                results.violation = np.where(failed_rows(*rows[:3], violation), np.inf, totals)
            if not self.is_plain:
                self._bound_memory()
            self.emitters.tell(job.shares, results)
        return added

    def take_violations(self, rows: Rows, violation: Floats) -> Floats:
        """Of rows that the archive has been offered. Returns how far each is from feasible."""
        totals = self.proposer.near_misses.take(rows, violation, self.archive)
        self.is_plain = self._runs_in_core = False
        return totals

    def next_job(
        self, active: Mapping[int, Job], last_generation: float, budget: Budget | None = None
    ) -> Job | None:
        """An open batch that is not being worked on, or else a new one if that is useful now.

        The `budget` is what is left once the `active` jobs are told.
        """
        jobs, rows_left = self.ledger.jobs, budget.left if budget and budget.is_exact else None
        if jobs and (replacement := self.ledger.replacement):
            return None if replacement.id in active else replacement
        if self.core.generation() + len(active) >= last_generation or rows_left == 0:
            return None
        if not jobs:
            return self.open_batch(rows_left, budget)
        if waiting := jobs.keys() - active.keys():
            job = jobs[min(waiting)]
            if rows_left and job.finished is None:
                job.cut(rows_left)
            return job
        # Given solutions are worth waiting for: random ones in the meantime would be wasted.
        is_starting = self.start.is_given and self.archive.empty and not self.core.generation()
        if is_starting or not self.proposer.is_ready(self.archive, jobs.values()):
            return None
        return self.open_batch(rows_left, budget)

    def core_store(self) -> _core.Archive | None:
        """The archive's store, if the core can now ask for the next batch and add it without Python."""
        is_free = not (self.ledger.jobs or self.ledger.remembered or self.lacking)
        is_under_way = self._store and self.core.generation()
        return self._store_for_adding() if self._runs_in_core and is_free and is_under_way else None

    def reevaluate_elites(self) -> None:
        """Open a batch of the elites, whose results will take the archive's place."""
        if self.archive.empty:
            self.proposer.near_misses.reset()
            self.emitters.forget()
        elif not self.ledger.replacement:
            job = Job(self._next_number(), self.archive.store.fields(["solution"], None)["solution"])
            job.replaces_elites = True
            self._open(job)

    def seeds_key(self, job: Job) -> int:
        """Names the stream of the batch's seeds, for a function that draws random numbers."""
        return self.core.key(job.id, SEEDS_STREAM)

    def expect_costly_function(self) -> None:
        self.trials.is_costly = True
        self._bound_memory()

    def get_state(self) -> State:
        archive = {name: part for name, part in self.given_archive.get_state().items() if name != "settings"}
        trials = self.trials.get_state(self.core, self.archive)
        return {
            "archive": archive,
            **self.proposer.get_state(),
            "ledger": self.ledger.get_state(),
            "trials": trials,
        }

    def set_state(self, state: State) -> None:
        saved = state["archive"] | {"settings": state["settings"]["archive"]}
        if self.given_archive.own_class:
            users_code.call(self.given_archive.set_state, saved)
        else:
            self.given_archive.set_state(saved)
        self._follow_archive()  # first, since the sizes of an emitter's state may follow the measures
        self.ledger.set_state(state["ledger"])
        self.proposer.set_state(state, self.ledger.jobs.values())
        self.seed = checks.seed(state["key"])
        self._make_core(checks.floats("history", state["history"], (None, RECORD_SIZE)))
        self._follow_archive()
        self.trials.set_state(state["trials"], self.core, self.archive)
        self._limit_trials()

    def _make_core(self, history: Floats) -> None:
        self.core = _core.Search(self.seed, self.emitters.operators, self.space.x0, history)
        self._limit_trials()

    def _follow_archive(self) -> None:
        """A pending archive gives way to the one that it has chosen."""
        given = self.given_archive
        chosen = given.chosen if isinstance(given, PendingArchive) else None
        if chosen is not None and chosen is not self.archive:
            self.archive = chosen
            self.emitters.follow(chosen)
        self._store = self.archive.store if isinstance(self.archive.store, _core.Archive) else None
        self.is_plain = self.archive.is_plain and not len(self.proposer.near_misses.units)
        """Whether there is nothing to decode, to repeat or to be guided by."""
        self._runs_in_core = self.is_plain and self.emitters.is_in_core

    def _open(self, job: Job) -> Job:
        if isinstance(form := self.archive.solution_form, Objects):
            job.objects = form.texts(job.solutions)
        elif form.narrow_type is not None:
            job.solutions = self.space.rounded(job.solutions, form.narrow_type)
        return self.ledger.open(job)

    def _limit_trials(self) -> None:
        form = self.archive.solution_form
        self.trials.apply_limit(self.core, form.size_in_bytes if isinstance(form, Objects) else 0)

    def _bound_memory(self) -> None:
        """Once the trials are full, objects that nothing refers to are forgotten."""
        self._limit_trials()
        form = self.archive.solution_form
        if (
            isinstance(form, Objects)
            and form.is_due_for_pruning
            and self.core.trial_sizes()[0] < self.evaluations
        ):
            logged = self.trials.stored(self.core, self.archive)["solution"]
            waiting = [job.solutions for job in self.ledger.jobs.values()]
            form.prune([logged, *self.proposer.possible_parents(self.archive)], waiting)

    def _next_number(self) -> int:
        jobs = self.ledger.jobs
        return max(self.core.generation() + len(jobs), max(jobs) + 1) if jobs else self.core.generation()

    def _store_for_adding(self) -> _core.Archive | None:
        """None if the user has put an `add` of their own in its way."""
        return self._store if getattr(self.archive.add, "__func__", None) is _PLAIN_ADD else None

    def _add(
        self,
        job: Job,
        rows: Rows,
        fields: Mapping[str, ArrayLike],
        violation: Floats | None,
        store: _core.Archive | None,
    ) -> dict[str, Array]:
        """Straight to the `store` if there is one, and else through the archive's `add`."""
        jobs, before = self.ledger.jobs, self.core.generation()
        try:
            # Closed first, so that no signal can find a batch that is both told and open.
            del jobs[job.id]
            if store is not None:
                return self.core.tell(store, rows, violation)
            return self._add_in_python(rows, fields, violation)
        except BaseException:
            if self.core.generation() == before:
                jobs[job.id] = job
            raise

    def _add_in_python(
        self, rows: Rows, fields: Mapping[str, ArrayLike], violation: Floats | None
    ) -> dict[str, Array]:
        (solution, objective, measures, _), archive = rows, self.archive
        more = fields if violation is None else {**fields, VIOLATION: violation}
        added = archive.add(solution.copy(), archive.objective_form.flipped(objective), measures, **more)
        if not (isinstance(added, Mapping) and {"status", "value"} <= added.keys()):
            raise TypeError(f'{type(archive).__name__}.add must return a dict with "status" and "value"')
        columns = {name: checks.numeric(name, added[name]) for name in ("status", "value")}
        for name, column in columns.items():
            checks.shaped(f"the {name} from add", column, (len(solution),))
        failures = int(failed_rows(solution, objective, measures, violation).sum())
        self.core.record(rows, (len(solution), failures), archive.totals[: RECORD_SIZE - 2])
        return {**added, **columns}


def _details(added: Mapping[str, Any], jacobian: Floats | None) -> dict[str, Array]:
    """A user's archive may say anything besides, and emitters get what has an entry for each row."""
    rows = (len(added["status"]),)
    details = {name: each for name, each in added.items() if name not in ("status", "value", VIOLATION)}
    details = {
        name: each
        for name, each in details.items()
        if isinstance(each, np.ndarray) and each.shape[:1] == rows
    }
    return details if jacobian is None else details | {JACOBIAN: jacobian}


def refuse_total_failure(job: Job, failed: Array) -> None:
    """A broken edit must not cost the elites that were to be scored again."""
    if failed.all():
        job.forget_results()
        raise RuntimeError(
            f"all {len(failed):,} elites failed when they were evaluated again, or were infeasible, so "
            "none was replaced"
        )
