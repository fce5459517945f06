"""What holds for every emitter of numbers, with every ranker and scheduler, on the archives that suit it."""

import pickle

import numpy as np
import pytest

import qdfast as qd
from small_problems import BOUNDS, EVERY_METHOD, Remembering, sloped_bowl

every_method = pytest.mark.parametrize("parts", EVERY_METHOD.values(), ids=EVERY_METHOD)


def failing_in_a_corner(solutions):
    result = sloped_bowl(solutions)
    result.objective[solutions[:, 3] > 0.7] = np.nan
    result.fields["jacobian"][solutions[:, 2] > 0.7] = np.inf
    return result


def outcome(search):
    return search.archive.data(), search.history


@every_method
def test_it_stays_in_its_bounds_and_outlives_failures(parts):
    search = qd.Search(**parts(), bounds=[*BOUNDS[:3], (0.5, 1)], seed=0).run(failing_in_a_corner, 60)
    solutions, history = search.trials()["solution"], search.history
    assert (np.abs(solutions) <= 1).all()
    assert solutions[:, 3].min() >= 0.5
    assert 0 < history["failures"][-1] < 0.7 * search.evaluations
    assert len(np.unique(solutions, axis=0)) > search.evaluations / 3
    np.testing.assert_equal(
        search.archive.data("objective"), sloped_bowl(search.archive.data("solution")).objective
    )


@every_method
def test_it_goes_on_from_a_file_at_any_step(parts, path):
    whole, broken = (qd.Search(**parts(), bounds=BOUNDS, x0=np.zeros(4), seed=0) for _ in range(2))
    for step in range(9):
        if step % 3:
            broken.ask()
        broken.save(path)
        own = [
            each for each in parts()["emitters"] if isinstance(getattr(each, "ranking", None), Remembering)
        ]
        broken = qd.load(path, emitters=own) if step % 2 else pickle.loads(pickle.dumps(broken))
        broken.tell(sloped_bowl(broken.ask()))
    np.testing.assert_equal(outcome(broken), outcome(whole.run(sloped_bowl, 9)))


@every_method
def test_its_batches_can_overlap(parts):
    search = qd.Search(**parts(), bounds=BOUNDS, seed=0).run(sloped_bowl, 1)
    for _ in range(4):
        batches = [search.ask_batch() for _ in range(3)]
        twin = pickle.loads(pickle.dumps(search))
        for each in search, twin:
            for batch in reversed(batches):
                each.tell_batch(batch.id, sloped_bowl(batch.solutions))
        np.testing.assert_equal(twin.get_state()["emitters"], search.get_state()["emitters"])
    assert (search.generation, search.archive.stats.failures) == (13, 0)
