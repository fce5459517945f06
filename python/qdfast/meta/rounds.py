"""The rounds of a meta-evolution: the start, a meta-generation, the final score and a re-evaluation.

A round's jobs stay in the ledger until it ends. After a break, it is made again and finds their results.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from qdfast._base import signals
from qdfast._base.checks import Floats
from qdfast.archives import GridArchive
from qdfast.archives.store import failed_rows
from qdfast.meta.control import Effort
from qdfast.meta.engine import Engine, Offer, Stream
from qdfast.meta.evolver import MapEvolver
from qdfast.meta.feature_map import FeatureMap
from qdfast.meta.scoring import META_FITNESS, cost_of, score_of, scoring_arguments, scoring_job
from qdfast.search import Search
from qdfast.search.engine import refuse_total_failure
from qdfast.search.evaluation.functions import EvaluateCall
from qdfast.search.evaluation.jobs import Columns, Job

# Added to the engine's first job, so that these never share a number with a meta-generation's.
_FINAL_JOBS, REEVALUATION_JOB = 2**31, 2**30


class Round(ABC):
    ends_generation: ClassVar[bool] = False

    def __init__(self, engine: Engine, call: EvaluateCall) -> None:
        self.engine, self.call = engine, call

    @abstractmethod
    def ask(self, active: Mapping[int, Job]) -> Job | None: ...

    @abstractmethod
    def arguments(self, job: Job) -> Columns: ...

    @abstractmethod
    def tell(self, job: Job) -> bool:
        """Returns whether the round has ended."""

    def offer(self, job: Job) -> Offer:
        blank = np.zeros((len(job.solutions), self.engine.database.feature_dim))
        return job.solutions, job.results["objective"], job.results.get("measures", blank)


class MapRun:
    """MAP-Elites on one map, one batch at a time."""

    def __init__(
        self,
        owner: Round,
        feature_map: FeatureMap,
        archive: GridArchive,
        index: int,
        budget: int,
        effort: Effort,
        initial: int | Floats | None = None,
    ) -> None:
        self._round, self._feature_map, self.archive, self.index = owner, feature_map, archive, index
        engine, self.offers = owner.engine, list[Offer]()
        self._rows_left, self._generations = budget, effort.generations
        seed = engine.key(Stream.SEARCH, index)
        self._search = Search(
            archive,
            effort.emitters,
            bounds=engine.settings["bounds"],
            initial=initial,
            keep_trials=False,
            seed=seed,
        ).engine

    @property
    def is_finished(self) -> bool:
        return len(self.offers) == self._generations or not self._rows_left

    def ask(self, number: int) -> Job:
        self._batch = self._search.open_batch(self._rows_left)
        return self._round.engine.ledger.open(Job(number, self._batch.solutions))

    def arguments(self, job: Job) -> Columns:
        return self._round.call.arguments(job.solutions, self._search.seeds_key(self._batch))

    def tell(self, job: Job) -> None:
        self._batch.solutions, objective, features = offer = self._round.offer(job)
        self._search.close_batch(self._batch, objective, self._feature_map(features), {"features": features})
        self.offers.append(offer)
        self._rows_left -= len(objective)


class Start(Round):
    """Gives an empty database its first entries."""

    def __init__(self, engine: Engine, call: EvaluateCall, budget: int) -> None:
        super().__init__(engine, call)
        self._budget = budget

    def ask(self, active: Mapping[int, Job]) -> Job | None:
        if active:
            return None
        engine, initial, first = self.engine, self.engine.settings["initial"], self.engine.evolver.start_map
        if engine.evaluations and isinstance(initial, np.ndarray):
            initial = len(initial)  # given solutions that all failed are not tried again
        self._run = MapRun(self, first, engine.build(first), 0, self._budget, engine.control.usual, initial)
        return self._run.ask(engine.first_job)

    def arguments(self, job: Job) -> Columns:
        return self._run.arguments(job)

    def tell(self, job: Job) -> bool:
        with signals.uninterrupted():
            self.engine.commit([self.offer(job)])
        return True


class MetaGeneration(Round):
    """Each map gets some batches and then a score. The maps are independent, so they may run side by side."""

    ends_generation = True

    def __init__(
        self, engine: Engine, call: EvaluateCall, evolver: MapEvolver, budget: int, share_left: float
    ) -> None:
        """The maps share the `budget` equally, if it does not last for all their batches.

        `share_left` is the part of the whole run's budget that is not yet spent.
        """
        super().__init__(engine, call)
        self._evolver, self._points = evolver, evolver.sample(engine.key(Stream.MAPS))
        maps = [evolver.map_at(point) for point in self._points]
        archives = engine.build_all(maps)
        efforts = [
            engine.control.effort(share_left, evolver.control_gene_at(point)) for point in self._points
        ]
        self._runs = [
            MapRun(self, feature_map, archive, index, (budget + index) // len(maps), effort)
            for index, (feature_map, archive, effort) in enumerate(zip(maps, archives, efforts, strict=True))
        ]
        self._batches = engine.control.most_generations
        self._scored: dict[int, Columns] = {}

    def ask(self, active: Mapping[int, Job]) -> Job | None:
        for index, run in enumerate(self._runs):
            number = self.engine.first_job + index * (self._batches + 1) + len(run.offers)
            if number not in active and index not in self._scored:
                return self.engine.ledger.open(scoring_job(number)) if run.is_finished else run.ask(number)
        return None

    def arguments(self, job: Job) -> Columns:
        index = self._map_of(job)
        if job.task == META_FITNESS:
            return scoring_arguments(
                job, self._runs[index].archive, self.engine.key(Stream.META_FITNESS, index)
            )
        return self._runs[index].arguments(job)

    def tell(self, job: Job) -> bool:
        if job.task == META_FITNESS:
            self._scored[self._map_of(job)] = job.results
        else:
            self._runs[self._map_of(job)].tell(job)
        if len(self._scored) < len(self._runs):
            return False
        engine, scored = self.engine, [self._scored[index] for index in range(len(self._runs))]
        scores = np.array([score_of(each) for each in scored])
        valid = scores[~np.isnan(scores)].tolist() or [math.nan]
        cost = sum(map(cost_of, scored))
        elites = sum(len(run.archive) for run in self._runs) / len(self._runs)
        with signals.uninterrupted():
            engine.commit([offer for run in self._runs for offer in run.offers], cost)
            self._evolver.update(self._points, scores)
            engine.history.append(
                [engine.evaluations, sum(valid) / len(valid), max(valid), elites, len(engine.database)]
            )
        return True

    def _map_of(self, job: Job) -> int:
        index: int = (job.id - self.engine.first_job) // (self._batches + 1)
        return index


class FinalScore(Round):
    """Scores the resulting map, as the mean of some draws."""

    def __init__(self, engine: Engine, call: EvaluateCall, draws: int) -> None:
        super().__init__(engine, call)
        self._draws, self._scores = draws, list[float]()

    def ask(self, active: Mapping[int, Job]) -> Job | None:
        number = self.engine.first_job + _FINAL_JOBS + len(self._scores)
        return None if active else self.engine.ledger.open(scoring_job(number))

    def arguments(self, job: Job) -> Columns:
        return scoring_arguments(
            job, self.engine.archive, self.engine.key(Stream.FINAL_SCORE, len(self._scores))
        )

    def tell(self, job: Job) -> bool:
        self._scores.append(score_of(job.results))
        if len(self._scores) < self._draws:
            return False
        self.engine.meta_fitness = sum(self._scores) / self._draws
        self.engine.ledger.jobs.clear()
        return True


class Reevaluation(Round):
    """Puts some solutions, with their new results, in the place of the whole database."""

    def ask(self, active: Mapping[int, Job]) -> Job | None:
        return None if active else self.engine.ledger.replacement

    def arguments(self, job: Job) -> Columns:
        return self.call.arguments(job.solutions, self.engine.key(Stream.SEARCH))

    def tell(self, job: Job) -> bool:
        offer = self.offer(job)
        refuse_total_failure(job, failed_rows(*offer))
        with signals.uninterrupted():
            self.engine.empty_database()
            self.engine.commit([offer])
        return True
