"""Adam (Kingma and Ba 2015)."""

import numpy as np

from qdfast._base.checks import Array


def adam_step(
    moments: Array,
    gradient: Array,
    steps: int | Array,
    rate: float,
    *,
    forgetting: float = 1e-3,
    floor: float = 1e-16,
) -> Array:
    """Update the two running means in `moments`, and return the step to take along the gradient.

    `steps` counts this one too. `forgetting` is one less the paper's second beta, and `floor` is its epsilon
    squared.
    """
    mean, square = moments
    mean += 0.1 * (gradient - mean)
    square += forgetting * (gradient * gradient + floor - square)
    return np.asarray(
        rate * ((1 - (1 - forgetting) ** steps) ** 0.5 / (1 - 0.9**steps)) * mean / np.sqrt(square)
    )
