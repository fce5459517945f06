"""Several batches at once, for users with a job queue of their own."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qdfast as qd
from small_problems import ARCHIVES, BOUNDS, Shrinking, bowl, mixed_search
from small_systems import outcome


def test_one_batch_at_a_time_equals_run():
    search = mixed_search()
    for number in range(6):
        batch = search.ask_batch()
        results = [part.copy() for part in bowl(batch.solutions)]
        batch.solutions[:] = np.nan
        search.tell_batch(number, *results)
    np.testing.assert_equal(outcome(search), outcome(mixed_search().run(bowl, 6)))


@given(st.lists(st.integers(-2, 3), max_size=25), st.sampled_from(list(ARCHIVES)))
def test_any_order_keeps_each_result_with_its_solution_and_survives_a_copy(steps, kind):
    def play(copying):
        search, ids, rows = mixed_search(kind), [], 0
        for step in steps:
            search, waiting = copying(search), search.open_batches
            if step < 0 or not waiting:
                ids.append(search.ask_batch().id)
            else:
                number, solutions = waiting[step % len(waiting)]
                rows += len(search.tell_batch(number, *bowl(solutions))["status"])
        assert (ids, search.evaluations) == (list(range(len(ids))), rows)
        return search

    search = play(lambda search: search)
    data = search.archive.data()
    np.testing.assert_array_equal(data["objective"], bowl(data["solution"])[0])
    np.testing.assert_equal(
        play(lambda search: pickle.loads(pickle.dumps(search))).get_state(), search.get_state()
    )


def test_open_batches_differ_and_run_finishes_them_first(path):
    search = mixed_search()
    solutions = np.vstack([search.ask_batch().solutions for _ in range(3)])
    assert len(np.unique(solutions, axis=0)) == len(solutions)
    search.save(path)
    seen = []
    loaded = qd.load(path, emitters=[Shrinking()]).run(lambda x: seen.append(x) or bowl(x), 2)
    np.testing.assert_array_equal(np.vstack(seen), solutions[: 2 * 38])
    assert [batch.id for batch in loaded.open_batches] == [2]


def test_cma_converges_with_three_batches_open():
    emitter = qd.CMAEmitter(batch_size=10, ranking="objective")
    search = qd.Search(ARCHIVES["grid"](), [emitter], bounds=BOUNDS, x0=np.full(4, 0.5), seed=0)
    for _ in range(100):
        for batch in reversed([search.ask_batch() for _ in range(3)]):
            search.tell_batch(batch.id, *bowl(batch.solutions))
    assert search.archive.stats.obj_max > -1e-12


def test_an_emitter_that_learns_sits_out_unless_it_has_a_spare():
    class Overlapping(Shrinking):
        def spare(self):
            return self

    def started(emitter):
        search = qd.Search(ARCHIVES["grid"](), [emitter], bounds=BOUNDS, seed=0).run(bowl, 1)
        search.ask_batch()
        return search

    with pytest.raises(RuntimeError, match="every emitter waits"):
        started(Shrinking()).ask_batch()
    assert len(started(Overlapping()).ask_batch().solutions) == 7
    with ThreadPoolExecutor(3) as pool:
        assert started(Shrinking()).run(bowl, 5, executor=pool, workers=3).evaluations == 128 + 5 * 7


def test_mistakes_are_named_and_change_nothing():
    search = mixed_search().run(bowl, 1)
    first, second = search.ask_batch(), search.ask_batch()
    with pytest.raises(RuntimeError, match=r"batches \[1, 2\] are open, so use tell_batch"):
        search.tell(*bowl(second.solutions))
    with pytest.raises(ValueError, match=r"objective must have shape \(38,\), got \(45,\)"):
        search.tell_batch(second.id, *bowl(first.solutions))
    search.tell_batch(second.id, *bowl(second.solutions))
    with pytest.raises(ValueError, match=r"batch 2 has been told already.*\[1\] are open"):
        search.tell_batch(second.id, *bowl(second.solutions))
    np.testing.assert_array_equal(search.ask(), first.solutions)


def test_a_thread_cannot_tell_its_results_to_the_next_batch():
    search = mixed_search().run(bowl, 1)
    with ThreadPoolExecutor(1) as other:
        stale = other.submit(search.ask).result()
        search.tell(*bowl(search.ask()))
        search.ask()
        with pytest.raises(RuntimeError, match="ask first"):
            other.submit(search.tell, *bowl(stale)).result()
