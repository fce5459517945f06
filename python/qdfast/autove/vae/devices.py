"""Finds a device that works. Being listed by torch is not enough.

Torch lists a GPU that is too old for its kernels, and MPS in virtual machines that cannot allocate on it.
"""

import re
from collections.abc import Iterator
from contextlib import suppress

import torch
from torch.nn import functional


class UnusableDevice(ValueError):
    """A device that this machine lacks, or on which torch cannot compute."""


def device_name(device: object) -> str:
    name = str(device) if isinstance(device, torch.device) else device
    if not (isinstance(name, str) and re.fullmatch(r"auto|(cpu|cuda|mps)(:[0-9]+)?", name)):
        raise ValueError(
            f"device must be 'auto', 'cpu', 'cuda', 'cuda:<number>', 'mps' or a torch.device; got {device!r}"
        )
    return name


def working_device(name: str) -> torch.device:
    """Naming the CPU asks nothing about GPUs, since even asking spoils CUDA for forked children."""
    if name.startswith("cpu"):
        return torch.device("cpu")
    if name != "auto":
        return _try_out(name)
    for gpu in _listed_gpus():
        with suppress(UnusableDevice):
            return _try_out(gpu)
    return torch.device("cpu")


def _listed_gpus() -> Iterator[str]:
    if torch.cuda.is_available():
        yield "cuda"  # the current one
        yield from (f"cuda:{index}" for index in range(torch.cuda.device_count()))
    if torch.backends.mps.is_available():
        yield "mps"


def _try_out(name: str) -> torch.device:
    """Returns the device with its number, so that a later `torch.cuda.set_device` does not move it."""
    try:
        ones = torch.ones((2, 2, 7, 7), dtype=torch.float32, device=name)
        sums = functional.conv2d(ones, ones).flatten(1)
        functional.linear(sums, sums).cpu()  # a GPU reports its errors only when it is waited for
    except Exception as error:  # torch raises several kinds, AssertionError among them
        reason = str(error).partition("\n")[0]
        raise UnusableDevice(
            f"device {name!r} was not found on this machine, or torch cannot use it: {reason}"
        ) from error
    return ones.device
