"""Where and how the network runs."""

import os
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Protocol, Self

import torch
from torch import Tensor

from qdfast._base.checks import Array
from qdfast.autove.vae.architecture import Architecture, DenseArchitecture, Layout
from qdfast.autove.vae.dense import DenseNetwork
from qdfast.autove.vae.devices import working_device
from qdfast.autove.vae.fast import FastNetwork
from qdfast.autove.vae.plain import PlainNetwork
from qdfast.autove.vae.torch_state import own_torch_state


class Network(Protocol):
    """A function of one weight vector, differentiable if that vector is."""

    def encode(self, images: Tensor) -> Tensor:
        """Means, then log-variances: (n, 2 * latent_dim)."""

    def decode(self, latents: Tensor) -> Tensor:
        """The logits of images, or other arrays on their `Scale`."""


@dataclass(frozen=True)
class Backend:
    device: torch.device
    dtype: torch.dtype

    @classmethod
    def choose(cls, device: str, precision: str) -> Self:
        chosen = working_device(device)
        halved = precision == "auto" and chosen.type == "cpu" and has_bfloat16()
        return cls(chosen, torch.bfloat16 if halved else torch.float32)

    def computing(self) -> AbstractContextManager[None]:
        """Every tensor is made and used inside this, and none of the user's code runs there."""
        return own_torch_state(self.device.type)

    def network(self, architecture: Layout, weights: Tensor) -> Network:
        _guard_forks()
        if isinstance(architecture, DenseArchitecture):
            return DenseNetwork(architecture, weights)
        assert isinstance(architecture, Architecture)
        if self.device.type == "cpu":
            return FastNetwork(architecture, weights, self.dtype)
        return PlainNetwork(architecture, weights)

    def tensor(self, array: Array) -> Tensor:
        """A copy of `array` on the device."""
        return torch.from_numpy(array.copy()).to(self.device)


@cache
def _guard_forks() -> None:
    """Once torch has used its threads, it hangs in a forked child that waits for them."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))


def has_bfloat16() -> bool:
    """Whether the CPU multiplies in bfloat16. Where it is emulated, it is slower than float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
