"""Control of the mutation rate and of the generations for each map."""

import itertools

import numpy as np
import pytest

import qdfast as qd
from fixture_scripts import outcome

GENES, BATCH, START = 200, 20, 20
BOX = [(0, 1)] * GENES
CENTRE = np.full((1, GENES), 0.5)


def from_the_centre(solutions):
    """The centre is the only elite of a one-cell map, so each child shows its own mutation."""
    return -np.abs(solutions - CENTRE).sum(axis=1), solutions[:, :2]


def evolve(evaluate=from_the_centre, meta_fitness=lambda elites: 0, **more):
    settings = {"feature_map": "linear", "emitters": [qd.LatticeEmitter(batch_size=BATCH)], "dims": (1,)}
    settings |= {"initial": CENTRE, "population": 2, "capacity": 50, "evaluations": 4000, "seed": 0}
    return qd.meta_evolve(evaluate, meta_fitness, bounds=BOX, ranges=BOX[:2], **settings | more)


def steps_of(**settings):
    """The steps of each batch, and the run."""
    batches = []

    def evaluate(solutions):
        batches.append(solutions - CENTRE)
        return from_the_centre(solutions)

    result = evolve(evaluate, **settings)
    return batches[1:], result


def test_annealing_lowers_the_rate_in_step_with_the_budget():
    steps, _ = steps_of(mutation_control="annealing")
    rates = np.array([np.mean(np.abs(batch) > 1e-9) for batch in steps]).reshape(20, 10).mean(axis=1)
    np.testing.assert_allclose(rates, 0.001 + 0.999 * (1 - np.arange(20) / 20), atol=0.01)


@pytest.mark.parametrize(
    ("emitter", "noise"),
    [(qd.GaussianEmitter(sigma=0.002, batch_size=BATCH), 0.002), (qd.IsoLineEmitter(batch_size=BATCH), 0.01)],
)
def test_an_emitter_without_a_rate_has_its_noise_scaled(emitter, noise):
    steps, _ = steps_of(mutation_control="annealing", emitters=[emitter], evaluations=400)
    assert steps[0].std() == pytest.approx(8 * noise, rel=0.05)
    assert steps[-1].std() == pytest.approx(4 * noise, rel=0.05)


def test_annealing_lowers_the_generations_from_fifty():
    spent = evolve(generations_control="annealing", whole_generations=True).history["evaluations"]
    before = np.array([1, *spent[:-1]])
    np.testing.assert_array_equal((spent - before) / (2 * BATCH), np.round(1 + 49 * (1 - before / 4000)))


def test_the_gene_evolves_towards_what_the_meta_fitness_rewards():
    """Each map's score is the rate that its last batch showed, or minus that."""

    def final_rate(sign):
        rates = []

        def evaluate(solutions):
            rates.append(np.mean(np.abs(solutions - CENTRE) > 1e-9))
            return from_the_centre(solutions)

        sizes = {"population": 6, "generations_per_map": 1, "evaluations": 2400}
        evolve(evaluate, lambda elites: sign * rates[-1], mutation_control="gene", **sizes)
        return np.mean(rates[-18:])

    assert final_rate(1) > 0.8 > 0.2 > final_rate(-1)


def test_both_values_share_one_gene():
    steps, _ = steps_of(
        mutation_control="gene",
        generations_control="gene",
        evaluations=2,
        whole_generations=True,
    )
    rates = np.array([np.mean(np.abs(batch) > 1e-9) for batch in steps])
    batches = np.split(rates, [np.abs(np.diff(rates)).argmax() + 1])
    for of_one_map in batches:
        assert len(of_one_map) == pytest.approx(1 + 49 * of_one_map.mean(), abs=1)


@pytest.mark.parametrize("controls", [("annealing", "gene"), ("gene", "annealing")])
def test_it_resumes_bit_for_bit(controls, path):
    settings = dict(zip(("mutation_control", "generations_control"), controls, strict=True))
    settings |= {"dims": (4, 4), "meta_fitness": lambda elites: len(elites["objective"])}
    calls = itertools.count()

    def flaky(solutions):
        return 1 / 0 if next(calls) in (30, 130) else from_the_centre(solutions)

    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            evolve(flaky, checkpoint=path, on_change="keep", **settings)
    resumed = evolve(flaky, checkpoint=path, on_change="keep", **settings)
    np.testing.assert_equal(outcome(resumed), outcome(evolve(**settings)))


def test_bad_controls_are_refused_by_name():
    with pytest.raises(ValueError, match=r"generations_control must be .*annealing.*'anneal'"):
        evolve(generations_control="anneal")
    with pytest.raises(ValueError, match='give feature_map="nonlinear"'):
        evolve(feature_map="auto", mutation_control="gene")
