"""The contract that every archive keeps."""

import copy
import math
import pickle
import threading

import numpy as np
import pytest
import torch

import qdfast as qd
from small_problems import BestPerCell

UNIT = [(0, 1)] * 2
MAKERS = {
    "grid": lambda **more: qd.GridArchive(solution_dim=3, dims=(8, 8), ranges=UNIT, **more),
    "annealed": lambda **more: MAKERS["grid"](learning_rate=0.1, threshold_min="auto", **more),
    "cvt": lambda **more: qd.CVTArchive(solution_dim=3, centroids=50, ranges=UNIT, **more),
    "voronoi": lambda **more: qd.VoronoiArchive(solution_dim=3, measure_dim=2, capacity=40, **more),
    "proximity": lambda **more: qd.ProximityArchive(
        solution_dim=3, measure_dim=2, novelty_threshold=0.08, k_neighbors=3, local_competition=True, **more
    ),
    "novel share": lambda **more: qd.ProximityArchive(
        solution_dim=3, measure_dim=2, novel_share=0.01, ranges="auto", **more
    ),
    "dns": lambda **more: qd.DNSArchive(solution_dim=3, measure_dim=2, capacity=40, **more),
    "sliding": lambda **more: qd.SlidingBoundariesArchive(
        solution_dim=3, dims=(8, 8), ranges=UNIT, remap_frequency=70, buffer_capacity=150, **more
    ),
    "custom": lambda **more: BestPerCell(solution_dim=3, measure_dim=2, capacity=64, **more),
}
CORNERS = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


def batch(rng, count=100):
    solution = rng.integers(0, 1024, (count, 3)) / 1024
    return solution, solution[:, 2] - 0.5, solution[:, :2]


def test_an_empty_archive(make):
    archive = make()
    assert (len(archive), archive.empty, archive.best_elite, archive.stats.obj_max) == (0, True, None, None)
    assert archive.data()["solution"].shape == (0, 3)
    assert archive.retrieve([[0, 0]])[0].tolist() == [False]
    assert archive.add([], [], [])["status"].shape == (0,)
    with pytest.raises(IndexError, match="empty"):
        archive.sample_elites(1)


def test_elites_stay_whole_and_statistics_equal_a_recount(make, rng):
    archive = make(qd_score_offset=-1, extra_fields={"twice": (3, np.float32), "sign": ((), bool)})
    for step in range(6):
        solution, objective, measures = batch(rng)
        archive.add(solution, objective, measures, twice=2 * solution, sign=objective > 0)
        data, stats = archive.data(), archive.stats
        np.testing.assert_array_equal(data["objective"], data["solution"][:, 2] - 0.5)
        np.testing.assert_array_equal(data["twice"], 2 * data["solution"])
        np.testing.assert_array_equal(data["sign"], data["objective"] > 0)
        assert stats.num_elites == len(archive) == len(data["index"]) == len(list(archive))
        assert stats.qd_score == math.fsum(data["objective"] + 1)
        assert stats.obj_max == archive.best_elite["objective"] == data["objective"].max()
        assert (stats.obj_mean, stats.coverage) == pytest.approx(
            (data["objective"].mean(), len(archive) / archive.cells)
        )
        if step % 2:
            archive.remap(data["measures"] ** 2)


def test_retrieve_and_sample_give_elites(make, rng):
    archive = make()
    archive.add(*batch(rng))
    data = archive.data()
    occupied, found = archive.retrieve(data["measures"])
    assert occupied.all()
    np.testing.assert_equal(found, data)
    assert sorted(archive.sample_elites(len(archive), replace=False)["index"]) == sorted(data["index"])
    assert set(archive.sample_elites(5000)["index"]) == set(data["index"])


def test_remap_equals_adding_afresh(make, rng):
    archive, fresh = make(), make()
    archive.add(*batch(rng))
    solution, objective = archive.data(["solution", "objective"], "tuple")
    if isinstance(archive, qd.SlidingBoundariesArchive):  # in the cells that it has now
        (fresh := copy.deepcopy(archive)).clear()
    moved = rng.random((len(archive), 2))
    archive.remap(moved)
    fresh.add(solution, objective, moved)
    np.testing.assert_equal(archive.data(["solution", "measures"]), fresh.data(["solution", "measures"]))


@pytest.mark.parametrize("failure", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("part", range(3))
def test_a_failed_row_is_counted_and_the_rest_go_in(make, part, failure):
    archive, parts = make(), [np.zeros((4, 3)), np.array([1.0, 9, 2, 3]), CORNERS.copy()]
    parts[part][1] = failure
    added = archive.add(*parts)
    assert (added["status"].tolist(), added["value"][1]) == ([2, 0, 2, 2], -np.inf)
    assert (archive.stats.qd_score, archive.stats.failures) == (6, 1)


def test_a_failure_does_not_block_its_cell(make):
    archive = make()
    archive.add(np.zeros((2, 3)), [np.nan, 2], np.zeros((2, 2)))
    assert archive.data("objective").tolist() == [2]


def test_a_refused_batch_changes_nothing(make, rng):
    archive, (solution, objective, measures) = make(), batch(rng)
    with pytest.raises(ValueError, match=r"measures must have shape \(100, 2\), got \(100, 3\)"):
        archive.add(solution, objective, solution)
    with pytest.raises(ValueError, match=r"extra_fields are \[\], but got \['x'\]"):
        archive.add(solution, objective, measures, x=objective)
    assert archive.empty


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.float32,
        np.asfortranarray,
        lambda x: np.repeat(x, 2, axis=0)[::2],
        lambda x: x.astype(">f8"),
        lambda x: np.frombuffer(b"\0" + x.tobytes(), offset=1).reshape(x.shape),
        read_only,
        lambda x: torch.tensor(x, requires_grad=True),
    ],
)
def test_array_forms(make, rng, form):
    clean, other, parts = make(), make(), batch(rng)
    np.testing.assert_equal(other.add(*map(form, parts)), clean.add(*parts))
    np.testing.assert_equal(other.data(), clean.data())


def test_integers(make):
    archive = make()
    archive.add(np.ones((4, 3), int), np.arange(4, dtype=np.uint8), CORNERS.astype(np.int32))
    assert archive.data("objective").tolist() == [0, 1, 2, 3]


def test_no_array_is_shared(make, rng):
    archive, parts = make(), batch(rng)
    archive.add(*parts)
    before = archive.data()
    for array in *parts, *archive.data().values(), archive.best_elite["solution"], archive.lower_bounds:
        array[:] = 7
    np.testing.assert_equal(archive.data(), before)


@pytest.mark.parametrize("way", ["file", "pickle", "deepcopy"])
def test_a_copy_goes_on_as_the_original(make, rng, tmp_path, way):
    archive = make(seed=None, extra_fields={"tag": ((2, 1), np.int16)})
    archive.add(*batch(rng), tag=np.arange(200).reshape(100, 2, 1))
    archive.sample_elites(3)
    archive.save(tmp_path / "file")
    handed_back = make(extra_fields={"tag": ((2, 1), np.int16)}) if archive.own_class else None
    ways = {
        "file": lambda _: qd.load(tmp_path / "file", archive=handed_back),
        "pickle": lambda x: pickle.loads(pickle.dumps(x)),
    }
    twin, parts = ways.get(way, copy.deepcopy)(archive), batch(rng)
    outcomes = [
        (each.add(*parts, tag=np.ones((100, 2, 1))), each.sample_elites(9), each.data())
        for each in (archive, twin)
    ]
    np.testing.assert_equal(*outcomes)
    assert twin.stats == archive.stats


def test_two_threads_on_one_archive(make):
    archive = make()

    def work(seed):
        rng = np.random.default_rng(seed)
        for _ in range(200):
            archive.add(*batch(rng))
            archive.data()

    threads = [threading.Thread(target=work, args=(seed,)) for seed in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    data = archive.data()
    np.testing.assert_array_equal(data["objective"], data["solution"][:, 2] - 0.5)
    assert archive.stats.qd_score == math.fsum(data["objective"])


def test_repr_pandas_and_single_forms(make):
    archive = make(extra_fields={"image": ((2, 2), bool)})
    assert archive.add_single([1, 2, 3], 4, [0, 1], image=np.eye(2))["status"] == 2
    assert archive.retrieve_single([0, 1])[1]["objective"] == 4
    assert f"1 of {archive.cells} elites" in repr(archive)
    row = archive.to_pandas().iloc[0]
    assert (row["solution_2"], row["measures_1"], row["image"].shape) == (3, 1, (2, 2))


def test_an_extra_field_is_never_silently_cut(make):
    with pytest.raises(ValueError, match="count has values that its type uint8 cannot hold"):
        make(extra_fields={"count": ((), np.uint8)}).add_single([0, 0, 0], 0, [0, 0], count=300)
