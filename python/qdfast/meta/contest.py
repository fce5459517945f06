"""A meta-generation of the "auto" form: maps are compared on the database, and then the best are filled."""

import math
from collections import deque
from collections.abc import Mapping

import numpy as np

from qdfast._base import signals
from qdfast._base.checks import Floats
from qdfast.archives import GridArchive
from qdfast.meta.chooser import Comparison, Judging, MapChooser, Terms
from qdfast.meta.engine import Engine, Offer, Stream
from qdfast.meta.feature_map import FeatureMap, to_unit
from qdfast.meta.refiner import SAMPLE_SIZE
from qdfast.meta.rounds import MapRun, Round
from qdfast.meta.scoring import META_FITNESS, cost_of, score_of, scoring_arguments, scoring_job
from qdfast.search.evaluation.functions import EvaluateCall
from qdfast.search.evaluation.jobs import Columns, Job

_SOLUTIONS_PER_COST = 1.5
"""New solutions for each evaluation that the meta-fitness reports, so that it cannot use up the budget."""
_COST_PER_USUAL_SOLUTION = 5
"""What a comparison of many maps may cost, for each solution of an ordinary meta-generation."""
_MAPS_IN_A_PASS = 8
_SCORING_JOBS = 2**29
"""Added to the engine's first job. The jobs that fill the maps count from that one."""


class Contest(Round):
    """It works on a copy of the chooser, so that a broken round can be made again."""

    ends_generation = True

    def __init__(
        self, engine: Engine, call: EvaluateCall, chooser: MapChooser, budget: int, is_random: bool
    ) -> None:
        super().__init__(engine, call)
        self._chooser, self._budget = MapChooser(chooser.selections), budget
        self._chooser.set_state(chooser.get_state())
        batch = sum(emitter["batch_size"] for emitter in engine.settings["emitters"])
        self._usual_rows: int = engine.settings["population"] * engine.settings["generations_per_map"] * batch
        self._judging = self._judge(is_random)
        self._comparison: Comparison | None = next(self._judging)
        self._scores: list[float] = []
        """Of the comparison that is under way."""
        self._full_scores: list[tuple[FeatureMap, float]] = []
        """Those that were not taken on a coarser grid."""
        self._calls = self._cost = 0
        self._built: dict[tuple[FeatureMap, float], GridArchive] = {}
        self._waiting: deque[tuple[FeatureMap, int]] = deque()
        """The maps that are yet to be filled, each with its number of new solutions."""
        self._runs: list[MapRun] = []
        self._run_of: dict[int, MapRun] = {}
        self._offers: list[list[Offer]] = []
        """Those of each map, in the order that the maps were given."""
        self._started = 0

    def ask(self, active: Mapping[int, Job]) -> Job | None:
        first = self.engine.first_job
        if self._comparison:
            number = first + _SCORING_JOBS + self._calls
            return None if active else self.engine.ledger.open(scoring_job(number))
        for run in self._runs:
            number = first + len(run.offers) * len(self._offers) + run.index
            if number not in active and not run.is_finished:
                self._run_of[number] = run
                return run.ask(number)
        return None

    def arguments(self, job: Job) -> Columns:
        if not self._comparison:
            return self._run_of[job.id].arguments(job)
        maps = self._comparison.maps[len(self._scores) :][:_MAPS_IN_A_PASS]
        fineness = self._comparison.fineness
        if (maps[0], fineness) not in self._built:
            built = zip(maps, self.engine.build_all(maps, fineness), strict=True)
            self._built = {(feature_map, fineness): archive for feature_map, archive in built}
        key = self.engine.key(Stream.META_FITNESS, self._comparison.draw)
        return scoring_arguments(job, self._built[maps[0], fineness], key)

    def tell(self, job: Job) -> bool:
        if job.task == META_FITNESS:
            job.arguments = {}  # the ledger keeps the job, which must not keep a whole map alive
            self._take_score(job.results)
        else:
            self._run_of.pop(job.id).tell(job)
        if self._comparison or not all(run.is_finished for run in self._runs):
            return False
        if self._waiting:
            self._start_runs()
            if not all(run.is_finished for run in self._runs):
                return False
        self._commit()
        return True

    def _judge(self, is_random: bool) -> Judging[None]:
        """The champion is scored first, which shows what a call costs."""
        engine, champion = self.engine, self._chooser.champion
        (score,) = yield Comparison([champion], 0)
        archive = self._built[champion, 1.0]
        cost_when_full = self._cost * archive.cells / max(1, len(archive))
        calls = _COST_PER_USUAL_SOLUTION * self._usual_rows / cost_when_full if self._cost else math.inf
        yield from self._chooser.judge(
            Terms(engine.key(Stream.MAPS), engine.evaluations, is_random, score, calls, self._sample_features)
        )

    def _sample_features(self) -> Floats:
        database = self.engine.database
        return to_unit(database.data(at_most=SAMPLE_SIZE)["features"], database.ranges)

    def _take_score(self, results: Columns) -> None:
        assert self._comparison
        if self._comparison.fineness == 1:
            self._full_scores.append((self._comparison.maps[len(self._scores)], score_of(results)))
        self._scores.append(score_of(results))
        self._calls, self._cost = self._calls + 1, self._cost + cost_of(results)
        # Then no later map is scored either, so a run with a larger budget finds the same first jobs.
        is_spent = (1 + _SOLUTIONS_PER_COST) * self._cost > self._budget
        while self._comparison and (is_spent or len(self._scores) == len(self._comparison.maps)):
            scores = np.array(self._scores + [math.nan] * (len(self._comparison.maps) - len(self._scores)))
            self._scores = []
            try:
                self._comparison = self._judging.send(scores)
            except StopIteration:
                self._comparison, self._built = None, {}
                self._share_out()

    def _share_out(self) -> None:
        chooser = self._chooser
        rows = chooser.pace * max(self._usual_rows, round(_SOLUTIONS_PER_COST * self._cost))
        rows, rivals = max(0, min(rows, self._budget - self._cost)), chooser.rivals
        each = int((1 - chooser.champion_share) * rows / max(1, len(rivals)))
        self._waiting.append((chooser.champion, rows - each * len(rivals)))
        self._waiting.extend((rival, each) for rival in rivals if each)
        self._offers = [[] for _ in self._waiting]

    def _start_runs(self) -> None:
        """Only a few maps at a time, which bounds the memory."""
        engine = self.engine
        wave = [self._waiting.popleft() for _ in range(min(len(self._waiting), _MAPS_IN_A_PASS))]
        archives, self._runs = engine.build_all([feature_map for feature_map, _ in wave]), []
        if not self._started:
            self._champions_archive = archives[0]
        for (feature_map, rows), archive in zip(wave, archives, strict=True):
            effort = engine.control.usual._replace(generations=rows)  # so that only the rows limit it
            self._runs.append(MapRun(self, feature_map, archive, self._started, rows, effort))
            self._offers[self._started] = self._runs[-1].offers
            self._started += 1

    def _commit(self) -> None:
        engine, champion, archive = self.engine, self._chooser.champion, self._champions_archive
        valid = [(each, score) for each, score in self._full_scores if not math.isnan(score)]
        own = [score for each, score in valid if each is champion] or [self._full_scores[0][1]]
        best = max((score for _, score in valid), default=math.nan)
        with signals.uninterrupted():
            engine.commit([offer for offers in self._offers for offer in offers], self._cost)
            engine.evolver = self._chooser
            engine.keep(archive)
            engine.history.append(
                [engine.evaluations, sum(own) / len(own), best, len(archive), len(engine.database)]
            )
