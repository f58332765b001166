"""The rivals' side of a softmax over a pool of candidates. Tensor operations would pass over the scores ten times."""

from typing import Any

import torch
from torch import Tensor

from reale.kernels.compiler import Array, compiled
from reale.kernels.dot import matrix_product
from reale.kernels.functions import at_least, exp, total
from reale.kernels.lanes import LANES, aligned_empty, floats, load, row, spread, store, vector_count

EXCLUDED = -1e30


@compiled
def _exponentiate(scores: Array, log_weights: Array, own: Array, spare: Array, peaks: Array, sums: Array) -> None:
    weights, width = row(log_weights, 0), scores.shape[1]
    for query in range(len(scores)):
        for column in range(own[0, query], own[1, query]):
            scores[query, column] = EXCLUDED
        values, highest, mass = floats(scores, query), spread(EXCLUDED), spread(0)
        for start in range(0, width, LANES):
            highest = at_least(load(values, start, width) + weights[start // LANES], highest)
        row(spare, 0)[0] = highest
        peak = spare[0, 0]
        for lane in range(LANES):
            peak = max(peak, spare[0, lane])
        for start in range(0, width, LANES):
            exponentials = exp(load(values, start, width) + weights[start // LANES] - peak)
            store(values, start, width, exponentials)
            mass += exponentials
        peaks[query], sums[query] = peak, total(mass)


class RivalLogSumExp(torch.autograd.Function):
    """logsumexp(queries @ candidates.T + log_weights), without the columns from own[0] up to own[1] of each row."""

    @staticmethod
    def forward(context: Any, queries: Tensor, candidates: Tensor, log_weights: Tensor, own: Tensor) -> Tensor:
        scores, count = matrix_product(queries, candidates), len(candidates)
        padded = aligned_empty(1, vector_count(count) * LANES)
        padded[0, :count], padded[0, count:] = log_weights.numpy(), EXCLUDED
        peaks, sums = torch.empty(2, len(queries))
        _exponentiate(scores.numpy(), padded, own.numpy(), aligned_empty(1, LANES), peaks.numpy(), sums.numpy())
        context.save_for_backward(queries, candidates, scores, sums)
        return peaks + sums.log()

    @staticmethod
    def backward(context: Any, *by_result: Tensor) -> tuple[Tensor | None, ...]:
        queries, candidates, exponentials, sums = context.saved_tensors
        factors = (by_result[0] / sums)[:, None]
        by_queries = matrix_product(exponentials, candidates.T) * factors
        by_candidates = matrix_product((queries * factors).T, exponentials.T).T
        return by_queries, by_candidates, None, None
