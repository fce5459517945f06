"""The network of Discount Model Search, with its published recipe."""

import numpy as np

from qdfast._base.checks import Array, Floats
from qdfast._base.threads import one_blas_thread
from qdfast.emitters.models.weights import Weights

_WIDTH, _MINIBATCH, _RATE = 128, 32, 1e-3
_MOST_EPOCHS, _GOOD_LOSS = 5, 0.05


class Perceptron:
    """Two ReLU layers and one output. The last row of each layer's weights is its biases."""

    def __init__(self, inputs: int) -> None:
        self.weights = Weights([(inputs + 1, _WIDTH), (_WIDTH + 1, _WIDTH), (_WIDTH + 1, 1)])

    def start(self, rng: np.random.Generator) -> None:
        for layer in self.weights.layers(self.weights.values):
            layer[:] = rng.uniform(-1, 1, layer.shape) / np.sqrt(len(layer) - 1)

    def predict(self, inputs: Floats) -> Floats:
        layers = self.weights.layers(self.weights.values)
        with one_blas_thread():
            return _forward(layers, inputs.astype(np.float32))[-1][:, 0].astype(float)

    def train(self, inputs: Floats, targets: Floats, rng: np.random.Generator) -> None:
        """Epochs of Adam on the mean squared error, until that is small."""
        weights = self.weights
        layers, gradients = weights.layers(weights.values), weights.layers(weights.gradient)
        with one_blas_thread():
            for _ in range(_MOST_EPOCHS):
                order, squares = rng.permutation(len(inputs)), 0.0
                rows, wanted = inputs[order].astype(np.float32), targets[order, None].astype(np.float32)
                for start in range(0, len(rows), _MINIBATCH):
                    *values, outputs = _forward(layers, rows[start : start + _MINIBATCH])
                    misses = outputs - wanted[start : start + _MINIBATCH]
                    squares += float(np.vdot(misses, misses))
                    _backward(layers, values, misses * (2 / len(misses)), gradients)
                    weights.descend(_RATE)
                # The running mean of a dead unit would sink into the subnormal numbers, which are slow.
                weights.moments[0] *= np.abs(weights.moments[0]) > 1e-20
                if squares <= _GOOD_LOSS * len(rows):
                    break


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
