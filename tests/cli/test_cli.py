import csv
import json
import subprocess
import sys
import time

import numpy as np
import pytest
from filelock import FileLock
from PIL import Image

import qdfast as qd
from qdfast import cli
from qdfast.images.files import FolderOfImages

PIXELS = ["autove", "--measures", "pixels", "--generations", "5", "--capacity", "30"]
TINY = ["--epochs", "2", "--generations", "4", "--capacity", "20", "--resolution", "24"]


@pytest.fixture
def qdfast(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, and gives its exit status and what it wrote to stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cli.commands, "keep_freed_memory", lambda: None)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            cli.main(list(arguments))
        return stop.value.code, capsys.readouterr().err

    return run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def arrays(path):
    with np.load(path) as opened:
        return dict(opened)


def test_autove_writes_what_it_says(qdfast, tmp_path):
    assert qdfast("autove", "--out", "run", *TINY, "--latent-dim", "3")[0] == 0
    elites, summary = arrays("run/elites.npz"), json.loads((tmp_path / "run/summary.json").read_text())
    np.testing.assert_array_equal(elites["bitmap"], qd.shapes.rasterize(elites["solution"], resolution=24))
    assert elites["measures"].shape == (20, 3)
    assert summary["pure_diversity"] == qd.pure_diversity(elites["bitmap"], metric="hamming")
    assert summary["summed_objective"] == pytest.approx(qd.shapes.symmetry(elites["bitmap"]).sum())
    assert summary["vae_converged"] is False
    assert (tmp_path / "run/gallery.png").is_file()


def test_images_an_own_objective_and_a_reused_vae(qdfast, tmp_path, rng):
    qd.write_images(qd.shapes.rasterize(rng.uniform(*np.transpose(qd.shapes.BOUNDS), (12, 16))), "folder")
    (tmp_path / "scores_here.py").write_text("def area(images): return images.mean(axis=(1, 2))")
    common = "autove", "--images", "folder", "--objective", "scores_here:area"
    assert qdfast(*common, *TINY, "--out", "first")[0] == 0
    assert qdfast(*common, *TINY[2:], "--vae", "first/vae.npz", "--out", "second")[0] == 0
    np.testing.assert_equal(arrays("second/elites.npz"), arrays("first/elites.npz"))
    assert len(list((tmp_path / "first/shapes").glob("*.png"))) == 20


@pytest.mark.parametrize("colour", [[], ["--colour"]])
def test_a_folder_alone_gives_files_and_a_table(qdfast, tmp_path, rng, colour):
    qd.write_images(qd.shapes.rasterize(rng.uniform(0.5, 0.7, (4, 16))), "folder")
    command = "autove", "folder", "--out", "run", *TINY, *colour
    assert qdfast(*command)[0] == qdfast("report", "run")[0] == 0
    settings = json.loads((tmp_path / "run/settings.json").read_text())
    assert (settings["novelty"], settings["threshold"]) == (0.5, 0.5)
    with (tmp_path / "run/shapes.csv").open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    assert len(rows) == len(arrays("run/elites.npz")["bitmap"])
    assert all((tmp_path / "folder" / row["nearest_example"]).is_file() for row in rows)
    assert (tmp_path / "run/outlines/0000.svg").is_file() != bool(colour)
    assert qdfast(*command, "--png-size", "40")[0] == 0
    with Image.open(tmp_path / "run" / rows[-1]["png"]) as picture:
        assert (picture.size, picture.mode) == ((40, 40), "RGB" if colour else "L")
    assert qdfast(*("5" if word == "4" else word for word in command))[0] == 0
    with Image.open(tmp_path / "run/shapes/0000.png") as picture:
        assert picture.size == (40, 40)
    assert "novelty is 0.5 there and 0.9 here" in qdfast(*command, "--novelty", "0.9")[1]


def test_a_folder_of_0_1_0_goes_on_without_a_family(qdfast, tmp_path, rng):
    qd.write_images(qd.shapes.rasterize(rng.uniform(0.5, 0.7, (12, 16))), "folder")
    command = "autove", "--images", "folder", *TINY[:2], *TINY[4:], "--generations"
    for out, generations in ("grown", "2"), ("whole", "4"):
        assert qdfast(*command, generations, "--no-family", "--out", out)[0] == 0
    settings = json.loads((path := tmp_path / "grown/settings.json").read_text())
    path.write_text(json.dumps({name: settings[name] for name in settings.keys() - {"novelty", "colour"}}))
    for generations in "3", "4":
        assert qdfast(*command, generations, "--out", "grown")[0] == 0
    np.testing.assert_equal(arrays("grown/elites.npz"), arrays("whole/elites.npz"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*PIXELS, "--seed", "1"], "seed is 0 there and 1 here"),
        (["meta"], "command is 'autove' there and 'meta' here"),
        (["study", "damage"], "holds another run"),
        ([*PIXELS, "--flavour"], "--flavour"),
        ([*PIXELS, "--novelty", "0.3"], "need a folder of images"),
        ([*PIXELS, "--png-size", "0"], "--png-size"),
        (["autove", "--search", "sideways"], "sideways"),
        (["autove", "--threshold", "nan"], "threshold"),
        (["autove", "--capacity", "0"], "capacity"),
        (["autove", "--images", "nowhere"], "nowhere is not a folder"),
        (["autove", "--objective", "nothing:here"], "cannot import"),
        (["autove", "--objective", "os:getcwd"], "getcwd"),
        (["autove", "--vae", "run/checkpoint.npz"], "no trained VAE"),
        (["autove", "--device", "abacus"], "device"),
        (["meta", "--evaluations", "-5"], "evaluations"),
        (["study", "damage", "--workers", "0"], "workers"),
        (["study", "damage", "--width", "2"], "the damage study has no --width"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_nothing(qdfast, tmp_path, arguments, message):
    qdfast(*PIXELS, "--out", "run")
    before = contents(tmp_path)
    status, error = qdfast(*arguments, "--out", "run")
    assert status != 0
    assert error.count("\n") == 1
    assert message in error
    assert contents(tmp_path) == before


def test_a_busy_or_foreign_folder_is_refused(qdfast, tmp_path):
    with FileLock(tmp_path / "run/.qdfast.lock"):
        assert "in use" in qdfast(*PIXELS, "--out", "run")[1]
    (tmp_path / "run/summary.json").write_text("mine")
    assert "summary.json, which is not from a qdfast run" in qdfast(*PIXELS, "--out", "run")[1]


@pytest.mark.parametrize(
    "arguments",
    [["meta", "--evaluations", "600000"], ["autove", "--epochs", "12", *TINY[2:], "--search", "latent"]],
    ids=["meta", "autove"],
)
def test_a_killed_command_ends_as_an_unbroken_one(qdfast, tmp_path, arguments):
    eager = "from qdfast import cli; from qdfast.storage import checkpoints as c\n"
    eager += "c.LEAST_INTERVAL = c.MOST_INTERVAL = 0; cli.main()"
    checkpoint, sizes = tmp_path / "broken/checkpoint.npz", set()
    with subprocess.Popen([sys.executable, "-c", eager, *arguments, "--out", "broken"]) as process:
        while process.poll() is None and len(sizes) < 4:
            sizes.add(checkpoint.exists() and checkpoint.stat().st_size)
            time.sleep(0.002)
        process.kill()
    assert not (tmp_path / "broken/summary.json").exists()
    for out in "broken", "whole":
        assert qdfast(*arguments, "--out", out)[0] == 0
    np.testing.assert_equal(arrays("broken/elites.npz"), arrays("whole/elites.npz"))
    assert (tmp_path / "broken/summary.json").read_text() == (tmp_path / "whole/summary.json").read_text()


def test_a_finished_run_is_left_alone_even_among_its_images(qdfast, tmp_path, rng):
    qd.write_images(qd.shapes.rasterize(rng.uniform(0.5, 0.7, (12, 16))), "folder")
    command = "autove", "--images", "folder", "--out", "folder/run", *TINY
    assert qdfast(*command)[0] == 0
    (tmp_path / "folder/run/checkpoint.npz").unlink()
    before = contents(tmp_path)
    status, message = qdfast(*command)
    assert (status, contents(tmp_path)) == (0, before)
    assert "already finished" in message


def test_the_command_counts_its_images_and_marks_its_folder(qdfast, tmp_path, rng):
    qd.write_images(qd.shapes.rasterize(rng.uniform(0.5, 0.7, (12, 16))), "folder")
    (tmp_path / "folder/0003.png").rename(tmp_path / "folder/$^_$ é.png")
    (tmp_path / "folder/drawing.eps").touch()
    status, message = qdfast("autove", "--images", "folder", "--out", "folder/run", *TINY)
    assert (status, "read 12 images" in message, "drawing.eps: passed over" in message) == (0, True, True)
    assert (tmp_path / "folder/run/inputs.png").is_file()
    for name in "drawing.eps", "run/.qdfast.lock", "run/settings.json":
        (tmp_path / "folder" / name).unlink(missing_ok=True)
    assert len(qd.read_images("folder")) == 12


def test_a_run_of_0_1_0_goes_on_with_its_images_as_it_read_them(qdfast, tmp_path, rng):
    """That version took a speck for a part of the shape."""
    bitmaps = qd.shapes.rasterize(rng.uniform(0.5, 0.7, (12, 16)), resolution=24)
    bitmaps[0, 1, 1] = True
    qd.write_images(bitmaps, "folder")
    assert not qd.read_images("folder", size=24)[0, 1, 1]
    command = "autove", "--images", "folder", *TINY[:2], *TINY[4:], "--generations"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "qdfast.images.resuming.read_folder", lambda *_: FolderOfImages(bitmaps, ["a"] * 12, [])
        )
        for out, generations in ("grown", "2"), ("whole", "4"):
            assert qdfast(*command, generations, "--out", out)[0] == 0
    status, message = qdfast(*command, "4", "--out", "grown")
    assert (status, "as qdfast 0.1.0 read it" in message) == (0, True)
    np.testing.assert_equal(arrays("grown/elites.npz"), arrays("whole/elites.npz"))
    qd.write_images(bitmaps[::-1], "folder")
    assert "holds another run: images" in qdfast(*command, "6", "--out", "grown")[1]


def test_a_fault_in_the_objective_is_placed(qdfast, tmp_path):
    (tmp_path / "faulty_scores.py").write_text("def score(bitmaps):\n    return undefined")
    _, message = qdfast(*PIXELS, "--out", "run", "--objective", "faulty_scores:score")
    assert "'undefined' is not defined (faulty_scores.py, line 2)" in message
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("command", "option", "budgets"),
    [(PIXELS[:3] + PIXELS[5:], "--generations", ("3", "6")), (["meta"], "--evaluations", ("20000", "50000"))],
    ids=["autove", "meta"],
)
def test_a_larger_budget_goes_on_and_a_smaller_is_refused(qdfast, tmp_path, command, option, budgets):
    for out, budget in ("grown", budgets[0]), ("grown", budgets[1]), ("whole", budgets[1]):
        assert qdfast(*command, option, budget, "--out", out)[0] == 0
    np.testing.assert_equal(arrays("grown/elites.npz"), arrays("whole/elites.npz"))
    assert (tmp_path / "grown/summary.json").read_text() == (tmp_path / "whole/summary.json").read_text()
    assert (
        f"{budgets[1]} there and {budgets[0]} here"
        in qdfast(*command, option, budgets[0], "--out", "grown")[1]
    )


def test_a_meta_folder_from_before_the_controls_goes_on_without_them(qdfast, tmp_path):
    assert qdfast("meta", "--evaluations", "3000", "--out", "run")[0] == 0
    file = tmp_path / "run/settings.json"
    settings = json.loads(file.read_text())
    file.write_text(json.dumps({name: value for name, value in settings.items() if "control" not in name}))
    longer = "meta", "--evaluations", "20000", "--out", "run"
    assert (
        "mutation_control is 'static' there and 'gene' here"
        in qdfast(*longer, "--mutation-control", "gene")[1]
    )
    assert qdfast(*longer)[0] == 0
    assert qd.load("run/checkpoint.npz").feature_map.form == "nonlinear"


def test_meta_takes_the_controls(qdfast):
    controls = "--mutation-control", "gene", "--generations-control", "annealing"
    assert qdfast("meta", "--evaluations", "40000", *controls, "--out", "run")[0] == 0
    run = qd.load("run/checkpoint.npz")
    assert run.get_state()["settings"]["mutation_control"] == "gene"
    assert run.evaluations > 5 * 48 * 400  # the first maps get nearly 50 generations each


@pytest.fixture
def with_objective(qdfast, tmp_path, monkeypatch):
    """Runs the small AutoVE command with an objective of this source."""
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def run(body, *options, generations="5"):
        (tmp_path / "edited.py").write_text(f"import os, signal\ndef score(solutions):\n    {body}")
        monkeypatch.delitem(sys.modules, "edited", raising=False)
        return qdfast(
            *PIXELS[:4], generations, *PIXELS[5:], "--objective", "edited:score", "--out", "run", *options
        )

    return run


@pytest.mark.parametrize("state", ["finished", "finished, without its checkpoint", "crashed"])
def test_an_edited_objective_is_refused_until_the_elites_are_scored_again(with_objective, tmp_path, state):
    crash = "assert len(solutions) != 32; " if state == "crashed" else ""
    status, message = with_objective(f"{crash}return solutions[:, 0]")
    assert (status, "--skip-errors" in message) == ((1, True) if crash else (0, False))
    if "without" in state:
        (tmp_path / "run/checkpoint.npz").unlink()
    if not crash:
        assert "already finished" in with_objective("return 1 * solutions[:, 0]")[1]
    before = contents(tmp_path / "run")
    status, message = with_objective("return -solutions[:, 0]", generations="9")
    assert (status, contents(tmp_path / "run")) == (1, before)
    assert "has changed" in message
    assert "--on-change reevaluate" in message
    assert with_objective("return -solutions[:, 0]", "--on-change", "reevaluate")[0] == 0
    elites = arrays("run/elites.npz")
    np.testing.assert_array_equal(elites["objective"], -elites["solution"][:, 0])
    assert "already finished" in with_objective("return -solutions[:, 0]")[1]


@pytest.mark.parametrize(
    ("fault", "options"),
    [("1 / 0", ["--skip-errors"]), ("os._exit(1)", ["--workers", "2", "--timeout", "60"])],
)
def test_a_bad_shape_need_not_end_the_command(with_objective, fault, options):
    status, message = with_objective(
        f"return {fault} if (solutions[:, 0] > 0.99).any() else solutions[:, 0]", *options
    )
    assert (status, "counts as a failed evaluation" in message) == (0, True)
    assert arrays("run/elites.npz")["solution"][:, 0].max() <= 0.99


def test_sigterm_saves_and_the_folder_stays_where_it_was_named(with_objective, tmp_path, monkeypatch):
    stop = "len(solutions) == 32 and signal.raise_signal(signal.SIGTERM); "
    status, message = with_objective(f"os.chdir('/'); {stop}return solutions[:, 0]")
    assert (status, "the same command goes on" in message) == (143, True)
    assert qd.load(tmp_path / "run/checkpoint.npz").search.evaluations == 30
