import re
import shutil
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import qdfast as qd
from qdfast import _core
from qdfast._base import checks
from qdfast.emitters.folding import Folding
from qdfast.emitters.strategies.cma import CMA
from qdfast.space import Space
from reference.cma import FUNCTIONS, our_evaluations, ours_on_bounds, pycma_evaluations, pycma_on_bounds


def search_from(elites, emitter, **more):
    archive = qd.GridArchive(solution_dim=len(elites[0]), dims=[10], ranges=[(0, 10)])
    archive.add(elites, np.zeros(len(elites)), np.arange(len(elites)))
    return qd.Search(archive, [emitter], seed=0, **more)


def test_gaussian_noise_is_normal_with_a_sigma_for_each_gene():
    children = search_from([[1, 2]], qd.GaussianEmitter(sigma=[0.1, 5], batch_size=20_000)).ask()
    assert stats.kstest(((children - [1, 2]) / [0.1, 5]).ravel(), "norm").pvalue > 0.01
    assert abs(np.corrcoef(children.T)[0, 1]) < 0.03


def test_iso_line_steps_along_the_line_between_elites():
    children = search_from([[0, 0], [10, 10]], qd.IsoLineEmitter(iso_sigma=0.01, batch_size=20_000)).ask()
    assert np.diff(children).std() == pytest.approx(0.01 * np.sqrt(2), rel=0.03)
    # Half of the pairs are one elite twice.
    assert children[children[:, 0] < 5, 0].std() == pytest.approx(2 / np.sqrt(2), rel=0.08)


def test_lattice_steps_and_starts_on_its_levels():
    children = search_from([[0.5, 0]], qd.LatticeEmitter(batch_size=40_000), bounds=[(0, 1)] * 2).ask()
    levels, counts = np.unique(children[:, 0], return_counts=True)
    assert levels.tolist() == [19 / 40, 20 / 40, 21 / 40]
    np.testing.assert_allclose(counts / 40_000, [0.0625, 0.875, 0.0625], atol=0.005)
    assert set(children[:, 1]) == {0, 1 / 40}
    start = search_from([[0.5]], qd.LatticeEmitter(), bounds=[(0, 1)], initial=2000).ask()
    np.testing.assert_array_equal(np.unique(start), np.arange(41) / 40)


@pytest.mark.parametrize(("name", "diagonal"), [("ellipsoid", False), ("cigar", False), ("ellipsoid", True)])
def test_cma_is_within_a_third_of_pycma(name, diagonal):
    ours, theirs = (
        np.median([count(FUNCTIONS[name], seed, diagonal=diagonal) for seed in range(5)])
        for count in (our_evaluations, pycma_evaluations)
    )
    assert ours < 1.3 * theirs < np.inf


@pytest.mark.parametrize("diagonal", [False, True])
def test_cma_finds_the_noise_of_repaired_samples(rng, diagonal):
    strategy, noise = CMA(2, 6, 8, diagonal=diagonal), rng.uniform(-1, 1, (2, 8, 6))
    for _ in range(9):
        strategy.update(noise, strategy.sample(noise)[..., 0].argsort())
    np.testing.assert_allclose(strategy.noise_of(strategy.sample(noise)), noise, atol=1e-9)


@pytest.mark.parametrize("bounds", [[(0, 1)] * 50, [(-1, 1), (0, 5)], [(0, None), (None, 0), None]])
def test_cma_samples_lie_inside_the_bounds_and_not_on_them(bounds):
    low, high = checks.bounds(bounds, open_ended=True).T
    corner = np.where(np.isfinite(low), low, 0)
    samples = search_from([corner], qd.CMAEmitter(sigma=0.5, batch_size=200), bounds=bounds, x0=corner).ask()
    assert samples[0].tolist() == corner.tolist()
    assert ((low < samples[1:]) & (samples[1:] < high)).all()
    assert samples.std(axis=0).min() > 0.2


@pytest.mark.parametrize("bounds", [None, [(-1, 1)] * 5])
def test_degenerate_cma_restarts_and_stays_finite(bounds):
    search = search_from(
        [[0] * 5], qd.CMAEmitter(sigma=0.3, batch_size=8, ranking="objective"), bounds=bounds
    )
    search.run(lambda x: (x[:, 0], x[:, 1]), 5000).run(lambda x: (np.zeros(len(x)), x[:, 1]), 50)
    assert search.archive.stats.failures == 0
    assert 0.05 < search.ask().std(axis=0).mean() < 1


def test_cma_goes_on_when_every_objective_is_below_threshold_min():
    archive = qd.GridArchive(solution_dim=5, dims=[10], ranges=[(-1, 1)], learning_rate=0.1, threshold_min=9)
    search = qd.Search(archive, [qd.CMAEmitter(sigma=0.3, batch_size=8)], x0=np.ones(5), seed=0)
    stats = search.run(lambda x: (-np.square(x).sum(axis=1), x[:, 0]), 1000).archive.stats
    assert (stats.failures, stats.obj_max) == (0, pytest.approx(0, abs=1e-9))


def test_thousands_of_genes_take_the_diagonal_form():
    problem = qd.problems.Sphere(3000)
    history = qd.cma_mae(
        problem, x0=np.zeros(3000), sigma=0.5, ranges=problem.ranges, batch_size=32, generations=90, seed=0
    ).history
    assert history["obj_max"][-1] > history["obj_max"][0] + 0.5


@pytest.mark.parametrize(
    ("low", "high", "steps", "divisor"), [(0, 100, 100, 1), (-37, 53, 30, 1), (1, 50, 49, 10)]
)
def test_lattice_levels_are_exact(low, high, steps, divisor):
    bounds, levels = [(low / divisor, high / divisor)], np.linspace(low, high, steps + 1).round() / divisor
    search = search_from([[levels[0]]], qd.LatticeEmitter(steps=steps, rate=1), bounds=bounds, initial=2000)
    assert set(search.ask()[:, 0]) == set(levels)
    assert set(search_from(levels[:10, None], *search.emitters, bounds=bounds).ask()[:, 0]) == set(
        levels[:11]
    )


def test_normal_draws_have_their_tails_and_the_same_bits_everywhere():
    draws = np.empty(4_000_000)
    _core.fill_normal(0, draws)
    tail = np.abs(draws[np.abs(draws) > 3.7])
    assert len(tail) == pytest.approx(2 * stats.norm.sf(3.7) * len(draws), rel=0.1)
    assert stats.kstest(tail, stats.truncnorm(3.7, np.inf).cdf).pvalue > 0.01
    assert zlib.crc32(draws.astype("<f8").data) == 0xB8DCC749


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("nm"), reason="needs binutils on Linux")
def test_the_core_takes_no_elementary_function_from_the_system():
    imported = subprocess.check_output(["nm", "--dynamic", "--undefined-only", _core.__file__], text=True)
    assert "malloc" in imported
    assert not re.findall(r" (?:exp|log|pow|sin|cos|tanh?|atan)2?f?(?:@|$)", imported, re.MULTILINE)


@given(
    st.sampled_from([(0, 1), (-3, np.inf), (-np.inf, 1e-6), (2, 2), (-np.inf, np.inf)]), st.floats(1e-3, 50)
)
def test_folding_is_smooth_stays_inside_and_has_an_inverse(bounds, sigma):
    folding = Folding(Space(2, [bounds, (0, 1)]), np.full(2, sigma))
    samples = np.tile(np.linspace(-4, 4, 40_001)[:, None] * max(1, 1 / sigma), folding.dim)
    solutions = folding.solutions(samples.copy())
    assert ((bounds[0] <= solutions[:, 0]) & (solutions[:, 0] <= bounds[1])).all()
    assert np.abs(np.diff(solutions, axis=0)).max() <= 1.001 * sigma * (samples[1, 0] - samples[0, 0])
    np.testing.assert_allclose(folding.solutions(folding.samples(solutions)), solutions, atol=1e-9)


def test_cma_finds_an_optimum_on_the_bounds_within_twice_the_evaluations_of_pycma():
    ours, theirs = (
        np.median([count(seed) for seed in range(5)]) for count in (ours_on_bounds, pycma_on_bounds)
    )
    assert ours < 2 * theirs < np.inf


@pytest.mark.parametrize("algorithm", [qd.cma_me, qd.cma_mae])
def test_cma_does_not_depend_on_the_level_of_a_constant_objective(algorithm):
    sphere = qd.problems.Sphere(20)

    def coverage(level):
        settings = {
            "x0": np.zeros(20),
            "sigma": 0.5,
            "ranges": sphere.ranges,
            "evaluations": 30_000,
            "seed": 0,
        }
        return algorithm(lambda x: (np.full(len(x), level), sphere(x)[1]), **settings).archive.stats.coverage

    assert [coverage(0), coverage(-1e6)] == pytest.approx([coverage(1)] * 2, abs=0.04)
    assert coverage(0) > 0.5


@pytest.mark.parametrize("algorithm", [qd.cma_me, qd.cma_mae])
@pytest.mark.parametrize("radius", [0.1, 1e-4])
def test_cma_shrinks_into_a_small_feasible_region(algorithm, radius):
    def evaluate(x):
        is_feasible = np.abs(x - 0.5).max(axis=1) < radius
        return np.where(is_feasible, -np.square(x - 0.3).sum(axis=1), np.nan), x[:, :2]

    cells = {"ranges": [(0.5 - radius, 0.5 + radius)] * 2, "dims": (10, 10)}
    search = algorithm(evaluate, bounds=[(0, 1)] * 40, x0=[0.5] * 40, evaluations=20_000, seed=0, **cells)
    assert len(search.archive) > 90


def test_cma_does_not_shrink_for_failures_that_strike_anywhere(rng):
    def coverage(failing):
        def evaluate(x):
            return np.where(rng.random(len(x)) < failing, np.nan, 0), x[:, :2]

        box = [(0, 1)] * 4
        budget = {"evaluations": round(1000 / (1 - failing)), "batch_size": 8}
        return len(qd.cma_me(evaluate, bounds=box, ranges=box[:2], initial=64, seed=0, **budget).archive)

    assert coverage(0.9) > 0.9 * coverage(0)


@pytest.mark.filterwarnings("ignore:.* evaluations failed")
def test_cma_keeps_its_step_where_only_one_gene_is_tight():
    def evaluate(x):
        return np.where(np.abs(x[:, 2] - 0.5) < 1e-3, 0, np.nan), x[:, :2]

    box = [(0, 1)] * 10
    search = qd.cma_me(evaluate, bounds=box, ranges=box[:2], x0=[0.5] * 10, evaluations=30_000, seed=0)
    assert len(search.archive) > 200  # a step of 0.1 is valid once in 125, and then nearly always new
