"""Theorems 1 and 3-10, on every tuple of a small world, for random parameters and random compositions."""

import itertools
import random

import numpy as np
import pytest
import torch
from helpers import random_model

import reale
from reale.algebra import operations as op
from reale.data.facts import Vocabulary
from reale.data.schema import Schema
from reale.errors import RealeError
from reale.models.base import Shape
from reale.predictors.theorems import Guarantee, assign, construct

NAMES = Vocabulary(list("abcd"), Schema.positional(["p", "q", "s", "t", "u"], [2, 2, 3, 3, 4]))
ARITIES = dict(zip(NAMES.relations, NAMES.arities, strict=True))
P, Q, S, T = map(op.Relation, "pqst")


def world(nonlinearity="sigmoid", dim=12, window=3):
    return random_model(scale=1.0, shape=Shape(4, 5, 4), dim=dim, window=window, nonlinearity=nonlinearity).double()


@torch.no_grad()
def all_scores(model, relation, arity):
    """An axis for each position."""
    entities = torch.tensor(list(itertools.product(range(4), repeat=arity)))
    return model(torch.tensor([relation]), entities).view([4] * arity).numpy()


def ideal(model, expression):
    if isinstance(expression, op.Relation):
        return all_scores(model, NAMES.relations.index(expression.name), ARITIES[expression.name])
    left, *right = (ideal(model, operand) for operand in expression.operands())
    match expression:
        case op.Projection(_, kept):
            return np.moveaxis(left, kept, range(len(kept))).max(axis=tuple(range(len(kept), left.ndim)))
        case op.Selection(_, position, str(label)):
            return left.take(NAMES.entities.index(label), position)
        case op.Selection(_, position, other):
            return np.moveaxis(left.diagonal(axis1=position, axis2=other), -1, other - (other > position))
        case op.Union():
            return np.maximum(left, right[0])
    return np.minimum(left, (model.biases.shape[1] if model.settings.nonlinearity == "sigmoid" else 0) - right[0])


def excess(model, expression):
    """The derived scores minus the ideal ones, and what is promised of them."""
    construction = construct(model, NAMES, expression)
    assign(model, 5, construction)
    return all_scores(model, 5, len(construction.weights)) - ideal(model, expression), construction.guarantee


def assert_holds(difference, guarantee):
    assert guarantee not in ("exact", "upper bound") or difference.min() > -1e-9
    assert guarantee not in ("exact", "lower bound") or difference.max() < 1e-9


@pytest.mark.parametrize("nonlinearity", ["sigmoid", "tanh", "exponent"])
@pytest.mark.parametrize(
    ("expression", "promised"),
    [
        (op.Renaming(S, (1, 2, 0)), "exact"),
        (op.Projection(S, (2, 0)), "upper bound"),
        (op.Selection(S, 0, 2), "exact"),
        (op.Selection(S, 1, "c"), "exact"),
        (op.Union(S, T), "upper bound"),
        (op.Difference(S, T), "lower bound"),
        (op.Difference(P, op.Union(Q, op.Projection(S, (0, 1)))), "lower bound"),
    ],
    ids=str,
)
def test_theorems_3_to_8(expression, promised, nonlinearity):
    if nonlinearity == "exponent" and isinstance(expression, op.Difference):
        with pytest.raises(RealeError, match="no construction for a difference"):
            construct(world(nonlinearity), NAMES, expression)
        return
    for _ in range(30):
        difference, guarantee = excess(world(nonlinearity), expression)
        assert guarantee == promised
        assert_holds(difference, guarantee)


def composition(generator, arity, depth):
    if depth == 0:
        names = [name for name in ARITIES if ARITIES[name] == arity]
        return op.Relation(generator.choice(names))

    def operand(arity):
        return composition(generator, arity, generator.randrange(depth))

    order = tuple(generator.sample(range(arity + 1), arity + 1))
    options = [
        lambda: op.Renaming(operand(arity), tuple(i for i in order if i < arity)),
        lambda: op.Union(operand(arity), operand(arity)),
        lambda: op.Difference(operand(arity), operand(arity)),
        lambda: op.Projection(operand(arity + 1), order[:arity]),
        lambda: op.Selection(operand(arity + 1), order[0], generator.choice([order[1], "b"])),
    ]
    return generator.choice(options[: 5 if arity < 4 else 3])()


@pytest.mark.parametrize("nonlinearity", ["sigmoid", "tanh"])
def test_theorem_9_on_random_compositions(nonlinearity):
    generator, seen = random.Random(0), set()
    for _ in range(200):
        difference, guarantee = excess(world(nonlinearity), composition(generator, generator.choice([2, 3]), 4))
        assert_holds(difference, guarantee)
        seen.add(guarantee)
    assert seen == set(Guarantee)


@pytest.mark.parametrize(
    "text", ["projection(difference(s, t), (0, 1))", "difference(union(p, q), renaming(p, (1, 0)))"]
)
def test_opposite_bounds_promise_nothing_and_fail_both_ways(text):
    differences, guarantees = zip(*(excess(world(dim=1, window=1), op.parse(text)) for _ in range(200)), strict=True)
    assert set(guarantees) == {Guarantee.NONE} and np.min(differences) < -0.01 and np.max(differences) > 0.01


@pytest.mark.parametrize("seed", range(10))
def test_theorem_1_separates_any_facts_from_all_others(seed):
    generator = random.Random(seed)
    everything = [
        (name, *row)
        for name, n in [("a", 1), ("b", 2), ("c", 2), ("d", 3)]
        for row in itertools.product("wxyz", repeat=n)
    ]
    true = set(generator.sample(everything, generator.choice([1, 5, 40, len(everything)])))
    labels = {label for fact in true for label in fact}
    scores = reale.score(reale.separate(sorted(true)), [fact for fact in everything if labels.issuperset(fact)])
    is_true = scores["fact"].isin(true)
    assert (scores["score"][is_true] >= 0.75).all() and (scores["score"][~is_true] <= 0.25).all()


def test_theorem_10_derived_relations_leave_all_others_alone_and_are_saved(tmp_path):
    facts = [("s", "a", "b", "c"), ("t", "b", "c", "a")]
    original = reale.separate(facts)
    run, _ = reale.derive(original, "either", "union(s, t)")
    run, guarantee = reale.derive(run, "rest", "difference(either, s)")
    run.save(tmp_path)
    loaded, everything = reale.load(tmp_path), [*facts, ("either", "b", "c", "a"), ("rest", "a", "a", "a")]
    assert guarantee == loaded.record.derived["rest"].guarantee == "none"
    assert reale.score(loaded, everything).equals(reale.score(run, everything))
    assert reale.score(loaded, facts).equals(reale.score(original, facts)) and original.model.shape.relations == 2
    assert reale.predict(loaded, ("either", "b", "c", "?"))["entity"][0] == "a"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("join(p, q, 1, 0)", "no construction for a join"),
        ("union(p, s)", "arity 2 and 3"),
        ("renaming(p, (1, 2))", "count from 0"),
        ("projection(s, (0, 0))", "does not apply"),
        ("selection(p, 0, 0)", "does not apply"),
        ("selection(p, 0, 'z')", "unknown entity 'z'"),
        ("union(p, x)", "unknown relation 'x'"),
        ("union(p)", "cannot read"),
        ("renaming(p, 1)", "cannot read"),
        ("__import__('os').getcwd()", "cannot read"),
    ],
)
def test_a_bad_definition_is_explained(text, message):
    with pytest.raises(RealeError, match=message):
        construct(world(), NAMES, op.parse(text))
