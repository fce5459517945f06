"""The caller's torch settings change no result, and are as they were afterwards."""

import copy
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial

import numpy as np
import pytest
import torch
from torch import backends
from torch.utils._python_dispatch import TorchDispatchMode

import qdfast as qd
from qdfast.autove.vae import spectral
from qdfast.autove.vae.backend import Backend
from small_problems import area, boxes

pytestmark = pytest.mark.filterwarnings("ignore:the VAE's validation loss")

IMAGES = boxes(np.random.default_rng(0).random((12, 2)))
CUDA = Backend(torch.device("cuda"), torch.float32)
CPU_PRECISIONS = backends.mkldnn.conv, backends.mkldnn.matmul
CUDA_PRECISIONS = backends.cudnn.conv, backends.cuda.matmul


@contextmanager
def setting(write, value, former):
    write(value)
    try:
        yield
    finally:
        write(former)


def precision(owner, value):
    return setting(partial(setattr, owner, "fp32_precision"), value, "none")


@contextmanager
def medium_matmul():
    with (
        precision(backends.cuda.matmul, "none"),  # "highest" does not unset these two
        precision(backends.mkldnn.matmul, "none"),
        setting(torch.set_float32_matmul_precision, "medium", "highest"),
    ):
        yield


FLAGS = {
    "none": nullcontext,
    "TF32 everywhere": partial(precision, backends, "tf32"),
    "TF32 on CUDA": partial(precision, backends.cudnn, "tf32"),
    "bfloat16 in oneDNN": partial(backends.mkldnn.flags, True, None, None, "bf16"),
    "bfloat16 convolutions": partial(precision, backends.mkldnn.conv, "bf16"),
    "medium matmul": medium_matmul,
    "benchmark": partial(setting, partial(setattr, backends.cudnn, "benchmark"), True, False),
}
MODES = {
    "bfloat16 autocast": partial(torch.autocast, "cpu"),
    "float16 autocast": partial(torch.autocast, "cpu", torch.float16),
    "inference mode": torch.inference_mode,
    "no grad": torch.no_grad,
    "float64 default": partial(setting, torch.set_default_dtype, torch.float64, torch.float32),
    "float16 default": partial(setting, torch.set_default_dtype, torch.float16, torch.float32),
    "default device": partial(torch.device, "meta"),
    "medium matmul": medium_matmul,
}


def precisions(owners):
    return {owner.fp32_precision for owner in owners}


def flags():
    """The precisions are also read under another general one, which shows the unset ones."""
    owners = backends, backends.cudnn, backends.mkldnn, *CPU_PRECISIONS, *CUDA_PRECISIONS
    found = [owner.fp32_precision for owner in owners]
    for general in "ieee", "tf32":
        with backends.flags(general):
            found += [owner.fp32_precision for owner in owners]
    return [*found, backends.cudnn.benchmark, backends.cudnn.deterministic]


def torch_state():
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.is_autocast_enabled("cpu")
    defaults = torch.get_default_dtype(), torch.get_default_device(), torch.get_autocast_dtype("cpu")
    return *modes, *defaults, torch.get_num_threads(), torch.get_rng_state().numpy().tobytes(), flags()


def use_every_method(look=lambda: None):
    def objective(bitmaps):
        look()
        return area(bitmaps)

    vae = qd.VAE(latent_dim=2, device="cpu").fit(IMAGES, epochs=1, callback=lambda _: look())
    sizes = {"capacity": 6, "batch_size": 4, "generations": 2, "retrain_every": 1, "retrain_epochs": 1}
    system = qd.auto_voronoi_elites(objective, vae=vae, seed=0, **sizes)
    answers = vae.encode(IMAGES), copy.deepcopy(vae).measures(IMAGES), vae.decode(np.eye(2))
    return *answers, vae.get_state(), system.archive.data()


@pytest.fixture(scope="module")
def plain_results():
    return use_every_method()


@pytest.mark.parametrize("mode", MODES)
def test_a_mode_changes_no_bit_and_stays_in_force_for_the_callers_code(mode, plain_results):
    seen = []
    with MODES[mode]():
        before = torch_state()
        results = use_every_method(lambda: seen.append(torch_state()))
        seen.append(torch_state())
    np.testing.assert_equal(results, plain_results)
    assert len(seen) > 3
    assert all(state == before for state in seen)


def test_tensors_that_were_cached_in_inference_mode_can_be_trained_with():
    state = qd.VAE(latent_dim=2, width=2, device="cpu").fit(IMAGES, epochs=1).get_state()
    spectral.transform.cache_clear()
    with torch.inference_mode():
        (vae := qd.VAE.from_state(state)).decode(np.eye(2))
    assert spectral.transform.cache_info().currsize > 0
    assert vae.fit(IMAGES, epochs=1).fits == 2


def test_every_product_runs_under_our_flags_in_training_too():
    """Most CPUs ignore these flags, so the same bits would prove nothing."""
    seen = {}

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            seen.setdefault(function.overloadpacket.__name__, set()).update(precisions(CPU_PRECISIONS))
            return function(*arguments, **options or {})

    with FLAGS["bfloat16 in oneDNN"](), Watch():
        use_every_method()
    assert {"convolution", "convolution_backward", "addmm"} <= seen.keys()
    assert set().union(*seen.values()) == {"ieee"}


@pytest.mark.parametrize("callers", FLAGS)
def test_each_device_computes_in_true_float32_and_the_flags_come_back_after_an_error(callers):
    untouched = flags()
    with FLAGS[callers]():
        before = flags()
        with Backend.choose("cpu", "auto").computing():
            assert precisions(CPU_PRECISIONS) <= {"ieee", "none"}
        with CUDA.computing():
            assert precisions(CUDA_PRECISIONS) == {"ieee"}
            assert (backends.cudnn.deterministic, backends.cudnn.benchmark) == (True, False)
        with pytest.raises(KeyboardInterrupt), CUDA.computing():
            raise KeyboardInterrupt
        assert flags() == before
    assert flags() == untouched
    assert backends.cudnn.allow_tf32  # reading the older flag raises if the newer ones disagree with it


def test_two_threads_keep_our_flags_and_leave_the_callers():
    before, has_entered = flags(), threading.Event()

    def compute(seconds):
        with CUDA.computing():
            has_entered.set()
            time.sleep(seconds)
            return precisions(CUDA_PRECISIONS)

    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(compute, 0.1)
        has_entered.wait()
        second = pool.submit(compute, 0.2)
    assert (first.result(), second.result(), flags()) == ({"ieee"}, {"ieee"}, before)
