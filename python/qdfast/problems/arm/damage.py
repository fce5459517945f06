"""What a damaged arm still reaches."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdfast import _core
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.problems.arm.model import JOINTS, poses


@dataclass(frozen=True)
class Damage:
    """One joint, counted from 0, is `stuck` at a gene value, or else has an `offset` added to its gene."""

    joint: int
    _: KW_ONLY
    offset: float = 0.0
    stuck: float | None = None

    def __post_init__(self) -> None:
        checks.integer("joint", self.joint, 0, JOINTS - 1)
        checks.number("offset", self.offset, -1, 1)
        if self.stuck is not None:
            checks.number("stuck", self.stuck, 0, 1)
            if self.offset:
                raise ValueError("a joint is either stuck or has an offset, not both")

    def apply(self, solutions: ArrayLike) -> Floats:
        """The poses that the damaged arm takes when it is given these."""
        genes = poses(solutions).copy()
        turned = genes[:, int(self.joint)]
        turned[:] = (turned + self.offset).clip(0, 1) if self.stuck is None else self.stuck
        return genes


class Pose(NamedTuple):
    """A row of a repertoire, where its gripper ends up, and how far that is from the target in metres."""

    row: int
    solution: Floats
    position: Floats
    distance: float


TARGETS = _core.arm_targets()
"""The (x, y) of the 334 points that the damage test asks for."""
TARGETS.flags.writeable = False
TEST_DAMAGES = tuple(
    Damage(joint, offset=tenths / 10) for tenths in range(-10, 11) if tenths for joint in range(JOINTS)
)
"""The paper's 160: each joint with offsets of -1.0 to 1.0."""
TRAINING_DAMAGES = (
    Damage(0),
    *(Damage(joint, stuck=eighths / 8) for joint in range(JOINTS) for eighths in (1, 3, 5, 7)),
)
"""No damage, and each joint stuck at four angles. None of them is in the test."""


def reach(solutions: ArrayLike, damage: Damage) -> Floats:
    """Where each pose's gripper ends up under a damage, or NaN if the arm hits the wall."""
    return _core.arm_reach(poses(solutions), _describe(damage))


def reached_targets(solutions: ArrayLike, damages: Sequence[Damage]) -> NDArray[np.int32]:
    """The row of `TARGETS` nearest to each pose under each damage, or -1 at the wall."""
    genes = poses(solutions)
    described = [_describe(damage) for damage in checks.instance("damages", damages, Sequence)]
    checks.fits_memory("the reached targets", 4 * len(genes) * len(described))
    targets = np.empty((len(genes), len(described)), np.int32)
    _core.arm_reached_targets(genes, described, targets)
    return targets


def coverage(solutions: ArrayLike, damages: Sequence[Damage] = TEST_DAMAGES) -> Floats:
    """The share of `TARGETS` that some pose reaches, under each damage."""
    targets = reached_targets(solutions, damages)
    reached = np.zeros((len(damages), len(TARGETS) + 1), np.bool_)
    reached[np.arange(len(damages)), targets] = True
    shares: Floats = reached[:, :-1].mean(axis=1)
    return shares


def closest_pose(solutions: ArrayLike, damage: Damage, target: ArrayLike) -> Pose:
    """The pose that brings the damaged arm closest to the point `target`, without hitting the wall."""
    genes = poses(solutions)
    positions = reach(genes, damage)
    distances = np.hypot(*(positions - checks.finite("target", target, (2,))).T)
    if np.isnan(distances).all():
        raise ValueError(f"none of the {len(genes)} solutions stays clear of the wall under {damage}")
    row = int(np.nanargmin(distances))
    return Pose(row, genes[row].copy(), positions[row], float(distances[row]))


def meta_fitness(elites: Mapping[str, ArrayLike], rng: np.random.Generator) -> tuple[float, int]:
    """The paper's score of a map, and the evaluations that it took.

    A tenth of the elites is run with each joint stuck at two random angles. The score is the summed
    distance between their grippers, averaged over those 16 damages.
    """
    checks.instance("rng", rng, np.random.Generator)
    if "solution" not in checks.instance("elites", elites, Mapping):
        raise ValueError(f'elites must have a "solution" field, but has {list(elites)}')
    genes = poses(elites["solution"])
    count = min(len(genes), max(1, round(len(genes) / 10)))
    sample = genes[rng.choice(len(genes), count, replace=False)]
    angles = (rng.random((JOINTS, 2)) + np.array([1, 0])) / 2
    damages = [(joint, True, gene) for joint, pair in enumerate(angles.tolist()) for gene in pair]
    return _core.arm_mean_spread(sample, damages), count * len(damages)


def _describe(damage: Damage) -> tuple[int, bool, float]:
    stuck = checks.instance("damage", damage, Damage).stuck
    return int(damage.joint), stuck is not None, damage.offset if stuck is None else stuck
