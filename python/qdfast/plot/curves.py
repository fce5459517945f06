"""How a run went."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from qdfast import analysis
from qdfast._base import checks
from qdfast.plot.canvas import axes_or_new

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
    labels, lines = list(dict.fromkeys(table["label"])), []
    for label in labels:
        spent, median, low, high = (
            table[name][table["label"] == label]
            for name in ("evaluations", metric, f"{metric}_low", f"{metric}_high")
        )
        lines += ax.plot(spent, median)
        ax.fill_between(spent, low, high, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
    for text in ax.legend(lines, labels).get_texts():
        text.set_parse_math(False)
    ax.set_xlabel("evaluations")
    ax.set_ylabel(_LABELS.get(metric, metric))
    return ax
