"""Density Descent Search (Lee, Palaparthi, Fontaine, Tjanaka and Nikolaidis 2024)."""

import numpy as np

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.emitters.rankers.base import (
    LearningRanker,
    Scores,
    places,
)
from qdfast.emitters.results import Results

MOST_REMEMBERED = 10_000_000


class DensityRanker(LearningRanker):
    """Ranks first the samples that lie where the fewest earlier ones did. It ignores the objective.

    The density is a Gaussian kernel estimate. The archive keeps the elites, and gives the places to restart.

    Args:
        bandwidth: The kernel's standard deviation, as a share of each measure's range.
        buffer_size: The estimate rests on a uniform sample of so many earlier measures.
    """

    kind = "density"
    fixed = ("bandwidth", "buffer_size")

    def __init__(self, *, bandwidth: float = 0.05, buffer_size: int = 10_000) -> None:
        self.bandwidth = checks.number("bandwidth", checks.positive("bandwidth", bandwidth), 1e-12)
        self.buffer_size = checks.integer("buffer_size", buffer_size, 1, MOST_REMEMBERED)

    def setup(self, archive: Archive, instances: int) -> None:
        checks.fits_memory("the buffer", 8 * self.buffer_size * archive.measure_dim)
        self._archive = archive
        self.buffer, self.seen = np.zeros((self.buffer_size, archive.measure_dim)), np.zeros((), np.int64)

    def scores(self, objective: Floats, measures: Floats, added: dict[str, Array]) -> Scores:
        if self.seen <= 0:
            return np.zeros(objective.shape)
        earlier, own = (
            places(self._archive, each) / self.bandwidth for each in (self.buffer[: self.seen], measures)
        )
        return -_core.log_density(earlier, own, measures.shape[-1]).reshape(objective.shape)

    def observe(self, results: Results, rng: np.random.Generator) -> None:
        numbers = self.seen + np.arange(len(results))
        slots = np.where(numbers < self.buffer_size, numbers, rng.integers(numbers + 1))
        self.buffer[slots[slots < self.buffer_size]] = results.measures[slots < self.buffer_size]
        self.seen += len(results)
