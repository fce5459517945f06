"""The undamaged arm."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.problems.benchmarks import NativeProblem

JOINTS = 8
FEATURES = 14
BOUNDS = ((0.0, 1.0),) * JOINTS
"""Joint i turns by pi (gene i - 1/2)."""
SPACES = {"position": (64,) * 2, "polar": (64,) * 2, "joint_pair_angle": (8,) * 4, "angle_sum": (4,) * 6}
"""The paper's hand-made measures, each with its grid of 4,096 cells."""


class Evaluation(NamedTuple):
    """A pose is invalid, with a NaN objective, if it hits the wall, turns full circle or leaves `BOUNDS`."""

    objective: Floats
    features: Floats
    position: Floats
    valid: NDArray[np.bool_]


class Problem(NativeProblem):
    """The arm as an `evaluate` function. Its measures are one of `SPACES`, or all 14 "features"."""

    def __init__(self, measures: str = "position") -> None:
        super().__init__(checks.choice("measures", measures, (*SPACES, "features")), JOINTS, measures)
        self.ranges = [(0.0, 1.0)] * self.measure_dim


def evaluate(solutions: ArrayLike) -> Evaluation:
    """Each pose's `objective` (minus its genes' variance), 14 `features`, gripper `position` and `valid`."""
    genes = poses(solutions)
    objective, features, position = (np.empty((len(genes), *shape)) for shape in ((), (FEATURES,), (2,)))
    _core.arm_evaluate(genes, objective, features, position)
    return Evaluation(objective, features, position, ~np.isnan(objective))


def markers(solutions: ArrayLike) -> Floats:
    """Nine points along each pose in metres, shape (n, 9, 2). The last is the gripper."""
    return _core.arm_markers(poses(solutions)).reshape(-1, JOINTS + 1, 2)


def poses(solutions: ArrayLike) -> Floats:
    return checks.floats("solutions", solutions, (None, JOINTS))
