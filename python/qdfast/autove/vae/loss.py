"""The two terms of the loss."""

from typing import Any

import torch
from torch import Tensor

from qdfast.autove.vae.backend import Network
from qdfast.autove.vae.dense import DenseNetwork

_LOSS_OF_THE_MEAN = 1000
"""For an array of any size. It is about that of the paper's images, so that the KL's weight suits both."""


def summed_losses(network: Network, images: Tensor, noise: Tensor, least_pixels: int = 0) -> Tensor:
    """The reconstruction loss and the KL divergence, each summed over the batch.

    The first is the binary cross-entropy of images, and the squared error of other arrays. That of an
    image with fewer than `least_pixels` is scaled up to so many.
    """
    mean, log_variance = network.encode(images).chunk(2, dim=1)
    decoded = network.decode(mean + noise * (log_variance / 2).exp())
    if isinstance(network, DenseNetwork):
        reconstruction = _LOSS_OF_THE_MEAN * len(images) * (decoded - images).square().mean()
    else:
        reconstruction = _CrossEntropy.apply(decoded, images) * max(1, least_pixels / images[0].numel())
    kl = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
    return torch.stack([reconstruction, kl])


class _CrossEntropy(torch.autograd.Function):
    """Several times faster than torch's, which spends its time in log1p."""

    @staticmethod
    def forward(context: Any, logits: Tensor, images: Tensor) -> Tensor:
        # torch converts bytes faster than booleans.
        targets = (images.view(torch.uint8) if images.dtype == torch.bool else images).to(logits.dtype)
        context.save_for_backward(logits.sigmoid().sub_(targets))
        return logits.relu().addcmul_(logits, targets, value=-1).sub_(logits.abs().sigmoid_().log_()).sum()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return context.saved_tensors[0] * gradients[0], None
