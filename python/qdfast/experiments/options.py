"""The settings of each command. This module imports nothing heavy, so that `--help` is quick."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class AutoVEOptions:
    seed: int = 0
    """Decides every random draw."""
    search: Literal["parameter", "latent"] | None = None
    """Vary the shapes' genes (the default) or the VAE's latent vectors (the default with images)."""
    measures: Literal["vae", "pixels"] = "vae"
    """Tell shapes apart by the VAE's latent space, or by their differing pixels."""
    novelty: float | None = None
    """From 0 to 1; 0.5 by default. Lower gives shapes more like the images, and higher bolder ones."""
    family: bool = True
    """Keep to new members of the images' family. --no-family searches as the paper does."""
    colour: bool = False
    """Read the images in colour, and not as silhouettes."""
    background: Literal["light", "dark"] | None = None
    """For those images that do not show it themselves, such as tight crops."""
    objective: str | None = None
    """module:function that scores a batch of bitmaps. By default: likeness, or else point symmetry."""
    vae: Path | None = None
    """An earlier run's folder or vae.npz, whose VAE is used without training."""
    resolution: int = 64
    """The side of a bitmap in pixels."""
    latent_dim: int | None = None
    """The size of a latent vector; 16 by default."""
    width: int | None = None
    """Multiplies the VAE's filters; 1 by default."""
    epochs: int | None = None
    """By default the VAE trains until it converges."""
    kl_loss: Literal["linear", "absolute"] = "linear"
    """The paper's KL - gamma, or its absolute value."""
    generations: int | None = None
    """Of 32 children each; 1,024 by default, or 300 for a family without an objective."""
    capacity: int = 512
    """The elites to keep."""
    threshold: float | None = None
    """A decoded pixel is set above this share of its image's maximum: 0.5 in a family, or else 0.9."""
    retrain_every: int | None = None
    """Retrain the VAE on the elites after this many generations."""


@dataclass(frozen=True, kw_only=True)
class ChangeableOptions:
    """They may differ each time that a run is taken up."""

    png_size: int | None = None
    """The side of the PNG files in shapes/; 256 pixels by default. A finished run draws them again."""
    workers: int | None = None
    """Processes that draw and score the shapes, for a slow --objective."""
    timeout: float | None = None
    """The seconds that one shape may take before it counts as a failure."""
    skip_errors: bool = False
    """Count a shape on which the objective raises an exception as a failure, and go on."""
    on_change: Literal["refuse", "reevaluate", "keep"] = "refuse"
    """What to do if the objective no longer gives the scores that the run holds."""


@dataclass(frozen=True, kw_only=True)
class MetaOptions:
    seed: int = 0
    """Decides every random draw."""
    evaluations: int = 25_000_000
    """The budget. The paper's is 100,000,000."""
    feature_map: Literal["nonlinear", "linear", "selection"] = "nonlinear"
    """The form of the evolved map."""
    mutation_control: Literal["static", "annealing", "gene"] = "static"
    """Keep the mutation rate at 0.125, lower it from 1 to 0.001 over the run, or evolve it with each map."""
    generations_control: Literal["static", "annealing", "gene"] = "static"
    """Give each map 5 generations, lower them from 50 to 1 over the run, or evolve them with each map."""
    repertoire: Literal["map", "cover"] = "map"
    """Keep the evolved map's elites, or choose poses from the database to cover many damages."""


StudyName = Literal["reconstruction", "expansion", "feature-maps", "damage"]


@dataclass(frozen=True, kw_only=True)
class StudyOptions:
    preset: Literal["quick", "paper"] = "quick"
    """quick takes minutes on a laptop; paper has the published settings."""
    repeats: int | None = None
    """Runs of each condition; the preset's by default. Raise it later to add runs."""
    seed: int = 0
    """Decides every random draw."""
    width: int | None = None
    """Of the VAEs in the expansion study, in place of the preset's. The paper's 4 needs a GPU."""
