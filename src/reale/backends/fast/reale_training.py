"""ReAlE's inner functions for the fused step.

Lanes run over windows, so a vector of dimension d is stored as `depth` layers of `width` vectors, and a
window's sum is a sum over layers. With eight windows or fewer, the lanes repeat the windows with some
`period`, and each repeat takes a share of the window's coordinates. A relation's row is its bias, then
its weights for each position.
"""

from typing import NamedTuple

import numpy as np

from reale.backends.fast.reale_nonlinearity import CODES, value_and_slope
from reale.backends.fused_step import UNUSED, FusedForm, Packing
from reale.kernels.compiler import Array, inner
from reale.kernels.functions import add_repeats, dropout, dropout_at, noise_key, sigmoid, total
from reale.kernels.lanes import LANES, Lanes, Row, lane_numbers, row, skip, spread, vector_count, where_less
from reale.kernels.training import InnerFunctions, draw_slot
from reale.models.reale import ReAlE


class Layout(NamedTuple):
    depth: int
    width: int
    period: int
    windows: int
    last_layer: int  # how many of its lanes hold coordinates
    nonlinearity: int
    input_dropout: float
    hidden_dropout: float


@inner
def encode(layout: Layout, stored: Lanes, index: int, key: int) -> Lanes:
    stored *= dropout_at(key, index, layout.input_dropout)
    if layout.last_layer < LANES and index == layout.depth - 1:
        return where_less(lane_numbers(LANES), layout.last_layer, sigmoid(stored), 0)
    return sigmoid(stored)


@inner
def encoding_slope(layout: Layout, x: Lanes, index: int, key: int) -> Lanes:
    return (x - x * x) * dropout_at(key, index, layout.input_dropout)


@inner
def weights_at(layout: Layout, relation: Row, position: int) -> Row:
    return skip(relation, layout.width * (1 + position * layout.depth))


@inner
def term(layout: Layout, r: Row, x: Row, j: int) -> Lanes:
    """What one entity adds to the sums of the windows in vector j."""
    result = r[j] * x[j]
    for layer in range(1, layout.depth):
        result += r[layer * layout.width + j] * x[layer * layout.width + j]
    return add_repeats(result, layout.period)


@inner
def output(layout: Layout, z: Lanes, j: int, key: int, slopes: Row) -> Lanes:
    """σ of the windows in vector j, after dropout. Its derivative is kept in `slopes`."""
    windows = lane_numbers(layout.period) + j * LANES
    factor = dropout(key, windows, layout.hidden_dropout) if layout.hidden_dropout else spread(1)
    factor = where_less(windows, layout.windows, factor, 0)
    value, slope = value_and_slope(layout.nonlinearity, z)
    slopes[j] = slope * factor
    return value * factor


# Rows of `work`: the fact's window sums, the same without one position, then the slopes for each score.
SUMS, CONTEXT, SLOPES = range(3)


@inner
def score(layout: Layout, relation: Row, active: Array, slots: Array, work: Array, key: int, scores: Array) -> None:
    arity, choices = slots.shape
    sums, context = row(work, SUMS), row(work, CONTEXT)
    share = np.float32(layout.period / LANES)
    result = spread(0)
    for j in range(layout.width):
        sums[j] = relation[j]
        for position in range(arity):
            sums[j] += term(layout, weights_at(layout, relation, position), row(active, slots[position, 0]), j)
        result += output(layout, sums[j], j, noise_key(key, 0), row(work, SLOPES))
    scores[0] = total(result) * share

    index = 1
    for position in range(arity):
        r = weights_at(layout, relation, position)
        for j in range(layout.width):
            context[j] = sums[j] - term(layout, r, row(active, slots[position, 0]), j)
        for choice in range(1, choices):
            x = draw_slot(active, slots, position, choice, 2 * layout.depth * layout.width)
            slopes, noise = row(work, SLOPES + index), noise_key(key, index)
            result = spread(0)
            for j in range(layout.width):
                result += output(layout, context[j] + term(layout, r, x, j), j, noise, slopes)
            scores[index] = total(result) * share
            index += 1


@inner
def differentiate_term(layout: Layout, r: Row, r_gradient: Row, x: Row, j: int, weight: Lanes) -> None:
    x_gradient = skip(x, layout.depth * layout.width)
    for layer in range(layout.depth):
        index = layer * layout.width + j
        x_gradient[index] += weight * r[index]
        r_gradient[index] += weight * x[index]


@inner
def differentiate(
    layout: Layout, relation: Row, gradient: Row, active: Array, slots: Array, work: Array, weights: Array
) -> None:
    arity, choices = slots.shape
    everywhere = row(work, SLOPES)  # becomes the derivative by the bias, which is in every score
    for j in range(layout.width):
        everywhere[j] *= weights[0]
    for position in range(arity):
        r, r_gradient = weights_at(layout, relation, position), weights_at(layout, gradient, position)
        first = 1 + position * (choices - 1)
        for j in range(layout.width):
            replaced = spread(0)
            for choice in range(1, choices):
                weight = row(work, SLOPES + first + choice - 1)[j] * weights[first + choice - 1]
                differentiate_term(layout, r, r_gradient, row(active, slots[position, choice]), j, weight)
                replaced += weight
            row(work, SLOPES + first)[j] = replaced
            everywhere[j] += replaced

    # The fact's own entity is in every score but those where it was replaced.
    for position in range(arity):
        r, r_gradient = weights_at(layout, relation, position), weights_at(layout, gradient, position)
        x, replaced = row(active, slots[position, 0]), row(work, SLOPES + 1 + position * (choices - 1))
        for j in range(layout.width):
            differentiate_term(layout, r, r_gradient, x, j, everywhere[j] - replaced[j])
    for j in range(layout.width):
        gradient[j] += everywhere[j]


def fused_form(model: ReAlE) -> FusedForm:
    settings, arity = model.settings, model.shape.arity
    windows, size = model.entities.shape[1:]
    period = min(LANES, 1 << (windows - 1).bit_length())
    repeats, width = LANES // period, vector_count(windows)
    depth = -(-size // repeats)

    layer, vector, lane = np.indices((depth, width, LANES)).reshape(3, -1)
    window, offset = vector * LANES + lane % period, layer * repeats + lane // period
    coordinate = np.where((window < windows) & (offset < size), window * size + offset, UNUSED)
    window = np.where(window < windows, window, UNUSED)
    last_layer = (size - (depth - 1) * repeats) * period
    weights = [np.where(coordinate == UNUSED, UNUSED, windows * (1 + i * size) + coordinate) for i in range(arity)]

    dropouts = settings.input_dropout, settings.hidden_dropout
    return FusedForm(
        InnerFunctions(score, differentiate, encode, encoding_slope),
        Layout(depth, width, period, windows, last_layer, CODES[settings.nonlinearity], *dropouts),
        entities=Packing([model.entities], coordinate),
        relations=Packing([model.biases, model.relations], np.concatenate([window[: width * LANES], *weights])),
        relation_widths=width * (1 + depth * np.arange(arity + 1)),
        work_shape=(SLOPES + 1 + arity * settings.negatives, width * LANES),
    )
