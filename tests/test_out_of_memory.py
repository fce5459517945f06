import os
import subprocess
import sys
from pathlib import Path

import pytest

import qdfast as qd
from small_systems import run_python

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap on address space is Linux's")
# Freed memory goes back to the system, so that the cap is what is really left.
FRUGAL = os.environ | {"MALLOC_MMAP_THRESHOLD_": "131072", "MALLOC_ARENA_MAX": "1"}


def test_every_hungry_call_raises_memory_error():
    command = [sys.executable, Path(__file__).with_name("out_of_memory.py"), "3"]
    result = subprocess.run(command, capture_output=True, text=True, env=FRUGAL)
    assert result.returncode == 0, result.stdout + result.stderr
    refusals = dict(line.split(":") for line in result.stdout.splitlines())
    assert len(refusals) == 14
    assert all(0 < int(count) < 999 for count in refusals.values()), refusals


def test_a_run_that_outgrows_its_memory_is_carried_out_whole(path):
    code = """
import resource, numpy as np, psutil, qdfast as qd
archive = qd.GridArchive(solution_dim=2000, dims=(10**6, 10**6), ranges=[(-9, 9)] * 2)
search = qd.Search(archive, [qd.GaussianEmitter(sigma=0.1)], x0=np.zeros(2000))
evaluate = lambda x: (x[:, 0], x[:, 1:3])
search.run(evaluate, 2, checkpoint=sys.argv[1])
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (100 << 20), -1))
try:
    search.run(evaluate, 10**6, checkpoint=sys.argv[1])
except MemoryError as error:
    print(len(error.search.archive) == error.search.evaluations > 1000)
"""
    result = run_python(code, path, env=FRUGAL)
    assert result.stdout == "True\n", result.stderr
    assert qd.load(path).generation >= 2
