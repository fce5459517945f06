import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context

import numpy as np
import pytest
import torch

import qdfast as qd
from small_problems import ARCHIVES, BOUNDS, Shrinking, bowl, dying, mixed_search, noisy_bowl


def assert_same(first, second):
    np.testing.assert_equal(first.archive.data(), second.archive.data())
    np.testing.assert_equal(first.history, second.history)


@pytest.mark.parametrize("kind", ARCHIVES)
def test_run_equals_ask_and_tell_whatever_else_draws(kind):
    def global_states():
        return np.random.get_state()[1].tolist(), torch.get_rng_state().tolist(), random.getstate()  # noqa: NPY002

    before = global_states()
    whole, by_hand = mixed_search(kind).run(bowl, 12), mixed_search(kind)
    assert global_states() == before
    for _ in range(12):
        np.random.random(), torch.rand(1)  # noqa: NPY002
        solutions = by_hand.ask()
        results = [part.copy() for part in bowl(solutions)]
        solutions[:] = np.nan
        by_hand.tell(*results)
    assert_same(whole, by_hand)
    assert mixed_search(kind, seed=1).run(bowl, 12).archive.stats != whole.archive.stats


@pytest.mark.parametrize("problem", [qd.arm.Problem("polar"), qd.problems.Rastrigin(8)], ids=repr)
def test_the_native_loop_equals_the_python_one(problem):
    def run(evaluate):
        archive = qd.GridArchive(solution_dim=8, dims=(20, 20), ranges=problem.ranges)
        emitters = [
            qd.GaussianEmitter(batch_size=70),
            qd.IsoLineEmitter(batch_size=9),
            qd.LatticeEmitter(batch_size=30),
        ]
        return qd.Search(archive, emitters, bounds=qd.arm.BOUNDS, seed=3).run(evaluate, 30)

    assert_same(run(problem), run(lambda solutions: problem(solutions)))


def test_the_benchmark_problems(rng):
    assert qd.problems.Sphere(100)(np.zeros((1, 100)))[0] == pytest.approx(91.836735)
    assert qd.problems.Rastrigin(100)(np.zeros((1, 100)))[0] == pytest.approx(91.770743)
    x = rng.normal(0, 5, (50, 21))
    clipped, z = np.where(abs(x) <= 5.12, x, 5.12 / x), np.append(x - 2.048, -7.168)
    cost = 10 + z**2 - 10 * np.cos(2 * np.pi * z)
    objective, measures = qd.problems.Rastrigin(21)(x)
    np.testing.assert_allclose(objective, 100 * (1 - cost[:-1].reshape(x.shape).mean(axis=1) / cost[-1]))
    np.testing.assert_allclose(
        measures.T, [clipped[:, :10].sum(axis=1), clipped[:, 10:].sum(axis=1)], atol=1e-12
    )


def test_history_counts_and_stopping():
    search = mixed_search(qd_score_offset=-4).run(bowl, 3).run(bowl, 2).run(bowl, until=4)
    assert search.history["evaluations"].tolist() == [38, 83, 128, 173, 218]
    assert search.history["qd_score"][-1] == search.archive.stats.qd_score
    assert search.run(bowl, 99, callback=lambda search: search.generation == 8).generation == 8


def test_refused_calls_change_nothing():
    search = mixed_search().run(bowl, 2)
    with pytest.raises(RuntimeError, match="ask first"):
        search.tell([], [])
    objective, measures = bowl(search.ask())
    with pytest.raises(ValueError, match=r"objective must have shape \(45,\), got \(44,\)"):
        search.tell(objective[1:], measures)
    with pytest.raises(ZeroDivisionError):
        search.run(lambda solutions: 1 / 0, 5)
    with pytest.raises(TypeError, match=r"must return \(objective, measures\)"):
        search.run(lambda solutions: objective, 5)
    search.tell(objective, measures)
    assert_same(search.run(bowl, 2), mixed_search().run(bowl, 5))


@pytest.mark.parametrize("start", [{"bounds": BOUNDS}, {"x0": np.zeros(4)}])
def test_a_run_with_no_valid_result_says_so_and_stays_usable(start):
    emitters = [qd.GaussianEmitter(sigma=0.1), qd.CMAEmitter(sigma=0.1), Shrinking()]
    search = qd.Search(ARCHIVES["grid"](), emitters, **start, seed=0)
    with pytest.warns(RuntimeWarning, match="no valid result"):
        search.run(lambda solutions: (np.full(len(solutions), np.nan), solutions[:, :2]), 3)
    assert search.history["failures"][-1] == search.evaluations
    assert len(search.run(bowl, 3).archive) > 5


def test_initial_is_a_count_or_an_array():
    def first(**start):
        return qd.Search(ARCHIVES["grid"](), [qd.GaussianEmitter()], bounds=BOUNDS, seed=0, **start).ask()

    assert (np.histogram(first(initial=64)[:, 0], 64, (-1, 1))[0] == 1).all()  # as even as only Sobol is
    np.testing.assert_array_equal(first(initial=np.eye(4)), np.eye(4))
    with pytest.raises(ValueError, match=r"initial\[0, 0\] is 2.0, outside its bounds"):
        first(initial=2 * np.eye(4))


def test_seeds_and_extra_fields_do_not_depend_on_the_workers():
    def run(executor=None):
        search = mixed_search(extra_fields={"seed": ((), np.int64)})
        return search.run(qd.one_at_a_time(noisy_bowl), 4, executor=executor)

    alone = run()
    assert len(set(alone.archive.data("seed"))) == len(alone.archive)
    for executor in ThreadPoolExecutor(4), ProcessPoolExecutor(1, get_context("spawn")):
        with executor:
            assert_same(run(executor), alone)


def test_a_dead_worker_costs_no_finished_generation(tmp_path):
    search = mixed_search().run(bowl, 3)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool, pytest.raises(BrokenProcessPool):
        search.run(dying, 3, executor=pool, checkpoint=tmp_path / "file")
    assert qd.load(tmp_path / "file").generation == 3
    assert_same(search.run(bowl, 3), mixed_search().run(bowl, 6))


def test_it_prints_only_when_asked(capfd):
    mixed_search().run(bowl, 2)
    assert capfd.readouterr() == ("", "")
    mixed_search().run(bowl, 2, progress=True)
    assert "100%" in capfd.readouterr().err


@pytest.mark.parametrize("workers", [0, 1])
def test_one_at_a_time_may_reuse_its_array_and_fail_in_any_form(workers):
    place = np.empty(2)

    def one(solution):
        if solution[3] > -0.3:
            return [np.nan, (np.nan, np.nan), (np.nan, [0, 0])][int(100 * solution[2]) % 3]
        place[:] = solution[:2]
        return 1.0, place, {"twice": 2 * place}

    search = mixed_search(extra_fields={"twice": (2, float)})
    with ThreadPoolExecutor(1) as pool:
        search.run(qd.one_at_a_time(one), 4, executor=pool if workers else None, chunk_size=2)
    data = search.run(qd.one_at_a_time(lambda solution: np.nan), 1).archive.data()
    assert len(data["solution"]) > 10
    np.testing.assert_array_equal(data["measures"], data["solution"][:, :2])
    np.testing.assert_array_equal(data["twice"], 2 * data["measures"])


def test_an_emitter_that_needs_no_elites_needs_no_bounds():
    class Uniform(qd.Emitter):
        needs_elites = False

        def ask(self, archive, rng):
            return rng.random((5, 4))

    assert qd.Search(ARCHIVES["grid"](), [Uniform()]).run(bowl, 2).evaluations == 10


def test_an_annotation_may_name_a_type_that_is_not_imported():
    def evaluate(solutions: NotImported):  # noqa: F821
        return bowl(solutions)

    assert mixed_search().run(evaluate, 2).generation == 2
