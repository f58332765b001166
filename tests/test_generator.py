import math

import numpy as np
import pytest
from helpers import labelled

from reale.algebra import operations as op
from reale.algebra.generator import ground_truth, synthesize
from reale.algebra.hypergraph import Blueprint, EntityUrn
from reale.data.derivations import read_derivations
from reale.data.loading import load_dataset
from reale.errors import RealeError


def by_definition(definition, sets):
    source, *other = (sets[operand.name] for operand in definition.operands())
    match definition:
        case op.Projection(_, positions):
            return {tuple(row[i] for i in positions) for row in source}
        case op.EqualSelection(_, i, j):
            return {row[:i] + row[i + 1 :] for row in source if row[i] == row[j]}
        case op.ConstantSelection(_, i, entity):
            return {row[:i] + row[i + 1 :] for row in source if row[i] == entity}
        case op.Union():
            return source | other[0]
        case op.Difference():
            return source - other[0]


@pytest.mark.parametrize("seed", range(3))
def test_each_derived_relation_is_its_definition_on_sets(seed):
    random = np.random.default_rng(seed)
    truth = ground_truth(Blueprint.explicit(7, [(2, 0.4), (2, 0.4), (3, 0.2), (4, 0.1)], random), 80, random)
    sets = {name: set(map(tuple, rows.tolist())) for name, rows in truth.tables.items()}
    assert len(sets) == 84 and all(len(sets[name]) == len(rows) > 0 for name, rows in truth.tables.items())
    assert set(truth.derivations()["operation"]) == {
        "elementary",
        "renaming",
        "projection",
        "selection",
        "union",
        "difference",
    }
    for name in truth.names[4:]:
        definition = truth.definitions[name]
        assert sets[name] == by_definition(definition, sets)
        assert truth.depths[name] == 1 + max(truth.depths[operand.name] for operand in definition.operands())


def test_equal_selection_drops_one_of_the_equal_positions():
    selection = op.EqualSelection(op.Relation("r"), 0, 2)
    assert selection.evaluate({"r": np.array([[1, 2, 1], [1, 2, 2]])}).tolist() == [[2, 1]]


@pytest.mark.parametrize(("entities", "arity"), [(30, 2), (30_000, 6), (1_000_000, 32)])
def test_sizes_are_binomial_even_where_the_count_of_tuples_overflows(entities, arity):
    relations = [(arity, 100 / math.perm(entities, arity))] * 400
    sizes = [size for _, size in Blueprint.explicit(entities, relations, np.random.default_rng(0)).relations]
    assert np.mean(sizes) == pytest.approx(100, abs=2) and np.std(sizes) == pytest.approx(10, abs=1.5)


def test_entities_follow_their_frequencies_and_never_repeat_in_a_tuple():
    urn = EntityUrn(np.array([6, 3, 1, 1, 1]), np.random.default_rng(0))
    rows = urn.tuples(3, 20_000)
    assert np.bincount(rows[:, 0]) / len(rows) == pytest.approx(np.array([6, 3, 1, 1, 1]) / 12, abs=0.01)
    assert (np.diff(np.sort(rows), axis=1) > 0).all()
    assert len(set(map(tuple, urn.relation(3, 60).tolist()))) == 60


def test_splits_are_seeded_disjoint_and_free_of_unseen_labels():
    dataset = synthesize(entities=2000, relations=[(2, 1e-4), (3, 1e-7)], derived=8, seed=1)
    train, valid, test = (set(labelled(dataset, split)) for split in dataset.splits)
    assert not (train & valid or train & test or valid & test) and min(map(len, train)) == 3
    assert {label for fact in valid | test for label in fact} <= {label for fact in train for label in fact}
    assert synthesize(seed=1).digest() == synthesize(seed=1).digest() != synthesize(seed=2).digest()


def test_shaped_relations_take_their_arity_and_size_from_the_template(toy_folder):
    toy = load_dataset(toy_folder)
    shapes = set(zip(toy.vocabulary.arities, np.bincount(toy.known("all").relation), strict=True))
    assert set(Blueprint.like(toy, 300, np.random.default_rng(0)).relations) == shapes


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"relations": [(6, 0.5)]}, "limit"),
        ({"relations": [(2, 0)]}, "no fact"),
        ({"relations": [(2, 2)]}, "probability from 0 to 1"),
        ({"entities": 3, "relations": [(4, 0.1)]}, "arity from 1 to 3"),
        ({"entities": 2, "relations": [(2, 1)]}, "too few"),
        ({"elementary": 3}, "either"),
    ],
)
def test_impossible_parameters_are_refused(parameters, message):
    with pytest.raises(RealeError, match=message):
        synthesize(**parameters)


def test_the_authors_log_gives_operations_and_depths(tmp_path):
    (tmp_path / "ops-logs.txt").write_text('some log\n{"0": 0, "1": 1, "2": 2}\n{"1": "setd", "2": "rename"}\n')
    assert read_derivations(tmp_path).to_numpy().tolist() == [["elementary", 0], ["difference", 1], ["renaming", 2]]
