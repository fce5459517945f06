"""Kills a script with slow evaluations at random moments, and counts the evaluations that it repeats.

python tests/killed_script.py         every system, with and without workers, 20 times with each signal
"""

import itertools
import json
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

import qdfast as qd
from small_systems import SYSTEMS, closeness, outcome, python

SECONDS = 0.02
MODES = {
    "here": {},
    "workers, in order": {"workers": 1},
    "workers, as they come": {"workers": 4},
    "workers, one batch at a time": {"workers": 4, "asynchronous": False},
}


class Report(NamedTuple):
    kills: int
    most_repeated: int
    """The most evaluations that finished twice, or finished and were lost, through one kill."""
    in_flight: int
    is_as_unbroken: bool


def script(folder, system, mode, budget):
    def score(solution):
        time.sleep(SECONDS * (0.5 + random.random()))
        with Path(folder, "finished").open("a") as log:
            log.write(f"{solution.tolist()}\n")
        return closeness(solution)

    # The check of the function would count as a repeat.
    SYSTEMS[system](score, int(budget), checkpoint=Path(folder, "run.npz"), on_change="keep", **MODES[mode])


def kill_repeatedly(folder, system, mode, number, kills, seed=0):
    log, rng, budget = Path(folder, "finished"), random.Random(seed), kills // 2 + 2
    command = python(
        "import killed_script; killed_script.script(*sys.argv[1:])", folder, system, mode, str(budget)
    )
    log.touch()
    ends = []
    for kill in range(kills):
        wanted = len(log.read_text().splitlines()) + rng.randint(1, 25)
        with subprocess.Popen(command, start_new_session=True) as process:
            while process.poll() is None and len(log.read_text().splitlines()) < wanted:
                time.sleep(0.002)
            time.sleep(rng.random() * SECONDS)
            (os.killpg if kill % 2 else os.kill)(process.pid, number)  # a cluster signals the workers too
        assert process.returncode in (-number, 128 + number), process.returncode
        time.sleep(2 * SECONDS)
        ends.append(len(log.read_text().splitlines()))
    subprocess.run(command, check=True)

    finished, run = log.read_text().splitlines(), qd.load(Path(folder, "run.npz"))
    assert not getattr(run.archive.stats, "failures", 0)
    later = Counter(finished)
    repeated = []
    for start, end in itertools.pairwise([0, *ends]):
        later -= Counter(finished[start:end])
        repeated.append(sum(line in later for line in finished[start:end] if is_unique(line)))
    surplus = len(finished) - getattr(run, "search", run).evaluations
    # Whatever the surplus has beyond the repeats was lost.
    most = max(repeated) + max(0, surplus - sum(repeated))
    options = MODES[mode]
    with np.errstate(all="ignore"):
        unbroken = SYSTEMS[system](closeness, budget, **options)
    is_same = all(
        np.array_equal(mine[name], its[name], equal_nan=True)
        for mine, its in zip(outcome(run), outcome(unbroken), strict=True)
        for name in mine
    )
    return Report(kills, most, options.get("workers", 12 if system == "autove" else 1), is_same)


def is_unique(line):
    """Mutations that are clipped to a corner of the box are alike by chance."""
    return not set(json.loads(line)) <= {0.1, 1.0}


if __name__ == "__main__":
    for system, mode, number in itertools.product(SYSTEMS, MODES, (signal.SIGKILL, signal.SIGTERM)):
        with tempfile.TemporaryDirectory() as folder:
            print(
                system,
                mode,
                number.name,
                kill_repeatedly(folder, system, mode, number, 20),
                sep="; ",
                flush=True,
            )
