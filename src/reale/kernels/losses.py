"""The losses over a fact's own corruptions, for the fused loops. `backends/losses.py` defines them.

Each takes the fact's score and its rivals' in `scores[0, :count]`, and replaces them by the derivatives times `scale`.
"""

from typing import NamedTuple

import numpy as np

from reale.kernels.compiler import Array, inner
from reale.kernels.functions import exp, total
from reale.kernels.lanes import LANES, row, spread

SOFTMAX, LOGISTIC, HINGE = range(3)
CODES = {"softmax": SOFTMAX, "logistic": LOGISTIC, "hinge": HINGE}


class Loss(NamedTuple):
    code: int
    margin: float
    temperature: float


@inner
def fact_loss(loss: Loss, scores: Array, count: int, scale: float) -> float:
    if loss.code == SOFTMAX:
        return softmax_loss(scores, count, scale)
    if loss.code == LOGISTIC:
        return logistic_loss(loss, scores[0, :count], scale)
    return hinge_loss(loss, scores[0, :count], scale)


@inner
def softmax_loss(scores: Array, count: int, scale: float) -> float:
    values, vectors = scores[0], row(scores, 0)
    length = (count + LANES - 1) // LANES
    for index in range(count, length * LANES):
        values[index] = -np.inf
    top = values[0]
    for index in range(count):
        top = max(top, values[index])
    margin = values[0] - top
    values[0] = -np.inf
    rivals = spread(0)
    for index in range(length):
        vectors[index] = exp(vectors[index] - top)
        rivals += vectors[index]
    # Using the rivals' share, not one minus the fact's, keeps the digits of a nearly perfect score.
    values[0] = -total(rivals)
    normaliser = np.exp(margin) - values[0]
    for index in range(length):
        vectors[index] *= scale / normaliser
    return np.log(normaliser) - margin


@inner
def softplus_and_slope(x: float) -> tuple[float, float]:
    small = np.exp(-abs(x))
    return np.log1p(small) + max(x, 0), (1 if x > 0 else small) / (1 + small)


@inner
def logistic_loss(loss: Loss, values: Array, scale: float) -> float:
    top, normaliser = values[1], 0.0
    for value in values[1:]:
        top = max(top, value)
    for value in values[1:]:
        normaliser += np.exp(loss.temperature * (value - top)) if loss.temperature else 1.0
    result, slope = softplus_and_slope(-loss.margin - values[0])
    values[0] = -scale * slope
    for index in range(1, len(values)):
        share = (np.exp(loss.temperature * (values[index] - top)) if loss.temperature else 1.0) / normaliser
        term, slope = softplus_and_slope(loss.margin + values[index])
        result += share * term
        values[index] = scale * share * slope
    return result


@inner
def hinge_loss(loss: Loss, values: Array, scale: float) -> float:
    result, pull = 0.0, 0.0
    for index in range(1, len(values)):
        excess = loss.margin + values[index] - values[0]
        result += 0 if excess <= 0 else excess  # in this order, a NaN is passed on
        values[index] = scale if excess > 0 else 0
        pull -= values[index]
    values[0] = pull
    return result
