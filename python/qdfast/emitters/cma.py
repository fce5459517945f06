"""The emitter of CMA-ME (Fontaine et al. 2020) and CMA-MAE (Fontaine and Nikolaidis 2023)."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, VoronoiArchive
from qdfast.emitters.base import MAX_BATCH, BuiltIn, Emitter, check_sigma, per_gene
from qdfast.emitters.strategies.cma import CMA, MOST_FULL_GENES


class CMAEmitter(BuiltIn):
    """Runs CMA-ES towards what the archive lacks. An instance that stalls restarts from a random elite.

    Samples outside the bounds are mirrored into them.

    Args:
        sigma: The starting step in the genes' own units, one number or one a gene. The default is a tenth
            of each range.
        batch_size: Solutions from each instance in a generation; the better half become parents.
        instances: Independent CMA-ES runs, computed together.
        ranking: "status" puts new cells first, then improved ones, each by value (CMA-ME). "value" is the
            default with a learning rate (CMA-MAE) and on a Voronoi archive. "objective" is plain CMA-ES.
        restart: "no_improvement" also restarts an instance that added nothing. "converged" does not; it
            is the default with a learning rate, or when ranking by objective.
        diagonal: Learn a scale for each gene instead of a full matrix. The default above 512 genes.
    """

    kind = "cma"

    def __init__(
        self,
        *,
        sigma: ArrayLike | None = None,
        batch_size: int = 36,
        instances: int = 1,
        ranking: Literal["status", "value", "objective"] | None = None,
        restart: Literal["no_improvement", "converged"] | None = None,
        diagonal: bool | None = None,
    ) -> None:
        super().__init__(checks.integer("batch_size", batch_size, 2))
        self.sigma = check_sigma("sigma", sigma)
        self.instances = checks.integer("instances", instances, 1, MAX_BATCH // self.batch_size)
        self.ranking = checks.choice("ranking", ranking, (None, "status", "value", "objective"))
        self.restart = checks.choice("restart", restart, (None, "no_improvement", "converged"))
        self.diagonal = None if diagonal is None else checks.instance("diagonal", diagonal, bool)

    @property
    def rows(self) -> int:
        return self.instances * self.batch_size

    def bind(self, archive: Archive, bounds: Floats, x0: Floats | None) -> Emitter:
        return _Instances(self, archive, bounds, x0)


class _Instances(Emitter):
    needs_elites = False

    def __init__(self, settings: CMAEmitter, archive: Archive, bounds: Floats, x0: Floats | None) -> None:
        dim, annealed = len(bounds), archive.learning_rate is not None
        by_value = annealed or isinstance(archive, VoronoiArchive)
        self._ranking = settings.ranking or ("value" if by_value else "status")
        patient = annealed or self._ranking == "objective"
        self._needs_gain = settings.restart == "no_improvement" or (settings.restart is None and not patient)
        self._bounds, self._x0 = bounds, x0
        self._unit = per_gene("sigma", settings.sigma, bounds, 0.1)
        self._shape = settings.instances, settings.batch_size, dim
        diagonal = dim > MOST_FULL_GENES if settings.diagonal is None else settings.diagonal
        self._cma = CMA(settings.instances, dim, settings.batch_size, diagonal=diagonal)
        self._fresh = np.ones(settings.instances, bool)
        self._noise = np.zeros(self._shape)

    def ask(self, archive: Archive, rng: np.random.Generator) -> Floats:
        _core.fill_normal(int(rng.integers(2**63)), self._noise)
        if count := int(self._fresh.sum()):
            if self._x0 is not None and (archive.empty or not self._cma.updates):
                starts = self._x0
            else:
                starts = archive.sample_elites(count, rng=rng)["solution"]
            self._cma.restart(self._fresh, starts / self._unit)
        samples = self._cma.sample(self._noise).reshape(-1, len(self._unit))
        samples *= self._unit
        return _mirror(samples, self._bounds)

    def tell(self, solution: Floats, objective: Floats, measures: Floats, added: dict[str, Array]) -> None:
        status, value = (added[name].reshape(self._shape[:2]) for name in ("status", "value"))
        if self._ranking == "objective":
            value = np.where(np.isneginf(value), value, objective.reshape(value.shape))
        self._cma.update(
            self._noise, np.lexsort((-value, -status) if self._ranking == "status" else (-value,))
        )

        flat = value.max(axis=1) == value.min(axis=1)
        # Mirrored many times over, the samples would be uniform whatever the instance has learned.
        too_wide = (self._cma.deviations() * self._unit > np.diff(self._bounds).T).all(axis=1)
        self._fresh = self._cma.stalled() | flat | too_wide | (self._needs_gain & ~status.any(axis=1))

    def get_state(self) -> dict[str, Array]:
        return self._cma.get_state() | {"fresh": self._fresh.copy(), "noise": self._noise.copy()}

    def set_state(self, state: dict[str, Array]) -> None:
        self._cma.set_state(state)
        self._fresh = checks.shaped("fresh", state["fresh"], self._fresh.shape).astype(bool)
        self._noise = checks.finite("noise", state["noise"], self._shape).copy()


def _mirror(samples: Floats, bounds: Floats) -> Floats:
    """Reflect what lies outside at the bounds, in place, as often as it takes."""
    if not np.isfinite(bounds).any():
        return samples
    rows, genes = np.nonzero((samples < bounds[:, 0]) | (samples > bounds[:, 1]))
    outside, (low, high) = samples[rows, genes], bounds[genes].T
    wall = np.where(outside < low, low, high)
    beyond = np.abs(outside - wall) % (2 * (high - low))
    inward = np.minimum(beyond, 2 * (high - low) - beyond)
    samples[rows, genes] = np.where(outside < low, wall + inward, wall - inward).clip(low, high)
    return samples
