"""Follows a model's slopes to a wanted place on the map, and up the objective."""

import numpy as np

from qdfast._base.checks import Floats
from qdfast.emitters.models.base import Layout, Model
from qdfast.emitters.models.features import Features
from qdfast.emitters.models.mutants import log_uniform
from qdfast.emitters.models.outlook import Outlook

_MOST_OUTPUTS, _STEPS = 24, 4
_DAMPING = 1e-4
_INSIDE = -0.02
"""Where a broken limit is steered to."""


def steered(
    model: Model,
    layout: Layout,
    features: Features,
    outlook: Outlook,
    solutions: Floats,
    reach: tuple[float, float],
    climb: tuple[float, float],
    rng: np.random.Generator,
) -> Floats:
    """Each solution, moved to a random place some cells away and uphill. No rows if there is no way to steer.

    `reach` has the ends of that distance in cells, and `climb` those of a step uphill, where each range is 1.
    """
    if not (len(solutions) and len(features.numbers) and layout.limits.stop <= _MOST_OUTPUTS):
        return solutions[:0]
    headings = rng.standard_normal((len(solutions), outlook.measure_dim))
    shifts = log_uniform(reach, (len(solutions), 1), rng) * outlook.cell_size * headings
    lengths = log_uniform(climb, (len(solutions),), rng)
    moved = follow_slopes(
        model,
        layout,
        features,
        outlook.weights,
        inputs=features.encode(solutions),
        shifts=shifts,
        lengths=lengths,
    )
    return features.with_numbers(solutions, moved)


def follow_slopes(
    model: Model,
    layout: Layout,
    features: Features,
    weights: Floats,
    *,
    inputs: Floats,
    shifts: Floats,
    lengths: Floats,
) -> Floats:
    """Gauss-Newton steps that shift the predicted place of each of the `inputs` and mend its broken limits.

    All but the last also climb the weighted objectives, in the directions that change neither. The first
    climbs are so many `lengths` long, and later ones follow the curvature.
    """
    inputs, count = inputs.copy(), len(features.numbers)
    numbers, held = inputs[:, :count], slice(layout.measures.start, None)
    longest = lengths + 0.1 + 3 * np.linalg.norm(shifts, axis=1)
    rates = last_climb = last_ascent = np.zeros(len(inputs))
    for step in range(_STEPS):
        means, slopes = model.predict_with_slopes(inputs)
        if not step:
            targets = means[:, layout.measures] + shifts
        is_broken = means[:, layout.limits] > 2 * _INSIDE
        gaps = np.hstack(
            [targets - means[:, layout.measures], is_broken * (_INSIDE - means[:, layout.limits])]
        )
        slopes = slopes[..., :count]
        slopes[:, layout.limits] *= is_broken[..., None]
        uphill = np.einsum("o,rog->rg", weights, slopes[:, layout.objectives])

        at_low, at_high = numbers <= features.low, numbers >= features.high
        move, ascent = _split(slopes[:, held], gaps, uphill)
        if at_low.any() or at_high.any():
            heading = move + ascent * (lengths / _norms(ascent))[:, None]
            is_free = ~((at_low & (heading < 0)) | (at_high & (heading > 0)))
            move, ascent = _split(slopes[:, held] * is_free[:, None], gaps, uphill * is_free)

        # The damping lets a little of `uphill` through, which is no reason for a full step.
        rates = lengths / (_norms(ascent) + 50 * _DAMPING * _norms(uphill))
        if step:  # Barzilai and Borwein 1988, but never so long as to leave a peak that has been reached
            rates = np.minimum(rates, 3 * _norms(last_climb) / _norms(ascent))
            bend = ((last_ascent - ascent) * last_climb).sum(axis=1)
            rates = np.where(bend > 0, np.minimum(np.square(last_climb).sum(axis=1) / bend, rates), rates)
        last_climb, last_ascent = ascent * (rates * (step < _STEPS - 1))[:, None], ascent
        numbers += np.nan_to_num(move * np.minimum(1, longest / _norms(move))[:, None] + last_climb)
        numbers.clip(features.low, features.high, out=numbers)
    return inputs


def _split(slopes: Floats, gaps: Floats, uphill: Floats) -> tuple[Floats, Floats]:
    """The shortest move that closes the gaps, and the part of `uphill` that leaves them alone."""
    gram = np.nan_to_num(slopes @ slopes.mT, posinf=0, neginf=0)
    diagonal = np.einsum("rii->ri", gram)
    diagonal += _DAMPING * diagonal + 1e-6
    amounts = np.linalg.solve(gram, np.stack([gaps, np.matvec(slopes, uphill)], axis=2))
    move, sideways = (amounts.mT @ slopes).transpose(1, 0, 2)
    return move, uphill - sideways


def _norms(rows: Floats) -> Floats:
    return np.asarray(np.sqrt(np.vecdot(rows, rows)) + 1e-100)
