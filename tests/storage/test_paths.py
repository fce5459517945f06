"""Where files go, and what they leave as it was."""

import os
import stat
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import qdfast as qd
from small_problems import bowl, mixed_search
from small_systems import closeness

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links, pipes and modes")


def test_a_checkpoint_stays_where_it_was_named(system, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "work").mkdir()
    run = system(lambda x: os.chdir(tmp_path / "work") or closeness(x), checkpoint="run.npz")
    assert qd.load(tmp_path / "run.npz").generation == run.generation
    assert list((tmp_path / "work").iterdir()) == []


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name in "HOME", "USERPROFILE":
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    mixed_search().run(bowl, 2, checkpoint="~/run.npz").save("~/saved.npz")
    assert qd.load("~/saved.npz").generation == qd.load(tmp_path / "home/run.npz").generation == 2
    assert not Path("~").exists()


@posix_only
def test_a_link_and_a_mode_are_kept(path):
    def slow(solutions):
        time.sleep(0.01)
        modes.update((each.name, stat.S_IMODE(each.stat().st_mode)) for each in path.parent.glob(".*journal"))
        return bowl(solutions)

    link, modes = path.with_name("link"), {}
    link.symlink_to(path)
    mixed_search().save(link)
    path.chmod(0o600)
    mixed_search().run(slow, 4, checkpoint=link)
    assert (link.is_symlink(), qd.load(path).generation, stat.S_IMODE(path.stat().st_mode)) == (
        True,
        4,
        0o600,
    )
    assert modes == {".run.npz.journal": 0o600}


@posix_only
def test_special_files_are_refused_and_kept(path):
    os.mkfifo(path)
    for target, message in (path, "not a regular file"), (path.parent, "is a folder"):
        with pytest.raises(OSError, match=message):
            mixed_search().save(target)
        with pytest.raises(OSError, match=message):
            mixed_search().run(bowl, 1, checkpoint=target)
    assert [each.is_fifo() for each in path.parent.iterdir()] == [True]


def test_a_refused_rename_is_tried_again(path, monkeypatch):
    def refusing(source, target, refusals=iter(range(2))):  # noqa: B008
        if next(refusals, None) is not None:
            raise PermissionError(13, "in use")
        return os.replace(source, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "replace", refusing)
    mixed_search().run(bowl, 2).save(path)
    assert qd.load(path).generation == 2


def test_a_second_run_on_one_file_is_refused_even_through_a_link(system, path):
    def second(first):
        with pytest.raises(qd.CheckpointError, match="in use by another run"):
            system(checkpoint=path.parent / "folder/../run.npz")
        refused.append(first)

    refused = []
    system(checkpoint=path, callback=second)
    assert refused


def test_two_savers_leave_a_whole_file(path):
    searches = [mixed_search().run(bowl, generations) for generations in (2, 30)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda search: [search.save(path) or qd.load(path) for _ in range(20)], searches))
    assert list(path.parent.iterdir()) == [path]


def test_what_a_killed_save_left_is_cleared_away(path):
    ours, others = path.with_name(".run.npz.0123abcd.partial"), path.with_name(".run.npz.2.0123abcd.partial")
    ours.touch(), others.touch()
    mixed_search().run(bowl, 1, checkpoint=path)
    assert (ours.exists(), others.exists()) == (False, True)
