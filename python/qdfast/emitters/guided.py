"""What the model-guided emitters share."""

from abc import abstractmethod
from typing import ClassVar, Self

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.threads import one_blas_thread
from qdfast.archives import Archive, CellArchive, PendingArchive
from qdfast.emitters.built_in import Flexible, GivenSigma, check_sigma, per_gene
from qdfast.emitters.models.base import are_new
from qdfast.emitters.models.features import Features
from qdfast.emitters.models.observations import Observations
from qdfast.emitters.models.outlook import Outlook
from qdfast.emitters.models.picking import Prospects
from qdfast.emitters.results import Results
from qdfast.emitters.variation import GAUSSIAN_SHARE
from qdfast.space import Space

_MOST_NUMBERS, _FEWEST_ROWS = 1 << 18, 256
"""It remembers up to so many genes and measures in all, but at least so many results."""
_MOST_AWAITED = 256
_MOST_COMPARED = 1 << 16
"""It looks for repeats among so many of the latest genes, since long solutions seldom come up twice."""


class GuidedEmitter(Flexible):
    """Learns from the results of all the emitters in its search, and proposes what it expects most of."""

    fixed = ("batch_size", "sigma")
    memory: ClassVar[int]
    """The most results that it keeps."""
    seeks_feasible: ClassVar[bool] = False
    """Whether it can lead the way to a first feasible solution."""

    def __init__(self, sigma: GivenSigma, batch_size: int) -> None:
        super().__init__(batch_size)
        self.sigma = check_sigma("sigma", sigma)

    @abstractmethod
    def propose(self, outlook: Outlook, count: int, rng: np.random.Generator) -> Floats:
        """So many solutions. It has some `observations`."""

    def setup(self, space: Space, archive: Archive) -> None:
        if not isinstance(archive, CellArchive | PendingArchive):
            raise TypeError(
                f"a {type(self).__name__} needs a grid or CVT archive, got {type(archive).__name__}"
            )
        self.features = Features(space, per_gene("sigma", self.sigma, space, GAUSSIAN_SHARE) / GAUSSIAN_SHARE)
        self._capacity = min(
            max(_MOST_NUMBERS // (space.dim + archive.measure_dim), _FEWEST_ROWS), self.memory
        )
        self.awaited: Floats = np.empty((0, space.dim))
        self.forget()

    def forget(self) -> None:
        """Drop all that it has learned."""
        self.observations = Observations(self.features.space.dim, self._capacity)

    def spare(self) -> Self:
        return self

    def expect(self, awaited: Floats) -> None:
        """Learn which solutions are being evaluated, so as to aim elsewhere."""
        self.awaited = awaited[-_MOST_AWAITED:]

    def ask_for(self, count: int, archive: Archive, rng: np.random.Generator) -> Floats:
        import scipy.linalg  # noqa: F401  # now, so that its BLAS is held to one thread too

        cells = archive.stand_in if isinstance(archive, PendingArchive) else archive
        if not (len(self.observations) and isinstance(cells, CellArchive)) or (
            archive.empty and not self.seeks_feasible
        ):
            return self.scattered(count, archive, rng)
        checks.fits_memory("the candidates", count * 600 * (self.features.dim + archive.measure_dim + 100))
        with one_blas_thread(), np.errstate(all="ignore"):
            return self.propose(Outlook(cells, rng), count, rng)

    def observe(self, results: Results) -> None:
        self.observations.add(results.solution, results.objective, results.measures, results.constraints)

    def scattered(self, count: int, archive: Archive, rng: np.random.Generator) -> Floats:
        """Solutions that owe nothing to a model: anywhere in the bounds, or else around a start."""
        space = self.features.space
        if space.is_boxed and (space.x0 is None or self.sigma is None):
            return space.clip(rng.uniform(space.bounds[:, 0], space.bounds[:, 1], (count, space.dim)))
        if not archive.empty:
            starts = archive.draw_parents(count, rng)
        else:
            starts = rng.choice(self.observations.solutions, count) if space.x0 is None else space.x0
        return space.clip(starts + rng.normal(0, GAUSSIAN_SHARE * self.features.width, (count, space.dim)))

    def without_repeats(self, candidates: Floats, prospects: Prospects) -> Prospects:
        """A candidate that has been evaluated, or that stands earlier in the list, gets a negative gain."""
        is_new = are_new(candidates, self.observations.solutions[-_MOST_COMPARED // candidates.shape[1] :])
        return prospects._replace(gains=np.where(is_new[:, None], prospects.gains, -1))

    def get_state(self) -> dict[str, Array]:
        return self.observations.get_state()

    def set_state(self, state: dict[str, Array]) -> None:
        self.observations.set_state(state)
