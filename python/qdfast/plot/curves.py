"""How a run went."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from qdfast import analysis
from qdfast._base import checks
from qdfast._base.checks import Array
from qdfast.plot.canvas import archive_of, axes_or_new
from qdfast.plot.labels import write_plainly

_LEVELS = 2000
_LABELS = {
    "qd_score": "QD score",
    "num_elites": "elites",
    "obj_max": "best objective",
    "obj_best": "best objective",
    "obj_mean": "mean objective",
    "meta_fitness": "meta-fitness",
    "total": "validation loss",
    "kl": "validation KL divergence",
    "reconstruction": "validation reconstruction loss",
    "training": "training loss",
}


def history(run: Any, metric: str | None = None, *, ax: Axes | None = None, label: str | None = None) -> Axes:
    """Draw one curve of a search, an AutoVE, a meta-evolution or a VAE, against evaluations or epochs.

    Args:
        run: Anything with a `history`.
        metric: A key of that history. The default is the QD score, the meta-fitness or the loss.
        label: Names the curve in a legend, for several runs on one `ax`.
    """
    columns = getattr(getattr(run, "search", run), "history", None)
    if not isinstance(columns, dict):
        raise TypeError(f"run must be a search, a system or a VAE, got {type(run).__name__}")
    default = next(name for name in ("qd_score", "meta_fitness", "total") if name in columns)
    name = checks.choice("metric", default if metric is None else metric, columns)
    ax = axes_or_new(ax)
    ax.plot(columns.get("evaluations", np.arange(1, len(columns[name]) + 1)), columns[name], label=label)
    ax.set_xlabel("evaluations" if "evaluations" in columns else "epoch")
    ax.set_ylabel(_LABELS.get(name, name.replace("_", " ")))
    if label is not None:
        ax.legend()
    return ax


def compare(
    runs: Mapping[str, Any], metric: Literal["qd_score", "coverage"] = "qd_score", *, ax: Axes | None = None
) -> Axes:
    """Draw each label's median over its runs on one scale, in a band between the quartiles.

    Args:
        runs: For each label, a search or a list of them. Or what `qd.compare` has returned, for other cells
            or another offset.
    """
    checks.choice("metric", metric, ("qd_score", "coverage"))
    is_table = isinstance(checks.instance("runs", runs, Mapping).get("evaluations"), np.ndarray)
    table, ax = runs if is_table else analysis.compare(runs), axes_or_new(ax)
    columns = "evaluations", metric, f"{metric}_low", f"{metric}_high"
    bands = {
        label: [table[name][table["label"] == label] for name in columns]
        for label in dict.fromkeys(table["label"])
    }
    _draw_bands(ax, bands)
    ax.set_xlabel("evaluations")
    ax.set_ylabel(_LABELS.get(metric, metric))
    return ax


def ecdf(runs: Any, *, ax: Axes | None = None) -> Axes:
    """For each objective value, draw how many elites are at least as good.

    So a curve shows coverage at one end and the best objective at the other. Each label has the median over
    its runs, in a band between the quartiles. Counts compare only on the same cells; see `Archive.rebin`.

    Args:
        runs: A search or an archive, or a list of them, or a dict with those for each label.
    """
    groups = {
        label: [archive_of(run) for run in (given if isinstance(given, list | tuple) else [given])]
        for label, given in (runs if isinstance(runs, Mapping) else {"": runs}).items()
    }
    archives = [archive for group in groups.values() for archive in group]
    if not (archives and all(groups.values())):
        raise ValueError("ecdf needs at least one run, and one for each label")
    form = archives[0].objective_form
    if any(each.objective_form.minimize != form.minimize[:1] for each in archives):
        raise ValueError("ecdf needs runs with one objective, which all maximise or all minimise")
    merits = {
        label: [np.sort(each.store.fields(["objective"], None)["objective"]) for each in group]
        for label, group in groups.items()
    }
    every = np.concatenate([each for group in merits.values() for each in group])
    levels = (
        np.unique(np.quantile(every, np.linspace(0, 1, _LEVELS), method="nearest")) if len(every) else every
    )
    bands = {}
    for label, group in merits.items():
        counts = [len(each) - each.searchsorted(levels) for each in group]
        bands[label] = [form.flipped(levels), *np.quantile(counts, [0.5, 0.25, 0.75], axis=0)]
    _draw_bands(ax := axes_or_new(ax), bands, step="pre")
    write_plainly(ax.xaxis, form.labels[0])
    ax.set_ylabel("elites at least as good")
    ax.set_ylim(bottom=0)
    return ax


def _draw_bands(ax: Axes, bands: Mapping[Any, list[Array]], step: Literal["pre"] | None = None) -> None:
    """Each label has its places, and its median, low and high values there."""
    lines = []
    for places, median, low, high in bands.values():
        lines += ax.plot(places, median, drawstyle=f"steps-{step}" if step else "default")
        ax.fill_between(places, low, high, color=lines[-1].get_color(), alpha=0.2, linewidth=0, step=step)
    for text in ax.legend(lines, list(bands)).get_texts() if list(bands) != [""] else ():
        text.set_parse_math(False)
