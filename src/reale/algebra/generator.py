"""Algorithms 2 and 3: REL-ER, a random hypergraph with relations derived from it."""

from collections.abc import Sequence

import numpy as np

from reale.algebra import hard as harder
from reale.algebra import operations as op
from reale.algebra.hypergraph import MOST_RELATIONS, Blueprint, EntityUrn
from reale.algebra.truth import GroundTruth
from reale.data.facts import Dataset, Facts, Vocabulary
from reale.data.schema import Schema
from reale.data.split import split_dropping_unseen
from reale.errors import RealeError

PAPER_ELEMENTARY, PAPER_DERIVED = 200, 178
DEFAULT_ENTITIES = 300
DEFAULT_RELATIONS = [(2, 2e-3)] * 6 + [(3, 6e-6)] * 5 + [(4, 1.5e-8)] * 3
ATTEMPTS_FOR_A_RELATION = 1000


def random_operation(truth: GroundTruth, urn: EntityUrn, random: np.random.Generator) -> op.Expression | None:
    """One of the six operations on relations drawn uniformly, or None if it does not apply to them."""
    source, rows = truth.pick(random)
    arity = rows.shape[1]
    other = truth.pick(random, arity)[0]
    order = tuple(random.permutation(arity).tolist())
    match random.integers(6):
        case 0 if order != tuple(range(arity)):
            return op.Renaming(source, order)
        case 1 if arity > 1:
            return op.Projection(source, order[: random.integers(1, arity)])
        case 2 if arity > 1:
            return op.Selection(source, order[0], order[1])
        case 3 if arity > 1:
            return op.Selection(source, order[0], truth.labels[urn.draw(1)[0]])
        case 4 if other != source:
            return op.Union(source, other)
        case 5 if other != source:
            return op.Difference(source, other)
    return None


def ground_truth(blueprint: Blueprint, derived: int, random: np.random.Generator) -> GroundTruth:
    """Algorithm 2. An operation applies to whole relations and makes a new one; empty results are discarded."""
    truth, urn = GroundTruth(len(blueprint.frequencies)), EntityUrn(blueprint.frequencies, random)
    for arity, size in blueprint.relations:
        if size:
            truth.add(urn.relation(arity, size))
    for _ in range(derived):
        for _ in range(ATTEMPTS_FOR_A_RELATION):
            if (definition := random_operation(truth, urn, random)) and len(rows := definition.evaluate(truth.world)):
                truth.add(rows, definition)
                break
    return truth


def synthesize(
    *,
    like: Dataset | None = None,
    elementary: int | None = None,
    entities: int | None = None,
    relations: Sequence[tuple[int, float]] | None = None,
    derived: int | None = None,
    hard: bool = False,
    seed: int = 0,
) -> Dataset:
    """Algorithm 3: `elementary` relations shaped `like` a data set, or the given (arity, probability) ones."""
    if (like and (entities or relations)) or (not like and elementary):
        raise RealeError("give either 'like' and 'elementary', or 'entities' and 'relations'")
    if max(elementary or 0, derived or 0, len(relations or ())) > MOST_RELATIONS:
        raise RealeError(f"the limit is {MOST_RELATIONS:,} elementary relations, and as many derived ones")
    random = np.random.default_rng(seed)
    if like:
        blueprint = Blueprint.like(like, elementary or PAPER_ELEMENTARY, random)
    elif hard and not (entities or relations):
        blueprint = harder.DEFAULT_BLUEPRINT
    else:
        blueprint = Blueprint.explicit(entities or DEFAULT_ENTITIES, relations or DEFAULT_RELATIONS, random)
    if derived is None:
        count = len(blueprint.relations)
        derived = count * harder.DERIVED_FOR_ELEMENTARY if hard else count * PAPER_DERIVED // PAPER_ELEMENTARY
    if not any(arity > 1 and size for arity, size in blueprint.relations):
        raise RealeError("these parameters give no fact with two entities or more. Raise a probability")
    truth = (harder.hard_ground_truth if hard else ground_truth)(blueprint, derived, random)

    # As in the published set, relations of one entity serve as operands but are in no split.
    tables = list(truth.tables.values())
    parts = (Facts(np.full(len(rows), number, np.int32), rows) for number, rows in enumerate(tables))
    facts = Facts.concatenate([part for part in parts if part.entities.shape[1] > 1])
    splits = split_dropping_unseen(facts, random)
    if not all(splits.values()):
        raise RealeError("these parameters give too few facts for a validation and a test set. Raise a probability")
    schema = Schema.positional(truth.names, [rows.shape[1] for rows in tables])
    return Dataset(Vocabulary(truth.labels, schema), splits, truth.derivations())
