"""Chooses the emitters of each batch."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

import numpy as np

from qdfast._base.checks import Array
from qdfast._base.frozen import Described
from qdfast.archives import Archive
from qdfast.emitters import Emitter, Results


class Scheduler:
    """Subclass this to decide which emitters are asked. This one asks them all, every time."""

    def join(self, emitters: Sequence[Emitter], archive: Archive) -> None:
        """Meet a search's emitters and archive. It is called again if results decide the archive."""

    def allot(self, ready: list[int], rng: np.random.Generator) -> Mapping[int, int | None]:
        """The emitters to ask, each with a number of solutions, or None for its own."""
        chosen = list(self.choose(ready.copy(), rng))
        if not (chosen and set(chosen) <= set(ready) and len(set(chosen)) == len(chosen)):
            raise ValueError(
                f"the scheduler must choose one or more different emitters of {ready}, got {chosen}"
            )
        return dict.fromkeys(map(int, chosen))

    def choose(self, ready: list[int], rng: np.random.Generator) -> Sequence[int]:
        """One or more of the `ready` emitters, by their places in the search's list."""
        return ready

    def credit(self, emitter: int, results: Results) -> None:
        """Learn how one emitter's rows did."""

    def get_state(self) -> dict[str, Array]:
        """What a checkpoint must keep, as arrays."""
        return {}

    def set_state(self, state: dict[str, Array]) -> None:
        """Take back what `get_state` gave."""


class BuiltInScheduler(Described, Scheduler, ABC):
    """A search works with a copy of it, which is its `scheduler`."""

    @property
    @abstractmethod
    def rows(self) -> int:
        """About the size of the next batch."""

    def __init_subclass__(cls) -> None:
        if "kind" not in vars(cls):
            base = cls.__mro__[1].__name__
            raise TypeError(f"a search would not call a subclass of {base}; subclass qd.Scheduler instead")
