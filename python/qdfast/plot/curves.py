"""How a run went."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from qdfast._base import checks
from qdfast.plot.canvas import axes_or_new

_LABELS = {
    "qd_score": "QD score",
    "num_elites": "elites",
    "obj_max": "best objective",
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
