import os
from importlib.util import find_spec

import pytest
import torch

from reale import cli
from reale.algebra.generator import synthesize
from reale.backends import choice, devices
from reale.backends.cuda import CudaBackend
from reale.backends.tensor import TENSOR_PATHS
from reale.data.saving import save_dataset
from reale.rules import mining

ENVIRONMENT = dict(os.environ)
if HAS_CARD := torch.cuda.is_available():
    torch.cuda.init()
    torch.cuda.device_count()  # remembered from now on, so that `isolated` hides the card from other programs alone
else:
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture
def cards_in_sight():
    """The environment for a program that may use the GPU."""
    return ENVIRONMENT


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the user's data cache or mirror, reaches the network, or takes a GPU unasked."""
    monkeypatch.setenv("REALE_DATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("REALE_DATA_MIRROR", str(tmp_path / "mirror"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")  # for the programs that tests start
    monkeypatch.setattr(devices, "has_gpu", lambda: False)
    torch.set_num_threads(1)
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def toy_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    save_dataset(synthesize(entities=40, relations=[(2, 0.04), (2, 0.04), (3, 0.001)], derived=9, seed=3), folder)
    return folder


@pytest.fixture
def quick_mining(monkeypatch):
    monkeypatch.setattr(mining, "MOST_QUERIES", 2000)


@pytest.fixture
def reale(capsys):
    """Run the command line in this process, and return its status, output and errors."""

    def run(*arguments):
        status = cli.run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """The CPU runs the code that a GPU would, in tiles small enough to need several."""
    if HAS_CARD or not find_spec("triton"):  # then there is no interpreter for the kernels
        monkeypatch.setattr(CudaBackend, "paths", TENSOR_PATHS)
    monkeypatch.setattr(choice, "CompiledBackend", CudaBackend)
    monkeypatch.setattr(devices, "CPU_ROOM", devices.CPU_ROOM._replace(tile_values=2**14))
