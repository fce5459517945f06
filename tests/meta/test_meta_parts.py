import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qdfast as qd
from reference import meta as reference
from reference.archives import best_in_cells

FORMS = ["nonlinear", "linear", "selection", "residual"]


def random_map(rng, form, features=14, **sizes):
    middle = qd.FeatureMap(form, ranges=[(0, 1)] * features, **sizes)
    limits = (
        (-0.4, 0.45) if form == "residual" else middle.gene_range
    )  # larger weights clip nearly everything
    return middle.with_genotype(rng.uniform(*limits, len(middle.genotype)))


def filled(objective, features, **settings):
    database = qd.Database(solution_dim=1, ranges=[(0, 1)] * features.shape[1], **settings)
    database.add(np.arange(len(objective))[:, None], objective, features)
    return database


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("count", "sizes"), [(14, {}), (40, {"measure_dim": 3, "hidden": 5}), (1, {"measure_dim": 1})]
)
def test_feature_maps_match_the_reference(rng, form, count, sizes):
    feature_map, features = random_map(rng, form, count, **sizes), rng.random((333, count))
    wanted = reference.feature_map(form, feature_map.genotype, features, **sizes)
    np.testing.assert_allclose(feature_map(features), wanted, atol=5e-6)


def test_the_papers_sizes():
    assert [len(qd.FeatureMap(form, ranges=[(0, 1)] * 14).genotype) for form in FORMS[:3]] == [182, 56, 56]


def test_a_map_scales_and_clips_features_and_passes_failures_on():
    second = qd.FeatureMap("selection", [0, 1], ranges=[(0, 1), (10, 30)], measure_dim=1)
    np.testing.assert_array_equal(second([[0, 15], [0, 99], [np.nan, 15]]), [[0.25], [1], [np.nan]])
    assert qd.FeatureMap("linear", [0, 0], ranges=[(0, 1)] * 2, measure_dim=1)([[1, 1]]) == 0


@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 12), st.sampled_from([1, 2, 4, 40]))
def test_database_matches_the_reference(seed, capacity, k, count):
    rng = np.random.default_rng(seed)
    objective, features = rng.normal(size=150), rng.random((150, count))
    kept = filled(objective, features, capacity=capacity, bin_size=k).data()
    assert sorted(kept["objective"]) == reference.database(objective, features, capacity, k)
    np.testing.assert_allclose(kept["features"], features[kept["solution"][:, 0].astype(int)], atol=1e-7)


def test_database_keeps_one_copy_and_no_failure():
    database = qd.Database(solution_dim=1, ranges=[(0, 1)])
    database.add([[0.0], [-0.0], [1], [2], [1]], [1, 1, 2, np.nan, 2], [0.5] * 5)
    assert database.data()["solution"].tolist() == [[0], [1]]


def test_data_can_be_thinned(rng):
    database = filled(rng.random(1000), rng.random((1000, 3)))
    assert database.data(at_most=100)["solution"][:, 0].tolist() == list(range(0, 1000, 10))


@pytest.mark.parametrize("dims", [(8, 8, 8, 8), (10, 3, 7, 1)])
def test_build_keeps_the_first_best_entry_of_each_cell(rng, dims):
    objective, features = rng.integers(0, 20, 30_000) * 1.0, rng.integers(0, 41, (30_000, 14)) / 40
    maps = [random_map(rng, form) for form in FORMS]
    for feature_map, archive in zip(maps, filled(objective, features).build(maps, dims), strict=True):
        winners = best_in_cells(archive.index_of(feature_map(features)), objective)
        np.testing.assert_array_equal(archive.data("solution")[:, 0], winners)


def test_a_saved_database_goes_on_as_the_original(rng, tmp_path):
    original = filled(rng.integers(0, 9, 900) * 1.0, rng.random((900, 3)), capacity=200)
    original.save(tmp_path / "file")
    loaded = qd.load(tmp_path / "file")
    more = rng.random((500, 1)), rng.integers(0, 12, 500), rng.random((500, 3))
    for database in original, loaded:
        database.add(*more)
    np.testing.assert_equal(loaded.data(), original.data())


@given(st.integers(0, 999), st.integers(1, 70), st.sampled_from([0, 1, 8]))
def test_cover_matches_plain_greedy_selection(seed, size, weight):
    rng = np.random.default_rng(seed)
    # Halves and eighths add exactly, so ties fall the same way on both sides.
    targets, objective = rng.integers(-1, 6, (60, 4)), rng.integers(-8, 0, 60) / 8
    picked = qd.select_cover(targets, objective, size=size, weight=weight, decay=0.5)
    assert picked.tolist() == reference.cover(targets, weight * objective, size, 0.5)


def test_cover_leaves_out_failures():
    assert qd.select_cover([[0], [1]], [np.nan, 0], size=2).tolist() == [1]
