"""Sums that do not depend on their order, so that a seed gives the same weights on a GPU.

A card adds to a table's rows from many threads at once, and float32 rounds each order differently. Multiples of
2^-44 add without rounding in float64, as long as the sum stays under 512. That is far quicker than sorting them.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
GRID = 2.0**44

INDEX_ADD, SCATTER_ADD, INDEX_PUT = aten.index_add.default, aten.scatter_add.default, aten.index_put.default
IN_PLACE = {aten.index_add_.default: INDEX_ADD, aten.scatter_add_.default: SCATTER_ADD}
IN_PLACE |= {aten.index_put_.default: INDEX_PUT, aten._index_put_impl_.default: INDEX_PUT}


def on_grid(values: Tensor) -> Tensor:
    return (values * GRID).round().double() / GRID


class ExactSums(TorchDispatchMode):
    """Within it, every scattered sum of float32 is exact, in backward passes too."""

    def __torch_dispatch__(self, function: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        kind, keywords = IN_PLACE.get(function, function), keywords or {}
        if kind is aten.embedding_dense_backward.default:
            return function(on_grid(arguments[0]), *arguments[1:]).to(arguments[0].dtype)
        is_sum = kind in (INDEX_ADD, SCATTER_ADD) or (kind is INDEX_PUT and any(arguments[3:4]))
        if not is_sum or arguments[0].dtype != torch.float32:
            return function(*arguments, **keywords)
        exact = (on_grid(part) if getattr(part, "dtype", None) == torch.float32 else part for part in arguments[:4])
        sums = kind(*exact, **keywords).float()
        return sums if kind is function else arguments[0].copy_(sums)
