"""Pictures of more measures than a map can show."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colorizer import Colorizer, ColorizingArtist
from matplotlib.figure import Figure

from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.archives import Archive, CellArchive
from qdfast.plot.archives import scatter
from qdfast.plot.canvas import archive_of, axes_or_new
from qdfast.plot.labels import Colours, mark_values, write_plainly

_MOST_AXES, _MOST_PAIRED, _MOST_LINES = 32, 10, 5000


def parallel_axes(
    archive: Any,
    *,
    ax: Axes | None = None,
    measures: Sequence[int | str] | None = None,
    cmap: str = "viridis",
    vmin: float | None = None,
    vmax: float | None = None,
    colorbar: bool = True,
) -> Axes:
    """A line for each elite across an upright axis for each measure, the better on top.

    Past 5,000 elites it draws that many, evenly from the worst to the best, and says so.

    Args:
        measures: Up to 32 to show, in order, by number or by name. The default is all. The other arguments
            are `heatmap`'s.
    """
    source = archive_of(archive)
    shown, colours, form = (
        _shown(source, measures, _MOST_AXES),
        Colours(source, cmap, vmin, vmax),
        source.measure_form,
    )
    order = np.argsort(colours.merits)
    order = order[np.linspace(0, len(order) - 1, min(len(order), _MOST_LINES)).round().astype(int)]
    points, heights = source.data("measures").astype(float), []
    ax = axes_or_new(ax, (max(6.4, 0.9 * len(shown) + 1.5), 4.8))
    for place, measure in enumerate(shown):
        ruler = ax.inset_axes((place / (len(shown) - 1), 0, 1e-6, 1), facecolor="none", xticks=[])
        ruler.set(yscale="log" if form.logs[measure] else "linear")
        mark_values(ruler.yaxis, form.variable(measure))
        ruler.set_ylim(*_ends(source, measure, points[:, measure]))
        ruler.tick_params(labelsize="small")
        for label in ruler.get_yticklabels():
            label.set_bbox({"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 1})
        ends_and_values = ruler.yaxis.get_transform().transform(
            np.append(ruler.get_ylim(), points[order, measure])
        )
        heights.append((ends_and_values[2:] - ends_and_values[0]) / np.ptp(ends_and_values[:2]))
    across = np.broadcast_to(np.arange(len(shown)), (len(order), len(shown)))
    segments: Any = np.stack([across, np.column_stack(heights)], axis=-1)
    lines = LineCollection(segments, linewidths=0.8 if len(order) < 500 else 0.4, **colours.style)
    lines.set_array(colours.values(colours.merits[order]))
    ax.add_collection(lines)
    ax.set(xlim=(0, len(shown) - 1), ylim=(0, 1), yticks=[], frame_on=False)
    ax.set_xticks(range(len(shown)), [form.label(each) for each in shown], parse_math=False)
    if len(order) < len(points):
        ax.set_title(f"{len(order):,} of {len(points):,} elites", fontsize="small")
    if colorbar:
        colours.add_bar(ax, lines, over_others=False)
    return ax


def pairs(
    archive: Any,
    *,
    figure: Figure | None = None,
    measures: Sequence[int | str] | None = None,
    cmap: str = "viridis",
    vmin: float | None = None,
    vmax: float | None = None,
) -> Figure:
    """A `scatter` of each pair of measures, on one scale of colours. Returns the figure.

    Args:
        measures: Up to ten to show, by number or by name. The default is all.
    """
    source = archive_of(archive)
    shown, colours = _shown(source, measures, _MOST_PAIRED), Colours(source, cmap, vmin, vmax)
    side, norm = len(shown) - 1, colours.style["norm"]
    norm.autoscale_None(colours.values(colours.merits))
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure(
            figsize=(max(6.4, 1.9 * side + 1.2), max(4.8, 1.9 * side)), layout="constrained"
        )
    grid = checks.instance("figure", figure, Figure).subplots(
        side, side, sharex="col", sharey="row", squeeze=False
    )
    for (row, column), ax in np.ndenumerate(grid):
        if column > row:
            ax.remove()
            continue
        two = [shown[column], shown[row + 1]]
        scatter(source, ax=ax, measures=two, cmap=cmap, vmin=norm.vmin, vmax=norm.vmax, colorbar=False)
        for dots in ax.collections:
            if hasattr(dots, "set_sizes"):
                dots.set_sizes(dots.get_sizes() / side)
        ax.label_outer()
    bar = figure.colorbar(ColorizingArtist(Colorizer(**colours.style)), ax=figure.axes, aspect=20 + 5 * side)
    write_plainly(bar.ax.yaxis, colours.label())
    return figure


def _shown(archive: Archive, measures: Sequence[int | str] | None, most: int) -> list[int]:
    chosen = (
        range(archive.measure_dim) if measures is None else checks.instance("measures", measures, Sequence)
    )
    if not 2 <= len(chosen) <= most:
        raise ValueError(
            f"this plot shows from 2 to {most} measures, got {len(chosen):,}; pick them with measures="
        )
    return [archive.measure_form.axis("measures", each) for each in chosen]


def _ends(archive: Archive, measure: int, values: Floats) -> tuple[float, float]:
    """They take in the elites, and the range if there is one."""
    if isinstance(archive, CellArchive) and not archive.measure_form.is_cosine:
        values = np.append(values, archive.present_ranges[measure])
    is_log = archive.measure_form.logs[measure]
    values = values[values > 0] if is_log else values
    low, high = (values.min(), values.max()) if len(values) else (1, 1)
    if low < high:
        return low, high
    return (low / 2, high * 2) if is_log else (low - abs(low) / 2 - 0.5, high + abs(low) / 2 + 0.5)
