"""Proximity, DNS and sliding-boundary archives, against plain references and against pyribs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ribs import archives

import qdfast as qd
from reference.neighbours import dominated_novelty, novelty_and_competition
from small_problems import BOUNDS, bowl

SIZES = {"solution_dim": 1, "measure_dim": 2}


def batches(rng, count, size, dim=2):
    for number in range(count):
        yield np.arange(size)[:, None] + 1.0 * number * size, rng.random(size), rng.random((size, dim)) ** 2


def lattice(seed, size, dim):
    """So coarse that ties and copies are common."""
    rng = np.random.default_rng(seed)
    return rng.random((size, 1)), rng.integers(4, size=size) / 1, rng.integers(6, size=(size, dim)) / 4


def kept(archive):
    return sorted(archive.data("solution")[:, 0])


@pytest.mark.parametrize(
    "own",
    [
        {"novelty_threshold": 0.02},
        {"novelty_threshold": 0.02, "local_competition": True},
        {
            "novelty_threshold": 0.4,
            "threshold_decay_rate": 0.5,
            "threshold_decay_itrs": 2,
            "threshold_decay_min": 0.03,
        },
    ],
)
def test_proximity_agrees_with_pyribs(rng, own):
    ours, theirs = (library.ProximityArchive(**SIZES, k_neighbors=5, **own) for library in (qd, archives))
    for batch in batches(rng, 60, 50):
        added = ours.add(*batch)
        for name, wanted in theirs.add(*batch).items():
            np.testing.assert_allclose(added[name], wanted, atol=1e-12, err_msg=name)
        assert ours.novelty_threshold == theirs.novelty_threshold
    np.testing.assert_equal(ours.data("solution"), theirs.data("solution"))
    assert len(ours) > 300


@given(st.integers(0, 99), st.integers(1, 5), st.integers(1, 70), st.integers(1, 40))
def test_novelty_follows_the_reference_among_ties(seed, dim, size, count):
    archive = qd.ProximityArchive(
        solution_dim=1, measure_dim=dim, novelty_threshold=0.1, k_neighbors=count, local_competition=True
    )
    archive.add(*lattice(seed, 90, dim))
    for step in range(1, 5):
        batch, before = lattice(seed + 100 * step, size, dim), archive.data()
        added, wanted = archive.add(*batch), novelty_and_competition(before, *batch[1:], count)
        np.testing.assert_allclose((added["novelty"], added["local_competition"]), wanted)


def test_a_share_sets_the_pace_and_takes_no_twins(rng):
    archive = qd.ProximityArchive(**SIZES, novel_share=0.05)
    assert archive.add(np.zeros((3, 1)), [1, 2, 0], [[0, 0], [0, 0], [1, 1]])["status"].tolist() == [0, 2, 2]
    for batch in batches(rng, 20, 30):
        added = archive.add(*batch)
        assert added["novelty"][added["status"] == 2].min() > added["novelty"][added["status"] == 0].max()
    assert len(archive) == 2 + 30
    assert not archive.add(*archive.data(["solution", "objective", "measures"], "tuple"))["status"].any()


def test_a_decayed_threshold_is_saved(path):
    archive = qd.ProximityArchive(
        **SIZES, novelty_threshold=8, threshold_decay_rate=0.5, threshold_decay_itrs=2
    )
    for _ in range(4):
        archive.add_single([0], 0, [0, 0])
    archive.save(path)
    (loaded := qd.load(path)).add_single([0], 0, [0, 0])
    assert (archive.novelty_threshold, loaded.novelty_threshold) == (4, 2)


def test_dns_agrees_with_pyribs(rng):
    ours, theirs = (library.DNSArchive(**SIZES, capacity=120, k_neighbors=3) for library in (qd, archives))
    for batch in batches(rng, 20, 50):
        added, wanted = ours.add(*batch), theirs.add(*batch)
        is_finite = np.isfinite(wanted["dns"])
        np.testing.assert_allclose(added["value"][is_finite], wanted["dns"][is_finite])
        np.testing.assert_equal((added["status"], kept(ours)), (wanted["status"], kept(theirs)))


@given(st.integers(0, 99), st.integers(1, 5), st.integers(1, 90), st.integers(1, 60), st.integers(1, 5))
def test_dns_follows_the_reference_among_ties_and_keeps_the_best(seed, dim, size, capacity, count):
    archive = qd.DNSArchive(solution_dim=1, measure_dim=dim, capacity=capacity, k_neighbors=count)
    for step in range(3):
        batch, before = (
            lattice(seed + 100 * step, size, dim),
            archive.data(["solution", "objective", "measures"]),
        )
        solution, objective, measures = map(np.concatenate, zip(before.values(), batch, strict=True))
        archive.add(*batch)
        stay = np.argsort(-dominated_novelty(objective, measures, count), kind="stable")[:capacity]
        assert (kept(archive), archive.stats.obj_max) == (sorted(solution[stay, 0]), objective.max())


@pytest.mark.parametrize("size", [1, 23, 140])
def test_sliding_boundaries_agree_with_pyribs(rng, size):
    own = {
        "solution_dim": 1,
        "dims": (5, 3),
        "ranges": [(0, 1)] * 2,
        "remap_frequency": 20,
        "buffer_capacity": 50,
    }
    ours, theirs = qd.SlidingBoundariesArchive(**own), archives.SlidingBoundariesArchive(**own, epsilon=1e-12)
    for batch in batches(rng, 140 // size, size):
        added, wanted = ours.add(*batch), theirs.add(*batch)
        np.testing.assert_equal((ours.boundaries, kept(ours)), (theirs.boundaries, kept(theirs)))
        if size == 1:
            np.testing.assert_equal(added, wanted)
    np.testing.assert_equal(ours.index_of(batch[2]), theirs.index_of(batch[2]))


def test_scoring_again_costs_a_sliding_archive_no_elite():
    archive = qd.SlidingBoundariesArchive(solution_dim=4, dims=(15, 15), ranges=[(-50, 50)] * 2)
    search = qd.Search(archive, [qd.GaussianEmitter()], bounds=BOUNDS, seed=0).run(bowl, 20)
    before = kept(archive)
    archive.remap(archive.data("measures"))
    assert before == kept(archive) == kept(qd.rescore(search, bowl, samples=1))
    assert len(before) > 150


SLIDING = {"solution_dim": 1, "dims": [3], "ranges": [(0, 1)]}


@pytest.mark.parametrize(
    ("kind", "given", "name"),
    [
        (qd.ProximityArchive, {}, "novelty_threshold= or novel_share="),
        (qd.ProximityArchive, {"novelty_threshold": -1}, "novelty_threshold"),
        (qd.ProximityArchive, {"novel_share": 2}, "novel_share"),
        (qd.ProximityArchive, {"novel_share": 0.1, "threshold_decay_rate": 0.5}, "threshold_decay_rate"),
        (qd.ProximityArchive, {"novelty_threshold": 1, "threshold_decay_min": 2}, "threshold_decay_min"),
        (qd.DNSArchive, {"capacity": 0}, "capacity"),
        (qd.DNSArchive, {"capacity": 9, "k_neighbors": 0}, "k_neighbors"),
        (qd.DNSArchive, {"capacity": 9, "metric": "hamming"}, "metric"),
        (qd.SlidingBoundariesArchive, {"remap_frequency": 0}, "remap_frequency"),
        (qd.SlidingBoundariesArchive, {"ranges": [None]}, "ranges"),
    ],
)
def test_senseless_settings_are_refused_by_name(kind, given, name):
    with pytest.raises((TypeError, ValueError), match=name):
        kind(**(SLIDING if kind is qd.SlidingBoundariesArchive else SIZES) | given)
