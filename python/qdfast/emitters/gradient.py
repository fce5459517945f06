"""The emitter of OMG-MEGA and OG-MAP-Elites (Fontaine and Nikolaidis 2021)."""

import copy
from typing import Self

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.emitters.branching import Branching
from qdfast.emitters.built_in import BuiltIn, GivenSigma, check_sigma, per_gene
from qdfast.emitters.evolving import starting_points
from qdfast.emitters.variation import GaussianEmitter
from qdfast.space import Space


class GradientEmitter(BuiltIn):
    """Moves elites along a random mix of their gradients, uphill in the objective (OMG-MEGA).

    It takes two generations in turn: one evaluates some elites again for their Jacobians, and the next has a
    child of each. Children are clipped to the bounds. Integers and choices stay as they are.

    Args:
        sigma: The usual length of the step along each gradient, in the genes' own units: one number, one a
            gene, or some by name. The default is 30% of each range.
        batch_size: Solutions in a generation.
        noise: Add normal noise of this size to each elite first.
        measure_gradients: Without them, each step is `sigma` times the objective's gradient, and not random.
            With `normalise=False` too, that is OG-MAP-Elites.
        normalise: Whether each gradient is first scaled to a length of 1.
    """

    kind = "gradient"
    fixed = ("batch_size", "sigma", "noise", "measure_gradients", "normalise")

    def __init__(
        self,
        *,
        sigma: GivenSigma = None,
        batch_size: int = 64,
        noise: GivenSigma = None,
        measure_gradients: bool = True,
        normalise: bool = True,
    ) -> None:
        super().__init__(batch_size)
        self.sigma, self.noise = check_sigma("sigma", sigma), check_sigma("noise", noise)
        self.measure_gradients = checks.instance("measure_gradients", measure_gradients, bool)
        self.normalise = checks.instance("normalise", normalise, bool)
        if not normalise and sigma is None:
            raise TypeError("with normalise=False the step depends on the function's units, so give sigma=")

    @property
    def needs_jacobian(self) -> bool:  # type: ignore[override]
        return not self.is_under_way

    @property
    def is_under_way(self) -> bool:  # type: ignore[override]
        return "_branching" in vars(self) and self._branching.has_gradients

    def setup(self, space: Space, archive: Archive) -> None:
        self._x0, self._noisy_copies = space.x0, None
        self._branching = Branching(self.batch_size, space, archive, self.sigma)
        if self.noise is not None:
            per_gene("noise", self.noise, space, 1)  # so that an error names this argument
            self._noisy_copies = GaussianEmitter(sigma=self.noise, batch_size=self.batch_size)
            self._noisy_copies.setup(space, archive)

    def spare(self) -> Self:
        return copy.copy(self)

    def ask(self, archive: Archive, rng: np.random.Generator) -> Floats:
        if self.needs_jacobian:
            if self._noisy_copies:
                return self._noisy_copies.ask(archive, rng)
            is_at_start = archive.empty and self._x0 is not None
            return starting_points(
                1 if is_at_start else self.batch_size, archive, self._x0, rng, is_first=False
            )
        weights = np.zeros((self.batch_size, 1 + archive.measure_dim))
        if self.measure_gradients:
            rng.standard_normal(out=weights)
        weights[:, 0] = np.abs(weights[:, 0]) if self.measure_gradients else 1
        return self._branching.children(weights, rng, normalises=self.normalise)

    def tell(self, solution: Floats, objective: Floats, measures: Floats, added: dict[str, Array]) -> None:
        if self.needs_jacobian:
            self._branching.take(solution, added)
        else:
            self._branching.forget_gradients()

    def get_state(self) -> dict[str, Array]:
        return self._branching.get_state()

    def set_state(self, state: dict[str, Array]) -> None:
        self._branching.set_state(state)
