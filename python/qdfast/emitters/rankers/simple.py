"""The rankers that need no more than a batch's results and what the archive said of them."""

import numpy as np
from numpy.typing import NDArray

from qdfast import _core
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, ProximityArchive
from qdfast.emitters.rankers.base import (
    BuiltInRanker,
    Scores,
    places,
    refuse_several_objectives,
)


class StatusRanker(BuiltInRanker):
    kind = "status"

    def scores(self, objective: Floats, measures: Floats, added: dict[str, Array]) -> Scores:
        return added["status"], added["value"]


class ValueRanker(BuiltInRanker):
    kind = "value"

    def scores(self, objective: Floats, measures: Floats, added: dict[str, Array]) -> Scores:
        return added["value"]


class ObjectiveRanker(BuiltInRanker):
    kind, is_patient = "objective", True

    def setup(self, archive: Archive, instances: int) -> None:
        refuse_several_objectives('ranking="objective"', archive)

    def scores(self, objective: Floats, measures: Floats, added: dict[str, Array]) -> Scores:
        return objective


class DirectionRanker(BuiltInRanker):
    """Each instance heads in a random direction of the measures, which no range's width can favour."""

    kind = "direction"

    def setup(self, archive: Archive, instances: int) -> None:
        self._archive, self.directions = archive, np.zeros((instances, archive.measure_dim))

    def restart(self, chosen: NDArray[np.bool_], rng: np.random.Generator) -> None:
        self.directions[chosen] = rng.standard_normal(self.directions[chosen].shape)

    def scores(self, objective: Floats, measures: Floats, added: dict[str, Array]) -> Scores:
        return np.asarray(np.vecdot(places(self._archive, measures), self.directions[:, None]))


class NoveltyRanker(BuiltInRanker):
    kind, is_patient = "novelty", True

    def setup(self, archive: Archive, instances: int) -> None:
        if not isinstance(archive.like_real, ProximityArchive):
            raise TypeError('ranking="novelty" needs a ProximityArchive; with others, try ranking="density"')

    def scores(self, objective: Floats, measures: Floats, added: dict[str, Array]) -> Scores:
        return added.get("novelty", added["value"])  # a batch of failures has none


class CompetitionRanker(BuiltInRanker):
    """NSGA-II's order on novelty and local competition (Lehman and Stanley 2011)."""

    kind = "competition"

    def setup(self, archive: Archive, instances: int) -> None:
        if not (isinstance(own := archive.like_real, ProximityArchive) and own.local_competition):
            raise TypeError('ranking="competition" needs a ProximityArchive with local_competition=True')

    def scores(self, objective: Floats, measures: Floats, added: dict[str, Array]) -> Scores:
        if "novelty" not in added:
            return added["value"]
        points = np.stack([added["novelty"], added["local_competition"]], axis=-1)
        front, crowding = _core.pareto_standings(points, 2, objective.shape[1]).T.reshape(2, *objective.shape)
        return -front, crowding
