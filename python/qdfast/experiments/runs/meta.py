"""Meta-evolution on the arm."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from qdfast import plot
from qdfast._base import checks
from qdfast._base.checks import Floats
from qdfast.experiments import arm_paper
from qdfast.experiments.options import MetaOptions
from qdfast.experiments.runs.folder import (
    CHECKPOINT,
    SUMMARY,
    already_finished,
    claimed,
    new_figure,
    summary_if_finished,
    write_arrays,
    write_figure,
    write_json,
)
from qdfast.meta import MetaEvolution
from qdfast.problems import arm
from qdfast.storage import State

_SHOWN_DAMAGES = [(0, 0.0), (0, 0.3), (0, 1.0), (2, -0.5), (4, 1.0), (7, -1.0)]


def run(out: Path, options: MetaOptions) -> State:
    """Run or resume, write the results into `out`, and return the summary."""
    seed, budget = checks.seed(options.seed), checks.integer("evaluations", options.evaluations)
    added = {"mutation_control": "static", "generations_control": "static"}
    with claimed(out, "meta", asdict(options), may_grow="evaluations", added=added):
        if summary := summary_if_finished(out, "evaluations", budget):
            return already_finished(out, summary)
        system = arm_paper.evolve_arm(
            feature_map=options.feature_map,
            mutation_control=options.mutation_control,
            generations_control=options.generations_control,
            evaluations=budget,
            seed=seed,
            checkpoint=out / CHECKPOINT,
            progress=True,
        )
        poses, costs = system.archive.data("solution"), {"evaluations": system.evaluations}
        if options.repertoire == "cover":
            poses, costs["further_evaluations_for_cover"] = arm_paper.cover_poses(system.database, seed)
        best_map = system.build(system.best_feature_map).data("solution")
        summary = arm_paper.score_poses(poses, seed) | costs
        del summary["coverage_by_offset"]
        summary["best_map_meta_fitness"] = arm_paper.mean_meta_fitness(best_map, seed)
        summary |= {"meta_generations": system.generation, "database_size": len(system.database)}
        (out / SUMMARY).unlink(missing_ok=True)  # that of a smaller budget
        _write(out, system, poses)
        write_json(out / SUMMARY, summary)
        return summary


def _write(out: Path, system: MetaEvolution, poses: Floats) -> None:
    objective, features, _, _ = arm.evaluate(poses)
    feature_map = system.feature_map
    write_arrays(
        out / "elites.npz", {"solution": poses, "objective": objective, "measures": feature_map(features)}
    )
    write_arrays(out / "history.npz", system.history)
    feature_map.save(out / "feature_map.npz")
    figure = new_figure(7, 4)
    ax = plot.history(system, ax=figure.add_subplot())
    ax.set(title=f"The mean of each meta-generation's {feature_map.form} maps", ylabel="meta-fitness (m)")
    write_figure(out / "meta_fitness.png", figure)
    write_figure(out / "reach.png", _reach_figure(poses))


def _reach_figure(poses: Floats) -> Figure:
    figure = new_figure(11, 5)
    axes = figure.subplots(2, 3, sharex=True, sharey=True)
    for ax, (joint, offset) in zip(axes.flat, _SHOWN_DAMAGES, strict=True):
        damage = arm.Damage(joint, offset=offset)
        reached = np.isin(np.arange(len(arm.TARGETS)), arm.reached_targets(poses, [damage]))
        ax.plot(*arm.reach(poses, damage).T, ".", color="0.75", markersize=1.5, label="gripper")
        ax.plot(*arm.TARGETS[reached].T, "o", markersize=2.5, label="target reached")
        ax.plot(*arm.TARGETS[~reached].T, "x", color="tab:red", markersize=3.5, label="target missed")
        name = f"Joint {joint}, offset {offset:+}" if offset else "Undamaged"
        ax.set(title=f"{name}: {reached.mean():.0%}", aspect="equal", xlabel="x (m)", ylabel="y (m)")
        ax.label_outer()
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3, markerscale=2)
    return figure
