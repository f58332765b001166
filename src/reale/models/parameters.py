"""Tables of parameters, with a row for each entity or relation."""

import torch
from torch import Tensor, nn


def xavier_normal(*shape: int) -> nn.Parameter:
    """A table drawn as a matrix of `shape[0]` rows would be."""
    return nn.Parameter(nn.init.xavier_normal_(torch.empty(shape).flatten(1)).view(shape))


def lookup(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`, where `ABSENT` gives row 0. Unlike indexing, its gradient adds up in a fixed order."""
    return table.index_select(0, rows.clamp(min=0).flatten()).view(*rows.shape, *table.shape[1:])
