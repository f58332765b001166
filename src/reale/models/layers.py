"""The parts that models are built from."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from reale.kernels.lookups import Lookup, RowGradients


def lookup(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, where `ABSENT` gives row 0, which the model must mask.

    Unlike indexing, its gradient adds up in a fixed order and, in training on the CPU, costs only those rows.
    """
    flat = rows.clamp(min=0).flatten()
    values = Lookup.apply(table, flat) if RowGradients.of(table) else table.index_select(0, flat)
    return values.view(*rows.shape, *table.shape[1:])


class Table(nn.Module):
    """A vector for each entity or relation. Calling it is a `lookup`."""

    def __init__(self, rows: int, width: int, initialise: Callable[[Tensor], Any] = nn.init.xavier_normal_) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(rows, width))
        with torch.no_grad():
            initialise(self.weight)

    def forward(self, rows: Tensor) -> Tensor:
        return lookup(self.weight, rows)


def xavier_normal(*shape: int) -> nn.Parameter:
    """A table of arrays, drawn as a matrix of `shape[0]` rows would be."""
    return nn.Parameter(nn.init.xavier_normal_(torch.empty(shape).flatten(1)).view(shape))


def uniform(bound: float) -> Callable[[Tensor], Tensor]:
    return lambda weights: weights.uniform_(-bound, bound)


def unit_rows(weights: Tensor) -> None:
    weights.copy_(nn.functional.normalize(weights.normal_(), dim=-1))


class Dropout(nn.Module):
    """Like `nn.Dropout`, and several times faster on the CPU, since one random number makes four decisions."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.rate = rate

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and self.rate):
            return values
        bits = values.new_empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: values.numel()].view(values.shape)
        return values * (draws >= int(self.rate * 2**16) - 2**15).to(values.dtype).mul_(1 / (1 - self.rate))
