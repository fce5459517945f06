"""Shows that a heatmap's edge cells also hold what lies beyond them."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from qdfast.archives.extents import ROUNDING, Extents, describe, in_digits

_BAND, _CLEARANCE = 0.03, 0.11
"""As shares of a range: the width of the band beyond an open end, and the room that the end's label needs."""


def mark_open_ends(ax: Axes, extents: Extents, shown: list[int], box: list[tuple[float, float]]) -> None:
    """Each open end gets a hatched band and a label such as "≥ 700", unless it is on a log scale.

    The axis' label tells the true span.
    """
    bands: list[Callable[..., object]] = [ax.axvspan, ax.axhspan]
    for axis, draw_band, measure, (low, high) in zip((ax.xaxis, ax.yaxis), bands, shown, box, strict=False):
        width = high - low
        is_open = (
            np.array([low - extents.lowest[measure], extents.highest[measure] - high]) > ROUNDING * width
        )
        if not is_open.any():
            continue
        axis.set_label_text(f"{axis.get_label_text()}\n({describe(extents, measure)})")
        if axis.get_scale() == "log":
            continue
        ends, outward = np.array([low, high]), np.array([-width, width]) * is_open
        for end, step in zip(ends[is_open], outward[is_open], strict=True):
            draw_band(end, end + _BAND * step, fill=False, hatch="////", color="grey", linewidth=0)
        has_long_labels = max(len(in_digits(end, width)) for end in ends) > 6
        ticks = MaxNLocator(3 if has_long_labels else 8, steps=[1, 2, 5, 10]).tick_values(low, high)
        first, last = ends - _CLEARANCE * (1 + has_long_labels) * outward
        labels = {tick: in_digits(tick, width) for tick in ticks if first <= tick <= last}
        labels |= {
            end: f"{sign} {in_digits(end, width)}"
            for end, sign in zip(ends[is_open], np.array(["≤", "≥"])[is_open], strict=True)
        }
        axis.set_ticks(list(labels), list(labels.values()))
        axis.set_view_interval(low + _BAND * outward[0], high + _BAND * outward[1], ignore=True)
