"""The parts that models are built from."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


def lookup(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, where `ABSENT` gives row 0, which the model must mask.

    Unlike indexing, its gradient adds up in a fixed order. A back end may lend the table its own `select_rows`,
    whose gradient costs only those rows.
    """
    flat, select = rows.flatten(), getattr(table, "select_rows", None)
    values = select(table, flat) if select else table.index_select(0, flat.clamp(min=0))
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
        bits = torch.randint(-(2**63), 2**63 - 1, (-(-values.numel() // 4),), device=values.device)
        draws = bits.view(torch.int16)[: values.numel()].view(values.shape)
        return values * (draws >= int(self.rate * 2**16) - 2**15).to(values.dtype).mul_(1 / (1 - self.rate))


class MaskedBatchNorm(nn.Module):
    """Batch norm over the vectors that a mask keeps, with a learned shift and no learned scale."""

    EPSILON, MOMENTUM = 1e-3, 0.1
    mean: Tensor
    variance: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.shift = nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:
        """values [..., width], mask [..., 1]. In place of a mask, counts make a vector stand for several."""
        if not self.training:
            return (values - self.mean) * torch.rsqrt(self.variance + self.EPSILON) + self.shift
        shares = mask.flatten() / mask.sum()
        mean = shares @ values.flatten(0, -2)
        centred = values - mean
        variance = shares @ centred.flatten(0, -2).square()
        self.mean.lerp_(mean.detach(), self.MOMENTUM)
        self.variance.lerp_(variance.detach(), self.MOMENTUM)
        return torch.addcmul(self.shift, centred, torch.rsqrt(variance + self.EPSILON))
