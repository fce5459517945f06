"""Training, as a function from the state before an epoch to the state after it."""

import math
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from qdfast._base import checks
from qdfast._base.checks import Array, Floats
from qdfast.autove.vae.architecture import Architecture, Layout, Singles
from qdfast.autove.vae.backend import Backend, Network
from qdfast.autove.vae.loss import emphasis_for, summed_losses
from qdfast.storage import State

KL_WEIGHT = 4
FINAL_GAMMA = 5
LEARNING_RATE = 0.001
HISTORY = ("reconstruction", "kl", "total", "gamma", "training")
_FEWEST_EPOCHS = 10
_WARM_UP_STEPS = 30


class Preset(NamedTuple):
    batch_size: int
    start_at_mean_pixel: bool
    usual_epochs: int
    """Enough for 512 shapes."""
    has_emphasis: bool = False


PRESETS = {
    "fast": Preset(32, True, 50),
    "sharp": Preset(32, True, 50, has_emphasis=True),
    "paper": Preset(128, False, 500),
}


@dataclass(frozen=True)
class Plan:
    """The arguments of one fit."""

    epochs: int | None
    preset: str
    kl_loss: str
    count: int
    checksum: int
    """Of the images and their height."""

    @property
    def least_epochs(self) -> int:
        """Without a given number, ten times the images get about three times the steps."""
        planned = PRESETS[self.preset].usual_epochs * math.sqrt(512 / max(self.count, 8))
        return self.epochs or max(_FEWEST_EPOCHS, math.ceil(planned))

    def gamma(self, epoch: int) -> float:
        return FINAL_GAMMA * min(1, epoch / max(1, self.least_epochs - 1))

    def total(self, reconstruction: Tensor, kl: Tensor, gamma: float) -> Tensor:
        excess = kl - gamma
        return reconstruction + KL_WEIGHT * (excess.abs() if self.kl_loss == "absolute" else excess)

    def is_done(self, history: Floats) -> bool:
        if len(history) < self.least_epochs:
            return False
        return self.epochs is not None or has_converged(history) or len(history) >= 3 * self.least_epochs


def has_converged(history: Floats) -> bool:
    """Whether the last fifth of the epochs lowered the validation loss, without gamma, by less than 1%."""
    loss = history[:, 0] + KL_WEIGHT * history[:, 1]
    # Training starts on a plateau, so a few flat epochs prove nothing.
    return len(loss) >= _FEWEST_EPOCHS and bool(loss.min() >= 0.99 * loss[: -(len(loss) // 5)].min())


@dataclass(frozen=True)
class Snapshot:
    """A fit between two epochs. It never changes, so an interrupt cannot leave it half updated.

    Its tensors stay on the device that trained them, so a GPU need not send them back after each epoch.
    """

    plan: Plan
    weights: Tensor
    best_weights: Tensor
    moments: Tensor
    """Adam's first and second."""
    history: Floats
    """A row for each epoch, with the columns of HISTORY."""
    steps: int = 0
    """Of Adam, since these weights were drawn."""

    @classmethod
    def start(cls, plan: Plan, weights: Singles) -> Self:
        first, moments = torch.from_numpy(weights), torch.from_numpy(np.zeros((2, len(weights)), np.float32))
        return cls(plan, first, first, moments, np.empty((0, len(HISTORY))))

    def get_state(self) -> State:
        return {
            "plan": asdict(self.plan),
            **{
                name: getattr(self, name).cpu().numpy().copy()
                for name in ("weights", "best_weights", "moments")
            },
            "history": self.history.copy(),
            "steps": self.steps,
        }

    @classmethod
    def from_state(cls, state: State, size: int) -> Self:
        return cls(
            Plan(**state["plan"]),
            torch.from_numpy(read_singles(state, "weights", (size,))),
            torch.from_numpy(read_singles(state, "best_weights", (size,))),
            torch.from_numpy(read_singles(state, "moments", (2, size))),
            read_history(state),
            checks.integer("steps", state["steps"], 0),
        )


def read_singles(state: State, name: str, shape: checks.Shape) -> Singles:
    array = checks.shaped(name, checks.numeric(name, state[name]), shape)
    if array.dtype != np.float32 or not np.isfinite(array).all():
        raise ValueError(f"{name} must hold finite float32 values")
    return array.copy()


def read_history(state: State) -> Floats:
    return checks.finite("history", state["history"], (None, len(HISTORY))).copy()


class Trainer:
    """Holds the images of one fit on the device.

    Every random draw follows from the epoch and from `key`: the seed and the number of earlier fits.
    """

    def __init__(
        self, architecture: Layout, backend: Backend, plan: Plan, images: Array, key: tuple[int, int]
    ) -> None:
        self._architecture, self._backend, self._plan = architecture, backend, plan
        self._seed, self._earlier_fits = key
        self._preset = PRESETS[plan.preset]
        self._output_bias = 0.0
        if isinstance(architecture, Architecture):
            batch_pixels = min(len(images), self._preset.batch_size) * math.prod(architecture.image_shape)
            checks.fits_memory(
                "the widest layer of one training batch", 4 * 8 * architecture.width * batch_pixels
            )
            if self._preset.start_at_mean_pixel:
                mean_pixel = float(np.clip(images.mean(), 0.001, 0.999))
                self._output_bias = math.log(mean_pixel / (1 - mean_pixel))
        rng = self._rng(0)
        held_out, kept = np.split(rng.permutation(len(images)), [len(images) // 10])
        self.training = backend.tensor(images[kept])
        self.validation = backend.tensor(images[held_out]) if len(held_out) else self.training
        has_emphasis = self._preset.has_emphasis and isinstance(architecture, Architecture)
        self._emphasis = emphasis_for(self.training) if has_emphasis else None
        # The same noise in every epoch, so that luck does not choose the best one.
        self._validation_noise = self._noise(rng, len(self.validation))

    def initial_weights(self, *attempt: int) -> Singles:
        return self._architecture.initial_weights(self._rng(1, *attempt), self._output_bias)

    def epoch(self, before: Snapshot) -> Snapshot:
        epoch, count, batch_size = len(before.history), len(self.training), self._preset.batch_size
        rng, gamma = self._rng(2, epoch), self._plan.gamma(epoch)
        batches = torch.split(self._backend.tensor(rng.permutation(count)), batch_size)
        noises = torch.split(self._noise(rng, count), batch_size)
        weights, moments = (
            each.to(self._backend.device, copy=True) for each in (before.weights, before.moments)
        )
        summed = weights.new_zeros(())
        for step, (rows, noise) in enumerate(zip(batches, noises, strict=True), before.steps):
            summed += len(rows) * self.step(weights, moments, step, self.training[rows], noise, gamma)

        network = self._backend.network(self._architecture, weights)
        reconstruction, kl = self._validate(network)
        total = self._plan.total(reconstruction, kl, gamma).item()
        row = [reconstruction.item(), kl.item(), total, gamma, summed.item() / count]
        if not np.isfinite(row).all():
            raise FloatingPointError(f"the VAE's loss is not finite in epoch {epoch + 1}; try another seed")
        is_best = total < before.history[:, HISTORY.index("total")].min(initial=math.inf)
        after = replace(
            before,
            weights=weights,
            best_weights=weights if is_best else before.best_weights,
            moments=moments,
            history=np.vstack([before.history, row]),
            steps=before.steps + len(batches),
        )
        if self._is_blind(network):  # no gradient reaches a dead layer, so only new weights can help
            fresh = torch.from_numpy(self.initial_weights(epoch))
            return replace(after, weights=fresh, moments=0 * moments, steps=0)
        return after

    def step(
        self, weights: Tensor, moments: Tensor, steps_done: int, images: Tensor, noise: Tensor, gamma: float
    ) -> Tensor:
        """Take one step of Adam, in place, and return the loss before it."""
        leaf = weights.detach().requires_grad_()
        with torch.enable_grad():
            network = self._backend.network(self._architecture, leaf)
            reconstruction, kl = summed_losses(network, images, noise, self._emphasis) / len(images)
            loss = self._plan.total(reconstruction, kl, gamma)
        # Adam's first steps move every weight by the whole rate, which would wreck a trained network.
        warmth = min(1, (steps_done + 1) / _WARM_UP_STEPS) if self._earlier_fits else 1
        # The function, because building torch.optim.Adam imports torch's compiler, which takes seconds.
        adam(
            [weights],
            list(torch.autograd.grad(loss, leaf)),
            [moments[0]],
            [moments[1]],
            [],
            [weights.new_full((), steps_done)],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=LEARNING_RATE * warmth,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
        return loss.detach()

    def _is_blind(self, network: Network) -> bool:
        """Whether different images all get one code, as they do once every unit of a layer has died."""
        images = self.training[: self._preset.batch_size]
        codes = network.encode(images)
        return bool((codes == codes[0]).all() and (images != images[0]).any())

    def _validate(self, network: Network) -> Tensor:
        size = self._preset.batch_size
        batches = zip(
            torch.split(self.validation, size), torch.split(self._validation_noise, size), strict=True
        )
        losses = [summed_losses(network, images, noise, self._emphasis) for images, noise in batches]
        return torch.stack(losses).sum(0) / len(self.validation)

    def _rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng(
            np.random.SeedSequence(self._seed, spawn_key=(self._earlier_fits, *stream))
        )

    def _noise(self, rng: np.random.Generator, count: int) -> Tensor:
        return self._backend.tensor(rng.standard_normal((count, self._architecture.latent_dim), np.float32))
