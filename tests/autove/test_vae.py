import copy
import os
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch

from qdfast import storage
from qdfast.autove.vae import VAE
from qdfast.autove.vae.architecture import Architecture
from qdfast.autove.vae.backend import Backend, has_bfloat16
from qdfast.autove.vae.fast import FastNetwork
from qdfast.autove.vae.loss import summed_losses
from qdfast.autove.vae.plain import PlainNetwork
from qdfast.autove.vae.training import Plan, Snapshot, Trainer, has_converged
from reference.vae import PlainVAE

needs_bfloat16 = pytest.mark.skipif(not has_bfloat16(), reason="this CPU has no bfloat16")


def ellipses(count, shape=(20, 24), seed=0):
    radii = np.random.default_rng(seed).uniform(0.2, 1, (2, count, 1, 1))
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in shape), indexing="ij")
    return (y / radii[0]) ** 2 + (x / radii[1]) ** 2 < 1


IMAGES = ellipses(80)
BITMAPS = {"is_image": True, "is_binary": True, "is_solid": False}


def small(**options):
    return VAE(**{"latent_dim": 4, "device": "cpu"} | options)


def assert_same(one, other):
    assert storage.difference(one.get_state(), other.get_state()) is None


def reloaded(vae, path):
    vae.save(path)
    with storage.reading(path) as (kind, state):
        assert kind == "vae"
        return VAE.from_state(state)


def interrupt_after(epochs):
    def callback(vae):
        if len(vae.history["total"]) == epochs:
            raise KeyboardInterrupt

    return callback


@pytest.fixture(scope="module")
def vae():
    return small().fit(IMAGES, epochs=60)


def errors_against_reference(make_network, shape, width, dtype):
    """The relative errors of the loss and of each layer's gradient."""
    rng = np.random.default_rng(0)
    architecture = Architecture(3, width, shape[:2], *shape[2:])
    weights = architecture.initial_weights(rng, 0) + rng.normal(0, 0.01, architecture.size)
    weights, images, noise = (
        torch.tensor(array, dtype=dtype)
        for array in (weights, rng.random((3, *shape)), rng.normal(size=(3, 3)))
    )
    reference = PlainVAE(3, width, shape[:2], *shape[2:]).to(dtype)
    reference.load(weights)
    expected = reference.loss(images, noise)
    expected.backward()
    reconstruction, kl = (
        summed_losses(make_network(architecture, weights.requires_grad_()), images, noise) / 3
    )
    loss = reconstruction + 4 * kl
    loss.backward()
    layers = zip(architecture.split(weights.grad), architecture.split(reference.gradient()), strict=True)
    gradients = [
        (got - want).norm() / want.norm() for pair in layers for got, want in zip(*pair, strict=True)
    ]
    return abs(loss / expected - 1).item(), torch.stack(gradients).max().item()


SIZES = [((64, 64), 1), ((21, 38), 2), ((35, 17), 1), ((18, 75), 4), ((1, 1), 1), ((33, 4), 2)]
SIZES += [((21, 38, 3), 1), ((17, 17, 3), 2)]


@pytest.mark.parametrize(("shape", "width"), SIZES)
@pytest.mark.parametrize("network", [PlainNetwork, partial(FastNetwork, dtype=torch.float64)])
def test_networks_give_the_reference_loss_and_gradients(network, shape, width):
    errors = errors_against_reference(network, shape, width, torch.float64)
    assert max(errors) < 1e-10


@pytest.mark.parametrize(("shape", "width"), SIZES)
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 1e-3), pytest.param(torch.bfloat16, 0.3, marks=needs_bfloat16)]
)
def test_low_precision_stays_near_the_reference(dtype, tolerance, shape, width):
    loss, gradient = errors_against_reference(
        lambda *parts: FastNetwork(*parts, dtype), shape, width, torch.float32
    )
    assert loss < 1e-3
    assert gradient < tolerance


def test_steps_follow_the_reference_under_adam():
    architecture, plan = Architecture(4, 1, (20, 24)), Plan(1, "paper", "linear", len(IMAGES), 0)
    trainer = Trainer(architecture, Backend.choose("cpu", "float32"), plan, IMAGES, (0, 0))
    start = Snapshot.start(plan, trainer.initial_weights())
    weights, moments = start.weights.clone(), start.moments.clone()
    reference = PlainVAE(4, 1, (20, 24))
    for layer, (name, parameter) in zip(
        architecture.split(weights), list(reference.named_parameters())[::2], strict=True
    ):
        assert layer.weight.abs().max() == pytest.approx(parameter.abs().max().item(), rel=0.05), name
    reference.load(weights)
    optimizer = torch.optim.Adam(reference.parameters(), lr=0.001)
    images, noise = trainer.training[:16], torch.linspace(-2, 2, 64).view(16, 4)
    for step in range(5):
        optimizer.zero_grad()
        expected = reference.loss(images.float(), noise, gamma=2)
        expected.backward()
        optimizer.step()
        loss = trainer.step(weights, moments, step, images, noise, 2)
        assert loss.item() == pytest.approx(expected.item(), rel=1e-4)


def test_stored_weights_are_the_plain_networks(vae):
    reference = PlainVAE(4, 1, (20, 24)).requires_grad_(False)
    reference.load(torch.tensor(vae.get_state()["fitted"]["weights"]))
    means, _ = reference.encode(torch.tensor(IMAGES).float())
    np.testing.assert_allclose(vae.encode(IMAGES), means, atol=0.01 * np.ptp(means.numpy()))
    np.testing.assert_allclose(vae.decode(means), reference.decode(means).sigmoid(), atol=0.05)


def test_learns_to_reconstruct_unseen_images(vae):
    unseen = ellipses(50, seed=1)
    decoded = vae.decode(vae.encode(unseen))
    assert (decoded.dtype, decoded.shape) == (np.float32, unseen.shape)
    assert ((decoded > 0.5) != unseen).mean() < 0.06


@needs_bfloat16
def test_both_precisions_reach_the_same_loss(vae):
    exact = small(precision="float32").fit(IMAGES, epochs=60)
    losses = [(model.history["reconstruction"] + 4 * model.history["kl"]).min() for model in (vae, exact)]
    assert losses[0] == pytest.approx(losses[1], rel=0.25)


def test_measures_span_the_unit_box_in_any_batch(vae):
    measures = vae.measures(IMAGES)
    assert measures.dtype == np.float64
    np.testing.assert_array_equal([measures.min(0), measures.max(0)], [[0] * 4, [1] * 4])
    np.testing.assert_allclose(vae.measures(IMAGES[7:8]), measures[7:8], atol=0.01)
    np.testing.assert_allclose(vae.measures(np.tile(IMAGES, (8, 1, 1))), np.tile(measures, (8, 1)), atol=0.01)


def test_history_and_kl_losses(vae):
    history = vae.history
    np.testing.assert_allclose(history["gamma"], np.linspace(0, 5, 60))
    excess = history["kl"] - history["gamma"]
    np.testing.assert_allclose(history["total"], history["reconstruction"] + 4 * excess, rtol=1e-5)
    history = small().fit(IMAGES, epochs=3, preset="paper", kl_loss="absolute").history
    excess = history["kl"] - history["gamma"]
    assert excess[-1] < 0
    np.testing.assert_allclose(history["total"], history["reconstruction"] + 4 * abs(excess), rtol=1e-5)


def test_the_sharp_preset_weighs_only_small_images_up():
    for images, factor in (IMAGES[:4], 4096 / 480), (ellipses(4, (64, 70)), 1):
        plain, sharp = (small().fit(images, epochs=1, preset=preset).history for preset in ("fast", "sharp"))
        assert sharp["reconstruction"] == pytest.approx(factor * plain["reconstruction"], rel=0.02)


def test_the_sharp_preset_weighs_faint_images_like_strong_ones():
    faint = 0.5 + 0.1 * (IMAGES[:8] - 0.5)
    history = small().fit(faint, epochs=1, preset="sharp").history
    # An untrained network draws about the mean pixel, which is a little worse than the mean image.
    assert 1000 < history["reconstruction"].item() < 4000


def test_keeps_the_best_epoch():
    states = []
    # On noise, what is learned from the training images only harms the held-out one.
    noise = np.random.default_rng(0).random((10, 16, 16)) < 0.5
    vae = small().fit(
        noise, epochs=60, kl_loss="absolute", callback=lambda vae: states.append(vae.get_state())
    )
    best = vae.history["total"].argmin()
    assert best < 59
    np.testing.assert_array_equal(vae.get_state()["fitted"]["weights"], states[best]["unfinished"]["weights"])


def test_open_ended_training_stops_once_the_loss_is_flat():
    def history(losses):
        return np.outer(losses, [1, 0, 0, 0, 0])

    plan = Plan(None, "fast", "linear", 512, 0)
    assert not has_converged(history(np.ones(3)))
    assert not plan.is_done(history(np.ones(49)))
    assert plan.is_done(history(np.ones(50)))
    assert not plan.is_done(history(0.99 ** np.arange(149)))
    assert plan.is_done(history(0.99 ** np.arange(150)))


@pytest.mark.parametrize("earlier_fits", [0, 1])
def test_resumes_bit_identically(earlier_fits, tmp_path):
    unbroken = small()
    for _ in range(earlier_fits):
        unbroken.fit(IMAGES[:20], epochs=1)
    broken = copy.deepcopy(unbroken)
    unbroken.fit(IMAGES, epochs=4)
    with pytest.raises(KeyboardInterrupt):
        broken.fit(IMAGES, epochs=4, callback=interrupt_after(2))
    assert broken.trained == bool(earlier_fits)
    for restored in reloaded(broken, tmp_path / "vae.npz"), pickle.loads(pickle.dumps(broken)), broken:
        epochs = []
        assert_same(restored.fit(IMAGES, epochs=4, callback=epochs.append), unbroken)
        assert len(epochs) == 2


def test_interrupt_inside_an_epoch_loses_only_that_epoch(monkeypatch):
    step, vae = Trainer.step, small()

    def interrupted(self, weights, moments, steps_done, *rest):
        if steps_done == 4:
            raise KeyboardInterrupt
        return step(self, weights, moments, steps_done, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", interrupted)
        with pytest.raises(KeyboardInterrupt):
            vae.fit(IMAGES, epochs=2)
    assert_same(vae.fit(IMAGES, epochs=2), small().fit(IMAGES, epochs=2))


def test_other_images_drop_an_unfinished_fit():
    vae = small()
    with pytest.raises(KeyboardInterrupt):
        vae.fit(IMAGES, epochs=2, callback=interrupt_after(1))
    assert_same(vae.fit(~IMAGES, epochs=2), small().fit(~IMAGES, epochs=2))


def test_a_second_fit_trains_on(vae):
    again = copy.deepcopy(vae).fit(IMAGES, epochs=1)
    assert again.history["reconstruction"].item() < vae.history["reconstruction"][0] / 2


def test_saving_keeps_everything(vae, tmp_path):
    assert_same(reloaded(small(), tmp_path / "new.npz"), small())
    restored = reloaded(vae, tmp_path / "vae.npz")
    assert_same(restored, vae)
    np.testing.assert_array_equal(restored.measures(IMAGES), vae.measures(IMAGES))
    assert VAE.from_state(vae.get_state() | {"device": "cuda:99"}).device == "auto"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"width": 10**6}, "width.*limit"),
        ({"latent_dim": 10**9}, "latent_dim.*limit"),
        ({"form": BITMAPS | {"shape": [10**5, 64]}}, "images.*limit"),
        ({"form": BITMAPS | {"shape": [1024, 1024]}, "width": 16, "latent_dim": 1024}, "weights.*limit"),
        ({"width": 2}, "weights must have shape"),
    ],
)
def test_refuses_a_bad_state(vae, change, message):
    with pytest.raises(ValueError, match=message):
        VAE.from_state(vae.get_state() | change)


def test_refuses_weights_that_are_not_finite(vae):
    state = vae.get_state()
    state["fitted"]["weights"][0] = np.nan
    with pytest.raises(ValueError, match="weights must hold finite"):
        VAE.from_state(state)


def test_seed_alone_decides_and_nothing_global_changes(capfd):
    torch_state, numpy_state = torch.get_rng_state(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    first = small().fit(IMAGES, epochs=1)
    first.decode(first.encode(IMAGES))
    assert torch.equal(torch.get_rng_state(), torch_state)
    assert pickle.dumps(np.random.get_state()) == numpy_state  # noqa: NPY002
    assert capfd.readouterr() == ("", "")
    with torch.no_grad():
        assert_same(small().fit(IMAGES, epochs=1), first)
    assert not np.array_equal(small(seed=1).fit(IMAGES, epochs=1).encode(IMAGES), first.encode(IMAGES))


def test_array_forms(vae):
    images = IMAGES[:4]
    read_only = np.broadcast_to(images, images.shape)
    forms = (
        images.tolist(),
        images * np.uint8(255),
        np.asfortranarray(images, float),
        torch.tensor(images),
        read_only,
    )
    for form in forms:
        np.testing.assert_array_equal(vae.encode(form), vae.encode(images))
    assert vae.measures([]).shape == vae.encode(images[:0]).shape == (0, 4)
    assert vae.decode([]).shape == (0, 20, 24)


@pytest.mark.parametrize(("count", "shape"), [(1, (17, 31)), (2, (1, 1)), (11, (40, 3))])
def test_few_grey_images_of_any_size(count, shape):
    images = np.random.default_rng(0).random((count, *shape))
    vae = small().fit(images, epochs=2)
    assert vae.image_shape == shape
    assert np.isfinite(vae.measures(images)).all()
    assert vae.decode(vae.encode(images)).shape == images.shape


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda vae: VAE(latent_dim=0), ValueError, "latent_dim"),
        (lambda vae: VAE(device="tpu"), ValueError, "device"),
        (lambda vae: VAE(precision="half"), ValueError, "precision"),
        (lambda vae: small().measures(IMAGES), RuntimeError, "not trained"),
        (lambda vae: small().decode([[0] * 4]), RuntimeError, "not trained"),
        (lambda vae: vae.fit(IMAGES[:0]), ValueError, "at least one image"),
        (lambda vae: vae.fit(IMAGES, epochs=0), ValueError, "epochs"),
        (lambda vae: vae.fit(IMAGES, preset="slow"), ValueError, "preset"),
        (lambda vae: vae.fit(IMAGES, kl_loss="square"), ValueError, "kl_loss"),
        (lambda vae: vae.fit(IMAGES, callback=3), TypeError, "callback"),
        (lambda vae: vae.fit(IMAGES[:, :8]), ValueError, r"images.*\(n, 20, 24\).*\(80, 8, 24\)"),
        (lambda vae: vae.encode(IMAGES[0]), ValueError, "images must have shape"),
        (lambda vae: vae.decode([[0, 0]]), ValueError, "latents must have shape"),
        (lambda vae: vae.decode([[np.nan] * 4]), ValueError, "latents must be finite"),
        (lambda vae: vae.decode([[1e300] * 4]), ValueError, "latents must lie"),
    ],
)
def test_refused_calls_change_nothing(vae, call, error, message):
    before = copy.deepcopy(vae)
    with pytest.raises(error, match=message):
        call(vae)
    assert_same(vae, before)


FORK = """
import os, signal, sys
from qdfast._base.allocator import keep_freed_memory
keep_freed_memory()
assert "torch" not in sys.modules
import numpy as np
from qdfast.autove.vae import VAE
images = np.random.default_rng(0).random((64, 32, 32))
vae = VAE(device="cpu").fit(images, epochs=1)
if os.fork() == 0:
    signal.alarm(20)
    vae.fit(images, epochs=1).decode(vae.encode(images))
    os._exit(0)
sys.exit(os.wait()[1] != 0)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_works_with_the_tuned_allocator_and_in_a_forked_child():
    subprocess.run([sys.executable, "-c", FORK], check=True)


def test_the_gpu_path_keeps_every_tensor_on_its_device():
    """torch's meta device holds no values, but refuses to mix with the CPU as a GPU does."""
    architecture, backend = Architecture(4, 1, (20, 24)), Backend(torch.device("meta"), torch.float32)
    weights = backend.tensor(np.zeros(architecture.size, np.float32)).requires_grad_()
    images, noise = backend.tensor(np.zeros((3, 20, 24), bool)), backend.tensor(np.zeros((3, 4), np.float32))
    summed_losses(backend.network(architecture, weights), images, noise).sum().backward()
    assert weights.grad.device.type == "meta"


def test_a_dead_encoder_is_drawn_again(monkeypatch, rng):
    draw = Trainer.initial_weights
    monkeypatch.setattr(
        Trainer, "initial_weights", lambda self, *attempt: draw(self, *attempt) * len(attempt)
    )
    images = rng.random((20, 20, 20)) < 0.5
    assert len(np.unique(VAE(latent_dim=2).fit(images, epochs=12).encode(images), axis=0)) > 1
