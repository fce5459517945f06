"""The two papers' systems, each in one call."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, TypedDict, Unpack

from numpy.typing import ArrayLike

from qdfast._base import checks
from qdfast.algorithms.earlier import earlier_state
from qdfast.algorithms.sizes import meta_batch_size_for, start_size_for
from qdfast.autove import AutoVE
from qdfast.autove.drawing import Objective, ObjectiveInput, Render
from qdfast.autove.family import DEFAULT_NOVELTY
from qdfast.autove.form import Phenotype
from qdfast.autove.latent_space import vae_class
from qdfast.autove.own_encoder import Encoder
from qdfast.emitters import Emitter, from_settings
from qdfast.meta import MetaEvolution
from qdfast.meta.control import Control
from qdfast.meta.scoring import MetaFitness
from qdfast.meta.system import GENERATIONS_PER_MAP, POPULATION, START_SIZE, Method, default_emitters
from qdfast.search import Evaluate
from qdfast.search.options import RunOptions, refuse_unknown, select
from qdfast.space.variables import is_described
from qdfast.storage import PathLike

if TYPE_CHECKING:
    import torch

    from qdfast.autove.vae import VAE


class _VAESizes(TypedDict, total=False):
    latent_dim: int
    width: int
    device: str | torch.device


class _AutoVESettings(TypedDict, total=False):
    novelty: float | None
    search: Literal["parameter", "latent"] | None
    measures: Literal["vae", "pixels", "encoder"]
    phenotype: Phenotype | None
    vae: VAE | None
    capacity: int
    initial: ArrayLike | None
    batch_size: int
    sigma: float
    threshold: float | None
    solid: bool | None
    epochs: int | None
    preset: Literal["fast", "sharp", "paper"] | None
    kl_loss: Literal["linear", "absolute"]
    retrain_every: int | None
    retrain_growth: int
    retrain_epochs: int
    seed: int | None


class _MetaSettings(TypedDict, total=False):
    feature_map: Method
    dims: Sequence[int] | None
    hidden: int
    emitters: Sequence[Emitter] | None
    initial: int | ArrayLike
    population: int
    generations_per_map: int
    mutation_control: Control
    generations_control: Control
    capacity: int | None
    bin_size: int
    seed: int | None


class AutoVEOptions(_VAESizes, _AutoVESettings, RunOptions):
    pass


class MetaOptions(_MetaSettings, RunOptions):
    pass


def auto_voronoi_elites(
    objective: Objective | None = None,
    *,
    render: Render | None = None,
    encoder: Encoder | None = None,
    bounds: ArrayLike | None = None,
    images: ArrayLike | PathLike | None = None,
    generations: int | None = None,
    objective_takes: ObjectiveInput | None = None,
    **options: Unpack[AutoVEOptions],
) -> AutoVE:
    """AutoVE: give `images` to get more of their family, or `bounds` and `render` to search parameters.

    `images` may also be a folder. In a latent search from them, `novelty` is 0.5 by default. `latent_dim`,
    `width` and `device` make a `VAE`, in place of `vae`. Every other argument is that of `AutoVE` or of
    `AutoVE.run`.
    """
    _refuse_forms("auto_voronoi_elites", options, bounds=bounds)
    refuse_unknown(options, AutoVEOptions)
    settings = select(options, _AutoVESettings)
    sizes, names = select(options, _VAESizes), None
    checkpoint = options.get("checkpoint") if sizes or images is not None else None  # only these depend on it
    earlier = earlier_state(checkpoint, AutoVE.kind).get("settings", {})
    is_latent = bounds is None or settings.get("search") == "latent"
    if images is not None and is_latent and earlier.get("novelty", DEFAULT_NOVELTY) is not None:
        settings.setdefault("novelty", DEFAULT_NOVELTY)
    if encoder is not None:
        settings.setdefault("measures", "encoder")
    if sizes:
        if settings.get("vae") is not None:
            raise TypeError(f"give vae= or {next(iter(sizes))}=, not both")
        if (earlier.get("vae") or {}).get("seed") is not None:  # as in a run that 0.1.0 began
            settings["vae"] = vae_class()(**sizes, seed=settings.get("seed") or 0)
    if isinstance(images, str | os.PathLike):
        from qdfast.images.files import DEFAULT_SIDE
        from qdfast.images.resuming import read_for_run

        images, names, _ = read_for_run(images, DEFAULT_SIDE, None, saved_checksum=earlier.get("images"))
    system = AutoVE(bounds=bounds, images=images, **settings)
    system.engine.example_names = names
    if sizes and settings.get("vae") is None:
        system.engine.latent_space.take_sizes_and_device(vae_class()(**sizes))
    return system.run(
        objective,
        render=render,
        encoder=encoder,
        generations=generations,
        objective_takes=objective_takes,
        **select(options, RunOptions),
    )


def meta_evolve(
    evaluate: Evaluate,
    meta_fitness: MetaFitness,
    *,
    bounds: ArrayLike,
    ranges: ArrayLike,
    evaluations: int = 1_000_000,
    whole_generations: bool = False,
    **options: Unpack[MetaOptions],
) -> MetaEvolution:
    """QD meta-evolution: find the measures whose map scores best on your `meta_fitness`.

    Every argument is that of `MetaEvolution` or of `MetaEvolution.run`, but `feature_map` is "auto" by
    default. Below 200,000 evaluations, the default batches are smaller, so that 20 meta-generations fit, and
    below 20,000 so is the start.
    """
    _refuse_forms("meta_evolve", options, bounds=bounds, ranges=ranges)
    refuse_unknown(options, MetaOptions)
    budget, settings = checks.integer("evaluations", evaluations), select(options, _MetaSettings)
    system = MetaEvolution(
        bounds=bounds, ranges=ranges, **_with_defaults(settings, budget, options.get("checkpoint"))
    )
    running = select(options, RunOptions)
    return system.run(
        evaluate, meta_fitness, evaluations=budget, whole_generations=whole_generations, **running
    )


def _refuse_forms(method: str, options: Mapping[str, object], **limits: object) -> None:
    for name in (name for name, given in limits.items() if is_described(given)):
        raise TypeError(f"{method} does not support names or variables in {name}=; give (low, high) pairs")
    for name in options.keys() & {"minimize", "noisy", "objectives", "mutate", "warm_start"}:
        advice = "negate the objective" if name == "minimize" else "map_elites does"
        raise TypeError(f"{method} does not support {name}=; {advice}")


def _with_defaults(settings: _MetaSettings, budget: int, checkpoint: PathLike | None) -> _MetaSettings:
    """Adds the form, the start and the emitters of the checkpoint, or else those that suit the budget."""
    form: Method = "auto"
    if earlier := earlier_state(checkpoint, MetaEvolution.kind).get("settings"):
        initial, emitters = earlier["initial"], [from_settings(each) for each in earlier["emitters"]]
        form = earlier["feature_map"]
    else:
        maps = checks.integer("population", settings.get("population", POPULATION))
        each = checks.integer("generations_per_map", settings.get("generations_per_map", GENERATIONS_PER_MAP))
        initial = start_size_for(budget, most=START_SIZE)
        emitters = default_emitters(meta_batch_size_for(budget, maps * each))
    given = settings.get("emitters")
    return (
        _MetaSettings(feature_map=form, initial=initial)
        | settings
        | _MetaSettings(emitters=emitters if given is None else given)
    )
