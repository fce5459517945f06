"""Ways of stating one problem that must not change how well a one-call function solves it."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qdfast as qd
from small_problems import boxes

GENES, SIDE = 12, 16
OPTIMUM = np.linspace(0.4, 0.8, GENES)
CLASSIC = [qd.map_elites, qd.cma_me, qd.cma_mae, qd.voronoi_elites]
GRADIENT = [qd.cma_mega, qd.cma_maega]
WITHOUT_CELLS = [qd.voronoi_elites, qd.novelty_search, qd.dominated_novelty]

few = settings(max_examples=4)
sizes = st.sampled_from([1e-9, 3e-4, 0.7, 1e3, 2e8])
origins = st.sampled_from([-1000, -3, 0, 0.5, 40])


def plain(genes):
    """A sample of the bounds fills only the middle of these measures."""
    return 1 - np.abs(genes - OPTIMUM).mean(axis=1) * 2, genes.reshape(len(genes), 2, -1).mean(axis=2)


@dataclass(frozen=True)
class Statement:
    """Each unit is a size and an origin, which is counted in that size."""

    gene_units: tuple = ((1, 0),) * GENES
    measure_units: tuple = ((1, 0),) * 2
    objective_unit: tuple = (1, 0)
    order: tuple = tuple(range(GENES))
    x0: tuple | None = None
    is_counted: bool = False

    @property
    def bounds(self):
        return in_units(np.tile([[0], [1]], GENES), self.gene_units).T

    @property
    def ranges(self):
        return in_units(np.tile([[0], [SIDE]], 2), self.measure_units).T

    def decode(self, solutions):
        size, origin = np.transpose(self.gene_units)
        return (solutions / size - origin)[:, self.order]

    def evaluate(self, solutions):
        objective, measures = plain(self.decode(solutions))
        measures = counts(measures) if self.is_counted else SIDE * measures
        return in_units(objective, self.objective_unit), in_units(measures, self.measure_units)

    def evaluate_with_jacobian(self, solutions, needs_jacobian):
        slopes = np.empty((len(solutions), 3, GENES))
        slopes[:, 0] = -2 / GENES * np.sign(self.decode(solutions) - OPTIMUM)
        slopes[:, 1:] = np.eye(2).repeat(GENES // 2, axis=1) * 2 * SIDE / GENES
        sizes = np.array([self.objective_unit, *self.measure_units])[:, :1] / np.transpose(self.gene_units)[0]
        return qd.Result(*self.evaluate(solutions), jacobian=slopes * sizes)


def in_units(values, units):
    size, origin = np.transpose(units)
    return (values + origin) * size


def counts(measures):
    return np.floor(SIDE * measures).clip(0, SIDE - 1)


def score(algorithm, statement, seed):
    """The QD score of the solutions found, in the plain statement and on one grid for all."""
    options = {"bounds": statement.bounds, "evaluations": 20_000, "seed": seed}
    if algorithm is qd.meta_evolve:
        sizes = {"ranges": statement.ranges, "dims": (SIDE, SIDE), "feature_map": "selection"}
        found = algorithm(statement.evaluate, lambda elites: len(elites["objective"]), **sizes, **options)
    else:
        cells = {"ranges": statement.ranges, "dims": (SIDE, SIDE)}
        x0 = None if statement.x0 is None else in_units(np.array(statement.x0), statement.gene_units)
        own = {"measure_dim": 2} if algorithm in WITHOUT_CELLS else cells
        evaluate = statement.evaluate_with_jacobian if algorithm in GRADIENT else statement.evaluate
        found = algorithm(evaluate, x0=x0, **own, **options)
    objective, measures = plain(statement.decode(found.archive.data("solution")))
    best = np.zeros((SIDE, SIDE))
    np.maximum.at(best, tuple(counts(measures).astype(int).T), objective)
    return best.sum()


@cache
def usual_score(algorithm, statement):
    return np.median([score(algorithm, statement, seed) for seed in range(3)])


def assert_as_good(algorithm, statement, baseline=None):
    usual = usual_score(algorithm, baseline or Statement())
    assert usual > 110
    assert score(algorithm, statement, seed=3) == pytest.approx(usual, rel=0.06)


def units(count):
    return st.tuples(*[st.tuples(sizes, origins)] * count)


@pytest.mark.parametrize("algorithm", [*CLASSIC, qd.meta_evolve])
@few
@given(units(GENES), units(2), sizes)
def test_a_change_of_units(algorithm, genes, measures, objective):
    assert_as_good(algorithm, Statement(genes, measures, (objective, 0)))


@pytest.mark.parametrize("algorithm", [*GRADIENT, *WITHOUT_CELLS[1:], qd.discount_search])
def test_other_units_and_origins_of_everything(algorithm):
    genes, measures = ((1e-9, 40), (2e8, -3), (0.7, 0)) * (GENES // 3), ((1e3, -1000), (3e-4, 0.5))
    assert_as_good(algorithm, Statement(genes, measures, (1e-9, -1000)))
    assert_as_good(algorithm, Statement(genes[::-1], measures[::-1], (2e8, 1e6)))


@pytest.mark.parametrize("algorithm", [*CLASSIC, qd.meta_evolve])
@few
@given(st.sampled_from([-1e6, -1000, -1, -0.7, 3, 1e6]))
def test_a_shift_of_the_objective(algorithm, shift):
    assert_as_good(algorithm, Statement(objective_unit=(1, shift)))


@pytest.mark.parametrize("algorithm", [*CLASSIC, qd.meta_evolve])
@few
@given(st.permutations(range(GENES)))
def test_the_order_of_the_genes(algorithm, order):
    assert_as_good(algorithm, Statement(order=tuple(order)))


@pytest.mark.parametrize("algorithm", CLASSIC)
@few
@given(st.just(tuple(OPTIMUM)) | st.tuples(*[st.sampled_from([0, 0.2, 0.5, 1])] * GENES))
def test_a_start_at_x0(algorithm, x0):
    assert_as_good(algorithm, Statement(x0=x0))


@pytest.mark.parametrize("algorithm", [*CLASSIC, qd.meta_evolve])
@few
@given(st.tuples(*[st.tuples(st.sampled_from([1, 3, 7, 1000]), st.integers(-10_000, 10_000))] * 2))
def test_whole_number_measures_on_any_range(algorithm, measures):
    counted = Statement(is_counted=True)
    assert_as_good(algorithm, replace(counted, measure_units=measures), counted)


@few
@given(units(2), st.tuples(sizes, origins), st.permutations(range(2)))
def test_autove_finds_shapes_as_good_and_as_varied(gene_units, objective_unit, order):
    def find(statement):
        result = qd.auto_voronoi_elites(
            lambda genes: in_units(statement.decode(genes).mean(axis=1), statement.objective_unit),
            render=lambda genes: boxes(statement.decode(genes)),
            bounds=in_units(np.tile([[0], [1]], 2), statement.gene_units).T,
            measures="pixels",
            capacity=24,
            generations=30,
            seed=0,
        )
        return statement.decode(result.archive.data("solution")).mean(), qd.pure_diversity(
            result.bitmaps, metric="hamming"
        )

    usual = find(Statement(((1, 0),) * 2, order=(0, 1)))
    assert find(Statement(gene_units, objective_unit=objective_unit, order=order)) == pytest.approx(
        usual, rel=0.1
    )
