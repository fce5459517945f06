"""The emitter of CMA-ME (Fontaine et al. 2020), CMA-MAE (Fontaine and Nikolaidis 2023) and their kin."""

from typing import Literal

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, PendingArchive
from qdfast.emitters.built_in import GivenSigma, per_gene
from qdfast.emitters.evolving import EvolvingEmitter, SelectionRule, starting_points
from qdfast.emitters.folding import Folding
from qdfast.emitters.instances import Restart
from qdfast.emitters.margin import Margin
from qdfast.emitters.rankers import Ranking
from qdfast.emitters.reach import LEVELS, best_level
from qdfast.emitters.strategies import CMA, LMMA, MOST_FULL_GENES, OpenAI, Strategy
from qdfast.space import Space

_OPENAI_RATE = 0.5


class CMAEmitter(EvolvingEmitter):
    """Runs CMA-ES towards what the archive lacks. An instance that stalls restarts from a random elite.

    Samples are folded smoothly into the bounds. Where most samples fail and shorter steps do better,
    instances restart with those. Integers and choices are rounded, with a margin that keeps their neighbours
    in reach. Infeasible samples rank last, by their violation.

    Args:
        sigma: The starting step in the genes' own units, one number, one a gene, or some by name. The default
            is a tenth of each range.
        batch_size: Solutions from each instance in a generation.
        strategy: In place of "cma", "lm_ma" learns a few directions (LM-MA-ES), and "openai" follows an
            estimated gradient with a fixed sigma (OpenAI-ES). Both are for thousands of genes.
        diagonal: For "cma": learn a scale for each gene instead of a full matrix. The default above 512
            genes.
        learning_rate: For "openai": Adam's step, in sigmas. The default is 0.5.
    """

    kind = "cma"
    fixed = (*EvolvingEmitter.fixed, "strategy", "diagonal", "learning_rate")

    def __init__(
        self,
        *,
        sigma: GivenSigma = None,
        batch_size: int = 36,
        instances: int = 1,
        ranking: Ranking = None,
        added_first: bool = False,
        selection: SelectionRule = "half",
        restart: Restart | None = None,
        strategy: Literal["cma", "lm_ma", "openai"] = "cma",
        diagonal: bool | None = None,
        learning_rate: float | None = None,
    ) -> None:
        rules = added_first, selection, restart
        super().__init__(checks.integer("batch_size", batch_size, 2), sigma, instances, ranking, rules)
        self.strategy = checks.choice("strategy", strategy, ("cma", "lm_ma", "openai"))
        self.diagonal = None if diagonal is None else checks.instance("diagonal", diagonal, bool)
        self.learning_rate = (
            None if learning_rate is None else checks.positive("learning_rate", learning_rate, 1e3)
        )
        for name, owner in ("diagonal", "cma"), ("learning_rate", "openai"):
            if getattr(self, name) is not None and strategy != owner:
                raise TypeError(f'{name}= is for strategy="{owner}", and not for "{strategy}"')
        if strategy == "openai" and self.batch_size % 2:
            raise ValueError(
                f'strategy="openai" samples in pairs, so batch_size must be even, got {batch_size}'
            )
        if strategy == "openai" and selection == "filter":
            raise TypeError('strategy="openai" learns from every sample, so it takes no selection="filter"')

    @property
    def rows(self) -> int:
        return self.instances * self.batch_size

    def make_strategy(self, dim: int) -> Strategy:
        """The strategy to run on this many genes. Override it to use one of your own."""
        if self.strategy == "lm_ma":
            return LMMA(self.instances, dim, self.batch_size)
        if self.strategy == "openai":
            return OpenAI(self.instances, dim, self.learning_rate or _OPENAI_RATE)
        diagonal = dim > MOST_FULL_GENES if self.diagonal is None else self.diagonal
        return CMA(self.instances, dim, self.batch_size, diagonal=diagonal)

    def setup(self, space: Space, archive: Archive) -> None:
        self._space, self._x0, self._archive = space, space.x0, archive
        folding = self._folding = Folding(space, self._starting_steps(space))
        self.start_instances(self.make_strategy(folding.dim), self.batch_size, archive)
        self._margin = None
        if space.variables and space.variables.is_discrete[folding.free].any():
            self._margin = Margin(
                space.variables, folding.free, folding.unit, (self.instances, self.batch_size)
            )
        self._tally = np.zeros((2, LEVELS))
        """The first samples after a restart that were tried, and that were valid, with each starting step."""
        self._was_told = False

    def ask(self, archive: Archive, rng: np.random.Generator) -> Floats:
        def starts(count: int) -> Floats:
            return self._folding.samples(
                starting_points(count, archive, self._x0, rng, is_first=not self._was_told)
            )

        running, strategy = self.running, self.running.strategy
        running.prepare(starts, rng)
        if running.restarting.any():
            strategy.sigma[running.restarting] *= 0.5 ** best_level(*self._tally)
        samples = strategy.sample(running.noise)
        if self._margin:
            self._margin.stretch[running.restarting] = 1
            self._margin.widen(samples, strategy.mean)
        solutions = self._folding.solutions(samples.reshape(-1, self._folding.dim))
        return self._space.clip(solutions) if self._margin else solutions

    def tell(self, solution: Floats, objective: Floats, measures: Floats, added: dict[str, Array]) -> None:
        running, strategy = self.running, self.running.strategy
        has_x0 = not self._was_told and self._x0 is not None and np.array_equal(solution[0], self._x0)
        if has_x0:
            running.noise[0, 0] = 0  # the search put x0, which is the mean, in that sample's place
        if running.restarting.any() and not self._archive.empty:  # or nothing valid is known to be near
            first = added["value"].reshape(self.instances, -1)[running.restarting].ravel()[int(has_x0) :]
            self._tally[:, best_level(*self._tally)] += np.array([first.size, (first > -np.inf).sum()])
        earlier_mean = strategy.mean.copy() if self._margin else strategy.mean
        running.learn(objective, measures, added)
        if self._margin:
            self._margin.correct(strategy, earlier_mean)
        if self._space.is_boxed:
            # Folded many times over, the samples would be uniform whatever the instance has learned.
            running.restarting |= (strategy.deviations() > self._folding.widths).all(axis=1)
        self._was_told = True

    def get_state(self) -> dict[str, Array]:
        own = {
            "tally": self._tally.copy(),
            "margin": self._folding.margin.copy(),
            "told": np.array(self._was_told),
        }
        return (
            self.running.get_state(with_ranker=not isinstance(self._archive, PendingArchive))
            | own
            | ({"stretch": self._margin.stretch.copy()} if self._margin else {})
        )

    def set_state(self, state: dict[str, Array]) -> None:
        self.running.set_state(state)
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
