"""Adagrad and Adam on rows of a table. Each uses up a gradient, and leaves zeros in its place."""

import numpy as np

from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.lanes import LANES, Lanes, floats, load, prefetch, row, skip, spread, sqrt, store
from reale.kernels.threads import in_threads

# PyTorch's defaults
ADAGRAD_EPSILON = 1e-10
ADAM_EPSILON, BETA_1, BETA_2 = 1e-8, 0.9, 0.999
LOOKAHEAD = 10  # how many rows ahead are fetched
VALUES_FOR_A_THREAD = 2**20


@inner
def adagrad(value: Lanes, square: Lanes, gradient: Lanes, lr: float) -> tuple[Lanes, Lanes]:
    square += gradient * gradient
    return value - lr * gradient / (sqrt(square) + ADAGRAD_EPSILON), square


@compiled
def adagrad_rows(table: Array, gradients: Array, squares: Array, rows: Array, lr: float) -> None:
    width = table.shape[1]
    for index in range(len(rows)):
        x, g, s = floats(table, rows[index]), floats(gradients, rows[index]), floats(squares, rows[index])
        upcoming = row(squares, rows[min(index + LOOKAHEAD, len(rows) - 1)])
        for start in range(0, width, LANES):
            prefetch(skip(upcoming, start // LANES))
            value, square = adagrad(load(x, start, width), load(s, start, width), load(g, start, width), lr)
            store(x, start, width, value)
            store(s, start, width, square)
            store(g, start, width, spread(0))


@compiled
def _adam(table: Array, gradients: Array, means: Array, squares: Array, step: int, lr: float) -> None:
    x, g, m, s = floats(table, 0), floats(gradients, 0), floats(means, 0), floats(squares, 0)
    size, rate, correction = table.size, lr / (1 - BETA_1**step), (1 - BETA_2**step) ** -0.5
    for start in range(0, size, LANES):
        gradient = load(g, start, size)
        mean = BETA_1 * load(m, start, size) + (1 - BETA_1) * gradient
        square = BETA_2 * load(s, start, size) + (1 - BETA_2) * gradient * gradient
        store(x, start, size, load(x, start, size) - rate * mean / (sqrt(square) * correction + ADAM_EPSILON))
        store(m, start, size, mean)
        store(s, start, size, square)
        store(g, start, size, spread(0))


def adam(arrays: tuple[Array, ...], step: int, lr: float) -> None:
    """The table, its gradients, means and squares. Every row moves, also one without a gradient, as in the original."""
    if (count := arrays[0].size // VALUES_FOR_A_THREAD) < 2:
        return _adam(*arrays, step, lr)
    parts = zip(*(np.array_split(array, count) for array in arrays), strict=True)
    list(in_threads(lambda part: _adam(*part, step, lr), parts))
