"""The least of some rows of a table, in each column, without a copy of those rows."""

from typing import Any

import torch
from torch import Tensor

from reale.kernels.compiler import Array, compiled
from reale.kernels.functions import at_most
from reale.kernels.lanes import LANES, floats, load, spread, store, where_less

INFINITY = float("inf")


@compiled
def _forward(table: Array, rows: Array, lengths: Array, minima: Array) -> None:
    first, width = 0, table.shape[1]
    for segment, length in enumerate(lengths):
        for start in range(0, width, LANES):
            least = spread(INFINITY)
            for index in range(first, first + length):
                least = at_most(load(floats(table, rows[index]), start, width), least)
            store(floats(minima, segment), start, width, least)
        first += length


@compiled
def _backward(table: Array, rows: Array, lengths: Array, minima: Array, by_minima: Array, by_table: Array) -> None:
    first, width = 0, table.shape[1]
    for segment, length in enumerate(lengths):
        for start in range(0, width, LANES):
            least, pull = load(floats(minima, segment), start, width), load(floats(by_minima, segment), start, width)
            for index in range(first, first + length):
                own = where_less(least, load(floats(table, rows[index]), start, width), 0, pull)
                target = floats(by_table, rows[index])
                store(target, start, width, load(target, start, width) + own)
                pull -= own  # of equals, the first takes it
        first += length


class SegmentMinima(torch.autograd.Function):
    """For each run of `rows`, of these `lengths`, the minimum of table[run]. It is infinite for an empty run."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: Tensor, lengths: Tensor) -> Tensor:
        minima = table.new_empty(len(lengths), table.shape[1])
        context.arrays = [part.detach().contiguous().numpy() for part in (table, rows, lengths, minima)]
        _forward(*context.arrays)
        return minima

    @staticmethod
    def backward(context: Any, *by_minima: Tensor) -> tuple[Tensor | None, ...]:
        by_table = torch.zeros(context.arrays[0].shape)
        _backward(*context.arrays, by_minima[0].contiguous().numpy(), by_table.numpy())
        return by_table, None, None
