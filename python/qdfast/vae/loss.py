"""The two terms of the loss."""

import torch
from torch import Tensor

from qdfast.vae.backend import Network


def summed_losses(network: Network, images: Tensor, noise: Tensor) -> Tensor:
    """The binary cross-entropy and the KL divergence, each summed over the batch."""
    mean, log_variance = network.encode(images).chunk(2, dim=1)
    logits = network.decode(mean + noise * (log_variance / 2).exp())
    kl = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
    return torch.stack([_cross_entropy(logits, images), kl])


def _cross_entropy(logits: Tensor, images: Tensor) -> Tensor:
    """Several times faster than torch's, which spends its time in log1p."""
    fixed = logits.detach()
    targets = (images.view(torch.uint8) if images.dtype == torch.bool else images).to(logits.dtype)
    value = fixed.relu().addcmul_(fixed, targets, value=-1).sub_(fixed.abs().sigmoid_().log_()).sum()
    slope = (logits * fixed.sigmoid().sub_(targets)).sum()
    return value + (slope - slope.detach())  # the value of the first, with the gradient of the second
