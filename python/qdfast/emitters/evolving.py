"""What the emitters that run an evolution strategy share: their settings, and the parts that those name."""

import copy
from typing import ClassVar, Literal, Self

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives import Archive, DNSArchive, VoronoiArchive
from qdfast.emitters.built_in import MAX_BATCH, BuiltIn, GivenSigma, check_sigma
from qdfast.emitters.instances import Instances, Restart, Rules
from qdfast.emitters.rankers import (
    RANKERS,
    LearningRanker,
    Ranker,
    Ranking,
    checked_ranking,
    is_users_own,
    ranking_settings,
)
from qdfast.emitters.results import Results
from qdfast.emitters.strategies import Strategy
from qdfast.storage import State

SelectionRule = Literal["half", "filter"]


class EvolvingEmitter(BuiltIn):
    """Both CMA emitters also take these arguments.

    Args:
        instances: Independent runs of the strategy, computed together.
        ranking: What the strategy seeks. "status" puts new cells first, then improved ones, each by value
            (CMA-ME). "value" is the default with a learning rate (CMA-MAE), and on a Voronoi or DNS archive.
            "objective" is plain optimisation. "direction" heads a random way in the measures until it
            restarts. "novelty" and "competition", which weighs novelty against local competition, need a
            `ProximityArchive`. "density" and "discount" are a `DensityRanker` and a `DiscountRanker` with
            their defaults. It also takes one of those, or a `Ranker` of your own.
        added_first: Rank in two stages: new cells, then improved ones, then the rest, and each by `ranking`.
        selection: The parents are the better "half" of the samples, or with "filter", as many as were added.
        restart: An instance always restarts once it has stalled. "no_improvement" also restarts one that
            added nothing, and a number does so after that many generations. "converged" does neither. It is
            the default with a learning rate, and when ranking by objective, novelty, density or discount.
    """

    fixed: ClassVar[tuple[str, ...]] = (
        "batch_size",
        "sigma",
        "instances",
        "ranking",
        "added_first",
        "selection",
        "restart",
    )
    running: Instances
    lender: Self | None = None
    """The emitter whose ranker this spare shares."""

    def __init__(
        self,
        batch_size: int,
        sigma: GivenSigma,
        instances: int,
        ranking: Ranking,
        rules: tuple[bool, str, Restart | None],
    ) -> None:
        super().__init__(batch_size)
        added_first, selection, restart = rules
        self.sigma = check_sigma("sigma", sigma)
        self.instances = checks.integer("instances", instances, 1, MAX_BATCH // self.batch_size)
        self.ranking = checked_ranking(ranking)
        self.added_first = checks.instance("added_first", added_first, bool)
        self.selection = checks.choice("selection", selection, ("half", "filter"))
        self.restart: Restart | None = (
            checks.choice("restart", restart, (None, "no_improvement", "converged"))
            if isinstance(restart, str | None)
            else checks.integer("restart", restart)
        )

    @property
    def settings(self) -> State:
        return super().settings | {"ranking": ranking_settings(self.ranking)}

    @property
    def is_changed(self) -> bool:
        return super().is_changed or is_users_own(self.ranking)

    @property
    def is_under_way(self) -> bool:  # type: ignore[override]
        return "running" in vars(self) and not self.running.restarting.any()

    def spare(self) -> Self:
        """Further instances, since a strategy cannot sample again before it has learned."""
        twin = copy.copy(self)
        twin.lender = self if isinstance(self.running.ranker, LearningRanker) else None
        return twin

    def observe(self, results: Results) -> None:
        self.running.observe(results)

    def start_instances(self, strategy: Strategy, samples: int, archive: Archive) -> None:
        ranker = self.lender.running.ranker if self.lender else self._new_ranker(archive)
        is_patient = ranker.is_patient or archive.learning_rate is not None
        restart = self.restart or ("converged" if is_patient else "no_improvement")
        rules = Rules(self.added_first, self.selection, restart)
        self.running = Instances(
            strategy, ranker, rules, (self.instances, samples), owns_ranker=not self.lender
        )

    def _new_ranker(self, archive: Archive) -> Ranker:
        by_value = archive.learning_rate is not None or isinstance(archive, VoronoiArchive | DNSArchive)
        given = self.ranking or ("value" if by_value else "status")
        ranker = copy.deepcopy(given) if isinstance(given, Ranker) else RANKERS[given]()
        ranker.setup(archive, self.instances)
        return ranker


def starting_points(
    count: int, archive: Archive, x0: Floats | None, rng: np.random.Generator, *, is_first: bool
) -> Floats:
    """Random elites, or `x0` while there are none. The first instance always begins at `x0`."""
    if x0 is not None and archive.empty:
        return np.tile(x0, (count, 1))
    starts = archive.draw_parents(count, rng)
    return np.vstack([x0, starts[1:]]) if x0 is not None and is_first else starts
