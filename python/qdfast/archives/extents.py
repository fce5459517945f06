"""How far measures or base features have reached, beside the ranges that the user gave for them."""

from dataclasses import dataclass

import numpy as np

from qdfast._base import users_code
from qdfast._base.checks import Floats

NOTHING_SEEN = np.inf, -np.inf, 0
"""The core's row for a measure: its lowest and highest value, and the number outside its range."""
_WORTH_A_WARNING = 0.01
"""This share of the values, reaching beyond the range by this share of its width."""
_MOST_NAMED = 3


@dataclass(frozen=True)
class Extents:
    """For each measure, its `lowest` and `highest` value in any valid evaluation, and its `share_outside`.

    That is the share of those evaluations in which it lay outside its range.
    """

    lowest: Floats
    highest: Floats
    share_outside: Floats


def from_table(table: Floats, rows: int) -> Extents:
    lowest, highest, outside = np.array(table, float).T
    return Extents(lowest, highest, outside / max(rows, 1))


def describe(extents: Extents, axis: int) -> str:
    share = extents.share_outside[axis]
    percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
    return f"spans {extents.lowest[axis]:,.6g} to {extents.highest[axis]:,.6g}, with {percent} outside"


def warn_if_outside(extents: Extents, ranges: Floats, what: str, consequence: str) -> None:
    low, high = ranges.T
    beyond = np.maximum(low - extents.lowest, extents.highest - high) / (high - low)
    axes = np.flatnonzero(np.minimum(beyond, extents.share_outside) >= _WORTH_A_WARNING).tolist()
    named = [
        f"{what} {axis} {describe(extents, axis)} ranges[{axis}] = ({low[axis]:g}, {high[axis]:g})"
        for axis in axes[:_MOST_NAMED]
    ]
    others = [f"{len(axes) - _MOST_NAMED:,} more leave their ranges too"] * (len(axes) > _MOST_NAMED)
    if axes:
        users_code.warn(f"{'; '.join(named + others)}. {consequence}")
