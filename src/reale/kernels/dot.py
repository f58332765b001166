"""Dot products of queries with all candidates, which are stored in blocks so that lanes run over candidates.

Unlike a BLAS routine, this gives every candidate the same arithmetic, so equal candidates tie exactly.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.lanes import LANES, Lanes, Row, aligned_empty, aligned_zeros, floats, prefetch, row, skip, spread
from reale.processor import processor_name

BLOCK = 4  # vectors of candidates, which stay in the first-level cache while the queries pass
BLOCK_SIZE = BLOCK * LANES
HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
# PyTorch's BLAS is Intel's. It beats our product on their processors, and uses half the vector width on others.
IS_FASTER_THAN_BLAS = HAS_AVX512 and "Intel" not in processor_name()
Sums = tuple[Lanes, Lanes, Lanes, Lanes]


def in_blocks(candidates: Array) -> Array:
    """[candidates, width] -> [blocks, width, BLOCK_SIZE], padded with zeros."""
    count, width = candidates.shape
    whole, rest = divmod(count, BLOCK_SIZE)
    blocks = aligned_zeros(whole + bool(rest), width, BLOCK_SIZE)
    blocks[:whole] = candidates[: count - rest].reshape(whole, BLOCK_SIZE, width).transpose(0, 2, 1)
    blocks[whole:, :, :rest] = candidates[count - rest :].T
    return blocks


@inner
def start_sums(value: float) -> Sums:
    return spread(value), spread(value), spread(value), spread(value)


@inner
def add_scaled(sums: Sums, weight: float, x: Row) -> Sums:
    return sums[0] + weight * x[0], sums[1] + weight * x[1], sums[2] + weight * x[2], sums[3] + weight * x[3]


@inner
def _four_by_four(block: Row, queries: Array, offsets: Array, scores: Array, start: int) -> None:
    last = len(queries) - 1
    for first in range(0, len(queries), 4):
        rows = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        for index in rows:
            for vector in range(BLOCK):
                prefetch(skip(row(scores, index), start + vector))
        p, q = floats(queries, rows[0]), floats(queries, rows[1])
        r, s = floats(queries, rows[2]), floats(queries, rows[3])
        a, b = start_sums(offsets[rows[0]]), start_sums(offsets[rows[1]])
        c, d = start_sums(offsets[rows[2]]), start_sums(offsets[rows[3]])
        for t in range(queries.shape[1]):
            x = skip(block, t * BLOCK)
            a, b, c, d = add_scaled(a, p[t], x), add_scaled(b, q[t], x), add_scaled(c, r[t], x), add_scaled(d, s[t], x)
        write_sums(skip(row(scores, rows[0]), start), a)
        write_sums(skip(row(scores, rows[1]), start), b)
        write_sums(skip(row(scores, rows[2]), start), c)
        write_sums(skip(row(scores, rows[3]), start), d)


@inner
def _six_by_one(block: Row, queries: Array, offsets: Array, scores: Array, start: int) -> None:
    last = len(queries) - 1
    for i in range(0, len(queries), 6):
        rows = i, min(i + 1, last), min(i + 2, last), min(i + 3, last), min(i + 4, last), min(i + 5, last)
        p, q, r = floats(queries, rows[0]), floats(queries, rows[1]), floats(queries, rows[2])
        s, u, v = floats(queries, rows[3]), floats(queries, rows[4]), floats(queries, rows[5])
        for vector in range(BLOCK):
            a, b, c = spread(offsets[rows[0]]), spread(offsets[rows[1]]), spread(offsets[rows[2]])
            d, e, f = spread(offsets[rows[3]]), spread(offsets[rows[4]]), spread(offsets[rows[5]])
            for t in range(queries.shape[1]):
                x = block[t * BLOCK + vector]
                a, b, c, d, e, f = a + p[t] * x, b + q[t] * x, c + r[t] * x, d + s[t] * x, e + u[t] * x, f + v[t] * x
            place = start + vector
            row(scores, rows[0])[place], row(scores, rows[1])[place], row(scores, rows[2])[place] = a, b, c
            row(scores, rows[3])[place], row(scores, rows[4])[place], row(scores, rows[5])[place] = d, e, f


# Writes each query's products with a block, from vector `start` of its scores on. The sums of so many queries by so
# many vectors fill the registers. Either way, each sum has the same arithmetic.
block_products = _four_by_four if HAS_AVX512 else _six_by_one


@inner
def write_sums(target: Row, sums: Sums) -> None:
    target[0], target[1], target[2], target[3] = sums


@compiled
def _dot_products(blocks: Array, queries: Array, offsets: Array, scores: Array) -> None:
    for block in range(len(blocks)):
        block_products(row(blocks, block), queries, offsets, scores, block * BLOCK)


def dot_products(blocks: Array, queries: Array, offsets: Array) -> Array:
    scores = aligned_empty(len(queries), len(blocks) * BLOCK_SIZE)
    _dot_products(blocks, np.ascontiguousarray(queries), np.ascontiguousarray(offsets), scores)
    return scores


def dot_scorer(candidates: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    blocks, count = in_blocks(candidates.numpy()), len(candidates)
    return lambda queries, offsets: torch.from_numpy(dot_products(blocks, queries.numpy(), offsets.numpy())[:, :count])


def matrix_product(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b.T`, without gradients."""
    if not IS_FASTER_THAN_BLAS:
        return a.detach() @ b.detach().T
    scores = dot_products(in_blocks(b.detach().numpy()), a.detach().numpy(), np.zeros(len(a), np.float32))
    return torch.from_numpy(scores[:, : len(b)])


class MatrixProduct(torch.autograd.Function):
    """a [rows, width] · b [columns, width] transposed."""

    @staticmethod
    def forward(context: Any, a: Tensor, b: Tensor) -> Tensor:
        context.save_for_backward(a, b)
        return matrix_product(a, b)

    @staticmethod
    def backward(context: Any, *by_product: Tensor) -> tuple[Tensor | None, Tensor]:
        (a, b), (weights,) = context.saved_tensors, by_product
        by_a = matrix_product(weights, b.T) if context.needs_input_grad[0] else None
        return by_a, matrix_product(a.T, weights.T).T


def linear(x: Tensor, weight: Tensor) -> Tensor:
    """`x @ weight.T`, by `matrix_product` where that is quicker."""
    if x.device.type != "cpu" or not IS_FASTER_THAN_BLAS or x.dtype != torch.float32:
        return x @ weight.T
    return MatrixProduct.apply(x.flatten(0, -2), weight).unflatten(0, x.shape[:-1])
