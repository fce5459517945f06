"""The trade-offs between several objectives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import LogNorm, Normalize

from qdfast import _core
from qdfast._base import checks
from qdfast.plot.canvas import archive_of, axes_or_new
from qdfast.plot.labels import mark_values, write_plainly


def fronts(
    archive: Any,
    *,
    ax: Axes | None = None,
    objectives: Sequence[int | str] = (0, 1),
    colour_by: int | str = 0,
    cmap: str = "viridis",
) -> Axes:
    """Draw each cell's Pareto front in two of the objectives, and ring the elites that no other beats.

    Args:
        archive: An archive with several objectives, or a search that has one.
        objectives: The two to show, across and up, by number or by name.
        colour_by: The measure that colours the fronts.
    """
    source = archive_of(archive)
    form, measures = source.objective_form, source.measure_form
    if form.count < 2:
        raise ValueError("fronts need an archive with several objectives")
    shown = [
        form.names.index(checks.choice("objectives", each, form.names))
        if isinstance(each, str)
        else checks.integer("objectives", each, 0, form.count - 1)
        for each in checks.instance("objectives", objectives, Sequence)
    ]
    if not len(set(shown)) == len(shown) == 2:
        raise ValueError(f"objectives must be two different ones, got {objectives!r}")
    measure, stored = (
        measures.axis("colour_by", colour_by),
        source.store.fields(["objective", "measures", "index"], None),
    )
    points, colours = form.flipped(stored["objective"])[:, shown], stored["measures"][:, measure]

    ax = axes_or_new(ax)
    style: dict[str, Any] = {"cmap": cmap, "norm": LogNorm() if measures.logs[measure] else Normalize()}
    dots = ax.scatter(
        points[:, 0],
        points[:, 1],
        c=colours,
        s=float(np.clip(8000 / max(len(points), 1), 1, 16)),
        linewidths=0,
        **style,
    )
    if form.count == 2 and len(points):  # with more, a front is a surface
        order = np.lexsort([points[:, 0], stored["index"]])
        cells = np.split(order, np.flatnonzero(np.diff(stored["index"][order])) + 1)
        means = [colours[rows].mean() for rows in cells]
        ax.add_collection(
            LineCollection([points[rows] for rows in cells], array=means, linewidths=0.7, alpha=0.6, **style)
        )
    best = points[_core.pareto_front(stored["objective"], form.count)]
    ax.scatter(
        best[:, 0],
        best[:, 1],
        s=28,
        facecolors="none",
        edgecolors="black",
        linewidths=0.7,
        label="best of all cells",
    )
    ax.legend()
    for axis, place in zip((ax.xaxis, ax.yaxis), shown, strict=True):
        name = f"predicted {form.labels[place]}" if source.is_predicted else form.labels[place]
        write_plainly(axis, f"{name} ({'lower' if form.minimize[place] else 'higher'} is better)")
    bar = ax.figure.colorbar(dots, ax=ax).ax.yaxis
    write_plainly(bar, measures.label(measure))
    mark_values(bar, measures.variable(measure))
    return ax
