"""The parts of the model-guided emitters, against plain references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.stats import norm

import qdfast as qd
from qdfast.emitters.models import process
from qdfast.emitters.models.base import Layout, are_new
from qdfast.emitters.models.features import Features
from qdfast.emitters.models.mutants import mutants
from qdfast.emitters.models.network import Network
from qdfast.emitters.models.observations import Observations
from qdfast.emitters.models.outlook import Outlook, are_penalties
from qdfast.emitters.models.picking import Prospects, pick
from qdfast.emitters.models.steering import follow_slopes
from reference import models
from small_forms import BOUNDS

seeds = st.integers(0, 1000)
ONE_OF_EACH = Layout(slice(0, 1), slice(1, 2), slice(2, 2))


def sample(seed, rows=12):
    rng = np.random.default_rng(seed)
    return (
        rng.uniform(-2, 1, 8),
        rng.uniform(-0.5, 0.5, (rows, 3)),
        rng.normal(3, 2, rows),
        rng.uniform(-1, 1, (5, 3)),
    )


@given(seeds)
def test_a_process_gives_the_textbook_posterior_and_its_slopes(seed):
    settings, inputs, outputs, queries = sample(seed)
    model = process.Process(settings, np.vstack([inputs, [9] * 3]), np.append(outputs, np.nan)[:, None])
    mean, deviation = models.posterior(settings, inputs, outputs, queries)
    (means, errors), (also, slopes) = model.predict_with_errors(queries), model.predict_with_slopes(queries)
    np.testing.assert_allclose([means[:, 0], also[:, 0], model.predict(queries)[:, 0]], [mean] * 3, atol=1e-6)
    np.testing.assert_allclose(errors[:, 0] / errors[0, 0], deviation / deviation[0], 1e-6)
    np.testing.assert_allclose(slopes, models.slopes(model.predict, queries, 1e-5), atol=1e-4)


@given(seeds)
def test_the_surprise_is_the_likelihood_and_has_its_gradient(seed):
    settings, inputs, outputs, _ = sample(seed)
    value, gradient = process.surprise(settings, inputs, outputs[:, None])
    prior = np.square((settings - process.first_settings(3)[0])[5:]).sum() / 8
    assert prior - value - 6 * np.log(2 * np.pi) == pytest.approx(
        models.log_likelihood(settings, inputs, outputs)
    )
    numeric = approx_fprime(settings, lambda each: process.surprise(each, inputs, outputs[:, None])[0], 1e-6)
    np.testing.assert_allclose(gradient, numeric, rtol=1e-3, atol=1e-2)


def test_tuning_finds_the_gene_that_matters_and_gives_fair_errors(rng):
    inputs = rng.uniform(-0.5, 0.5, (400, 4))
    outputs = np.column_stack([np.sin(12 * inputs[:, 2]) + rng.normal(0, 0.1, 400), inputs[:, 0]])
    settings = process.tuned(process.first_settings(4, 2), inputs[:100], outputs[:100], ONE_OF_EACH, rng)
    assert np.delete(settings[0, 5:], 2).min() > settings[0, 7] + 1
    model = process.Processes(settings, inputs[:100], outputs[:100], ONE_OF_EACH)
    means, errors = model.predict_with_errors(inputs[100:])
    assert ((means - outputs[100:]) / errors)[:, 0].std() == pytest.approx(1, abs=0.25)
    assert np.abs(means - outputs[100:])[:, 1].max() < 0.005


def test_the_network_learns_past_gaps_and_cliffs_and_knows_its_slopes(rng):
    inputs, network = rng.uniform(-0.5, 0.5, (1500, 5)), Network(5, 2)
    truth = np.column_stack([1e6 * np.tanh(3 * inputs.sum(axis=1)), 1e-6 * inputs[:, 0] * inputs[:, 1]])
    outputs = truth.copy()
    outputs[::3, 0], outputs[::40] = np.nan, -4 * truth.std(axis=0)
    network.train(inputs, outputs, 400, rng)
    assert (network.misfit(inputs, truth) < 0.1 * truth.std(axis=0)).all()
    means, slopes = network.predict_with_slopes(inputs[:20])
    np.testing.assert_equal(means, network.predict(inputs[:20]))
    units = truth.std(axis=0)[:, None]
    np.testing.assert_allclose(
        slopes / units, models.slopes(network.predict, inputs[:20], 3e-3) / units, atol=0.05
    )


def test_steering_reaches_the_best_solution_of_a_place_within_bounds_and_limits(rng):
    class Exact:
        """The objective wants every gene at 0.3, but the last must stay below 0."""

        def predict_with_slopes(self, x):
            means = np.column_stack([-np.square(x - 0.3).sum(axis=1), x[:, 0] + x[:, 1], x[:, 3]])
            fixed = np.broadcast_to([[1.0, 1, 0, 0], [0, 0, 0, 1]], (len(x), 2, 4))
            return means, np.hstack([-2 * (x - 0.3)[:, None], fixed])

    features = Features(qd.Space(4, [(-0.5, 0.5), (-0.1, 0.1), (-0.5, 0.5), (-0.5, 0.5)]), np.ones(4))
    inputs, layout = rng.uniform(-0.1, 0.1, (20, 4)), ONE_OF_EACH._replace(limits=slice(2, 3))
    for _ in range(2):
        shifts, lengths = 0.5 - inputs[:, :2].sum(axis=1, keepdims=True), np.full(20, 0.3)
        inputs = follow_slopes(
            Exact(), layout, features, np.ones(1), inputs=inputs, shifts=shifts, lengths=lengths
        )
    np.testing.assert_allclose(inputs, [[0.4, 0.1, 0.3, -0.02]] * 20, atol=0.01)


@pytest.mark.parametrize(
    ("mean", "error"), [((2, 0.5), (1, 0.2)), ((0.5, 0.95), (0.1, 0.3)), ((3, 0.3), (0.4, 0.01))]
)
def test_prospects_are_the_expected_joint_improvement(mean, error, rng):
    archive = qd.GridArchive(solution_dim=1, dims=[4], ranges=[(0, 1)])
    archive.add(np.zeros((3, 1)), [1, 3, 2], [0.1, 0.3, 0.9])
    outlook, layout = Outlook(archive, rng), ONE_OF_EACH._replace(limits=slice(2, 3))
    prospects = outlook.prospects(np.array([[*mean, -1]]), np.array([[*error, 1]]), layout, 1000)
    expected = models.joint_improvement(mean, error, archive.boundaries[0], [1, 3, 0, 2]) * norm.cdf(1)
    assert prospects.gains.sum() / outlook.weights[0] == pytest.approx(expected, rel=0.01)


def test_a_pick_leaves_its_cell_to_others_only_as_far_as_it_may_miss():
    cells, gains = np.array([[7], [7], [7], [3], [5]]), np.array([[10.0], [9], [1], [4], [-1]])
    assert pick(Prospects(cells, gains, np.ones(5)), 5).tolist() == [0, 3, 1, 2, 4]
    assert pick(Prospects(cells, gains, np.full(5, 0.2)), 3).tolist() == [0, 1, 3]
    assert pick(Prospects(cells, gains, np.ones(5)), 1, taken=1).tolist() == [3]


@given(st.lists(st.tuples(*[st.sampled_from([-0.0, 0.0, 1, 2, 4, -1, 0.1])] * 3), min_size=2, max_size=40))
def test_only_the_first_of_equal_rows_is_new(rows):
    expected = [row not in rows[:place] for place, row in enumerate(rows)]
    assert are_new(np.array(rows[1:], float), np.array(rows[:1], float)).tolist() == expected[1:]


def test_penalties_are_told_from_poor_scores(rng):
    scores = rng.random(50)
    assert (
        are_penalties(np.append(scores, [-1e9] * 200 + [-1e3, -1.7e308])[:, None]).tolist()
        == [False] * 50 + [True] * 202
    )
    for plain in (
        -np.exp(12 * scores),
        scores.round(),
        np.append(-1 - scores, 1e-9 * scores[:9]),
        (scores > 0.3) + 1e-6 * scores - 3,
    ):
        assert not are_penalties(plain[:, None]).any()


def test_observations_keep_the_first_and_the_latest():
    observations = Observations(1, 8)
    for rows in np.split(np.arange(30.0)[:, None], [3, 5, 20]):
        observations.add(rows, rows[:, 0], rows, None)
    assert (observations.solutions.ravel().tolist(), observations.seen) == ([0, 1, *range(24, 30)], 30)


@given(seeds, st.integers(1, 30))
def test_mutants_are_valid_and_features_tell_them_apart(seed, count):
    rng, space = np.random.default_rng(seed), qd.Space(5, BOUNDS | {"fixed": (2, 2)})
    features = Features(space, np.ptp(space.bounds, axis=1))
    parents, mates = (space.clip(rng.uniform(*space.bounds.T, (count, 5))) for _ in range(2))
    children = mutants(features, parents, mates, rng)
    np.testing.assert_equal(children, space.clip(children))
    inputs = features.encode(children)
    assert np.abs(inputs).max() <= 0.5
    assert len(np.unique(inputs, axis=0)) == len(np.unique(children, axis=0))
    np.testing.assert_allclose(features.with_numbers(children, inputs), children, atol=1e-9)
