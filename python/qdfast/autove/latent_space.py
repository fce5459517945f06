"""The VAE as AutoVE uses it: trained once, perhaps retrained, and asked to decode."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from qdfast._base import users_code
from qdfast._base.checks import Array, Floats
from qdfast.autove.form import Form, Phenotype
from qdfast.images.parts import keep_solid
from qdfast.storage import State

if TYPE_CHECKING:
    from qdfast.autove.vae import VAE

LATENT_BOUND = 3.0
STILL_LEARNING = "the VAE's validation loss was still falling when training ended"


def vae_class() -> type[VAE]:
    """Imported late, since pixel niching has no use for torch."""
    from qdfast.autove.vae import VAE

    return VAE


class LatentSpace:
    def __init__(self, settings: State, vae: VAE | None) -> None:
        self._settings, self.vae = settings, vae
        self.device: str | None = None
        """Where to put a VAE that is made or resumed here, if none was given."""
        self._first_vae: VAE | None = None
        """Kept when `vae` is retrained in latent search, so that each solution keeps its image."""
        self._first_fits = self.retrainings = 0

    @property
    def latent_dim(self) -> int:
        """Also before the VAE is made."""
        return (self.vae or self._new_vae(0)).latent_dim

    def take_sizes_and_device(self, model: VAE) -> None:
        """Make the run's own VAE like `model`. Its seed still follows from the run's."""
        default = vae_class()(device="cpu")
        if (model.latent_dim, model.width) != (default.latent_dim, default.width):
            sizes = {"latent_dim": model.latent_dim, "width": model.width}
            self._settings["vae"] = sizes | {"seed": None, "weights": None}
        self.device = model.device

    def train(
        self,
        images: Array | None,
        kind: Phenotype | None,
        seed: int,
        progress: bool,
        after_epoch: Callable[[], None],
    ) -> None:
        vae = self.vae = self.vae or self._new_vae(seed)
        if images is not None and not vae.trained:
            options = {name: self._settings[name] for name in ("epochs", "preset", "kl_loss")}
            vae.fit(images, **options, phenotype=kind, progress=progress, callback=lambda _: after_epoch())
            if not vae.converged:
                users_code.warn(f"{STILL_LEARNING}; give it more epochs")
        self._first_fits = vae.fits

    def retrain(self, phenotypes: Array, after_epoch: Callable[[], None]) -> None:
        assert self.vae
        if self._settings["search"] == "latent" and self._first_vae is None:
            self._first_vae = copy.deepcopy(self.vae)
        if self.vae.fits == self._first_fits + self.retrainings:
            options = {name: self._settings[name] for name in ("preset", "kl_loss")}
            epochs = self._settings["retrain_epochs"]
            self.vae.fit(phenotypes, epochs=epochs, **options, callback=lambda _: after_epoch())

    def decode(self, latents: Floats, form: Form) -> Array:
        decoded = self._decoder.decode(latents)
        if not form.is_binary:
            return decoded
        highest = decoded.max(axis=tuple(range(1, decoded.ndim)), keepdims=True)
        return np.asarray(decoded > self._settings["threshold"] * highest)

    def as_kept(self, decoded: Array, form: Form) -> Array:
        solid = self._settings["solid"]
        return (
            keep_solid(decoded) if form.is_bitmap and (form.is_solid if solid is None else solid) else decoded
        )

    def draw(self, latents: Floats, form: Form) -> Array:
        return self.as_kept(self.decode(latents, form), form)

    def redraw(self, phenotypes: Array, form: Form) -> Array:
        return self.decode(self._decoder.encode(phenotypes), form)

    @property
    def _decoder(self) -> VAE:
        decoder = self._first_vae or self.vae
        assert decoder
        return decoder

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

    def _new_vae(self, seed: int) -> VAE:
        asked = self._settings["vae"]
        sizes = {name: asked[name] for name in ("latent_dim", "width")} if asked else {}
        return vae_class()(**sizes, device=self.device or "auto", seed=seed)
