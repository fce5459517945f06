"""The search as users see it: ask, tell and run."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from threading import get_ident
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks, users_code
from qdfast._base.checks import Array, Floats
from qdfast._base.frozen import Frozen, FrozenList
from qdfast.archives import KINDS, Archive
from qdfast.emitters import Emitter
from qdfast.search import own_parts
from qdfast.search.emitter_group import EmitterGroup
from qdfast.search.engine import Engine
from qdfast.search.evaluation.functions import Evaluate
from qdfast.search.evaluation.jobs import Job
from qdfast.search.failure_watch import FailureWatch, has_failure
from qdfast.search.options import Catch, OnChange, RunOptions, RunSettings
from qdfast.search.running import run_plan
from qdfast.search.scheduler import Scheduler
from qdfast.search.search_plan import SearchPlan
from qdfast.search.start import Start
from qdfast.space import Space
from qdfast.storage import PathLike, State
from qdfast.storage.checkpoints import Resumable

_ORIGIN = "the number and the summed objective of the starting elites"
_STEPS = ("ask", "tell", "ask_batch", "tell_batch")


class Batch(NamedTuple):
    """Solutions that wait for their results, and the `id` to give `tell_batch` with them."""

    id: int
    solutions: Floats


class Search(Frozen, Resumable):
    """Emitters propose solutions, you evaluate them, and the archive keeps the elites.

    Args:
        archive: The archive that the search fills.
        emitters: Each gives some solutions to every batch.
        bounds: A (low, high) pair for each gene; None leaves a side open.
        x0: A solution to evaluate first and to start around. Without it, an empty archive starts from a Sobol
            sample of the bounds.
        initial: The first generation: the size of that sample, or an array of solutions.
        scheduler: Your own `Scheduler`, to ask only some of the emitters for each batch.
        seed: Decides every draw of the search. None draws a fresh one.
    """

    kind = "search"
    unkept = ("archive", "bounds", "x0", "initial")

    def __init__(
        self,
        archive: Archive,
        emitters: Sequence[Emitter],
        *,
        bounds: ArrayLike | None = None,
        x0: ArrayLike | None = None,
        initial: int | ArrayLike | None = None,
        scheduler: Scheduler | None = None,
        seed: int | None = None,
    ) -> None:
        space = Space(checks.instance("archive", archive, Archive).solution_dim, bounds, x0)
        group = EmitterGroup(emitters, scheduler, archive, space)
        self.engine = Engine(archive, space, group, Start(initial, space, group), checks.seed(seed))
        self._given_seed = None if seed is None else self.seed
        self._archive_class = archive.own_class
        self._watch = FailureWatch("an evaluation", is_first_run=False)
        self._asked: dict[int, int] = {}
        """The batch that `ask` last gave to each thread."""

    def __repr__(self) -> str:
        spent = f"{self.generation:,} generations, {self.evaluations:,} evaluations"
        return f"<Search after {spent}: {self.archive!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        group, archive = self.engine.emitters, self.archive
        has_own_archive = type(archive) is not KINDS[archive.kind] and not archive.is_stand_in
        scheduler = group.scheduler if own_parts.is_present(group.scheduler) else None
        return type(self).from_state, (
            self.get_state(),
            group.given,
            archive if has_own_archive else None,
            scheduler,
        )

    @property
    def archive(self) -> Archive:
        return self.engine.archive

    @property
    def emitters(self) -> list[Emitter]:
        return FrozenList(self.engine.emitters.given)

    @property
    def scheduler(self) -> Scheduler | None:
        return self.engine.emitters.scheduler

    @property
    def seed(self) -> int:
        """The given seed, or the one that was drawn."""
        return self.engine.seed

    @property
    def generation(self) -> int:
        """The number of batches that have been told. The starting sample is one."""
        return self.engine.core.generation()

    @property
    def evaluations(self) -> int:
        """The number of solutions told so far, failed ones included."""
        return self.engine.evaluations

    @property
    def history(self) -> dict[str, Array]:
        """One value a generation of "generation", "evaluations", "failures" and the archive's statistics."""
        evaluations, failures, elites, total, best = self.engine.core.history(0).T
        filled = np.where(elites > 0, elites, np.nan)
        return {
            "generation": np.arange(1, len(elites) + 1),
            "evaluations": evaluations.astype(np.int64),
            "failures": failures.astype(np.int64),
            "num_elites": elites.astype(np.int64),
            "coverage": elites / self.archive.cells,
            "qd_score": total - elites * self.archive.qd_score_offset,
            "obj_max": np.where(elites > 0, best, np.nan),
            "obj_mean": total / filled,
        }

    @property
    def open_batches(self) -> list[Batch]:
        """The batches that have been asked for and not told, oldest first. Files keep them."""
        with self.engine.ledger.lock:
            jobs = self.engine.ledger.jobs
            return [Batch(number, jobs[number].solutions.copy()) for number in sorted(jobs)]

    def ask(self) -> Floats:
        """The solutions to evaluate next. Until `tell`, asking again gives the same ones."""
        ledger = self.engine.ledger
        with ledger.lock:
            if ledger.runner:
                self._refuse_during_run()
            jobs = ledger.jobs
            job = (ledger.replacement or jobs[min(jobs)]) if jobs else self.engine.open_batch()
            self._asked[get_ident()] = job.id
        return job.solutions.copy()

    def tell(self, objective: ArrayLike, measures: ArrayLike, **extra_fields: ArrayLike) -> dict[str, Array]:
        """Give the results for `ask`'s solutions, with NaN for failures. Returns what `archive.add` does."""
        ledger, thread = self.engine.ledger, get_ident()
        with ledger.lock:
            if ledger.runner:
                self._refuse_during_run()
            job = ledger.jobs.get(self._asked.get(thread, -1)) or self._only_open_job(thread)
            added = self.engine.close_batch(job, objective, measures, extra_fields)
            self._asked.pop(thread, None)
        return self._watched(added, objective, measures)

    def ask_batch(self) -> Batch:
        """A new batch, however many are open. Give its results to `tell_batch`, in any order."""
        with self.engine.ledger.lock:
            self._refuse_during_run()
            job = self.engine.open_batch()
        return Batch(job.id, job.solutions.copy())

    def tell_batch(
        self, batch_id: int, /, objective: ArrayLike, measures: ArrayLike, **extra_fields: ArrayLike
    ) -> dict[str, Array]:
        """`tell` for the open batch with this id."""
        with self.engine.ledger.lock:
            self._refuse_during_run()
            jobs = self.engine.ledger.jobs
            if (number := checks.integer("batch_id", batch_id, 0)) not in jobs:
                raise ValueError(
                    f"batch {number} has been told already or was never asked for; {sorted(jobs)} are open"
                )
            added = self.engine.close_batch(jobs[number], objective, measures, extra_fields)
        return self._watched(added, objective, measures)

    def run(
        self,
        evaluate: Evaluate,
        generations: int | None = None,
        *,
        until: int | None = None,
        evaluations: int | None = None,
        workers: int | None = None,
        timeout: float | None = None,
        executor: Executor | None = None,
        asynchronous: bool | None = None,
        chunk_size: int | None = None,
        catch: Catch = (),
        checkpoint: PathLike | None = None,
        on_change: OnChange = "refuse",
        progress: bool = False,
        callback: Callable[[Self], object] | None = None,
    ) -> Self:
        """Ask, evaluate and tell, over and over.

        An exception, Ctrl-C or SIGTERM costs no finished evaluation, and carries the search as its `search`.

        Args:
            evaluate: Takes a batch of solutions and returns (objective, measures), and perhaps a dict of
                extra fields. If it has a parameter named `seeds` that you have given no value, it gets an
                integer for each solution.
            generations: Run this many more.
            until: Or stop at this total of generations.
            evaluations: Or stop at this total of evaluations. The last batch is cut to fit, and an emitter
                whose rows are cut is not told of them.
            workers: Keep this many evaluations running, each in a process of its own or on the `executor`.
                A solution that kills its process is a failure.
            timeout: The seconds that one solution may take. Then it is stopped, and is a failure.
            executor: Any `concurrent.futures.Executor`, to evaluate on in place of qdfast's own processes.
            asynchronous: Whether to start the next batch before this one is finished. It is the default with
                `workers`. Without it, the result is that of a run in one process.
            chunk_size: The solutions in each call of a batch function. The default is the whole batch in this
                process, and on workers one solution, for batches of up to 1,024.
            catch: An exception class, or a tuple of them, that makes a solution a failure instead of ending
                the run.
            checkpoint: A file to save to, every few seconds and at the end. If it already holds a later
                state of this search, the search goes on from there. A file from other settings is refused.
            on_change: What to do if `evaluate` no longer gives the results that the search holds: "refuse"
                to go on, "reevaluate" the elites, or "keep" their scores without checking.
            progress: Show the progress on stderr.
            callback: Called with the search after each generation. Returning True stops the run.
        """
        if sum(each is not None for each in (generations, until, evaluations)) != 1:
            raise TypeError(
                "run needs either generations= (that many more) or until= or evaluations= (a total)"
            )
        if any(getattr(type(self), name) is not getattr(Search, name) for name in _STEPS):
            raise TypeError(
                "run does not call a subclass's ask or tell; use callback=, or call them yourself"
            )
        more = None if generations is None else checks.integer("generations", generations, 0)
        settings = RunSettings(
            RunOptions(
                workers=workers,
                timeout=timeout,
                executor=executor,
                asynchronous=asynchronous,
                chunk_size=chunk_size,
                catch=catch,
                checkpoint=checkpoint,
                on_change=on_change,
                progress=progress,
                callback=callback,
            )
        )
        last = 0 if until is None else checks.integer("until", until, 0)
        budget = None if evaluations is None else checks.integer("evaluations", evaluations, 0)
        plan = SearchPlan(self.engine, evaluate, settings, last, budget)
        run_plan(self, self.engine.ledger, plan, settings, more)
        if self.archive.empty and self.evaluations:
            have_all_failed = self.history["failures"][-1] == self.evaluations
            cause = (
                "gave a NaN or an infinity"
                if have_all_failed
                else "failed or were turned away by the archive"
            )
            users_code.warn(f"no valid result: all {self.evaluations:,} evaluations {cause}")
        return self

    def get_state(self) -> State:
        classes = {"archive": self._archive_class, "emitters": self.engine.emitters.classes}
        with self.engine.ledger.lock:
            return self.identity() | {"classes": classes} | self.engine.get_state()

    @classmethod
    def from_state(
        cls,
        state: State,
        emitters: Sequence[Emitter] = (),
        archive: Archive | None = None,
        scheduler: Scheduler | None = None,
    ) -> Self:
        parts = own_parts.assemble(state, emitters, archive, scheduler)
        given = {name: state["settings"][name] for name in ("bounds", "x0", "initial", "seed")}
        search = cls(parts.archive, parts.emitters, scheduler=parts.scheduler, **given)
        search.set_state(state)
        search.engine.lacking, search._archive_class = parts.lacking, state["classes"]["archive"]
        return search

    def identity(self) -> State:
        engine = self.engine
        engine.note_origin()
        settings = {
            "archive_kind": self.archive.kind,
            "archive": self.archive.settings,
            "emitters": engine.emitters.settings,
            "scheduler": own_parts.class_name(self.scheduler),
            "bounds": engine.space.bounds,
            "x0": engine.space.x0,
            "initial": engine.start.initial,
            "seed": self._given_seed,
            _ORIGIN: engine.origin,
        }
        counts = {"steps": [self.generation], "progress": engine.ledger.progress}
        return {"settings": settings, "key": self.seed, **counts, "history": engine.core.history(0)}

    def set_state(self, state: State) -> None:
        self.engine.set_state(state)
        self.engine.origin, self._asked = state["settings"][_ORIGIN], {}

    def _watched(
        self, added: dict[str, Array], objective: ArrayLike, measures: ArrayLike
    ) -> dict[str, Array]:
        if has_failure(added["value"]):
            count = len(added["value"])
            places = checks.columns("measures", measures, count, self.archive.measure_dim)
            self._watch.note(checks.scores("objective", objective, count), places, count)
        return added

    def _refuse_during_run(self) -> None:
        if self.engine.ledger.runner not in (None, get_ident()):
            raise RuntimeError("this search is inside run in another thread, so it cannot be asked or told")

    def _only_open_job(self, thread: int) -> Job:
        """For a `tell` that follows no `ask` in its own thread, as after `load`."""
        jobs = self.engine.ledger.jobs
        if self._asked.pop(thread, None) is not None or not jobs:
            raise RuntimeError("tell needs a batch from ask first")
        if len(jobs) > 1:
            raise RuntimeError(f"batches {sorted(jobs)} are open, so use tell_batch to say which this is")
        return next(iter(jobs.values()))
