"""The VAE and AutoVE against plain PyTorch."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

import baselines
import qdfast as qd
from kernel_races import genes
from reference import shapes
from reference.vae import PlainVAE
from timing import Result, require, timed

GENERATIONS = 1024


def in_own_process(*arguments: object) -> dict[str, float]:
    command = [sys.executable, Path(__file__).with_name("vae_timing.py"), *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def training_step() -> Iterator[Result]:
    for width, steps in (1, 16), (4, 10):
        sides = ["plain"], ["ours"], ["ours", "--float32"]
        plain, *ours = (
            in_own_process("step", "--width", width, "--steps", steps, "--side", *side) for side in sides
        )
        for result in ours[not ours[0]["bfloat16"] :]:
            require(
                abs(result["loss"] / plain["loss"] - 1) < 0.05, f"losses {result['loss']} and {plain['loss']}"
            )
            name, target = ("bfloat16", 4) if result["bfloat16"] else ("float32", 2.3)
            yield Result(
                f"VAE step, width {width}, {name}", "PyTorch", target, result["seconds"], plain["seconds"]
            )


def training() -> Iterator[Result]:
    ours, plain = (in_own_process("train", "--side", side) for side in ("ours", "plain"))
    require(
        max(ours["wrong_pixels"], plain["wrong_pixels"]) <= 0.045, "one side never reached 4.5% wrong pixels"
    )
    work, peer = "VAE training to 4.5% wrong pixels, our recipe", "PyTorch with the paper's recipe"
    yield Result(work, peer, None, ours["seconds"], plain["seconds"])


@torch.inference_mode()
def plain_search(model: PlainVAE, start: np.ndarray, is_latent: bool) -> float:
    """Returns the summed objective."""
    rng, encode = (
        np.random.default_rng(0),
        lambda bitmaps: model.encode(torch.from_numpy(bitmaps).float())[0].numpy(),
    )
    latents = encode(baselines.rasterize(start))
    low, high = np.transpose([(-3, 3)] * 16 if is_latent else qd.shapes.BOUNDS)

    def develop(solutions: np.ndarray) -> list[np.ndarray]:
        if is_latent:
            decoded = model.decode(torch.from_numpy(solutions).float()).sigmoid().numpy()
            raw = decoded > 0.9 * decoded.max(axis=(1, 2), keepdims=True)
            bitmaps = np.array([baselines.largest_filled(each) for each in raw.view(np.uint8)])
        else:
            raw = bitmaps = baselines.rasterize(solutions)
        objective = shapes.symmetry(raw)
        measures = (encode(bitmaps) - latents.min(axis=0)) / np.ptp(latents, axis=0)
        return [column[~np.isnan(objective)] for column in (solutions, objective, measures)]

    elites = develop(latents.clip(low, high) if is_latent else start)
    for _ in range(GENERATIONS):
        children = rng.choice(elites[0], 32) + rng.normal(0, 0.1 * (high - low), (32, 16))
        pooled = [
            np.concatenate(pair) for pair in zip(elites, develop(children.clip(low, high)), strict=True)
        ]
        kept = baselines.voronoi_survivors(pooled[2], pooled[1], 512)
        elites = [column[kept] for column in pooled]
    return elites[1].sum()


def autove() -> Iterator[Result]:
    start = genes(512)
    vae, model = qd.VAE(device="cpu").fit(qd.shapes.rasterize(start), epochs=30), PlainVAE()
    model.load(torch.tensor(vae.get_state()["fitted"]["weights"]))
    for search in "parameter", "latent":
        system = qd.AutoVE(bounds=qd.shapes.BOUNDS, initial=start, vae=vae, search=search, seed=0)
        ours, _ = timed(
            lambda system=system: system.run(
                qd.shapes.symmetry, render=qd.shapes.rasterize, generations=GENERATIONS
            )
        )
        theirs, score = timed(lambda search=search: plain_search(model, start, search == "latent"))
        require(
            abs(system.archive.stats.qd_score / score - 1) < 0.05,
            f"summed objectives {system.archive.stats.qd_score} and {score}",
        )
        yield Result(f"AutoVE {search} search, 1,024 generations", "NumPy, OpenCV, PyTorch", 5, ours, theirs)


RACES = [training_step, training, autove]
