"""Convolutions over square blocks of pixels, whose pixels are held as channels.

A strided or one-channel convolution fills the CPU's vectors badly. On blocks it becomes a wider one on a
smaller grid.
"""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from qdfast.autove.vae.architecture import Layer


def blocked(layer: Layer, taps: int, inputs: int, outputs: int, tap: tuple[int, int, int]) -> Layer:
    """Rewrite a 7x7 layer for blocks of side `inputs` and `outputs`, with a kernel of side `taps`.

    With (a, b, c) = `tap`: on each axis, tap t joins pixel q of an input block to pixel p of an output block
    with the old kernel's tap a t + q + b p + c, or not at all if there is none.
    """
    wide, narrow = layer.weight.shape[:2]
    old = functional.pad(layer.weight.permute(2, 3, 0, 1).flatten(0, 1), (0, 0, 0, 0, 0, 1))
    new = old.index_select(0, _sources(taps, inputs, outputs, tap))
    new = new.view(outputs**2, taps, taps, inputs**2, wide, narrow).permute(0, 4, 1, 2, 3, 5)
    weight = new.reshape(outputs**2 * wide, taps, taps, -1).permute(0, 3, 1, 2)
    return Layer(weight, layer.bias.repeat(outputs**2))


@lru_cache
def _sources(taps: int, inputs: int, outputs: int, tap: tuple[int, int, int]) -> Tensor:
    p, t, q = np.ogrid[:outputs, :taps, :inputs]
    line = tap[0] * t + q + tap[1] * p + tap[2]
    line = np.where((line >= 0) & (line < 7), line, 49)  # 49 is a tap of zeros
    square = 7 * line[:, None, :, None, :, None] + line[None, :, None, :, None, :]
    return torch.from_numpy(square.clip(max=49).ravel())


def to_blocks(images: Tensor, margin: int, grid: tuple[int, int], dtype: torch.dtype) -> Tensor:
    """Cut images into a `grid` of 4x4 blocks that starts `margin` pixels above and to the left of them."""
    batch, height, width = images.shape
    rows, columns = grid
    # NumPy copies bytes several times faster than torch, and moves a block's row as one item.
    pixels = images.numpy()
    padded = np.zeros((batch, 4 * rows, 4 * columns), pixels.dtype)
    padded[:, margin : margin + height, margin : margin + width] = pixels
    lines = padded.view(f"V{4 * padded.itemsize}").reshape(batch, rows, 4, columns)
    blocks = np.ascontiguousarray(lines.swapaxes(2, 3)).view(
        np.uint8 if pixels.dtype == bool else pixels.dtype
    )
    return torch.from_numpy(blocks).to(dtype).permute(0, 3, 1, 2)


def from_blocks(x: Tensor, side: int) -> Tensor:
    batch, _, rows, columns = x.shape
    x = x.permute(0, 2, 3, 1).view(batch, rows, columns, side, -1).transpose(2, 3)
    return x.reshape(batch, side * rows, side * columns, -1).permute(0, 3, 1, 2)


def clear_margin(x: Tensor, size: tuple[int, int]) -> Tensor:
    """Zero what lies outside an image of `size`, in 2x2 blocks that start one pixel before it.

    Autograd does not see this, so a ReLU must follow: that passes no gradient through a zero.
    """
    pixels = torch.unflatten(x.detach(), 1, (2, 2, -1))
    height, width = size
    pixels[:, 0, :, :, 0] = 0
    pixels[:, :, 0, :, :, 0] = 0
    pixels[:, 1 - height % 2 :, :, :, -1] = 0
    pixels[:, :, 1 - width % 2 :, :, :, -1] = 0
    return x
