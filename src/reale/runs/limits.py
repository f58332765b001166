"""Refusing at once what cannot fit in memory."""

import os
import resource
from collections.abc import Iterator
from pathlib import Path

from reale.errors import RealeError

COPIES_IN_TRAINING = 6  # weights, optimiser, gradients, the best weights and a checkpoint
OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_memory(parameters: int, draws: int = 0) -> None:
    """`draws` is how many entities a batch draws."""
    needed, (present, holder) = 4 * (COPIES_IN_TRAINING * parameters + 4 * draws), min(_limits())
    if needed > present:
        sizes = f"at least {needed / 1e9:,.1f} GB, but {holder} has {present / 1e9:,.1f} GB"
        raise RealeError(f"training needs {sizes}. Lower dim, negatives or batch_size")


def _limits() -> Iterator[tuple[int, str]]:
    yield os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), "this machine"
    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield limit, "this process, by its ulimit,"
    for variable, count in {
        "SLURM_MEM_PER_NODE": "1",
        "SLURM_MEM_PER_CPU": os.getenv("SLURM_CPUS_ON_NODE", "1"),
    }.items():
        if megabytes := int(os.getenv(variable) or 0):
            yield megabytes * int(count) * 2**20, "this SLURM job"
    for path in _group_limit_files():
        if path.exists() and (text := path.read_text().strip()).isdecimal():
            yield int(text), "this container or job"


def _group_limit_files() -> Iterator[Path]:
    """Of this process's control groups and their parents, in both of Linux's layouts."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []:
        _, controllers, name = line.split(":", 2)
        for group in (own := Path(name.lstrip("/")), *own.parents):
            if not controllers:
                yield GROUPS / group / "memory.max"
            elif "memory" in controllers.split(","):
                yield GROUPS / "memory" / group / "memory.limit_in_bytes"
