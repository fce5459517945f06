"""How the run loop drives a plain search."""

import math
from collections.abc import Mapping

from qdfast.problems.benchmarks import NativeProblem
from qdfast.search.engine import Engine
from qdfast.search.evaluation.functions import Evaluate, wrap_evaluate
from qdfast.search.evaluation.jacobians import NEEDS_JACOBIAN
from qdfast.search.evaluation.jobs import BREED, EVALUATE, Columns, Job
from qdfast.search.evaluation.tasks import Outcome
from qdfast.search.failure_watch import FailureWatch
from qdfast.search.options import RunSettings
from qdfast.search.plan import Plan
from qdfast.search.proposals import Budget
from qdfast.search.shortcut import run_cheap_generations


class SearchPlan(Plan):
    title = "Searching"

    def __init__(
        self, engine: Engine, evaluate: Evaluate, settings: RunSettings, until: int, budget: int | None
    ) -> None:
        """It runs `until` a generation, or else until it has spent a `budget` of evaluations."""
        self._engine, self._evaluate, self._budget, self.target = engine, evaluate, budget, until
        self._catch = settings.catch
        if engine.lacking and engine.proposer.breeder:  # or its check would be given undecoded objects
            raise ValueError(engine.lacking)
        self.resume()
        self.retarget()
        self._problem = evaluate.core_for(engine.archive) if isinstance(evaluate, NativeProblem) else None
        self._has_been_quick = self._problem is not None
        is_costly = settings.is_parallel or self.tasks[EVALUATE].one_at_a_time
        self.has_shortcut = not (
            is_costly or settings.chunk_size or self._call.wants_seeds or self._call.takes_need
        )
        if is_costly:
            engine.expect_costly_function()

    def resume(self) -> None:
        engine, breeder = self._engine, self._engine.proposer.breeder
        engine.proposer.drop_outdated_children(engine.archive, engine.ledger)
        self._call = wrap_evaluate(self._evaluate, engine.result_form(), engine.archive.solution_form)
        self.tasks = {EVALUATE: self._call.as_task()} | ({BREED: breeder.as_task()} if breeder else {})

    @property
    def done(self) -> int:
        return self._engine.core.generation()

    def ask(self, active: Mapping[int, Job]) -> Job | None:
        engine = self._engine
        with engine.ledger.lock:
            if self.is_stopped:
                return engine.next_job(active, 0)
            if self._budget is not None:
                promised = engine.evaluations + sum(len(job.solutions) for job in active.values())
                return engine.next_job(
                    active, math.inf, Budget(max(0, self._budget - promised), self._budget, True)
                )
            rows = engine.proposer.usual_rows(engine.archive)
            left = self.target - self.done - len(active)
            return engine.next_job(active, self.target, Budget(left * rows, self.target * rows, False))

    def retarget(self) -> None:
        """A budget's target is the generation that spent it, or that will if the batches keep their size."""
        engine, budget = self._engine, self._budget
        if budget is None:
            return
        if budget <= engine.evaluations:
            self.target = int(engine.core.history(0)[:, 0].searchsorted(budget)) + 1 if budget else 0
            return
        rows = engine.proposer.usual_rows(engine.archive) if engine.emitters.rows else 1
        next_rows = engine.start.count if engine.start.is_due(self.done, self.done, engine.archive) else rows
        self.target = self.done + 1 + math.ceil(max(0, budget - engine.evaluations - next_rows) / rows)

    def arguments(self, job: Job) -> Columns:
        self._engine.proposer.write_recipes(self._engine.core, self._engine.archive, job)
        arguments = self._call.arguments(job.solutions, self._engine.seeds_key(job))
        rows = self._engine.emitters.jacobian_rows(job, checks_early=not self._call.takes_need)
        return arguments if rows is None else arguments | {NEEDS_JACOBIAN: rows}

    def tell(self, job: Job) -> bool:
        with self._engine.ledger.lock:
            if is_open := job.id in self._engine.ledger.jobs:  # or else the callback has told it
                self._engine.close_with_columns(job, job.results)
        return is_open

    def reevaluate(self, task: str) -> None:
        self._engine.reevaluate_elites()

    def note(self) -> str:
        stats = self._engine.archive.stats
        if not stats.num_elites and stats.infeasible:
            return "no feasible solution yet"
        return f"{stats.num_elites:,} elites, QD score {stats.qd_score:.6g}"

    def take_shortcut(self, most_generations: int, last_job: int, watch: FailureWatch) -> Outcome | None:
        engine, done = self._engine, self._engine.core.generation()
        if self.is_stopped or (store := engine.core_store()) is None:
            return None
        left = (
            self.target - done
            if self._budget is None
            else (self._budget - engine.evaluations) // engine.emitters.rows
        )
        generations = min(most_generations, left, last_job + 1 - done)
        if generations <= 0:
            return None
        if most_generations > 1 and self._has_been_quick:  # a callback might end the run early
            engine.trials.give_up_if_hopeless(engine.core, engine.evaluations + left * engine.emitters.rows)
        if self._problem is None:
            outcome = run_cheap_generations(engine, store, self._call, generations, self._catch, watch)
            self._has_been_quick = outcome is None
            return outcome
        with engine.ledger.lock:
            engine.core.run(store, self._problem, generations)
        return None
