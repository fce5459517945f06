"""Finds how far from an elite a strategy can sample without always failing."""

import numpy as np

from qdfast._base.checks import Floats

LEVELS = 30
_WORTH = 3.0 ** -np.arange(LEVELS)
"""Of a valid sample at each level. Half the step must be valid three times as often to be worth it."""


def best_level(tried: Floats, valid: Floats) -> int:
    """How often to halve the starting step, from the samples tried and found valid at each level so far.

    Each level that might be the best is tried now and then, ever more rarely.
    """
    gain = _WORTH * valid / np.maximum(tried, 1)
    if gain[0] >= _WORTH[1]:
        return 0
    least_tried = int(tried[gain.max() <= _WORTH].argmin())
    is_due = tried[least_tried] <= 2 * np.sqrt(tried.sum()) or not valid.any()
    return least_tried if is_due else int(gain.argmax())
