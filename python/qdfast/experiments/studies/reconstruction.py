"""How well does a VAE draw shapes that it was not trained on?"""

import itertools

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from numpy.typing import NDArray
from scipy.ndimage import binary_erosion
from scipy.spatial.distance import cdist, pdist

from qdfast._base.checks import Floats
from qdfast.experiments.runs.folder import new_figure
from qdfast.experiments.studies import charts, claims, vae_runs
from qdfast.experiments.studies.study import Picture, Run, Study, column, seed_for, select
from qdfast.problems import shapes
from qdfast.storage import State

BASE_SHAPES = [
    [0.95, 0.4] * 4 + [0.0] * 8,
    [0.95, 0.4] * 4 + [0.25, -0.25] * 4,
    [0.95, 0.6] * 4 + [0.0] * 8,
    [0.25, 0.3, 0.95, 0.3] * 2 + [0.0] * 8,
    [0.2, 0.9, 0.95, 0.9] * 2 + [0.0] * 8,
]
HELD_OUT: dict[str, slice | tuple[slice, slice]] = {
    "baseline": np.s_[:0],
    "recombination": np.s_[4:11, 4:11],
    "interpolation": np.s_[6:9],
    "extrapolation": np.s_[13:],
}
"""The (scales, rotations) of the 16 x 16 set that each task does not train on."""
LATENT_DIMS = (4, 8, 16)
PRESETS: dict[str, State] = {
    "quick": {"preset": "fast", "epochs": 70},
    "paper": {"preset": "paper", "epochs": 3000},
}
_SEEN, _UNSEEN = (0.98, 0.75, 0.1), (0.2, 0.5, 0.9)


def runs(preset: str, repeats: int, seed: int) -> list[Run]:
    planned = []
    for repeat, shape, latent_dim, task in itertools.product(
        range(repeats), range(len(BASE_SHAPES)), LATENT_DIMS, HELD_OUT
    ):
        name = f"{task}-shape{shape}-latent{latent_dim}-{repeat}"
        arguments = {
            "task": task,
            "shape": shape,
            "latent_dim": latent_dim,
            "seed": seed_for(seed, name),
            **PRESETS[preset],
        }
        planned.append(Run(name, make, arguments, arguments["epochs"] * int((~held_out_mask(task)).sum())))
    return planned


def make(
    task: str, shape: int, latent_dim: int, seed: int, preset: str, epochs: int, device: str = "auto"
) -> State:
    bitmaps, held_out = shape_family(shape), held_out_mask(task)
    vae = vae_runs.trained(bitmaps[~held_out], latent_dim, seed, 1, device, preset=preset, epochs=epochs)
    latents, drawn, history = vae.encode(bitmaps), vae_runs.reconstructed(vae, bitmaps), vae.history
    wrong = (drawn != bitmaps).mean(axis=(1, 2))
    distances = cdist(latents[~held_out], latents[held_out]) if held_out.any() else pdist(latents)
    loss = np.minimum.accumulate(history["reconstruction"] + 4 * history["kl"])
    return {
        "error": (wrong[held_out] if held_out.any() else wrong).mean(),
        "latent_distance": distances.mean(),
        "epochs_to_converge": 1 + int(np.argmax(loss <= 1.05 * loss[-1])),
        "latents": latents,
        "drawn": vae_runs.pack(drawn),
    } | {name: history[name] for name in ("reconstruction", "kl", "total")}


def probe(preset: str, device: str) -> float:
    return vae_runs.seconds_per_image(1, device)


def judge(results: list[State]) -> list[claims.Claim]:
    """Every task has the same base shapes and latent sizes in the same order, so its runs are paired."""

    def errors(task: str) -> Floats:
        return 100 * column(results, "error", task=task)

    pairs = [(task, "baseline") for task in ("recombination", "interpolation")]
    pairs += [("extrapolation", task) for task, _ in pairs]
    distances = {task: column(results, "latent_distance", task=task) for task in HELD_OUT}
    text, epochs = (
        "Training comes within 5% of its best loss in about 1,000 epochs",
        column(results, "epochs_to_converge"),
    )
    return [
        *(
            claims.exceeds(
                f"The error of {worse} exceeds that of {better}",
                "higher",
                errors(worse),
                errors(better),
                paired=True,
            )
            for worse, better in pairs
        ),
        *(
            claims.ratio(
                f"Latent distances in {task} are within 25% of the baseline's",
                "similar",
                values,
                distances["baseline"],
                1,
                1.25,
                paired=True,
            )
            for task, values in distances.items()
            if task != "baseline"
        ),
        claims.about(text, "1,000", epochs, 1000)
        if results[0]["preset"] == "paper"
        else claims.untested(text, "1,000", f"with quick settings, {claims.spread(epochs)}"),
    ]


def draw(results: list[State]) -> list[Picture]:
    losses, errors = new_figure(11, 3.4), new_figure(9, 2.8)
    for ax, name in zip(losses.subplots(1, 3), ("reconstruction", "kl", "total"), strict=True):
        for task in HELD_OUT:
            curves = column(results, name, task=task)
            charts.band(ax, np.arange(1, curves.shape[1] + 1), curves, label=task)
        ax.set(
            xlabel="epoch",
            ylabel=f"validation {'KL divergence' if name == 'kl' else name + ' loss'}",
            ylim=(0, None),
        )
    ax.legend()
    panels = {"wrong pixels (%)": ("error", 100), "mean latent distance": ("latent_distance", 1)}
    for ax, (label, (key, scale)) in zip(errors.subplots(1, 2, sharey=True), panels.items(), strict=True):
        charts.bars(
            ax, {task: scale * column(results, key, task=task) for task in HELD_OUT}, ["C0", "C1", "C2", "C3"]
        )
        ax.set_xlabel(label)
    return [
        Picture(
            "latent_spaces",
            "After Figure 9: latent spaces of size 8 by t-SNE; outlines are the true shapes.",
            _spaces(results),
        ),
        Picture("losses", "After Figure 10: validation losses, mean ± SD.", losses),
        Picture("errors", "After Figure 11: errors and latent distances. Each dot is a run.", errors),
    ]


def shape_family(shape: int) -> NDArray[np.bool_]:
    """A base shape at 16 scales and 16 rotations."""
    scales, turns = np.meshgrid(np.linspace(0.1, 1, 16), np.linspace(0, np.pi / 2, 16), indexing="ij")
    radii, angles = np.split(np.array(BASE_SHAPES[shape]), 2)
    return shapes.rasterize(np.hstack([scales.reshape(-1, 1) * radii, turns.reshape(-1, 1) + angles]))


def held_out_mask(task: str) -> NDArray[np.bool_]:
    mask = np.zeros((16, 16), np.bool_)
    mask[HELD_OUT[task]] = True
    return mask.ravel()


def _spaces(results: list[State]) -> Figure:
    figure, truth, side = new_figure(11, 11.4), shape_family(0), 1100
    for ax, task in zip(figure.subplots(2, 2).flat, HELD_OUT, strict=True):
        result = select(results, task=task, shape=0, latent_dim=8)[0]
        corners = (charts.flatten(result["latents"]) * (side - 64)).astype(int)
        sheet, placed = np.ones((side, side, 3)), np.empty((0, 2))
        drawn, held_out = vae_runs.unpack(result["drawn"]), held_out_mask(task)
        for index in np.argsort(~held_out, kind="stable"):
            if (
                np.linalg.norm(placed - corners[index], axis=1).min(initial=np.inf) > 42
            ):  # or none could be read
                placed = np.vstack([placed, corners[index]])
                tile = sheet[corners[index, 1] :, corners[index, 0] :][:64, :64]
                tile[drawn[index]] = _UNSEEN if held_out[index] else _SEEN
                tile[truth[index] & ~binary_erosion(truth[index])] = 0
        ax.imshow(sheet, origin="lower")
        ax.set(title=task, xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    keys = [Patch(color=_SEEN, label="seen in training"), Patch(color=_UNSEEN, label="held out")]
    figure.legend(handles=keys, loc="outside lower center", ncols=2)
    return figure


STUDY = Study(
    title="Reconstruction",
    source=vae_runs.SOURCE,
    notes=[
        "Errors are in percent of the pixels. Each task pools five base shapes and three latent sizes, and "
        "the tests pair the runs that share both."
    ],
    repeats={"quick": 1, "paper": 1},
    runs=runs,
    probe=probe,
    claims=judge,
    pictures=draw,
    takes_device=True,
)
