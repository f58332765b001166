"""The paper's constructions: ReAlE's parameters for a derived relation (Theorems 3-10) or a set of facts (1)."""

import math
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reale.algebra import operations as op
from reale.data.facts import ABSENT, Facts, Vocabulary
from reale.errors import RealeError
from reale.models.base import Shape
from reale.models.reale import ReAlE

SATURATED = 30.0  # its sigmoid is 1 in float32
MOST_PARAMETERS = 2**28


class Guarantee(StrEnum):
    """How a derived score compares with the ideal one.

    Ideally, a projection scores the most that its source does over the dropped entities, and a union the larger
    of its operands' scores. A difference scores the smaller of the left's score and the right's complement.
    """

    EXACT = "exact"
    UPPER_BOUND = "upper bound"
    LOWER_BOUND = "lower bound"
    NONE = "none"  # bounds in opposite directions were composed

    def combined(self, other: "Guarantee") -> "Guarantee":
        directions = {self, other} - {Guarantee.EXACT}
        return Guarantee.NONE if len(directions) > 1 else directions.pop() if directions else Guarantee.EXACT

    def negated(self) -> "Guarantee":
        opposites = {Guarantee.UPPER_BOUND: Guarantee.LOWER_BOUND, Guarantee.LOWER_BOUND: Guarantee.UPPER_BOUND}
        return opposites.get(self, self)


class Construction(NamedTuple):
    weights: Tensor  # [arity, windows, window size]
    bias: Tensor  # [windows]
    guarantee: Guarantee


@torch.no_grad()
def construct(model: ReAlE, vocabulary: Vocabulary, expression: op.Expression) -> Construction:
    """Every step relies on entities lying in [0, 1] and on σ being increasing."""
    expression.arity(dict(zip(vocabulary.relations, vocabulary.arities, strict=True)))
    if isinstance(expression, op.Relation):
        number = vocabulary.relations.index(expression.name)
        weights = model.relations[number, : vocabulary.arities[number]]
        return Construction(weights, model.biases[number], Guarantee.EXACT)
    (weights, bias, guarantee), *others = (construct(model, vocabulary, operand) for operand in expression.operands())
    match expression, *others:
        case [op.Projection(_, kept)]:  # Theorems 3 and 4, with the sum taken over each window's own coordinates
            dropped = [position for position in range(len(weights)) if position not in kept]
            guarantee = guarantee.combined(Guarantee.UPPER_BOUND if dropped else Guarantee.EXACT)
            return Construction(weights[list(kept)], bias + weights[dropped].relu().sum((0, 2)), guarantee)
        case [op.Selection(_, position, equals)]:
            weights = weights.clone()
            if isinstance(equals, int):  # Theorem 5
                weights[equals] += weights[position]
            else:  # Theorem 6
                constant = torch.sigmoid(model.entities[vocabulary.entity_number(equals)])
                bias = bias + (weights[position] * constant).sum(1)
            return Construction(torch.cat([weights[:position], weights[position + 1 :]]), bias, guarantee)
        case op.Union(), Construction() as right:  # Theorem 7
            guarantee = guarantee.combined(right.guarantee).combined(Guarantee.UPPER_BOUND)
            return Construction(weights.maximum(right.weights), bias.maximum(right.bias), guarantee)
        case op.Difference(), Construction() as right if model.settings.nonlinearity != "exponent":  # Theorem 8
            guarantee = guarantee.combined(right.guarantee.negated()).combined(Guarantee.LOWER_BOUND)
            return Construction(weights.minimum(-right.weights), bias.minimum(-right.bias), guarantee)
    raise RealeError(f"ReAlE with σ = {model.settings.nonlinearity} has no construction for a {expression.operation}")


@torch.no_grad()
def assign(model: ReAlE, relation: int, construction: Construction) -> None:
    """Give a relation these parameters, making room for it if it is the next new one."""
    if relation == model.shape.relations:
        model.shape = model.shape._replace(relations=relation + 1)
        longer = (torch.cat([table, torch.zeros_like(table[:1])]) for table in (model.relations, model.biases))
        model.relations, model.biases = map(nn.Parameter, longer)
    model.relations[relation, : len(construction.weights)] = construction.weights
    model.biases[relation] = construction.bias


@torch.no_grad()
def separating_model(facts: Facts, vocabulary: Vocabulary) -> ReAlE:
    """Theorem 1: a window for each fact. These facts score at least 3/4, and all others at most 1/4."""
    facts, shape = facts.distinct(), Shape.of(vocabulary)
    windows = max(1, len(facts))
    dim = windows * shape.arity
    if dim * (shape.entities + shape.relations * shape.arity) > MOST_PARAMETERS:
        raise RealeError(f"{len(facts):,} facts need more than the limit of {MOST_PARAMETERS:,} parameters")
    model = ReAlE(shape, ReAlE.Settings.parse({"dim": dim, "window": shape.arity}))
    steepness = 2 * math.log(5 * windows)  # so that σ(-steepness / 2) < 1 / (4 · windows)
    fact, position = np.nonzero(facts.entities != ABSENT)
    model.entities.fill_(-SATURATED)[facts.entities[fact, position], fact, position] = SATURATED
    model.relations.zero_()[facts.relation[fact], position, fact, position] = steepness
    model.biases[:] = steepness / 2 - steepness * torch.tensor(vocabulary.arities)[:, None]
    return model.eval()
