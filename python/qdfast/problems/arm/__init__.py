"""The eight-joint arm of Bossens and Tarapore (2021), whole and damaged."""

from qdfast.problems.arm.damage import (
    TARGETS,
    TEST_DAMAGES,
    TRAINING_DAMAGES,
    Damage,
    Pose,
    closest_pose,
    coverage,
    meta_fitness,
    reach,
    reached_targets,
)
from qdfast.problems.arm.model import BOUNDS, SPACES, Evaluation, Problem, evaluate, markers

__all__ = [
    "BOUNDS",
    "SPACES",
    "TARGETS",
    "TEST_DAMAGES",
    "TRAINING_DAMAGES",
    "Damage",
    "Evaluation",
    "Pose",
    "Problem",
    "closest_pose",
    "coverage",
    "evaluate",
    "markers",
    "meta_fitness",
    "reach",
    "reached_targets",
]
