import inspect
import io
import os
import re
import signal
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from distributed import Client, LocalCluster

from qdfast import cli
from qdfast.autove import vae
from qdfast.experiments import arm_paper
from qdfast.experiments.options import StudyOptions
from qdfast.experiments.reports import write_report
from qdfast.experiments.runs.folder import read_settings, write_json
from qdfast.experiments.studies import STUDIES, conduct, conductor, read_results, reconstruction, workers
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
    placement, devices, fit = {"device": "cpu:0"} if STUDIES[name].takes_device else {}, set(), vae.VAE.fit
    monkeypatch.setattr(
        vae.VAE, "fit", lambda own, *rest, **named: devices.add(own.device) or fit(own, *rest, **named)
    )
    runs = STUDIES[name].runs("quick", 1, 0)
    made = [run.arguments | run.function(**run.arguments, **placement) for run in runs]
    assert devices == ({"cpu:0"} if name in ("reconstruction", "expansion") else set())
    assert any(claim.test.startswith("needs two") for claim in STUDIES[name].claims(made))
    pictures = STUDIES[name].pictures(made)
    assert len(pictures) >= 2
    for picture in pictures:
        picture.figure.savefig(io.BytesIO(), dpi=20)
        assert picture.figure.axes
        for ax in picture.figure.axes:
            labels = ax.get_title(), ax.get_xlabel(), *(tick.get_text() for tick in ax.get_xticklabels())
            assert ax.has_data(), picture.name
            assert re.search("[A-Za-z]{3}", " ".join(labels)), picture.name  # the ticks' numbers name nothing


@pytest.mark.parametrize("name", ["reconstruction", "expansion"])
def test_the_device_reaches_each_run_and_may_change_when_a_study_goes_on(name, tmp_path, monkeypatch):
    calls = []

    def submit(function, arguments):
        inspect.signature(function).bind(**arguments)
        calls.append(arguments["device"])
        (future := Future()).set_result(1.0 if function is STUDIES[name].probe else {"error": 0})
        return future

    monkeypatch.setattr(conductor, "local_pool", lambda *_: nullcontext(workers.Workers(submit, 1)))
    monkeypatch.setattr("qdfast.experiments.reports.write_report", lambda folder: {})
    for repeats, device in ("1", "cpu"), ("2", "auto"):
        options = ["--preset", "paper", "--repeats", repeats, "--device", device]
        cli.app(["study", name, "--out", str(tmp_path), *options], result_action="return_value")
    each = 1 + len(STUDIES[name].runs("paper", 1, 0))
    assert calls == ["cpu"] * each + ["auto"] * each


@pytest.mark.parametrize(
    ("name", "device", "message"),
    [
        ("expansion", "cuda:99", "was not found"),
        ("expansion", "tpu", "must be"),
        ("damage", "cuda", "no VAE"),
    ],
)
def test_a_device_that_cannot_be_used_is_refused_before_any_run(name, device, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        conduct(name, tmp_path / "study", StudyOptions(), device=device, say=print)
    assert not (tmp_path / "study").exists()


def test_the_damage_report_gives_the_measured_cost_of_the_cover(tmp_path, monkeypatch):
    def note():
        write_report(tmp_path)
        return re.search(
            "choose the cover repertoire: (.*)[.]", (tmp_path / "report.html").read_text("utf-8")
        )[1]

    monkeypatch.setattr(arm_paper, "cover_poses", lambda database, seed: (arm_paper.random_poses(0), 123_456))
    shrink(monkeypatch, "damage")
    monkeypatch.setitem(STUDIES, "damage", replace(STUDIES["damage"], pictures=lambda results: []))
    settings = {"study": "damage", "preset": "quick", "repeats": 1, "seed": 0}
    runs = STUDIES["damage"].runs("quick", 1, 0)
    result = runs[0].function(**runs[0].arguments)
    for run in runs:
        conductor.write_result(tmp_path, run, result)
    write_json(tmp_path / "settings.json", {"format": 1, "command": "study"} | settings)
    assert study(tmp_path, 1) == ([], ["8 of 8 runs are finished"])
    assert note() == "123,456; n=1"
    del result["cover"]["further_evaluations"]  # as in a folder of 0.1.0
    conductor.write_result(tmp_path, runs[0], result)
    assert note() == "not recorded in these runs"


def test_the_held_out_shapes():
    assert [reconstruction.held_out_mask(task).sum() for task in reconstruction.HELD_OUT] == [0, 49, 48, 48]
    areas = reconstruction.shape_family(0).sum(axis=(1, 2))
    held_out = reconstruction.held_out_mask("extrapolation")
    assert areas[held_out].min() > areas[~held_out].max()
