"""The interface of an evolution strategy."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats


class Strategy(ABC):
    """Subclass this to write an evolution strategy, as several independent instances. It needs `update`.

    It starts with a `mean` of shape (instances, dim) and a `sigma` of 1 for each instance. Genes are in
    units of the emitter's sigma, and the emitter ranks the samples, keeps them within the bounds and decides
    on restarts. Checkpoints keep every array attribute whose name has no leading underscore.
    """

    def __init__(self, instances: int, dim: int) -> None:
        self.dim = dim
        self.mean, self.sigma = np.zeros((instances, dim)), np.ones(instances)

    def restart(self, chosen: NDArray[np.bool_], mean: Floats) -> None:
        """Start the chosen instances afresh, at these means."""
        self.mean[chosen], self.sigma[chosen] = mean, 1

    def sample(self, noise: Floats) -> Floats:
        """Turn standard normal noise of shape (instances, population, dim) into a new array of samples."""
        return self.mean[:, None] + self.sigma[:, None, None] * noise

    @abstractmethod
    def update(self, noise: Floats, order: NDArray[np.intp]) -> None:
        """Learn from the samples of `noise`. `order` lists each instance's samples, best first."""

    def deviations(self) -> Floats:
        """The standard deviation of each gene in each instance."""
        return np.broadcast_to(self.sigma[:, None], self.mean.shape)

    def stalled(self) -> NDArray[np.bool_]:
        """Which instances have collapsed or blown up, and need a restart."""
        widest = self.deviations().max(axis=1)
        return np.asarray(~((widest > 1e-11) & (widest < 1e8)))

    def get_state(self) -> dict[str, Array]:
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return {name: array.copy() for name, array in arrays.items() if not name.startswith("_")}

    def set_state(self, state: dict[str, Array]) -> None:
        for name, array in self.get_state().items():
            setattr(self, name, checks.shaped(name, checks.numeric(name, state[name]), array.shape).copy())
