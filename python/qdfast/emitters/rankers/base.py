"""The interface of a ranker."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast._base.checks import Array, Floats
from qdfast._base.frozen import Described
from qdfast.archives import Archive
from qdfast.emitters.arrays import KeepsArrays
from qdfast.emitters.results import Results

Scores = ArrayLike | tuple[ArrayLike, ...]


class Ranker(KeepsArrays, ABC):
    """Subclass this to put an evolution strategy's samples in an order of your own. It needs `scores`.

    An emitter works with a copy of it. Checkpoints keep every array attribute whose name has no leading
    underscore, so make those in `setup`.
    """

    is_patient: ClassVar[bool] = False
    """If set, an instance that adds nothing to the archive is not restarted for that, by default."""

    def setup(self, archive: Archive, instances: int) -> None:
        """Prepare to rank for so many instances of a strategy."""

    def restart(self, chosen: NDArray[np.bool_], rng: np.random.Generator) -> None:
        """These instances are about to start, or to start afresh."""

    @abstractmethod
    def scores(self, objective: Floats, measures: Floats, added: dict[str, Array]) -> Scores:
        """Scores to maximise, or a tuple of them in which each breaks the ties of the one before.

        Every array has the shape (instances, samples), and the measures one more axis. `added` is what the
        archive said. Failed and infeasible samples have zeros here, and rank last whatever they score.
        """


class BuiltInRanker(Described, Ranker):
    """Files keep its settings."""


class LearningRanker(BuiltInRanker):
    """It learns from every result of the search, and has no state for each instance. So spares share one."""

    is_patient = True

    @abstractmethod
    def observe(self, results: Results, rng: np.random.Generator) -> None:
        """See the valid rows of a batch, of which there is at least one, after they were ranked."""


def places(archive: Archive, measures: Floats) -> Floats:
    """Measures on a scale where each range, or else the span of the elites, runs from 0 to 1."""
    rows = np.ascontiguousarray(measures).reshape(-1, archive.measure_dim)
    if (scaled := archive.store.to_unit(rows)) is None:
        low, high = (
            (np.zeros(1), np.ones(1)) if archive.empty else (archive.lower_bounds, archive.upper_bounds)
        )
        with np.errstate(all="ignore"):
            scaled = np.nan_to_num((rows - low) / np.where(high > low, high - low, 1)).clip(-1e6, 1e6)
    return scaled.reshape(measures.shape)


def refuse_several_objectives(what: str, archive: Archive) -> None:
    if archive.objective_form.count > 1:
        raise TypeError(f"{what} does not work with objectives={archive.objective_form.count}")
