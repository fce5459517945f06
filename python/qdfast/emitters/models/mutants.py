"""Variation of every kind and size, for a model to choose from."""

import math

import numpy as np

from qdfast import _core
from qdfast._base.checks import Floats
from qdfast.emitters.models.features import Features

_SIZES = 0.003, 0.3
"""Of the noise, where each range is 1."""


def mutants(features: Features, parents: Floats, mates: Floats, rng: np.random.Generator) -> Floats:
    """A child of each parent, of four kinds in turn.

    One has a few genes changed, one takes some from the mate, one moves along the line to the mate with some
    noise, and one has only noise.
    """
    (count, genes), space = parents.shape, features.space
    sparse, crossed, on_line = (slice(first, None, 4) for first in range(3))
    sizes = log_uniform(_SIZES, (count, 1), rng)
    sizes[sparse], sizes[crossed] = np.sqrt(sizes[sparse]), 0
    steps = np.empty_like(parents)
    _core.fill_normal(int(rng.integers(2**63)), steps)
    steps *= sizes
    steps *= features.width
    steps[on_line] += rng.normal(0, 0.3, sizes[on_line].shape) * (mates[on_line] - parents[on_line])

    draws = rng.random(parents[sparse].shape)
    is_changed = draws <= np.maximum(draws.min(axis=1, keepdims=True), 1 / genes)
    if features.choices:  # which have no order to move along
        low, high = space.bounds[features.choices].T
        steps[:, features.choices] = 0
        redrawn = rng.uniform(low, high, (len(draws), len(low)))
        steps[sparse, features.choices] = redrawn - parents[sparse, features.choices]
    steps[sparse] *= is_changed
    children = parents + steps
    is_taken = rng.random(parents[crossed].shape) < rng.uniform(0.1, 0.5, sizes[crossed].shape)
    children[crossed] = np.where(is_taken, mates[crossed], parents[crossed])
    return space.clip(children)


def log_uniform(ends: tuple[float, float], shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    return np.exp(rng.uniform(math.log(ends[0]), math.log(ends[1]), shape))
