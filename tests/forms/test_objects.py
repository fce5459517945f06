"""Searches over any objects."""

import os
import pickle
from dataclasses import astuple, dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import qdfast as qd
from qdfast.space.text import from_text, to_text
from small_systems import run_python

KEYS = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.text()
    | st.binary()
    | st.sampled_from(["$array", "$tuple"])
)
OBJECTS = st.recursive(
    KEYS
    | st.floats()
    | st.frozensets(KEYS)
    | st.sets(KEYS)
    | arrays(st.sampled_from(["?", "i1", "f4", "U2"]), (2, 3)),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
    max_leaves=6,
)


@dataclass
class Word:
    text: str


CODEC = astuple, lambda fields: Word(*fields)


def grow(word, rng):
    return word[rng.integers(2) :] + rng.choice(list("ab="))


def score(word):
    return word.count("a"), {"length": min(len(word), 9)}


def run(evaluate=score, **more):
    options = {
        "initial": ["ab"],
        "mutate": grow,
        "ranges": {"length": qd.Integer(0, 9)},
        "evaluations": 200,
        "seed": 0,
    }
    return qd.map_elites(qd.one_at_a_time(evaluate), **options | more)


@given(OBJECTS)
def test_an_object_comes_back_from_its_text(value):
    back = from_text(text := to_text(value))
    np.testing.assert_equal(back, value)
    assert (type(back), to_text(back), text.isascii()) == (type(value), text, True)


def test_parents_and_mates_are_recorded():
    def mutate(child, rng):
        return [*child, int(rng.integers(10**9))]

    search = run(
        lambda path: (0, {"length": len(path) % 10}),
        initial=[[1], [2, 2]],
        mutate=mutate,
        crossover=lambda a, b, rng: [a[-1], b[-1]],
    )
    trials = search.trials()
    by_id = dict(zip(trials["id"], trials["solution"], strict=True))
    assert trials["parent"][:2].tolist() == [-1, -1]
    assert 40 < (trials["mate"] >= 0).sum() < 120
    for child, parent, mate in list(zip(trials["solution"], trials["parent"], trials["mate"], strict=True))[
        2:
    ]:
        assert child[:-1] == (by_id[parent] if mate < 0 else [by_id[parent][-1], by_id[mate][-1]])
    assert all(by_id[elite["id"]] == elite["solution"] for elite in search.archive)


def test_functions_may_change_what_they_get_and_a_batch_gets_a_list():
    def mutate(tiles, rng):
        tiles[rng.integers(9)] ^= True
        return tiles

    def evaluate(maps):
        result = [each[:3].sum() for each in maps], [each.sum() for each in maps]
        maps[0][:] = True
        return result

    search = qd.map_elites(evaluate, initial=[np.zeros(9, bool)], mutate=mutate, evaluations=500, seed=0)
    assert sorted(each.sum() for each in search.archive.data("solution")) == list(range(10))
    assert [each.sum() for each in search.archive.data("solution")] == search.archive.data("measures")[
        :, 0
    ].tolist()


def test_mutate_runs_on_the_workers_and_its_crash_is_one_failure():
    def mutate(parent, rng):
        if (draw := int(rng.integers(1000))) < 25:
            os._exit(1)
        return [os.getpid(), draw]

    with pytest.warns(RuntimeWarning, match="mutate killed its worker"):
        trials = run(
            lambda pair: (0, {"length": pair[1] % 10}),
            initial=[[0, 0]],
            mutate=mutate,
            workers=2,
            evaluations=60,
        ).trials()
    assert trials["failed"].tolist() == [each is None for each in trials["solution"]]
    assert os.getpid() not in {each[0] for each in trials["solution"] if each}


def test_a_codec_carries_a_class_through_a_file_that_holds_no_pickle(path, monkeypatch):
    def mutate(word, rng):
        return Word(grow(word.text, rng))

    def evaluate(word):
        return score(word.text)

    search = run(evaluate, initial=[Word("ab")], mutate=mutate, codec=CODEC, checkpoint=path)
    monkeypatch.delattr(pickle, "loads")
    words = search.archive.data("solution").tolist()
    assert [Word(*each) for each in qd.load(path).archive.data("solution")] == words
    with pytest.raises(ValueError, match=r"needs its mutate, codec: load it with .*mutate=\.\.\., codec="):
        qd.load(path).run(qd.one_at_a_time(evaluate), 1, on_change="keep")
    loaded = qd.load(path, mutate=mutate, codec=CODEC)
    assert loaded.archive.data("solution").tolist() == words
    assert loaded.run(qd.one_at_a_time(evaluate), evaluations=220).evaluations == 220
    search.archive.save(path)
    assert qd.load(path, codec=CODEC).data("solution").tolist() == words


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"initial": ["a", Word("b")]}, r"initial\[1\] cannot be stored, since a Word is not .* Give codec="),
        (
            {"initial": [Word("b")], "codec": (astuple, lambda fields: Word("c"))},
            r"does not give back initial\[0\]",
        ),
        ({"initial": "ab"}, "initial must be a list"),
        ({"initial": None}, r"needs initial=\[\.\.\.\]"),
        ({"codec": astuple}, "codec must be a pair"),
        ({"mutate": lambda parent: parent}, r"mutate must take the arguments \(parent, rng\)"),
        ({"bounds": [(0, 1)]}, "no bounds="),
        ({"sigma": 1}, "no sigma="),
    ],
)
def test_bad_input_is_refused_before_any_evaluation(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(lambda word: pytest.fail("it was evaluated"), **options)


@pytest.mark.parametrize(
    ("wrong", "message"),
    [(Word("a"), "what mutate returned cannot be stored"), (None, "must return the child")],
)
def test_a_child_that_cannot_be_stored_costs_no_evaluation_and_no_other_child(wrong, message, path):
    made, evaluated = [], []

    def mutate(word, rng):
        made.append(word)
        return wrong if len(made) == 30 else grow(word, rng)

    def evaluate(word):
        evaluated.append(word)
        return score(word)

    with pytest.raises(TypeError, match=message) as raised:
        run(evaluate, mutate=mutate, checkpoint=path)
    assert raised.value.solutions == [made[-1]]
    resumed = run(evaluate, mutate=mutate, checkpoint=path, on_change="keep")
    assert (len(made), len(evaluated)) == (200, 200)
    np.testing.assert_equal(resumed.trials(), run().trials())


def test_an_edited_score_is_noticed_without_calling_mutate(path):
    run(checkpoint=path)
    unused = {"mutate": lambda word, rng: pytest.fail("it was called"), "checkpoint": path}
    assert run(**unused).evaluations == 200
    with pytest.raises(qd.CheckpointError, match="has changed"):
        run(lambda word: (-1, score(word)[1]), **unused)
    assert set(
        run(lambda word: (-1, score(word)[1]), on_change="reevaluate", **unused).archive.data("objective")
    ) == {-1}


def test_a_start_that_is_infeasible_is_mutated_towards_feasible():
    search = run(lambda word: qd.Result(*score(word), violation=12 - word.count("b")), evaluations=1500)
    assert min(word.count("b") for word in search.archive.data("solution")) >= 12


def test_without_trials_forgotten_objects_take_no_memory():
    def mutate(number, rng):
        return int(rng.integers(2**62))

    search = run(
        lambda number: (number, {"length": number % 10}),
        initial=[0],
        mutate=mutate,
        keep_trials=False,
        evaluations=4000,
    )
    assert len(search.archive.solution_form) < 1200
    assert search.archive.data("solution").astype(float).tolist() == search.archive.data("objective").tolist()


def test_other_emitters_are_refused_by_name():
    with pytest.raises(TypeError, match="must be an ObjectEmitter, got GaussianEmitter"):
        qd.Search(
            qd.GridArchive(solution_dim=1, dims=[2]),
            [qd.GaussianEmitter(sigma=1)],
            initial=["a"],
            mutate=grow,
        )
    with pytest.raises(TypeError, match="an ObjectEmitter needs a search with mutate="):
        qd.Search(qd.GridArchive(solution_dim=1, dims=[2]), [qd.ObjectEmitter()], bounds=[(0, 1)])


def test_a_mended_mutate_makes_the_waiting_children_again(path):
    def broken(word, rng):
        return 7 if rng.random() < 0.05 else grow(word, rng)

    with pytest.raises(AttributeError):
        run(mutate=broken, checkpoint=path)
    assert run(checkpoint=path).evaluations == 200


def test_a_killed_noisy_run_keeps_each_result_with_its_object_under_a_larger_budget(path):
    code = """
import os, time, numpy as np, qdfast as qd
budget, calls = int(sys.argv[2]), []
def score(digits, seed):
    calls.append(digits)
    if budget == 400 and len(calls) > 305:
        time.sleep(0.005) if len(calls) < 330 else os._exit(0)
    return qd.Result(np.random.default_rng(seed).normal(), digits[:2], total=sum(digits))
def mutate(digits, rng):
    digits[rng.integers(6)] = int(rng.integers(10))
    return digits
qd.map_elites(qd.one_at_a_time(score), initial=[[0] * 6], mutate=mutate, noisy=True, ranges=[(0, 10)] * 2,
              dims=(10, 10), evaluations=budget, batch_size=16, seed=0, checkpoint=sys.argv[1])
"""
    for budget in "400", "800":
        run_python(code, path, budget, check=True)
    for table in qd.load(path).trials(), qd.load(path).archive.data():
        assert [sum(digits) for digits in table["solution"]] == table["total"].tolist()


def test_copies_of_an_object_take_no_room():
    search = run(
        lambda number: (0, {"length": number}), initial=[0], mutate=lambda number, rng: int(rng.integers(10))
    )
    assert len(search.archive.solution_form) < 20
