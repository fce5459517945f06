"""AutoVE on the spline shapes, or on a folder of silhouettes."""

import copy
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from qdfast import plot, storage
from qdfast._base import checks, users_code
from qdfast._base.checks import Array
from qdfast.autove import AutoVE
from qdfast.autove.drawing import Objective, Scorer
from qdfast.autove.plan import AutoVEPlan
from qdfast.experiments.options import AutoVEOptions, EvaluationOptions
from qdfast.experiments.runs.folder import (
    CHECKPOINT,
    SETTINGS,
    SUMMARY,
    already_finished,
    claimed,
    new_figure,
    read_settings,
    summary_if_finished,
    write_arrays,
    write_figure,
    write_json,
)
from qdfast.images.contact_sheet import write_contact_sheets
from qdfast.images.files import FolderOfImages, write_images
from qdfast.images.resuming import read_for_run
from qdfast.loading import load
from qdfast.metrics.diversity import MAX_ITEMS, pure_diversity
from qdfast.problems import shapes
from qdfast.search.evaluation.tasks import Task
from qdfast.search.function_check import FunctionChanged, FunctionCheck
from qdfast.search.options import RunOptions, RunSettings
from qdfast.search.witness import Witness
from qdfast.storage import State

if TYPE_CHECKING:
    from qdfast.autove.vae import VAE

_WITNESSES = "function_check.npz"
"""Lets a finished run check its objective after its checkpoint has been deleted."""


def run(out: Path, options: AutoVEOptions, evaluation: EvaluationOptions, device: str) -> State:
    """Run or resume, write the results into `out`, and return the summary."""
    generations = checks.integer("generations", options.generations, 0)
    side = checks.integer("resolution", options.resolution, 8, 1024)
    inputs = _inputs(out, options.images, side, options.background) if options.images else None
    images = inputs.bitmaps if inputs else None
    system, render = _system(options, images, device), partial(shapes.rasterize, resolution=side)
    objective = _import_objective(options.objective) if options.objective else shapes.symmetry
    running = RunOptions(
        workers=evaluation.workers,
        timeout=evaluation.timeout,
        catch=Exception if evaluation.skip_errors else (),
        on_change=evaluation.on_change,
        checkpoint=out / CHECKPOINT,
        progress=True,
    )
    settings = RunSettings(running)
    is_known = (out / SETTINGS).exists() and read_settings(out).get("objective") == options.objective
    if not (is_known or settings.is_parallel or settings.catch):
        _try_objective(
            objective, system, render(np.transpose(shapes.BOUNDS)) if images is None else images[:2]
        )

    with _in_our_words(), claimed(out, "autove", asdict(options) | _resolved(system), may_grow="generations"):
        summary = summary_if_finished(out, "generations", generations)
        if summary and not options.objective:
            return already_finished(out, summary)
        if options.objective and (out / SUMMARY).exists() and not (out / CHECKPOINT).exists():
            tasks = AutoVEPlan(system.engine, objective, render, generations, False).tasks
            if not _has_changed(out / _WITNESSES, tasks, settings) and summary:
                return already_finished(out, summary)
            summary = {}
        if inputs and not summary:
            write_contact_sheets(out / "inputs.png", inputs.bitmaps, inputs.names)
            print(f"qdfast: read {len(inputs.names):,} images; see {out / 'inputs.png'}", file=sys.stderr)
        system.run(objective, render=render, generations=generations, **running)
        if summary.get("evaluations") == system.search.evaluations:
            return already_finished(out, summary)

        (out / SUMMARY).unlink(missing_ok=True)  # that of a smaller budget or an earlier objective
        if options.objective:
            storage.write(out / _WITNESSES, "function check", system.engine.ledger.get_state()["witnesses"])
        if images is not None:
            for earlier in (out / "shapes").glob("*.png"):
                if earlier.stem.isdigit():
                    earlier.unlink()
            write_images(system.bitmaps, out / "shapes")
        return _write(out, system)


def _inputs(
    out: Path, folder: Path, side: int, background: Literal["light", "dark"] | None
) -> FolderOfImages:
    saved = read_settings(out).get("images") if (out / SETTINGS).exists() else None
    return read_for_run(folder, side, background, saved_checksum=saved)


def _try_objective(objective: Objective, system: AutoVE, images: Array) -> None:
    """A mistake in the objective should not cost a whole training."""
    genes = np.array(shapes.BOUNDS).T
    if system.vae and system.engine.is_latent:
        genes = np.zeros((len(images), system.vae.latent_dim))
    Scorer(objective)(genes, images.copy())


def _has_changed(path: Path, tasks: Mapping[str, Task], settings: RunSettings) -> bool:
    if not path.exists():
        users_code.warn("without its checkpoint, this run cannot tell whether --objective has changed")
        return False
    with storage.reading(path) as (_, saved):
        witnesses = {task: Witness.from_state(state) for task, state in saved.items()}
    check = FunctionCheck(tasks, witnesses, [], settings)
    return bool(check.changed_tasks(lambda task, arguments: tasks[task].call(**copy.deepcopy(arguments))))


@contextmanager
def _in_our_words() -> Iterator[None]:
    """The library's advice names Python arguments."""
    try:
        yield
    except FunctionChanged as error:
        advice = "give --on-change reevaluate to score the elites again and go on, or choose another --out"
        raise ValueError(f"{error.finding}; {advice}") from None


def _system(options: AutoVEOptions, images: Array | None, device: str) -> AutoVE:
    checks.integer("capacity", options.capacity, 1, MAX_ITEMS)
    if images is not None and options.search == "parameter":
        raise ValueError("--images has no genes to vary, so it needs --search latent")
    trains = options.measures == "vae" or options.search == "latent" or images is not None
    if not trains and (options.vae or options.epochs or options.latent_dim or options.width):
        users_code.warn("pixel niching needs no VAE, so its options do nothing")
    shared = "seed", "search", "measures", "capacity", "threshold", "epochs", "kl_loss", "retrain_every"
    return AutoVE(
        bounds=shapes.BOUNDS if images is None else None,
        images=images,
        vae=_vae(options, device) if trains else None,
        **{name: getattr(options, name) for name in shared},
    )


def _resolved(system: AutoVE) -> State:
    """Defaults as the values that they stand for, and files by what is in them, not by where they are."""
    settings, vae = system.engine.settings, system.engine.settings["vae"] or {}
    sizes = {"latent_dim": vae.get("latent_dim"), "width": vae.get("width"), "vae": vae.get("weights")}
    return {"search": settings["search"], "images": settings["images"]} | sizes


def _import_objective(name: str) -> Objective:
    if ":" not in name:
        raise ValueError(f"--objective must be module:function, got {name!r}")
    sys.path.append(str(Path.cwd()))
    try:
        objective: Objective = pkgutil.resolve_name(name.replace(".py:", ":"))
    except Exception as error:
        raise ValueError(f"cannot import --objective {name}: {type(error).__name__}: {error}") from error
    return objective


def _vae(options: AutoVEOptions, device: str) -> "VAE":
    from qdfast.autove.vae import VAE

    sizes = {name: size for name in ("latent_dim", "width") if (size := getattr(options, name)) is not None}
    if options.vae is None:
        return VAE(**sizes, seed=options.seed, device=device)
    vae = load(options.vae / "vae.npz" if options.vae.is_dir() else options.vae)
    if not (isinstance(vae, VAE) and vae.trained):
        raise ValueError(f"{options.vae} holds no trained VAE")
    if sizes or options.epochs:
        raise ValueError("--vae is already trained, so --latent-dim, --width and --epochs cannot apply")
    if vae.image_shape != (options.resolution,) * 2:
        raise ValueError(
            f"{options.vae} is for images of {vae.image_shape}, but --resolution is {options.resolution}"
        )
    return VAE.from_state(vae.get_state() | {"device": VAE(device=device).device})


def _write(out: Path, system: AutoVE) -> State:
    elites = system.archive.data(["solution", "objective", "measures", "bitmap"])
    stats, vae = system.archive.stats, system.vae
    summary: State = {
        "pure_diversity": pure_diversity(elites["bitmap"], metric="hamming"),
        "summed_objective": system.archive.totals.objective_sum,
        "mean_objective": stats.obj_mean,
        "elites": stats.num_elites,
        "generations": system.generation,
        "evaluations": system.search.evaluations,
        "failed_evaluations": stats.failures,
    }
    if system.engine.settings["measures"] == "pixels":
        summary["note"] = "Pixel niching selects on the same distance that pure diversity measures."
    write_arrays(out / "elites.npz", elites)
    write_arrays(out / "history.npz", system.search.history)

    figure = new_figure(9, 8)
    plot.gallery(system, ax=figure.add_subplot(), count=256).set_title(
        f"{min(256, stats.num_elites)} of {stats.num_elites} elites"
    )
    write_figure(out / "gallery.png", figure)
    figure = new_figure(10 if vae else 5, 3.6)
    axes = figure.subplots(1, 2 if vae else 1, squeeze=False)[0]
    plot.history(system, ax=axes[0]).set(title="Search")
    if vae:
        plot.history(vae, ax=axes[1]).set(title="The VAE's latest training", yscale="log")
        summary |= {"vae_epochs": len(vae.history["total"]), "vae_converged": vae.converged}
        vae.save(out / "vae.npz")
    write_figure(out / "history.png", figure)
    write_json(out / SUMMARY, summary)
    return summary
