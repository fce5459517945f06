import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qdfast as qd
from qdfast.images.parts import keep_solid
from qdfast.storage import checkpoints
from small_problems import area, boxes

pytestmark = pytest.mark.filterwarnings("ignore:the VAE's validation loss")

BOX = [(0.1, 1)] * 2
SMALL = {"capacity": 24, "batch_size": 8, "epochs": 3, "seed": 0}


def run(objective=area, generations=6, **more):
    return qd.auto_voronoi_elites(
        objective, **{"render": boxes, "bounds": BOX} | SMALL | more, generations=generations
    )


@pytest.fixture(scope="module")
def vae():
    return qd.VAE(latent_dim=3).fit(boxes(np.random.default_rng(0).uniform(0.3, 1, (64, 2))), epochs=30)


def test_parameter_search_keeps_each_solutions_bitmap_objective_and_measures():
    system = run()
    data = system.archive.data()
    np.testing.assert_array_equal(data["bitmap"], boxes(data["solution"]))
    np.testing.assert_array_equal(data["objective"], area(data["bitmap"]))
    np.testing.assert_allclose(data["measures"], system.vae.measures(data["bitmap"]), atol=0.05)
    assert (system.generation, system.search.evaluations) == (6, 24 + 6 * 8)


@pytest.mark.parametrize("retrain_every", [None, 3])
def test_latent_search_scores_the_raw_bitmap_and_keeps_the_solid_one(vae, retrain_every):
    system = run(search="latent", vae=vae, threshold=0.7, retrain_every=retrain_every, retrain_epochs=2)
    data = system.archive.data()
    decoded = vae.decode(data["solution"])
    raw = decoded > 0.7 * decoded.max(axis=(1, 2), keepdims=True)
    assert (data["bitmap"] != keep_solid(raw)).mean() < 0.002
    np.testing.assert_allclose(data["objective"], area(raw), atol=0.02)
    np.testing.assert_allclose(data["measures"], system.vae.measures(data["bitmap"]), atol=0.05)
    assert (vae.fits, system.vae.fits) == (1, 2 if retrain_every else 1)


def test_images_with_holes_keep_them(rng):
    sizes = rng.uniform(0.8, 1, (32, 2))
    rings = boxes(sizes) & ~boxes(sizes / 2)
    bitmaps = run(render=None, bounds=None, images=rings, novelty=None, epochs=60, threshold=0.5).bitmaps
    assert bitmaps[:, 10, 12].mean() < 0.5 < bitmaps[:, 3, 12].mean()


def test_pixel_niching_on_the_papers_shapes():
    shapes = {"render": qd.shapes.rasterize, "bounds": qd.shapes.BOUNDS}
    system = qd.auto_voronoi_elites(qd.shapes.symmetry, **shapes, measures="pixels", seed=1)
    assert system.vae is None
    assert qd.pure_diversity(system.bitmaps, metric="hamming") > 70
    assert system.archive.stats.qd_score > 405


@pytest.mark.parametrize("more", [{}, {"search": "latent"}, {"measures": "pixels"}])
def test_grey_images(more):
    bitmaps = run(render=lambda genes: boxes(genes) * genes[:, :1, None], **more).bitmaps
    assert bitmaps.dtype == np.float32
    assert len(np.unique(bitmaps)) > 10


@pytest.mark.parametrize(
    "objective",
    [
        lambda solutions: solutions[:, 0],
        lambda x, pictures: x[:, 0] + 0 * area(pictures),
        lambda bitmaps, x: x[:, 0] + 0 * area(bitmaps),
    ],
)
def test_the_objective_gets_what_it_asks_for(objective):
    data = run(objective, measures="pixels").archive.data()
    np.testing.assert_array_equal(data["objective"], data["solution"][:, 0])


def test_a_misread_objective_is_explained():
    with pytest.raises(ValueError, match="which was given the bitmaps"):
        run(lambda x: x[:, 0], measures="pixels")


def test_failed_drawings_and_scores():
    def render(genes):
        return np.where(genes[:, :1, None] > 0.6, np.nan, boxes(genes))

    archive = run(render=render, measures="pixels").archive
    assert archive.stats.failures > 0
    assert archive.data("solution")[:, 0].max() <= 0.6
    with (
        pytest.raises(RuntimeError, match="no valid result"),
        pytest.warns(RuntimeWarning, match="first 24 tries"),
    ):
        run(lambda bitmaps: area(bitmaps) * np.nan, measures="pixels")


def test_an_executor_changes_nothing():
    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_equal(
            run(measures="pixels", executor=pool).archive.data(), run(measures="pixels").archive.data()
        )


def test_it_warns_of_a_vae_that_is_still_learning():
    with pytest.warns(RuntimeWarning, match="still falling"):
        run(generations=0)


@pytest.mark.parametrize("search", ["parameter", "latent"])
def test_it_resumes_bit_for_bit_from_every_save(search, tmp_path, monkeypatch):
    settings = {"search": search, "retrain_every": 2, "retrain_epochs": 2, "generations": 4}
    saves, write = [], qd.AutoVE.save

    def keep(system, path):
        write(system, path)
        saves.append(path.read_bytes())

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "LEAST_INTERVAL", 0)
        patch.setattr(checkpoints, "MOST_INTERVAL", 0)
        patch.setattr(qd.AutoVE, "save", keep)
        whole = run(**settings, checkpoint=tmp_path / "file")
    assert (
        len(saves) == 1 + 3 + 5 + 2 + 1
    )  # at once, in training, after each batch, in retraining, at the end
    for content in saves:
        (tmp_path / "file").write_bytes(content)
        loaded = copy.deepcopy(qd.load(tmp_path / "file")).run(area, render=boxes, generations=4)
        for resumed in loaded, run(**settings, checkpoint=tmp_path / "file"):
            np.testing.assert_equal(resumed.get_state(), whole.get_state())


def test_a_trained_vae_alone_is_enough_and_resumes(vae, tmp_path):
    def search(generations, **more):
        return run(render=None, bounds=None, vae=vae, generations=generations, **more).archive.data()

    search(2, checkpoint=tmp_path / "file")
    np.testing.assert_equal(search(5, checkpoint=tmp_path / "file"), search(5))


def test_a_vae_remembers_that_its_images_were_grey(rng):
    grey = qd.VAE(latent_dim=2).fit(boxes(rng.random((9, 2))) / 2, epochs=1)
    assert run(render=None, bounds=None, vae=grey).bitmaps.dtype == np.float32


def test_it_warns_when_nearly_every_child_fails():
    with pytest.warns(RuntimeWarning, match="48 of 48 children failed"):
        run(lambda bitmaps: area(bitmaps) * (1 if len(bitmaps) == 24 else np.nan), measures="pixels")
