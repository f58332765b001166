"""BoxE's distances for the variants of a batch, and their derivatives, without a tensor for each variant."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from reale.data.facts import ABSENT
from reale.kernels.compiler import compiled, inner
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

if TYPE_CHECKING:
    from reale.models.base import Batch
    from reale.models.boxe import BoxE

# A box's rows, and the same for their derivatives. The distance is max(gap · INSIDE, gap · OUTSIDE - KINK).
MIDDLE, INSIDE, OUTSIDE, KINK = range(4)
# Rows of `work`. The last two come once for each position, in turn.
SWAPPED_POINT, SWAPPED_BUMP, POINT_PULL, BUMP_PULL, FACT_POINT, FACT_PULL = range(6)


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
def add_to_row(table: np.ndarray, index: int, j: int, value: Lanes) -> None:
    numbers, dim = floats(table, index), table.shape[1]
    store(numbers, j * LANES, dim, load(numbers, j * LANES, dim) + value)


def _visit_variants(
    points: np.ndarray,
    bumps: np.ndarray,
    boxes: np.ndarray,  # [relations · positions, 4 · padded dim]
    relation: np.ndarray,
    entities: np.ndarray,
    position: np.ndarray,
    replacement: np.ndarray,
    work: np.ndarray,
    lengths: np.ndarray,  # [facts, variants, positions]
    is_backward: bool,
    point_gradients: np.ndarray,
    bump_gradients: np.ndarray,
    box_gradients: np.ndarray,
) -> None:
    """Forward, fill `lengths` with squared lengths. Backward, it holds the derivative by each, doubled."""
    dim, width = points.shape[1], work.shape[1] // LANES
    point, bump, point_pull, bump_pull = (
        row(work, SWAPPED_POINT),
        row(work, SWAPPED_BUMP),
        row(work, POINT_PULL),
        row(work, BUMP_PULL),
    )
    for fact in range(len(relation)):
        arity = 0
        while arity < entities.shape[1] and entities[fact, arity] != ABSENT:
            arity += 1
        for j in range(width):
            all_bumps = spread(0)
            for i in range(arity):
                all_bumps += load(floats(bumps, entities[fact, i]), j * LANES, dim)
            for i in range(arity):
                own_point, own_bump = (
                    load(floats(points, entities[fact, i]), j * LANES, dim),
                    load(floats(bumps, entities[fact, i]), j * LANES, dim),
                )
                row(work, FACT_POINT + 2 * i)[j] = own_point + all_bumps - own_bump
                row(work, FACT_PULL + 2 * i)[j] = spread(0)

        for variant in range(position.shape[1]):
            opened, new = position[fact, variant], replacement[fact, variant]
            if new == ABSENT:
                continue
            old, upcoming = entities[fact, opened], max(0, replacement[fact, min(variant + 2, position.shape[1] - 1)])
            for j in range(width):
                prefetch(skip(row(points, upcoming), j))
                prefetch(skip(row(bumps, upcoming), j))
                if is_backward:
                    prefetch(skip(row(point_gradients, upcoming), j))
                    prefetch(skip(row(bump_gradients, upcoming), j))
                point[j] = load(floats(points, new), j * LANES, dim) - load(floats(points, old), j * LANES, dim)
                bump[j] = load(floats(bumps, new), j * LANES, dim) - load(floats(bumps, old), j * LANES, dim)
                point_pull[j] = bump_pull[j] = spread(0)
            for i in range(arity):
                role, start = relation[fact] * entities.shape[1] + i, row(work, FACT_POINT + 2 * i)
                swap, swap_pull = (point, point_pull) if i == opened else (bump, bump_pull)
                if is_backward:
                    scale = lengths[fact, variant, i]
                    for j in range(width):
                        pull = pull_back(
                            row(boxes, role), row(box_gradients, role), width, j, start[j] + swap[j], scale
                        )
                        swap_pull[j] += pull
                        row(work, FACT_PULL + 2 * i)[j] += pull
                else:
                    squares = spread(0)
                    for j in range(width):
                        distance = measure(row(boxes, role), width, j, start[j] + swap[j])[2]
                        squares += distance * distance
                    lengths[fact, variant, i] = total(squares)
            if is_backward:
                for j in range(width):
                    add_to_row(point_gradients, new, j, point_pull[j])
                    add_to_row(point_gradients, old, j, 0 - point_pull[j])
                    add_to_row(bump_gradients, new, j, bump_pull[j])
                    add_to_row(bump_gradients, old, j, 0 - bump_pull[j])

        if is_backward:
            for j in range(width):
                all_pulls = spread(0)
                for i in range(arity):
                    all_pulls += row(work, FACT_PULL + 2 * i)[j]
                for i in range(arity):
                    add_to_row(point_gradients, entities[fact, i], j, row(work, FACT_PULL + 2 * i)[j])
                    add_to_row(bump_gradients, entities[fact, i], j, all_pulls - row(work, FACT_PULL + 2 * i)[j])


visit_variants = compiled(_visit_variants)


class Distances(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, points: Tensor, bumps: Tensor, boxes: Tensor, batch: Batch) -> Tensor:
        aligned = aligned_zeros(*boxes.shape)
        aligned[:] = boxes.detach().numpy()
        tables = points.detach().numpy(), bumps.detach().numpy(), aligned
        work = aligned_zeros(FACT_POINT + 2 * batch.entities.shape[1], boxes.shape[1] // 4)
        context.arguments = *tables, *(part.contiguous().numpy() for part in batch), work
        squares = torch.zeros(*batch.position.shape, batch.entities.shape[1])
        visit_variants(*context.arguments, squares.numpy(), False, *tables)
        context.lengths = squares.sqrt_()
        return context.lengths.sum(-1)

    @staticmethod
    def backward(context: Any, *by_distance: Tensor) -> tuple[Tensor | None, ...]:
        scales = torch.where(context.lengths > 0, by_distance[0][..., None] / context.lengths, 0)
        gradients = [aligned_zeros(*table.shape) for table in context.arguments[:3]]
        visit_variants(*context.arguments, scales.numpy(), True, *gradients)
        return *map(torch.from_numpy, gradients), None


def score_variants(model: BoxE, batch: Batch) -> Tensor:
    distinct, relation = batch.relation.unique(return_inverse=True)
    middle, width = model.boxes(distinct, batch.entities.shape[1])
    ω, dim = width + 1, width.shape[-1]
    # Padding has zero slopes, so it adds no distance.
    boxes = torch.stack([middle, 1 / ω, ω, (ω - 1 / ω) * width / 2], 2)
    boxes = torch.nn.functional.pad(boxes, (0, vector_count(dim) * LANES - dim)).flatten(2).flatten(0, 1)
    return -Distances.apply(model.points.weight, model.bumps.weight, boxes, batch._replace(relation=relation))
