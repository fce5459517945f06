"""What the two studies of the AutoVE paper share."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from qdfast._base.checks import Array

if TYPE_CHECKING:
    from qdfast.autove.vae import VAE

SOURCE = (
    'Hagg et al. (2021), "Expressivity of Parameterized and Data-driven Representations in Quality '
    'Diversity Search"'
)
THRESHOLD = 0.9


def trained(images: Array, latent_dim: int, seed: int, width: int, device: str, **training: Any) -> VAE:
    import torch

    from qdfast.autove.vae import VAE

    torch.set_num_threads(1)  # the weights depend on it, and no result may depend on the number of workers
    return VAE(latent_dim=latent_dim, width=width, seed=seed, device=device).fit(images, **training)


def reconstructed(vae: VAE, bitmaps: Array) -> NDArray[np.bool_]:
    return vae.decode(vae.encode(bitmaps)) > THRESHOLD


def seconds_per_image(width: int, device: str) -> float:
    """Of one epoch under the paper's settings."""
    images, marks = np.random.default_rng(0).random((142, 64, 64)) < 0.3, []
    trained(
        images,
        16,
        0,
        width,
        device,
        epochs=3,
        preset="paper",
        callback=lambda _: marks.append(time.perf_counter()),
    )
    return (marks[-1] - marks[-2]) / len(images)


def pack(bitmaps: Array) -> NDArray[np.uint8]:
    return np.packbits(bitmaps, axis=-1)


def unpack(packed: NDArray[np.uint8]) -> NDArray[np.bool_]:
    return np.unpackbits(packed, axis=-1).view(np.bool_)
