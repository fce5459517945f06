"""Tells a changed result from rounding and from noise. Each argument has a column for each value."""

import numpy as np

from qdfast._base.checks import Array, Floats

_ROUNDING = 1e-6
"""A difference below this share of a value is never a change."""
_ROUNDING_IN_FLOAT32 = 1e-5
_ROUNDING_ON_A_GPU = 1e-3
"""A network may give one row alone a result that is this far from its result in a batch."""
_EXACT = 1e-12
_FALSE_ALARMS = 0.01
"""How often an edit that leaves a noisy function as it was is taken for a change."""


def tolerance(saved: Floats, probes: Floats, *, in_batches: bool, is_edited: bool) -> Floats:
    """How far each of the `saved` values may move. `probes` has a row of values for each probe."""
    own, others = (np.nan_to_num(each, posinf=0, neginf=0) for each in (saved, probes))
    usual = np.abs(others).max(axis=0)
    # A value near 0 has the rounding of its usual size. But a huge penalty must not hide a change.
    size = np.minimum(usual, 1000 * np.abs(own))
    with np.errstate(over="ignore"):
        allowed = size * np.where(own == own.astype(np.float32), _ROUNDING_IN_FLOAT32, _ROUNDING)
        if in_batches:  # nor must a large offset
            share = _ROUNDING_IN_FLOAT32 if is_edited else _ROUNDING_ON_A_GPU
            allowed = np.maximum(allowed, share * np.minimum(size, np.ptp(others, axis=0)))
    return np.asarray(allowed + _EXACT * usual)


def differ(saved: Floats, now: Floats, allowed: Floats) -> Array:
    return ~np.isclose(saved, now, 0, allowed, equal_nan=True)


def vary(repeats: Floats) -> Array:
    return np.asarray(~np.isclose(repeats[0], repeats[1:], _EXACT, 0, equal_nan=True).all(axis=0))


def beyond_noise(saved: Floats, repeats: Floats, allowed: Floats) -> Array:
    """Student's test of one value against a few others. Where those agree, it cannot tell."""
    from scipy.special import stdtrit

    count, varying = len(repeats), vary(repeats)
    if not varying.any():
        return varying
    limit = stdtrit(count - 1, 1 - _FALSE_ALARMS / (2 * varying.sum())) * np.sqrt(1 + 1 / count)
    with np.errstate(all="ignore"):
        is_far = np.abs(saved - repeats.mean(axis=0)) > limit * repeats.std(axis=0, ddof=1) + allowed
    return np.asarray(varying & is_far)
