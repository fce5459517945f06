"""An exception, a signal or a full disk costs no finished evaluation, in any of the three systems."""

import errno
import itertools
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import qdfast as qd
import small_systems
from qdfast.storage import checkpoints
from small_problems import ARCHIVES, BOUNDS, RANGES, bowl, mixed_search
from small_systems import closeness, failures, outcome


def breaking(at, error=None, seen=None):
    calls = itertools.count(1)

    def score(solution):
        if next(calls) == at:
            raise error
        seen.append(solution.tolist())
        return closeness(solution)

    return score


@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
@pytest.mark.parametrize("at", [11, 35])
def test_a_broken_run_goes_on_without_repeating_anything(system, error, at, path):
    seen = []
    score = breaking(at, error, seen)
    with pytest.raises(error):
        system(score, checkpoint=path)
    before = len(seen)
    np.testing.assert_equal(outcome(system(score, checkpoint=path, on_change="keep")), outcome(system()))
    # AutoVE's objective takes a batch, so its one call was in flight as a whole.
    assert before == at - 1
    assert len(seen) == 60 + (10 if system is small_systems.autove else 0)
    assert sorted(each.name for each in path.parent.iterdir()) == [".run.npz.lock", "run.npz"]


def test_a_batch_function_loses_only_its_chunk(path):
    score = breaking(11, KeyboardInterrupt, seen := [])
    with pytest.raises(KeyboardInterrupt):
        small_systems.autove(score, chunk_size=4, checkpoint=path)
    resumed = small_systems.autove(score, checkpoint=path, on_change="keep")
    assert len(seen) == 60 + 2
    np.testing.assert_equal(outcome(resumed), outcome(small_systems.autove()))


def test_the_exception_carries_the_search_and_names_the_solution(system):
    def score(solution):
        seen.append(solution.tolist())
        return 1 / 0 if len(seen) == 30 else closeness(solution)

    seen = []
    with pytest.raises(ZeroDivisionError, match="catch=ZeroDivisionError") as caught:
        system(score)
    error = caught.value
    assert type(error.search) is type(system())
    assert error.search.generation > 0
    assert seen[-1] in error.solutions.tolist()
    assert len(error.solutions) > 1 or str(seen[-1]) in error.__notes__[0]


def test_an_exception_that_is_falsy_still_ends_the_run():
    empty = type("Empty", (Exception,), {"__len__": lambda self: 0})
    with pytest.raises(empty):
        small_systems.search(breaking(1, empty))


def test_a_carried_search_keeps_the_rows_of_its_open_batch():
    seen = []
    score = breaking(30, KeyboardInterrupt, seen)
    evaluate = qd.one_at_a_time(lambda solution: (score(solution), solution[:2]))
    with pytest.raises(KeyboardInterrupt) as caught:
        qd.map_elites(evaluate, bounds=BOUNDS, ranges=RANGES, batch_size=16, generations=3)
    assert caught.value.search.run(evaluate, until=3).evaluations == len(seen) == 48


def test_caught_exceptions_are_failures_of_just_their_solutions(system):
    with pytest.warns(RuntimeWarning, match=r"raised ZeroDivisionError: .* on the solution \[0\.[89]"):
        caught = system(lambda x: 1 / 0 if x[0] > 0.8 else closeness(x), catch=(OSError, ArithmeticError))
    marked = system(lambda x: np.nan if x[0] > 0.8 else closeness(x))
    np.testing.assert_equal(outcome(caught), outcome(marked))
    assert failures(caught) > 0


@pytest.mark.filterwarnings("ignore:evaluate raised")
@pytest.mark.parametrize("is_plain", [True, False])
def test_catch_finds_the_bad_rows_of_a_batch_function(is_plain):
    def run(evaluate, **more):
        search = (
            qd.Search(ARCHIVES["grid"](), [qd.GaussianEmitter()], bounds=BOUNDS, seed=0)
            if is_plain
            else mixed_search()
        )
        return outcome(search.run(evaluate, 20, **more))

    caught = run(lambda x: 1 / 0 if (x[:, 0] > 0.99).any() else bowl(x), catch=ZeroDivisionError)
    np.testing.assert_equal(caught, run(lambda x: (np.where(x[:, 0] > 0.99, np.nan, bowl(x)[0]), x[:, :2])))
    assert caught[1]["failures"][-1] > 0


def test_catch_does_not_hide_a_malformed_result_and_mending_it_is_enough(path):
    settings = {"bounds": BOUNDS, "ranges": RANGES, "generations": 2, "checkpoint": path, "catch": Exception}
    with pytest.raises(ValueError, match="measures must have shape"):
        qd.map_elites(lambda x: (x[:, 0], x), **settings)
    assert qd.map_elites(bowl, **settings).archive.stats.failures == 0


@pytest.mark.parametrize("form", ["auto", "nonlinear"])
def test_a_slow_meta_fitness_is_not_called_again(form, path):
    calls, unbroken_calls = [], []

    def unbroken(elites, rng):
        unbroken_calls.append(rng.random())
        return unbroken_calls[-1]

    def meta_fitness(elites, rng):
        calls.append(rng.random())
        if len(calls) in (4, 20):
            raise KeyboardInterrupt
        return calls[-1]

    settings = {"meta_fitness": meta_fitness, "feature_map": form, "checkpoint": path, "on_change": "keep"}
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            small_systems.meta(**settings)
    resumed = small_systems.meta(**settings)
    assert resumed.meta_fitness == small_systems.meta(meta_fitness=unbroken, feature_map=form).meta_fitness
    assert len(calls) == len(unbroken_calls) + 2
    assert form == "auto" or len(unbroken_calls) == 4 * 2 + 20


def test_a_cheap_function_writes_no_journal_and_a_slow_one_does(path, monkeypatch):
    def files_seen(seconds):
        def evaluate(solutions):
            now[0] += seconds
            return bowl(solutions)

        seen = set()
        mixed_search().run(
            evaluate,
            9,
            checkpoint=path,
            callback=lambda _: seen.update(each.name for each in path.parent.iterdir()),
        )
        path.unlink()
        return seen

    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    assert files_seen(1e-4) == {"run.npz", ".run.npz.lock"}
    assert files_seen(0.1) == {"run.npz", ".run.npz.lock", ".run.npz.journal"}


def full_disk(descriptor):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_finished_search_is_returned_from_a_full_disk(system, path, monkeypatch):
    monkeypatch.setattr(checkpoints, "MOST_INTERVAL", 0)
    with pytest.warns(RuntimeWarning, match="No space left") as warned:
        finished = system(checkpoint=path, callback=lambda _: monkeypatch.setattr(os, "fsync", full_disk))
    assert ["is behind the run" in str(each.message) for each in warned] == [True, False]
    np.testing.assert_equal(outcome(finished), outcome(system()))
    assert qd.load(path).generation < finished.generation


def test_a_failed_last_save_does_not_hide_the_exception(path, monkeypatch):
    def callback(search):
        monkeypatch.setattr(os, "fsync", full_disk)
        raise KeyError("mine")

    with pytest.raises(KeyError, match="No space left") as caught:
        small_systems.search(checkpoint=path, callback=callback)
    assert caught.value.search.generation == 1


def test_a_path_that_cannot_be_written_costs_no_evaluation(system, path, monkeypatch):
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=r"run\.npz: No space left"):
        system(lambda solution: 1 / 0, checkpoint=path)


@pytest.mark.parametrize(("costs", "longest_pause"), [([0, 2], 5), ([3] * 99, 30)])
def test_the_pause_between_saves_has_a_cap(costs, longest_pause, path, monkeypatch):
    now, saved_at, costs = [0.0], [], iter(costs)

    def stall(descriptor):
        saved_at.append((now[0], end := now[0] + next(costs, 0)))
        now[0] = end

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(os, "fsync", stall)
    mixed_search().run(bowl, 120, checkpoint=path, callback=lambda _: now.__setitem__(0, now[0] + 1))
    assert max(start - end for (_, end), (start, _) in itertools.pairwise(saved_at)) == longest_pause


def test_sigterm_stops_a_run_as_ctrl_c_does_even_through_a_bare_except(system, path):
    calls = itertools.count(1)

    def score(solution):
        try:
            if next(calls) == 30:
                signal.raise_signal(signal.SIGTERM)
            return closeness(solution)
        except:  # noqa: E722
            return 99.0

    with pytest.raises(SystemExit) as stop:
        system(score, checkpoint=path)
    assert stop.value.code == 143
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    np.testing.assert_equal(outcome(qd.load(path)), outcome(stop.value.search))
    np.testing.assert_equal(outcome(system(checkpoint=path)), outcome(system()))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGUSR1")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGUSR1"])
def test_a_handler_that_exits_waits_until_the_step_is_whole(name, path, request):
    class Signalling(qd.Emitter):
        told = 0

        def ask(self, archive, rng):
            return rng.uniform(-1, 1, (3, 4))

        def tell(self, *results):
            if self.told == 2:
                signal.raise_signal(number)
            self.told += 1

        def get_state(self):
            return {"told": self.told}

    number = getattr(signal, name)
    before = signal.signal(number, handler := lambda *_: sys.exit(7))
    request.addfinalizer(lambda: signal.signal(number, before))
    with pytest.raises(SystemExit, match="7"):
        qd.Search(ARCHIVES["grid"](), [Signalling()], bounds=BOUNDS).run(bowl, 9, checkpoint=path)
    assert signal.getsignal(number) is handler
    saved = qd.load(path)
    assert (saved.generation, saved.emitters[0].get_state()["told"]) == (4, 3)


@pytest.mark.usefixtures("ctrl_c")
def test_the_last_save_is_shielded(path, monkeypatch):
    def impatient(descriptor):
        for _ in range(3):
            monkeypatch.setattr(time, "monotonic", lambda later=time.monotonic() + 9: later)  # noqa: B008
            signal.raise_signal(signal.SIGINT)

    def callback(search):
        if search.generation == 3:
            monkeypatch.setattr(os, "fsync", impatient)
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt) as caught:
        small_systems.search(checkpoint=path, callback=callback)
    assert qd.load(path).generation == caught.value.search.generation == 3


def test_a_second_thread_in_one_run_is_refused():
    search, inside, leave = mixed_search(), threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(search.run, lambda x: inside.set() or leave.wait() and bowl(x), 3)  # noqa: RUF021
        inside.wait()
        try:
            for call in (
                lambda: search.run(bowl, 1),
                search.ask,
                search.ask_batch,
                lambda: search.tell([], []),
            ):
                with pytest.raises(RuntimeError, match="another thread"):
                    call()
        finally:
            leave.set()
    np.testing.assert_equal(outcome(running.result()), outcome(mixed_search().run(bowl, 3)))
