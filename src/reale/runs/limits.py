"""Refusing at once what cannot fit in memory."""

import os
import resource
from collections.abc import Iterator
from pathlib import Path

from reale.backends.fast_paths import find_fast_path
from reale.backends.tensor import TENSOR_PATHS
from reale.errors import RealeError
from reale.models.base import Model, Shape
from reale.registry import model_class
from reale.settings import POOLED_LOSSES, POSITION_SAMPLERS, BaseSettings

COPIES_IN_TRAINING = 6  # weights, optimiser, gradients, the best weights and a checkpoint
CARD_BYTES_AT_LEAST = 2 * 2**30  # for CUDA itself, and to rank
CARD_COPIES_OF_TABLES, CARD_COPIES_IN_A_STEP = 24, 24
OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_memory(parameters: int, draws: int = 0) -> None:
    """`draws` is how many entities a batch draws."""
    needed, (present, holder) = 4 * (COPIES_IN_TRAINING * parameters + 4 * draws), min(_limits())
    if needed > present:
        sizes = f"at least {needed / 1e9:,.1f} GB, but {holder} has {present / 1e9:,.1f} GB"
        raise RealeError(f"training needs {sizes}. Lower dim, negatives or batch_size")


def card_bytes(model: str, settings: BaseSettings, shape: Shape) -> int:
    """A generous estimate of what a run takes on a GPU. It is 0 for one that has no use for a GPU."""
    if not (steps := settings.training):
        return 0
    if steps.loss in POOLED_LOSSES:
        pool = shape.entities if steps.loss == "full_softmax" else min(shape.entities, steps.shared_negatives)
        in_fact = shape.arity * (steps.dim + pool // 2)
    else:
        kind, variants = model_class(model), 1 + steps.negatives * shape.arity ** (steps.sampler in POSITION_SAMPLERS)
        is_plain = issubclass(kind, Model) and not find_fast_path(kind, "score_variants", TENSOR_PATHS)
        in_fact = variants * steps.dim * (shape.arity if is_plain or not steps.fast else 1)
    tables = steps.dim * (shape.entities + shape.role_count)
    values = CARD_COPIES_OF_TABLES * tables + CARD_COPIES_IN_A_STEP * steps.batch_size * in_fact
    return CARD_BYTES_AT_LEAST + 4 * values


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
