"""An archive's objectives: how many, their names, and their direction. Stores hold them all as maximised."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.space.variables import check_names, refuse_other_names, with_labels
from qdfast.storage import State

Minimize = bool | Sequence[bool] | Mapping[str, bool]


class Objectives:
    def __init__(self, objectives: int | Sequence[str] = 1, minimize: Minimize = False) -> None:
        self.names = check_names("objectives", objectives) if isinstance(objectives, list | tuple) else ()
        self.count = checks.integer("objectives", len(self.names) or objectives, 1, _core.MAX_OBJECTIVES)
        if isinstance(minimize, Mapping):
            refuse_other_names("minimize", minimize, self.names, "objectives")
            minimize = [minimize[name] for name in self.names]
        self.minimize = checks.flags("minimize", minimize, self.count)
        self.signs = np.where(self.minimize, -1.0, 1.0)
        self.is_plain = self.count == 1 and not (self.names or self.minimize[0])

    @property
    def settings(self) -> State:
        minimize = self.minimize[0] if self.count == 1 else self.minimize
        return {"objectives": list(self.names) or self.count, "minimize": minimize}

    @property
    def labels(self) -> list[str]:
        numbered = [f"objective {place}" for place in range(self.count)]
        return list(self.names) or (numbered if self.count > 1 else ["objective"])

    def flipped(self, values: Floats) -> Floats:
        """From the user's signs to maximised ones, or back."""
        return np.asarray(values * self.signs + 0.0) if any(self.minimize) else values

    def checked(self, given: Any, count: int) -> Floats:
        """With the user's signs: a vector for one objective, and else a column for each."""
        given = with_labels(given) if self.names else given
        if isinstance(given, Mapping):
            if not self.names:
                raise TypeError(f"the objective came by name, so give objectives={list(given)}")
            refuse_other_names("the objective", given, self.names, "objectives")
            given = np.column_stack([checks.scores(name, given[name], count) for name in self.names])
        values = checks.numeric("objective", given)
        if self.count == 1:
            return checks.scores("objective", values, count)
        if values.shape == (count,) and not np.isfinite(values).any():
            return np.full((count, self.count), np.nan)
        return checks.floats(f"the objective, with objectives={self.count},", values, (count, self.count))
