"""LM-MA-ES (Loshchilov, Glasmachers and Beyer 2017), which learns a few directions in place of a matrix."""

import numpy as np
from numpy.typing import NDArray

from qdfast._base.checks import Floats
from qdfast._base.threads import one_blas_thread
from qdfast.emitters.strategies.base import Strategy, sample_weights

_MOST_DIRECTIONS = 20
"""Each counts six times less than the one before, so further ones would hardly change a sample."""


class LMMA(Strategy):
    def __init__(self, instances: int, dim: int, population: int) -> None:
        super().__init__(instances, dim)
        # With fewer genes than this, the paper's rates would pass 1.
        size, count = max(dim, 2 * population), min(population, _MOST_DIRECTIONS)
        self._c_sigma = 2 * population / size
        self._c_directions = population / (4.0 ** np.arange(count) * size)
        self._c_steps = 1 / (1.5 ** np.arange(count) * size)
        self.sigma_path, self.directions = np.zeros((instances, dim)), np.zeros((instances, count, dim))
        self.age, self.shrink = np.zeros(instances), np.ones(instances)
        self.amounts = np.zeros((instances, population, count))
        """Each sample's step is `shrink` times the sum of its noise and these amounts of the directions."""

    def restart(self, chosen: NDArray[np.bool_], mean: Floats) -> None:
        super().restart(chosen, mean)
        self.sigma_path[chosen] = self.directions[chosen] = self.age[chosen] = 0

    def sample(self, noise: Floats) -> Floats:
        """The paper turns a step d into (1 - c) d + c M (M . d) for each direction M in turn.

        A small triangular system gives the amounts that this comes to, so it takes no loop.
        """
        count, directions = len(self._c_steps), self.directions
        rates = self._c_steps * (np.arange(count) < self.age[:, None])
        odds, self.shrink = (rates / (1 - rates))[..., None], (1 - rates).prod(axis=1)
        with one_blas_thread():
            system = np.eye(count) - odds * np.tril(directions @ directions.mT, -1)
            self.amounts = np.linalg.solve(system, odds * (directions @ noise.mT)).mT.copy()
            samples: Floats = self.amounts @ directions
        for own, draws, size, mean in zip(samples, noise, self.sigma * self.shrink, self.mean, strict=True):
            own += draws  # an instance at a time stays in the cache
            own *= size
            own += mean
        return samples

    def update(self, noise: Floats, order: NDArray[np.intp], parents: NDArray[np.intp]) -> None:
        weights, learns = sample_weights(order, parents), (parents > 0)[:, None]
        with one_blas_thread():
            mean_noise = np.vecmat(weights, noise)
            step = mean_noise + np.vecmat(np.vecmat(weights, self.amounts), self.directions)
        self.mean += (self.sigma * self.shrink)[:, None] * step
        pull = mean_noise / np.sqrt(np.vecdot(weights, weights).clip(1e-300))[:, None]
        c_sigma, c_directions = self._c_sigma * learns, (self._c_directions * learns)[..., None]
        self.sigma_path = (1 - c_sigma) * self.sigma_path + np.sqrt(c_sigma * (2 - c_sigma)) * pull
        for own, rates, towards in zip(self.directions, c_directions, pull, strict=True):
            own *= 1 - rates
            own += np.sqrt(rates * (2 - rates)) * towards
        excess = np.vecdot(self.sigma_path, self.sigma_path) / self.dim - 1
        self.sigma *= np.exp(np.minimum(1, c_sigma[:, 0] / 2 * excess))
        self.age += parents > 0
