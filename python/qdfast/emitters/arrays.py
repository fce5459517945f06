"""State that is simply an object's arrays."""

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array


class KeepsArrays:
    """Checkpoints keep every array attribute whose name has no leading underscore."""

    def get_state(self) -> dict[str, Array]:
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return {name: array.copy() for name, array in arrays.items() if not name.startswith("_")}

    def set_state(self, state: dict[str, Array]) -> None:
        for name, array in self.get_state().items():
            setattr(self, name, checks.shaped(name, checks.numeric(name, state[name]), array.shape).copy())
