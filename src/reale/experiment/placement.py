"""Sharing one machine's GPUs among its jobs. Snakemake counts resources, but does not hand them out.

A card has a lock file for each gigabyte, and a job holds as many as it needs. They are freed however the job ends.
"""

import logging
import math
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from reale.errors import RealeError

log = logging.getLogger(__name__)

POLL_SECONDS, GIGABYTE = 0.2, 2**30


def cards() -> dict[str, tuple[str, int]]:
    """For each device that PyTorch sees, a name that all jobs agree on, and its gigabytes."""
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0  # a card may be counted but have no driver
    found = map(torch.cuda.get_device_properties, range(count))
    return {f"cuda:{index}": (str(card.uuid), card.total_memory // GIGABYTE) for index, card in enumerate(found)}


@contextmanager
def placed(needed_bytes: int) -> Iterator[str]:
    """Yields the device for a job. With no room on a card it takes the CPU, or waits if REALE_DEVICE asks for CUDA."""
    asked, most_jobs = os.environ.get("REALE_DEVICE") or "auto", os.environ.get("REALE_JOBS_PER_GPU")
    if most_jobs and not (most_jobs.isdecimal() and int(most_jobs)):
        raise RealeError(f"REALE_JOBS_PER_GPU must be a whole number above 0, not '{most_jobs}'")
    if not needed_bytes or asked not in ("auto", "cuda") or not (present := cards()):
        yield asked
        return
    folder = Path(tempfile.gettempdir(), f"reale-gpus-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    with ExitStack() as held:
        while True:
            with FileLock(folder / "turn.lock"):
                device = _take_room(folder, present, math.ceil(needed_bytes / GIGABYTE), int(most_jobs or 0), held)
            if device or asked == "auto":
                break
            time.sleep(POLL_SECONDS)
        log.info("placed on %s", device or "the CPU, since no GPU has room")
        if device:
            torch.cuda.set_device(device)
        yield asked if device else "cpu"


def _take_room(
    folder: Path, present: dict[str, tuple[str, int]], needed: int, most_jobs: int, held: ExitStack
) -> str | None:
    """On the card with the most room, if that is enough. A job that needs more than a card has gets a whole one."""
    free = {device: _free_locks(folder, *card) for device, card in present.items()}
    for device in sorted(free, key=lambda device: -len(free[device])):
        name, size = present[device]
        share, seats = min(size, needed), _free_locks(folder, f"{name}-job", most_jobs)
        if len(free[device]) >= share and (seats or not most_jobs):
            for lock in free[device][:share] + seats[:1]:
                held.enter_context(lock)
            return device
    return None


def _free_locks(folder: Path, name: str, count: int) -> list[FileLock]:
    free = []
    for lock in (FileLock(folder / f"{name}.{number}.lock", blocking=False) for number in range(count)):
        with suppress(Timeout), lock:
            free.append(lock)
    return free
