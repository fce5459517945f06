"""CMA-ES, batched over independent instances. Equation numbers are those of arXiv:1604.00772.

A Cholesky factor A of C stands in for the tutorial's BD, so A^-1 y is the noise that made a step y.
"""

import math

import numpy as np
from numpy.typing import NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.threads import one_blas_thread
from qdfast.emitters.strategies.base import Strategy

MOST_FULL_GENES = 512
"""Above this, a full covariance matrix costs more time than it can repay."""


class CMA(Strategy):
    """Every instance starts at the origin with sigma 1, so callers work in units of their own sigmas."""

    def __init__(self, instances: int, dim: int, population: int, *, diagonal: bool = False) -> None:
        checks.fits_memory("the covariance matrices", 8 * instances * dim * (1 if diagonal else dim))
        super().__init__(instances, dim)
        self.diagonal = diagonal
        weights = math.log((population + 1) / 2) - np.log(np.arange(1, population // 2 + 1))  # (49)
        self._weights = weights / weights.sum()  # (53)
        mass = self._mass = 1 / float(np.square(self._weights).sum())
        self._c_sigma = (mass + 2) / (dim + mass + 5)  # (55)
        self._damping = 1 + 2 * max(0, math.sqrt((mass - 1) / (dim + 1)) - 1) + self._c_sigma
        self._c_path = (4 + mass / dim) / (dim + 4 + 2 * mass / dim)  # (56)
        speed = (dim + 2) / 3 if diagonal else 1  # Ros and Hansen 2008
        self._c_one = min(0.5, speed * 2 / ((dim + 1.3) ** 2 + mass))  # (57)
        self._c_mu = min(
            0.95 - self._c_one, speed * 2 * (mass - 1.75 + 1 / mass) / ((dim + 2) ** 2 + mass)
        )  # (58)
        self._expected_length = math.sqrt(dim) * (1 - 1 / (4 * dim) + 1 / (21 * dim**2))
        self._refresh_every = 1 if diagonal else max(1, round(1 / (dim * (self._c_one + self._c_mu))))

        self._identity = np.ones(dim) if diagonal else np.eye(dim)
        self.sigma_path, self.covariance_path = np.zeros((2, instances, dim))
        self.covariance, self.factor = np.tile(self._identity, (2, instances, *[1] * self._identity.ndim))
        self.age = np.zeros(instances)
        self.updates = np.zeros(())

    def restart(self, chosen: NDArray[np.bool_], mean: Floats) -> None:
        super().restart(chosen, mean)
        self.covariance[chosen] = self.factor[chosen] = self._identity
        self.sigma_path[chosen] = self.covariance_path[chosen] = self.age[chosen] = 0

    def sample(self, noise: Floats) -> Floats:
        samples = self._steps(noise)  # (39)
        samples *= self.sigma[:, None, None]
        samples += self.mean[:, None]  # (40)
        return samples

    def noise_of(self, samples: Floats) -> Floats:
        """The inverse of `sample`, for repaired samples. Implausibly long steps are shortened."""
        from scipy.linalg import solve_triangular

        steps = (samples - self.mean[:, None]) / self.sigma[:, None, None]
        if self.diagonal:
            noise = steps / self.factor[:, None]
        else:
            with one_blas_thread():
                noise = solve_triangular(self.factor, steps.mT, lower=True).mT
        longest = math.sqrt(self.dim) + 2 * self.dim / (self.dim + 2)  # Hansen 2011, arXiv:1110.4181
        shortened: Floats = (
            noise * longest / np.maximum(np.linalg.norm(noise, axis=2, keepdims=True), longest)
        )
        return shortened

    def update(self, noise: Floats, order: NDArray[np.intp]) -> None:
        parents = noise[np.arange(len(noise))[:, None], order[:, : len(self._weights)]]
        steps = self._steps(parents)
        mean_step = self._weights @ steps  # (41)
        self.mean += self.sigma[:, None] * mean_step  # (42)
        self.age += 1

        c_sigma, c_path = self._c_sigma, self._c_path
        self.sigma_path *= 1 - c_sigma
        self.sigma_path += math.sqrt(c_sigma * (2 - c_sigma) * self._mass) * (self._weights @ parents)  # (43)
        length = np.linalg.norm(self.sigma_path, axis=1) / self._expected_length
        self.sigma *= np.exp(np.minimum(1, c_sigma / self._damping * (length - 1)))  # (44)

        steady = length / np.sqrt(1 - (1 - c_sigma) ** (2 * self.age)) < 1.4 + 2 / (self.dim + 1)
        self.covariance_path *= 1 - c_path
        self.covariance_path += (
            math.sqrt(c_path * (2 - c_path) * self._mass) * steady[:, None] * mean_step
        )  # (45)
        kept = 1 + self._c_one * ~steady * c_path * (2 - c_path) - self._c_one - self._c_mu
        rank_mu = steps * np.sqrt(self._c_mu * self._weights)[:, None]
        self._learn(
            kept, np.concatenate([rank_mu, math.sqrt(self._c_one) * self.covariance_path[:, None]], 1)
        )

    def deviations(self) -> Floats:
        return self.sigma[:, None] * np.sqrt(self._diagonal_of(self.covariance))

    def stalled(self) -> NDArray[np.bool_]:
        """Also those that have grown too narrow for float64."""
        scales = self._diagonal_of(self.factor)
        largest, smallest = scales.max(axis=1), scales.min(axis=1)
        return np.asarray(super().stalled() | ~((smallest > 1e-7 * largest) & (largest > 1e-50)))

    def set_state(self, state: dict[str, Array]) -> None:
        super().set_state(
            {name: checks.finite(name, state[name], own.shape) for name, own in self.get_state().items()}
        )

    def _steps(self, noise: Floats) -> Floats:
        if self.diagonal:
            return np.asarray(noise * self.factor[:, None])
        with one_blas_thread():
            return np.asarray(noise @ self.factor.mT)

    def _learn(self, kept: Floats, rows: Floats) -> None:
        """(47), with the rank-one and the rank-mu terms as the outer products of `rows`."""
        self.updates += 1
        if self.diagonal:
            self.covariance = kept[:, None] * self.covariance + np.square(rows).sum(axis=1)
            self.factor = np.sqrt(self.covariance)
            return
        with one_blas_thread():
            self.covariance *= kept[:, None, None]
            self.covariance += rows.mT @ rows.copy()  # NumPy's path for X'X mirrors a triangle, slowly
            if self.updates % self._refresh_every == 0:
                # Rounding could otherwise cost a very narrow matrix its positive definiteness.
                self._diagonal_of(self.covariance)[:] *= 1 + 1e-12
                self.factor = np.linalg.cholesky(self.covariance).astype(float, copy=False)

    def _diagonal_of(self, matrices: Floats) -> Floats:
        return matrices if self.diagonal else np.einsum("kii->ki", matrices)
