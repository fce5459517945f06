"""The network of Discount Model Search, with its published recipe."""

from itertools import pairwise

import numpy as np

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.threads import one_blas_thread
from qdfast.emitters.adam import adam_step

_WIDTH, _MINIBATCH, _RATE = 128, 32, 1e-3
_MOST_EPOCHS, _GOOD_LOSS = 5, 0.05


class Perceptron:
    """Two ReLU layers and one output. The last row of each layer's weights is its biases."""

    def __init__(self, inputs: int) -> None:
        self._shapes = [(inputs + 1, _WIDTH), (_WIDTH + 1, _WIDTH), (_WIDTH + 1, 1)]
        self._ends = np.cumsum([0, *(rows * columns for rows, columns in self._shapes)]).tolist()
        self._numbers = np.zeros((4, self._ends[-1]), np.float32)
        """The weights, their gradient, and Adam's two running means."""
        self._steps = 0

    @property
    def is_started(self) -> bool:
        return self._steps > 0

    def start(self, rng: np.random.Generator) -> None:
        for layer in self._layers(0):
            layer[:] = rng.uniform(-1, 1, layer.shape) / np.sqrt(len(layer) - 1)

    def predict(self, inputs: Floats) -> Floats:
        with one_blas_thread():
            return _forward(self._layers(0), inputs.astype(np.float32))[-1][:, 0].astype(float)

    def train(self, inputs: Floats, targets: Floats, rng: np.random.Generator) -> None:
        """Epochs of Adam on the mean squared error, until that is small."""
        weights, gradients = self._layers(0), self._layers(1)
        with one_blas_thread():
            for _ in range(_MOST_EPOCHS):
                order, squares = rng.permutation(len(inputs)), 0.0
                rows, wanted = inputs[order].astype(np.float32), targets[order, None].astype(np.float32)
                for start in range(0, len(rows), _MINIBATCH):
                    *values, outputs = _forward(weights, rows[start : start + _MINIBATCH])
                    misses = outputs - wanted[start : start + _MINIBATCH]
                    squares += float(np.vdot(misses, misses))
                    _backward(weights, values, misses * (2 / len(misses)), gradients)
                    self._steps += 1
                    self._numbers[0] -= adam_step(self._numbers[2:], self._numbers[1], self._steps, _RATE)
                # The running mean of a dead unit would sink into the subnormal numbers, which are slow.
                self._numbers[2] *= np.abs(self._numbers[2]) > 1e-20
                if squares <= _GOOD_LOSS * len(rows):
                    break

    def get_state(self) -> dict[str, Array]:
        return {"weights": self._numbers[[0, 2, 3]], "steps": np.array(self._steps)}

    def set_state(self, state: dict[str, Array]) -> None:
        self._numbers[[0, 2, 3]] = checks.finite("weights", state["weights"], (3, self._ends[-1]))
        self._steps = checks.integer("steps", state["steps"].item(), 0)

    def _layers(self, row: int) -> list[Array]:
        spans = zip(pairwise(self._ends), self._shapes, strict=True)
        return [self._numbers[row, start:stop].reshape(shape) for (start, stop), shape in spans]


def _forward(weights: list[Array], inputs: Array) -> list[Array]:
    """The inputs, and the values of each layer."""
    values = [inputs]
    for layer in weights:
        sums = values[-1] @ layer[:-1]
        sums += layer[-1]
        values.append(sums if layer is weights[-1] else np.maximum(sums, 0, out=sums))
    return values


def _backward(weights: list[Array], values: list[Array], slopes: Array, gradients: list[Array]) -> None:
    for layer in reversed(range(len(weights))):
        np.matmul(values[layer].T, slopes, out=gradients[layer][:-1])
        np.add.reduce(slopes, axis=0, out=gradients[layer][-1])
        if layer:
            slopes = np.dot(slopes, weights[layer][:-1].T)
            slopes *= values[layer] > 0
