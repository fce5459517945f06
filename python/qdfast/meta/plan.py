"""How the run loop drives a meta-evolution."""

import sys
from collections.abc import Mapping

import numpy as np

from qdfast._base.checks import Floats
from qdfast.archives.measures import Measures
from qdfast.archives.objectives import Objectives
from qdfast.meta import rounds
from qdfast.meta.chooser import MapChooser
from qdfast.meta.contest import Contest
from qdfast.meta.engine import HISTORY, Engine
from qdfast.meta.scoring import META_FITNESS, MapScorer, MetaFitness
from qdfast.search.evaluation.functions import Evaluate, wrap_evaluate
from qdfast.search.evaluation.jobs import EVALUATE, Columns, Job
from qdfast.search.evaluation.results import ResultForm
from qdfast.search.evaluation.tasks import Task
from qdfast.search.plan import Plan
from qdfast.space import Vectors

FINAL_DRAWS = 20


class MetaPlan(Plan):
    title = "Evolving maps"
    order_matters = False

    def __init__(
        self,
        engine: Engine,
        evaluate: Evaluate,
        meta_fitness: MetaFitness,
        budget: int,
        may_pass_budget: bool,
    ) -> None:
        self._engine, self.target, self._may_pass_budget = engine, budget, may_pass_budget
        self._call, scorer = (
            wrap_evaluate(
                evaluate,
                ResultForm(Objectives(), Measures(None, engine.database.feature_dim), None),
                Vectors(),
            ),
            MapScorer(meta_fitness),
        )
        scoring = Task(META_FITNESS, scorer, (meta_fitness,), one_at_a_time=True, stays_here=True)
        self.tasks = {EVALUATE: self._call.as_task(), META_FITNESS: scoring}
        self._is_random = scorer.is_random
        self._round: rounds.Round | None = None

    @property
    def done(self) -> int:
        return self._engine.evaluations

    def ask(self, active: Mapping[int, Job]) -> Job | None:
        self._round = self._round or self._next_round()
        return self._round.ask(active) if self._round else None

    def arguments(self, job: Job) -> Columns:
        assert self._round
        return self._round.arguments(job)

    def tell(self, job: Job) -> bool:
        assert self._round
        if not self._round.tell(job):
            return False
        ended, self._round = self._round, None
        return ended.ends_generation

    def reevaluate(self, task: str) -> None:
        engine = self._engine
        engine.evolver.forget_scores()
        engine.meta_fitness = None
        if task == EVALUATE:
            # The scores so far are those of maps that the earlier function filled.
            engine.ledger.forget_results(META_FITNESS)
            if len(engine.database) and not engine.ledger.replacement:
                job = Job(engine.first_job + rounds.REEVALUATION_JOB, self._solutions_to_keep())
                job.replaces_elites = True
                engine.ledger.open(job)

    def note(self) -> str:
        history = self._engine.history
        return f"meta-fitness {history[-1][HISTORY.index('meta_fitness')]:,.6g}" if history else "starting"

    def _solutions_to_keep(self) -> Floats:
        """The elites, and as many other entries as the start had, since an early map has very few elites."""
        engine, initial = self._engine, self._engine.settings["initial"]
        sample = engine.database.data(at_most=len(initial) if isinstance(initial, np.ndarray) else initial)
        return np.unique(np.vstack([engine.archive.data("solution"), sample["solution"]]), axis=0)

    def _next_round(self) -> rounds.Round | None:
        engine, ledger = self._engine, self._engine.ledger
        if ledger.replacement:
            return rounds.Reevaluation(engine, self._call)
        ledger.remembered, ledger.jobs = ledger.remembered | ledger.jobs, {}
        if engine.evaluations < self.target and not self.is_stopped:
            left = self.target - engine.evaluations
            budget = sys.maxsize if self._may_pass_budget else left
            if not len(engine.database):
                return rounds.Start(engine, self._call, budget)
            if isinstance(engine.evolver, MapChooser):
                return Contest(engine, self._call, engine.evolver, budget, self._is_random)
            return rounds.MetaGeneration(engine, self._call, engine.evolver, budget, left / self.target)
        if engine.meta_fitness is None and len(engine.database):
            return rounds.FinalScore(engine, self._call, FINAL_DRAWS if self._is_random else 1)
        return None
