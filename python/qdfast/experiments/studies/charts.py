"""Charts that several studies draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from qdfast._base.checks import Array, Floats


def band(ax: Axes, across: Array, curves: Floats, **style: Any) -> None:
    """The mean of some curves, with one standard deviation either side."""
    mean, deviation = curves.mean(axis=0), curves.std(axis=0, ddof=min(1, len(curves) - 1))
    (line,) = ax.plot(across, mean, **style)
    ax.fill_between(
        across, mean - deviation, mean + deviation, color=line.get_color(), alpha=0.15, linewidth=0
    )


def bars(ax: Axes, samples: Mapping[str, Floats], colours: list[str]) -> None:
    """A bar for each sample's mean, with a dot for each of its runs."""
    ax.barh(list(samples), [values.mean() for values in samples.values()], color=colours, alpha=0.7)
    for row, values in enumerate(samples.values()):
        ax.plot(values, np.full(len(values), row), "k.", markersize=4)
    ax.yaxis.set_inverted(True)


def flatten(points: Floats) -> Floats:
    """Two dimensions by t-SNE, scaled to [0, 1]."""
    from sklearn.manifold import TSNE

    embedding = TSNE(perplexity=min(30, (len(points) - 1) / 3), init="random", random_state=0)
    plane = embedding.fit_transform(points)
    return np.asarray((plane - plane.min(axis=0)) / np.maximum(np.ptp(plane, axis=0), 1e-30), np.float64)
