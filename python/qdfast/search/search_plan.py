"""How the run loop drives a plain search."""

from collections.abc import Mapping

from qdfast.problems.benchmarks import NativeProblem
from qdfast.search.engine import Engine
from qdfast.search.evaluation.functions import Evaluate, wrap_evaluate
from qdfast.search.evaluation.jobs import EVALUATE, Columns, Job
from qdfast.search.options import RunSettings
from qdfast.search.plan import Plan


class SearchPlan(Plan):
    title = "Searching"

    def __init__(self, engine: Engine, evaluate: Evaluate, settings: RunSettings, until: int) -> None:
        archive = engine.archive
        self._engine, self._call = engine, wrap_evaluate(evaluate, archive.measure_dim, archive.extras)
        self.tasks, self.target = {EVALUATE: self._call.as_task()}, until
        is_built_in = isinstance(evaluate, NativeProblem) and not settings.is_parallel
        self._problem = (
            evaluate.core_for(archive) if is_built_in and isinstance(evaluate, NativeProblem) else None
        )

    @property
    def done(self) -> int:
        return self._engine.core.generation()

    def ask(self, active: Mapping[int, Job]) -> Job | None:
        with self._engine.ledger.lock:
            return self._engine.next_job(active, 0 if self.is_stopped else self.target)

    def arguments(self, job: Job) -> Columns:
        if self._call.wants_seeds:
            return {"solutions": job.solutions, "seeds": self._engine.seeds(job)}
        return {"solutions": job.solutions}

    def tell(self, job: Job) -> bool:
        with self._engine.ledger.lock:
            if is_open := job.id in self._engine.ledger.jobs:  # or else the callback has told it
                self._engine.close_batch(job, *self._call.unpack(job.results))
        return is_open

    def reevaluate(self, task: str) -> None:
        self._engine.reevaluate_elites()

    def note(self) -> str:
        stats = self._engine.archive.stats
        return f"{stats.num_elites:,} elites, QD score {stats.qd_score:.6g}"

    def run_in_core(self, most_generations: int | None) -> bool:
        if self._problem is None or self.is_stopped or self.done >= self.target:
            return False
        with self._engine.ledger.lock:
            return self._engine.run_in_core(self._problem, most_generations or self.target - self.done)
