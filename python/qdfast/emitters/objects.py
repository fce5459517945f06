"""The emitter of a search over objects."""

import numpy as np

from qdfast._base.checks import Floats
from qdfast.archives import Archive
from qdfast.emitters.built_in import BuiltIn
from qdfast.space import Objects, Space


class ObjectEmitter(BuiltIn):
    """Draws elites as parents for a search's `mutate` and `crossover`.

    Args:
        batch_size: Children in a generation.
    """

    kind = "objects"
    fixed = ("batch_size",)

    def __init__(self, *, batch_size: int = 32) -> None:
        super().__init__(batch_size)

    def setup(self, space: Space, archive: Archive) -> None:
        if not isinstance(archive.solution_form, Objects):
            raise TypeError("an ObjectEmitter needs a search with mutate=")

    def ask(self, archive: Archive, rng: np.random.Generator) -> Floats:
        return archive.draw_parents(self.batch_size, rng)
