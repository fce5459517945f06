"""The variational autoencoder that learns measures from images. Importing this imports torch."""

from qdfast.autove.vae.model import VAE

__all__ = ["VAE"]
