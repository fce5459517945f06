"""The interface of every emitter."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.emitters.results import Results
from qdfast.space import Space


class Emitter(ABC):
    """Subclass this to write an emitter. Only `ask` is required."""

    needs_elites: ClassVar[bool] = True
    """If set, the emitter is not asked while the archive is empty."""
    needs_jacobian = False
    """If set once `ask` has returned, the function must give that batch's Jacobians, and `tell` gets them."""
    is_under_way = False
    """While it is set, a `BanditScheduler` keeps asking the emitter. Clear it when your run has ended."""

    def setup(self, space: Space, archive: Archive) -> None:  # noqa: B027
        """Prepare for a search. It is called once, when the search is made."""

    @abstractmethod
    def ask(self, archive: Archive, rng: np.random.Generator) -> ArrayLike:
        """A batch of solutions, which the search clips to its bounds and rounds where it must.

        Draw from `rng` to be repeatable.
        """

    def tell(self, solution: Floats, objective: Floats, measures: Floats, added: dict[str, Array]) -> None:  # noqa: B027
        """Learn how that batch did.

        `added` holds each row's "status" and "value", all else that the archive said, and any "violation" and
        "jacobian". That is of the objective as maximised, and by the genes as the emitter sees them.
        """

    def observe(self, results: Results) -> None:  # noqa: B027
        """See every batch: the start and the other emitters' solutions too, and a warm start as batch -1."""

    def spare(self) -> Emitter | None:
        """The emitter to ask in this one's place while it waits for `tell`, as it may with workers.

        Return a new emitter, or this one if its batches may overlap, or None to sit out until then. By
        default, an emitter sits out if it has a `tell`.
        """
        return self if type(self).tell is Emitter.tell else None

    def get_state(self) -> dict[str, Array]:
        """What a checkpoint must keep, as arrays."""
        return {}

    def set_state(self, state: dict[str, Array]) -> None:  # noqa: B027
        """Take back what `get_state` gave."""
