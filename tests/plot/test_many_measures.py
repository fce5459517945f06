import numpy as np
import pytest
from matplotlib.figure import Figure

import qdfast as qd

RANGES = {"$a$": (0, 10), "b": qd.Real(1, 100, log=True), "kind": qd.Choice(["p", "q"])}


def three_elites(**more):
    archive = qd.GridArchive(solution_dim=1, dims=(5, 5, 2), ranges=RANGES, **more)
    archive.add(np.zeros((3, 1)), [2, 3, 1], {"$a$": [0, 5, 10], "b": [10, 100, 1], "kind": ["p", "q", "q"]})
    return archive


@pytest.mark.parametrize(("minimize", "order"), [(False, [2, 0, 1]), (True, [1, 0, 2])])
def test_parallel_axes_put_each_measure_on_its_own_scale_and_the_best_on_top(minimize, order):
    ax = qd.plot.parallel_axes(three_elites(minimize=minimize), ax=Figure().add_subplot())
    heights = np.array(ax.collections[0].get_segments())[..., 1]
    np.testing.assert_allclose(heights, np.array([[0, 0.5, 0.25], [0.5, 1, 0.75], [1, 0, 0.75]])[order])
    assert [(each.get_text(), each.get_parse_math()) for each in ax.get_xticklabels()] == [
        (name, False) for name in RANGES
    ]
    assert [each.get_text() for each in ax.child_axes[2].get_yticklabels()] == ["p", "q"]


def test_pairs_shows_each_pair_once_on_one_scale_of_colours():
    *panels, _ = qd.plot.pairs(three_elites(), figure=Figure()).axes
    assert [ax.collections[0].get_offsets()[-1].tolist() for ax in panels] == [[5, 100], [5, 1], [100, 1]]
    assert {ax.collections[0].get_clim() for ax in panels} == {(1, 3)}
    with pytest.raises(ValueError, match="measures="):
        qd.plot.pairs(qd.VoronoiArchive(solution_dim=1, measure_dim=11, capacity=1))


@pytest.mark.parametrize(
    ("minimize", "wanted"), [(False, [[1, 3], [2, 2], [3, 1]]), (True, [[3, 3], [2, 2], [1, 1]])]
)
def test_the_ecdf_is_the_median_count_of_elites_at_least_as_good(minimize, wanted):
    runs = [three_elites(minimize=minimize) for _ in range(3)]
    runs[0].clear()
    ax = qd.plot.ecdf({"_all": runs, "none": runs[0]}, ax=Figure().add_subplot())
    assert ax.lines[0].get_xydata().tolist() == wanted
    assert ax.lines[1].get_ydata().tolist() == [0, 0, 0]
    assert [each.get_text() for each in ax.get_legend().get_texts()] == ["_all", "none"]
    with pytest.raises(ValueError, match="all maximise or all minimise"):
        qd.plot.ecdf([runs[1], three_elites(minimize=not minimize)])


def test_sliding_boundaries_are_drawn_where_they_are(rng):
    archive = qd.SlidingBoundariesArchive(solution_dim=2, dims=(3, 2), ranges=[(0, 1)] * 2)
    archive.add(points := rng.random((200, 2)), points[:, 0], points**3)
    lines = qd.plot.heatmap(archive, ax=Figure().add_subplot()).lines
    np.testing.assert_equal(
        [[line.get_xdata()[0] for line in lines[:4]], [line.get_ydata()[0] for line in lines[4:]]],
        archive.boundaries,
    )
