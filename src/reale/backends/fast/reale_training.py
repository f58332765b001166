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
from reale.kernels.training_by_entity import QueryFunctions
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


@inner
def fold(layout: Layout, relation: Row, active: Array, slots: Array, contexts: Array) -> None:
    """For each position, the fact's window sums without it."""
    for j in range(layout.width):
        sums = relation[j]
        for position in range(len(slots)):
            own = term(layout, weights_at(layout, relation, position), row(active, slots[position, 0]), j)
            row(contexts, position)[j] = own
            sums += own
        for position in range(len(slots)):
            row(contexts, position)[j] = sums - row(contexts, position)[j]


@inner
def compare(layout: Layout, relation: Row, position: int, context: Row, x: Row, key: int, slopes: Row) -> float:
    r, result = weights_at(layout, relation, position), spread(0)
    for j in range(layout.width):
        result += output(layout, context[j] + term(layout, r, x, j), j, key, slopes)
    return total(result) * np.float32(layout.period / LANES)


@inner
def differentiate_term(layout: Layout, relation: Row, gradient: Row, position: int, x: Row, j: int, by: Lanes) -> None:
    r, r_gradient = weights_at(layout, relation, position), weights_at(layout, gradient, position)
    x_gradient = skip(x, layout.depth * layout.width)
    for layer in range(layout.depth):
        index = layer * layout.width + j
        x_gradient[index] += by * r[index]
        r_gradient[index] += by * x[index]


@inner
def pull(
    layout: Layout, relation: Row, gradient: Row, position: int, x: Row, slopes: Row, weight: float, by_context: Row
) -> None:
    for j in range(layout.width):
        by_sums = slopes[j] * weight
        differentiate_term(layout, relation, gradient, position, x, j, by_sums)
        by_context[j] += by_sums


@inner
def unfold(layout: Layout, relation: Row, gradient: Row, active: Array, slots: Array, by_contexts: Array) -> None:
    """The bias is in every context, and an entity in all but that of its own position."""
    for j in range(layout.width):
        by_all = spread(0)
        for position in range(len(slots)):
            by_all += row(by_contexts, position)[j]
        gradient[j] += by_all
        for position in range(len(slots)):
            x, by_others = row(active, slots[position, 0]), by_all - row(by_contexts, position)[j]
            differentiate_term(layout, relation, gradient, position, x, j, by_others)


@inner
def score(layout: Layout, relation: Row, active: Array, slots: Array, work: Array, key: int, scores: Array) -> None:
    """`work` gets the contexts, and then the slopes for each score."""
    (arity, choices), index = slots.shape, 0
    fold(layout, relation, active, slots, work)
    for position in range(arity):
        for choice in range(min(position, 1), choices):  # the fact itself is scored from position 0
            x = draw_slot(active, slots, position, choice, 2 * layout.depth * layout.width)
            context, slopes = row(work, position), row(work, arity + index)
            scores[index] = compare(layout, relation, position, context, x, noise_key(key, index), slopes)
            index += 1


@inner
def differentiate(
    layout: Layout, relation: Row, gradient: Row, active: Array, slots: Array, work: Array, weights: Array
) -> None:
    (arity, choices), index = slots.shape, 0
    for position in range(arity):
        by_context = row(work, position)
        for j in range(layout.width):
            by_context[j] = spread(0)
        for choice in range(min(position, 1), choices):
            x, slopes = row(active, slots[position, choice]), row(work, arity + index)
            pull(layout, relation, gradient, position, x, slopes, weights[index], by_context)
            index += 1
    unfold(layout, relation, gradient, active, slots, work)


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
        work_shape=(1 + arity * (1 + settings.negatives), width * LANES),
        by_query=QueryFunctions(fold, compare, pull, unfold),
    )
