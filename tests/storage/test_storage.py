import copy
import errno
import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import qdfast as qd
from small_problems import ARCHIVES, BOUNDS, Shrinking, bowl, mixed_search


def assert_same(first, second):
    np.testing.assert_equal(first.get_state(), second.get_state())


@pytest.fixture
def saved(tmp_path):
    mixed_search().run(bowl, 5).save(tmp_path / "search.npz")
    return tmp_path / "search.npz"


def replace_member(path, name, content):
    with zipfile.ZipFile(path) as old:
        members = {each: old.read(each) for each in old.namelist()} | {name: content}
    with zipfile.ZipFile(path, "w") as new:
        for each, data in members.items():
            new.writestr(each, data)


def npy(array, **more):
    np.save(buffer := io.BytesIO(), array, **more)
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ARCHIVES)
@pytest.mark.parametrize("asked", [False, True])
def test_a_copy_goes_on_bit_for_bit(kind, asked, tmp_path):
    search, whole = mixed_search(kind).run(bowl, 20), mixed_search(kind).run(bowl, 40)
    if asked:
        search.ask()
    search.save(tmp_path / "file")
    loaded = qd.load(tmp_path / "file", emitters=[Shrinking()])
    for twin in loaded, pickle.loads(pickle.dumps(search)), copy.deepcopy(search), search:
        assert_same(twin.run(bowl, 20), whole)


def test_resuming_in_a_new_process(saved):
    code = "import sys, small_problems as p; p.mixed_search().run(p.bowl, until=40, checkpoint=sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, saved], cwd=Path(__file__).parents[1], check=True)
    assert_same(qd.load(saved), mixed_search().run(bowl, 40))


def test_an_unseeded_script_resumes_with_the_seed_that_it_drew(tmp_path):
    first = mixed_search(seed=None).run(bowl, until=3, checkpoint=tmp_path / "file")
    second = mixed_search(seed=None)
    archive = second.archive
    assert_same(second.run(bowl, until=6, checkpoint=tmp_path / "file"), first.run(bowl, 3))
    assert archive is second.archive


def test_a_search_without_its_emitter_can_be_read_but_not_run(saved):
    search = qd.load(saved)
    assert len(search.archive) > 10
    with pytest.raises(ValueError, match=r"needs its Shrinking.*emitters="):
        search.ask()


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: mixed_search(seed=1), "seed is 0 there and 1 here"),
        (lambda: mixed_search("annealed"), "learning_rate is None there and 0.1 here"),
        (lambda: qd.Search(ARCHIVES["grid"](), [qd.GaussianEmitter()], bounds=BOUNDS, seed=0), "emitters"),
    ],
)
def test_another_runs_file_is_refused_and_kept(saved, other, message):
    before = saved.read_bytes()
    with pytest.raises(qd.CheckpointError, match=message):
        other().run(bowl, until=9, checkpoint=saved)
    assert saved.read_bytes() == before


@pytest.mark.parametrize(
    "content", [lambda data: data[: len(data) // 2], lambda data: b"notes", lambda data: npy(np.eye(2))]
)
def test_a_cut_or_foreign_file_is_named_and_kept(saved, content):
    saved.write_bytes(before := content(saved.read_bytes()))
    for call in lambda: qd.load(saved), lambda: mixed_search().run(bowl, until=9, checkpoint=saved):
        with pytest.raises(qd.CheckpointError, match=r"search\.npz: damaged, or not a qdfast file"):
            call()
    assert saved.read_bytes() == before


def test_a_flipped_bit_never_gives_other_data(saved, rng):
    data, wanted, refusals = saved.read_bytes(), qd.load(saved), 0
    for position in rng.integers(len(data), size=150):
        saved.write_bytes(
            data[:position] + bytes([data[position] ^ 1 << position % 8]) + data[position + 1 :]
        )
        try:
            assert_same(qd.load(saved), wanted)
        except qd.CheckpointError:
            refusals += 1
    assert refusals > 100


def test_a_newer_format_asks_for_an_upgrade(saved):
    with np.load(saved) as arrays:
        header = json.loads(arrays["header"].tobytes()) | {"version": 99}
    replace_member(saved, "header.npy", npy(np.frombuffer(json.dumps(header).encode(), np.uint8)))
    with pytest.raises(qd.CheckpointError, match=r"version 99 is newer.*upgrade"):
        qd.load(saved)


def test_a_huge_claimed_array_is_refused(saved):
    np.lib.format.write_array_header_1_0(
        buffer := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    replace_member(saved, "0.npy", buffer.getvalue())
    with pytest.raises(qd.CheckpointError, match=r"claims 8,000,000,000,\d+ bytes, past the limit"):
        qd.load(saved)


def test_loading_runs_no_code(saved, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    replace_member(saved, "0.npy", npy(np.array([Trap()]), allow_pickle=True))
    with pytest.raises(qd.CheckpointError):
        qd.load(saved)
    assert not (tmp_path / "ran").exists()


def test_the_earlier_file_survives_a_full_disk(saved, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"search\.npz: No space left"):
        mixed_search().run(bowl, 9).save(saved)
    assert qd.load(saved).generation == 5
    assert list(saved.parent.iterdir()) == [saved]


def test_the_order_of_extra_fields_does_not_matter(tmp_path):
    def evaluate(solutions):
        return *bowl(solutions), {"a": solutions[:, 0], "b": solutions[:, 1]}

    for names, until in ("ab", 2), ("ba", 4):
        search = mixed_search(extra_fields=dict.fromkeys(names, ((), float)))
        data = search.run(evaluate, until=until, checkpoint=tmp_path / "file").archive.data()
    np.testing.assert_array_equal(data["a"], data["solution"][:, 0])


def test_like_settings_do_not_make_it_the_same_run(saved):
    before, filled = saved.read_bytes(), mixed_search()
    filled.archive.add_single(np.zeros(4), 99, [0, 0])
    with pytest.raises(qd.CheckpointError, match="starting elites"):
        filled.run(bowl, until=9, checkpoint=saved)
    with pytest.raises(qd.CheckpointError, match="went another way"):
        mixed_search().run(lambda solutions: bowl(-solutions / 2), 7).run(bowl, 1, checkpoint=saved)
    assert saved.read_bytes() == before
