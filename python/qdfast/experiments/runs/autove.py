"""AutoVE on the spline shapes, or on a folder of silhouettes."""

import pkgutil
import sys
import warnings
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qdfast import plot
from qdfast._base import checks
from qdfast._base.checks import Array
from qdfast.autove import AutoVE
from qdfast.autove.phenotypes import Objective, Scorer
from qdfast.experiments.options import AutoVEOptions
from qdfast.experiments.runs.folder import (
    CHECKPOINT,
    SUMMARY,
    claimed,
    finished,
    new_figure,
    write_arrays,
    write_figure,
    write_json,
)
from qdfast.images.files import read_images, write_images
from qdfast.loading import load
from qdfast.metrics.diversity import MAX_ITEMS, pure_diversity
from qdfast.problems import shapes
from qdfast.storage import State

if TYPE_CHECKING:
    from qdfast.autove.vae import VAE


def run(out: Path, options: AutoVEOptions, device: str) -> State:
    """Run or resume, write the results into `out`, and return the summary."""
    generations = checks.integer("generations", options.generations, 0)
    side = checks.integer("resolution", options.resolution, 8, 1024)
    images = read_images(options.images, size=side, background=options.background) if options.images else None
    system, render = _system(options, images, device), partial(shapes.rasterize, resolution=side)
    objective = _import_objective(options.objective) if options.objective else shapes.symmetry

    # A mistake in the objective should not cost a whole training.
    trial = np.transpose(shapes.BOUNDS)
    drawn = render(trial) if images is None else images[:2]
    if system.vae and system._is_latent:
        trial = np.zeros((len(drawn), system.vae.latent_dim))
    Scorer(objective, None)(trial, drawn)

    with claimed(out, "autove", asdict(options) | _resolved(system)):
        if summary := finished(out):
            return summary
        if images is not None:
            figure = new_figure(8, 8)
            ax = plot.gallery(images, ax=figure.add_subplot(), count=400)
            ax.set_title("The images, as they were read")
            write_figure(out / "inputs.png", figure)
        system.run(
            objective, render=render, generations=generations, checkpoint=out / CHECKPOINT, progress=True
        )
        if images is not None:
            write_images(system.bitmaps, out / "shapes")
        return _write(out, system)


def _system(options: AutoVEOptions, images: Array | None, device: str) -> AutoVE:
    checks.integer("capacity", options.capacity, 1, MAX_ITEMS)
    if images is not None and options.search == "parameter":
        raise ValueError("--images has no genes to vary, so it needs --search latent")
    trains = options.measures == "vae" or options.search == "latent" or images is not None
    if not trains and (options.vae or options.epochs or options.latent_dim or options.width):
        warnings.warn("pixel niching needs no VAE, so its options do nothing", RuntimeWarning, stacklevel=2)
    shared = "seed", "search", "measures", "capacity", "threshold", "epochs", "kl_loss", "retrain_every"
    return AutoVE(
        bounds=shapes.BOUNDS if images is None else None,
        images=images,
        vae=_vae(options, device) if trains else None,
        **{name: getattr(options, name) for name in shared},
    )


def _resolved(system: AutoVE) -> State:
    """Defaults as the values that they stand for, and files by what is in them, not by where they are."""
    settings, vae = system._settings, system._settings["vae"] or {}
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
        "summed_objective": stats.qd_score,
        "mean_objective": stats.obj_mean,
        "elites": stats.num_elites,
        "generations": system.generation,
        "evaluations": system.search.evaluations,
        "failed_evaluations": stats.failures,
    }
    if system._settings["measures"] == "pixels":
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
    plot.history(system, ax=axes[0]).set(title="Search", ylabel="summed objective")
    if vae:
        plot.history(vae, ax=axes[1]).set(title="The VAE's latest training", yscale="log")
        summary |= {"vae_epochs": len(vae.history["total"]), "vae_converged": vae.converged}
        vae.save(out / "vae.npz")
    write_figure(out / "history.png", figure)
    write_json(out / SUMMARY, summary)
    return summary
