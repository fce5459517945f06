"""The paper's VAE in plain float32 PyTorch: the oracle and the speed baseline."""

import math

import torch
from torch import Tensor, nn


class PlainVAE(nn.Module):
    def __init__(
        self, latent_dim: int = 16, width: int = 1, image_shape: tuple[int, int] = (64, 64), colours: int = 1
    ) -> None:
        super().__init__()
        self.image_shape = image_shape
        self.encoder = nn.Sequential()
        for inputs, outputs in (colours, 8 * width), *((n * width, 2 * n * width) for n in (8, 16, 32)):
            self.encoder.extend([nn.Conv2d(inputs, outputs, 7, stride=2, padding=3), nn.ReLU()])
        features = 64 * width * math.prod(math.ceil(side / 16) for side in image_shape)
        self.encoder.extend([nn.Flatten(), nn.Linear(features, 2 * latent_dim)])

        kernel = tuple(math.ceil(side / 8) + 6 for side in image_shape)  # 14x14, cropped to 8x8
        self.decoder = nn.Sequential(nn.ConvTranspose2d(latent_dim, 64 * width, kernel, padding=3), nn.ReLU())
        for n in 32, 16, 8:
            layer = nn.ConvTranspose2d(2 * n * width, n * width, 7, stride=2, padding=3, output_padding=1)
            self.decoder.extend([layer, nn.ReLU()])
        self.decoder.append(nn.Conv2d(8 * width, colours, 7, padding=3))

        for name, parameter in self.named_parameters():
            (nn.init.zeros_ if name.endswith("bias") else nn.init.xavier_uniform_)(parameter)

    def encode(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Means and log-variances."""
        return self.encoder(images[:, None] if images.ndim == 3 else images.movedim(3, 1)).chunk(2, dim=1)

    def decode(self, latents: Tensor) -> Tensor:
        """Logits."""
        rows, columns = self.image_shape
        return self.decoder(latents[:, :, None, None])[..., :rows, :columns].movedim(1, 3).squeeze(3)

    def loss(self, images: Tensor, noise: Tensor, gamma: float = 0.0) -> Tensor:
        mean, log_variance = self.encode(images)
        logits = self.decode(mean + noise * (log_variance / 2).exp())
        reconstruction = nn.functional.binary_cross_entropy_with_logits(logits, images, reduction="sum")
        kl = (mean**2 + log_variance.exp() - log_variance - 1).sum() / 2
        return (reconstruction + 4 * kl) / len(images) - 4 * gamma

    def live_parts(self, tensors: list[Tensor]) -> list[Tensor]:
        """One tensor per parameter, without the taps of the first decoder layer that are cropped."""
        return [
            tensor[..., 3:-3, 3:-3] if parameter is self.decoder[0].weight else tensor
            for tensor, parameter in zip(tensors, self.parameters(), strict=True)
        ]

    def load(self, weights: Tensor) -> None:
        """Take the weights from the vector that qdfast stores."""
        parts = self.live_parts([parameter.data for parameter in self.parameters()])
        for part, values in zip(parts, weights.split([part.numel() for part in parts]), strict=True):
            part.copy_(values.view(part.shape))

    def gradient(self) -> Tensor:
        """The gradient, in the order that `load` reads."""
        parts = self.live_parts([parameter.grad for parameter in self.parameters()])
        return torch.cat([part.flatten() for part in parts])
