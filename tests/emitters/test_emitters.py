import numpy as np
import pytest
from scipy import stats

import qdfast as qd
from qdfast._base import checks
from qdfast.emitters.strategies.cma import CMA
from reference.cma import FUNCTIONS, our_evaluations, pycma_evaluations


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
    low, high = checks.intervals("bounds", bounds, open_ended=True).T
    corner = np.where(np.isfinite(low), low, 0)
    samples = search_from([corner], qd.CMAEmitter(sigma=0.5, batch_size=200), bounds=bounds, x0=corner).ask()
    assert ((low < samples) & (samples < high)).all()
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
        problem, x0=np.zeros(3000), sigma=0.5, ranges=problem.ranges, batch_size=32, generations=60, seed=0
    ).history
    assert history["obj_max"][-1] > history["obj_max"][0] + 0.5
