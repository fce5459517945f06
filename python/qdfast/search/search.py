"""The search as users see it: ask, tell and run."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from threading import get_ident
from typing import Any, Literal, NamedTuple, Self

from numpy.typing import ArrayLike

from qdfast._base import checks
from qdfast._base.checks import Array
from qdfast._base.frozen import Frozen, FrozenList
from qdfast.archives import KINDS, Archive, columns
from qdfast.emitters import Emitter
from qdfast.search import by_hand, own_parts, problem, reports, warm_start
from qdfast.search.breeding import Crossover, Mutate
from qdfast.search.engine import Engine
from qdfast.search.evaluation.functions import Evaluate
from qdfast.search.evaluation.jobs import Job
from qdfast.search.failure_watch import FailureWatch
from qdfast.search.options import Catch, OnChange, RunOptions, RunSettings
from qdfast.search.running import run_plan
from qdfast.search.scheduler import Scheduler
from qdfast.search.search_plan import SearchPlan
from qdfast.search.trials import Trials
from qdfast.space import Codec, Limits
from qdfast.storage import CheckpointError, PathLike, State, reading
from qdfast.storage.checkpoints import Resumable

_ORIGIN = "the number and the summed objective of the starting elites"
_STEPS = ("ask", "tell", "ask_batch", "tell_batch")


class Batch(NamedTuple):
    """Solutions that wait for their results, and the `id` to give `tell_batch` with them."""

    id: int
    solutions: Any


class Search(Frozen, Resumable):
    """Emitters propose solutions, you evaluate them, and the archive keeps the elites.

    Args:
        archive: The archive that the search fills.
        emitters: Each gives some solutions to every batch.
        bounds: A (low, high) pair for each gene; None leaves a side open. In a dict, each variable has a
            name, and may also be a `Real`, an `Integer` or a `Choice`. Then solutions go by name everywhere.
        x0: A solution to evaluate first and to start around. Without it, an empty archive starts from a Sobol
            sample of the bounds.
        initial: The first generation: the size of that sample, or some solutions.
        scheduler: A `GainScheduler`, a `BanditScheduler` or your own `Scheduler`, to decide which emitters
            give each batch.
        mutate: Makes the search one over any objects, which begins with those in `initial`. It takes (parent,
            rng) and returns a child. The archive needs `solution_dim=1`, and the emitter is an
            `ObjectEmitter`.
        crossover: Takes (parent, mate, rng). Half of the children are made with it first, and then mutated.
        codec: Two functions, which turn an object into plain values or arrays and back, if it is none itself.
        keep_trials: Whether to log every evaluation for `trials`. By default the log ends at 256 MiB, or at
            16 MiB for a batch function of plain vectors in this process.
        seed: Decides every draw of the search. None draws a fresh one.
    """

    kind = "search"
    unkept = ("archive", "bounds", "x0", "initial")

    def __init__(
        self,
        archive: Archive,
        emitters: Sequence[Emitter],
        *,
        bounds: Limits | None = None,
        x0: ArrayLike | Mapping[str, Any] | None = None,
        initial: Any = None,
        scheduler: Scheduler | None = None,
        mutate: Mutate | None = None,
        crossover: Crossover | None = None,
        codec: Codec | None = None,
        keep_trials: bool | None = None,
        seed: int | None = None,
    ) -> None:
        given = problem.Problem(bounds, x0, initial, mutate, crossover, codec)
        proposer = problem.proposer_for(
            given, checks.instance("archive", archive, Archive), emitters, scheduler
        )
        self.engine = Engine(archive, proposer, Trials(keep_trials), checks.seed(seed))
        self._problem_settings = problem.settings_of(proposer, archive)
        self._given_seed = None if seed is None else self.seed
        self._archive_class = archive.own_class
        self._function_names = [name for name, each in problem.functions_of(proposer).items() if each]
        self._watch = FailureWatch(
            "an evaluation", is_first_run=False, minimizes=archive.objective_form.minimize[0]
        )
        self._asked: dict[int, int] = {}
        """The batch that `ask` last gave to each thread."""

    def __repr__(self) -> str:
        spent = f"{self.generation:,} generations, {self.evaluations:,} evaluations"
        return f"<Search after {spent}: {self.archive!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        group, archive = self.engine.emitters, self.engine.given_archive
        has_own_archive = type(archive) is not KINDS[archive.kind] and not archive.is_stand_in
        scheduler = group.scheduler if own_parts.is_present(group.scheduler) else None
        return partial(type(self).from_state, **problem.functions_of(self.engine.proposer)), (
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
        return reports.history(self.engine)

    @property
    def open_batches(self) -> list[Batch]:
        """The batches that have been asked for and not told, oldest first. Files keep them."""
        with self.engine.ledger.lock:
            jobs = self.engine.ledger.jobs
            return [Batch(number, by_hand.solutions(self.engine, jobs[number])) for number in sorted(jobs)]

    def ask(self) -> Any:
        """The solutions to evaluate next: an array, a dict of columns or a list of objects.

        Until `tell`, asking again gives the same ones.
        """
        ledger = self.engine.ledger
        with ledger.lock:
            if ledger.runner:
                self._refuse_during_run()
            jobs = ledger.jobs
            job = (ledger.replacement or jobs[min(jobs)]) if jobs else self.engine.open_batch()
            self._asked[get_ident()] = job.id
            return job.solutions.copy() if self.engine.is_plain else by_hand.solutions(self.engine, job)

    def tell(self, objective: Any, measures: Any = None, **extra_fields: ArrayLike) -> dict[str, Array]:
        """Give the results for `ask`'s solutions, with NaN for failures. Returns what `archive.add` does.

        It also takes `violation=` and `jacobian=`, or else one `Result`, or a list of one for each solution.
        """
        ledger, thread = self.engine.ledger, get_ident()
        with ledger.lock:
            if ledger.runner:
                self._refuse_during_run()
            job = ledger.jobs.get(self._asked.get(thread, -1)) or self._only_open_job(thread)
            added, judged = by_hand.tell(self.engine, job, objective, measures, extra_fields)
            self._asked.pop(thread, None)
        return self._watched(added, judged)

    def needs_jacobian(self, batch_id: int | None = None) -> bool:
        """Whether `tell` will need `jacobian=` for an open batch: by default, for the one that `ask` gave."""
        with self.engine.ledger.lock:
            jobs, thread = self.engine.ledger.jobs, get_ident()
            asked = jobs.get(self._asked.get(thread, -1))
            job = (asked or self._only_open_job(thread)) if batch_id is None else self._open_job(batch_id)
            return self.engine.emitters.jacobian_rows(job) is not None

    def ask_batch(self) -> Batch:
        """A new batch, however many are open. Give its results to `tell_batch`, in any order."""
        with self.engine.ledger.lock:
            self._refuse_during_run()
            job = self.engine.open_batch()
            return Batch(job.id, by_hand.solutions(self.engine, job))

    def tell_batch(
        self, batch_id: int, /, objective: Any, measures: Any = None, **extra_fields: ArrayLike
    ) -> dict[str, Array]:
        """`tell` for the open batch with this id."""
        with self.engine.ledger.lock:
            self._refuse_during_run()
            added, judged = by_hand.tell(
                self.engine, self._open_job(batch_id), objective, measures, extra_fields
            )
        return self._watched(added, judged)

    def trials(self, return_type: Literal["dict", "pandas"] = "dict") -> Any:
        """Every evaluation in the order told, as a dict of columns or a DataFrame.

        Beside the solutions and their results, it has each one's "generation" and whether it "failed". With
        constraints it also has the "violation", and whether it was "feasible".
        """
        checks.choice("return_type", return_type, ("dict", "pandas"))
        with self.engine.ledger.lock:
            table = self.engine.trials.table(self.engine.core, self.archive)
        return table if return_type == "dict" else columns.to_pandas(table)

    def to_csv(self, path: PathLike) -> None:
        """Write the `trials` for a spreadsheet, as `archive.to_csv` writes the elites."""
        columns.write_csv(path, self.trials())

    def warm_start(self, earlier: Any) -> Self:
        """Begin with earlier results of the same function. They are not evaluated again, and cost no budget.

        Args:
            earlier: A search or an archive, or the path of its file. Or a table with columns such as `trials`
                gives: a dict or a DataFrame. Or a list of these. Results outside this search's bounds are
                left out.
        """
        if self.generation or self.engine.ledger.jobs:
            raise RuntimeError("warm_start must come before the first batch")
        sources = []
        for given in earlier if isinstance(earlier, list | tuple) else [earlier]:
            each = self._read_like_this(given) if isinstance(given, str | os.PathLike) else given
            if isinstance(each, Search | Archive):
                engine, archive = (each.engine, each.archive) if isinstance(each, Search) else (None, each)
                sources += warm_start.results_of(archive, engine, as_samples=self.archive.noisy)
            else:
                sources.append(warm_start.from_table(each, self.archive))
        warm_start.take_over(self.engine, sources)
        return self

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
                extra fields, or else a `Result`. If it has a parameter named `seeds` that you have given no
                value, it gets an integer for each solution. One named `needs_jacobian` is told whether this
                call's Jacobians will be used.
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
        reports.warn_if_empty(self.engine)
        return self

    def get_state(self) -> State:
        classes: State = {"archive": self._archive_class, "emitters": self.engine.emitters.classes}
        classes["functions"] = self._function_names
        with self.engine.ledger.lock:
            return self.identity() | {"classes": classes} | self.engine.get_state()

    @classmethod
    def from_state(
        cls,
        state: State,
        emitters: Sequence[Emitter] = (),
        archive: Archive | None = None,
        scheduler: Scheduler | None = None,
        *,
        mutate: Mutate | None = None,
        crossover: Crossover | None = None,
        codec: Codec | None = None,
    ) -> Self:
        functions: State = {"mutate": mutate, "crossover": crossover, "codec": codec}
        parts, settings = (
            own_parts.assemble(state, emitters, archive, scheduler, functions),
            state["settings"],
        )
        given = problem.from_settings(settings, **functions)._asdict() | {
            "keep_trials": state["trials"]["keep"]
        }
        search = cls(parts.archive, parts.emitters, scheduler=parts.scheduler, seed=settings["seed"], **given)
        search._problem_settings = {name: settings[name] for name in search._problem_settings}
        search.set_state(state)
        search.engine.lacking, search._archive_class = parts.lacking, state["classes"]["archive"]
        search._function_names = sorted(
            {*search._function_names, *state["classes"]["functions"]}, key=list(functions).index
        )
        return search

    def identity(self) -> State:
        engine = self.engine
        engine.note_origin()
        settings = {
            "archive_kind": engine.given_archive.kind,
            "archive": engine.given_archive.settings,
            "emitters": engine.emitters.settings,
            "scheduler": own_parts.scheduler_settings(self.scheduler),
            **self._problem_settings,
            "seed": self._given_seed,
            _ORIGIN: engine.origin,
        }
        counts = {"steps": [self.generation], "progress": engine.ledger.progress}
        return {"settings": settings, "key": self.seed, **counts, "history": engine.core.history(0)}

    def set_state(self, state: State) -> None:
        self.engine.set_state(state)
        self.engine.origin, self._asked = state["settings"][_ORIGIN], {}

    def _watched(self, added: dict[str, Array], results: dict[str, Array] | None) -> dict[str, Array]:
        if results:
            self._watch.note_results(results, len(added["value"]))
        return added

    def _read_like_this(self, path: PathLike) -> Search | Archive:
        if os.fspath(path).lower().endswith(".csv"):
            raise TypeError("to start from a CSV file, give pandas.read_csv(path) as warm_start")
        codec = problem.functions_of(self.engine.proposer)["codec"]
        with reading(path) as (kind, state):
            if kind == self.kind:
                return Search.from_state(state, codec=codec)
            if kind not in KINDS:
                raise CheckpointError(f"holds a {kind}, and a warm start needs a search or an archive")
            return problem.with_codec(KINDS[kind].from_state(state), codec)

    def _refuse_during_run(self) -> None:
        if self.engine.ledger.runner not in (None, get_ident()):
            raise RuntimeError("this search is inside run in another thread, so it cannot be asked or told")

    def _open_job(self, batch_id: int) -> Job:
        jobs = self.engine.ledger.jobs
        if (number := checks.integer("batch_id", batch_id, 0)) not in jobs:
            raise ValueError(
                f"batch {number} has been told already or was never asked for; {sorted(jobs)} are open"
            )
        return jobs[number]

    def _only_open_job(self, thread: int) -> Job:
        """For a `tell` that follows no `ask` in its own thread, as after `load`."""
        jobs = self.engine.ledger.jobs
        if self._asked.pop(thread, None) is not None or not jobs:
            raise RuntimeError("tell needs a batch from ask first")
        if len(jobs) > 1:
            raise RuntimeError(f"batches {sorted(jobs)} are open, so use tell_batch to say which this is")
        return next(iter(jobs.values()))
