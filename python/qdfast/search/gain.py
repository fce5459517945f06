"""Shares each batch among the emitters by what they have lately gained."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive, CellArchive
from qdfast.archives.store import best_of_each
from qdfast.emitters import BuiltIn, Emitter, Results
from qdfast.emitters.built_in import MAX_BATCH, is_flexible
from qdfast.emitters.models.outlook import empty_cell_level
from qdfast.search.scheduler import BuiltInScheduler

GENERATIONS = 100
"""A search learns only between its batches, so one is about this small a part of all its evaluations."""
_MEMORY_BATCHES, _LEAST_MEMORY = 3, 80
"""Gains fade to a third over so many batches, or evaluations if those are more."""
_RESERVED = 0.15
"""The part of each batch that goes by the starting shares, so that every emitter can still prove itself."""
_DOUBT = 4
"""Until an emitter has had about so many evaluations, its starting share counts more than its gains."""
_STATUS_OF_NEW_CELL = 2


class GainScheduler(BuiltInScheduler):
    """Shares each batch among the emitters, by the QD score that each has lately gained for an evaluation.

    A `CMAEmitter`, or one of your own, gives its whole batch whenever it has earned that many evaluations.
    A search works with a copy of it, which is its `scheduler`.

    Args:
        batch_size: Solutions in a generation, from all the emitters together.
        shares: How the emitters share the first batch, and 15% of each later one. By default equally.
        grow_to: Let a batch grow with the search, to a hundredth of the evaluations so far, up to this size.
    """

    kind = "gain"
    fixed = ("batch_size", "shares", "grow_to")
    _tally: dict[str, Floats]

    def __init__(
        self, *, batch_size: int = 128, shares: ArrayLike | None = None, grow_to: int | None = None
    ) -> None:
        self.batch_size = checks.integer("batch_size", batch_size, 1, MAX_BATCH)
        given = None if shares is None else checks.finite("shares", shares, (None,)).tolist()
        self.shares = given and [checks.positive("each of the shares", each) for each in given]
        self.grow_to = (
            None if grow_to is None else checks.integer("grow_to", grow_to, self.batch_size, MAX_BATCH)
        )
        self._start_tally(0)

    @property
    def rows(self) -> int:
        """The size of the next batch."""
        grown = int(self._tally["evaluations"].sum()) // GENERATIONS
        return min(max(self.batch_size, grown), self.grow_to or self.batch_size)

    @property
    def payoffs(self) -> dict[str, Array]:
        """For each emitter, its "evaluations" so far, the elites that it has "added", and their "gain"."""
        return {
            name: self._tally[name].astype(kind)
            for name, kind in (("evaluations", int), ("added", int), ("gain", float))
        }

    def join(self, emitters: Sequence[Emitter], archive: Archive) -> None:
        """Start on a search, or go on with the archive that has taken the place of its first."""
        if self.shares is not None and len(self.shares) != len(emitters):
            raise ValueError(
                f"shares needs a number for each of the {len(emitters)} emitters, got {self.shares}"
            )
        self._emitters, self._archive = emitters, archive
        if not len(self._tally["owed"]):
            self._start_tally(len(emitters))

    def allot(self, ready: list[int], rng: np.random.Generator) -> dict[int, int]:
        """The number of solutions to ask of each of the `ready` emitters that gets any.

        Each is owed its share of every batch. What it cannot be given now, it is still owed.
        """
        size, owed, counts = self.rows, self._tally["owed"], np.zeros(len(self._emitters), int)
        owed[ready] += size * self._present_shares(ready)
        flexible = [index for index in ready if is_flexible(self._emitters[index])]
        for index in sorted(set(ready) - set(flexible), key=lambda index: (-owed[index], index)):
            rows = self._rows_of(index)
            owed[index] = min(owed[index], 2 * max(rows, size))
            is_due = rows <= owed[index] if flexible else True
            if is_due and (counts.sum() + rows <= size or not counts.any()):
                counts[index] = rows
        if flexible and (left := size - counts.sum()) > 0:
            claims = (owed[flexible] - owed[flexible].mean() + left / len(flexible)).clip(0)
            counts[flexible] = claims * left / claims.sum()
            for _ in range(size - counts.sum()):
                counts[flexible[(owed - counts)[flexible].argmax()]] += 1
        owed -= counts
        owed[flexible] -= owed[flexible].sum() / max(len(flexible), 1)
        for name in "recent_gain", "recent_rows":
            self._tally[name] *= np.exp(-size / max(_MEMORY_BATCHES * size, _LEAST_MEMORY))
        return {index: int(counts[index]) for index in ready if counts[index]}

    def credit(self, emitter: int, results: Results) -> None:
        """Count what one emitter's rows have gained. The search calls this."""
        gains, tally = self._gains(results[results.status > 0]), self._tally
        with np.errstate(over="ignore"):
            gain = min(gains.sum(), 1e290)
        for name, amount in ("gain", gain), ("evaluations", len(results)), ("added", len(gains)):
            tally[name][emitter] += amount
        tally["recent_gain"][emitter] += gain
        tally["recent_rows"][emitter] += len(results)
        tally["last_rows"][emitter] = len(results)

    def get_state(self) -> dict[str, Array]:
        return dict(self._tally)

    def set_state(self, state: dict[str, Array]) -> None:
        self._tally = {
            name: checks.finite(name, state[name], own.shape).copy() for name, own in self._tally.items()
        }

    def _start_tally(self, emitters: int) -> None:
        names = "evaluations", "added", "gain", "recent_gain", "recent_rows", "last_rows", "owed"
        self._tally = {name: np.zeros(emitters) for name in names}

    def _rows_of(self, index: int) -> int:
        emitter = self._emitters[index]
        return emitter.rows if isinstance(emitter, BuiltIn) else max(1, int(self._tally["last_rows"][index]))

    def _present_shares(self, ready: list[int]) -> Floats:
        """They go with the square of each emitter's rate of gain."""
        starting = np.array(self.shares or [1] * len(self._emitters))[ready]
        starting = starting / starting.max()
        gains, rows = self._tally["recent_gain"][ready], self._tally["recent_rows"][ready]
        weights = starting
        if gains.any():
            weights = np.square((gains / gains.sum() * rows.sum() + _DOUBT * starting) / (rows + _DOUBT))
        return np.asarray((1 - _RESERVED) * weights / weights.sum() + _RESERVED * starting / starting.sum())

    def _gains(self, added: Results) -> Floats:
        """Of the best in each cell. Without cells or one objective, each counts as 1."""
        archive = self._archive
        if not (len(added) and isinstance(archive, CellArchive)):
            return np.ones(len(added))
        is_new, gains = added.status == _STATUS_OF_NEW_CELL, added.value
        if archive.objective_form.count > 1:  # values are shares of the objectives' spans
            gains = gains + is_new / 4
        else:
            objectives = archive.store.fields(["objective"], None)["objective"]
            with np.errstate(all="ignore"):
                worth = added.objective - empty_cell_level(archive, objectives[:, None])
            gains = np.where(is_new, worth, np.minimum(gains, worth))
        gains = np.nan_to_num(gains).clip(0)
        return np.asarray(gains[best_of_each(archive.store.index_of(added.measures), gains)])
