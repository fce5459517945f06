import numpy as np
import pytest
from matplotlib.figure import Figure

import qdfast as qd


def ink(values):
    """How fully each of the values is drawn, each as an image of its own."""
    ax = qd.plot.gallery(np.reshape(values, (-1, 1, 1)), ax=Figure().add_subplot())
    return (1 - ax.images[0].get_array().data[::2, ::2, 0].ravel()[: len(values)]) / 0.85


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ([0, 1, 2, 3], [0, 1 / 3, 2 / 3, 1]),
        (np.uint8([0, 1, 2, 255]), [0, 1 / 3, 2 / 3, 1]),
        ([0.0, 1.0, 2.0, 3.0], [0, 1 / 3, 2 / 3, 1]),
        ([1, 2], [0.5, 1]),
        (np.int8([-128, 0, 127]), [0, 0.5, 1]),
        (np.arange(100, dtype=np.uint16) * 600, np.linspace(0, 1, 100)),
        ([-0.5, 0.25, 1.0], [0, 0.5, 1]),
        ([0.0, 0.001, 0.002], [0, 0.5, 1]),
        ([np.nan, 0.5, 0.75], [0, 0.5, 0.75]),
        ([0.1, 0.5, 0.9], [0.1, 0.5, 0.9]),
        ([0, 0], [0, 0]),
        ([7, 7], [1, 1]),
        ([True, False], [1, 0]),
    ],
)
def test_every_level_can_be_seen(values, wanted):
    np.testing.assert_allclose(ink(values), wanted, atol=1e-6)


def test_a_gallery_of_objects_has_the_users_sign():
    def flip(tiles, rng):
        return tiles ^ (rng.random(tiles.shape) < 0.3)

    search = qd.map_elites(
        qd.one_at_a_time(lambda tiles: (tiles.sum(), [tiles.sum()])),
        initial=[np.eye(3) > 0],
        mutate=flip,
        minimize=True,
        evaluations=50,
        seed=0,
    )
    bar = qd.plot.gallery(search, field="solution", ax=Figure().add_subplot()).figure.axes[1]
    assert bar.get_ylabel() == "objective (lower is better)"
    assert bar.get_ylim() == (search.archive.stats.obj_best, search.archive.stats.obj_max)
