"""The same function as the plain network, rearranged for CPUs.

Activations have the shape (batch, channels, rows, columns) and keep their channels last in memory.
"""

import math
from collections.abc import Callable
from functools import cached_property, partial

import torch
from torch import Tensor
from torch.nn import functional

from qdfast.autove.vae.architecture import Architecture, Layer
from qdfast.autove.vae.blocks import blocked, clear_margin, from_blocks, to_blocks
from qdfast.autove.vae.spectral import SpectralConvolution

Step = Callable[[Tensor], Tensor]

_MAX_SPECTRUM = 1 << 25


class FastNetwork:
    """Convolves in `dtype`; the linear layers keep the weights' type. Each half is prepared on first use."""

    def __init__(self, architecture: Architecture, weights: Tensor, dtype: torch.dtype) -> None:
        self._architecture = architecture
        # oneDNN's bfloat16 weight gradient reads uninitialised memory if a layer's input is one column wide.
        self._dtype = dtype if min(architecture.image_shape) > 16 else weights.dtype
        self._layers = architecture.split(weights)
        self._is_narrow = architecture.width == 1  # its eight channels would leave half of a vector empty

    def encode(self, images: Tensor) -> Tensor:
        x = images
        for step in self._encoder:
            x = step(x)
        head = self._layers[4]
        return functional.linear(x.flatten(1).to(head.weight.dtype), *head)

    def decode(self, latents: Tensor) -> Tensor:
        x = functional.linear(latents, *self._expansion).to(self._dtype).relu_()
        x = x.view(len(x), *self._architecture.grid(8), -1).permute(0, 3, 1, 2)
        for step in self._decoder:
            x = step(x)
        return self._architecture.as_images(from_blocks(x, 4)).to(latents.dtype)

    @cached_property
    def _encoder(self) -> list[Step]:
        first, second, *rest = self._layers[:4]
        if not self._is_narrow or self._architecture.colours > 1:
            planes = self._architecture.as_planes
            return [lambda x: planes(x).to(self._dtype), *self._halvings([first, second, *rest])]
        rows, columns = self._architecture.grid(4)
        return [
            partial(to_blocks, margin=5, grid=(rows + 3, columns + 3), dtype=self._dtype),
            # From 4x4 blocks of pixels to 2x2 blocks, which the second layer reads as they are.
            self._convolution(blocked(first, 3, 4, 2, (4, -2, 0))),
            partial(clear_margin, size=self._architecture.grid(2)),
            torch.relu_,
            self._convolution(blocked(second, 4, 2, 1, (2, 0, 0)), padding=1),
            torch.relu_,
            *self._halvings(rest),
        ]

    @cached_property
    def _expansion(self) -> Layer:
        weight, bias = self._layers[5]
        return Layer(weight.permute(2, 3, 1, 0).flatten(0, 2), bias.repeat(math.prod(weight.shape[2:])))

    @cached_property
    def _decoder(self) -> list[Step]:
        first, second, third, output = self._layers[6:]
        rows, columns = self._architecture.grid(8)
        return [
            *self._doubling(first, (rows, columns)),
            *self._doubling(second, (2 * rows, 2 * columns)),
            *self._ending(third, output, (4 * rows, 4 * columns)),
        ]

    def _halvings(self, layers: list[Layer]) -> list[Step]:
        return [
            step for layer in layers for step in (self._convolution(layer, stride=2, padding=3), torch.relu_)
        ]

    def _doubling(self, layer: Layer, grid: tuple[int, int]) -> list[Step]:
        """A transposed convolution from `grid`, and its ReLU."""
        if self._suits_spectral(layer, grid):
            spectral = SpectralConvolution(_phases(layer, 0), self._dtype, grid, grid, 1)
            return [spectral, torch.relu_, partial(from_blocks, side=2)]
        transposed = partial(functional.conv_transpose2d, output_padding=1)
        return [self._convolution(layer, transposed, stride=2, padding=3), torch.relu_]

    def _ending(self, layer: Layer, output: Layer, grid: tuple[int, int]) -> list[Step]:
        """The last transposed convolution, then the output layer, which gives 4x4 blocks of pixels."""
        rows, columns = grid
        phases: Step
        if self._suits_spectral(layer, grid):
            phases = SpectralConvolution(_phases(layer, 1), self._dtype, grid, (rows + 1, columns + 1), 2)
        elif self._is_narrow:
            phases = self._convolution(_phases(layer, 1), padding=2)
        else:
            from_pixels = self._convolution(blocked(output, 10, 1, 4, (1, -1, 0)), stride=4, padding=3)
            return [*self._doubling(layer, grid), from_pixels]
        return [
            phases,
            partial(clear_margin, size=(2 * rows, 2 * columns)),
            torch.relu_,
            self._convolution(blocked(output, 5, 2, 4, (2, -1, 0)), stride=2, padding=1),
        ]

    def _convolution(
        self, layer: Layer, function: Callable[..., Tensor] = functional.conv2d, **options: int
    ) -> Step:
        weight, bias = (
            layer.weight.to(self._dtype, memory_format=torch.channels_last),
            layer.bias.to(self._dtype),
        )
        return lambda x: function(x.contiguous(memory_format=torch.channels_last), weight, bias, **options)

    def _suits_spectral(self, layer: Layer, grid: tuple[int, int]) -> bool:
        """The transforms cost more as the grid grows, and the saving grows with the channels.

        In float32, torch's matrix products can be much slower than its convolutions, so it takes more.
        """
        inputs, outputs = layer.weight.shape[:2]
        spectrum = 6 * (grid[0] + 2) * (grid[1] + 2) * inputs * outputs
        least = max(64, 4 * max(grid)) if self._dtype == torch.float32 else max(grid)
        return outputs >= least and spectrum <= _MAX_SPECTRUM


def _phases(layer: Layer, margin: int) -> Layer:
    """A transposed convolution as a 4x4 one that gives 2x2 blocks, from `margin` pixels before the image."""
    return blocked(Layer(layer.weight.transpose(0, 1), layer.bias), 4, 1, 2, (-2, 1, 5 + margin))
