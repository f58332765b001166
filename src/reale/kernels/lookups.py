"""Autograd functions that read rows of a table on the CPU, and whose gradients cost only those rows.

A table's gradient is mostly zeros, and making it anew at each step would take longer than the step. So an
optimiser can give a table `RowGradients` that last, and these functions then add to them instead of `.grad`.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from reale.kernels.compiler import Array, compiled
from reale.kernels.functions import dropout_at, noise_key, total
from reale.kernels.lanes import LANES, aligned_zeros, floats, load, prefetch, row, skip, spread, store
from reale.kernels.optimizers import LOOKAHEAD


class RowGradients:
    def __init__(self, table: Tensor) -> None:
        self.values = aligned_zeros(len(table), table[0].numel())
        self.rows: list[Array] = []

    def lend(self, table: Tensor) -> None:
        vars(table).update(row_gradients=self, select_rows=Lookup.apply)

    @staticmethod
    def withdraw(table: Tensor) -> None:
        for name in ("row_gradients", "select_rows"):
            vars(table).pop(name, None)


def gradient_array(table: Tensor, rows: Array) -> tuple[Array, Tensor | None]:
    """Where a backward pass adds to these rows' gradients, and what it then returns for the table."""
    if lasting := getattr(table, "row_gradients", None):
        lasting.rows.append(rows)
        return lasting.values, None
    values = RowGradients(table).values
    return values, torch.from_numpy(values).view(table.shape)


@compiled
def _add_rows(table: Array, rows: Array, values: Array) -> None:
    width = table.shape[1]
    for index in range(len(rows)):
        target, upcoming = floats(table, rows[index]), row(table, rows[min(index + LOOKAHEAD, len(rows) - 1)])
        for start in range(0, width, LANES):
            prefetch(skip(upcoming, start // LANES))
            store(target, start, width, load(target, start, width) + load(floats(values, index), start, width))


class Lookup(torch.autograd.Function):
    """table[rows], where `ABSENT` gives row 0."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor) -> Tensor:
        rows = rows.clamp(min=0)
        context.table, context.rows = table, rows.contiguous().numpy()
        return table.index_select(0, rows)

    @staticmethod
    def backward(context: Any, *by_rows: Tensor) -> tuple[Tensor | None, None]:
        values, by_table = gradient_array(context.table, context.rows)
        _add_rows(values, context.rows, by_rows[0].reshape(len(context.rows), values.shape[1]).contiguous().numpy())
        return by_table, None


@compiled
def _forward(queries: Array, table: Array, query: Array, rows: Array, rate: float, key: int, dots: Array) -> None:
    width = table.shape[1]
    for pair in range(len(rows)):
        q, x, noise = floats(queries, query[pair]), floats(table, rows[pair]), noise_key(key, pair)
        upcoming, result = row(table, rows[min(pair + LOOKAHEAD, len(rows) - 1)]), spread(0)
        for start in range(0, width, LANES):
            prefetch(skip(upcoming, start // LANES))
            result += dropout_at(noise, start // LANES, rate) * load(q, start, width) * load(x, start, width)
        dots[pair] = total(result)


@compiled
def _backward(
    queries: Array,
    table: Array,
    query: Array,
    rows: Array,
    rate: float,
    key: int,
    weights: Array,
    by_query: Array,
    by_table: Array,  # empty if the table is not trained
) -> None:
    width = table.shape[1]
    for pair in range(len(rows)):
        q, x, noise = floats(queries, query[pair]), floats(table, rows[pair]), noise_key(key, pair)
        pull, by_row = floats(by_query, query[pair]), floats(by_table, rows[pair])
        upcoming = row(by_table, rows[min(pair + LOOKAHEAD, len(rows) - 1)])
        for start in range(0, width, LANES):
            weight = weights[pair] * dropout_at(noise, start // LANES, rate)
            store(pull, start, width, load(pull, start, width) + weight * load(x, start, width))
            if len(by_table):
                prefetch(skip(upcoming, start // LANES))
                store(by_row, start, width, load(by_row, start, width) + weight * load(q, start, width))


class LookupDots(torch.autograd.Function):
    """queries[f, position[f, v]] · dropout(table[rows[f, v]]), with a mask for each. An `ABSENT` row gives 0."""

    @staticmethod
    def forward(context: Any, queries: Tensor, table: Tensor, position: Tensor, rows: Tensor, rate: float) -> Tensor:
        filled = np.flatnonzero(rows.numpy() >= 0)
        query = (position.numpy() + np.arange(len(queries))[:, None] * queries.shape[1]).ravel()[filled]
        vectors, key = queries.detach().flatten(0, 1).contiguous().numpy(), int(torch.randint(2**62, ())) if rate else 0
        context.arguments = vectors, table.detach().contiguous().numpy(), query, rows.numpy().ravel()[filled], rate, key
        context.table, context.filled, context.shape = table, filled, queries.shape
        dots, padded = np.empty(len(filled), np.float32), np.zeros(rows.shape, np.float32)
        _forward(*context.arguments, dots)
        padded.ravel()[filled] = dots
        return torch.from_numpy(padded)

    @staticmethod
    def backward(context: Any, *weights: Tensor) -> tuple[Tensor | None, ...]:
        queries, table, _, rows = context.arguments[:4]
        by_query = torch.zeros(queries.shape)
        values, by_table = gradient_array(context.table, rows) if context.table.requires_grad else (table[:0], None)
        _backward(*context.arguments, weights[0].numpy().ravel()[context.filled], by_query.numpy(), values)
        return by_query.view(context.shape), by_table, None, None, None
