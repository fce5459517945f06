"""What both gradient emitters do in turn: learn the gradients at some solutions, then branch from them."""

import numpy as np

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.archives.extras import JACOBIAN
from qdfast.emitters.built_in import Sigma, per_gene
from qdfast.emitters.rankers.base import refuse_several_objectives
from qdfast.space import Space

_DEFAULT_SHARE = 0.3


class Branching:
    """Gradients are measured in `units`, a sigma for each gene, so the genes' own units do not matter."""

    def __init__(self, count: int, space: Space, archive: Archive, sigma: Sigma) -> None:
        refuse_several_objectives("a gradient emitter", archive)
        moves = space.bounds[:, 0] < space.bounds[:, 1]
        if space.variables:
            moves &= ~space.variables.is_discrete
        if not moves.any():
            raise TypeError("gradients move only real variables, and these bounds have none that is free")
        self.units = per_gene("sigma", sigma, space, _DEFAULT_SHARE) * moves
        self._bounds, self._shape = space.bounds, (count, 1 + archive.measure_dim, space.dim)
        self.origins, self._jacobians = np.zeros((count, space.dim)), np.empty(0)

    @property
    def has_gradients(self) -> bool:
        return bool(self._jacobians.size)

    def take(self, origins: Floats, added: dict[str, Array]) -> None:
        """A single origin stands for all. A batch in which all failed has no gradients."""
        self.origins[:], self._jacobians = origins, added.get(JACOBIAN, np.empty(0))
        if len(self._jacobians) == 1:
            self._jacobians = self._jacobians.repeat(len(self.origins), axis=0)

    def forget_gradients(self) -> None:
        self._jacobians = np.empty(0)

    def children(self, weights: Floats, rng: np.random.Generator, *, normalises: bool = True) -> Floats:
        """`weights` has a row for each child, with a number for each gradient. Siblings follow each other."""
        _, gradients, genes = self._shape
        children = np.empty((weights.size // gradients, genes))
        rule = self._bounds, self.units, normalises, gradients
        _core.branch(rule, (self.origins, self._jacobians), weights, int(rng.integers(2**63)), children)
        return children

    def get_state(self) -> dict[str, Array]:
        return {"origins": self.origins.copy(), "jacobians": self._jacobians.copy()}

    def set_state(self, state: dict[str, Array]) -> None:
        saved = state["jacobians"]
        self.origins = checks.finite("origins", state["origins"], self.origins.shape).copy()
        self._jacobians = checks.floats("jacobians", saved, self._shape if saved.size else (0,)).copy()
