"""Which form of feature map evolves the best measures?"""

import math

import numpy as np

from qdfast._base.checks import Floats
from qdfast.experiments.runs.folder import new_figure
from qdfast.experiments.studies import arm_runs, charts, claims
from qdfast.experiments.studies.arm_runs import COLOURS, CURVE_POINTS, FORMS
from qdfast.experiments.studies.study import Picture, Study, column
from qdfast.storage import State


def judge(results: list[State]) -> list[claims.Claim]:
    budget = results[0]["budget"]

    def final(condition: str) -> Floats:
        return column(results, "meta_fitness", condition=condition)

    def share(condition: str, evaluations: float) -> Floats:
        """How much of its whole gain each run had made by then. Neighbouring points smooth the noise."""
        curves, point = (
            column(results, "curve", condition=condition),
            round(CURVE_POINTS * evaluations / budget),
        )
        start, final = curves[:, 0], curves[:, -CURVE_POINTS // 10 :].mean(axis=1)
        return np.asarray(
            (curves[:, point - 1 : point + 2].mean(axis=1) - start) / np.maximum(final - start, 1)
        )

    nonlinear, elites = final("nonlinear"), column(results, "elites", condition="nonlinear")
    climb = "Nonlinear maps make most of their gain between 10 and 20 million evaluations"
    plateaus = {
        form: f"{form.capitalize()} maps level off: most of their gain comes by 20 million"
        for form in FORMS[1:]
    }
    if budget >= 40_000_000:
        timing = [
            claims.between(
                climb,
                "a slow start, then a climb",
                share("nonlinear", 20e6) - share("nonlinear", 10e6),
                0.5,
                math.inf,
            ),
            *(
                claims.between(text, "an early plateau", share(form, 20e6), 0.5, math.inf)
                for form, text in plateaus.items()
            ),
        ]
    else:
        timing = [
            claims.untested(text, "Figure 1", f"runs end at {budget:,}")
            for text in (climb, *plateaus.values())
        ]
    return [
        claims.about("Nonlinear maps reach a meta-fitness of about 15,000 m", "15,000", nonlinear, 15_000),
        claims.about("They hold about 3,000 elites", "3,000", elites, 3000),
        claims.exceeds("They beat selection maps", "higher", nonlinear, final("selection")),
        claims.ratio("They beat selection maps about 6-fold", "6", nonlinear, final("selection"), 6),
        claims.exceeds("They beat linear maps", "higher", nonlinear, final("linear")),
        claims.ratio("They beat linear maps about 15-fold", "15", nonlinear, final("linear"), 15),
        *timing,
        *(
            claims.ratio(
                f"A plain {space} map matches them on meta-fitness",
                "not in the paper",
                final(space),
                nonlinear,
                1,
            )
            for space in ("position", "polar")
        ),
        claims.exceeds(
            "Random poses beat them on meta-fitness", "not in the paper", final("random"), nonlinear
        ),
    ]


def draw(results: list[State]) -> list[Picture]:
    curves, finals = new_figure(7.5, 4.2), new_figure(7.5, 3.8)
    ax = curves.add_subplot(xlabel="evaluations (millions)", ylabel="meta-fitness (m)")
    marks = np.linspace(0, results[0]["budget"] / 1e6, CURVE_POINTS + 1)
    for form in FORMS:
        charts.band(ax, marks, column(results, "curve", condition=form), color=COLOURS[form], label=form)
    ax.legend()
    samples = {name: column(arm_runs.with_cover(results), "meta_fitness", condition=name) for name in COLOURS}
    charts.bars(finals.add_subplot(xlabel="final meta-fitness (m)"), samples, list(COLOURS.values()))
    return [
        Picture("meta_fitness", "After Figure 1: meta-fitness over the run, mean ± SD.", curves),
        Picture(
            "final_meta_fitness", "Every repertoire on the same meta-fitness. Each dot is a run.", finals
        ),
    ]


STUDY = Study(
    title="Feature maps",
    source=arm_runs.SOURCE,
    notes=["The meta-fitness ignores the objective, and so do random poses. The table of runs gives both."],
    repeats=arm_runs.REPEATS,
    runs=arm_runs.runs,
    probe=arm_runs.probe,
    claims=judge,
    pictures=draw,
)
