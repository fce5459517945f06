"""How far measures or base features have reached, beside the ranges that the user gave for them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qdfast._base import users_code
from qdfast._base.checks import Floats

NOTHING_SEEN = np.inf, -np.inf, 0
"""The core's row for a measure: its lowest and highest value, and the number outside its range."""
ROUNDING = 1e-6
"""A value that passes its range by less than this share of the width is not told of."""
_SHARE_TO_WARN_OF = 0.01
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


def in_digits(value: float, width: float) -> str:
    """With as many digits as it takes to tell apart the values in a span of this width."""
    digits = 6 + math.log10(min(max(abs(value) / width, 1), 1e9)) if width else 15
    return f"{value:,.{int(digits)}g}"


def describe(extents: Extents, axis: int) -> str:
    lowest, highest, share = extents.lowest[axis], extents.highest[axis], extents.share_outside[axis]
    span = " to ".join(in_digits(end, float(highest) - float(lowest)) for end in (lowest, highest))
    return f"spans {span}, with {f'{share:.0%}' if share >= 0.01 else 'under 1%'} outside"


def warn_if_outside(
    extents: Extents, ranges: Floats, what: str, consequence: str, names: Sequence[str] = ()
) -> None:
    low, high = ranges.T
    is_beyond = np.maximum(low - extents.lowest, extents.highest - high) > ROUNDING * (high - low)
    axes = np.flatnonzero(is_beyond & (extents.share_outside >= _SHARE_TO_WARN_OF)).tolist()
    keys = {axis: names[axis] if names else axis for axis in axes[:_MOST_NAMED]}
    told = [
        f"{what} {key!r} {describe(extents, axis)} ranges[{key!r}] = ({low[axis]:.12g}, {high[axis]:.12g})"
        for axis, key in keys.items()
    ]
    if len(axes) > _MOST_NAMED:
        told.append(f"{len(axes) - _MOST_NAMED:,} more leave their ranges too")
    if told:
        users_code.warn(f"{'; '.join(told)}. {consequence}")
