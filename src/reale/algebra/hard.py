"""A harder REL-ER. In the paper's, a difference is nearly always a copy and a selection nearly always empty."""

from itertools import cycle, islice

import numpy as np

from reale.algebra import operations as op
from reale.algebra.hypergraph import Blueprint, EntityUrn
from reale.algebra.truth import GroundTruth

DEFAULT_BLUEPRINT = Blueprint(np.ones(3000), [(2, 1500)] * 6 + [(3, 1500)] * 6 + [(4, 1500)] * 3)
DERIVED_FOR_ELEMENTARY = 3
SMALL_RELATIONS = [(2, 25)] * 3  # only these have products of a useful size
TURNS = [*op.OPERATIONS.values(), op.Selection]  # selections are the smallest, so they get two
WIDEST_RESULT = 6
ATTEMPTS_FOR_A_RELATION = 2000


def hard_ground_truth(blueprint: Blueprint, derived: int, random: np.random.Generator) -> GroundTruth:
    """The operations take turns, each drawing operands until its result is fit to test."""
    truth, urn = GroundTruth(len(blueprint.frequencies)), EntityUrn(blueprint.frequencies, random)
    for arity, size in blueprint.relations:
        if size:
            truth.add(_overlapping(truth, _selectable(urn, arity, size), random))
    largest = max(map(len, truth.tables.values()))
    for arity, size in SMALL_RELATIONS if len(truth.labels) > 5 else []:
        truth.add(urn.relation(arity, size))

    for kind in islice(cycle(TURNS), derived):
        for _ in range(ATTEMPTS_FOR_A_RELATION):
            definition = _draw(kind, truth, 2 * largest, random)
            if definition and definition not in truth.definitions.values():
                rows = definition.evaluate(truth.world)
                sizes = [len(part.evaluate(truth.world)) for part in definition.operands()]
                is_of_a_useful_size = 2 <= rows.shape[1] <= WIDEST_RESULT and len(rows) >= largest / 8
                if is_of_a_useful_size and _is_telling(kind, len(rows), sizes):
                    truth.add(rows, definition)
                    break
    return truth


def _selectable(urn: EntityUrn, arity: int, size: int) -> np.ndarray:
    """From arity 3 on, a third of the facts share a constant, and another third repeat an entity."""
    rows = urn.relation(arity, size)
    if arity >= 3:
        position, copy, original = urn.random.permutation(arity)[:3]
        rows[: size // 3, position] = urn.draw(1)
        rows[size // 3 : 2 * size // 3, copy] = rows[size // 3 : 2 * size // 3, original]
    return urn.random.permutation(op.distinct(rows))


def _overlapping(truth: GroundTruth, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Half of the facts come from an earlier relation of the same arity."""
    if not truth.by_arity.get(rows.shape[1]):
        return rows
    earlier = truth.pick(random, rows.shape[1])[1]
    shared = random.permutation(earlier)[: min(len(rows), len(earlier)) // 2]
    return op.distinct(np.r_[shared, rows[len(shared) :]])


def _draw(
    kind: type[op.Expression], truth: GroundTruth, most: int, random: np.random.Generator
) -> op.Expression | None:
    (left, rows), (right, other_rows) = truth.pick(random), truth.pick(random)
    arity = rows.shape[1]
    order = tuple(random.permutation(arity).tolist())
    if kind is op.Renaming:
        return op.Renaming(left, order) if order != tuple(range(arity)) else None
    if kind is op.Projection:
        return op.Projection(left, order[: random.integers(2, arity)]) if arity > 2 else None
    if kind is op.Selection:
        constant = truth.labels[random.choice(rows[:, order[0]])]
        return op.Selection(left, order[0], order[1] if random.integers(2) else constant) if arity > 2 else None
    if kind is op.Product:
        return op.Product(left, right) if left != right and len(rows) * len(other_rows) <= most else None
    if kind is op.Join:
        position = int(random.integers(other_rows.shape[1]))
        size = np.bincount(other_rows[:, position], minlength=len(truth.labels))[rows[:, order[0]]].sum()
        return op.Join(left, right, order[0], position) if left != right and size <= most else None
    right = truth.pick(random, arity)[0]
    return op.Union(left, right) if kind is op.Union else op.Difference(left, right)


def _is_telling(kind: type[op.Expression], size: int, operands: list[int]) -> bool:
    """The operands of a union or a difference must overlap, but not nearly coincide."""
    if kind is op.Union:
        return 0.2 * max(operands) <= sum(operands) - size <= 0.8 * min(operands)
    if kind is op.Difference:
        return 0.2 <= size / operands[0] <= 0.8
    return kind is not op.Selection or size < operands[0]
