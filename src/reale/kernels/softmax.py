"""The rivals' side of a softmax over a pool of candidates. Tensor operations would pass over the scores ten times."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from reale.kernels.compiler import Array, compiled
from reale.kernels.dot import BLOCK_SIZE, MatrixProduct, dot_products, in_blocks
from reale.kernels.functions import at_least, exp, total
from reale.kernels.lanes import LANES, aligned_empty, row, spread

EXCLUDED = -1e30


@compiled
def _exponentiate(scores: Array, log_weights: Array, own: Array, spare: Array, peaks: Array, sums: Array) -> None:
    weights, vectors = row(log_weights, 0), scores.shape[1] // LANES
    for query in range(len(scores)):
        for column in range(own[0, query], own[1, query]):
            scores[query, column] = EXCLUDED
        values, highest, mass = row(scores, query), spread(EXCLUDED), spread(0)
        for vector in range(vectors):
            highest = at_least(values[vector] + weights[vector], highest)
        row(spare, 0)[0] = highest
        peak = spare[0, 0]
        for lane in range(LANES):
            peak = max(peak, spare[0, lane])
        for vector in range(vectors):
            values[vector] = exp(values[vector] + weights[vector] - peak)
            mass += values[vector]
        peaks[query], sums[query] = peak, total(mass)


class RivalLogSumExp(torch.autograd.Function):
    """logsumexp(queries @ candidates.T + log_weights), without the columns from own[0] up to own[1] of each row."""

    @staticmethod
    def forward(context: Any, queries: Tensor, candidates: Tensor, log_weights: Tensor, own: Tensor) -> Tensor:
        blocks, count = in_blocks(candidates.detach().numpy()), len(candidates)
        padded = aligned_empty(1, len(blocks) * BLOCK_SIZE)
        padded[0, :count], padded[0, count:] = log_weights.numpy(), EXCLUDED
        scores = dot_products(blocks, queries.detach().numpy(), np.zeros(len(queries), np.float32))
        peaks, sums = torch.empty(2, len(queries))
        _exponentiate(scores, padded, own.numpy(), aligned_empty(1, LANES), peaks.numpy(), sums.numpy())
        context.save_for_backward(queries, candidates, torch.from_numpy(scores), sums)
        return peaks + sums.log()

    @staticmethod
    def backward(context: Any, *by_result: Tensor) -> tuple[Tensor | None, ...]:
        queries, candidates, exponentials, sums = context.saved_tensors
        factors, count = (by_result[0] / sums)[:, None], len(candidates)
        padded = torch.nn.functional.pad(candidates, (0, 0, 0, exponentials.shape[1] - count))
        by_queries = MatrixProduct.product(exponentials, padded.T) * factors
        by_candidates = MatrixProduct.product((queries * factors).T.contiguous(), exponentials.T).T[:count]
        return by_queries, by_candidates, None, None
