"""The public VAE."""

import math
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast._base.frozen import Frozen
from qdfast._base.progress import progress_bar
from qdfast.autove.form import PHENOTYPES, Form, Phenotype, as_phenotypes
from qdfast.autove.scale import Scale
from qdfast.autove.vae.architecture import MAX_LATENT_DIM, MAX_WIDTH, Singles, architecture_for
from qdfast.autove.vae.backend import Backend, Network
from qdfast.autove.vae.devices import UnusableDevice, device_name
from qdfast.autove.vae.training import (
    HISTORY,
    PRESETS,
    Plan,
    Snapshot,
    Trainer,
    has_converged,
    read_history,
    read_singles,
)
from qdfast.storage import State, Stored

_CHUNK_PIXELS = 64 * 64 * 64


@dataclass(frozen=True)
class _Fitted:
    """What a finished fit leaves."""

    fits: int
    weights: Singles
    history: Floats
    ranges: Floats
    """The latent means that become the measures 0 and 1."""
    scale: Scale | None
    """None for images."""


class _Ready(NamedTuple):
    network: Network
    form: Form
    fitted: _Fitted


class VAE(Frozen, Stored):
    """The variational autoencoder of Hagg et al. (2021), with a dense network for arrays that are no images.

    Args:
        latent_dim: The size of a latent vector, at most 1,024.
        width: Multiplies the number of filters or units in every layer; at most 16. The paper uses 1 and 4.
        seed: Decides the starting weights, the held-out images and the batches. None draws a fresh one.
        device: "cpu", "cuda", "cuda:1", "mps", a `torch.device`, or "auto" for the first that works of CUDA,
            MPS and the CPU. A saved VAE whose device does not work on loading takes "auto".
        precision: "auto" convolves in bfloat16 on CPUs that have it; "float32" never does.
    """

    kind = "vae"
    fixed = ("latent_dim", "width", "seed", "device", "precision")

    def __init__(
        self,
        *,
        latent_dim: int = 16,
        width: int = 1,
        seed: int | None = 0,
        device: str | torch.device = "auto",
        precision: Literal["auto", "float32"] = "auto",
    ) -> None:
        self.latent_dim = checks.integer("latent_dim", latent_dim, 1, MAX_LATENT_DIM)
        self.width = checks.integer("width", width, 1, MAX_WIDTH)
        self.seed = checks.seed(seed)
        self.device = device_name(device)
        self.precision = checks.choice("precision", precision, ("auto", "float32"))
        if self.device != "auto":
            self.backend = Backend.choose(self.device, precision)
        self.form: Form | None = None
        self._fitted: _Fitted | None = None
        self._unfinished: Snapshot | None = None
        self._network: Network | None = None

    def __repr__(self) -> str:
        return (
            f"VAE(latent_dim={self.latent_dim}, width={self.width}, seed={self.seed}, trained={self.trained})"
        )

    @cached_property
    def backend(self) -> Backend:
        """With "auto" it is chosen on first use, so that making or loading a VAE starts no GPU."""
        return Backend.choose(self.device, self.precision)

    @property
    def image_shape(self) -> tuple[int, ...] | None:
        """The shape of one image or array; None before the first fit."""
        return self.form.shape if self.form else None

    @property
    def trained(self) -> bool:
        """Whether a fit has finished. During a later one, the VAE answers with the earlier weights."""
        return self._fitted is not None

    @property
    def fits(self) -> int:
        """The number of finished fits."""
        return self._fitted.fits if self._fitted else 0

    @property
    def history(self) -> dict[str, Floats]:
        """One value for each epoch of the latest fit, finished or not.

        "reconstruction", "kl" and "total" are validation losses per image, "training" is the total on the
        training images, and "gamma" is the KL's offset in both totals.
        """
        return dict(zip(HISTORY, self._history.T.copy(), strict=True))

    @property
    def converged(self) -> bool:
        """Whether the validation loss (without gamma) had stopped falling at the end of the latest fit.

        That takes ten epochs or more, of which the last fifth lowered it by less than 1%.
        """
        return has_converged(self._history)

    @property
    def _history(self) -> Floats:
        latest = self._unfinished or self._fitted
        return latest.history if latest else np.empty((0, len(HISTORY)))

    def fit(
        self,
        images: ArrayLike,
        *,
        epochs: int | None = None,
        preset: Literal["fast", "sharp", "paper"] = "fast",
        kl_loss: Literal["linear", "absolute"] = "linear",
        phenotype: Phenotype | None = None,
        progress: bool = False,
        callback: Callable[[Self], object] | None = None,
    ) -> Self:
        """Train, and keep the weights of the epoch with the lowest validation loss.

        After a finished fit this trains on from its weights. An unfinished one, saved from `callback` or
        after an interrupt, is continued exactly if the arguments are the same, and dropped if not.

        Args:
            images: Shape (n, height, width) or (n, height, width, 3), at most 1,024 pixels a side, or any
                other array in each row. A tenth is held out; fewer than ten serve for both training and
                validation.
            epochs: None plans a number from the preset and n, then goes on until `converged`, for at most
                three times as many.
            preset: "paper" takes batches of 128. "fast" takes batches of 32 and starts the output at the
                mean pixel, and needs about a quarter of the epochs. "sharp" is "fast", but weighs the
                reconstruction of small or faint images more, so that they are not blurred.
            kl_loss: "linear" is the paper's 4 (KL - gamma); "absolute" is 4 |KL - gamma| of Burgess et al.
            phenotype: "image" or "array". By default their shape and their values decide.
            progress: Show a progress bar.
            callback: Called with this VAE after each epoch.
        """
        kind = checks.choice("phenotype", phenotype, PHENOTYPES)
        if self.form and self.trained:
            given, kind = self.form.checked("images", images), self.form.kind
        else:
            given = as_phenotypes("images", images, kind)
        if not len(given):
            raise ValueError("images must hold at least one image")
        form = Form.of(given, kind)
        scale = None if form.is_image else Scale.of(given)
        pixels = scale.apply(given) if scale else given
        checks.function("callback", callback, optional=True)
        plan = Plan(
            None if epochs is None else checks.integer("epochs", epochs),
            checks.choice("preset", preset, PRESETS),
            checks.choice("kl_loss", kl_loss, ("linear", "absolute")),
            len(pixels),
            zlib.crc32(pixels.data, pixels.shape[1]),
        )
        architecture = architecture_for(form, self.latent_dim, self.width)
        fits = self.fits
        with self.backend.computing():
            trainer = Trainer(architecture, self.backend, plan, pixels, (self.seed, fits))
            snapshot = self._unfinished
            if snapshot is None or snapshot.plan != plan:
                snapshot = Snapshot.start(
                    plan, self._fitted.weights if self._fitted else trainer.initial_weights()
                )
        self.form, self._unfinished = form, snapshot

        with progress_bar("Training the VAE", plan.least_epochs, progress) as update:
            while not plan.is_done(snapshot.history):
                with self.backend.computing():
                    self._unfinished = snapshot = trainer.epoch(snapshot)
                update(len(snapshot.history), f"validation loss {self.history['total'][-1]:.1f}")
                if callback:
                    callback(self)

        with self.backend.computing():
            weights = snapshot.best_weights.cpu().numpy()
        network = self._build(weights)
        means = self._means(network, pixels)
        low, high = means.min(0), means.max(0)
        if scale:  # simple arrays leave axes unused, whose noise must not be stretched
            high = low + (high - low).max()
        fitted = _Fitted(fits + 1, weights, snapshot.history, np.stack([low, high]), scale)
        self._fitted, self._network, self._unfinished = fitted, network, None
        return self

    def encode(self, images: ArrayLike) -> Floats:
        """The latent means of `images`, shape (n, latent_dim). Nothing is sampled."""
        network, form, fitted = self._ready()
        given = form.checked("images", images)
        return self._means(network, fitted.scale.apply(given) if fitted.scale else given)

    def measures(self, images: ArrayLike) -> Floats:
        """The latent means, scaled so that the training images span [0, 1] on each axis.

        Other images may fall outside. An axis on which the training images agree is shifted to 0, not scaled.
        For arrays that are no images, every axis is scaled like the widest.
        """
        means = self.encode(images)
        low, high = self._ready().fitted.ranges
        scaled: Floats = (means - low) / np.where(high > low, high - low, 1)
        return scaled

    def decode(self, latents: ArrayLike) -> Array:
        """For each latent vector, the probability that each pixel is set, or an array in the given units."""
        network, form, fitted = self._ready()
        vectors = checks.finite("latents", latents, (None, self.latent_dim))
        if np.abs(vectors).max(initial=0) > 1e12:
            raise ValueError("latents must lie in [-1e12, 1e12]")
        checks.fits_memory("the decoded images", 4 * len(vectors) * math.prod(form.shape))
        decoded = np.empty((len(vectors), *form.shape), np.float32)
        decode = network.decode if fitted.scale else lambda chunk: network.decode(chunk).sigmoid_()
        self._in_chunks(decode, vectors.astype(np.float32), decoded)
        return fitted.scale.undo(decoded) if fitted.scale else decoded

    def get_state(self) -> State:
        return {
            "latent_dim": self.latent_dim,
            "width": self.width,
            "seed": self.seed,
            "device": self.device,
            "precision": self.precision,
            "form": self.form and self.form.get_state(),
            "fitted": self._fitted and asdict(self._fitted),
            "unfinished": self._unfinished and self._unfinished.get_state(),
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        settings = {name: state[name] for name in ("latent_dim", "width", "seed", "precision")}
        try:
            vae = cls(**settings, device=state["device"])
        except UnusableDevice:
            vae = cls(**settings, device="auto")
        if state["form"] is None:
            return vae
        vae.form = form = Form.from_state(state["form"])
        size = architecture_for(form, vae.latent_dim, vae.width).size
        if (fitted := state["fitted"]) is not None:
            vae._fitted = _Fitted(
                checks.integer("fits", fitted["fits"]),
                read_singles(fitted, "weights", (size,)),
                read_history(fitted),
                checks.finite("ranges", fitted["ranges"], (2, vae.latent_dim)).copy(),
                None if form.is_image else Scale.from_state(fitted["scale"], form.shape),
            )
        if state["unfinished"] is not None:
            vae._unfinished = Snapshot.from_state(state["unfinished"], size)
        return vae

    def _build(self, weights: Singles) -> Network:
        assert self.form
        architecture = architecture_for(self.form, self.latent_dim, self.width)
        with self.backend.computing():
            return self.backend.network(architecture, self.backend.tensor(weights))

    def _ready(self) -> _Ready:
        if not (self.form and self._fitted):
            raise RuntimeError("this VAE is not trained; call fit(images) and let it finish")
        self._network = self._network or self._build(self._fitted.weights)
        return _Ready(self._network, self.form, self._fitted)

    def _means(self, network: Network, pixels: Array) -> Floats:
        checks.fits_memory("the latent means", 8 * len(pixels) * self.latent_dim)
        means = np.empty((len(pixels), self.latent_dim))
        self._in_chunks(lambda chunk: network.encode(chunk)[:, : self.latent_dim], pixels, means)
        return means

    def _in_chunks(self, function: Callable[[Tensor], Tensor], inputs: Array, outputs: Array) -> None:
        size = math.ceil(_CHUNK_PIXELS / math.prod(self.image_shape or ()))
        with self.backend.computing():
            for start in range(0, len(inputs), size):
                rows = slice(start, start + size)
                outputs[rows] = function(self.backend.tensor(inputs[rows])).cpu().numpy()
