"""How the run loop drives a plain search."""

from collections.abc import Mapping

from qdfast.problems.benchmarks import NativeProblem
from qdfast.search.engine import Engine
from qdfast.search.evaluation.functions import Evaluate, wrap_evaluate
from qdfast.search.evaluation.jobs import EVALUATE, Columns, Job
from qdfast.search.evaluation.tasks import Outcome
from qdfast.search.options import RunSettings
from qdfast.search.plan import Plan
from qdfast.search.shortcut import run_cheap_generations


class SearchPlan(Plan):
    title = "Searching"

    def __init__(self, engine: Engine, evaluate: Evaluate, settings: RunSettings, until: int) -> None:
        archive = engine.archive
        self._engine, self._call = engine, wrap_evaluate(evaluate, archive.measure_dim, archive.extras)
        self.tasks, self.target = {EVALUATE: self._call.as_task()}, until
        self._problem = evaluate.core_for(archive) if isinstance(evaluate, NativeProblem) else None
        is_whole_batch = not (
            settings.is_parallel or settings.chunk_size or self.tasks[EVALUATE].one_at_a_time
        )
        self.has_shortcut, self._catch = is_whole_batch and not self._call.wants_seeds, settings.catch

    @property
    def done(self) -> int:
        return self._engine.core.generation()

    def ask(self, active: Mapping[int, Job]) -> Job | None:
        with self._engine.ledger.lock:
            return self._engine.next_job(active, 0 if self.is_stopped else self.target)

    def arguments(self, job: Job) -> Columns:
        return self._call.arguments(job.solutions, self._engine.seeds_key(job))

    def tell(self, job: Job) -> bool:
        with self._engine.ledger.lock:
            if is_open := job.id in self._engine.ledger.jobs:  # or else the callback has told it
                self._engine.close_batch(job, *self._call.parts(job.results))
        return is_open

    def reevaluate(self, task: str) -> None:
        self._engine.reevaluate_elites()

    def note(self) -> str:
        stats = self._engine.archive.stats
        return f"{stats.num_elites:,} elites, QD score {stats.qd_score:.6g}"

    def take_shortcut(self, most_generations: int, last_job: int) -> Outcome | None:
        engine, done = self._engine, self._engine.core.generation()
        generations = min(most_generations, min(self.target, last_job + 1) - done)
        if generations <= 0 or self.is_stopped or (store := engine.core_store()) is None:
            return None
        if self._problem is None:
            return run_cheap_generations(engine, store, self._call, generations, self._catch)
        with engine.ledger.lock:
            engine.core.run(store, self._problem, generations)
        return None
