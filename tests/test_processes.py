"""Threads, instruction sets, forks and signals."""

import _thread
import platform
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import qdfast as qd
from qdfast import _core
from qdfast.experiments import arm_paper
from small_problems import bowl, mixed_search
from small_systems import python


def every_kernel():
    """On inputs large enough to be split between threads."""
    rng = np.random.default_rng(0)
    poses, reals = rng.integers(0, 41, (30_000, 8)) / 40, rng.normal(size=(2500, 12))
    bitmaps = qd.shapes.rasterize(rng.uniform(-0.2, 1, (700, 16)))
    arm, database = qd.arm.evaluate(poses), qd.Database(solution_dim=8, ranges=[(0, 1)] * 14)
    database.add(poses, arm.objective, arm.features)
    sizes = {"nonlinear": 182, "linear": 56, "selection": 56}
    maps = [
        qd.FeatureMap(form, rng.random(size) - 0.5 * (size > 56), ranges=[(0, 1)] * 14)
        for form, size in sizes.items()
    ]
    voronoi = qd.VoronoiArchive(solution_dim=12, measure_dim=12, capacity=900)
    cvt = qd.CVTArchive(solution_dim=12, centroids=200, ranges=[(-2, 2)] * 12)
    dns = qd.DNSArchive(solution_dim=12, measure_dim=12, capacity=900)
    novel = qd.ProximityArchive(solution_dim=12, measure_dim=12, novel_share=0.1, local_competition=True)
    branches, rule = np.empty((300, 40, 12)), (np.tile([-9.0, 9], (12, 1)), np.ones(12), True, 3)
    _core.branch(rule, (reals[:300], reals[:900]), rng.normal(size=(300, 40, 3)), 0, branches)
    problem, wide = qd.problems.Rastrigin(100), {"batch_size": 4000, "generations": 3, "seed": 0}
    return [
        bitmaps,
        qd.shapes.symmetry(bitmaps),
        [
            qd.pure_diversity(items, metric=metric)
            for items in (bitmaps, reals[:600])
            for metric in ("minkowski", "hamming", "euclidean")
        ],
        tuple(arm),
        qd.arm.meta_fitness({"solution": poses}, rng),
        qd.arm.coverage(poses[:2000]),
        [archive.data() for archive in database.build(maps, (8, 8, 8, 5))],
        [
            (archive.add(reals, reals[:, 0], reals), archive.data())
            for archive in (voronoi, voronoi, cvt, dns, novel, novel)
        ],
        _core.log_density(reals, reals[:300] + 1, 12),
        branches,
        qd.map_elites(problem, x0=np.zeros(100), sigma=0.5, ranges=problem.ranges, **wide).archive.data(),
        arm_paper.map_arm("joint_pair_angle", 10_000, 0).archive.data(),
    ]


def test_the_same_bits_on_every_instruction_set_and_thread_count():
    wanted, used = every_kernel(), set()
    for ceiling, threads in ("baseline", 2), ("avx2", 1), ("avx2", 8), ("best", 1), ("best", 8):
        used.add(_core.limit_instructions(ceiling))
        qd.set_num_threads(threads)
        np.testing.assert_equal(every_kernel(), wanted)
    assert len(used) > 1 or platform.machine() not in ("x86_64", "AMD64")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fork")
def test_a_forked_child_can_use_large_batches():
    code = """
import os, numpy as np, qdfast as qd
qd.set_num_threads(4)
poses = np.full((200_000, 8), 0.5)
qd.arm.evaluate(poses)
if not os.fork():
    os._exit(int(not qd.arm.evaluate(poses).valid.all()))
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    subprocess.run(python(code), check=True, timeout=60)


def interrupt(call):
    """Each call here would take hours, were it deaf to Ctrl-C."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start with it ignored
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        call()


def test_ctrl_c_stops_a_native_run_which_can_go_on():
    search, problem = arm_paper.map_arm("position", 3000, 0), qd.arm.Problem()
    interrupt(lambda: search.run(problem, 10**9))
    whole = arm_paper.map_arm("position", 3000, 0).run(problem, until=search.generation + 5)
    np.testing.assert_equal(search.run(problem, 5).archive.data(), whole.archive.data())


def test_ctrl_c_stops_long_kernels_and_leaves_the_archive_whole(rng):
    points = rng.random((200_000, 40))
    interrupt(lambda: qd.pure_diversity(points))
    archive = qd.VoronoiArchive(solution_dim=40, measure_dim=40, capacity=100)
    archive.add(points[:50], points[:50, 0], points[:50])
    interrupt(lambda: archive.add(points, points[:, 0], points))
    np.testing.assert_array_equal(archive.data("solution"), points[:50])


def test_ctrl_c_at_any_moment_leaves_a_search_that_goes_on_exactly():
    def fresh():
        search = mixed_search()
        return qd.Search(search.archive, search.emitters[:2], bounds=[(-1, 1)] * 4, seed=0)

    search = fresh().run(bowl, 2)
    for _ in range(4):
        interrupt(lambda: search.run(bowl, 10**9))
    np.testing.assert_equal(search.run(bowl, 2).get_state(), fresh().run(bowl, search.generation).get_state())


def test_a_killed_script_resumes(tmp_path):
    path = tmp_path / "file"
    code = """
import small_problems as problems, qdfast.storage.checkpoints as checkpoints
checkpoints.MOST_INTERVAL = checkpoints.LEAST_INTERVAL = 0
problems.mixed_search().run(problems.bowl, until=10**9, checkpoint=sys.argv[1])
"""
    reached = 0
    for _ in range(2):
        with subprocess.Popen(python(code, path)) as process:
            while process.poll() is None and not (path.exists() and qd.load(path).generation > reached + 5):
                time.sleep(0.05)
            process.kill()
        reached = qd.load(path).generation
    resumed = mixed_search().run(bowl, until=reached + 3, checkpoint=path)
    assert reached > 10
    np.testing.assert_equal(resumed.get_state(), mixed_search().run(bowl, reached + 3).get_state())


def test_importing_and_searching_need_neither_torch_nor_matplotlib():
    code = "import small_problems as p, qdfast; qdfast.load, p.mixed_search().run(p.bowl, 2)\n"
    subprocess.run(python(code + "assert not {'torch', 'matplotlib'} & set(sys.modules)"), check=True)
