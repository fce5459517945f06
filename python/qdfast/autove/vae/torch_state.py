"""Keeps the caller's torch settings out of the network's results, and puts them back afterwards."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import backends

from qdfast._base.threads import settings_lock


class _Flag(NamedTuple):
    """A setting of the whole process."""

    owner: object
    name: str
    allowed: tuple[object, ...]
    """The first takes the place of a value that is not among them."""


class _OneDNN:
    """Stands for `backends.mkldnn`, where assigning the precision changes that of `backends` instead."""

    @property
    def fp32_precision(self) -> str:
        return backends.mkldnn.fp32_precision

    @fp32_precision.setter
    def fp32_precision(self, value: str) -> None:
        backends.mkldnn.set_flags(_fp32_precision=value)  # type: ignore[no-untyped-call]


def _precisions(allowed: tuple[str, ...], *owners: object) -> list[_Flag]:
    """From the general to the particular, so that only a precision which the caller did set is written.

    An unset one reads as that of the owner before it, and writing that back would stop it from following.
    """
    return [_Flag(owner, "fp32_precision", allowed) for owner in (backends, *owners)]


# Torch puts objects in the place of these modules, with attributes that the type checker cannot see.
_mkldnn: Any = backends.mkldnn
_cudnn: Any = backends.cudnn
_FLAGS = {
    "cpu": _precisions(("ieee", "none"), _OneDNN(), _mkldnn.conv, _mkldnn.matmul),
    "cuda": [
        *_precisions(("ieee",), _cudnn, _cudnn.conv, backends.cuda.matmul),
        _Flag(_cudnn, "deterministic", (True,)),
        _Flag(_cudnn, "benchmark", (False,)),  # or timings would choose the algorithm
    ],
}
_flags_lock = settings_lock()


@contextmanager
def own_torch_state(device_type: str) -> Iterator[None]:
    """No autocast, inference mode or gradients; true float32; and convolutions that are repeatable."""
    with (
        _repeatable_float32(device_type),
        torch.inference_mode(False),
        torch.no_grad(),
        torch.autocast(device_type, enabled=False),
    ):
        yield


@contextmanager
def _repeatable_float32(device_type: str) -> Iterator[None]:
    with ExitStack() as undo:
        undo.enter_context(_flags_lock)
        has_changed = False
        for owner, name, allowed in _FLAGS.get(device_type, []):
            if (before := getattr(owner, name)) not in allowed:
                undo.callback(setattr, owner, name, before)
                setattr(owner, name, allowed[0])
                has_changed = True
        if not has_changed:
            undo.close()  # so other threads need not wait
        yield
