"""Time one side of a VAE comparison in this process, and print the result as one line of JSON.

python benches/vae_timing.py step --side ours --width 4 --float32
python benches/vae_timing.py train --side plain

Both sides get the same 512 shapes. Ours tunes the allocator as our command line does, unless told not to.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch
from scipy.stats import qmc
from torch import Tensor

from qdfast._base.allocator import keep_freed_memory
from qdfast.autove.vae.architecture import Architecture
from qdfast.autove.vae.backend import Backend
from qdfast.autove.vae.training import Plan, Snapshot, Trainer
from qdfast.problems import shapes
from reference.vae import PlainVAE

LATENT_DIM = 16
BATCH_SIZE = 128
TARGET = 0.045
MOST_EPOCHS = 200

Reconstruct = Callable[[Tensor], Tensor]


class Ours:
    def __init__(self, preset: str, width: int, precision: str, seed: int) -> None:
        images = shapes.rasterize(qmc.scale(qmc.Sobol(16, rng=0).random(512), *np.transpose(shapes.BOUNDS)))
        self.architecture = Architecture(LATENT_DIM, width, (64, 64))
        self.backend = Backend.choose("cpu", precision)
        self.plan = Plan(None, preset, "linear", len(images), 0)
        self.trainer = Trainer(self.architecture, self.backend, self.plan, images, (seed, 0))
        self.weights = torch.tensor(self.trainer.initial_weights())
        self.moments = torch.zeros(2, len(self.weights))
        self.steps = 0

    def step(self, images: Tensor, noise: Tensor) -> Tensor:
        self.steps += 1
        return self.trainer.step(self.weights, self.moments, self.steps - 1, images, noise, 0)

    def epochs(self) -> Iterator[Reconstruct]:
        snapshot = Snapshot.start(self.plan, self.weights.numpy())
        while True:
            snapshot = self.trainer.epoch(snapshot)
            network = self.backend.network(self.architecture, snapshot.weights)
            yield lambda images, network=network: network.decode(network.encode(images)[:, :LATENT_DIM])


class Plain:
    """Takes its starting weights and its split of the images from ours."""

    def __init__(self, ours: Ours) -> None:
        self.model = PlainVAE(LATENT_DIM, ours.architecture.width)
        self.model.load(ours.weights)
        self.optimizer = torch.optim.Adam(self.model.parameters(), lr=0.001)
        self.training, self.validation = ours.trainer.training.float(), ours.trainer.validation.float()

    def step(self, images: Tensor, noise: Tensor) -> Tensor:
        self.optimizer.zero_grad()
        loss = self.model.loss(images, noise)
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def epochs(self) -> Iterator[Reconstruct]:
        while True:
            for rows in torch.randperm(len(self.training)).split(BATCH_SIZE):
                self.step(self.training[rows], torch.randn(len(rows), LATENT_DIM))
            with torch.no_grad():
                self.model.loss(self.validation, torch.randn(len(self.validation), LATENT_DIM))
            yield lambda images: self.model.decode(self.model.encode(images.float())[0])


def time_step(side: Ours | Plain, images: Tensor, steps: int) -> dict[str, float]:
    """The fastest step, and the loss at the last."""
    noise = torch.randn(len(images), LATENT_DIM, generator=torch.Generator().manual_seed(0))
    times = []
    for _ in range(steps):
        start = time.perf_counter()
        loss = side.step(images, noise)
        times.append(time.perf_counter() - start)
    return {"seconds": min(times), "loss": loss.item()}


def time_training(side: Ours | Plain, held_out: Tensor) -> dict[str, float]:
    """The time until TARGET of the held-out pixels are wrong at a threshold of 0.5, without that check."""
    seconds, start = 0.0, time.perf_counter()
    for epoch, reconstruct in enumerate(side.epochs(), 1):
        seconds += time.perf_counter() - start
        with torch.no_grad():
            wrong = ((reconstruct(held_out) > 0) != held_out).float().mean().item()
        if wrong <= TARGET or epoch == MOST_EPOCHS:
            break
        start = time.perf_counter()
    return {"seconds": seconds, "epochs": epoch, "wrong_pixels": wrong}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", choices=["step", "train"])
    parser.add_argument("--side", choices=["ours", "plain"], required=True)
    parser.add_argument("--width", type=int, default=1)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--float32", action="store_true")
    parser.add_argument("--default-allocator", action="store_true")
    options = parser.parse_args()

    is_ours = options.side == "ours"
    if is_ours and not options.default_allocator:
        keep_freed_memory()
    torch.manual_seed(options.seed)
    preset = "fast" if is_ours and options.work == "train" else "paper"
    ours = Ours(preset, options.width, "float32" if options.float32 else "auto", options.seed)
    side = ours if is_ours else Plain(ours)
    if options.work == "step":
        batch = ours.trainer.training[:BATCH_SIZE]
        result = time_step(side, batch if is_ours else batch.float(), options.steps)
    else:
        result = time_training(side, ours.trainer.validation)
    print(json.dumps(result | {"bfloat16": is_ours and ours.backend.dtype == torch.bfloat16}))


if __name__ == "__main__":
    main()
