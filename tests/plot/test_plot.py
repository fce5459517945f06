import io

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import qdfast as qd
from small_problems import ARCHIVES, bowl, boxes, mixed_search


@pytest.fixture
def ax():
    return Figure().add_subplot()


def pixels(ax):
    return ax.images[-1].get_array().filled(np.nan)


def test_a_grid_is_drawn_with_its_first_measure_across(ax):
    archive = qd.GridArchive(solution_dim=1, dims=(3, 2), ranges=[(0, 3), (10, 12)])
    archive.add([[0], [0]], [5, 7], [[2.5, 10], [0, 11.5]])
    assert qd.plot.heatmap(archive, ax=ax, labels=["mass", "drag"]) is ax
    np.testing.assert_array_equal(pixels(ax), [[np.nan, np.nan, 5], [7, np.nan, np.nan]])
    assert (ax.get_xlabel(), ax.get_ylim()) == ("mass", (10, 12))


@pytest.mark.parametrize(("more", "wanted"), [({}, 7), ({"at": {2: 0.1}}, 5), ({"at": {2: 0.9}}, 7)])
def test_more_measures_are_projected_or_sliced(ax, more, wanted):
    sizes = {"solution_dim": 1, "ranges": [(0, 1)] * 3}
    for archive in (
        qd.GridArchive(dims=(1, 1, 2), **sizes),
        qd.CVTArchive(centroids=[[0.5, 0.5, 0], [0.5, 0.5, 1]], **sizes),
    ):
        archive.add([[0], [0]], [5, 7], [[0.5, 0.5, 0], [0.5, 0.5, 1]])
        assert np.nanmax(pixels(qd.plot.heatmap(archive, ax=ax, **more))) == wanted


def test_cvt_cells_follow_the_scaled_distance(ax):
    archive = qd.CVTArchive(solution_dim=1, centroids=[[0, 0], [1, 1000]], ranges=[(0, 1), (0, 1000)])
    archive.add([[0], [0]], [1, 2], archive.centroids)
    image = pixels(qd.plot.heatmap(archive, ax=ax))
    assert (image[400, 0], image[400, 300], image[100, 500]) == (1, 2, 2)


@pytest.mark.parametrize("kind", ARCHIVES)
@pytest.mark.parametrize("generations", [0, 5])
def test_every_plot_draws_on_a_figure_of_its_own(kind, generations):
    search = mixed_search(kind).run(bowl, generations)
    for draw in (
        qd.plot.heatmap,
        qd.plot.scatter,
        qd.plot.history,
        lambda run: qd.plot.heatmap(run, measures=[1]),
    ):
        ax = draw(search)
        ax.figure.savefig(io.BytesIO(), dpi=20)
        assert ax.get_xlabel()
        pyplot.close(ax.figure)


def test_huge_archives_become_pixels(ax, rng):
    archive = qd.GridArchive(solution_dim=1, dims=(10**6, 10**6), ranges=[(0, 1)] * 2)
    archive.add(np.zeros((30_000, 1)), np.arange(30_000), rng.random((30_000, 2)))
    for draw in qd.plot.heatmap, qd.plot.scatter:
        assert np.nanmax(pixels(draw(archive, ax=ax))) == 29_999


def test_history_draws_the_chosen_curve(ax):
    search = mixed_search().run(bowl, 5)
    (line,) = qd.plot.history(search, "coverage", ax=ax).lines
    np.testing.assert_array_equal(
        line.get_xydata().T, [search.history["evaluations"], search.history["coverage"]]
    )


def test_a_gallery_shows_every_pixel_of_every_image(ax, rng):
    images = boxes(rng.random((7, 2)))
    sheet = pixels(qd.plot.gallery(images, ax=ax, objective=rng.random(7), measures=rng.random((7, 1))))
    assert (sheet.min(axis=2) < 0.99).sum() == images.sum()


def test_an_edge_that_measures_have_passed_is_drawn_as_open():
    archive = qd.GridArchive(solution_dim=1, dims=(7, 7), ranges=[(0, 700), (0, 1)])
    archive.add(np.zeros((4, 1)), [1, 2, 3, 9], [[496, 0], [600, 1], [1463, 0.5], [700, 0.5]])
    ax = qd.plot.heatmap(archive, labels=["mass", "share"])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("mass\n(spans 496 to 1,463, with 25% outside)", "share")
    assert ax.get_xticklabels()[-1].get_text() == "≥ 700"
    assert (ax.get_xlim(), ax.get_ylim(), len(ax.patches)) == ((0, 721), (0, 1), 1)


def test_names_scales_choices_and_the_users_sign_are_drawn():
    ranges = {
        "cost in $ or $": qd.Real(1, 1e4, log=True),
        "kind": qd.Choice(["$a^$", "b"]),
        "n": qd.Integer(0, 1),
    }
    archive = qd.GridArchive(solution_dim=1, dims=(4, 2, 2), ranges=ranges, minimize=True)
    archive.add(
        [[0]] * 3, [5, 3, 7], {"cost in $ or $": [2, 2, 500], "kind": ["b", "b", "$a^$"], "n": [0, 1, 1]}
    )
    ax = qd.plot.heatmap(archive, ax=Figure().add_subplot())
    ax.figure.savefig(io.BytesIO())
    assert (ax.get_xlabel(), ax.get_xscale()) == ("cost in $ or $", "log")
    assert [label.get_text() for label in ax.get_yticklabels()] == ["$a^$", "b"]
    assert ax.collections[0].get_array().filled(0).tolist() == [[0, 0, 7, 0], [3, 0, 0, 0]]
    assert "lower is better" in ax.figure.axes[1].get_ylabel()
    sliced = qd.plot.heatmap(archive, measures=["n"], at={"kind": "b"}, ax=Figure().add_subplot())
    assert sliced.images[0].get_array().tolist() == [[5, 3]]


def test_fronts_and_their_hypervolumes_are_drawn():
    archive = qd.GridArchive(
        solution_dim=1,
        dims=[2],
        ranges=[(0, 2)],
        objectives=["x", "y"],
        minimize=[False, True],
        qd_score_offset=(0, 9),
    )
    archive.add([[0]] * 3, [[3, 8], [1, 2], [1, 4]], [0, 0, 1])
    ax = qd.plot.fronts(archive, ax=Figure().add_subplot())
    _, lines, rings = ax.collections
    assert [line.tolist() for line in lines.get_segments()] == [[[1, 2], [3, 8]], [[1, 4]]]
    assert (rings.get_offsets().tolist(), ax.get_ylabel()) == ([[3, 8], [1, 2]], "y (lower is better)")
    assert qd.plot.heatmap(archive, ax=Figure().add_subplot()).images[0].get_array().tolist() == [[9, 5]]


def test_a_comparison_has_a_line_and_a_band_for_each_label():
    runs = {
        "_a $x^$": [mixed_search(seed=seed).run(bowl, 5) for seed in range(3)],
        "b": mixed_search().run(bowl, 3),
    }
    ax = qd.plot.compare(runs, "coverage", ax=Figure().add_subplot())
    ax.figure.savefig(io.BytesIO())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(runs)
    assert (len(ax.collections), ax.lines[1].get_ydata()[-1]) == (2, runs["b"].archive.stats.coverage)
