"""The sizes of the network's layers, and the one vector that holds their weights."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from qdfast._base import checks
from qdfast.autove.form import Form

MAX_LATENT_DIM = 1024
MAX_WIDTH = 16
MAX_SIDE = 1024
MAX_WEIGHTS = 1 << 28

Singles = NDArray[np.float32]
Shapes = list[tuple[tuple[int, ...], int]]


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor


class Layout(ABC):
    """Each layer has its weight and then its bias in the vector, in torch's layout."""

    latent_dim: int

    @property
    @abstractmethod
    def shapes(self) -> Shapes:
        """The shape of each layer's weight and the length of its bias."""

    def __post_init__(self) -> None:
        checks.integer(
            "the number of weights for this latent_dim, width and image size", self.size, 1, MAX_WEIGHTS
        )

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


@dataclass(frozen=True)
class Architecture(Layout):
    """Ten layers: four convolutions and a linear one encode; an expansion, three transposed convolutions and
    an output convolution decode.

    The paper's expansion is a 14x14 transposed convolution cropped to 8x8. Only those 8x8 taps are kept.
    """

    latent_dim: int
    width: int
    image_shape: tuple[int, int]
    colours: int = 1

    def __post_init__(self) -> None:
        for side in self.image_shape:
            checks.integer("the height or width of images", side, 1, MAX_SIDE)
        super().__post_init__()

    def grid(self, stride: int) -> tuple[int, int]:
        """The rows and columns of a layer that has one position for every `stride` pixels."""
        rows, columns = self.image_shape
        return math.ceil(rows / stride), math.ceil(columns / stride)

    @cached_property
    def shapes(self) -> Shapes:
        channels = [count * self.width for count in (8, 16, 32, 64)]
        kernels = [(wide, narrow, 7, 7) for narrow, wide in pairwise([self.colours, *channels])]
        return [
            *((kernel, kernel[0]) for kernel in kernels),
            ((2 * self.latent_dim, channels[-1] * math.prod(self.grid(16))), 2 * self.latent_dim),
            ((self.latent_dim, channels[-1], *self.grid(8)), channels[-1]),
            *((kernel, kernel[1]) for kernel in kernels[:0:-1]),
            ((self.colours, channels[0], 7, 7), self.colours),
        ]

    def as_planes(self, images: Tensor) -> Tensor:
        """With the shape (n, colours, height, width) that convolutions take."""
        return images[:, None] if self.colours == 1 else images.permute(0, 3, 1, 2)

    def as_images(self, planes: Tensor) -> Tensor:
        """The reverse, without the pixels that the decoder draws beyond the image."""
        rows, columns = self.image_shape
        cropped = planes[:, :, :rows, :columns]
        return cropped[:, 0] if self.colours == 1 else cropped.permute(0, 2, 3, 1)


@dataclass(frozen=True)
class DenseArchitecture(Layout):
    """For arrays that are no images: three linear layers encode, and three decode."""

    latent_dim: int
    width: int
    shape: tuple[int, ...]

    @cached_property
    def shapes(self) -> Shapes:
        entries, hidden = math.prod(self.shape), 128 * self.width
        halves = (entries, hidden, hidden, 2 * self.latent_dim), (self.latent_dim, hidden, hidden, entries)
        return [((outputs, inputs), outputs) for half in halves for inputs, outputs in pairwise(half)]


def architecture_for(form: Form, latent_dim: int, width: int) -> Layout:
    if form.is_image:
        rows, columns, *colours = form.shape
        return Architecture(latent_dim, width, (rows, columns), *colours)
    return DenseArchitecture(latent_dim, width, form.shape)
