"""What a user's function is given, and what it may return."""

import warnings
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

import qdfast as qd
from small_problems import BOUNDS, RANGES, Shrinking, area, bowl, boxes, mixed_search
from small_systems import outcome


def run(evaluate, **more):
    return qd.map_elites(evaluate, bounds=BOUNDS, ranges=RANGES, evaluations=200, seed=0, **more)


def autove(objective, **more):
    sizes = {"capacity": 8, "generations": 2, "seed": 0}
    return qd.auto_voronoi_elites(
        objective, render=boxes, bounds=[(0.1, 1)] * 2, measures="pixels", **sizes, **more
    )


def failing_with(mark):
    return qd.one_at_a_time(lambda x: mark if x[0] > 0.5 else (x[2], x[:2]))


@pytest.mark.parametrize(
    "mark",
    [
        None,
        -np.inf,
        np.array(np.nan),
        np.array([np.nan]),
        np.float32("nan"),
        (None, None),
        (-np.inf, None),
        [np.nan],
        (1.0, None),
        (1.0, np.nan),
        (1.0, [None, 0], {"unknown": None}),
    ],
    ids=repr,
)
def test_every_mark_of_one_failure_counts_as_nan_does(mark):
    search = run(failing_with(mark))
    assert search.archive.stats.failures > 10
    np.testing.assert_equal(outcome(search), outcome(run(failing_with(np.nan))))


def test_a_lone_valid_number_is_no_failure():
    with pytest.raises(TypeError, match=r"must return \(objective, measures\)"):
        run(failing_with(1.5))


def quarters(x):
    """Every floating-point type holds these values exactly."""
    return np.round(4 * x[..., 2]) / 4, np.round(4 * x[..., :2]) / 4


@pytest.mark.parametrize("is_batch", [True, False])
@pytest.mark.parametrize(
    "form", ["column", "bfloat16", "gradient", "list of tensors", "other device", "fraction"]
)
def test_other_forms_of_a_result(form, is_batch):
    import torch

    class Elsewhere(torch.Tensor):
        """Like a tensor on a GPU, it gives an array only when it is forced to."""

        def numpy(self, *, force=False):
            if not force:
                raise TypeError("can't convert cuda:0 device type tensor to numpy")
            return self.as_subclass(torch.Tensor).numpy()

    def evaluate(x):
        objective, measures = map(np.asarray, quarters(x))
        if form == "column":
            return objective[..., None], measures
        if form == "fraction":
            return np.vectorize(Fraction)(objective.reshape(-1)), measures
        if form == "list of tensors":
            return objective, list(torch.tensor(measures, requires_grad=True))
        if form == "other device":
            return [torch.tensor(each).as_subclass(Elsewhere) for each in (objective, measures)]
        style = {"dtype": torch.bfloat16} if form == "bfloat16" else {"requires_grad": True}
        return torch.tensor(objective, **style), torch.tensor(measures, **style)

    np.testing.assert_equal(
        outcome(run(evaluate if is_batch else qd.one_at_a_time(evaluate))), outcome(run(quarters))
    )


def test_none_in_a_batch_and_a_column_reach_every_entry_point():
    listed = run(lambda x: ([None if row[0] > 0.5 else row[2] for row in x], x[:, :2]))
    np.testing.assert_equal(outcome(listed), outcome(run(failing_with(np.nan))))
    gapped = run(lambda x: (x[:, 2], [None if row[0] > 0.5 else row[:2] for row in x]))
    np.testing.assert_equal(outcome(gapped), outcome(listed))
    archive = qd.GridArchive(solution_dim=1, dims=[4], ranges=[(0, 4)])
    assert archive.add([[0], [1]], [[None], [3]], [0, 1])["status"].tolist() == [0, 2]
    assert archive.add_single([2], [5], [2])["status"] == 2
    np.testing.assert_equal(outcome(autove(lambda bitmaps: area(bitmaps)[:, None])), outcome(autove(area)))


@pytest.mark.parametrize("is_batch", [True, False])
def test_a_failed_row_may_have_nan_in_an_integer_field(is_batch):
    def evaluate(x):
        spoiled = np.where(x[..., 0] > 0.5, np.nan, 1)
        return x[..., 2], x[..., :2] * spoiled[..., None], {"steps": 7 * spoiled}

    archive = run(
        evaluate if is_batch else qd.one_at_a_time(evaluate), extra_fields={"steps": ((), int)}
    ).archive
    assert archive.stats.failures > 10
    assert set(archive.data("steps")) == {7}


def test_a_seed_that_the_user_gave_is_kept():
    seen = []

    def one(x, seed=None):
        seen.append(seed)
        return x[2], x[:2]

    def batch(x, seeds=(1, 2)):
        seen.append(seeds)
        return bowl(x)

    def meta_fitness(elites, rng=3):
        seen.append(rng)
        return 1

    run(qd.one_at_a_time(partial(one, seed=7))), run(batch), run(lambda seeds: bowl(seeds))
    qd.meta_evolve(bowl, meta_fitness, bounds=BOUNDS, ranges=RANGES, evaluations=500)
    assert set(seen) == {7, (1, 2), 3}
    seen.clear()
    run(qd.one_at_a_time(one))
    assert len(set(seen)) == 200


@pytest.mark.parametrize(
    ("parameters", "takes", "ranks"),
    [
        ("params", None, [2]),
        ("shape_parameters", None, [2]),
        ("x", None, [3]),
        ("latent_images", None, [3]),
        ("images, params", None, [3, 2]),
        ("x", "solutions", [2]),
        ("params", "bitmaps", [3]),
        ("*both", "both", [2, 3]),
    ],
)
def test_what_an_autove_objective_gets(parameters, takes, ranks):
    seen = []

    def note(*arguments):
        seen.append([each.ndim for each in arguments])
        return np.ones(len(arguments[0]))

    autove(eval(f"lambda {parameters}: note({parameters})", {"note": note}), objective_takes=takes)
    assert seen == [ranks] * 3


def calls_before_the_warning(evaluate, told, start=run):
    """An error in place of the warning ends the run there."""
    calls = []
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning, match=told):
        start(lambda x: (calls.append(x), evaluate(x, len(calls)))[1])
    return len(calls)


@pytest.mark.parametrize(
    "wrap", [lambda function: function, qd.one_at_a_time], ids=["batch", "one at a time"]
)
@pytest.mark.parametrize("told", [r"an objective of \+inf", "an infinite measure"])
def test_an_infinity_is_told_at_once(wrap, told):
    def evaluate(x, call):
        added = np.inf if call == 12 else 0
        return (x[..., 2], x[..., :2] + added) if "measure" in told else (x[..., 2] + added, x[..., :2])

    assert 12 <= calls_before_the_warning(evaluate, told, lambda function: run(wrap(function))) <= 64


def test_an_infinity_is_told_once_and_also_by_tell():
    with pytest.warns(RuntimeWarning, match=r"\+inf") as caught:
        run(failing_with(np.inf))
    search = mixed_search()
    told = []
    for _ in range(3):
        objective, measures = bowl(search.ask())
        with warnings.catch_warnings(record=True, action="always") as now:
            search.tell(np.r_[np.inf, objective[1:]], measures)
        told += now
    assert ["+inf" in str(each.message) for each in (*caught, *told)] == [True, True]


def test_a_function_that_always_fails_is_told_after_its_first_batch():
    assert calls_before_the_warning(lambda x, _: (x[:, 0] * np.nan, x[:, :2]), "first 64 tries") == 1


def test_x0_leads_a_batch_of_the_users_emitter_without_taking_its_rows():
    archive = qd.GridArchive(solution_dim=4, dims=(9, 9), ranges=RANGES)
    archive.add([[1, 1, 1, 1]], [-4], [[1, 1]])
    search = qd.Search(archive, [Shrinking()], bounds=BOUNDS, x0=[0] * 4, seed=0).run(bowl, 2)
    assert (search.evaluations, archive.stats.obj_max) == (15, 0)
