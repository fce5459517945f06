"""The emitter of CMA-ME (Fontaine et al. 2020) and CMA-MAE (Fontaine and Nikolaidis 2023)."""

import copy
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, VoronoiArchive
from qdfast.emitters.built_in import MAX_BATCH, BuiltIn, check_sigma, per_gene
from qdfast.emitters.rankings import RANKINGS
from qdfast.emitters.strategies import CMA, MOST_FULL_GENES, Strategy
from qdfast.space import Space


class CMAEmitter(BuiltIn):
    """Runs CMA-ES towards what the archive lacks. An instance that stalls restarts from a random elite.

    Samples outside the bounds are mirrored into them.

    Args:
        sigma: The starting step in the genes' own units, one number or one a gene. The default is a tenth
            of each range.
        batch_size: Solutions from each instance in a generation; the better half become parents.
        instances: Independent CMA-ES runs, computed together.
        ranking: "status" puts new cells first, then improved ones, each by value (CMA-ME). "value" is the
            default with a learning rate (CMA-MAE) and on a Voronoi archive. "objective" is plain CMA-ES.
        restart: "no_improvement" also restarts an instance that added nothing. "converged" does not; it
            is the default with a learning rate, or when ranking by objective.
        diagonal: Learn a scale for each gene instead of a full matrix. The default above 512 genes.
    """

    kind = "cma"
    fixed = ("batch_size", "sigma", "instances", "ranking", "restart", "diagonal")

    def __init__(
        self,
        *,
        sigma: ArrayLike | None = None,
        batch_size: int = 36,
        instances: int = 1,
        ranking: Literal["status", "value", "objective"] | None = None,
        restart: Literal["no_improvement", "converged"] | None = None,
        diagonal: bool | None = None,
    ) -> None:
        super().__init__(checks.integer("batch_size", batch_size, 2))
        self.sigma = check_sigma("sigma", sigma)
        self.instances = checks.integer("instances", instances, 1, MAX_BATCH // self.batch_size)
        self.ranking = checks.choice("ranking", ranking, (None, *RANKINGS))
        self.restart = checks.choice("restart", restart, (None, "no_improvement", "converged"))
        self.diagonal = None if diagonal is None else checks.instance("diagonal", diagonal, bool)

    @property
    def rows(self) -> int:
        return self.instances * self.batch_size

    def make_strategy(self, dim: int) -> Strategy:
        """The strategy to run on this many genes. Override it to use another than CMA-ES."""
        diagonal = dim > MOST_FULL_GENES if self.diagonal is None else self.diagonal
        return CMA(self.instances, dim, self.batch_size, diagonal=diagonal)

    def setup(self, space: Space, archive: Archive) -> None:
        annealed = archive.learning_rate is not None
        ranking = self.ranking or ("value" if annealed or isinstance(archive, VoronoiArchive) else "status")
        patient = annealed or ranking == "objective"
        self._ranking, self._space, self._widths = ranking, space, np.diff(space.bounds).T
        self._needs_gain = self.restart == "no_improvement" or (self.restart is None and not patient)
        self._unit = per_gene("sigma", self.sigma, space, 0.1)
        self._strategy = self.make_strategy(space.dim)
        self._restarting, self._was_told = np.ones(self.instances, bool), False
        self._noise = np.zeros((self.instances, self.batch_size, space.dim))

    def spare(self) -> Self:
        """Further instances, since a strategy cannot sample again before it has learned."""
        return copy.copy(self)

    def ask(self, archive: Archive, rng: np.random.Generator) -> Floats:
        _core.fill_normal(int(rng.integers(2**63)), self._noise)
        if count := int(self._restarting.sum()):
            starts = self._space.x0
            if starts is None or (self._was_told and not archive.empty):
                starts = archive.sample_elites(count, rng=rng)["solution"]
            self._strategy.restart(self._restarting, starts / self._unit)
        samples = self._strategy.sample(self._noise).reshape(-1, self._space.dim)
        samples *= self._unit
        return self._space.mirror(samples)

    def tell(self, solution: Floats, objective: Floats, measures: Floats, added: dict[str, Array]) -> None:
        shape = self.instances, self.batch_size
        status = added["status"].reshape(shape)
        scores = RANKINGS[self._ranking](objective.reshape(shape), status, added["value"].reshape(shape))
        self._strategy.update(self._noise, np.lexsort([-score for score in reversed(scores)]))

        flat = scores[-1].max(axis=1) == scores[-1].min(axis=1)
        # Mirrored many times over, the samples would be uniform whatever the instance has learned.
        too_wide = (self._strategy.deviations() * self._unit > self._widths).all(axis=1)
        gained_nothing = self._needs_gain & ~status.any(axis=1)
        self._restarting, self._was_told = self._strategy.stalled() | flat | too_wide | gained_nothing, True

    def get_state(self) -> dict[str, Array]:
        own = {
            "fresh": self._restarting.copy(),
            "noise": self._noise.copy(),
            "told": np.array(self._was_told),
        }
        return self._strategy.get_state() | own

    def set_state(self, state: dict[str, Array]) -> None:
        self._strategy.set_state(state)
        self._restarting = checks.shaped("fresh", state["fresh"], self._restarting.shape).astype(bool)
        self._noise = checks.finite("noise", state["noise"], self._noise.shape).copy()
        self._was_told = bool(state["told"])
