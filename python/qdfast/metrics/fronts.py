"""The hypervolume of a set of points."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from qdfast import _core
from qdfast._base import checks


def hypervolume(points: ArrayLike, reference: ArrayLike, *, minimize: bool | Sequence[bool] = False) -> float:
    """The volume between a reference point and the Pareto front of some points, for up to six objectives.

    Args:
        points: A row of objectives for each solution. One that is not better than `reference` in every
            objective counts for nothing.
        reference: The worst useful value of each objective.
        minimize: Whether lower is better, or a list that says so for each objective.
    """
    corner = checks.finite("reference", reference, (None,))
    checks.integer("the number of objectives", len(corner), 1, _core.MAX_OBJECTIVES)
    signs = np.where(checks.flags("minimize", minimize, len(corner)), -1.0, 1.0)
    return _core.hypervolume(signs * checks.finite("points", points, (None, len(corner))), signs * corner)
