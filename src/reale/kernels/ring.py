"""For each position of a fact, the product of its other factors, with no work for the padding.

Factors are square matrices of some `rank`, or, with a rank of 0, vectors that multiply element by element. The trace of
start · F_1 ··· F_n is then the dot product of F_i with the transpose of after_i · before_i, which is the result.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor

from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.lanes import LANES, Row, aligned_zeros, floats, load, row, spread, store, vector_count

# Rows of `work`, for each position. A factor's PULL is the loss's derivative by its result.
FACTOR, BEFORE, AFTER, PULL, BEFORE_CHANGE, AFTER_CHANGE, ROWS_FOR_POSITION = range(7)
ZERO, ONE, RESULT, FIRST_POSITION = range(4)


@inner
def at(position: int, part: int) -> int:
    return FIRST_POSITION + position * ROWS_FOR_POSITION + part


@cache
def ring_loop(dim: int, rank: int, is_backward: bool) -> Callable[..., None]:
    lines, line = (rank, rank) if rank else (1, dim)  # in `work`, each line of a matrix fills whole vectors
    width = vector_count(line)

    @inner
    def read(table: Array, index: int, target: Row) -> None:
        for i in range(lines):
            for j in range(width):
                target[i * width + j] = load(floats(table, index), i * line + j * LANES, (i + 1) * line)

    @inner
    def write_transposed(work: Array, table: Array, index: int) -> None:
        source, target = floats(work, RESULT), floats(table, index)
        for i in range(rank):
            for k in range(rank):
                target[i * rank + k] = source[k * width * LANES + i]
        for j in range(0 if rank else width):
            store(target, j * LANES, dim, row(work, RESULT)[j])

    @inner
    def multiply_add(work: Array, a: int, b: int, plus: int, result: int) -> None:
        for i in range(lines):
            for j in range(width):
                value = row(work, plus)[i * width + j]
                for k in range(rank):
                    value += floats(work, a)[i * width * LANES + k] * row(work, b)[k * width + j]
                if not rank:
                    value += row(work, a)[j] * row(work, b)[j]
                row(work, result)[i * width + j] = value

    @inner
    def copy(work: Array, source: int, target: int) -> None:
        for j in range(lines * width):
            row(work, target)[j] = row(work, source)[j]

    def visit(start: Array, factors: Array, rows: Array, arity: Array, work: Array, pulls: Array, out: Any) -> None:
        """Fact f's factor i is factors[rows[f, i]]. `out` gets the results, or the derivatives by factors and start."""
        for i in range(rank):
            work[ONE, i * width * LANES + i] = 1
        for j in range(0 if rank else width):
            row(work, ONE)[j] = spread(1)
        for fact, count in enumerate(arity):
            for i in range(count):
                read(factors, rows[fact, i], row(work, at(i, FACTOR)))
            read(start, fact, row(work, at(0, BEFORE)))
            copy(work, ONE, at(count - 1, AFTER))
            for early in range(count - 1):
                late = count - 1 - early
                multiply_add(work, at(early, BEFORE), at(early, FACTOR), ZERO, at(early + 1, BEFORE))
                multiply_add(work, at(late, FACTOR), at(late, AFTER), ZERO, at(late - 1, AFTER))
            if not is_backward:
                for i in range(count):
                    multiply_add(work, at(i, AFTER), at(i, BEFORE), ZERO, RESULT)
                    write_transposed(work, out[0], rows[fact, i])
                continue

            # The results are the trace's gradient, and second derivatives are symmetric. So the derivatives by the
            # factors are how the results change when each factor moves along its pull.
            for i in range(count):
                read(pulls, rows[fact, i], row(work, at(i, PULL)))
            copy(work, ZERO, at(0, BEFORE_CHANGE))
            copy(work, ZERO, at(count - 1, AFTER_CHANGE))
            for early in range(count):
                late = count - 1 - early
                if late:
                    multiply_add(work, at(early, BEFORE), at(early, PULL), ZERO, RESULT)
                    multiply_add(
                        work, at(early, BEFORE_CHANGE), at(early, FACTOR), RESULT, at(early + 1, BEFORE_CHANGE)
                    )
                multiply_add(work, at(late, PULL), at(late, AFTER), ZERO, RESULT)
                target = at(late - 1, AFTER_CHANGE) if late else RESULT
                multiply_add(work, at(late, FACTOR), at(late, AFTER_CHANGE), RESULT, target)
            write_transposed(work, out[1], fact)
            for i in range(count):
                multiply_add(work, at(i, AFTER_CHANGE), at(i, BEFORE), ZERO, RESULT)
                multiply_add(work, at(i, AFTER), at(i, BEFORE_CHANGE), RESULT, RESULT)
                write_transposed(work, out[0], rows[fact, i])

    return compiled(visit, variant=repr((dim, rank, is_backward)))


class OtherFactors(torch.autograd.Function):
    """start [facts, dim], factors [filled positions, dim] -> the shape of `factors`"""

    @staticmethod
    def forward(context: Any, start: Tensor, factors: Tensor, rows: Array, arity: Array, rank: int) -> Tensor:
        dim, results = start.shape[1], torch.empty(factors.shape)
        work = aligned_zeros(at(rows.shape[1], 0), LANES * (rank * vector_count(rank) or vector_count(dim)))
        context.arrays = start.detach().contiguous().numpy(), factors.detach().contiguous().numpy(), rows, arity, work
        context.sizes = dim, rank
        ring_loop(dim, rank, False)(*context.arrays, results.numpy(), (results.numpy(),) * 2)
        return results

    @staticmethod
    def backward(context: Any, *by_results: Tensor) -> tuple[Tensor | None, ...]:
        by_start, by_factors = (torch.empty(array.shape) for array in context.arrays[:2])
        pulls = by_results[0].contiguous().numpy()
        ring_loop(*context.sizes, True)(*context.arrays, pulls, (by_factors.numpy(), by_start.numpy()))
        return by_start, by_factors, None, None, None
