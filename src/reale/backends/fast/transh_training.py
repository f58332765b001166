"""The fused step's inner functions for m-TransH. A relation's row is w, b, then each a_i in every lane."""

from typing import NamedTuple

import numpy as np

from reale.backends.fused_step import FusedForm, Packing, padded_columns
from reale.kernels.compiler import Array, inner
from reale.kernels.functions import add_repeats, dropout_at, noise_key, total
from reale.kernels.lanes import LANES, Lanes, Row, row, skip, spread, vector_count
from reale.kernels.training import InnerFunctions, draw_slot
from reale.models.m_transh import MTransH

# Rows of `work`: z without one position, then each score's z, which becomes its derivative.
CONTEXT, SLOPES = range(2)


class Layout(NamedTuple):
    width: int
    dropout: float


@inner
def dot(layout: Layout, a: Row, b: Row) -> Lanes:
    result = spread(0)
    for j in range(layout.width):
        result += a[j] * b[j]
    return add_repeats(result, 1)


@inner
def add_projection(layout: Layout, start: Row, a: Lanes, w: Row, x: Row, result: Row) -> None:
    along = dot(layout, w, x)
    for j in range(layout.width):
        result[j] = start[j] + a * (x[j] - along * w[j])


@inner
def finish(layout: Layout, z: Row, key: int) -> float:
    """The score of z, which is replaced by the score's derivative."""
    squares = spread(0)
    for j in range(layout.width):
        mask = dropout_at(key, j, layout.dropout)
        squares += (z[j] * mask) * (z[j] * mask)
        z[j] *= mask * mask
    length = np.sqrt(total(squares))
    scale = np.float32(-1) / length if length > 0 else np.float32(0)
    for j in range(layout.width):
        z[j] *= scale
    return -length


@inner
def score(layout: Layout, relation: Row, active: Array, slots: Array, work: Array, key: int, scores: Array) -> None:
    arity, choices = slots.shape
    normal, offset, weights = relation, skip(relation, layout.width), skip(relation, 2 * layout.width)
    z, context = row(work, SLOPES), row(work, CONTEXT)
    for position in range(arity):
        add_projection(layout, z if position else offset, weights[position], normal, row(active, slots[position, 0]), z)
    for position in range(arity):
        add_projection(layout, z, 0 - weights[position], normal, row(active, slots[position, 0]), context)
        for choice in range(1, choices):
            x = draw_slot(active, slots, position, choice, 2 * layout.width)
            result = row(work, SLOPES + position * (choices - 1) + choice)
            add_projection(layout, context, weights[position], normal, x, result)
    for index in range(1 + arity * (choices - 1)):
        scores[index] = finish(layout, row(work, SLOPES + index), noise_key(key, index))


@inner
def differentiate_projection(layout: Layout, relation: Row, gradient: Row, position: int, x: Row, u: Row) -> None:
    """Add the derivatives of u · a_i · (x - (w · x) · w)."""
    w, a = relation, relation[2 * layout.width + position]
    x_along, u_along = dot(layout, w, x), dot(layout, w, u)
    gradient[2 * layout.width + position] += dot(layout, u, x) - x_along * u_along
    for j in range(layout.width):
        x[layout.width + j] += a * (u[j] - u_along * w[j])
        gradient[j] -= (a * x_along) * u[j] + (a * u_along) * x[j]


@inner
def differentiate(
    layout: Layout, relation: Row, gradient: Row, active: Array, slots: Array, work: Array, weights: Array
) -> None:
    arity, choices = slots.shape
    everywhere = row(work, SLOPES)  # becomes the derivative by b, which is in every score
    for j in range(layout.width):
        everywhere[j] *= weights[0]
    for position in range(arity):
        first = 1 + position * (choices - 1)
        replaced = row(work, SLOPES + first)
        for choice in range(1, choices):
            u, weight = row(work, SLOPES + first + choice - 1), weights[first + choice - 1]
            for j in range(layout.width):
                u[j] *= weight
            differentiate_projection(layout, relation, gradient, position, row(active, slots[position, choice]), u)
            if choice > 1:
                for j in range(layout.width):
                    replaced[j] += u[j]
        for j in range(layout.width):
            everywhere[j] += replaced[j]

    # The fact's own entity is in every score but those where it was replaced.
    for position in range(arity):
        u = row(work, SLOPES + 1 + position * (choices - 1))
        for j in range(layout.width):
            u[j] = everywhere[j] - u[j]
        differentiate_projection(layout, relation, gradient, position, row(active, slots[position, 0]), u)
    for j in range(layout.width):
        gradient[layout.width + j] += everywhere[j]


def fused_form(model: MTransH) -> FusedForm:
    settings, arity = model.settings, model.shape.arity
    dim, width = settings.dim, vector_count(settings.dim)
    columns = padded_columns(dim), padded_columns(dim, first=dim), np.repeat(2 * dim + np.arange(arity), LANES)
    return FusedForm(
        InnerFunctions(score, differentiate),
        Layout(width, settings.dropout),
        entities=Packing([model.entities.weight], columns[0]),
        relations=Packing([model.normals.weight, model.offsets.weight, model.weights.weight], np.concatenate(columns)),
        relation_widths=2 * width + np.arange(arity + 1),
        work_shape=(SLOPES + 1 + arity * settings.negatives, width * LANES),
    )
