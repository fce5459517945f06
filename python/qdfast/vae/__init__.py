"""The variational autoencoder that learns measures from images. Importing this imports torch."""

from qdfast.vae.model import VAE

__all__ = ["VAE"]
