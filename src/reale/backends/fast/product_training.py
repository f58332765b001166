"""The fused step's inner functions for m-DistMult, m-CP and HSimplE."""

from typing import NamedTuple

import numpy as np

from reale.backends.fused_step import FusedForm, Packing, padded_columns
from reale.kernels.compiler import Array, inner
from reale.kernels.functions import dropout_at, noise_key, total
from reale.kernels.lanes import LANES, Row, floats, row, spread, vector_count
from reale.kernels.training import InnerFunctions, draw_slot
from reale.models.m_distmult import MDistMult

# Rows of `work`. These come once for each position, and are followed by a dropout mask for each score.
FACTOR, BEFORE, AFTER, QUERY, PULL, PULL_BEFORE = range(6)
ROWS_FOR_POSITION = 6
SCRATCH, FIRST_POSITION = 0, 1


class Layout(NamedTuple):
    dim: int
    width: int
    rotations: int  # HSimplE's A, or 0
    dropout: float


@inner
def at(position: int, part: int) -> int:
    return FIRST_POSITION + position * ROWS_FOR_POSITION + part


@inner
def rotate(layout: Layout, work: Array, index: int, position: int, direction: int) -> None:
    if layout.rotations and position:
        shift = position * layout.dim // layout.rotations
        shift = shift if direction > 0 else layout.dim - shift
        for j in range(layout.width):
            row(work, SCRATCH)[j] = row(work, index)[j]
        source, target = floats(work, SCRATCH), floats(work, index)
        for t in range(layout.dim - shift):
            target[t] = source[t + shift]
        for t in range(shift):
            target[layout.dim - shift + t] = source[t]


@inner
def score(layout: Layout, relation: Row, active: Array, slots: Array, work: Array, key: int, scores: Array) -> None:
    arity, choices = slots.shape
    for position in range(arity):
        for j in range(layout.width):
            row(work, at(position, FACTOR))[j] = row(active, slots[position, 0])[j]
        rotate(layout, work, at(position, FACTOR), position, 1)
    for j in range(layout.width):
        before, after = relation[j], spread(1)
        for position in range(arity):
            row(work, at(position, BEFORE))[j] = before
            before *= row(work, at(position, FACTOR))[j]
        for position in range(arity - 1, -1, -1):
            row(work, at(position, AFTER))[j] = after
            row(work, at(position, QUERY))[j] = after * row(work, at(position, BEFORE))[j]
            after *= row(work, at(position, FACTOR))[j]

    index = 0
    for position in range(arity):
        rotate(layout, work, at(position, QUERY), position, -1)
        query = row(work, at(position, QUERY))
        for choice in range(min(position, 1), choices):  # the fact itself is scored from position 0
            x, mask = draw_slot(active, slots, position, choice, 2 * layout.width), row(work, at(arity, index))
            noise, result = noise_key(key, index), spread(0)
            for j in range(layout.width):
                mask[j] = dropout_at(noise, j, layout.dropout)
                result += mask[j] * query[j] * x[j]
            scores[index] = total(result)
            index += 1


@inner
def differentiate(
    layout: Layout, relation: Row, gradient: Row, active: Array, slots: Array, work: Array, weights: Array
) -> None:
    arity, choices = slots.shape
    index = 0
    for position in range(arity):
        query, pull = row(work, at(position, QUERY)), row(work, at(position, PULL))  # pull: the derivative by query
        for j in range(layout.width):
            pull[j] = spread(0)
        for choice in range(min(position, 1), choices):
            x, mask, weight = row(active, slots[position, choice]), row(work, at(arity, index)), weights[index]
            for j in range(layout.width):
                x[layout.width + j] += weight * mask[j] * query[j]
                pull[j] += weight * mask[j] * x[j]
            index += 1
        rotate(layout, work, at(position, PULL), position, 1)

    # The product rule, run along the products before and after each position. Results replace the queries.
    for j in range(layout.width):
        pull_before = pull_after = spread(0)
        for position in range(arity):
            row(work, at(position, PULL_BEFORE))[j] = pull_before
            factor, pull = row(work, at(position, FACTOR))[j], row(work, at(position, PULL))[j]
            pull_before = pull_before * factor + pull * row(work, at(position, BEFORE))[j]
        for position in range(arity - 1, -1, -1):
            before, after = row(work, at(position, BEFORE))[j], row(work, at(position, AFTER))[j]
            row(work, at(position, QUERY))[j] = row(work, at(position, PULL_BEFORE))[j] * after + before * pull_after
            pull_after = pull_after * row(work, at(position, FACTOR))[j] + row(work, at(position, PULL))[j] * after
        gradient[j] += pull_after
    for position in range(arity):
        rotate(layout, work, at(position, QUERY), position, -1)
        for j in range(layout.width):
            row(active, slots[position, 0])[layout.width + j] += row(work, at(position, QUERY))[j]


def fused_form(model: MDistMult) -> FusedForm:
    settings, arity = model.settings, model.shape.arity
    width, columns = vector_count(settings.dim), padded_columns(settings.dim)
    return FusedForm(
        InnerFunctions(score, differentiate),
        Layout(settings.dim, width, getattr(model, "rotations", 0), settings.dropout),
        entities=Packing([model.entities.weight], columns),
        relations=Packing([model.relations.weight], columns),
        relation_widths=np.full(arity + 1, width),
        work_shape=(FIRST_POSITION + 1 + arity * (ROWS_FOR_POSITION + settings.negatives), width * LANES),
        rows_between_positions=model.shape.entities * model.candidates_depend_on_position,
    )
