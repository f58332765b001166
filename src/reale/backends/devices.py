"""Choosing a device, and how much it does at once."""

import logging
import os
from typing import NamedTuple

import torch

from reale.errors import RealeError

log = logging.getLogger(__name__)


class Room(NamedTuple):
    """How much a device ranks at once; on the CPU, in each thread."""

    tile_values: int
    scores: int
    queries: int


CPU_ROOM, GPU_ROOM = Room(2**22, 2**22, 512), Room(2**25, 2**26, 4096)


def room_on(device: torch.device) -> Room:
    return CPU_ROOM if device.type == "cpu" else GPU_ROOM


def has_gpu() -> bool:
    return torch.cuda.is_available()


def find_device(name: str = "auto", needed_bytes: int = 0) -> torch.device:
    """A PyTorch device that works here. `auto` is CUDA if a card works and has so much free, and otherwise the CPU."""
    if name != "auto":
        if fault := _fault_of(name):
            raise RealeError(f"cannot use device '{name}': {fault}. Use the device 'cpu' or 'auto'")
        return torch.device(name)
    if not has_gpu():
        return torch.device("cpu")
    if not (fault := _fault_of("cuda")) and needed_bytes > (free := free_bytes()):
        fault = f"this needs about {needed_bytes / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free"
    if fault:
        log.warning("using the CPU, since the GPU cannot be used: %s", fault)
    return torch.device("cpu" if fault else "cuda")


def free_bytes() -> int:
    return torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()


def _fault_of(name: str) -> str | None:
    """PyTorch or Triton may have no code for a card that is visible, so each runs a kernel."""
    if name.startswith("cuda") and not torch.cuda.is_available():
        return "no GPU is visible" if torch.backends.cuda.is_built() else "this build of PyTorch has no CUDA"
    try:
        flag = torch.zeros(1, device=name)
        if flag.is_cuda:
            from reale.kernels.triton_kernels import probe

            with torch.cuda.device_of(flag):
                probe[1,](flag)
        flag.item()
    except Exception as error:  # drivers and compilers raise all kinds
        return str(error).strip().partition("\n")[0] or type(error).__name__
    return None


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def use_threads(threads: int | None) -> None:
    if threads:
        torch.set_num_threads(min(threads, os.cpu_count() or 1))
