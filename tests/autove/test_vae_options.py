"""`latent_dim`, `width` and `device` in `auto_voronoi_elites`."""

import numpy as np
import pytest

import qdfast as qd
from small_problems import area, boxes

pytestmark = pytest.mark.filterwarnings("ignore:the VAE's validation loss")


def run(generations=2, objective=area, **more):
    settings = {"bounds": [(0.1, 1)] * 2, "capacity": 8, "batch_size": 4, "epochs": 1, "seed": 5} | more
    return qd.auto_voronoi_elites(objective, render=boxes, generations=generations, **settings)


@pytest.mark.parametrize("default", [{"latent_dim": 16}, {"width": 1}, {"device": "auto"}])
def test_passing_a_default_gives_the_same_run_and_resumes_it(default, path):
    whole = run().get_state()
    np.testing.assert_equal(run(**default).get_state(), whole)
    run(1, checkpoint=path)
    np.testing.assert_equal(run(checkpoint=path, **default).get_state(), whole)


def test_other_sizes_take_effect_and_belong_to_the_run(path):
    system = run(latent_dim=3, width=2, checkpoint=path)
    assert (system.vae.latent_dim, system.vae.width, system.vae.seed) == (3, 2, run().vae.seed)
    with pytest.raises(qd.CheckpointError, match="latent_dim is 3 there and 4 here"):
        run(latent_dim=4, width=2, checkpoint=path)


def test_no_seed_gives_fresh_weights_that_resume_and_can_be_repeated(path):
    first = run(1, latent_dim=3, seed=None, checkpoint=path)
    assert first.vae.seed != run(0, latent_dim=3, seed=None).vae.seed
    resumed = run(latent_dim=3, seed=None, checkpoint=path)
    np.testing.assert_equal(resumed.archive.data(), run(latent_dim=3, seed=first.seed).archive.data())


def test_a_run_that_was_saved_before_its_training_keeps_the_sizes(path):
    def interrupted(bitmaps):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(objective=interrupted, latent_dim=3, checkpoint=path)
    loaded = qd.load(path).run(area, render=boxes, generations=2)
    np.testing.assert_equal(loaded.archive.data(), run(latent_dim=3).archive.data())


@pytest.mark.parametrize(("seed", "latent_dim"), [(5, 16), (None, 2)])
def test_a_checkpoint_of_0_1_0_resumes_with_its_script(seed, latent_dim, path):
    """That release turned `latent_dim=` into this `vae=`."""
    saved = run(seed=seed, vae=qd.VAE(latent_dim=latent_dim, seed=seed or 0), checkpoint=path)
    script, steps = {"seed": seed, "latent_dim": latent_dim, "checkpoint": path}, []
    for budget in 4, 5:
        resumed = run(budget, **script, callback=lambda system: steps.append(system.generation))
    assert steps == [3, 4, 5]
    saved.run(area, render=boxes, generations=5)
    np.testing.assert_equal(resumed.archive.data(), saved.archive.data())
