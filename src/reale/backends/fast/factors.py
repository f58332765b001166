"""`Factors.fold` on the CPU, for the filled positions alone. They are listed position by position."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from reale.data.facts import ABSENT
from reale.kernels.ring import OtherFactors
from reale.models.dot_product import FactorModel, Folded


class MappedRuns(torch.autograd.Function):
    """Each run of rows, of these `lengths`, times its own one of the `maps`."""

    @staticmethod
    def forward(context: Any, rows: Tensor, maps: Tensor, lengths: list[int]) -> Tensor:
        context.save_for_backward(rows, maps)
        context.lengths = lengths
        return _mapped(rows, maps, lengths)

    @staticmethod
    def backward(context: Any, *by_result: Tensor) -> tuple[Tensor | None, ...]:
        (rows, maps), lengths, (pulls,) = context.saved_tensors, context.lengths, by_result
        by_maps = torch.empty_like(maps)
        for run, pull, target in zip(rows.split(lengths), pulls.split(lengths), by_maps, strict=True):
            torch.mm(run.T, pull, out=target)
        return _mapped(pulls, maps.mT, lengths), by_maps, None


def _mapped(rows: Tensor, maps: Tensor, lengths: list[int]) -> Tensor:
    result = rows.new_empty(len(rows), maps.shape[2])
    for run, matrix, target in zip(rows.split(lengths), maps, result.split(lengths), strict=True):
        torch.mm(run, matrix, out=target)
    return result


def fold(model: FactorModel, relation: Tensor, entities: Tensor) -> Folded:
    start, vectors, maps, bias, rank = model.factorise(relation, entities)
    is_filled = entities.numpy() != ABSENT
    position, fact = np.nonzero(is_filled.T)
    rows = np.empty(is_filled.shape, np.int64)
    rows[fact, position] = np.arange(len(fact))
    filled = torch.from_numpy(fact * entities.shape[1] + position)
    lengths = is_filled.sum(0).tolist() if len(maps) > 1 else [len(fact)]

    factors = MappedRuns.apply(vectors.flatten(0, 1).index_select(0, filled), maps, lengths)
    others = OtherFactors.apply(start, factors if bias is None else factors + bias, rows, is_filled.sum(1), rank)
    queries, offsets = vectors.new_zeros(entities.numel(), maps.shape[1]), vectors.new_zeros(entities.numel())
    queries.index_copy_(0, filled, MappedRuns.apply(others, maps.mT, lengths))
    if bias is not None:
        offsets.index_copy_(0, filled, others @ bias)
    return queries.view(vectors.shape), offsets.view(entities.shape)
