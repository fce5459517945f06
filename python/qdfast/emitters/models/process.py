"""Gaussian process regression. Equation numbers are those of Rasmussen and Williams 2006.

The `amounts` are their alpha: how much of each known row's kernel goes into a prediction.
"""

import numpy as np

from qdfast._base.checks import Array, Floats
from qdfast.emitters.models.base import Layout, centre_and_scale

_MOST_APART = 4
"""More outputs of one kind than this share their settings, and so their matrices."""
_TUNING_ROWS, _TUNING_STEPS = 200, 30
# The logarithms of the variances of the Matérn, linear, squared and product terms, and of the noise.
_VARIANCES = np.array([0.0, -1.0, -2.0, -2.0, -5.0])
_VARIANCE_LIMITS = [(-8, 7), (-10, 7), (-10, 7), (-10, 7), (-15, 1)]
_LENGTH_LIMITS = (-3.5, 4.5)


def groups_of(layout: Layout) -> list[slice]:
    """The outputs that each process gives. The last limit may be failure, which is unlike any other."""
    limits = layout.limits
    last = max(limits.stop - 1, limits.start)
    groups: list[slice] = []
    for kind in layout.objectives, layout.measures, slice(limits.start, last), slice(last, limits.stop):
        apart = [slice(column, column + 1) for column in range(kind.start, kind.stop)]
        groups += apart if len(apart) <= _MOST_APART else [kind]
    return groups


def first_settings(dim: int, processes: int = 1) -> Floats:
    """A row for each process: the logarithms of the five variances, and of a length scale for each input."""
    return np.tile(np.concatenate([_VARIANCES, np.full(dim, np.log(0.35 * np.sqrt(dim)))]), (processes, 1))


def tuned(
    settings: Floats, inputs: Floats, outputs: Floats, layout: Layout, rng: np.random.Generator
) -> Floats:
    """Settings that make a sample of the known outputs likelier."""
    pairs = zip(settings, groups_of(layout), strict=True)
    return np.array([_tuned(own, inputs, outputs[:, group], rng) for own, group in pairs])


def _tuned(settings: Floats, inputs: Floats, outputs: Floats, rng: np.random.Generator) -> Floats:
    from scipy.optimize import minimize

    known = np.flatnonzero(np.isfinite(outputs).all(axis=1))
    if len(known) < 4:
        return settings
    centre, scale = centre_and_scale(outputs[known])
    rows = rng.permutation(known)[:_TUNING_ROWS]
    limits = _VARIANCE_LIMITS + [_LENGTH_LIMITS] * inputs.shape[1]
    sample = inputs[rows], (outputs[rows] - centre) / scale
    # Half-way back to the first settings, or a term that has died out early could never return.
    start = (settings + first_settings(inputs.shape[1])[0]) / 2
    found = minimize(
        surprise, start, sample, "L-BFGS-B", True, bounds=limits, options={"maxfun": _TUNING_STEPS}
    )
    return np.asarray(found.x) if np.isfinite(found.x).all() else settings


def surprise(settings: Floats, inputs: Floats, outputs: Floats) -> tuple[float, Floats]:
    """The negative log likelihood of an output (5.8), with a prior on the lengths, and its gradient (5.9)."""
    variances, scaled = np.exp(settings[:5]), inputs * np.exp(-settings[5:])
    matern, steepness = _matern(scaled, scaled)
    terms = np.stack([matern, *_trends(inputs, inputs), np.eye(len(inputs))])
    whitening = _inverse_factor(1 + np.tensordot(variances, terms, 1))
    inverse = whitening.T @ whitening
    amounts = inverse @ outputs
    misfit = inverse - amounts @ amounts.T / outputs.shape[1]
    value = np.vdot(amounts, outputs) / outputs.shape[1] / 2 - np.log(whitening.diagonal()).sum()

    pull = variances[0] * misfit * steepness
    by_length = pull.sum(axis=1) @ np.square(scaled) - (scaled * (pull @ scaled)).sum(axis=0)
    by_variance = variances * np.tensordot(terms, misfit) / 2
    unusual = (settings - first_settings(inputs.shape[1])[0])[5:] / 2
    return float(value + unusual @ unusual / 2), np.concatenate([by_variance, by_length + unusual / 2])


class Process:
    """The kernel is a Matérn 5/2 with a length for each input, plus a quadratic trend and noise."""

    def __init__(self, settings: Floats, inputs: Floats, outputs: Floats) -> None:
        known = np.isfinite(outputs).all(axis=1)
        self._centre, self._scale = centre_and_scale(outputs[known])
        self._variances, self._shrink = np.exp(settings[:5]), np.exp(-settings[5:])
        self._inputs = inputs[known]
        self._scaled = self._inputs * self._shrink
        noise = self._variances[4] * np.eye(len(self._inputs))
        self._whitening = _inverse_factor(self._covariance(self._inputs) + noise)
        whitened = self._whitening @ ((outputs[known] - self._centre) / self._scale)
        self._amounts = self._whitening.T @ whitened * self._scale
        self._lines = self._variances[1] * self._inputs.T @ self._amounts
        self._curves = self._variances[2] * np.square(self._inputs).T @ self._amounts
        self._product = self._variances[3] / inputs.shape[1]
        # Errors follow the size of the outputs that have come since the settings were tuned.
        self._error_unit = self._scale * np.sqrt((np.square(whitened).sum(axis=0) + 1) / (len(whitened) + 1))

    def predict(self, inputs: Floats) -> Floats:
        return self._mean(inputs, _matern(inputs * self._shrink, self._scaled)[0], inputs @ self._inputs.T)

    def predict_with_errors(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The errors are standard deviations, with the noise."""
        covariance, squares = self._covariance(inputs), np.square(inputs)
        length, (matern, linear, squared, product, noise) = squares.sum(axis=1), self._variances
        mean_length = length / np.sqrt(inputs.shape[1])
        prior = (
            1 + matern + linear * length + squared * np.vecdot(squares, squares) + product * mean_length**2
        )
        whitened = covariance @ self._whitening.T
        variance = np.maximum(prior - np.vecdot(whitened, whitened), 0) + noise
        return self._centre + covariance @ self._amounts, np.sqrt(variance)[:, None] * self._error_unit

    def predict_with_slopes(self, inputs: Floats) -> tuple[Floats, Floats]:
        nearness, steepness = _matern(inputs * self._shrink, self._scaled)
        dots, slopes = inputs @ self._inputs.T, []
        for amounts, line, curve in zip(self._amounts.T, self._lines.T, self._curves.T, strict=True):
            weighted = amounts[:, None] * self._inputs
            towards = steepness @ weighted - (steepness @ amounts)[:, None] * inputs
            trend = line + 2 * curve * inputs + 2 * self._product * (dots @ weighted)
            slopes.append(self._variances[0] * self._shrink**2 * towards + trend)
        return self._mean(inputs, nearness, dots), np.stack(slopes, axis=1)

    def _mean(self, inputs: Floats, nearness: Floats, dots: Floats) -> Floats:
        """Term by term, which is quicker than from the `_covariance`."""
        trend = (
            inputs @ self._lines
            + np.square(inputs) @ self._curves
            + self._product * (np.square(dots) @ self._amounts)
        )
        return np.asarray(
            self._centre + self._amounts.sum(axis=0) + trend + self._variances[0] * (nearness @ self._amounts)
        )

    def _covariance(self, inputs: Floats) -> Floats:
        covariance = _matern(inputs * self._shrink, self._scaled)[0]
        covariance *= self._variances[0]
        for variance, term in zip(self._variances[1:], _trends(inputs, self._inputs), strict=False):
            term *= variance
            covariance += term
        covariance += 1
        return covariance


class Processes:
    """A `Model` with a process for each of the `groups_of` its outputs, and a row of `settings` for each."""

    def __init__(self, settings: Floats, inputs: Floats, outputs: Floats, layout: Layout) -> None:
        pairs = zip(settings, groups_of(layout), strict=True)
        self.parts = [Process(own, inputs, outputs[:, group]) for own, group in pairs]

    def predict(self, inputs: Floats) -> Floats:
        return np.hstack([each.predict(inputs) for each in self.parts])

    def predict_with_errors(self, inputs: Floats) -> tuple[Floats, Floats]:
        return _joined([each.predict_with_errors(inputs) for each in self.parts])

    def predict_with_slopes(self, inputs: Floats) -> tuple[Floats, Floats]:
        return _joined([each.predict_with_slopes(inputs) for each in self.parts])


def _joined(pairs: list[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    first, second = zip(*pairs, strict=True)
    return np.hstack(first), np.hstack(second)


def _matern(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The kernel of each pair of rows, and its steepness: its slope is that times `second - first`."""
    reach = first @ (-10 * second.T)
    reach += 5 * np.vecdot(first, first)[:, None]
    reach += 5 * np.vecdot(second, second)
    np.sqrt(np.maximum(reach, 0, out=reach), out=reach)
    # In place, since these matrices are most of the time that a prediction takes.
    steepness = np.negative(reach)
    np.exp(steepness, out=steepness)
    nearness = reach * steepness
    steepness += nearness
    reach *= 1 / 3
    nearness *= reach
    nearness += steepness
    steepness *= 5 / 3
    return nearness, steepness


def _trends(first: Floats, second: Floats) -> tuple[Floats, Floats, Floats]:
    dots = first @ second.T
    return dots, np.square(first) @ np.square(second).T, np.square(dots) / first.shape[1]


def _inverse_factor(covariance: Floats) -> Array:
    """The inverse of the Cholesky factor. If rounding leaves none, the diagonal is raised until there is."""
    from scipy.linalg import lapack

    for jitter in 0, *np.geomspace(1e-12, 1, 7):
        if not len(covariance):
            break
        raised = covariance + np.diag(jitter * covariance.diagonal()) if jitter else covariance
        factor, failure = lapack.dpotrf(raised, lower=True)
        if not failure:
            return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])
    return np.zeros_like(covariance)
