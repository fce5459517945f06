"""Stride-1 convolution with a 4x4 kernel through a discrete Fourier transform, in real matrix products.

A complex product takes three real ones (Gauss): with x = a + ib and w = c + id,

    x w = (k1 - k3) + i (k1 + k2),    k1 = (a + b) c,    k2 = a (d - c),    k3 = b (c + d).

Those sums are folded into the transforms, so mixing the channels is a single batched product.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from qdfast._base.checks import Array
from qdfast.autove.vae.architecture import Layer

TAPS = 4


class Transform(NamedTuple):
    """Matrices, in the order of their use."""

    kernel: Tensor
    rows: Tensor
    columns: Tensor
    columns_back: Tensor
    rows_back: Tensor


@lru_cache(64)
def transform(
    inputs: tuple[int, int], outputs: tuple[int, int], padding: int, dtype: torch.dtype
) -> Transform:
    """For y[i] = sum over t of w[t] x[i + t - padding] on each axis, where x is 0 outside `inputs`."""
    # The shortest periods at which nothing but zeros wraps around.
    periods = [max(n + padding, m + TAPS - 1 - padding) for n, m in zip(inputs, outputs, strict=True)]
    periods[0] += periods[0] % 2
    # Shifted by half a step, the rows' frequencies all come in conjugate pairs, so exactly half are needed.
    frequencies = (np.arange(periods[0] // 2) + 0.5) / periods[0], np.arange(periods[1]) / periods[1]

    def waves(axis: int, positions: Array) -> Array:
        return np.asarray(np.exp(-2j * np.pi * np.outer(frequencies[axis], positions)))

    rows, columns = (waves(axis, np.arange(inputs[axis])) for axis in (0, 1))
    rows_back, columns_back = (waves(axis, -np.arange(outputs[axis])).T / periods[axis] for axis in (0, 1))
    rows_back *= 2  # each frequency stands for its conjugate too
    kernel = np.kron(*(waves(axis, padding - np.arange(TAPS)) for axis in (0, 1)))
    columns = np.hstack([columns, 1j * columns])
    columns_back = np.stack([(1 + 1j) * columns_back, 1j * columns_back, -columns_back], 2)
    matrices = (
        np.stack([kernel.real, kernel.imag - kernel.real, kernel.real + kernel.imag], 1).reshape(-1, TAPS**2),
        np.stack([rows.real, rows.imag], 1).reshape(-1, inputs[0]),
        np.stack([columns.real + columns.imag, columns.real, columns.imag], 1).reshape(-1, 2 * inputs[1]),
        np.stack([columns_back.real, columns_back.imag]).reshape(2 * outputs[1], -1),
        np.stack([rows_back.real, -rows_back.imag], 2).reshape(outputs[0], -1),
    )
    return Transform(*(torch.tensor(matrix, dtype=dtype, device="cpu") for matrix in matrices))


class SpectralConvolution:
    """Works in the order (rows, columns, batch, channels), so that transforms multiply from the left."""

    def __init__(
        self,
        layer: Layer,
        dtype: torch.dtype,
        inputs: tuple[int, int],
        outputs: tuple[int, int],
        padding: int,
    ) -> None:
        self._outputs = outputs
        self._transform = transform(inputs, outputs, padding, dtype)
        kernel = layer.weight.permute(2, 3, 1, 0).to(dtype, memory_format=torch.contiguous_format)
        self._spectrum = (self._transform.kernel @ kernel.reshape(TAPS**2, -1)).view(-1, *kernel.shape[2:])
        self._bias = layer.bias.to(dtype)[:, None, None]

    def __call__(self, x: Tensor) -> Tensor:
        _, rows, columns, columns_back, rows_back = self._transform
        batch, channels, height, _ = x.shape
        half = len(rows) // 2
        x = rows @ x.permute(2, 3, 0, 1).reshape(height, -1)
        x = columns.expand(half, -1, -1).bmm(x.view(half, -1, batch * channels))
        x = x.view(-1, batch, channels).bmm(self._spectrum)
        x = columns_back.expand(half, -1, -1).bmm(x.view(half, len(columns), -1))
        x = (rows_back @ x.view(2 * half, -1)).view(*self._outputs, batch, -1)
        return x.permute(2, 3, 0, 1).clone(memory_format=torch.channels_last).add_(self._bias)
