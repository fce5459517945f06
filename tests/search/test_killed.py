"""Whole processes that are killed."""

import signal
import subprocess
import sys
import time

import psutil
import pytest

import qdfast as qd
import small_systems
from killed_script import kill_repeatedly
from qdfast.storage.journal import Journal
from small_systems import closeness, python

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGKILL")


@pytest.mark.parametrize(
    ("system", "mode", "name"),
    [
        ("search", "here", "SIGKILL"),
        ("search", "workers, as they come", "SIGKILL"),
        ("autove", "workers, in order", "SIGTERM"),
        ("meta", "here", "SIGKILL"),
    ],
)
def test_only_evaluations_in_flight_are_repeated(system, mode, name, tmp_path):
    report = kill_repeatedly(tmp_path, system, mode, getattr(signal, name), 2)
    assert report.most_repeated <= report.in_flight
    assert report.is_as_unbroken or mode == "workers, as they come"


@pytest.mark.parametrize("running", ["workers=2", "executor=ProcessPoolExecutor(2, get_context('fork'))"])
def test_a_killed_script_leaves_no_lock_and_no_worker_of_ours(running, path):
    code = f"""
import os, time, qdfast as qd
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
def hang(x):
    print(os.getpid(), flush=True)
    time.sleep(1000)
qd.map_elites(hang, bounds=[(0, 1)], ranges=[(0, 1)], seed=0, checkpoint=sys.argv[1], {running})
"""

    def resume():
        return qd.map_elites(
            lambda x: (x[:, 0], x), bounds=[(0, 1)], ranges=[(0, 1)], seed=0, checkpoint=path
        )

    with subprocess.Popen(python(code, path), stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        family = psutil.Process(process.pid).children()
        with pytest.raises(qd.CheckpointError, match=r"run\.npz is in use by another run"):
            resume()
        process.kill()
    try:
        assert resume().evaluations > 0
    finally:
        if running != "workers=2":  # the standard library's pool leaves its workers behind
            for member in family:
                member.terminate()
    deadline = time.monotonic() + 20
    while (alive := [each for each in family if is_running(each)]) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert alive == []


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture(params=["alone", "with a callback that saves"])
def killed(path, request):
    """Leaves the files as a kill at the 30th slow evaluation would, and gives the journal's path."""
    journal, calls, copies = path.with_name(".run.npz.journal"), [], {}

    def score(solution):
        time.sleep(0.003)
        if len(calls) == 29:
            copies.update({each: each.read_bytes() for each in (path, journal)})
        calls.append(solution)
        return closeness(solution)

    small_systems.search(
        score, checkpoint=path, callback=lambda run: request.param != "alone" and run.save(path)
    )
    for each, content in copies.items():
        each.write_bytes(content)
    return journal


def calls_to_finish(path):
    calls = []
    resumed = small_systems.search(
        lambda x: calls.append(x) or closeness(x), checkpoint=path, on_change="keep"
    )
    assert resumed.archive.stats == small_systems.search().archive.stats
    return len(calls)


def test_a_cut_journal_costs_only_its_last_record(killed, path):
    saved, content = path.read_bytes(), killed.read_bytes()
    for cut, calls in (None, 31), (-9, 32):
        path.write_bytes(saved), killed.write_bytes(content[:cut])
        assert calls_to_finish(path) == calls


def test_a_journal_is_not_used_without_its_own_save(killed, path):
    content = killed.read_bytes()
    small_systems.search(checkpoint=path.with_name("other"), callback=lambda _: True).save(path)
    assert Journal(path).read() == []
    path.unlink(), killed.write_bytes(content)
    assert calls_to_finish(path) == 60


def test_logged_results_do_not_outlive_an_edit(killed, path):
    with pytest.raises(qd.CheckpointError, match="has changed"):
        small_systems.search(lambda x: closeness(x) - 5, checkpoint=path)
    assert (
        small_systems.search(
            lambda x: closeness(x) - 5, checkpoint=path, on_change="reevaluate"
        ).archive.stats.obj_max
        <= -5
    )
