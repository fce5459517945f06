"""Does a search of the parameters find more diverse shapes than one of the latent space?"""

import itertools
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from qdfast import plot
from qdfast._base.checks import Floats
from qdfast.algorithms import auto_voronoi_elites
from qdfast.experiments.runs.folder import new_figure
from qdfast.experiments.studies import charts, claims, vae_runs
from qdfast.experiments.studies.study import Picture, Run, Study, column, seed_for, select
from qdfast.metrics.diversity import pure_diversity
from qdfast.problems import shapes
from qdfast.space import sobol
from qdfast.storage import State

LATENT_DIMS = (8, 16, 32)
CAPACITY = 512
PRESETS: dict[str, State] = {
    "quick": {"preset": "fast", "epochs": 50, "width": 1, "generations": 1024},
    "paper": {"preset": "paper", "epochs": 500, "width": 4, "generations": 1024},
}
SEARCHES: dict[str, State] = {
    "PS": {"search": "parameter"},
    "LS": {"search": "latent", "threshold": 0.9},
    "LS 0.5": {"search": "latent", "threshold": 0.5},
}
_COLOURS = {"PS": "tab:green", "LS": "tab:blue", "LS 0.5": "tab:cyan"}


def runs(preset: str, repeats: int, seed: int) -> list[Run]:
    settings, planned = PRESETS[preset], []
    for repeat, latent_dim in itertools.product(range(repeats), LATENT_DIMS):
        name = f"latent{latent_dim}-{repeat}"
        arguments = {"latent_dim": latent_dim, "seed": seed_for(seed, name), **settings}
        # Decoding costs about a quarter as much as training on an image.
        planned.append(
            Run(name, make, arguments, 2 * CAPACITY * settings["epochs"] + 32 * settings["generations"])
        )
    return planned


def make(
    latent_dim: int, seed: int, preset: str, epochs: int, width: int, generations: int, device: str = "auto"
) -> State:
    """Every search from a Sobol sample (R), then again from that parameter search's archive (C)."""
    result: State = {}
    start = sobol(np.array(shapes.BOUNDS), CAPACITY, seed)
    for offset, stage in enumerate("RC"):
        vae = vae_runs.trained(
            shapes.rasterize(start), latent_dim, seed + offset, width, device, preset=preset, epochs=epochs
        )
        common: State = {
            "render": shapes.rasterize,
            "bounds": shapes.BOUNDS,
            "initial": start,
            "vae": vae,
            "seed": seed + offset,
        }
        for name, settings in SEARCHES.items():
            system = auto_voronoi_elites(
                shapes.symmetry, generations=generations, capacity=CAPACITY, **common, **settings
            )
            bitmaps = system.bitmaps
            result[f"{stage} {name} diversity"] = pure_diversity(bitmaps, metric="hamming")
            result[f"{stage} {name} objective"] = system.archive.totals.objective_sum
            if name == "PS":
                start = system.archive.data("solution")
            if stage == "R" and name != "LS 0.5":
                errors = (vae_runs.reconstructed(vae, bitmaps) != bitmaps).mean(axis=(1, 2))
                result[name] = {
                    "bitmaps": vae_runs.pack(bitmaps),
                    "latents": vae.encode(bitmaps),
                    "errors": errors,
                }
    return result


def judge(results: list[State]) -> list[claims.Claim]:
    def values(key: str, stages: str = "RC", sizes: tuple[int, ...] = LATENT_DIMS) -> Floats:
        """One number a run, since its two stages are not independent."""
        rows = [result for result in results if result["latent_dim"] in sizes]
        return np.asarray(np.mean([column(rows, f"{stage} {key}") for stage in stages], axis=0))

    def gap(stages: str = "RC", sizes: tuple[int, ...] = LATENT_DIMS) -> Floats:
        return values("PS diversity", stages, sizes) - values("LS diversity", stages, sizes)

    def edge(sizes: tuple[int, ...]) -> Floats:
        return values("LS objective", sizes=sizes) - values("PS objective", sizes=sizes)

    def diversity(stages: str, other: str) -> tuple[Floats, Floats]:
        return values("PS diversity", stages), values(f"{other} diversity", stages)

    def continued(search: str) -> tuple[Floats, Floats]:
        return values(f"{search} diversity", "C"), values(f"{search} diversity", "R")

    paired, weaker = (
        partial(claims.exceeds, paired=True),
        "LS's lead in objective is larger below latent size 32",
    )
    return [
        paired("PS is more diverse than LS from a random start (R)", "p < 0.01", *diversity("R", "LS")),
        paired("PS is still more diverse when both continue (C)", "p < 0.01", *diversity("C", "LS")),
        paired("The gap is larger in R than in C", "it shrinks", gap("R"), gap("C")),
        *(
            paired(f"{name} is more diverse in C than in R", "not claimed", *continued(name))
            for name in ("PS", "LS")
        ),
        paired(
            "LS has the higher summed objective", "higher", values("LS objective"), values("PS objective")
        ),
        claims.exceeds(weaker, "weaker at 32", edge((8, 16)), edge((32,))),
        paired("PS is more diverse than LS at a threshold of 0.5", "not claimed", *diversity("RC", "LS 0.5")),
    ]


def draw(results: list[State]) -> list[Picture]:
    shown = select(results, latent_dim=16)[0]
    galleries = new_figure(12, 6.3)
    for ax, name in zip(galleries.subplots(1, 2), ("PS", "LS"), strict=True):
        plot.gallery(
            vae_runs.unpack(shown[name]["bitmaps"]), measures=shown[name]["latents"], ax=ax, count=196
        )
        ax.set_title(f"{name}: pure diversity {shown[f'R {name} diversity']:.1f}")
    return [
        Picture(
            "galleries",
            "After Figure 1: shapes from parameter search (PS) and latent search (LS).",
            galleries,
        ),
        Picture(
            "diversity",
            "After Figure 12: diversity and objective, mean ± SD. A star marks p < 0.01 against PS.",
            _scores(results),
        ),
        Picture(
            "surface",
            "After Figure 13: both archives by t-SNE, with the reconstruction error as height.",
            _surface(shown),
        ),
    ]


def _scores(results: list[State]) -> Figure:
    figure = new_figure(11, 6)
    axes = figure.subplots(2, len(LATENT_DIMS), sharex=True, sharey="row")
    labels = {"diversity": "pure diversity (Hamming)", "objective": "summed objective"}
    for ((key, label), latent_dim), ax in zip(
        itertools.product(labels.items(), LATENT_DIMS), axes.flat, strict=True
    ):
        for (group, stage), (slot, name) in itertools.product(enumerate("RC"), enumerate(SEARCHES)):
            sample, rival = (
                column(results, f"{stage} {each} {key}", latent_dim=latent_dim) for each in (name, "PS")
            )
            place, deviation = group + (slot - 1) / 4, sample.std(ddof=min(1, len(sample) - 1))
            ax.errorbar(
                place,
                sample.mean(),
                deviation,
                fmt="o",
                color=_COLOURS[name],
                capsize=4,
                label=None if group else name,
            )
            if (
                name != "PS"
                and claims.exceeds("", "", sample, rival, paired=True).verdict != "too few runs to tell"
            ):
                ax.annotate("*", (place, sample.mean()), xytext=(6, 0), textcoords="offset points", size=14)
        ax.set(
            ylabel=label, title=f"latent size {latent_dim}" if key == "diversity" else "", xlim=(-0.5, 1.5)
        )
        ax.set_xticks([0, 1], ["R: random start", "C: continued"])
        ax.label_outer()
    axes[0, 0].set_ylim(0, max(65, axes[0, 0].get_ylim()[1]))
    axes[0, 0].legend(loc="lower left")
    return figure


def _surface(result: State) -> Figure:
    figure = new_figure(8, 6.5)
    ax = figure.add_subplot(projection="3d", xlabel="t-SNE 1", ylabel="t-SNE 2", zlabel="wrong pixels (%)")
    plane = charts.flatten(np.vstack([result[name]["latents"] for name in ("PS", "LS")]))
    for name, points in zip(("PS", "LS"), np.split(plane, [len(result["PS"]["errors"])]), strict=True):
        ax.plot(*points.T, 100 * result[name]["errors"], ".", color=_COLOURS[name], label=name)
    ax.view_init(elev=14)
    ax.legend()
    return figure


def probe(preset: str, device: str, width: int | None = None) -> float:
    return vae_runs.seconds_per_image(width or PRESETS[preset]["width"], device)


STUDY = Study(
    title="Expansion",
    source=vae_runs.SOURCE,
    notes=[
        "PS searches the parameters and LS the latent space. LS sets the pixels above 0.9 of the maximum, as "
        "the authors' program does; LS 0.5 sets those above half of it.",
        "Diversity is pure diversity on the share of differing pixels. Claims pool the latent sizes.",
    ],
    repeats={"quick": 4, "paper": 10},
    runs=runs,
    probe=probe,
    claims=judge,
    pictures=draw,
    takes_device=True,
)
