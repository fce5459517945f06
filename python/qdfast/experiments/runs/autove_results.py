"""The files that a finished AutoVE command leaves."""

from pathlib import Path

from PIL import Image

from qdfast import plot
from qdfast.autove import AutoVE
from qdfast.autove.export import DEFAULT_PNG_SIZE, FOLDERS, TABLE
from qdfast.experiments.runs.folder import (
    SUMMARY,
    new_figure,
    read_arrays,
    write_arrays,
    write_figure,
    write_json,
)
from qdfast.images.writing import encoded, numbered_files, write_numbered
from qdfast.metrics.diversity import pure_diversity
from qdfast.storage import State


def write_results(out: Path, system: AutoVE, png_size: int | None) -> State:
    elites = system.archive.data(["solution", "objective", "measures", "bitmap"])
    stats, vae, images = system.archive.stats, system.vae, elites["bitmap"]
    summary: State = {
        "pure_diversity": pure_diversity(images, metric="hamming" if images.ndim == 3 else "euclidean"),
        "summed_objective": system.archive.totals.objective_sum,
        "mean_objective": stats.obj_mean,
        "elites": stats.num_elites,
        "generations": system.generation,
        "evaluations": system.search.evaluations,
        "failed_evaluations": stats.failures,
    }
    if system.engine.settings["measures"] == "pixels":
        summary["note"] = "Pixel niching selects on the same distance that pure diversity measures."
    if system.engine.family and (shortcoming := system.engine.family.limits.shortcoming):
        summary["warning"] = f"The VAE {shortcoming}."
    write_arrays(out / "elites.npz", elites)
    write_arrays(out / "history.npz", system.search.history)
    if not (out / TABLE).exists():  # 0.1.0 wrote these without a table
        for path in numbered_files(out / FOLDERS["png"], "png"):
            path.unlink()
    system.export(out, size=png_size or _earlier_png_size(out))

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


def resize_pngs(out: Path, png_size: int) -> None:
    pngs = encoded(read_arrays(out / "elites.npz")["bitmap"], ["png"], png_size)["png"]
    write_numbered(pngs, out / FOLDERS["png"], "png")


def _earlier_png_size(out: Path) -> int:
    """A run that goes on keeps its size."""
    if (out / TABLE).exists() and (earlier := next((out / FOLDERS["png"]).glob("0*.png"), None)):
        with Image.open(earlier) as picture:
            return max(picture.size)
    return DEFAULT_PNG_SIZE
