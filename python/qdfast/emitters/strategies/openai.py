"""OpenAI-ES (Salimans et al. 2017): Adam, on a gradient that mirrored pairs of samples estimate."""

import numpy as np
from numpy.typing import NDArray

from qdfast._base.checks import Floats
from qdfast.emitters.adam import adam_step
from qdfast.emitters.strategies.base import Strategy


class OpenAI(Strategy):
    """Sigma stays at 1. The second half of the samples mirror the first."""

    samples_per_draw = 2

    def __init__(self, instances: int, dim: int, learning_rate: float) -> None:
        super().__init__(instances, dim)
        self._rate = learning_rate
        self.moments, self.age = np.zeros((2, instances, dim)), np.zeros((instances, 1))

    def restart(self, chosen: NDArray[np.bool_], mean: Floats) -> None:
        super().restart(chosen, mean)
        self.moments[:, chosen] = self.age[chosen] = 0

    def sample(self, noise: Floats) -> Floats:
        pairs, samples = noise.shape[1], np.empty((len(noise), 2 * noise.shape[1], self.dim))
        np.add(self.mean[:, None], noise, out=samples[:, :pairs])
        np.subtract(self.mean[:, None], noise, out=samples[:, pairs:])
        return samples

    def update(self, noise: Floats, order: NDArray[np.intp], parents: NDArray[np.intp]) -> None:
        pairs, ranks = noise.shape[1], order.argsort(axis=1)
        leads = (ranks[:, pairs:] - ranks[:, :pairs]) / ((2 * pairs - 1) * pairs)
        self.age += 1
        self.mean += adam_step(self.moments, np.einsum("ki,kij->kj", leads, noise), self.age, self._rate)
