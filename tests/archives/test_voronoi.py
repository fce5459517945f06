import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import qdfast as qd
from reference.archives import best_in_cells, voronoi_survivors


def survivors(measures, objective, capacity, **more):
    """Add the batches in turn; each solution is its row number across them."""
    archive = qd.VoronoiArchive(
        solution_dim=1, measure_dim=np.shape(measures[0])[1], capacity=capacity, **more
    )
    start = 0
    for points, scores in zip(measures, objective, strict=True):
        archive.add(start + np.arange(len(scores))[:, None], scores, points)
        start += len(scores)
    return archive.data("solution")[:, 0].astype(int).tolist()


@pytest.mark.parametrize("scale", [1, 2**-20])
def test_matches_the_authors_routine_at_any_scale(expected, scale):
    data = expected("voronoi_elites")
    assert survivors(data["measures"] * scale, data["objective"], int(data["capacity"])) == sorted(
        data["survivors"]
    )


@given(
    st.integers(0, 999),
    st.integers(1, 70),
    st.sampled_from([1, 2, 70]),
    st.sampled_from(["euclidean", "hamming"]),
)
def test_matches_the_reference_with_ties(seed, capacity, dim, metric):
    rng = np.random.default_rng(seed)
    # The first batches are bits, so a Hamming archive starts packed and has to unpack.
    measures = np.array([rng.integers(0, levels, (30, dim)) for levels in (2, 2, 2, 5, 5)])
    objective, kept = rng.integers(0, 3, (5, 30)), np.arange(0)
    for step in range(5):
        rows = np.r_[kept, 30 * step + np.arange(30)]
        plain = {"euclidean": "sqeuclidean"}.get(metric, metric)
        kept = rows[
            voronoi_survivors(measures.reshape(150, dim)[rows], objective.ravel()[rows], capacity, plain)
        ]
    assert survivors(measures, objective, capacity, metric=metric) == kept.tolist()


@pytest.mark.parametrize("copies", [5, 1000])
def test_at_most_one_copy_stays(rng, copies):
    kept = survivors([rng.random((20, 2)), np.full((copies, 2), 3)], [np.zeros(20), np.ones(copies)], 20)
    assert [row for row in kept if row >= 20] == [20]


def test_one_of_a_far_close_pair_survives():
    assert survivors([[[0], [1], [2], [10], [10.02]]], [np.zeros(5)], 3) == [0, 2, 3]


def test_ranges_weigh_the_axes(rng):
    points, objective = rng.random((1, 90, 2)), rng.random((1, 90))
    assert survivors(points * [1, 1024], objective, 20, ranges=[(0, 1), (0, 1024)]) == survivors(
        points, objective, 20
    )


def test_status_value_and_retrieve():
    archive = qd.VoronoiArchive(solution_dim=1, measure_dim=1, capacity=4)
    archive.add([[0], [1]], [5, 1], [0, 10])
    added = archive.add([[2], [3], [4]], [2, 0, 9], [7, 10.5, 3])
    assert added["status"].tolist() == [2, 0, 2]
    assert added["value"].tolist() == [7, 0.5, 7]
    assert archive.retrieve([[8], [-100]])[1]["solution"].tolist() == [[2], [0]]


@given(st.integers(0, 999), st.integers(1, 40), st.sampled_from(["euclidean", "hamming"]))
def test_a_distinct_archive_keeps_the_first_best_of_equal_points(seed, capacity, metric):
    rng = np.random.default_rng(seed)
    measures, objective, kept = rng.integers(0, 5, (5, 12, 2)), rng.integers(0, 3, (5, 12)), np.arange(0)
    points, scores = measures.reshape(60, 2), objective.ravel()
    for step in range(5):
        rows = np.r_[kept, 12 * step + np.arange(12)]
        rows = rows[np.sort(best_in_cells(points[rows] @ [5, 1], scores[rows]))]
        kept = rows[voronoi_survivors(points[rows], scores[rows], capacity, metric)]
    assert survivors(measures, objective, capacity, metric=metric, distinct=True) == kept.tolist()


def test_learned_ranges_give_the_same_elites_in_any_units(rng):
    points, objective = rng.random((30, 20, 2)) * np.arange(1, 31)[:, None, None], rng.random((30, 20))
    learned = survivors(points, objective, 50, ranges="auto")
    assert survivors(points * [2**-30, 2**20], objective, 50, ranges="auto") == learned
    assert survivors(points * [2**-30, 2**20], objective, 50) != learned


@pytest.mark.parametrize("flaw", ["outlier", "placeholder", "rounding"])
def test_learned_ranges_are_not_fooled(flaw, rng):
    points = rng.random((40, 50, 2))
    if flaw == "outlier":
        points[0, 0, 0] = 1e12
    elif flaw == "placeholder":
        points[:, :20, 0] = -999
    else:
        points[..., 1] = 1 + 1e-15 * points[..., 1]
    kept = points.reshape(-1, 2)[survivors(points, rng.random((40, 50)), 100, ranges="auto")]
    assert pdist(kept).min() > (0.004 if flaw == "rounding" else 0.04)
