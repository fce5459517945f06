import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qdfast as qd
from small_problems import BOUNDS, bowl


class Stuck(qd.Emitter):
    """It only ever offers one solution, three times."""

    def ask(self, archive, rng):
        return np.zeros((3, 4))


def search_with(emitters, archive=None, **scheduling):
    archive = archive or qd.GridArchive(solution_dim=4, dims=(30, 30), ranges=BOUNDS[:2])
    scheduler = qd.GainScheduler(**scheduling)
    return qd.Search(archive, emitters, bounds=BOUNDS, initial=5, scheduler=scheduler, seed=0)


@pytest.mark.parametrize(
    "archive", [None, qd.VoronoiArchive(solution_dim=4, measure_dim=2, capacity=900, distinct=True)]
)
def test_the_emitter_that_gains_gets_most_and_the_other_its_reserve(archive):
    payoffs = (
        search_with([Stuck(), qd.GaussianEmitter()], archive, batch_size=20).run(bowl, 60).scheduler.payoffs
    )
    assert 0.05 < payoffs["evaluations"][0] / payoffs["evaluations"].sum() < 0.14
    assert payoffs["added"][0] <= 3 < 100 < payoffs["added"][1]


def test_the_gains_add_up_to_the_qd_score():
    archive = qd.GridArchive(solution_dim=4, dims=(5, 5), ranges=BOUNDS[:2])
    search = search_with([qd.GaussianEmitter()], archive, batch_size=20).run(
        lambda x: (x[:, 2] - BOUNDS[2][0] + 1, x[:, :2]), 30
    )
    scores = search.history["qd_score"]
    assert search.scheduler.payoffs["gain"].sum() == pytest.approx(scores[-1] - scores[0])


@settings(max_examples=25)
@given(st.integers(1, 50), st.lists(st.sampled_from([0.01, 1, 30]), min_size=4, max_size=4))
def test_every_batch_has_its_size_and_shares_hold_while_nothing_gains(size, shares):
    emitters = [
        qd.IsoLineEmitter(),
        qd.GaussianEmitter(),
        qd.LatticeEmitter(),
        qd.CMAEmitter(batch_size=max(size // 2, 2)),
    ]
    search = search_with(emitters, batch_size=max(size, 2), shares=shares)
    search.run(lambda x: (np.zeros(len(x)), np.zeros((len(x), 2))), 41)
    assert set(np.diff(search.history["evaluations"])) == {max(size, 2)}
    if shares[3] <= np.mean(shares):  # or the CMA emitter would be due more than its one batch
        spent = search.scheduler.payoffs["evaluations"]
        np.testing.assert_allclose(spent / spent.sum(), shares / np.sum(shares), atol=0.04)


def test_batches_grow_with_the_search():
    sizes = np.diff(
        search_with([qd.GaussianEmitter()], batch_size=4, grow_to=9).run(bowl, 250).history["evaluations"]
    )
    assert (sizes[[0, 99, -1]].tolist(), np.diff(sizes).min()) == ([4, 4, 9], 0)


def test_emitters_of_fixed_size_take_turns_and_a_subclass_is_asked():
    class Constant(qd.GaussianEmitter):
        def ask(self, archive, rng):
            return np.full((2, 4), 0.25)

    search = search_with([qd.CMAEmitter(batch_size=8), Constant(batch_size=2)], batch_size=4).run(bowl, 30)
    spent = search.scheduler.payoffs["evaluations"]
    assert spent.min() > 0
    assert (search.trials()["solution"] == 0.25).all(axis=1).sum() == spent[1]


def test_files_and_pickles_need_no_scheduler_handed_back(path):
    search = search_with([qd.IsoLineEmitter(), qd.CMAEmitter(batch_size=6)], batch_size=9).run(bowl, 5)
    search.save(path)
    copies = qd.load(path), pickle.loads(pickle.dumps(search))
    whole = search.run(bowl, 5).trials()
    for each in copies:
        np.testing.assert_equal(each.run(bowl, 5).trials(), whole)
    with pytest.raises(qd.CheckpointError, match="scheduler must be"):
        qd.load(path, scheduler=qd.GainScheduler(batch_size=3))


@pytest.mark.parametrize(
    ("scheduling", "message"),
    [
        ({"shares": [1, 2]}, "each of the 1 emitters"),
        ({"shares": [0]}, "shares"),
        ({"shares": []}, "shares"),
        ({"grow_to": 3}, "grow_to"),
    ],
)
def test_senseless_settings_are_refused(scheduling, message):
    with pytest.raises(ValueError, match=message):
        search_with([qd.GaussianEmitter()], **scheduling)
