"""AutoVE on the spline shapes, or on a folder of images."""

import copy
import pkgutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qdfast import storage
from qdfast._base import checks, users_code
from qdfast._base.checks import Array
from qdfast.autove import AutoVE
from qdfast.autove.drawing import Objective, Scorer
from qdfast.autove.family import DEFAULT_NOVELTY
from qdfast.autove.plan import AutoVEPlan
from qdfast.experiments.options import AutoVEOptions, ChangeableOptions
from qdfast.experiments.runs.autove_results import resize_pngs, write_results
from qdfast.experiments.runs.folder import (
    CHECKPOINT,
    SETTINGS,
    SUMMARY,
    already_finished,
    claimed,
    read_settings,
    summary_if_finished,
)
from qdfast.images.contact_sheet import write_contact_sheets
from qdfast.images.resuming import read_for_run
from qdfast.images.writing import MAX_SIZE
from qdfast.loading import load
from qdfast.metrics.diversity import MAX_ITEMS
from qdfast.problems import shapes
from qdfast.search.evaluation.tasks import Task
from qdfast.search.function_check import FunctionChanged, FunctionCheck
from qdfast.search.options import RunOptions, RunSettings
from qdfast.search.witness import Witness
from qdfast.storage import State

if TYPE_CHECKING:
    from qdfast.autove.vae import VAE

_SINCE_0_1_0 = {"colour": False}
_WITNESSES = "function_check.npz"
"""Lets a finished run check its objective after its checkpoint has been deleted."""


def run(
    out: Path, folder: Path | None, options: AutoVEOptions, changeable: ChangeableOptions, device: str
) -> State:
    """Run or resume, write the results into `out`, and return the summary."""
    side = checks.integer("resolution", options.resolution, 8, 1024)
    if (png_size := changeable.png_size) is not None:
        checks.integer("--png-size", png_size, 1, MAX_SIZE)
    saved = read_settings(out) if (out / SETTINGS).exists() else {}
    inputs = folder and read_for_run(
        folder, side, options.background, saved_checksum=saved.get("images"), colour=options.colour
    )
    images, render = inputs.bitmaps if inputs else None, partial(shapes.rasterize, resolution=side)
    system = _system(options, images, _novelty(options, bool(inputs), saved), device)
    system.engine.example_names = inputs.names if inputs else None
    objective = _objective(options, system)
    generations = system.engine.last_generation(options.generations, objective is not None)
    running = RunOptions(
        workers=changeable.workers,
        timeout=changeable.timeout,
        catch=Exception if changeable.skip_errors else (),
        on_change=changeable.on_change,
        checkpoint=out / CHECKPOINT,
        progress=True,
    )
    settings = RunSettings(running)
    is_known = bool(saved) and saved.get("objective") == options.objective
    if objective and not (is_known or settings.is_parallel or settings.catch):
        _try_objective(
            objective, system, render(np.transpose(shapes.BOUNDS)) if images is None else images[:2]
        )

    wanted = asdict(options) | _resolved(system) | {"generations": generations}
    del wanted["family"]  # the novelty says it
    with _in_our_words(), claimed(out, "autove", wanted, may_grow="generations", added=_SINCE_0_1_0):
        summary = summary_if_finished(out, "generations", generations)
        if summary and not options.objective:
            return _finished(out, summary, png_size)
        if options.objective and (out / SUMMARY).exists() and not (out / CHECKPOINT).exists():
            tasks = AutoVEPlan(system.engine, objective, render, generations, False).tasks
            if not _has_changed(out / _WITNESSES, tasks, settings) and summary:
                return _finished(out, summary, png_size)
            summary = {}
        if inputs and not summary:
            write_contact_sheets(out / "inputs.png", inputs.bitmaps, inputs.names)
            print(f"qdfast: read {len(inputs.names):,} images; see {out / 'inputs.png'}", file=sys.stderr)
        system.run(objective, render=render, generations=generations, **running)
        if summary.get("evaluations") == system.search.evaluations:
            return _finished(out, summary, png_size)

        (out / SUMMARY).unlink(missing_ok=True)  # that of a smaller budget or an earlier objective
        if options.objective:
            storage.write(out / _WITNESSES, "function check", system.engine.ledger.get_state()["witnesses"])
        return write_results(out, system, png_size)


def _finished(out: Path, summary: State, png_size: int | None) -> State:
    """Only the size of the PNG files can still change."""
    if png_size is None:
        return already_finished(out, summary)
    resize_pngs(out, png_size)
    return summary


def _novelty(options: AutoVEOptions, has_images: bool, saved: State) -> float | None:
    if not has_images and (options.novelty is not None or options.colour):
        raise ValueError("--novelty and --colour need a folder of images")
    if options.novelty is not None and not options.family:
        raise ValueError("--novelty has no meaning with --no-family")
    has_begun_without = bool(saved) and saved.get("novelty") is None  # as every run of 0.1.0 has
    is_default = options.novelty is None and has_images and options.family and not has_begun_without
    return DEFAULT_NOVELTY if is_default else options.novelty


def _objective(options: AutoVEOptions, system: AutoVE) -> Objective | None:
    if options.objective:
        return _import_objective(options.objective)
    if options.colour and not options.family:
        raise ValueError("--colour with --no-family needs an --objective")
    return None if system.engine.keeps_family else shapes.symmetry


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


def _system(options: AutoVEOptions, images: Array | None, novelty: float | None, device: str) -> AutoVE:
    checks.integer("capacity", options.capacity, 1, MAX_ITEMS)
    if images is not None and options.search == "parameter":
        raise ValueError("images have no genes to vary, so they need --search latent")
    trains = options.measures == "vae" or options.search == "latent" or images is not None
    if not trains and (options.vae or options.epochs or options.latent_dim or options.width):
        users_code.warn("pixel niching needs no VAE, so its options do nothing")
    shared = "seed", "search", "measures", "capacity", "threshold", "epochs", "kl_loss", "retrain_every"
    return AutoVE(
        bounds=shapes.BOUNDS if images is None else None,
        images=images,
        novelty=novelty,
        vae=_vae(options, device) if trains else None,
        **{name: getattr(options, name) for name in shared},
    )


def _resolved(system: AutoVE) -> State:
    """Defaults as the values that they stand for, and files by what is in them, not by where they are."""
    settings, vae = system.engine.settings, system.engine.settings["vae"] or {}
    sizes = {"latent_dim": vae.get("latent_dim"), "width": vae.get("width"), "vae": vae.get("weights")}
    return {name: settings[name] for name in ("search", "images", "novelty", "threshold")} | sizes


def _import_objective(name: str) -> Objective:
    if ":" not in name:
        raise ValueError(f"--objective must be module:function, got {name!r}")
    sys.path.append(str(Path.cwd()))
    try:
        objective: Objective = pkgutil.resolve_name(name.replace(".py:", ":"))
    except Exception as error:
        raise ValueError(f"cannot import --objective {name}: {type(error).__name__}: {error}") from error
    return objective


def _vae(options: AutoVEOptions, device: str) -> VAE:
    from qdfast.autove.vae import VAE

    sizes = {name: size for name in ("latent_dim", "width") if (size := getattr(options, name)) is not None}
    if options.vae is None:
        return VAE(**sizes, seed=options.seed, device=device)
    vae = load(options.vae / "vae.npz" if options.vae.is_dir() else options.vae)
    if not (isinstance(vae, VAE) and vae.trained):
        raise ValueError(f"{options.vae} holds no trained VAE")
    if sizes or options.epochs:
        raise ValueError("--vae is already trained, so --latent-dim, --width and --epochs cannot apply")
    if vae.image_shape != (shape := (options.resolution, options.resolution, 3)[: 2 + options.colour]):
        raise ValueError(
            f"{options.vae} is for images of {vae.image_shape}, but --resolution and --colour give {shape}"
        )
    return VAE.from_state(vae.get_state() | {"device": VAE(device=device).device})
