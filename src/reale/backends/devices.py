"""Choosing a device, and threads."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import torch

from reale.errors import RealeError

Result = TypeVar("Result")


class Room(NamedTuple):
    """How much a device ranks at once; on the CPU, in each thread."""

    tile_values: int
    scores: int
    queries: int


CPU_ROOM, GPU_ROOM = Room(2**22, 2**23, 512), Room(2**27, 2**26, 4096)


def room_on(device: torch.device) -> Room:
    return CPU_ROOM if device.type == "cpu" else GPU_ROOM


def has_gpu() -> bool:
    return torch.cuda.is_available()


def find_device(name: str = "auto") -> torch.device:
    """A PyTorch device that works here. `auto` is CUDA if there is a GPU, and otherwise the CPU."""
    if name == "auto":
        return torch.device("cuda" if has_gpu() else "cpu")
    if name.startswith("cuda") and not torch.cuda.is_available():
        cause = "no GPU is visible" if torch.backends.cuda.is_built() else "this build of PyTorch has no CUDA"
        raise RealeError(f"cannot use device '{name}': {cause}. Use the device 'cpu' or 'auto'")
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise RealeError(f"cannot use device '{name}': {str(error).splitlines()[0]}") from None
    return torch.device(name)


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else device.type


def use_threads(threads: int | None) -> None:
    if threads:
        torch.set_num_threads(min(threads, os.cpu_count() or 1))


def in_threads(work: Callable[[Any], Result], parts: Iterable[Any]) -> Generator[Result, None, None]:
    """`map`, with each part on one thread, so that no result depends on how many threads there are."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield from pool.map(work, parts)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
