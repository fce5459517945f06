"""Gives phenotypes their measures, and learns these again as the search goes on."""

from collections.abc import Callable

import numpy as np

from qdfast._base import users_code
from qdfast._base.checks import Array, Floats
from qdfast.archives import Archive
from qdfast.autove.latent_space import LatentSpace
from qdfast.autove.own_encoder import Encoder, OwnEncoder
from qdfast.storage import State

_ROUNDING = 0.01
"""As a share of the measures' spread. A network's results depend a little on the size of its batch."""


class Measurer:
    def __init__(self, settings: State, latent_space: LatentSpace) -> None:
        self._settings, self._latent_space = settings, latent_space
        self._encoder: OwnEncoder | None = None
        self._has_new_encoder = False
        self.fitted_to: Array | None = None
        """What the user's encoder last learned from. No file holds an encoder, so it learns this again."""

    def take_encoder(self, encoder: Encoder | None) -> None:
        if encoder is None and self._settings["measures"] == "encoder":
            raise TypeError("this run takes its measures from an encoder, so each call needs encoder=")
        if encoder is not None and self._settings["measures"] != "encoder":
            raise TypeError(f'encoder= needs measures="encoder", but they are {self._settings["measures"]!r}')
        self._encoder = None if encoder is None else OwnEncoder(encoder)
        self._has_new_encoder = encoder is not None
        if self._encoder and self._settings["retrain_every"] and not self._encoder.can_learn:
            raise TypeError("with retrain_every, the encoder needs the methods fit and transform")

    def begin(self, phenotypes: Array | None) -> None:
        if self._encoder and self._encoder.can_learn:
            assert phenotypes is not None
            self._encoder.fit(phenotypes)
            self.fitted_to = phenotypes
        self._has_new_encoder = False

    def measures(self, phenotypes: Array, measure_dim: int | None = None) -> Array:
        if self._encoder:
            return self._encoder.measures(phenotypes, measure_dim)
        if self._settings["measures"] == "pixels":
            return phenotypes.reshape(len(phenotypes), -1)
        assert self._latent_space.vae
        return self._latent_space.vae.measures(phenotypes)

    def measures_of_valid(self, phenotypes: Array, valid: Array, measure_dim: int) -> Array:
        if valid.all() or self._settings["measures"] == "pixels":
            return self.measures(phenotypes, measure_dim)
        measures = np.zeros((len(phenotypes), measure_dim))
        if valid.any():
            measures[valid] = self.measures(phenotypes[valid], measure_dim)
        return measures

    def match_new_encoder(self, archive: Archive, field: str) -> None:
        """Each `run` may bring another encoder. Measures follow from phenotypes, so no work is lost."""
        if not (self._encoder and self._has_new_encoder):
            return
        if self._encoder.can_learn and self.fitted_to is not None:
            self._encoder.fit(self.fitted_to)
        if not archive.empty:
            old: Floats = archive.data("measures")
            new = self.measures(archive.data(field), archive.measure_dim)
            if not np.allclose(new, old, atol=_ROUNDING * np.ptp(old, axis=0).max()):
                archive.remap(new)
                users_code.warn(
                    "the encoder gives other measures than before, so the elites were measured again"
                )
        self._has_new_encoder = False

    def retrain_if_due(
        self, generation: int, archive: Archive, field: str, after_epoch: Callable[[], None]
    ) -> None:
        every, growth = self._settings["retrain_every"], self._settings["retrain_growth"]
        done = self._latent_space.retrainings
        if not every or generation < (done + 1) * every + growth * done * (done + 1) // 2 or archive.empty:
            return
        phenotypes = archive.data(field)
        if self._encoder:
            self._encoder.fit(phenotypes)
        else:
            self._latent_space.retrain(phenotypes, after_epoch)
        archive.remap(self.measures(phenotypes, archive.measure_dim))
        self.fitted_to = phenotypes if self._encoder else None
        self._latent_space.retrainings += 1
