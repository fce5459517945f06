"""Against the real pyribs."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from ribs import archives, emitters, visualize
from ribs.schedulers import Scheduler

import qdfast as qd
from small_problems import ARCHIVES, RANGES, bowl


def by_index(archive):
    data = archive.data(["index", "solution", "objective", "measures"])
    return {name: column[np.argsort(data["index"])] for name, column in data.items()}


@pytest.mark.parametrize("annealing", [{}, {"learning_rate": 0.3, "threshold_min": -1.5}])
def test_the_same_batches_give_the_same_results(rng, annealing):
    settings = {"solution_dim": 4, "dims": (7, 5), "ranges": RANGES, "qd_score_offset": -9}
    ours, theirs = (library.GridArchive(**settings, **annealing) for library in (qd, archives))
    results = archives.GridArchive(**settings)
    for _ in range(25):
        solution = rng.normal(0, 0.7, (40, 4))
        batch = solution, bowl(solution)[0].round(1), solution[:, :2]  # rounded, for ties
        added, wanted = ours.add(*batch), theirs.add(*batch)
        results.add(*batch)
        np.testing.assert_array_equal(added["status"], wanted["status"])
        np.testing.assert_allclose(added["value"], wanted["value"], atol=1e-12)
    np.testing.assert_equal(by_index(ours), by_index(results))
    for name in "num_elites", "coverage", "qd_score", "norm_qd_score", "obj_max", "obj_mean":
        assert getattr(ours.stats, name) == pytest.approx(getattr(results.stats, name))


PLOTS = {
    "grid": visualize.grid_archive_heatmap,
    "annealed": visualize.grid_archive_heatmap,
    "cvt": visualize.cvt_archive_heatmap,
    "voronoi": visualize.proximity_archive_plot,
}


@pytest.mark.parametrize("kind", ARCHIVES)
def test_their_scheduler_emitters_and_plots_run_on_our_archives(kind):
    archive, start = ARCHIVES[kind](), {"x0": np.zeros(4), "batch_size": 12, "seed": 0}
    scheduler = Scheduler(
        archive,
        [
            emitters.GaussianEmitter(archive, sigma=0.3, **start),
            emitters.IsoLineEmitter(archive, **start),
            emitters.EvolutionStrategyEmitter(archive, sigma0=0.3, **start),
        ],
    )
    for _ in range(25):
        scheduler.tell(*bowl(scheduler.ask()))
    assert archive.stats.coverage > 0.7
    ax = Figure().add_subplot()
    PLOTS[kind](archive, ax=ax)
    if kind == "cvt":  # its cells hold only colours, and an empty one is transparent
        assert np.count_nonzero(ax.collections[0].get_facecolor()[:, 3]) == len(archive)
    else:
        drawn = np.ma.masked_invalid(ax.collections[0].get_array()).compressed()
        np.testing.assert_array_equal(np.sort(drawn), np.sort(archive.data("objective")))
