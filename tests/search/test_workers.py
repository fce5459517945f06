"""Evaluations side by side: on qdfast's own processes, and on executors."""

import itertools
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import psutil
import pytest
from distributed import Client

import qdfast as qd
import small_systems
from qdfast.search import pacing
from qdfast.search.evaluation import parallel
from small_problems import BOUNDS, RANGES, bowl
from small_systems import closeness, failures, outcome

PROBLEM = {"bounds": BOUNDS, "ranges": RANGES, "seed": 0}


def jittery(solution):
    time.sleep(0.002 * np.random.default_rng().random())
    return closeness(solution), solution[:2]


def is_gone(pid):
    try:
        return psutil.Process(pid).wait(10) or True
    except psutil.NoSuchProcess:
        return True
    except psutil.TimeoutExpired:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_crash_an_exit_and_a_hang_are_failures_of_just_their_solutions(system):
    def score(solution):
        if solution.tolist() == first[2]:
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGABRT))
        if solution.tolist() == first[0]:
            sys.exit(3)
        if solution.tolist() == first[1]:
            time.sleep(1000)
        return closeness(solution)

    def marking(solution):
        return np.nan if solution.tolist() in first[:3] else closeness(solution)

    first = []
    system(lambda solution: first.append(solution.tolist()) or 0)
    with pytest.warns(RuntimeWarning) as warned:
        survived = system(score, workers=2, timeout=2, asynchronous=False)
    np.testing.assert_equal(outcome(survived), outcome(system(marking)))
    assert failures(survived) == 3
    messages = " ".join(str(each.message) for each in warned)
    assert f"killed its worker (exit code 3) on the solution {first[0]}" in messages
    assert f"passed the timeout of 2 s on the solution {first[1]}" in messages


@pytest.mark.filterwarnings("ignore:evaluate killed its worker")
def test_a_crash_in_a_chunk_costs_only_its_solution():
    def crashing(solutions):
        return os.abort() if (solutions[:, 0] > 0.98).any() else bowl(solutions)

    search = qd.map_elites(crashing, **PROBLEM, generations=1, workers=1, chunk_size=100)
    first = qd.Search(search.archive, search.emitters, bounds=BOUNDS, initial=256, seed=0).ask()
    assert search.archive.stats.failures == (first[:, 0] > 0.98).sum() > 0


@pytest.mark.filterwarnings("ignore:evaluate passed the timeout")
def test_a_timeout_alone_kills_the_simulator_that_hangs(tmp_path):
    def simulate(solution):
        if solution[0] > 0.5:
            with subprocess.Popen([sys.executable, "-c", "import time; time.sleep(1000)"]) as simulator:
                (tmp_path / "pid").write_text(str(simulator.pid))
        return 0, solution[:2]

    search = qd.map_elites(qd.one_at_a_time(simulate), **PROBLEM, generations=1, batch_size=4, timeout=1)
    assert search.archive.stats.failures == 1
    assert is_gone(int((tmp_path / "pid").read_text()))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGUSR1")
def test_a_schedulers_warning_signal_leaves_the_workers_alone():
    def warned(solutions):
        signal.raise_signal(signal.SIGUSR1)
        return bowl(solutions)

    assert (
        qd.map_elites(warned, **PROBLEM, generations=1, batch_size=4, workers=1).archive.stats.failures == 0
    )


def test_a_script_needs_no_main_guard_and_caps_its_workers_threads(tmp_path):
    (tmp_path / "script.py").write_text(
        "import os, qdfast as qd\n"
        "qd.set_num_threads(6)\n"
        "class Model:\n"
        "    def __call__(self, x): print('in a worker'); return qd.get_num_threads(), x\n"
        "print(qd.map_elites(qd.one_at_a_time(Model()), bounds=[(0, 1)], ranges=[(0, 1)], generations=2,\n"
        "                    batch_size=2, workers=2).archive.stats.obj_mean)"
    )
    result = subprocess.run(
        [sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=60
    )
    assert (result.stdout.count("in a worker"), result.stdout[-4:], result.stderr) == (4, "3.0\n", "")


def test_an_exception_keeps_its_class_and_place_or_at_least_its_words():
    class Odd(Exception):
        def __init__(self, first, second):
            super().__init__(f"{first} and {second}")

    def raising(error):
        def evaluate(solutions):
            raise error()

        return evaluate

    with pytest.raises(
        KeyError, match=r"(?s)In the worker.*line \d+, in evaluate.*on the solution"
    ) as caught:
        qd.map_elites(raising(KeyError), **PROBLEM, workers=1)
    assert caught.value.solutions.shape == (1, 4)
    with pytest.raises(RuntimeError, match="Odd: 1 and 2"):
        qd.map_elites(raising(lambda: Odd(1, 2)), **PROBLEM, workers=1)


def test_a_function_that_cannot_reach_a_worker_is_named():
    class Unloadable:
        def __call__(self, solutions): ...

        def __reduce__(self):
            return int, ("no number",)

    lock = threading.Lock()
    with pytest.raises(TypeError, match="cannot be pickled"):
        qd.map_elites(lambda x: lock and bowl(x), **PROBLEM, workers=1)
    with pytest.raises(RuntimeError, match="could not load your function: ValueError"):
        qd.map_elites(Unloadable(), **PROBLEM, workers=1)


@pytest.mark.parametrize("algorithm", [qd.map_elites, qd.cma_me])
def test_large_batches_give_one_result_for_any_workers_and_after_a_break(algorithm, path, monkeypatch):
    def run(workers, **more):
        with ThreadPoolExecutor(workers) as pool:
            running = {"executor": pool, "workers": workers, "batch_size": 32, "generations": 8}
            return algorithm(qd.one_at_a_time(jittery), **PROBLEM, **running, **more)

    monkeypatch.setattr(pacing, "PATIENCE", 1000)
    run(3, checkpoint=path, callback=lambda search: search.generation == 3)
    assert len(qd.load(path).open_batches) == 1
    for other in run(4), run(2, checkpoint=path):
        np.testing.assert_equal(outcome(other), outcome(run(1)))


@pytest.mark.parametrize("form", ["auto", "nonlinear"])
def test_meta_evolution_gives_the_serial_result_with_workers(form):
    with ThreadPoolExecutor(5) as pool:
        side_by_side = small_systems.meta(
            lambda x: jittery(x)[0], 3, feature_map=form, executor=pool, workers=5
        )
    np.testing.assert_equal(
        outcome(side_by_side), outcome(small_systems.meta(closeness, 3, feature_map=form))
    )


@pytest.mark.parametrize("batch_size", [6, 48])
@pytest.mark.parametrize("algorithm", [qd.map_elites, qd.cma_mae])
def test_the_other_workers_go_on_past_a_stuck_one(algorithm, batch_size, monkeypatch):
    calls, release, others = itertools.count(), threading.Event(), threading.Barrier(5, timeout=30)

    def evaluate(solution):
        call = next(calls)
        if call == 20:
            assert release.wait(30)
        if 300 <= call < 305:  # far beyond the stuck one's batch, five are running at once
            others.wait()
            release.set()
        time.sleep(0.003)
        return closeness(solution), solution[:2]

    monkeypatch.setattr(pacing, "PATIENCE", 0)
    with ThreadPoolExecutor(6) as pool:
        running = {"executor": pool, "workers": 6, "batch_size": batch_size, "evaluations": 480}
        assert algorithm(qd.one_at_a_time(evaluate), **PROBLEM, **running).evaluations == next(calls) == 480


def test_every_worker_of_a_wide_executor_is_used():
    everyone = threading.Barrier(200, timeout=30)
    with ThreadPoolExecutor(200) as pool:
        search = qd.map_elites(
            lambda x: bowl(x + 0 * everyone.wait()), **PROBLEM, batch_size=200, generations=1, executor=pool
        )
    assert search.archive.stats.failures == 0


def test_an_error_does_not_wait_for_a_stuck_call():
    calls, release = itertools.count(), threading.Event()
    with ThreadPoolExecutor(2) as pool:
        with pytest.raises(ZeroDivisionError):
            qd.map_elites(
                lambda x: 1 / 0 if next(calls) else stuck.append(release.wait(30)),
                **PROBLEM,
                executor=pool,
                callback=(stuck := []).append,
            )
        assert stuck == []
        release.set()


def test_a_timeout_on_an_executor_abandons_the_call(monkeypatch):
    monkeypatch.setattr(parallel, "STUCK_SECONDS", 0)
    release = threading.Event()

    def run(is_stuck):
        evaluate = qd.one_at_a_time(lambda x: release.wait(60) if is_stuck() else (0, x[:2]))
        with pytest.warns(RuntimeWarning, match="passed the timeout"):
            return qd.map_elites(
                evaluate, **PROBLEM, generations=2, batch_size=8, executor=pool, workers=2, timeout=0.5
            )

    with ThreadPoolExecutor(4) as pool:
        calls = itertools.count()
        assert run(lambda: next(calls) == 3).archive.stats.failures == 1
        with pytest.raises(RuntimeError, match="every worker of the executor is stuck"):
            run(lambda: True)
        release.set()


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
@mock.patch.dict(os.environ)  # Dask caps the threads of later processes through it
def test_the_asynchronous_loop_runs_on_dask(tmp_path, monkeypatch):
    def run(executor):
        evaluate = qd.one_at_a_time(lambda x: (-x @ x, x[:2]))
        return outcome(
            qd.cma_me(evaluate, **PROBLEM, batch_size=16, generations=4, executor=executor, workers=2)
        )

    monkeypatch.setattr(pacing, "PATIENCE", 1000)
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with (
        Client(n_workers=1, threads_per_worker=2, set_as_default=False, **local) as client,
        ThreadPoolExecutor(2) as pool,
    ):
        np.testing.assert_equal(run(client.get_executor(pure=False)), run(pool))


@pytest.mark.filterwarnings("ignore:the VAE's validation loss")
@pytest.mark.parametrize("search", ["parameter", "latent"])
def test_autove_retrains_while_batches_are_open(search):
    from small_problems import area, boxes

    sizes = {"capacity": 12, "batch_size": 4, "epochs": 2, "retrain_every": 3, "retrain_epochs": 1, "seed": 0}
    with ThreadPoolExecutor(3) as pool:
        system = qd.auto_voronoi_elites(
            area,
            render=boxes,
            bounds=small_systems.BOX,
            search=search,
            generations=8,
            **sizes,
            executor=pool,
            workers=3,
        )
    assert (system.search.evaluations, system.vae.fits > 1) == (12 + 8 * 4, True)
    np.testing.assert_allclose(
        system.archive.data("measures"), system.vae.measures(system.bitmaps), atol=0.05
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"workers": 0}, "workers must be at least 1"),
        ({"timeout": -1}, "timeout"),
        ({"asynchronous": True}, "needs workers="),
        ({"timeout": 1, "executor": ThreadPoolExecutor()}, "needs workers="),
        ({"catch": KeyboardInterrupt}, "catch must be"),
        ({"on_change": "ignore"}, "on_change"),
        ({"worker": 2}, "'worker'"),
    ],
)
def test_senseless_options_are_named(system, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        system(**options)
