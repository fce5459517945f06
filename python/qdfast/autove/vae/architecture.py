"""The sizes of the network's layers, and the one vector that holds their weights."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from qdfast._base import checks

MAX_LATENT_DIM = 1024
MAX_WIDTH = 16
MAX_SIDE = 1024
MAX_WEIGHTS = 1 << 28

Singles = NDArray[np.float32]


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor


@dataclass(frozen=True)
class Architecture:
    """Ten layers: four convolutions and a linear one encode; an expansion, three transposed convolutions and
    an output convolution decode. Each has its weight and then its bias in the vector, in torch's layout.

    The paper's expansion is a 14x14 transposed convolution cropped to 8x8. Only those 8x8 taps are kept.
    """

    latent_dim: int
    width: int
    image_shape: tuple[int, int]

    def __post_init__(self) -> None:
        for side in self.image_shape:
            checks.integer("the height or width of images", side, 1, MAX_SIDE)
        checks.integer(
            "the number of weights for this latent_dim, width and image size", self.size, 1, MAX_WEIGHTS
        )

    def grid(self, stride: int) -> tuple[int, int]:
        """The rows and columns of a layer that has one position for every `stride` pixels."""
        rows, columns = self.image_shape
        return math.ceil(rows / stride), math.ceil(columns / stride)

    @cached_property
    def shapes(self) -> list[tuple[tuple[int, ...], int]]:
        """The shape of each layer's weight and the length of its bias."""
        channels = [count * self.width for count in (8, 16, 32, 64)]
        kernels = [(wide, narrow, 7, 7) for narrow, wide in zip([1, *channels], channels, strict=False)]
        return [
            *((kernel, kernel[0]) for kernel in kernels),
            ((2 * self.latent_dim, channels[-1] * math.prod(self.grid(16))), 2 * self.latent_dim),
            ((self.latent_dim, channels[-1], *self.grid(8)), channels[-1]),
            *((kernel, kernel[1]) for kernel in kernels[:0:-1]),
            ((1, channels[0], 7, 7), 1),
        ]

    @cached_property
    def _lengths(self) -> list[int]:
        return [length for shape, biases in self.shapes for length in (math.prod(shape), biases)]

    @property
    def size(self) -> int:
        return sum(self._lengths)

    def split(self, weights: Tensor) -> list[Layer]:
        parts = weights.split_with_sizes(self._lengths)
        return [
            Layer(weight.view(shape), bias)
            for (shape, _), weight, bias in zip(self.shapes, parts[::2], parts[1::2], strict=True)
        ]

    def initial_weights(self, rng: np.random.Generator, output_bias: float) -> Singles:
        """Glorot's uniform weights, and biases of zero except for the last."""
        parts = []
        for index, (shape, biases) in enumerate(self.shapes):
            cropped = 6 if index == 5 else 0  # the expansion's lost taps still count towards its fan
            fan = (shape[0] + shape[1]) * math.prod(side + cropped for side in shape[2:])
            parts += [rng.uniform(-1, 1, math.prod(shape)) * math.sqrt(6 / fan), np.zeros(biases)]
        parts[-1] += output_bias
        return np.concatenate(parts, dtype=np.float32)
