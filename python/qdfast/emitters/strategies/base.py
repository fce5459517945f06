"""The interface of an evolution strategy."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from qdfast._base.checks import Floats
from qdfast.emitters.arrays import KeepsArrays


class Strategy(KeepsArrays, ABC):
    """Subclass this to write an evolution strategy, as several independent instances. It needs `update`.

    It starts with a `mean` of shape (instances, dim) and a `sigma` of 1 for each instance. Genes are in
    units of the emitter's sigma, and the emitter ranks the samples, keeps them within the bounds and decides
    on restarts. Checkpoints keep every array attribute whose name has no leading underscore.
    """

    samples_per_draw: ClassVar[int] = 1
    """With 2, `sample` gets half as many rows of noise as it returns samples."""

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
    def update(self, noise: Floats, order: NDArray[np.intp], parents: NDArray[np.intp]) -> None:
        """Learn from the samples of `noise`.

        `order` lists each instance's samples, best first, and `parents` says how many of them were selected.
        """

    def deviations(self) -> Floats:
        """The standard deviation of each gene in each instance."""
        return np.broadcast_to(self.sigma[:, None], self.mean.shape)

    def stalled(self) -> NDArray[np.bool_]:
        """Which instances have collapsed or blown up, and need a restart."""
        widest = self.deviations().max(axis=1)
        return np.asarray(~((widest > 1e-11) & (widest < 1e8)))


def parent_weights(parents: NDArray[np.intp], population: int) -> Floats:
    """For each instance, the weights of its best samples, best first. They sum to 1, or to 0 without parents.

    These are equations (49) and (53) of arXiv:1604.00772.
    """
    halfway = np.where(parents == population // 2, (population + 1) / 2, parents + 0.5)
    ranks = np.arange(1, max(1, int(parents.max())) + 1)
    weights = np.log(halfway[:, None] / ranks).clip(0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True).clip(1e-300))


def sample_weights(order: NDArray[np.intp], parents: NDArray[np.intp]) -> Floats:
    """The `parent_weights`, each in the place of its sample."""
    by_rank, weights = parent_weights(parents, order.shape[1]), np.zeros(order.shape)
    weights[np.arange(len(order))[:, None], order[:, : by_rank.shape[1]]] = by_rank
    return weights
