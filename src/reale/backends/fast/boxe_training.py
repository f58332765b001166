"""BoxE's distances for the variants of a batch, and their derivatives, without a tensor for each variant."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from reale.data.facts import ABSENT
from reale.kernels.compiler import Array, compiled, inner
from reale.kernels.functions import at_least, tanh, total
from reale.kernels.lanes import (
    LANES,
    Lanes,
    Row,
    absolute,
    aligned_zeros,
    floats,
    load,
    prefetch,
    row,
    skip,
    spread,
    store,
    vector_count,
    where_less,
)
from reale.kernels.lookups import gradient_array
from reale.models.base import Batch
from reale.models.boxe import BoxE

Tables = tuple[Array, Array, Array]  # points, bumps, and a box for each relation and position
Arrays = tuple[Array, ...]

# A box's rows, and the same for their derivatives. The distance is max(gap · INSIDE, gap · OUTSIDE - KINK).
MIDDLE, INSIDE, OUTSIDE, KINK = range(4)
# Rows of `work`: what a variant adds to the fact's points, and the derivatives by that.
POINT_CHANGE, BUMP_CHANGE, POINT_PULL, BUMP_PULL, FIRST_POSITION = range(5)
# Then, for each position: its entity's vectors, its argument of tanh, and the derivatives by the three.
POINT, BUMP, ARGUMENT, BY_POINT, BY_BUMP, BY_ARGUMENT, ROWS_FOR_POSITION = range(7)


@inner
def at(work: Array, position: int, part: int) -> Row:
    return row(work, FIRST_POSITION + position * ROWS_FOR_POSITION + part)


@inner
def measure(box: Row, width: int, j: int, argument: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    y = tanh(argument)
    offset = y - box[MIDDLE * width + j]
    gap = absolute(offset)
    return y, offset, at_least(gap * box[INSIDE * width + j], gap * box[OUTSIDE * width + j] - box[KINK * width + j])


@inner
def pull_back(box: Row, box_gradient: Row, width: int, j: int, argument: Lanes, scale: float) -> Lanes:
    """Add the derivatives of scale · distance² / 2 by the box, and return the one by the argument of tanh."""
    y, offset, distance = measure(box, width, j, argument)
    gap, inside, outside = absolute(offset), box[INSIDE * width + j], box[OUTSIDE * width + j]
    by_outside = where_less(gap * inside, gap * outside - box[KINK * width + j], scale * distance, 0)
    by_inside = scale * distance - by_outside
    by_gap = by_inside * inside + by_outside * outside
    by_y = where_less(offset, 0, 0 - by_gap, by_gap)
    box_gradient[MIDDLE * width + j] -= by_y
    box_gradient[INSIDE * width + j] += by_inside * gap
    box_gradient[OUTSIDE * width + j] += by_outside * gap
    box_gradient[KINK * width + j] -= by_outside
    return by_y - by_y * y * y


@inner
def read(table: Array, index: int, j: int, dim: int) -> Lanes:
    return load(floats(table, index), j * LANES, dim)


@inner
def add(table: Array, index: int, j: int, dim: int, value: Lanes) -> None:
    store(floats(table, index), j * LANES, dim, read(table, index, j, dim) + value)


@inner
def begin_fact(points: Array, bumps: Array, entities: Array, work: Array, dim: int) -> None:
    for j in range((dim + LANES - 1) // LANES):
        all_bumps = spread(0)
        for i, entity in enumerate(entities):
            at(work, i, POINT)[j], at(work, i, BUMP)[j] = read(points, entity, j, dim), read(bumps, entity, j, dim)
            all_bumps += at(work, i, BUMP)[j]
        for i in range(len(entities)):
            at(work, i, ARGUMENT)[j] = at(work, i, POINT)[j] + all_bumps - at(work, i, BUMP)[j]
            at(work, i, BY_POINT)[j] = at(work, i, BY_BUMP)[j] = at(work, i, BY_ARGUMENT)[j] = spread(0)


@inner
def end_fact(by_point: Array, by_bump: Array, entities: Array, work: Array, dim: int) -> None:
    for j in range((dim + LANES - 1) // LANES):
        by_all = spread(0)
        for i in range(len(entities)):
            by_all += at(work, i, BY_ARGUMENT)[j]
        for i, entity in enumerate(entities):
            add(by_point, entity, j, dim, at(work, i, BY_POINT)[j] + at(work, i, BY_ARGUMENT)[j])
            add(by_bump, entity, j, dim, at(work, i, BY_BUMP)[j] + by_all - at(work, i, BY_ARGUMENT)[j])


@cache
def variant_loop(dim: int, is_backward: bool) -> Callable[..., None]:
    width = vector_count(dim)

    def visit_variants(tables: Tables, batch: Arrays, work: Array, lengths: Array, gradients: Tables) -> None:
        """Forward, fill `lengths` [facts, variants, positions] with squares. Backward, it holds their weights."""
        (points, bumps, boxes), (by_point, by_bump, by_box) = tables, gradients
        relation, entities, position, replacement, arity = batch
        point_change, bump_change = row(work, POINT_CHANGE), row(work, BUMP_CHANGE)
        point_pull, bump_pull = row(work, POINT_PULL), row(work, BUMP_PULL)
        for fact in range(len(relation)):
            begin_fact(points, bumps, entities[fact, : arity[fact]], work, dim)
            for variant in range(position.shape[1]):
                opened, new = position[fact, variant], replacement[fact, variant]
                if new == ABSENT:
                    continue
                upcoming = max(0, replacement[fact, min(variant + 2, position.shape[1] - 1)])
                for j in range(width):
                    point_change[j] = read(points, new, j, dim) - at(work, opened, POINT)[j]
                    bump_change[j] = read(bumps, new, j, dim) - at(work, opened, BUMP)[j]
                    point_pull[j] = bump_pull[j] = spread(0)
                for i in range(arity[fact]):
                    role, argument = relation[fact] * entities.shape[1] + i, at(work, i, ARGUMENT)
                    change, pulls = (point_change, point_pull) if i == opened else (bump_change, bump_pull)
                    box, squares, weight = row(boxes, role), spread(0), lengths[fact, variant, i]
                    for j in range(width):
                        prefetch(skip(row(bumps if i else points, upcoming), j))
                        if is_backward:
                            prefetch(skip(row(by_bump if i else by_point, upcoming), j))
                            pull = pull_back(box, row(by_box, role), width, j, argument[j] + change[j], weight)
                            pulls[j] += pull
                            at(work, i, BY_ARGUMENT)[j] += pull
                        else:
                            distance = measure(box, width, j, argument[j] + change[j])[2]
                            squares += distance * distance
                    if not is_backward:
                        lengths[fact, variant, i] = total(squares)
                for j in range(width if is_backward else 0):
                    add(by_point, new, j, dim, point_pull[j])
                    add(by_bump, new, j, dim, bump_pull[j])
                    at(work, opened, BY_POINT)[j] -= point_pull[j]
                    at(work, opened, BY_BUMP)[j] -= bump_pull[j]
            if is_backward:
                end_fact(by_point, by_bump, entities[fact, : arity[fact]], work, dim)

    return compiled(visit_variants, variant=repr((dim, is_backward)))


class Distances(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, points: Tensor, bumps: Tensor, boxes: Tensor, batch: Batch) -> Tensor:
        aligned = aligned_zeros(*boxes.shape)
        aligned[:] = boxes.detach().numpy()
        tables = points.detach().numpy(), bumps.detach().numpy(), aligned
        arrays = tuple(part.contiguous().numpy() for part in (*batch[:4], (batch.entities != ABSENT).sum(1)))
        work = aligned_zeros(FIRST_POSITION + ROWS_FOR_POSITION * batch.entities.shape[1], boxes.shape[1] // 4)
        context.tables, context.arguments = (points, bumps), (tables, arrays, work)
        squares = torch.zeros(*batch.position.shape, batch.entities.shape[1])
        variant_loop(points.shape[1], False)(*context.arguments, squares.numpy(), tables)
        context.lengths = squares.sqrt_()
        return context.lengths.sum(-1)

    @staticmethod
    def backward(context: Any, *by_distance: Tensor) -> tuple[Tensor | None, ...]:
        scales = torch.where(context.lengths > 0, by_distance[0][..., None] / context.lengths, 0)
        _, entities, _, replacement, _ = context.arguments[1]
        rows = np.r_[entities[entities != ABSENT], replacement[replacement != ABSENT]]
        (points, by_points), (bumps, by_bumps) = (gradient_array(table, rows) for table in context.tables)
        by_boxes = aligned_zeros(*context.arguments[0][2].shape)
        variant_loop(points.shape[1], True)(*context.arguments, scales.numpy(), (points, bumps, by_boxes))
        return by_points, by_bumps, torch.from_numpy(by_boxes), None


def straight_pieces(model: BoxE, relation: Tensor, arity: int) -> tuple[Tensor, ...]:
    """MIDDLE, INSIDE, OUTSIDE and KINK."""
    middle, width = model.boxes(relation, arity)
    slope = width + 1
    return middle, 1 / slope, slope, (slope - 1 / slope) * width / 2


def score_variants(model: BoxE, batch: Batch) -> Tensor:
    distinct, relation = batch.relation.unique(return_inverse=True)
    boxes, dim = torch.stack(straight_pieces(model, distinct, batch.entities.shape[1]), 2), model.settings.dim
    # Padding has zero slopes, so it adds no distance.
    boxes = torch.nn.functional.pad(boxes, (0, vector_count(dim) * LANES - dim)).flatten(2).flatten(0, 1)
    return -Distances.apply(model.points.weight, model.bumps.weight, boxes, batch._replace(relation=relation))
