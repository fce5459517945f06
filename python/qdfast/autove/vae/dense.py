"""The network for arrays that are no images."""

from torch import Tensor
from torch.nn import functional

from qdfast.autove.vae.architecture import DenseArchitecture, Layer


class DenseNetwork:
    def __init__(self, architecture: DenseArchitecture, weights: Tensor) -> None:
        layers = architecture.split(weights)
        self._encoder, self._decoder, self._shape = layers[:3], layers[3:], architecture.shape

    def encode(self, images: Tensor) -> Tensor:
        return _through(self._encoder, images.flatten(1))

    def decode(self, latents: Tensor) -> Tensor:
        return _through(self._decoder, latents).view(-1, *self._shape)


def _through(layers: list[Layer], x: Tensor) -> Tensor:
    for layer in layers[:-1]:
        x = functional.silu(functional.linear(x, *layer))
    return functional.linear(x, *layers[-1])
