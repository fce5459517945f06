"""The network in torch's ordinary layers, which is how it runs on a GPU."""

from torch import Tensor
from torch.nn import functional

from qdfast.autove.vae.architecture import Architecture


class PlainNetwork:
    def __init__(self, architecture: Architecture, weights: Tensor) -> None:
        self._architecture = architecture
        layers = architecture.split(weights)
        *self._down, self._head = layers[:5]
        self._expansion, *self._up, self._output = layers[5:]

    def encode(self, images: Tensor) -> Tensor:
        x = self._architecture.as_planes(images).to(self._head.weight.dtype)
        for layer in self._down:
            x = functional.conv2d(x, *layer, stride=2, padding=3).relu_()
        return functional.linear(x.flatten(1), *self._head)

    def decode(self, latents: Tensor) -> Tensor:
        x = functional.conv_transpose2d(latents[:, :, None, None], *self._expansion).relu_()
        for layer in self._up:
            x = functional.conv_transpose2d(x, *layer, stride=2, padding=3, output_padding=1).relu_()
        return self._architecture.as_images(functional.conv2d(x, *self._output, padding=3))
