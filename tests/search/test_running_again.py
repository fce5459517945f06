"""A script that is run again on its checkpoint ends where an unbroken one does."""

import contextlib

import numpy as np
import pytest

import qdfast as qd
from small_problems import bowl, mixed_search
from small_systems import outcome


def stopping_at(generation):
    def callback(search):
        if search.generation == generation:
            raise KeyboardInterrupt

    return callback


@pytest.mark.parametrize("again", ["new script", "same object", "loaded"])
def test_a_number_of_generations_does_not_overshoot(again, path):
    with pytest.raises(KeyboardInterrupt):
        (first := mixed_search()).run(bowl, 10, checkpoint=path, callback=stopping_at(9))
    loaded = qd.load(path, emitters=mixed_search().emitters)
    search = {"new script": mixed_search(), "same object": first, "loaded": loaded}[again]
    assert search.run(bowl, 10, checkpoint=path).generation == 10
    assert search.run(bowl, 10, checkpoint=path).generation == 20


@pytest.mark.parametrize("broken_at", [2, 4, 7, 11, None])
def test_a_script_with_several_runs(broken_at, path):
    def script(callback=None):
        search = mixed_search()
        for _ in range(3):
            search.run(bowl, 4, checkpoint=path, callback=callback)
        return search

    with contextlib.suppress(KeyboardInterrupt):
        script(stopping_at(broken_at))
    np.testing.assert_equal(script().get_state(), mixed_search().run(bowl, 12).get_state())


def test_a_run_that_its_callback_ended_stays_ended(system, path):
    def run(enough):
        return system(checkpoint=path, callback=lambda run: run.generation >= enough)

    first = outcome(run(2))
    for _ in range(2):
        np.testing.assert_equal(outcome(run(2)), first)
    assert run(3).generation == 3
    np.testing.assert_equal(outcome(system(checkpoint=path)), outcome(system()))


def test_a_stage_after_one_that_its_callback_ended(path):
    def script():
        search = mixed_search().run(bowl, until=50, checkpoint=path, callback=lambda run: run.generation == 3)
        return search.run(bowl, 4, checkpoint=path).generation

    assert [script(), script(), script()] == [7, 7, 7]


def test_a_callback_that_was_interrupted_is_asked_again(path):
    with pytest.raises(KeyboardInterrupt):
        mixed_search().run(bowl, 9, checkpoint=path, callback=stopping_at(4))
    assert (
        mixed_search().run(bowl, 9, checkpoint=path, callback=lambda run: run.generation >= 4).generation == 4
    )


def test_without_a_checkpoint_a_callback_may_pause_a_search():
    search = mixed_search()
    assert [search.run(bowl, 9, callback=lambda _: True).generation for _ in range(3)] == [1, 2, 3]
