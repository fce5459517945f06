"""Shows that a heatmap's edge cells also hold what lies beyond them."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from qdfast.archives.extents import Extents, describe

_ROUNDING = 1e-9
_BAND, _CLEARANCE = 0.03, 0.11
"""As shares of a range: the width of the band beyond an open end, and the room that the end's label needs."""


def mark_open_ends(ax: Axes, extents: Extents, shown: list[int], box: list[tuple[float, float]]) -> None:
    """Each open end gets a hatched band and a label such as "≥ 700". The axis' label tells the true span."""
    bands: list[Callable[..., object]] = [ax.axvspan, ax.axhspan]
    for axis, draw_band, measure, (low, high) in zip((ax.xaxis, ax.yaxis), bands, shown, box, strict=False):
        width = high - low
        is_open = (
            np.array([low - extents.lowest[measure], extents.highest[measure] - high]) > _ROUNDING * width
        )
        if not is_open.any():
            continue
        ends, outward = np.array([low, high]), np.array([-width, width]) * is_open
        for end, step in zip(ends[is_open], outward[is_open], strict=True):
            draw_band(end, end + _BAND * step, fill=False, hatch="////", color="grey", linewidth=0)
        first, last = ends - _CLEARANCE * outward
        labels = {tick: f"{tick:.12g}" for tick in axis.get_majorticklocs() if first <= tick <= last}
        labels |= {
            end: f"{sign} {end:g}"
            for end, sign in zip(ends[is_open], np.array(["≤", "≥"])[is_open], strict=True)
        }
        axis.set_ticks(list(labels), list(labels.values()))
        axis.set_view_interval(low + _BAND * outward[0], high + _BAND * outward[1], ignore=True)
        axis.set_label_text(f"{axis.get_label_text()}\n({describe(extents, measure)})")
