"""New members of a family of examples."""

import csv

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import cdist

import qdfast as qd
from qdfast.autove.family import usual_counts
from qdfast.autove.overlap import Overlap
from reference.shapes import topology
from small_problems import area

pytestmark = pytest.mark.filterwarnings("ignore:the VAE's validation loss")


def dotted_stems(count, seed=0):
    """Like the letter i: two parts without a hole."""
    centre, half_width, top, radius = (
        np.random.default_rng(seed).uniform((9, 1.5, 10, 2), (15, 5, 14, 3.2), (count, 4)).T[..., None, None]
    )
    y, x = np.mgrid[:24, :24]
    return (np.hypot(x - centre, y - 4) < radius) | ((abs(x - centre) < half_width) & (y > top) & (y < 22))


EXAMPLES = dotted_stems(60)
SMALL = {"images": EXAMPLES, "capacity": 40, "generations": 15, "seed": 0}


def overlaps(first, second):
    return 1 - cdist(first.reshape(len(first), -1), second.reshape(len(second), -1), "jaccard")


@pytest.fixture(scope="module")
def family():
    return qd.auto_voronoi_elites(**SMALL, epochs=40)


def test_results_are_new_diverse_and_have_the_examples_parts(family):
    results = family.bitmaps
    assert [topology(result)[:2] for result in results] == [(2, 0)] * 40
    among_examples = (overlaps(EXAMPLES, EXAMPLES) - np.eye(60)).max(axis=1)
    nearest = overlaps(results, EXAMPLES).max(axis=1)
    assert 0.5 < nearest.min() < nearest.max() <= np.median(among_examples) + 1e-6
    diversities = [qd.pure_diversity(each[:40], metric="hamming") for each in (results, EXAMPLES)]
    assert diversities[0] > 0.9 * diversities[1]


def test_more_novelty_moves_the_results_away_from_the_examples(family):
    runs = [qd.auto_voronoi_elites(**SMALL, vae=family.vae, novelty=novelty) for novelty in (0, 0.9)]
    near, usual, far = (
        np.median(overlaps(run.bitmaps, EXAMPLES).max(1)) for run in (runs[0], family, runs[1])
    )
    assert near > usual > far


def test_an_objective_is_the_score_and_sees_only_members(family):
    seen = []

    def objective(bitmaps):
        seen.extend(bitmaps)
        return area(bitmaps)

    system = qd.auto_voronoi_elites(objective, **SMALL, vae=family.vae)
    np.testing.assert_array_equal(system.archive.data("objective"), area(system.bitmaps))
    assert {topology(bitmap)[:2] for bitmap in seen} == {(2, 0)}
    assert area(system.bitmaps).mean() > area(family.bitmaps).mean()


def test_an_objective_that_fails_most_examples_is_named(family):
    def objective(bitmaps):
        return np.where(area(bitmaps) > np.quantile(area(EXAMPLES), 0.75), 1, np.nan)

    with pytest.warns(RuntimeWarning, match=r"the objective fails 2\d of the 30 examples"):
        qd.auto_voronoi_elites(objective, **SMALL, vae=family.vae)


def test_limits_that_the_vae_cannot_meet_are_eased_and_named(rng):
    with pytest.warns(RuntimeWarning, match="draws nothing with the examples' usual parts and holes"):
        qd.auto_voronoi_elites(**SMALL | {"images": EXAMPLES[:1], "generations": 0}, epochs=1)
    with pytest.warns(RuntimeWarning, match="draws nothing as new as this novelty asks"):
        system = qd.auto_voronoi_elites(**SMALL | {"images": rng.random((2, 50))}, epochs=30)
    assert len(np.unique(system.phenotypes, axis=0)) == 40


def test_a_faulty_objective_costs_no_training():
    with pytest.raises(ZeroDivisionError) as raised:
        qd.auto_voronoi_elites(lambda bitmaps: 1 / 0, **SMALL)
    assert raised.value.search.vae is None


def test_a_forgotten_objective_is_noticed_in_memory(family):
    system = qd.auto_voronoi_elites(area, **SMALL | {"generations": 1}, vae=family.vae)
    with pytest.raises(ValueError, match="has changed"):
        system.run(generations=2)


@pytest.mark.parametrize("name", ["shapes.csv", "shapes/0000.png", "outlines/7.svg"])
def test_an_export_leaves_the_users_files_alone(family, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(FileExistsError, match="is not from an export"):
        family.export(tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["mine"]


@pytest.mark.parametrize("objective", [None, area])
def test_it_resumes_by_its_script_and_by_loading(family, objective, path):
    settings = SMALL | {"vae": family.vae, "retrain_every": 2, "retrain_epochs": 1}
    whole = qd.auto_voronoi_elites(objective, **settings | {"generations": 4}).archive.data()
    qd.auto_voronoi_elites(objective, **settings | {"generations": 3}, checkpoint=path)
    np.testing.assert_equal(qd.load(path).run(objective, generations=4).archive.data(), whole)
    resumed = qd.auto_voronoi_elites(objective, **settings | {"generations": 4}, checkpoint=path)
    np.testing.assert_equal(resumed.archive.data(), whole)
    with pytest.raises(qd.CheckpointError, match=r"novelty is 0\.5 there and 0\.7 here"):
        qd.auto_voronoi_elites(objective, **settings, novelty=0.7, checkpoint=path)


def test_a_run_that_began_without_a_family_goes_on_without(family, path):
    """As every run of 0.1.0 did."""
    settings = SMALL | {"vae": family.vae}
    qd.AutoVE(images=EXAMPLES, vae=family.vae, capacity=40, seed=0).run(area, generations=2, checkpoint=path)
    resumed = qd.auto_voronoi_elites(area, **settings, checkpoint=path)
    whole = qd.auto_voronoi_elites(area, **settings, novelty=None, threshold=0.9)
    np.testing.assert_equal(resumed.archive.data(), whole.archive.data())


def test_the_table_names_each_file_and_the_nearest_example(family, tmp_path):
    for number, path in enumerate(qd.write_images(EXAMPLES, tmp_path / "in")):
        path.rename(path.with_name(f"={number}.png"))
    examples = qd.read_images(tmp_path / "in", size=24)
    system = qd.auto_voronoi_elites(**SMALL | {"images": examples, "generations": 0}, vae=family.vae)
    system.engine.example_names = [f"={number}.png" for number in range(60)]
    family.export(tmp_path / "out")
    with system.export(tmp_path / "out", size=96).open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    assert len(rows) == len(system.bitmaps) == len(list((tmp_path / "out/outlines").iterdir()))
    for row, bitmap, overlap in zip(rows, system.bitmaps, overlaps(system.bitmaps, examples), strict=True):
        with Image.open(tmp_path / "out" / row["png"]) as picture:
            assert ((np.asarray(picture.reduce(4)) < 128) != bitmap).mean() < 0.02
        assert (tmp_path / "out" / row["svg"]).is_file()
        assert (row["nearest_example"], float(row["overlap"])) == (
            f"'={overlap.argmax()}.png",
            pytest.approx(overlap.max()),
        )


def test_usual_counts_leave_out_only_the_rare():
    ring = np.pad(np.pad([[False]], 1, constant_values=True), ((0, 21), (0, 21)))
    assert usual_counts(np.array([*EXAMPLES[:9], ring])) == [[2, 0]]
    assert usual_counts(np.array([*EXAMPLES[:6], *[ring] * 4])) == [[2, 0], [1, 1]]


def test_overlap_is_jaccards_and_ignores_copies_units_and_a_shared_background(rng):
    others = dotted_stems(300, seed=1)
    which, nearest = Overlap(EXAMPLES).nearest(others)
    np.testing.assert_allclose(nearest, overlaps(others, EXAMPLES).max(axis=1))
    np.testing.assert_allclose(nearest, overlaps(others, EXAMPLES)[np.arange(300), which])
    np.testing.assert_array_equal(
        Overlap(np.tile(EXAMPLES, (2, 1, 1))).among_examples()[:60], Overlap(EXAMPLES).among_examples()
    )
    rows = rng.random((20, 3))
    np.testing.assert_allclose(
        Overlap([1e30, 1, 1e-9] * (rows + 100)).among_examples(), Overlap(rows).among_examples(), atol=1e-5
    )


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"novelty": 1.5}, ValueError, r"novelty must be a finite number in \[0, 1\]"),
        ({"novelty": None}, TypeError, "latent search needs an objective"),
        ({"novelty": 0.5, "bounds": [(0, 1)]}, ValueError, "novelty needs images and search="),
        ({"images": EXAMPLES[0]}, ValueError, r"the shape \(24, 24\) of one image"),
        ({"retrain_growth": 2}, ValueError, "retrain_growth needs retrain_every"),
    ],
)
def test_senseless_settings_are_refused(settings, error, message):
    with pytest.raises(error, match=message):
        qd.auto_voronoi_elites(**{"images": EXAMPLES} | settings)
