"""The tests behind a verdict, and each study's verdicts on made-up runs whose truth is known."""

import re

import numpy as np
import pytest
from scipy import stats

from qdfast.experiments.studies import STUDIES, claims
from qdfast.problems import arm

HOLDS, FAILS, OPEN = "holds", "does not hold", "too few runs to tell"


def test_verdicts_follow_the_data(rng):
    low, high = rng.normal(10, 1, 8), rng.normal(60, 3, 8)
    welch = stats.ttest_ind(high, low, equal_var=False)
    assert claims.exceeds("", "", high, low).test == f"Welch's t-test, p = {welch.pvalue:.2g}"
    verdicts = {
        HOLDS: [
            claims.exceeds("", "", high, low),
            claims.about("", "", low, 11),
            claims.ratio("", "", high, low, 6),
        ],
        FAILS: [
            claims.exceeds("", "", low, high),
            claims.about("", "", low, 30),
            claims.ratio("", "", high, low, 15),
        ],
        OPEN: [
            claims.exceeds("", "", low + 0.1, low),
            claims.exceeds("", "", high[:1], low),
            claims.about("", "", low, 15),
        ],
    }
    for verdict, judged in verdicts.items():
        assert [claim.verdict for claim in judged] == [verdict] * 3


def test_paired_tests_are_scipys(rng):
    before = rng.lognormal(3, 1, 8)
    after = before * rng.normal(1.2, 0.05, 8)
    low, high = np.exp(stats.ttest_rel(np.log(after), np.log(before)).confidence_interval(0.99))
    assert f"ratio: {low:.3g} to {high:.3g};" in claims.ratio("", "", after, before, 1, paired=True).test
    wanted = f"Paired t-test, p = {stats.ttest_rel(after, before).pvalue:.2g}"
    assert claims.exceeds("", "", after, before, paired=True).test == wanted


ONES, VARIED = np.ones(3), np.array([0.1, 0.7, 2.3])


@pytest.mark.parametrize(
    ("claim", "needs"),
    [
        (claims.exceeds("", "", 2 * ONES, ONES), "runs that vary"),
        (claims.exceeds("", "", ONES, 2 * ONES), "runs that vary"),
        (claims.exceeds("", "", 0 * ONES, 0 * ONES), "runs that vary"),
        (claims.exceeds("", "", np.array([0.1 + 0.2, 0.3, 0.3]), 0 * ONES), "runs that vary"),
        (claims.exceeds("", "", VARIED + 0.1, VARIED, paired=True), "differences that vary"),
        (claims.ratio("", "", 6 * ONES, ONES, 6), "runs that vary"),
        (claims.ratio("", "", 6 * VARIED, VARIED, 6, paired=True), "differences that vary"),
        (claims.about("", "", ONES, 1), "runs that vary"),
        (claims.exceeds("", "", np.array([5, 6, np.nan]), VARIED), "finite values"),
    ],
)
def test_without_a_spread_there_is_no_verdict(claim, needs):
    assert (claim.test, claim.verdict) == (f"needs {needs}", OPEN)


def test_one_constant_sample_is_a_fixed_figure_to_test_against():
    claim = claims.exceeds("", "", VARIED + 30, ONES)
    wanted = f"Welch's t-test, p = {stats.ttest_1samp(VARIED + 30, 1).pvalue:.2g}"
    assert (claim.test, claim.verdict) == (wanted, HOLDS)


def check(name, preset, result_of, rows):
    """A row has words of the claim, the paper's word, the means, a pattern of the test, and the verdict."""
    rng, study = np.random.default_rng(0), STUDIES[name]

    def near(value):
        return value * rng.uniform(0.999, 1.001, np.shape(value))

    results = [run.arguments | result_of(near, **run.arguments) for run in study.runs(preset, 4, 0)]
    for claim, (words, paper, means, test, verdict) in zip(study.claims(results), rows, strict=True):
        assert words in claim.claim
        assert (claim.paper, claim.verdict) == (paper, verdict), claim
        assert re.search(test, claim.test), claim
        shown = [float(mean.replace(",", "")) for mean in re.findall(r"(\S+) ±", claim.ours)]
        assert shown == pytest.approx(means, rel=0.03), claim


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_reconstruction(preset):
    """The shapes and sizes differ far more than the tasks, so only paired tests can tell these apart."""
    errors = {"baseline": 2.0, "recombination": 2.2, "interpolation": 1.8, "extrapolation": 2.4}
    distances = {"baseline": 4.0, "recombination": 4.8, "interpolation": 3.4, "extrapolation": 5.2}

    def result_of(near, task, shape, latent_dim, **_):
        scale = (shape + 1) / 3 * latent_dim / (28 / 3)  # its mean is 1
        return {
            "error": near(scale * errors[task] / 100),
            "latent_distance": near(scale * distances[task]),
            "epochs_to_converge": near(900),
        }

    similar = "paired ratio.*needs 0.8 to 1.25"
    timing = ("needs 667 to 1,500", HOLDS) if preset == "paper" else ("needs the paper preset", OPEN)
    rows = [
        ("of recombination exceeds that of baseline", "higher", [2.2, 2], "Paired", HOLDS),
        ("of interpolation exceeds that of baseline", "higher", [1.8, 2], "Paired", FAILS),
        ("of extrapolation exceeds that of recombination", "higher", [2.4, 2.2], "Paired", HOLDS),
        ("of extrapolation exceeds that of interpolation", "higher", [2.4, 1.8], "Paired", HOLDS),
        ("distances in recombination", "similar", [4.8, 4], similar, HOLDS),
        ("distances in interpolation", "similar", [3.4, 4], similar, HOLDS),
        ("distances in extrapolation", "similar", [5.2, 4], similar, FAILS),
        ("in about 1,000 epochs", "1,000", [900], *timing),
    ]
    check("reconstruction", preset, result_of, rows)


def test_expansion():
    diversities = {"R PS": 50, "R LS": 30, "R LS 0.5": 70, "C PS": 60, "C LS": 54, "C LS 0.5": 80}

    def result_of(near, latent_dim, **_):
        latent = 360 if latent_dim == 32 else 450
        objectives = {"R PS": 290, "C PS": 310, "R LS": latent - 20, "C LS": latent + 20}
        return {f"{key} diversity": near(value) for key, value in diversities.items()} | {
            f"{key} objective": near(value) for key, value in objectives.items()
        }

    rows = [
        ("than LS from a random start", "p < 0.01", [50, 30], "Paired", HOLDS),
        ("when both continue", "p < 0.01", [60, 54], "Paired", HOLDS),
        ("gap is larger in R than in C", "it shrinks", [20, 6], "Paired", HOLDS),
        ("PS is more diverse in C than in R", "not claimed", [60, 50], "Paired", HOLDS),
        ("LS is more diverse in C than in R", "not claimed", [54, 30], "Paired", HOLDS),
        ("LS has the higher summed objective", "higher", [420, 300], "Paired", HOLDS),
        ("larger below latent size 32", "weaker at 32", [150, 60], "Welch", HOLDS),
        ("at a threshold of 0.5", "not claimed", [55, 75], "Paired", FAILS),
    ]
    check("expansion", "quick", result_of, rows)


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_feature_maps(preset):
    finals = {"nonlinear": 16_000, "selection": 2500, "linear": 4000, "position": 14_000, "polar": 30_000}
    shares_by_10_and_20_million = {"nonlinear": (0.1, 0.8), "linear": (0.6, 0.9), "selection": (0.2, 0.3)}

    def result_of(near, condition, **_):
        final = finals.get(condition, 20_000)
        shares = np.repeat([0, *shares_by_10_and_20_million.get(condition, (0, 0)), 1], [5, 10, 10, 76])
        return {"meta_fitness": near(final), "elites": near(3500), "curve": near(500 + final * shares)}

    timing = [
        ("Nonlinear maps make most", "a slow start, then a climb", [0.7], "needs above 0.5", HOLDS),
        ("Linear maps level off", "an early plateau", [0.9], "needs above 0.5", HOLDS),
        ("Selection maps level off", "an early plateau", [0.3], "needs above 0.5", FAILS),
    ]
    if preset == "quick":
        timing = [(words, "Figure 1", [], "needs the paper preset", OPEN) for words, *_ in timing]
    rows = [
        ("of about 15,000", "15,000", [16_000], "needs 10,000 to 22,500", HOLDS),
        ("about 3,000 elites", "3,000", [3500], "needs 2,000 to 4,500", HOLDS),
        ("beat selection maps", "higher", [16_000, 2500], "Welch", HOLDS),
        ("selection maps about 6-fold", "6", [16_000, 2500], "the ratio.*needs 4 to 9", HOLDS),
        ("beat linear maps", "higher", [16_000, 4000], "Welch", HOLDS),
        ("linear maps about 15-fold", "15", [16_000, 4000], "the ratio.*needs 10 to 22.5", FAILS),
        *timing,
        ("position map matches", "not in the paper", [14_000, 16_000], "needs 0.667 to 1.5", HOLDS),
        ("polar map matches", "not in the paper", [30_000, 16_000], "needs 0.667 to 1.5", FAILS),
        ("Random poses beat them", "not in the paper", [20_000, 16_000], "Welch", HOLDS),
    ]
    check("feature-maps", preset, result_of, rows)


def test_damage():
    severe = {"position": 40, "polar": 45, "joint_pair_angle": 55, "angle_sum": 35, "linear": 60}
    severe |= {"selection": 76, "nonlinear": 70, "random": 85, "cover": 95}
    mild = {"position": 84, "polar": 65}
    offsets = np.abs(np.unique([damage.offset for damage in arm.TEST_DAMAGES]))

    def result_of(near, condition, **_):
        percent = np.select(
            [offsets > 0.65, offsets < 0.35], [severe[condition], mild.get(condition, 90)], 80
        )
        return {
            "coverage_by_offset": near(percent / 100),
            "mean_objective": near(-0.03 if condition == "nonlinear" else -0.08),
        } | ({"cover": result_of(near, "cover")} if condition == "nonlinear" else {})

    comparable, ours = "the ratio.*needs 0.909 to 1.1$", "not in the paper"
    rows = [
        *(
            (f"more than {other}", "highest", [70, value], "Welch", HOLDS if value < 70 else FAILS)
            for other, value in list(severe.items())[:6]
        ),
        ("within 10% of position", "comparable", [90, 84], comparable, HOLDS),
        ("within 10% of polar", "comparable", [90, 65], comparable, FAILS),
        ("Random poses cover more", ours, [85, 79], "Welch", HOLDS),
        ("better objective than random", ours, [-0.03, -0.08], "Welch", HOLDS),
        ("cover repertoire covers more", ours, [89, 79], "Paired", HOLDS),
    ]
    check("damage", "quick", result_of, rows)
