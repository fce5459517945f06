"""LM-MA-ES (Loshchilov, Glasmachers and Beyer 2017), which learns a few directions in place of a matrix."""

import numpy as np
from numpy.typing import NDArray

from qdfast._base.checks import Floats
from qdfast._base.threads import one_blas_thread
from qdfast.emitters.strategies.base import Strategy, best_first, parent_weights

_MOST_DIRECTIONS = 64
"""Each learns four times as slowly as the one before, so further ones would never move."""


class LMMA(Strategy):
    def __init__(self, instances: int, dim: int, population: int) -> None:
        super().__init__(instances, dim)
        # With fewer genes than this, the paper's rates would pass 1.
        size, count = max(dim, 2 * population), min(population, _MOST_DIRECTIONS)
        self._c_sigma = 2 * population / size
        self._c_directions = population / (4.0 ** np.arange(count) * size)
        self._c_steps = 1 / (1.5 ** np.arange(count) * size)
        self.sigma_path, self.directions = np.zeros((instances, dim)), np.zeros((instances, count, dim))
        self.age = np.zeros(instances)

    def restart(self, chosen: NDArray[np.bool_], mean: Floats) -> None:
        super().restart(chosen, mean)
        self.sigma_path[chosen] = self.directions[chosen] = self.age[chosen] = 0

    def sample(self, noise: Floats) -> Floats:
        samples = self._scaled_steps(noise)
        samples += self.mean[:, None]
        return samples

    def update(self, noise: Floats, order: NDArray[np.intp], parents: NDArray[np.intp]) -> None:
        weights, learns = parent_weights(parents, noise.shape[1]), (parents > 0)[:, None]
        mean_noise = np.vecmat(weights, best_first(noise, order, weights.shape[1]))
        self.mean += self._scaled_steps(mean_noise[:, None])[:, 0]
        pull = mean_noise / np.sqrt(np.vecdot(weights, weights).clip(1e-300))[:, None]
        c_sigma, c_directions = self._c_sigma * learns, (self._c_directions * learns)[..., None]
        self.sigma_path = (1 - c_sigma) * self.sigma_path + np.sqrt(c_sigma * (2 - c_sigma)) * pull
        self.directions *= 1 - c_directions
        self.directions += np.sqrt(c_directions * (2 - c_directions)) * pull[:, None]
        excess = np.vecdot(self.sigma_path, self.sigma_path) / self.dim - 1
        self.sigma *= np.exp(np.minimum(1, c_sigma[:, 0] / 2 * excess))
        self.age += 1

    def _scaled_steps(self, noise: Floats) -> Floats:
        """The paper turns a step d into (1 - c) d + c M (M . d) for each direction M in turn.

        That comes to a multiple of the noise plus some `amounts` of the directions, which a small triangular
        system gives. So it takes a few matrix products, and no loop.
        """
        count, directions = len(self._c_steps), self.directions
        rates = self._c_steps * (np.arange(count) < self.age[:, None])
        odds = (rates / (1 - rates))[..., None]
        with one_blas_thread():
            system = np.eye(count) - odds * np.tril(directions @ directions.mT, -1)
            amounts = np.linalg.solve(system, odds * (directions @ noise.mT))
            steps: Floats = amounts.mT @ directions
        steps += noise
        steps *= (self.sigma * (1 - rates).prod(axis=1))[:, None, None]
        return steps
