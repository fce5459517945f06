"""Drive the API, the commands and the file reader with bad input, and print whatever is not a clean refusal.

python tests/fuzz.py              every argument with every bad value, and many damaged headers
python tests/fuzz.py 0.05         a seeded share of that
"""

import contextlib
import faulthandler
import io
import itertools
import json
import random
import sys
import tempfile
import traceback
import warnings
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import qdfast as qd
from fixture_scripts import FORMS, load
from qdfast import cli
from qdfast._base import users_code
from qdfast.experiments.options import AutoVEOptions, MetaOptions
from small_forms import BOUNDS as NAMED
from small_forms import Problem, crossover, mutate
from small_problems import (
    ARCHIVES,
    BOUNDS,
    RANGES,
    BestPerCell,
    Shrinking,
    area,
    bowl,
    boxes,
    mixed_search,
    sloped_bowl,
)

MEMORY, SECONDS = 6 << 30, 30
BAD = [
    *(
        None,
        True,
        0,
        -1,
        1,
        2**40,
        2**70,
        0.5,
        1e308,
        1e-320,
        np.nan,
        -np.inf,
        1j,
        "",
        "x",
        b"x",
        object(),
        len,
    ),
    *(
        [],
        [[]],
        [None],
        [0],
        [-1, 2],
        [[1, 2], [3]],
        ["a", "b"],
        [2**40] * 2,
        [(0, 1)],
        [(-1e308, 1e308)] * 2,
        {},
        {"x": 1},
        {1},
    ),
    *(
        np.zeros(shape)
        for shape in ((), 0, (0, 4), (3, 0), (3, 0, 5), (0, 5, 5), (1, 1, 1), (3, 4), (3, 2, 2, 2))
    ),
    *(
        np.full(shape, value)
        for shape in (3, (3, 2), (3, 4), (3, 8), (3, 20, 24))
        for value in (np.nan, 1e308, -1)
    ),
]
BAD_WORDS = ["", "-1", "0", "nan", "1e999", "9" * 30, "é\n", ".", "x:y"]
COMMANDS = {
    ("autove", "--measures", "pixels", "--capacity", "4", "--generations", "1"): AutoVEOptions,
    ("meta", "--evaluations", "3000"): MetaOptions,
}
# A budget may be as large as the user likes.
BUDGETS = {"generations", "until", "evaluations", "epochs"}
CLEAN = ValueError, TypeError, IndexError, OSError, RuntimeError, MemoryError
ROWS, POSES, IMAGES = np.zeros((3, 4)), np.full((3, 8), 0.5), boxes(np.full((3, 2), 0.5))


def calls_with_forms():
    yield qd.Real, {"low": 1, "high": 2, "log": True}
    yield qd.Integer, {"low": 1, "high": 2, "log": False}
    yield qd.Choice, {"options": [1, 2]}
    yield qd.hypervolume, {"points": np.eye(2), "reference": [0, 0], "minimize": False}
    keeping = {"objectives": 2, "minimize": True, "front_size": 3, "noisy": True, "qd_score_offset": None}
    yield qd.GridArchive, keeping | {"solution_dim": 4, "dims": {"a": 3}, "ranges": {"a": None}}
    yield qd.CVTArchive, keeping | {"solution_dim": 4, "centroids": 3, "measure_dim": 2, "metric": "cosine"}
    small = {"evaluations": 30, "batch_size": 10}
    named, objects = Problem(["named", "constrained", "noisy", "fields"]), Problem(["objects", "several"])
    start = dict.fromkeys(("x0", "sigma", "initial", "warm_start", "keep_trials", "cells"))
    yield partial(named.run, **small), named.options() | start | {"dims": (3, 3), "metric": "euclidean"}
    yield lambda entry: named.run(**small, bounds=NAMED | {"more": entry}), {"entry": (0, 1)}
    yield lambda entry: named.run(**small, ranges={"a": entry, "b": None}), {"entry": (0, 1)}
    yield (
        partial(objects.run, **small),
        {"initial": [(0,) * 4], "mutate": mutate, "crossover": crossover, "codec": None},
    )
    yield (
        lambda child: objects.run(evaluate_one=lambda _: ([0, 0], [0, 0]), mutate=lambda *_: child, **small),
        {"child": 1},
    )
    for forms in [], ["named", "learned", "noisy"], ["several", "learned"]:
        result = {
            "objective": [1, 1] if "several" in forms else 1,
            "measures": [0, 0],
            "violation": None,
            "more": 1,
        }
        yield (
            lambda forms=forms, **parts: Problem(forms).run(
                evaluate_one=lambda _: qd.Result(**parts), **small
            ),
            result,
        )
    for problem in named, objects:
        search = problem.run(**small)
        yield search.archive.rebin, {"dims": (2, 2), "ranges": None, "cells": None}
        yield search.trials, {"return_type": "dict"}
        yield search.to_csv, {"path": "trials.csv"}
        yield (
            partial(qd.rescore, evaluate=qd.one_at_a_time(problem.evaluate_one)),
            {"search": search, "samples": 1, "seed": 0},
        )
        yield qd.compare, {"runs": {"a": search}, "ranges": None, "dims": None, "qd_score_offset": "auto"}
    yield (
        partial(drawn, qd.plot.fronts),
        {"archive": search, "objectives": (0, 1), "colour_by": 0, "cmap": "gray"},
    )
    yield partial(drawn, qd.plot.compare), {"runs": {"a": search}, "metric": "coverage"}


def calls_of_other_methods():
    free = {"solution_dim": 4, "measure_dim": 2, "k_neighbors": 2, "ranges": None, "metric": "euclidean"}
    decay = {"threshold_decay_rate": 0.5, "threshold_decay_itrs": 1, "threshold_decay_min": 0}
    yield (
        partial(filling, qd.ProximityArchive),
        free | decay | {"novelty_threshold": 1, "local_competition": True},
    )
    yield partial(filling, qd.ProximityArchive, **free), {"novel_share": 0.5}
    yield partial(filling, qd.DNSArchive), free | {"capacity": 3}
    grid = {"solution_dim": 4, "dims": (2, 2), "ranges": RANGES}
    yield partial(filling, qd.SlidingBoundariesArchive), grid | {"remap_frequency": 5, "buffer_capacity": 3}
    yield partial(filling, qd.GridArchive, **grid), {"dtype": None, "solution_dtype": None, "epsilon": 0}
    yield (
        partial(qd.CVTArchive, solution_dim=4, ranges=RANGES, centroids=2),
        {"samples": 9, "k_means_kwargs": None},
    )
    archive = filling(qd.GridArchive, **grid)
    yield partial(method, archive, "retessellate"), {"new_dims": (3, 3)}
    scoring = dict.fromkeys(("ranges", "dist_max", "seed")) | {
        "target_points": 3,
        "penalties": 2,
        "dist_ord": 1,
    }
    yield qd.cqd_score, scoring | {"archive": archive, "obj_min": 0, "obj_max": 1}
    yield partial(drawn, qd.plot.parallel_axes), {"archive": archive, "measures": None}
    yield partial(drawn, qd.plot.ecdf), {"runs": archive}
    rules = {"selection": "filter", "restart": 2, "added_first": True, "learning_rate": None}
    yield partial(emitting, qd.CMAEmitter), rules | {"strategy": "lm_ma"}
    yield partial(emitting, qd.GradientCMAEmitter), rules | {"sigma": 1, "batch_size": 3, "optimizer": "adam"}
    yield partial(emitting, qd.GradientEmitter), {"sigma": 1, "noise": 1, "batch_size": 3, "normalise": False}
    yield partial(emitting, qd.GaussianEmitter), {"parents": "isolated"}
    for ranker, own in (
        (qd.DensityRanker, {"bandwidth": 0.1, "buffer_size": 9}),
        (qd.DiscountRanker, {"learning_rate": 0.1, "objective_range": (0, 1), "empty_points": 9}),
    ):
        yield lambda ranker=ranker, **given: emitting(qd.CMAEmitter, ranking=ranker(**given)), own
    yield qd.BanditScheduler, {"num_active": 1, "zeta": 0, "reselect": "all"}
    small = {"bounds": BOUNDS, "batch_size": 8, "generations": 3}
    yield (
        lambda jacobian: qd.cma_mega(lambda x: qd.Result(*bowl(x), jacobian=jacobian), **small),
        {"jacobian": None},
    )
    yield (
        partial(qd.novelty_search, bowl, **small),
        {"elites": 3, "novelty_threshold": None, "measure_dim": None},
    )


def filling(kind, /, **given):
    return qd.Search(kind(**given), [qd.CMAEmitter(batch_size=4)], bounds=BOUNDS, seed=0).run(bowl, 3).archive


def calls():
    """Each public callable with good arguments. Methods come with a fresh object."""
    shared = {"solution_dim": 4, "qd_score_offset": 0, "extra_fields": None, "seed": 0, "ranges": RANGES}
    cells = shared | {"learning_rate": 0.5, "threshold_min": 0}
    yield from calls_with_forms()
    yield from calls_of_other_methods()
    yield qd.GridArchive, cells | {"dims": (3, 3)}
    yield qd.CVTArchive, cells | {"centroids": 5, "follow": 2}
    yield qd.VoronoiArchive, shared | {"measure_dim": 2, "capacity": 5, "metric": "hamming", "distinct": True}
    yield BestPerCell, {"solution_dim": 4, "measure_dim": 2, "capacity": 5, "extra_fields": None, "seed": 0}
    batch = {"solution": ROWS, "objective": ROWS[:, 0], "measures": np.eye(3, 2)}
    style = {"measures": None, "labels": None, "cmap": "gray", "vmin": None, "colorbar": False}
    for make in ARCHIVES.values():
        (archive := make()).add(**batch)
        yield partial(method, archive, "add"), batch
        yield partial(method, archive, "add_single"), {name: rows[0] for name, rows in batch.items()}
        yield partial(method, archive, "remap"), {"new_measures": np.eye(3, 2)}
        yield archive.retrieve, {"measures": np.eye(2)}
        yield archive.data, {"fields": None, "return_type": "dict"}
        yield archive.sample_elites, {"n": 2, "replace": False, "rng": None}
        yield partial(drawn, qd.plot.heatmap), {"archive": archive, "at": None} | style
    yield ARCHIVES["grid"]().int_to_grid_index, {"int_indices": [1]}
    yield ARCHIVES["grid"]().grid_to_int_index, {"grid_indices": [[1, 1]]}
    yield (
        partial(drawn, qd.plot.gallery),
        {"images": IMAGES, "objective": None, "measures": None, "count": 2, "cmap": "gray"},
    )
    yield partial(drawn, qd.plot.history), {"run": mixed_search(), "metric": None}

    yield partial(emitting, qd.GaussianEmitter), {"sigma": 1, "batch_size": 3}
    yield partial(emitting, qd.IsoLineEmitter), {"iso_sigma": 1, "line_sigma": 1}
    yield partial(emitting, qd.LatticeEmitter), {"steps": 4, "rate": 0.5}
    yield (
        partial(emitting, qd.CMAEmitter),
        dict.fromkeys(("sigma", "ranking", "restart", "diagonal")) | {"instances": 2, "batch_size": 4},
    )
    for guided in qd.GaussianProcessEmitter, qd.NetworkEmitter, qd.NeighbourEmitter:
        yield partial(emitting, guided), {"sigma": 1, "batch_size": 3}
    yield qd.GainScheduler, {"batch_size": 4, "shares": [1, 2], "grow_to": 8}
    small = qd.map_elites(bowl, bounds=BOUNDS, ranges=RANGES, dims=(2, 2), evaluations=10, seed=0)
    yield qd.predict_map, {"search": small, "dims": (3, 3), "cells": None, "seed": 0}
    start = {"bounds": BOUNDS, "x0": None, "initial": None, "seed": 0}
    yield (
        lambda **given: qd.Search(**given).run(bowl, 2),
        start | {"archive": ARCHIVES["cvt"](), "emitters": [Shrinking()], "scheduler": None},
    )
    running = {"evaluate": bowl, "generations": 2, "executor": None, "chunk_size": None, "callback": None}
    yield partial(method, mixed_search(), "run"), running | {"until": None, "catch": (), "on_change": "keep"}
    yield (
        partial(method, mixed_search(), "run"),
        {"evaluate": bowl, "generations": 0, "workers": 1, "timeout": 9, "asynchronous": None},
    )
    yield (
        partial(method, mixed_search(), "run"),
        {"evaluate": bowl, "generations": 1, "checkpoint": "run.npz"},
    )
    yield partial(method, mixed_search(), "run"), {"evaluate": bowl, "evaluations": 50}
    yield told, {"batch_id": 0, "objective": np.zeros(38), "measures": np.zeros((38, 2))}
    yield lambda result: mixed_search().run(lambda solutions: result, 1), {"result": None}
    yield (
        lambda result: mixed_search().run(qd.one_at_a_time(lambda solution: (result, result)), 1),
        {"result": None},
    )
    for algorithm in qd.illuminate, qd.map_elites, qd.cma_me, qd.cma_mae, qd.voronoi_elites:
        yield algorithm, start | running | {"ranges": RANGES, "sigma": None, "batch_size": 8}

    sizes = {
        "capacity": 4,
        "batch_size": 2,
        "generations": 1,
        "seed": 0,
        "measures": "pixels",
        "bounds": [(0.1, 1)] * 2,
    }
    unset = dict.fromkeys(("images", "search", "vae", "initial", "solid", "epochs", "retrain_every"))
    yield (
        qd.auto_voronoi_elites,
        sizes
        | unset
        | {"objective": area, "render": boxes, "sigma": 0.1, "threshold": 0.5, "objective_takes": None},
    )
    yield (
        lambda **given: qd.auto_voronoi_elites(render=boxes, **sizes | {"measures": "encoder"}, **given),
        {"encoder": lambda bitmaps: bitmaps[:, 0], "phenotype": None, "retrain_growth": 0},
    )
    yield (
        lambda result: qd.auto_voronoi_elites(
            render=boxes, encoder=lambda _: result, **sizes | {"measures": "encoder"}
        ),
        {"result": None},
    )
    yield (
        partial(qd.auto_voronoi_elites, capacity=4, generations=1, epochs=1),
        {"images": np.arange(12.0).reshape(3, 4), "novelty": 0.5},
    )
    yield qd.auto_voronoi_elites(render=boxes, **sizes).export, {"folder": "exported", "size": 8}
    yield (
        lambda result: qd.auto_voronoi_elites(area, render=lambda solutions: result, **sizes),
        {"result": None},
    )
    sizes = {
        "bounds": BOUNDS,
        "ranges": RANGES,
        "evaluations": 20,
        "initial": 9,
        "capacity": 9,
        "generations_per_map": 1,
    }
    unset = {
        "dims": (2,),
        "hidden": 2,
        "population": 2,
        "bin_size": 3,
        "feature_map": "nonlinear",
        "emitters": None,
    }
    given = sizes | unset | {"evaluate": bowl, "meta_fitness": len}
    yield qd.meta_evolve, given | {"mutation_control": "annealing", "generations_control": "gene"}
    yield qd.meta_evolve, given | {"feature_map": "auto", "dims": None}
    yield lambda result: qd.meta_evolve(bowl, lambda elites: result, **sizes), {"result": None}
    yield qd.FeatureMap, {"form": "linear", "genotype": None, "ranges": RANGES, "measure_dim": 2, "hidden": 1}
    yield partial(qd.FeatureMap, "residual", ranges=RANGES, hidden=1), {"genotype": None, "measure_dim": 1}
    yield (feature_map := qd.FeatureMap("linear", ranges=RANGES, measure_dim=1)), {"features": np.eye(2)}
    yield (
        (database := qd.Database(solution_dim=4, ranges=RANGES, capacity=9)).add,
        {"solution": ROWS, "objective": ROWS[:, 0], "features": np.eye(3, 2)},
    )
    yield database.build, {"feature_maps": [feature_map], "dims": [3]}
    yield database.data, {"at_most": 2}
    yield (
        qd.select_cover,
        {"targets": np.eye(3, dtype=int), "objective": ROWS[:, 0], "size": 2, "weight": 1, "decay": 0.5},
    )

    yield qd.VAE, {"latent_dim": 2, "width": 1, "seed": 0, "device": "cpu", "precision": "auto"}
    vae = qd.VAE(latent_dim=2).fit(IMAGES, epochs=1)
    yield (
        partial(method, vae, "fit"),
        {"images": IMAGES, "epochs": 1, "preset": "fast", "kl_loss": "linear", "phenotype": None},
    )
    yield vae.measures, {"images": IMAGES}
    yield vae.decode, {"latents": np.eye(2)}
    yield qd.pure_diversity, {"items": ROWS, "metric": "minkowski", "p": 1, "exact": False}
    yield qd.shapes.rasterize, {"solutions": np.ones((1, 16)), "resolution": 8}
    yield qd.shapes.symmetry, {"bitmaps": IMAGES}
    yield qd.problems.Sphere, {"solution_dim": 4}
    yield qd.problems.Rastrigin(4), {"solutions": ROWS}
    yield qd.arm.Problem, {"measures": "polar"}
    yield qd.arm.evaluate, {"solutions": POSES}
    yield qd.arm.markers, {"solutions": POSES}
    yield qd.arm.Damage, {"joint": 0, "offset": 0, "stuck": 0.5}
    yield qd.arm.coverage, {"solutions": POSES, "damages": qd.arm.TRAINING_DAMAGES}
    yield qd.arm.closest_pose, {"solutions": POSES, "damage": qd.arm.Damage(0), "target": (0, 0)}
    yield qd.arm.meta_fitness, {"elites": {"solution": POSES}, "rng": np.random.default_rng(0)}
    yield qd.set_num_threads, {"count": 2}
    yield qd.load, {"path": fixtures()[-1], "emitters": (), "archive": None, "scheduler": None}
    yield qd.read_images, {"folder": "missing", "size": 8, "colour": False}
    yield qd.write_images, {"images": IMAGES, "folder": "written", "size": None, "format": "png"}


def method(stored, name, /, **given):
    """On a copy, which must stay usable."""
    twin = type(stored).from_state(stored.get_state(), *([stored.emitters] if name == "run" else []))
    getattr(twin, name)(**given)
    type(twin).from_state(twin.get_state())


def told(batch_id, **results):
    (search := mixed_search()).ask_batch()
    search.tell_batch(batch_id, **results)


def emitting(kind, /, **given):
    qd.Search(ARCHIVES["grid"](), [kind(**given)], bounds=BOUNDS, seed=0).run(sloped_bowl, 3)


def drawn(plot, /, **given):
    plot(**given, ax=Figure().add_subplot())


def fixtures():
    return sorted((Path(__file__).resolve().parent / "data").glob("format-*/*.npz"))


def places(tree):
    """Every (container, key) of a JSON tree."""
    for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield tree, key
        if isinstance(value, dict | list):
            yield from places(value)


def load_changed(path, rng):
    """A file whose checksums are right, but one of whose values or arrays is wrong."""
    with np.load(path) as opened:
        arrays = dict(opened)
    header = json.loads(arrays.pop("header").tobytes())
    if rng.random() < 0.5:
        container, key = rng.choice(list(places(header)))
        container[key] = rng.choice([None, -1, 0, 2**40, 1e308, np.nan, "x", [], [1], {}, {"$array": "0"}])
    else:
        array = arrays[name := rng.choice(list(arrays))]
        arrays[name] = rng.choice(
            [array.ravel()[1:], array * 0, array * np.nan, array.T, array.astype("i1"), array[None]]
        )
    np.savez("changed.npz", header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays)
    with contextlib.suppress(qd.CheckpointError):
        loaded = load("changed.npz", path.stem)
        repr(loaded), loaded.save("again.npz")
        if isinstance(loaded, qd.Search):
            loaded.run(qd.one_at_a_time(FORMS[path.stem].evaluate_one) if path.stem in FORMS else bowl, 2)
            loaded.archive.data()


def command(*words):
    """It must end with a status, and with a single line if that is an error."""
    said, status = io.StringIO(), 0
    with contextlib.redirect_stderr(said), contextlib.redirect_stdout(io.StringIO()):
        try:
            cli.main(list(words))
        except SystemExit as stop:
            status = stop.code
        except Exception as error:
            raise AssertionError("a traceback") from error
    assert not status or said.getvalue().splitlines()[-1].startswith("qdfast: error:"), said.getvalue()


def attempts(rng):
    for (name, *sizes), options in COMMANDS.items():
        for index, (option, word) in enumerate(itertools.product(fields(options), BAD_WORDS)):
            given = dict(zip(sizes[::2], sizes[1::2], strict=True)) | {f"--{option.name}": word}
            words = name, f"--out={name}-{index}", *(f"{flag}={value}" for flag, value in given.items())
            yield " ".join(words), partial(command, *words)
    for function, good in calls():
        for name in good:
            for value in BAD:
                if not (name in BUDGETS and isinstance(value, int | float) and value > 9):
                    yield (
                        f"{function!r:.90} with {name}={value!r:.40}",
                        partial(function, **good | {name: value}),
                    )
    for path in fixtures():
        for _ in range(300):
            seed = rng.getrandbits(32)
            yield f"{path.name} changed by seed {seed}", partial(load_changed, path, random.Random(seed))


def main(share=1.0):
    rng, tried, faults = random.Random(0), 0, 0
    for name, attempt in attempts(rng):
        if rng.random() >= share:
            continue
        tried += 1
        faulthandler.dump_traceback_later(SECONDS, exit=True)
        try:
            attempt()
        except BaseException as error:
            if not (isinstance(error, CLEAN) or users_code.has_raised(error)) or "a bug in qdfast" in str(
                error
            ):
                faults += 1
                print(name, "->", repr(error), traceback.extract_tb(error.__traceback__)[-1], flush=True)
    print(f"{tried} attempts, {faults} faults")
    return faults


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        sys.exit(min(1, main(*map(float, sys.argv[1:]))))
