"""Spreading the jobs of one machine over its GPUs. Snakemake counts resources, but does not hand them out."""

import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout

from reale.errors import RealeError

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
LIST_GPUS = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]


def visible_gpus() -> list[str]:
    if (preset := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in map(str.strip, preset.split(",")) if gpu and gpu != "-1"]
    if "SLURM_JOB_ID" in os.environ or not shutil.which("nvidia-smi"):  # SLURM sets the variable if it grants any
        return []
    listing = subprocess.run(LIST_GPUS, capture_output=True, text=True)
    return [] if listing.returncode else listing.stdout.split()


@contextmanager
def placed() -> Iterator[str]:
    """Wait for a place on a GPU, hide the other GPUs, and yield the device to use. CUDA must not have started."""
    device, gpus = os.environ.get("REALE_DEVICE") or "auto", visible_gpus()
    if device == "cpu" or not gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        yield device
        return
    places = os.environ.get("REALE_JOBS_PER_GPU") or "2"
    if not (places.isdecimal() and int(places)):
        raise RealeError(f"REALE_JOBS_PER_GPU must be a whole number above 0, not '{places}'")
    # Each SLURM job numbers its own GPUs from 0, so it has its own locks.
    folder = Path(tempfile.gettempdir(), f"reale-gpus-{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}")
    folder.mkdir(mode=0o700, exist_ok=True)
    while True:
        for place, gpu in product(range(int(places)), gpus):
            lock = FileLock(folder / f"{gpu.replace('/', '-')}.{place}.lock", blocking=False)
            with suppress(Timeout):
                lock.acquire()
            if lock.is_locked:
                os.environ["CUDA_VISIBLE_DEVICES"] = gpu
                log.info("placed on GPU %s", gpu)
                try:
                    yield device
                finally:
                    lock.release()
                return
        time.sleep(POLL_SECONDS)
