"""The choice of a device, on machines that are mocked. No test here runs on a GPU."""

import copy

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode

import qdfast as qd
from small_problems import area, boxes

pytestmark = pytest.mark.filterwarnings("ignore:the VAE's validation loss")

IMAGES = boxes(np.random.default_rng(0).random((12, 2)))
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


class Machine(TorchFunctionMode):
    """Lists these GPUs, for which the CPU stands in. A broken one holds tensors but cannot convolve."""

    def __init__(self, monkeypatch, listed, broken):
        super().__init__()
        self.broken, self.last_used = broken, "cpu"
        monkeypatch.setattr(torch.cuda, "is_available", lambda: "cuda:0" in listed)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: sum("cuda" in name for name in listed))
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: "mps:0" in listed)

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = options or {}
        if "device" in options:
            device = torch.device(options["device"])
            self.last_used, options = f"{device.type}:{device.index or 0}", options | {"device": "cpu"}
        if function == torch.Tensor.device.__get__:
            return torch.device(self.last_used)
        if function is torch.conv2d and self.last_used in self.broken:
            raise RuntimeError(f"{NO_KERNEL}\nCUDA kernel errors might be reported at some other call")
        return function(*arguments, **options)


@pytest.mark.parametrize(
    ("listed", "broken", "wanted"),
    [
        (["cuda:0", "mps:0"], [], "cuda:0"),
        (["mps:0"], [], "mps:0"),
        ([], [], "cpu"),
        (["cuda:0"], ["cuda:0"], "cpu"),
        (["cuda:0", "cuda:1"], ["cuda:0"], "cuda:1"),
        (["cuda:0", "mps:0"], ["cuda:0"], "mps:0"),
        (["mps:0"], ["mps:0"], "cpu"),
    ],
)
def test_auto_takes_the_first_that_works_of_cuda_mps_and_the_cpu(monkeypatch, listed, broken, wanted):
    with Machine(monkeypatch, listed, broken):
        assert qd.VAE().backend.device == torch.device(wanted)


def test_a_broken_gpu_is_refused_by_name_and_a_file_from_it_still_opens(monkeypatch):
    with Machine(monkeypatch, ["cuda:0", "cuda:1"], ["cuda:1"]):
        state = qd.VAE(device=torch.device("cuda", 0)).get_state()
        assert qd.VAE.from_state(state).device == "cuda:0"
        assert qd.VAE.from_state(state | {"device": "cuda:1"}).device == "auto"
        with pytest.raises(ValueError, match=f"device 'cuda:1'.*torch cannot use it: {NO_KERNEL}$"):
            qd.VAE(device="cuda:1")


@pytest.mark.skipif(torch.cuda.is_available() or torch.backends.mps.is_available(), reason="it has a GPU")
def test_auto_trains_on_the_cpu_when_torch_lists_gpus_that_are_not_there(monkeypatch):
    Machine(monkeypatch, ["cuda:0", "mps:0"], [])  # not entered, so torch really tries them
    codes = [qd.VAE(device=device).fit(IMAGES, epochs=1).encode(IMAGES) for device in ("auto", "cpu")]
    np.testing.assert_array_equal(*codes)


@pytest.mark.parametrize("device", [torch.device("cpu"), torch.device("cpu", 0)])
def test_a_torch_device_is_accepted_and_saved(device, path):
    qd.VAE(device=device).fit(IMAGES, epochs=1).save(path)
    assert torch.device(qd.load(path).device) == device


@pytest.mark.parametrize("device", [torch.device("meta"), "cuda:x", "CPU", 0, None])
def test_other_devices_are_refused(device):
    with pytest.raises(ValueError, match="device must be 'auto', 'cpu'"):
        qd.VAE(device=device)


@pytest.fixture
def questions(monkeypatch):
    """Each thing that Python code has asked about GPUs."""
    asked = []
    for owner in torch.cuda, torch.accelerator, torch.backends.mps:
        for name in {"is_available", "device_count", "current_device", "_lazy_init"} & set(dir(owner)):
            monkeypatch.setattr(owner, name, lambda *_, name=name: asked.append(name) or 0)
    return asked


def test_the_cpu_asks_nothing_about_gpus(questions, path):
    def run(generations, device):
        sizes = {"capacity": 8, "batch_size": 4, "epochs": 1, "retrain_every": 1, "retrain_epochs": 1}
        return qd.auto_voronoi_elites(
            area, images=IMAGES, generations=generations, device=device, checkpoint=path, **sizes
        )

    copy.deepcopy(run(1, "cpu"))
    qd.load(path).vae.decode([[0] * 16])
    assert questions == []
    run(2, "auto")
    assert "is_available" in questions
    questions.clear()
    run(3, torch.device("cpu"))
    assert questions == []


def test_auto_asks_only_when_the_network_runs(questions, path):
    qd.VAE().fit(IMAGES, epochs=1).save(path)
    questions.clear()
    loaded = copy.deepcopy(qd.load(path))
    assert questions == []
    loaded.encode(IMAGES)
    assert "is_available" in questions
