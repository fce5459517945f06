import numpy as np
import pytest
from scipy.spatial.distance import pdist

import qdfast as qd
from qdfast.problems.arm import Damage
from reference import arm as reference


@pytest.fixture
def poses(rng):
    return np.vstack([rng.integers(0, 41, (500, 8)) / 40, rng.random((503, 8))])


def test_markers_match_the_authors_simulator(expected):
    data = expected("arm")
    np.testing.assert_allclose(qd.arm.markers(data["solution"]), data["markers"], atol=1e-7, rtol=0)


@pytest.mark.parametrize(
    ("levels", "position", "objective", "features"),
    [
        ([20] * 8, [0, -0.62], 0, [0.5, 1, 1, 0.5, 0.75, 0.75, 0.75, 0.75]),
        (
            [22] * 8,
            [0.407024, -0.416029],
            0,
            [0.828246, 0.671015, 0.938745, 0.746518, 0.799596, 0.849596, 0.899596, 0.943558],
        ),
        (
            [10, 30, 15, 25, 5, 35, 20, 28],
            [-0.062655, -0.532287],
            -0.0590625,
            [0.449472, 0.858527, 0.864454, 0.462704, 0.703088, 0.691119, 0.706019, 0.824819],
        ),
    ],
)
def test_known_poses(levels, position, objective, features):
    result = qd.arm.evaluate([np.array(levels) / 40])
    np.testing.assert_allclose(result.position[0], position, atol=1e-6)
    np.testing.assert_allclose(result.objective, objective, atol=1e-12)
    np.testing.assert_allclose(result.features[0, :8], features, atol=1e-6)


def test_invalid_poses(rng):
    wall, full_turn, outside = [30] * 3 + [20] * 5, [0] + [40] * 6 + [20], [20] * 7 + [41]
    assert not qd.arm.evaluate(np.array([wall, full_turn, outside]) / 40).valid.any()
    assert qd.arm.evaluate(rng.integers(0, 41, (200_000, 8)) / 40).valid.mean() == pytest.approx(
        0.557, abs=0.004
    )


def test_evaluate_matches_the_reference(poses):
    result, (objective, features) = qd.arm.evaluate(poses), reference.evaluate(poses)
    np.testing.assert_allclose(result.objective, objective, atol=1e-14)
    np.testing.assert_allclose(result.features[result.valid], features[result.valid], atol=1e-12)
    np.testing.assert_array_equal(result.features[:, 8:], features[:, 8:])


def test_each_space_is_a_slice_of_the_features(poses):
    measures = np.hstack([qd.arm.Problem(space)(poses)[1] for space in qd.arm.SPACES])
    np.testing.assert_array_equal(measures, qd.arm.evaluate(poses).features)


def test_targets():
    np.testing.assert_allclose(qd.arm.TARGETS, reference.TARGETS)
    assert len(qd.arm.TARGETS) == 334
    assert pdist(qd.arm.TARGETS).sum() == pytest.approx(23_875, abs=1)


def test_coverage_matches_the_reference(poses):
    continuous = poses[500:]  # lattice poses can lie exactly between two targets
    wanted = [reference.coverage(damage.apply(continuous)) for damage in qd.arm.TEST_DAMAGES]
    assert len(wanted) == 160
    np.testing.assert_allclose(qd.arm.coverage(continuous), wanted)


def test_damage_changes_one_gene():
    assert Damage(1, offset=0.7).apply([[0.5] * 8]).tolist() == [[0.5, 1] + [0.5] * 6]
    assert Damage(7, stuck=0.25).apply([[0.5] * 8]).tolist() == [[0.5] * 7 + [0.25]]


def test_no_training_damage_is_a_test_damage():
    assert len(qd.arm.TRAINING_DAMAGES) == 33
    assert all(not damage.offset and damage.stuck not in (0, 1) for damage in qd.arm.TRAINING_DAMAGES)


def test_meta_fitness_matches_the_reference(poses):
    rng = np.random.default_rng(5)
    sample, draws = poses[rng.choice(len(poses), 100, replace=False)], rng.random((8, 2))
    damages = [
        Damage(joint, stuck=gene)
        for joint in range(8)
        for gene in (0.5 + draws[joint, 0] / 2, draws[joint, 1] / 2)
    ]
    wanted = np.mean([reference.spread(damage.apply(sample)) for damage in damages])
    assert qd.arm.meta_fitness({"solution": poses}, np.random.default_rng(5)) == (pytest.approx(wanted), 1600)


def test_closest_pose(poses):
    damage, target = Damage(3, stuck=0.2), np.array([0.2, -0.3])
    pose = qd.arm.closest_pose(poses, damage, target)
    assert pose.distance == pytest.approx(
        np.hypot(*(reference.grippers(damage.apply(poses)) - target).T).min()
    )
    np.testing.assert_allclose(reference.grippers(damage.apply(poses[[pose.row]]))[0], pose.position)
    with pytest.raises(ValueError, match="clear of the wall"):
        qd.arm.closest_pose([[1.0] * 8], Damage(0), target)
