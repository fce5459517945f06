"""Chooses the emitters of each batch."""

from collections.abc import Sequence

import numpy as np

from qdfast._base.checks import Array
from qdfast.emitters import Results


class Scheduler:
    """Subclass this to decide which emitters are asked. This one asks them all, every time."""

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
