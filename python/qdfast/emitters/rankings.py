"""How an evolution strategy's samples are put in order."""

from collections.abc import Callable

import numpy as np

from qdfast._base.checks import Array, Floats

Ranking = Callable[[Floats, Array, Floats], tuple[Array, ...]]
"""Takes the objective, status and value. Gives scores to maximise, where each breaks the ties of the last."""

RANKINGS: dict[str, Ranking] = {
    "status": lambda objective, status, value: (status, value),
    "value": lambda objective, status, value: (value,),
    # A failed row has a value of minus infinity, whatever its objective.
    "objective": lambda objective, status, value: (np.where(np.isneginf(value), value, objective),),
}
