"""The network in torch's ordinary layers, which is how it runs on a GPU."""

import torch
from torch import Tensor
from torch.nn import functional

from qdfast.autove.vae.architecture import Architecture, Layer


class PlainNetwork:
    """Convolves in `dtype`; the linear layers keep the weights' type."""

    def __init__(self, architecture: Architecture, weights: Tensor, dtype: torch.dtype) -> None:
        self._architecture, self._dtype = architecture, dtype
        layers = architecture.split(weights)
        self._head, self._expansion = layers[4:6]
        # Tensor cores read the channels last, and other units read them first.
        layout = torch.contiguous_format if dtype == weights.dtype else torch.channels_last
        convolutions = [
            Layer(weight.to(dtype, memory_format=layout), bias.to(dtype))
            for weight, bias in layers[:4] + layers[6:]
        ]
        self._down, self._up, self._output = convolutions[:4], convolutions[4:-1], convolutions[-1]

    def encode(self, images: Tensor) -> Tensor:
        x = self._architecture.as_planes(images).to(self._dtype)
        for layer in self._down:
            x = functional.conv2d(x, *layer, stride=2, padding=3).relu_()
        return functional.linear(x.flatten(1).to(self._head.weight.dtype), *self._head)

    def decode(self, latents: Tensor) -> Tensor:
        weight, bias = self._expansion
        x = (torch.tensordot(latents, weight, 1) + bias[:, None, None]).to(self._dtype).relu_()
        for layer in self._up:
            x = functional.conv_transpose2d(x, *layer, stride=2, padding=3, output_padding=1).relu_()
        return self._architecture.as_images(functional.conv2d(x, *self._output, padding=3)).to(latents.dtype)
