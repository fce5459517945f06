"""A small neural network. It is in NumPy, since a step of this size costs more in torch."""

import numpy as np

from qdfast._base.checks import Array, Floats
from qdfast.emitters.models.base import centre_and_scale
from qdfast.emitters.models.weights import Weights

WIDTH, _MINIBATCH, _RATE = 64, 128, 7e-3
_GAIN = 3.5
"""Gives inputs that are spread evenly over their bounds a variance of 1."""
_REFITS, _RIDGE = 3, 1e-6
_MOST_SOLVED = 512
"""With more terms than this, the last layer is only trained, and not solved for."""


class Network:
    """A `Model`: two SiLU layers, and a last layer that also sees each input and its square."""

    def __init__(self, inputs: int, outputs: int) -> None:
        self.outputs, self._terms = outputs, 2 * inputs + WIDTH + 1
        shapes = [(inputs, WIDTH), (1, WIDTH), (WIDTH, WIDTH), (1, WIDTH), (self._terms, outputs)]
        self.weights = weights = Weights(shapes)
        self._layers, self._gradients = weights.layers(weights.values), weights.layers(weights.gradient)
        self._last_layer, self._centre = np.zeros((self._terms, outputs), np.float32), np.zeros(outputs)
        self._scale = np.ones(outputs)

    def train(self, inputs: Floats, outputs: Floats, steps: int, rng: np.random.Generator) -> None:
        """Steps of Adam on the known outputs. Then least squares give the last layer that predicts."""
        if not self.weights.steps:
            for weights in self._layers[:4]:
                weights[:] = rng.normal(0, 1 / np.sqrt(max(len(weights), 4)), weights.shape)
        self._centre, self._scale = centre_and_scale(outputs)
        known, scaled = np.isfinite(outputs), (_GAIN * inputs).astype(np.float32)
        targets = np.where(known, (outputs - self._centre) / self._scale, 0).astype(np.float32)
        for step, rows in enumerate(rng.integers(len(inputs), size=(steps, _MINIBATCH))):
            self._find_gradient(scaled[rows], targets[rows], known[rows])
            self._take_step(_RATE * min(1, 2 * (1 - step / steps)))
        self._last_layer = self._layers[4].copy()
        if self._terms <= _MOST_SOLVED:
            self._solve_last_layer(self._forward(scaled)[0], targets, known)

    def predict(self, inputs: Floats) -> Floats:
        terms = self._forward((_GAIN * inputs).astype(np.float32))[0]
        return self._centre + self._scale * (terms @ self._last_layer)

    def misfit(self, inputs: Floats, outputs: Floats) -> Floats:
        """The root mean square error of each output, where it is known."""
        misses, known = (self.predict(inputs) - outputs) / self._scale, np.isfinite(outputs)
        squares = np.where(known, misses**2, 0).sum(axis=0) + 1e-12
        return np.asarray(self._scale * np.sqrt(squares / np.maximum(known.sum(axis=0), 1)))

    def predict_with_slopes(self, inputs: Floats) -> tuple[Floats, Floats]:
        scaled, count = (_GAIN * inputs).astype(np.float32), inputs.shape[1]
        terms, first, second = self._forward(scaled)
        lines, curves, hidden, _ = np.split(self._last_layer.T, [count, 2 * count, -1], axis=1)
        back = (second.slopes()[:, None] * hidden).reshape(-1, WIDTH) @ self._layers[2].T
        back = (back.reshape(len(inputs), -1, WIDTH) * first.slopes()[:, None]).reshape(-1, WIDTH)
        slopes = (back @ self._layers[0].T).reshape(len(inputs), -1, count) + lines + curves * scaled[:, None]
        return self._centre + self._scale * (terms @ self._last_layer), slopes * (
            _GAIN * self._scale[:, None]
        )

    def _forward(self, scaled: Array) -> tuple[Array, _Layer, _Layer]:
        first = _Layer(scaled @ self._layers[0] + self._layers[1])
        second = _Layer(first.values @ self._layers[2] + self._layers[3])
        ones = np.ones((len(scaled), 1), np.float32)
        return np.concatenate([scaled, scaled * scaled / 2, second.values, ones], axis=1), first, second

    def _find_gradient(self, scaled: Array, targets: Array, known: Array) -> None:
        """Of Huber's loss, so that no outlier can throw the weights off."""
        (terms, first, second), weights, gradients = self._forward(scaled), self._layers, self._gradients
        misses = (terms @ weights[4] - targets).clip(-1, 1) * known
        np.matmul(terms.T, misses, out=gradients[4])
        back = misses @ weights[4][-WIDTH - 1 : -1].T * second.slopes()
        np.matmul(first.values.T, back, out=gradients[2])
        back.sum(axis=0, out=gradients[3][0])
        back = back @ weights[2].T * first.slopes()
        np.matmul(scaled.T, back, out=gradients[0])
        back.sum(axis=0, out=gradients[1][0])

    def _take_step(self, rate: float) -> None:
        if np.isfinite(self.weights.gradient @ self.weights.gradient):
            self.weights.descend(rate, forgetting=0.01, floor=1e-12)

    def _solve_last_layer(self, terms: Array, targets: Array, known: Array) -> None:
        """Outputs that are always known learn from all rows, and the others from those that have them all."""
        is_always_known = known.all(axis=0)
        for columns in filter(np.any, (is_always_known, ~is_always_known)):
            usable = known[:, columns].all(axis=1)
            rows = terms if usable.all() else terms[usable]
            if len(rows) > 1.2 * self._terms:
                self._last_layer[:, columns] = _refitted(
                    self._last_layer[:, columns], rows, targets[usable][:, columns]
                )


def _refitted(weights: Array, terms: Array, targets: Array) -> Array:
    """Least squares in which rows count less the worse they fit, so that a cliff does not tilt the rest."""
    # The first fits only have to find the rows that fit badly, so they may skip some.
    for stride in *[max(1, len(terms) // (4 * len(weights)))] * (_REFITS - 1), 1:
        sizes = np.square(targets[::stride] - terms[::stride] @ weights).mean(axis=1, keepdims=True)
        trust = 1 / np.sqrt(
            1 + sizes / (np.partition(sizes, quarter := len(sizes) // 4, axis=0)[quarter] + 1e-12)
        )
        rows = terms[::stride] * trust
        gram = (rows.T @ rows).astype(float)
        if not np.isfinite(gram).all():
            break
        np.einsum("ii->i", gram)[:] += _RIDGE * (len(rows) + gram.diagonal())
        weights = np.linalg.solve(gram, rows.T @ (targets[::stride] * trust)).astype(np.float32)
    return weights


class _Layer:
    def __init__(self, sums: Array) -> None:
        self._gates = np.tanh(sums / 2) / 2 + 0.5
        self.values = sums * self._gates

    def slopes(self) -> Array:
        return np.asarray(self._gates + self.values * (1 - self._gates))
