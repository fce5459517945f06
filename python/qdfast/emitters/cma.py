"""The emitter of CMA-ME (Fontaine et al. 2020) and CMA-MAE (Fontaine and Nikolaidis 2023)."""

import copy
from typing import Literal, Self

import numpy as np

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, VoronoiArchive
from qdfast.emitters.built_in import MAX_BATCH, BuiltIn, GivenSigma, check_sigma, per_gene
from qdfast.emitters.folding import Folding
from qdfast.emitters.margin import Margin
from qdfast.emitters.rankings import RANKINGS
from qdfast.emitters.reach import LEVELS, best_level
from qdfast.emitters.strategies import CMA, MOST_FULL_GENES, Strategy
from qdfast.space import Space


class CMAEmitter(BuiltIn):
    """Runs CMA-ES towards what the archive lacks. An instance that stalls restarts from a random elite.

    Samples are folded smoothly into the bounds. Where most samples fail and shorter steps do better,
    instances restart with those. Integers and choices are rounded, with a margin that keeps their neighbours
    in reach. Infeasible samples rank last, by their violation.

    Args:
        sigma: The starting step in the genes' own units, one number, one a gene, or some by name. The default
            is a tenth of each range.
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
        sigma: GivenSigma = None,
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
        self._ranking, self._space, self._x0, self._archive = ranking, space, space.x0, archive
        self._needs_gain = self.restart == "no_improvement" or (self.restart is None and not patient)
        if ranking == "objective" and archive.objective_form.count > 1:
            raise TypeError(
                f'ranking="objective" does not work with objectives={archive.objective_form.count}'
            )
        folding = self._folding = Folding(space, self._starting_steps(space))
        self._strategy, self._margin = self.make_strategy(folding.dim), None
        if space.variables and space.variables.is_discrete[folding.free].any():
            self._margin = Margin(
                space.variables, folding.free, folding.unit, (self.instances, self.batch_size)
            )
        self._tally = np.zeros((2, LEVELS))
        """The first samples after a restart that were tried, and that were valid, with each starting step."""
        self._restarting, self._was_told = np.ones(self.instances, bool), False
        self._noise = np.zeros((self.instances, self.batch_size, self._folding.dim))

    def spare(self) -> Self:
        """Further instances, since a strategy cannot sample again before it has learned."""
        return copy.copy(self)

    def ask(self, archive: Archive, rng: np.random.Generator) -> Floats:
        _core.fill_normal(int(rng.integers(2**63)), self._noise)
        if count := int(self._restarting.sum()):
            self._strategy.restart(self._restarting, self._folding.samples(self._starts(count, archive, rng)))
            self._strategy.sigma[self._restarting] *= 0.5 ** best_level(*self._tally)
        samples = self._strategy.sample(self._noise)
        if self._margin:
            self._margin.stretch[self._restarting] = 1
            self._margin.widen(samples, self._strategy.mean)
        solutions = self._folding.solutions(samples.reshape(-1, self._folding.dim))
        return self._space.clip(solutions) if self._margin else solutions

    def tell(self, solution: Floats, objective: Floats, measures: Floats, added: dict[str, Array]) -> None:
        shape = self.instances, self.batch_size
        status, value = added["status"].reshape(shape), added["value"].reshape(shape)
        has_x0 = not self._was_told and self._x0 is not None and np.array_equal(solution[0], self._x0)
        if has_x0:
            self._noise[0, 0] = 0  # the search put x0, which is the mean, in that sample's place
        scores = RANKINGS[self._ranking](objective.reshape(*shape, -1)[..., 0], status, value)
        if "violation" in added:
            scores = -added["violation"].reshape(shape), *scores
        earlier_mean = self._strategy.mean.copy() if self._margin else self._strategy.mean
        self._strategy.update(self._noise, np.lexsort([-score for score in reversed(scores)]))
        if self._margin:
            self._margin.correct(self._strategy, earlier_mean)
        if self._restarting.any() and not self._archive.empty:  # or nothing valid is known to be near
            first = value[self._restarting].ravel()[int(has_x0) :]
            self._tally[:, best_level(*self._tally)] += np.array([first.size, (first > -np.inf).sum()])

        flat = np.logical_and.reduce([score.max(axis=1) == score.min(axis=1) for score in scores])
        # Folded many times over, the samples would be uniform whatever the instance has learned.
        too_wide = (self._strategy.deviations() > self._folding.widths).all(axis=1)
        gained_nothing = self._needs_gain & ~status.any(axis=1)
        if "violation" in added:  # an instance that is still closing in on a thin region has had no chance
            gained_nothing &= (added["violation"].reshape(shape) == 0).mean(axis=1) > 0.25
        self._restarting, self._was_told = self._strategy.stalled() | flat | too_wide | gained_nothing, True

    def get_state(self) -> dict[str, Array]:
        own = {
            "fresh": self._restarting.copy(),
            "noise": self._noise.copy(),
            "tally": self._tally.copy(),
            "margin": self._folding.margin.copy(),
            "told": np.array(self._was_told),
        }
        return (
            self._strategy.get_state()
            | own
            | ({"stretch": self._margin.stretch.copy()} if self._margin else {})
        )

    def set_state(self, state: dict[str, Array]) -> None:
        self._strategy.set_state(state)
        self._restarting = checks.shaped("fresh", state["fresh"], self._restarting.shape).astype(bool)
        self._noise = checks.finite("noise", state["noise"], self._noise.shape).copy()
        self._tally = checks.finite("tally", state["tally"], self._tally.shape).copy()
        self._folding.margin = checks.finite("margin", state["margin"], (self._folding.dim,)).copy()
        self._was_told = bool(state["told"])
        if self._margin:
            self._margin.stretch = checks.finite(
                "stretch", state["stretch"], self._margin.stretch.shape
            ).copy()

    def _starting_steps(self, space: Space) -> Floats:
        steps = per_gene("sigma", self.sigma, space, 0.1)
        if self.sigma is not None or not space.variables:
            return steps
        # A tenth of a short range would never leave its integer, and every choice is as near as any other.
        least = [
            0 if each.log or each.kind == "real" else max(0.4, 2.5 * step * (each.kind == "choice"))
            for each, step in zip(space.variables.variables, steps, strict=True)
        ]
        return np.asarray(np.maximum(steps, least))

    def _starts(self, count: int, archive: Archive, rng: np.random.Generator) -> Floats:
        """Random elites, or `x0` while there are none. The first instance always begins at `x0`."""
        if self._x0 is not None and archive.empty:
            return self._x0[None]
        starts = archive.draw_parents(count, rng)
        return starts if self._x0 is None or self._was_told else np.vstack([self._x0, starts[1:]])
