import numpy as np
import pytest

import qdfast as qd
from small_problems import BOUNDS, RANGES, bowl

ALGORITHMS = [qd.map_elites, qd.cma_me, qd.cma_mae, qd.voronoi_elites]


def projection(genes):
    """The sample that a search starts from fills only the middle of these measures."""
    return -np.square(genes - 0.7).sum(axis=1), genes.reshape(len(genes), 2, -1).mean(axis=2)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_units_do_not_matter(algorithm):
    def coverage(shift=0, factor=1, scale=1):
        def evaluate(solutions):
            objective, measures = projection(solutions / scale)
            return objective * factor + shift, measures

        bounds = [(0, top) for top in scale * np.ones(12)]
        search = algorithm(evaluate, bounds=bounds, ranges=[(0, 1)] * 2, evaluations=40_000, seed=0)
        return len(np.unique(np.floor(search.archive.data("measures") * 15.99), axis=0)) / 256

    plain = coverage()
    assert plain > 0.75
    for other in coverage(shift=-1000), coverage(factor=1e-9), coverage(scale=np.tile([1e-6, 1e4], 6)):
        assert other == pytest.approx(plain, abs=0.08)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_budget_batch_size_and_resuming(algorithm, tmp_path):
    def run(evaluations, **more):
        return algorithm(
            bowl, bounds=BOUNDS, ranges=RANGES, evaluations=evaluations, batch_size=101, seed=0, **more
        )

    run(505, checkpoint=tmp_path / "file")
    resumed = run(1010, checkpoint=tmp_path / "file")
    assert np.diff(resumed.history["evaluations"], prepend=0).tolist() == [101] * 10
    np.testing.assert_equal(resumed.archive.data(), run(1010).archive.data())


def test_many_measures_get_a_cvt():
    search = qd.map_elites(lambda x: (x[:, 0], x), bounds=[(0, 1)] * 6, ranges=[(0, 1)] * 6, generations=2)
    assert isinstance(search.archive, qd.CVTArchive)


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="'generation'"):
        qd.map_elites(bowl, bounds=BOUNDS, ranges=RANGES, generation=3)
    with pytest.raises(TypeError, match="bounds="):
        qd.cma_me(bowl, ranges=RANGES)
    with pytest.raises(ValueError, match=r"measures must have shape \(256, 3\), got \(256, 2\)"):
        qd.cma_mae(bowl, bounds=BOUNDS, ranges=[(0, 1)] * 3)


def test_ranges_in_other_units_are_pointed_out():
    with pytest.warns(RuntimeWarning, match=r"100% outside ranges\[1\]"):
        qd.map_elites(bowl, bounds=BOUNDS, ranges=[(-1, 1), (100, 200)], generations=2)
