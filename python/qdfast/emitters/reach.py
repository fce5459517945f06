"""Finds how far from an elite a strategy can sample without nearly always failing."""

import numpy as np

from qdfast._base.checks import Floats

LEVELS = 30
_FAIR_SHARE = 0.25


def best_level(tried: Floats, valid: Floats) -> int:
    """How often to halve the starting step, from the samples tried and found valid at each level so far.

    It is the longest step that is valid at a fair share of the best level's rate. So failures that strike
    anywhere do not shrink it. A level that has not been tried counts as valid half the time.
    """
    rates = (valid + 0.5) / (tried + 1)
    return int(np.argmax(rates >= _FAIR_SHARE * rates.max()))
