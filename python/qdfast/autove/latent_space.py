"""The VAE as AutoVE uses it: trained once, perhaps retrained, and asked for measures and shapes."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING

from qdfast._base import users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.storage import State

if TYPE_CHECKING:
    from qdfast.autove.vae import VAE


def vae_class() -> "type[VAE]":
    """Imported late, since pixel niching has no use for torch."""
    from qdfast.autove.vae import VAE

    return VAE


class LatentSpace:
    def __init__(self, settings: State, vae: "VAE | None") -> None:
        self._settings, self.vae = settings, vae
        self.device: str | None = None
        """Where to put a VAE that is made or resumed here, if none was given."""
        self._first_vae: VAE | None = None
        """Kept when `vae` is retrained in latent search, so that each solution keeps its image."""
        self._first_fits = self.retrainings = 0

    def take_sizes_and_device(self, model: "VAE") -> None:
        """Make the run's own VAE like `model`. Its seed still follows from the run's."""
        default = vae_class()(device="cpu")
        if (model.latent_dim, model.width) != (default.latent_dim, default.width):
            sizes = {"latent_dim": model.latent_dim, "width": model.width}
            self._settings["vae"] = sizes | {"seed": None, "weights": None}
        self.device = model.device

    def train(
        self, images: Array | None, seed: int, progress: bool, after_epoch: Callable[[], None]
    ) -> "VAE":
        vae = self.vae = self.vae or self._new_vae(seed)
        if images is not None and not vae.trained:
            options = {name: self._settings[name] for name in ("epochs", "preset", "kl_loss")}
            vae.fit(images, **options, progress=progress, callback=lambda _: after_epoch())
            if not vae.converged:
                users_code.warn(
                    "the VAE's validation loss was still falling when training ended; give it more epochs"
                )
        self._first_fits = vae.fits
        return vae

    def retrain_if_due(self, generation: int, archive: Archive, after_epoch: Callable[[], None]) -> None:
        every = self._settings["retrain_every"]
        if not (self.vae and every and self.retrainings < generation // every) or archive.empty:
            return
        if self._settings["search"] == "latent" and self._first_vae is None:
            self._first_vae = copy.deepcopy(self.vae)
        bitmaps = archive.data("bitmap")
        if self.vae.fits == self._first_fits + self.retrainings:
            options = {name: self._settings[name] for name in ("preset", "kl_loss")}
            epochs = self._settings["retrain_epochs"]
            self.vae.fit(bitmaps, epochs=epochs, **options, callback=lambda _: after_epoch())
        archive.remap(self.vae.measures(bitmaps))
        self.retrainings += 1

    def decode(self, latents: Floats, *, is_grey: bool) -> Array:
        decoder = self._first_vae or self.vae
        assert decoder
        decoded = decoder.decode(latents)
        return (
            decoded
            if is_grey
            else decoded > self._settings["threshold"] * decoded.max(axis=(1, 2), keepdims=True)
        )

    def get_state(self) -> State:
        return {
            "vae": self.vae and self.vae.get_state(),
            "decoder": self._first_vae and self._first_vae.get_state(),
            "fits": [self._first_fits, self.retrainings],
        }

    def set_state(self, state: State) -> None:
        device = self.vae.device if self.vae else self.device
        here = {"device": device} if device else {}
        self.vae, self._first_vae = (
            state[name] and vae_class().from_state(state[name] | here) for name in ("vae", "decoder")
        )
        self._first_fits, self.retrainings = state["fits"]

    def _new_vae(self, seed: int) -> "VAE":
        asked = self._settings["vae"]
        sizes = {name: asked[name] for name in ("latent_dim", "width")} if asked else {}
        return vae_class()(**sizes, device=self.device or "auto", seed=seed)
