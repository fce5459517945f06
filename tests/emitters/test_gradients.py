"""Jacobians on their way from a function to the emitters, and the steps that follow them."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import qdfast as qd
from qdfast import _core
from small_problems import ARCHIVES, BOUNDS, RANGES, bowl, sloped_bowl


@given(st.integers(1, 20), st.integers(1, 4), st.booleans(), st.sampled_from([1e-250, 1, 1e250]))
def test_branches_follow_the_reference(genes, gradients, normalises, size):
    rng = np.random.default_rng(genes)
    origins, jacobians = rng.uniform(-1, 1, (3, genes)), rng.normal(size=(3, gradients, genes))
    units, weights, children = rng.random(genes), rng.normal(size=(3, 5, gradients)), np.empty((3, 5, genes))
    rule = np.tile([-1.0, 1], (genes, 1)), units, normalises, gradients
    _core.branch(rule, (origins, jacobians * (size if normalises else 1)), weights, 0, children)
    steps = jacobians * units
    steps = steps / np.linalg.norm(steps, axis=2, keepdims=True) * units if normalises else steps
    np.testing.assert_allclose(children, (origins[:, None] + weights @ steps).clip(-1, 1), atol=1e-12)


def children_of(emitter, evaluate, start=(0.5,) * 4, **form):
    search = qd.Search(ARCHIVES["grid"](**form), [emitter], x0=start, seed=0).run(evaluate, 1)
    return search.ask() - start


@pytest.mark.parametrize("sign", [1, -1])
def test_steps_go_towards_the_better_objective(sign):
    def evaluate(x):
        result = sloped_bowl(x)
        return qd.Result(
            sign * result.objective, result.measures, jacobian=result.fields["jacobian"] * [[sign], [1], [1]]
        )

    plain = qd.GradientEmitter(sigma=0.25, measure_gradients=False, normalise=False)
    np.testing.assert_allclose(children_of(plain, evaluate, minimize=sign < 0), -0.25)
    mixed = children_of(qd.GradientEmitter(sigma=0.2, batch_size=4000), evaluate, minimize=sign < 0)
    assert (mixed[:, 2] < 0).all()
    assert (mixed[:, 0] - mixed[:, 2]).std() == pytest.approx(0.2, rel=0.05)


def test_a_gradient_of_zero_does_not_hold_a_search_still():
    def level(x):
        return qd.Result(*bowl(x), jacobian=np.zeros((len(x), 3, 4)))

    assert np.linalg.matrix_rank(children_of(qd.GradientCMAEmitter(sigma=0.1), level)) == 3


def test_only_the_points_need_jacobians():
    calls = []

    def evaluate(x, needs_jacobian):
        calls.append((len(x), needs_jacobian))
        return sloped_bowl(x) if needs_jacobian else bowl(x)

    emitter = qd.GradientCMAEmitter(instances=2, batch_size=10)
    search = qd.Search(ARCHIVES["grid"](), [emitter], bounds=BOUNDS, initial=7, seed=0).run(evaluate, 5)
    assert calls == [(7, False), *[(2, True), (18, False)] * 2]
    assert "jacobian" not in search.archive.field_list
    solutions = search.ask()
    assert search.needs_jacobian()
    with pytest.raises(TypeError, match="jacobian="):
        search.tell(*bowl(solutions))
    search.tell(*bowl(solutions), jacobian=sloped_bowl(solutions).fields["jacobian"])
    assert not search.needs_jacobian(search.ask_batch().id)


@pytest.mark.parametrize(
    ("evaluate", "message"),
    [
        (bowl, "qd.with_jacobian"),
        (lambda x: qd.Result(*bowl(x), jacobian=-2 * x), r"jacobian, .* shape \(\d+, 3, 4\)"),
    ],
)
def test_a_missing_or_misshapen_jacobian_is_refused_at_once(evaluate, message):
    with pytest.raises((TypeError, ValueError), match=message) as error:
        qd.cma_mega(evaluate, bounds=BOUNDS, ranges=RANGES)
    assert error.value.search.evaluations == 0


def test_other_methods_ignore_a_jacobian_unless_it_is_a_declared_field():
    small = {"bounds": BOUNDS, "ranges": RANGES, "evaluations": 200, "seed": 0}
    np.testing.assert_equal(*(qd.map_elites(each, **small).archive.data() for each in (bowl, sloped_bowl)))
    elites = qd.cma_mega(sloped_bowl, **small, extra_fields={"jacobian": ((3, 4), float)}).archive.data()
    np.testing.assert_equal(elites["jacobian"][:, 0], -2 * elites["solution"])


class Keeping(qd.Emitter):
    needs_elites, needs_jacobian = False, True

    def ask(self, archive, rng):
        return [[0, 2, -1]]  # the choice, then x, then the logarithm of y

    def tell(self, solution, objective, measures, added):
        self.jacobian = added["jacobian"]


@pytest.mark.parametrize("wrap", [lambda function: function, qd.one_at_a_time])
def test_named_variables_get_gradients_by_their_genes(wrap):
    def evaluate(trial):
        return trial["x"] * trial["y"], {"a": trial["x"] ** 2, "b": 3 * trial["y"]}

    bounds = {"y": qd.Real(0.01, 1, log=True), "x": (0, 5), "kind": qd.Choice(["p", "q"])}
    archive, emitter = (
        qd.GridArchive(solution_dim=3, dims=(2, 2), ranges={"a": (0, 9), "b": (0, 9)}),
        Keeping(),
    )
    search = qd.Search(archive, [emitter], bounds=bounds, initial=2, seed=0)
    search.run(wrap(qd.with_jacobian(evaluate, dtype=torch.float64)), 2)
    per_decade = 0.1 * np.log(10)
    np.testing.assert_allclose(
        emitter.jacobian, [[[0, 0.1, 2 * per_decade], [0, 4, 0], [0, 0, 3 * per_decade]]]
    )


def test_with_jacobian_differentiates_only_when_asked(rng):
    seen, solutions = [], rng.random((5, 4))

    def evaluate(x):
        seen.append((x.dtype, x.requires_grad))
        x *= 1
        return -x.square().sum(dim=-1), x[..., :2]

    wrapped = qd.with_jacobian(evaluate)
    wanted = sloped_bowl(solutions).fields["jacobian"]
    np.testing.assert_allclose(wrapped(solutions).fields["jacobian"], wanted, 1e-6)
    assert not wrapped(solutions, needs_jacobian=False).fields
    assert seen == [(torch.float32, True), (torch.float32, False)]
    np.testing.assert_allclose(qd.one_at_a_time(wrapped)(solutions)[2]["jacobian"], wanted, 1e-6)
    with pytest.raises(TypeError, match="that torch has computed"):
        qd.with_jacobian(lambda x: bowl(x.detach().numpy()))(solutions)


def test_with_jacobian_passes_on_seeds_failures_and_rows():
    def one(x, seed):
        return None if x[0] > 0.5 else (-x.square().sum(), float(seed))

    small = {"bounds": BOUNDS, "evaluations": 60, "seed": 0}
    trials = qd.cma_mega(qd.one_at_a_time(qd.with_jacobian(one)), **small).trials()
    np.testing.assert_equal(trials["failed"], trials["solution"][:, 0] > 0.5)
    assert len(np.unique(trials["measures"][~trials["failed"]])) == (~trials["failed"]).sum()
    in_rows = qd.with_jacobian(lambda x: (-x.square().sum(dim=1), [[row[0], row[1]] for row in x]))
    np.testing.assert_allclose(
        in_rows(np.eye(3, 4)).fields["jacobian"], sloped_bowl(np.eye(3, 4)).fields["jacobian"]
    )


@pytest.mark.parametrize("method", [qd.cma_mega, qd.cma_maega])
def test_gradients_beat_cma_on_many_bounded_genes(method):
    def evaluate(x):
        return 1 - (x - 0.7).square().mean(dim=1), x.view(len(x), 2, -1).mean(dim=2)

    problem = {
        "bounds": [(0, 1)] * 200,
        "ranges": [(0, 1)] * 2,
        "dims": (20, 20),
        "evaluations": 6000,
        "seed": 0,
    }
    with_them, without = (
        each(qd.with_jacobian(evaluate), **problem).archive.stats for each in (method, qd.cma_me)
    )
    assert with_them.qd_score > 2 * without.qd_score
    assert with_them.coverage > 0.8
