"""The emitter of CMA-MEGA (Fontaine and Nikolaidis 2021) and CMA-MAEGA (Fontaine and Nikolaidis 2023)."""

from typing import Literal

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, PendingArchive
from qdfast.emitters.adam import adam_step
from qdfast.emitters.branching import Branching
from qdfast.emitters.built_in import GivenSigma
from qdfast.emitters.evolving import EvolvingEmitter, SelectionRule, starting_points
from qdfast.emitters.instances import Restart
from qdfast.emitters.rankers import Ranking
from qdfast.emitters.strategies import CMA, MOST_FULL_GENES
from qdfast.emitters.strategies.base import sample_weights
from qdfast.space import Space

_DEFAULT_RATES = {"ascent": 1.0, "adam": 0.01}


class GradientCMAEmitter(EvolvingEmitter):
    """Runs CMA-ES on how to mix the gradients of the objective and the measures (CMA-MEGA, CMA-MAEGA).

    It takes two generations in turn: one evaluates each instance's point for its Jacobian, and the next has
    branches from it. The point then moves towards the best of them. Branches are clipped to the bounds.
    Integers and choices stay as they are, and a gradient of 0 gives way to a random direction.

    Args:
        sigma: The starting length of the step along each gradient, in the genes' own units: one number, one a
            gene, or some by name. The default is 30% of each range.
        batch_size: Solutions from each instance in those two generations: its point, and the branches.
        optimizer: How the point moves: plain "ascent", or "adam".
        learning_rate: For "ascent", the share of the way to the best branches, by default all of it. For
            "adam", its step in sigmas, by default 0.01.
    """

    kind = "gradient_cma"
    fixed = (*EvolvingEmitter.fixed, "optimizer", "learning_rate")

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
        optimizer: Literal["ascent", "adam"] = "ascent",
        learning_rate: float | None = None,
    ) -> None:
        rules = added_first, selection, restart
        super().__init__(checks.integer("batch_size", batch_size, 3), sigma, instances, ranking, rules)
        self.optimizer = checks.choice("optimizer", optimizer, _DEFAULT_RATES)
        rate = _DEFAULT_RATES[optimizer] if learning_rate is None else learning_rate
        self.learning_rate = checks.positive("learning_rate", rate, 1e3)

    @property
    def rows(self) -> int:
        """The mean of its two generations."""
        return (self.instances * self.batch_size + 1) // 2

    @property
    def needs_jacobian(self) -> bool:  # type: ignore[override]
        return not ("_branching" in vars(self) and self._branching.has_gradients)

    @property
    def is_under_way(self) -> bool:  # type: ignore[override]
        return super().is_under_way or not self.needs_jacobian

    def setup(self, space: Space, archive: Archive) -> None:
        self._space, self._is_pending, self._was_told = space, isinstance(archive, PendingArchive), False
        self._branching = Branching(self.instances, space, archive, self.sigma)
        gradients, branches = 1 + archive.measure_dim, self.batch_size - 1
        strategy = CMA(self.instances, gradients, branches, diagonal=gradients > MOST_FULL_GENES)
        self.start_instances(strategy, branches, archive)
        units = self._branching.units
        self._diagonal = np.linalg.norm(np.ptp(space.bounds[units > 0], axis=1) / units[units > 0])
        self._moments = np.zeros((2, self.instances, space.dim if self.optimizer == "adam" else 0))
        self._steps = np.zeros((self.instances, 1))

    def ask(self, archive: Archive, rng: np.random.Generator) -> Floats:
        running = self.running
        if self.needs_jacobian:
            points, count = self._branching.origins.copy(), int(np.count_nonzero(running.restarting))
            if count:
                x0, is_first = self._space.x0, not self._was_told
                points[running.restarting] = starting_points(count, archive, x0, rng, is_first=is_first)
            return points
        running.prepare(lambda count: np.zeros((count, running.strategy.dim)), rng)
        self._moments[:, running.restarting] = self._steps[running.restarting] = 0
        return self._branching.children(running.strategy.sample(running.noise), rng)

    def tell(self, solution: Floats, objective: Floats, measures: Floats, added: dict[str, Array]) -> None:
        running, branching, self._was_told = self.running, self._branching, not self._is_pending
        if self.needs_jacobian:
            branching.take(solution, added)
            running.restarting |= not branching.has_gradients
            return
        order, parents = running.learn(objective, measures, added)
        # Wider than the bounds, nearly all branches would be clipped.
        running.restarting |= running.strategy.deviations().min(axis=1) > self._diagonal
        points, branches = branching.origins, solution.reshape(self.instances, -1, self._space.dim)
        towards = (np.einsum("ki,kij->kj", sample_weights(order, parents), branches) - points) * (
            parents > 0
        )[:, None]
        if self.optimizer == "adam":
            self._steps += 1
            units = branching.units
            in_units = np.divide(towards, units, out=np.zeros_like(towards), where=units > 0)
            step = units * adam_step(self._moments, in_units, self._steps, self.learning_rate)
        else:
            step = self.learning_rate * towards
        branching.origins = self._space.clip(points + step)
        branching.forget_gradients()

    def get_state(self) -> dict[str, Array]:
        if self._is_pending:  # it has learned nothing yet, and its sizes will follow the measures
            return {}
        own = {"moments": self._moments.copy(), "steps": self._steps.copy(), "told": np.array(self._was_told)}
        return self.running.get_state(with_ranker=True) | self._branching.get_state() | own

    def set_state(self, state: dict[str, Array]) -> None:
        if state:
            self.running.set_state(state)
            self._branching.set_state(state)
            self._moments = checks.finite("moments", state["moments"], self._moments.shape).copy()
            self._steps = checks.finite("steps", state["steps"], self._steps.shape).copy()
            self._was_told = bool(state["told"])
