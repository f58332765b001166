"""BoxE's distances for the variants of a batch, and their derivatives, going from entity to entity in threads.

With position o open, the point at position i is tanh(c + u). The query c comes from the fact's other entities, and u is
the replacement's point if i = o, or else its bump. Since tanh(c + u) = 1 - 2 / (1 + e^2c · e^2u), an exponential is
needed for each query and each entity, and not for each variant.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from reale.data.facts import ABSENT
from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.functions import at_least, at_most, exp, total
from reale.kernels.grouping import Groups, Share, group_by_entity
from reale.kernels.lanes import (
    LANES,
    Lanes,
    Row,
    absolute,
    aligned_empty,
    aligned_zeros,
    floats,
    load,
    prefetch,
    row,
    signed_as,
    skip,
    spread,
    store,
    vector_count,
    where_less,
)
from reale.kernels.lookups import gradient_array
from reale.kernels.threads import in_threads
from reale.models.base import Batch
from reale.models.boxe import BoxE

LARGEST_C, LARGEST_U = 30, 43  # a larger u is cut off, which leaves tanh at ±1. A larger c needs the direct formula
POINT, BUMP, BY = range(3)  # a thread's scratch has an entity's two vectors, and then the derivatives by them
# A box's rows. TOP is 1 - middle, the distance is max(gap · INSIDE, gap · OUTSIDE - KINK), and BEND is the
# derivative of KINK by the width.
TOP, INSIDE, OUTSIDE, KINK, BEND = range(5)
BY_MIDDLE, BY_WIDTH = range(2)


class Variants(NamedTuple):
    tables: tuple[Array, Array]  # points and bumps
    boxes: Array  # a row for each relation and position
    relation: Array
    entities: Array
    arity: Array
    position: Array  # [facts, variants]
    starts: Array  # a fact's query for o and i is row starts[fact] + o · arity + i
    queries: Array
    lengths: Array  # [sorted variants, positions]


class Sums(NamedTuple):
    """The derivatives by the fields of `Variants`. All but the tables have a first axis for the threads."""

    tables: tuple[Array, ...]
    boxes: Array
    queries: Array
    scratch: Array


@inner
def add(table: Array, index: int, j: int, dim: int, value: Lanes) -> None:
    store(floats(table, index), j * LANES, dim, load(floats(table, index), j * LANES, dim) + value)


@compiled
def _fold(batch: Variants) -> None:
    (points, bumps), dim = batch.tables, batch.tables[POINT].shape[1]
    for fact, arity in enumerate(batch.arity):
        entities, first = batch.entities[fact, :arity], batch.starts[fact]
        for j in range(batch.queries.shape[1] // LANES):
            all_bumps = spread(0)
            for entity in entities:
                all_bumps += load(floats(bumps, entity), j * LANES, dim)
            for i, entity in enumerate(entities):
                own = load(floats(points, entity), j * LANES, dim) - load(floats(bumps, entity), j * LANES, dim)
                for o in range(arity):
                    others = all_bumps - load(floats(bumps, entities[o]), j * LANES, dim)
                    row(batch.queries, first + o * arity + i)[j] = others if i == o else others + own


@compiled
def _unfold(batch: Variants, by_queries: Array, by_points: Array, by_bumps: Array) -> None:
    dim = by_points.shape[1]
    for fact, arity in enumerate(batch.arity):
        first = batch.starts[fact]
        for j in range(by_queries.shape[1] // LANES):
            by_all = spread(0)
            for query in range(first, first + arity * arity):
                by_all += row(by_queries, query)[j]
            for i in range(arity):
                as_point = as_open = spread(0)
                for other in range(arity):
                    as_open += row(by_queries, first + i * arity + other)[j]
                    if other != i:
                        as_point += row(by_queries, first + other * arity + i)[j]
                add(by_points, batch.entities[fact, i], j, dim, as_point)
                add(by_bumps, batch.entities[fact, i], j, dim, by_all - as_open - as_point)


@inner
def measure(box: Row, width: int, j: int, c: Lanes, u: Lanes, is_split: bool) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """(1 - y) / 2 for the point y, its offset from the middle, and the distance's two straight pieces."""
    share = 1 / (1 + (c * u if is_split else exp(2 * (c + u))))
    offset = box[TOP * width + j] - 2 * share
    gap = absolute(offset)
    return share, offset, gap * box[INSIDE * width + j], gap * box[OUTSIDE * width + j] - box[KINK * width + j]


@inner
def squared_length(box: Row, c: Row, u: Row, width: int, is_split: bool) -> float:
    squares = spread(0)
    for j in range(width):
        _, _, inside, outside = measure(box, width, j, c[j], u[j], is_split)
        squares += at_least(inside, outside) * at_least(inside, outside)
    return total(squares)


@inner
def pull_back(box: Row, c: Row, u: Row, width: int, is_split: bool, scale: float, gradients: tuple[Row, ...]) -> None:
    """Add the derivatives of scale · `squared_length` / 2 by the box, and by the arguments of tanh."""
    by_box, by_c, by_u = gradients
    for j in range(width):
        share, offset, inside, outside = measure(box, width, j, c[j], u[j], is_split)
        pull = scale * at_least(inside, outside)
        by_gap = pull * where_less(inside, outside, box[OUTSIDE * width + j], box[INSIDE * width + j])
        by_y = signed_as(by_gap, offset)
        falls = where_less(inside, outside, box[BEND * width + j] - absolute(offset), inside * box[INSIDE * width + j])
        by_box[BY_WIDTH * width + j] -= pull * falls
        by_box[BY_MIDDLE * width + j] -= by_y
        by_argument = (4 * by_y) * (share - share * share)
        by_c[j] += by_argument
        by_u[j] += by_argument


@inner
def locate(batch: Variants, groups: Groups, place: int) -> tuple[int, int, int, int]:
    """A sorted variant's index in the batch, its fact, its open position and its first query."""
    variant, count = np.uint32(groups.draws[min(place, len(groups.draws) - 1)]), np.uint32(batch.position.shape[1])
    fact, opened = variant // count, batch.position[variant // count, variant % count]
    return variant, fact, opened, batch.starts[fact] + opened * batch.arity[fact]  # type: ignore[return-value]


@inner
def fetch(table: Array, index: int, vectors: int) -> None:
    for j in range(vectors):
        prefetch(skip(row(table, index), j))


@cache
def variant_loop(dim: int, is_split: bool, is_backward: bool) -> Callable[..., None]:
    width = vector_count(dim)

    def visit(batch: Variants, groups: Groups, values: Array, sums: Sums, share: Share) -> None:
        """Forward, `values` gets each variant's distance. Backward, it holds the derivatives by them."""
        scratch, by_queries, by_boxes = sums.scratch[share.thread], sums.queries[share.thread], sums.boxes[share.thread]
        for group in range(share.first, share.end):
            entity, upcoming = groups.entities[group], groups.entities[min(group + 1, share.end - 1)]
            for part in (POINT, BUMP):
                for j in range(width):
                    prefetch(skip(row(batch.tables[part], upcoming), j))
                    if is_backward:
                        prefetch(skip(row(sums.tables[part], entity), j))
                    u = load(floats(batch.tables[part], entity), j * LANES, dim)
                    row(scratch, part)[j] = exp(2 * at_least(at_most(u, LARGEST_U), -LARGEST_U)) if is_split else u
                    row(scratch, BY + part)[j] = spread(0)
            for place in range(groups.starts[group], groups.starts[group + 1]):
                (variant, fact, opened, first), later = locate(batch, groups, place), locate(batch, groups, place + 1)
                for i in range(batch.arity[fact]):
                    fetch(batch.queries, later[3] + i, width)
                    role, part = batch.relation[fact] * batch.entities.shape[1] + i, POINT if i == opened else BUMP
                    box, c, x = row(batch.boxes, role), row(batch.queries, first + i), row(scratch, part)
                    if not is_backward:
                        batch.lengths[place, i] = np.sqrt(squared_length(box, c, x, width, is_split))
                        values[variant] += batch.lengths[place, i]
                    elif batch.lengths[place, i] > 0:
                        fetch(by_queries, later[3] + i, width)
                        gradients = row(by_boxes, role), row(by_queries, first + i), row(scratch, BY + part)
                        pull_back(box, c, x, width, is_split, values[variant] / batch.lengths[place, i], gradients)
            for part in (POINT, BUMP):
                for j in range(width if is_backward else 0):
                    add(sums.tables[part], entity, j, dim, row(scratch, BY + part)[j])

    return compiled(visit, variant=repr((dim, is_split, is_backward)))


def straight_pieces(middle: Tensor, width: Tensor) -> tuple[Tensor, ...]:
    """TOP, INSIDE, OUTSIDE, KINK and BEND."""
    inside, outside = 1 / (width + 1), width + 1
    bend = (outside - inside + (1 + inside * inside) * width) / 2
    return 1 - middle, inside, outside, (outside - inside) * width / 2, bend


class Distances(torch.autograd.Function):
    """`middle` and `width` are [relations, positions, dim]."""

    @staticmethod
    def forward(context: Any, points: Tensor, bumps: Tensor, middle: Tensor, width: Tensor, batch: Batch) -> Tensor:
        dim, padded = points.shape[1], vector_count(points.shape[1]) * LANES
        boxes = aligned_zeros(middle.shape[:2].numel(), BEND + 1, padded)  # padding has zero slopes, so no distance
        for index, piece in enumerate(straight_pieces(middle, width)):
            boxes[:, index, :dim] = piece.flatten(0, 1).numpy()
        relation, entities, position, replacement = (part.contiguous().numpy() for part in batch[:4])
        arity, groups = (entities != ABSENT).sum(1), group_by_entity(replacement.ravel())
        starts = np.r_[0, np.cumsum(arity * arity)]
        queries, lengths = aligned_empty(starts[-1], padded), aligned_empty(len(groups.draws), entities.shape[1])
        tables = points.detach().numpy(), bumps.detach().numpy()
        variants = Variants(tables, boxes, relation, entities, arity, position, starts, queries, lengths)
        _fold(variants)
        if is_split := max(abs(bound) for bound in torch.from_numpy(queries).aminmax()).item() <= LARGEST_C:
            torch.from_numpy(queries).mul_(2).exp_()
        context.tables, context.saved = (points, bumps), (variants, groups, is_split, middle.shape)

        distances, scratch = torch.zeros(position.shape), aligned_zeros(len(shares := groups.shares()), 2 * BY, padded)
        arguments = variants, groups, distances.view(-1).numpy(), Sums(tables, scratch, scratch, scratch)
        list(in_threads(partial(variant_loop(dim, is_split, False), *arguments), shares))
        return distances

    @staticmethod
    def backward(context: Any, *by_distances: Tensor) -> tuple[Tensor | None, ...]:
        variants, groups, is_split, shape = context.saved
        rows = np.r_[groups.entities, variants.entities[variants.entities != ABSENT]]
        (points, by_points), (bumps, by_bumps) = (gradient_array(table, rows) for table in context.tables)
        threads, padded = len(shares := groups.shares()), variants.queries.shape[1]
        by_queries = aligned_zeros(threads, *variants.queries.shape)
        by_boxes = aligned_zeros(threads, len(variants.boxes), 2 * padded)
        sums = Sums((points, bumps), by_boxes, by_queries, aligned_zeros(threads, 2 * BY, padded))
        weights = by_distances[0].contiguous().view(-1).numpy()
        list(in_threads(partial(variant_loop(shape[-1], is_split, True), variants, groups, weights, sums), shares))
        for more in by_queries[1:]:
            by_queries[0] += more
        _unfold(variants, by_queries[0], points, bumps)
        by_middle, by_width = torch.from_numpy(by_boxes).sum(0).view(*shape[:2], 2, -1)[..., : shape[-1]].unbind(2)
        return by_points, by_bumps, by_middle, by_width, None


def score_variants(model: BoxE, batch: Batch) -> Tensor:
    distinct, relation = batch.relation.unique(return_inverse=True)
    boxes = model.boxes(distinct, batch.entities.shape[1])
    return -Distances.apply(model.points.weight, model.bumps.weight, *boxes, batch._replace(relation=relation))
