"""The solutions that a search begins with, before its emitters have anything to work from."""

import numpy as np
from numpy.typing import ArrayLike

from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives import Archive
from qdfast.search.emitter_group import EmitterGroup
from qdfast.space import Space, sobol

_DEFAULT_COUNT = 128


class Start:
    def __init__(self, initial: int | ArrayLike | None, space: Space, emitters: EmitterGroup) -> None:
        self._space, self._emitters = space, emitters
        self.initial: int | Floats | None
        if initial is not None and not np.isscalar(initial):
            self.initial = checks.within("initial", initial, space.bounds)
        elif initial is not None and not space.is_boxed:
            raise ValueError("a number of initial solutions needs finite bounds to draw them from")
        else:
            self.initial = None if initial is None else checks.integer("initial", initial, 1, 2**30)
        self.is_given = isinstance(self.initial, np.ndarray)

    @property
    def count(self) -> int:
        initial = self.initial
        return (
            len(initial)
            if isinstance(initial, np.ndarray)
            else initial or self._emitters.rows or _DEFAULT_COUNT
        )

    def is_due(self, number: int, archive: Archive) -> bool:
        """Whether the batch of this number comes from here."""
        if self._space.x0 is None and archive.empty:
            return self._space.is_boxed or self.initial is not None or self._emitters.needs_start
        return number == 0 and self.initial is not None

    def solutions(self, number: int, key: int, *, is_extra: bool) -> Floats:
        """An extra batch is asked for while the first is still open, and has the emitters' size."""
        if isinstance(self.initial, np.ndarray) and (number == 0 or not (self._space.is_boxed or is_extra)):
            return self.initial
        if is_extra and not self._space.is_boxed:
            raise RuntimeError(
                "tell the initial solutions first: until then the emitters have nothing to vary"
            )
        if not self._space.is_boxed:
            raise ValueError("an empty archive needs finite bounds, x0 or an initial array to start from")
        count = (is_extra and self._emitters.rows) or self.count
        return self._emitters.snap(sobol(self._space.bounds, count, key))
