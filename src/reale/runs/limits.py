"""Refusing at once what cannot fit in memory."""

import os

from reale.errors import RealeError

COPIES_IN_TRAINING = 6  # weights, optimiser, gradients, the best weights and a checkpoint


def check_memory(parameters: int, draws: int = 0) -> None:
    """`draws` is how many entities a batch draws."""
    needed = 4 * (COPIES_IN_TRAINING * parameters + 4 * draws)
    present = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    if needed > present:
        sizes = f"at least {needed / 1e9:,.0f} GB, but this machine has {present / 1e9:,.0f} GB"
        raise RealeError(f"training needs {sizes}. Lower dim, negatives or batch_size")
