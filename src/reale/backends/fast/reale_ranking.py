"""Scores for every candidate, without an exponential in the inner loop.

A window's sum is c + u, where c comes from the query and u from the candidate, and
sigmoid(c + u) = 1 / (1 + e^-c · e^-u). So e^-c is computed once for a query, and e^-u once for all the
queries with the same relation and position. Likewise tanh(z) = 2·sigmoid(2z) - 1, and e^(c + u) = e^c · e^u.
"""

import torch
from torch import Tensor

from reale.backends.fast.reale_nonlinearity import CODES, EXPONENT, SIGMOID, TANH, value_and_slope
from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.dot import BLOCK, BLOCK_SIZE, add_scaled, in_blocks, start_sums
from reale.kernels.functions import at_most, exp
from reale.kernels.lanes import Floats, Lanes, Row, aligned_empty, aligned_zeros, floats, prefetch, row, skip, spread
from reale.models.base import CandidateScorer, opened
from reale.models.reale import ReAlE

EXPONENT_SCALE = {SIGMOID: -1.0, TANH: -2.0, EXPONENT: 1.0}
LARGEST_EXPONENT = 80  # with more, a factor could overflow where the product does not
LARGEST_DENOMINATOR = 2e9  # four of these multiply without overflow


@inner
def denominator(a: float, b: Lanes) -> Lanes:
    return at_most(1 + a * b, LARGEST_DENOMINATOR)


@inner
def add_sigmoids(a: Floats, b: Row, windows: int, sums: Row) -> None:
    """Add 1 / (1 + a[j] · b[j]) for every window j. Division is slow, so four fractions share one."""
    for quad in range(windows // 4):
        a0, a1, a2, a3 = a[4 * quad], a[4 * quad + 1], a[4 * quad + 2], a[4 * quad + 3]
        for vector in range(BLOCK):
            column = skip(b, 4 * quad * BLOCK + vector)
            p, q = denominator(a0, column[0]), denominator(a1, column[BLOCK])
            r, s = denominator(a2, column[2 * BLOCK]), denominator(a3, column[3 * BLOCK])
            sums[vector] += ((p + q) * (r * s) + (r + s) * (p * q)) / ((p * q) * (r * s))
    for j in range(windows // 4 * 4, windows):
        for vector in range(BLOCK):
            sums[vector] += 1 / (1 + a[j] * b[j * BLOCK + vector])


@inner
def compare(nonlinearity: int, is_split: bool, query: Floats, candidates: Row, windows: int, sums: Row) -> None:
    """A block's scores from c and u or, if `is_split`, from their exponentials."""
    for vector in range(BLOCK):
        sums[vector] = spread(0)
    if is_split and nonlinearity != EXPONENT:
        add_sigmoids(query, candidates, windows, sums)
        if nonlinearity == TANH:
            for vector in range(BLOCK):
                sums[vector] = 2 * sums[vector] - windows
        return
    for j in range(windows):
        for vector in range(BLOCK):
            c, u = query[j], candidates[j * BLOCK + vector]
            sums[vector] += c * u if is_split else value_and_slope(nonlinearity, c + u)[0]


@inner
def map_candidates(x: Row, r: Floats, windows: int, size: int, is_split: bool, scale: float, mapped: Row) -> None:
    for j in range(windows):
        sums = start_sums(0)
        for k in range(size):
            sums = add_scaled(sums, r[j * size + k], skip(x, (j * size + k) * BLOCK))
        for vector, u in enumerate(sums):
            mapped[j * BLOCK + vector] = exp(scale * u) if is_split else u


@compiled
def score_candidates(
    nonlinearity: int,
    scale: float,
    x: Array,  # [blocks, dimension, candidates in a block]
    weights: Array,  # [roles, windows, window size]
    role: Array,  # [queries]
    is_split: Array,  # [queries]
    queries: Array,  # [queries, windows]
    work: Array,  # [1 + windows, candidates in a block]
    scores: Array,  # [queries, candidates]
) -> None:
    windows, size = weights.shape[1:]
    sums, mapped = row(work, 0), row(work, 1)
    for block in range(len(x)):
        for query in range(len(queries)):
            split, destination = is_split[query], skip(row(scores, query), block * BLOCK)
            for vector in range(BLOCK):
                prefetch(skip(destination, vector))
            if query == 0 or role[query] != role[query - 1] or split != is_split[query - 1]:
                map_candidates(row(x, block), floats(weights, role[query]), windows, size, split, scale, mapped)
            compare(nonlinearity, split, floats(queries, query), mapped, windows, sums)
            for vector in range(BLOCK):
                destination[vector] = sums[vector]


def candidate_scorer(model: ReAlE) -> CandidateScorer:
    count, windows, _ = model.entities.shape
    nonlinearity = CODES[model.settings.nonlinearity]
    scale = EXPONENT_SCALE[nonlinearity]
    x = in_blocks(model.entities.detach().flatten(1).numpy())
    torch.from_numpy(x).sigmoid_()
    weights = model.relations.detach().flatten(0, 1)
    largest_u = torch.maximum(weights.clamp(min=0).sum(2), -weights.clamp(max=0).sum(2)).amax(1)

    def score(relation: Tensor, entities: Tensor, position: Tensor) -> Tensor:
        role = model.shape.role(relation, position)
        c = model.window_sums(relation, opened(entities, position))
        is_split = abs(scale) * torch.maximum(c.abs().amax(1), largest_u[role]) <= LARGEST_EXPONENT
        queries = torch.where(is_split[:, None], torch.exp(scale * c), c)
        scores = aligned_empty(len(role), len(x) * BLOCK_SIZE)
        arrays = (tensor.numpy() for tensor in (weights, role, is_split, queries))
        score_candidates(nonlinearity, scale, x, *arrays, aligned_zeros(1 + windows, BLOCK_SIZE), scores)
        return torch.from_numpy(scores[:, :count])

    return score
