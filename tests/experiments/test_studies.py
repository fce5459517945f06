import io
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from distributed import Client, LocalCluster
from scipy import stats

from qdfast.experiments import arm_paper
from qdfast.experiments.options import StudyOptions
from qdfast.experiments.runs.folder import read_settings
from qdfast.experiments.studies import STUDIES, claims, conduct, read_results, reconstruction
from small_studies import shrink


def results(folder):
    return read_results(folder, read_settings(folder))


def study(folder, repeats=2, **more):
    said = []
    return conduct("damage", folder, StudyOptions(repeats=repeats), say=said.append, **more), said


@pytest.fixture
def cheap(monkeypatch):
    shrink(monkeypatch, "damage", lambda run: run.arguments["condition"] in ("linear", "polar", "random"))


def test_finished_runs_stay_and_failed_ones_are_tried_again(cheap, tmp_path, monkeypatch):
    sound = STUDIES["damage"]

    def runs(*settings):
        return [replace(run, function=int) if run.name == "polar-0" else run for run in sound.runs(*settings)]

    monkeypatch.setitem(STUDIES, "damage", replace(sound, runs=runs))
    failed, said = study(tmp_path, 1, workers=1)
    assert failed == ["polar-0"]
    assert "run polar-0 failed: TypeError" in said[-1]
    with pytest.raises(ValueError, match="lacks 1 of 3 runs"):
        results(tmp_path)
    written = (tmp_path / "runs/linear-0.npz").stat().st_mtime_ns

    monkeypatch.setitem(STUDIES, "damage", sound)
    assert study(tmp_path, 2, workers=2) == ([], ["2 of 6 runs are finished"])
    assert (tmp_path / "runs/linear-0.npz").stat().st_mtime_ns == written
    assert study(tmp_path / "other", 2, reuse=tmp_path) == ([], ["6 of 6 runs are finished"])
    with pytest.raises(ValueError, match="repeats is 2 there and 1 here"):
        study(tmp_path, 1)


def test_a_dead_worker_is_replaced_and_costs_at_most_its_own_run(cheap, tmp_path, monkeypatch):
    def dying_once(**arguments):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return {"elites": 0}

    def runs(*settings):
        faulty = {"polar-0": lambda **arguments: os._exit(1), "linear-0": dying_once}
        return [replace(run, function=faulty.get(run.name, run.function)) for run in sound.runs(*settings)]

    sound = STUDIES["damage"]
    monkeypatch.setitem(STUDIES, "damage", replace(sound, runs=runs))
    failed, said = study(tmp_path / "study", 1, workers=2)
    assert (failed, len(list((tmp_path / "study/runs").iterdir()))) == (["polar-0"], 2)
    assert "killed its worker" in said[-1]


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_cluster_that_loses_a_worker_gives_the_serial_numbers(cheap, tmp_path):
    study(tmp_path / "serial", 4, workers=1)
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    local |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "local_directory": str(tmp_path)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor() as background,
    ):
        processes = client.run(os.getpid)
        running = background.submit(study, tmp_path / "cluster", 4, scheduler=cluster.scheduler_address)
        while not (
            running.done() or (busy := [name for name, tasks in client.processing().items() if tasks])
        ):
            time.sleep(0.01)
        assert not running.done()
        os.kill(processes[busy[0]], getattr(signal, "SIGKILL", signal.SIGTERM))
        assert running.result(timeout=120)[0] == []
        assert processes[busy[0]] not in client.run(os.getpid).values()
    np.testing.assert_equal(results(tmp_path / "cluster"), results(tmp_path / "serial"))


@pytest.mark.parametrize("name", STUDIES)
def test_each_study_runs_judges_and_draws(name, monkeypatch, request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    monkeypatch.setattr(arm_paper.cover_poses, "__defaults__", (0,))
    monkeypatch.setattr(
        "qdfast.experiments.studies.charts.flatten", lambda points: abs(np.sin(points[:, :2]))
    )
    monkeypatch.setattr("qdfast.experiments.studies.expansion.CAPACITY", 16)
    shrink(monkeypatch, name, lambda run: name != "reconstruction" or "shape0-latent8" in run.name)
    made = [run.arguments | run.function(**run.arguments) for run in STUDIES[name].runs("quick", 1, 0)]
    assert any(claim.test.startswith("needs two") for claim in STUDIES[name].claims(made))
    for picture in STUDIES[name].pictures(made):
        picture.figure.savefig(io.BytesIO(), dpi=20)
        assert all(ax.get_title() or ax.get_xlabel() or ax.get_xticklabels() for ax in picture.figure.axes)


def test_the_held_out_shapes():
    assert [reconstruction.held_out_mask(task).sum() for task in reconstruction.HELD_OUT] == [0, 49, 48, 48]
    areas = reconstruction.shape_family(0).sum(axis=(1, 2))
    held_out = reconstruction.held_out_mask("extrapolation")
    assert areas[held_out].min() > areas[~held_out].max()


def test_verdicts_follow_the_data(rng):
    low, high = rng.normal(10, 1, 8), rng.normal(60, 3, 8)
    assert (
        f"p = {stats.ttest_ind(high, low, equal_var=False).pvalue:.2g}"
        in claims.exceeds("", "", high, low).test
    )
    verdicts = {
        "holds": [
            claims.exceeds("", "", high, low),
            claims.about("", "", low, 11),
            claims.ratio("", "", high, low, 6),
        ],
        "does not hold": [
            claims.exceeds("", "", low, high),
            claims.about("", "", low, 30),
            claims.ratio("", "", high, low, 15),
        ],
        "too few runs to tell": [
            claims.exceeds("", "", low + 0.1, low),
            claims.exceeds("", "", high[:1], low),
            claims.about("", "", low, 15),
        ],
    }
    for verdict, judged in verdicts.items():
        assert [claim.verdict for claim in judged] == [verdict] * 3
