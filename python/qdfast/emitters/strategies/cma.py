"""CMA-ES, batched over independent instances. Equation numbers are those of arXiv:1604.00772.

A Cholesky factor A of C stands in for the tutorial's BD, so A^-1 y is the noise that made a step y.
"""

import math
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.threads import one_blas_thread
from qdfast.emitters.strategies.base import Strategy, parent_weights

MOST_FULL_GENES = 512
"""Above this, a full covariance matrix costs more time than it can repay."""


class _Rates(NamedTuple):
    """For each instance, as they follow from its number of parents. `mass` is the tutorial's mu_eff."""

    weights: Floats
    mass: Floats
    c_sigma: Floats
    damping: Floats
    c_path: Floats
    c_one: Floats
    c_mu: Floats


class CMA(Strategy):
    """Every instance starts at the origin with sigma 1, so callers work in units of their own sigmas."""

    def __init__(self, instances: int, dim: int, population: int, *, diagonal: bool = False) -> None:
        checks.fits_memory("the covariance matrices", 8 * instances * dim * (1 if diagonal else dim))
        super().__init__(instances, dim)
        self.diagonal = diagonal
        self._population, self._usual_parents = population, np.full(instances, population // 2)
        self._usual_rates = self._rates(self._usual_parents)
        self._expected_length = math.sqrt(dim) * (1 - 1 / (4 * dim) + 1 / (21 * dim**2))
        learning = float((self._usual_rates.c_one + self._usual_rates.c_mu)[0])
        self._refresh_every = 1 if diagonal else max(1, round(1 / (dim * learning)))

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
        if self.diagonal:  # one pass less
            samples: Floats = noise * (self.sigma[:, None] * self.factor)[:, None]
        else:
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

    def update(self, noise: Floats, order: NDArray[np.intp], parents: NDArray[np.intp] | None = None) -> None:
        """By default the better half are parents. An instance with none stays as it is."""
        rates = self._usual_rates
        if parents is not None and (parents != self._usual_parents).any():
            rates = self._rates(parents)
        weights, mass, c_sigma, damping, c_path, c_one, c_mu = rates
        best = noise[np.arange(len(noise))[:, None], order[:, : weights.shape[1]]]
        steps = self._steps(best)
        mean_step, mean_noise = (np.einsum("ki,kij->kj", weights, each) for each in (steps, best))  # (41)
        self.mean += self.sigma[:, None] * mean_step  # (42)
        self.age += c_sigma > 0

        self.sigma_path *= (1 - c_sigma)[:, None]
        self.sigma_path += np.sqrt(c_sigma * (2 - c_sigma) * mass)[:, None] * mean_noise  # (43)
        length = np.sqrt(np.vecdot(self.sigma_path, self.sigma_path)) / self._expected_length
        self.sigma *= np.exp(np.minimum(1, c_sigma / damping * (length - 1)))  # (44)

        steady = length < np.sqrt(1 - (1 - c_sigma) ** (2 * self.age)) * (1.4 + 2 / (self.dim + 1))
        path_rate = c_path * (2 - c_path)
        self.covariance_path *= (1 - c_path)[:, None]
        self.covariance_path += (np.sqrt(path_rate * mass) * steady)[:, None] * mean_step  # (45)
        steps *= np.sqrt(c_mu[:, None] * weights)[..., None]
        rank_one = np.sqrt(c_one)[:, None] * self.covariance_path
        self._learn(
            1 + c_one * ~steady * path_rate - c_one - c_mu, np.concatenate([steps, rank_one[:, None]], 1)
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

    def _rates(self, parents: NDArray[np.intp]) -> _Rates:
        dim, weights, learns = self.dim, parent_weights(parents, self._population), parents > 0
        mass = 1 / np.where(learns, np.vecdot(weights, weights), 1)
        c_sigma = (mass + 2) / (dim + mass + 5)  # (55)
        damping = 1 + 2 * np.maximum(0, np.sqrt((mass - 1) / (dim + 1)) - 1) + c_sigma
        c_path = (4 + mass / dim) / (dim + 4 + 2 * mass / dim)  # (56)
        speed = (dim + 2) / 3 if self.diagonal else 1  # Ros and Hansen 2008
        c_one = np.minimum(0.5, speed * 2 / ((dim + 1.3) ** 2 + mass))  # (57)
        c_mu = np.minimum(
            0.95 - c_one, speed * 2 * (mass - 1.75 + 1 / mass) / ((dim + 2) ** 2 + mass)
        )  # (58)
        return _Rates(
            weights, mass, c_sigma * learns, damping, c_path * learns, c_one * learns, c_mu * learns
        )

    def _on_one_thread(self) -> AbstractContextManager[None]:
        """No BLAS shares out so small a product, and setting the limit would take longer."""
        return nullcontext() if self._population * self.dim**2 < 5000 else one_blas_thread()

    def _steps(self, noise: Floats) -> Floats:
        if self.diagonal:
            return np.asarray(noise * self.factor[:, None])
        with self._on_one_thread():
            return np.asarray(noise @ self.factor.mT)

    def _learn(self, kept: Floats, rows: Floats) -> None:
        """(47), with the rank-one and the rank-mu terms as the outer products of `rows`."""
        self.updates += 1
        if self.diagonal:
            self.covariance = kept[:, None] * self.covariance + np.einsum("kij,kij->kj", rows, rows)
            self.factor = np.sqrt(self.covariance)
            return
        with self._on_one_thread():
            self.covariance *= kept[:, None, None]
            self.covariance += rows.mT @ rows.copy()  # NumPy's path for X'X mirrors a triangle, slowly
            if self.updates % self._refresh_every == 0:
                # Rounding could otherwise cost a very narrow matrix its positive definiteness.
                self._diagonal_of(self.covariance)[:] *= 1 + 1e-12
                self.factor = np.linalg.cholesky(self.covariance).astype(float, copy=False)

    def _diagonal_of(self, matrices: Floats) -> Floats:
        return matrices if self.diagonal else np.einsum("kii->ki", matrices)
