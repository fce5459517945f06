import io
import itertools
import sys
import threading
import time

import pytest

from small_systems import closeness


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_bar_has_no_thread_and_leaves_stdout_alone(system, monkeypatch, capsys):
    def score(solution):
        print("[/data]")
        seen.add((sys.stdout, sys.stderr, threading.active_count()))
        return closeness(solution)

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    seen = {(sys.stdout, sys.stderr, threading.active_count())}
    system(score, progress=True)
    assert len(seen) == 1
    assert capsys.readouterr().out == "[/data]\n" * 60
    assert "100%" in terminal.getvalue()


@pytest.mark.parametrize(("seconds", "fewest", "most"), [(0, 1, 2), (3, 4, 12)])
def test_a_log_gets_a_line_now_and_then(system, seconds, fewest, most, monkeypatch, capsys):
    now = itertools.accumulate(itertools.repeat(seconds))
    clock = [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    system(lambda x: clock.__setitem__(0, next(now)) or closeness(x), progress=True)
    out, log = capsys.readouterr()
    assert (out, "\r" in log, "\x1b" in log) == ("", False, False)
    assert fewest <= len(log.splitlines()) <= most
    assert "100% after" in log.splitlines()[-1]
