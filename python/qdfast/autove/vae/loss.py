"""The two terms of the loss."""

from typing import Any

import torch
from torch import Tensor

from qdfast.autove.vae.backend import Network
from qdfast.autove.vae.dense import DenseNetwork

_PAPERS_PIXELS = 64 * 64
_LOSS_OF_THE_MEAN = 1000
"""For an array of any size. It is about that of the paper's images, so that the KL's weight suits both."""


def summed_losses(network: Network, images: Tensor, noise: Tensor, emphasis: float | None = None) -> Tensor:
    """The reconstruction loss and the KL divergence, each summed over the batch.

    The first is the binary cross-entropy of images, and the squared error of other arrays. An `emphasis`
    multiplies what of the cross-entropy can be learned away.
    """
    mean, log_variance = network.encode(images).chunk(2, dim=1)
    decoded = network.decode(mean + noise * (log_variance / 2).exp())
    if isinstance(network, DenseNetwork):
        reconstruction = _LOSS_OF_THE_MEAN * len(images) * (decoded - images).square().mean()
    else:
        reconstruction = _CrossEntropy.apply(decoded, images)
        if emphasis:
            reconstruction = emphasis * (reconstruction - _entropy(images))
    kl = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
    return torch.stack([reconstruction, kl])


def emphasis_for(images: Tensor) -> float:
    """The KL's weight suits the paper's bitmaps. It blurs small or faint images, unless they count more."""
    if images.dtype == torch.bool:
        return max(1, _PAPERS_PIXELS / images[0].numel())
    loss_of_the_mean = (_entropy(images.mean(0)) - _entropy(images) / len(images)).item()
    return max(1, _LOSS_OF_THE_MEAN / max(loss_of_the_mean, 1))


def _entropy(images: Tensor) -> Tensor:
    """The cross-entropy of a perfect reconstruction."""
    if images.dtype == torch.bool:
        return images.new_zeros((), dtype=torch.float32)
    return torch.as_tensor(torch.special.entr(images) + torch.special.entr(1 - images)).sum()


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
