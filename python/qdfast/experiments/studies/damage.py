"""Which repertoire still reaches its targets when the arm is damaged?"""

import numpy as np

from qdfast._base.checks import Floats
from qdfast.experiments.runs.folder import new_figure
from qdfast.experiments.studies import arm_runs, charts, claims
from qdfast.experiments.studies.arm_runs import COLOURS, FORMS
from qdfast.experiments.studies.study import Picture, Study, column, select
from qdfast.problems import arm
from qdfast.storage import State

_OFFSETS = np.unique([damage.offset for damage in arm.TEST_DAMAGES])
_SEVERE, _MILD = np.abs(_OFFSETS) >= 0.7, np.abs(_OFFSETS) <= 0.3


def judge(results: list[State]) -> list[claims.Claim]:
    rows = arm_runs.with_cover(results)

    def percent(condition: str, offsets: np.ndarray | slice = slice(None)) -> Floats:
        return np.asarray(
            100 * column(rows, "coverage_by_offset", condition=condition)[:, offsets].mean(axis=1)
        )

    def objective(condition: str) -> Floats:
        return column(rows, "mean_objective", condition=condition)

    severe, mild, ours = percent("nonlinear", _SEVERE), percent("nonlinear", _MILD), "not in the paper"
    return [
        *(
            claims.exceeds(
                f"At severe damage, nonlinear covers more than {other}",
                "highest",
                severe,
                percent(other, _SEVERE),
            )
            for other in (*arm.SPACES, *FORMS[1:])
        ),
        *(
            claims.ratio(
                f"At mild damage, it is within 10% of {other}",
                "comparable",
                mild,
                percent(other, _MILD),
                1,
                1.1,
            )
            for other in ("position", "polar")
        ),
        claims.exceeds(
            "Random poses cover more than nonlinear", ours, percent("random"), percent("nonlinear")
        ),
        claims.exceeds(
            "Nonlinear has a better objective than random poses",
            ours,
            objective("nonlinear"),
            objective("random"),
        ),
        claims.exceeds(
            "The cover repertoire covers more than nonlinear",
            ours,
            percent("cover"),
            percent("nonlinear"),
            paired=True,
        ),
    ]


def cost_of_cover(results: list[State]) -> list[str]:
    """Runs from qdfast 0.1.0 did not keep this count."""
    covers = select(arm_runs.with_cover(results), condition="cover")
    counts = column([cover for cover in covers if "further_evaluations" in cover], "further_evaluations")
    cost = claims.spread(counts) if len(counts) else "not recorded in these runs"
    return [f"Evaluations beyond the budget to choose the cover repertoire: {cost}."]


def draw(results: list[State]) -> list[Picture]:
    rows, curves, means = arm_runs.with_cover(results), new_figure(9, 4.8), new_figure(9, 3.8)
    ax = curves.add_subplot(xlabel="offset of the damaged joint (half turns)", ylabel="targets reached (%)")
    middle = len(_OFFSETS) // 2
    for name, colour in COLOURS.items():
        damaged, whole = (
            column(rows, key, condition=name) for key in ("coverage_by_offset", "coverage_undamaged")
        )
        style = "-" if name in FORMS else "--" if name in arm.SPACES else ":"
        across, shares = np.insert(_OFFSETS, middle, 0), np.insert(damaged, middle, whole, axis=1)
        charts.band(ax, across, 100 * shares, color=colour, linestyle=style, label=name)
    curves.legend(loc="outside right center")
    panels = {
        "targets reached over the 160 damages (%)": ("coverage", 100),
        "mean objective": ("mean_objective", 1),
    }
    for ax, (label, (key, scale)) in zip(means.subplots(1, 2, sharey=True), panels.items(), strict=True):
        charts.bars(
            ax, {name: scale * column(rows, key, condition=name) for name in COLOURS}, list(COLOURS.values())
        )
        ax.set_xlabel(label)
    return [
        Picture("coverage", "After Figure 2: coverage against the damage, mean ± SD.", curves),
        Picture(
            "coverage_and_objective",
            "What each repertoire covers, and at what objective. Each dot is a run.",
            means,
        ),
    ]


STUDY = Study(
    title="Damage recovery",
    source=arm_runs.SOURCE,
    notes=[
        "Coverage is in percent. Severe damage is an offset of 0.7 or more; mild, of 0.3 or less.",
        "The cover repertoire grows from each nonlinear run's database, and sees none of the test's damages.",
    ],
    repeats=arm_runs.REPEATS,
    runs=arm_runs.runs,
    probe=arm_runs.probe,
    claims=judge,
    pictures=draw,
    measured_notes=cost_of_cover,
)
