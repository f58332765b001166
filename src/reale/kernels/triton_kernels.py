"""Every query against every candidate, for the comparisons that are no matrix product.

A program keeps a tile of scores in registers and walks along the coordinates. So candidates are stored with the
entity last, and nothing but the scores is written.
"""

import triton
import triton.language as tl

QUERIES, CANDIDATES = tl.constexpr(16), tl.constexpr(128)  # in a tile


@triton.jit
def tile(queries: int, entities: int) -> tuple[tl.tensor, tl.tensor]:
    """A column of queries and a row of candidates. Past the end, the last is repeated, so nothing needs a mask."""
    query = tl.minimum(tl.program_id(1) * QUERIES + tl.arange(0, QUERIES), queries - 1)
    candidate = tl.minimum(tl.program_id(0) * CANDIDATES + tl.arange(0, CANDIDATES), entities - 1)
    return query[:, None].to(tl.int64), candidate[None, :].to(tl.int64)


@triton.jit
def tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit(do_not_specialize=["queries", "entities"])
def reale(
    scores: tl.tensor,
    queries: int,
    entities: int,
    vectors: tl.tensor,  # [windows, window size, entities]
    weights: tl.tensor,  # [queries, windows, window size]
    contexts: tl.tensor,  # [queries, windows]
    WINDOWS: tl.constexpr,
    WINDOW: tl.constexpr,
    NONLINEARITY: tl.constexpr,
) -> None:
    query, candidate = tile(queries, entities)
    total, values, weight = tl.zeros((QUERIES, CANDIDATES), tl.float32), vectors + candidate, query * WINDOWS * WINDOW
    for window in range(WINDOWS):
        sums = tl.zeros((QUERIES, CANDIDATES), tl.float32) + tl.load(contexts + query * WINDOWS + window)
        for k in range(WINDOW):
            sums += tl.load(weights + weight + window * WINDOW + k) * tl.load(values)
            values += entities
        if NONLINEARITY == "sigmoid":
            total += tl.sigmoid(sums)
        elif NONLINEARITY == "tanh":
            total += tanh(sums)
        else:
            total += tl.exp(sums)
    tl.store(scores + query * entities + candidate, total)


@triton.jit(do_not_specialize=["queries", "entities", "width"])
def boxe(
    scores: tl.tensor,
    queries: int,
    entities: int,
    vectors: tl.tensor,  # [dim, 2, entities]: a point, then a bump
    terms: tl.tensor,  # [queries, width, dim, 5]: the known part of the point, then the box's `straight_pieces`
    arity: tl.tensor,
    position: tl.tensor,
    width: int,
    LARGEST_ARITY: tl.constexpr,
    DIM: tl.constexpr,
) -> None:
    query, candidate = tile(queries, entities)
    total, own_arity = tl.zeros((QUERIES, CANDIDATES), tl.float32), tl.load(arity + query)
    for i in range(LARGEST_ARITY):
        if i < tl.max(own_arity):
            squares, is_open = tl.zeros((QUERIES, CANDIDATES), tl.float32), tl.load(position + query) == i
            values, box = vectors + candidate, terms + (query * width + i) * DIM * 5
            for _ in range(DIM):
                point = tanh(tl.load(box) + tl.where(is_open, tl.load(values), tl.load(values + entities)))
                gap = tl.abs(point - tl.load(box + 1))
                distance = tl.maximum(gap * tl.load(box + 2), gap * tl.load(box + 3) - tl.load(box + 4))
                squares += distance * distance
                values, box = values + entities + entities, box + 5
            total -= tl.where(i < own_arity, tl.sqrt(squares), 0)
    tl.store(scores + query * entities + candidate, total)


@triton.jit(do_not_specialize=["queries", "entities"], do_not_specialize_on_alignment=["scores", "known"])
def nalp(
    scores: tl.tensor,
    queries: int,
    entities: int,
    halves: tl.tensor,  # [2 · features, entities], in the queries' role
    known: tl.tensor,  # [queries, 2 · features]: the minima over the known entities
    bias: tl.tensor,
    output: tl.tensor,
    output_bias: tl.tensor,
    FEATURES: tl.constexpr,
) -> None:
    query, candidate = tile(queries, entities)
    total, minima = tl.zeros((QUERIES, CANDIDATES), tl.float32) + tl.load(output_bias), known + query * 2 * FEATURES
    lefts, rights = halves + candidate, halves + candidate + tl.cast(entities, tl.int64) * FEATURES
    for f in range(FEATURES):
        left = tl.minimum(tl.load(lefts), tl.load(minima + f), propagate_nan=tl.PropagateNan.ALL)
        right = tl.minimum(tl.load(rights), tl.load(minima + FEATURES + f), propagate_nan=tl.PropagateNan.ALL)
        related = tl.maximum(left + right + tl.load(bias + f), 0, propagate_nan=tl.PropagateNan.ALL)
        total += tl.load(output + f) * related
        lefts, rights = lefts + entities, rights + entities
    tl.store(scores + query * entities + candidate, total)


@triton.jit
def probe(flag: tl.tensor) -> None:
    tl.store(flag, 1)
