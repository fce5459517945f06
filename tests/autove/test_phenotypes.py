"""Colour images, other arrays, and the user's own encoder."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA

import qdfast as qd
from qdfast.autove.form import Form, as_phenotypes
from small_problems import boxes

pytestmark = pytest.mark.filterwarnings("ignore:the VAE's validation loss")

TIMES, GRID = np.linspace(0, 1, 10), np.linspace(-1, 1, 6)


def paths(genes):
    return np.stack([1000 * genes[:, :1] * TIMES, genes[:, 1:] * TIMES**2 - 5], axis=2)


def spectra(genes):
    return genes[:, 1:] * np.exp(-np.square((np.linspace(0, 1, 50) - genes[:, :1]) / 0.15))


def voxels(genes):
    return boxes(genes, (6, 6))[..., None] & (np.abs(GRID) < 0.9)


def coloured(genes):
    return boxes(genes)[..., None] * np.column_stack([genes, 1 - genes[:, 0]])[:, None, None]


def run(render, generations=4, objective=None, **more):
    settings = {"bounds": [(0.1, 1)] * 2, "capacity": 16, "batch_size": 8, "epochs": 2, "seed": 0} | more
    return qd.auto_voronoi_elites(objective, render=render, generations=generations, **settings)


@pytest.mark.parametrize(
    ("render", "field", "dtype"),
    [
        (paths, "phenotype", float),
        (spectra, "phenotype", float),
        (voxels, "phenotype", bool),
        (coloured, "bitmap", "f4"),
    ],
)
def test_any_phenotype_is_kept_measured_and_resumed(render, field, dtype, path):
    def objective(phenotypes):
        return phenotypes.reshape(len(phenotypes), -1).mean(axis=1)

    settings = {"objective": objective, "retrain_every": 2, "retrain_epochs": 1}
    data = (system := run(render, **settings)).archive.data()
    np.testing.assert_array_equal(data[field], render(data["solution"]).astype(dtype), strict=True)
    np.testing.assert_array_equal(system.phenotypes, data[field])
    np.testing.assert_allclose(data["objective"], objective(data[field]))
    np.testing.assert_allclose(data["measures"], system.vae.measures(data[field]), atol=0.05)
    run(render, 3, **settings, checkpoint=path)
    np.testing.assert_equal(qd.load(path).run(objective, render=render, generations=4).archive.data(), data)


@pytest.mark.parametrize("render", [paths, spectra, voxels])
def test_the_dense_vae_reconstructs_unseen_arrays(render, rng):
    seen, unseen = (render(rng.uniform(0.1, 1, (count, 2))) for count in (200, 50))
    vae = qd.VAE(latent_dim=3).fit(seen, epochs=50)
    errors = np.square(vae.decode(vae.encode(unseen)) - unseen).mean(axis=0)
    assert errors.sum() < 0.1 * unseen.var(axis=0).sum()
    if render is paths:  # each column counts, whatever its unit
        assert (errors.sum(axis=0) < 0.1 * unseen.var(axis=0).sum(axis=0)).all()


def test_the_units_of_an_array_do_not_matter(rng):
    seen = paths(rng.random((30, 2)))
    measures = [
        qd.VAE().fit(each, epochs=3).measures(each) for each in (seen, seen * [1e-200, 1e200] + [0, 1e200])
    ]
    np.testing.assert_allclose(*measures, atol=1e-3)


def test_a_family_of_spectra_stays_single_peaks(rng):
    examples = spectra(rng.uniform(0.2, 0.8, (100, 2)))
    results = qd.auto_voronoi_elites(images=examples, capacity=30, generations=20, seed=0).phenotypes
    peaks = np.column_stack([results.argmax(axis=1) / 49, results.max(axis=1)])
    assert len(results) == 30
    assert np.median(np.abs(results - spectra(peaks)).max(axis=1)) < 0.15


@pytest.mark.parametrize(
    ("values", "kind", "wanted"),
    [
        (np.full((2, 9, 9), 0.5), None, (True, np.float32)),
        (np.full((2, 9, 9), 1.5), None, (False, np.float64)),
        (np.full((2, 9, 9), 0.5), "array", (False, np.float64)),
        (np.full((2, 9, 2), 0.5), None, (False, np.float64)),
        (np.full((2, 9, 2), 53), None, (False, np.float64)),
        (np.full((2, 9, 2), 0.5), "image", (True, np.float32)),
        (np.full((2, 9, 9), 255.0), None, (True, np.bool_)),
        (np.full((2, 9, 9, 3), 255), None, (True, np.float32)),
        (np.ones((2, 9, 9, 3), bool), None, (False, np.bool_)),
        (np.full((2, 9, 9), 300), "array", (False, np.float64)),
    ],
)
def test_what_counts_as_an_image(values, kind, wanted):
    form = Form.of(as_phenotypes("values", values, kind), kind)
    assert (form.is_image, form.dtype) == wanted


def test_an_array_that_only_began_like_an_image_is_explained():
    def render(genes):
        return boxes(genes) * (0.5 if len(genes) == 16 else 2.0)

    with pytest.raises(ValueError, match='give phenotype="array"'):
        run(render, measures="pixels")
    assert run(render, measures="pixels", phenotype="array").phenotypes.max() == 2


def test_an_executor_changes_nothing_and_a_nan_is_a_failure():
    def render(genes):
        return np.where(genes[:, :1, None] > 0.7, np.nan, paths(genes))

    with ThreadPoolExecutor(3) as pool:
        np.testing.assert_equal(run(render, executor=pool).archive.data(), data := run(render).archive.data())
    assert data["solution"][:, 0].max() <= 0.7


def test_retraining_waits_longer_each_time():
    fits = []
    run(
        paths,
        17,
        retrain_every=2,
        retrain_growth=3,
        retrain_epochs=1,
        callback=lambda run: fits.append(run.vae.fits),
    )
    assert np.flatnonzero(np.diff(fits)).tolist() == [2, 7, 15]


def test_a_function_gives_the_measures_and_another_one_gives_them_again(path):
    system = run(paths, encoder=lambda each: each[:, -1], checkpoint=path)
    assert system.vae is None
    np.testing.assert_array_equal(system.archive.data("measures"), system.phenotypes[:, -1])
    with pytest.raises(ValueError, match=r"the result of encoder must have shape \(16, 2\)"):
        run(paths, 5, encoder=lambda each: each[:, :, 0], checkpoint=path)
    with pytest.warns(RuntimeWarning, match="measured again"):
        system = run(paths, 5, encoder=lambda each: each[:, 3], checkpoint=path)
    np.testing.assert_array_equal(system.archive.data("measures"), system.phenotypes[:, 3])


def test_a_torch_module_is_an_encoder():
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.AvgPool1d(10), torch.nn.PReLU(init=1))
    system = run(paths, encoder=network)
    wanted = system.phenotypes.reshape(16, 2, 10).mean(axis=2)
    np.testing.assert_allclose(system.archive.data("measures"), wanted, rtol=1e-5)


def test_a_transformer_is_fitted_again_and_resumes_exactly(path):
    whole = run(spectra, 7, encoder=(pca := PCA(2)), retrain_every=3)
    np.testing.assert_allclose(whole.archive.data("measures"), pca.transform(whole.phenotypes), atol=1e-12)
    assert not np.allclose(pca.mean_, run(spectra, 0, measures="pixels").phenotypes.mean(axis=0))
    run(spectra, 5, encoder=PCA(2), retrain_every=3, checkpoint=path)
    resumed = run(spectra, 7, encoder=PCA(2), retrain_every=3, checkpoint=path)
    np.testing.assert_equal(resumed.archive.data(), whole.archive.data())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoder": PCA}, "encoder must be a function"),
        ({"encoder": 3}, "encoder must be a function"),
        ({"encoder": len, "retrain_every": 2}, "needs the methods fit and transform"),
        ({"measures": "encoder"}, "each call needs encoder="),
        ({"encoder": len, "measures": "vae"}, "encoder= needs measures="),
    ],
)
def test_a_wrong_encoder_is_refused_before_anything_is_drawn(settings, message):
    with pytest.raises(TypeError, match=message):
        run(lambda genes: pytest.fail("it was drawn"), **settings)


def test_only_images_are_exported(tmp_path):
    with pytest.raises(TypeError, match="only images can be exported"):
        run(paths, measures="pixels").export(tmp_path)
    system = run(coloured, measures="pixels")
    assert "solution_1" in system.export(tmp_path, size=24).read_text("utf-8")
    written = qd.read_images(tmp_path / "shapes", size=(20, 24), colour=True)
    np.testing.assert_allclose(written, system.phenotypes, atol=1 / 255)
